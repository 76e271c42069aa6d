/* Opens rings, and the events of the side band. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "daemon/sampling/ring/rings_private.h"

enum {
        MAX_STREAMS = 1 << 24,
        FOLLOW_ROUNDS = 2,
};

int rings_create(struct rings **ret, const struct rings_setup *setup, struct error *err)
{
        /* Its tag is that of no ring. */
        struct epoll_event interrupt = { EPOLLIN, { .u32 = N_ROLES } };
        bool can_wait = true;

        CLEANUP(rings_free) struct rings *rings = calloc(1, sizeof(*rings));
        if (!rings)
                return error_no_memory(err);

        pthread_mutex_init(&rings->lock, NULL);
        rings->setup = *setup;
        rings->kernel = setup->machine->kernel;
        rings->streams = TABLE_OF(struct stream, sizeof(uint64_t), MAX_STREAMS);
        rings->interrupt_fd = eventfd(0, EFD_CLOEXEC);
        for (size_t i = 0; i < N_EPOLLS; i++) {
                rings->epoll_fds[i] = epoll_create1(EPOLL_CLOEXEC);
                can_wait &= epoll_ctl(rings->epoll_fds[i], EPOLL_CTL_ADD, rings->interrupt_fd,
                                      &interrupt) == 0;
        }
        if (!can_wait)
                return error_set(err, ERROR_LIMIT, "no descriptors are left to wait for samples");

        *ret = steal(rings);
        return 0;
}

void rings_free(struct rings *rings)
{
        if (!rings)
                return;

        for (size_t i = 0; i < rings->n_rings; i++)
                ring_unmap(&rings->all[i].ring, rings->kernel);
        for (size_t i = 0; i < rings->n_fds; i++)
                rings->kernel->event_close(rings->kernel, rings->fds[i]);
        budget_refund(rings->setup.budget, NULL, rings->n_fds);
        close_cleanup(&rings->interrupt_fd);
        for (size_t i = 0; i < N_EPOLLS; i++)
                close_cleanup(&rings->epoll_fds[i]);
        table_clear(&rings->streams);
        pthread_mutex_destroy(&rings->lock);
        free(rings->all);
        free(rings->due);
        free(rings->fds);
        free(rings);
}

/* An event without a CPU has the place of CPU 0. NULL without memory. */
static struct cpu_ring *find_ring(struct rings *rings, int cpu, enum ring_role role)
{
        size_t index = MAX(cpu, 0) * N_ROLES + role;

        for (size_t n = rings->n_rings; n <= index;)
                if (!array_append(&rings->due, &n, sizeof(struct cpu_ring *)) ||
                    !ARRAY_APPEND(rings->all, rings->n_rings))
                        return NULL;
        return &rings->all[index];
}

static int refuse(struct error *err, int cpu, int negative_errno)
{
        error_format(err,
                     negative_errno == -EMFILE   ? ERROR_LIMIT
                     : negative_errno == -EACCES ? ERROR_DENIED
                                                 : ERROR_INTERNAL,
                     "cannot set up sampling on CPU %d: %s", cpu, strerror(-negative_errno));
        return negative_errno;
}

/* Gives a descriptor that the rings own. */
static int open_owned(struct rings *rings, struct perf_event_attr attr, struct place place,
                      struct error *err)
{
        int r = budget_draw(rings->setup.budget, 1, err);
        if (r < 0)
                return r;

        if (attr.mmap2)
                attr.build_id = rings->has_build_ids = kernel_gives_build_ids(rings->kernel);

        int fd = rings->kernel->event_open(rings->kernel, &attr, place, -1);
        int *slot = fd >= 0 ? ARRAY_APPEND(rings->fds, rings->n_fds) : NULL;
        if (slot)
                return *slot = fd;
        if (fd >= 0)
                rings->kernel->event_close(rings->kernel, fd);
        budget_refund(rings->setup.budget, NULL, 1);
        return refuse(err, place.cpu, fd < 0 ? fd : -ENOMEM);
}

static int map_ring(struct rings *rings, int cpu, enum ring_role role, int fd, struct error *err)
{
        const struct rings_setup *setup = &rings->setup;
        struct cpu_ring *ring = find_ring(rings, cpu, role);
        size_t page = (size_t)getpagesize();
        const size_t sizes[N_ROLES] = { setup->sample_bytes, setup->side_band_bytes,
                                        setup->switch_bytes, setup->wait_bytes };
        size_t size = MAX(sizes[role], page);
        bool is_fixed =
                role == SAMPLES ? setup->is_fixed : role == SIDE_BAND && rings->batches_side_band;
        size_t least = is_fixed ? size : MAX(size / 8, page);
        int r;

        while ((r = ring_map(&ring->ring, rings->kernel, fd, size)) == -EPERM && size > least)
                size /= 2;
        if (r == -EPERM || r == -ENOMEM) {
                error_hint(err, "Ask for a smaller buffer_kb, stop another recording, or raise "
                                "pmud's limit on locked memory (LimitMEMLOCK, ulimit -l).");
                return error_set(err, ERROR_LIMIT,
                                 "cannot lock %zu KiB of memory for the samples of CPU %d",
                                 size / 1024, cpu);
        }

        ring->fd = fd;
        for (size_t i = role == SIDE_BAND; r == 0 && i < N_EPOLLS; i++)
                r = rings->kernel->ring_watch(rings->kernel, fd, rings->epoll_fds[i], role);
        return r < 0 ? refuse(err, cpu, r) : 0;
}

