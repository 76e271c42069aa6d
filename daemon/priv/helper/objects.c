#include "daemon/priv/helper/objects.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/priv/walk.h"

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

/* Handing out only programs and libraries keeps a subverted daemon from reading secrets. */
static int program_open(int found, uint64_t inode)
{
        CLEANUP(close) int fd = regular_file_open(found, inode);
        Elf32_Ehdr header;

        if (fd < 0)
                return fd;
        if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
            memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
            (header.e_type != ET_EXEC && header.e_type != ET_DYN))
                return -ENOEXEC;
        return steal_fd(fd);
}

int object_open_mapped(const struct priv_request *request, int root_fd)
{
        int found = procfs_open(AT_FDCWD, O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                request->pid, request->file.start, request->file.end);

        int r = program_open(found, request->file.inode);
        if (r >= 0 || request->file.path[0] != '/')
                return r;

        found = walk_open(root_fd, request->file.path, &request->file.walker);
        return program_open(found, request->file.inode);
}

int object_open_debug_file(const struct priv_request *request, int root_fd)
{
        CLEANUP(buffer_clear) struct buffer path = { 0 };

        buffer_add_format(&path, "/usr/lib/debug/.build-id/%02x/", request->file.build_id[0]);
        for (size_t i = 1; i < request->file.build_id_size; i++)
                buffer_add_format(&path, "%02x", request->file.build_id[i]);
        buffer_add_text(&path, ".debug");
        if (path.failed)
                return -ENOMEM;

        int r = program_open(walk_open(root_fd, path.data, &request->file.walker), 0);
        if (r >= 0)
                return r;

        /* A container's debug files are often installed outside it. */
        CLEANUP(close) int own_root = procfs_open(AT_FDCWD, O_PATH, "/");
        if (own_root < 0)
                return own_root;
        return program_open(walk_open(own_root, path.data, &request->file.walker), 0);
}

int object_open_perf_map(const struct priv_request *request, int root_fd)
{
        CLEANUP(close) int directory = walk_open(root_fd, "/tmp", &request->file.walker);
        struct stat file;

        if (directory < 0)
                return directory;

        /* Anybody can write to /tmp, and a link of either kind would make any file a map. */
        int found = procfs_open(directory, O_PATH | O_NOFOLLOW, "perf-%d.map", request->pid);
        CLEANUP(close) int fd = regular_file_open(found, 0);
        if (fd < 0)
                return fd;
        if (fstat(fd, &file) < 0)
                return -errno;
        if (file.st_nlink > 1 || file.st_uid != request->file.walker.uid)
                return -EACCES;
        return steal_fd(fd);
}
