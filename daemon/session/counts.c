/* What a run has counted so far, as its result, its intervals and its gaps. */
#include <stdio.h>

#include "daemon/session/run.h"

int run_lay_out(struct run *run)
{
        const struct counters *counters = run->set->counters;
        const struct plan *plan = run->plan;

        struct result *result = result_new(counters->n_events, counters->cpus, counters->n_rows);
        if (!result)
                return -ENOMEM;

        run->result = result;
        result->session = session_id(run->session);
        result->run = run->number;
        for (size_t i = 0; i < result->n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                result->events[i].scale = event->scale;
                if (string_set(&result->events[i].name, event->name) < 0 ||
                    string_set(&result->events[i].unit, event->unit) < 0)
                        return -ENOMEM;
        }
        for (size_t i = 0; i < plan->n_metrics; i++)
                if (metrics_add(&result->metrics, &result->n_metrics, &plan->metrics[i]) < 0)
                        return -ENOMEM;
        return accumulator_init(&run->accumulator, result->totals,
                                result->n_events * result->n_rows);
}

static void run_note_holes(struct run *run, uint64_t from_ns, uint64_t until_ns)
{
        const struct counters *counters = run->set->counters;

        for (size_t i = 0; i < counters->n_holes; i++) {
                const struct hole *hole = &counters->holes[i];
                char cpu[16];

                if (hole->to_ns <= from_ns || hole->from_ns > until_ns)
                        continue;

                snprintf(cpu, sizeof(cpu), "%d", hole->cpu);
                result_note_gap(run->result,
                                &(struct gap){
                                        .from_ns = MAX(hole->from_ns, from_ns) - run->start_ns,
                                        .to_ns = MIN(hole->to_ns, until_ns) - run->start_ns,
                                        .cause = hole->cause,
                                        .cpus = hole->cpu >= 0 ? cpu : NULL,
                                });
        }
}

static void run_check_execs(struct run *run, uint64_t until_ns)
{
        struct exec_watch *execs = run->set->counters->execs;

        if (!execs || run->blind)
                return;

        exec_watch_read(execs);
        if (execs->privileged_ns == 0 || execs->privileged_ns > until_ns)
                return;

        run->blind = true;
        run->blind_cause = GAP_PRIVILEGED_EXEC;
        run->sighted_ns = MAX(execs->privileged_ns, run->start_ns) - run->start_ns;
}

void run_fold(struct run *run, uint64_t until_ns, bool last)
{
        struct result *result = run->result;
        uint64_t from_ns = run->start_ns + result->elapsed_ns;

        /* Intervals are told apart by their ends, so the last is never empty. */
        until_ns = MAX(until_ns, from_ns + last);
        struct gap gap = { .from_ns = result->elapsed_ns, .to_ns = until_ns - run->start_ns };
        result->elapsed_ns = gap.to_ns;

        run_check_execs(run, until_ns);
        if (!run->paused) {
                accumulator_fold(&run->accumulator, run->set->counters->readings, last);
                run_note_holes(run, from_ns, until_ns);
        }
        if (run->paused || run->blind) {
                accumulator_skip(&run->accumulator);
                gap.cause = run->paused ? GAP_PAUSED : run->blind_cause;
                if (!run->paused)
                        gap.from_ns = run->sighted_ns;
                result_note_gap(result, &gap);
        }
}

bool run_update_to(struct run *run, uint64_t deadline_ns)
{
        struct counters *counters = run->set->counters;

        if (run->paused)
                run_fold(run, monotonic_ns(), false);
        else if (counters->complete_ns >= deadline_ns || counters_read(counters) >= 0)
                run_fold(run, counters->read_ns, false);
        else
                return false;
        return true;
}

void run_update(struct run *run)
{
        run_update_to(run, NEVER);
}

