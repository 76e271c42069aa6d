/*
 * Trace Event JSON, for Perfetto. Each event and metric is a counter track of the session, and of
 * each CPU and cgroup. A counter cannot say "unknown", so it has no point there, and a slice says
 * why.
 */
#include <math.h>

#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/render/counts.h"
#include "proto/json_writer.h"

enum {
        SESSION_PID = 1,
        FIRST_CPU_PID = 1000,
        FIRST_CGROUP_PID = 10000,
};

struct track {
        char *name;
        /* The stretch of one quality that ends with the last interval. */
        char *quality;
        uint64_t from_ns;
        uint64_t to_ns;
};

struct trace {
        struct export *export;
        struct buffer text;
        struct json_writer json;
        /* The events, then the metrics. */
        struct track *tracks;
        size_t n_tracks;
        uint64_t n_spans;
        /* By path: every cgroup's pid, and those of the last interval. */
        struct json_object *cgroup_pids;
        struct json_object *last_cgroups;
};

static void record_begin(struct trace *trace, const char *phase, const char *name, uint64_t pid,
                         uint64_t time_ns)
{
        json_begin_object(&trace->json, NULL);
        json_put_string(&trace->json, "ph", phase);
        json_put_string(&trace->json, "name", name);
        json_put_u64(&trace->json, "pid", pid);
        json_put_u64(&trace->json, "tid", pid);
        json_put_double(&trace->json, "ts", (double)time_ns / NS_PER_US);
}

static void record_end(struct trace *trace)
{
        json_end_object(&trace->json);
        buffer_add_text(&trace->text, "\n");
}

static void put_name(struct trace *trace, const char *kind, uint64_t pid, const char *name)
{
        record_begin(trace, "M", kind, pid, 0);
        json_begin_object(&trace->json, "args");
        json_put_string(&trace->json, "name", name);
        json_end_object(&trace->json);
        record_end(trace);
}

/* Spans may overlap, which the slices of a thread may not. */
static void put_span(struct trace *trace, const char *category, const char *name, uint64_t from_ns,
                     uint64_t to_ns)
{
        trace->n_spans++;
        for (int end = 0; end <= 1; end++) {
                record_begin(trace, end ? "e" : "b", name, SESSION_PID, end ? to_ns : from_ns);
                json_put_string(&trace->json, "cat", category);
                json_put_u64(&trace->json, "id", trace->n_spans);
                record_end(trace);
        }
}

static void track_end_stretch(struct trace *trace, struct track *track)
{
        CLEANUP(free) char *quality = steal(track->quality);

        if (quality && !string_equal(quality, "exact")) {
                CLEANUP(free) char *name = string_format("%s: %s", track->name, quality);
                put_span(trace, "quality", name, track->from_ns, track->to_ns);
        }
}

static void track_extend(struct trace *trace, struct track *track, struct rpc_interval *interval,
                         const struct rpc_event_count *entry)
{
        const char *quality = field_text(entry, quality) ?: "";

        /* A metric's inputs can be exact while its divisor is 0. */
        if (!count_value(entry) && !field(entry, reason))
                quality = "undefined";

        if (!string_equal(quality, track->quality)) {
                track_end_stretch(trace, track);
                track->quality = allocated(strdup(quality));
                track->from_ns = field_number(interval, from_ns);
        }
        track->to_ns = field_number(interval, time_ns);
}

/* part is the entry itself, or one of its CPUs. A point holds until the next. */
static void put_point(struct trace *trace, const struct track *track, struct rpc_interval *interval,
                      const struct rpc_event_count *entry, union count part, uint64_t pid)
{
        uint64_t from_ns = field_number(interval, from_ns);
        double seconds = (double)(field_number(interval, time_ns) - from_ns) / NS_PER_S;
        double rate = field_real(part.event, count) * field_real(entry, scale) / seconds;

        if (!count_value(part))
                return;

        record_begin(trace, "C", track->name, pid, from_ns);
        json_begin_object(&trace->json, "args");
        if (field(part.metric, value))
                json_put_double(&trace->json, "value", field_real(part.metric, value));
        if (field(part.event, count) && part.event == entry)
                json_put_u64(&trace->json, "count", field_number(part.event, count));
        if (isfinite(rate))
                json_put_double(&trace->json, "per_second", rate);
        json_end_object(&trace->json);
        record_end(trace);
}

