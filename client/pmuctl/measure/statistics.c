#include "client/pmuctl/measure/statistics.h"

#include "client/pmuctl/render/counts.h"

struct sample {
        struct spread spread;
        /* The values themselves, so that 64-bit counts stay exact. */
        struct json_object *min;
        struct json_object *max;
};

static void sample_add(struct sample *sample, void *value)
{
        if (!value)
                return;

        double real = json_object_get_double(value);

        spread_add(&sample->spread, real);
        if (!sample->min || real < json_object_get_double(sample->min))
                sample->min = value;
        if (!sample->max || real > json_object_get_double(sample->max))
                sample->max = value;
}

static void sample_write(const struct sample *sample, struct summary *summary)
{
        spread_write(&sample->spread, summary);
        field_set(summary, min, json_object_get(sample->min));
        field_set(summary, max, json_object_get(sample->max));
}

static struct summary *summarize(JSON_ARRAY(struct rpc_result) runs, const struct rpc_result *last,
                                 size_t index)
{
        const struct rpc_event_count *worst = span_entry(last, index).event;
        struct summary *summary = object_new();
        struct sample sample = { 0 };

        JSON_FOREACH(run, runs) {
                union count entry = span_entry(run, index);

                sample_add(&sample, count_value(entry));
                if (entry.event && quality_rank(field_text(entry.event, quality)) >
                                           quality_rank(field_text(worst, quality)))
                        worst = entry.event;
        }

        field_copy(summary, worst, name);
        field_copy(summary, worst, unit);
        field_copy(summary, worst, scale);
        field_copy(summary, worst, quality);
        field_copy(summary, worst, reason);
        sample_write(&sample, summary);
        return summary;
}

struct repeated *repeated_new(JSON_ARRAY(struct rpc_result) runs)
{
        struct rpc_result *last = json_item(runs, json_length(runs) - 1);
        size_t n_events = field_length(last, events);
        struct repeated *repeated = object_copy(last);
        struct sample elapsed = { 0 };

        field_set(repeated, runs, json_ref(runs));

        struct statistics *statistics = field_object(repeated, statistics);
        JSON_FOREACH(run, runs)
                sample_add(&elapsed, field(run, elapsed_ns));
        sample_write(&elapsed, field_object(statistics, elapsed_ns));

        field_set(statistics, events, array_new());
        for (size_t i = 0; i < n_events; i++)
                field_append(statistics, events, summarize(runs, last, i));
        field_set(statistics, metrics, array_new());
        for (size_t i = 0; i < field_length(last, metrics); i++)
                field_append(statistics, metrics, summarize(runs, last, n_events + i));
        return repeated;
}
