#include "client/pmuctl/render/render.h"

static void print_outsiders(FILE *out, const struct rpc_status *status)
{
        CLEANUP(table_clear) struct table table = { 0 };

        if (field_length(status, outsiders) == 0)
                return;

        FIELD_FOREACH(outsider, status, outsiders) {
                table_row(&table);
                table_right(&table, "PID", figure("%" PRIu64, field_number(outsider, pid)).text);
                table_right(&table, "UID", figure("%" PRIu64, field_number(outsider, uid)).text);
                table_right(&table, "COUNTERS",
                            format_count(field_number(outsider, counters)).text);
                table_left(&table, "PROGRAM", field_text(outsider, name));
        }
        fputs("\nHolding counters outside pmud:\n", out);
        table_print(&table, out);
}

static struct figure format_many(const struct json_integer *count, const char *noun)
{
        uint64_t n = json_number(count);

        return figure("%s %s%s", count ? format_count(n).text : UNKNOWN, noun, plural(n));
}

static void add_store(struct table *table, const struct rpc_store_health *store)
{
        table_pair_format(
                table, "Store", "%s, %s in %s", format_many(field(store, sessions), "session").text,
                format_bytes(field_number(store, file_bytes)).text, field_text(store, path) ?: "");
        if (!field_flag(store, healthy))
                table_pair_format(table, "", "FAILING: %s; %s waits in memory%s",
                                  field_text(store, problem) ?: "",
                                  format_bytes(field_number(store, backlog_bytes)).text,
                                  field_flag(store, exhausted) ? ", which is the limit" : "");
}

static void print_health(FILE *out, const struct rpc_status *status)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const struct rpc_cost *cost = field(status, cost);

        table_pair_format(&table, "Daemon", "pmud %s, pid %" PRIu64 ", up %s, %s",
                          field_text(status, version) ?: "", field_number(status, pid),
                          format_duration(field_number(status, uptime_ns)).text,
                          format_many(field(status, connections), "connection").text);
        if (field_is(field(status, helper), state, "dead"))
                table_pair(&table, "", "FAILING: its helper has died, so no run can start");
        add_store(&table, field(status, store));
        table_pair_format(&table, "Cost", "%s of CPU, %s of memory, %s, %s",
                          format_duration(field_number(cost, cpu_ns)).text,
                          field(cost, memory_bytes)
                                  ? format_bytes(field_number(cost, memory_bytes)).text
                                  : UNKNOWN,
                          format_many(field(cost, descriptors), "descriptor").text,
                          format_many(field(cost, counters), "counter").text);
        if (field_number(cost, drains) > 0)
                table_pair_format(&table, "Drains", "%s, %s missed, at most %s late",
                                  format_count(field_number(cost, drains)).text,
                                  format_count(field_number(cost, missed_drains)).text,
                                  format_duration(field_number(cost, max_drain_delay_ns)).text);
        table_print_section(&table, out);
}

void status_print(FILE *out, const struct rpc_status *status)
{
        fputs(field_length(status, running) > 0 ? "Running:\n" : "No session is running.\n", out);
        holders_print(out, field(status, running));
        if (field_length(status, queue) > 0)
                fputs("\nWaiting, in this order:\n", out);
        holders_print(out, field(status, queue));
        print_outsiders(out, status);
        print_health(out, status);
}
