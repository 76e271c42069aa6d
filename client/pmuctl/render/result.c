#include "client/pmuctl/render/render.h"

#include <math.h>

#include "client/pmuctl/text/terminal.h"
#include "proto/cpuset.h"

enum {
        MAX_SUBJECT_WIDTH = 200,
        MAX_GAPS_SHOWN = 20,
};

static struct figure ending_phrase(const struct rpc_result *result)
{
        static const char *const phrases[][2] = {
                { "stopped", "until it was stopped" },
                { "duration", "until its time was up" },
                { "target_exited", "until the target exited" },
                { "disconnected", "until its client hung up" },
                { "limit", "until it reached a limit" },
                { "storage", "until the store was full" },
                { "shutdown", "until pmud shut down" },
                { "interrupted", "until pmud died" },
        };

        if (!field(result, ending))
                return figure("so far, and is %s", field_text(result, state) ?: "");
        for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
                if (field_is(result, ending, phrases[i][0]))
                        return figure("%s", phrases[i][1]);
        return figure("(%s)", format_word(field_text(result, ending)).text);
}

void result_print_heading(FILE *out, const struct rpc_result *result, const char *subject)
{
        CLEANUP(free) char *shown = string_printable(subject);
        uint64_t run = field_number(result, run);

        display_shorten(shown, MAX_SUBJECT_WIDTH);
        print_line(out, "Session %" PRIu64 "%s%s%s", field_number(result, session),
                   run > 1 ? figure(", run %" PRIu64, run).text : "", shown[0] ? ": " : "", shown);

        if (field(result, elapsed_ns))
                print_line(out, "%s for %s %s", field(result, ending) ? "Ran" : "Has run",
                           format_duration(span_ns(result)).text, ending_phrase(result).text);
        else
                print_line(out, "Has not run yet, and is %s", field_text(result, state) ?: "");
        if (field(result, reason))
                print_line(out, "Limit: %s", field_text(result, reason));
}

static void add_optional_count(struct table *table, const char *title,
                               const struct json_integer *count)
{
        table_right(table, title, count ? format_count(json_number(count)).text : NULL);
}

static bool has_children(union span span)
{
        FIELD_FOREACH(event, span.interval, events)
                if (field_number(event, children) > 0)
                        return true;
        return false;
}

static void print_events(FILE *out, union span span)
{
        CLEANUP(table_clear) struct table table = { 0 };
        bool children = has_children(span);

        FIELD_FOREACH(event, span.interval, events) {
                CLEANUP(free) char *quality = quality_describe(event);
                /* A count with a gap, divided by the whole time, would be too low a rate. */
                bool whole = !field_is(event, quality, "partial");

                table_row(&table);
                table_left(&table, "EVENT", field_text(event, name));
                table_right(&table, "COUNT", format_event_count(event, field(event, count)).text);
                table_suffix(&table, field(event, count) ? event_unit(event) : NULL);
                rate_cells(&table, "RATE", event, whole ? field_real(event, count) : NAN,
                           (double)span_ns(span));
                table_right(&table, "IN CHILDREN",
                            children ? format_event_count(event, field(event, children)).text : "");
                table_suffix(&table, children && field(event, children) ? event_unit(event) : NULL);
                add_optional_count(&table, "SAMPLES", field(event, samples));
                add_optional_count(&table, "LOST", field(event, lost));
                add_optional_count(&table, "THROTTLED",
                                   field_number(event, throttled) > 0 ? field(event, throttled)
                                                                      : NULL);
                table_left(&table, NULL, quality);
        }
        table_print_section(&table, out);
}

static void print_metrics(FILE *out, union span span)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(metric, span.interval, metrics) {
                CLEANUP(free) char *quality = quality_describe(metric);

                table_row(&table);
                table_left(&table, "METRIC", field_text(metric, name));
                table_right(&table, "VALUE", format_real(field_real(metric, value), 2).text);
                table_suffix(&table, field(metric, value) ? field_text(metric, unit) : NULL);
                table_left(&table, NULL,
                           field_flag(metric, over_threshold) ? "over its threshold" : NULL);
                table_left(&table, NULL, quality);
        }
        table_print_section(&table, out);
}

void result_print_totals(FILE *out, union span span)
{
        print_events(out, span);
        print_metrics(out, span);
}

