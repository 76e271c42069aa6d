#include "client/pmuctl/export/destination.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

int destination_fail(const struct destination *destination, const char *cause, struct error *err)
{
        const char *name = destination->cli->output.path ?: "the output";

        if (destination->draft_path && !destination->final_path)
                name = destination->draft_path;
        return error_set(err, ERROR_INTERNAL, "cannot write to %s: %s", name, cause);
}

/* Whoever redirected stdout holds that very file, even if -o names it too, as /dev/stdout does. */
static bool is_replaceable(const struct output *output, struct stat *ret)
{
        struct stat standard;

        if (!output->path || fstat(fileno(output->stream), ret) < 0 || !S_ISREG(ret->st_mode))
                return false;
        return fstat(STDOUT_FILENO, &standard) < 0 || standard.st_dev != ret->st_dev ||
               standard.st_ino != ret->st_ino;
}

static int draft_open(struct destination *destination, const char *directory, struct error *err)
{
        CLEANUP(free) char *path = string_format("%s/.pmuctl-export-XXXXXX", directory);

        /* From here on, Ctrl-C must leave time to remove the draft. */
        int r = cli_catch_signals(destination->cli, err);
        if (r < 0)
                return r;

        int fd = mkostemp(path, O_CLOEXEC);
        if (fd < 0) {
                r = error_set(err, ERROR_INTERNAL, "cannot create a file in %s: %m", directory);
                error_hint(err, destination->final_path
                                        ? "To write in place, redirect the output instead of -o."
                                        : "Name a file with -o, or set TMPDIR.");
                return r;
        }

        destination->draft_path = steal(path);
        destination->stream = allocated(fdopen(fd, "w+"));
        return 0;
}

int destination_open(struct destination *destination, struct cli *cli, bool needs_path,
                     struct error *err)
{
        struct stat status;

        destination->cli = cli;
        if (is_replaceable(&cli->output, &status))
                destination->final_path = realpath(cli->output.path, NULL);

        if (destination->final_path) {
                CLEANUP(free) char *path = allocated(strdup(destination->final_path));
                return draft_open(destination, dirname(path), err);
        }
        if (needs_path)
                return draft_open(destination, getenv("TMPDIR") ?: "/var/tmp", err);

        destination->stream = cli_output(cli);
        return 0;
}

int destination_write(struct destination *destination, const void *data, size_t size,
                      struct error *err)
{
        if (size == 0 || fwrite(data, size, 1, destination->stream) == 1)
                return 0;

        /* It is reported here, and need not be again when the output is closed. */
        int cause = errno;
        clearerr(destination->stream);
        return destination_fail(destination, strerror(cause), err);
}

int destination_drain(struct destination *destination, struct buffer *buffer, struct error *err)
{
        if (buffer->failed)
                exit_no_memory();

        int r = destination_write(destination, buffer->data, buffer->size, err);
        buffer_resize(buffer, 0);
        return r;
}

static int draft_copy(struct destination *destination, struct error *err)
{
        CLEANUP(close) int fd = open(destination->draft_path, O_RDONLY | O_CLOEXEC);
        char block[BUFSIZ];
        ssize_t size = -1;

        /* A reader may stall for long, and with the name gone a signal can end pmuctl again. */
        CLEANUP(free) char *path = steal(destination->draft_path);
        unlink(path);
        fclose(destination->stream);
        destination->stream = cli_output(destination->cli);
        signals_restore(destination->cli->signals);

        while (fd >= 0 && (size = read(fd, block, sizeof(block))) > 0) {
                int r = destination_write(destination, block, (size_t)size, err);
                if (r < 0)
                        return r;
        }
        return size < 0 ? error_set(err, ERROR_INTERNAL, "cannot read %s: %m", path) : 0;
}

static int draft_rename(struct destination *destination, struct error *err)
{
        struct output *output = &destination->cli->output;
        int fd = fileno(destination->stream);
        struct stat old;

        /* Only root can give a file away. If its group cannot be kept, no other group gains. */
        if (fstat(fileno(output->stream), &old) == 0) {
                bool kept = fchown(fd, old.st_uid, old.st_gid) == 0 ||
                            fchown(fd, (uid_t)-1, old.st_gid) == 0;
                fchmod(fd, old.st_mode & (kept ? ACCESSPERMS : S_IRWXU | S_IRWXO));
        }

        if (fflush(destination->stream) != 0 || fsync(fd) < 0 ||
            rename(destination->draft_path, destination->final_path) < 0)
                return destination_fail(destination, strerror(errno), err);

        output->used = true;
        fclose(steal(destination->stream));
        free(steal(destination->draft_path));
        return 0;
}

int destination_commit(struct destination *destination, struct error *err)
{
        if (!destination->draft_path)
                return 0;
        return destination->final_path ? draft_rename(destination, err)
                                       : draft_copy(destination, err);
}

void destination_clear(struct destination *destination)
{
        if (destination->draft_path) {
                fclose(destination->stream);
                unlink(destination->draft_path);
        }
        free(steal(destination->draft_path));
        free(steal(destination->final_path));
}
