#include <math.h>

#include "client/pmuctl/base/range.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/filter.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"
#include "client/pmuctl/text/terminal.h"
#include "proto/timestamp.h"

enum {
        SHOWN_CAUSES = 5
};

struct explain_options {
        struct bound at;
        struct range_options range;
};

static const struct option_spec explain_specs[] = {
        { 0, "at", "TIME", option_bound, offsetof(struct explain_options, at),
          "the spike at 03:12, or this far into the run (90s)" },
        { 0 },
};

static struct figure format_rate(const struct rpc_movement *event, double rate)
{
        if (isnan(rate))
                return figure(UNKNOWN);
        if (field_is(event, unit, "ns"))
                return figure("%.2f CPUs", rate / NS_PER_S);
        return figure("%.32s%s%.16s/s", format_real(rate, rate < 10).text,
                      field(event, unit) ? " " : "", field_text(event, unit) ?: "");
}

static char *describe_cause(const struct rpc_cause *cause, const char *kind)
{
        const char *process = field_text(cause, process) ?: "[unknown]";
        const char *cgroup = field_text(cause, cgroup), *object = field_text(cause, object) ?: "";
        const char *caller = field_text(cause, caller);

        if (string_equal(kind, "cgroup"))
                return string_format("%s", cgroup ?: "[unknown]");
        if (string_equal(cgroup, "/"))
                cgroup = NULL;
        if (string_equal(kind, "process"))
                return string_format("%s (%s%s%s)", process,
                        field(cause, pid) ? figure("pid %" PRIu64, field_number(cause, pid)).text : "several pids",
                        cgroup ? " in " : "", field_text(cause, unit) ?: cgroup ?: "");

        object = strrchr(object, '/') ? strrchr(object, '/') + 1 : object;
        if (!field(cause, function))
                return string_format("code of %s%s%s, in %s", object, caller ? " from " : "",
                                     caller ?: "", process);
        return string_format("%s%s%s, in %s", field_text(cause, function), caller ? " from " : "",
                             caller ?: "", process);
}

static void add_causes(struct table *table, const struct rpc_movement *event, const char *kind,
                       JSON_ARRAY(struct rpc_cause) causes)
{
        JSON_FOREACH(cause, causes) {
                if (cause_index == SHOWN_CAUSES)
                        break;

                CLEANUP(free) char *name = describe_cause(cause, kind);
                table_row(table);
                table_left(table, "KIND", cause_index == 0 ? kind : NULL);
                table_right(table, "SHARE", figure("%.0f%%", 100 * field_real(cause, share)).text);
                table_right(table, "BEFORE",
                            format_rate(event, field_real(cause, rate_before)).text);
                table_right(table, "DURING", format_rate(event, field_real(cause, rate)).text);
                table_left(table, "NAME", name);
        }
}

static void print_causes(FILE *out, const struct rpc_movement *event)
{
        CLEANUP(table_clear) struct table table = { 0 };
        uint64_t n_samples = field_number(event, samples);
        const char *name = field_text(event, name) ?: "";

        fputc('\n', out);
        if (field_is(event, attribution, "not_sampled"))
                print_line(out, "%s is not sampled, so there is no telling who moved it.", name);
        else if (n_samples == 0)
                print_line(out,
                           "There are no samples of %s from that time, so there is no telling who "
                           "moved it.",
                           name);
        else if (field_is(event, attribution, "too_few_samples"))
                print_line(out, "Who may have moved %s (%" PRIu64 " sample%s, too few to be sure):",
                           name, n_samples, plural(n_samples));
        else
                print_line(out, "Who moved %s (estimated from %s samples):", name,
                           format_count(n_samples).text);

        add_causes(&table, event, "cgroup", field(event, cgroups));
        add_causes(&table, event, "process", field(event, processes));
        add_causes(&table, event, "function", field(event, functions));
        table_print(&table, out);
}

static void print_movements(FILE *out, const struct rpc_explained_span *span)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(event, span, events) {
                double before = field_real(event, rate_before), during = field_real(event, rate);

                table_row(&table);
                table_format(&table, "EVENT", "%s%s", field_text(event, name) ?: "",
                             field_flag(event, busy_time) ? " (busy, sampled)" : "");
                table_right(&table, "BEFORE", format_rate(event, before).text);
                table_right(&table, "DURING", format_rate(event, during).text);
                table_left(&table, "MOVED",
                           !field_flag(event, moved) ? NULL
                           : during > before         ? "up"
                                                     : "down");
        }
        table_print_section(&table, out);
}

