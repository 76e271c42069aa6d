/* What a metric comes to over some span of a run: the whole, an interval or a mark's phase. */
#pragma once

#include "daemon/model/result.h"
#include "proto/formula.h"

#define ALL_ROWS SIZE_MAX

/* A grid of counts, as result.h lays it out, and the time that it covers. */
struct metric_span {
        /* Says which events there are. */
        const struct result *layout;
        const struct count *grid;
        size_t n_rows;
        uint64_t elapsed_ns;
};

struct metric_value {
        /* NaN if an input is unknown or a divisor is 0. */
        double value;
        /* The worst of the inputs. QUALITY_ABSENT if one of them has no place in the row. */
        enum quality quality;
        /* Why the metric or an input is unknown, or NULL. It lasts as long as the layout. */
        const char *reason;
        /* 1 or 0. NaN if it has no threshold, or that is unknown. */
        double is_over_threshold;
};

/* A metric with its formula parsed, for any number of spans and rows. It borrows the metric. */
struct metric_evaluator {
        struct formula formula;
        /* Set if there is no formula. */
        const char *reason;
};

struct metric_evaluator metric_evaluator_for(const struct metric *metric);
void metric_evaluator_clear(struct metric_evaluator *evaluator);
DEFINE_CLEAR(struct metric_evaluator, metric_evaluator_clear)

/* Over one row, or ALL_ROWS. It allocates nothing. */
struct metric_value metric_evaluate(struct metric_evaluator *evaluator,
                                    const struct metric_span *span, size_t row);
/* The three in one, over all rows. */
struct metric_value metric_over_all(const struct metric *metric, const struct metric_span *span);
