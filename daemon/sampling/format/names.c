#include "daemon/sampling/format/names.h"

#include "daemon/sampling/format/texts.h"

/* The columns' tags. */
enum {
        /* Each is a kind, a number and a text. In version 1, a place has its range as well. */
        ENTRIES,
        N_IN_VERSION_1,
        /* For each place, the rest of it. */
        PLACE_DETAILS = N_IN_VERSION_1,
        /* Its start and size, which are nearly noise and would spoil the statistics of the rest. */
        PLACE_RANGES,
        N_COLUMNS
};

/* The values are stored. */
enum entry_kind {
        ENTRY_OBJECT,
        ENTRY_BUILD_ID,
        ENTRY_PLACE,
        ENTRY_CGROUP,
        ENTRY_LINES_CUT,
};

/* An entry of any kind but a place. */
struct label {
        uint64_t kind;
        uint64_t number;
        const char *text;
};

struct logged_place {
        struct code_place place;
        /* Its position in the log, and that of its lines among all. */
        uint32_t order;
        uint32_t first_line;
        /* The highest end of this and of the object's places that are sorted before it. */
        uint64_t reach;
};

/* Once finished, by object and start. */
struct places {
        struct logged_place *all;
        size_t n;
};

struct names {
        struct texts texts;
        struct table labels;
        /* A place may be in both. */
        struct places named;
        struct places lined;
        struct source_line *lines;
        size_t n_lines;
        /* Once finished, ascending. */
        uint64_t *changes_ns;
        size_t n_changes;
};

static void log_text(struct buffer *column, const char *text)
{
        buffer_add(column, text ?: "", strlen(text ?: "") + 1);
}

static void log_entry(struct names_log *log, enum entry_kind kind, uint64_t number,
                      const char *text)
{
        buffer_add_varint(&log->columns[ENTRIES], kind);
        buffer_add_varint(&log->columns[ENTRIES], number);
        log_text(&log->columns[ENTRIES], text);
}

void names_log_object(struct names_log *log, uint64_t object, const char *path)
{
        log_entry(log, ENTRY_OBJECT, object, path);
}

void names_log_cgroup(struct names_log *log, uint64_t cgroup, const char *path)
{
        log_entry(log, ENTRY_CGROUP, cgroup, path);
}

void names_log_lines_cut(struct names_log *log, uint64_t object)
{
        log_entry(log, ENTRY_LINES_CUT, object, NULL);
}

void names_log_build_id(struct names_log *log, uint64_t object, const uint8_t *build_id,
                        size_t size)
{
        CLEANUP(buffer_clear) struct buffer hex = { 0 };

        for (size_t i = 0; i < size; i++)
                buffer_add_format(&hex, "%02x", build_id[i]);
        if (size > 0 && !hex.failed)
                log_entry(log, ENTRY_BUILD_ID, object, hex.data);
}

void names_log_place(struct names_log *log, const struct code_place *place)
{
        struct buffer *details = &log->columns[PLACE_DETAILS];

        log_entry(log, ENTRY_PLACE, place->object, place->lines[0].function);
        buffer_add_varint(&log->columns[PLACE_RANGES], place->start);
        buffer_add_varint(&log->columns[PLACE_RANGES], place->size);
        buffer_add_varint(details, place->from_ns);
        buffer_add_varint(details, place->to_ns);
        /* Most entries are 0 or the start. */
        buffer_add_varint(details, place->entry > 0);
        if (place->entry > 0)
                buffer_add_varint(details, place->start - place->entry);
        buffer_add_varint(details, place->n_lines - 1);
        for (size_t i = 0; i < place->n_lines; i++) {
                if (i > 0)
                        log_text(details, place->lines[i].function);
                log_text(details, place->lines[i].file);
                buffer_add_varint(details, place->lines[i].line);
        }
}

int names_log_pack(struct names_log *log, struct buffer *out, ZSTD_CCtx *compressor)
{
        _Static_assert(sizeof(log->columns) == N_COLUMNS * sizeof(struct buffer), "one for each");

        return columns_pack(out, compressor, log->columns, N_COLUMNS);
}

void names_log_clear(struct names_log *log)
{
        for (size_t i = 0; i < N_COLUMNS; i++)
                buffer_clear(&log->columns[i]);
}

struct names *names_new(void)
{
        struct names *names = calloc(1, sizeof(*names));

        if (names)
                names->labels =
                        TABLE_OF(struct label, offsetof(struct label, text), NAMES_MAX_PLACES);
        return names;
}

void names_free(struct names *names)
{
        if (!names)
                return;

        texts_clear(&names->texts);
        table_clear(&names->labels);
        free(names->named.all);
        free(names->lined.all);
        free(names->lines);
        free(names->changes_ns);
        free(names);
}

