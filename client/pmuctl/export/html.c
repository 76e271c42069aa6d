/*
 * One page that needs nothing else. This file writes the run into it as JSON, at a step that keeps
 * it small, and the scripts in page/ draw that.
 */
#include <math.h>

#include "client/pmuctl/base/times.h"
#include "client/pmuctl/export/assets.h"
#include "client/pmuctl/export/flame.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/markup.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/text/format.h"
#include "proto/json_writer.h"

enum {
        PLOT_POINTS = 1000,
        /* With --step. */
        MAX_PLOT_POINTS = 10000,
        /* In all plots together, and in all heat maps together. */
        MAX_VALUES = 200000,
        MIN_POINTS = 24,
};

#define NS_PER_DAY (1440 * NS_PER_MINUTE)
/* Past this, JavaScript would round. */
#define MAX_SAFE_INTEGER ((UINT64_C(1) << 53) - 1)

struct page {
        struct export *export;
        struct buffer text;
        struct json_writer json;
        const struct cpuset *cpus;
};

/* From a minute on, the daemon answers these from its summaries. */
static uint64_t round_step_ns(uint64_t least_ns)
{
        static const uint64_t steps_ms[] = { 1,   2,    5,    10,   20,    50,    100,  200,
                                             500, 1000, 2000, 5000, 10000, 15000, 30000 };
        static const uint64_t steps_minutes[] = { 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720 };

        for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++)
                if (steps_ms[i] * NS_PER_MS >= least_ns)
                        return steps_ms[i] * NS_PER_MS;
        for (size_t i = 0; i < ARRAY_SIZE(steps_minutes); i++)
                if (steps_minutes[i] * NS_PER_MINUTE >= least_ns)
                        return steps_minutes[i] * NS_PER_MINUTE;
        return roundup(least_ns, NS_PER_DAY);
}

/* The step for intervals that hold n_values each. 0 if they can be shown as they are stored. */
static uint64_t choose_step_ns(const struct source *source, size_t n_values)
{
        uint64_t wanted_ns = source->options->step_ns;
        uint64_t interval_ns = field_number(field(source->run, config), interval_ms) * NS_PER_MS;
        size_t n_points =
                MIN(MAX_VALUES / MAX(n_values, 1), wanted_ns > 0 ? MAX_PLOT_POINTS : PLOT_POINTS);
        uint64_t least_ns = (source->to_ns - source->from_ns) / MAX(n_points, MIN_POINTS);

        return MAX(wanted_ns, interval_ns) >= least_ns ? wanted_ns : round_step_ns(least_ns);
}

/* Copies a value. Large integers become strings. */
static void put_copy(struct json_writer *json, const char *key, void *value)
{
        if (json_object_is_type(value, json_type_object)) {
                json_begin_object(json, key);
                json_object_object_foreach(value, name, member)
                        put_copy(json, name, member);
                json_end_object(json);
        } else if (json_object_is_type(value, json_type_array)) {
                json_begin_array(json, key);
                for (size_t i = 0; i < json_object_array_length(value); i++)
                        put_copy(json, NULL, json_object_array_get_idx(value, i));
                json_end_array(json);
        } else if (json_object_is_type(value, json_type_int) &&
                   json_object_get_uint64(value) > MAX_SAFE_INTEGER) {
                json_put_string(json, key, object_text(value));
        } else {
                json_put_json(json, key, object_text(value));
        }
}

static int page_flush(struct page *page, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer safe = { .failed = page->text.failed };

        markup_add_json(&safe, page->text.data ?: "");
        buffer_resize(&page->text, 0);
        return destination_drain(&page->export->destination, &safe, err);
}

static void put_rounded(struct json_writer *json, double value, int digits)
{
        json_put_json(json, NULL, isfinite(value) ? figure("%.*g", digits, value).text : "null");
}

static void span_begin(struct json_writer *json, union span span)
{
        json_begin_object(json, NULL);
        json_put_u64(json, "from", field_number(span.interval, from_ns));
        json_put_u64(json, "to", field_number(span.interval, time_ns));
}

