#include "daemon/store/tables/cgroups.h"

#include <zstd.h>

#include "daemon/store/tables/result_blob.h"
#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

enum {
        COMPRESSION_LEVEL = 3,
        MAX_UNPACKED_BYTES = 64 << 20,
};

struct add_cgroups {
        struct write write;
        uint64_t end_ns;
        /* Both are compressed once is_packed is set. */
        struct buffer totals;
        struct buffer intervals;
        bool is_packed;
};

static struct add_cgroups *as_add(const struct write *write)
{
        return CONTAINER_OF(write, struct add_cgroups, write);
}

static bool pack(struct buffer *out, const struct buffer *in)
{
        size_t room = ZSTD_compressBound(in->size);

        if (in->size == 0)
                return true;
        if (!buffer_reserve(out, room))
                return false;

        size_t size = ZSTD_compress(out->data, room, in->data, in->size, COMPRESSION_LEVEL);
        out->size = ZSTD_isError(size) ? 0 : size;
        return out->size > 0;
}

static void add_pack(struct write *write)
{
        struct add_cgroups *add = as_add(write);
        CLEANUP(buffer_clear) struct buffer totals = { 0 };
        CLEANUP(buffer_clear) struct buffer intervals = { 0 };

        if (add->is_packed || !pack(&totals, &add->totals) || !pack(&intervals, &add->intervals))
                return;

        buffer_clear(&add->totals);
        buffer_clear(&add->intervals);
        add->totals = totals;
        add->intervals = intervals;
        totals = intervals = (struct buffer){ 0 };
        add->is_packed = true;
}

static void add_apply(struct write *write, struct db *db)
{
        struct add_cgroups *add = as_add(write);
        struct run_key key = { write->session, write->run };

        add_pack(write);
        if (!db_check(db, add->is_packed) || !result_require_run(db, key))
                return;

        uint64_t old_bytes = db_number(
                db, "SELECT length(data) FROM cgroup_totals WHERE session = ? AND run = ?",
                DB_RUN_KEY(key));
        size_t chunk_bytes = add->intervals.size > 0 ? ROW_BYTES + add->intervals.size : 0;

        db_run(db,
               "INSERT INTO cgroup_totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET data = ?3",
               DB_RUN_KEY(key), db_blob(add->totals.data, add->totals.size));
        if (chunk_bytes > 0)
                db_run(db, "INSERT INTO cgroup_chunks VALUES (?, ?, ?, ?, ?)", DB_RUN_KEY(key),
                       db_int(add->end_ns), db_int(chunk_bytes),
                       db_blob(add->intervals.data, add->intervals.size));
        session_charge(db, key.session, (int64_t)(add->totals.size + chunk_bytes - old_bytes));
}

static void add_clear(struct write *write)
{
        buffer_clear(&as_add(write)->totals);
        buffer_clear(&as_add(write)->intervals);
}

static size_t add_size(const struct write *write)
{
        return sizeof(struct add_cgroups) + as_add(write)->totals.size +
               as_add(write)->intervals.size;
}

int store_add_cgroups(struct store *store, const struct result *result,
                      struct cgroup_interval *intervals, size_t n_intervals)
{
        static const struct write_kind kind = { add_apply, add_clear, add_size, add_pack };
        struct add_cgroups add = { { &kind, result->session, result->run } };

        for (size_t i = 0; i < n_intervals; i++) {
                cgroup_interval_encode(&intervals[i], result->n_events, &add.intervals);
                add.end_ns = intervals[i].end_ns;
        }
        cgroup_intervals_free(intervals, n_intervals);
        cgroup_interval_encode(&(struct cgroup_interval){ 0, result->elapsed_ns, result->cgroups },
                               result->n_events, &add.totals);
        if (!add.totals.failed && !add.intervals.failed)
                return store_write(store, &add.write, sizeof(add), NULL, NULL);
        add_clear(&add.write);
        return -ENOMEM;
}

/* Gives the bytes, which are out's. They have failed if the blob is damaged. */
static struct cursor unpack(struct db *db, struct cursor blob, struct buffer *out)
{
        unsigned long long size = ZSTD_getFrameContentSize(blob.data, blob.size);

        if (size > MAX_UNPACKED_BYTES || !db_check(db, buffer_reserve(out, size)) ||
            ZSTD_decompress(out->data, size, blob.data, blob.size) != size)
                return (struct cursor){ .failed = true };
        return (struct cursor){ (const uint8_t *)out->data, size };
}

static bool take_interval(struct db *db, struct cgroup_interval *ret, size_t n_events,
                          struct cursor *bytes)
{
        int r = cgroup_interval_decode(ret, n_events, bytes);

        if (db_check(db, r != -ENOMEM) && r < 0)
                db_fail_damaged(db, "the rows of cgroups");
        return r >= 0;
}

void cgroups_read_totals(struct db *db, struct result *result)
{
        struct row row =
                db_query(db, "SELECT data FROM cgroup_totals WHERE session = ? AND run = ?",
                         DB_RUN_KEY(*result));
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct cgroup_interval all;

        if (!row_next(&row))
                return;

        struct cursor bytes = unpack(db, row_blob(&row, 0), &text);
        take_interval(db, &all, result->n_events, &bytes);
        result->cgroups = all.rows;
}

/* Moves *index along the page. Each sum's end_ns gathers the time that it covers. */
static void page_add_chunk(struct db *db, struct series_page *page, struct cursor blob,
                           size_t *index)
{
        const struct series *series = page->intervals;
        size_t n_events = page->result->n_events;
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct cursor bytes = unpack(db, blob, &text);

        while (!db_failed(db) && (bytes.size > 0 || bytes.failed)) {
                struct cgroup_interval interval;
                bool taken = take_interval(db, &interval, n_events, &bytes);

                while (*index < series->n_intervals && interval.end_ns > series->end_ns[*index])
                        ++*index;
                if (taken && *index < series->n_intervals && interval.from_ns >= series->from_ns) {
                        struct cgroup_interval *sum = &page->cgroups[*index];

                        db_check(db,
                                 cgroup_rows_extend_all(&sum->rows, &interval.rows, n_events) >= 0);
                        cgroup_rows_limit(&sum->rows, 2 * (size_t)LIMIT_CGROUPS);
                        sum->end_ns += interval.end_ns - interval.from_ns;
                }
                cgroup_rows_clear(&interval.rows);
        }
}

void cgroups_read_page(struct db *db, struct series_page *page)
{
        const struct series *series = page->intervals;
        uint64_t after_ns = series->from_ns;

        page->cgroups = calloc(series->n_intervals + 1, sizeof(*page->cgroups));
        for (size_t index = 0; db_check(db, page->cgroups) && index < series->n_intervals;
             db_yield(db)) {
                struct row row =
                        db_query(db,
                                 "SELECT end_ns, data FROM cgroup_chunks"
                                 " WHERE session = ? AND run = ? AND end_ns > ? ORDER BY end_ns",
                                 DB_RUN_KEY(*page->result), db_int(after_ns));
                if (!row_next(&row))
                        break;
                after_ns = row_int(&row, 0);
                page_add_chunk(db, page, row_blob(&row, 1), &index);
        }

        /* A crash loses the last few seconds of rows. */
        for (size_t i = 0; page->cgroups && i < series->n_intervals; i++)
                if (page->cgroups[i].end_ns < series->end_ns[i] - series_begin_ns(series, i))
                        cgroup_rows_set_partial(&page->cgroups[i].rows, page->result->n_events);
}
