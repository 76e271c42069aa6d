#include "client/pmuctl/commands/measure/stat.h"

#include <fcntl.h>
#include <limits.h>
#include <locale.h>

#include "client/pmuctl/perf/commands.h"

struct perf_options {
        struct stat_options stat;
        bool json;
        bool append;
        uint64_t log_fd;
        bool no_events;
        bool no_big_numbers;
        bool no_merge;
};

#define AT(member) offsetof(struct perf_options, member)

static const struct option_spec perf_specs[] = {
        { 'j', "json-output", NULL, option_flag, AT(json), "write a line of JSON for each count" },
        { 0, "interval-print", "MS", option_interval, AT(stat.config.interval_ns),
          "the same as -I" },
        { 0, "append", NULL, option_flag, AT(append), "add to the file of -o" },
        { 0, "log-fd", "FD", option_positive, AT(log_fd),
          "write to this descriptor, not to stderr" },
        { 'n', "null", NULL, option_flag, AT(no_events), "show only the times" },
        { 'S', "sync", NULL, option_flag, AT(stat.syncs), "call sync() before each run" },
        { 0, "no-csv-summary", NULL, option_flag, AT(stat.perf.bare_summary),
          "leave the word 'summary' out under -x" },
        { 0, "no-big-num", NULL, option_flag, AT(no_big_numbers), "do not group digits" },
        { 0, "no-merge", NULL, option_flag, AT(no_merge),
          "refuse an event that is summed over PMUs" },
        { 0, "hybrid-merge", NULL, NULL, 0, "sum over types of core (the default)" },
        { 'B', "big-num", NULL, NULL, 0, "group digits as the locale does (the default)" },
        { 0, "scale", NULL, NULL, 0, "extrapolate multiplexed counts (the default)" },
        { 0 },
};

/* perf stat writes to stderr even without a command, and even for "-o -". */
static int open_output(struct cli *cli, const struct perf_options *options, struct error *err)
{
        struct output *output = &cli->output;
        time_t now = time(NULL);

        if (cli->output_path && options->log_fd > 0)
                return error_set(err, ERROR_USAGE, "--output and --log-fd exclude each other");
        if (!output->path) {
                output_close(output, err);
                return output_open(output, NULL,
                                   (int)MIN(options->log_fd ?: STDERR_FILENO, INT_MAX), err);
        }

        if (options->append) {
                fcntl(fileno(output->stream), F_SETFL, O_APPEND);
                output->used = true;
        }
        fprintf(cli_output(cli), "# started on %s\n", ctime(&now));
        return output_flush(output, err);
}

/* The first event or group of a list. Commas also stand between braces, and between slashes. */
static size_t first_event_length(const char *list)
{
        bool in_braces = false, in_terms = false, is_breakpoint = false;
        size_t n = 0;

        for (; list[n] && (list[n] != ',' || in_braces || in_terms); n++) {
                in_braces = list[n] == '{' || (in_braces && list[n] != '}');
                is_breakpoint = strncmp(list + n, "mem:", strlen("mem:")) == 0 ||
                                (is_breakpoint && list[n] != ',');
                in_terms ^= list[n] == '/' && !is_breakpoint;
        }
        return n;
}

/* Gives the list without them. n_lines counts the events so far. */
static char *take_tool_events(struct perf_report *report, const char *list, size_t *n_lines)
{
        struct buffer rest = { 0 };

        do {
                size_t length = first_event_length(list);
                CLEANUP(free) char *event = allocated(strndup(list, length));
                int tool = name_find(tool_event_names, ARRAY_SIZE(tool_event_names), event);

                if (tool >= 0 && report->n_tool_events < ARRAY_SIZE(report->tool_events))
                        report->tool_events[report->n_tool_events++] =
                                (struct tool_event){ tool_event_names[tool], *n_lines };
                else
                        buffer_add_format(&rest, "%s%s", rest.size > 0 ? "," : "", event);

                /* A group has a line for each member. */
                const char *member = event + (*event == '{');
                do {
                        member += first_event_length(member);
                        (*n_lines)++;
                } while (*member++);
                list += length;
        } while (*list++);
        return string_from_buffer(&rest);
}

static void take_all_tool_events(struct perf_report *report, struct rpc_config *config)
{
        CLEANUP_JSON struct rpc_config *given = object_new();
        size_t n_lines = 0;

        field_copy(given, config, events);
        field_remove(config, events);
        FIELD_FOREACH(entry, given, events) {
                if (!json_object_is_type(json_raw(entry), json_type_string)) {
                        field_append(config, events, json_ref(entry));
                        n_lines++;
                        continue;
                }

                CLEANUP(free)
                char *rest =
                        take_tool_events(report, json_object_get_string(json_raw(entry)), &n_lines);
                if (rest[0])
                        field_append(config, events, (void *)json_new_text(rest));
        }
}

