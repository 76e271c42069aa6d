/* Event names, in perf's syntax, and what they mean to the kernel. */
#pragma once

#include "daemon/events/resolver.h"

#define NO_CORE_PMU "this machine exposes no hardware PMU"

struct encoding {
        const struct pmu *pmu;
        /* What to count, with the modifiers. How to open and read it is left at 0. */
        struct perf_event_attr attr;
        /* The fixed counter that can take it, as a bit of this PMU's, or 0. */
        uint32_t fixed_counter;
};

/* What pmud counts by itself, in nanoseconds. Its encoding is then a dummy's. */
enum tool {
        TOOL_NONE,
        TOOL_DURATION,
        TOOL_USER_TIME,
        TOOL_SYSTEM_TIME,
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
        /* A wildcard's first match stands for the rest, as closing a tracepoint takes 50 ms. */
        bool skips_trial;
        enum tool tool;
        /* From period= or freq=. */
        uint64_t period;
        uint64_t frequency_hz;
        /* `P`: its samples are to be as precise as the PMU can make them. */
        bool wants_most_precision;
        /* It counts nothing unless it is sampled precisely. */
        bool needs_precision;
        /* `S`: the samples of its group's leader are to read the other members. */
        bool is_read_by_leader;
        /* `W`: its group is given up if it does not fit. */
        bool is_weak;
        /* It counts context switches, but its samples are of the time that threads wait. */
        bool is_off_cpu;
};

/* NULL if that PMU does not count it. */
const struct encoding *event_encoding_for(const struct pmu_event *event, const struct pmu *pmu);

/* Whether the two are on the same PMUs, and these have few counters. */
bool events_share_counters(const struct pmu_event *a, const struct pmu_event *b);

static inline bool event_is_slots(const struct pmu_event *event)
{
        return event->n_encodings > 0 && event->encodings[0].fixed_counter == FIXED_SLOTS;
}

/* Intel derives it from slots, in a group that slots leads. */
static inline bool event_is_topdown(const struct pmu_event *event)
{
        return event->n_encodings > 0 && event->encodings[0].fixed_counter >= FIXED_TOPDOWN;
}

/* Starts zeroed. */
struct event_list {
        struct pmu_event *events;
        size_t n_events;
        unsigned n_groups;
};

/*
 * Appends the events of "a,{b,c}:u", up to LIMIT_EVENTS in all. An unknown name is invalid_params,
 * with the nearest known one as the hint. A failure leaves the list as it was. `D` on a group sets
 * attr.pinned on all its members.
 */
int event_list_parse(struct event_list *list, const struct machine *machine, const char *text,
                     struct error *err);
/* The same, for a caller with many lists. */
int event_list_resolve(struct event_list *list, struct resolver *resolver, const char *text,
                       struct error *err);
/* Drops all but the first n_events. */
void event_list_truncate(struct event_list *list, size_t n_events);
void event_list_clear(struct event_list *list);
DEFINE_CLEAR(struct event_list, event_list_clear)

/*
 * Words a failed open. The kind is ERROR_UNSUPPORTED if the machine cannot count this event, and
 * the message then serves as its `reason`. Any other kind fails the whole session.
 */
int event_explain_failure(const struct machine *machine, const struct pmu_event *event,
                          const struct encoding *encoding, struct place place, int negative_errno,
                          struct error *err);

/* probe.c: finds things out by opening events that never count, and so take nobody's counter. */

/* Tries an event on each type of core, or on one box, and words a failure. */
int probe_pmu_event(const struct machine *machine, const struct pmu_event *event,
                    struct error *err);

/* Whether events that are all on the same PMUs can count at once, beside the NMI watchdog. */
bool probe_group_fits(const struct machine *machine, const struct pmu_event *const *events,
                      size_t n_events);

/* Gives up each `W` group that does not fit. Top-down events stay with slots, as they must. */
void probe_split_weak_groups(const struct machine *machine, struct event_list *list);
