#include "daemon/store/tables/step.h"

#include <math.h>

#include "daemon/metrics/value.h"

int step_init(struct step *step, const struct result *layout, bool with_peaks)
{
        struct shape shape = shape_with_peaks(layout);

        *step = (struct step){
                .layout = layout,
                .sums = calloc(MAX(shape_cells(shape), 1), sizeof(*step->sums)),
                .peaks = with_peaks ? calloc(MAX(shape.n_peaks, 1), sizeof(*step->peaks)) : NULL,
                .totals = calloc(MAX(shape.n_events, 1), sizeof(*step->totals)),
        };
        return step->sums && step->totals && (step->peaks || !with_peaks) ? 0 : -ENOMEM;
}

void step_clear(struct step *step)
{
        free(step->sums);
        free(step->peaks);
        free(step->totals);
        *step = (struct step){ 0 };
}

/*
 * An interval belongs to the step in which it begins: a drain is always a little late, so the last
 * of a step ends in the next. One of no length stays with that before, as no cursor could part
 * them.
 */
bool step_ends_before(const struct step *step, const struct interval *interval, uint64_t step_ns)
{
        return step->is_open && interval->from_ns / step_ns != step->from_ns / step_ns &&
               interval->end_ns > interval->from_ns;
}

/*
 * A scaled count also stands for earlier intervals in which the event had no counter. That part is
 * left out, or each turn on a counter would look like a burst.
 */
static struct count event_total(const struct count *rows, size_t n_rows)
{
        struct count total = count_combine(rows, n_rows);

        for (const struct count *row = rows; row < rows + n_rows; row++) {
                if (row->value <= row->raw)
                        continue;

                uint64_t own = row->running_ns == 0 ? row->raw
                                                    : scale_saturating(row->raw, row->enabled_ns,
                                                                       row->running_ns);
                total.value -= row->value - MIN(own, row->value);
        }
        return total;
}

/* Of equals the first stays, so that the answer does not depend on how intervals were merged. */
static void peak_raise(struct peak *peak, struct peak other)
{
        if (isfinite(other.value) && !(other.value <= peak->value))
                *peak = other;
}

static void raise_peaks_to_span(struct step *step, const struct count *grid, uint64_t from_ns,
                                uint64_t end_ns)
{
        const struct result *layout = step->layout;
        struct metric_span span = { layout, step->totals, 1, end_ns - from_ns };

        for (size_t i = 0; i < layout->n_events; i++) {
                step->totals[i] = event_total(grid + i * layout->n_rows, layout->n_rows);

                double rate = (double)step->totals[i].value * NS_PER_S / (double)span.elapsed_ns;
                if (count_is_known(&step->totals[i]))
                        peak_raise(&step->peaks[i], (struct peak){ rate, from_ns, end_ns });
        }
        for (size_t i = 0; i < layout->n_metrics; i++)
                peak_raise(&step->peaks[layout->n_events + i],
                           (struct peak){ metric_over_all(&layout->metrics[i], &span).value,
                                          from_ns, end_ns });
}

void step_add(struct step *step, const struct interval *interval)
{
        struct shape shape = shape_with_peaks(step->layout);
        size_t n_peaks = step->peaks ? shape.n_peaks : 0;

        if (step->is_open) {
                for (size_t i = 0; i < shape_cells(shape); i++)
                        count_extend(&step->sums[i], &interval->grid[i]);
        } else {
                memcpy(step->sums, interval->grid, shape_cells(shape) * sizeof(*step->sums));
                for (size_t i = 0; i < n_peaks; i++)
                        step->peaks[i] = (struct peak){ NAN, interval->from_ns, interval->from_ns };
                step->from_ns = interval->from_ns;
                step->is_open = true;
        }
        step->end_ns = interval->end_ns;

        if (interval->peaks)
                for (size_t i = 0; i < n_peaks; i++)
                        peak_raise(&step->peaks[i], interval->peaks[i]);
        else if (n_peaks > 0)
                raise_peaks_to_span(step, interval->grid, interval->from_ns, interval->end_ns);
}

void step_raise_peaks_to_mean(struct step *step)
{
        raise_peaks_to_span(step, step->sums, step->from_ns, step->end_ns);
}
