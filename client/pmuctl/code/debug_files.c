#include "client/pmuctl/code/debug_files.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/code/tool.h"

struct given_file {
        struct build_id_text build_id;
        char *name;
        char *path;
        /* Keeps a package's file after its directory has gone. Otherwise -1. */
        int fd;
};

void debug_files_clear(struct debug_files *files)
{
        for (size_t i = 0; i < files->n_given; i++) {
                free(files->given[i].name);
                free(files->given[i].path);
                close_cleanup(&files->given[i].fd);
        }
        free(files->given);
        if (files->client)
                debuginfod_end(files->client);
        *files = (struct debug_files){ 0 };
}

int elf_file_open_path(struct elf_file *file, const char *path)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return -errno;
        if (!S_ISREG(status.st_mode))
                return -ENOEXEC;

        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return fd < 0 ? -errno : elf_file_open(file, fd);
}

struct build_id_text build_id_format(const uint8_t *bytes, size_t size)
{
        struct build_id_text id = { 0 };

        for (size_t i = 0; i < MIN(size, BUILD_ID_MAX_BYTES); i++)
                snprintf(id.text + 2 * i, 3, "%02x", bytes[i]);
        return id;
}

struct build_id_text build_id_of(Elf *elf)
{
        uint8_t bytes[BUILD_ID_MAX_BYTES];

        return build_id_format(bytes, elf_read_build_id(elf, bytes));
}

static int add_file(struct debug_files *files, const char *path, bool is_temporary)
{
        CLEANUP(elf_file_clear) struct elf_file file = { 0 };

        int r = elf_file_open_path(&file, path);
        if (r < 0)
                return r;

        int fd = is_temporary ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        *allocated(ARRAY_APPEND(files->given, files->n_given)) = (struct given_file){
                .build_id = build_id_of(file.elf),
                .name = allocated(strdup(basename(path))),
                .path = is_temporary ? string_format("/proc/%d/fd/%d", getpid(), fd)
                                     : allocated(strdup(path)),
                .fd = fd,
        };
        return 0;
}

/* A temporary one is removed on the way. Gives the first failure to read something, or 0. */
static int add_directory(struct debug_files *files, const char *path, bool is_temporary)
{
        FTS *walk = allocated(fts_open((char *[]){ (char *)path, NULL },
                                       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
        int failure = 0;

        for (FTSENT *entry; (entry = fts_read(walk));) {
                int r = -entry->fts_errno;

                if (entry->fts_info == FTS_F || (entry->fts_info == FTS_SL && !is_temporary))
                        r = add_file(files, entry->fts_path, is_temporary);
                if (r == -EACCES || r == -EMFILE)
                        failure = failure ?: r;
                if (is_temporary && entry->fts_info != FTS_D)
                        remove(entry->fts_path);
        }
        fts_close(walk);
        return failure;
}

static bool is_package(const char *path)
{
        static const char magic[] = "!<arch>\ndebian-binary";
        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        char start[sizeof(magic)] = "";

        return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && string_equal(start, magic);
}

static int add_package(struct debug_files *files, const char *path, struct error *err)
{
        CLEANUP(free)
        char *directory = string_format("%s/pmuctl-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        CLEANUP(buffer_clear) struct buffer output = { 0 };

        if (!mkdtemp(directory))
                return error_set(err, ERROR_STORAGE, "cannot create %s: %m", directory);

        int r = tool_run((const char *[]){ "dpkg-deb", "--extract", "--", path, directory, NULL },
                         &output, err);
        int failure = add_directory(files, directory, true);
        if (r == 0 && failure < 0)
                return error_set(err, ERROR_STORAGE, "cannot read all of %s: %s", path,
                                 strerror(-failure));
        return r;
}

int debug_files_add(struct debug_files *files, const char *path, struct error *err)
{
        size_t n_before = files->n_given;
        struct stat status;

        int r = stat(path, &status) < 0 ? -errno : 0;
        if (r == 0 && S_ISREG(status.st_mode) && is_package(path))
                return add_package(files, path, err);
        if (r == 0)
                r = S_ISDIR(status.st_mode) ? add_directory(files, path, false)
                                            : add_file(files, path, false);
        if (r == -ENOEXEC || r == -EINVAL) {
                error_hint(err, "Unpack any other kind of package, and give the directory.");
                return error_set(err, ERROR_NOT_FOUND,
                                 "%s is no ELF file, directory or Debian package", path);
        }
        if (r < 0 && files->n_given == n_before)
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: %s", path, strerror(-r));
        return 0;
}

/* Gives a path that the caller frees, or NULL. */
static char *fetch(struct debug_files *files, enum wanted_file wanted, const char *build_id,
                   const char *source)
{
        const unsigned char *id = (const unsigned char *)build_id;
        const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
        char *path = NULL;
        int fd;

        if (!build_id || !servers || !servers[0])
                return NULL;
        files->client = files->client ?: allocated(debuginfod_begin());

        if (source)
                fd = debuginfod_find_source(files->client, id, 0, source, &path);
        else if (wanted == WANT_PROGRAM)
                fd = debuginfod_find_executable(files->client, id, 0, &path);
        else
                fd = debuginfod_find_debuginfo(files->client, id, 0, &path);

        if (fd < 0 && fd != -ENOENT)
                files->fetch_failure = files->fetch_failure ?: fd;
        close_cleanup(&fd);
        return fd < 0 ? NULL : path;
}

bool debug_files_offer(struct debug_files *files, enum wanted_file wanted, const char *build_id,
                       const char *name, file_taker *take, void *context)
{
        for (const struct given_file *file = files->given;
             file && file < files->given + files->n_given; file++)
                if ((build_id ? string_equal(file->build_id.text, build_id)
                              : string_equal(file->name, name)) &&
                    take(context, file->path))
                        return true;
        if (!build_id || strlen(build_id) < 3 || build_id[strspn(build_id, "0123456789abcdef")])
                return false;

        CLEANUP(free)
        char *installed = string_format("/usr/lib/debug/.build-id/%.2s/%s%s", build_id,
                                        build_id + 2, wanted == WANT_DEBUG_FILE ? ".debug" : "");
        if (take(context, installed))
                return true;

        CLEANUP(free) char *fetched = fetch(files, wanted, build_id, NULL);
        return fetched && take(context, fetched);
}

char *debug_files_fetch_source(struct debug_files *files, const char *build_id, const char *path)
{
        return path[0] == '/' ? fetch(files, WANT_DEBUG_FILE, build_id, path) : NULL;
}
