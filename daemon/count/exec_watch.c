#include "daemon/count/exec_watch.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "daemon/sampling/ring/record.h"

enum {
        /* The records of about a hundred execs. */
        RING_BYTES = 64 << 10,
        /* What may be locked for each CPU whatever the limit: the usual perf_event_mlock_kb. */
        ALLOWANCE_BYTES = 512 << 10,
};

/* Of all watches, since the limit is the process's. */
static atomic_size_t locked_bytes;

static size_t ring_bytes(void)
{
        return MAX(RING_BYTES, getpagesize());
}

/* Watches get half of the locked memory, so that counting never keeps a recording from starting. */
static bool watch_reserve(struct exec_watch *watch, size_t n_rings)
{
        size_t n_cpus = cpuset_count(&watch->source->machine->present);
        struct rlimit limit = { 0 };

        getrlimit(RLIMIT_MEMLOCK, &limit);
        watch->reserved_bytes = n_rings * (ring_bytes() + (size_t)getpagesize());

        size_t others = atomic_fetch_add(&locked_bytes, watch->reserved_bytes);
        return others + watch->reserved_bytes <= MAX(limit.rlim_cur, n_cpus * ALLOWANCE_BYTES) / 2;
}

DEFINE_CLEANUP(struct exec_watch, exec_watch_free)

void exec_watch_free(struct exec_watch *watch)
{
        if (!watch)
                return;

        struct kernel *kernel = watch->source->machine->kernel;

        close_cleanup(&watch->epoll_fd);
        for (size_t i = 0; i < watch->n_rings; i++)
                ring_unmap(&watch->rings[i]);
        for (size_t i = 0; i < watch->n_fds; i++)
                kernel->event_close(kernel, watch->fds[i]);
        budget_refund(watch->source->budget, NULL, watch->n_fds);
        atomic_fetch_sub(&locked_bytes, watch->reserved_bytes);
        free(watch->unmapped);
        free(watch);
}

static int watch_open(struct exec_watch *watch, const struct perf_event_attr *attr,
                      struct place place)
{
        struct kernel *kernel = watch->source->machine->kernel;

        int r = budget_draw(watch->source->budget, 1, &(struct error){ 0 });
        if (r < 0)
                return r;

        int fd = kernel->event_open(kernel, attr, place, -1);
        if (fd < 0)
                budget_refund(watch->source->budget, NULL, 1);
        else
                watch->fds[watch->n_fds++] = fd;
        return fd;
}

static int watch_add_ring(struct exec_watch *watch, int fd)
{
        /* By edge, since an event whose task has exited stays hung up while its ring goes on. */
        struct epoll_event event = { .events = EPOLLIN | EPOLLET };

        int r = ring_map(&watch->rings[watch->n_rings], fd, ring_bytes());
        if (r < 0)
                return r;

        watch->n_rings++;
        return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

/* The threads share one ring on that CPU. */
static int watch_add_cpu(struct exec_watch *watch, const struct perf_event_attr *attr,
                         const struct group_set_list *group_sets, int cpu)
{
        struct kernel *kernel = watch->source->machine->kernel;
        int ring_fd = -1;

        for (size_t i = 0; i < group_sets->n_group_sets; i++) {
                int fd = watch_open(watch, attr,
                                    (struct place){ cpu, group_sets->group_sets[i]->id, -1 });
                int r = fd;

                if (fd >= 0 && ring_fd < 0)
                        r = watch_add_ring(watch, ring_fd = fd);
                else if (fd >= 0)
                        r = kernel->event_control(kernel, fd, PERF_EVENT_IOC_SET_OUTPUT,
                                                  (unsigned long)ring_fd);
                if (r < 0 && r != -ESRCH)
                        return r;
        }
        return 0;
}

struct exec_watch *exec_watch_new(const struct counter_source *source,
                                  const struct group_set_list *group_sets,
                                  const struct target *target, pid_t main_tid)
{
        const struct cpuset *cpus = &source->machine->present;
        struct perf_event_attr attr = ring_attr_side_band();
        size_t n_rings = cpuset_count(cpus);
        int r = 0;

        attr.disabled = attr.build_id = 0;
        attr.wakeup_watermark = RING_BYTES / 4;
        attr.inherit = target->kind == TARGET_PID &&
                       n_rings * group_sets->n_group_sets <= EXEC_WATCH_MAX_EVENTS;
        attr.inherit_thread = attr.inherit && !target->children;
        if (!attr.inherit)
                n_rings = 1;

        CLEANUP(exec_watch_free)
        struct exec_watch *watch = calloc(1, sizeof(*watch) + n_rings * sizeof(*watch->rings));
        if (!watch)
                return NULL;

        watch->source = source;
        watch->main_tid = main_tid;
        watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        if (watch->epoll_fd < 0 || !watch_reserve(watch, n_rings))
                return NULL;

        if (attr.inherit) {
                CPUSET_FOREACH(cpu, cpus)
                        if (r >= 0)
                                r = watch_add_cpu(watch, &attr, group_sets, cpu);
        } else {
                int fd = watch_open(watch, &attr, (struct place){ -1, main_tid, -1 });

                r = fd < 0 ? fd : watch_add_ring(watch, fd);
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

static void watch_take(struct exec_watch *watch, const struct ring_record *record)
{
        enum ring_record_kind kind = record->kind;

        if (kind == RING_EXEC) {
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

/* The index of the ring with the earliest record up to that time, or -1. */
static int watch_next_ring(struct exec_watch *watch, uint64_t until_ns)
{
        int next = -1;

        for (size_t i = 0; i < watch->n_rings; i++) {
                uint64_t time_ns;

                if (ring_peek(&watch->rings[i], &time_ns) && time_ns <= until_ns) {
                        next = (int)i;
                        until_ns = time_ns;
                }
        }
        return next;
}

/* The time is taken first, so a task's earlier records are seen whichever CPU they are from. */
void exec_watch_read(struct exec_watch *watch)
{
        uint64_t scratch[RING_MAX_RECORD_WORDS];
        bool overflowed[EXEC_WATCH_MAX_EVENTS] = { 0 };
        uint64_t until_ns = monotonic_ns();
        bool is_deaf = false;

        for (size_t i = 0; i < watch->n_rings; i++)
                overflowed[i] =
                        watch->rings[i].size - ring_refresh(&watch->rings[i]) < RING_MAPPING_BYTES;

        for (int i; (i = watch_next_ring(watch, until_ns)) >= 0;) {
                struct ring *ring = &watch->rings[i];
                struct ring_record record;

                ring_record_decode(&record, ring_take(ring, scratch));
                watch_take(watch, &record);

                /* A mapping that was lost must not pass for one that was never made. */
                is_deaf |= overflowed[i] && ring->tail == ring->head;
                if (is_deaf || record.kind == RING_LOST)
                        watch->n_unmapped = 0;
        }
        for (size_t i = 0; i < watch->n_rings; i++)
                ring_release(&watch->rings[i]);
}

void exec_watch_wake(struct exec_watch *watch)
{
        struct epoll_event events[EXEC_WATCH_MAX_EVENTS];

        epoll_wait(watch->epoll_fd, events, ARRAY_SIZE(events), 0);
        exec_watch_read(watch);
}
