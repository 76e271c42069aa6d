/*
 * Each field is a column of varints, written as the difference from the sampler's previous sample,
 * so that a steady stream is mostly zeros. The low byte of a time is noise, and has a column to
 * itself in order not to spoil the statistics of the rest. Times that are all whole microseconds
 * have one column in place of those two.
 */
#include "daemon/sampling/format/chunk.h"

#include "proto/limits.h"

/* The columns' tags, which are stored. */
enum {
        SAMPLERS,
        TIME_NOISE,
        TIMES,
        TASKS,
        NODES,
        PERIODS,
        /* Of counts and branches: how many and what kind, and then their large numbers. */
        SHAPES,
        VALUES,
        N_IN_VERSION_1,
        WEIGHTS = N_IN_VERSION_1,
        STACK_ENDS,
        STATES,
        SPREADS,
        TIMES_US,
        N_COLUMNS
};

/* Each holds a uint64_t of struct sample, up to the last sample in which that is not 0. */
static const struct optional_column {
        size_t tag;
        size_t offset;
} optional_columns[] = {
        { WEIGHTS, offsetof(struct sample, weight) },
        { STACK_ENDS, offsetof(struct sample, stack_end) },
        { STATES, offsetof(struct sample, state) },
        { SPREADS, offsetof(struct sample, spread) },
};

static uint64_t *optional_value(struct sample *sample, const struct optional_column *column)
{
        return (void *)((char *)sample + column->offset);
}

/* A sampler's previous sample. */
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
                chunk_empty(chunk);
        return chunk;
}

void chunk_empty(struct chunk *chunk)
{
        chunk->n_samples = chunk->n_counts = chunk->n_branches = 0;
}

bool chunk_has_room(const struct chunk *chunk)
{
        return chunk->n_samples < CHUNK_MAX_SAMPLES &&
               chunk->n_counts + LIMIT_EVENTS <= CHUNK_MAX_COUNTS &&
               chunk->n_branches + SAMPLE_MAX_BRANCHES <= CHUNK_MAX_BRANCHES;
}

static void reserve_arrays(struct chunk *chunk, struct sample *sample)
{
        sample->first_count = (uint32_t)chunk->n_counts;
        sample->first_branch = (uint32_t)chunk->n_branches;
        chunk->n_counts += sample->n_counts;
        chunk->n_branches += sample->n_branches;
}

