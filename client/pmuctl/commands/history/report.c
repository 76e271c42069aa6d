#include "client/pmuctl/base/range.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/filter.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/terminal.h"

enum {
        DEFAULT_ROWS = 40,
        DEFAULT_STACKS = 10,
        PAGE_ROWS = 1000,
};

struct report_options {
        char by[128];
        const char *symbol;
        bool by_total;
        bool inlines;
        bool stdio;
        /* 0: not given. */
        size_t max_rows;
        struct range_options range;
        struct filter_options filter;
};

/* Takes perf's words for the keys too. */
static int option_keys(void *member, const char *value, struct error *err)
{
        static const char *const keys[][2] = {
                { "symbol", "sym" },   { "line", "srcline" }, { "object", "dso" },
                { "stack" },           { "caller" },          { "callee" },
                { "command", "comm" }, { "process", "pid" },  { "thread", "tid" },
                { "cgroup" },
        };
        CLEANUP(free) char *list = allocated(strdup(value));
        char *by = member;

        by[0] = '\0';
        for (char *rest = list, *word; (word = strtok_r(rest, ", ", &rest));) {
                const char *key = NULL;

                for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
                        if (string_equal(word, keys[i][0]) || string_equal(word, keys[i][1]))
                                key = keys[i][0];
                if (!key && !string_equal(word, "overhead")) {
                        error_hint(err, "The keys are symbol, line, object, stack, caller, callee, "
                                        "command, process, thread and cgroup.");
                        return error_set(err, ERROR_USAGE, "there is no key '%s'", word);
                }
                if (key && !keys_have(by, key))
                        sprintf(by + strlen(by), "%s%s", by[0] ? "," : "", key);
        }
        return 0;
}

static int option_limit(void *member, const char *value, struct error *err)
{
        uint64_t limit = 0;
        int r = option_number(&limit, value, err);

        *(size_t *)member = limit ?: SIZE_MAX;
        return r;
}

#define AT(member) offsetof(struct report_options, member)

static const struct option_spec report_specs[] = {
        { 0, "by", "KEYS", option_keys, AT(by), "what a row stands for (symbol)" },
        { 'S', "symbol", "NAME", option_text, AT(symbol), "only the stacks through this function" },
        { 0, "wall", NULL, option_flag, AT(filter.wall),
          "running and waiting, after record --off-cpu" },
        { 0, "inline", NULL, option_flag, AT(inlines), "show inlined functions as frames" },
        { 0, "children", NULL, option_flag, AT(by_total), "sort by total share, not by self" },
        { 0, "no-children", NULL, option_clear, AT(by_total), "sort by self (the default)" },
        { 's', "sort", "KEYS", option_keys, AT(by),
          "--by; both take perf's words, such as comm,dso" },
        { 0, "stdio", NULL, option_flag, AT(stdio), "as in perf; the report is always text" },
        { 'n', "limit", "N", option_limit, AT(max_rows),
          "show N rows (40, or 10 stacks); 0 is all" },
        { 0 },
};

/* Rows outlive their page, so they get its frames in place of the indexes. */
static void resolve_frames(struct rpc_session_profile *page)
{
        FIELD_FOREACH(row, page, rows)
                FIELD_FOREACH(index, row, frames)
                        json_replace(field(row, frames), index_index,
                                     json_ref(field_item(page, frames, json_number(index))));
        field_remove(page, frames);
}

static size_t max_rows_of(const struct cli *cli, const struct report_options *options)
{
        if (options->max_rows > 0 || cli->json)
                return options->max_rows ?: SIZE_MAX;
        return keys_have(options->by, "stack") ? DEFAULT_STACKS : DEFAULT_ROWS;
}

static int fetch_profile(struct cli *cli, const struct report_options *options,
                         struct rpc_params *params, struct rpc_session_profile **ret,
                         struct error *err)
{
        CLEANUP(activity_end) struct activity *activity = activity_begin("reading samples");
        CLEANUP_JSON struct rpc_session_profile *profile = NULL;
        CLEANUP_JSON struct rpc_session_profile *page = NULL;
        size_t max_rows = max_rows_of(cli, options);

        field_set_text(params, symbol, options->symbol);
        if (options->inlines)
                field_set_flag(params, inlines, true);
        field_set_text(params, sort, options->by_total ? "total" : NULL);
        for (size_t n_rows = 0; n_rows < max_rows; n_rows = field_length(profile, rows)) {
                field_set_number(params, limit, MIN(max_rows - n_rows, PAGE_ROWS));
                int r = cli_next_page(cli, RPC(session.profile, params, &page), err);
                if (r < 0)
                        return r;
                if (r == 0)
                        break;

                resolve_frames(page);
                if (profile)
                        FIELD_FOREACH(row, page, rows)
                                field_append(profile, rows, json_ref(row));
                else
                        profile = json_ref(page);
                activity_set(activity, field_length(profile, rows), field_number(page, row_count));
        }
        field_remove(profile, next);
        *ret = steal(profile);
        return 0;
}

/* Adds the rows of the symbol's callers and callees. */
static int fetch_neighbours(struct cli *cli, const struct report_options *options,
                            struct rpc_params *params, struct report_neighbours *report,
                            struct error *err)
{
        CLEANUP_JSON struct rpc_session_profile *callers = NULL;
        CLEANUP_JSON struct rpc_session_profile *callees = NULL;

        field_set_text(params, by, "caller");
        int r = fetch_profile(cli, options, params, &callers, err);
        field_set_text(params, by, "callee");
        r = r ?: fetch_profile(cli, options, params, &callees, err);

