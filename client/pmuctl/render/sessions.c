#include "client/pmuctl/render/render.h"

enum {
        MAX_RUNS_SHOWN = 20,
};

/* How a run ended says more than that it has. */
static void add_run_cells(struct table *table, const char *started_at,
                          const struct json_integer *elapsed_ns, const char *ending,
                          const char *state)
{
        table_left(table, "STARTED", format_time(started_at).text);
        table_right(table, "RAN FOR",
                    elapsed_ns ? format_duration(json_number(elapsed_ns)).text : UNKNOWN);
        table_left(table, "STATE", format_word(ending ?: state).text);
}

void sessions_print(FILE *out, const struct rpc_session_list *list)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(session, list, sessions) {
                CLEANUP(free)
                char *owner = describe_owner(field_text(session, user), field_number(session, uid));
                CLEANUP(free) char *labels = describe_labels(field(session, labels));
                CLEANUP(free)
                char *subject =
                        describe_config(field(session, config), field_text(session, command));

                table_row(&table);
                table_right(&table, "ID", figure("%" PRIu64, field_number(session, session)).text);
                table_clipped(&table, "NAME", 32, field_text(session, name));
                table_left(&table, "OWNER", owner);
                table_right(&table, "RUNS", figure("%" PRIu64, field_number(session, run)).text);
                add_run_cells(&table, field_text(session, started_at), field(session, elapsed_ns),
                              field_text(session, ending), field_text(session, state));
                table_clipped(&table, "LABELS", 32, labels);
                table_clipped(&table, "TARGET", 48, subject);
        }
        table_print(&table, out);
}

void runs_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { 0 };
        size_t n_runs = field_length(detail, runs);

        if (n_runs < 2)
                return;

        for (size_t i = n_runs - MIN(n_runs, MAX_RUNS_SHOWN); i < n_runs; i++) {
                const struct rpc_run *run = field_item(detail, runs, i);

                table_row(&table);
                table_format(&table, n_runs > MAX_RUNS_SHOWN ? "LATEST RUNS" : "RUN",
                             "%" PRIu64 ".%" PRIu64, field_number(detail, session),
                             field_number(run, run));
                add_run_cells(&table, field_text(run, started_at), field(run, elapsed_ns),
                              field_text(run, ending), "running");
        }
        table_print_section(&table, out);
}

static void add_encoding(struct buffer *text, const struct rpc_encoding *encoding)
{
        const char *extras[] = { field_text(encoding, config1), field_text(encoding, config2) };

        buffer_add_format(text, "%s/config=%s", field_text(encoding, pmu) ?: "",
                          field_text(encoding, config) ?: "");
        for (size_t i = 0; i < ARRAY_SIZE(extras); i++)
                if (extras[i] && strtoull(extras[i], NULL, 16) != 0)
                        buffer_add_format(text, ",config%zu=%s", i + 1, extras[i]);
        buffer_add_text(text, "/");
}

static void add_encodings(struct table *table, const struct rpc_provenance *provenance)
{
        const char *key = "Events";

        FIELD_FOREACH(encoding, provenance, encodings) {
                struct buffer text = { 0 };

                buffer_add_format(&text, "%s = ", field_text(encoding, name) ?: "");
                add_encoding(&text, json_base(encoding));

                CLEANUP(free) char *line = string_from_buffer(&text);
                table_pair(table, key, line);
                key = "";
        }
}

void provenance_print(FILE *out, const struct rpc_session_detail *detail)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct rpc_provenance *provenance = field(detail, provenance);
        const struct rpc_config *config = field(detail, config);
        CLEANUP(free)
        char *owner = describe_owner(field_text(provenance, user), field_number(provenance, uid));
        CLEANUP(free) char *labels = describe_labels(field(detail, labels));
        CLEANUP(free) char *target = describe_target(field(config, target));

        table_pair(&table, "Name", field_text(detail, name));
        table_pair(&table, "Labels", labels[0] ? labels : NULL);
        table_pair(&table, "Owner",
                   field_flag(detail, always_on) ? "pmud.conf (always on)" : owner);
        table_pair(&table, "Started",
                   field(detail, started_at) ? format_time(field_text(detail, started_at)).text
                                             : NULL);
        table_pair(&table, "Command", field_text(provenance, command));
        table_pair(&table, "Target", target);
        table_pair_format(&table, "Settings", "claim %s, fit %s, read every %s ms",
                          field_text(config, claim) ?: UNKNOWN, field_text(config, fit) ?: UNKNOWN,
                          format_count(field_number(config, interval_ms)).text);
        table_pair(&table, "Host", field_text(provenance, host));
        table_pair(&table, "Kernel", field_text(provenance, kernel));
        table_pair(&table, "CPU", field_text(provenance, cpu_model));
        add_encodings(&table, provenance);
        table_print_section(&table, out);
}

static void add_planned(struct table *table, union count planned)
{
        const struct rpc_plan_event *item = planned.plan_event;
        CLEANUP(free) char *quality = quality_describe(item);
        struct buffer text = { 0 };

        FIELD_FOREACH(encoding, item, encodings) {
                buffer_add_text(&text, text.size > 0 ? " " : "");
                add_encoding(&text, json_base(encoding));
        }

        CLEANUP(free) char *encodings = string_from_buffer(&text);
        table_row(table);
        table_left(table, "EVENT", field_text(item, name));
        table_left(table, "MODE", field_text(item, mode) ?: "metric");
        table_left(table, "ENCODING", encodings);
        table_left(table, "EXPECT", quality[0] ? quality : field_text(item, quality));
}

void plan_print(FILE *out, const struct rpc_session_stage *staged)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct rpc_plan *plan = field(staged, plan);

        FIELD_FOREACH(event, plan, events)
                add_planned(&table, event);
        FIELD_FOREACH(metric, plan, metrics)
                add_planned(&table, metric);
        table_print(&table, out);

        if (field_length(plan, holders) > 0) {
                fputs("\nIt would now have to wait for:\n", out);
                holders_print(out, field(plan, holders));
        }
}
