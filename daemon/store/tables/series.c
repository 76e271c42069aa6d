/*
 * A page of a run's intervals. Each chunk is read in a snapshot of its own and found by time, so
 * that chunks may be merged or trimmed meanwhile.
 */
#include "daemon/store/tables/series.h"

#include "daemon/store/tables/cgroups.h"
#include "daemon/store/tables/intervals.h"
#include "daemon/store/tables/results.h"

struct page_query {
        struct query query;
        struct series_query wanted;
        struct series_page page;
};

struct paging {
        struct series_query wanted;
        struct series_page page;

        /* Only intervals that end from first_ns to last_ns are left to take. */
        uint64_t first_ns;
        uint64_t last_ns;
        bool complete;
        struct step step;
};

static void close_step(struct paging *paging, struct db *db)
{
        struct series_page *page = &paging->page;
        struct shape shape = shape_with_peaks(page->result);
        struct step *step = &paging->step;
        size_t index = page->intervals->n_intervals;

        if (!step->is_open)
                return;
        step->is_open = false;

        struct count *grid = series_append(page->intervals, step->end_ns);
        if (!db_check(db, grid))
                return;

        if (paging->wanted.without_cpus)
                for (size_t i = 0; i < shape.n_events; i++)
                        grid[i] = result_sum(page->result, step->sums, i);
        else
                memcpy(grid, step->sums, shape_cells(shape) * sizeof(*grid));

        if (page->peaks) {
                step_raise_peaks_to_mean(step);
                memcpy(page->peaks + index * shape.n_peaks, step->peaks,
                       shape.n_peaks * sizeof(*step->peaks));
        }
}

static void take_interval(struct paging *paging, struct db *db, const struct interval *interval)
{
        struct series *intervals = paging->page.intervals;
        struct step *step = &paging->step;
        /* A page cannot hold a hole in time, so the next begins after it. */
        bool hole = step->is_open && interval->from_ns > step->end_ns;

        if (hole || step_ends_before(step, interval, paging->wanted.step_ns))
                close_step(paging, db);
        if (hole || intervals->n_intervals >= paging->wanted.limit) {
                paging->page.next = step->end_ns + 1;
                paging->complete = true;
                return;
        }

        step_add(step, interval);
        if (intervals->n_intervals == 0)
                intervals->from_ns = step->from_ns;
}

/* False if it takes nothing for want of peaks, which the first release did not store. */
static bool take_chunk(struct paging *paging, struct db *db, struct cursor bytes, bool needs_peaks)
{
        CLEANUP(chunk_reader_free) struct chunk_reader *reader = NULL;
        struct interval interval;

        int r = chunk_reader_new(&reader, shape_with_peaks(paging->page.result), bytes);
        if (r == 0 && needs_peaks && !chunk_reader_has_peaks(reader))
                return false;

        while (r >= 0 && !paging->complete && (r = chunk_reader_next(reader, &interval)) > 0) {
                if (interval.end_ns > paging->last_ns)
                        paging->complete = true;
                else if (interval.end_ns >= paging->first_ns)
                        take_interval(paging, db, &interval);
        }
        if (db_check(db, r != -ENOMEM) && r < 0)
                db_fail_damaged(db, "a chunk of intervals");
        return true;
}

/* Whether no edge of the span or of a step can fall inside one of the summary's intervals. */
static bool summary_will_do(const struct paging *paging, uint64_t from_ns, uint64_t end_ns)
{
        uint64_t step_ns = paging->wanted.step_ns;

        if (from_ns + 1 < paging->first_ns || end_ns > paging->last_ns)
                return false;
        return step_ns % SUMMARY_STEP_NS == 0 || from_ns / step_ns == end_ns / step_ns;
}

/* Takes the chunks that end next: one, unless intervals of no length follow it. */
static void take_next_chunks(struct paging *paging, struct db *db, struct run_key key)
{
        struct row row = db_query(db,
                                  "SELECT id, from_ns, end_ns, summary FROM chunks"
                                  " WHERE session = ? AND run = ? AND end_ns >= ?"
                                  " ORDER BY end_ns, id",
                                  DB_RUN_KEY(key), db_int(paging->first_ns));
        if (!row_next(&row)) {
                paging->complete = true;
                return;
        }

        uint64_t end_ns = row_int(&row, 2);
        do {
                if (!row_is_null(&row, 3) && summary_will_do(paging, row_int(&row, 1), end_ns) &&
                    take_chunk(paging, db, row_blob(&row, 3), paging->wanted.with_peaks))
                        continue;

                struct row data = db_query(db, "SELECT data FROM chunks WHERE id = ?",
                                           db_int(row_int(&row, 0)));
                if (row_next(&data))
                        take_chunk(paging, db, row_blob(&data, 0), false);
        } while (!paging->complete && row_next(&row) && row_int(&row, 2) == end_ns);

        paging->first_ns = end_ns + 1;
        paging->complete |= end_ns >= INT64_MAX;
}

