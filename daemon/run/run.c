/* What runs share, and each one's making, pauses and way out. */

#include "daemon/base/log.h"
#include "daemon/count/timed.h"
#include "daemon/run/run_private.h"

#define READ_AGAIN_NS NS_PER_MS

int runtime_init(struct runtime *runtime)
{
        TAILQ_INIT(&runtime->runs);
        TAILQ_INIT(&runtime->sets);

        int r = timers_new(&runtime->timers, runtime->loop);
        runtime->kallsyms = (struct kallsyms_cache){ KALLSYMS_INIT, .timers = runtime->timers };
        if (r >= 0)
                r = worker_new(&runtime->quick_worker, runtime->loop, "pmud-open");
        return r < 0 ? r : worker_new(&runtime->slow_worker, runtime->loop, "pmud-open-slow");
}

void runtime_clear(struct runtime *runtime)
{
        worker_free(runtime->quick_worker);
        worker_free(runtime->slow_worker);
        timers_free(runtime->timers);
        kallsyms_forget(&runtime->kallsyms.kallsyms);
}

struct run *run_new(const struct run_setup *setup, const struct peer *peer, bool by_operator)
{
        CLEANUP(free) struct run *run = calloc(1, sizeof(*run));
        if (!run || (peer && peer_copy(&run->target.peer, peer) < 0))
                return NULL;

        run->setup = *setup;
        run->target.config = setup->config ? &setup->config->target : NULL;
        run->target.priv = setup->runtime->priv;
        run->target.budget = setup->budget;
        run->target.by_operator = by_operator;
        TAILQ_INSERT_TAIL(&setup->runtime->runs, run, link);
        return steal(run);
}

void run_free(struct run *run)
{
        TAILQ_REMOVE(&run->setup.runtime->runs, run, link);
        cgroups_free(run->cgroups);
        recording_free(run->recording);
        profiler_clear(&run->profiler);
        beacon_free(run->beacon);
        counts_clear(&run->counts);
        target_clear(&run->target);
        plan_free(run->plan);
        free(run);
}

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

bool run_set_paused(struct run *run, bool paused)
{
        struct counts *counts = &run->counts;

        if (run->state < RUN_COUNTING)
                counts->paused = counts->has_paused = paused;
        if (run->state != RUN_COUNTING || paused == counts->paused)
                return false;

        struct counters *counters = run->set->counters;
        run_collect(run, monotonic_ns());
        run_wake_sharers(run);
        run_leave_timers(run);
        if (counts->is_delayed) {
                /* The end of the delay goes by the flag. */
        } else if (paused) {
                cgroups_switch(run->cgroups, false);
                uint64_t until_ns = counter_set_deactivate(run->set);

                counters_read(counters);
                counts_add(counts, counters, until_ns, false);
        } else {
                counts_add(counts, counters, counter_set_activate(run->set, false), false);
                cgroups_switch(run->cgroups, true);
                /* Others may have counted on meanwhile. */
                if (run->set->share_key != 0)
                        accumulator_rebase(&counts->accumulator, counters->readings);
        }
        counts->paused = paused;
        counts->has_paused = true;
        profiler_switch(&run->profiler, !paused && !counts->is_delayed, false);
        counts->result->state = paused ? STATE_PAUSED : STATE_RUNNING;
        run_checkpoint(run, NULL);
        return true;
}

void run_set_profile_paused(struct run *run, bool paused)
{
        if (paused == run->profiler.yields)
                return;

        run->profiler.yields = paused;
        if (run->state != RUN_COUNTING)
                return;
        run_update(run, NEVER);
        profiler_switch(&run->profiler, !run->counts.paused && !run->counts.is_delayed, false);
}

static void on_saved(void *context, const struct error *err)
{
        struct run *run = context;

        if (err)
                run->error = *err;
        run_release(run);
}

static void on_counters_closed(struct job *job)
{
        run_release(CONTAINER_OF(job, struct run, job));
}

static void on_profiler_closed(struct job *job)
{
        run_release(CONTAINER_OF(job, struct run, profiler.close_job));
}

