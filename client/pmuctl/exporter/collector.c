#include "client/pmuctl/exporter/collector.h"

#include <inttypes.h>
#include <math.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/exporter/exposition.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/text/format.h"
#include "proto/timestamp.h"

/* Well within the 10 s that Prometheus waits by default. */
#define SCRAPE_PATIENCE_NS (3 * NS_PER_S)
#define TOTALS_LIFE_NS (3600 * NS_PER_S)

/*
 * A totals has the `session`, `run` and `started_at` that it last saw, `seen_ns`, and two tables
 * from a counter to its value: `current` for that run, and `earlier` for the sum of those before.
 */

struct scrape {
        struct collector *collector;
        uint64_t deadline_ns;
        struct exposition page;
};

void collector_clear(struct collector *collector)
{
        json_object_put(steal(collector->by_session));
}

static int call(struct scrape *scrape, const char *method, struct json_object *params,
                struct json_object **ret, struct error *err)
{
        return cli_call_until(scrape->collector->cli, method, params, scrape->deadline_ns, ret,
                              err);
}

static void add_health(struct exposition *page, const struct json_object *status)
{
        static const struct {
                enum family family;
                const char *section;
                const char *key;
                double per_unit;
        } numbers[] = {
                { FAMILY_UPTIME, NULL, "uptime_ns", NS_PER_S },
                { FAMILY_CONNECTIONS, NULL, "connections", 1 },
                { FAMILY_CPU, "cost", "cpu_ns", NS_PER_S },
                { FAMILY_MEMORY, "cost", "memory_bytes", 1 },
                { FAMILY_DESCRIPTORS, "cost", "descriptors", 1 },
                { FAMILY_COUNTERS, "cost", "counters", 1 },
                { FAMILY_DRAINS, "cost", "drains", 1 },
                { FAMILY_MISSED_DRAINS, "cost", "missed_drains", 1 },
                { FAMILY_DRAIN_DELAY, "cost", "max_drain_delay_ns", NS_PER_S },
                { FAMILY_STORE_SIZE, "store", "file_bytes", 1 },
                { FAMILY_STORE_BACKLOG, "store", "backlog_bytes", 1 },
                { FAMILY_STORE_SESSIONS, "store", "sessions", 1 },
        };
        CLEANUP(free) char *version = labels_with("", "version", field_text(status, "version"));
        const struct json_object *store = field(status, "store"), *helper = field(status, "helper");

        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
                const char *section = numbers[i].section;
                double value =
                        field_real(section ? field(status, section) : status, numbers[i].key);

                exposition_add(page, numbers[i].family, "", value / numbers[i].per_unit);
        }
        exposition_add(page, FAMILY_BUILD, version, 1);
        exposition_add(page, FAMILY_RUNS, "", (double)field_length(status, "running"));
        exposition_add(page, FAMILY_QUEUED, "", (double)field_length(status, "queue"));
        exposition_add(page, FAMILY_STORE_HEALTHY, "", field_flag(store, "healthy"));
        exposition_add(page, FAMILY_STORE_EXHAUSTED, "", field_flag(store, "exhausted"));
        if (!field_is(helper, "state", "none"))
                exposition_add(page, FAMILY_HELPER_UP, "", field_is(helper, "state", "alive"));
}

/* Enters what the current run has counted, and gives the sum over all runs. NAN stays NAN. */
static double totals_update(struct json_object *totals, const char *counter, double value)
{
        struct json_object *current = field_object(totals, "current");

        if (isnan(value))
                return NAN;

        /* What was stored of an interrupted run may be less than what was seen of it. */
        value = fmax(value, field_real(current, counter));
        field_set_real(current, counter, value);
        return value + fmax(field_real(field(totals, "earlier"), counter), 0);
}

static void totals_end_run(struct json_object *totals)
{
        struct json_object *earlier = field_object(totals, "earlier");

        json_object_object_foreach(field_object(totals, "current"), counter, value)
                field_set_real(earlier, counter,
                               json_object_get_double(value) +
                                       fmax(field_real(earlier, counter), 0));
        field_set(totals, "current", NULL);
}

/* part is one CPU's count, or the event itself if it has none. */
static void add_count(struct exposition *page, struct json_object *totals, const char *of_event,
                      const struct json_object *event, const struct json_object *part)
{
        bool is_clock = event_is_clock(event);
        struct figure cpu = figure("%" PRIu64, field_number(part, "cpu"));
        CLEANUP(free) char *of_cpu = labels_with(of_event, "cpu", part == event ? NULL : cpu.text);
        CLEANUP(free)
        char *with_unit =
                labels_with(of_cpu, "unit", is_clock ? "seconds" : field_text(event, "unit"));
        CLEANUP(free)
        char *with_quality = labels_with(of_cpu, "quality", field_text(part, "quality"));
        double value = field_real(part, "count") * field_real(event, "scale");

        exposition_add(page, FAMILY_EVENT, with_unit,
                       totals_update(totals, with_unit, value) / (is_clock ? NS_PER_S : 1));
        exposition_add(page, FAMILY_EVENT_QUALITY, with_quality, 1);
}

