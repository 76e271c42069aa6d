#include "daemon/metrics/resolved.h"

#include "daemon/events/generic.h"
#include "daemon/events/probe.h"

/* The kernel counts these in all modes, whatever their modifiers say. */
static bool event_is_clock(const struct pmu_event *event)
{
        const struct perf_event_attr *attr = &event->encodings[0].attr;

        return generic_unit((struct generic){ attr->type, attr->config });
}

bool events_count_the_same(const struct pmu_event *a, const struct pmu_event *b)
{
        if (a->n_encodings == 0 || a->n_encodings != b->n_encodings || a->scale != b->scale)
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

bool events_share_counters(const struct pmu_event *a, const struct pmu_event *b)
{
        if (a->n_encodings == 0 || a->n_encodings != b->n_encodings)
                return false;

        for (size_t i = 0; i < a->n_encodings; i++)
                if (a->encodings[i].pmu != b->encodings[i].pmu || a->encodings[i].pmu->unlimited)
                        return false;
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

static int resolved_add_event(struct resolved_formula *resolved, size_t mention,
                              const struct machine *machine, const char *modifiers,
                              struct error *err)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct event_list *list = &resolved->list;
        size_t index = list->n_events;
        struct error cause = { 0 };

        buffer_add(&text, resolved->mentions.items[mention].text,
                   resolved->mentions.items[mention].size);
        if (*modifiers && !text.failed)
                buffer_add_format(&text, "%s%s", strchr(text.data, '/') ? "" : ":", modifiers);
        if (text.failed)
                return error_no_memory(err);

        if (event_list_parse(list, machine, text.data, &cause) < 0)
                return refuse_event(text.data, &cause, err);
        if (list->n_events != index + 1 || list->n_groups > 0)
                return error_set(err, ERROR_UNSUPPORTED, "'%s' is not one event", text.data);

        const struct pmu_event *event = &list->events[index];
        if (event->unsupported)
                return error_set(err, ERROR_UNSUPPORTED, "it needs '%s': %s", text.data,
                                 event->unsupported);
        if (*modifiers && event_is_clock(event))
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it needs '%s', and clocks count in all modes", text.data);

        size_t first = 0;
        while (!events_count_the_same(&list->events[first], event))
                first++;
        resolved->event_of[mention] = first;
        event_list_truncate(list, first < index ? index : index + 1);
        return 0;
}

int formula_resolve(struct resolved_formula *resolved, const struct machine *machine,
                    const char *formula, const char *modifiers, struct error *err)
{
        resolved->formula = formula;

        int r = formula_find_events(&resolved->mentions, formula, err);
        for (size_t i = 0; r == 0 && i < resolved->mentions.n_items; i++)
                r = resolved_add_event(resolved, i, machine, modifiers, err);
        return r;
}

static int event_check(const struct pmu_event *event, const struct machine *machine, bool for_cpus,
                       struct error *err)
{
        struct error cause = { 0 };

        if (event->encodings[0].pmu->kind == PMU_UNCORE && !for_cpus)
                return error_set(err, ERROR_UNSUPPORTED,
                                 "it needs '%s', which counts only for a target of CPUs",
                                 event->name);
        if (probe_pmu_event(machine, event, &cause) < 0)
                return refuse_event(event->name, &cause, err);
        return 0;
}

int resolved_check(const struct resolved_formula *resolved, const struct machine *machine,
                   bool for_cpus, struct error *err)
{
        const struct event_list *list = &resolved->list;

        for (size_t i = 0; i < list->n_events; i++) {
                int r = event_check(&list->events[i], machine, for_cpus, err);
                if (r < 0)
                        return r;
        }

        for (size_t i = 0; i < list->n_events; i++) {
                const struct pmu_event *group[FORMULA_MAX_EVENTS];
                size_t n_members = 0;

                for (size_t k = i; k < list->n_events; k++)
                        if (events_share_counters(&list->events[i], &list->events[k]))
                                group[n_members++] = &list->events[k];
                if (n_members > 1 && !probe_group_fits(machine, group, n_members))
                        return error_set(err, ERROR_UNSUPPORTED,
                                         "its events do not fit on PMU '%s' at once",
                                         group[0]->encodings[0].pmu->stem);
        }
        return 0;
}

void resolved_clear(struct resolved_formula *resolved)
{
        event_list_clear(&resolved->list);
}

char *resolved_bind(const struct resolved_formula *resolved, const size_t *indexes)
{
        struct buffer bound = { 0 };
        const char *rest = resolved->formula;

        for (size_t i = 0; i < resolved->mentions.n_items; i++) {
                const char *mention = resolved->mentions.items[i].text;

                buffer_add(&bound, rest, (size_t)(mention - rest));
                buffer_add_format(&bound, "%zu", indexes[resolved->event_of[i]]);
                rest = mention + resolved->mentions.items[i].size;
        }
        buffer_add_text(&bound, rest);
        return buffer_steal(&bound);
}
