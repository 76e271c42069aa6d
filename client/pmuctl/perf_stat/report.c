#include "client/pmuctl/perf_stat/report.h"

#include "client/pmuctl/base/session_id.h"

enum {
        INTERVALS_PER_HEADER = 25,
};

const char *const tool_event_names[] = { "duration_time", "user_time", "system_time" };

/* What is added to a result. Only a command has the last two. */
struct tool_times {
        struct {
                struct json_integer *duration_time, *user_time, *system_time;
        } keys;
};

void perf_report_clear(struct perf_report *report)
{
        json_unref(steal(report->previous));
}

static enum perf_parts parts_of(const struct perf_layout *layout)
{
        if (!layout->per)
                return PARTS_NONE;
        return string_equal(layout->per, "thread") ? PARTS_THREADS : PARTS_CPUS;
}

static void *tool_count_new(struct json_integer *time_ns, const void *model)
{
        struct rpc_event_count *count = object_copy(model);

        field_set(count, count, json_ref(time_ns));
        field_set(count, running_ns, json_ref(time_ns));
        field_set(count, enabled_ns, json_ref(time_ns));
        return count;
}

/* As in perf, only the first CPU or thread has it. */
static struct rpc_event_count *tool_event_new(const char *name, const struct rpc_interval *span)
{
        const struct rpc_event_count *model = field_item(span, events, 0);
        struct json_integer *time_ns = map_get(json_raw(span), name);
        struct rpc_event_count *event = tool_count_new(time_ns, NULL);

        field_set_text(event, name, name);
        field_set_text(event, unit, "ns");
        field_set_real(event, scale, 1);
        FIELD_FOREACH(cpu, model, cpus) {
                if (cpu_index > 0 && !field(cpu, group))
                        break;
                field_append(event, cpus, tool_count_new(cpu_index == 0 ? time_ns : NULL, cpu));
                field_set_number(field_item(event, cpus, cpu_index), cpu_count, 1);
        }
        if (field(model, threads))
                field_append(event, threads,
                             tool_count_new(time_ns, field_item(model, threads, 0)));
        return event;
}

static void add_tool_events(const struct perf_report *report, struct rpc_interval *span)
{
        JSON_ARRAY(struct rpc_event_count) events = array_new();
        const struct tool_event *tool = report->tool_events, *end = tool + report->n_tool_events;

        field_set_number((struct tool_times *)span, duration_time, span_ns(span));
        FIELD_FOREACH(event, span, events) {
                for (; tool < end && tool->index == json_length(events); tool++)
                        json_append(events, tool_event_new(tool->name, span));
                json_append(events, json_ref(event));
        }
        for (; tool < end; tool++)
                json_append(events, tool_event_new(tool->name, span));
        field_set(span, events, events);
}

static void thread_subtract(struct rpc_thread_count *thread, const struct rpc_thread_count *before)
{
#define SUBTRACT(key)                                                                              \
        field_set_number(thread, key,                                                              \
                         field_number(thread, key) -                                               \
                                 MIN(field_number(before, key), field_number(thread, key)))
        if (field(thread, count))
                SUBTRACT(count);
        SUBTRACT(running_ns);
        SUBTRACT(enabled_ns);
}

/* NULL for one that is new. It is mostly at the same index. */
static const struct rpc_thread_count *thread_find(const struct rpc_event_count *event, uint64_t tid,
                                                  size_t index)
{
        for (size_t i = 0, n = field_length(event, threads); i < n; i++)
                if (field_number(field_item(event, threads, (index + i) % n), tid) == tid)
                        return field_item(event, threads, (index + i) % n);
        return NULL;
}

static int threads_interval(struct perf_report *report, const struct measurement *measurement,
                            struct rpc_interval **ret, struct error *err)
{
        CLEANUP_JSON struct rpc_result *previous = steal(report->previous);
        struct json_object *copy = NULL;

        int r = run_call(measurement->cli, measurement->session, 0,
                         RPC(session.read, NULL, &report->previous), err);
        if (r < 0)
                return r;
        if (json_object_deep_copy(json_raw(report->previous), &copy, NULL) < 0)
                exit_no_memory();

