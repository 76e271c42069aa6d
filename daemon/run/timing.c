/* A run whose readings the kernel takes: it sleeps through its deadlines, and collects in batches.
 */
#include "daemon/count/timed.h"
#include "daemon/run/run_private.h"

#define WATCHED_BATCH_NS (20 * NS_PER_MS)

enum {
        /* About a millisecond of the loop's time. */
        MAX_BATCH_CELLS = 16384,
};

static uint64_t run_batch_ns(const struct run *run)
{
        const struct run_setup *setup = &run->setup;
        size_t n_readings = MAX_BATCH_CELLS / MAX(run->counts.accumulator.n_cells, 1);

        return MIN(setup->listener->is_watched(setup->context) ? WATCHED_BATCH_NS : BATCH_NS,
                   n_readings * run_interval_ns(run));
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

        struct timed_outlook outlook = timed_outlook(counters);
        if (outlook.renewal_ns <= now_ns)
                timed_start(counters, now_ns);
        return outlook.covered_ns >= now_ns ? now_ns - read_timer_lag_ns(interval_ns) : now_ns;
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
