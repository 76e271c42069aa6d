#include "client/pmuctl/measure/statistics.h"

#include <math.h>

/* Welford's method, which keeps a small spread beside a large mean. */
struct spread {
        size_t n;
        double mean;
        double squares;
        /* The values themselves, so that 64-bit counts stay exact. */
        struct json_object *min;
        struct json_object *max;
};

static void spread_add(struct spread *spread, struct json_object *value)
{
        if (!value)
                return;

        double real = json_object_get_double(value);
        double before = real - spread->mean;

        spread->n++;
        spread->mean += before / (double)spread->n;
        spread->squares += before * (real - spread->mean);
        if (!spread->min || real < json_object_get_double(spread->min))
                spread->min = value;
        if (!spread->max || real > json_object_get_double(spread->max))
                spread->max = value;
}

static void spread_write(const struct spread *spread, struct json_object *summary)
{
        double n = (double)spread->n;

        field_set_number(summary, "runs", spread->n);
        field_set_real(summary, "mean", n > 0 ? spread->mean : NAN);
        field_set_real(summary, "stddev", n > 1 ? sqrt(spread->squares / (n - 1)) : NAN);
        field_set(summary, "min", json_object_get(spread->min));
        field_set(summary, "max", json_object_get(spread->max));
}

/* One that is new to this pmuctl is the worst. */
static size_t quality_rank(const struct json_object *count)
{
        static const char *const best_first[] = { "exact", "scaled", "partial", "not_counted" };

        return (size_t)name_find(best_first, ARRAY_SIZE(best_first), field_text(count, "quality"));
}

static struct json_object *summarize(const struct json_object *result, const char *list,
                                     size_t index, const char *key)
{
        static const char *const kept[] = { "name", "unit", "scale", "quality", "reason" };
        const struct json_object *worst = field_item(result, list, index);
        struct json_object *summary = object_new();
        struct spread spread = { 0 };

        FIELD_FOREACH(run, result, "runs") {
                const struct json_object *item = field_item(run, list, index);

                spread_add(&spread, field(item, key));
                if (item && quality_rank(item) > quality_rank(worst))
                        worst = item;
        }

        for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
                struct json_object *value;

                if (json_object_object_get_ex(worst, kept[i], &value))
                        field_set(summary, kept[i], json_object_get(value));
        }
        spread_write(&spread, summary);
        return summary;
}

void statistics_add(struct json_object *result)
{
        struct json_object *statistics = field_object(result, "statistics");
        struct spread elapsed = { 0 };

        FIELD_FOREACH(run, result, "runs")
                spread_add(&elapsed, field(run, "elapsed_ns"));
        spread_write(&elapsed, field_object(statistics, "elapsed_ns"));

        field_array(statistics, "events");
        for (size_t i = 0; i < field_length(result, "events"); i++)
                field_append(statistics, "events", summarize(result, "events", i, "count"));

        field_array(statistics, "metrics");
        for (size_t i = 0; i < field_length(result, "metrics"); i++)
                field_append(statistics, "metrics", summarize(result, "metrics", i, "value"));
}
