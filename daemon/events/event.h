/* Event names, in perf's syntax, and what they mean to the kernel. */
#pragma once

#include "daemon/machine/machine.h"

struct encoding {
        const struct pmu *pmu;
        /* What to count, with the modifiers. How to open and read it is left at 0. */
        struct perf_event_attr attr;
        /* The fixed counter that can take it, as a bit of this PMU's, or 0. */
        uint32_t fixed_counter;
};

struct pmu_event {
        /* As it was spelled, or its name= term. */
        char *name;
        char *unit;
        double scale;
        /* Events with the same number, if not 0, must be read as one group. */
        unsigned group;
        /* One for each PMU that counts it: several on a hybrid machine or across uncore boxes. */
        struct encoding *encodings;
        size_t n_encodings;
        /* Set, with no encodings, for a well-known name that this machine cannot count. */
        char *unsupported;
        /* What about it only an operator may ask for, such as "tracepoints". NULL if nothing. */
        const char *restricted;
};

/* Starts zeroed. */
struct event_list {
        struct pmu_event *events;
        size_t n_events;
        unsigned n_groups;
};

/*
 * Appends the events of "a,{b,c}:u", up to LIMIT_EVENTS in all. It reads sysfs, so it is not for
 * the event loop. An unknown name is invalid_params, with the nearest known one as the hint. A
 * failure leaves the list as it was. `D` on a group sets attr.pinned on all its members.
 */
int event_list_parse(struct event_list *list, const struct machine *machine, const char *text,
                     struct error *err);
/* Drops all but the first n_events. */
void event_list_truncate(struct event_list *list, size_t n_events);
void event_list_clear(struct event_list *list);
static inline void event_list_clear_cleanup(struct event_list *list)
{
        event_list_clear(list);
}

/*
 * Words a failed open. The kind is ERROR_UNSUPPORTED if the machine cannot count this event, and
 * the message then serves as its `reason`. Any other kind fails the whole session.
 */
int event_explain_failure(const struct machine *machine, const struct pmu_event *event,
                          const struct encoding *encoding, struct place place, int negative_errno,
                          struct error *err);
