/* A program of its own, which keeps SQLite and zlib out of every other command's start-up. */
#include "client/pmuctl/base/command.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/tables/tables.h"
#include "client/pmuctl/profile/notes.h"

enum {
        HAS_INTERVALS = 1 << 0,
        HAS_SAMPLES = 1 << 1,
        /* What it has depends on --table. */
        ONE_TABLE = 1 << 2,
        BINARY = 1 << 3,
        NEEDS_PATH = 1 << 4,
        HAS_STACKS = 1 << 5,
};

struct format {
        const char *name;
        export_writer *write;
        unsigned traits;
        /* Those that stand for it in a file's name, beside its own name. */
        const char *suffixes[2];
};

static const struct format formats[] = {
        { "csv", csv_export, ONE_TABLE },
        { "jsonl", jsonl_export, ONE_TABLE, { "ndjson" } },
        { "sqlite",
          sqlite_export,
          HAS_INTERVALS | HAS_SAMPLES | BINARY | NEEDS_PATH,
          { "db", "sqlite3" } },
        { "trace", trace_export, HAS_INTERVALS },
        { "html", html_export, HAS_INTERVALS | HAS_SAMPLES | HAS_STACKS, { "htm" } },
        { "folded", folded_export, HAS_SAMPLES | HAS_STACKS },
        { "pprof", pprof_export, HAS_SAMPLES | HAS_STACKS | BINARY },
        { "perf", perf_data_export, HAS_SAMPLES | BINARY | NEEDS_PATH, { "data" } },
        { "script", script_export, HAS_SAMPLES },
        { "pmud", whole_export, BINARY | NEEDS_PATH },
        { "svg", svg_export, HAS_SAMPLES | HAS_STACKS },
};

struct export_options {
        const struct format *format;
        const struct export_table *table;
        bool by_period;
        struct source_options source;
};

static int option_format(void *member, const char *value, struct error *err)
{
        const char *names[ARRAY_SIZE(formats) + 1] = { NULL };
        const char *chosen;

        for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
                names[i] = formats[i].name;
                if (string_equal(names[i], value))
                        *(const struct format **)member = &formats[i];
        }
        return option_choose(&chosen, value, names, err);
}

static int option_table(void *member, const char *value, struct error *err)
{
        CLEANUP(free) const char **names = NULL;
        const char *chosen;
        size_t n_names = 0;

        for (const struct export_table *table = export_tables; table->name; table++) {
                *allocated(ARRAY_APPEND(names, n_names)) = table->name;
                if (string_equal(table->name, value))
                        *(const struct export_table **)member = table;
        }
        allocated(ARRAY_APPEND(names, n_names));
        return option_choose(&chosen, value, names, err);
}

static int option_per_cpu(void *member, const char *value, struct error *err)
{
        *(bool *)member = false;
        return 0;
}

#define AT(member) offsetof(struct export_options, member)

static const struct option_spec export_specs[] = {
        { 'f', "format", "FORMAT", option_format, AT(format),
          "by default, as FILE's name ends, or csv" },
        { 0, "table", "TABLE", option_table, AT(table),
          "for csv and jsonl: which; by default, counts" },
        { 0, "step", "TIME", option_duration, AT(source.step_ns),
          "merge intervals into steps this long" },
        { 'A', "no-aggr", NULL, option_per_cpu, AT(source.sum_cpus),
          "give each CPU's counts (the default)" },
        { 0, "sum-cpus", NULL, option_flag, AT(source.sum_cpus), "give all CPUs as one" },
        { 0, "inline", NULL, option_flag, AT(source.inlines),
          "show inlined functions as frames of stacks" },
        { 0, "wall", NULL, option_flag, AT(source.filter.wall),
          "for stacks: running and waiting together" },
        { 0, "period", NULL, option_flag, AT(by_period), "for folded: count events, not samples" },
        { 0 },
};

static const struct format *format_of_suffix(const char *suffix)
{
        for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
             format++)
                if (string_equal(suffix, format->name) ||
                    string_equal(suffix, format->suffixes[0]) ||
                    string_equal(suffix, format->suffixes[1]))
                        return format;
        return NULL;
}

static int choose_format(const struct cli *cli, const struct export_options *options,
                         const struct format **ret, struct error *err)
{
        const char *dot = cli->output.path ? strrchr(basename(cli->output.path), '.') : NULL;

        *ret = options->format ?: format_of_suffix(cli->json ? "jsonl" : dot ? dot + 1 : "csv");
        if (!*ret)
                return error_set(err, ERROR_USAGE, "'%s' names no format, so --format is needed",
                                 dot);
        if (cli->json && (*ret)->write != jsonl_export && (*ret)->write != trace_export)
                return error_set(err, ERROR_USAGE, "--json and --format %s exclude each other",
                                 (*ret)->name);
        return 0;
}

static unsigned traits_of(const struct format *format, const struct export_table *table)
{
        if (!(format->traits & ONE_TABLE) || table->feed == FEED_RUN)
                return format->traits;
        return format->traits | (table->feed == FEED_SAMPLES ? HAS_SAMPLES : HAS_INTERVALS);
}

