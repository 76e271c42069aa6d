#include "daemon/count/read_timer.h"

#include <sys/utsname.h>
#include <time.h>

#include "daemon/count/group.h"
#include "daemon/machine/sysfs.h"
#include "daemon/sampling/ring/record.h"

/* How long the daemon may be kept from collecting. */
#define BACKLOG_NS NS_PER_S

enum {
        MAX_READINGS = 1000,
        N_DESCRIPTORS = 2,
        /* A group's values follow the time in a sample. */
        VALUES_WORD = RING_SAMPLE_TIME_WORD + 1,
        /* Their number and two times, this timer and the next. */
        EXTRA_WORDS = 5,
};

/* Some releases of these hang when a cpu-clock turns itself off, which no probe could survive. */
static bool kernel_may_hang(void)
{
        struct utsname system;

        uname(&system);
        return strverscmp(system.release, "6.16") >= 0 && strverscmp(system.release, "6.18") < 0;
}

unsigned read_timer_life(struct kernel *kernel)
{
        struct timespec tick;
        uint64_t max_hz = 0;

        if (kernel_may_hang())
                return 0;

        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
        kernel_read_number(kernel, &max_hz, "/proc/sys/kernel/perf_event_max_sample_rate");

        uint64_t per_tick = scale_saturating(max_hz, (uint64_t)tick.tv_nsec, NS_PER_S);
        return (unsigned)MIN(MAX(per_tick, 1) - 1, MAX_READINGS);
}

static size_t ring_size(const struct read_timer_setup *setup, size_t n_members)
{
        size_t n_records = MIN(setup->n_readings, BACKLOG_NS / setup->period_ns) + 2;
        size_t size = (size_t)getpagesize();

        while (size < n_records * (VALUES_WORD + EXTRA_WORDS + n_members) * sizeof(uint64_t))
                size *= 2;
        return size;
}

static bool needs_nudge(const struct group_attrs *attrs)
{
        const struct perf_event_attr *leader = &attrs->members[0].attr;

        return attrs->pmu->kind != PMU_CORE &&
               (leader->type != PERF_TYPE_SOFTWARE || leader->config != PERF_COUNT_SW_CPU_CLOCK);
}

int read_timer_open(struct read_timer **ret, const struct read_timer_setup *setup, int cpu,
                    const struct group_attrs *attrs, int leader_fd)
{
        size_t size = ring_size(setup, attrs->n_members);
        struct place place = { .cpu = cpu, .tid = -1, .cgroup_fd = -1 };
        struct perf_event_attr attr = {
                .size = sizeof(attr),
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_CPU_CLOCK,
                .sample_period = setup->period_ns,
                .read_format = GROUP_READ_FORMAT,
                .disabled = 1,
                /* Nobody waits on the ring. */
                .watermark = 1,
                .wakeup_watermark = (uint32_t)size,
        };

        ring_attr_join(&attr);
        attr.sample_type |= PERF_SAMPLE_READ;

        struct read_timer *allocated = calloc(1, sizeof(*allocated));
        if (!allocated || budget_draw(setup->budget, N_DESCRIPTORS, &(struct error){ 0 }) < 0) {
                free(allocated);
                return -ENOMEM;
        }

        CLEANUP(read_timer_free) struct read_timer *timer = allocated;
        timer->setup = *setup;
        timer->nudge_fd = -1;
        timer->fd = setup->kernel->event_open(setup->kernel, &attr, place, leader_fd);
        if (timer->fd < 0)
                return timer->fd;
        if (needs_nudge(attrs)) {
                timer->nudge_fd = setup->kernel->event_open(setup->kernel, &attrs->members[0].attr,
                                                            place, -1);
                if (timer->nudge_fd < 0)
                        return timer->nudge_fd;
        }
        if (!ring_reserve(&timer->locked_bytes, 1, size, setup->n_cpus))
                return -EPERM;

        int r = ring_map(&timer->ring, setup->kernel, timer->fd, size);
        if (r >= 0)
                *ret = steal(timer);
        return r;
}

void read_timer_free(struct read_timer *timer)
{
        for (struct read_timer *next; timer; timer = next) {
                struct kernel *kernel = timer->setup.kernel;

                next = timer->next;
                ring_unmap(&timer->ring, kernel);
                ring_unreserve(timer->locked_bytes);
                if (timer->fd >= 0)
                        kernel->event_close(kernel, timer->fd);
                if (timer->nudge_fd >= 0)
                        kernel->event_close(kernel, timer->nudge_fd);
                budget_refund(timer->setup.budget, NULL, N_DESCRIPTORS);
                free(timer);
        }
}

