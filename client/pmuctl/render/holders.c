#include "client/pmuctl/render/render.h"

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

void holders_print(FILE *out, JSON_ARRAY(struct rpc_holder) holders)
{
        CLEANUP(table_clear) struct table table = { 0 };

        JSON_FOREACH(holder, holders) {
                CLEANUP(free)
                char *owner = describe_owner(field_text(holder, user), field_number(holder, uid));
                CLEANUP(free) char *events = describe_list(field(holder, events), ",");
                CLEANUP(free)
                char *subject =
                        describe_subject(field(holder, target), field_text(holder, command), false);

                table_row(&table);
                table_right(&table, "SESSION", format_id(field(holder, session), UNKNOWN).text);
                table_clipped(&table, "NAME", 24, field_text(holder, name));
                table_left(&table, "OWNER", owner);
                table_right(&table, "PID", format_id(field(holder, pid), "").text);
                table_left(&table, "CLAIM", field_text(holder, claim));
                table_left(&table, "STATE", field_text(holder, state));
                table_right(&table, "FOR", format_distance(field_text(holder, since), 1).text);
                table_right(&table, "LEFT", format_distance(field_text(holder, deadline), -1).text);
                table_clipped(&table, "EVENTS", 28, events);
                table_clipped(&table, "TARGET", 40, subject);
        }
        table_print(&table, out);
}