        field_set(report, callers, json_ref(field(callers, rows)));
        field_set(report, callees, json_ref(field(callees, rows)));
        field_set_number(report, caller_count, field_number(callers, row_count));
        field_set_number(report, callee_count, field_number(callees, row_count));
        return r;
}

static int fetch_report(struct cli *cli, const struct report_options *options,
                        struct rpc_params *params, struct rpc_session_profile **ret,
                        struct error *err)
{
        field_set_text(params, by, options->by[0] ? options->by : NULL);

        int r = fetch_profile(cli, options, params, ret, err);
        if (r < 0 || !options->symbol)
                return r;
        if (field_number(*ret, samples) == 0) {
                error_hint(err, "Name it as 'pmuctl report --children' does. One that is inlined "
                                "takes --inline.");
                return error_set(err, ERROR_NOT_FOUND, "no sampled stack has the function '%s'",
                                 options->symbol);
        }
        return options->by[0] ? 0 : fetch_neighbours(cli, options, params, (void *)*ret, err);
}

static void print_samples(FILE *out, const struct rpc_session_detail *run,
                          const struct rpc_params *params,
                          const struct rpc_session_profile *profile)
{
        const struct rpc_event_count *event = field_item(run, events, field_number(params, event));
        uint64_t n_samples = field_number(profile, samples);

        if (n_samples < field_number(event, samples))
                fprintf(out, "%s of ", format_count(n_samples).text);
        n_samples = MAX(n_samples, field_number(event, samples));
        print_line(out, "%s sample%s of %s%s%s", format_count(n_samples).text, plural(n_samples),
                   field_text(event, name) ?: "", field(params, symbol) ? " pass through " : "",
                   field_text(params, symbol) ?: "");
}

static void print_times(FILE *out, const struct rpc_params *params,
                        const struct rpc_session_profile *profile)
{
        uint64_t all_ns = field_number(profile, period),
                 blocked_ns = field_number(profile, blocked_ns);
        uint64_t preempted_ns = field_number(profile, preempted_ns);
        bool is_wall = field_flag(params, wall);

        print_line(out, "%s of %s%s%s: %s%s%s blocked, %s preempted", format_duration(all_ns).text,
                   is_wall ? "the threads' wall time" : "off-cpu time",
                   field(params, symbol) ? " in " : "", field_text(params, symbol) ?: "",
                   is_wall ? format_duration(all_ns - blocked_ns - preempted_ns).text : "",
                   is_wall ? " running, " : "", format_duration(blocked_ns).text,
                   format_duration(preempted_ns).text);
}

static void print_report(FILE *out, const struct rpc_session_profile *profile,
                         const struct rpc_session_detail *run, const struct rpc_params *params,
                         const char *by)
{
        CLEANUP(free) char *subject = describe_run(run);

        result_print_heading(out, json_base(run), subject);
        if (field(profile, blocked_ns) || field_flag(params, wall))
                print_times(out, params, profile);
        else
                print_samples(out, run, params, profile);

        profile_print(out, profile, by);
        if (field((const struct notes *)profile, notes))
                fputc('\n', out);
        FIELD_FOREACH(note, (const struct notes *)profile, notes)
                print_line(out, "Note: %s.", json_text(note));
}

static int report_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct report_options *options = values;
        CLEANUP_JSON struct rpc_session_detail *run = NULL;
        CLEANUP_JSON struct rpc_session_profile *profile = NULL;
        const char *id = arguments[0] ?: "last";

        int r = session_id_call(cli, id, RPC(session.get, NULL, &run), err);
        if (r < 0)
                return r;

        CLEANUP_JSON struct rpc_params *params = session_params(run);
        r = filter_to_params(&options->filter, run, params, err);
        if (r == 0)
                r = range_to_params(&options->range, run, params, err);
        if (r < 0)
                return r;

        filter_choose_event(run, params);
        r = fetch_report(cli, options, params, &profile, err);
        if (r < 0)
                return r;

        notes_add_other_runs(profile, run, id);
        CLEANUP(free) char *late = range_describe_late_start(&options->range, run);
        if (late)
                notes_add(profile, "%s", late);
        profile_add_notes(profile, run, params, profile);
        if ((keys_have(options->by, "stack") || options->symbol) && !run_has_stacks(run))
                notes_add(profile, "the session has no stacks; record with -g");
        if ((keys_have(options->by, "cgroup") || options->filter.cgroup) && !run_has_cgroups(run))
                notes_add(profile,
                          "these samples have no cgroups; record with -a, and without --off-cpu");
        cli_print(cli, profile, print_report, run, params, options->by);
        return 0;
}

const struct command report_command = {
        .name = "report",
        .arguments = "[ID]",
        .max_arguments = 1,
        .description =
                "Sums the samples of a run, by default the last. SELF is the share of the sampled\n"
                "event that fell in the row itself. TOTAL includes what it called, and needs\n"
                "'pmuctl record -g'. The keys are symbol, line, object or stack, and command,\n"
                "process, thread or cgroup. --symbol also lists its callers and callees.\n",
        .examples = "  pmuctl report\n"
                    "  pmuctl report --by command,object\n"
                    "  pmuctl report --wall --by thread\n"
                    "  pmuctl report --symbol malloc\n"
                    "  pmuctl report last --children -n 10\n"
                    "  pmuctl report last --by line\n"
                    "  pmuctl report 7 --by process --from 10s --to 20s -C 0-3\n"
                    "  pmuctl report 7 --by stack -p 1234\n",
        .options_size = sizeof(struct report_options),
        .groups = { { report_specs }, { range_specs, AT(range) }, { filter_specs, AT(filter) } },
        .run = report_run,
};