int read_timer_start(struct read_timer *timer, uint64_t deadline_ns)
{
        const struct read_timer_setup *setup = &timer->setup;
        struct kernel *kernel = setup->kernel;
        uint64_t began_ns = monotonic_ns();
        struct group_record now;

        int r = kernel->event_control(kernel, timer->fd, PERF_EVENT_IOC_REFRESH, setup->n_readings);
        if (r < 0)
                return r;

        /*
         * Since Linux 6.12, enabling an event schedules only the groups of its own PMU anew, and
         * each kind of software event is a PMU. Turning the leader off and on would lose counts.
         */
        if (timer->nudge_fd >= 0) {
                kernel->event_control(kernel, timer->nudge_fd, PERF_EVENT_IOC_ENABLE, 0);
                kernel->event_control(kernel, timer->nudge_fd, PERF_EVENT_IOC_DISABLE, 0);
        }
        timer->starting_ns = monotonic_ns() - began_ns;
        /* The rest of the lag is for its interrupts, or all its records would be late. */
        if (began_ns + timer->starting_ns >
            deadline_ns + read_timer_lag_ns(setup->period_ns) * 3 / 4)
                return -ETIME;
        if (kernel->event_read(kernel, timer->fd, &now, sizeof(now)) <= 0 || now.n_members < 2)
                return -ENODEV;

        /* Its own count is the time since it was turned on. */
        uint64_t own_ns = MIN(now.values[now.n_members - 1], now.running_ns);
        timer->enabled_ns = now.enabled_ns - own_ns;
        timer->running_ns = now.running_ns - own_ns;
        timer->seen_ns = deadline_ns;
        timer->first_ns = deadline_ns + setup->period_ns;
        timer->last_ns = deadline_ns + setup->n_readings * setup->period_ns;
        return 0;
}

/* ret may be NULL. */
static void timer_pop(struct read_timer *timer, struct group_record *ret)
{
        struct ring *ring = &timer->ring;
        const struct perf_event_header *header = (const void *)ring_word(ring, 0);
        uint64_t period_ns = timer->setup.period_ns;

        if (header->type == PERF_RECORD_SAMPLE) {
                timer->seen_ns = *ring_word(ring, RING_SAMPLE_TIME_WORD);

                uint64_t late_ns = (timer->seen_ns - timer->first_ns) % period_ns;
                timer->n_late = late_ns > read_timer_lag_ns(period_ns) ? timer->n_late + 1 : 0;
        }
        if (ret) {
                size_t n_words = header->size / sizeof(uint64_t) - VALUES_WORD;

                for (size_t i = 0; i < MIN(n_words, sizeof(*ret) / sizeof(uint64_t)); i++)
                        memcpy((uint64_t *)ret + i, ring_word(ring, VALUES_WORD + i),
                               sizeof(uint64_t));
        }
        timer->was_throttled |= header->type == PERF_RECORD_THROTTLE;
        ring->tail += header->size;
}

static bool next_is_usable(const struct read_timer *timer)
{
        const struct ring *ring = &timer->ring;
        const struct perf_event_header *header = (const void *)ring_word(ring, 0);

        return header->type == PERF_RECORD_SAMPLE &&
               *ring_word(ring, VALUES_WORD + 1) <=
                       *ring_word(ring, VALUES_WORD + 2) + timer->starting_ns;
}

uint64_t read_timer_seek(struct read_timer *timer, uint64_t from_ns)
{
        struct ring *ring = &timer->ring;
        uint64_t time_ns;

        for (;; timer_pop(timer, NULL)) {
                if (ring->head == ring->tail) {
                        ring_release(ring);
                        ring_refresh(ring);
                }
                if (!ring_peek(ring, &time_ns))
                        return NEVER;
                if (time_ns >= from_ns && next_is_usable(timer))
                        return time_ns;
        }
}

void read_timer_take(struct read_timer *timer, struct group_record *ret)
{
        timer_pop(timer, ret);
        ret->enabled_ns = timer->enabled_ns + ret->running_ns;
        ret->running_ns += timer->running_ns;
}
