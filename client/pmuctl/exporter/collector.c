#include "client/pmuctl/exporter/exporter.h"

#include <ctype.h>
#include <math.h>

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/exporter/exposition.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/text/format.h"
#include "proto/limits.h"
#include "proto/timestamp.h"

/* Well within the 10 s that Prometheus waits by default. */
#define SCRAPE_PATIENCE_NS (3 * NS_PER_S)
#define TOTALS_LIFE_NS (3600 * NS_PER_S)

/* What an always-on session has counted, over all its runs. */
struct session_totals {
        struct {
                /* Of the run that was last seen. */
                struct json_integer *session, *run, *seen_ns;
                /* How far that run had come, and for how much of that it had counted. */
                struct json_integer *elapsed_ns, *counting_ns;
                struct json_text *started_at;
                /* From a series to its value in that run, and to its sum over those before. */
                struct json_object *current, *earlier;
        } keys;
};

struct scrape {
        struct collector *collector;
        uint64_t deadline_ns;
        struct exposition page;
};

void collector_clear(struct collector *collector)
{
        json_unref(steal(collector->by_session));
}

static int call(struct scrape *scrape, struct rpc_call rpc, struct error *err)
{
        return cli_call_until(scrape->collector->cli, rpc, scrape->deadline_ns, err);
}

static void add_health(struct exposition *page, const struct rpc_status *status)
{

        CLEANUP(free) char *version = labels_with("", "version", field_text(status, version));
        const struct rpc_store_health *store = field(status, store);
        const struct rpc_helper_health *helper = field(status, helper);
        const struct rpc_cost *cost = field(status, cost);

        exposition_add(page, FAMILY_UPTIME, "", field_real(status, uptime_ns) / NS_PER_S);
        exposition_add(page, FAMILY_CONNECTIONS, "", field_real(status, connections));
        exposition_add(page, FAMILY_CPU, "", field_real(cost, cpu_ns) / NS_PER_S);
        exposition_add(page, FAMILY_MEMORY, "", field_real(cost, memory_bytes));
        exposition_add(page, FAMILY_DESCRIPTORS, "", field_real(cost, descriptors));
        exposition_add(page, FAMILY_COUNTERS, "", field_real(cost, counters));
        exposition_add(page, FAMILY_DRAINS, "", field_real(cost, drains));
        exposition_add(page, FAMILY_MISSED_DRAINS, "", field_real(cost, missed_drains));
        exposition_add(page, FAMILY_DRAIN_DELAY, "",
                       field_real(cost, max_drain_delay_ns) / NS_PER_S);
        exposition_add(page, FAMILY_STORE_SIZE, "", field_real(store, file_bytes));
        exposition_add(page, FAMILY_STORE_BACKLOG, "", field_real(store, backlog_bytes));
        exposition_add(page, FAMILY_STORE_SESSIONS, "", field_real(store, sessions));
        exposition_add(page, FAMILY_BUILD, version, 1);
        exposition_add(page, FAMILY_RUNS, "", (double)field_length(status, running));
        exposition_add(page, FAMILY_QUEUED, "", (double)field_length(status, queue));
        exposition_add(page, FAMILY_STORE_HEALTHY, "", field_flag(store, healthy));
        exposition_add(page, FAMILY_STORE_EXHAUSTED, "", field_flag(store, exhausted));
        if (!field_is(helper, state, "none"))
                exposition_add(page, FAMILY_HELPER_UP, "", field_is(helper, state, "alive"));
}

/* Enters what the current run has counted, and gives the sum over all runs. NAN stays NAN. */
static double totals_update(struct session_totals *totals, const char *counter, double value)
{
        struct json_object *current = field_object(totals, current);

        if (isnan(value))
                return NAN;

        /* What was stored of an interrupted run may be less than what was seen of it. */
        value = fmax(value, json_real(map_get(current, counter)));
        map_set(current, counter, json_new_real(value));
        return value + fmax(json_real(map_get(field(totals, earlier), counter)), 0);
}

static void totals_end_run(struct session_totals *totals)
{
        struct json_object *earlier = field_object(totals, earlier);

        json_object_object_foreach(field_object(totals, current), counter, value)
                map_set(earlier, counter,
                        json_new_real(json_object_get_double(value) +
                                      fmax(json_real(map_get(earlier, counter)), 0)));
        field_set(totals, current, NULL);
        field_set(totals, elapsed_ns, NULL);
        field_set(totals, counting_ns, NULL);
}

