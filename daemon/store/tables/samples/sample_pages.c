/*
 * Reads a run's samples, as a listing or as a profile.
 *
 * A cursor is a batch's number and a position. For a listing they say where to go on. For a profile
 * the batch is the last that it covers, so that it can be built again just as it was.
 */

#include "daemon/store/tables/samples/sample_pages.h"
#include "daemon/store/tables/samples/samples.h"

enum {
        POSITION_BITS = 20,
        CHUNKS_PER_SNAPSHOT = 64,
};

_Static_assert(PROFILE_MAX_ROWS < 1 << POSITION_BITS && CHUNK_MAX_SAMPLES < 1 << POSITION_BITS,
               "a position fits in a cursor");

struct sample_paging {
        struct query query;
        struct sample_query wanted;
        struct sample_page page;
};

/* Goes through the chunks that may hold samples of the filter's span. */
struct scan {
        struct db *db;
        /* It has the chunk at hand. Its profile, if it has one, is told when a segment ends. */
        struct bookmark *mark;
        /* Where to look for the next chunk. */
        uint64_t batch;
        size_t n_chunks;
};

static bool check(struct db *db, int r)
{
        if (r == -EBADMSG)
                db_fail_damaged(db, "a chunk of samples");
        return db_check(db, r >= 0);
}

static struct scan scan_begin(struct db *db, struct bookmark *mark, uint64_t first_batch)
{
        struct row row = db_query(db,
                                  "SELECT batch FROM sample_chunks WHERE session = ? AND run = ?"
                                  " AND end_ns >= ? ORDER BY end_ns, rowid",
                                  DB_RUN_KEY(mark->key.run),
                                  db_int(MIN(mark->key.query.filter.from_ns, INT64_MAX)));

        return (struct scan){ db, mark,
                              row_next(&row) ? MAX(row_int(&row, 0), first_batch) : INT64_MAX };
}

static struct segment_view view_of(const struct bookmark *mark)
{
        return (struct segment_view){ &mark->dictionary, mark->names };
}

static void read_names(struct db *db, struct bookmark *mark)
{
        names_free(mark->names);
        mark->names = names_new();
        if (!db_check(db, mark->names))
                return;

        struct row row =
                db_query(db,
                         "SELECT segment, data FROM sample_names WHERE session = ? AND run = ?"
                         " AND segment IN (0, ?) AND batch <= ? ORDER BY segment, batch",
                         DB_RUN_KEY(mark->key.run), db_int(mark->segment), db_int(mark->key.batch));
        while (row_next(&row)) {
                mark->names_cover_run = row_int(&row, 0) == 0;
                check(db, names_unpack(mark->names, row_blob(&row, 1)));
        }
        names_finish(mark->names);
}

void samples_enter_segment(struct db *db, struct bookmark *mark, uint64_t segment)
{
        struct segment_view ending = view_of(mark);

        if (mark->profile)
                check(db, profile_end_segment(mark->profile, &ending));
        dictionary_empty(&mark->dictionary);
        mark->segment = segment;
        if (!mark->names_cover_run)
                read_names(db, mark);

        struct row row = db_query(db,
                                  "SELECT data FROM sample_dictionaries"
                                  " WHERE session = ? AND run = ? AND segment = ? ORDER BY batch",
                                  DB_RUN_KEY(mark->key.run), db_int(segment));
        while (row_next(&row))
                check(db, dictionary_unpack(&mark->dictionary, row_blob(&row, 0)));
}

