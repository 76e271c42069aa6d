#include "client/pmuctl/export/tables/sqlite_samples.h"

#include <zlib.h>

#include "client/pmuctl/export/tables/sqlite_cells.h"

enum {
        /* Running a statement costs more than a row of numbers does. */
        ROWS_PER_INSERT = 64,
        /* Past either, parts are forgotten, and stored again if they come back. */
        MAX_KNOWN_BYTES = 16 << 20,
        MAX_KNOWN = 1 << 18,
        N_SLOTS = 2 * MAX_KNOWN,
        NUMBERS_PER_OCCURRENCE = 5,
        ROW_COLUMNS = 6,
        /* In `callers`, with its space. Those of user code are shorter. */
        KERNEL_ADDRESS_BYTES = 17,
};

enum part {
        PART_CONTEXT,
        PART_FUNCTION,
        PART_PC,
        /* The kernel's and the program's are stored apart, since each repeats under many others. */
        PART_CALLERS,
        N_PARTS,
};

#define OF_FUNCTION                                                                                \
        " FROM _sample_pcs AS p JOIN _sample_functions AS f ON f.id = function_id"                 \
        " WHERE p.id = pc_id)"

static const char tables_sql[] =
        "CREATE TABLE _sample_functions (id INTEGER PRIMARY KEY, symbol TEXT, object TEXT);"
        "CREATE TABLE _sample_pcs (id INTEGER PRIMARY KEY, pc TEXT, object_offset TEXT,"
        " function_id INTEGER);"
        "CREATE TABLE _sample_callers (id INTEGER PRIMARY KEY, addresses TEXT);"
        "CREATE TABLE _sample_rows (id INTEGER PRIMARY KEY, time_ns INTEGER, period,"
        " context_id INTEGER, pc_id INTEGER, kernel_id INTEGER, user_id INTEGER);";

/*
 * Any other column is of the context. A subquery runs only where its column is used, whereas SQLite
 * goes through all of a view's joins even to count its rows.
 */
static const struct {
        const char *name;
        const char *sql;
} own_columns[] = {
        { "time_ns", "time_ns" },
        { "period", "period" },
        { "pc", "(SELECT pc FROM _sample_pcs WHERE id = pc_id)" },
        { "object_offset", "(SELECT object_offset FROM _sample_pcs WHERE id = pc_id)" },
        { "symbol", "(SELECT symbol" OF_FUNCTION },
        { "object", "(SELECT object" OF_FUNCTION },
        { "stack", "'[' || substr(replace("
                   "coalesce((SELECT ' ' || substr(pc, 3) FROM _sample_pcs WHERE id = pc_id), '')"
                   " || coalesce((SELECT addresses FROM _sample_callers WHERE id = kernel_id), '')"
                   " || (SELECT addresses FROM _sample_callers WHERE id = user_id),"
                   " ' ', '\",\"0x') || '\"', 3) || ']'" },
};

/* A stored part. */
struct known {
        uint32_t hash;
        /* Of its key, in keys. 0 in a free slot. */
        uint32_t begin;
};

/* By their numbers in the page. */
struct ids {
        int64_t *all;
        size_t n;
};

struct packed_samples {
        sqlite3 *db;
        /* Their places among a sample's cells. */
        size_t context_columns[TABLE_MAX_COLUMNS];
        size_t n_context_columns;
        sqlite3_stmt *insert_part[N_PARTS];
        int64_t n_stored[N_PARTS];
        sqlite3_stmt *insert_row;
        sqlite3_stmt *insert_rows;

        struct known known[N_SLOTS];
        size_t n_known;
        /* Each comes after its id, and is a part's number and its cells. None begins another. */
        struct buffer keys;
        /* Callers have two each. */
        struct ids page[N_PARTS];
        struct buffer texts[2];
};

