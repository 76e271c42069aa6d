#include "client/pmuctl/export/sqlite_samples.h"

#include "client/pmuctl/export/sqlite_cells.h"

enum {
        /* Running a statement costs more than a row of numbers does. */
        ROWS_PER_INSERT = 64,
        /* Past either, parts are forgotten, and stored again if they come back. */
        MAX_KNOWN_BYTES = 4 << 20,
        MAX_KNOWN = 1 << 15,
        N_SLOTS = 2 * MAX_KNOWN,
        NUMBERS_PER_OCCURRENCE = 3,
};

enum part {
        PART_CONTEXT,
        PART_PLACE,
        PART_STACK,
        PART_BRANCHES,
        N_PARTS,
        /* The column comes from the sample's own row. */
        PART_NONE = N_PARTS,
};

static const char *const part_names[N_PARTS] = { "contexts", "places", "stacks", "branches" };

/* Any other column is of the context. */
static const struct {
        const char *column;
        enum part part;
} homes[] = {
        { "time", PART_NONE },           { "time_ns", PART_NONE },
        { "period", PART_NONE },         { "pc", PART_PLACE },
        { "symbol", PART_PLACE },        { "object", PART_PLACE },
        { "object_offset", PART_PLACE }, { "stack", PART_STACK },
        { "branches", PART_BRANCHES },
};

/* A stored part. The id is 0 in a free slot. */
struct known {
        int64_t id;
        uint32_t hash;
        /* Of its key, in keys. */
        uint32_t begin;
};

struct part_ids {
        /* 0 where all of a part's cells are null. */
        int64_t of[N_PARTS];
};

struct packed_samples {
        sqlite3 *db;
        enum part parts[TABLE_MAX_COLUMNS];
        size_t n_columns;
        size_t pc_column;
        size_t stack_column;
        sqlite3_stmt *insert_part[N_PARTS];
        sqlite3_stmt *insert_row;
        sqlite3_stmt *insert_rows;

        struct known known[N_SLOTS];
        size_t n_known;
        /* A key is a part's number and its cells. No key is the beginning of another. */
        struct buffer keys;
        /* Of the page's distinct samples. */
        struct part_ids *page;
        size_t n_page;
};

static enum part part_of(const char *column)
{
        for (size_t i = 0; i < ARRAY_SIZE(homes); i++)
                if (string_equal(homes[i].column, column))
                        return homes[i].part;
        return PART_CONTEXT;
}

/* These two empty the buffer. */
static bool run(sqlite3 *db, struct buffer *sql)
{
        CLEANUP(free) char *text = allocated(buffer_steal(sql));

        return sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK;
}

static bool prepare(sqlite3 *db, struct buffer *sql, sqlite3_stmt **ret)
{
        CLEANUP(free) char *text = allocated(buffer_steal(sql));

        return sqlite3_prepare_v2(db, text, -1, ret, NULL) == SQLITE_OK;
}

static bool create_part(struct packed_samples *samples, const struct export_table *table,
                        enum part part)
{
        CLEANUP(buffer_clear) struct buffer create = { 0 };
        CLEANUP(buffer_clear) struct buffer insert = { 0 };

        buffer_add_format(&create, "CREATE TABLE _sample_%s (id INTEGER PRIMARY KEY",
                          part_names[part]);
        buffer_add_format(&insert, "INSERT INTO _sample_%s VALUES (NULL", part_names[part]);
        for (size_t i = 0; i < samples->n_columns; i++) {
                if (samples->parts[i] != part)
                        continue;
                buffer_add_format(&create, ", %s%s", table->columns[i].name,
                                  declared_types[table->columns[i].type]);
                buffer_add_text(&insert, ", ?");
        }
        buffer_add_text(&create, ")");
        buffer_add_text(&insert, ")");
        return run(samples->db, &create) &&
               prepare(samples->db, &insert, &samples->insert_part[part]);
}

static bool prepare_rows(sqlite3 *db, size_t n_rows, sqlite3_stmt **ret)
{
        struct buffer sql = { 0 };

        for (size_t row = 0; row < n_rows; row++) {
                buffer_add_text(&sql,
                                row == 0 ? "INSERT INTO _sample_rows VALUES (?, ?" : ", (?, ?");
                for (size_t part = 0; part < N_PARTS; part++)
                        buffer_add_text(&sql, ", ?");
                buffer_add_text(&sql, ")");
        }
        return prepare(db, &sql, ret);
}

