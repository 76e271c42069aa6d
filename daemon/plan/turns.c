#include "daemon/plan/arrange.h"

/*
 * On a hybrid machine an event has a turn on each type of core, and must count on all or none. It
 * takes the latest, which is that of the type with the fewest counters. 0: it always counts.
 */
static void plan_find_turns(const struct plan *plan, unsigned *turns)
{
        const struct pmu_event *events = plan->list.events;

        for (const struct plan_group *group = plan->groups; group < plan->groups + plan->n_groups;
             group++)
                for (size_t i = 0; i < group->n_members; i++)
                        turns[group->members[i].event] =
                                MAX(turns[group->members[i].event], group->turn);

        for (size_t i = 0; i < plan->list.n_events; i++)
                for (size_t k = 0; events[i].group > 0 && k < plan->list.n_events; k++)
                        if (events[k].group == events[i].group)
                                turns[i] = MAX(turns[i], turns[k]);
}

int plan_keep_turn(struct plan *plan, unsigned turn)
{
        unsigned turns[LIMIT_EVENTS] = { 0 };

        plan_find_turns(plan, turns);
        turn = (turn - 1) % plan->n_turns + 1;
        plan->n_spread_turns = plan->n_turns;
        plan_clear_groups(plan);

        for (size_t i = 0; i < plan->list.n_events; i++) {
                struct plan_event *event = &plan->events[i];

                if (event->quality == QUALITY_UNSUPPORTED)
                        continue;
                event->quality = QUALITY_EXACT;
                if (turns[i] == 0 || turns[i] == turn || event_request_is_sampled(&event->request))
                        continue;
                event->quality = QUALITY_NOT_COUNTED;
                if (string_set(&event->reason, "its turn is in another run") < 0)
                        return -ENOMEM;
        }
        return 0;
}
