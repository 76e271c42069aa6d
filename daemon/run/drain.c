/* A counting run's schedule, and what it does at each deadline. */
#include "daemon/count/timed.h"
#include "daemon/run/run_private.h"

/* With time for the commit, a kill then loses less than a second. */
#define CHECKPOINT_NS (900 * NS_PER_MS)
#define MAX_SLACK_NS (10 * NS_PER_MS)
#define WATCHED_BATCH_NS (20 * NS_PER_MS)

enum {
        SLACK_SHARE = 10,
        /* Later runs on the same counters fall in step, to share wake-ups, reads and commits. */
        MAX_RUNS_OUT_OF_STEP = 4,
        MAX_UNWRITTEN_CELLS = 32768,
        /* About a millisecond of the loop's time. */
        MAX_BATCH_CELLS = 16384,
};

/* Where it can, it falls on a drain, and takes no wake-up of its own. */
static uint64_t run_checkpoint_period_ns(const struct run *run)
{
        uint64_t interval_ns = run_interval_ns(run);

        return interval_ns > NS_PER_S ? NS_PER_S
                                      : MAX(CHECKPOINT_NS / interval_ns, 1) * interval_ns;
}

/* Says whether it now holds so many intervals that they should be stored. */
static bool run_drain(struct run *run, uint64_t due_ns)
{
        run_collect(run, due_ns);
        if (due_ns >= run->schedule.drain_ns) {
                if (run_update(run, run->schedule.drain_ns))
                        run_cut_interval(run);
                run_note_drain(run, MAX(due_ns, run->set->counters->read_ns));
        }

        const struct series *unwritten = run->counts.intervals;
        return unwritten && unwritten->n_intervals * unwritten->n_cells > MAX_UNWRITTEN_CELLS;
}

static void run_rotate(struct run *run)
{
        struct counters *counters = run->set->counters;
        bool has_begun = !run->target.config->on_exec;

        /* Until the exec, the first turn's groups wait for it, and no other may be turned on. */
        if (!has_begun)
                run_update(run, NEVER);
        for (size_t i = 0; !has_begun && i < counters->n_events; i++)
                has_begun = counters->readings[i].enabled_ns > 0;
        if (has_begun && !run->counts.paused) {
                counters_next_turn(counters);
                cgroups_next_turn(run->cgroups);
        }
}

/* Ends it if its target is gone, or it cannot store more. Says whether it goes on. */
static bool run_check_ending(struct run *run, bool checks_store)
{
        if (target_is_gone(&run->target, run->set->counters))
                run_end(run, ENDING_TARGET_EXITED);
        else if (checks_store && store_is_exhausted(run->setup.runtime->store))
                run_end(run, ENDING_STORAGE);
        else if (checks_store)
                run_check_limits(run, 0);
        return run->state == RUN_COUNTING;
}

static void run_check_and_save(struct run *run)
{
        struct counters *counters = run->set->counters;

        /* An exec turns counters on that were waiting for it, paused or not. */
        if (run->set->n_active == 0 && run->target.config->on_exec)
                counters_disable(counters);
        target_check_counts(&run->target, counters, &run->counts, counters->read_ns);
        cgroups_rescan(run->cgroups);
        run_checkpoint(run, NULL);
}

static void on_rescanned(void *context, bool replaced_kept)
{
        struct run *run = context, *other;

        /* What the store says is kept must follow what is. */
        if (replaced_kept)
                SHARER_FOREACH(other, run)
                        run_checkpoint(other, NULL);
        run_wake_sharers(run);
        run_release(run);
}

/* One whose readings the kernel takes sleeps through its deadlines, and collects in batches. */
static uint64_t run_batch_ns(const struct run *run)
{
        const struct run_setup *setup = &run->setup;
        size_t n_readings = MAX_BATCH_CELLS / MAX(run->counts.accumulator.n_cells, 1);

        return MIN(setup->listener->is_watched(setup->context) ? WATCHED_BATCH_NS : BATCH_NS,
                   n_readings * run_interval_ns(run));
}