static void print_span(FILE *out, const struct rpc_session_detail *run,
                       const struct rpc_explained_span *span)
{
        uint64_t from_ns = field_number(span, from_ns), before_ns = field_number(span, before_ns);
        bool has_moved = field_flag(field_item(span, events, 0), moved);

        fputc('\n', out);
        print_line(out, "%s for %s, compared with the %s before",
                   format_time_in_run(field_text(run, started_at), from_ns).text,
                   format_duration(field_number(span, to_ns) - from_ns).text,
                   format_duration(before_ns).text);
        print_movements(out, span);
        FIELD_FOREACH(event, span, events)
                if (field_flag(event, moved))
                        print_causes(out, event);

        if (before_ns == 0)
                fputs("\nThe run has nothing earlier to compare with; begin the range later.\n",
                      out);
        else if (!has_moved)
                fputs("\nNothing stands out.\n", out);
        else if (!run_is_sampled(run))
                fputs("\nNote: with 'profile = yes', a session can say who.\n", out);
        else if (field_real(span, sampled_share) < 0.9)
                fprintf(out,
                        "\nNote: only %.0f%% of this time has samples; the others are aged out, "
                        "not yet stored, or were never taken.\n",
                        100 * field_real(span, sampled_share));
        if (field_flag(span, omitted))
                fputs("\nNote: there was no room for all causes; ask for a shorter span.\n", out);
}

static void print_explanation(FILE *out, const struct rpc_session_explain *answer,
                              const struct rpc_session_detail *run)
{
        CLEANUP(free) char *subject = describe_run(run);
        uint64_t searched_ns = field_number(field(answer, searched), to_ns) -
                               field_number(field(answer, searched), from_ns);

        result_print_heading(out, json_base(run), subject);
        if (field_length(answer, spans) == 0)
                print_line(out, "Nothing stands out in the run's last %s.",
                           format_duration(searched_ns).text);
        else if (searched_ns > 0)
                print_line(out, "What is most unusual in the run's last %s:",
                           format_duration(searched_ns).text);
        FIELD_FOREACH(span, answer, spans)
                print_span(out, run, span);
}

static bool began_by(const char *started_at, const struct bound *bound)
{
        int64_t time_us;

        return timestamp_parse(started_at ?: "", &time_us) >= 0 &&
               time_us / US_PER_S <= bound->clock_us / US_PER_S;
}

static int get_instead(struct cli *cli, uint64_t session, uint64_t number,
                       struct rpc_session_detail **run, struct error *err)
{
        json_unref(steal(*run));
        return run_call(cli, session, number, RPC(session.get, NULL, run), err);
}

/* After a reboot, last night is in an earlier session of the same name, or in an earlier run. */
static int go_back_to(struct cli *cli, const char *id, const struct bound *bound,
                      struct rpc_session_detail **run, struct error *err)
{
        CLEANUP_JSON struct rpc_params *query = object_new();
        CLEANUP_JSON struct rpc_session_list *page = NULL;
        uint64_t number = 0;

        if (!bound->on_clock || began_by(field_text(*run, started_at), bound) ||
            !field_is(*run, name, id))
                return 0;

        field_set_text(query, name, id);
        field_set_number(query, uid, field_number(field(*run, provenance), uid));
        field_set_text(query, until,
                       timestamp_format((char[TIMESTAMP_BYTES]){ 0 }, bound->clock_us));
        field_set_number(query, limit, 1);
        int r = cli_call(cli, RPC(session.list, query, &page), err);
        if (r < 0 || field_length(page, sessions) == 0)
                return r;

        uint64_t session = field_number(field_item(page, sessions, 0), session);
        r = get_instead(cli, session, 0, run, err);
        FIELD_FOREACH(each, *run, runs)
                if (began_by(field_text(each, started_at), bound))
                        number = field_number(each, run);
        return r < 0 ? r : get_instead(cli, session, number, run, err);
}

static int explain_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct explain_options *options = values;
        struct range_options range =
                options->at.given ? (struct range_options){ options->at } : options->range;
        CLEANUP_JSON struct rpc_session_detail *run = NULL;
        CLEANUP_JSON struct rpc_session_explain *answer = NULL;

        if (options->at.given && range_is_given(&options->range))
                return error_set(err, ERROR_USAGE, "--at cannot go with a range");

        int r = session_id_call(cli, arguments[0], RPC(session.get, NULL, &run), err);
        if (r >= 0)
                r = go_back_to(cli, arguments[0], &range.from, &run, err);
        if (r < 0)
                return r;

        CLEANUP_JSON struct rpc_params *params = session_params(run);
        CLEANUP(free) char *late = range_describe_late_start(&range, run);
        if (late && options->at.given)
                return error_set(err, ERROR_NOT_FOUND, "%s", late);
        r = range_to_params(&range, run, params, err);
        if (r < 0)
                return r;
        if (options->at.given) {
                field_set_number(params, at_ns, field_number(params, from_ns));
                field_remove(params, from_ns);
        }

        struct activity *activity = activity_begin("reading counts and samples");
        r = cli_call(cli, RPC(session.explain, params, &answer), err);
        activity_end(activity);
        if (r == 0)
                cli_print(cli, answer, print_explanation, run);
        return r;
}

const struct command explain_command = {
        .name = "explain",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description =
                "Compares a span of a run with the time before it. It tells which events moved,\n"
                "and which cgroups, processes and functions moved them, if the session has\n"
                "'profile = yes'. Without a time, it takes the run's most unusual spans.\n",
        .examples = "  pmuctl explain machine\n"
                    "  pmuctl explain machine --at 03:12\n"
                    "  pmuctl explain machine --since 03:10 --until 03:15\n",
        .options_size = sizeof(struct explain_options),
        .groups = { { explain_specs }, { range_specs, offsetof(struct explain_options, range) } },
        .run = explain_run,
};
