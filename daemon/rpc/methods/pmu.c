/* The methods that describe the daemon and its machine. */
#include "daemon/config/json.h"
#include "daemon/events/catalog.h"
#include "daemon/metrics/listing.h"
#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/session_json.h"

enum {
        DEFAULT_EVENTS = 500,
        MAX_EVENTS = 1000,
};

/* schemas/openrpc.json. */
extern const char openrpc_document[];

static const char *const kind_names[] = { "hardware", "software", "cache",
                                          "pmu",      "vendor",   "tracepoint" };

static const struct field no_params[] = { { 0 } };

static int on_discover(struct call *call, json_object *params, struct error *err)
{
        call_reply_json(call, openrpc_document);
        return 0;
}

/* A query that reads sysfs and tries events out. The worker gives it to the method's write_page. */
struct probe {
        struct job job;
        struct call *call;
        const struct machine *machine;
        struct metric_library *metrics;
        uid_t uid;
        enum role role;
        struct catalog_query query;
        char *match;
        unsigned topdown;

        /* Why write_page has given false. */
        struct error error;
};

static void probe_work(struct job *job)
{
        struct probe *probe = CONTAINER_OF(job, struct probe, job);
        struct page_writer *writer = &probe->call->page_writer;

        probe->machine = machine_current(probe->machine);
        writer->write(writer, probe);
}

static void probe_done(struct job *job)
{
        struct probe *probe = CONTAINER_OF(job, struct probe, job);

        call_reply_page(probe->call, call_has_page(probe->call) ? NULL : &probe->error, NULL);
        free(probe->match);
        free(probe);
}

static int on_probe(struct call *call, json_object *params, struct error *err)
{
        CLEANUP(free) struct probe *probe = calloc(1, sizeof(*probe));
        int kind = name_find(kind_names, ARRAY_SIZE(kind_names), field_text(params, "kind"));

        if (!probe || string_set(&probe->match, field_text(params, "match")) < 0)
                return error_no_memory(err);

        probe->job = (struct job){ .work = probe_work, .done = probe_done };
        probe->call = call;
        probe->machine = call->services->machine;
        probe->metrics = call->services->metrics;
        probe->topdown = (unsigned)field_number(params, "topdown", 0);
        probe->uid = call->connection->member.uid;
        probe->role = client_role(call->connection->client);
        probe->query = (struct catalog_query){
                .match = probe->match,
                .in_descriptions = field_flag(params, "descriptions", false),
                .kind = kind < 0 ? NULL : kind_names[kind],
                .for_user = probe->role != ROLE_OPERATOR,
                .cursor = field_cursor(params, "cursor"),
                .limit = params_limit(params, DEFAULT_EVENTS, MAX_EVENTS),
        };
        worker_submit_for(call->services->prober, &steal(probe)->job, call->connection->member.uid);
        return 0;
}

static void write_pmu(struct json_writer *json, const struct machine *machine,
                      const struct pmu *pmu)
{
        struct cpuset cpus;

        json_put_string(json, "name", pmu->name);
        json_put_u64(json, "type", pmu->type);
        json_put_string(json, "kind", pmu_kind_name(pmu->kind));
        cpus_write(json, "cpus", machine_pmu_cpus(machine, pmu, &cpus) >= 0 ? &cpus : NULL);
        json_put_u64_if(json, "programmable_counters", pmu->n_programmable > 0,
                        pmu->n_programmable);
        /* A PMU whose size is known may really have none. */
        json_put_u64_if(json, "fixed_counters", pmu->n_programmable + pmu->n_fixed > 0,
                        pmu->n_fixed);
        json_put_u64_if(json, "programmable_bits", pmu->programmable_bits > 0,
                        pmu->programmable_bits);
        json_put_u64_if(json, "fixed_bits", pmu->fixed_bits > 0, pmu->fixed_bits);
}

static void write_features(struct json_writer *json, const struct machine *machine)
{
        struct features features;

        features_probe(&features, machine);
        json_begin_object(json, "features");
        json_put_bool(json, "software", features.software);
        json_put_bool(json, "hardware", features.hardware);
        json_put_bool(json, "kernel_mode", features.kernel_mode);
        json_put_bool(json, "cpus", features.cpus);
        json_put_bool(json, "cgroups", features.cgroups);
        json_put_bool(json, "tracepoints", features.tracepoints);
        json_put_bool(json, "breakpoints", features.breakpoints);
        json_put_bool(json, "branches", features.branches);
        json_put_bool(json, "vendor_events", features.vendor_events);
        json_put_bool(json, "user_read", features.user_read);
        json_end_object(json);
        json_put_bool(json, "nmi_watchdog", features.nmi_watchdog);
        json_put_i64(json, "paranoid", features.paranoid);
        json_put_u64_if(json, "max_sample_rate_hz", features.max_sample_rate_hz > 0,
                        features.max_sample_rate_hz);
}

