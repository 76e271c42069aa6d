#include "client/pmuctl/base/session_id.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "client/pmuctl/base/private.h"
#include "client/pmuctl/perf_data/layout.h"
#include "proto/session_file.h"

bool session_file_has_suffix(const char *text)
{
        return string_equal(strrchr(text, '.'), ".pmud");
}

/* A session is often named after a program, so it is not enough that there is such a file. */
bool session_file_exists(const char *text)
{
        char magic[sizeof(SESSION_FILE_MAGIC)] = "";
        struct stat status;

        if (stat(text, &status) < 0)
                return false;
        if (session_file_has_suffix(text) || (S_ISFIFO(status.st_mode) && strchr(text, '/')))
                return true;

        CLEANUP(close) int fd = S_ISREG(status.st_mode) ? open(text, O_RDONLY | O_CLOEXEC) : -1;
        return fd >= 0 && read(fd, magic, sizeof(magic) - 1) > 0 &&
               (string_equal(magic, SESSION_FILE_MAGIC) || is_perf_data(magic));
}

/* A perf.data that pmud has written ends with its session. Other files are left at their start. */
static int skip_perf_data(int fd, const char *path, struct error *err)
{
        struct perf_file_header header;
        struct file_section session;
        uint64_t n_features = 0;

        if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || !is_perf_data(header.magic))
                return 0;
        if (!has_feature(&header, FEATURE_SESSION)) {
                error_hint(err, "perf itself can. pmud reads only a perf.data that it has made of "
                                "a whole, finished session.");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "cannot read %s: it holds no session of pmud", path);
        }

        for (unsigned feature = 0; feature < FEATURE_SESSION; feature++)
                n_features += has_feature(&header, feature);
        uint64_t at = header.data.offset + header.data.size + n_features * sizeof(session);
        if (pread(fd, &session, sizeof(session), (off_t)at) != sizeof(session) ||
            lseek(fd, (off_t)session.offset, SEEK_SET) < 0)
                return error_set(err, ERROR_STORAGE, "cannot read %s: it is cut short or damaged",
                                 path);
        return 0;
}

int session_file_open(struct cli *cli, const char *path, uint64_t *ret_session, struct error *err)
{
        CLEANUP_JSON struct rpc_session_list *list = NULL;
        struct stat status;

        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        if (fd < 0 || fstat(fd, &status) < 0)
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: %m", path);
        if (S_ISDIR(status.st_mode))
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: it is a directory", path);

        int r = skip_perf_data(fd, path, err);
        if (r < 0)
                return r;

        cli_disconnect(cli);
        r = private_reader_start(&cli->reader, fd, err);
        if (r < 0)
                return r;

        cli->file = allocated(strdup(path));
        r = cli_connect(cli, err);
        private_reader_unlink(cli->reader);
        if (r == 0)
                r = cli_call(cli, RPC(session.list, NULL, &list), err);
        if (r < 0) {
                private_reader_explain(steal(cli->reader), err);
                return error_set(err, ERROR_STORAGE, "cannot read %s: %s", path, err->message);
        }

        *ret_session = field_number(field_item(list, sessions, 0), session);
        return 0;
}

int session_file_close(struct cli *cli, struct error *err)
{
        if (!cli->file)
                return 0;

        free(steal(cli->file));
        cli_disconnect(cli);
        return cli->reader ? private_daemon_stop(steal(cli->reader), cli->disconnected, err) : 0;
}
