/* A counting run's schedule, and what it does at each deadline. */
#include "daemon/machine/cgroup.h"
#include "daemon/session/run.h"

/* With time for the commit, a kill then loses less than a second. */
#define WATCH_NS (900 * NS_PER_MS)
#define MAX_SLACK_NS (10 * NS_PER_MS)

enum {
        SLACK_SHARE = 10,
        /* Later runs on the same counters fall in step, to share wake-ups, reads and commits. */
        MAX_RUNS_OUT_OF_STEP = 4,
        MAX_UNWRITTEN_CELLS = 32768,
};

static enum ending run_due_ending(struct run *run)
{
        struct manager *manager = run->manager;
        int cgroup_fd = run->set->counters->source.cgroup_fd;
        struct error ignored = { 0 };

        if (cgroup_fd >= 0 && cgroup_is_removed(cgroup_fd))
                return ENDING_TARGET_EXITED;

        if (store_is_exhausted(manager->setup.store))
                return ENDING_STORAGE;

        /* Retention is what bounds the always-on sessions. */
        if (!run->session->record->always_on &&
            manager_check_storage(manager, run->session->account, &ignored) < 0)
                return ENDING_LIMIT;
        return ENDING_NONE;
}

static void run_watch(struct run *run)
{
        enum ending ending = run_due_ending(run);
        if (ending != ENDING_NONE) {
                run_end(run, ending);
                return;
        }

        /* An exec turns counters on that were waiting for it, paused or not. */
        if (run->paused && run->set->n_active == 0 && run->config->target.on_exec)
                counters_disable(run->set->counters);
        run_check_sight(run);
        run_checkpoint(run, NULL);
}

/* The first multiple of the period, counted from the origin, that is after now. */
static uint64_t run_next_ns(const struct run *run, uint64_t period_ns, uint64_t now_ns)
{
        return now_ns + period_ns - (now_ns - run->origin_ns) % period_ns;
}

static uint64_t run_interval_ns(const struct run *run)
{
        return run->config->interval_ms * NS_PER_MS;
}

/* Where it can, it falls on a drain, and takes no wake-up of its own. */
static uint64_t run_watch_period_ns(const struct run *run)
{
        uint64_t interval_ns = run_interval_ns(run);

        return interval_ns > NS_PER_S ? NS_PER_S : MAX(WATCH_NS / interval_ns, 1) * interval_ns;
}

static void run_drain(struct run *run, uint64_t now_ns)
{
        struct manager_health *health = &run->manager->health;
        uint64_t delay_ns = now_ns - run->schedule.drain_ns;

        health->n_drains++;
        health->n_drains_missed += delay_ns / run_interval_ns(run);
        health->max_drain_delay_ns = MAX(health->max_drain_delay_ns, delay_ns);

        if (run_update_to(run, run->schedule.drain_ns))
                run_cut_interval(run);
        if (run->intervals &&
            run->intervals->n_intervals * run->intervals->n_cells > MAX_UNWRITTEN_CELLS)
                run_checkpoint(run, NULL);
}

static void run_rotate(struct run *run)
{
        struct counters *counters = run->set->counters;
        bool has_begun = !run->config->target.on_exec;

        /* Until the exec, the first turn's groups wait for it, and no other may be turned on. */
        if (!has_begun)
                run_update(run);
        for (size_t i = 0; !has_begun && i < counters->n_events; i++)
                has_begun = counters->readings[i].enabled_ns > 0;
        if (has_begun && !run->paused)
                counters_next_turn(counters);
}

static void run_set_timer(struct run *run)
{
        const struct schedule *at = &run->schedule;
        uint64_t strict_ns = MIN(at->turn_ns, at->end_ns);
        uint64_t next_ns = MIN(MIN(at->drain_ns, at->watch_ns), MIN(at->survey_ns, strict_ns));
        uint64_t slack_ns = MIN(run_interval_ns(run) / SLACK_SHARE, MAX_SLACK_NS);

        timer_set(run->manager->timers, &run->timer, next_ns, MIN(slack_ns, strict_ns - next_ns));
}

static void on_deadline(struct timer *timer)
{
        struct run *run = CONTAINER_OF(timer, struct run, timer);
        struct schedule *at = &run->schedule;
        uint64_t now_ns = monotonic_ns();
        bool watches = now_ns >= at->watch_ns;

        if (now_ns >= at->end_ns) {
                run_end(run, ENDING_DURATION);
                return;
        }
        if (now_ns >= at->drain_ns) {
                run_drain(run, now_ns);
                at->drain_ns = run_next_ns(run, run_interval_ns(run), now_ns);
        } else if (watches) {
                run_update(run);
        }
        if (now_ns >= at->turn_ns) {
                run_rotate(run);
                at->turn_ns = run_next_ns(run, run->config->slice_ms * NS_PER_MS, now_ns);
        }
        if (watches) {
                at->watch_ns = run_next_ns(run, run_watch_period_ns(run), now_ns);
                run_watch(run);
        }
        if (run->phase == RUN_COUNTING && (watches || now_ns >= at->survey_ns)) {
                at->survey_ns = run_next_survey_ns(run, now_ns);
                run_survey(run);
        } else if (run->phase == RUN_COUNTING && at->survey_ns == NEVER) {
                /* This drain may have found a CPU offline. */
                at->survey_ns = run_next_survey_ns(run, now_ns);
        }
        if (run->phase == RUN_COUNTING)
                run_set_timer(run);
}

void run_schedule(struct run *run)
{
        const struct config *config = run->config;
        uint64_t now_ns = run->start_ns + run->result->elapsed_ns;
        /* The library does the turning for its own threads. */
        bool rotates = run->plan->n_turns > 0 && config->target.kind != TARGET_SELF;

        if (run->set->n_users <= MAX_RUNS_OUT_OF_STEP || run->set->origin_ns == 0)
                run->set->origin_ns = run->start_ns;
        run->origin_ns = MIN(run->set->origin_ns, now_ns);
        run->schedule = (struct schedule){
                .drain_ns = run_next_ns(run, run_interval_ns(run), now_ns),
                .watch_ns = run_next_ns(run, run_watch_period_ns(run), now_ns),
                .turn_ns = rotates ? run_next_ns(run, config->slice_ms * NS_PER_MS, now_ns) : NEVER,
                .survey_ns = run_next_survey_ns(run, now_ns),
                .end_ns = config->duration_ms == 0
                                  ? NEVER
                                  : add_saturating(
                                            run->start_ns,
                                            scale_saturating(config->duration_ms, NS_PER_MS, 1)),
        };
        run->timer.fire = on_deadline;
        run_set_timer(run);
}
