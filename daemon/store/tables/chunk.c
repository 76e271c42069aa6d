/*
 * Each number is stored as its difference from a prediction, which the reader makes in the same
 * way from what it has decoded so far. So every prediction here is part of the file format.
 */
#include "daemon/store/tables/chunk.h"

#include <endian.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
        FORMAT_COUNTS = 1,
        FORMAT_WITH_PEAKS = 2,
        MAX_PLAIN_BYTES = 64 << 20,
        N_GUESSES = 4,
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
        struct cell_history *cells;
};

struct guesses {
        uint64_t of[N_GUESSES];
};

struct chunk_writer {
        struct model model;
        uint64_t from_ns;
        uint64_t n_intervals;
        struct buffer columns[];
};

struct chunk_reader {
        struct model model;
        uint64_t n_left;
        uint8_t *plain;
        struct count *grid;
        struct peak *peaks;
        struct cursor columns[];
};

static uint64_t difference(uint64_t value, uint64_t prediction)
{
        return zigzag_encode((int64_t)(value - prediction));
}

static uint64_t predictor_choose(const struct predictor *predictor, const struct guesses *guesses)
{
        size_t best = 0;

        for (size_t i = 1; i < N_GUESSES; i++)
                if (predictor->costs[i] < predictor->costs[best])
                        best = i;
        return guesses->of[best];
}

static void predictor_learn(struct predictor *predictor, const struct guesses *guesses,
                            uint64_t value)
{
        for (size_t i = 0; i < N_GUESSES; i++) {
                uint64_t miss = difference(value, guesses->of[i]);
                int bits = miss == 0 ? 0 : 64 - __builtin_clzll(miss);

                predictor->costs[i] += 8 * bits - predictor->costs[i] / 8;
        }
        predictor->last = value;
}

/* Intervals are whole milliseconds, but for jitter. */
static uint64_t predict_length(const struct model *model)
{
        return (model->length_ns + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
}

/* The events of a group share their time, and a CPU's time is close to the clock's. */
static struct guesses guess_enabled(const struct model *model, const struct count *grid, size_t i)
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
static struct guesses guess_raw(const struct model *model, const struct count *grid, size_t i)
{
        size_t n_rows = model->shape.n_rows;

        return (struct guesses){ {
                0,
                grid[i].running_ns,
                i >= n_rows ? grid[i - n_rows].raw : 0,
                model->cells[i].raw.last,
        } };
}

static uint64_t predict_value(const struct count *count)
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
                calloc(1, sizeof(*writer) + n_columns(shape) * sizeof(struct buffer));
        if (!writer || model_init(&writer->model, shape, from_ns) < 0)
                return NULL;

        writer->from_ns = from_ns;
        return steal(writer);
}

void chunk_writer_free(struct chunk_writer *writer)
{
        if (!writer)
                return;

        for (size_t i = 0; i < n_columns(writer->model.shape); i++)
                buffer_clear(&writer->columns[i]);
        free(writer->model.cells);
        free(writer);
}

/* Gives the flag if it had to write anything. */
static unsigned write_surprise(struct buffer *column, uint64_t value, uint64_t prediction,
                               unsigned flag)
{
        if (value == prediction)
                return 0;
        buffer_add_varint(column, difference(value, prediction));
        return flag;
}

static void write_cell(struct chunk_writer *writer, const struct count *grid, size_t i,
                       struct buffer *raw_column)
{
        struct cell_history *history = &writer->model.cells[i];
        struct guesses enabled = guess_enabled(&writer->model, grid, i);
        struct guesses raw = guess_raw(&writer->model, grid, i);
        struct buffer *columns = writer->columns;
        const struct count *count = &grid[i];
        unsigned flags = count->quality;

