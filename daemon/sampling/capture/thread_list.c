#include "daemon/sampling/capture/thread_list.h"

#include <dirent.h>
#include <fcntl.h>

enum {
        MAX_CGROUP_DEPTH = 32
};

struct search {
        struct thread_list *list;
        const struct event_request *request;
};

static int compare_tids(const void *a, const void *b)
{
        return *(const pid_t *)a - *(const pid_t *)b;
}

static void add_tid(struct thread_list *list, pid_t tid)
{
        bool is_repeat = list->n_tids > 0 && list->tids[list->n_tids - 1] == tid;

        if (!is_repeat && ARRAY_APPEND(list->tids, list->n_tids))
                list->tids[list->n_tids - 1] = tid;
}

static void add_stream(void *context, struct stream *stream)
{
        const struct search *search = context;
        struct thread_list *list = search->list;

        if (stream->attrs->sampling != search->request || !stream->attrs->stack_takers)
                return;
        list->attrs = stream->attrs;
        list->cpu = stream->cpu;
        list->place = stream->place;
        if (stream->place.tid > 0)
                add_tid(list, stream->place.tid);
}

static void add_cgroup(struct thread_list *list, int parent_fd, const char *name, unsigned depth)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct dirent **entries = NULL;

        CLEANUP(close) int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || procfs_read(&text, fd, "cgroup.threads") < 0)
                return;
        for (char *rest = text.data, *line; rest && (line = strtok_r(rest, "\n", &rest));)
                add_tid(list, (pid_t)strtol(line, NULL, 10));

        for (int n = scandirat(fd, ".", &entries, NULL, NULL); n-- > 0; free(entries[n]))
                if (entries[n]->d_type == DT_DIR && depth < MAX_CGROUP_DEPTH &&
                    !string_equal(entries[n]->d_name, ".") &&
                    !string_equal(entries[n]->d_name, ".."))
                        add_cgroup(list, fd, entries[n]->d_name, depth + 1);
        free(entries);
}

static void add_all(struct thread_list *list)
{
        CLEANUP(free) int *pids = NULL;
        size_t n_pids = 0;

        procfs_list(&pids, &n_pids, AT_FDCWD, "/proc");
        for (size_t i = 0; i < n_pids; i++) {
                CLEANUP(free) int *tids = NULL;
                size_t n_tids = 0;

                procfs_list(&tids, &n_tids, AT_FDCWD, "/proc/%d/task", pids[i]);
                for (size_t k = 0; k < n_tids; k++)
                        add_tid(list, tids[k]);
        }
}

static bool is_of_cgroup(const struct thread_list *list)
{
        return list->place.tid <= 0 && list->place.cgroup_fd >= 0;
}

static void read_cgroup(struct thread_list *list)
{
        list->n_tids = 0;
        list->is_stale = false;
        add_cgroup(list, list->place.cgroup_fd, ".", 0);
        if (list->tids)
                qsort(list->tids, list->n_tids, sizeof(pid_t), compare_tids);
}

int thread_list_read(struct thread_list *list, struct rings *rings,
                     const struct event_request *request)
{
        rings_visit(rings, add_stream, &(struct search){ list, request });
        if (!list->attrs)
                return -ENOENT;

        if (is_of_cgroup(list))
                read_cgroup(list);
        else if (list->place.tid <= 0)
                add_all(list);
        return 0;
}

bool thread_list_takes_child(const struct thread_list *list, bool is_thread)
{
        const struct perf_event_attr *attr = &list->attrs->members[0].attr;

        return list->place.tid <= 0 || (attr->inherit && (is_thread || !attr->inherit_thread));
}

bool thread_list_has(struct thread_list *list, pid_t tid)
{
        if (!is_of_cgroup(list))
                return true;
        if (list->is_stale)
                read_cgroup(list);
        return list->tids && bsearch(&tid, list->tids, list->n_tids, sizeof(tid), compare_tids);
}
