#include "client/pmuctl/base/output.h"

#include <fcntl.h>
#include <sys/stat.h>

static int file_open(struct output *output)
{
        int fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

        if (fd >= 0 || errno != ENOENT)
                return fd;
        output->created = true;
        return open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_CREAT, 0666);
}

static int output_fail(const struct output *output, int cause, struct error *err)
{
        return error_set(err, ERROR_INTERNAL, "cannot write to %s: %s",
                         output->path ? output->path : "the output", strerror(cause));
}

int output_open(struct output *output, const char *path, int standard_fd, struct error *err)
{
        if (string_equal(path, "-")) {
                path = NULL;
                standard_fd = STDOUT_FILENO;
        }
        *output = (struct output){ .path = path };

        /* A stream of its own is buffered even on stderr, and tells of errors when it closes. */
        CLEANUP(close) int fd = path ? file_open(output) : fcntl(standard_fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
                return output_fail(output, errno, err);

        output->stream = fdopen(fd, "w");
        if (!output->stream)
                return output_fail(output, errno == EINVAL ? EBADF : errno, err);

        fd = -1;
        return 0;
}

FILE *output_stream(struct output *output)
{
        struct stat status;

        if (output->path && !output->used && fstat(fileno(output->stream), &status) == 0 &&
            S_ISREG(status.st_mode) && ftruncate(fileno(output->stream), 0) < 0)
                output->write_errno = errno;

        output->used = true;
        return output->stream;
}

int output_flush(struct output *output, struct error *err)
{
        if (fflush(output->stream) != 0 && !output->write_errno)
                output->write_errno = errno;
        if (ferror(output->stream) && !output->write_errno)
                output->write_errno = EIO;
        return output->write_errno ? output_fail(output, output->write_errno, err) : 0;
}

int output_close(struct output *output, struct error *err)
{
        if (!output->stream)
                return 0;

        int r = output_flush(output, err);
        if (fclose(steal(output->stream)) != 0 && r == 0)
                r = output_fail(output, errno, err);
        if (output->created && !output->used)
                unlink(output->path);
        return r;
}
