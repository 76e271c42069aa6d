/*
 * Each number is stored as its difference from a prediction, which the reader makes in the same
 * way from what it has decoded so far. So every prediction here is part of the file format.
 */
#include "daemon/store/tables/chunk.h"

#include <endian.h>
#include <limits.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
        /* The first has no peaks, keeps each number's bytes together, and always learns. */
        FIRST_FORMAT = 1,
        FORMAT = 2,
        MAX_PLAIN_BYTES = 64 << 20,
        N_GUESSES = 4,
        /* Learning is most of the work, and the best guess seldom changes. */
        N_FIRST_LESSONS = 2,
        LESSON_PERIOD = 7,
        /* A column this long earns a block, and so a Huffman table, of its own. */
        MIN_BLOCK_BYTES = 512,
        /* A shorter chunk gets none: making one would cost the most, and it is soon merged. */
        MIN_CODED_BYTES = 1024,
        /* These two keep the compressor small. Long repeats are rare in counts anyway. */
        WINDOW_LOG = 15,
        HASH_LOG = 10,
};

enum column {
        COLUMN_FLAGS,
        COLUMN_LENGTH,
        COLUMN_ENABLED,
        COLUMN_RUNNING,
        COLUMN_VALUE,
        /* One for each event, from here on. */
        COLUMN_RAW,
};

/* These follow the last raw column. */
enum peak_column {
        PEAK_VALUE,
        PEAK_TIME,
        N_PEAK_COLUMNS,
};

/* Beside the quality, a cell's flags say which of its fields are not as predicted. */
enum {
        FLAGS_QUALITY = 7,
        FLAG_ENABLED = 1 << 3,
        FLAG_RUNNING = 1 << 4,
        FLAG_VALUE = 1 << 5,
};

/* Follows one field of one cell, and trusts the guess that has lately been closest. */
struct predictor {
        uint64_t last;
        uint16_t costs[N_GUESSES];
        uint8_t best;
};

struct cell_history {
        struct predictor enabled;
        struct predictor raw;
};

struct model {
        struct shape shape;
        uint64_t end_ns;
        uint64_t length_ns;
        uint64_t peak_length_ns;
        uint64_t n_intervals;
        struct cell_history *cells;
};

struct guesses {
        uint64_t of[N_GUESSES];
};

/* A varint's first byte is mostly noise and its others are not, so they compress better apart. */
struct column_writer {
        struct buffer heads;
        struct buffer tails;
};

struct column_reader {
        struct cursor heads;
        struct cursor own_tails;
        /* Either of the two. */
        struct cursor *tails;
};

struct chunk_writer {
        struct model model;
        uint64_t from_ns;
        struct column_writer columns[];
};

struct chunk_reader {
        struct model model;
        uint64_t format;
        uint64_t n_intervals;
        uint8_t *plain;
        struct count *grid;
        struct peak *peaks;
        struct column_reader columns[];
};

static uint64_t difference(uint64_t value, uint64_t prediction)
{
        return zigzag_encode((int64_t)(value - prediction));
}

static void predictor_learn(struct predictor *predictor, const struct guesses *guesses,
                            uint64_t value)
{
        unsigned least = UINT_MAX;

        for (size_t i = 0; i < N_GUESSES; i++) {
                uint64_t miss = difference(value, guesses->of[i]);
                int bits = miss == 0 ? 0 : 64 - __builtin_clzll(miss);

                predictor->costs[i] += 8 * bits - predictor->costs[i] / 8;
                least = MIN(least, predictor->costs[i] * N_GUESSES + i);
        }
        predictor->best = least % N_GUESSES;
}

static bool model_learns(const struct model *model)
{
        return model->n_intervals < N_FIRST_LESSONS || model->n_intervals % LESSON_PERIOD == 0;
}