static void add_events(struct exposition *page, struct json_object *totals, const char *of_session,
                       const struct json_object *result)
{
        CLEANUP_JSON struct json_object *seen = object_new();

        FIELD_FOREACH(event, result, "events") {
                CLEANUP(free)
                char *labels = labels_with(of_session, "event", field_text(event, "name"));
                CLEANUP(free) char *running = string_format("running %s", labels);

                /* An event may be asked for twice, but a series must not appear twice. */
                if (field(seen, labels))
                        continue;
                field_set_flag(seen, labels, true);

                FIELD_FOREACH(part, event, "cpus")
                        add_count(page, totals, labels, event, part);
                if (field_length(event, "cpus") == 0)
                        add_count(page, totals, labels, event, event);
                exposition_add(page, FAMILY_EVENT_COVERAGE, labels, field_real(event, "coverage"));
                exposition_add(page, FAMILY_EVENT_RUNNING, labels,
                               totals_update(totals, running, field_real(event, "running_ns")) /
                                       NS_PER_S);
        }
}

static bool same_run(const struct json_object *totals, const struct json_object *result)
{
        return field_number(totals, "session") == field_number(result, "session") &&
               field_number(totals, "run") == field_number(result, "run");
}

/* The store has what the old run counted after it was last seen, unless it has been deleted. */
static void add_old_run(struct scrape *scrape, struct json_object *totals, const char *labels)
{
        CLEANUP_JSON struct json_object *params = session_params(totals);
        CLEANUP_JSON struct json_object *result = NULL;
        struct exposition unshown = { 0 };
        struct error ignored;

        /* In a new database, the same numbers stand for another run. */
        if (call(scrape, "session.read", params, &result, &ignored) == 0 &&
            field_is(result, "started_at", field_text(totals, "started_at")))
                add_events(&unshown, totals, labels, result);
        free(exposition_finish(&unshown));
        totals_end_run(totals);
}

static int add_session(struct scrape *scrape, const struct json_object *holder, struct error *err)
{
        const char *name = field_text(holder, "name") ?: "";
        CLEANUP(free) char *labels = labels_with("", "session", name);
        CLEANUP_JSON struct json_object *params = session_params(holder);
        CLEANUP_JSON struct json_object *result = NULL;
        int64_t started_us;

        int r = call(scrape, "session.read", params, &result, err);
        exposition_add(&scrape->page, FAMILY_SESSION_UP, labels,
                       field_is(result, "state", "running"));
        if (r < 0)
                return r;

        const char *started_at = field_text(result, "started_at");
        if (!started_at || timestamp_parse(started_at, &started_us) < 0)
                return 0;

        struct json_object *totals = field_object(scrape->collector->by_session, name);
        if (field(totals, "session") &&
            !(same_run(totals, result) && field_is(totals, "started_at", started_at)))
                add_old_run(scrape, totals, labels);
        field_set_number(totals, "session", field_number(result, "session"));
        field_set_number(totals, "run", field_number(result, "run"));
        field_set_text(totals, "started_at", started_at);
        field_set_number(totals, "seen_ns", monotonic_ns());

        exposition_add(&scrape->page, FAMILY_SESSION_START, labels, (double)started_us / 1e6);
        add_events(&scrape->page, totals, labels, result);
        return 0;
}

/* Gives the last error. A reload may briefly list a name twice, which a page must not. */
static int add_sessions(struct scrape *scrape, const struct json_object *status, struct error *err)
{
        CLEANUP_JSON struct json_object *by_name = object_new();
        int r = 0;

        FIELD_FOREACH(holder, status, "queue")
                if (field_flag(holder, "always_on"))
                        field_set(by_name, field_text(holder, "name") ?: "",
                                  json_object_get(holder));
        FIELD_FOREACH(holder, status, "running")
                if (field_flag(holder, "always_on"))
                        field_set(by_name, field_text(holder, "name") ?: "",
                                  json_object_get(holder));

        json_object_object_foreach(by_name, name, holder) {
                CLEANUP(free) char *labels = labels_with("", "session", name);

                if (field_is(holder, "state", "queued"))
                        exposition_add(&scrape->page, FAMILY_SESSION_UP, labels, 0);
                else
                        r = add_session(scrape, holder, err) ?: r;
        }
        return r;
}

static int check_role(struct scrape *scrape, struct error *err)
{
        CLEANUP_JSON struct json_object *properties = NULL;

        int r = call(scrape, "pmu.properties", NULL, &properties, err);
        if (r < 0)
                return r;

        bool is_operator = field_is(properties, "role", "operator");
        exposition_add(&scrape->page, FAMILY_OPERATOR, "", is_operator);
        if (is_operator)
                return 0;

        error_hint(err, "Add its user to the group pmu-admin, or to 'operators' in pmud.conf.");
        return error_set(err, ERROR_DENIED, "only an operator sees the always-on sessions");
}

static void forget_old_totals(struct json_object *by_session)
{
        json_object_object_foreach(by_session, name, totals)
                if (monotonic_ns() - field_number(totals, "seen_ns") > TOTALS_LIFE_NS)
                        json_object_object_del(by_session, name);
}

int collector_collect(struct collector *collector, char **ret, struct error *err)
{
        struct scrape scrape = { collector, monotonic_ns() + SCRAPE_PATIENCE_NS };
        CLEANUP_JSON struct json_object *params = object_new();
        CLEANUP_JSON struct json_object *status = NULL;

        if (!collector->by_session)
                collector->by_session = object_new();

        field_set_flag(params, "outsiders", false);
        int r = call(&scrape, "pmu.status", params, &status, err);
        exposition_add(&scrape.page, FAMILY_UP, "", r == 0);
        if (r == 0) {
                add_health(&scrape.page, status);
                r = check_role(&scrape, err);
        }
        if (r == 0)
                r = add_sessions(&scrape, status, err);

        /* A connection for each scrape never finds out too late that the daemon was restarted. */
        cli_disconnect(collector->cli);
        forget_old_totals(collector->by_session);
        *ret = exposition_finish(&scrape.page);
        return r;
}