        flags |= write_surprise(&columns[COLUMN_ENABLED], count->enabled_ns,
                                predictor_choose(&history->enabled, &enabled), FLAG_ENABLED);
        flags |= write_surprise(&columns[COLUMN_RUNNING], count->running_ns, count->enabled_ns,
                                FLAG_RUNNING);
        flags |= write_surprise(&columns[COLUMN_VALUE], count->value, predict_value(count),
                                FLAG_VALUE);
        buffer_add_varint(raw_column,
                          difference(count->raw, predictor_choose(&history->raw, &raw)));
        buffer_add_varint(&columns[COLUMN_FLAGS], flags);

        predictor_learn(&history->enabled, &enabled, count->enabled_ns);
        predictor_learn(&history->raw, &raw, count->raw);
}

void chunk_writer_add(struct chunk_writer *writer, uint64_t end_ns, const struct count *grid)
{
        struct model *model = &writer->model;
        uint64_t length_ns = end_ns - model->end_ns;

        buffer_add_varint(&writer->columns[COLUMN_LENGTH],
                          difference(length_ns, predict_length(model)));
        model->length_ns = length_ns;
        model->end_ns = end_ns;
        writer->n_intervals++;

        for (size_t event = 0, i = 0; event < model->shape.n_events; event++)
                for (size_t row = 0; row < model->shape.n_rows; row++)
                        write_cell(writer, grid, i++, &writer->columns[COLUMN_RAW + event]);
}

