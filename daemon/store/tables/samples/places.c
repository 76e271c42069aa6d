#include "daemon/store/tables/samples/places.h"

#include "daemon/store/tables/results.h"
#include "daemon/store/tables/samples/bookmarks.h"
#include "daemon/store/tables/samples/sample_pages.h"
#include "daemon/store/tables/sessions.h"

enum {
        /* Compressed, of one segment. */
        MAX_STORED_NAME_BYTES = 16 << 20
};

struct places_query {
        struct query query;
        uint64_t segment;
        bool all;
        struct names_log log;
        struct buffer packed;
        struct places_page page;
};

struct add_names {
        struct write write;
        uint64_t segment;
        struct buffer packed;
};

/* It outlasts the query, and waits for the write. */
struct names_reply {
        struct places_page page;
        store_answered *done;
        void *context;
};

static struct run_key find_finished_run(struct places_query *places, struct db *db,
                                        const struct overlay *overlay)
{
        CLEANUP(result_free) struct result *result = NULL;
        struct run_key key = query_begin_page(&places->query, db, overlay, &result);

        samples_check_access(db, &places->query.lookup.viewer, key);
        if (result && result->ending == ENDING_NONE) {
                error_hint(&db->error, "Only a run that has ended can be given names.");
                db_refuse(db, ERROR_BAD_STATE, "session %" PRIu64 " %s", key.session,
                          key.run > 0 ? "is still running" : "has not run");
        }
        places->page.session = key.session;
        places->page.run = key.run;
        return key;
}

static uint64_t find_segment(struct db *db, struct run_key key, uint64_t first)
{
        return db_number(db,
                         "SELECT min(segment) FROM sample_dictionaries"
                         " WHERE session = ? AND run = ? AND segment >= ?",
                         DB_RUN_KEY(key), db_int(MIN(first, INT64_MAX)));
}

static void list_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct places_query *places = CONTAINER_OF(query, struct places_query, query);
        struct bookmark_key key = { find_finished_run(places, db, overlay), INT64_MAX };
        struct places_page *page = &places->page;

        page->segment = find_segment(db, key.run, places->segment);
        if (page->segment == 0)
                return;

        CLEANUP(bookmark_free)
        struct bookmark *mark = bookmarks_take(store_bookmarks(query->store), &key, true);
        if (!db_check(db, mark))
                return;

        samples_enter_segment(db, mark, page->segment);
        if (!db_failed(db))
                db_check(db, missing_places_find(
                                     &page->missing,
                                     &(struct segment_view){ &mark->dictionary, mark->names },
                                     places->all) == 0);
        page->next = find_segment(db, key.run, page->segment + 1);
}

static void places_query_clear(struct query *query)
{
        struct places_query *places = CONTAINER_OF(query, struct places_query, query);

        names_log_clear(&places->log);
        buffer_clear(&places->packed);
        missing_places_clear(&places->page.missing);
}

int store_places(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 uint64_t cursor, bool all, store_answered *done, void *context)
{
        static const struct query_kind kind = { list_run, places_query_clear,
                                                QUERY_STRUCT(places_query) };
        struct places_query places = { { &kind, done, context }, cursor, all };

        return store_query(store, viewer, ref, &places.query);
}

static void add_names_apply(struct write *write, struct db *db)
{
        const struct add_names *add = CONTAINER_OF(write, struct add_names, write);
        struct run_key key = { write->session, write->run };
        uint64_t n_bytes = add->packed.size + ROW_BYTES;

        result_require_run(db, key);
        if (find_segment(db, key, add->segment) != add->segment)
                db_refuse(db, ERROR_NOT_FOUND, "the run has no segment %" PRIu64, add->segment);

        /* Version 1 has one set of names for all segments. */
        uint64_t segment =
                db_number(
                        db,
                        "SELECT 1 FROM sample_names WHERE session = ? AND run = ? AND segment = 0",
                        DB_RUN_KEY(key))
                        ? 0
                        : add->segment;
        if (db_number(db,
                      "SELECT sum(bytes) FROM sample_names WHERE session = ? AND run = ? AND "
                      "segment = ?",
                      DB_RUN_KEY(key), db_int(segment)) +
                    n_bytes >
            MAX_STORED_NAME_BYTES)
                db_refuse(db, ERROR_LIMIT, "a segment's names can take no more than %d MiB",
                          MAX_STORED_NAME_BYTES >> 20);
        if (add->packed.size == 0)
                return;

        db_run(db,
               "INSERT INTO sample_names (session, run, segment, batch, bytes, data, end_ns)"
               " SELECT ?1, ?2, ?3, ?4, ?5, ?6, max(end_ns) FROM sample_names"
               " WHERE session = ?1 AND run = ?2 AND segment = ?3",
               DB_RUN_KEY(key), db_int(segment), db_int(samples_last_batch(db, key) + 1),
               db_int(n_bytes), db_blob(add->packed.data, add->packed.size));
        session_charge(db, key.session, (int64_t)n_bytes);
}

static void add_names_clear(struct write *write)
{
        buffer_clear(&CONTAINER_OF(write, struct add_names, write)->packed);
}

static void add_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct places_query *places = CONTAINER_OF(query, struct places_query, query);
        ZSTD_CCtx *compressor = ZSTD_createCCtx();

        find_finished_run(places, db, overlay);
        db_check(db, compressor && names_log_pack(&places->log, &places->packed, compressor) == 0);
        ZSTD_freeCCtx(compressor);
        places->page.segment = places->segment;
}

static void on_names_written(void *context, const struct error *err)
{
        CLEANUP(free) struct names_reply *reply = context;

        reply->done(reply->context, err, err ? NULL : &reply->page);
}

static int write_names(struct places_query *places)
{
        static const struct write_kind kind = { add_names_apply, add_names_clear };

        CLEANUP(free) struct names_reply *reply = malloc(sizeof(*reply));
        if (!reply)
                return -ENOMEM;

        struct add_names add = { { &kind, places->page.session, places->page.run },
                                 places->segment,
                                 places->packed };
        places->packed = (struct buffer){ 0 };
        *reply = (struct names_reply){ places->page, places->query.done, places->query.context };

        int r = store_write(places->query.store, &add.write, sizeof(add), on_names_written, reply);
        if (r >= 0)
                reply = NULL;
        return r;
}

static void add_answer(struct query *query, const struct error *err)
{
        struct error failure = { 0 };

        int r = err ? 0 : write_names(CONTAINER_OF(query, struct places_query, query));
        if (r < 0)
                error_format(&failure, ERROR_STORAGE, "cannot store the names: %s", strerror(-r));
        if (err || r < 0)
                query->done(query->context, err ?: &failure, NULL);
}

int store_add_names(struct store *store, struct viewer viewer, const struct session_ref *ref,
                    uint64_t segment, struct names_log *log, store_answered *done, void *context)
{
        static const struct query_kind kind = { add_run, places_query_clear,
                                                QUERY_STRUCT(places_query), QUERY_SHORT,
                                                add_answer };
        struct places_query places = { { &kind, done, context }, segment, .log = *log };

        *log = (struct names_log){ 0 };
        /* It leads to a write, which a hang-up must not cancel. */
        viewer.caller = NULL;
        return store_query(store, viewer, ref, &places.query);
}
