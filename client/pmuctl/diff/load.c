#include "client/pmuctl/diff/load.h"

#include <inttypes.h>

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/quality.h"

/* The run that is being read, as session.get gives it. */
struct source {
        struct quantities *quantities;
        enum side side;
        const struct json_object *run;
};

static void observe(const struct source *source, struct observation observation)
{
        quantities_observe(source->quantities, source->side, &observation);
}

/* The total of an event, and the pattern for its parts. */
static struct observation event_total(const struct json_object *run, size_t index)
{
        const struct json_object *event = field_item(run, "events", index);
        struct observation total = {
                .kind = QUANTITY_EVENT,
                .name = field_text(event, "name") ?: "",
                .unit = field_text(event, "unit"),
                .scale = field_real(event, "scale"),
                .value = field_real(event, "count"),
                .quality = field_text(event, "quality"),
                .reason = field_text(event, "reason"),
        };

        for (size_t i = 0; i < index; i++)
                total.repeat += field_is(field_item(run, "events", i), "name", total.name);
        return total;
}

static struct observation part_of(struct observation total, enum quantity_kind kind,
                                  const char *place, const struct json_object *count)
{
        struct observation part = total;

        part.kind = kind;
        part.place = place ?: "";
        part.whole = total.value;
        part.value = field_real(count, "count");
        part.quality = field_text(count, "quality");
        part.reason = field_text(count, "reason");
        return part;
}

static void observe_event(const struct source *source, size_t index)
{
        struct observation total = event_total(source->run, index);

        observe(source, total);
        FIELD_FOREACH(mark, source->run, "marks")
                observe(source, part_of(total, QUANTITY_PHASE, field_text(mark, "label"),
                                        field_item(mark, "events", index)));

        FIELD_FOREACH(region, source->run, "regions") {
                const struct json_object *count = field_item(region, "events", index);
                struct observation part =
                        part_of(total, QUANTITY_REGION, field_text(region, "name"), count);

                /* Under rotation an event sees only some calls, and in each run others. */
                if (field_number(count, "calls") < field_number(region, "calls")) {
                        part.value *= field_real(region, "calls") / field_real(count, "calls");
                        part.quality = quality_worse(part.quality, "scaled");
                }
                observe(source, part);
        }
}

static void observe_counts(const struct source *source)
{
        const struct json_object *run = source->run;
        struct observation plain = { .scale = 1, .quality = "exact" };

        FIELD_FOREACH(region, run, "regions") {
                struct observation calls = plain;

                calls.kind = QUANTITY_REGION;
                calls.name = "calls";
                calls.place = field_text(region, "name") ?: "";
                calls.value = field_real(region, "calls");
                observe(source, calls);
        }
        for (size_t i = 0; i < field_length(run, "events"); i++)
                observe_event(source, i);

        plain.kind = QUANTITY_METRIC;
        plain.name = "elapsed";
        plain.unit = "ns";
        plain.value = field_real(run, "elapsed_ns");
        observe(source, plain);

        FIELD_FOREACH(metric, run, "metrics") {
                plain.name = field_text(metric, "name") ?: "";
                /* A site's own metric may be called "elapsed" too. */
                plain.repeat = string_equal(plain.name, "elapsed");
                plain.unit = field_text(metric, "unit");
                plain.value = field_real(metric, "value");
                plain.quality = field_text(metric, "quality");
                plain.reason = field_text(metric, "reason");
                observe(source, plain);
        }
}

struct profile_reader {
        const struct source *source;
        struct observation pattern;
};

/* Symbols go by name alone, since two builds of a program seldom have the same path. */
static int observe_profile_page(struct json_object *page, void *context, struct error *err)
{
        const struct profile_reader *reader = context;
        struct observation symbol = reader->pattern;

        symbol.whole = field_real(page, "period");
        if (field_number(page, "trimmed_ns") > 0)
                symbol.quality = quality_worse(symbol.quality, "partial");

        FIELD_FOREACH(row, page, "rows") {
                symbol.place = field_text(row, "name") ?: "";
                symbol.value = field_real(row, "period");
                observe(reader->source, symbol);
        }
        return 0;
}

static int observe_profile(struct cli *cli, const struct source *source, size_t index,
                           struct error *err)
{
        const struct json_object *event = field_item(source->run, "events", index);
        struct profile_reader reader = { source, event_total(source->run, index) };

        if (!field(event, "samples") || !field(event, "count") || reader.pattern.repeat > 0)
                return 0;

        reader.pattern.kind = QUANTITY_SYMBOL;
        /* Periods are not extrapolated, so whatever was not sampled is simply missing. */
        if (field_number(event, "lost") > 0 || field_is(event, "quality", "scaled"))
                reader.pattern.quality = "partial";
        quantities_note_profile(source->quantities, source->side, reader.pattern.name);

        CLEANUP_JSON struct json_object *params = session_params(source->run);
        field_set_number(params, "event", index);
        return cli_call_pages(cli, "session.profile", params, observe_profile_page, &reader, err);
}

static bool run_is_finished(const struct json_object *run)
{
        static const char *const regular[] = { "stopped", "duration", "target_exited" };
        const char *ending = field_text(run, "ending");

        /* Hanging up is how a program that counts itself ends its session. */
        if (string_equal(ending, "disconnected"))
                return field_flag(field(field(run, "config"), "target"), "self");
        return ending && name_find(regular, ARRAY_SIZE(regular), ending) >= 0;
}

static int load_run(struct cli *cli, struct source source, uint64_t number,
                    struct json_object *description, struct error *err)
{
        CLEANUP_JSON struct json_object *params = session_params(description);
        CLEANUP_JSON struct json_object *run = NULL;

        field_set_number(params, "run", number);
        int r = cli_call(cli, "session.get", params, &run, err);
        if (r < 0)
                return r;

        source.run = run;
        observe_counts(&source);
        for (size_t i = 0; r == 0 && i < field_length(run, "events"); i++)
                r = observe_profile(cli, &source, i, err);
        quantities_end_run(source.quantities, source.side);

        field_append(description, "runs", json_object_get(field(run, "run")));
        field_set_number(description, "unfinished",
                         field_number(description, "unfinished") + !run_is_finished(run));
        return r;
}

int side_load(struct cli *cli, const char *id, struct quantities *quantities, enum side side,
              struct json_object *description, struct error *err)
{
        static const char *const kept[] = { "session", "name", "config", "provenance" };
        CLEANUP_JSON struct json_object *params = NULL;
        CLEANUP_JSON struct json_object *session = NULL;
        struct source source = { quantities, side };

        int r = session_id_parse(cli, id, &params, err);
        if (r == 0)
                r = cli_call(cli, "session.get", params, &session, err);
        if (r < 0)
                return r;

        size_t n_runs = field_length(session, "runs");
        if (n_runs == 0)
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has no run to compare",
                                 field_number(session, "session"));
        for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
                field_set(description, kept[i], json_object_get(field(session, kept[i])));

        size_t first = field(params, "run") ? 0 : n_runs - MIN(n_runs, MAX_COMPARED_RUNS);
        field_set_number(description, "left_out", first);
        if (field(params, "run"))
                return load_run(cli, source, field_number(params, "run"), description, err);

        for (size_t i = first; r == 0 && i < n_runs; i++)
                r = load_run(cli, source, field_number(field_item(session, "runs", i), "run"),
                             description, err);
        return r;
}