static bool scan_next(struct scan *scan)
{
        struct bookmark *mark = scan->mark;
        struct db *db = scan->db;

        if (++scan->n_chunks % CHUNKS_PER_SNAPSHOT == 0)
                db_yield(db);

        struct row row =
                db_query(db,
                         "SELECT batch, segment, first_ns, data FROM sample_chunks"
                         " WHERE session = ? AND run = ? AND batch BETWEEN ? AND ?"
                         " ORDER BY batch",
                         DB_RUN_KEY(mark->key.run), db_int(scan->batch), db_int(mark->key.batch));
        const struct sample_filter *filter = &mark->key.query.filter;
        if (!row_next(&row) ||
            row_int(&row, 2) >=
                    (mark->key.is_profile ? sample_filter_horizon_ns(filter) : filter->to_ns))
                return false;

        scan->batch = row_int(&row, 0) + 1;
        if (row_int(&row, 0) == mark->batch)
                return true;

        mark->batch = row_int(&row, 0);
        if (row_int(&row, 1) != mark->segment)
                samples_enter_segment(db, mark, row_int(&row, 1));
        return !db_failed(db) &&
               check(db, chunk_unpack(mark->chunk, &mark->dictionary, row_blob(&row, 3)));
}

void samples_visit(struct db *db, struct run_key key, uint64_t from_ns, uint64_t to_ns,
                   sample_visitor *visit, void *context)
{
        struct bookmark_key wanted = { key, samples_last_batch(db, key),
                                       .query.filter = { from_ns, to_ns } };

        CLEANUP(bookmark_free) struct bookmark *mark = bookmark_new(&wanted);
        if (!db_check(db, mark))
                return;

        for (struct scan scan = scan_begin(db, mark, 0); scan_next(&scan);) {
                struct segment_view segment = view_of(mark);

                for (size_t i = 0; i < mark->chunk->n_samples; i++) {
                        const struct sample *sample = &mark->chunk->samples[i];

                        if (sample->time_ns >= from_ns && sample->time_ns < to_ns &&
                            !check(db, visit(context, &segment, sample)))
                                return;
                }
        }
}

static void read_listing(struct sample_paging *paging, struct db *db, struct bookmark *mark,
                         uint64_t batch, size_t position)
{
        struct sample_listing *listing = &paging->page.listing;
        const struct chunk *chunk = mark->chunk;

        if (paging->wanted.has_places && !listing->has_places)
                sample_listing_want_places(listing);
        if (paging->wanted.is_distinct && !listing->is_distinct)
                sample_listing_want_distinct(listing);
        for (struct scan scan = scan_begin(db, mark, batch); scan_next(&scan);) {
                struct segment_view segment = view_of(mark);

                for (size_t i = mark->batch == batch ? position : 0; i < chunk->n_samples; i++) {
                        const struct sample *sample = &chunk->samples[i];

                        if (!sample_filter_passes(&mark->key.query.filter, &segment, sample))
                                continue;
                        if (sample_listing_is_full(listing, paging->wanted.limit)) {
                                paging->page.next = mark->batch << POSITION_BITS | i;
                                return;
                        }
                        if (!check(db, sample_listing_add(listing, &segment, mark->segment, chunk,
                                                          sample)))
                                return;
                }
        }
}

static int sum_samples(struct db *db, struct bookmark *mark)
{
        struct segment_view segment = view_of(mark);

        mark->segment = mark->batch = 0;
        for (struct scan scan = scan_begin(db, mark, 0); scan_next(&scan);) {
                segment = view_of(mark);
                check(db, profile_add_chunk(mark->profile, &segment, mark->chunk));
        }
        if (db_failed(db))
                return 0;
        return profile_end_segment(mark->profile, &segment) ?: profile_finish(mark->profile);
}

static bool build_profile(struct db *db, struct bookmark *mark)
{
        mark->profile = profile_new(&mark->key.query, PROFILE_MAX_ROWS);
        if (!db_check(db, mark->profile))
                return false;

        int r = sum_samples(db, mark);
        if (r == -EAGAIN)
                r = sum_samples(db, mark);
        bookmark_keep_only_profile(mark);
        return check(db, r);
}

