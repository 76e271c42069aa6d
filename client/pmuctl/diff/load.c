#include "client/pmuctl/diff/load.h"

#include <inttypes.h>

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/quality.h"
#include "client/pmuctl/render/counts.h"

/* The run that is being read, as session.get gives it. */
struct source {
        struct quantities *quantities;
        enum side side;
        const struct rpc_session_detail *run;
};

static void observe(const struct source *source, struct observation observation)
{
        quantities_observe(source->quantities, source->side, &observation);
}

/* The total of an event, and the pattern for its parts. */
static struct observation event_total(const struct rpc_session_detail *run, size_t index)
{
        const struct rpc_event_count *event = field_item(run, events, index);
        struct observation total = {
                .kind = QUANTITY_EVENT,
                .name = field_text(event, name) ?: "",
                .unit = field_text(event, unit),
                .scale = field_real(event, scale),
                .value = field_real(event, count),
                .quality = field_text(event, quality),
                .reason = field_text(event, reason),
        };

        for (size_t i = 0; i < index; i++)
                total.repeat += field_is(field_item(run, events, i), name, total.name);
        return total;
}

static struct observation part_of(struct observation total, enum quantity_kind kind,
                                  const char *place, union count count)
{
        struct observation part = total;

        part.kind = kind;
        part.place = place ?: "";
        part.whole = total.value;
        part.value = field_real(count.event, count);
        part.quality = field_text(count.event, quality);
        part.reason = field_text(count.event, reason);
        return part;
}

static void observe_event(const struct source *source, size_t index)
{
        struct observation total = event_total(source->run, index);

        observe(source, total);
        FIELD_FOREACH(mark, source->run, marks)
                observe(source, part_of(total, QUANTITY_PHASE, field_text(mark, label),
                                        field_item(mark, events, index)));

        FIELD_FOREACH(region, source->run, regions) {
                const struct rpc_region_count *count = field_item(region, events, index);
                struct observation part =
                        part_of(total, QUANTITY_REGION, field_text(region, name), count);

                /* Under rotation an event sees only some calls, and in each run others. */
                if (field_number(count, calls) < field_number(region, calls)) {
                        part.value *= field_real(region, calls) / field_real(count, calls);
                        part.quality = quality_worse(part.quality, "scaled");
                }
                observe(source, part);
        }
}

static void observe_counts(const struct source *source)
{
        const struct rpc_session_detail *run = source->run;
        struct observation plain = { .scale = 1, .quality = "exact" };

        FIELD_FOREACH(region, run, regions) {
                struct observation calls = plain;

                calls.kind = QUANTITY_REGION;
                calls.name = "calls";
                calls.place = field_text(region, name) ?: "";
                calls.value = field_real(region, calls);
                observe(source, calls);
        }
        for (size_t i = 0; i < field_length(run, events); i++)
                observe_event(source, i);

        plain.kind = QUANTITY_METRIC;
        plain.name = "elapsed";
        plain.unit = "ns";
        plain.value = field_real(run, elapsed_ns);
        observe(source, plain);

        FIELD_FOREACH(metric, run, metrics) {
                plain.name = field_text(metric, name) ?: "";
                /* A site's own metric may be called "elapsed" too. */
                plain.repeat = string_equal(plain.name, "elapsed");
                plain.unit = field_text(metric, unit);
                plain.value = field_real(metric, value);
                plain.quality = field_text(metric, quality);
                plain.reason = field_text(metric, reason);
                observe(source, plain);
        }
}

/* Symbols go by name alone, since two builds of a program seldom have the same path. */
static void observe_profile_page(const struct source *source, struct observation symbol,
                                 const struct rpc_session_profile *page)
{
        symbol.whole = field_real(page, period);
        if (field_number(page, trimmed_ns) > 0)
                symbol.quality = quality_worse(symbol.quality, "partial");

        FIELD_FOREACH(row, page, rows) {
                symbol.place = field_text(row, name) ?: "";
                symbol.value = field_real(row, period);
                observe(source, symbol);
        }
}

static int observe_profile(struct cli *cli, const struct source *source, size_t index,
                           struct error *err)
{
        const struct rpc_event_count *event = field_item(source->run, events, index);
        struct observation symbol = event_total(source->run, index);
        CLEANUP_JSON struct rpc_session_profile *page = NULL;
        int r;

        if (!field(event, samples) || !field(event, count) || symbol.repeat > 0)
                return 0;

        symbol.kind = QUANTITY_SYMBOL;
        /* Periods are not extrapolated, so whatever was not sampled is simply missing. */
        if (field_number(event, lost) > 0 || field_is(event, quality, "scaled"))
                symbol.quality = "partial";
        quantities_note_profile(source->quantities, source->side, symbol.name);

        CLEANUP_JSON struct rpc_params *params = session_params(source->run);
        field_set_number(params, event, index);
        while ((r = cli_next_page(cli, RPC(session.profile, params, &page), err)) > 0)
                observe_profile_page(source, symbol, page);
        return r;
}

static bool run_is_finished(const struct rpc_session_detail *run)
{
        static const char *const regular[] = { "stopped", "duration", "target_exited" };
        const char *ending = field_text(run, ending);

        /* Hanging up is how a program that counts itself ends its session. */
        if (string_equal(ending, "disconnected"))
                return field_flag(field(field(run, config), target), self);
        return ending && name_find(regular, ARRAY_SIZE(regular), ending) >= 0;
}

static int load_run(struct cli *cli, struct source source, uint64_t number,
                    struct diff_side *description, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params =
                run_params(field_number(description, session), number);
        CLEANUP_JSON struct rpc_session_detail *run = NULL;

        int r = cli_call(cli, RPC(session.get, params, &run), err);
        if (r < 0)
                return r;

        source.run = run;
        observe_counts(&source);
        for (size_t i = 0; r == 0 && i < field_length(run, events); i++)
                r = observe_profile(cli, &source, i, err);
        quantities_end_run(source.quantities, source.side);

        field_append(description, runs, json_ref(field(run, run)));
        field_set_number(description, unfinished,
                         field_number(description, unfinished) + !run_is_finished(run));
        return r;
}

int side_load(struct cli *cli, const char *id, struct quantities *quantities, enum side side,
              struct diff_side *description, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_session_detail *session = NULL;
        struct source source = { quantities, side };

        int r = session_id_parse(cli, id, &params, err);
        if (r == 0)
                r = cli_call(cli, RPC(session.get, params, &session), err);
        if (r < 0)
                return r;

        size_t n_runs = field_length(session, runs);
        if (n_runs == 0)
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has no run to compare",
                                 field_number(session, session));
        field_copy(description, session, session);
        field_copy(description, session, name);
        field_copy(description, session, config);
        field_copy(description, session, provenance);

        size_t first = field(params, run) ? 0 : n_runs - MIN(n_runs, MAX_COMPARED_RUNS);
        field_set_number(description, left_out, first);
        if (field(params, run))
                return load_run(cli, source, field_number(params, run), description, err);

        for (size_t i = first; r == 0 && i < n_runs; i++)
                r = load_run(cli, source, field_number(field_item(session, runs, i), run),
                             description, err);
        return r;
}