/* NULL for an empty text, and where the column has ended. It is not yet interned. */
static const char *decode_text(struct cursor *column)
{
        const char *text = column->size > 0 ? cursor_text(column) : NULL;

        return text && text[0] ? text : NULL;
}

static bool add_change(struct names *names, uint64_t time_ns)
{
        uint64_t *slot = time_ns > 0 ? ARRAY_APPEND(names->changes_ns, names->n_changes) : &time_ns;

        if (slot)
                *slot = time_ns;
        return slot;
}

static bool places_add(struct places *places, const struct code_place *place, size_t first_line)
{
        struct logged_place *logged = ARRAY_APPEND(places->all, places->n);

        if (logged)
                *logged = (struct logged_place){ *place, places->n, first_line };
        return logged;
}

static int add_place(struct names *names, const struct code_place *place)
{
        bool has_lines = place->lines[0].file, has_name = place->lines[0].function || !has_lines;
        size_t first_line = names->n_lines;

        /* Names go on where lines have taken their share. */
        if ((has_name ? names->named.n : names->lined.n) >= NAMES_MAX_PLACES ||
            names->n_lines >= (has_name ? 4 : 3) * NAMES_MAX_PLACES ||
            names->texts.n_bytes > (has_name ? 4 : 2) * NAMES_MAX_BYTES)
                return 0;

        for (const struct source_line *line = place->lines; line < place->lines + place->n_lines;
             line++) {
                struct source_line *copy = ARRAY_APPEND(names->lines, names->n_lines);
                if (!copy)
                        return -ENOMEM;
                *copy = (struct source_line){ texts_intern(&names->texts, line->function),
                                              texts_intern(&names->texts, line->file), line->line };
        }
        return (!has_name || places_add(&names->named, place, first_line)) &&
                               (!has_lines || places_add(&names->lined, place, first_line)) &&
                               add_change(names, place->from_ns) && add_change(names, place->to_ns)
                       ? 0
                       : -ENOMEM;
}

static int decode_place(struct names *names, struct cursor *columns, uint64_t object,
                        const char *function)
{
        struct cursor *details = &columns[PLACE_DETAILS];
        struct source_line lines[PLACE_MAX_FUNCTIONS];
        struct cursor *range = &columns[details->size > 0 ? PLACE_RANGES : ENTRIES];
        struct code_place place = { object, column_number(range), .lines = lines };

        place.size = column_number(range);
        place.from_ns = column_optional(details);
        place.to_ns = column_optional(details);
        place.entry = column_optional(details) ? place.start - column_number(details) : 0;
        place.n_lines = column_optional(details) + 1;
        if (place.n_lines == 0 || place.n_lines > PLACE_MAX_FUNCTIONS)
                return -EBADMSG;

        for (size_t i = 0; i < place.n_lines; i++) {
                lines[i].function = i == 0 ? function : decode_text(details);
                lines[i].file = decode_text(details);
                lines[i].line = column_optional(details);
        }
        return add_place(names, &place);
}

static int decode_entry(struct names *names, struct cursor *columns)
{
        struct label label = { .kind = column_number(&columns[ENTRIES]) };

        label.number = column_number(&columns[ENTRIES]);
        label.text = decode_text(&columns[ENTRIES]);
        if (label.kind == ENTRY_PLACE)
                return decode_place(names, columns, label.number, label.text);

        label.text = texts_intern(&names->texts, label.text);
        int index = table_intern(&names->labels, &label);
        if (index < 0)
                return index == -ENOSPC ? -EBADMSG : index;
        *TABLE_AT(&names->labels, struct label, index) = label;
        return 0;
}

int names_unpack(struct names *names, struct cursor packed)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[N_COLUMNS];

        int r = columns_unpack(columns, N_COLUMNS, N_IN_VERSION_1, &plain, packed);
        while (r == 0 && columns[ENTRIES].size > 0) {
                r = decode_entry(names, columns);
                if (columns[ENTRIES].failed || columns[PLACE_DETAILS].failed ||
                    columns[PLACE_RANGES].failed || names->texts.n_bytes > 5 * NAMES_MAX_BYTES)
                        return -EBADMSG;
        }
        return names->texts.failed ? -ENOMEM : r;
}

static int compare_times(const void *a, const void *b)
{
        const uint64_t *x = a, *y = b;

        return (*x > *y) - (*x < *y);
}

static int compare_places(const void *a, const void *b)
{
        const struct code_place *x = a, *y = b;

        if (x->object != y->object)
                return x->object < y->object ? -1 : 1;
        return (x->start > y->start) - (x->start < y->start);
}