/* The first event to join a ring owns it. */
static int join_ring(struct rings *rings, int cpu, enum ring_role role, int fd, struct error *err)
{
        const struct cpu_ring *ring = find_ring(rings, cpu, role);
        if (!ring)
                return error_no_memory(err);
        if (!ring->ring.control)
                return map_ring(rings, cpu, role, fd, err);

        int r = rings->kernel->event_control(rings->kernel, fd, PERF_EVENT_IOC_SET_OUTPUT,
                                             (unsigned long)ring->fd);
        return r < 0 ? refuse(err, cpu, r) : 0;
}

/* Gives the number of its stream. */
static int attach_locked(struct rings *rings, enum ring_role role, int fd,
                         const struct group_attrs *attrs, struct place place, struct error *err)
{
        struct cpu_ring *ring = find_ring(rings, place.cpu, role);
        uint64_t id = 0;
        int r = ring ? 0 : error_no_memory(err);

        /* Groups come and go with their CPUs and threads, so none of them owns the ring. */
        if (ring && !ring->ring.control) {
                r = open_owned(rings, ring_attr_idle(), place, err);
                if (r >= 0)
                        r = map_ring(rings, place.cpu, role, r, err);
        }
        if (r >= 0)
                r = join_ring(rings, place.cpu, role, fd, err);
        if (r < 0)
                return r;

        r = rings->kernel->event_control(rings->kernel, fd, PERF_EVENT_IOC_ID, (unsigned long)&id);
        if (r >= 0)
                r = table_intern(&rings->streams, &id);
        if (r < 0)
                return refuse(err, place.cpu, r);

        *TABLE_AT(&rings->streams, struct stream, r) =
                (struct stream){ id, place.cpu, attrs, .ring = (unsigned)(ring - rings->all),
                                 .place = place };
        ring->stream = r;

        /* A CPU's group is opened again only because that has been offline. */
        if (ring->first_attrs == attrs) {
                struct cpuset reopened = { 0 };

                cpuset_add(&reopened, place.cpu);
                cpuset_subtract(&rings->followed, &reopened);
        }
        ring->first_attrs = ring->first_attrs ?: attrs;
        return r;
}

int rings_attach(struct rings *rings, int fd, const struct group_attrs *attrs, struct place place,
                 struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = attach_locked(rings, SAMPLES, fd, attrs, place, err);
        pthread_mutex_unlock(&rings->lock);
        return MIN(r, 0);
}

int rings_attach_switches(struct rings *rings, int fd, const struct group_attrs *attrs,
                          struct place place, struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = attach_locked(rings, SWITCHES, fd, attrs, place, err);
        pthread_mutex_unlock(&rings->lock);
        return MIN(r, 0);
}

int rings_open_sampled(struct rings *rings, const struct perf_event_attr *attr,
                       const struct group_attrs *attrs, struct place place, struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = open_owned(rings, *attr, place, err);
        if (r >= 0)
                r = attach_locked(rings, SAMPLES, r, attrs, place, err);
        pthread_mutex_unlock(&rings->lock);
        return MIN(r, 0);
}

int rings_open_taker(struct rings *rings, const struct perf_event_attr *attr,
                     const struct group_attrs *attrs, struct place place, unsigned taker,
                     struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int fd = open_owned(rings, *attr, place, err);
        enum ring_role role = rings->setup.wait_bytes > 0 ? WAITS : SAMPLES;
        int r = fd < 0 ? fd : attach_locked(rings, role, fd, attrs, place, err);
        if (r >= 0) {
                struct stream *stream = TABLE_AT(&rings->streams, struct stream, r);

                stream->taker_fd = fd;
                stream->taker = taker;
                stream->is_on = !attr->disabled;
        }
        pthread_mutex_unlock(&rings->lock);
        return MIN(r, 0);
}

static void switch_takers(struct rings *rings, unsigned chosen, bool on)
{
        for (uint32_t i = 0; i < rings->streams.n_entries; i++) {
                struct stream *stream = TABLE_AT(&rings->streams, struct stream, i);

                if (stream->taker_fd == 0 || stream->is_on == on || (stream->taker == chosen) != on)
                        continue;
                rings->kernel->event_control(rings->kernel, stream->taker_fd,
                                             on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                                             0);
                stream->is_on = on;
        }
}

