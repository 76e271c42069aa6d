#include "client/pmuctl/measure/measurement.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/spread.h"
#include "client/pmuctl/render/counts.h"
#include "proto/limits.h"
#include "proto/wrapper.h"

enum {
        /* pmud may see a program's exit a moment before it sees the program hang up. */
        END_PATIENCE_MS = 1000,
        /* Even with the longest names, so many fit into one request. */
        BATCH_COUNTS = 200,
};

/* The regions of all the sessions, with a count for each event that any of them has. */
struct gathering {
        JSON_ARRAY(struct rpc_region_count_report) events;
        /* From a tid to the params of session.add_regions, and from "TID NAME" to one of their
         * regions. */
        struct json_object *threads;
        struct json_object *regions;
        JSON_ARRAY(struct json_integer) emptied;
};

static void gathering_clear_cleanup(struct gathering *gathering)
{
        json_unref(gathering->events);
        json_unref(gathering->threads);
        json_unref(gathering->regions);
        json_unref(gathering->emptied);
}

static struct rpc_region_count_report *uncounted_new(const void *like)
{
        const struct rpc_region_count_report *event = like;
        struct rpc_region_count_report *count = object_new();

        field_copy(count, event, name);
        field_copy(count, event, unit);
        field_copy(count, event, scale);
        field_set_number(count, calls, 0);
        field_set_number(count, units, 0);
        return count;
}

/* A session may count one event twice, and then both get a place. */
static size_t place_event(struct gathering *gathering, const struct rpc_region *region,
                          size_t index)
{
        const struct rpc_region_count *count = field_item(region, events, index);
        size_t n_before = 0;

        for (size_t i = 0; i < index; i++)
                n_before += field_is(field_item(region, events, i), name, field_text(count, name));
        JSON_FOREACH(event, gathering->events)
                if (field_is(event, name, field_text(count, name)) && n_before-- == 0)
                        return event_index;

        json_append(gathering->events, uncounted_new(count));
        return json_length(gathering->events) - 1;
}

static void fill_events(const struct gathering *gathering, struct rpc_region_report *sum)
{
        (void)field_array(sum, events);
        for (size_t i = field_length(sum, events); i < json_length(gathering->events); i++)
                field_append(sum, events, uncounted_new(json_item(gathering->events, i)));
}

static struct rpc_region_report *find_sum(struct gathering *gathering,
                                          const struct rpc_region *region)
{
        struct figure tid = figure("%" PRIu64, field_number(region, tid));
        CLEANUP(free) char *key = string_format("%s %s", tid.text, field_text(region, name));
        struct rpc_params *thread = map_need(gathering->threads, tid.text, json_type_object);
        struct rpc_region_report *sum = map_need(gathering->regions, key, json_type_object);

        if (!field(sum, name)) {
                field_copy(thread, region, tid);
                field_copy(thread, region, thread);
                field_copy(sum, region, name);
                field_append(thread, regions, json_ref(sum));
        }
        return sum;
}

#define ADD(sum, part, key)                                                                        \
        field_set_number(sum, key, add_saturating(field_number(sum, key), field_number(part, key)))

/* A thread that opens one session after another can have the same region in each. */
static void add_region(struct gathering *gathering, const struct rpc_region *region)
{
        struct rpc_region_report *sum = find_sum(gathering, region);

        ADD(sum, region, calls);
        ADD(sum, region, units);
        FIELD_FOREACH(count, region, events) {
                size_t place = place_event(gathering, region, count_index);

                fill_events(gathering, sum);
                struct rpc_region_count_report *total = field_item(sum, events, place);
                if (field(count, count))
                        ADD(total, count, count);
                ADD(total, count, calls);
                ADD(total, count, units);
                field_set_text(total, quality,
                               quality_worse(field_text(total, quality) ?: "exact",
                                             field_text(count, quality)));
        }
}

static int gather(struct cli *cli, struct gathering *gathering,
                  const struct rpc_session_summary *session, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(session);
        CLEANUP_JSON struct rpc_session_detail *detail = NULL;

        if (!field_is(session, state, "stopped")) {
                field_set_number(params, timeout_ms, END_PATIENCE_MS);
                cli_call(cli, RPC(session.wait, params, NULL), err);
                field_remove(params, timeout_ms);
        }

        int r = cli_call(cli, RPC(session.get, params, &detail), err);
        if (r < 0 || !field_is(detail, state, "stopped"))
                return r;

        FIELD_FOREACH(region, detail, regions)
                add_region(gathering, region);
        if (field_length(detail, regions) > 0 && field_length(detail, marks) == 0)
                json_append(gathering->emptied, json_ref(field(detail, session)));
        return 0;
}

static int store_thread(struct cli *cli, const struct gathering *gathering,
                        const struct rpc_result *run, const struct rpc_params *thread,
                        struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(run);
        size_t batch = MAX(BATCH_COUNTS / (json_length(gathering->events) + 1), 1);
        int r = 0;

        field_copy(params, thread, tid);
        field_copy(params, thread, thread);
        FIELD_FOREACH(region, thread, regions) {
                fill_events(gathering, region);
                field_append(params, regions, json_ref(region));
                if (field_length(params, regions) < batch &&
                    region_index + 1 < field_length(thread, regions))
                        continue;

                r = cli_call(cli, RPC(session.add_regions, params, NULL), err);
                if (r < 0)
                        return r;
                field_remove(params, regions);
        }
        return r;
}

static int adopt(struct cli *cli, const struct rpc_result *run, bool moves, struct error *err)
{
        CLEANUP(gathering_clear)
        struct gathering gathering = { array_new(), object_new(), object_new(), array_new() };
        CLEANUP_JSON struct rpc_params *query = object_new();
        CLEANUP_JSON struct rpc_session_list *found = NULL;
        const char *started_at = field_text(run, started_at);

        map_set(field_object(query, labels), WRAPPER_LABEL,
                json_new_text(figure("%" PRIu64, field_number(run, session)).text));
        field_set_number(query, uid, geteuid());
        field_set_text(query, since, started_at);
        int r = cli_call_all(cli, RPC(session.list, query, &found),
                             KEY_OF(struct rpc_session_list, sessions), SIZE_MAX, err);

        for (size_t i = field_length(found, sessions); r == 0 && i-- > 0;) {
                const struct rpc_session_summary *session = field_item(found, sessions, i);

                if (strcmp(field_text(session, created_at) ?: "", started_at ?: "") >= 0)
                        r = gather(cli, &gathering, session, err);
        }

        json_object_object_foreach(gathering.threads, tid, thread)
                if (r == 0 && tid)
                        r = store_thread(cli, &gathering, run, (void *)thread, err);

        JSON_FOREACH(session, gathering.emptied)
                if (r == 0 && moves)
                        r = run_call(cli, json_number(session), 0, RPC(session.delete, NULL, NULL),
                                     err);
        return r;
}

void regions_adopt(struct cli *cli, const struct rpc_result *run, bool moves)
{
        struct error err = { 0 };

        if (adopt(cli, run, moves, &err) < 0)
                cli_note("the program's regions stay in its own session: %s", err.message);
}
