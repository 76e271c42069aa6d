/* Every table as a table, or for samples a view, of a new SQLite file. */
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/tables/sqlite_cells.h"
#include "client/pmuctl/export/tables/sqlite_samples.h"

struct database {
        const struct destination *destination;
        sqlite3 *db;
        struct packed_samples *samples;
        /* One for each table. NULL for samples. */
        sqlite3_stmt **inserts;
        size_t n_inserts;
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
                        const struct source *source, struct error *err)
{
        sqlite3_stmt **insert = allocated(ARRAY_APPEND(database->inserts, database->n_inserts));
        struct buffer columns = { 0 }, values = { 0 };

        *insert = NULL;
        if (string_equal(table->name, "samples")) {
                int r = packed_samples_new(&database->samples, database->db, table,
                                           source->started_at_us);

                return r < 0 ? database_fail(database, err) : 0;
        }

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

static int row_insert(const struct export_table *table, const struct cell *cells, void *context,
                      struct error *err)
{
        struct database *database = context;
        sqlite3_stmt *insert = database->inserts[table - export_tables];

        if (!insert)
                return packed_samples_add(database->samples, cells) < 0
                               ? database_fail(database, err)
                               : 0;

        for (int i = 0; table->columns[i].name; i++)
                if (cell_bind(insert, i + 1, &cells[i]) != SQLITE_OK)
                        return database_fail(database, err);

        if (sqlite3_step(insert) != SQLITE_DONE)
                return database_fail(database, err);
        sqlite3_reset(insert);
        return 0;
}

static int on_sample_page(const struct value *page, void *context, struct error *err)
{
        struct database *database = context;

        int r = packed_samples_end_page(database->samples, page);
        if (r == -EBADMSG)
                return error_set(err, ERROR_INTERNAL, "cannot read pmud's page of samples");
        return r < 0 ? database_fail(database, err) : 0;
}

static int database_fill(struct database *database, struct source *source, struct error *err)
{
        /* A draft that fails is thrown away, so it needs no journal. */
        int r = database_run(database,
                             "PRAGMA journal_mode = OFF; PRAGMA "
                             "synchronous = OFF; BEGIN",
                             err);

        for (const struct export_table *table = export_tables; r == 0 && table->name; table++)
                r = table_create(database, table, source, err);
        if (r == 0)
                r = rows_of_feed(FEED_INTERVALS, source, row_insert, database, err);
        if (r == 0 && run_is_sampled(source->run))
                r = rows_of_distinct_samples(source, row_insert, on_sample_page, database, err);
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
        packed_samples_free(database.samples);
        sqlite3_close(database.db);
        return r;
}
