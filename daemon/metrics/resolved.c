#include "daemon/metrics/resolved.h"

#include "daemon/events/known.h"

/* The kernel counts these in all modes, whatever their modifiers say. */
static bool event_is_clock(const struct pmu_event *event)
{
        const struct perf_event_attr *attr = &event->encodings[0].attr;

        return event->tool != TOOL_NONE ||
               generic_unit((struct generic){ attr->type, attr->config });
}

bool events_count_the_same(const struct pmu_event *a, const struct pmu_event *b)
{
        if (a->n_encodings == 0 || a->n_encodings != b->n_encodings || a->scale != b->scale ||
            a->tool != b->tool)
                return false;
        if (event_is_clock(a) && event_is_clock(b))
                return a->encodings[0].attr.config == b->encodings[0].attr.config;

        for (size_t i = 0; i < a->n_encodings; i++) {
                struct perf_event_attr attr = a->encodings[i].attr;

                attr.precise_ip = b->encodings[i].attr.precise_ip;
                attr.pinned = b->encodings[i].attr.pinned;
                /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): no padding. */
                if (memcmp(&attr, &b->encodings[i].attr, sizeof(attr)) != 0)
                        return false;
        }
        return true;
}

/* Turns a failure into a reason, unless it says nothing about the event. */
static int refuse_event(const char *name, const struct error *cause, struct error *err)
{
        *err = *cause;
        if (cause->kind == ERROR_INTERNAL || cause->kind == ERROR_LIMIT)
                return error_kind_errno(cause->kind);
        if (cause->kind == ERROR_DENIED)
                return error_set(err, ERROR_UNSUPPORTED, "%s", cause->message);
        return error_set(err, ERROR_UNSUPPORTED, "it needs '%s': %s", name, cause->message);
}

static int event_check_meaning(const struct pmu_event *event, const char *modifiers,
                               const struct pmu *core, struct error *err)
{
        if (event->unsupported)
                return error_set(err, ERROR_UNSUPPORTED, "it needs '%s': %s", event->name,
                                 event->unsupported);
        if (*modifiers && event_is_clock(event))
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it needs '%s', and clocks count in all modes", event->name);
        if (core && event->encodings[0].pmu->kind == PMU_CORE && !event_encoding_for(event, core))
                return error_set(err, ERROR_UNSUPPORTED, "it needs '%s', which PMU '%s' lacks",
                                 event->name, core->name);
        return 0;
}

/* Gives its index. */
static int list_add_distinct(struct event_list *list, struct resolver *resolver, const char *name,
                             const char *modifiers, const struct pmu *core, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        size_t index = list->n_events, first = 0;
        struct error cause = { 0 };

        buffer_add_format(&text, "%s%s%s", name, *modifiers && !strchr(name, '/') ? ":" : "",
                          modifiers);
        if (text.failed)
                return error_no_memory(err);
        if (event_list_resolve(list, resolver, text.data, &cause) < 0)
                return refuse_event(text.data, &cause, err);

        int r = list->n_events != index + 1 || list->events[index].group > 0
                        ? error_set(err, ERROR_UNSUPPORTED, "'%s' is not one event", text.data)
                        : event_check_meaning(&list->events[index], modifiers, core, err);
        while (r == 0 && !events_count_the_same(&list->events[first], &list->events[index]))
                first++;
        event_list_truncate(list, r < 0 || first < index ? index : index + 1);
        return r < 0 ? r : (int)first;
}

int resolved_add_event(struct resolved_formula *resolved, struct resolver *resolver,
                       const char *name, const char *modifiers, const struct pmu *core,
                       struct error *err)
{
        char slots[LIMIT_NAME_BYTES + 1];

        int index = list_add_distinct(&resolved->list, resolver, name, modifiers, core, err);
        if (index < 0 || !event_is_topdown(&resolved->list.events[index]))
                return index;

        /* It counts only in a group that slots leads, which not every formula mentions. */
        snprintf(slots, sizeof(slots), "%s/slots/",
                 resolved->list.events[index].encodings[0].pmu->name);
        int r = list_add_distinct(&resolved->list, resolver, slots, modifiers, NULL, err);
        return r < 0 ? r : index;
}

static int event_check(const struct pmu_event *event, const struct machine *machine, bool for_cpus,
                       struct error *err)
{
        struct error cause = { 0 };

        if (event->encodings[0].pmu->kind == PMU_UNCORE && !for_cpus)
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it needs '%s', which counts only for a target of CPUs",
                                 event->name);
        if (event->needs_precision)
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it needs '%s', which counts only while it is sampled",
                                 event->name);
        if (probe_pmu_event(machine, event, &cause) < 0)
                return refuse_event(event->name, &cause, err);
        return 0;
}

/* Whether those that share counters with the first fit at once. */
static bool resolved_group_fits(const struct resolved_formula *resolved,
                                const struct machine *machine, size_t first)
{
        const struct pmu_event *events = resolved->list.events;
        const struct pmu_event *group[LIMIT_EVENTS];
        size_t n_members = 0;

        for (size_t i = 0; i < first; i++)
                if (events_share_counters(&events[first], &events[i]))
                        return true;

        for (int leaders = 1; leaders >= 0; leaders--)
                for (size_t i = first; i < resolved->n_value_events; i++)
                        if (events_share_counters(&events[first], &events[i]) &&
                            event_is_slots(&events[i]) == leaders)
                                group[n_members++] = &events[i];
        return n_members < 2 || probe_group_fits(machine, group, n_members);
}

int resolved_check(struct resolved_formula *resolved, const struct metric_scope *scope,
                   struct error *err)
{
        const struct machine *machine = scope->resolver.machine;

        if (resolved->lack[0])
                return error_set(err, ERROR_UNSUPPORTED, "%s", resolved->lack);
        /* Some are just 0 on a machine that lacks a feature, and would make a group seem to work.
         */
        if (resolved->list.n_events == 0 && machine->n_core_pmus == 0 &&
            !strstr(resolved->text.data, "seconds"))
                return error_set(err, ERROR_UNSUPPORTED, NO_CORE_PMU);

        for (size_t i = 0; i < resolved->n_value_events; i++) {
                int r = event_check(&resolved->list.events[i], machine, scope_is_for_cpus(scope),
                                    err);
                if (r < 0)
                        return r;
        }
        for (size_t i = 0; resolved->is_grouped && i < resolved->n_value_events; i++)
                resolved->is_grouped = resolved_group_fits(resolved, machine, i);
        return 0;
}

bool resolved_is_restricted(const struct resolved_formula *resolved, size_t first, size_t end)
{
        for (size_t i = first; i < end; i++)
                if (resolved->list.events[i].restricted)
                        return true;
        return false;
}

void resolved_clear(struct resolved_formula *resolved)
{
        event_list_clear(&resolved->list);
        buffer_clear(&resolved->text);
        *resolved = (struct resolved_formula){ 0 };
}

char *resolved_bind(const struct resolved_formula *resolved, const size_t *indexes)
{
        struct buffer bound = { 0 };
        char *rest = resolved->text.data;

        for (const char *bracket; (bracket = strchr(rest, '['));) {
                buffer_add(&bound, rest, (size_t)(bracket - rest));
                buffer_add_format(&bound, "[%zu", indexes[strtoul(bracket + 1, &rest, 10)]);
        }
        buffer_add_text(&bound, rest);
        return buffer_steal(&bound);
}
