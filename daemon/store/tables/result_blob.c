/* Every field is a varint, in the order of the structs. A run outlives upgrades in this format. */
#include "daemon/store/tables/result_blob.h"

#include "proto/limits.h"

enum {
        FORMAT = 1,
        /* A count takes at least a byte for each field. */
        MIN_COUNT_BYTES = 5,
};

struct decoder {
        struct cursor bytes;
        bool no_memory;
};

/* Its length and 1, or 0 for NULL. */
static void add_text(struct buffer *out, const char *text)
{
        buffer_add_varint(out, text ? strlen(text) + 1 : 0);
        if (text)
                buffer_add_text(out, text);
}

static void add_counts(struct buffer *out, const struct count *counts, size_t n)
{
        for (const struct count *count = counts; count < counts + n; count++) {
                buffer_add_varint(out, count->quality);
                buffer_add_varint(out, count->raw);
                buffer_add_varint(out, count->value - count->raw);
                buffer_add_varint(out, count->running_ns);
                buffer_add_varint(out, count->enabled_ns - count->running_ns);
        }
}

static void add_event(struct buffer *out, const struct result_event *event)
{
        uint64_t scale;

        memcpy(&scale, &event->scale, sizeof(scale));
        add_text(out, event->name);
        add_text(out, event->unit);
        buffer_add_varint(out, scale);
        add_text(out, event->reason);
        buffer_add_varint(out, event->has_children);
        buffer_add_varint(out, event->children);
        buffer_add_varint(out, event->sampled);
        buffer_add_varint(out, event->samples);
        buffer_add_varint(out, event->lost);
        buffer_add_varint(out, event->throttled);
        buffer_add_varint(out, event->has_remainder);
        buffer_add_varint(out, event->remainder);
}

static void add_lists(struct buffer *out, const struct result *result)
{
        buffer_add_varint(out, result->n_metrics);
        for (size_t i = 0; i < result->n_metrics; i++) {
                add_text(out, result->metrics[i].name);
                add_text(out, result->metrics[i].unit);
                add_text(out, result->metrics[i].formula);
                add_text(out, result->metrics[i].reason);
        }

        buffer_add_varint(out, result->n_gaps);
        for (size_t i = 0; i < result->n_gaps; i++) {
                buffer_add_varint(out, result->gaps[i].from_ns);
                buffer_add_varint(out, result->gaps[i].to_ns);
                add_text(out, gap_cause_names[result->gaps[i].cause]);
                add_text(out, result->gaps[i].cpus);
        }

        buffer_add_varint(out, result->n_threads);
        for (size_t i = 0; i < result->n_threads; i++) {
                buffer_add_varint(out, (uint32_t)result->threads[i].tid);
                add_text(out, result->threads[i].name);
                add_counts(out, result->threads[i].counts, result->n_events);
        }
}

int result_encode(const struct result *result, struct buffer *out)
{
        buffer_add_varint(out, FORMAT);
        buffer_add_varint(out, result->n_events);
        buffer_add_varint(out, result->n_rows);
        buffer_add_varint(out, result->cpus != NULL);
        for (size_t i = 0; result->cpus && i < result->n_rows; i++)
                buffer_add_varint(out, (uint32_t)result->cpus[i]);

        buffer_add_varint(out, result->session);
        add_text(out, state_names[result->state]);
        buffer_add_varint(out, result->run);
        buffer_add_varint(out, (uint64_t)result->started_at_us);
        buffer_add_varint(out, result->elapsed_ns);
        for (size_t i = 0; i < result->n_events; i++)
                add_event(out, &result->events[i]);
        add_counts(out, result->totals, result->n_events * result->n_rows);
        add_lists(out, result);
        return out->failed ? -ENOMEM : 0;
}

static bool is_going(const struct decoder *decoder)
{
        return !decoder->bytes.failed && !decoder->no_memory;
}

static uint64_t take_number(struct decoder *decoder, uint64_t max)
{
        uint64_t number = cursor_varint(&decoder->bytes);

        decoder->bytes.failed |= number > max;
        return decoder->bytes.failed ? 0 : number;
}

static char *take_text(struct decoder *decoder)
{
        uint64_t size = cursor_varint(&decoder->bytes);
        const char *data = size > 0 ? cursor_take(&decoder->bytes, size - 1) : NULL;
        char *text = data ? strndup(data, size - 1) : NULL;

        decoder->no_memory |= data && !text;
        return text;
}

static int take_name(struct decoder *decoder, const char *const *names, size_t n_names)
{
        CLEANUP(free) char *name = take_text(decoder);
        int value = name_find(names, n_names, name);

        decoder->bytes.failed |= value < 0;
        return MAX(value, 0);
}

