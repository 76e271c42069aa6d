#include "daemon/count/exec_watch.h"

#include <sys/epoll.h>

#include "daemon/sampling/ring/ring.h"

enum {
        /* The records of about a hundred execs. */
        RING_BYTES = 64 << 10,
};

DEFINE_CLEANUP(struct exec_watch, exec_watch_free)

void exec_watch_free(struct exec_watch *watch)
{
        if (!watch)
                return;

        rings_free(watch->rings);
        ring_unreserve(watch->reserved_bytes);
        free(watch->unmapped);
        free(watch);
}

struct exec_watch *exec_watch_new(const struct counter_source *source,
                                  const struct group_set_list *group_sets,
                                  const struct target *target, pid_t main_tid)
{
        const struct cpuset *cpus = &source->machine->present;
        const struct rings_setup setup = { source->machine, source->budget, RING_BYTES };
        struct perf_event_attr attr = ring_attr_side_band();
        size_t n_cpus = cpuset_count(cpus);
        struct error err = { 0 };

        attr.disabled = 0;
        attr.wakeup_watermark = RING_BYTES / 4;
        attr.inherit = target->kind == TARGET_PID &&
                       n_cpus * group_sets->n_group_sets <= EXEC_WATCH_MAX_EVENTS;
        attr.inherit_thread = attr.inherit && !target->children;

        CLEANUP(exec_watch_free) struct exec_watch *watch = calloc(1, sizeof(*watch));
        if (!watch ||
            !ring_reserve(&watch->reserved_bytes, attr.inherit ? n_cpus : 1, RING_BYTES, n_cpus) ||
            rings_create(&watch->rings, &setup, &err) < 0)
                return NULL;

        watch->main_tid = main_tid;
        watch->epoll_fd = rings_epoll_fd(watch->rings);
        int r = attr.inherit ? 0
                             : rings_follow_place(watch->rings, &attr,
                                                  (struct place){ -1, main_tid, -1 }, &err);
        for (size_t i = 0; attr.inherit && i < group_sets->n_group_sets; i++) {
                struct place place = { .tid = group_sets->group_sets[i]->id, .cgroup_fd = -1 };
                for (; r == 0 && (place.cpu = cpuset_next(cpus, place.cpu)) >= 0; place.cpu++)
                        r = rings_follow_place(watch->rings, &attr, place, &err);
        }
        return r < 0 ? NULL : steal(watch);
}

/* Says whether the task was among the unmapped. */
static bool watch_forget(struct exec_watch *watch, pid_t tid)
{
        for (size_t i = 0; i < watch->n_unmapped; i++) {
                if (watch->unmapped[i] == tid) {
                        watch->unmapped[i] = watch->unmapped[--watch->n_unmapped];
                        return true;
                }
        }
        return false;
}

static void watch_take(void *context, const struct ring_record *record, struct stream *stream)
{
        struct exec_watch *watch = context;
        enum ring_record_kind kind = record->kind;

        if (kind == RING_LOST) {
                /* A mapping that was lost must not pass for one that was never made. */
                watch->has_lost = true;
                watch->n_unmapped = 0;
        } else if (kind == RING_EXEC && !watch->has_lost) {
                pid_t *slot = ARRAY_APPEND(watch->unmapped, watch->n_unmapped);
                if (slot)
                        *slot = record->tid;
        } else if (kind == RING_MAPPING) {
                watch_forget(watch, record->tid);
        } else if (kind == RING_EXIT && watch_forget(watch, record->tid)) {
                watch->privileged_ns = watch->privileged_ns ?: record->time_ns;
        }

        if (kind == RING_OTHER || record->tid != watch->main_tid || watch->main_has_ended)
                return;
        if (kind == RING_EXEC || kind == RING_NAME)
                snprintf(watch->main_name, sizeof(watch->main_name), "%s", record->name);
        watch->main_has_ended = kind == RING_EXIT;
}

void exec_watch_read(struct exec_watch *watch)
{
        watch->has_lost = false;
        rings_drain(watch->rings, watch_take, watch);
}

void exec_watch_wake(struct exec_watch *watch)
{
        struct epoll_event events[EXEC_WATCH_MAX_EVENTS];

        epoll_wait(watch->epoll_fd, events, ARRAY_SIZE(events), 0);
        exec_watch_read(watch);
}
