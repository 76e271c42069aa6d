#include "daemon/rpc/result_json.h"

#include <math.h>

#include "daemon/metrics/value.h"
#include "proto/limits.h"

/* The counts of one span of a run. */
struct span {
        const struct result *layout;
        const struct count *grid;
        size_t n_rows;
        /* Each row's CPU, or NULL. */
        const int *cpus;
        bool is_whole_run;
        uint64_t elapsed_ns;
        /* May be NULL. */
        const struct cgroup_rows *cgroups;
        /* Each event's and then each metric's, or NULL. */
        const struct peak *peaks;
        enum aggregation per;
        /* Set if the rows are groups of CPUs. Then the layout's own grid is ungrouped. */
        const struct cpu_groups *groups;
        const struct count *ungrouped;
};

static const char *quality_name(enum quality quality)
{
        return quality_names[quality == QUALITY_ABSENT ? QUALITY_NOT_COUNTED : quality];
}

static void write_count(struct json_writer *json, const struct count *count)
{
        json_put_u64_if(json, "count", count_is_known(count), count->value);
        json_put_string(json, "quality", quality_name(count->quality));
}

static void write_times(struct json_writer *json, const struct count *count)
{
        json_put_u64(json, "enabled_ns", count->enabled_ns);
        json_put_u64(json, "running_ns", count->running_ns);
        if (count->enabled_ns > 0)
                json_put_double(json, "coverage",
                                MIN((double)count->running_ns / (double)count->enabled_ns, 1));
        else
                json_put_null(json, "coverage");
}

static void write_row_name(struct json_writer *json, const struct span *span, size_t row)
{
        json_put_i64(json, "cpu",
                     span->groups ? span->groups->groups[row].first_cpu : span->cpus[row]);
        if (span->groups)
                json_put_string(json, "group", span->groups->groups[row].name);
}

/* An uncore event counts on just one CPU of a socket. */
static size_t count_cpus(const struct span *span, size_t event, size_t group)
{
        const struct count *rows = span->ungrouped + event * span->layout->n_rows;
        size_t n = 0;

        for (size_t row = 0; row < span->layout->n_rows; row++)
                n += span->groups->of_row[row] == group && rows[row].quality != QUALITY_ABSENT;
        return n;
}

static void write_cpus(struct json_writer *json, const struct span *span, size_t event)
{
        const struct count *rows = span->grid + event * span->n_rows;

        json_begin_array(json, "cpus");
        for (size_t row = 0; row < span->n_rows; row++) {
                if (rows[row].quality == QUALITY_ABSENT)
                        continue;
                json_begin_object(json, NULL);
                write_row_name(json, span, row);
                write_count(json, &rows[row]);
                if (span->per != PER_DEFAULT)
                        write_times(json, &rows[row]);
                if (span->groups)
                        json_put_u64(json, "cpu_count", count_cpus(span, event, row));
                json_end_object(json);
        }
        json_end_array(json);
}

static const char *thread_reason(const struct count *count)
{
        return count->enabled_ns > 0 && count->running_ns == 0
                       ? "the thread never got a counter for it"
                       : "it is known only for the target as a whole";
}

static void write_threads(struct json_writer *json, const struct result *result, size_t event)
{
        struct count total = result_sum(result, result->totals, event);

        JSON_OBJECTS_FOREACH(i, json, "threads", result->n_threads) {
                const struct result_thread *thread = &result->threads[i];

                json_put_i64(json, "tid", thread->tid);
                json_put_text(json, "name", thread->name,
                              strnlen(thread->name, sizeof(thread->name)));
                write_count(json, &thread->counts[event]);
                write_times(json, &thread->counts[event]);
                if (count_is_known(&total) && !count_is_known(&thread->counts[event]))
                        json_put_string(json, "reason", thread_reason(&thread->counts[event]));
        }
}

