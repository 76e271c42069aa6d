#include <endian.h>
#include <sys/stat.h>
#include <zstd.h>

#include "daemon/store/engine/file.h"
#include "daemon/store/tables/file/session_file.h"
#include "proto/session_file.h"

enum {
        MAX_COLUMNS = 64,
};

static void refuse_damaged(struct db *db, const char *how)
{
        db_refuse(db, ERROR_STORAGE, "it is damaged: %s", how);
}

static const char *take_text(struct cursor *page)
{
        size_t size = cursor_varint(page);
        const char *text = cursor_take(page, size);

        page->failed |= !text || size == 0 || text[size - 1] != '\0';
        return page->failed ? "" : text;
}

static struct db_value take_value(struct cursor *page)
{
        union {
                uint64_t bits;
                double real;
        } number;

        switch (cursor_varint(page)) {
        case SQLITE_INTEGER:
                return db_int(cursor_varint(page));
        case SQLITE_FLOAT:
                number.bits = cursor_varint(page);
                return db_real(number.real);
        case SQLITE_TEXT:
                return db_text(take_text(page));
        case SQLITE_BLOB:
                number.bits = cursor_varint(page);
                return db_blob(cursor_take(page, number.bits), number.bits);
        case SQLITE_NULL:
                return DB_NULL;
        default:
                page->failed = true;
                return DB_NULL;
        }
}

/* Gives the tag that follows the table's rows. */
static uint64_t load_table(struct db *db, struct cursor *page)
{
        CLEANUP(buffer_clear) struct buffer sql = { 0 };
        const char *name = take_text(page);
        uint64_t n_columns = cursor_varint(page), tag;

        /* Only a name from our own schema gets into the statement. */
        if (n_columns == 0 || n_columns > MAX_COLUMNS ||
            !db_number(db, "SELECT 1 FROM (" SESSION_TABLES_SQL ") WHERE name = ?",
                       db_text(name))) {
                refuse_damaged(db, "it has a table that no pmud has");
                return SESSION_FILE_END;
        }

        buffer_add_format(&sql, "INSERT INTO %s VALUES (?", name);
        for (size_t i = 1; i < n_columns; i++)
                buffer_add_text(&sql, ", ?");
        buffer_add_text(&sql, ")");

        while ((tag = cursor_varint(page)) == SESSION_FILE_ROW && db_check(db, !sql.failed)) {
                struct db_value values[MAX_COLUMNS + 1] = { 0 };

                for (size_t i = 0; i < n_columns; i++)
                        values[i] = take_value(page);
                if (!page->failed)
                        row_finish(db_query_once(db, sql.data, values));
        }
        return tag;
}

static void create_schema(struct db *db, uint64_t version)
{
        if (version > file_latest_version())
                db_refuse(db, ERROR_UNSUPPORTED,
                          "it is from a newer pmud: its version is %" PRIu64
                          ", and this one reads up to %" PRIu64,
                          version, file_latest_version());
        else if (version == 0)
                refuse_damaged(db, "it has no version");
        else
                file_migrate(db, 0, version);
        db_execute(db, "PRAGMA defer_foreign_keys = ON");
}

uint64_t session_file_load_page(struct db *db, struct cursor page, uint64_t cursor)
{
        uint64_t version = cursor_varint(&page);

        if (cursor_varint(&page) != cursor)
                refuse_damaged(db, "a page is missing or out of order");
        if (cursor == 0)
                create_schema(db, version);

        uint64_t tag = cursor_varint(&page);
        while (tag == SESSION_FILE_TABLE && !db_failed(db))
                tag = load_table(db, &page);

        uint64_t next = cursor_varint(&page);
        if (page.failed || tag != SESSION_FILE_END || page.size > 0)
                refuse_damaged(db, "a page cannot be decoded");
        return next;
}

static bool read_exactly(struct db *db, FILE *file, void *data, size_t size)
{
        if (fread(data, 1, size, file) == size)
                return true;
        if (ferror(file))
                db_refuse(db, ERROR_STORAGE, "%s", strerror(errno));
        refuse_damaged(db, "it is cut short");
        return false;
}

static bool read_page(struct db *db, FILE *file, struct buffer *content)
{
        uint32_t size;

        if (!read_exactly(db, file, &size, sizeof(size)))
                return false;

        size = MIN(le32toh(size), ZSTD_COMPRESSBOUND(SESSION_PAGE_MAX_BYTES));
        CLEANUP(free) void *frame = malloc(size + 1);
        if (!db_check(db, frame) || !read_exactly(db, file, frame, size))
                return false;

        size_t room = MIN(ZSTD_getFrameContentSize(frame, size), SESSION_PAGE_MAX_BYTES);
        if (!db_check(db, buffer_reserve(content, room + 1)))
                return false;

        size_t n_bytes = ZSTD_decompress(content->data, room, frame, size);
        if (ZSTD_isError(n_bytes))
                refuse_damaged(db, "a page fails its checksum");
        else
                buffer_resize(content, n_bytes);
        return !db_failed(db);
}

static void load_pages(struct db *db, FILE *file)
{
        char magic[sizeof(SESSION_FILE_MAGIC)] = "";
        uint64_t cursor = 0;

        if (fread(magic, 1, sizeof(magic) - 1, file) == 0 && !ferror(file))
                db_refuse(db, ERROR_STORAGE, "it is empty");
        else if (!string_equal(magic, SESSION_FILE_MAGIC))
                db_refuse(db, ERROR_STORAGE, "it is no session file, or its start is damaged");

        do {
                CLEANUP(buffer_clear) struct buffer content = { 0 };

                if (db_failed(db) || !read_page(db, file, &content))
                        return;
                cursor = session_file_load_page(
                        db, (struct cursor){ (const uint8_t *)content.data, content.size }, cursor);
        } while (cursor > 0);

        if (fgetc(file) != EOF)
                refuse_damaged(db, "something follows its end");
        if (db_number(db, "SELECT count(*) FROM sessions") != 1)
                refuse_damaged(db, "it does not hold one session");
}

int session_file_load(FILE *file, const char *database, struct error *err)
{
        CLEANUP(db_free) struct db *db = NULL;

        if (mknod(database, S_IFREG | 0600, 0) < 0)
                return error_set(err, ERROR_STORAGE, "cannot create %s: %m", database);

        int r = db_open(&db, database, err);
        if (r < 0)
                return r;

        db_execute(db, "PRAGMA synchronous = OFF");
        load_pages(db, file);
        /* A run that was under way ends where the file does. */
        db_run(db, "UPDATE live_runs SET resume = x''");
        return db_end(db, err);
}