/* Intervals are whole milliseconds, but for jitter. */
static uint64_t predict_length(const struct model *model)
{
        return (model->length_ns + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
}

/* The events of a group share their time, and a CPU's time is close to the clock's. */
static inline struct guesses guess_enabled(const struct model *model, const struct count *grid,
                                           size_t i)
{
        size_t n_rows = model->shape.n_rows;

        return (struct guesses){ {
                i >= n_rows ? grid[i - n_rows].enabled_ns : model->length_ns,
                model->length_ns,
                i > 0 ? grid[i - 1].enabled_ns : 0,
                model->cells[i].enabled.last,
        } };
}

/* A count is rare, or a clock, or like its neighbour, or steady. */
static inline struct guesses guess_raw(const struct model *model, const struct count *grid,
                                       size_t i)
{
        size_t n_rows = model->shape.n_rows;

        return (struct guesses){ {
                0,
                grid[i].running_ns,
                i >= n_rows ? grid[i - n_rows].raw : 0,
                model->cells[i].raw.last,
        } };
}

static inline uint64_t predict_value(const struct count *count)
{
        if (!count_is_known(count))
                return 0;
        if (count->running_ns == 0 || count->running_ns >= count->enabled_ns)
                return count->raw;
        return scale_saturating(count->raw, count->enabled_ns, count->running_ns);
}

static int model_init(struct model *model, struct shape shape, uint64_t from_ns)
{
        model->shape = shape;
        model->end_ns = from_ns;
        model->cells = calloc(MAX(shape_cells(shape), 1), sizeof(*model->cells));
        return model->cells ? 0 : -ENOMEM;
}

static size_t n_columns(struct shape shape)
{
        return COLUMN_RAW + shape.n_events + (shape.n_peaks > 0 ? N_PEAK_COLUMNS : 0);
}

struct chunk_writer *chunk_writer_new(struct shape shape, uint64_t from_ns)
{
        CLEANUP(chunk_writer_free)
        struct chunk_writer *writer =
                calloc(1, sizeof(*writer) + n_columns(shape) * sizeof(*writer->columns));
        if (!writer || model_init(&writer->model, shape, from_ns) < 0)
                return NULL;

        writer->from_ns = from_ns;
        return steal(writer);
}

void chunk_writer_free(struct chunk_writer *writer)
{
        if (!writer)
                return;

        for (size_t i = 0; i < n_columns(writer->model.shape); i++) {
                buffer_clear(&writer->columns[i].heads);
                buffer_clear(&writer->columns[i].tails);
        }
        free(writer->model.cells);
        free(writer);
}

static inline void column_add(struct column_writer *column, uint64_t value)
{
        struct buffer *heads = &column->heads;

        if (heads->size + 1 >= heads->capacity && !buffer_reserve(heads, 1))
                return;
        ((uint8_t *)heads->data)[heads->size++] = (uint8_t)(value < 0x80 ? value : value | 0x80);
        if (value >= 0x80)
                buffer_add_varint(&column->tails, value >> 7);
}

/* Gives the flag if it had to write anything. */
static inline unsigned write_surprise(struct column_writer *column, uint64_t value,
                                      uint64_t prediction, unsigned flag)
{
        if (value == prediction)
                return 0;
        column_add(column, difference(value, prediction));
        return flag;
}

static void write_cell(struct chunk_writer *writer, const struct count *grid, size_t i,
                       struct column_writer *raw_column, bool learns)
{
        struct cell_history *history = &writer->model.cells[i];
        struct guesses enabled = guess_enabled(&writer->model, grid, i);
        struct guesses raw = guess_raw(&writer->model, grid, i);
        struct column_writer *columns = writer->columns;
        struct count count = grid[i];
        unsigned flags = count.quality;

        flags |= write_surprise(&columns[COLUMN_ENABLED], count.enabled_ns,
                                enabled.of[history->enabled.best], FLAG_ENABLED);
        flags |= write_surprise(&columns[COLUMN_RUNNING], count.running_ns, count.enabled_ns,
                                FLAG_RUNNING);
        flags |= write_surprise(&columns[COLUMN_VALUE], count.value, predict_value(&count),
                                FLAG_VALUE);
        column_add(raw_column, difference(count.raw, raw.of[history->raw.best]));
        column_add(&columns[COLUMN_FLAGS], flags);

        history->enabled.last = count.enabled_ns;
        history->raw.last = count.raw;
        if (learns) {
                predictor_learn(&history->enabled, &enabled, count.enabled_ns);
                predictor_learn(&history->raw, &raw, count.raw);
        }
}

void chunk_writer_add(struct chunk_writer *writer, uint64_t end_ns, const struct count *grid)
{
        struct model *model = &writer->model;
        uint64_t length_ns = end_ns - model->end_ns;
        bool learns = model_learns(model);

        column_add(&writer->columns[COLUMN_LENGTH], difference(length_ns, predict_length(model)));
        model->length_ns = length_ns;
        model->end_ns = end_ns;
        model->n_intervals++;

        for (size_t event = 0, i = 0; event < model->shape.n_events; event++)
                for (size_t row = 0; row < model->shape.n_rows; row++)
                        write_cell(writer, grid, i++, &writer->columns[COLUMN_RAW + event], learns);
}

void chunk_writer_add_peaks(struct chunk_writer *writer, const struct peak *peaks)
{
        struct model *model = &writer->model;
        struct column_writer *columns = &writer->columns[COLUMN_RAW + model->shape.n_events];

        for (const struct peak *peak = peaks; peak < peaks + model->shape.n_peaks; peak++) {
                uint64_t length_ns = peak->end_ns - peak->from_ns, bits;

                memcpy(&bits, &peak->value, sizeof(bits));
                bits = htole64(bits);
                buffer_add(&columns[PEAK_VALUE].heads, &bits, sizeof(bits));
                column_add(&columns[PEAK_TIME], model->end_ns - peak->end_ns);
                column_add(&columns[PEAK_TIME], difference(length_ns, model->peak_length_ns));
                model->peak_length_ns = length_ns;
        }
}

/* In the order in which they are stored: all heads, and then all tails. */
static const struct buffer *writer_part(const struct chunk_writer *writer, size_t i)
{
        size_t n = n_columns(writer->model.shape);

        return i < n ? &writer->columns[i].heads : &writer->columns[i - n].tails;
}

DEFINE_CLEANUP(ZSTD_CCtx, ZSTD_freeCCtx)

static void compress(ZSTD_CCtx *context, const struct buffer *part, ZSTD_EndDirective directive,
                     struct buffer *out)
{
        ZSTD_inBuffer input = { part->data, part->size, 0 };
        size_t left;

        do {
                size_t room = ZSTD_compressBound(part->size);
                ZSTD_outBuffer output = { buffer_reserve(out, room), room, 0 };
                if (!output.dst)
                        return;

                left = ZSTD_compressStream2(context, &output, &input, directive);
                if (ZSTD_isError(left)) {
                        out->failed = true;
                        return;
                }
                buffer_resize(out, out->size + output.pos);
        } while (input.pos < input.size || (directive != ZSTD_e_continue && left > 0));
}

int chunk_writer_finish(struct chunk_writer *writer, struct buffer *out)
{
        CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *context = ZSTD_createCCtx();
        CLEANUP(buffer_clear) struct buffer header = { 0 };
        struct shape shape = writer->model.shape;
        size_t n_parts = 2 * n_columns(shape), size = 0;

        buffer_add_varint(&header, FORMAT);
        buffer_add_varint(&header, shape.n_events);
        buffer_add_varint(&header, shape.n_rows);
        buffer_add_varint(&header, shape.n_peaks);
        buffer_add_varint(&header, writer->model.n_intervals);
        buffer_add_varint(&header, writer->from_ns);
        for (size_t i = 0; i < n_parts; i++) {
                const struct buffer *part = writer_part(writer, i);

                buffer_add_varint(&header, part->size);
                header.failed |= part->failed;
                size += part->size;
        }
        if (!context || header.failed)
                return -ENOMEM;

        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, size < MIN_CODED_BYTES ? -1 : 1);
        ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG);
        ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, HASH_LOG);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(context, header.size + size);

        compress(context, &header, ZSTD_e_continue, out);
        for (size_t i = 0; i < n_parts; i++) {
                const struct buffer *part = writer_part(writer, i);
                ZSTD_EndDirective directive =
                        part->size >= MIN_BLOCK_BYTES ? ZSTD_e_flush : ZSTD_e_continue;

                compress(context, part, i + 1 < n_parts ? directive : ZSTD_e_end, out);
        }
        return out->failed ? -ENOMEM : 0;
}