/* A difference of extrapolated counts would be their error, and of sampled clocks their cost. */
static void write_other_threads(struct json_writer *json, const struct result *result, size_t event)
{
        struct count total = result_sum(result, result->totals, event);
        uint64_t listed = result->events[event].has_children ? result->events[event].children : 0;
        bool sampled = result->events[event].sampled;
        bool has_known_row = false;
        bool is_known = !(sampled && string_equal(result->events[event].unit, "ns")) &&
                        count_is_known(&total) && total.value == total.raw;

        for (size_t i = 0; i < result->n_threads; i++) {
                const struct count *row = &result->threads[i].counts[event];

                is_known &= row->value == row->raw && (count_is_known(row) || !sampled);
                has_known_row |= count_is_known(row);
                listed = add_saturating(listed, row->value);
        }
        if (is_known && has_known_row)
                json_put_u64(json, "other_threads", total.value - MIN(listed, total.value));
}

/* What is known only of a run as a whole. */
static void write_run_details(struct json_writer *json, const struct result *result, size_t index)
{
        const struct result_event *event = &result->events[index];

        if (result->n_threads > 0) {
                write_threads(json, result, index);
                write_other_threads(json, result, index);
        }
        if (event->has_children)
                json_put_u64(json, "children", event->children);
        if (event->sampled) {
                json_put_u64(json, "samples", event->samples);
                json_put_u64(json, "lost", event->lost);
                json_put_u64(json, "throttled", event->throttled);
        }
        if (event->has_unsampled)
                json_put_u64(json, "unsampled", event->unsampled);
        if (event->has_remainder)
                json_put_u64(json, "remainder", event->remainder);
}

static void write_peak(struct json_writer *json, const struct span *span, size_t index)
{
        if (!span->peaks || isnan(span->peaks[index].value))
                return;

        json_begin_object(json, "peak");
        json_put_double(json, "value", span->peaks[index].value);
        json_put_u64(json, "from_ns", span->peaks[index].from_ns);
        json_put_u64(json, "time_ns", span->peaks[index].end_ns);
        json_end_object(json);
}

static void write_event(struct json_writer *json, const struct span *span, size_t index)
{
        const struct result_event *event = &span->layout->events[index];
        const struct count *rows = span->grid + index * span->n_rows;
        struct count sum = count_combine(rows, span->n_rows);

        json_put_string(json, "name", event->name);
        write_count(json, &sum);
        json_put_u64_if(json, "raw", count_is_known(&sum), sum.raw);
        json_put_string(json, "unit", event->unit);
        json_put_double(json, "scale", event->scale);
        write_times(json, &sum);
        if (!count_is_known(&sum))
                json_put_string(json, "reason",
                                event->reason ?: "it was not on a counter in this time");
        if (span->cpus)
                write_cpus(json, span, index);
        if (span->is_whole_run)
                write_run_details(json, span->layout, index);
        write_peak(json, span, index);
}

static void write_metric_value(struct json_writer *json, const struct metric_value *value)
{
        json_put_double(json, "value", value->value);
        json_put_string(json, "quality", quality_name(value->quality));
        if (!isnan(value->is_over_threshold))
                json_put_bool(json, "over_threshold", value->is_over_threshold != 0);
}

static void write_metric_cpus(struct json_writer *json, struct metric_evaluator *evaluator,
                              const struct metric_span *inputs, const struct span *span)
{
        json_begin_array(json, "cpus");
        for (size_t row = 0; row < inputs->n_rows; row++) {
                struct metric_value value = metric_evaluate(evaluator, inputs, row);

                if (value.quality == QUALITY_ABSENT)
                        continue;
                json_begin_object(json, NULL);
                write_row_name(json, span, row);
                write_metric_value(json, &value);
                json_end_object(json);
        }
        json_end_array(json);
}

static void write_metric(struct json_writer *json, const struct span *span, size_t index)
{
        const struct metric *metric = &span->layout->metrics[index];
        struct metric_span inputs = { span->layout, span->grid, span->n_rows, span->elapsed_ns };
        CLEANUP(metric_evaluator_clear)
        struct metric_evaluator evaluator = metric_evaluator_for(metric);
        struct metric_value value = metric_evaluate(&evaluator, &inputs, ALL_ROWS);

        json_put_string(json, "name", metric->name);
        json_put_string(json, "unit", metric->unit);
        write_metric_value(json, &value);
        json_put_optional(json, "reason", value.reason);
        if (span->cpus && metric->formula)
                write_metric_cpus(json, &evaluator, &inputs, span);
        write_peak(json, span, span->layout->n_events + index);
}