/* Nothing is in flight any more, so nothing else can touch the counters or the result. */
static void run_close(struct run *run)
{
        run->state = RUN_CLOSING;
        if (run->is_stored)
                cgroups_store(run->cgroups, true);
        cgroups_close(run->cgroups);
        if (run_checkpoint(run, on_saved) < 0)
                (void)error_no_memory(&run->error);
        else if (run->is_stored)
                run_hold(run);

        if (run->profiler.set) {
                run_hold(run);
                run->profiler.close_job = (struct job){ .done = on_profiler_closed };
                counter_set_release(steal(run->profiler.set), &run->profiler.close_job);
        }

        run_hold(run);
        run->job = (struct job){ .done = on_counters_closed };
        if (run->set)
                counter_set_release(steal(run->set), &run->job);
        else
                worker_submit_for(run->setup.runtime->quick_worker, &run->job, run->setup.uid);
}

void run_release(struct run *run)
{
        if (--run->n_pending > 0)
                return;

        if (run->state == RUN_FLUSHING)
                run_close(run);
        else if (run->state == RUN_CLOSING)
                run->setup.listener->on_closed(run->setup.context,
                                               run->error.kind ? &run->error : NULL);
}

void run_conclude(struct run *run)
{
        run->state = RUN_FLUSHING;
        run_leave_timers(run);
        timer_cancel(run->setup.runtime->timers, &run->timer);
        target_unwatch(&run->target);
        if (recording_finish(run->recording))
                run_hold(run);
        if (profiler_finish(&run->profiler))
                run_hold(run);
        if (run->n_pending == 0)
                run_close(run);
        run->setup.listener->on_stopped(run->setup.context);
}

static void run_take_last_reading(struct timer *timer)
{
        struct run *run = CONTAINER_OF(timer, struct run, timer);
        struct counters *counters = run->set->counters;
        uint64_t end_ns = run->schedule.end_ns;

        if (counters_read(counters) == -EAGAIN) {
                timer->fire = run_take_last_reading;
                timer_set(run->setup.runtime->timers, timer, monotonic_ns() + READ_AGAIN_NS, 0);
                return;
        }

        target_check_counts(&run->target, counters, &run->counts, end_ns);
        counts_add(&run->counts, counters, end_ns, true);
        run_cut_interval(run);
        thread_rows_update(&run->threads, true);
        run->counts.result->state = STATE_STOPPED;
        run_conclude(run);
}

static void run_switch_off(struct run *run)
{
        run_collect(run, monotonic_ns());
        run->state = RUN_STOPPING;
        beacon_put_out(run->beacon);
        cgroups_switch(run->cgroups, false);
        /* One that ends before its delay has counted nothing, which is not 0. */
        run->counts.paused |= run->counts.is_delayed;
        run->schedule.end_ns =
                run->counts.paused ? monotonic_ns() : counter_set_deactivate(run->set);
}

void run_end(struct run *run, enum ending ending)
{
        const struct run_target *target = &run->target;

        if (run->state != RUN_COUNTING)
                return;

        run_switch_off(run);
        /* Whoever waited for the process can be quicker to say stop than its pidfd is. */
        if (ending == ENDING_STOPPED && target->process && !processes_first_alive(target->process))
                ending = ENDING_TARGET_EXITED;
        run->counts.result->ending = ending;

        const char *reason = run->counts.result->reason;
        log_audit("ended", target->peer.uid, target->peer.pid, run->setup.session,
                  "session %" PRIu64 ", run %u: %s%s%s", run->setup.session, run->setup.number,
                  ending_names[ending], reason ? ": " : "", reason ?: "");
        run_take_last_reading(&run->timer);
}

void run_check_limits(struct run *run, uint64_t sample_bytes)
{
        struct buffer reason = { 0 };
        struct error err = { 0 };

        if (run->state != RUN_COUNTING ||
            run->setup.listener->check_limits(run->setup.context, sample_bytes, &err) >= 0)
                return;

        buffer_add_format(&reason, "%s. %s", err.message, err.hint);
        run->counts.result->reason = buffer_steal(&reason);
        run_end(run, ENDING_LIMIT);
}

void run_abort(struct run *run, const struct error *err)
{
        if (!run->error.kind)
                run->error = *(err ?: &error_out_of_memory);
        if (run->state == RUN_COUNTING)
                run_switch_off(run);
        if (run->state < RUN_FLUSHING)
                run_conclude(run);
}

void run_hand_over(struct run *run)
{
        run_read(run);
        run->set->stays_kept = true;
        run_conclude(run);
}
