/* Every table as a table of a new SQLite file. */
#include <inttypes.h>
#include <sqlite3.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/tables.h"

struct database {
        const struct destination *destination;
        sqlite3 *db;
        /* One for each table. */
        sqlite3_stmt **inserts;
        size_t n_inserts;
};

/* A count has no declared type, since INTEGER would round those above 2^63-1 to a REAL. */
static const char *const declared_types[] = {
        [COLUMN_TEXT] = " TEXT", [COLUMN_INTEGER] = " INTEGER", [COLUMN_COUNT] = "",
        [COLUMN_REAL] = " REAL", [COLUMN_CLOCK] = " TEXT",      [COLUMN_EVENT] = " TEXT",
};

static int database_fail(const struct database *database, struct error *err)
{
        return destination_fail(database->destination, sqlite3_errmsg(database->db), err);
}

static int database_run(const struct database *database, const char *sql, struct error *err)
{
        if (sqlite3_exec(database->db, sql, NULL, NULL, NULL) != SQLITE_OK)
                return database_fail(database, err);
        return 0;
}

static int table_create(struct database *database, const struct export_table *table,
                        struct error *err)
{
        sqlite3_stmt **insert = allocated(ARRAY_APPEND(database->inserts, database->n_inserts));
        struct buffer columns = { 0 }, values = { 0 };

        buffer_add_format(&columns, "CREATE TABLE %s (", table->name);
        buffer_add_format(&values, "INSERT INTO %s VALUES (", table->name);
        for (const struct export_column *column = table->columns; column->name; column++) {
                const char *after = column[1].name ? ", " : ")";

                buffer_add_format(&columns, "%s%s%s", column->name, declared_types[column->type],
                                  after);
                buffer_add_format(&values, "?%s", after);
        }

        CLEANUP(free) char *create_sql = string_from_buffer(&columns);
        CLEANUP(free) char *insert_sql = string_from_buffer(&values);
        int r = database_run(database, create_sql, err);
        if (r == 0 && sqlite3_prepare_v2(database->db, insert_sql, -1, insert, NULL) != SQLITE_OK)
                return database_fail(database, err);
        return r;
}

static int cell_bind(sqlite3_stmt *insert, int place, const struct cell *cell)
{
        if (cell->type == CELL_NULL)
                return sqlite3_bind_null(insert, place);
        if (cell->type == CELL_TEXT)
                return sqlite3_bind_text(insert, place, cell->text, -1, SQLITE_STATIC);
        if (cell->type == CELL_REAL)
                return sqlite3_bind_double(insert, place, cell->real);
        if (cell->integer <= INT64_MAX)
                return sqlite3_bind_int64(insert, place, (int64_t)cell->integer);
        return sqlite3_bind_text(insert, place, string_format("%" PRIu64, cell->integer), -1, free);
}

static int row_insert(const struct export_table *table, const struct cell *cells, void *context,
                      struct error *err)
{
        struct database *database = context;
        sqlite3_stmt *insert = database->inserts[table - export_tables];

        for (int i = 0; table->columns[i].name; i++)
                if (cell_bind(insert, i + 1, &cells[i]) != SQLITE_OK)
                        return database_fail(database, err);

        if (sqlite3_step(insert) != SQLITE_DONE)
                return database_fail(database, err);
        sqlite3_reset(insert);
        return 0;
}

static int database_fill(struct database *database, struct source *source, struct error *err)
{
        /* A draft that fails is thrown away, so it needs no journal. */
        int r = database_run(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
                             err);

        for (const struct export_table *table = export_tables; r == 0 && table->name; table++)
                r = table_create(database, table, err);
        if (r == 0)
                r = rows_of_feed(FEED_INTERVALS, source, row_insert, database, err);
        if (r == 0 && run_is_sampled(source->run))
                r = rows_of_feed(FEED_SAMPLES, source, row_insert, database, err);
        /* Last, for the notes that the others leave. */
        if (r == 0)
                r = rows_of_feed(FEED_RUN, source, row_insert, database, err);
        return r < 0 ? r : database_run(database, "COMMIT", err);
}

int sqlite_export(struct export *export, struct error *err)
{
        struct database database = { &export->destination };

        int r = sqlite3_open_v2(export->destination.draft_path, &database.db,
                                SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
        r = r == SQLITE_OK ? database_fill(&database, &export->source, err)
                           : database_fail(&database, err);

        for (size_t i = 0; i < database.n_inserts; i++)
                sqlite3_finalize(database.inserts[i]);
        free(database.inserts);
        sqlite3_close(database.db);
        return r;
}
