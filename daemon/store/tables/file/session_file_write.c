/*
 * The tables come from the database's own schema, so none can be forgotten: one that has no column
 * `session` fails every export, until SESSION_TABLES_SQL says what to do with it.
 *
 * A cursor is a hash of the session's state, a table's number, and a row's position in that table.
 */
#include <endian.h>
#include <zstd.h>

#include "daemon/store/engine/file.h"
#include "daemon/store/tables/file/session_file.h"
#include "daemon/store/tables/lookup.h"
#include "proto/session_file.h"

enum {
        ROW_BITS = 32,
        TABLE_BITS = 8,
        STATE_BITS = 23,
};

struct exporting {
        struct query query;
        uint64_t cursor;
        struct session_file_page page;
};

static void add_bytes(struct buffer *out, const void *data, size_t size)
{
        buffer_add_varint(out, size);
        if (size > 0)
                buffer_add(out, data, size);
}

static void add_text(struct buffer *out, const char *text)
{
        add_bytes(out, text, strlen(text) + 1);
}

static void add_value(struct buffer *out, const struct row *row, int column)
{
        int type = sqlite3_column_type(row->statement, column);

        buffer_add_varint(out, (uint64_t)type);
        if (type == SQLITE_INTEGER) {
                buffer_add_varint(out, row_int(row, column));
        } else if (type == SQLITE_FLOAT) {
                union {
                        double real;
                        uint64_t bits;
                } value = { row_real(row, column) };

                buffer_add_varint(out, value.bits);
        } else if (type == SQLITE_TEXT) {
                add_text(out, row_text(row, column) ?: "");
        } else if (type == SQLITE_BLOB) {
                struct cursor blob = row_blob(row, column);

                add_bytes(out, blob.data, blob.size);
        }
}

/* Adds rows from *position on. Says whether the page filled up before the table's end. */
static bool add_table(struct buffer *out, const struct row *table, uint64_t session,
                      uint64_t *position)
{
        char sql[256];

        snprintf(sql, sizeof(sql), "SELECT * FROM %s WHERE %s = ? LIMIT -1 OFFSET ?",
                 row_text(table, 0), row_text(table, 1));
        struct row row = db_query_once(
                table->db, sql, (struct db_value[]){ db_int(session), db_int(*position), { 0 } });
        int n_columns = sqlite3_column_count(row.statement);

        buffer_add_varint(out, SESSION_FILE_TABLE);
        add_text(out, row_text(table, 0));
        buffer_add_varint(out, (uint64_t)n_columns);
        for (; row_next(&row); ++*position) {
                if (out->size >= SESSION_PAGE_BYTES)
                        return true;

                buffer_add_varint(out, SESSION_FILE_ROW);
                for (int i = 0; i < n_columns; i++)
                        add_value(out, &row, i);
        }
        return false;
}

/* Gives the next cursor, without the state. */
static uint64_t add_tables(struct buffer *out, struct db *db, uint64_t session, uint64_t cursor)
{
        uint64_t number = cursor >> ROW_BITS & ((1 << TABLE_BITS) - 1);
        uint64_t position = cursor & UINT32_MAX;
        struct row table = db_query(db, SESSION_TABLES_SQL " ORDER BY rowid LIMIT -1 OFFSET ?",
                                    db_int(number));

        for (; row_next(&table); number++, position = 0)
                if (add_table(out, &table, session, &position))
                        return number << ROW_BITS | position;
        return 0;
}

/* Whatever adds, merges or removes a row changes `bytes`, and a checkpoint changes `elapsed_ns`. */
static uint64_t hash_state(struct db *db, uint64_t session)
{
        struct row row =
                db_query(db,
                         "SELECT printf('%d %d %d %d', bytes, active_at_us, n_runs,"
                         " (SELECT elapsed_ns FROM runs WHERE session = id AND run = n_runs))"
                         " FROM sessions WHERE id = ?",
                         db_int(session));
        const char *state = row_next(&row) ? row_text(&row, 0) ?: "" : "";

        return hash_bytes(HASH_SEED, state, strlen(state)) & ((1 << STATE_BITS) - 1);
}

static void check_page(const struct exporting *exporting, struct db *db, uint64_t state)
{
        uint64_t session = exporting->page.session;

        if (!exporting->query.lookup.viewer.sees_all &&
            db_number(db, "SELECT 1 FROM sample_chunks WHERE session = ? AND restricted",
                      db_int(session))) {
                error_hint(&db->error, "Record it again, or ask an operator to export it.");
                db_refuse(db, ERROR_DENIED,
                          "the samples of session %" PRIu64 " were taken with an operator's rights",
                          session);
        } else if (exporting->cursor > 0 && exporting->cursor >> (ROW_BITS + TABLE_BITS) != state) {
                error_hint(&db->error, "Begin again, or wait for its run to end.");
                db_refuse(db, ERROR_BUSY, "session %" PRIu64 " changed while it was being exported",
                          session);
        }
}

static bool add_compressed(struct buffer *out, const struct buffer *content)
{
        size_t room = ZSTD_compressBound(content->size);
        char *frame = buffer_reserve(out, sizeof(uint32_t) + room);
        ZSTD_CCtx *context = frame ? ZSTD_createCCtx() : NULL;

        if (!context)
                return false;

        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        size_t size = ZSTD_compress2(context, frame + sizeof(uint32_t), room, content->data,
                                     content->size);
        ZSTD_freeCCtx(context);
        if (ZSTD_isError(size))
                return false;

        memcpy(frame, &(uint32_t){ htole32((uint32_t)size) }, sizeof(uint32_t));
        buffer_resize(out, out->size + sizeof(uint32_t) + size);
        return true;
}

static void export_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct exporting *exporting = CONTAINER_OF(query, struct exporting, query);
        struct session_file_page *page = &exporting->page;
        CLEANUP(buffer_clear) struct buffer content = { 0 };
        CLEANUP(result_free) struct result *last = NULL;

        page->session = query_begin_page(query, db, overlay, &last).session;
        uint64_t state = hash_state(db, page->session);
        check_page(exporting, db, state);

        buffer_add_varint(&content, file_latest_version());
        buffer_add_varint(&content, exporting->cursor);
        page->next = add_tables(&content, db, page->session, exporting->cursor);
        if (page->next > 0)
                page->next |= state << (ROW_BITS + TABLE_BITS);
        buffer_add_varint(&content, SESSION_FILE_END);
        buffer_add_varint(&content, page->next);
        if (content.size > SESSION_PAGE_MAX_BYTES)
                db_refuse(db, ERROR_LIMIT,
                          "session %" PRIu64 " has a row that is too large for a file",
                          page->session);

        if (exporting->cursor == 0)
                buffer_add_text(&page->data, SESSION_FILE_MAGIC);
        if (db_check(db, !content.failed))
                db_check(db, add_compressed(&page->data, &content));
}

static void export_clear(struct query *query)
{
        buffer_clear(&CONTAINER_OF(query, struct exporting, query)->page.data);
}

int store_export(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 uint64_t cursor, store_answered *done, void *context)
{
        static const struct query_kind kind = { export_run, export_clear, QUERY_STRUCT(exporting),
                                                QUERY_LONG };
        struct exporting exporting = { { &kind, done, context }, cursor };

        return store_query(store, viewer, ref, &exporting.query);
}