void chunk_writer_add_peaks(struct chunk_writer *writer, const struct peak *peaks)
{
        struct model *model = &writer->model;
        struct buffer *columns = &writer->columns[COLUMN_RAW + model->shape.n_events];

        for (const struct peak *peak = peaks; peak < peaks + model->shape.n_peaks; peak++) {
                uint64_t length_ns = peak->end_ns - peak->from_ns, bits;

                memcpy(&bits, &peak->value, sizeof(bits));
                bits = htole64(bits);
                buffer_add(&columns[PEAK_VALUE], &bits, sizeof(bits));
                buffer_add_varint(&columns[PEAK_TIME], model->end_ns - peak->end_ns);
                buffer_add_varint(&columns[PEAK_TIME],
                                  difference(length_ns, model->peak_length_ns));
                model->peak_length_ns = length_ns;
        }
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
        size_t size = 0;

        buffer_add_varint(&header, shape.n_peaks > 0 ? FORMAT_WITH_PEAKS : FORMAT_COUNTS);
        buffer_add_varint(&header, shape.n_events);
        buffer_add_varint(&header, shape.n_rows);
        if (shape.n_peaks > 0)
                buffer_add_varint(&header, shape.n_peaks);
        buffer_add_varint(&header, writer->n_intervals);
        buffer_add_varint(&header, writer->from_ns);
        for (size_t i = 0; i < n_columns(shape); i++) {
                buffer_add_varint(&header, writer->columns[i].size);
                header.failed |= writer->columns[i].failed;
                size += writer->columns[i].size;
        }
        if (!context || header.failed)
                return -ENOMEM;

        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, size < MIN_CODED_BYTES ? -1 : 1);
        ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG);
        ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, HASH_LOG);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(context, header.size + size);

        compress(context, &header, ZSTD_e_continue, out);
        for (size_t i = 0; i < n_columns(shape); i++) {
                const struct buffer *column = &writer->columns[i];
                ZSTD_EndDirective directive =
                        column->size >= MIN_BLOCK_BYTES ? ZSTD_e_flush : ZSTD_e_continue;

                compress(context, column, i + 1 < n_columns(shape) ? directive : ZSTD_e_end, out);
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

static int read_header(struct chunk_reader *reader, struct cursor plain)
{
        struct shape shape = reader->model.shape;
        uint64_t format = cursor_varint(&plain);

        if (cursor_varint(&plain) != shape.n_events || cursor_varint(&plain) != shape.n_rows)
                return -EBADMSG;
        if (format == FORMAT_COUNTS)
                reader->model.shape.n_peaks = shape.n_peaks = 0;
        else if (format != FORMAT_WITH_PEAKS || cursor_varint(&plain) != shape.n_peaks)
                return -EBADMSG;

        reader->n_left = cursor_varint(&plain);
        reader->model.end_ns = cursor_varint(&plain);

        for (size_t i = 0; i < n_columns(shape); i++)
                reader->columns[i].size = cursor_varint(&plain);
        for (size_t i = 0; i < n_columns(shape); i++)
                reader->columns[i].data = cursor_take(&plain, reader->columns[i].size);
        return plain.failed || plain.size > 0 ? -EBADMSG : 0;
}

int chunk_reader_new(struct chunk_reader **ret, struct shape shape, struct cursor bytes)
{
        struct cursor plain;

        CLEANUP(chunk_reader_free)
        struct chunk_reader *reader =
                calloc(1, sizeof(*reader) + n_columns(shape) * sizeof(struct cursor));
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

static uint64_t read_number(struct cursor *column, uint64_t prediction, bool stored)
{
        return prediction + (stored ? (uint64_t)zigzag_decode(cursor_varint(column)) : 0);
}

static void read_cell(struct chunk_reader *reader, size_t i, struct cursor *raw_column)
{
        struct cell_history *history = &reader->model.cells[i];
        struct cursor *columns = reader->columns;
        struct count *count = &reader->grid[i];
        uint64_t flags = cursor_varint(&columns[COLUMN_FLAGS]);

        count->quality = flags & FLAGS_QUALITY;
        columns[COLUMN_FLAGS].failed |= count->quality > QUALITY_ABSENT;

        struct guesses enabled = guess_enabled(&reader->model, reader->grid, i);
        count->enabled_ns =
                read_number(&columns[COLUMN_ENABLED], predictor_choose(&history->enabled, &enabled),
                            flags & FLAG_ENABLED);
        count->running_ns =
                read_number(&columns[COLUMN_RUNNING], count->enabled_ns, flags & FLAG_RUNNING);

        struct guesses raw = guess_raw(&reader->model, reader->grid, i);
        count->raw = read_number(raw_column, predictor_choose(&history->raw, &raw), true);
        count->value =
                read_number(&columns[COLUMN_VALUE], predict_value(count), flags & FLAG_VALUE);

        predictor_learn(&history->enabled, &enabled, count->enabled_ns);
        predictor_learn(&history->raw, &raw, count->raw);
}

static void read_peak(struct chunk_reader *reader, struct peak *peak)
{
        struct model *model = &reader->model;
        struct cursor *columns = &reader->columns[COLUMN_RAW + model->shape.n_events];
        uint64_t bits = 0;

        memmove(&bits, cursor_take(&columns[PEAK_VALUE], sizeof(bits)) ?: &bits, sizeof(bits));
        bits = le64toh(bits);
        memcpy(&peak->value, &bits, sizeof(bits));
        peak->end_ns = model->end_ns - cursor_varint(&columns[PEAK_TIME]);
        model->peak_length_ns = read_number(&columns[PEAK_TIME], model->peak_length_ns, true);
        peak->from_ns = peak->end_ns - model->peak_length_ns;
}

int chunk_reader_next(struct chunk_reader *reader, struct interval *ret)
{
        struct model *model = &reader->model;

        if (reader->n_left == 0)
                return 0;
        reader->n_left--;

        model->length_ns =
                read_number(&reader->columns[COLUMN_LENGTH], predict_length(model), true);
        *ret = (struct interval){ model->end_ns, model->end_ns + model->length_ns, reader->grid,
                                  chunk_reader_has_peaks(reader) ? reader->peaks : NULL };
        model->end_ns = ret->end_ns;

        for (size_t event = 0, i = 0; event < model->shape.n_events; event++)
                for (size_t row = 0; row < model->shape.n_rows; row++)
                        read_cell(reader, i++, &reader->columns[COLUMN_RAW + event]);
        for (size_t i = 0; i < model->shape.n_peaks; i++)
                read_peak(reader, &reader->peaks[i]);

        for (size_t i = 0; i < n_columns(model->shape); i++)
                if (reader->columns[i].failed)
                        return -EBADMSG;
        return 1;
}
