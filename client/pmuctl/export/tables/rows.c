#include "client/pmuctl/export/tables/tables.h"

#include "proto/timestamp.h"

struct walker {
        const struct source *source;
        enum feed feed;
        /* NULL: every table of the feed. */
        const struct export_table *only;
        row_handler *handle;
        void *context;
        /* Set for distinct samples. */
        value_handler *end_page;

        const struct value *objects[N_LEVELS];
        size_t indexes[N_LEVELS];
        /* The text of a row's one COLUMN_CLOCK, which most rows share with the one before. */
        char clock[TIMESTAMP_BYTES];
        uint64_t clock_ns;
        /* By column, the text of its cell. */
        struct buffer texts[TABLE_MAX_COLUMNS];
};

/* An array or an object becomes its JSON text. */
static struct cell cell_of(const struct value *value, enum column_type type, struct buffer *text)
{
        if (!value)
                return (struct cell){ CELL_NULL };
        if (type == COLUMN_TEXT || value_is_string(value))
                return (struct cell){ CELL_TEXT, .text = value_text(value, text) };
        if (type == COLUMN_REAL)
                return (struct cell){ CELL_REAL, .real = value_real(value) };
        return (struct cell){ CELL_INTEGER, .integer = value_number(value) };
}

static struct cell cell_find(const struct walker *walker, const struct export_column *column,
                             struct buffer *text)
{
        const struct value *object = walker->objects[column->level];
        const char *key = column->key ?: column->name;

        if (key[0] == KEY_INDEX[0])
                return (struct cell){ CELL_INTEGER, .integer = walker->indexes[column->level] };
        /* A group of CPUs is named where a CPU would be. */
        if (walker->source->options->per && string_equal(key, "cpu") &&
            value_member(object, "group"))
                key = "group";
        if (column->within)
                object = value_member(object, column->within);
        return cell_of(key[0] == KEY_SELF[0] ? object : value_member(object, key), column->type,
                       text);
}

static struct cell cell_read(struct walker *walker, const struct export_column *column,
                             struct buffer *text)
{
        const struct source *source = walker->source;
        struct cell cell = cell_find(walker, column, text);

        if (cell.type == CELL_INTEGER && column->type == COLUMN_EVENT) {
                const char *name = field_text(field_item(source->run, events, cell.integer), name);

                return (struct cell){ name ? CELL_TEXT : CELL_NULL, .text = name };
        }
        if (cell.type != CELL_INTEGER || column->type != COLUMN_CLOCK)
                return cell;

        if (!walker->clock[0] || walker->clock_ns != cell.integer)
                timestamp_format(walker->clock,
                                 source->started_at_us + (int64_t)(cell.integer / NS_PER_US));
        walker->clock_ns = cell.integer;
        return (struct cell){ CELL_TEXT, .text = walker->clock };
}

static int give_row(struct walker *walker, const struct export_table *table, struct error *err)
{
        struct cell cells[TABLE_MAX_COLUMNS];

        for (size_t i = 0; table->columns[i].name; i++)
                cells[i] = cell_read(walker, &table->columns[i], &walker->texts[i]);
        return walker->handle(table, cells, walker->context, err);
}

static int descend(struct walker *walker, const struct export_table *table, size_t depth,
                   const struct value *object, size_t index, struct error *err)
{
        walker->objects[AT_ITEM + depth] = object;
        walker->indexes[AT_ITEM + depth] = index;
        if (depth == TABLE_DEPTH || !table->steps[depth].key)
                return give_row(walker, table, err);

        const struct export_step *step = &table->steps[depth];
        const struct value *entries = value_member(object, step->key);
        const struct value *entry = value_next_item(entries, NULL);
        int r = 0;

        if (step->kind == STEP_SELF_AND_EACH || (step->kind == STEP_EACH_OR_SELF && !entry))
                r = descend(walker, table, depth + 1, object, index, err);
        for (size_t i = 0; r == 0 && entry; i++, entry = value_next_item(entries, entry))
                if (!value_is_null(entry))
                        r = descend(walker, table, depth + 1, entry, i, err);
        return r;
}

static int on_item(const struct value *item, void *context, struct error *err)
{
        struct walker *walker = context;
        int r = 0;

        for (const struct export_table *table = export_tables; r == 0 && table->name; table++)
                if (walker->only ? table == walker->only : table->feed == walker->feed)
                        r = descend(walker, table, 0, item, 0, err);
        return r;
}

static int on_page_end(const struct value *page, void *context, struct error *err)
{
        struct walker *walker = context;

        return walker->end_page(page, walker->context, err);
}

static int walk(struct walker *walker, struct source *source, struct error *err)
{
        const struct source_options *options = source->options;
        CLEANUP(free) char *run = allocated(strdup(object_text(source->run)));
        CLEANUP(json_index_clear) struct json_index index = { 0 };
        int r;

        source->with_cgroups = !walker->only || string_equal(walker->only->steps[0].key, "cgroups");
        walker->objects[AT_RUN] = json_index_read(&index, run);
        if (walker->feed == FEED_INTERVALS)
                r = source_interval_values(source, options->step_ns, !options->sum_cpus, on_item,
                                           walker, err);
        else if (walker->end_page)
                r = source_distinct_samples(source, on_item, on_page_end, walker, err);
        else if (walker->feed == FEED_SAMPLES)
                r = source_samples(source, on_item, walker, err);
        else
                r = on_item(walker->objects[AT_RUN], walker, err);

        for (size_t i = 0; i < TABLE_MAX_COLUMNS; i++)
                buffer_clear(&walker->texts[i]);
        return r;
}

int rows_of_table(const struct export_table *table, struct source *source, row_handler *handle,
                  void *context, struct error *err)
{
        return walk(&(struct walker){ source, table->feed, table, handle, context }, source, err);
}

int rows_of_feed(enum feed feed, struct source *source, row_handler *handle, void *context,
                 struct error *err)
{
        return walk(&(struct walker){ source, feed, NULL, handle, context }, source, err);
}

int rows_of_distinct_samples(struct source *source, row_handler *handle, value_handler *end_page,
                             void *context, struct error *err)
{
        return walk(&(struct walker){ source, FEED_SAMPLES, NULL, handle, context, end_page },
                    source, err);
}
