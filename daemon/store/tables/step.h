/* Consecutive intervals merged into one: a minute of a summary, or a step that a query asks for. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/store/tables/chunk.h"

struct step {
        const struct result *layout;
        /* Whether it holds an interval. Clear it to begin the next step. */
        bool is_open;
        uint64_t from_ns;
        uint64_t end_ns;
        struct count *sums;
        /* NULL unless they are wanted. */
        struct peak *peaks;
        /* Room for each event's count over all rows. */
        struct count *totals;
};

static inline struct shape shape_of(const struct result *layout)
{
        return (struct shape){ layout->n_events, layout->n_rows };
}

/* That of a summary, which has a peak for each event and metric. */
static inline struct shape shape_with_peaks(const struct result *layout)
{
        return (struct shape){ layout->n_events, layout->n_rows,
                               layout->n_events + layout->n_metrics };
}

int step_init(struct step *step, const struct result *layout, bool with_peaks);
void step_clear(struct step *step);

/* Whether the interval belongs to a later step than the open one, for steps of that length. */
bool step_ends_before(const struct step *step, const struct interval *interval, uint64_t step_ns);
void step_add(struct step *step, const struct interval *interval);
/*
 * Raises each peak to the step's own value. That of a ratio can exceed all its intervals', because
 * those in which the divisor is 0 have none.
 */
void step_raise_peaks_to_mean(struct step *step);
