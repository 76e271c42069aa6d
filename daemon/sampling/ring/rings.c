/* Opens a run's rings, and the events that tell of its mappings. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "daemon/count/attach.h"
#include "daemon/sampling/ring/rings_private.h"

enum {
        SIDE_BAND_BYTES = 128 << 10,
        MAX_STREAMS = 1 << 24,
        FOLLOW_ROUNDS = 2,
};

DEFINE_CLEANUP(struct rings, rings_free)

/* N_ROLES stands for the interrupt. */
static int rings_listen(struct rings *rings, int fd, enum ring_role role)
{
        /* By edge, since an event whose task has exited stays hung up while its ring goes on. */
        struct epoll_event event = { EPOLLIN | (role < N_ROLES ? EPOLLET : 0), { .u32 = role } };

        for (size_t i = role == SIDE_BAND ? SIDE_BAND : SAMPLES; i < N_ROLES; i++)
                if (epoll_ctl(rings->epoll_fds[i], EPOLL_CTL_ADD, fd, &event) < 0)
                        return -errno;
        return 0;
}

int rings_new(struct rings **ret, const struct counter_source *source, struct error *err)
{
        size_t n_cpus = 0;

        CLEANUP(rings_free) struct rings *rings = calloc(1, sizeof(*rings));
        if (!rings)
                return error_no_memory(err);

        CPUSET_FOREACH(cpu, &source->machine->present)
                n_cpus = (size_t)cpu + 1;
        CPUSET_FOREACH(cpu, &source->plan->cpus)
                n_cpus = MAX(n_cpus, (size_t)cpu + 1);

        pthread_mutex_init(&rings->lock, NULL);
        rings->source = source;
        rings->kernel = source->machine->kernel;
        rings->streams = TABLE_OF(struct stream, sizeof(uint64_t), MAX_STREAMS);
        rings->interrupt_fd = eventfd(0, EFD_CLOEXEC);
        rings->epoll_fds[SAMPLES] = epoll_create1(EPOLL_CLOEXEC);
        rings->epoll_fds[SIDE_BAND] = epoll_create1(EPOLL_CLOEXEC);
        if (rings_listen(rings, rings->interrupt_fd, N_ROLES) < 0)
                return error_set(err, ERROR_LIMIT, "no descriptors are left to wait for samples");

        rings->outlets = calloc(n_cpus * N_ROLES + 1, sizeof(*rings->outlets));
        rings->due = calloc(n_cpus * N_ROLES + 1, sizeof(*rings->due));
        rings->followers = calloc(n_cpus + 1, sizeof(*rings->followers));
        if (!rings->outlets || !rings->due || !rings->followers)
                return error_no_memory(err);
        rings->n_outlets = n_cpus * N_ROLES;

        *ret = steal(rings);
        return 0;
}

void rings_free(struct rings *rings)
{
        if (!rings)
                return;

        for (size_t i = 0; i < rings->n_outlets; i++)
                ring_unmap(&rings->outlets[i].ring);
        for (size_t i = 0; i < rings->n_fds; i++)
                rings->kernel->event_close(rings->kernel, rings->fds[i]);
        budget_refund(rings->source->budget, NULL, rings->n_fds);

        close_cleanup(&rings->interrupt_fd);
        for (size_t i = 0; i < N_ROLES; i++)
                close_cleanup(&rings->epoll_fds[i]);
        table_clear(&rings->streams);
        pthread_mutex_destroy(&rings->lock);
        free(rings->outlets);
        free(rings->due);
        free(rings->followers);
        free(rings->fds);
        free(rings);
}

static int refuse(struct error *err, int cpu, int negative_errno)
{
        error_format(err, negative_errno == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                     "cannot set up sampling on CPU %d: %s", cpu, strerror(-negative_errno));
        return negative_errno;
}

/* Gives a descriptor that the rings own. */
static int open_dummy(struct rings *rings, struct perf_event_attr attr, struct place place,
                      struct error *err)
{
        int r = budget_draw(rings->source->budget, 1, err);
        if (r < 0)
                return r;

        int fd = rings->kernel->event_open(rings->kernel, &attr, place, -1);
        if (fd == -EINVAL && attr.build_id) {
                /* Before Linux 5.12. */
                attr.build_id = 0;
                fd = rings->kernel->event_open(rings->kernel, &attr, place, -1);
        }

        int *slot = fd >= 0 ? ARRAY_APPEND(rings->fds, rings->n_fds) : NULL;
        if (slot)
                return *slot = fd;
        if (fd >= 0)
                rings->kernel->event_close(rings->kernel, fd);
        budget_refund(rings->source->budget, NULL, 1);
        return refuse(err, place.cpu, fd < 0 ? fd : -ENOMEM);
}

static int outlet_map(struct rings *rings, int cpu, enum ring_role role, int fd, struct error *err)
{
        const struct plan *plan = rings->source->plan;
        struct outlet *outlet = &rings->outlets[cpu * N_ROLES + role];
        size_t page = (size_t)getpagesize();
        size_t size = MAX(role == SAMPLES ? plan->ring_bytes : SIDE_BAND_BYTES, page);
        size_t least = role == SAMPLES && plan->ring_is_fixed ? size : MAX(size / 8, page);
        int r;

        while ((r = ring_map(&outlet->ring, fd, size)) == -EPERM && size > least)
                size /= 2;
        if (r == -EPERM || r == -ENOMEM) {
                error_hint(err, "Ask for a smaller buffer_kb, stop another recording, or raise "
                                "pmud's limit on locked memory (LimitMEMLOCK, ulimit -l).");
                return error_set(err, ERROR_LIMIT,
                                 "cannot lock %zu KiB of memory for the samples of CPU %d",
                                 size / 1024, cpu);
        }
        if (r < 0)
                return refuse(err, cpu, r);

        outlet->fd = fd;
        r = rings_listen(rings, fd, role);
        return r < 0 ? refuse(err, cpu, r) : 0;
}