static void read_profile(struct sample_paging *paging, struct db *db, struct bookmark *mark,
                         size_t position)
{
        struct profile_rows *rows = &paging->page.profile;

        if ((!mark->profile && !build_profile(db, mark)) ||
            !check(db, profile_read(mark->profile, rows, position, paging->wanted.limit)))
                return;

        verdict_judge(&paging->page.verdict, &rows->totals, paging->page.result,
                      mark->key.query.filter.event);
        if (position + rows->n_rows < rows->n_all_rows)
                paging->page.next = mark->key.batch << POSITION_BITS | (position + rows->n_rows);
}

void samples_check_access(struct db *db, const struct viewer *viewer, struct run_key key)
{
        if (!viewer->sees_all &&
            db_number(db, "SELECT restricted FROM sample_chunks WHERE session = ? AND run = ?",
                      DB_RUN_KEY(key))) {
                error_hint(&db->error, "Record it again, or ask an operator to read it.");
                db_refuse(db, ERROR_DENIED,
                          "the samples of session %" PRIu64 " were taken with an operator's rights",
                          key.session);
        }
}

static void check_query(const struct sample_paging *paging, struct db *db, struct run_key key)
{
        const struct result *result = paging->page.result;
        uint64_t event = paging->wanted.what.filter.event;

        samples_check_access(db, &paging->query.lookup.viewer, key);
        if (!db_failed(db) && result && key.run > 0 && event != FILTER_ANY &&
            event >= result->n_events) {
                error_hint(&db->error, "Events count from 0, in the order of the result.");
                db_refuse(db, ERROR_INVALID_PARAMS, "the run has no event %" PRIu64, event);
        }
}

uint64_t samples_last_batch(struct db *db, struct run_key key)
{
        uint64_t of_chunks =
                db_number(db, "SELECT max(batch) FROM sample_chunks WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));
        uint64_t of_names =
                db_number(db, "SELECT max(batch) FROM sample_names WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));

        return MAX(of_chunks, of_names);
}

static void read_page(struct sample_paging *paging, struct db *db, struct run_key run)
{
        const struct sample_query *wanted = &paging->wanted;
        struct bookmarks *bookmarks = store_bookmarks(paging->query.store);
        struct bookmark_key key = { run, samples_last_batch(db, run), wanted->is_profile,
                                    wanted->what };
        uint64_t batch = wanted->cursor >> POSITION_BITS;
        size_t position = wanted->cursor % (1 << POSITION_BITS);

        if (wanted->is_profile && batch > 0)
                key.batch = MIN(key.batch, batch);

        CLEANUP(bookmark_free)
        struct bookmark *mark = bookmarks_take(bookmarks, &key, wanted->cursor == 0);
        if (!db_check(db, mark))
                return;

        if (wanted->is_profile)
                read_profile(paging, db, mark, position);
        else
                read_listing(paging, db, mark, batch, position);
        if (paging->page.next > 0 && !db_failed(db))
                bookmarks_put(bookmarks, steal(mark));
}

static void paging_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct sample_paging *paging = CONTAINER_OF(query, struct sample_paging, query);
        struct run_key key = query_begin_page(query, db, overlay, &paging->page.result);

        paging->page.trimmed_ns =
                db_number(db, "SELECT samples_trimmed_ns FROM runs WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));
        check_query(paging, db, key);
        if (!db_failed(db))
                read_page(paging, db, key);
}

static void paging_clear(struct query *query)
{
        struct sample_paging *paging = CONTAINER_OF(query, struct sample_paging, query);

        if (paging->page.next > 0)
                bookmarks_expire_later(store_bookmarks(query->store));
        result_free(paging->page.result);
        sample_listing_clear(&paging->page.listing);
        profile_rows_clear(&paging->page.profile);
}

int store_samples(struct store *store, struct viewer viewer, const struct session_ref *ref,
                  const struct sample_query *query, store_answered *done, void *context)
{
        static const struct query_kind kind = { paging_run, paging_clear,
                                                QUERY_STRUCT(sample_paging) };
        struct sample_paging paging = { { &kind, done, context }, *query };

        return store_query(store, viewer, ref, &paging.query);
}