/* An option that would have no effect is refused, or the export would not be what was asked. */
static int check_options(const struct export_options *options, const struct format *format,
                         const struct export_table *table, struct error *err)
{
        const struct source_options *source = &options->source;
        unsigned traits = traits_of(format, table);
        const char *idle = NULL;

        if (options->table && !(traits & ONE_TABLE))
                idle = "--table";
        else if (options->by_period && format->write != folded_export)
                idle = "--period";
        else if ((source->inlines || source->filter.wall) && !(traits & HAS_STACKS))
                idle = source->inlines ? "--inline" : "--wall";
        else if ((source->step_ns > 0 || source->sum_cpus) && !(traits & HAS_INTERVALS))
                idle = source->sum_cpus ? "--sum-cpus" : "--step";
        else if (source->per &&
                 (source->sum_cpus ||
                  !((traits & HAS_INTERVALS) ||
                    ((traits & ONE_TABLE) && string_equal(table->name, "metric_totals")))))
                idle = source->sum_cpus ? "grouping CPUs beside --sum-cpus" : "grouping CPUs";
        else if (filter_is_given(&source->filter) && !(traits & HAS_SAMPLES))
                idle = "a filter for samples";
        else if (range_is_given(&source->range) && !(traits & (HAS_INTERVALS | HAS_SAMPLES)))
                idle = "a time range";

        if (!idle)
                return 0;
        if (traits & ONE_TABLE)
                return error_set(err, ERROR_USAGE, "%s does not apply to the table '%s' as %s",
                                 idle, table->name, format->name);
        return error_set(err, ERROR_USAGE, "%s does not apply to %s", idle, format->name);
}

/* Finds what is wrong with a filter, or that there are no samples, before anything is written. */
static int check_samples(const struct source *source, unsigned traits, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        bool only_samples = (traits & HAS_SAMPLES) && !(traits & HAS_INTERVALS);

        if (!only_samples && !filter_is_given(&source->options->filter))
                return 0;
        return filter_to_params(&source->options->filter, source->run, params, err);
}

static int write_export(struct cli *cli, struct export *export, const struct format *format,
                        struct error *err)
{
        bool on_terminal = isatty(fileno(cli->output.stream));

        if (on_terminal && (format->traits & BINARY)) {
                error_hint(err, "Name a file with -o.");
                return error_set(err, ERROR_USAGE, "%s is not for a terminal", format->name);
        }

        int r = check_samples(&export->source, traits_of(format, export->table), err);
        if (r == 0)
                r = destination_open(&export->destination, cli, format->traits & NEEDS_PATH, err);
        if (r < 0)
                return r;

        /* The reader of a pipe may be writing to the same terminal. */
        if (export->destination.final_path || lseek(fileno(cli->output.stream), 0, SEEK_CUR) >= 0)
                export->source.activity = activity_begin("exporting");
        r = format->write(export, err);
        activity_end(steal(export->source.activity));
        return r < 0 ? r : destination_commit(&export->destination, err);
}

static int run_export(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct export_options *options = values;
        struct export export = { .table = options->table ?: export_tables,
                                 .by_period = options->by_period };
        const struct format *format;

        int r = choose_format(cli, options, &format, err);
        if (r == 0)
                r = check_options(options, format, export.table, err);
        if (r == 0)
                r = source_open(&export.source, cli, arguments[0], &options->source, err);
        if (r == 0)
                r = write_export(cli, &export, format, err);
        if (r == 0)
                notes_print(export.source.export);
        else if (cli->signals && cli->signals->interruption)
                cli->exit_status = EXIT_SIGNALED + cli->signals->interruption;

        destination_clear(&export.destination);
        source_clear(&export.source);
        return r;
}

static const struct command export_command = {
        .name = "export",
        .arguments = "ID",
        .min_arguments = 1,
        .max_arguments = 1,
        .description =
                "Writes a run in a format that other programs read.\n"
                "\n"
                "  csv, jsonl  one table: counts, metrics, totals, metric_totals, threads, marks,\n"
                "              mark_counts, regions, gaps, samples, sample_counts, session,\n"
                "              cgroup_totals, cgroup_counts or cgroup_metrics\n"
                "  sqlite      all of those tables\n"
                "  trace       counter tracks and marks, for Perfetto\n"
                "  html        one page with totals, plots, a CPU heat map and a flame graph\n"
                "  folded      a line for each sampled stack\n"
                "  pprof       a profile for 'go tool pprof'\n"
                "  svg         a flame graph\n"
                "  perf        a perf.data, for perf report, hotspot and samply\n"
                "  script      the text of 'perf script'\n"
                "  pmud        the whole session, as a file that commands take in place of an ID\n",
        .examples = "  pmuctl export last -o report.html\n"
                    "  pmuctl export nightly --format csv --since 2h --step 1m\n"
                    "  pmuctl export 7 --format jsonl --table marks\n"
                    "  pmuctl export last --format svg -o flame.svg\n",
        .options_size = sizeof(struct export_options),
        .groups = { { export_specs },
                    { group_specs, AT(source.per) },
                    { range_specs, AT(source.range) },
                    { filter_specs, AT(source.filter) } },
        .run = run_export,
};

int main(int argc, char **argv)
{
        return command_main(&export_command, argv);
}