static int outlet_join(struct rings *rings, int cpu, enum ring_role role, int fd, struct error *err)
{
        const struct outlet *outlet = &rings->outlets[cpu * N_ROLES + role];

        if (!outlet->ring.control)
                return outlet_map(rings, cpu, role, fd, err);

        int r = rings->kernel->event_control(rings->kernel, fd, PERF_EVENT_IOC_SET_OUTPUT,
                                             (unsigned long)outlet->fd);
        return r < 0 ? refuse(err, cpu, r) : 0;
}

static int attach_locked(struct rings *rings, struct group *group, struct place place,
                         struct error *err)
{
        int r = 0;

        /* Groups come and go with their CPUs and threads, so none of them owns the ring. */
        if (!rings->outlets[place.cpu * N_ROLES + SAMPLES].ring.control) {
                r = open_dummy(rings, ring_attr_idle(), place, err);
                if (r >= 0)
                        r = outlet_map(rings, place.cpu, SAMPLES, r, err);
        }
        if (r >= 0)
                r = outlet_join(rings, place.cpu, SAMPLES, group->members[0].fd, err);
        if (r < 0)
                return r;

        r = group_identify(group);
        if (r >= 0)
                r = table_intern(&rings->streams, &group->members[0].id);
        if (r < 0)
                return refuse(err, place.cpu, r);

        struct stream *stream = TABLE_AT(&rings->streams, struct stream, r);
        stream->attrs = group->attrs;
        stream->cpu = place.cpu;
        rings->outlets[place.cpu * N_ROLES + SAMPLES].stream = r;

        /* A CPU's group is opened again only because that has been offline. */
        struct cpuset reopened = { 0 };
        cpuset_add(&reopened, place.cpu);
        cpuset_subtract(&rings->followed, &reopened);
        return 0;
}

int rings_attach(struct rings *rings, struct group *group, struct place place, struct error *err)
{
        pthread_mutex_lock(&rings->lock);
        int r = attach_locked(rings, group, place, err);
        pthread_mutex_unlock(&rings->lock);
        return r;
}

/* Gives the descriptor, or 0 if the CPU or the thread has gone. */
static int follow_place(struct rings *rings, int cpu, pid_t tid, struct error *err)
{
        struct perf_event_attr attr = ring_attr_side_band();
        struct error cause = { 0 };

        attr.inherit = tid > 0;
        int fd = open_dummy(rings, attr, (struct place){ cpu, tid, -1 }, &cause);
        if (fd == -ESRCH || fd == -ENODEV)
                return 0;
        if (fd < 0) {
                *err = cause;
                return fd;
        }

        int r = outlet_join(rings, cpu, SIDE_BAND, fd, err);
        if (r < 0)
                return r;
        rings->kernel->event_control(rings->kernel, fd, PERF_EVENT_IOC_ENABLE, 0);
        return fd;
}

/* Gives back an event of a CPU that has been offline, so that hotplug does not pile them up. */
static void retire(struct rings *rings, int cpu, int fd)
{
        for (size_t i = 0; fd != rings->outlets[cpu * N_ROLES + SIDE_BAND].fd && i < rings->n_fds;
             i++) {
                if (rings->fds[i] != fd)
                        continue;
                rings->kernel->event_close(rings->kernel, fd);
                rings->fds[i] = rings->fds[--rings->n_fds];
                budget_refund(rings->source->budget, NULL, 1);
                return;
        }
}

/* A process may map its code on any CPU, also one on which it is not sampled. */
static int follow_cpus(struct rings *rings, struct error *err)
{
        struct cpuset online;

        int r = machine_online_cpus(rings->source->machine, &online);
        if (r < 0)
                return refuse(err, 0, r);

        cpuset_intersect(&rings->followed, &online);
        CPUSET_FOREACH(cpu, &online) {
                if (cpuset_has(&rings->followed, cpu) || (size_t)cpu >= rings->n_outlets / N_ROLES)
                        continue;

                int fd = follow_place(rings, cpu, -1, err);
                if (fd < 0)
                        return fd;
                if (rings->followers[cpu] > 0)
                        retire(rings, cpu, rings->followers[cpu]);
                rings->followers[cpu] = fd;
                rings->has_blind_spot = rings->follows_cpus;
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

        for (int round = 0; round < FOLLOW_ROUNDS; round++) {
                CLEANUP(free) pid_t *tids = NULL;
                size_t n_tids = 0;

                if (process_threads(process, &tids, &n_tids) == -ENOMEM)
                        return error_no_memory(err);
                for (size_t i = 0; i < n_tids; i++) {
                        if (threads_contain(known, n_known, tids[i]))
                                continue;
                        CPUSET_FOREACH(cpu, &rings->source->machine->present) {
                                int r = follow_place(rings, cpu, tids[i], err);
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