/* Starts the timers that are due, and gives the time up to which readings are to be had. */
static uint64_t run_begin_wake(struct run *run, uint64_t now_ns)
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

/* When one that is timed must next wake. */
static uint64_t run_collection_ns(const struct run *run, uint64_t now_ns)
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

static void run_set_timer(struct run *run, uint64_t now_ns)
{
        const struct schedule *at = &run->schedule;
        uint64_t strict_ns = MIN(at->turn_ns, at->end_ns);
        uint64_t drain_ns = at->is_timed ? run_collection_ns(run, now_ns)
                                         : MIN(at->drain_ns, at->checkpoint_ns);
        uint64_t next_ns = MIN(drain_ns, MIN(at->rescan_ns, strict_ns));
        uint64_t slack_ns =
                at->is_timed ? 0 : MIN(run_interval_ns(run) / SLACK_SHARE, MAX_SLACK_NS);

        timer_set(run->setup.runtime->timers, &run->timer, next_ns,
                  MIN(slack_ns, strict_ns - next_ns));
}

static void on_deadline(struct timer *timer)
{
        struct run *run = CONTAINER_OF(timer, struct run, timer);
        struct schedule *at = &run->schedule;
        uint64_t now_ns = monotonic_ns();
        uint64_t due_ns = run_begin_wake(run, now_ns);
        bool saves = due_ns >= at->checkpoint_ns;
        bool rescans = saves || now_ns >= at->rescan_ns;

        if (now_ns >= at->end_ns) {
                run_end(run, ENDING_DURATION);
                return;
        }

        bool is_full = run_drain(run, due_ns);
        if (saves)
                run_update(run, at->checkpoint_ns);
        else if (is_full)
                run_checkpoint(run, NULL);
        if (now_ns >= at->turn_ns) {
                run_rotate(run);
                at->turn_ns = run_next_ns(run, run->setup.config->slice_ms * NS_PER_MS, now_ns);
        }

        if (rescans && !run_check_ending(run, saves))
                return;
        if (saves) {
                run_check_and_save(run);
                at->checkpoint_ns = run_next_ns(run, run_checkpoint_period_ns(run), due_ns);
        }
        if (rescans && rescan_start(run->set, &run->threads, on_rescanned, run))
                run_hold(run);
        if (saves && profiler_check(&run->profiler) && !plan_is_for_task(run->plan) &&
            rescan_start(run->profiler.set, &run->threads, on_rescanned, run))
                run_hold(run);
        /* Any drain may have found a CPU offline. */
        if (rescans || at->rescan_ns == NEVER)
                at->rescan_ns = rescan_next_ns(run->target.config, run->set->counters, now_ns);
        if (at->is_timed)
                run_order_timers(run);
        run_set_timer(run, now_ns);
}

void run_schedule(struct run *run)
{
        const struct config *config = run->setup.config;
        struct counter_set *set = run->set;
        struct schedule *at = &run->schedule;
        uint64_t start_ns = run->counts.start_ns;
        uint64_t now_ns = start_ns + run->counts.result->elapsed_ns;
        /* The library does the turning for its own threads. */
        bool rotates = run->plan->n_turns > 0 && config->target.kind != TARGET_SELF;

        if (set->n_users <= MAX_RUNS_OUT_OF_STEP || set->origin_ns == 0)
                set->origin_ns = start_ns;
        at->origin_ns = MIN(set->origin_ns, now_ns);
        at->drain_ns = run_next_ns(run, run_interval_ns(run), now_ns);
        at->checkpoint_ns = run_next_ns(run, run_checkpoint_period_ns(run), now_ns);
        at->turn_ns = rotates ? run_next_ns(run, config->slice_ms * NS_PER_MS, now_ns) : NEVER;
        at->rescan_ns = rescan_next_ns(&config->target, set->counters, now_ns);
        at->end_ns =
                config->duration_ms > 0 ? deadline_after_ms(start_ns, config->duration_ms) : NEVER;
        run->timer.fire = on_deadline;
        run_set_timer(run, now_ns);
}
