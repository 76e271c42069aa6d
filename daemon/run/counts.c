#include "daemon/run/counts.h"

int counts_init(struct counts *counts, const struct counters *counters)
{
        const struct plan *plan = counters->source.plan;

        struct result *result = result_new(counters->n_events, counters->cpus, counters->n_rows);
        if (!result)
                return -ENOMEM;

        counts->result = result;
        if (string_set(&result->topology, plan->topology) < 0)
                return -ENOMEM;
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
        return accumulator_init(&counts->accumulator, result->totals,
                                result->n_events * result->n_rows);
}

void counts_clear(struct counts *counts)
{
        accumulator_clear(&counts->accumulator);
        series_free(counts->intervals);
        result_free(counts->result);
}

static void counts_note_holes(struct counts *counts, const struct counters *counters,
                              uint64_t from_ns, uint64_t until_ns)
{
        for (size_t i = 0; i < counters->n_holes; i++) {
                const struct hole *hole = &counters->holes[i];
                char cpu[16];

                if (hole->to_ns <= from_ns || hole->from_ns > until_ns)
                        continue;

                snprintf(cpu, sizeof(cpu), "%d", hole->cpu);
                result_note_gap(counts->result,
                                &(struct gap){ MAX(hole->from_ns, from_ns) - counts->start_ns,
                                               MIN(hole->to_ns, until_ns) - counts->start_ns,
                                               hole->cause, hole->cpu >= 0 ? cpu : NULL });
        }
}

void counts_set_incomplete(struct counts *counts, enum gap_cause cause, uint64_t from_ns)
{
        if (counts->incomplete)
                return;

        counts->incomplete = true;
        counts->incomplete_cause = cause;
        counts->complete_ns = from_ns;
}

static void counts_check_execs(struct counts *counts, struct exec_watch *execs, uint64_t until_ns)
{
        exec_watch_read(execs);
        if (execs->privileged_ns > 0 && execs->privileged_ns <= until_ns)
                counts_set_incomplete(counts, GAP_PRIVILEGED_EXEC,
                                      MAX(execs->privileged_ns, counts->start_ns) -
                                              counts->start_ns);
}

void counts_add(struct counts *counts, const struct counters *counters, uint64_t until_ns,
                bool last)
{
        struct result *result = counts->result;
        uint64_t from_ns = counts->start_ns + result->elapsed_ns;

        /* Intervals are told apart by their ends, so the last is never empty. */
        until_ns = MAX(until_ns, from_ns + last);
        struct gap gap = { result->elapsed_ns, until_ns - counts->start_ns, GAP_PAUSED };
        result->elapsed_ns = gap.to_ns;

        if (counters->execs)
                counts_check_execs(counts, counters->execs, until_ns);
        if (!counts->paused) {
                accumulator_fold(&counts->accumulator, counters->readings, last);
                counts_note_holes(counts, counters, from_ns, until_ns);
                gap = (struct gap){ counts->complete_ns, gap.to_ns, counts->incomplete_cause };
        }
        if (counts->paused || counts->incomplete) {
                accumulator_skip(&counts->accumulator);
                if (!counts->is_delayed)
                        result_note_gap(result, &gap);
        }
}

const struct count *counts_cut_interval(struct counts *counts)
{
        struct accumulator *accumulator = &counts->accumulator;
        uint64_t end_ns = counts->result->elapsed_ns;

        if (end_ns <= counts->interval_from_ns)
                return NULL;
        if (!counts->intervals)
                counts->intervals = series_new(accumulator->n_cells, counts->interval_from_ns);

        /* Without memory the interval grows longer, and loses nothing. */
        struct count *grid = counts->intervals ? series_append(counts->intervals, end_ns) : NULL;
        if (!grid)
                return NULL;

        memcpy(grid, accumulator->interval, accumulator->n_cells * sizeof(*grid));
        accumulator_restart(accumulator, accumulator->interval);
        counts->interval_from_ns = end_ns;
        return grid;
}

static const char *counts_explain_unknown(const struct counts *counts, const struct plan *plan,
                                          size_t event, const struct count *total)
{
        if (plan->events[event].reason)
                return plan->events[event].reason;
        if (total->enabled_ns > 0)
                return "it never got a counter: other events held them all";
        if (counts_missed_exec(counts))
                return "the kernel does not count a program that runs with other rights";
        if (counts->is_delayed)
                return "the run ended before its delay was over";
        if (counts->has_paused)
                return "the session was paused";
        if (plan->events[event].narrow)
                return "the target never ran on its type of core";
        if (plan->list.events[event].encodings[0].attr.pinned)
                return "it is pinned, and no counter was free";
        return "its CPUs were offline, or its counter could not be read";
}

void counts_report(struct counts *counts, const struct counters *counters)
{
        const struct plan *plan = counters->source.plan;
        struct result *result = counts->result;

        for (size_t i = 0; i < result->n_events; i++) {
                const struct reading *own = &counters->own[i];
                struct count total = result_sum(result, result->totals, i);
                struct result_event *event = &result->events[i];

                const char *reason = count_is_known(&total)
                                             ? NULL
                                             : counts_explain_unknown(counts, plan, i, &total);
                if (!string_equal(reason, event->reason))
                        string_set(&event->reason, reason);

                event->has_children = count_is_known(&total) && total.value == total.raw &&
                                      reading_count(own).quality == QUALITY_EXACT;
                event->children =
                        event->has_children && total.raw > own->raw ? total.raw - own->raw : 0;
        }
}