static int decompress(struct chunk_reader *reader, struct cursor bytes, struct cursor *ret)
{
        /* The values for "unknown" and "error" are past the limit too. */
        unsigned long long size = ZSTD_getFrameContentSize(bytes.data, bytes.size);
        if (size == 0 || size > MAX_PLAIN_BYTES)
                return -EBADMSG;

        reader->plain = malloc(size);
        if (!reader->plain)
                return -ENOMEM;

        size_t done = ZSTD_decompress(reader->plain, size, bytes.data, bytes.size);
        if (done != size)
                return ZSTD_getErrorCode(done) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;

        *ret = (struct cursor){ .data = reader->plain, .size = size };
        return 0;
}

static struct cursor *reader_part(struct chunk_reader *reader, size_t i)
{
        size_t n = n_columns(reader->model.shape);

        return i < n ? &reader->columns[i].heads : reader->columns[i - n].tails;
}

static int read_header(struct chunk_reader *reader, struct cursor plain)
{
        struct shape *shape = &reader->model.shape;

        reader->format = cursor_varint(&plain);
        bool is_split = reader->format == FORMAT;
        if ((!is_split && reader->format != FIRST_FORMAT) ||
            cursor_varint(&plain) != shape->n_events || cursor_varint(&plain) != shape->n_rows)
                return -EBADMSG;

        uint64_t n_peaks = is_split ? cursor_varint(&plain) : 0;
        if (n_peaks != 0 && n_peaks != shape->n_peaks)
                return -EBADMSG;
        shape->n_peaks = n_peaks;
        reader->n_intervals = cursor_varint(&plain);
        reader->model.end_ns = cursor_varint(&plain);

        for (size_t i = 0; i < n_columns(*shape); i++) {
                struct column_reader *column = &reader->columns[i];

                column->tails = is_split ? &column->own_tails : &column->heads;
        }

        size_t n_parts = (is_split ? 2 : 1) * n_columns(*shape);
        for (size_t i = 0; i < n_parts; i++)
                reader_part(reader, i)->size = cursor_varint(&plain);
        for (size_t i = 0; i < n_parts; i++)
                reader_part(reader, i)->data = cursor_take(&plain, reader_part(reader, i)->size);
        return plain.failed || plain.size > 0 ? -EBADMSG : 0;
}

