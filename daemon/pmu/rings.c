#include "daemon/pmu/rings.h"

#include <limits.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "daemon/base/table.h"
#include "daemon/pmu/attach.h"
#include "daemon/pmu/ring.h"

enum {
        SIDE_BAND_BYTES = 128 << 10,
        /* A ring with less room than this may have refused a mapping. */
        MAPPING_RECORD_BYTES = PATH_MAX + 128,
        MAX_STREAMS = 1 << 24,
        FOLLOW_ROUNDS = 2,
};

/* Programs map files in bursts. */
#define SIDE_BAND_REST_NS (2 * NS_PER_MS)

enum ring_role {
        SAMPLES,
        SIDE_BAND,
        N_ROLES
};

struct outlet {
        struct ring ring;
        /* The event that was mapped. Others are redirected to it. */
        int fd;
        /* The one that last wrote to it. */
        int stream;
        /* The rest is the state of a drain. */
        uint64_t next_ns;
        uint64_t released;
        bool overflowed;
};

struct rings {
        const struct site_source *source;
        struct kernel *kernel;
        int interrupt_fd;
        /* The first leaves out the side band, for while that rests. */
        int epoll_fds[N_ROLES];
        uint64_t side_band_rests_until_ns;

        /* Guards all below. */
        pthread_mutex_t lock;
        /* By CPU, then by role. */
        struct outlet *outlets;
        size_t n_outlets;
        /* All that are ours to close. */
        int *fds;
        size_t n_fds;
        struct table streams;

        bool follows_cpus;
        struct cpuset followed;
        /* By CPU: the event that follows all processes there, or 0. */
        int *followers;
        bool has_blind_spot;

