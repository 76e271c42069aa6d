#include "daemon/model/series.h"

/* Narrow grids begin with room for several, since most series grow for a second. */
enum {
        FIRST_CELLS = 128
};

struct series *series_new(size_t n_cells, uint64_t from_ns)
{
        struct series *series = calloc(1, sizeof(*series));
        if (!series)
                return NULL;

        series->n_cells = n_cells;
        series->from_ns = from_ns;
        return series;
}

void series_free(struct series *series)
{
        if (!series)
                return;

        free(series->end_ns);
        free(series->cells);
        free(series);
}

static int series_grow(struct series *series)
{
        size_t capacity = MAX(series->capacity * 2, FIRST_CELLS / (series->n_cells + 1) + 1);

        uint64_t *end_ns = reallocarray(series->end_ns, capacity, sizeof(*end_ns));
        if (!end_ns)
                return -ENOMEM;
        series->end_ns = end_ns;

        struct count *cells =
                reallocarray(series->cells, capacity * MAX(series->n_cells, 1), sizeof(*cells));
        if (!cells)
                return -ENOMEM;
        series->cells = cells;
        series->capacity = capacity;
        return 0;
}

struct count *series_append(struct series *series, uint64_t end_ns)
{
        if (series->n_intervals == series->capacity && series_grow(series) < 0)
                return NULL;

        series->end_ns[series->n_intervals] = end_ns;
        return series_grid(series, series->n_intervals++);
}
