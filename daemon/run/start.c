/* The two ways into RUN_COUNTING: with new counters, or with those that the last daemon left. */

#include "daemon/base/log.h"
#include "daemon/machine/cgroup.h"
#include "daemon/metrics/expand.h"
#include "daemon/run/run_private.h"
#include "proto/profile.h"

/* No run stores batches of samples faster than this, so its age bounds their numbers. */
#define MIN_BATCH_NS (100 * NS_PER_US)

static int run_acquire_set(struct run *run)
{
        const struct run_setup *setup = &run->setup;

        run->set = counter_set_acquire(setup->runtime, setup->config, run->plan, setup->uid,
                                       setup->budget);
        if (!run->set || target_cgroup_levels(run->target.config) == 0)
                return run->set ? 0 : -ENOMEM;

        run->cgroups = cgroups_new(run->set, run->target.config);
        return run->cgroups ? 0 : -ENOMEM;
}

static void on_process_exit(void *run)
{
        run_end(run, ENDING_TARGET_EXITED);
}

static int run_watch_target(struct run *run)
{
        run->threads = (struct thread_rows){ &run->counts, &run->target, run->set->counters };

        int r = thread_rows_begin(&run->threads);
        if (r < 0)
                return r;
        return target_watch(&run->target, run->setup.runtime->loop, run->set->counters,
                            on_process_exit, run);
}

static void on_stored(void *context, const struct error *err)
{
        struct run *run = context;

        run->is_stored = !err;
        if (err)
                run_abort(run, err);
        else
                run->setup.listener->on_started(run->setup.context);
        run_release(run);
}

static void on_delay_over(struct timer *timer)
{
        struct run *run = CONTAINER_OF(timer, struct run, timer);

        run_collect(run, monotonic_ns());
        run->counts.is_delayed = false;
        if (!run->counts.paused)
                counter_set_activate(run->set, false);
        cgroups_switch(run->cgroups, !run->counts.paused);
        profiler_switch(&run->profiler, !run->counts.paused, false);
        run_schedule(run);
}

static int run_enable(struct run *run)
{
        struct counters *counters = run->set->counters;
        struct counts *counts = &run->counts;
        uint64_t delay_ms = run->setup.config->delay_ms;

        if (counts_init(counts, counters) < 0 || run_watch_target(run) < 0)
                return -ENOMEM;

        run_collect(run, monotonic_ns());
        run->state = RUN_COUNTING;
        counts->is_delayed = delay_ms > 0;
        counts->start_ns = counts->paused || counts->is_delayed
                                   ? deadline_after_ms(monotonic_ns(), delay_ms)
                                   : counter_set_activate(run->set, run->target.config->on_exec);
        counts->result->session = run->setup.session;
        counts->result->run = run->setup.number;
        counts->result->state = counts->paused ? STATE_PAUSED : STATE_RUNNING;
        counts->result->started_at_us =
                wall_clock_us() - (int64_t)(monotonic_ns() - counts->start_ns) / (int64_t)NS_PER_US;
        cgroups_start(run->cgroups, counts->result);
        cgroups_switch(run->cgroups, !counts->paused && !counts->is_delayed);
        recording_start(run->recording, counters, counts->result, counts->start_ns);
        if (profiler_start(&run->profiler, counts) < 0)
                return -ENOMEM;
        profiler_switch(&run->profiler, !counts->paused && !counts->is_delayed,
                        run->target.config->on_exec);
        accumulator_rebase(&counts->accumulator, counters->readings);
        if (counts->is_delayed) {
                run->timer.fire = on_delay_over;
                timer_set(run->setup.runtime->timers, &run->timer, counts->start_ns, 0);
        } else {
                counts_add(counts, counters, counts->start_ns, false);
                run_schedule(run);
        }

        int r = run_store(run, on_stored);
        if (r >= 0)
                run_hold(run);
        return r;
}

/* The jobs of runs that share a set come one after another, so only the first has work to do. */
static void open_counters(struct job *job)
{
        struct run *run = CONTAINER_OF(job, struct run, job);
        struct error *err = &run->job_error;

        if (run->set->counters)
                return;

        /* A check on either side of the opens leaves no moment for an exec or a reused pid. */
        CLEANUP(counters_free) struct counters *counters = counter_set_new_counters(run->set);
        if (!counters)
                (void)error_no_memory(err);
        else if (target_refresh(&run->target, err) >= 0 &&
                 recording_prepare(run->recording, counters, run->target.process, err) >= 0 &&
                 target_open(&run->target, counters, err) >= 0 &&
                 cgroups_open(run->cgroups, err) >= 0 &&
                 recording_follow_rest(run->recording, err) >= 0 &&
                 target_check_owner(&run->target, err) >= 0)
                run->set->counters = steal(counters);
}