static void add_view_column(struct buffer *sql, const char *name, int64_t started_at_us)
{
        if (string_equal(name, "time"))
                buffer_add_format(sql,
                                  "strftime('%%Y-%%m-%%dT%%H:%%M:%%S', (%" PRId64
                                  " + time_ns / 1000) / 1000000, 'unixepoch')"
                                  " || printf('.%%06dZ', (%" PRId64
                                  " + time_ns / 1000) %% 1000000) AS ",
                                  started_at_us, started_at_us);
        else if (string_equal(name, "stack"))
                buffer_add_text(sql, "CASE substr(stack, 1, 1) WHEN '[' THEN stack"
                                     " ELSE '[\"' || pc || '\"' || stack END AS ");
        buffer_add_text(sql, name);
}

static bool create_view(sqlite3 *db, const struct export_table *table, int64_t started_at_us)
{
        struct buffer sql = { 0 };

        buffer_add_text(&sql, "CREATE TABLE _sample_rows (time_ns INTEGER, period");
        for (size_t part = 0; part < N_PARTS; part++)
                buffer_add_format(&sql, ", %s_id INTEGER", part_names[part]);

        buffer_add_format(&sql, "); CREATE VIEW %s AS SELECT ", table->name);
        for (const struct export_column *column = table->columns; column->name; column++) {
                add_view_column(&sql, column->name, started_at_us);
                buffer_add_text(&sql, column[1].name ? ", " : " FROM _sample_rows");
        }
        /* Left joins keep the rows in order, and SQLite drops those that a query does not use. */
        for (size_t part = 0; part < N_PARTS; part++)
                buffer_add_format(&sql, " LEFT JOIN _sample_%s ON _sample_%s.id = %s_id",
                                  part_names[part], part_names[part], part_names[part]);
        return run(db, &sql);
}

bool packed_samples_new(struct packed_samples **ret, sqlite3 *db, const struct export_table *table,
                        int64_t started_at_us)
{
        struct packed_samples *samples = *ret = allocated(calloc(1, sizeof(*samples)));

        samples->db = db;
        for (size_t i = 0; table->columns[i].name; i++, samples->n_columns++) {
                samples->parts[i] = part_of(table->columns[i].name);
                if (string_equal(table->columns[i].name, "pc"))
                        samples->pc_column = i;
                if (samples->parts[i] == PART_STACK)
                        samples->stack_column = i;
        }
        for (enum part part = 0; part < N_PARTS; part++)
                if (!create_part(samples, table, part))
                        return false;
        return create_view(db, table, started_at_us) && prepare_rows(db, 1, &samples->insert_row) &&
               prepare_rows(db, ROWS_PER_INSERT, &samples->insert_rows);
}

static void forget_parts(struct packed_samples *samples)
{
        memset(samples->known, 0, sizeof(samples->known));
        samples->n_known = 0;
        buffer_resize(&samples->keys, 0);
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
        free(samples->page);
        free(samples);
}

/* The slot of the last key, which begins there, or the free one for it. */
static struct known *find_known(struct packed_samples *samples, size_t begin)
{
        const char *keys = samples->keys.data;
        size_t size = samples->keys.size - begin;
        uint32_t hash = (uint32_t)hash_bytes(HASH_SEED, keys + begin, size);

        for (size_t slot = hash;; slot++) {
                struct known *known = &samples->known[slot % N_SLOTS];

                if (known->id == 0)
                        *known = (struct known){ 0, hash, (uint32_t)begin };
                if (known->hash == hash && memcmp(keys + known->begin, keys + begin, size) == 0)
                        return known;
        }
}

/* Says whether any of the part's cells has a value. */
static bool add_key(struct packed_samples *samples, enum part part, const struct cell *cells)
{
        bool has_value = false;

        buffer_add_varint(&samples->keys, part);
        for (size_t i = 0; i < samples->n_columns; i++) {
                if (samples->parts[i] != part)
                        continue;

                buffer_add_varint(&samples->keys, cells[i].type);
                if (cells[i].type == CELL_TEXT)
                        buffer_add(&samples->keys, cells[i].text, strlen(cells[i].text) + 1);
                else if (cells[i].type != CELL_NULL)
                        buffer_add_varint(&samples->keys, cells[i].integer);
                has_value |= cells[i].type != CELL_NULL;
        }
        if (samples->keys.failed)
                exit_no_memory();
        return has_value;
}