static void take_counts(struct decoder *decoder, struct count *counts, size_t n)
{
        for (struct count *count = counts; count < counts + n; count++) {
                count->quality = take_number(decoder, QUALITY_ABSENT);
                count->raw = cursor_varint(&decoder->bytes);
                count->value = count->raw + cursor_varint(&decoder->bytes);
                count->running_ns = cursor_varint(&decoder->bytes);
                count->enabled_ns = count->running_ns + cursor_varint(&decoder->bytes);
        }
}

static void take_event(struct decoder *decoder, struct result_event *event)
{
        event->name = take_text(decoder);
        event->unit = take_text(decoder);
        uint64_t scale = cursor_varint(&decoder->bytes);
        memcpy(&event->scale, &scale, sizeof(scale));
        event->reason = take_text(decoder);
        event->has_children = take_number(decoder, 1);
        event->children = cursor_varint(&decoder->bytes);
        event->sampled = take_number(decoder, 1);
        event->samples = cursor_varint(&decoder->bytes);
        event->lost = cursor_varint(&decoder->bytes);
        event->throttled = cursor_varint(&decoder->bytes);
        event->has_remainder = take_number(decoder, 1);
        event->remainder = cursor_varint(&decoder->bytes);
}

static void take_metric(struct decoder *decoder, struct result *result)
{
        struct metric *metric = ARRAY_APPEND(result->metrics, result->n_metrics);

        decoder->no_memory |= !metric;
        if (!metric)
                return;
        metric->name = take_text(decoder);
        metric->unit = take_text(decoder);
        metric->formula = take_text(decoder);
        metric->reason = take_text(decoder);
}

static void take_gap(struct decoder *decoder, struct result *result)
{
        struct gap *gap = ARRAY_APPEND(result->gaps, result->n_gaps);

        decoder->no_memory |= !gap;
        if (!gap)
                return;
        gap->from_ns = cursor_varint(&decoder->bytes);
        gap->to_ns = cursor_varint(&decoder->bytes);
        gap->cause = take_name(decoder, gap_cause_names, ARRAY_SIZE(gap_cause_names));
        gap->cpus = take_text(decoder);
}

static void take_thread(struct decoder *decoder, struct result *result)
{
        pid_t tid = (pid_t)take_number(decoder, UINT32_MAX);
        CLEANUP(free) char *name = take_text(decoder);
        struct result_thread *thread = result_add_thread(result, tid, name ? name : "");

        decoder->no_memory |= !thread;
        if (thread)
                take_counts(decoder, thread->counts, result->n_events);
}

static void take_list(struct decoder *decoder, struct result *result,
                      void (*take)(struct decoder *decoder, struct result *result))
{
        for (uint64_t n = cursor_varint(&decoder->bytes); n > 0 && is_going(decoder); n--)
                take(decoder, result);
}

static struct result *take_layout(struct decoder *decoder)
{
        int cpus[LIMIT_CPUS];
        bool known = cursor_varint(&decoder->bytes) == FORMAT;
        size_t n_events = take_number(decoder, decoder->bytes.size);
        size_t n_rows = take_number(decoder, LIMIT_CPUS);
        bool has_cpus = take_number(decoder, 1);

        for (size_t i = 0; has_cpus && i < n_rows; i++)
                cpus[i] = (int)take_number(decoder, UINT32_MAX);
        decoder->bytes.failed |= !known || (!has_cpus && n_rows != 1) ||
                                 n_events * n_rows > decoder->bytes.size / MIN_COUNT_BYTES;
        return decoder->bytes.failed ? NULL : result_new(n_events, has_cpus ? cpus : NULL, n_rows);
}

int result_decode(struct result **ret, struct cursor bytes)
{
        struct decoder decoder = { .bytes = bytes };

        CLEANUP(result_free) struct result *result = take_layout(&decoder);
        if (!result)
                return decoder.bytes.failed ? -EBADMSG : -ENOMEM;

        result->session = cursor_varint(&decoder.bytes);
        result->state = take_name(&decoder, state_names, ARRAY_SIZE(state_names));
        result->run = take_number(&decoder, UINT32_MAX);
        result->started_at_us = (int64_t)cursor_varint(&decoder.bytes);
        result->elapsed_ns = cursor_varint(&decoder.bytes);
        for (size_t i = 0; i < result->n_events; i++)
                take_event(&decoder, &result->events[i]);
        take_counts(&decoder, result->totals, result->n_events * result->n_rows);
        take_list(&decoder, result, take_metric);
        take_list(&decoder, result, take_gap);
        take_list(&decoder, result, take_thread);

        if (decoder.no_memory)
                return -ENOMEM;
        if (decoder.bytes.failed || decoder.bytes.size > 0)
                return -EBADMSG;
        *ret = steal(result);
        return 0;
}