/* Unlike pmud's, perf's default events include those that the machine lacks. */
static int add_default_events(struct cli *cli, struct rpc_config *config, struct error *err)
{
        const char *const names[] = { config_has_cpus(config) ? "cpu-clock" : "task-clock",
                                      "context-switches",
                                      "cpu-migrations",
                                      "page-faults",
                                      "cycles",
                                      "instructions",
                                      "branches",
                                      "branch-misses" };
        CLEANUP_JSON struct rpc_properties *properties = NULL;

        int r = cli_call(cli, RPC(pmu.properties, NULL, &properties), err);
        const char *modifier = field_flag(field(properties, features), kernel_mode) ? "" : ":u";

        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
                field_append(config, events,
                             (void *)json_new_text(figure("%s%s", names[i], modifier).text));
        return r;
}

static int choose_events(struct cli *cli, struct perf_options *options, struct rpc_config *config,
                         struct error *err)
{
        struct perf_report *report = &options->stat.perf;
        bool has_chosen = field(config, events) || field(config, metrics);

        if (options->no_events && (has_chosen || options->stat.detail > 0))
                return error_set(err, ERROR_USAGE, "--null excludes -e, -M and -d");
        if (!has_chosen && !options->no_events)
                return add_default_events(cli, config, err);

        take_all_tool_events(report, config);
        if (!field(config, events) && !field(config, metrics)) {
                /* It is of no use as a divisor, so it changes no line. */
                field_append(config, events, (void *)json_new_text("page-faults:u"));
                report->layout.hides_first = true;
                for (size_t i = 0; i < report->n_tool_events; i++)
                        report->tool_events[i].index++;
        }
        return 0;
}

static int check_unmerged(const struct rpc_plan *plan, struct error *err)
{
        FIELD_FOREACH(event, plan, events) {
                if (field_length(event, encodings) < 2)
                        continue;

                error_hint(err, "Name an event for each, as in '%s/.../'.",
                           field_text(field_item(event, encodings, 0), pmu) ?: "");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "--no-merge: '%s' is summed over several PMUs",
                                 field_text(event, name) ?: "");
        }
        return 0;
}

static int stat_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        struct perf_options options = *(const struct perf_options *)values;
        struct perf_layout *layout = &options.stat.perf.layout;
        CLEANUP_JSON struct rpc_config *config = NULL;

        if (string_equal(arguments[0], "record") || string_equal(arguments[0], "report"))
                return error_set(err, ERROR_USAGE, "perf's 'stat %s' is not supported",
                                 arguments[0]);

        /* perf takes --json for --json-output. */
        options.json |= cli->json;
        cli->json = false;
        if (options.json && layout->separator)
                return error_set(err, ERROR_USAGE, "-j and -x exclude each other");
        layout->format = options.json ? PERF_JSON : layout->separator ? PERF_CSV : PERF_TEXT;
        if (layout->format == PERF_TEXT && !options.no_big_numbers)
                setlocale(LC_NUMERIC, "");

        int r = config_from_options(&options.stat.config, arguments, &config, err);
        if (r == 0)
                r = choose_events(cli, &options, config, err);
        if (r == 0)
                r = open_output(cli, &options, err);
        return r < 0 ? r
                     : stat_measure(cli, &options.stat, config, arguments,
                                    options.no_merge ? check_unmerged : NULL, NULL, err);
}

const struct command perf_stat_command = {
        .name = "stat",
        .arguments = "[-- COMMAND...]",
        .wraps = true,
        .description = "Counts events as 'perf stat' does, and writes what it would write. Each\n"
                       "measurement is a session, which 'pmuctl show last' finds again.\n",
        .examples = "  pmud-perf stat -r 5 -- ./benchmark\n"
                    "  pmud-perf stat -x, -e cycles,instructions -o counts.csv -- make\n"
                    "  pmud-perf stat -a --per-socket -I 1000 -j\n",
        .options_size = sizeof(struct perf_options),
        .groups = { { config_specs, AT(stat.config) },
                    { per_specs, AT(stat.per) },
                    { stat_specs, AT(stat) },
                    { counting_specs, AT(stat) },
                    { perf_specs } },
        .run = stat_run,
};