/* By index, the qualities that are not exact. */
static void put_flaws(struct json_writer *json, union span span)
{
        const struct rpc_event_count *entry;

        json_begin_object(json, "flaws");
        for (size_t i = 0; (entry = span_entry(span, i).event); i++)
                if (!field_is(entry, quality, "exact"))
                        json_put_string(json, figure("%zu", i).text, field_text(entry, quality));
        json_end_object(json);
}

/* Each event's count, then each metric's value. */
static void put_values(struct json_writer *json, union span span)
{
        union count entry;

        json_begin_array(json, "values");
        for (size_t i = 0; (entry = span_entry(span, i)).event; i++)
                if (field(entry.event, count))
                        put_copy(json, NULL, field(entry.event, count));
                else
                        put_rounded(json, field_real(entry.metric, value), 6);
        json_end_array(json);
        put_flaws(json, span);
}

/* For each entry null, or its peak's value and how many milliseconds into the span it began. */
static void put_peaks(struct json_writer *json, union span span)
{
        union count entry;

        json_begin_array(json, "peaks");
        for (size_t i = 0; (entry = span_entry(span, i)).event; i++) {
                const struct rpc_peak *peak = field(entry.event, peak);

                if (!peak) {
                        json_put_null(json, NULL);
                        continue;
                }
                json_begin_array(json, NULL);
                put_rounded(json, field_real(peak, value), 6);
                json_put_u64(json, NULL,
                             (field_number(peak, from_ns) - field_number(span.interval, from_ns)) /
                                     NS_PER_MS);
                json_end_array(json);
        }
        json_end_array(json);
}

static int on_interval(struct rpc_interval *interval, void *context, struct error *err)
{
        struct page *page = context;

        span_begin(&page->json, interval);
        put_values(&page->json, interval);
        put_peaks(&page->json, interval);
        json_end_object(&page->json);
        return page_flush(page, err);
}

/* An entry lists its CPUs in order, but only those on which it counts. */
static void put_column(struct page *page, union count entry)
{
        size_t next = 0;

        json_begin_array(&page->json, NULL);
        CPUSET_FOREACH(cpu, page->cpus) {
                struct rpc_cpu_count *part = field_item(entry.event, cpus, next);

                if (field_number(part, cpu) == (uint64_t)cpu)
                        next++;
                else
                        part = NULL;
                put_rounded(&page->json, json_real(count_value(part)), 4);
        }
        json_end_array(&page->json);
}

static int on_heat_interval(struct rpc_interval *interval, void *context, struct error *err)
{
        struct page *page = context;
        union count entry;

        span_begin(&page->json, interval);
        json_begin_array(&page->json, "values");
        for (size_t i = 0; (entry = span_entry(interval, i)).event; i++)
                put_column(page, entry);
        json_end_array(&page->json);
        put_flaws(&page->json, interval);
        json_end_object(&page->json);
        return page_flush(page, err);
}

static int put_series(struct page *page, const char *key, bool per_cpu, struct error *err)
{
        struct source *source = &page->export->source;
        size_t n_series = field_length(source->run, events) + field_length(source->run, metrics);
        uint64_t step_ns =
                choose_step_ns(source, n_series * (per_cpu ? cpuset_count(page->cpus) : 1));

        if (!per_cpu && source->options->step_ns > 0 && step_ns != source->options->step_ns)
                notes_add(source->export,
                          "the step is %s, the finest at which the page holds "
                          "this range",
                          format_duration(step_ns).text);

        source->with_peaks = !per_cpu;
        json_begin_object(&page->json, key);
        json_put_u64(&page->json, "step", step_ns);
        json_begin_array(&page->json, "spans");
        int r = source_intervals(source, step_ns, per_cpu, per_cpu ? on_heat_interval : on_interval,
                                 page, err);
        json_end_array(&page->json);
        json_end_object(&page->json);
        return r;
}

/* The rest of the run after its marks has no label. */
static void put_phase(struct page *page, union span phase)
{
        struct json_writer *json = &page->json;

        if (!source_overlaps(&page->export->source, field_number(phase.mark, from_ns),
                             field_number(phase.mark, time_ns)))
                return;
        span_begin(json, phase);
        json_put_string(json, "label", field_text(phase.mark, label));
        put_copy(json, "units", field(phase.mark, units));
        put_values(json, phase);
        json_end_object(json);
}

