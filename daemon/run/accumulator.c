#include "daemon/run/accumulator.h"

#include "daemon/count/snapshot.h"

/* A counter that ran for less than this has seen mostly the switch that put it on. */
#define SLIVER_NS NS_PER_MS

int accumulator_init(struct accumulator *accumulator, struct count *totals, size_t n_cells)
{
        accumulator->cells = calloc(n_cells + 1, sizeof(*accumulator->cells));
        accumulator->interval = calloc(n_cells + 1, sizeof(*accumulator->interval));
        accumulator->phase = calloc(n_cells + 1, sizeof(*accumulator->phase));
        if (!accumulator->cells || !accumulator->interval || !accumulator->phase)
                return -ENOMEM;

        accumulator->n_cells = n_cells;
        accumulator->totals = totals;
        accumulator_restart(accumulator, accumulator->interval);
        accumulator_restart(accumulator, accumulator->phase);
        return 0;
}

void accumulator_clear(struct accumulator *accumulator)
{
        free(accumulator->cells);
        free(accumulator->interval);
        free(accumulator->phase);
        *accumulator = (struct accumulator){ 0 };
}

void accumulator_restart(const struct accumulator *accumulator, struct count *grid)
{
        for (size_t i = 0; i < accumulator->n_cells; i++)
                grid[i] = COUNT_EMPTY;
}

void accumulator_rebase(struct accumulator *accumulator, const struct reading *readings)
{
        for (size_t i = 0; i < accumulator->n_cells; i++)
                accumulator->cells[i].base = readings[i];
}

static void span_extrapolate(struct count *span, uint64_t stands_for_ns, const struct count *total)
{
        uint64_t waited_ns = stands_for_ns - span->running_ns;

        span->quality = QUALITY_SCALED;
        if (span->running_ns < SLIVER_NS && span->running_ns < waited_ns)
                span->value = add_saturating(
                        span->raw,
                        scale_saturating(add_saturating(total->raw, span->raw), waited_ns,
                                         total->running_ns + span->running_ns));
        else
                span->value = scale_saturating(span->raw, stands_for_ns, span->running_ns);
}

static struct count cell_advance(struct accumulator_cell *cell, const struct reading *now,
                                 const struct count *total)
{
        bool missed = now->missed_ns > cell->base.missed_ns;
        struct count span = {
                .raw = counter_rise(cell->base.raw, now->raw),
                .enabled_ns = counter_rise(cell->base.enabled_ns, now->enabled_ns),
                .running_ns = counter_rise(cell->base.running_ns, now->running_ns),
                .quality = now->best,
        };

        cell->base = *now;
        cell->gapped |= missed;
        if (now->best != QUALITY_EXACT)
                return span;

        uint64_t stands_for_ns = cell->carry_ns + span.enabled_ns;
        span.value = span.raw;
        cell->carry_ns = span.running_ns == 0 ? stands_for_ns : 0;

        if (span.running_ns == 0 && span.raw == 0 && (missed || span.enabled_ns > 0))
                span.quality = QUALITY_NOT_COUNTED;
        else if (span.running_ns > 0 && span.running_ns < stands_for_ns)
                span_extrapolate(&span, stands_for_ns, total);
        if (missed)
                span.quality = MAX(span.quality, QUALITY_PARTIAL);
        return span;
}

/* No later span will stand for the carried time, so the run's own average must. */
static void span_settle(struct count *span, struct accumulator_cell *cell,
                        const struct count *total)
{
        if (cell->carry_ns == 0 || total->running_ns == 0)
                return;

        span->value = add_saturating(
                span->value, scale_saturating(total->raw, cell->carry_ns, total->running_ns));
        span->quality = cell->gapped ? QUALITY_PARTIAL : QUALITY_SCALED;
        cell->carry_ns = 0;
}

