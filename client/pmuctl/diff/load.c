#include "client/pmuctl/diff/load.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/render/counts.h"
#include "proto/timestamp.h"

/* The run that is being read, as session.get gives it. */
struct observer {
        struct quantities *quantities;
        enum side side;
        const struct rpc_session_detail *run;
        const struct comparison *comparison;
};

static void observe(const struct observer *observer, struct observation observation)
{
        quantities_observe(observer->quantities, observer->side, &observation);
}

/* It counts for its place, and if it is a phase also for the run as a whole. */
static void observe_per_unit(const struct observer *observer, struct observation part, double units)
{
        CLEANUP(free) char *name = string_format("%s/unit", part.name);
        bool is_phase = part.kind == QUANTITY_PHASE;
        const char *place = part.place;

        if (!(units > 0))
                return;

        part.kind = QUANTITY_PER_UNIT;
        part.name = name;
        part.whole = 0;
        part.units = units;
        part.place = NULL;
        if (is_phase)
                observe(observer, part);
        part.place = place;
        observe(observer, part);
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

static void observe_event(const struct observer *observer, size_t index)
{
        struct observation total = event_total(observer->run, index);

        observe(observer, total);
        FIELD_FOREACH(mark, observer->run, marks) {
                struct observation part = part_of(total, QUANTITY_PHASE, field_text(mark, label),
                                                  field_item(mark, events, index));

                observe(observer, part);
                observe_per_unit(observer, part, field_real(mark, units));
        }
}

static void observe_region_event(const struct observer *observer, size_t index)
{
        const struct rpc_event_count *event = region_event(observer->run, index);
        struct observation total = {
                .name = field_text(event, name) ?: "",
                .unit = field_text(event, unit),
                .scale = field_real(event, scale),
                .value = NAN,
        };

        for (size_t i = 0; i < index; i++)
                total.repeat += field_is(region_event(observer->run, i), name, total.name);
        FIELD_FOREACH(counted, observer->run, events)
                if (isnan(total.value) && field_is(counted, name, total.name))
                        total.value = field_real(counted, count);

        FIELD_FOREACH(region, observer->run, regions) {
                const struct rpc_region_count *count = field_item(region, events, index);
                struct observation part =
                        part_of(total, QUANTITY_REGION, field_text(region, name), count);

                /* Under rotation an event sees only some calls, and in each run others. */
                if (field_number(count, calls) < field_number(region, calls)) {
                        part.value *= field_real(region, calls) / field_real(count, calls);
                        part.quality = quality_worse(part.quality, "scaled");
                }
                observe(observer, part);
                observe_per_unit(observer, part, field_real(region, units));
        }
}

/* Of something other than an event. */
static struct observation exact(enum quantity_kind kind, const char *name, const char *place,
                                const char *unit, double value)
{
        return (struct observation){ kind, name, 0, place, unit, 1, value, .quality = "exact" };
}

static void observe_work(const struct observer *observer, const struct rpc_mark *mark)
{
        const char *label = field_text(mark, label) ?: "";
        double units = field_real(mark, units);

        if (!(units > 0))
                return;

        observe(observer, exact(QUANTITY_METRIC, "units", NULL, NULL, units));
        observe_per_unit(observer,
                         exact(QUANTITY_PHASE, "elapsed", label, "ns", (double)span_ns(mark)),
                         units);
}

static void observe_counts(const struct observer *observer)
{
        const struct rpc_session_detail *run = observer->run;

        FIELD_FOREACH(region, run, regions)
                observe(observer, exact(QUANTITY_REGION, "calls", field_text(region, name) ?: "",
                                        NULL, field_real(region, calls)));
        for (size_t i = 0; i < field_length(run, events); i++)
                observe_event(observer, i);
        for (size_t i = 0; region_event(run, i); i++)
                observe_region_event(observer, i);
        FIELD_FOREACH(mark, run, marks)
                observe_work(observer, mark);

        observe(observer,
                exact(QUANTITY_METRIC, "elapsed", NULL, "ns", field_real(run, elapsed_ns)));
        FIELD_FOREACH(metric, run, metrics) {
                struct observation plain =
                        exact(QUANTITY_METRIC, field_text(metric, name) ?: "", NULL,
                              field_text(metric, unit), field_real(metric, value));

                /* A site's own metric may be called "elapsed" or "units" too. */
                plain.repeat =
                        string_equal(plain.name, "elapsed") || string_equal(plain.name, "units");
                plain.quality = field_text(metric, quality);
                plain.reason = field_text(metric, reason);
                observe(observer, plain);
        }
}

/* Symbols go by name alone, since two builds of a program seldom have the same path. */
static void observe_profile_page(const struct observer *observer, struct observation symbol,
                                 const struct rpc_session_profile *page)
{
        symbol.whole = field_real(page, period);
        if (field_number(page, trimmed_ns) >
            field_number(side_of(observer->comparison, observer->side), from_ns))
                symbol.quality = quality_worse(symbol.quality, "partial");

        FIELD_FOREACH(row, page, rows) {
                symbol.place = field_text(row, name) ?: "";
                symbol.value = field_flag(observer->comparison, children)
                                       ? field_real(row, total_period)
                                       : field_real(row, period);
                observe(observer, symbol);
        }
}

static int observe_profile(struct cli *cli, const struct observer *observer, size_t index,
                           struct error *err)
{
        const struct rpc_event_count *event = field_item(observer->run, events, index);
        struct observation symbol = event_total(observer->run, index);
        CLEANUP_JSON struct rpc_session_profile *page = NULL;
        int r;

        if (!field(event, samples) || !field(event, count) || symbol.repeat > 0)
                return 0;

        symbol.kind = QUANTITY_SYMBOL;
        /* Periods are not extrapolated, so whatever was not sampled is simply missing. */
        if (field_number(event, lost) > 0 || field_is(event, quality, "scaled"))
                symbol.quality = "partial";
        quantities_note_profile(observer->quantities, observer->side, symbol.name);

        const struct diff_side *description = side_of(observer->comparison, observer->side);
        CLEANUP_JSON struct rpc_params *params = session_params(observer->run);
        field_set_number(params, event, index);
        field_copy(params, observer->comparison, by);
        field_copy(params, description, from_ns);
        field_copy(params, description, to_ns);
        while ((r = cli_next_page(cli, RPC(session.profile, params, &page), err)) > 0)
                observe_profile_page(observer, symbol, page);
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

int run_observe(const struct loading *loading, enum side side, const struct rpc_session_detail *run,
                struct error *err)
{
        struct observer observer = { loading->quantities, side, run, loading->comparison };
        int64_t started_at_us = 0;
        int r = 0;

        observe_counts(&observer);
        for (size_t i = 0; r == 0 && i < field_length(run, events); i++)
                r = observe_profile(loading->cli, &observer, i, err);
        (void)timestamp_parse(field_text(run, started_at) ?: "", &started_at_us);
        quantities_end_run(loading->quantities, side, started_at_us);
        if (r == 0 && loading->stacks)
                r = stacks_add_run(loading->stacks, loading->cli, run,
                                   side_of(loading->comparison, side), side, err);
        return r;
}

void side_add_run(struct diff_side *description, const struct rpc_session_detail *run)
{
        field_copy(description, run, session);
        field_copy(description, run, name);
        field_copy(description, run, config);
        field_copy(description, run, provenance);
        field_append(description, runs, json_ref(field(run, run)));

        /* The past of a run that goes on is as complete as it will be. */
        bool is_past = field(description, to_ns) && !field(run, ending);
        field_set_number(description, unfinished,
                         field_number(description, unfinished) +
                                 !(is_past || run_is_finished(run)));
}

static int load_run(const struct loading *loading, enum side side, uint64_t session,
                    uint64_t number, const struct range_options *range, struct error *err)
{
        struct diff_side *description = side_of(loading->comparison, side);
        CLEANUP_JSON struct rpc_session_detail *run = NULL;

        int r = run_call(loading->cli, session, number, RPC(session.get, NULL, &run), err);
        if (r == 0 && range_is_given(range))
                r = span_narrow(loading->cli, range, run, description, err);
        if (r < 0)
                return r;

        side_add_run(description, run);
        return run_observe(loading, side, run, err);
}

int side_load(const struct loading *loading, enum side side, const char *text, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_session_detail *session = NULL;
        struct diff_side *description = side_object(loading->comparison, side);
        struct cli *cli = loading->cli;
        struct range_options range = { 0 };
        CLEANUP(free) char *id = span_split(text, &range);

        int r = session_id_parse(cli, id, &params, err);
        if (r == 0)
                r = cli_call(cli, RPC(session.get, params, &session), err);
        if (r < 0)
                return r;

        size_t n_runs = field_length(session, runs);
        if (n_runs == 0)
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has no run to compare",
                                 field_number(session, session));

        bool is_single = field(params, run) || range_is_given(&range);
        size_t first = n_runs - MIN(n_runs, is_single ? 1 : MAX_COMPARED_RUNS);
        field_set_text(description, letter, side == SIDE_A ? "A" : "B");
        field_set_text(description, file, cli->file);
        field_set_number(description, left_out, is_single ? 0 : first);

        for (size_t i = first; r == 0 && i < n_runs; i++)
                r = load_run(loading, side, field_number(session, session),
                             is_single ? field_number(session, run)
                                       : field_number(field_item(session, runs, i), run),
                             &range, err);
        return r;
}
