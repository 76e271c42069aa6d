/*
 * Each field is a column of varints, written as the difference from the lane's previous sample, so
 * that a steady stream is mostly zeros. The low byte of a time is noise, and has a column to itself
 * in order not to spoil the statistics of the rest.
 */
#include "daemon/sampling/format/chunk.h"

#include "proto/limits.h"

enum {
        LANES,
        TIME_NOISE,
        TIMES,
        TASKS,
        NODES,
        PERIODS,
        SHAPES,
        WORDS,
        N_COLUMNS
};

/* A lane's previous sample. */
struct history {
        uint64_t time_ns;
        uint64_t step_ns;
        uint64_t period;
        uint32_t task;
};

struct chunk *chunk_new(void)
{
        struct chunk *chunk = malloc(sizeof(*chunk));

        if (chunk)
                chunk->n_samples = chunk->n_words = 0;
        return chunk;
}

bool chunk_has_room(const struct chunk *chunk)
{
        const size_t most_words = LIMIT_EVENTS * COUNT_WORDS + SAMPLE_MAX_BRANCHES * BRANCH_WORDS;

        return chunk->n_samples < CHUNK_MAX_SAMPLES &&
               chunk->n_words + most_words <= CHUNK_MAX_WORDS;
}

uint64_t *chunk_add(struct chunk *chunk, const struct sample *sample)
{
        size_t at = chunk->n_samples++;

        for (; at > 0 && chunk->samples[at - 1].time_ns > sample->time_ns; at--)
                chunk->samples[at] = chunk->samples[at - 1];

        chunk->samples[at] = *sample;
        chunk->samples[at].first_word = (uint32_t)chunk->n_words;
        chunk->n_words += sample_n_words(sample);
        return chunk->words + chunk->samples[at].first_word;
}

static void history_update(struct history *history, const struct sample *sample)
{
        *history = (struct history){
                .time_ns = sample->time_ns,
                .step_ns = history->time_ns > 0 ? sample->time_ns - history->time_ns : 0,
                .period = sample->period,
                .task = sample->task,
        };
}

/* Most values are one byte, and most of the cost of packing would be the calls. */
static inline void add_byte(struct buffer *column, uint8_t value)
{
        if (column->size + 1 < column->capacity)
                column->data[column->size++] = (char)value;
        else
                buffer_add(column, &value, 1);
}

static inline void add_number(struct buffer *column, uint64_t value)
{
        for (; value >= 0x80; value >>= 7)
                add_byte(column, (uint8_t)(value | 0x80));
        add_byte(column, (uint8_t)value);
}

static void add_difference(struct buffer *column, uint64_t value, uint64_t expected)
{
        add_number(column, zigzag_encode((int64_t)(value - expected)));
}

static uint64_t read_difference(struct cursor *column, uint64_t expected)
{
        return expected + (uint64_t)zigzag_decode(column_number(column));
}

static void encode_words(struct buffer *columns, const struct sample *sample, const uint64_t *words)
{
        uint64_t address = 0;

        add_number(&columns[SHAPES],
                   sample->n_counts * (SAMPLE_MAX_BRANCHES + 1) + sample->n_branches);
        for (size_t i = 0; i < sample->n_counts; i++, words += COUNT_WORDS) {
                add_number(&columns[SHAPES], words[0]);
                add_number(&columns[WORDS], words[1]);
        }
        for (size_t i = 0; i < sample->n_branches; i++, words += BRANCH_WORDS) {
                add_difference(&columns[WORDS], words[1], address);
                add_difference(&columns[WORDS], words[0], words[1]);
                add_number(&columns[SHAPES], words[2]);
                address = words[0];
        }
}

static void encode_sample(struct buffer *columns, const struct sample *sample,
                          struct history *history)
{
        uint64_t lateness =
                zigzag_encode((int64_t)(sample->time_ns - history->time_ns - history->step_ns));

        add_number(&columns[LANES], sample->lane);
        add_byte(&columns[TIME_NOISE], (uint8_t)lateness);
        add_number(&columns[TIMES], lateness >> 8);
        add_number(&columns[TASKS], sample->task == history->task ? 0 : sample->task + 1);
        add_number(&columns[NODES], sample->node);
        add_difference(&columns[PERIODS], sample->period, history->period);
        history_update(history, sample);
}

