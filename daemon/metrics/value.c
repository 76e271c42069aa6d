#include "daemon/metrics/value.h"

#include <math.h>

struct evaluation {
        const struct metric_span *span;
        size_t row;
};

static struct formula_value event_value(size_t index, void *context)
{
        const struct evaluation *evaluation = context;
        const struct metric_span *span = evaluation->span;

        if (index >= span->layout->n_events)
                return (struct formula_value){ NAN, QUALITY_UNSUPPORTED,
                                               "its stored formula names no event of this run" };

        const struct result_event *event = &span->layout->events[index];
        const struct count *rows = span->grid + index * span->n_rows;
        struct count count = evaluation->row == ALL_ROWS ? count_combine(rows, span->n_rows)
                                                         : rows[evaluation->row];
        if (count_is_known(&count))
                return (struct formula_value){ (double)count.value * event->scale,
                                               (int)count.quality };
        return (struct formula_value){ NAN, (int)count.quality,
                                       event->reason ?: "one of its events was not counted" };
}

struct metric_evaluator metric_evaluator_for(const struct metric *metric)
{
        struct metric_evaluator evaluator = { .reason = metric->reason };
        struct error ignored;

        if (metric->formula &&
            formula_parse_bound(&evaluator.formula, metric->formula, &ignored) < 0)
                evaluator.reason = "its stored formula cannot be read";
        return evaluator;
}

void metric_evaluator_clear(struct metric_evaluator *evaluator)
{
        formula_clear(&evaluator->formula);
}

struct metric_value metric_evaluate(struct metric_evaluator *evaluator,
                                    const struct metric_span *span, size_t row)
{
        struct formula_inputs inputs = { event_value, &(struct evaluation){ span, row },
                                         (double)span->elapsed_ns / NS_PER_S };
        struct formula *formula = &evaluator->formula;

        if (!formula->nodes)
                return (struct metric_value){ NAN, QUALITY_UNSUPPORTED, evaluator->reason, NAN };

        struct formula_value value = formula_evaluate(formula, &inputs);
        return (struct metric_value){ value.number, (enum quality)value.doubt, value.reason,
                                      formula_threshold(formula) };
}

struct metric_value metric_over_all(const struct metric *metric, const struct metric_span *span)
{
        CLEANUP(metric_evaluator_clear)
        struct metric_evaluator evaluator = metric_evaluator_for(metric);

        return metric_evaluate(&evaluator, span, ALL_ROWS);
}
