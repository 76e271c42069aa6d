#include "daemon/sampling/capture/census.h"

#include <dirent.h>
#include <fcntl.h>

enum {
        MAX_CGROUP_DEPTH = 32
};

struct search {
        struct census *census;
        const struct event_request *request;
};

static int compare_tids(const void *a, const void *b)
{
        return *(const pid_t *)a - *(const pid_t *)b;
}

static void add_tid(struct census *census, pid_t tid)
{
        bool is_repeat = census->n_tids > 0 && census->tids[census->n_tids - 1] == tid;

        if (!is_repeat && ARRAY_APPEND(census->tids, census->n_tids))
                census->tids[census->n_tids - 1] = tid;
}

static void add_stream(void *context, struct stream *stream)
{
        const struct search *search = context;
        struct census *census = search->census;

        if (stream->attrs->sampling != search->request || !stream->attrs->stack_takers)
                return;
        census->attrs = stream->attrs;
        census->cpu = stream->cpu;
        census->place = stream->place;
        if (stream->place.tid > 0)
                add_tid(census, stream->place.tid);
}

static void add_cgroup(struct census *census, int parent_fd, const char *name, unsigned depth)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct dirent **entries = NULL;

        CLEANUP(close) int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || procfs_read(&text, fd, "cgroup.threads") < 0)
                return;
        for (char *rest = text.data, *line; rest && (line = strtok_r(rest, "\n", &rest));)
                add_tid(census, (pid_t)strtol(line, NULL, 10));

        for (int n = scandirat(fd, ".", &entries, NULL, NULL); n-- > 0; free(entries[n]))
                if (entries[n]->d_type == DT_DIR && depth < MAX_CGROUP_DEPTH &&
                    !string_equal(entries[n]->d_name, ".") &&
                    !string_equal(entries[n]->d_name, ".."))
                        add_cgroup(census, fd, entries[n]->d_name, depth + 1);
        free(entries);
}

static void add_all(struct census *census)
{
        CLEANUP(free) int *pids = NULL;
        size_t n_pids = 0;

        procfs_list(&pids, &n_pids, AT_FDCWD, "/proc");
        for (size_t i = 0; i < n_pids; i++) {
                CLEANUP(free) int *tids = NULL;
                size_t n_tids = 0;

                procfs_list(&tids, &n_tids, AT_FDCWD, "/proc/%d/task", pids[i]);
                for (size_t k = 0; k < n_tids; k++)
                        add_tid(census, tids[k]);
        }
}

static bool is_of_cgroup(const struct census *census)
{
        return census->place.tid <= 0 && census->place.cgroup_fd >= 0;
}

static void read_cgroup(struct census *census)
{
        census->n_tids = 0;
        census->is_stale = false;
        add_cgroup(census, census->place.cgroup_fd, ".", 0);
        if (census->tids)
                qsort(census->tids, census->n_tids, sizeof(pid_t), compare_tids);
}

int census_take(struct census *census, struct rings *rings, const struct event_request *request)
{
        rings_visit(rings, add_stream, &(struct search){ census, request });
        if (!census->attrs)
                return -ENOENT;

        if (is_of_cgroup(census))
                read_cgroup(census);
        else if (census->place.tid <= 0)
                add_all(census);
        return 0;
}

bool census_takes_child(const struct census *census, bool is_thread)
{
        const struct perf_event_attr *attr = &census->attrs->members[0].attr;

        return census->place.tid <= 0 || (attr->inherit && (is_thread || !attr->inherit_thread));
}

bool census_has(struct census *census, pid_t tid)
{
        if (!is_of_cgroup(census))
                return true;
        if (census->is_stale)
                read_cgroup(census);
        return census->tids &&
               bsearch(&tid, census->tids, census->n_tids, sizeof(tid), compare_tids);
}
