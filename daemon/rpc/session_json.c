#include "daemon/rpc/session_json.h"

#include "daemon/config/json.h"
#include "daemon/rpc/result_json.h"

const char *pmu_kind_name(enum pmu_kind kind)
{
        return kind == PMU_CORE ? "core" : kind == PMU_UNCORE ? "uncore" : "software";
}

static void write_holder_details(struct json_writer *json, const struct holder *holder)
{
        json_put_u64(json, "run", holder->run);
        json_put_string(json, "state", state_names[holder->state]);
        json_put_string(json, "name", holder->name);
        labels_write(json, holder->config->labels, holder->config->n_labels);
        json_put_u64_if(json, "pid", holder->pid > 0, (uint64_t)holder->pid);
        json_put_time(json, "since", holder->since_us);
        json_put_string(json, "command", holder->command);
        json_put_bool(json, "always_on", holder->always_on);
        json_put_u64_if(json, "counter_set", holder->counter_set > 0, holder->counter_set);
        json_put_bool(json, "survives_restart", holder->survives_restart);

        target_write(json, holder->config);
        json_begin_array(json, "events");
        for (size_t i = 0; i < holder->config->n_events; i++)
                json_put_string(json, NULL, holder->config->events[i].text);
        json_end_array(json);
}

void holders_write(struct json_writer *json, const char *key, const struct holder *holders,
                   size_t n_holders)
{
        JSON_OBJECTS_FOREACH(i, json, key, n_holders) {
                const struct holder *holder = &holders[i];

                json_put_u64_if(json, "session", !holder->foreign, holder->session);
                json_put_string(json, "claim", claim_names[holder->claim]);
                json_put_u64(json, "uid", holder->uid);
                json_put_string(json, "user", holder->user);
                json_put_time(json, "deadline", holder->deadline_us);
                if (!holder->foreign)
                        write_holder_details(json, holder);
        }
}

static void write_encoding(struct json_writer *json, const char *pmu, uint32_t type,
                           const uint64_t config[static 3])
{
        json_put_string(json, "pmu", pmu);
        json_put_u64(json, "type", type);
        json_put_hex(json, "config", config[0]);
        json_put_hex(json, "config1", config[1]);
        json_put_hex(json, "config2", config[2]);
}

void encoding_write(struct json_writer *json, const struct encoding *encoding)
{
        const struct perf_event_attr *attr = &encoding->attr;
        const struct {
                const char *name;
                bool is_excluded;
        } modes[] = {
                { "user", attr->exclude_user },     { "kernel", attr->exclude_kernel },
                { "hypervisor", attr->exclude_hv }, { "guest", attr->exclude_guest },
                { "host", attr->exclude_host },     { "idle", attr->exclude_idle },
        };

        json_begin_object(json, NULL);
        write_encoding(json, encoding->pmu->name, attr->type,
                       (uint64_t[]){ attr->config, attr->config1, attr->config2 });
        json_put_u64(json, "precision", attr->precise_ip);
        json_begin_array(json, "excludes");
        for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
                if (modes[i].is_excluded)
                        json_put_string(json, NULL, modes[i].name);
        json_end_array(json);
        json_end_object(json);
}

static void write_expectation(struct json_writer *json, const struct plan *plan, size_t index)
{
        const struct pmu_event *event = &plan->list.events[index];

        json_put_string(json, "name", event->name);
        json_put_string(json, "unit", event->unit);
        json_put_double(json, "scale", event->scale);
        json_put_string(json, "quality", quality_names[plan->events[index].quality]);
        json_put_optional(json, "reason", plan->events[index].reason);
}

static const char *mode_name(const struct event_request *request)
{
        if (request->timebase)
                return "timebase";
        return event_request_is_sampled(request) ? "sample" : "tally";
}

static void write_plan_event(struct json_writer *json, const struct plan *plan, size_t index)
{
        const struct pmu_event *event = &plan->list.events[index];
        const struct event_request *request = &plan->events[index].request;

        write_expectation(json, plan, index);
        json_put_string(json, "mode", mode_name(request));
        if (request->period > 0)
                json_put_u64(json, "period", request->period);
        if (request->frequency_hz > 0)
                json_put_u64(json, "frequency", request->frequency_hz);
        if (request->callchain)
                json_put_string(json, "unwind", unwind_names[request->unwind]);
        json_put_optional(json, "unwind_reason", plan->events[index].unwind_reason);
        json_begin_array(json, "encodings");
        for (size_t i = 0; i < event->n_encodings; i++)
                encoding_write(json, &event->encodings[i]);
        json_end_array(json);
}

