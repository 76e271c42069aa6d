#include "daemon/metrics/value.h"

#include <math.h>

#include "daemon/metrics/formula.h"

#define ALL_ROWS SIZE_MAX

struct evaluation {
        const struct metric_span *span;
        size_t row;
        struct metric_value result;
};

static struct metric_value unsupported(const char *reason)
{
        return (struct metric_value){ NAN, QUALITY_UNSUPPORTED, reason };
}

static double event_value(const char *text, size_t size, void *context)
{
        struct evaluation *evaluation = context;
        const struct metric_span *span = evaluation->span;
        char *end;

        size_t index = strtoul(text, &end, 10);
        if (end != text + size || index >= span->layout->n_events) {
                evaluation->result = unsupported("its stored formula names no event of this run");
                return NAN;
        }

        const struct result_event *event = &span->layout->events[index];
        const struct count *rows = span->grid + index * span->n_rows;
        struct count count = evaluation->row == ALL_ROWS ? count_combine(rows, span->n_rows)
                                                         : rows[evaluation->row];

        evaluation->result.quality = MAX(evaluation->result.quality, count.quality);
        if (count_is_known(&count))
                return (double)count.value * event->scale;

        if (!evaluation->result.reason)
                evaluation->result.reason = event->reason ?: "one of its events was not counted";
        return NAN;
}

struct metric_value metric_over_row(const struct metric *metric, const struct metric_span *span,
                                    size_t row)
{
        struct evaluation evaluation = { .span = span, .row = row };
        struct formula_inputs inputs = { event_value, &evaluation,
                                         (double)span->elapsed_ns / NS_PER_S };
        struct error ignored;
        double value;

        if (!metric->formula)
                return unsupported(metric->reason);
        if (formula_evaluate(&value, metric->formula, &inputs, &ignored) < 0)
                return unsupported("its stored formula cannot be read");

        evaluation.result.value = value;
        return evaluation.result;
}

struct metric_value metric_over_all(const struct metric *metric, const struct metric_span *span)
{
        return metric_over_row(metric, span, ALL_ROWS);
}