static uint64_t cgroup_pid(struct trace *trace, const char *path)
{
        uint64_t pid = FIRST_CGROUP_PID + (uint64_t)json_object_object_length(trace->cgroup_pids);

        if (!map_get(trace->cgroup_pids, path)) {
                map_set(trace->cgroup_pids, path, json_new_number(pid));
                put_name(trace, "process_name", pid, path);
        }
        return json_number(map_get(trace->cgroup_pids, path));
}

static void put_zeros(struct trace *trace, struct rpc_interval *interval, uint64_t pid)
{
        FIELD_FOREACH(event, interval, events) {
                CLEANUP_JSON struct rpc_event_count *zero = object_new();

                field_set_number(zero, count, 0);
                field_set_real(zero, scale, 1);
                if (field(event, count) && event_index < trace->n_tracks)
                        put_point(trace, &trace->tracks[event_index], interval, zero, zero, pid);
        }
}

/* One that did not run has no row, so its tracks are brought down to 0. */
static void put_cgroups(struct trace *trace, struct rpc_interval *interval)
{
        CLEANUP_JSON struct json_object *before = trace->last_cgroups;

        trace->last_cgroups = object_new();
        FIELD_FOREACH(row, interval, cgroups) {
                const char *path = field_text(row, cgroup) ?: "";
                uint64_t pid = cgroup_pid(trace, path);

                map_set(trace->last_cgroups, path, json_new_number(pid));
                for (size_t i = 0; i < trace->n_tracks; i++)
                        put_point(trace, &trace->tracks[i], interval, span_entry(row, i).event,
                                  span_entry(row, i), pid);
        }
        json_object_object_foreach(before, path, pid)
                if (field(interval, cgroups) && !map_get(trace->last_cgroups, path))
                        put_zeros(trace, interval, json_number((void *)pid));
}

static int on_interval(struct rpc_interval *interval, void *context, struct error *err)
{
        struct trace *trace = context;

        for (size_t i = 0; i < trace->n_tracks; i++) {
                const struct rpc_event_count *entry = span_entry(interval, i).event;

                track_extend(trace, &trace->tracks[i], interval, entry);
                put_point(trace, &trace->tracks[i], interval, entry, entry, SESSION_PID);
                FIELD_FOREACH(cpu, entry, cpus)
                        put_point(trace, &trace->tracks[i], interval, entry, cpu,
                                  FIRST_CPU_PID + field_number(cpu, cpu));
        }
        put_cgroups(trace, interval);
        return destination_drain(&trace->export->destination, &trace->text, err);
}

/* Viewers merge tracks of one name, and an event may be counted twice. */
static char *track_name(const struct rpc_session_detail *run, size_t index)
{
        const struct rpc_event_count *entry = span_entry(run, index).event;
        struct buffer name = { 0 };
        size_t n_before = 0;

        for (size_t i = 0; i < index; i++)
                n_before += field_is(span_entry(run, i).event, name, field_text(entry, name));

        buffer_add_text(&name, field_text(entry, name) ?: "");
        if (n_before > 0)
                buffer_add_format(&name, " #%zu", n_before + 1);
        if (field_text(entry, unit))
                buffer_add_format(&name, " (%s)", field_text(entry, unit));
        return string_from_buffer(&name);
}