static void open_profiler(struct job *job)
{
        struct run *run = CONTAINER_OF(job, struct run, job);

        profiler_open(&run->profiler, &run->target, &run->job_error);
}

static void on_opened(struct job *job)
{
        struct run *run = CONTAINER_OF(job, struct run, job);

        if (run->job_error.kind) {
                run_abort(run, &run->job_error);
        } else if (run->state == RUN_OPENING && run->profiler.set && !run->profiler.set->counters) {
                job->work = open_profiler;
                counter_set_submit(run->profiler.set, job);
                return;
        } else if (run->state == RUN_OPENING && run_could_survive(run) &&
                   !counter_set_is_kept(run->set)) {
                /* The job comes back once the fd store has them. */
                run->state = RUN_KEEPING;
                job->work = NULL;
                counter_set_keep(run->set, run->target.by_operator);
                counter_set_submit(run->set, job);
                return;
        } else if (run->state < RUN_COUNTING && run_enable(run) < 0) {
                run_abort(run, NULL);
        }
        run_release(run);
}

static void on_samples_stored(void *context, uint64_t n_bytes, int status)
{
        struct run *run = context;

        if (status < 0)
                run_end(run, ENDING_STORAGE);
        else
                run_check_limits(run, n_bytes);
}

static void on_recording_finished(void *run)
{
        run_release(run);
}

static struct recording_setup run_recording_setup(struct run *run, const struct plan *plan)
{
        struct runtime *runtime = run->setup.runtime;
        /* An operator may start a user's session, and that user will read it. */
        bool is_anothers = run->target.peer.uid != run->setup.uid;

        return (struct recording_setup){
                .loop = runtime->loop,
                .priv = runtime->priv,
                .kernel = runtime->machine->kernel,
                .store = runtime->store,
                .kallsyms = &runtime->kallsyms,
                .plan = plan,
                .hides_kernel = plan_is_for_task(plan) && (!run->target.by_operator || is_anothers),
                .on_stored = on_samples_stored,
                .on_finished = on_recording_finished,
                .context = run,
        };
}

static int run_make_recording(struct run *run)
{
        struct recording_setup setup = run_recording_setup(run, run->plan);

        run->recording = recording_new(&setup);
        return run->recording ? 0 : -ENOMEM;
}

/* For a run that has gone on for so long. */
static int run_make_profiler(struct run *run, uint64_t elapsed_ns)
{
        struct recording_setup setup = run_recording_setup(run, run->plan->profile);
        struct profiler *profiler = &run->profiler;

        setup.is_frugal = true;
        setup.keep_ns = run->setup.config->keep_s * NS_PER_S;
        setup.first_number = elapsed_ns / MIN_BATCH_NS;
        profiler->recording = recording_new(&setup);
        profiler->set = counter_set_acquire(run->setup.runtime, run->setup.config,
                                            run->plan->profile, run->setup.uid, run->setup.budget);
        return profiler->recording && profiler->set ? 0 : -ENOMEM;
}

void run_open(struct run *run)
{
        run->state = RUN_OPENING;
        if (run_acquire_set(run) < 0 || (plan_records(run->plan) && run_make_recording(run) < 0) ||
            (run->plan->profile && run_make_profiler(run, 0) < 0)) {
                run_abort(run, NULL);
                return;
        }

        run->job = (struct job){ .work = open_counters, .done = on_opened };
        run_hold(run);
        counter_set_submit(run->set, &run->job);
}

static int run_plan_again(struct run *run, struct error *err)
{
        const struct runtime *runtime = run->setup.runtime;
        const struct config *config = run->setup.config;
        const struct result *result = run->counts.result;
        /* The target may be gone by now, so the events are tried out elsewhere. */
        struct place place = { -1, target_is_task(&config->target) ? 0 : -1, -1 };

        int r = plan_new(&run->plan, runtime->machine, config, place, err);
        if (r >= 0)
                r = metrics_expand(run->plan, runtime->metrics, runtime->machine, config, err);
        if (r >= 0)
                r = plan_arrange(run->plan, runtime->machine, config, place, err);
        if (r < 0)
                return r;

        size_t n_rows = plan_is_for_task(run->plan) ? 1 : cpuset_count(&run->plan->cpus);
        if (run->plan->list.n_events != result->n_events || n_rows != result->n_rows)
                return error_set(err, ERROR_BAD_STATE, "its events or CPUs have changed");
        return run_acquire_set(run) < 0 ? error_no_memory(err) : 0;
}