/* Each of its rows has a new id, and then the values. */
static int prepare_insert(sqlite3 *db, const char *table, size_t n_values, size_t n_rows,
                          sqlite3_stmt **ret)
{
        struct buffer sql = { 0 };

        buffer_add_format(&sql, "INSERT INTO _sample_%s VALUES", table);
        for (size_t row = 0; row < n_rows; row++) {
                buffer_add_text(&sql, row > 0 ? ", (NULL" : " (NULL");
                for (size_t i = 0; i < n_values; i++)
                        buffer_add_text(&sql, ", ?");
                buffer_add_text(&sql, ")");
        }

        CLEANUP(free) char *text = string_from_buffer(&sql);
        return sqlite3_prepare_v2(db, text, -1, ret, NULL) == SQLITE_OK ? 0 : -EIO;
}

/* False for a column of the context. */
static bool add_own_column(struct buffer *view, const char *name, int64_t started_at_us)
{
        if (string_equal(name, "time")) {
                buffer_add_format(view,
                                  "strftime('%%Y-%%m-%%dT%%H:%%M:%%S', (%" PRId64
                                  " + time_ns / 1000) / 1000000, 'unixepoch')"
                                  " || printf('.%%06dZ', (%" PRId64
                                  " + time_ns / 1000) %% 1000000)",
                                  started_at_us, started_at_us);
                return true;
        }
        for (size_t i = 0; i < ARRAY_SIZE(own_columns); i++) {
                if (string_equal(name, own_columns[i].name)) {
                        buffer_add_text(view, own_columns[i].sql);
                        return true;
                }
        }
        return false;
}

static char *make_schema(struct packed_samples *samples, const struct export_table *table,
                         int64_t started_at_us)
{
        CLEANUP(buffer_clear) struct buffer view = { 0 };
        struct buffer sql = { 0 };

        buffer_add_format(&sql, "%s CREATE TABLE _sample_contexts (id INTEGER PRIMARY KEY",
                          tables_sql);
        for (size_t i = 0; table->columns[i].name; i++) {
                const char *name = table->columns[i].name;

                if (!add_own_column(&view, name, started_at_us)) {
                        samples->context_columns[samples->n_context_columns++] = i;
                        buffer_add_format(&sql, ", %s%s", name,
                                          declared_types[table->columns[i].type]);
                        buffer_add_format(&view,
                                          "(SELECT %s FROM _sample_contexts WHERE id = context_id)",
                                          name);
                }
                buffer_add_format(&view, " AS %s, ", name);
        }
        /* Without its last column, SQLite would give a view's rowid as NULL. */
        buffer_add_format(&sql, "); CREATE VIEW %s AS SELECT %s rowid AS rowid FROM _sample_rows",
                          table->name, (char *)allocated(view.failed ? NULL : view.data));
        return string_from_buffer(&sql);
}

int packed_samples_new(struct packed_samples **ret, sqlite3 *db, const struct export_table *table,
                       int64_t started_at_us)
{
        struct packed_samples *samples = *ret = allocated(calloc(1, sizeof(*samples)));
        sqlite3_stmt **inserts = samples->insert_part;

        samples->db = db;
        CLEANUP(free) char *schema = make_schema(samples, table, started_at_us);
        if (sqlite3_exec(db, schema, NULL, NULL, NULL) != SQLITE_OK ||
            prepare_insert(db, "contexts", samples->n_context_columns, 1, &inserts[PART_CONTEXT]) ||
            prepare_insert(db, "functions", 2, 1, &inserts[PART_FUNCTION]) ||
            prepare_insert(db, "pcs", 3, 1, &inserts[PART_PC]) ||
            prepare_insert(db, "callers", 1, 1, &inserts[PART_CALLERS]) ||
            prepare_insert(db, "rows", ROW_COLUMNS, 1, &samples->insert_row))
                return -EIO;
        return prepare_insert(db, "rows", ROW_COLUMNS, ROWS_PER_INSERT, &samples->insert_rows);
}

static void forget_page(struct packed_samples *samples)
{
        for (size_t part = 0; part < N_PARTS; part++) {
                free(samples->page[part].all);
                samples->page[part] = (struct ids){ 0 };
        }
}

