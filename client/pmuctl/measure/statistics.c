#include "client/pmuctl/measure/statistics.h"

#include "client/pmuctl/measure/quality.h"
#include "client/pmuctl/measure/spread.h"

struct sample {
        struct spread spread;
        /* The values themselves, so that 64-bit counts stay exact. */
        struct json_object *min;
        struct json_object *max;
};

static void sample_add(struct sample *sample, struct json_object *value)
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

static void sample_write(const struct sample *sample, struct json_object *summary)
{
        spread_write(&sample->spread, summary);
        field_set(summary, "min", json_object_get(sample->min));
        field_set(summary, "max", json_object_get(sample->max));
}

static struct json_object *summarize(const struct json_object *result, const char *list,
                                     size_t index, const char *key)
{
        static const char *const kept[] = { "name", "unit", "scale", "quality", "reason" };
        const struct json_object *worst = field_item(result, list, index);
        struct json_object *summary = object_new();
        struct sample sample = { 0 };

        FIELD_FOREACH(run, result, "runs") {
                const struct json_object *item = field_item(run, list, index);

                sample_add(&sample, field(item, key));
                if (item && quality_rank(field_text(item, "quality")) >
                                    quality_rank(field_text(worst, "quality")))
                        worst = item;
        }

        for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
                struct json_object *value;

                if (json_object_object_get_ex(worst, kept[i], &value))
                        field_set(summary, kept[i], json_object_get(value));
        }
        sample_write(&sample, summary);
        return summary;
}

void statistics_add(struct json_object *result)
{
        struct json_object *statistics = field_object(result, "statistics");
        struct sample elapsed = { 0 };

        FIELD_FOREACH(run, result, "runs")
                sample_add(&elapsed, field(run, "elapsed_ns"));
        sample_write(&elapsed, field_object(statistics, "elapsed_ns"));

        field_array(statistics, "events");
        for (size_t i = 0; i < field_length(result, "events"); i++)
                field_append(statistics, "events", summarize(result, "events", i, "count"));

        field_array(statistics, "metrics");
        for (size_t i = 0; i < field_length(result, "metrics"); i++)
                field_append(statistics, "metrics", summarize(result, "metrics", i, "value"));
}
