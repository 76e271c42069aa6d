/* What a metric comes to over some span of a run: the whole, an interval or a mark's phase. */
#pragma once

#include "daemon/model/result.h"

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
};

struct metric_value metric_over_all(const struct metric *metric, const struct metric_span *span);
struct metric_value metric_over_row(const struct metric *metric, const struct metric_span *span,
                                    size_t row);