        *ret = (struct rpc_interval *)copy;
        field_set_number(*ret, from_ns, field_number(previous, elapsed_ns));
        field_set_number(*ret, time_ns, span_ns(report->previous));
        FIELD_FOREACH(event, *ret, events)
                FIELD_FOREACH(thread, event, threads)
                        thread_subtract(thread,
                                        thread_find(field_item(previous, events, event_index),
                                                    field_number(thread, tid), thread_index));
        return 0;
}

/* A span with rows for cgroups has their lines in place of its own, as with perf's
 * --for-each-cgroup. */
static void print_lines(FILE *out, const struct perf_layout *layout, struct perf_table *table,
                        const char *time)
{
        const struct rpc_interval *span = (const struct rpc_interval *)table->span;

        if (!field(span, cgroups))
                perf_lines_print(out, layout, table, time);
        FIELD_FOREACH(row, span, cgroups) {
                CLEANUP_JSON JSON_ARRAY(struct rpc_interval) spans = array_new();
                CLEANUP(perf_table_clear) struct perf_table own = { 0 };
                struct rpc_interval *part = object_new();
                struct perf_layout of_row = *layout;

                field_copy(part, row, events);
                field_copy(part, row, metrics);
                field_set_number(part, time_ns, span_ns(span));
                json_append(spans, part);
                of_row.cgroup = field_text(row, cgroup);
                perf_table_init(&own, spans, PARTS_NONE);
                perf_lines_print(out, &of_row, &own, time);
        }
}

int perf_report_interval(struct perf_report *report, const struct measurement *measurement,
                         struct rpc_interval *interval, struct error *err)
{
        CLEANUP_JSON JSON_ARRAY(struct rpc_interval) spans = array_new();
        CLEANUP(perf_table_clear) struct perf_table table = { 0 };
        FILE *out = cli_output(measurement->cli);
        struct perf_layout layout = report->layout;

        if (parts_of(&layout) == PARTS_THREADS) {
                int r = threads_interval(report, measurement, &interval, err);
                if (r < 0)
                        return r;
        } else {
                (void)json_ref(interval);
        }
        json_append(spans, interval);
        add_tool_events(report, interval);

        if (report->n_intervals++ % INTERVALS_PER_HEADER == 0 && layout.format == PERF_TEXT)
                perf_lines_print_header(out, &layout);

        uint64_t time_ns = field_number(interval, time_ns);
        perf_table_init(&table, spans, parts_of(&layout));
        print_lines(out, &layout, &table,
                    figure("%" PRIu64 ".%09" PRIu64, time_ns / NS_PER_S, time_ns % NS_PER_S).text);
        return 0;
}