void packed_samples_free(struct packed_samples *samples)
{
        if (!samples)
                return;

        for (size_t part = 0; part < N_PARTS; part++)
                sqlite3_finalize(samples->insert_part[part]);
        sqlite3_finalize(samples->insert_row);
        sqlite3_finalize(samples->insert_rows);
        buffer_clear(&samples->keys);
        for (size_t i = 0; i < ARRAY_SIZE(samples->texts); i++)
                buffer_clear(&samples->texts[i]);
        forget_page(samples);
        free(samples);
}

/* The slot of the last key, which begins there, or the free one for it. */
static struct known *find_known(struct packed_samples *samples, size_t begin)
{
        const char *keys = samples->keys.data;
        size_t size = samples->keys.size - begin;
        uint32_t hash = (uint32_t)crc32_z(0, (const Bytef *)keys + begin, size);

        for (size_t slot = hash;; slot++) {
                struct known *known = &samples->known[slot % N_SLOTS];

                if (known->begin == 0)
                        *known = (struct known){ hash, (uint32_t)begin };
                if (known->hash == hash && memcmp(keys + known->begin, keys + begin, size) == 0)
                        return known;
        }
}

static void add_key(struct buffer *keys, enum part part, const struct cell *cells, size_t n_cells)
{
        buffer_add_varint(keys, part);
        for (size_t i = 0; i < n_cells; i++) {
                buffer_add_varint(keys, cells[i].type);
                if (cells[i].type == CELL_TEXT)
                        buffer_add(keys, cells[i].text, strlen(cells[i].text) + 1);
                else if (cells[i].type != CELL_NULL)
                        buffer_add_varint(keys, cells[i].integer);
        }
        if (keys->failed)
                exit_no_memory();
}

static int step(sqlite3_stmt *insert)
{
        return sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK ? 0 : -EIO;
}

/* Stores it unless it is known, and adds its id to the page's. */
static int add_part(struct packed_samples *samples, enum part part, const struct cell *cells,
                    size_t n_cells)
{
        struct ids *ids = &samples->page[part];

        if (samples->keys.size > MAX_KNOWN_BYTES || samples->n_known > MAX_KNOWN) {
                memset(samples->known, 0, sizeof(samples->known));
                samples->n_known = 0;
                buffer_resize(&samples->keys, 0);
        }

        /* SQLite numbers a table's rows one after another. */
        int64_t id = samples->n_stored[part] + 1;
        buffer_add(&samples->keys, &id, sizeof(id));
        size_t begin = samples->keys.size;
        add_key(&samples->keys, part, cells, n_cells);

        const struct known *known = find_known(samples, begin);
        memcpy(allocated(ARRAY_APPEND(ids->all, ids->n)),
               samples->keys.data + known->begin - sizeof(id), sizeof(id));
        if (known->begin != begin) {
                buffer_resize(&samples->keys, begin - sizeof(id));
                return 0;
        }

        samples->n_known++;
        samples->n_stored[part]++;
        for (size_t i = 0; i < n_cells; i++)
                if (cell_bind(samples->insert_part[part], (int)i + 1, &cells[i]) != SQLITE_OK)
                        return -EIO;
        return step(samples->insert_part[part]);
}

int packed_samples_add(struct packed_samples *samples, const struct cell *cells)
{
        struct cell context[TABLE_MAX_COLUMNS];

        for (size_t i = 0; i < samples->n_context_columns; i++)
                context[i] = cells[samples->context_columns[i]];
        return add_part(samples, PART_CONTEXT, context, samples->n_context_columns);
}

static struct cell text_cell(const struct value *value, struct buffer *text)
{
        return value ? (struct cell){ CELL_TEXT, .text = value_text(value, text) }
                     : (struct cell){ CELL_NULL };
}

static int add_function(struct packed_samples *samples, const struct value *function)
{
        struct cell cells[] = {
                text_cell(value_field(function, struct rpc_sampled_function, symbol),
                          &samples->texts[0]),
                text_cell(value_field(function, struct rpc_sampled_function, object),
                          &samples->texts[1]),
        };

        return add_part(samples, PART_FUNCTION, cells, ARRAY_SIZE(cells));
}