static bool step(sqlite3_stmt *insert)
{
        return sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
}

static bool store_part(struct packed_samples *samples, enum part part, const struct cell *cells,
                       int64_t *id)
{
        size_t begin = samples->keys.size;
        struct known *known = add_key(samples, part, cells) ? find_known(samples, begin) : NULL;

        if (!known || known->id != 0) {
                *id = known ? known->id : 0;
                buffer_resize(&samples->keys, begin);
                return true;
        }
        samples->n_known++;

        int place = 1;
        for (size_t i = 0; i < samples->n_columns; i++)
                if (samples->parts[i] == part &&
                    cell_bind(samples->insert_part[part], place++, &cells[i]) != SQLITE_OK)
                        return false;
        if (!step(samples->insert_part[part]))
                return false;
        *id = known->id = sqlite3_last_insert_rowid(samples->db);
        return true;
}

/* Far more samples share their callers than their whole stack. The view puts the pc back. */
static void cut_pc(struct cell *stack, const struct cell *pc)
{
        if (stack->type != CELL_TEXT || pc->type != CELL_TEXT ||
            strncmp(stack->text, "[\"", 2) != 0)
                return;

        const char *first = stack->text + 2;
        size_t size = strlen(pc->text);
        if (strncmp(first, pc->text, size) == 0 && first[size] == '"')
                stack->text = first + size + 1;
}

bool packed_samples_add(struct packed_samples *samples, const struct cell *cells)
{
        struct part_ids *ids = allocated(ARRAY_APPEND(samples->page, samples->n_page));
        struct cell stored[TABLE_MAX_COLUMNS];

        *ids = (struct part_ids){ 0 };
        memcpy(stored, cells, samples->n_columns * sizeof(*cells));
        cut_pc(&stored[samples->stack_column], &stored[samples->pc_column]);
        if (samples->keys.size > MAX_KNOWN_BYTES || samples->n_known > MAX_KNOWN)
                forget_parts(samples);

        for (enum part part = 0; part < N_PARTS; part++)
                if (!store_part(samples, part, stored, &ids->of[part]))
                        return false;
        return true;
}

bool packed_samples_fit(const struct packed_samples *samples, const struct value *occurrences)
{
        if (!occurrences || (occurrences->n_values - 1) % NUMBERS_PER_OCCURRENCE != 0)
                return false;
        for (size_t i = 1; i < occurrences->n_values; i += NUMBERS_PER_OCCURRENCE)
                if (value_number(&occurrences[i]) >= samples->n_page)
                        return false;
        return true;
}

static bool bind_row(const struct packed_samples *samples, sqlite3_stmt *insert, int *place,
                     const struct value *numbers)
{
        const struct part_ids *ids = &samples->page[value_number(&numbers[0])];

        for (size_t i = 1; i < NUMBERS_PER_OCCURRENCE; i++) {
                struct cell cell = { CELL_INTEGER, .integer = value_number(&numbers[i]) };

                if (cell_bind(insert, ++*place, &cell) != SQLITE_OK)
                        return false;
        }
        for (size_t part = 0; part < N_PARTS; part++)
                if (sqlite3_bind_int64(insert, ++*place, ids->of[part]) != SQLITE_OK)
                        return false;
        return true;
}

bool packed_samples_end_page(struct packed_samples *samples, const struct value *occurrences)
{
        const struct value *numbers = occurrences + 1;

        for (size_t n_left = (occurrences->n_values - 1) / NUMBERS_PER_OCCURRENCE; n_left > 0;) {
                size_t n_rows = n_left >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1;
                sqlite3_stmt *insert = n_rows > 1 ? samples->insert_rows : samples->insert_row;
                int place = 0;

                for (size_t row = 0; row < n_rows; row++, numbers += NUMBERS_PER_OCCURRENCE)
                        if (!bind_row(samples, insert, &place, numbers))
                                return false;
                if (!step(insert))
                        return false;
                n_left -= n_rows;
        }
        free(steal(samples->page));
        samples->n_page = 0;
        return true;
}