static uint64_t ns_of(struct timeval time)
{
        return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

void perf_report_end_run(struct perf_report *report, const struct measurement *measurement,
                         struct rpc_result *result)
{
        struct rusage usage;

        perf_report_clear(report);
        if (measurement->command_is_target && child_get_usage(&measurement->child, &usage)) {
                field_set_number((struct tool_times *)result, user_time, ns_of(usage.ru_utime));
                field_set_number((struct tool_times *)result, system_time, ns_of(usage.ru_stime));
        }
        add_tool_events(report, (struct rpc_interval *)result);
}

static void print_heading(FILE *out, const struct measurement *measurement, size_t n_runs)
{
        const struct rpc_target *target = field(measurement->config, target);
        const char *cpus = field_text(target, cpus);

        fputs("\n Performance counter stats for ", out);
        if (measurement->command_is_target) {
                for (char *const *word = measurement->command; *word; word++) {
                        CLEANUP(free) char *printable = string_printable(*word);

                        fprintf(out, "%c%s", word == measurement->command ? '\'' : ' ', printable);
                }
        } else if (field(target, pids)) {
                FIELD_FOREACH(pid, target, pids)
                        fprintf(out, "%s%" PRIu64, pid_index > 0 ? "," : "process id '",
                                json_number(pid));
        } else if (field(target, pid)) {
                fprintf(out, "process id '%" PRIu64, field_number(target, pid));
        } else if (field(target, tid)) {
                fprintf(out, "thread id '%" PRIu64, field_number(target, tid));
        } else if (cpus && !string_equal(cpus, "all")) {
                fprintf(out, "'CPU(s) %s", cpus);
        } else {
                fputs("'system wide", out);
        }
        fprintf(out, n_runs > 1 ? "' (%zu runs):\n\n" : "':\n\n", n_runs);
}

static void print_times(FILE *out, const struct perf_table *table)
{
        const struct tool_times *times = (const struct tool_times *)table->span;
        double mean_s = table->elapsed_ns.mean / NS_PER_S;

        if (table->n_runs > 1) {
                double percent = perf_noise_percent(&table->elapsed_ns);
                double error_s = mean_s * percent / 100;
                /* Enough for three digits of the error. */
                int decimals = 2 + (error_s > 0 && error_s <= 1 ? (int)ceil(-log10(error_s)) : 0);

                fprintf(out, " %17.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n", decimals,
                        mean_s, decimals, error_s, percent);
                return;
        }

        fprintf(out, " %17.9f seconds time elapsed\n\n", mean_s);
        if (field(times, user_time))
                fprintf(out, " %17.9f seconds user\n %17.9f seconds sys\n\n\n",
                        field_real(times, user_time) / NS_PER_S,
                        field_real(times, system_time) / NS_PER_S);
}

/* What perf's formats have no place for. */
static void warn(const struct perf_layout *layout, struct cli *cli,
                 JSON_ARRAY(struct rpc_result) runs)
{
        JSON_FOREACH(run, runs) {
                FIELD_FOREACH(event, run, events) {
                        const char *cause = field_text(field_item(run, gaps, 0), cause);
                        const char *flaw = NULL;

                        if (field_is(event, quality, "partial"))
                                flaw = "is incomplete";
                        else if (parts_of(layout) == PARTS_THREADS &&
                                 field_number(event, other_threads) +
                                                 field_number(event, children) >
                                         0)
                                flaw = "has more than its threads' lines add up to";
                        else if (cause && !field(event, count) &&
                                 field_is(event, quality, "not_counted"))
                                flaw = "was not counted";
                        else if (field_number(field(run, other_cgroups), left_out) > 0)
                                flaw = "lacks the lines of some cgroups";
                        FIELD_FOREACH(row, run, cgroups)
                                if (!flaw && field_is(field_item(row, events, event_index), quality,
                                                      "partial"))
                                        flaw = "is incomplete for some cgroup";
                        if (!flaw)
                                continue;

                        cli_warn(cli,
                                 "'%s' %s%s%s; 'pmuctl show %" PRIu64 ".%" PRIu64 "' says more",
                                 field_text(event, name), flaw, cause ? ": " : "",
                                 format_word(cause).text, field_number(run, session),
                                 field_number(run, run));
                        return;
                }
        }
}

void perf_report_totals(const struct perf_report *report, const struct measurement *measurement,
                        JSON_ARRAY(struct rpc_result) runs)
{
        CLEANUP(perf_table_clear) struct perf_table table = { 0 };
        const struct perf_layout *layout = &report->layout;
        FILE *out = cli_output(measurement->cli);
        bool is_summary = measurement->on_interval;

        if (!is_summary || report->summary) {
                perf_table_init(&table, (void *)runs, parts_of(layout));
                if (layout->format == PERF_TEXT)
                        print_heading(out, measurement, table.n_runs);
                print_lines(out, layout, &table,
                            is_summary && layout->format == PERF_CSV && !report->bare_summary
                                    ? "summary"
                                    : NULL);
                if (layout->format == PERF_TEXT && table.n_events > layout->hides_first)
                        fputc('\n', out);
                if (layout->format == PERF_TEXT)
                        print_times(out, &table);
        }
        fflush(out);
        warn(layout, measurement->cli, runs);
}
