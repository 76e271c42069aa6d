/*
 * Reads a run's samples, as a listing or as a profile.
 *
 * A cursor is a batch's number and a position. For a listing they say where to go on. For a profile
 * the batch is the last that it covers, so that it can be built again just as it was.
 */
#include <inttypes.h>

#include "daemon/store/profile_cache.h"
#include "daemon/store/samples.h"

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
        store_sampled *done;
        void *context;
};

/* Goes through the chunks that may hold samples of the filter's span. */
struct scan {
        struct db *db;
        struct run_key key;
        const struct sample_filter *filter;
        uint64_t last_batch;
        /* Told when a segment ends. May be NULL. */
        struct profile *profile;

        /* Of the chunk at hand, or before the first, of where to look. */
        uint64_t batch;
        uint64_t segment;
        struct dictionary dictionary;
        struct chunk *chunk;
        size_t n_chunks;
};

static bool check(struct db *db, int r)
{
        if (r == -EBADMSG)
                db_fail_damaged(db, "a chunk of samples");
        return db_check(db, r >= 0);
}

static void scan_clear_cleanup(struct scan *scan)
{
        dictionary_clear(&scan->dictionary);
        free(scan->chunk);
}

static void scan_begin(struct scan *scan, uint64_t first_batch)
{
        struct row row =
                db_query(scan->db,
                         "SELECT batch FROM sample_chunks WHERE session = ? AND run = ?"
                         " AND end_ns >= ? ORDER BY end_ns, rowid",
                         DB_RUN_KEY(scan->key), db_int(MIN(scan->filter->from_ns, INT64_MAX)));

        scan->batch = row_next(&row) ? MAX(row_int(&row, 0), first_batch) : INT64_MAX;
        dictionary_init(&scan->dictionary);
        scan->chunk = chunk_new();
        db_check(scan->db, scan->chunk);
}

static void scan_enter_segment(struct scan *scan, uint64_t segment)
{
        if (scan->profile)
                check(scan->db, profile_end_segment(scan->profile, &scan->dictionary));
        dictionary_empty(&scan->dictionary);
        scan->segment = segment;

        struct row row = db_query(scan->db,
                                  "SELECT data FROM sample_dictionaries"
                                  " WHERE session = ? AND run = ? AND segment = ? ORDER BY batch",
                                  DB_RUN_KEY(scan->key), db_int(segment));
        while (row_next(&row))
                check(scan->db, dictionary_unpack(&scan->dictionary, row_blob(&row, 0)));
}

static bool scan_next(struct scan *scan)
{
        if (scan->n_chunks++ > 0)
                scan->batch++;
        if (scan->n_chunks % CHUNKS_PER_SNAPSHOT == 0)
                db_yield(scan->db);

        struct row row =
                db_query(scan->db,
                         "SELECT batch, segment, first_ns, data FROM sample_chunks"
                         " WHERE session = ? AND run = ? AND batch BETWEEN ? AND ?"
                         " ORDER BY batch",
                         DB_RUN_KEY(scan->key), db_int(scan->batch), db_int(scan->last_batch));
        if (!row_next(&row) || row_int(&row, 2) >= scan->filter->to_ns)
                return false;

        scan->batch = row_int(&row, 0);
        if (row_int(&row, 1) != scan->segment)
                scan_enter_segment(scan, row_int(&row, 1));
        return !db_failed(scan->db) &&
               check(scan->db, chunk_unpack(scan->chunk, &scan->dictionary, row_blob(&row, 3)));
}

/* NULL after a failure. */
static struct names *read_names(const struct scan *scan)
{
        CLEANUP(names_unref) struct names *names = names_new();
        if (!db_check(scan->db, names))
                return NULL;

        struct row row = db_query(scan->db,
                                  "SELECT data FROM sample_names"
                                  " WHERE session = ? AND run = ? AND batch <= ? ORDER BY batch",
                                  DB_RUN_KEY(scan->key), db_int(scan->last_batch));
        while (row_next(&row))
                check(scan->db, names_unpack(names, row_blob(&row, 0)));
        return check(scan->db, names_finish(names)) ? steal(names) : NULL;
}

static void read_listing(struct sample_paging *paging, struct scan *scan, uint64_t batch,
                         size_t position)
{
        struct sample_listing *listing = &paging->page.listing;

        listing->names = read_names(scan);
        for (scan_begin(scan, batch); scan_next(scan);) {
                const struct chunk *chunk = scan->chunk;

                for (size_t i = scan->batch == batch ? position : 0; i < chunk->n_samples; i++) {
                        const struct sample *sample = &chunk->samples[i];

                        if (!sample_filter_passes(scan->filter, &scan->dictionary, sample))
                                continue;
                        if (sample_listing_is_full(listing, paging->wanted.limit)) {
                                paging->page.next = scan->batch << POSITION_BITS | i;
                                return;
                        }
                        if (!check(scan->db,
                                   sample_listing_add(listing, &scan->dictionary, chunk, sample)))
                                return;
                }
        }
}

