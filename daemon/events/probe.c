#include "daemon/events/encoding.h"
#include "daemon/machine/trial.h"

static int probe_encoding(const struct machine *machine, const struct encoding *encoding,
                          struct place *ret_place)
{
        struct perf_event_attr attr = encoding->attr;

        /* Each takes 50 ms to close, and the kernel lists only those that it has. */
        if (attr.type == PERF_TYPE_TRACEPOINT)
                return 0;

        /* A top-down event opens only behind slots, and works wherever that does. */
        if (encoding->fixed_counter >= FIXED_TOPDOWN)
                attr.config = INTEL_SLOTS;
        return trial_on_pmu(machine, encoding->pmu, &attr, ret_place);
}

int probe_pmu_event(const struct machine *machine, const struct pmu_event *event, struct error *err)
{
        struct place place = { .cpu = -1, .tid = -1, .cgroup_fd = -1 };
        bool works = false;

        if (event->unsupported)
                return error_set(err, ERROR_UNSUPPORTED, "%s", event->unsupported);

        for (size_t i = 0; i < event->n_encodings; i++) {
                const struct encoding *encoding = &event->encodings[i];

                if (works && encoding->pmu->kind != PMU_CORE)
                        break;

                int r = probe_encoding(machine, encoding, &place);
                bool has_no_cpu = r == -ENODEV && place.cpu < 0 && place.tid < 0;
                if (r < 0 && !has_no_cpu)
                        return event_explain_failure(machine, event, encoding, place, r, err);
                works |= r == 0;
        }
        if (!works)
                return event_explain_failure(machine, event, event->encodings, place, -ENODEV, err);
        return 0;
}

static bool group_fits_pmu(const struct machine *machine, const struct pmu_event *const *events,
                           size_t n_events, size_t encoding)
{
        const struct pmu *pmu = events[0]->encodings[encoding].pmu;
        CLEANUP(trial_clear) struct trial trial = { 0 };

        /* A PMU that cannot be tried, as one without a CPU online, holds nothing up. */
        if (trial_begin(&trial, machine, pmu, &events[0]->encodings[encoding].attr) < 0)
                return true;
        for (size_t i = 1; i < n_events; i++)
                if (trial_add(&trial, &events[i]->encodings[encoding].attr) < 0)
                        return false;

        return pmu->kind != PMU_CORE || !machine_has_watchdog(machine) ||
               trial_add_watchdog(&trial, pmu) == 0;
}

bool probe_group_fits(const struct machine *machine, const struct pmu_event *const *events,
                      size_t n_events)
{
        /* The boxes of one uncore unit are all alike. */
        size_t n_pmus = events[0]->encodings[0].pmu->kind == PMU_CORE ? events[0]->n_encodings : 1;

        for (size_t i = 0; i < n_pmus; i++)
                if (!group_fits_pmu(machine, events, n_events, i))
                        return false;
        return true;
}

/* Whether those of the event's group that share counters with it fit. */
static bool group_fits_beside(const struct machine *machine, const struct event_list *list,
                              const struct pmu_event *event)
{
        const struct pmu_event *members[LIMIT_EVENTS];
        size_t n_members = 0;

        for (size_t i = 0; i < list->n_events; i++)
                if (list->events[i].group == event->group &&
                    events_share_counters(&list->events[i], event))
                        members[n_members++] = &list->events[i];
        return n_members < 2 || probe_group_fits(machine, members, n_members);
}

void probe_split_weak_groups(const struct machine *machine, struct event_list *list)
{
        struct pmu_event *events = list->events;

        for (size_t i = 0; i < list->n_events; i++) {
                unsigned group = events[i].group;

                if (!events[i].is_weak || group == 0 ||
                    group_fits_beside(machine, list, &events[i]))
                        continue;
                for (size_t k = 0; k < list->n_events; k++)
                        if (events[k].group == group && !event_is_slots(&events[k]) &&
                            !event_is_topdown(&events[k]))
                                events[k].group = 0;
        }
}