void run_cut_interval(struct run *run)
{
        struct accumulator *accumulator = &run->accumulator;
        uint64_t end_ns = run->result->elapsed_ns;

        if (end_ns <= run->interval_from_ns)
                return;
        if (!run->intervals)
                run->intervals = series_new(accumulator->n_cells, run->interval_from_ns);

        /* Without memory the interval grows longer, and loses nothing. */
        struct count *grid = run->intervals ? series_append(run->intervals, end_ns) : NULL;
        if (!grid)
                return;

        memcpy(grid, accumulator->interval, accumulator->n_cells * sizeof(*grid));
        session_announce_interval(run->session, run->result, run->interval_from_ns, end_ns, grid);
        accumulator_restart(accumulator, accumulator->interval);
        run->interval_from_ns = end_ns;
}

static const char *run_explain_unknown(const struct run *run, size_t event,
                                       const struct count *total)
{
        if (total->quality == QUALITY_UNSUPPORTED)
                return run->plan->events[event].reason;
        if (total->enabled_ns > 0)
                return "it never got a counter: other events held them all";
        if (run->blind && run->blind_cause == GAP_PRIVILEGED_EXEC)
                return "the kernel does not count a program that runs with other rights";
        if (run->has_paused)
                return "the session was paused";
        if (run->plan->events[event].narrow)
                return "the target never ran on its type of core";
        if (run->plan->list.events[event].encodings[0].attr.pinned)
                return "it is pinned, and no counter was free";
        return "its CPUs were offline, or its counter could not be read";
}

const struct result *run_report(struct run *run)
{
        struct result *result = run->result;

        /* One that has let go of its counters was reported for its last checkpoint. */
        if (!run->counted || !run->set)
                return result;

        for (size_t i = 0; i < result->n_events; i++) {
                const struct reading *own = &run->set->counters->own[i];
                struct count total = result_sum(result, result->totals, i);
                struct result_event *event = &result->events[i];

                const char *reason =
                        count_is_known(&total) ? NULL : run_explain_unknown(run, i, &total);
                if (!string_equal(reason, event->reason))
                        string_set(&event->reason, reason);

                event->has_children = count_is_known(&total) && total.value == total.raw &&
                                      reading_count(own).quality == QUALITY_EXACT;
                event->children =
                        event->has_children && total.raw > own->raw ? total.raw - own->raw : 0;
        }
        run_report_threads(run, false);
        recording_report(run->recording);
        return result;
}

int run_checkpoint(struct run *run, store_written *done)
{
        CLEANUP(buffer_clear) struct buffer resume = { 0 };

        if (!run->recorded)
                return 0;

        struct result *copy = result_copy(run_report(run));
        if (!copy)
                return -ENOMEM;
        if (copy->ending == ENDING_NONE)
                run_save(run, &resume);
        return store_update_run(run->manager->setup.store, copy, steal(run->intervals),
                                resume.size > 0 && !resume.failed ? &resume : NULL, done, run);
}

/* A process uses CPU time that no counter sees: a little as threads come and go, much at exit. */
static bool run_has_missed_threads(const struct run *run)
{
        const struct counters *counters = run->set->counters;
        uint64_t counted_ns = 0;

        if (run->attachment != ATTACHMENT_CONTENDED || run->has_paused ||
            run->plan->n_groups == 0 || run->config->target.on_exec ||
            process_has_exited(run->process))
                return run->attachment == ATTACHMENT_UNSURE;

        for (size_t i = 0; i < counters->n_events; i++)
                counted_ns = MAX(counted_ns, counters->readings[i].enabled_ns);
        uint64_t since_read_ns = (monotonic_ns() - MIN(counters->read_ns, run->schedule.end_ns)) *
                                 cpuset_count(&run->manager->setup.machine->present);
        return process_cpu_ns(run->process) >
               run->cpu_base_ns + counted_ns + counted_ns / 10 + since_read_ns + 10 * NS_PER_MS;
}

void run_check_sight(struct run *run)
{
        if (!run->process || run->blind)
                return;

        if (process_gained_privilege(run->process)) {
                run->blind = true;
                run->blind_cause = GAP_PRIVILEGED_EXEC;
        } else if (run_has_missed_threads(run)) {
                run->blind = true;
                run->blind_cause = GAP_THREADS_MISSED;
                run->sighted_ns = 0;
        } else {
                run->sighted_ns = run->result->elapsed_ns;
        }
}