/* part is one CPU's count, or the event itself if it has none. */
static void add_count(struct exposition *page, struct session_totals *totals, const char *of_event,
                      const struct rpc_event_count *event, union count part)
{
        bool is_clock = event_is_clock(event);
        struct figure cpu = figure("%" PRIu64, field_number(part.cpu, cpu));
        CLEANUP(free)
        char *of_cpu = labels_with(of_event, "cpu", part.event == event ? NULL : cpu.text);
        CLEANUP(free)
        char *with_unit =
                labels_with(of_cpu, "unit", is_clock ? "seconds" : field_text(event, unit));
        CLEANUP(free)
        char *with_quality = labels_with(of_cpu, "quality", field_text(part.cpu, quality));
        double value = field_real(part.cpu, count) * field_real(event, scale);

        exposition_add(page, FAMILY_EVENT, with_unit,
                       totals_update(totals, with_unit, value) / (is_clock ? NS_PER_S : 1));
        exposition_add(page, FAMILY_EVENT_QUALITY, with_quality, 1);
}

static void add_time(struct exposition *page, struct session_totals *totals, enum family family,
                     const char *labels, double time_ns)
{
        CLEANUP(free) char *counter = string_format("%d %s", family, labels);

        exposition_add(page, family, labels, totals_update(totals, counter, time_ns) / NS_PER_S);
}

/* A long run forgets its oldest gaps, so only the time since the last scrape is looked at. */
static double counting_time_ns(struct session_totals *totals, const struct rpc_result *result)
{
        uint64_t from_ns = field_number(totals, elapsed_ns);
        uint64_t to_ns = MAX(field_number(result, elapsed_ns), from_ns);
        uint64_t added_ns = to_ns - from_ns;

        FIELD_FOREACH(gap, result, gaps)
                if (field_is(gap, cause, "paused") && field_number(gap, to_ns) > from_ns)
                        added_ns -= MIN(added_ns, field_number(gap, to_ns) -
                                                          MAX(field_number(gap, from_ns), from_ns));

        field_set_number(totals, elapsed_ns, to_ns);
        field_set_number(totals, counting_ns, field_number(totals, counting_ns) + added_ns);
        return field_real(totals, counting_ns);
}

static void add_events(struct exposition *page, struct session_totals *totals,
                       const char *of_session, const struct rpc_result *result)
{
        CLEANUP_JSON struct json_object *seen = object_new();

        add_time(page, totals, FAMILY_SESSION_COUNTING, of_session,
                 counting_time_ns(totals, result));
        FIELD_FOREACH(event, result, events) {
                CLEANUP(free)
                char *labels = labels_with(of_session, "event", field_text(event, name));

                /* An event may be asked for twice, but a series must not appear twice. */
                if (map_get(seen, labels))
                        continue;
                map_set(seen, labels, json_new_flag(true));

                FIELD_FOREACH(part, event, cpus)
                        add_count(page, totals, labels, event, part);
                if (field_length(event, cpus) == 0)
                        add_count(page, totals, labels, event, event);
                exposition_add(page, FAMILY_EVENT_COVERAGE, labels, field_real(event, coverage));
                add_time(page, totals, FAMILY_EVENT_ENABLED, labels, field_real(event, enabled_ns));
                add_time(page, totals, FAMILY_EVENT_RUNNING, labels, field_real(event, running_ns));
        }
}

/* Two events may have one name, and so may two paths that are not UTF-8. */
static void add_cgroup(struct exposition *page, struct json_object *seen, const char *of_session,
                       const struct rpc_cgroup_row *row)
{
        CLEANUP(free) char *of_path = labels_with(of_session, "cgroup", field_text(row, cgroup));
        CLEANUP(free)
        char *of_row =
                labels_with(of_path, "level", figure("%" PRIu64, field_number(row, level)).text);
        bool is_inexact = false;

        FIELD_FOREACH(event, row, events) {
                bool is_clock = event_is_clock(event);
                CLEANUP(free)
                char *of_event = labels_with(of_row, "event", field_text(event, name));
                CLEANUP(free)
                char *labels = labels_with(of_event, "unit",
                                           is_clock ? "seconds" : field_text(event, unit));

                if (map_get(seen, labels))
                        continue;
                map_set(seen, labels, json_new_flag(true));
                exposition_add(page, FAMILY_CGROUP_EVENT, labels,
                               field_real(event, count) * field_real(event, scale) /
                                       (is_clock ? NS_PER_S : 1));
                is_inexact |= field(event, count) && !field_is(event, quality, "exact");
        }
        if (is_inexact)
                exposition_add(page, FAMILY_CGROUP_INEXACT, of_row, 1);
}

/* By level and path, not by count, so that the same ones stay within the limit from scrape to
 * scrape. */