static void put_names(struct trace *trace, const struct source *source)
{
        CLEANUP(free) char *title = source_title(source);

        put_name(trace, "process_name", SESSION_PID, title);
        put_name(trace, "thread_name", SESSION_PID, "marks");
        if (source->options->sum_cpus)
                return;
        CPUSET_FOREACH(cpu, &source->cpus) {
                CLEANUP(free)
                char *name = string_format("%s%s", source->options->per ? "" : "CPU ",
                                           span_row_name(source->run, cpu).text);
                put_name(trace, "process_name", FIRST_CPU_PID + (uint64_t)cpu, name);
        }
}

static void put_mark(struct trace *trace, struct rpc_mark *mark)
{
        uint64_t from_ns = field_number(mark, from_ns);

        record_begin(trace, "X", field_text(mark, label), SESSION_PID, from_ns);
        json_put_string(&trace->json, "cat", "mark");
        json_put_double(&trace->json, "dur",
                        (double)(field_number(mark, time_ns) - from_ns) / NS_PER_US);
        json_begin_object(&trace->json, "args");
        if (field(mark, units))
                json_put_u64(&trace->json, "units", field_number(mark, units));
        FIELD_FOREACH(event, mark, events)
                if (event_index < trace->n_tracks)
                        json_put_u64_if(&trace->json, trace->tracks[event_index].name,
                                        field(event, count), field_number(event, count));
        json_end_object(&trace->json);
        record_end(trace);
}

static void put_gap(struct trace *trace, struct rpc_gap *gap)
{
        const char *cpus = field_text(gap, cpus);
        CLEANUP(free)
        char *name = string_format("gap: %s%s%s", field_text(gap, cause) ?: "",
                                   cpus ? " on CPU " : "", cpus ?: "");

        put_span(trace, "gap", name, field_number(gap, from_ns), field_number(gap, to_ns));
}

static void put_ending(struct trace *trace, const struct source *source)
{
        struct json_writer *json = &trace->json;

        FIELD_FOREACH(mark, source->run, marks)
                if (source_overlaps(source, field_number(mark, from_ns),
                                    field_number(mark, time_ns)))
                        put_mark(trace, mark);
        FIELD_FOREACH(gap, source->run, gaps)
                if (source_overlaps(source, field_number(gap, from_ns), field_number(gap, to_ns)))
                        put_gap(trace, gap);

        /* It gives each counter's last point its width. */
        record_begin(trace, "i", "end", SESSION_PID, source->to_ns);
        record_end(trace);
        json_end_array(json);

        json_put_string(json, "displayTimeUnit", "ms");
        json_begin_object(json, "metadata");
        json_put_time(json, "started_at", source->started_at_us);
        json_put_json(json, "provenance", object_text(field(source->run, provenance)));
        json_put_json(json, "export", object_text(source->export));
        json_end_object(json);
        record_end(trace);
}

int trace_export(struct export *export, struct error *err)
{
        struct source *source = &export->source;
        struct trace trace = { export, .json.out = &trace.text, .cgroup_pids = object_new(),
                               .last_cgroups = object_new() };

        source->with_cgroups = true;
        for (size_t i = 0; span_entry(source->run, i).event; i++)
                allocated(ARRAY_APPEND(trace.tracks, trace.n_tracks))->name =
                        track_name(source->run, i);

        json_begin_object(&trace.json, NULL);
        json_begin_array(&trace.json, "traceEvents");
        put_names(&trace, source);
        int r = source_intervals(source, source->options->step_ns, !source->options->sum_cpus,
                                 on_interval, &trace, err);

        for (size_t i = 0; i < trace.n_tracks; i++)
                track_end_stretch(&trace, &trace.tracks[i]);
        put_ending(&trace, source);
        if (r == 0)
                r = destination_drain(&export->destination, &trace.text, err);

        for (size_t i = 0; i < trace.n_tracks; i++)
                free(trace.tracks[i].name);
        free(trace.tracks);
        json_unref(trace.cgroup_pids);
        json_unref(trace.last_cgroups);
        buffer_clear(&trace.text);
        return r;
}