int chunk_pack(struct chunk *chunk, const struct dictionary *dictionary, struct buffer *out,
               ZSTD_CCtx *compressor)
{
        struct buffer columns[N_COLUMNS] = { 0 };

        CLEANUP(free)
        struct history *histories = calloc(dictionary->lanes.n_entries + 1, sizeof(*histories));
        if (!histories)
                return -ENOMEM;

        for (size_t i = 0; i < chunk->n_samples; i++) {
                const struct sample *sample = &chunk->samples[i];

                encode_sample(columns, sample, &histories[sample->lane]);
                if (chunk->n_words > 0)
                        encode_words(columns, sample, chunk->words + sample->first_word);
        }
        chunk->n_samples = chunk->n_words = 0;

        int r = columns_pack(out, compressor, columns, N_COLUMNS);
        for (size_t i = 0; i < N_COLUMNS; i++)
                buffer_clear(&columns[i]);
        return r;
}

static bool decode_words(struct chunk *chunk, struct cursor *columns, struct sample *sample)
{
        uint64_t shape = column_number(&columns[SHAPES]), address = 0;
        uint64_t *words = chunk->words + chunk->n_words;

        if (shape / (SAMPLE_MAX_BRANCHES + 1) > LIMIT_EVENTS)
                return false;
        sample->n_counts = (uint16_t)(shape / (SAMPLE_MAX_BRANCHES + 1));
        sample->n_branches = (uint16_t)(shape % (SAMPLE_MAX_BRANCHES + 1));
        sample->first_word = (uint32_t)chunk->n_words;
        chunk->n_words += sample_n_words(sample);

        for (size_t i = 0; i < sample->n_counts; i++, words += COUNT_WORDS) {
                words[0] = column_number(&columns[SHAPES]);
                words[1] = column_number(&columns[WORDS]);
        }
        for (size_t i = 0; i < sample->n_branches; i++, words += BRANCH_WORDS) {
                words[1] = read_difference(&columns[WORDS], address);
                words[0] = address = read_difference(&columns[WORDS], words[1]);
                words[2] = column_number(&columns[SHAPES]);
        }
        return true;
}

static bool decode_sample(struct sample *ret, struct cursor *columns, struct history *histories,
                          const struct dictionary *dictionary)
{
        uint64_t lane = column_number(&columns[LANES]);
        uint64_t task = column_number(&columns[TASKS]);
        uint64_t node = column_number(&columns[NODES]);
        const uint8_t *noise = cursor_take(&columns[TIME_NOISE], 1);

        if (lane >= dictionary->lanes.n_entries || node > dictionary->n_nodes || !noise)
                return false;

        struct history *history = &histories[lane];
        task = task == 0 ? history->task : task - 1;
        if (task >= dictionary->tasks.n_entries)
                return false;

        uint64_t lateness = column_number(&columns[TIMES]) << 8 | *noise;
        *ret = (struct sample){
                .time_ns = history->time_ns + history->step_ns + (uint64_t)zigzag_decode(lateness),
                .period = read_difference(&columns[PERIODS], history->period),
                .lane = (uint32_t)lane,
                .task = (uint32_t)task,
                .node = (uint32_t)node,
        };
        history_update(history, ret);
        return true;
}

int chunk_unpack(struct chunk *chunk, const struct dictionary *dictionary, struct cursor packed)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[N_COLUMNS];

        chunk->n_samples = chunk->n_words = 0;

        int r = columns_unpack(columns, N_COLUMNS, &plain, packed);
        if (r < 0)
                return r;

        CLEANUP(free)
        struct history *histories = calloc(dictionary->lanes.n_entries + 1, sizeof(*histories));
        if (!histories)
                return -ENOMEM;

        for (bool has_words = columns[SHAPES].size > 0; columns[LANES].size > 0;) {
                struct sample *sample = &chunk->samples[chunk->n_samples];

                if (!chunk_has_room(chunk) ||
                    !decode_sample(sample, columns, histories, dictionary) ||
                    (has_words && !decode_words(chunk, columns, sample)))
                        return -EBADMSG;
                chunk->n_samples++;
        }
        for (size_t i = 0; i < N_COLUMNS; i++)
                if (columns[i].failed || columns[i].size > 0)
                        return -EBADMSG;
        return 0;
}
