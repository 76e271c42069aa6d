/* session.explain. */
#include "daemon/rpc/methods/table.h"
#include "daemon/store/tables/samples/explanations.h"
#include "proto/cgroup_name.h"

enum {
        MAX_CAUSES = 10,
        /* With fewer, even the largest share would be a guess. */
        MIN_SAMPLES = 8,
};

static const struct field explain_params[] = {
        SESSION_PARAMS,
        { "from_ns", FIELD_NUMBER, 0, INT64_MAX },
        { "to_ns", FIELD_NUMBER, 1, INT64_MAX, .hint = "Leave it out for the end of the run." },
        { "at_ns", FIELD_NUMBER, 0, INT64_MAX },
        { 0 },
};

static void write_rates(struct json_writer *json, const double rates[static N_SIDES], double scale)
{
        json_put_double(json, "rate_before", rates[SIDE_BEFORE] * scale);
        json_put_double(json, "rate", rates[SIDE_DURING] * scale);
}

static void write_cause(struct json_writer *json, const struct cause *cause, double scale)
{
        const struct cause_key *key = &cause->key;
        char unit[NAME_MAX + 1];

        if (key->kind != CAUSE_FUNCTION) {
                json_put_string(json, "cgroup", key->cgroup);
                json_put_string(json, "unit", cgroup_unit(key->cgroup, unit));
        }
        if (key->kind != CAUSE_CGROUP) {
                json_put_string(json, "process", key->process);
                json_put_u64_if(json, "pid", cause->pid >= 0, (uint64_t)cause->pid);
        }
        if (key->kind == CAUSE_FUNCTION) {
                json_put_string(json, "function", key->function);
                json_put_string(json, "object", key->object);
                json_put_string(json, "caller", key->caller);
        }
        json_put_double(json, "share", cause->share);
        write_rates(json, cause->rates, scale);
        json_put_u64(json, "samples",
                     cause->n_samples[SIDE_BEFORE] + cause->n_samples[SIDE_DURING]);
}

static void write_event(struct json_writer *json, const struct explanation *answer,
                        const struct explained_span *span, size_t index)
{
        static const char *const kind_keys[N_CAUSE_KINDS] = { "cgroups", "processes", "functions" };
        const struct result_event *event = &answer->result->events[index];
        const struct movement *movement = &span->movements[index];
        enum side higher = movement->rates[SIDE_DURING] > movement->rates[SIDE_BEFORE]
                                   ? SIDE_DURING
                                   : SIDE_BEFORE;
        uint64_t n_samples = span->causes.totals[index].n_samples[higher];

        json_put_u64(json, "event", index);
        json_put_string(json, "name", event->name);
        json_put_string(json, "unit", event->unit);
        json_put_bool(json, "busy_time", index == answer->busy_event);
        write_rates(json, movement->rates, event->scale);
        json_put_bool(json, "moved", movement->strength > 0);
        json_put_u64(json, "samples", n_samples);
        json_put_string(json, "attribution",
                        movement->strength == 0   ? "unneeded"
                        : !event->sampled         ? "not_sampled"
                        : n_samples < MIN_SAMPLES ? "too_few_samples"
                                                  : "estimated");

        for (enum cause_kind kind = 0; kind < N_CAUSE_KINDS; kind++) {
                struct cause causes[MAX_CAUSES];
                size_t n = n_samples > 0 ? causes_rank(&span->causes, index, kind, movement, causes,
                                                       MAX_CAUSES)
                                         : 0;

                JSON_OBJECTS_FOREACH(i, json, kind_keys[kind], n)
                        write_cause(json, &causes[i], event->scale);
        }
}

static void write_bounds(struct json_writer *json, struct span span)
{
        json_put_u64(json, "from_ns", span.from_ns);
        json_put_u64(json, "to_ns", span.to_ns);
}

static int compare_events(const void *a, const void *b, void *movements)
{
        size_t i = *(const size_t *)a, k = *(const size_t *)b;
        const struct movement *all = movements;

        return (all[i].strength < all[k].strength) - (all[i].strength > all[k].strength)
                       ?: (i > k) - (i < k);
}

static void write_span(struct json_writer *json, const struct explanation *answer,
                       const struct explained_span *span)
{
        size_t order[LIMIT_EVENTS], n_events = answer->result->n_events;

        for (size_t i = 0; i < n_events; i++)
                order[i] = i;
        qsort_r(order, n_events, sizeof(*order), compare_events, (void *)span->movements);

        write_bounds(json, span->sides[SIDE_DURING]);
        json_put_u64(json, "before_ns", span_ns(span->sides[SIDE_BEFORE]));
        json_put_double(json, "sampled_share", span->sampled_share);
        json_put_bool(json, "omitted", span->causes.has_omitted);
        JSON_OBJECTS_FOREACH(i, json, "events", n_events)
                write_event(json, answer, span, order[i]);
}

static bool write_explanation(struct json_writer *json, const struct call *call, void *page)
{
        const struct explanation *answer = page;

        json_put_u64(json, "session", answer->result->session);
        json_put_u64(json, "run", answer->result->run);
        json_put_time(json, "started_at", answer->result->started_at_us);
        if (span_ns(answer->searched) > 0) {
                json_begin_object(json, "searched");
                write_bounds(json, answer->searched);
                json_end_object(json);
        }
        JSON_OBJECTS_FOREACH(i, json, "spans", answer->n_spans)
                write_span(json, answer, &answer->spans[i]);
        return true;
}

static int on_explain(struct call *call, json_object *params, struct error *err)
{
        bool has_span = field_get(params, "from_ns") || field_get(params, "to_ns");
        bool has_moment = field_get(params, "at_ns");
        struct explain_query query = {
                has_span     ? EXPLAIN_SPAN
                : has_moment ? EXPLAIN_MOMENT
                             : EXPLAIN_UNUSUAL,
                { field_number(params, has_moment ? "at_ns" : "from_ns", 0),
                  field_number(params, "to_ns", NEVER) },
        };

        if (has_span && has_moment)
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'at_ns' cannot go with 'from_ns' or 'to_ns'");
        if (span_ns(query.span) == 0)
                return error_set(err, ERROR_INVALID_PARAMS, "'to_ns' is not after 'from_ns'");

        int r = store_explain(call->services->store, call_viewer(call), &call->session, &query,
                              call_reply_page, call);
        return r < 0 ? error_set(err, ERROR_INTERNAL, "cannot read the run: %s", strerror(-r)) : 0;
}

const struct method explain_methods[] = {
        { "session.explain", ROLE_USER, explain_params, on_explain,
          .write_page = write_explanation },
        { 0 },
};