int chunk_reader_new(struct chunk_reader **ret, struct shape shape, struct cursor bytes)
{
        struct cursor plain;

        CLEANUP(chunk_reader_free)
        struct chunk_reader *reader =
                calloc(1, sizeof(*reader) + n_columns(shape) * sizeof(*reader->columns));
        if (!reader || model_init(&reader->model, shape, 0) < 0)
                return -ENOMEM;
        reader->grid = calloc(MAX(shape_cells(shape), 1), sizeof(*reader->grid));
        reader->peaks = calloc(MAX(shape.n_peaks, 1), sizeof(*reader->peaks));
        if (!reader->grid || !reader->peaks)
                return -ENOMEM;

        int r = decompress(reader, bytes, &plain);
        if (r < 0)
                return r;
        r = read_header(reader, plain);
        if (r < 0)
                return r;

        *ret = steal(reader);
        return 0;
}

void chunk_reader_free(struct chunk_reader *reader)
{
        if (!reader)
                return;

        free(reader->model.cells);
        free(reader->plain);
        free(reader->grid);
        free(reader->peaks);
        free(reader);
}

bool chunk_reader_has_peaks(const struct chunk_reader *reader)
{
        return reader->model.shape.n_peaks > 0;
}

static inline uint64_t column_take(struct column_reader *column)
{
        struct cursor *heads = &column->heads;

        if (heads->size == 0) {
                heads->failed = true;
                return 0;
        }

        heads->size--;
        uint64_t head = *heads->data++;
        return head < 0x80 ? head : (head & 0x7f) | cursor_varint(column->tails) << 7;
}

