#include "daemon/model/cgroup_rows.h"

static void row_clear(struct cgroup_row *row)
{
        free(row->path);
        free(row->counts);
}

void cgroup_rows_clear(struct cgroup_rows *rows)
{
        for (size_t i = 0; i < rows->n_rows; i++)
                row_clear(&rows->rows[i]);
        free(rows->rows);
        *rows = (struct cgroup_rows){ 0 };
}

void cgroup_intervals_free(struct cgroup_interval *intervals, size_t n_intervals)
{
        for (size_t i = 0; i < n_intervals; i++)
                cgroup_rows_clear(&intervals[i].rows);
        free(intervals);
}

/* The index at which the path is, or would be. */
static size_t rows_search(const struct cgroup_rows *rows, const char *path)
{
        size_t low = 0;

        for (size_t high = rows->n_rows; low < high;) {
                size_t middle = (low + high) / 2;

                if (strcmp(rows->rows[middle].path, path) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

int cgroup_rows_extend(struct cgroup_rows *sum, const struct cgroup_row *later, size_t n_events)
{
        size_t at = rows_search(sum, later->path);

        if (at < sum->n_rows && string_equal(sum->rows[at].path, later->path)) {
                for (size_t i = 0; i < n_events; i++)
                        count_extend(&sum->rows[at].counts[i], &later->counts[i]);
                sum->rows[at].seen_ns = later->seen_ns;
                return 0;
        }

        struct cgroup_row row = { strdup(later->path), later->level,
                                  calloc(n_events + 1, sizeof(*row.counts)), later->seen_ns };
        if (!row.path || !row.counts || !ARRAY_APPEND(sum->rows, sum->n_rows)) {
                row_clear(&row);
                return -ENOMEM;
        }
        memcpy(row.counts, later->counts, n_events * sizeof(*row.counts));
        memmove(sum->rows + at + 1, sum->rows + at, (sum->n_rows - 1 - at) * sizeof(row));
        sum->rows[at] = row;
        return 0;
}

int cgroup_rows_extend_all(struct cgroup_rows *sum, const struct cgroup_rows *later,
                           size_t n_events)
{
        int r = 0;

        sum->is_known |= later->is_known;
        sum->n_left_out = MAX(sum->n_left_out, later->n_left_out);
        for (size_t i = 0; r >= 0 && i < later->n_rows; i++)
                r = cgroup_rows_extend(sum, &later->rows[i], n_events);
        return r;
}

void cgroup_rows_limit(struct cgroup_rows *rows, size_t max_rows)
{
        while (rows->n_rows > max_rows) {
                struct cgroup_row *oldest = rows->rows, *end = rows->rows + rows->n_rows--;

                /* Of a cgroup and those below it that went together, it goes last. */
                for (struct cgroup_row *row = oldest; row < end; row++)
                        if (row->seen_ns <= oldest->seen_ns)
                                oldest = row;
                row_clear(oldest);
                memmove(oldest, oldest + 1, (size_t)(end - oldest - 1) * sizeof(*oldest));
                rows->n_left_out++;
        }
}

void cgroup_rows_set_partial(struct cgroup_rows *rows, size_t n_events)
{
        for (size_t i = 0; i < rows->n_rows; i++)
                for (struct count *count = rows->rows[i].counts;
                     count < rows->rows[i].counts + n_events; count++)
                        count->quality = MAX(count->quality, QUALITY_PARTIAL);
}