static void add_cgroups(struct scrape *scrape, const char *of_session,
                        const struct rpc_result *result)
{
        CLEANUP_JSON struct json_object *seen = object_new();
        uint64_t room = scrape->collector->max_cgroup_series / (field_length(result, events) + 1);
        uint64_t n_rows = 0;

        for (uint64_t level = 0; level < LIMIT_CGROUP_DEPTH; level++)
                FIELD_FOREACH(row, result, cgroups)
                        if (field_number(row, level) == level && ++n_rows <= room)
                                add_cgroup(&scrape->page, seen, of_session, row);
        exposition_add(&scrape->page, FAMILY_CGROUPS_LEFT_OUT, of_session,
                       field_real(field(result, other_cgroups), left_out) +
                               (double)(n_rows - MIN(room, n_rows)));
}

static bool same_run(const struct session_totals *totals, const struct rpc_result *result)
{
        return field_number(totals, session) == field_number(result, session) &&
               field_number(totals, run) == field_number(result, run);
}

/* The store has what the old run counted after it was last seen, unless it has been deleted. */
static void add_old_run(struct scrape *scrape, struct session_totals *totals, const char *labels)
{
        CLEANUP_JSON struct rpc_params *params = session_params(totals);
        CLEANUP_JSON struct rpc_result *result = NULL;
        struct exposition unshown = { 0 };
        struct error ignored;

        /* In a new database, the same numbers stand for another run. */
        if (call(scrape, RPC(session.read, params, &result), &ignored) == 0 &&
            field_is(result, started_at, field_text(totals, started_at)))
                add_events(&unshown, totals, labels, result);
        free(exposition_finish(&unshown));
        totals_end_run(totals);
}

static int add_session(struct scrape *scrape, const struct rpc_holder *holder, struct error *err)
{
        const char *name = field_text(holder, name) ?: "";
        CLEANUP(free) char *labels = labels_with("", "session", name);
        CLEANUP_JSON struct rpc_params *params = session_params(holder);
        CLEANUP_JSON struct rpc_result *result = NULL;
        int64_t started_us;

        int r = call(scrape, RPC(session.read, params, &result), err);
        exposition_add(&scrape->page, FAMILY_SESSION_UP, labels,
                       field_is(result, state, "running"));
        if (r < 0)
                return r;

        const char *started_at = field_text(result, started_at);
        if (!started_at || timestamp_parse(started_at, &started_us) < 0)
                return 0;

        struct session_totals *totals =
                map_need(scrape->collector->by_session, name, json_type_object);
        if (field(totals, session) &&
            !(same_run(totals, result) && field_is(totals, started_at, started_at)))
                add_old_run(scrape, totals, labels);
        field_set_number(totals, session, field_number(result, session));
        field_set_number(totals, run, field_number(result, run));
        field_set_text(totals, started_at, started_at);
        field_set_number(totals, seen_ns, monotonic_ns());

        exposition_add(&scrape->page, FAMILY_SESSION_START, labels, (double)started_us / 1e6);
        add_events(&scrape->page, totals, labels, result);
        add_cgroups(scrape, labels, result);
        return 0;
}

/* A name has only letters, digits and '_'. Keys that differ in nothing else get more of those. */
static char *label_name(const char *key, const struct json_object *taken)
{
        struct buffer name = { 0 };

        buffer_add_text(&name, "label_");
        for (const char *c = key; *c; c++)
                buffer_add(&name, isascii(*c) && isalnum(*c) ? c : "_", 1);
        while (!name.failed && map_get(taken, name.data))
                buffer_add_text(&name, "_");
        return string_from_buffer(&name);
}

static void add_info(struct exposition *page, const char *of_session,
                     const struct rpc_holder *holder)
{
        const char *cgroup = field_text(field(holder, target), cgroup);
        CLEANUP_JSON struct json_object *named = object_new();
        CLEANUP(free) char *labels = labels_with(of_session, "target", cgroup ? "cgroup" : "cpus");

        map_set(named, cgroup ? "cgroup" : "cpus",
                json_new_text(cgroup ?: field_text(field(holder, target), cpus)));
        if (json_object_is_type(field(holder, labels), json_type_object)) {
                json_object_object_foreach(field(holder, labels), key, value) {
                        CLEANUP(free) char *name = label_name(key, named);

                        map_set(named, name, json_ref(value));
                }
        }
        json_object_object_foreach(named, name, text) {
                CLEANUP(free) char *before = labels;

                labels = labels_with(before, name, json_object_get_string(text));
        }
        exposition_add(page, FAMILY_SESSION_INFO, labels, 1);
}

