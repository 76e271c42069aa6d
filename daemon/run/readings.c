/* From the counters' readings to a run's intervals, whether the daemon or the kernel took them. */
#include "daemon/count/timed.h"
#include "daemon/run/run_private.h"

void run_note_drain(struct run *run, uint64_t time_ns)
{
        struct drain_health *health = &run->setup.runtime->drains;
        uint64_t delay_ns = time_ns - run->schedule.drain_ns;

        health->n_drains++;
        health->n_missed += delay_ns / run_interval_ns(run);
        health->max_delay_ns = MAX(health->max_delay_ns, delay_ns);
        run->schedule.drain_ns = run_next_ns(run, run_interval_ns(run), time_ns);
}

void run_cut_interval(struct run *run)
{
        struct counts *counts = &run->counts;
        uint64_t from_ns = counts->interval_from_ns;

        const struct count *grid = counts_cut_interval(counts);
        if (!grid)
                return;

        struct interval_counts interval = { counts->result, from_ns, counts->interval_from_ns,
                                            grid };
        interval.cgroups = cgroups_cut_interval(run->cgroups, from_ns, interval.time_ns);
        run->setup.listener->on_interval(run->setup.context, &interval);
        if (run->is_stored)
                cgroups_store(run->cgroups, false);
}

/* A reading at or after a run's deadline ends its interval, whoever has asked for it. */
static void run_share_reading(struct run *run)
{
        const struct counters *counters = run->set->counters;
        struct run *other;

        SHARER_FOREACH(other, run) {
                const struct schedule *at = &other->schedule;

                if (other->counts.paused || other->counts.is_delayed ||
                    at->drain_ns > counters->complete_ns || at->drain_ns >= at->end_ns)
                        continue;
                counts_add(&other->counts, counters, counters->read_ns, false);
                run_cut_interval(other);
                run_note_drain(other, counters->read_ns);
        }
}

void run_wake_sharers(struct run *run)
{
        struct run *other;

        SHARER_FOREACH(other, run)
                if (other->schedule.is_timed && other->timer.pending)
                        timer_set(run->setup.runtime->timers, &other->timer, monotonic_ns(), 0);
}

void run_collect(struct run *run, uint64_t until_ns)
{
        struct counters *counters = run->set->counters;

        if (!counters || counters->timing.n_followers == 0)
                return;
        do
                run_share_reading(run);
        while (timed_replay(counters, until_ns));
        if (timed_check(counters, until_ns))
                run_wake_sharers(run);
}

bool run_update(struct run *run, uint64_t deadline_ns)
{
        struct counters *counters = run->set->counters;

        if (run->counts.is_delayed)
                return false;
        if (deadline_ns == NEVER)
                run_collect(run, monotonic_ns());
        if (run->counts.paused)
                counts_add(&run->counts, counters, monotonic_ns(), false);
        else if (counters->complete_ns >= deadline_ns || counters_read(counters) >= 0)
                counts_add(&run->counts, counters, counters->read_ns, false);
        else
                return false;
        return true;
}
