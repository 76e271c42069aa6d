#include "client/pmuctl/render/holders.h"

#include <inttypes.h>

#include "client/pmuctl/render/describe.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"
#include "proto/timestamp.h"

/* The time since a moment, or with sign -1 until it, in whole seconds. Empty for NULL. */
static struct figure format_distance(const char *timestamp, int sign)
{
        int64_t time_us;

        if (!timestamp || timestamp_parse(timestamp, &time_us) < 0)
                return (struct figure){ 0 };

        uint64_t ns = (uint64_t)MAX(sign * (wall_clock_us() - time_us), 0) * NS_PER_US;
        return ns < 120 * NS_PER_S ? figure("%" PRIu64 " s", ns / NS_PER_S) : format_duration(ns);
}

static void add_number(struct table *table, const struct json_integer *number,
                       const char *otherwise)
{
        table_cell(table, number ? figure("%" PRIu64, json_number(number)).text : otherwise);
}

void holders_print(FILE *out, JSON_ARRAY(struct rpc_holder) holders)
{
        CLEANUP(table_clear) struct table table = { 0 };

        table_column(&table, "SESSION", ALIGN_RIGHT);
        table_column(&table, "NAME", ALIGN_LEFT)->max_width = 24;
        table_column(&table, "OWNER", ALIGN_LEFT);
        table_column(&table, "PID", ALIGN_RIGHT);
        table_column(&table, "CLAIM", ALIGN_LEFT);
        table_column(&table, "STATE", ALIGN_LEFT);
        table_column(&table, "FOR", ALIGN_RIGHT);
        table_column(&table, "LEFT", ALIGN_RIGHT);
        table_column(&table, "EVENTS", ALIGN_LEFT)->max_width = 28;
        table_column(&table, "TARGET", ALIGN_LEFT)->max_width = 40;

        JSON_FOREACH(holder, holders) {
                CLEANUP(free)
                char *owner = describe_owner(field_text(holder, user), field_number(holder, uid));
                CLEANUP(free) char *events = describe_list(field(holder, events), ",");
                CLEANUP(free)
                char *subject =
                        describe_subject(field(holder, target), field_text(holder, command), false);

                add_number(&table, field(holder, session), UNKNOWN);
                table_cell(&table, field_text(holder, name));
                table_cell(&table, owner);
                add_number(&table, field(holder, pid), NULL);
                table_cell(&table, field_text(holder, claim));
                table_cell(&table, field_text(holder, state));
                table_cell(&table, format_distance(field_text(holder, since), 1).text);
                table_cell(&table, format_distance(field_text(holder, deadline), -1).text);
                table_cell(&table, events);
                table_cell(&table, subject);
        }
        table_print(&table, out);
}
