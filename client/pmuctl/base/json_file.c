#include "client/pmuctl/base/json_file.h"

#include <fcntl.h>

#include "proto/buffer.h"
#include "proto/json_document.h"
#include "proto/limits.h"

static int file_read(const char *path, struct buffer *contents, struct error *err)
{
        CLEANUP(close)
        int fd = string_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path, O_RDONLY | O_CLOEXEC);
        int r = fd < 0 ? -errno : buffer_add_file(contents, fd, LIMIT_REQUEST_BYTES);

        if (r < 0)
                return error_set(err, ERROR_INVALID_PARAMS, "cannot read %s: %s", path,
                                 strerror(-r));
        return 0;
}

int json_file_read(const char *path, void *ret, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer contents = { 0 };

        int r = file_read(path, &contents, err);
        return r < 0 ? r : json_document_parse(ret, path, contents.data, contents.size, err);
}