void rings_choose_taker(struct rings *rings, unsigned taker)
{
        pthread_mutex_lock(&rings->lock);
        switch_takers(rings, taker, false);
        switch_takers(rings, taker, true);
        pthread_mutex_unlock(&rings->lock);
}

/* Gives the descriptor, or 0 if the CPU or the thread has gone. */
static int follow_place(struct rings *rings, struct perf_event_attr attr, struct place place,
                        struct error *err)
{
        struct error cause = { 0 };

        if (rings->batches_side_band)
                attr.wakeup_watermark = (uint32_t)(rings->setup.side_band_bytes / 4);

        int fd = open_owned(rings, attr, place, &cause);
        if (fd == -ESRCH || fd == -ENODEV)
                return 0;
        if (fd < 0) {
                *err = cause;
                return fd;
        }

        int r = join_ring(rings, place.cpu, SIDE_BAND, fd, err);
        if (r < 0)
                return r;

        if (attr.disabled)
                rings->kernel->event_control(rings->kernel, fd, PERF_EVENT_IOC_ENABLE, 0);
        return fd;
}

int rings_follow_place(struct rings *rings, const struct perf_event_attr *attr, struct place place,
                       struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = follow_place(rings, *attr, place, err);
        pthread_mutex_unlock(&rings->lock);
        return MIN(r, 0);
}

/* Closes the event from before the CPU was offline, so that hotplug does not pile them up. */
static void replace_cpu_wide(struct rings *rings, struct cpu_ring *ring, int fd)
{
        /* The ring's owner must stay. If it still works, every record would come twice. */
        if (ring->cpu_wide_fd == ring->fd)
                rings->kernel->event_control(rings->kernel, ring->fd, PERF_EVENT_IOC_DISABLE, 0);
        for (size_t i = 0; ring->cpu_wide_fd != ring->fd && i < rings->n_fds; i++) {
                if (rings->fds[i] != ring->cpu_wide_fd)
                        continue;
                rings->kernel->event_close(rings->kernel, rings->fds[i]);
                rings->fds[i] = rings->fds[--rings->n_fds];
                budget_refund(rings->setup.budget, NULL, 1);
                break;
        }
        ring->cpu_wide_fd = fd;
}

/* A process may map its code on any CPU, also one on which it is not sampled. */
static int follow_cpus(struct rings *rings, struct error *err)
{
        struct perf_event_attr attr = ring_attr_side_band();
        struct cpuset online;

        attr.cgroup = rings->setup.follows_cgroups;
        int r = machine_online_cpus(rings->setup.machine, &online);
        if (r < 0)
                return refuse(err, 0, r);

        cpuset_intersect(&rings->followed, &online);
        cpuset_subtract(&online, &rings->followed);
        CPUSET_FOREACH(cpu, &online) {
                int fd = follow_place(rings, attr, (struct place){ cpu, -1, -1 }, err);
                if (fd < 0)
                        return fd;
                if (fd == 0)
                        continue;

                replace_cpu_wide(rings, find_ring(rings, cpu, SIDE_BAND), fd);
                rings->has_missed_records = rings->follows_cpus;
                cpuset_add(&rings->followed, cpu);
        }
        rings->follows_cpus = true;
        return 0;
}

/* A thread that is born meanwhile may be followed twice, which only repeats its records. */
static int follow_threads(struct rings *rings, const struct process *process, struct error *err)
{
        CLEANUP(free) pid_t *known = NULL;
        size_t n_known = 0;
        struct perf_event_attr attr = ring_attr_side_band();

        attr.inherit = 1;
        for (int round = 0; round < FOLLOW_ROUNDS; round++) {
                CLEANUP(free) pid_t *tids = NULL;
                size_t n_tids = 0;

                if (process_threads(process, &tids, &n_tids) == -ENOMEM)
                        return error_no_memory(err);
                for (size_t i = 0, k = 0; i < n_tids; i++) {
                        while (k < n_known && known[k] < tids[i])
                                k++;
                        if (k < n_known && known[k] == tids[i])
                                continue;
                        CPUSET_FOREACH(cpu, &rings->setup.machine->present) {
                                int r = follow_place(rings, attr,
                                                     (struct place){ cpu, tids[i], -1 }, err);
                                if (r < 0)
                                        return r;
                        }
                }
                free(known);
                known = steal(tids);
                n_known = n_tids;
        }
        return 0;
}

int rings_follow(struct rings *rings, const struct process *process, struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = process ? follow_threads(rings, process, err) : follow_cpus(rings, err);
        pthread_mutex_unlock(&rings->lock);
        return r;
}

void rings_batch_side_band(struct rings *rings)
{
        rings->batches_side_band = true;
}

void rings_follow_hotplug(struct rings *rings)
{
        pthread_mutex_lock(&rings->lock);
        if (rings->follows_cpus)
                follow_cpus(rings, &(struct error){ 0 });
        pthread_mutex_unlock(&rings->lock);
}

void rings_interrupt(struct rings *rings)
{
        eventfd_write(rings->interrupt_fd, 1);
}