static void places_finish(struct places *places, const struct source_line *lines)
{
        if (places->all)
                qsort(places->all, places->n, sizeof(*places->all), compare_places);

        for (size_t i = 0; i < places->n; i++) {
                struct logged_place *logged = &places->all[i];

                logged->place.lines = &lines[logged->first_line];
                logged->reach = add_saturating(logged->place.start, logged->place.size);
                if (i > 0 && logged[-1].place.object == logged->place.object)
                        logged->reach = MAX(logged->reach, logged[-1].reach);
        }
}

void names_finish(struct names *names)
{
        if (names->changes_ns)
                qsort(names->changes_ns, names->n_changes, sizeof(uint64_t), compare_times);
        places_finish(&names->named, names->lines);
        places_finish(&names->lined, names->lines);
}

size_t names_memory_bytes(const struct names *names)
{
        return names->texts.n_bytes +
               (names->named.n + names->lined.n) * sizeof(struct logged_place) +
               names->n_lines * sizeof(*names->lines) + table_memory_bytes(&names->labels);
}

/* How many of the sorted items are not above the key. */
static size_t count_up_to(const void *key, const void *items, size_t n_items, size_t size,
                          int (*compare)(const void *, const void *))
{
        size_t low = 0;

        while (low < n_items) {
                size_t middle = low + (n_items - low) / 2;

                if (compare((const char *)items + middle * size, key) <= 0)
                        low = middle + 1;
                else
                        n_items = middle;
        }
        return low;
}

static const struct code_place *places_find(const struct places *places, uint64_t object,
                                            uint64_t offset, uint64_t time_ns)
{
        const struct logged_place *best = NULL;
        size_t n = count_up_to(&(struct code_place){ object, offset }, places->all, places->n,
                               sizeof(*places->all), compare_places);

        while (n-- > 0 && places->all[n].place.object == object && places->all[n].reach > offset) {
                const struct logged_place *logged = &places->all[n];
                const struct code_place *place = &logged->place;

                if (offset - place->start < place->size && time_ns >= place->from_ns &&
                    (place->to_ns == 0 || time_ns < place->to_ns) &&
                    (!best || logged->order > best->order))
                        best = logged;
        }
        return best ? &best->place : NULL;
}

const struct code_place *names_find_place(const struct names *names, uint64_t object,
                                          uint64_t offset, uint64_t time_ns)
{
        return places_find(&names->named, object, offset, time_ns);
}

const struct code_place *names_find_lines(const struct names *names, uint64_t object,
                                          uint64_t offset, uint64_t time_ns)
{
        return places_find(&names->lined, object, offset, time_ns);
}

bool names_have_lines_cut(const struct names *names, uint64_t object)
{
        return table_find(&names->labels, &(struct label){ ENTRY_LINES_CUT, object }) >= 0;
}

uint64_t names_next_change(const struct names *names, uint64_t time_ns)
{
        size_t n = count_up_to(&time_ns, names->changes_ns, names->n_changes, sizeof(time_ns),
                               compare_times);

        return n < names->n_changes ? names->changes_ns[n] : UINT64_MAX;
}

static const char *find_label(const struct names *names, enum entry_kind kind, uint64_t number)
{
        int index = table_find(&names->labels, &(struct label){ kind, number });

        return index >= 0 ? TABLE_AT(&names->labels, struct label, index)->text : NULL;
}

const char *names_find_cgroup(const struct names *names, uint64_t cgroup)
{
        return find_label(names, ENTRY_CGROUP, cgroup);
}

struct frame names_describe(const struct names *names, uint64_t object, uint64_t offset,
                            uint64_t code_offset, uint64_t time_ns)
{
        const struct code_place *place = names_find_place(names, object, code_offset, time_ns);
        bool is_kernel = object == OBJECT_KERNEL || object == OBJECT_WITHHELD;

        return (struct frame){
                .object = is_kernel ? "[kernel]"
                                    : find_label(names, ENTRY_OBJECT, object) ?: "[unknown]",
                .build_id = find_label(names, ENTRY_BUILD_ID, object),
                .symbol = place ? place->lines[0].function : NULL,
                .entry = place ? place->entry : 0,
                .offset = offset,
                .has_offset = object != OBJECT_WITHHELD,
        };
}

struct frame frame_intern(struct frame frame, struct texts *texts)
{
        frame.object = texts_intern(texts, frame.object);
        frame.build_id = texts_intern(texts, frame.build_id);
        frame.symbol = texts_intern(texts, frame.symbol);
        frame.file = texts_intern(texts, frame.file);
        return frame;
}
