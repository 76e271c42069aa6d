/* What repeated runs made of one number. */
#pragma once

#include <math.h>

#include "client/pmuctl/base/field.h"
#include "proto/util.h"

/* Starts zeroed. Welford's method keeps a small spread beside a large mean. */
struct spread {
        size_t n;
        double mean;
        double squares;
};

static inline void spread_add(struct spread *spread, double value)
{
        double before = value - spread->mean;

        spread->n++;
        spread->mean += before / (double)spread->n;
        spread->squares += before * (value - spread->mean);
}

/* These two give NAN for too few values. The variance is that of a sample. */
static inline double spread_mean(const struct spread *spread)
{
        return spread->n > 0 ? spread->mean : NAN;
}

static inline double spread_variance(const struct spread *spread)
{
        return spread->n > 1 ? spread->squares / (double)(spread->n - 1) : NAN;
}

/* A spread as JSON. An event or a metric has the worst quality of any run. */
struct summary {
        struct {
                struct json_text *name, *unit, *quality, *reason;
                /* In how many the value is known. */
                struct json_integer *runs;
                struct json_real *scale, *mean, *median, *stddev, *share;
                /* Where the runs took turns: those that gave it, and whether it took several. */
                JSON_ARRAY(struct json_integer) from_runs;
                struct json_flag *combined, *over_threshold;
                /* Integers for a count, so that its 64 bits stay exact. */
                void *min, *max;
        } keys;
};

/* Sets `runs`, `mean` and `stddev`. */
static inline void spread_write(const struct spread *spread, struct summary *summary)
{
        field_set_number(summary, runs, spread->n);
        field_set_real(summary, mean, spread_mean(spread));
        field_set_real(summary, stddev, sqrt(spread_variance(spread)));
}

/* The order of the protocol's words for the quality of a count. */

/* Higher is worse. One that is new to this pmuctl is the worst. */
static inline size_t quality_rank(const char *quality)
{
        static const char *const best_first[] = { "exact", "scaled", "partial", "not_counted" };

        return (size_t)name_find(best_first, ARRAY_SIZE(best_first), quality);
}

static inline const char *quality_worse(const char *a, const char *b)
{
        return quality_rank(a) > quality_rank(b) ? a : b;
}
