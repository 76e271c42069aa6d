/*
 * What a plan needs of a PMU's counters, and whether several such demands fit together.
 *
 * Not every counter takes every event, and the kernel does not say which do. It does show how
 * many, as that many copies of an event fit in a group. That is enough: x86 places the events with
 * the fewest choices first, so all find a counter if the nth of them has at least n choices.
 */
#pragma once

#include "daemon/events/event.h"
#include "daemon/machine/trial.h"

/* Intel has few of these registers. Events share one only if they want the same of it. */
enum extra_register {
        EXTRA_NONE,
        EXTRA_OFFCORE,
        EXTRA_LATENCY,
        EXTRA_FRONTEND,
};

/* What one open event takes. */
struct counter_need {
        /* The FIXED_ counter that it takes if that is free, or 0. */
        uint32_t fixed_counter;
        /* Otherwise it takes `width` of the n_choices programmable counters that it can use. */
        uint8_t n_choices;
        uint8_t width;
        enum extra_register extra_register;
        uint64_t extra_value;
};

struct demand {
        /* Its type number. */
        size_t pmu;
        struct cpuset cpus;
        /* It overfills the PMU, or the PMU's size is unknown. It then has no needs. */
        bool whole;
        struct counter_need *needs;
        size_t n_needs;
        /* The NMI watchdog's, which is there once for all demands. Zeroed if it is off. */
        struct counter_need watchdog;
};

/* AMD's cores leave precise samples to IBS, which has one counter and joins no group of theirs. */
static inline bool attr_goes_to_ibs(const struct perf_event_attr *attr, const struct pmu *pmu)
{
        return pmu->design == DESIGN_AMD && attr->precise_ip > 0;
}

/* Adds one counter's need. It uses the trial, which must be empty, and leaves it so. */
int demand_add(struct demand *demand, const struct encoding *encoding, struct trial *trial);
void demand_add_watchdog(struct demand *demand, const struct pmu *pmu);

enum {
        LOAD_MAX_COUNTERS = 32,
        LOAD_MAX_VALUES = 2,
};

/* The demands on one PMU of one CPU at one time. Starts zeroed. */
struct load {
        unsigned n_demands;
        bool overflows;
        uint32_t fixed_counters;
        /* By bit of fixed_counters: the choices that its holder would have without it. */
        uint8_t holder_choices[32];
        /* The programmable counters that are taken, by the choices of those who take them. */
        unsigned n_taken[LOAD_MAX_COUNTERS + 1];
        struct {
                uint64_t values[LOAD_MAX_VALUES];
                unsigned n_values;
        } extras[EXTRA_FRONTEND + 1];
};

void load_add(struct load *load, const struct demand *demand);
/* Whether no demand makes another multiplex. It errs towards false. */
bool load_fits(const struct load *load);
/* How many programmable counters it takes. */
unsigned load_size(const struct load *load);