static bool write_properties(struct json_writer *json, const struct call *call, void *asked)
{
        struct probe *probe = asked;
        const struct machine *machine = probe->machine;
        struct cpuset online;

        int r = machine_online_cpus(machine, &online);
        if (r < 0) {
                error_format(&probe->error, ERROR_INTERNAL, "cannot tell which CPUs are online: %s",
                             strerror(-r));
                return false;
        }

        json_put_string(json, "version", PMUD_VERSION);
        json_put_string(json, "host", machine->host);
        json_put_string(json, "kernel", machine->release);
        json_put_string(json, "architecture", machine->architecture);
        json_put_string(json, "cpu_model", machine->cpu_model);

        json_begin_object(json, "cpus");
        cpus_write(json, "present", &machine->present);
        cpus_write(json, "online", &online);
        json_put_u64(json, "count", cpuset_count(&online));
        json_end_object(json);

        JSON_OBJECTS_FOREACH(i, json, "pmus", machine->n_pmus)
                write_pmu(json, machine, &machine->pmus[i]);

        write_features(json, machine);
        json_put_u64(json, "uid", probe->uid);
        json_put_string(json, "role", probe->role == ROLE_OPERATOR ? "operator" : "user");
        return true;
}

static void write_catalog_entry(struct json_writer *json, const struct catalog_entry *entry)
{
        json_put_string(json, "name", entry->name);

        json_begin_array(json, "aliases");
        for (const char *alias = entry->aliases ?: ""; *alias; alias += strspn(alias, ", ")) {
                size_t size = strcspn(alias, ",");

                json_put_text(json, NULL, alias, size);
                alias += size;
        }
        json_end_array(json);

        json_put_string(json, "kind", entry->kind);
        json_put_string(json, "description", entry->description);
        json_put_optional(json, "topic", entry->topic);
        json_put_string(json, "unit", entry->unit);
        json_put_bool(json, "works", !entry->reason);
        json_put_optional(json, "reason", entry->reason);
        json_put_bool(json, "restricted", entry->restricted);
}

static bool write_catalog(struct json_writer *json, const struct call *call, void *asked)
{
        struct probe *probe = asked;
        struct catalog_page page = { 0 };

        if (catalog_list(&page, probe->machine, &probe->query, &probe->error) < 0)
                return false;

        JSON_OBJECTS_FOREACH(i, json, "events", page.n_entries)
                write_catalog_entry(json, &page.entries[i]);
        next_write(json, page.next);
        catalog_page_clear(&page);
        return true;
}

static const struct field events_params[] = {
        { "match", FIELD_TEXT, 0, LIMIT_NAME_BYTES },
        { "descriptions", FIELD_FLAG },
        { "kind", CHOICE_OF(kind_names) },
        PAGE_PARAMS,
        { 0 },
};

static void write_names(struct json_writer *json, const char *key, const char *list)
{
        char name[LIMIT_NAME_BYTES + 1];

        if (!list)
                return;
        json_begin_array(json, key);
        while (name_list_next(&list, name))
                json_put_string(json, NULL, name);
        json_end_array(json);
}

static void write_metric_details(struct json_writer *json, const struct metric_entry *entry)
{
        json_put_string(json, "unit", entry->unit);
        json_put_string(json, "formula", entry->formula);
        json_put_bool(json, "auto", entry->is_auto);
        json_put_optional(json, "threshold", entry->threshold);
        if (entry->level > 0)
                json_put_u64(json, "level", entry->level);
        json_put_optional(json, "parent", entry->parent);
        write_names(json, "groups", entry->groups);
        write_names(json, "sample_with", entry->sample_with);
}

static void write_definition(const struct metric_entry *entry, void *context)
{
        struct json_writer *json = context;
        char name[LIMIT_NAME_BYTES + 1];

        json_begin_object(json, NULL);
        json_put_string(json, "name", entry->name);
        json_put_string(json, "description", entry->description);
        if (entry->members) {
                json_begin_array(json, "metrics");
                for (size_t i = 0; i < entry->members->n_items; i++)
                        json_put_string(json, NULL,
                                        metric_ref_name(&entry->members->items[i], name));
                json_end_array(json);
        } else {
                write_metric_details(json, entry);
        }
        json_put_bool(json, "works", !entry->reason);
        json_put_optional(json, "reason", entry->reason);
        json_put_bool(json, "restricted", entry->restricted);
        json_end_object(json);
}

static bool write_definitions(struct json_writer *json, const struct call *call, void *asked)
{
        struct probe *probe = asked;
        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(probe->metrics, probe->machine, NULL);
        struct metric_listing listing = { &scope, &probe->query, write_definition, json,
                                          &probe->error };

        json_begin_array(json, "metrics");
        int r = probe->topdown > 0 ? listing_walk_topdown(&listing, probe->topdown)
                                   : listing_walk_metrics(&listing);
        json_end_array(json);

        json_begin_array(json, "bundles");
        if (r == 0 && probe->topdown == 0)
                r = listing_walk_bundles(&listing);
        json_end_array(json);

        if (r == 0 && scope.resolver.tables->absence)
                json_put_string(json, "no_tables", scope.resolver.tables->absence);
        return r >= 0;
}

static const struct field metrics_params[] = {
        { "match", FIELD_TEXT, 0, LIMIT_NAME_BYTES },
        { "descriptions", FIELD_FLAG },
        { "topdown", FIELD_NUMBER, 1, 9 },
        { 0 },
};

static const struct field status_params[] = { { "outsiders", FIELD_FLAG }, { 0 } };

const struct method pmu_methods[] = {
        { "rpc.discover", ROLE_USER, no_params, on_discover },
        { "pmu.properties", ROLE_USER, no_params, on_probe, .write_page = write_properties },
        { "pmu.events", ROLE_USER, events_params, on_probe, .write_page = write_catalog },
        { "pmu.metrics", ROLE_USER, metrics_params, on_probe, .write_page = write_definitions },
        { "pmu.status", ROLE_USER, status_params, status_run },
        { 0 },
};
