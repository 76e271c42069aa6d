/*
 * A run's newest chunks are small, since each must reach the file within a second. FAN_IN of one
 * level become one of the next, until a chunk is full and so final. A value is thus encoded a few
 * times in all, and no merge is larger than about two full chunks.
 */
#include "daemon/store/tables/intervals.h"

#include "daemon/store/tables/sessions.h"

enum {
        FAN_IN = 16,
        FULL_CELLS = 32 << 10,
        /* Wide grids get more, since predictions take a few intervals to learn. */
        FULL_INTERVALS = 256,
        MAX_CELLS = 256 << 10,
        MAX_MERGED = 4 * FAN_IN,
        /* A summary is worth its bytes if it has this many times fewer intervals. */
        MIN_SUMMARY_GAIN = 8,
        LEVEL_FINAL = INT_MAX,
};

struct span {
        uint64_t from_ns;
        uint64_t end_ns;
        uint64_t n_intervals;
};

/* The newest chunks of a run, newest first. */
struct tail {
        uint64_t ids[MAX_MERGED];
        size_t n_chunks;
        struct span span;
        int64_t bytes;
};

struct merger {
        struct chunk_writer *data;
        /* NULL unless the chunk is to be final. The others are small enough to be read whole. */
        struct chunk_writer *summary;
        uint64_t n_summarized;
        /* The summary's next interval. */
        struct step step;
};

static bool is_full(struct shape shape, uint64_t n_intervals)
{
        uint64_t n_cells = n_intervals * MAX(shape_cells(shape), 1);

        return n_cells >= MAX_CELLS || (n_cells >= FULL_CELLS && n_intervals >= FULL_INTERVALS);
}

/* Packs one chunk from *next on, and moves that along. */
static int pack_chunk(const struct series *series, struct shape shape, size_t *next,
                      struct buffer *packed)
{
        CLEANUP(buffer_clear) struct buffer data = { 0 };
        struct span span = { .from_ns = series_begin_ns(series, *next) };

        CLEANUP(chunk_writer_free)
        struct chunk_writer *writer = chunk_writer_new(shape, span.from_ns);
        if (!writer)
                return -ENOMEM;

        for (; *next < series->n_intervals && !is_full(shape, span.n_intervals); ++*next) {
                span.end_ns = series->end_ns[*next];
                span.n_intervals++;
                chunk_writer_add(writer, span.end_ns, series_grid(series, *next));
        }
        int r = chunk_writer_finish(writer, &data);
        if (r < 0)
                return r;

        buffer_add(packed, &span, sizeof(span));
        buffer_add_varint(packed, data.size);
        buffer_add(packed, data.data, data.size);
        return packed->failed ? -ENOMEM : 0;
}