/* NULL after a failure. */
static struct profile *build_profile(struct scan *scan, const struct profile_query *query)
{
        CLEANUP(names_unref) struct names *names = read_names(scan);
        CLEANUP(profile_free) struct profile *profile = names ? profile_new(query, names) : NULL;
        if (!db_check(scan->db, profile))
                return NULL;

        scan->profile = profile;
        for (scan_begin(scan, 0); scan_next(scan);)
                check(scan->db, profile_add_chunk(profile, &scan->dictionary, scan->chunk));
        if (db_failed(scan->db) || !check(scan->db, profile_end_segment(profile, &scan->dictionary)
                                                            ?: profile_sort(profile)))
                return NULL;
        return steal(profile);
}

static void read_profile(struct sample_paging *paging, struct scan *scan, uint64_t batch,
                         size_t position)
{
        struct profile_cache *cache = store_profile_cache(paging->query.store);
        struct profile_rows *rows = &paging->page.profile;

        if (batch > 0)
                scan->last_batch = MIN(scan->last_batch, batch);

        struct profile_key key = { scan->key, scan->last_batch, paging->wanted.what };
        CLEANUP(profile_free)
        struct profile *profile =
                profile_cache_take(cache, &key) ?: build_profile(scan, &key.query);
        if (!profile ||
            !check(scan->db, profile_read(profile, rows, position, paging->wanted.limit)))
                return;

        if (position + rows->n_rows < rows->n_all_rows) {
                paging->page.next = key.batch << POSITION_BITS | (position + rows->n_rows);
                profile_cache_put(cache, &key, steal(profile));
        }
}

static void check_access(const struct sample_paging *paging, struct db *db, struct run_key key)
{
        const struct result *result = paging->page.result;
        uint64_t event = paging->wanted.what.filter.event;

        if (!paging->query.lookup.viewer.sees_all &&
            db_number(db, "SELECT restricted FROM sample_chunks WHERE session = ? AND run = ?",
                      DB_RUN_KEY(key))) {
                error_hint(&db->error, "Record it again, or ask an operator to read it.");
                db_refuse(db, ERROR_DENIED,
                          "the samples of session %" PRIu64 " were taken with an operator's rights",
                          key.session);
        } else if (result && key.run > 0 && event != FILTER_ANY && event >= result->n_events) {
                error_hint(&db->error, "Events count from 0, in the order of the result.");
                db_refuse(db, ERROR_INVALID_PARAMS, "the run has no event %" PRIu64, event);
        }
}

static uint64_t find_last_batch(struct db *db, struct run_key key)
{
        uint64_t of_chunks =
                db_number(db, "SELECT max(batch) FROM sample_chunks WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));
        uint64_t of_names =
                db_number(db, "SELECT max(batch) FROM sample_names WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));

        return MAX(of_chunks, of_names);
}

static void paging_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct sample_paging *paging = CONTAINER_OF(query, struct sample_paging, query);
        struct run_key key = query_begin_page(query, db, overlay, &paging->page.result);
        uint64_t cursor = paging->wanted.cursor;

        paging->page.trimmed_ns =
                db_number(db, "SELECT samples_trimmed_ns FROM runs WHERE session = ? AND run = ?",
                          DB_RUN_KEY(key));
        check_access(paging, db, key);

        CLEANUP(scan_clear) struct scan scan = { db, key, &paging->wanted.what.filter };
        scan.last_batch = find_last_batch(db, key);
        if (!db_failed(db))
                (paging->wanted.is_profile ? read_profile : read_listing)(
                        paging, &scan, cursor >> POSITION_BITS, cursor % (1 << POSITION_BITS));
}

static void paging_answer(struct query *query, const struct error *err)
{
        struct sample_paging *paging = CONTAINER_OF(query, struct sample_paging, query);

        if (paging->wanted.is_profile && paging->page.next > 0)
                profile_cache_expire_later(store_profile_cache(query->store));
        paging->done(paging->context, err, err ? NULL : &paging->page);
}

static void paging_free(struct query *query)
{
        struct sample_paging *paging = CONTAINER_OF(query, struct sample_paging, query);

        result_free(paging->page.result);
        sample_listing_clear(&paging->page.listing);
        profile_rows_clear(&paging->page.profile);
        free(paging);
}

int store_samples(struct store *store, struct viewer viewer, const struct session_ref *ref,
                  const struct sample_query *query, store_sampled *done, void *context)
{
        static const struct query_kind kind = { paging_run, paging_answer, paging_free };

        struct sample_paging *paging = malloc(sizeof(*paging));
        if (!paging)
                return -ENOMEM;

        *paging = (struct sample_paging){
                .query.kind = &kind, .wanted = *query, .done = done, .context = context
        };
        return store_query_session(store, viewer, ref, &paging->query);
}