/* count_extend(), with the usual case at hand: nothing is inexact, and nothing overflows. */
static inline void sum_extend(struct count *sum, const struct count *span)
{
        struct count plain = { sum->value + span->value, sum->raw + span->raw,
                               sum->enabled_ns + span->enabled_ns,
                               sum->running_ns + span->running_ns, QUALITY_EXACT };
        uint64_t bits = sum->value | sum->raw | sum->enabled_ns | sum->running_ns | span->value |
                        span->raw | span->enabled_ns | span->running_ns;

        if (span->quality == QUALITY_EXACT && bits <= INT64_MAX &&
            (sum->quality == QUALITY_EXACT || sum->quality == QUALITY_ABSENT))
                *sum = plain;
        else
                count_extend(sum, span);
}

static inline void accumulator_add(struct accumulator *accumulator, size_t index,
                                   const struct count *span)
{
        struct count *total = &accumulator->totals[index];

        sum_extend(total, span);
        sum_extend(&accumulator->interval[index], span);
        sum_extend(&accumulator->phase[index], span);
        if (accumulator->cells[index].gapped)
                total->quality = MAX(total->quality, QUALITY_PARTIAL);
}

void accumulator_fold(struct accumulator *accumulator, const struct reading *readings, bool last)
{
        for (size_t i = 0; i < accumulator->n_cells; i++) {
                struct count span =
                        cell_advance(&accumulator->cells[i], &readings[i], &accumulator->totals[i]);

                if (last)
                        span_settle(&span, &accumulator->cells[i], &accumulator->totals[i]);
                accumulator_add(accumulator, i, &span);
        }
}

void accumulator_settle_phase(struct accumulator *accumulator)
{
        for (size_t i = 0; i < accumulator->n_cells; i++) {
                const struct count *phase = &accumulator->phase[i];
                struct accumulator_cell *cell = &accumulator->cells[i];
                struct count span = { .quality = QUALITY_SCALED };

                if (cell->carry_ns == 0 || phase->running_ns == 0)
                        continue;
                span.value = scale_saturating(phase->raw, cell->carry_ns, phase->running_ns);
                cell->carry_ns = 0;
                accumulator_add(accumulator, i, &span);
        }
}

void accumulator_skip(struct accumulator *accumulator)
{
        for (size_t i = 0; i < accumulator->n_cells; i++) {
                struct accumulator_cell *cell = &accumulator->cells[i];
                struct count span = { .quality = MAX(cell->base.best, QUALITY_NOT_COUNTED) };

                cell->gapped |= cell->base.best == QUALITY_EXACT;
                accumulator_add(accumulator, i, &span);
        }
}

struct count reading_count(const struct reading *reading)
{
        struct accumulator_cell from_zero = { 0 };
        struct count nothing_before = { 0 };

        return cell_advance(&from_zero, reading, &nothing_before);
}

static void count_save(const struct count *count, struct buffer *out)
{
        reading_save(&(struct reading){ .raw = count->raw,
                                        .enabled_ns = count->enabled_ns,
                                        .running_ns = count->running_ns,
                                        .best = count->quality },
                     out);
        buffer_add_varint(out, count->value - count->raw);
}

static struct count count_restore(struct cursor *in)
{
        struct reading saved;

        reading_restore(&saved, in);
        return (struct count){ .value = saved.raw + cursor_varint(in),
                               .raw = saved.raw,
                               .enabled_ns = saved.enabled_ns,
                               .running_ns = saved.running_ns,
                               .quality = saved.best };
}

void accumulator_save(const struct accumulator *accumulator, struct buffer *out)
{
        for (size_t i = 0; i < accumulator->n_cells; i++) {
                reading_save(&accumulator->cells[i].base, out);
                buffer_add_varint(out, accumulator->cells[i].carry_ns);
                buffer_add_varint(out, accumulator->cells[i].gapped);
                count_save(&accumulator->interval[i], out);
                count_save(&accumulator->phase[i], out);
        }
}

void accumulator_restore(struct accumulator *accumulator, struct cursor *in)
{
        for (size_t i = 0; i < accumulator->n_cells; i++) {
                reading_restore(&accumulator->cells[i].base, in);
                accumulator->cells[i].carry_ns = cursor_varint(in);
                accumulator->cells[i].gapped = cursor_varint(in) != 0;
                accumulator->interval[i] = count_restore(in);
                accumulator->phase[i] = count_restore(in);
        }
}
