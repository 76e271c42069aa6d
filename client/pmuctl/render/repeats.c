#include "client/pmuctl/render/render.h"

#include <math.h>

#include "client/pmuctl/text/terminal.h"

enum {
        MAX_RUNS_SHOWN = 8,
};

/* The standard deviation as a share of the mean. */
static struct figure format_spread(const struct summary *summary)
{
        double deviation = field_real(summary, stddev);
        double share = deviation == 0 ? 0 : deviation / fabs(field_real(summary, mean));

        return isfinite(share) ? figure("+/- %s", format_percent(share).text) : figure(UNKNOWN);
}

char *summary_describe_runs(const struct summary *summary)
{
        const char *separator = field_flag(summary, combined) ? "+" : ",";
        struct buffer text = { 0 };

        FIELD_FOREACH(run, summary, from_runs)
                if (run_index < MAX_RUNS_SHOWN)
                        buffer_add_format(&text, "%s%" PRIu64, run_index > 0 ? separator : "",
                                          json_number(run));
        if (field_length(summary, from_runs) > MAX_RUNS_SHOWN)
                buffer_add_format(&text, "%s...", separator);
        return string_from_buffer(&text);
}

static void add_quality(struct table *table, const struct summary *summary, size_t n_runs)
{
        CLEANUP(free) char *quality = quality_describe(summary);
        CLEANUP(free) char *runs = summary_describe_runs(summary);
        uint64_t n_known = field_number(summary, runs);

        table_left(table, "FROM RUNS", runs);
        if (n_known > 0 && n_known < n_runs && !runs[0])
                table_format(table, NULL, "known in only %" PRIu64 " of the runs", n_known);
        else if (field_flag(summary, over_threshold))
                table_format(table, NULL, "over its threshold%s%s", quality[0] ? "; " : "",
                             quality);
        else
                table_left(table, NULL, quality);
}

static void print_events(FILE *out, const struct statistics *statistics, size_t n_runs)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(event, statistics, events) {
                double factor = event_factor(event);

                table_row(&table);
                table_left(&table, "EVENT", field_text(event, name));
                table_right(
                        &table, "MEAN",
                        format_real(field_real(event, mean) * factor, factor == 1 ? 1 : 2).text);
                table_suffix(&table, field(event, mean) ? event_unit(event) : NULL);
                table_right(&table, "SPREAD", format_spread(event).text);
                table_right(&table, "MIN", format_event_count(event, field(event, min)).text);
                table_right(&table, "MAX", format_event_count(event, field(event, max)).text);
                add_quality(&table, event, n_runs);
        }
        table_print_section(&table, out);
}

static void print_metrics(FILE *out, const struct statistics *statistics, size_t n_runs)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(metric, statistics, metrics) {
                table_row(&table);
                table_left(&table, "METRIC", field_text(metric, name));
                table_right(&table, "MEAN", format_real(field_real(metric, mean), 2).text);
                table_suffix(&table, field(metric, mean) ? field_text(metric, unit) : NULL);
                table_right(&table, "SPREAD", format_spread(metric).text);
                table_right(&table, "MIN", format_real(field_real(metric, min), 2).text);
                table_right(&table, "MAX", format_real(field_real(metric, max), 2).text);
                add_quality(&table, metric, n_runs);
        }
        table_print_section(&table, out);
}

void repeats_print_heading(FILE *out, const struct repeated *repeated, const char *subject)
{
        const struct rpc_result *result = json_base(repeated);
        const struct summary *elapsed = field(field(repeated, statistics), elapsed_ns);
        size_t n_runs = field_length(repeated, runs);

        print_line(out, "Session %" PRIu64 ": %s", field_number(result, session), subject);
        print_line(out, "Ran %zu times, for %s %s each", n_runs,
                   format_duration((uint64_t)field_real(elapsed, mean)).text,
                   format_spread(elapsed).text);
}

void repeats_print(FILE *out, const struct repeated *repeated, const char *subject, bool per_cpu)
{
        const struct rpc_result *result = json_base(repeated);
        const struct statistics *statistics = field(repeated, statistics);
        size_t n_runs = field_length(repeated, runs);

        repeats_print_heading(out, repeated, subject);
        print_events(out, statistics, n_runs);
        print_metrics(out, statistics, n_runs);

        if (!per_cpu && !field(field_item(result, events, 0), threads))
                return;
        fputs("\nIn the last run:\n", out);
        if (per_cpu)
                result_print_cpus(out, result);
        result_print_threads(out, result);
}