static int add_pc(struct packed_samples *samples, const struct value *pc)
{
        const struct ids *functions = &samples->page[PART_FUNCTION];
        uint64_t function = value_number(value_field(pc, struct rpc_sampled_pc, function));

        if (function >= functions->n)
                return -EBADMSG;

        struct cell cells[] = {
                text_cell(value_field(pc, struct rpc_sampled_pc, pc), &samples->texts[0]),
                text_cell(value_field(pc, struct rpc_sampled_pc, offset), &samples->texts[1]),
                { CELL_INTEGER, .integer = (uint64_t)functions->all[function] },
        };
        return add_part(samples, PART_PC, cells, ARRAY_SIZE(cells));
}

/* The program's come first in the page's ids. */
static int add_callers(struct packed_samples *samples, const struct value *callers)
{
        struct buffer *text = &samples->texts[0];
        size_t cut = 0;

        value_text(callers, text);
        while (strcspn(text->data + MIN(cut + 1, text->size), " ") + 1 == KERNEL_ADDRESS_BYTES)
                cut += KERNEL_ADDRESS_BYTES;

        int r = add_part(samples, PART_CALLERS,
                         &(struct cell){ CELL_TEXT, .text = text->data + cut }, 1);
        buffer_resize(text, cut);
        return r
                       ?: add_part(samples, PART_CALLERS,
                                   &(struct cell){ CELL_TEXT, .text = text->data }, 1);
}

static int add_each(struct packed_samples *samples, const struct value *items,
                    int (*add)(struct packed_samples *samples, const struct value *item))
{
        int r = 0;

        for (const struct value *item = NULL; r == 0 && (item = value_next_item(items, item));)
                r = add(samples, item);
        return r;
}

static int bind_row(const struct packed_samples *samples, sqlite3_stmt *insert, int place,
                    const struct value *numbers)
{
        const struct ids *page = samples->page;
        uint64_t context = value_number(&numbers[0]), pc = value_number(&numbers[3]);
        uint64_t callers = value_number(&numbers[4]);

        if (context >= page[PART_CONTEXT].n || pc > page[PART_PC].n ||
            callers > page[PART_CALLERS].n / 2)
                return -EBADMSG;

        uint64_t row[ROW_COLUMNS] = {
                value_number(&numbers[1]),
                value_number(&numbers[2]),
                page[PART_CONTEXT].all[context],
                pc > 0 ? page[PART_PC].all[pc - 1] : 0,
                callers > 0 ? page[PART_CALLERS].all[2 * callers - 1] : 0,
                callers > 0 ? page[PART_CALLERS].all[2 * callers - 2] : 0,
        };
        for (size_t i = 0; i < ROW_COLUMNS; i++)
                if (cell_bind(insert, place++, &(struct cell){ CELL_INTEGER, .integer = row[i] }) !=
                    SQLITE_OK)
                        return -EIO;
        return 0;
}

static int add_rows(struct packed_samples *samples, const struct value *occurrences)
{
        int r = 0;

        if (!occurrences || (occurrences->n_values - 1) % NUMBERS_PER_OCCURRENCE != 0)
                return -EBADMSG;

        const struct value *numbers = occurrences + 1;
        for (size_t n_left = occurrences->n_values / NUMBERS_PER_OCCURRENCE;
             n_left > 0 && r == 0;) {
                int n_rows = n_left >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1;
                sqlite3_stmt *insert = n_rows > 1 ? samples->insert_rows : samples->insert_row;

                for (int row = 0; row < n_rows && r == 0; row++, numbers += NUMBERS_PER_OCCURRENCE)
                        r = bind_row(samples, insert, 1 + row * ROW_COLUMNS, numbers);
                r = r ?: step(insert);
                n_left -= (size_t)n_rows;
        }
        return r;
}

int packed_samples_end_page(struct packed_samples *samples, const struct value *page)
{
        int r = add_each(samples, value_field(page, struct rpc_session_samples, functions),
                         add_function);

        r = r ?: add_each(samples, value_field(page, struct rpc_session_samples, pcs), add_pc);
        r = r
                    ?: add_each(samples, value_field(page, struct rpc_session_samples, callers),
                                add_callers);
        r = r ?: add_rows(samples, value_field(page, struct rpc_session_samples, occurrences));
        forget_page(samples);
        return r;
}
