/* Every field is a varint or a text, in the order of its table. A run outlives upgrades in this
 * format. */
#include "daemon/store/tables/result_blob.h"

#include "proto/limits.h"

enum {
        FORMAT = 2,
        /* No table of fields was longer then. */
        MAX_FIELDS_IN_FORMAT_1 = 12,
        /* A count takes at least a byte for each field. */
        MIN_COUNT_BYTES = 5,
};

struct decoder {
        struct cursor bytes;
        uint64_t format;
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

static void add_members(struct buffer *out, const struct field *fields, const void *item)
{
        FIELDS_FOREACH(field, fields) {
                if (field->type == FIELD_TEXT)
                        add_text(out, *member_text(field, item));
                else if (field->type == FIELD_CHOICE)
                        add_text(out, field->choices[member_number(field, item)]);
                else
                        buffer_add_varint(out, member_number(field, item));
        }
}

static void add_lists(struct buffer *out, const struct result *result)
{
        buffer_add_varint(out, result->n_metrics);
        for (size_t i = 0; i < result->n_metrics; i++)
                add_members(out, metric_fields, &result->metrics[i]);

        buffer_add_varint(out, result->n_gaps);
        for (size_t i = 0; i < result->n_gaps; i++)
                add_members(out, gap_fields, &result->gaps[i]);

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
                add_members(out, result_event_fields, &result->events[i]);
        add_counts(out, result->totals, result->n_events * result->n_rows);
        add_lists(out, result);
        /* Older blobs end here. */
        if (result->topology)
                add_text(out, result->topology);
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

/* The item is NULL if there was no memory for it. */
static void take_members(struct decoder *decoder, const struct field *fields, void *item)
{
        decoder->no_memory |= !item;
        for (const struct field *field = fields; item && field->name; field++) {
                if (decoder->format == 1 && field == fields + MAX_FIELDS_IN_FORMAT_1)
                        return;
                if (field->type == FIELD_TEXT)
                        *member_text(field, item) = take_text(decoder);
                else if (field->type == FIELD_CHOICE)
                        member_set_number(field, item,
                                          take_name(decoder, field->choices, field->max));
                else
                        member_set_number(
                                field, item,
                                take_number(decoder, field->type == FIELD_FLAG ? 1 : UINT64_MAX));
        }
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

static struct result *take_layout(struct decoder *decoder)
{
        decoder->format = take_number(decoder, FORMAT);

        int cpus[LIMIT_CPUS];
        bool known = decoder->format > 0;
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
                take_members(&decoder, result_event_fields, &result->events[i]);
        take_counts(&decoder, result->totals, result->n_events * result->n_rows);
        for (uint64_t n = cursor_varint(&decoder.bytes); n > 0 && is_going(&decoder); n--)
                take_members(&decoder, metric_fields,
                             ARRAY_APPEND(result->metrics, result->n_metrics));
        for (uint64_t n = cursor_varint(&decoder.bytes); n > 0 && is_going(&decoder); n--)
                take_members(&decoder, gap_fields, ARRAY_APPEND(result->gaps, result->n_gaps));
        for (uint64_t n = cursor_varint(&decoder.bytes); n > 0 && is_going(&decoder); n--)
                take_thread(&decoder, result);
        if (decoder.bytes.size > 0 && result->cpus)
                result->topology = take_text(&decoder);

        if (decoder.no_memory)
                return -ENOMEM;
        if (decoder.bytes.failed || decoder.bytes.size > 0)
                return -EBADMSG;
        *ret = steal(result);
        return 0;
}

void cgroup_interval_encode(const struct cgroup_interval *interval, size_t n_events,
                            struct buffer *out)
{
        const struct cgroup_rows *rows = &interval->rows;

        buffer_add_varint(out, interval->from_ns);
        buffer_add_varint(out, interval->end_ns);
        buffer_add_varint(out, rows->n_left_out);
        buffer_add_varint(out, rows->n_rows);
        for (size_t i = 0; i < rows->n_rows; i++) {
                add_text(out, rows->rows[i].path);
                buffer_add_varint(out, rows->rows[i].level);
                add_counts(out, rows->rows[i].counts, n_events);
        }
}

int cgroup_interval_decode(struct cgroup_interval *ret, size_t n_events, struct cursor *bytes)
{
        struct decoder decoder = { .bytes = *bytes };
        struct count counts[LIMIT_EVENTS];

        *ret = (struct cgroup_interval){ .rows.is_known = true };
        ret->from_ns = cursor_varint(&decoder.bytes);
        ret->end_ns = cursor_varint(&decoder.bytes);
        ret->rows.n_left_out = cursor_varint(&decoder.bytes);
        decoder.bytes.failed |= n_events > LIMIT_EVENTS;
        for (uint64_t n = cursor_varint(&decoder.bytes); n > 0 && is_going(&decoder); n--) {
                CLEANUP(free) char *path = take_text(&decoder);
                struct cgroup_row row = { path, take_number(&decoder, LIMIT_CGROUP_DEPTH), counts,
                                          ret->end_ns };

                take_counts(&decoder, counts, n_events);
                decoder.bytes.failed |= !path;
                decoder.no_memory |= path && cgroup_rows_extend(&ret->rows, &row, n_events) < 0;
        }

        *bytes = decoder.bytes;
        return decoder.no_memory ? -ENOMEM : (bytes->failed ? -EBADMSG : 0);
}