static void write_span(struct json_writer *json, const struct span *span)
{
        JSON_OBJECTS_FOREACH(i, json, "events", span->layout->n_events)
                write_event(json, span, i);

        JSON_OBJECTS_FOREACH(i, json, "metrics", span->layout->n_metrics)
                write_metric(json, span, i);
}

/* A gap in the totals, such as a pause, is one in every row. */
static void write_cgroup(struct json_writer *json, const struct span *span,
                         const struct cgroup_row *row, const struct count *totals)
{
        struct count counts[LIMIT_EVENTS];

        for (size_t i = 0; i < span->layout->n_events; i++) {
                counts[i] = row->counts[i];
                if (totals[i].quality >= QUALITY_PARTIAL)
                        counts[i].quality = MAX(counts[i].quality, totals[i].quality);
        }

        json_begin_object(json, NULL);
        json_put_string(json, "cgroup", row->path);
        json_put_u64(json, "level", row->level);
        write_span(json, &(struct span){ span->layout, counts, .n_rows = 1,
                                         .elapsed_ns = span->elapsed_ns });
        json_end_object(json);
}

static void write_cgroups(struct json_writer *json, const struct span *span)
{
        const struct cgroup_rows *rows = span->cgroups;
        struct count totals[LIMIT_EVENTS], others[LIMIT_EVENTS];
        size_t n_events = span->layout->n_events;

        if (!rows || !rows->is_known || n_events > LIMIT_EVENTS)
                return;

        for (size_t i = 0; i < n_events; i++)
                others[i] = totals[i] = result_sum(span->layout, span->grid, i);

        json_begin_array(json, "cgroups");
        for (const struct cgroup_row *row = rows->rows;
             rows->rows && row < rows->rows + rows->n_rows; row++) {
                write_cgroup(json, span, row, totals);
                for (size_t i = 0; row->level == 0 && i < n_events; i++) {
                        count_remove(&others[i], &row->counts[i]);
                        /* A difference of extrapolated counts would be mostly their error. */
                        if (row->counts[i].value != row->counts[i].raw ||
                            totals[i].value != totals[i].raw)
                                others[i].quality = QUALITY_NOT_COUNTED;
                }
        }
        json_end_array(json);

        json_begin_object(json, "other_cgroups");
        json_put_u64(json, "left_out", rows->n_left_out);
        write_span(json, &(struct span){ span->layout, others, .n_rows = 1,
                                         .elapsed_ns = span->elapsed_ns });
        json_end_object(json);
}

/* For a span that has the layout's rows. */
static void write_grouped(struct json_writer *json, struct span span, enum aggregation per)
{
        CLEANUP(cpu_groups_clear) struct cpu_groups groups = { 0 };
        CLEANUP(free) struct count *sums = NULL;

        write_cgroups(json, &span);
        span.per = per;
        if (per != PER_DEFAULT && per != PER_CPU && span.cpus && span.layout->topology) {
                if (cpu_groups_init(&groups, span.layout, per) < 0 ||
                    !(sums = cpu_groups_sum(&groups, span.layout, span.grid))) {
                        json->out->failed = true;
                        return;
                }
                span.groups = &groups;
                span.ungrouped = span.grid;
                span.grid = sums;
                span.n_rows = groups.n_groups;
        }
        write_span(json, &span);
}

static void write_gaps(struct json_writer *json, const struct result *result)
{
        JSON_OBJECTS_FOREACH(i, json, "gaps", result->n_gaps) {
                const struct gap *gap = &result->gaps[i];

                json_put_u64(json, "from_ns", gap->from_ns);
                json_put_u64(json, "to_ns", gap->to_ns);
                json_put_string(json, "cause", gap_cause_names[gap->cause]);
                json_put_string(json, "cpus", gap->cpus);
        }
}