static bool begin_page(struct paging *paging, struct db *db)
{
        struct series_query *wanted = &paging->wanted;
        const struct result *result = paging->page.result;
        struct shape shape = shape_with_peaks(result);
        size_t n_cells = wanted->without_cpus ? shape.n_events : shape_cells(shape);
        size_t n_cgroup_cells = wanted->with_cgroups ? result->cgroups.n_rows * shape.n_events : 0;
        size_t max_intervals = MAX(STORE_MAX_PAGE_CELLS / MAX(n_cells + n_cgroup_cells, 1), 1);

        wanted->limit = wanted->limit > 0 ? MIN(wanted->limit, max_intervals) : max_intervals;
        wanted->step_ns = MAX(wanted->step_ns, 1);
        paging->first_ns = wanted->from_ns > 0 ? add_saturating(wanted->from_ns, 1) : 0;
        paging->first_ns = MIN(MAX(paging->first_ns, wanted->cursor), INT64_MAX);
        paging->last_ns = wanted->to_ns > 0 ? wanted->to_ns : UINT64_MAX;

        paging->page.intervals = series_new(n_cells, wanted->from_ns);
        if (wanted->with_peaks)
                paging->page.peaks = calloc(wanted->limit * shape.n_peaks + 1, sizeof(struct peak));
        return db_check(db, paging->page.intervals && (paging->page.peaks || !wanted->with_peaks) &&
                                    step_init(&paging->step, result, wanted->with_peaks) == 0);
}

/* In place: each sum takes the place of a count that has been summed already. */
static void drop_cpus(struct result *result)
{
        for (size_t i = 0; i < result->n_events; i++)
                result->totals[i] = result_sum(result, result->totals, i);
        free(steal(result->cpus));
        result->n_rows = 1;
}

void series_read_page(struct db *db, struct run_key key, struct series_query wanted,
                      struct series_page *page)
{
        struct paging paging = { .wanted = wanted, .page = *page };

        if (begin_page(&paging, db)) {
                while (!paging.complete) {
                        take_next_chunks(&paging, db, key);
                        db_yield(db);
                }
                close_step(&paging, db);
        }
        step_clear(&paging.step);
        *page = paging.page;
}

static void paging_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct page_query *paging = CONTAINER_OF(query, struct page_query, query);
        struct run_key key = query_begin_page(query, db, overlay, &paging->page.result);

        if (!paging->page.result)
                return;
        paging->page.trimmed_ns = db_number(
                db, "SELECT trimmed_ns FROM runs WHERE session = ? AND run = ?", DB_RUN_KEY(key));

        series_read_page(db, key, paging->wanted, &paging->page);
        if (db_failed(db))
                return;
        if (paging->wanted.with_cgroups && paging->page.result->cgroups.is_known)
                cgroups_read_page(db, &paging->page);
        if (paging->wanted.without_cpus)
                drop_cpus(paging->page.result);

        /* If the session went meanwhile, the page may lack its end. */
        if (key.run > 0)
                result_require_run(db, key);
}

static void paging_clear(struct query *query)
{
        struct page_query *paging = CONTAINER_OF(query, struct page_query, query);

        result_free(paging->page.result);
        if (paging->page.cgroups)
                cgroup_intervals_free(paging->page.cgroups, paging->page.intervals->n_intervals);
        series_free(paging->page.intervals);
        free(paging->page.peaks);
}

int store_series(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 const struct series_query *query, store_answered *done, void *context)
{
        static const struct query_kind kind = { paging_run, paging_clear, QUERY_STRUCT(page_query),
                                                QUERY_SHORT };
        struct page_query paging = { { &kind, done, context }, *query };

        return store_query(store, viewer, ref, &paging.query);
}
