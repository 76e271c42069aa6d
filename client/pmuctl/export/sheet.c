#include "client/pmuctl/export/sheet.h"

#include "proto/timestamp.h"

struct walker {
        const struct source *source;
        enum feed feed;
        /* NULL: every sheet of the feed. */
        const struct sheet *only;
        row_handler *handle;
        void *context;

        struct json_object *objects[N_LEVELS];
        size_t indexes[N_LEVELS];
        /* The text of a row's one COLUMN_CLOCK, which most rows share with the one before. */
        char clock[TIMESTAMP_BYTES];
        uint64_t clock_ns;
};

/* An array or an object becomes its JSON text. */
static struct cell cell_of(struct json_object *value, enum column_type type)
{
        if (!value)
                return (struct cell){ CELL_NULL };
        if (json_object_is_type(value, json_type_string))
                return (struct cell){ CELL_TEXT, .text = json_object_get_string(value) };
        if (type == COLUMN_TEXT)
                return (struct cell){ CELL_TEXT, .text = object_text(value) };
        if (type == COLUMN_REAL)
                return (struct cell){ CELL_REAL, .real = json_object_get_double(value) };
        return (struct cell){ CELL_INTEGER, .integer = json_object_get_uint64(value) };
}

static struct cell cell_find(const struct walker *walker, const struct sheet_column *column)
{
        struct json_object *object = walker->objects[column->level];
        const char *key = column->key ?: column->name;

        if (string_equal(key, KEY_INDEX))
                return (struct cell){ CELL_INTEGER, .integer = walker->indexes[column->level] };
        if (column->within)
                object = field(object, column->within);
        return cell_of(string_equal(key, KEY_SELF) ? object : field(object, key), column->type);
}

static struct cell cell_read(struct walker *walker, const struct sheet_column *column)
{
        const struct source *source = walker->source;
        struct cell cell = cell_find(walker, column);

        if (cell.type == CELL_INTEGER && column->type == COLUMN_EVENT)
                return cell_of(field(field_item(source->run, "events", cell.integer), "name"),
                               COLUMN_TEXT);
        if (cell.type != CELL_INTEGER || column->type != COLUMN_CLOCK)
                return cell;

        if (!walker->clock[0] || walker->clock_ns != cell.integer)
                timestamp_format(walker->clock,
                                 source->started_at_us + (int64_t)(cell.integer / NS_PER_US));
        walker->clock_ns = cell.integer;
        return (struct cell){ CELL_TEXT, .text = walker->clock };
}

static int give_row(struct walker *walker, const struct sheet *sheet, struct error *err)
{
        struct cell cells[SHEET_MAX_COLUMNS];

        for (size_t i = 0; sheet->columns[i].name; i++)
                cells[i] = cell_read(walker, &sheet->columns[i]);
        return walker->handle(sheet, cells, walker->context, err);
}

static int descend(struct walker *walker, const struct sheet *sheet, size_t depth,
                   struct json_object *object, size_t index, struct error *err)
{
        walker->objects[AT_ITEM + depth] = object;
        walker->indexes[AT_ITEM + depth] = index;
        if (depth == SHEET_DEPTH || !sheet->steps[depth].key)
                return give_row(walker, sheet, err);

        const struct sheet_step *step = &sheet->steps[depth];
        size_t n_entries = field_length(object, step->key);
        int r = 0;

        if (step->kind == STEP_SELF_AND_EACH || (step->kind == STEP_EACH_OR_SELF && n_entries == 0))
                r = descend(walker, sheet, depth + 1, object, index, err);
        for (size_t i = 0; r == 0 && i < n_entries; i++) {
                struct json_object *entry = field_item(object, step->key, i);

                if (entry)
                        r = descend(walker, sheet, depth + 1, entry, i, err);
        }
        return r;
}

static int on_item(struct json_object *item, void *context, struct error *err)
{
        struct walker *walker = context;
        int r = 0;

        for (const struct sheet *sheet = sheets; r == 0 && sheet->name; sheet++)
                if (walker->only ? sheet == walker->only : sheet->feed == walker->feed)
                        r = descend(walker, sheet, 0, item, 0, err);
        return r;
}

static int walk(struct walker *walker, struct source *source, struct error *err)
{
        const struct source_options *options = source->options;

        walker->objects[AT_RUN] = source->run;
        if (walker->feed == FEED_INTERVALS)
                return source_intervals(source, options->step_ns, !options->sum_cpus, on_item,
                                        walker, err);
        if (walker->feed == FEED_SAMPLES)
                return source_samples(source, on_item, walker, err);
        return on_item(source->run, walker, err);
}

int sheet_walk(const struct sheet *sheet, struct source *source, row_handler *handle, void *context,
               struct error *err)
{
        return walk(&(struct walker){ source, sheet->feed, sheet, handle, context }, source, err);
}

int sheet_walk_feed(enum feed feed, struct source *source, row_handler *handle, void *context,
                    struct error *err)
{
        return walk(&(struct walker){ source, feed, NULL, handle, context }, source, err);
}