void chunk_add(struct chunk *chunk, const struct sample *sample)
{
        size_t at = chunk->n_samples++;

        for (; at > 0 && chunk->samples[at - 1].time_ns > sample->time_ns; at--)
                chunk->samples[at] = chunk->samples[at - 1];

        chunk->samples[at] = *sample;
        reserve_arrays(chunk, &chunk->samples[at]);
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

/* A clock's timer keeps to its period, so the last step would only add its own noise. */
static uint64_t expected_time_ns(const struct dictionary *dictionary, const struct history *history,
                                 const struct sample *sample)
{
        uint64_t number = TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler)->attr;
        const struct perf_event_attr *attr =
                number > 0 ? TABLE_AT(&dictionary->attrs, struct perf_event_attr, number - 1)
                           : NULL;
        bool is_clock = attr && attr->type == PERF_TYPE_SOFTWARE &&
                        (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
                         attr->config == PERF_COUNT_SW_TASK_CLOCK);

        return history->time_ns + (is_clock ? sample->period : history->step_ns);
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

static void encode_arrays(struct buffer *columns, const struct chunk *chunk,
                          const struct sample *sample)
{
        const struct sample_count *count = &chunk->counts[sample->first_count];
        const struct sample_branch *branch = &chunk->branches[sample->first_branch];
        uint64_t address = 0;

        add_number(&columns[SHAPES],
                   sample->n_counts * (SAMPLE_MAX_BRANCHES + 1) + sample->n_branches);
        for (size_t i = 0; i < sample->n_counts; i++, count++) {
                add_number(&columns[SHAPES], count->event);
                add_number(&columns[VALUES], count->delta);
        }
        for (size_t i = 0; i < sample->n_branches; i++, branch++) {
                add_difference(&columns[VALUES], branch->to, address);
                add_difference(&columns[VALUES], branch->from, branch->to);
                add_number(&columns[SHAPES], branch->prediction);
                address = branch->from;
        }
}

static void encode_optional(struct buffer *columns, struct chunk *chunk,
                            const struct optional_column *column)
{
        size_t n = chunk->n_samples;

        while (n > 0 && *optional_value(&chunk->samples[n - 1], column) == 0)
                n--;
        for (size_t i = 0; i < n; i++)
                add_number(&columns[column->tag], *optional_value(&chunk->samples[i], column));
}

static bool has_whole_microseconds(const struct chunk *chunk)
{
        for (size_t i = 0; i < chunk->n_samples; i++)
                if (chunk->samples[i].time_ns % NS_PER_US != 0)
                        return false;
        return true;
}

static void encode_time(struct buffer *columns, uint64_t time_ns, uint64_t expected_ns, bool in_us)
{
        if (in_us) {
                add_difference(&columns[TIMES_US], time_ns / NS_PER_US, expected_ns / NS_PER_US);
                return;
        }

        uint64_t lateness = zigzag_encode((int64_t)(time_ns - expected_ns));
        add_byte(&columns[TIME_NOISE], (uint8_t)lateness);
        add_number(&columns[TIMES], lateness >> 8);
}

static uint64_t decode_time(struct cursor *columns, uint64_t expected_ns)
{
        if (columns[TIMES_US].size > 0)
                return read_difference(&columns[TIMES_US], expected_ns / NS_PER_US) * NS_PER_US;

        const uint8_t *noise = cursor_take(&columns[TIME_NOISE], 1);
        uint64_t lateness = column_number(&columns[TIMES]) << 8 | (noise ? *noise : 0);
        return expected_ns + (uint64_t)zigzag_decode(lateness);
}

static void encode_sample(struct buffer *columns, const struct sample *sample,
                          struct history *history, const struct dictionary *dictionary, bool in_us)
{
        add_number(&columns[SAMPLERS], sample->sampler);
        encode_time(columns, sample->time_ns, expected_time_ns(dictionary, history, sample), in_us);
        add_number(&columns[TASKS], sample->task == history->task ? 0 : sample->task + 1);
        add_number(&columns[NODES], sample->node);
        add_difference(&columns[PERIODS], sample->period, history->period);
        history_update(history, sample);
}

int chunk_pack(struct chunk *chunk, const struct dictionary *dictionary, struct buffer *out,
               ZSTD_CCtx *compressor)
{
        struct buffer columns[N_COLUMNS] = { 0 };
        bool in_us = has_whole_microseconds(chunk);

        CLEANUP(free)
        struct history *histories = calloc(dictionary->samplers.n_entries + 1, sizeof(*histories));
        if (!histories)
                return -ENOMEM;

        for (size_t i = 0; i < chunk->n_samples; i++) {
                const struct sample *sample = &chunk->samples[i];

                encode_sample(columns, sample, &histories[sample->sampler], dictionary, in_us);
                if (chunk->n_counts + chunk->n_branches > 0)
                        encode_arrays(columns, chunk, sample);
        }
        for (size_t i = 0; i < ARRAY_SIZE(optional_columns); i++)
                encode_optional(columns, chunk, &optional_columns[i]);
        chunk_empty(chunk);
        return columns_pack(out, compressor, columns, N_COLUMNS);
}

static bool decode_arrays(struct chunk *chunk, struct cursor *columns, struct sample *sample)
{
        struct sample_count *count = &chunk->counts[chunk->n_counts];
        struct sample_branch *branch = &chunk->branches[chunk->n_branches];
        uint64_t shape = column_number(&columns[SHAPES]), address = 0;

        if (shape / (SAMPLE_MAX_BRANCHES + 1) > LIMIT_EVENTS)
                return false;
        sample->n_counts = (uint16_t)(shape / (SAMPLE_MAX_BRANCHES + 1));
        sample->n_branches = (uint16_t)(shape % (SAMPLE_MAX_BRANCHES + 1));
        reserve_arrays(chunk, sample);

        for (size_t i = 0; i < sample->n_counts; i++, count++) {
                count->event = column_number(&columns[SHAPES]);
                count->delta = column_number(&columns[VALUES]);
        }
        for (size_t i = 0; i < sample->n_branches; i++, branch++) {
                branch->to = read_difference(&columns[VALUES], address);
                branch->from = address = read_difference(&columns[VALUES], branch->to);
                branch->prediction = column_number(&columns[SHAPES]);
        }
        return true;
}

static bool decode_sample(struct sample *ret, struct cursor *columns, struct history *histories,
                          const struct dictionary *dictionary)
{
        uint64_t sampler = column_number(&columns[SAMPLERS]);
        uint64_t task = column_number(&columns[TASKS]);
        uint64_t node = column_number(&columns[NODES]);

        if (sampler >= dictionary->samplers.n_entries || node > dictionary->n_nodes)
                return false;

        struct history *history = &histories[sampler];
        task = task == 0 ? history->task : task - 1;
        if (task >= dictionary->tasks.n_entries)
                return false;

        *ret = (struct sample){
                .period = read_difference(&columns[PERIODS], history->period),
                .sampler = (uint32_t)sampler,
                .task = (uint32_t)task,
                .node = (uint32_t)node,
        };
        ret->time_ns = decode_time(columns, expected_time_ns(dictionary, history, ret));
        for (size_t i = 0; i < ARRAY_SIZE(optional_columns); i++)
                *optional_value(ret, &optional_columns[i]) =
                        column_optional(&columns[optional_columns[i].tag]);
        history_update(history, ret);
        return ret->stack_end < N_STACK_ENDS && ret->state < N_THREAD_STATES;
}

int chunk_unpack(struct chunk *chunk, const struct dictionary *dictionary, struct cursor packed)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[N_COLUMNS];

        chunk_empty(chunk);

        int r = columns_unpack(columns, N_COLUMNS, N_IN_VERSION_1, &plain, packed);
        if (r < 0)
                return r;

        CLEANUP(free)
        struct history *histories = calloc(dictionary->samplers.n_entries + 1, sizeof(*histories));
        if (!histories)
                return -ENOMEM;

        for (bool has_arrays = columns[SHAPES].size > 0; columns[SAMPLERS].size > 0;) {
                struct sample *sample = &chunk->samples[chunk->n_samples];

                if (!chunk_has_room(chunk) ||
                    !decode_sample(sample, columns, histories, dictionary) ||
                    (has_arrays && !decode_arrays(chunk, columns, sample)))
                        return -EBADMSG;
                chunk->n_samples++;
        }
        for (size_t i = 0; i < N_COLUMNS; i++)
                if (columns[i].failed || columns[i].size > 0)
                        return -EBADMSG;
        return 0;
}
