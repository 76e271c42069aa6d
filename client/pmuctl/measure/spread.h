/* What repeated runs made of one number. */
#pragma once

#include <math.h>

#include "client/pmuctl/base/field.h"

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

/* Sets `runs`, `mean` and `stddev`. */
static inline void spread_write(const struct spread *spread, struct json_object *summary)
{
        field_set_number(summary, "runs", spread->n);
        field_set_real(summary, "mean", spread_mean(spread));
        field_set_real(summary, "stddev", sqrt(spread_variance(spread)));
}