void result_print_cpus(FILE *out, union span span)
{
        CLEANUP(table_clear) struct table table = { .n_keys = 1 };
        struct cpuset cpus;

        span_cpus(span, &cpus);
        CPUSET_FOREACH(cpu, &cpus) {
                table_row(&table);
                table_right(&table, "CPU", span_row_name(span, cpu).text);
                grid_add_cells(&table, span, cpu);
        }
        table_print_section(&table, out);
}

/* A part of the totals that no thread's row has, unless it is 0 throughout. */
static const struct json_integer *part_of(const struct rpc_event_count *event, bool of_children)
{
        return of_children ? field(event, children) : field(event, other_threads);
}

static void add_part_row(struct table *table, const struct rpc_result *result, bool of_children,
                         const char *label)
{
        bool is_shown = false;

        FIELD_FOREACH(event, result, events)
                is_shown |= json_number(part_of(event, of_children)) > 0;
        if (!is_shown)
                return;

        table_row(table);
        table_right(table, "TID", NULL);
        table_left(table, "THREAD", label);
        FIELD_FOREACH(event, result, events) {
                const struct json_integer *part = part_of(event, of_children);

                grid_add_value(table, event, event_unit(event), event, part,
                               format_event_count(event, part).text);
        }
}

/* Where an event has no part for the children, theirs is in its `other_threads`. */
static const char *other_threads_label(const struct rpc_result *result)
{
        FIELD_FOREACH(event, result, events)
                if (field_number(event, other_threads) > 0 && !field(event, children))
                        return "(other threads or children)";
        return "(other threads)";
}

static void print_thread_reason(FILE *out, const struct rpc_event_count *event)
{
        FIELD_FOREACH(thread, event, threads)
                if (field(thread, reason)) {
                        print_line(out, "Where %s is not counted, %s.", field_text(event, name),
                                   field_text(thread, reason));
                        return;
                }
}

/* Every event that has threads has the same ones, in the same order. */
void result_print_threads(FILE *out, union span span)
{
        const struct rpc_result *result = span.result;
        CLEANUP(table_clear) struct table table = { .n_keys = 2 };
        const struct rpc_event_count *model = NULL;

        FIELD_FOREACH(event, result, events)
                if (field_length(event, threads) > field_length(model, threads))
                        model = event;

        FIELD_FOREACH(thread, model, threads) {
                table_row(&table);
                table_right(&table, "TID", figure("%" PRIu64, field_number(thread, tid)).text);
                table_left(&table, "THREAD", field_text(thread, name));
                FIELD_FOREACH(event, result, events)
                        grid_add_count(&table, event, field_item(event, threads, thread_index));
        }

        if (model) {
                add_part_row(&table, result, false, other_threads_label(result));
                add_part_row(&table, result, true, "(child processes)");
        }
        table_print_section(&table, out);
        FIELD_FOREACH(event, result, events)
                print_thread_reason(out, event);
}

void result_print_gaps(FILE *out, const struct rpc_result *result)
{
        CLEANUP(table_clear) struct table table = { 0 };
        size_t n_gaps = field_length(result, gaps);

        for (size_t i = 0; i < MIN(n_gaps, MAX_GAPS_SHOWN); i++) {
                const struct rpc_gap *gap = field_item(result, gaps, i);
                uint64_t from_ns = field_number(gap, from_ns);

                table_row(&table);
                table_left(&table, "GAP", format_word(field_text(gap, cause)).text);
                table_right(&table, "FROM", format_duration(from_ns).text);
                table_right(&table, "FOR",
                            format_duration(field_number(gap, to_ns) - from_ns).text);
                table_left(&table, "CPUS", field_text(gap, cpus));
        }
        table_print_section(&table, out);
        if (n_gaps > MAX_GAPS_SHOWN)
                fprintf(out, "and %zu more, which --json lists\n", n_gaps - MAX_GAPS_SHOWN);
}

void result_print(FILE *out, const struct rpc_result *result, const char *subject, bool per_cpu)
{
        result_print_heading(out, result, subject);
        result_print_totals(out, result);
        if (per_cpu)
                result_print_cpus(out, result);
        result_print_threads(out, result);
        cgroups_print(out, result);
        result_print_gaps(out, result);
}