/* Its counts go on whatever becomes of this. Blocks. */
static void run_resume_profile(struct run *run)
{
        struct error err = error_out_of_memory;

        if (run_make_profiler(run, run->counts.result->elapsed_ns) >= 0 &&
            profiler_reopen(&run->profiler, &run->target, run->counts.start_ns, &err) >= 0 &&
            profiler_start(&run->profiler, &run->counts) >= 0)
                err.kind = 0;

        if (err.kind)
                log_warning("session %" PRIu64 " goes on without its profile: %s",
                            run->setup.session, err.message);
        /* The arbiter has yet to let it in. */
        run->profiler.yields = true;
}

static int run_go_on(struct run *run, const struct record *record)
{
        const struct target *target = run->target.config;
        struct counters *counters = run->set->counters;
        struct error ignored = { 0 };
        int found = 0;

        if (target_is_task(target))
                found = process_refind(&run->target.process, run->target.priv, &record->process,
                                       &ignored);
        if (target->kind == TARGET_CGROUP) {
                found = cgroup_open(counters->source.machine->kernel, target->cgroup, &ignored);
                counters->source.cgroup_fd = MAX(found, -1);
        }
        if (run_watch_target(run) < 0)
                return -ENOMEM;

        /* They never stopped. Whichever turn was on, a full round leaves just one on. */
        run->state = RUN_COUNTING;
        if (!run->counts.paused) {
                run->set->n_active++;
                counters->on = true;
                for (unsigned i = 0; i < run->plan->n_turns; i++)
                        counters_next_turn(counters);
        }
        run_update(run, NEVER);
        run_cut_interval(run);
        cgroups_start(run->cgroups, run->counts.result);
        cgroups_switch(run->cgroups, !run->counts.paused);
        cgroups_rescan(run->cgroups);
        run_schedule(run);
        if (run->plan->profile && found >= 0)
                run_resume_profile(run);
        log_info("session %" PRIu64 " goes on with run %u", run->setup.session, run->setup.number);
        if (found < 0)
                run_end(run, ENDING_TARGET_EXITED);
        return 0;
}

/* The zeros that a run begins with are no measurement. */
static void result_mark_unread(struct result *result)
{
        for (size_t i = 0; i < result->n_events * result->n_rows; i++)
                result->totals[i].quality = MAX(result->totals[i].quality, QUALITY_NOT_COUNTED);
        for (size_t i = 0; i < result->n_events; i++) {
                result->events[i].has_children = false;
                if (!result->events[i].reason)
                        string_set(&result->events[i].reason,
                                   "the daemon stopped before it stored a reading");
        }
}

void run_recover(struct run *run, struct unfinished_run *unfinished, const struct record *record,
                 struct kept_descriptor *kept, size_t n_kept)
{
        struct cursor in = { (const uint8_t *)unfinished->resume.data, unfinished->resume.size };
        struct result *result = run->counts.result = steal(unfinished->result);
        struct error err = { .message = "the daemon stopped" };
        bool handed_over = false;
        uint64_t set_id = 0;

        run->is_stored = true;
        bool has_state = run_restore(run, &in, &handed_over, &set_id) >= 0;
        /* A kill loses the samples that were not yet stored. */
        run->profiler.off_since_ns =
                result->elapsed_ns - (handed_over ? 0 : MIN(result->elapsed_ns, PROFILE_FLUSH_NS));
        if (has_state && set_id != 0 && run->setup.config && run_plan_again(run, &err) >= 0) {
                if ((!run->setup.config->profile ||
                     profiler_restore(&run->profiler, &run->target, &in) >= 0) &&
                    counter_set_restore(run->set, set_id, &in, kept, n_kept) >= 0 &&
                    run_go_on(run, record) >= 0)
                        return;
                error_format(&err, ERROR_NOT_FOUND,
                             "its counters were not kept as it last stored them");
        }

        if (has_state)
                run_cut_interval(run);
        if (run->setup.config && run->setup.config->profile)
                profiler_report(&run->profiler, result);
        /* They were stored less often than the totals. */
        if (!handed_over)
                cgroup_rows_set_partial(&result->cgroups, result->n_events);
        if (result->elapsed_ns == 0)
                result_mark_unread(result);
        result->state = STATE_STOPPED;
        result->ending = handed_over ? ENDING_SHUTDOWN : ENDING_INTERRUPTED;
        log_info("session %" PRIu64 ", run %u ends as %s: %s", run->setup.session,
                 run->setup.number, ending_names[result->ending], err.message);
        run_conclude(run);
}
