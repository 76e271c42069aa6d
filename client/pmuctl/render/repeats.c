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

static struct figure format_extreme(const struct summary *summary, void *value)
{
        return field(summary, scale) ? format_event_count(summary, value)
                                     : format_real(json_real(value), 2);
}

/* Only an event has a scale, and only a plain count is whole. */
static void print_summaries(FILE *out, const char *title, JSON_ARRAY(struct summary) summaries,
                            size_t n_runs)
{
        CLEANUP(table_clear) struct table table = { 0 };

        JSON_FOREACH(summary, summaries) {
                bool is_event = field(summary, scale);
                double factor = is_event ? event_factor(summary) : 1;
                const char *unit = is_event ? event_unit(summary) : field_text(summary, unit);

                table_row(&table);
                table_left(&table, title, field_text(summary, name));
                table_right(&table, "MEAN",
                            format_real(field_real(summary, mean) * factor,
                                        is_event && factor == 1 ? 1 : 2)
                                    .text);
                table_suffix(&table, field(summary, mean) ? unit : NULL);
                table_right(&table, "SPREAD", format_spread(summary).text);
                table_right(&table, "MIN", format_extreme(summary, field(summary, min)).text);
                table_right(&table, "MAX", format_extreme(summary, field(summary, max)).text);
                add_quality(&table, summary, n_runs);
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
        print_summaries(out, "EVENT", field(statistics, events), n_runs);
        print_summaries(out, "METRIC", field(statistics, metrics), n_runs);

        if (!per_cpu && !field(field_item(result, events, 0), threads))
                return;
        fputs("\nIn the last run:\n", out);
        if (per_cpu)
                result_print_cpus(out, result);
        result_print_threads(out, result);
}
