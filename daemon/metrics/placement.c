/*
 * A metric's events on one PMU are taken from a group that has them all. Else they join the groups
 * of those that the session has already, as long as the whole still fits. Where it would not, the
 * metric gets copies of its own. Events that are not to be grouped are taken from anywhere.
 */
#include "daemon/metrics/resolved.h"

/* Those of a formula's events that share counters, and the session's events that could serve. */
struct set {
        size_t members[LIMIT_EVENTS];
        size_t matches[LIMIT_EVENTS];
        size_t n_members;
};

bool placement_find(const struct placement *placement, const struct resolved_formula *resolved,
                    size_t *ret_indexes)
{
        const struct event_list *list = placement->list;

        for (size_t i = 0; i < resolved->list.n_events; i++) {
                size_t k = 0;

                while (k < list->n_events &&
                       !events_count_the_same(&list->events[k], &resolved->list.events[i]))
                        k++;
                if (k == list->n_events)
                        return false;
                ret_indexes[i] = k;
        }
        return true;
}

/* The first of the session's events that can stand in a group for this one. Group 0 is any. */
static size_t placement_match(const struct placement *placement, const struct pmu_event *event,
                              unsigned group)
{
        for (size_t i = 0; i < placement->list->n_events; i++) {
                const struct pmu_event *other = &placement->list->events[i];

                if ((group == 0 || other->group == group) && events_count_the_same(other, event) &&
                    !placement->is_sampled[i] && !other->encodings[0].attr.pinned &&
                    (other->group || !event_is_topdown(other)))
                        return i;
        }
        return NO_EVENT;
}

static bool needs_slots_group(const struct pmu_event *event)
{
        return event_is_slots(event) || event_is_topdown(event);
}

/* Numbers the formula's events by the set that they belong in, if they share counters. 0: none. */
static void sets_assign(struct resolved_formula *resolved, bool is_grouped)
{
        enum {
                VALUE = 1,
                SLOTS
        };
        struct pmu_event *events = resolved->list.events;
        unsigned slots_set = SLOTS;

        for (size_t i = 0; is_grouped && i < resolved->n_value_events; i++) {
                events[i].group = VALUE;
                if (needs_slots_group(&events[i]))
                        slots_set = VALUE;
        }
        for (size_t i = 0; i < resolved->list.n_events; i++)
                if (needs_slots_group(&events[i]))
                        events[i].group = slots_set;
}

/* Gathers the set that the formula's event `first` begins. slots must lead its group. */
static void set_gather(struct set *set, const struct resolved_formula *resolved, size_t first)
{
        const struct pmu_event *events = resolved->list.events;

        set->n_members = 0;
        for (int leaders = 1; leaders >= 0; leaders--)
                for (size_t i = first; i < resolved->list.n_events; i++)
                        if (event_is_slots(&events[i]) == leaders &&
                            (i == first ||
                             (events[i].group && events[i].group == events[first].group &&
                              events_share_counters(&events[first], &events[i]))))
                                set->members[set->n_members++] = i;
}

/* Whether each member has a match in that group. */
static bool set_match(struct set *set, const struct placement *placement,
                      const struct resolved_formula *resolved, unsigned group)
{
        bool has_all = true;

        for (size_t i = 0; i < set->n_members && (has_all || group == 0); i++) {
                set->matches[i] =
                        placement_match(placement, &resolved->list.events[set->members[i]], group);
                has_all &= set->matches[i] != NO_EVENT;
        }
        return has_all;
}

/* Whether the session's event is one of the matches, or in a group with one. */
static bool set_involves(const struct set *set, const struct event_list *list, size_t index)
{
        unsigned group = list->events[index].group;

        for (size_t i = 0; i < set->n_members; i++)
                if (set->matches[i] == index || (set->matches[i] != NO_EVENT && group != 0 &&
                                                 list->events[set->matches[i]].group == group))
                        return true;
        return false;
}

static bool set_can_reuse(const struct set *set, const struct placement *placement,
                          const struct resolved_formula *resolved)
{
        const struct pmu_event *merged[2 * LIMIT_EVENTS];
        const struct pmu_event *first = &resolved->list.events[set->members[0]];
        const struct event_list *list = placement->list;
        size_t n_merged = 0;

        for (size_t i = 0; i < list->n_events; i++)
                if (set_involves(set, list, i) && events_share_counters(first, &list->events[i]))
                        merged[n_merged++] = &list->events[i];
        for (size_t i = 0; i < set->n_members; i++)
                if (set->matches[i] == NO_EVENT)
                        merged[n_merged++] = &resolved->list.events[set->members[i]];

        if (event_is_slots(first) && n_merged > 0 && !event_is_slots(merged[0]))
                return false;
        return n_merged <= set->n_members || probe_group_fits(placement->machine, merged, n_merged);
}

static int placement_take(struct placement *placement, struct pmu_event *event, struct error *err)
{
        struct event_list *list = placement->list;

        if (list->n_events >= LIMIT_EVENTS) {
                error_hint(err, "Split the events and metrics over several sessions.");
                return error_set(err, ERROR_LIMIT,
                                 "with its metrics the session has more than %d events",
                                 LIMIT_EVENTS);
        }

        struct pmu_event *slot = ARRAY_APPEND(list->events, list->n_events);
        if (!slot)
                return error_no_memory(err);
        *slot = *event;
        slot->group = 0;
        *event = (struct pmu_event){ 0 };
        return 0;
}

static int set_place(struct set *set, struct placement *placement,
                     struct resolved_formula *resolved, size_t *indexes, struct error *err)
{
        struct event_list *list = placement->list;
        bool joins[LIMIT_EVENTS];
        bool is_whole = false;

        for (unsigned group = 1; set->n_members > 1 && !is_whole && group <= list->n_groups;
             group++)
                is_whole = set_match(set, placement, resolved, group);
        if (!is_whole)
                set_match(set, placement, resolved, 0);

        bool reuses = is_whole || set->n_members == 1 || set_can_reuse(set, placement, resolved);
        for (size_t i = 0; i < set->n_members; i++) {
                if (!reuses || set->matches[i] == NO_EVENT) {
                        int r = placement_take(placement, &resolved->list.events[set->members[i]],
                                               err);
                        if (r < 0)
                                return r;
                        set->matches[i] = list->n_events - 1;
                }
                indexes[set->members[i]] = set->matches[i];
        }
        if (is_whole || set->n_members == 1)
                return 0;

        size_t n_events = list->n_events;
        for (size_t i = 0; i < n_events; i++)
                joins[i] = set_involves(set, list, i);
        list->n_groups++;
        for (size_t i = 0; i < n_events; i++)
                if (joins[i])
                        list->events[i].group = list->n_groups;
        return 0;
}

int placement_add(struct placement *placement, struct resolved_formula *resolved,
                  size_t *ret_indexes, struct error *err)
{
        size_t n_events = resolved->list.n_events;
        int r = 0;

        sets_assign(resolved, resolved->is_grouped && !placement->saves_events);
        for (size_t i = 0; i < n_events; i++)
                ret_indexes[i] = NO_EVENT;

        for (size_t i = 0; r == 0 && i < n_events; i++) {
                struct set set;

                if (ret_indexes[i] != NO_EVENT)
                        continue;
                set_gather(&set, resolved, i);
                r = set_place(&set, placement, resolved, ret_indexes, err);
        }
        return r;
}