        /* A binary heap of the outlets that have a record due, the earliest first. */
        struct outlet **due;
        size_t n_due;
        bool has_backlog;
        uint64_t scratch[RING_MAX_RECORD_WORDS];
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

int rings_new(struct rings **ret, const struct site_source *source, struct error *err)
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
        stream->blueprint = group->blueprint;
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
                        if (n_known > 0 && threads_contain(known, n_known, tids[i]))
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

bool rings_wait(struct rings *rings, uint64_t deadline_ns)
{
        uint64_t now_ns = monotonic_ns();
        bool rests = now_ns < rings->side_band_rests_until_ns;
        struct epoll_event events[64];
        bool goes_on = true;

        if (rests)
                deadline_ns = MIN(deadline_ns, rings->side_band_rests_until_ns);
        if (rings->has_backlog || deadline_ns < now_ns)
                deadline_ns = now_ns;

        int n = epoll_wait(rings->epoll_fds[rests ? SAMPLES : SIDE_BAND], events,
                           ARRAY_SIZE(events),
                           (int)((deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));
        for (int i = 0; i < n; i++) {
                if (events[i].data.u32 == SIDE_BAND)
                        rings->side_band_rests_until_ns = monotonic_ns() + SIDE_BAND_REST_NS;
                goes_on &= events[i].data.u32 != N_ROLES;
        }
        return goes_on;
}

void rings_visit(struct rings *rings, void (*visit)(void *context, struct stream *stream),
                 void *context)
{
        pthread_mutex_lock(&rings->lock);
        for (uint32_t i = 0; i < rings->streams.n_entries; i++)
                visit(context, TABLE_AT(&rings->streams, struct stream, i));
        pthread_mutex_unlock(&rings->lock);
}

/* Puts the outlet at this place of the heap where it belongs, further down. */
static void sift_down(struct rings *rings, size_t at)
{
        struct outlet **due = rings->due, *sinking = due[at];

        for (size_t child; (child = 2 * at + 1) < rings->n_due; at = child) {
                child += child + 1 < rings->n_due && due[child + 1]->next_ns < due[child]->next_ns;
                if (sinking->next_ns <= due[child]->next_ns)
                        break;
                due[at] = due[child];
        }
        due[at] = sinking;
}

static bool outlet_is_due(struct outlet *outlet, uint64_t until_ns)
{
        return ring_peek(&outlet->ring, &outlet->next_ns) && outlet->next_ns <= until_ns;
}

static bool is_side_band(const struct rings *rings, const struct outlet *outlet)
{
        return (outlet - rings->outlets) % N_ROLES == SIDE_BAND;
}

static void gather_due(struct rings *rings, uint64_t until_ns)
{
        for (size_t i = 0; i < rings->n_outlets; i++) {
                struct outlet *outlet = &rings->outlets[i];
                if (!outlet->ring.control)
                        continue;

                size_t room = outlet->ring.size - ring_refresh(&outlet->ring);
                outlet->overflowed |= is_side_band(rings, outlet) && room < MAPPING_RECORD_BYTES;
                if (outlet_is_due(outlet, until_ns))
                        rings->due[rings->n_due++] = outlet;
        }
        for (size_t i = rings->n_due; i-- > 0;)
                sift_down(rings, i);
}

/* For an id that is not known, gives another stream of the outlet. */
static struct stream *find_stream(struct rings *rings, struct outlet *outlet, uint64_t id)
{
        if (TABLE_AT(&rings->streams, struct stream, outlet->stream)->id != id) {
                int index = table_find(&rings->streams, &id);

                outlet->stream = index >= 0 ? index : outlet->stream;
        }
        return TABLE_AT(&rings->streams, struct stream, outlet->stream);
}

static void deliver(struct rings *rings, struct outlet *outlet, rings_reader *reader, void *context)
{
        struct ring *ring = &outlet->ring;
        struct ring_record record;

        ring_record_decode(&record, ring_take(ring, rings->scratch));
        if (is_side_band(rings, outlet)) {
                reader(context, &record, NULL);
        } else if (record.kind != RING_OTHER) {
                struct stream *stream = find_stream(rings, outlet, record.event_id);

                /* Without its event a sample cannot be decoded, but it must be accounted for. */
                if (stream->id == record.event_id)
                        reader(context, &record, stream);
                else if (record.kind == RING_SAMPLE)
                        reader(context, &(struct ring_record){ RING_DROPPED, .n_lost = 1 }, stream);
        }

        /* The kernel tells of a loss only with the next record, and samples may come before that.
         */
        if (outlet->overflowed && ring->tail == ring->head) {
                outlet->overflowed = false;
                reader(context, &(struct ring_record){ .kind = RING_LOST }, NULL);
        }
        if (ring->tail - outlet->released >= ring->size / 4) {
                outlet->released = ring->tail;
                ring_release(ring);
        }
}

/*
 * The time is taken before any ring is looked at. A mapping is in its ring before its code can run,
 * so no sample up to that time can depend on a record that is not seen.
 */
uint64_t rings_drain(struct rings *rings, rings_reader *reader, void *context)
{
        pthread_mutex_lock(&rings->lock);
        uint64_t until_ns = monotonic_ns();

        if (rings->has_blind_spot)
                reader(context, &(struct ring_record){ .kind = RING_LOST }, NULL);
        rings->has_blind_spot = rings->has_backlog = false;

        for (gather_due(rings, until_ns); rings->n_due > 0; sift_down(rings, 0)) {
                deliver(rings, rings->due[0], reader, context);
                if (!outlet_is_due(rings->due[0], until_ns))
                        rings->due[0] = rings->due[--rings->n_due];
        }

        for (size_t i = 0; i < rings->n_outlets; i++) {
                struct ring *ring = &rings->outlets[i].ring;
                if (!ring->control)
                        continue;

                /* A ring that is still full would never reach its watermark again. */
                rings->has_backlog |= ring->head - ring->tail > ring->size / 4;
                ring_release(ring);
        }
        pthread_mutex_unlock(&rings->lock);
        return until_ns;
}