/* Gives the last error. A reload may briefly list a name twice, which a page must not. */
static int add_sessions(struct scrape *scrape, const struct rpc_status *status, struct error *err)
{
        CLEANUP_JSON struct json_object *by_name = object_new();
        int r = 0;

        FIELD_FOREACH(holder, status, queue)
                if (field_flag(holder, always_on))
                        map_set(by_name, field_text(holder, name) ?: "", json_ref(holder));
        FIELD_FOREACH(holder, status, running)
                if (field_flag(holder, always_on))
                        map_set(by_name, field_text(holder, name) ?: "", json_ref(holder));

        json_object_object_foreach(by_name, name, value) {
                const struct rpc_holder *holder = (void *)value;
                CLEANUP(free) char *labels = labels_with("", "session", name);

                add_info(&scrape->page, labels, holder);
                if (field_is(holder, state, "queued"))
                        exposition_add(&scrape->page, FAMILY_SESSION_UP, labels, 0);
                else
                        r = add_session(scrape, holder, err) ?: r;
        }
        return r;
}

static void add_trigger(struct exposition *page, const struct rpc_trigger_status *status)
{
        CLEANUP(free) char *of_session = labels_with("", "session", field_text(status, always_on));
        CLEANUP(free)
        char *of_name =
                labels_with(of_session, "trigger", field_text(field(status, trigger), name));
        CLEANUP(free)
        char *labels = labels_with(
                of_name, "uid",
                field(status, uid) ? figure("%" PRIu64, field_number(status, uid)).text : NULL);
        const char *at = field_text(field(status, last), at);
        int64_t at_us;

        exposition_add(page, FAMILY_TRIGGER_FIRINGS, labels, field_real(status, firings));
        exposition_add(page, FAMILY_TRIGGER_FAILURES, labels, field_real(status, failures));
        exposition_add(page, FAMILY_TRIGGER_CAPPED, labels, field_real(status, capped_intervals));
        exposition_add(page, FAMILY_TRIGGER_HEALTHY, labels, !field(status, problem));
        exposition_add(page, FAMILY_TRIGGER_RECORDING, labels,
                       field_real(field(status, last), recording));
        if (at && timestamp_parse(at, &at_us) == 0)
                exposition_add(page, FAMILY_TRIGGER_TIME, labels, (double)at_us / 1e6);
}

/* Those that watch always-on sessions. An older daemon does not know the method. */
static int add_triggers(struct scrape *scrape, struct error *err)
{
        CLEANUP_JSON struct rpc_trigger_list *list = NULL;

        int r = call(scrape, RPC(trigger.list, NULL, &list), err);
        FIELD_FOREACH(status, list, triggers)
                if (field(status, always_on))
                        add_trigger(&scrape->page, status);
        return r < 0 && err->kind != ERROR_UNKNOWN_METHOD ? r : 0;
}

static int check_role(struct scrape *scrape, struct error *err)
{
        CLEANUP_JSON struct rpc_properties *properties = NULL;

        int r = call(scrape, RPC(pmu.properties, NULL, &properties), err);
        if (r < 0)
                return r;

        bool is_operator = field_is(properties, role, "operator");
        exposition_add(&scrape->page, FAMILY_OPERATOR, "", is_operator);
        if (is_operator)
                return 0;

        error_hint(err, "Add its user to the group pmu-admin, or to 'operators' in pmud.conf.");
        return error_set(err, ERROR_DENIED, "only an operator sees the always-on sessions");
}

static void forget_old_totals(struct json_object *by_session)
{
        json_object_object_foreach(by_session, name, totals)
                if (monotonic_ns() - field_number((struct session_totals *)totals, seen_ns) >
                    TOTALS_LIFE_NS)
                        json_object_object_del(by_session, name);
}

int collector_collect(struct collector *collector, char **ret, struct error *err)
{
        struct scrape scrape = { collector, monotonic_ns() + SCRAPE_PATIENCE_NS };
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_status *status = NULL;

        if (!collector->by_session)
                collector->by_session = object_new();

        field_set_flag(params, outsiders, false);
        int r = call(&scrape, RPC(pmu.status, params, &status), err);
        exposition_add(&scrape.page, FAMILY_UP, "", r == 0);
        if (r == 0) {
                add_health(&scrape.page, status);
                r = check_role(&scrape, err);
        }
        if (r == 0)
                r = add_sessions(&scrape, status, err);
        if (r == 0)
                r = add_triggers(&scrape, err);

        /* A connection for each scrape never finds out too late that the daemon was restarted. */
        cli_disconnect(collector->cli);
        forget_old_totals(collector->by_session);
        *ret = exposition_finish(&scrape.page);
        return r;
}