static inline uint64_t read_number(struct column_reader *column, uint64_t prediction, bool stored)
{
        return prediction + (stored ? (uint64_t)zigzag_decode(column_take(column)) : 0);
}

static void read_cell(struct chunk_reader *reader, size_t i, struct column_reader *raw_column,
                      bool learns)
{
        struct cell_history *history = &reader->model.cells[i];
        struct column_reader *columns = reader->columns;
        struct count *count = &reader->grid[i];
        uint64_t flags = column_take(&columns[COLUMN_FLAGS]);

        count->quality = flags & FLAGS_QUALITY;
        if (count->quality > QUALITY_ABSENT)
                columns[COLUMN_FLAGS].heads.failed = true;

        struct guesses enabled = guess_enabled(&reader->model, reader->grid, i);
        count->enabled_ns = read_number(&columns[COLUMN_ENABLED], enabled.of[history->enabled.best],
                                        flags & FLAG_ENABLED);
        count->running_ns =
                read_number(&columns[COLUMN_RUNNING], count->enabled_ns, flags & FLAG_RUNNING);

        struct guesses raw = guess_raw(&reader->model, reader->grid, i);
        count->raw = read_number(raw_column, raw.of[history->raw.best], true);
        count->value =
                read_number(&columns[COLUMN_VALUE], predict_value(count), flags & FLAG_VALUE);

        history->enabled.last = count->enabled_ns;
        history->raw.last = count->raw;
        if (learns) {
                predictor_learn(&history->enabled, &enabled, count->enabled_ns);
                predictor_learn(&history->raw, &raw, count->raw);
        }
}

static void read_peak(struct chunk_reader *reader, struct peak *peak)
{
        struct model *model = &reader->model;
        struct column_reader *columns = &reader->columns[COLUMN_RAW + model->shape.n_events];
        uint64_t bits = 0;

        memmove(&bits, cursor_take(&columns[PEAK_VALUE].heads, sizeof(bits)) ?: &bits,
                sizeof(bits));
        bits = le64toh(bits);
        memcpy(&peak->value, &bits, sizeof(bits));
        peak->end_ns = model->end_ns - column_take(&columns[PEAK_TIME]);
        model->peak_length_ns = read_number(&columns[PEAK_TIME], model->peak_length_ns, true);
        peak->from_ns = peak->end_ns - model->peak_length_ns;
}

int chunk_reader_next(struct chunk_reader *reader, struct interval *ret)
{
        struct model *model = &reader->model;
        bool learns = reader->format == FIRST_FORMAT || model_learns(model);

        if (model->n_intervals == reader->n_intervals)
                return 0;
        model->n_intervals++;

        model->length_ns =
                read_number(&reader->columns[COLUMN_LENGTH], predict_length(model), true);
        *ret = (struct interval){ model->end_ns, model->end_ns + model->length_ns, reader->grid,
                                  chunk_reader_has_peaks(reader) ? reader->peaks : NULL };
        model->end_ns = ret->end_ns;

        for (size_t event = 0, i = 0; event < model->shape.n_events; event++)
                for (size_t row = 0; row < model->shape.n_rows; row++)
                        read_cell(reader, i++, &reader->columns[COLUMN_RAW + event], learns);
        for (size_t i = 0; i < model->shape.n_peaks; i++)
                read_peak(reader, &reader->peaks[i]);

        for (size_t i = 0; i < 2 * n_columns(model->shape); i++)
                if (reader_part(reader, i)->failed)
                        return -EBADMSG;
        return 1;
}