void run_write(struct json_writer *json, const struct run_summary *run)
{
        json_put_u64(json, "run", run->run);
        json_put_string(json, "ending", ending_names[run->ending]);
        json_put_time(json, "started_at", run->started_at_us);
        json_put_u64_if(json, "elapsed_ns", run->run > 0, run->elapsed_ns);
}

void run_result_write(struct json_writer *json, const struct result *result, enum aggregation per)
{
        json_put_u64(json, "session", result->session);
        json_put_string(json, "state", state_names[result->state]);
        run_write(json, &(struct run_summary){ .run = result->run,
                                               .ending = result->ending,
                                               .started_at_us = result->started_at_us,
                                               .elapsed_ns = result->elapsed_ns });
        json_put_optional(json, "reason", result->reason);
        write_grouped(json,
                      (struct span){ result, result->totals, result->n_rows, result->cpus, true,
                                     result->elapsed_ns, .cgroups = &result->cgroups },
                      per);
        write_gaps(json, result);
}

void interval_write(struct json_writer *json, const struct interval_counts *interval,
                    const struct peak *peaks, enum aggregation per)
{
        const struct result *layout = interval->layout;

        json_put_u64(json, "from_ns", interval->from_ns);
        json_put_u64(json, "time_ns", interval->time_ns);
        write_grouped(json,
                      (struct span){ layout, interval->grid, layout->n_rows, layout->cpus,
                                     .elapsed_ns = interval->time_ns - interval->from_ns,
                                     .peaks = peaks, .cgroups = interval->cgroups },
                      per);
}

void mark_write(struct json_writer *json, const struct result *layout, const struct mark *mark)
{
        json_put_string(json, "label", mark->label);
        json_put_u64_if(json, "units", mark->units > 0, mark->units);
        json_put_u64(json, "from_ns", mark->from_ns);
        json_put_u64(json, "time_ns", mark->time_ns);
        write_span(json, &(struct span){ layout, mark->counts, .n_rows = 1,
                                         .elapsed_ns = mark->time_ns - mark->from_ns });
}

void after_marks_write(struct json_writer *json, const struct result *result,
                       const struct mark *marks, size_t n_marks)
{
        if (n_marks == 0)
                return;

        CLEANUP(free) struct count *counts = calloc(MAX(result->n_events, 1), sizeof(*counts));
        if (!counts) {
                json->out->failed = true;
                return;
        }
        for (size_t event = 0; event < result->n_events; event++) {
                counts[event] = result_sum(result, result->totals, event);
                for (size_t i = 0; i < n_marks; i++)
                        count_remove(&counts[event], &marks[i].counts[event]);
        }

        uint64_t from_ns = marks[n_marks - 1].time_ns, time_ns = MAX(result->elapsed_ns, from_ns);
        json_begin_object(json, "after_marks");
        json_put_u64(json, "from_ns", from_ns);
        json_put_u64(json, "time_ns", time_ns);
        write_span(json,
                   &(struct span){ result, counts, .n_rows = 1, .elapsed_ns = time_ns - from_ns });
        json_end_object(json);
}

void region_write(struct json_writer *json, const struct result *layout,
                  const struct region *region)
{
        json_put_i64(json, "tid", region->tid);
        json_put_text(json, "thread", region->thread,
                      strnlen(region->thread, sizeof(region->thread)));
        json_put_string(json, "name", region->name);
        json_put_u64(json, "calls", region->calls);
        json_put_u64(json, "units", region->units);

        json_begin_array(json, "events");
        for (size_t i = 0; i < region->n_counts; i++) {
                const struct region_count *count = &region->counts[i];

                if (!count->name && i >= layout->n_events)
                        break;

                json_begin_object(json, NULL);
                json_put_string(json, "name", count->name ?: layout->events[i].name);
                json_put_string(json, "unit", count->name ? count->unit : layout->events[i].unit);
                json_put_double(json, "scale",
                                count->name ? count->scale : layout->events[i].scale);
                write_count(json,
                            &(struct count){ .value = count->value, .quality = count->quality });
                json_put_u64(json, "calls", count->calls);
                json_put_u64(json, "units", count->units);
                json_end_object(json);
        }
        json_end_array(json);
}
