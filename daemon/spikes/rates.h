/* Each event's rate over a part of a run: where it is unusual, and how two spans of it differ. */
#pragma once

#include "daemon/model/result.h"

/* Since the run began. */
struct span {
        uint64_t from_ns;
        uint64_t to_ns;
};

static inline uint64_t span_ns(struct span span)
{
        return span.to_ns > span.from_ns ? span.to_ns - span.from_ns : 0;
}

static inline uint64_t span_overlap_ns(struct span a, struct span b)
{
        return span_ns((struct span){ MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns) });
}

/* How much of the span lies in the run's gaps of that cause. */
uint64_t span_gaps_ns(struct span span, const struct result *run, enum gap_cause cause);

struct rate_step {
        struct span span;
        /* By event, per second and before its scale. NaN where it is not known. */
        double *values;
};

/* Set run, and zero the rest. */
struct rates {
        const struct result *run;
        struct rate_step *steps;
        size_t n_steps;
};

void rates_clear(struct rates *rates);
DEFINE_CLEAR(struct rates, rates_clear)

/* Adds a later step, from a grid that is laid out as the run's totals. */
int rates_add(struct rates *rates, struct span span, const struct count *grid);
/* The step that has this time, or NULL. */
struct rate_step *rates_find(const struct rates *rates, uint64_t time_ns);
/* The steps that are mostly in the span, or else the one at its middle. Empty if there is none. */
struct span rates_snap(const struct rates *rates, struct span span);

/* Gives the spans in which some event rose far above its usual rate, the most unusual first. */
int rates_find_spikes(const struct rates *rates, struct span *ret, size_t capacity);

enum side {
        SIDE_BEFORE,
        SIDE_DURING,
        N_SIDES
};

struct movement {
        /* Means, or NaN. */
        double rates[N_SIDES];
        /* The change, in units of the noise before. 0 unless it stands out. */
        double strength;
};

/* Both spans begin and end where steps do. */
int rates_compare(const struct rates *rates, size_t event, const struct span sides[static N_SIDES],
                  struct movement *ret);