int intervals_pack(const struct series *series, struct shape shape, struct buffer *packed)
{
        for (size_t next = 0; next < series->n_intervals;) {
                int r = pack_chunk(series, shape, &next, packed);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int64_t insert_chunk(struct db *db, struct run_key key, struct span span, int level,
                            struct db_value summary, struct db_value data)
{
        int64_t bytes = (int64_t)(ROW_BYTES + summary.size + data.size);

        db_run(db, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", DB_RUN_KEY(key),
               db_int(span.from_ns), db_int(span.end_ns), db_int(span.n_intervals),
               level == LEVEL_FINAL ? DB_NULL : db_int(level), db_int(bytes), summary, data);
        return bytes;
}

static void find_tail(struct db *db, struct run_key key, struct shape shape, int max_level,
                      struct tail *tail)
{
        struct row row = db_query(db,
                                  "SELECT id, from_ns, end_ns, n_intervals, level, bytes"
                                  " FROM chunks WHERE session = ? AND run = ?"
                                  " ORDER BY end_ns DESC, id DESC",
                                  DB_RUN_KEY(key));

        *tail = (struct tail){ 0 };
        while (tail->n_chunks < MAX_MERGED && !is_full(shape, tail->span.n_intervals) &&
               row_next(&row)) {
                /* A chunk cannot hold a hole in time. */
                if (row_is_null(&row, 4) || row_int(&row, 4) > (uint64_t)max_level ||
                    row_int(&row, 2) < tail->span.from_ns)
                        return;

                if (tail->n_chunks == 0)
                        tail->span.end_ns = row_int(&row, 2);
                tail->ids[tail->n_chunks++] = row_int(&row, 0);
                tail->span.from_ns = row_int(&row, 1);
                tail->span.n_intervals += row_int(&row, 3);
                tail->bytes += (int64_t)row_int(&row, 5);
        }
}

static void merger_clear_cleanup(struct merger *merger)
{
        chunk_writer_free(merger->data);
        chunk_writer_free(merger->summary);
        step_clear(&merger->step);
}

static void merger_summarize(struct merger *merger)
{
        chunk_writer_add(merger->summary, merger->step.end_ns, merger->step.sums);
        chunk_writer_add_peaks(merger->summary, merger->step.peaks);
        merger->n_summarized++;
        merger->step.is_open = false;
}

static void merger_add(struct merger *merger, const struct interval *interval)
{
        chunk_writer_add(merger->data, interval->end_ns, interval->grid);
        if (!merger->summary)
                return;

        if (step_ends_before(&merger->step, interval, SUMMARY_STEP_NS))
                merger_summarize(merger);
        step_add(&merger->step, interval);
}

static int merger_read(struct merger *merger, struct db *db, struct shape shape, uint64_t id)
{
        CLEANUP(chunk_reader_free) struct chunk_reader *reader = NULL;
        struct row row = db_query(db, "SELECT data FROM chunks WHERE id = ?", db_int(id));
        struct interval interval;

        int r = row_next(&row) ? chunk_reader_new(&reader, shape, row_blob(&row, 0)) : -EBADMSG;
        if (r < 0)
                return r;
        while ((r = chunk_reader_next(reader, &interval)) > 0)
                merger_add(merger, &interval);
        return r;
}

/* Leaves the summary empty if it is not worth keeping. */
static int encode_tail(struct db *db, const struct result *layout, const struct tail *tail,
                       bool is_final, struct buffer *summary, struct buffer *data)
{
        CLEANUP(merger_clear)
        struct merger merger = { .data = chunk_writer_new(shape_of(layout), tail->span.from_ns) };

        if (is_final)
                merger.summary = chunk_writer_new(shape_with_peaks(layout), tail->span.from_ns);
        if (!merger.data ||
            (is_final && (!merger.summary || step_init(&merger.step, layout, true) < 0)))
                return -ENOMEM;

        for (size_t i = tail->n_chunks; i-- > 0;) {
                int r = merger_read(&merger, db, shape_of(layout), tail->ids[i]);
                if (r < 0)
                        return r;
        }

        if (is_final) {
                merger_summarize(&merger);
                if (merger.n_summarized * MIN_SUMMARY_GAIN <= tail->span.n_intervals &&
                    chunk_writer_finish(merger.summary, summary) < 0)
                        return -ENOMEM;
        }
        return chunk_writer_finish(merger.data, data);
}

static int64_t merge(struct db *db, struct run_key key, const struct result *layout,
                     const struct tail *tail, int level)
{
        CLEANUP(buffer_clear) struct buffer summary = { 0 };
        CLEANUP(buffer_clear) struct buffer data = { 0 };

        int r = encode_tail(db, layout, tail, level == LEVEL_FINAL, &summary, &data);
        if (r == -EBADMSG) {
                /* The damage is for readers to report. It must not hold up the rest of the run. */
                db_run(db, "UPDATE chunks SET level = NULL WHERE id = ?", db_int(tail->ids[0]));
                return 0;
        }
        db_check(db, r == 0);

        for (size_t i = 0; i < tail->n_chunks; i++)
                db_run(db, "DELETE FROM chunks WHERE id = ?", db_int(tail->ids[i]));
        return insert_chunk(db, key, tail->span, level,
                            summary.size > 0 ? db_blob(summary.data, summary.size) : DB_NULL,
                            db_blob(data.data, data.size)) -
               tail->bytes;
}

static int64_t compact(struct db *db, struct run_key key, const struct result *layout)
{
        struct shape shape = shape_of(layout);
        struct tail tail;
        int64_t bytes = 0;

        for (int level = 0;; level++) {
                find_tail(db, key, shape, level, &tail);
                if (is_full(shape, tail.span.n_intervals))
                        return bytes + merge(db, key, layout, &tail, LEVEL_FINAL);
                if (tail.n_chunks < FAN_IN)
                        return bytes;
                bytes += merge(db, key, layout, &tail, level + 1);
        }
}

int64_t intervals_append(struct db *db, struct run_key key, const struct result *layout,
                         const struct buffer *packed)
{
        struct cursor cursor = { (const uint8_t *)packed->data, packed->size };
        int64_t bytes = 0;

        while (cursor.size > 0 && !db_failed(db)) {
                struct span span;

                memcpy(&span, cursor_take(&cursor, sizeof(span)), sizeof(span));
                size_t size = cursor_varint(&cursor);
                bytes += insert_chunk(db, key, span, 0, DB_NULL,
                                      db_blob(cursor_take(&cursor, size), size));
                bytes += compact(db, key, layout);
        }
        return bytes;
}

int64_t intervals_close(struct db *db, struct run_key key, const struct result *layout)
{
        struct tail tail;

        find_tail(db, key, shape_of(layout), LEVEL_FINAL, &tail);
        return tail.n_chunks > 1 ? merge(db, key, layout, &tail, LEVEL_FINAL) : 0;
}
