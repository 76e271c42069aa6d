#include "daemon/sampling/capture/cgroup_paths.h"

#include <sys/stat.h>

#include "daemon/machine/cgroup.h"
#include "daemon/machine/sysfs.h"

enum {
        /* Past either, all are forgotten, and those that still exist are found again. */
        MAX_PATHS = 1 << 15,
        MAX_PATH_BYTES = 4 << 20,
        MAX_LEVELS = 32,
};

struct known_cgroup {
        uint64_t id;
        const char *path;
};

void cgroup_paths_init(struct cgroup_paths *paths, struct kernel *kernel)
{
        *paths = (struct cgroup_paths){ kernel, TABLE_OF(struct known_cgroup, sizeof(uint64_t),
                                                         2 * MAX_PATHS) };
}

void cgroup_paths_clear(struct cgroup_paths *paths)
{
        table_clear(&paths->by_id);
        texts_clear(&paths->texts);
        cgroup_paths_init(paths, paths->kernel);
}

static void make_room(struct cgroup_paths *paths)
{
        if (paths->by_id.n_entries >= MAX_PATHS || paths->texts.n_bytes >= MAX_PATH_BYTES ||
            paths->texts.failed)
                cgroup_paths_clear(paths);
}

static void add(struct cgroup_paths *paths, uint64_t id, const char *path)
{
        int number = table_intern(&paths->by_id, &id);

        if (number >= 0)
                TABLE_AT(&paths->by_id, struct known_cgroup, number)->path =
                        texts_intern(&paths->texts, path);
}

void cgroup_paths_note(struct cgroup_paths *paths, uint64_t id, const char *path)
{
        make_room(paths);
        add(paths, id, path + (path[0] == '/' && path[1]));
}

static void add_existing(struct cgroup_paths *paths)
{
        CLEANUP(cgroup_search_clear) struct cgroup_search search = { "/", MAX_LEVELS, -1 };
        struct stat root;

        cgroup_search_run(&search, paths->kernel, &(struct error){ 0 });
        if (fstat(search.root_fd, &root) == 0)
                add(paths, root.st_ino, "/");
        for (size_t i = 0; i < search.n_matches; i++)
                add(paths, search.matches[i].id, search.matches[i].path);
}

const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id)
{
        int number = table_find(&paths->by_id, &id);

        if (number < 0) {
                make_room(paths);
                /* One that is not found is not looked for again. */
                number = table_intern(&paths->by_id, &id);
                add_existing(paths);
        }
        return number < 0 ? NULL : TABLE_AT(&paths->by_id, struct known_cgroup, number)->path;
}

uint64_t cgroup_paths_id_of_thread(struct cgroup_paths *paths, pid_t tid)
{
        CLEANUP(free) char *text = NULL;

        if (kernel_read_text(paths->kernel, &text, "/proc/%d/cgroup", tid) < 0)
                return 0;

        /* The line of version 2 is the last. */
        const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
        if (strncmp(line, "0::/", strlen("0::/")) != 0)
                return 0;

        const char *path = line + strlen("0::/");
        if (paths->by_id.n_entries == 0)
                add_existing(paths);
        /* A removed one may have had the same path. */
        for (uint32_t i = paths->by_id.n_entries; i-- > 0;) {
                const struct known_cgroup *known = TABLE_AT(&paths->by_id, struct known_cgroup, i);

                if (string_equal(known->path, path[0] ? path : "/"))
                        return known->id;
        }
        return 0;
}
