#include "daemon/priv/helper/operations.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define DEBUG_DIRECTORY "/usr/lib/debug/"

/* The files of these look regular, but reading one can block or change something. */
static bool file_system_is_virtual(const struct statfs *system)
{
        return system->f_type == PROC_SUPER_MAGIC || system->f_type == SYSFS_MAGIC ||
               system->f_type == TRACEFS_MAGIC || system->f_type == DEBUGFS_MAGIC;
}

/*
 * Takes an O_PATH descriptor, or the failure to get one. Opening is left until now because even
 * that has effects on a device or a FIFO.
 */
static int regular_file_open(int found, uint64_t inode)
{
        CLEANUP(close) int fd = found;
        struct statfs system;
        struct stat file;

        if (fd < 0)
                return fd;
        if (fstat(fd, &file) < 0 || fstatfs(fd, &system) < 0)
                return -errno;
        if (!S_ISREG(file.st_mode) || file_system_is_virtual(&system))
                return -ENOEXEC;
        if (inode != 0 && file.st_ino != inode)
                return -ESTALE;

        /* Without O_NONBLOCK, the owner's lease on the file would hold up the open. */
        return procfs_open(AT_FDCWD, O_NONBLOCK, "/proc/thread-self/fd/%d", fd);
}

static bool is_program(const Elf32_Ehdr *header)
{
        return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
               (header->e_type == ET_EXEC || header->e_type == ET_DYN);
}

/* A jitdump holds a JIT's code and its names. */
static bool is_mapped_code(const Elf32_Ehdr *header)
{
        return is_program(header) || memcmp(header, "DTiJ", 4) == 0;
}

/* What dwz makes is an object file. */
static bool is_debug_file(const Elf32_Ehdr *header)
{
        return is_program(header) ||
               (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_type == ET_REL);
}

/* Handing out only code keeps a subverted daemon from reading secrets, such as core dumps. */
static int code_open(int found, uint64_t inode, bool (*is_wanted)(const Elf32_Ehdr *header))
{
        CLEANUP(close) int fd = regular_file_open(found, inode);
        Elf32_Ehdr header = { 0 };

        if (fd < 0)
                return fd;
        return pread(fd, &header, sizeof(header), 0) > 0 && is_wanted(&header) ? steal_fd(fd)
                                                                               : -ENOEXEC;
}

int object_open_mapped(struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;
        int found = procfs_open(AT_FDCWD, O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                request->pid, request->file.start, request->file.end);

        int r = code_open(found, request->file.inode, is_mapped_code);
        if (r >= 0 || request->file.path[0] != '/')
                return r;

        found = walk_open(call->fds[0], request->file.path, &request->file.walker);
        return code_open(found, request->file.inode, is_mapped_code);
}

static int debug_file_open(int root_fd, const char *path, const struct walker *walker)
{
        char normal[PATH_MAX];

        int r = code_open(walk_open(root_fd, path, walker), 0, is_debug_file);
        if (r >= 0 || path_normalize(normal, path) < 0 ||
            strncmp(normal, DEBUG_DIRECTORY, strlen(DEBUG_DIRECTORY)) != 0)
                return r;

        /* A container's debug files are often installed outside it. */
        CLEANUP(close) int own_root = procfs_open(AT_FDCWD, O_PATH, "/");
        if (own_root < 0)
                return own_root;
        return code_open(walk_open(own_root, normal, walker), 0, is_debug_file);
}

int object_open_debug_file(struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;
        CLEANUP(buffer_clear) struct buffer path = { 0 };

        if (request->file.build_id_size == 0)
                return debug_file_open(call->fds[0], request->file.path, &request->file.walker);

        buffer_add_format(&path, DEBUG_DIRECTORY ".build-id/%02x/", request->file.build_id[0]);
        for (size_t i = 1; i < request->file.build_id_size; i++)
                buffer_add_format(&path, "%02x", request->file.build_id[i]);
        buffer_add_text(&path, ".debug");
        return path.failed ? -ENOMEM
                           : debug_file_open(call->fds[0], path.data, &request->file.walker);
}

int object_open_perf_map(struct executor *executor, const struct priv_call *call)
{
        const struct priv_request *request = call->request;
        struct stat file;

        /* Anybody can write to /tmp, and a link of either kind would make any file a map. */
        int found = procfs_open(call->fds[0], O_PATH | O_NOFOLLOW, "perf-%d.map", request->pid);
        CLEANUP(close) int fd = regular_file_open(found, 0);
        if (fd < 0)
                return fd;
        if (fstat(fd, &file) < 0)
                return -errno;
        if (file.st_nlink > 1 || file.st_uid != request->file.walker.uid)
                return -EACCES;
        return steal_fd(fd);
}