static void put_filters(struct json_writer *json, const struct source *source)
{
        CLEANUP(free) char *samples = source_describe_filter(source);

        json_begin_object(json, "filters");
        json_put_bool(json, "range", range_is_given(&source->options->range));
        json_put_string(json, "event", source->options->filter.event);
        json_put_string(json, "samples", samples);
        json_put_bool(json, "sum_cpus", source->options->sum_cpus);
        json_end_object(json);
}

static void put_run(struct page *page)
{
        const struct source *source = &page->export->source;
        struct json_writer *json = &page->json;

#define PUT(key) put_copy(json, #key, field(source->run, key))
        PUT(session);
        PUT(run);
        PUT(run_count);
        PUT(name);
        PUT(labels);
        PUT(state);
        PUT(ending);
        PUT(started_at);
        PUT(elapsed_ns);
        PUT(events);
        PUT(metrics);
        PUT(gaps);
        PUT(cgroups);
        PUT(other_cgroups);
        PUT(regions);
        PUT(provenance);
        PUT(config);
        put_copy(json, "export", source->export);
        put_filters(json, source);

        json_begin_array(json, "cpus");
        CPUSET_FOREACH(cpu, page->cpus)
                json_put_i64(json, NULL, cpu);
        json_end_array(json);

        json_put_string(json, "per", source->options->per ?: "CPU");
        json_begin_array(json, "groups");
        CPUSET_FOREACH(cpu, page->cpus)
                json_put_string(json, NULL, span_group(source->run, cpu));
        json_end_array(json);

        json_begin_array(json, "marks");
        FIELD_FOREACH(mark, source->run, marks)
                put_phase(page, mark);
        if (span_ns(field(source->run, after_marks)) > 0)
                put_phase(page, field(source->run, after_marks));
        json_end_array(json);
}

static int write_data(struct page *page, struct error *err)
{
        const struct source *source = &page->export->source;

        json_begin_object(&page->json, NULL);

        int r = put_series(page, "plots", false, err);
        if (r == 0 && cpuset_count(page->cpus) > 0 && !source->options->sum_cpus)
                r = put_series(page, "heat", true, err);
        if (r < 0)
                return r;

        /* Last, for the notes that the others leave. */
        put_run(page);
        json_end_object(&page->json);
        return page_flush(page, err);
}

static int add_head(struct buffer *html, struct source *source, struct error *err)
{
        CLEANUP(free) char *title = source_title(source);
        uint64_t step_ns =
                MAX(choose_step_ns(source, 1),
                    MAX(field_number(field(source->run, config), interval_ms), 1) * NS_PER_MS);
        int r = 0;

        buffer_add_text(html, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src "
                              "'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
                              "<meta name=\"viewport\" content=\"width=device-width\">\n"
                              "<meta name=\"generator\" content=\"pmuctl " PMUD_VERSION "\">\n"
                              "<title>");
        markup_add_text(html, title);
        buffer_add_format(html,
                          "</title>\n<style>\n%s%s</style>\n<body>\n"
                          "<noscript>This page needs JavaScript.</noscript>\n",
                          page_css, flame_css);
        if (run_is_sampled(source->run))
                r = flame_add_data(html, source, step_ns, err);
        buffer_add_text(html, "<script id=\"data\" type=\"application/json\">");
        return r;
}

int html_export(struct export *export, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer html = { 0 };
        struct page page = { export, .json.out = &page.text, .cpus = &export->source.cpus };

        int r = add_head(&html, &export->source, err);
        if (r == 0)
                r = destination_drain(&export->destination, &html, err);
        if (r == 0)
                r = write_data(&page, err);
        buffer_clear(&page.text);
        if (r < 0)
                return r;

        buffer_add_format(
                &html, "</script>\n<script>\n'use strict';\n%s%s%s%s%s%s%s%s</script>\n</html>\n",
                format_js, call_tree_js, flame_js, timeline_js, plots_js, heat_js, tables_js,
                page_js);
        return destination_drain(&export->destination, &html, err);
}
