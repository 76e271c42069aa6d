#include "client/pmuctl/perf_stat/table.h"

static union count part_at(union count entry, enum perf_parts kind, size_t index)
{
        if (kind == PARTS_THREADS)
                return (union count){ .thread = field_item(entry.event, threads, index) };
        if (kind == PARTS_CPUS)
                return (union count){ .cpu = field_item(entry.event, cpus, index) };
        return index == 0 ? entry : (union count){ NULL };
}

static uint64_t part_id(union count part)
{
        return field_number(part.cpu, cpu) + field_number(part.thread, tid);
}

/* n_parts if there is none. Parts come in the same order each time, so the guess is seldom wrong.
 */
static size_t table_find_part(const struct perf_table *table, union count part, size_t guess)
{
        for (size_t i = 0; i < table->n_parts; i++)
                if (part_id(table->parts[(guess + i) % table->n_parts]) == part_id(part))
                        return (guess + i) % table->n_parts;
        return table->n_parts;
}

static int compare_parts(const void *a, const void *b)
{
        uint64_t x = part_id(*(const union count *)a), y = part_id(*(const union count *)b);

        return (x > y) - (x < y);
}

static void table_find_parts(struct perf_table *table, enum perf_parts kind)
{
        union count part;

        if (kind == PARTS_NONE) {
                allocated(ARRAY_APPEND(table->parts, table->n_parts));
                return;
        }
        FIELD_FOREACH(event, table->span, events)
                for (size_t i = 0; (part = part_at(event, kind, i)).event; i++)
                        if (table_find_part(table, part, i) == table->n_parts)
                                *allocated(ARRAY_APPEND(table->parts, table->n_parts)) = part;
        if (table->n_parts > 1)
                qsort(table->parts, table->n_parts, sizeof(*table->parts), compare_parts);
}

static void cell_add(struct perf_cell *cell, union count part, size_t n_runs)
{
        cell->last = part;
        cell->running_ns += (double)field_number(part.event, running_ns) / (double)n_runs;
        cell->enabled_ns += (double)field_number(part.event, enabled_ns) / (double)n_runs;
        if (!count_value(part))
                return;

        spread_add(&cell->value, json_object_get_double(count_value(part)));
        cell->sum += field_number(part.event, count);
}

void perf_table_init(struct perf_table *table, JSON_ARRAY(struct rpc_interval) spans,
                     enum perf_parts kind)
{
        *table = (struct perf_table){ .n_runs = json_length(spans) };
        table->span = json_item(spans, table->n_runs - 1);
        table->n_events = field_length(table->span, events);
        table->n_metrics = field_length(table->span, metrics);
        table_find_parts(table, kind);

        size_t n_entries = table->n_events + table->n_metrics;
        table->cells = allocated(calloc(n_entries * table->n_parts + 1, sizeof(*table->cells)));

        JSON_FOREACH(span, spans) {
                spread_add(&table->elapsed_ns, (double)span_ns(span));
                for (size_t entry = 0; entry < n_entries; entry++) {
                        union count whole = span_entry(span, entry), part;

                        for (size_t i = 0; (part = part_at(whole, kind, i)).event; i++) {
                                size_t index = table_find_part(table, part, i);

                                if (index < table->n_parts)
                                        cell_add(perf_table_cell(table, entry, index), part,
                                                 table->n_runs);
                        }
                }
        }
}

void perf_table_clear(struct perf_table *table)
{
        free(table->parts);
        free(table->cells);
}

double perf_noise_percent(const struct spread *spread)
{
        double percent = 100 * sqrt(spread_variance(spread) / (double)spread->n) / spread->mean;

        return isfinite(percent) ? percent : 0;
}