static void write_plan_group(struct json_writer *json, const struct plan_group *group)
{
        json_put_string(json, "pmu", group->pmu->name);
        json_begin_array(json, "events");
        for (size_t i = 0; i < group->n_members; i++)
                json_put_u64(json, NULL, group->members[i].event);
        json_end_array(json);
        json_put_bool(json, "pinned", group->pinned);
        json_put_u64_if(json, "turn", group->turn > 0, group->turn);
}

void plan_write(struct json_writer *json, const struct plan *plan)
{
        cpus_write(json, "cpus", cpuset_count(&plan->cpus) > 0 ? &plan->cpus : NULL);

        JSON_OBJECTS_FOREACH(i, json, "events", plan->list.n_events)
                write_plan_event(json, plan, i);

        JSON_OBJECTS_FOREACH(i, json, "groups", plan->n_groups)
                write_plan_group(json, &plan->groups[i]);
        json_put_u64(json, "turns", plan->n_spread_turns ?: plan->n_turns);
        json_put_string(json, "readings", plan->is_timed ? "timers" : "reads");

        JSON_OBJECTS_FOREACH(i, json, "metrics", plan->n_metrics) {
                json_put_string(json, "name", plan->metrics[i].name);
                json_put_string(json, "unit", plan->metrics[i].unit);
                json_put_optional(json, "formula", plan->metrics[i].formula);
                json_put_optional(json, "reason", plan->metrics[i].reason);
        }
}

void handed_counters_write(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "turns", answer->plan->n_turns);
        json_put_u64(json, "slice_ms", answer->config->slice_ms);

        JSON_OBJECTS_FOREACH(i, json, "events", answer->plan->list.n_events) {
                uint64_t period = answer->plan->events[i].request.period;

                write_expectation(json, answer->plan, i);
                json_put_u64_if(json, "period", period > 0, period);
        }

        JSON_OBJECTS_FOREACH(i, json, "counters", answer->n_counters) {
                const struct handed_counter *counter = &answer->counters[i];

                json_put_u64(json, "event", counter->event);
                json_put_u64(json, "group", counter->group);
                json_put_u64_if(json, "turn", counter->turn > 0, counter->turn);
                json_put_string(json, "pmu", counter->pmu->name);
                json_put_string(json, "kind", pmu_kind_name(counter->pmu->kind));
                json_put_bool(json, "has_twin", counter->has_twin);
                json_put_bool(json, "needs_read", counter->needs_read);
        }
}

static void write_description(struct json_writer *json, const struct record *record)
{
        json_put_string(json, "name", record->name);
        labels_write(json, record->labels, record->n_labels);
        json_put_bool(json, "always_on", record->always_on);
        json_put_json(json, "config", record->config);
}

static void write_origin(struct json_writer *json, const struct record *record)
{
        json_put_u64(json, "uid", record->uid);
        json_put_string(json, "user", record->user);
        json_put_string(json, "command", record->command);
        json_put_time(json, "created_at", record->created_at_us);
}

static void write_provenance(struct json_writer *json, const struct record *record)
{
        json_begin_object(json, "provenance");
        write_origin(json, record);
        json_put_string(json, "host", record->host);
        json_put_string(json, "kernel", record->kernel);
        json_put_string(json, "cpu_model", record->cpu_model);

        JSON_OBJECTS_FOREACH(i, json, "encodings", record->n_encodings) {
                const struct encoding_record *encoding = &record->encodings[i];

                json_put_u64(json, "event", encoding->event);
                json_put_string(json, "name", encoding->name);
                write_encoding(json, encoding->pmu, encoding->type, encoding->config);
        }
        json_end_object(json);
}

void stored_session_write(struct json_writer *json, const struct stored_session *stored)
{
        write_description(json, stored->record);
        write_provenance(json, stored->record);

        json_put_u64(json, "run_count", stored->record->n_runs);
        JSON_OBJECTS_FOREACH(i, json, "runs", stored->n_runs)
                run_write(json, &stored->runs[i]);

        JSON_OBJECTS_FOREACH(i, json, "marks", stored->n_marks)
                mark_write(json, stored->result, &stored->marks[i]);

        JSON_OBJECTS_FOREACH(i, json, "regions", stored->n_regions)
                region_write(json, stored->result, &stored->regions[i]);
}

void list_entry_write(struct json_writer *json, const struct list_entry *entry)
{
        json_put_u64(json, "session", entry->record->session);
        json_put_string(json, "state", state_names[entry->record->state]);
        run_write(json, &entry->last_run);
        write_origin(json, entry->record);
        write_description(json, entry->record);
}

void firing_write(struct json_writer *json, const struct firing *firing)
{
        json_put_u64(json, "session", firing->session);
        json_put_u64(json, "run", firing->run);
        json_put_u64(json, "time_ns", firing->time_ns);
        json_put_time(json, "at", firing->at_us);
        json_put_u64_if(json, "recording", firing->recording > 0, firing->recording);
}
