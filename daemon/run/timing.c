/* A run whose readings the kernel takes: it sleeps through its deadlines, and collects in batches.
 */
#include "daemon/count/timed.h"
#include "daemon/run/run_private.h"

#define WATCHED_BATCH_NS (20 * NS_PER_MS)

enum {
        /* About a millisecond of the loop's time. */
        MAX_BATCH_CELLS = 16384,
};

struct ordering {
        struct job job;
        struct run *run;
        struct timed_order *order;
};

static void order_work(struct job *job)
{
        timed_order_work(CONTAINER_OF(job, struct ordering, job)->order);
}

static void on_ordered(struct job *job)
{
        CLEANUP(free) struct ordering *ordering = CONTAINER_OF(job, struct ordering, job);
        struct run *run = ordering->run;

        timed_order_finish(ordering->order, run->set->counters);
        if (run->set->counters->timing.retired)
                run_order_timers(run);
        run_release(run);
}

void run_order_timers(struct run *run)
{
        CLEANUP(free) struct ordering *ordering = malloc(sizeof(*ordering));
        struct timed_order *order = ordering ? timed_order_new(run->set->counters) : NULL;
        if (!order)
                return;

        *ordering = (struct ordering){ { order_work, on_ordered }, run, order };
        run_hold(run);
        counter_set_submit(run->set, &steal(ordering)->job);
}

static uint64_t run_batch_ns(const struct run *run)
{
        const struct run_setup *setup = &run->setup;
        size_t n_readings = MAX_BATCH_CELLS / MAX(run->counts.accumulator.n_cells, 1);

        return MIN(setup->listener->is_watched(setup->context) ? WATCHED_BATCH_NS : BATCH_NS,
                   n_readings * run_interval_ns(run));
}

void run_leave_timers(struct run *run)
{
        if (!run->schedule.is_timed)
                return;

        run_collect(run, monotonic_ns());
        run->schedule.is_timed = false;
        timed_leave(run->set->counters);
        /* The last user's are closed with the counters. */
        if (run->state == RUN_COUNTING || run->set->n_users > 1)
                run_order_timers(run);
}

uint64_t run_begin_wake(struct run *run, uint64_t now_ns)
{
        struct counters *counters = run->set->counters;
        struct schedule *at = &run->schedule;
        uint64_t interval_ns = run_interval_ns(run);

        if (!run->plan->is_timed)
                return now_ns;
        if (run->counts.paused || !plan_gains_by_timers(run->plan, interval_ns, run_batch_ns(run)))
                run_leave_timers(run);
        else if (!at->is_timed)
                at->is_timed = timed_join(counters, at->origin_ns, interval_ns);
        if (!at->is_timed)
                return now_ns;

        bool is_covered = timed_outlook(counters).covered_ns >= now_ns;
        timed_start(counters, now_ns);
        return is_covered ? now_ns - read_timer_lag_ns(interval_ns) : now_ns;
}

uint64_t run_collection_ns(const struct run *run, uint64_t now_ns)
{
        const struct schedule *at = &run->schedule;
        uint64_t interval_ns = run_interval_ns(run);
        struct timed_outlook outlook = timed_outlook(run->set->counters);

        if (outlook.covered_ns < at->drain_ns)
                return MIN(at->drain_ns, at->checkpoint_ns);

        uint64_t n_readings = outlook.overlaps ? 1 : MAX(run_batch_ns(run) / interval_ns, 1);
        uint64_t last_ns = MIN(at->drain_ns + (n_readings - 1) * interval_ns,
                               MIN(outlook.covered_ns, at->checkpoint_ns));

        /* A timer is started at a deadline, and its records are there a little after one. */
        return MIN(last_ns + read_timer_lag_ns(interval_ns),
                   MAX(outlook.renewal_ns, run_next_ns(run, interval_ns, now_ns)));
}
