#include <sys/stat.h>

#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/measurement.h"
#include "client/pmuctl/measure/sampling.h"
#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/text/format.h"

enum {
        /* perf's. */
        DEFAULT_HZ = 4000,
};

struct record_options {
        struct config_options config;
        struct sampling_options sampling;
        uint64_t delay_ms;
        uint64_t wait_ns;
        bool quiet;
};

/* Pages, or a size such as 16M. */
static int option_pages(void *member, const char *value, struct error *err)
{
        static const char units[] = "BKMG";
        size_t n_digits = strspn(value, "0123456789");
        const char *unit =
                value[n_digits] && !value[n_digits + 1] ? strchr(units, value[n_digits]) : NULL;
        CLEANUP(free) char *number = allocated(strndup(value, unit ? n_digits : strlen(value)));
        uint64_t n = 0;

        int r = option_positive(&n, number, err);
        *(uint64_t *)member = scale_saturating(
                n, unit ? 1ULL << 10 * (unit - units) : (uint64_t)getpagesize(), 1024);
        return r;
}

#define AT(member) offsetof(struct record_options, member)

static const struct option_spec record_specs[] = {
        { 'm', "mmap-pages", "PAGES", option_pages, AT(sampling.buffer_kb),
          "--buffer in pages, or as a size such as 16M" },
        { 'D', "delay", "MS", option_number, AT(delay_ms), "begin to sample this much later" },
        WAIT_OPTION(AT(wait_ns)),
        { 'q', "quiet", NULL, option_flag, AT(quiet), "print only warnings" },
        { 'T', "timestamp", NULL, NULL, 0, "record each sample's time (the default)" },
        { 'P', "period", NULL, NULL, 0, "and its period (the default)" },
        { 0, "sample-cpu", NULL, NULL, 0, "and its CPU (the default)" },
        { 'N', "no-buildid-cache", NULL, NULL, 0, "copy no program to ~/.debug (the default)" },
        { 0 },
};

/* It is opened before the command runs, so that no recording is made in vain. */
static int open_output(struct cli *cli, struct error *err)
{
        struct output *output = &cli->output;

        if (cli->json)
                return error_set(err, ERROR_USAGE, "--json does not apply to perf's formats");
        if (string_equal(cli->output_path, "-"))
                return error_set(err, ERROR_USAGE, "perf's pipe mode (-o -) is not supported");

        int r = output->path ? 0 : output_close(output, err) ?: output_open(output, "perf.data", -1, err);
        if (r == 0 && output->created)
                fchmod(fileno(output->stream), S_IRUSR | S_IWUSR);
        return r;
}

/* As perf does. */
static void keep_old_file(const struct export *export)
{
        const char *path = export->destination.final_path;

        if (!path || export->source.cli->output.created)
                return;

        CLEANUP(free) char *old = string_format("%s.old", path);
        unlink(old);
        if (link(path, old) < 0)
                cli_note("cannot keep the former recording as %s: %s", old, strerror(errno));
}

static void print_summary(const struct export *export, off_t size)
{
        uint64_t n_samples = 0;

        FIELD_FOREACH(event, export->source.run, events)
                n_samples += field_number(event, samples);
        fprintf(stderr, "[ perf record: Captured and wrote %.3f MB %s (%" PRIu64 " samples) ]\n",
                (double)size / (1 << 20), export->source.cli->output.path, n_samples);
}

static int write_file(struct cli *cli, uint64_t session, bool quiet, struct error *err)
{
        static const struct source_options whole_run = { 0 };
        struct export export = { 0 };
        off_t size = 0;

        /* Ctrl-C is the usual end of a recording. Only another one gives up the file. */
        cli->signals->interruption = 0;

        int r = source_open(&export.source, cli, figure("%" PRIu64, session).text, &whole_run, err);
        if (r == 0)
                r = destination_open(&export.destination, cli, true, err);
        if (r == 0)
                r = perf_data_export(&export, err);
        if (r == 0) {
                fseeko(export.destination.stream, 0, SEEK_END);
                size = ftello(export.destination.stream);
                keep_old_file(&export);
                r = destination_commit(&export.destination, err);
        }
        if (r == 0)
                notes_print(export.source.export);
        if (r == 0 && !quiet)
                print_summary(&export, size);
        if (r < 0 && !cli->private)
                error_hint(err,
                           "The samples are stored: try 'pmuctl export %" PRIu64
                           " --format perf -o FILE'.",
                           session);

        destination_clear(&export.destination);
        source_clear(&export.source);
        return r;
}

/* What follows a colon in any other event is a modifier. */
static bool names_tracepoint(const struct text_list *events)
{
        for (size_t i = 0; i < events->n_items; i++)
                for (const char *colon = events->items[i]; (colon = strchr(colon, ':')); colon++)
                        if (strspn(colon + 1, "ukhIGHpPSDWeb") < strcspn(colon + 1, ",}"))
                                return true;
        return false;
}

static int make_config(const struct record_options *options, char **arguments,
                       struct rpc_config **ret, struct error *err)
{
        struct sampling_options sampling = options->sampling;
        int r = config_from_options(&options->config, arguments, ret, err);

        /* Every hit of a tracepoint is a sample, unless a rate is given. */
        if (r == 0 && !sampling.frequency_hz && !sampling.period && !options->config.file &&
            !names_tracepoint(&options->config.events)) {
                r = sampling_max_frequency(&sampling.frequency_hz, err);
                sampling.frequency_hz = MIN(sampling.frequency_hz, DEFAULT_HZ);
        }
        if (r == 0 && options->delay_ms > 0)
                field_set_number(*ret, delay_ms, options->delay_ms);
        return r ?: sampling_apply(&sampling, *ret, err);
}

static int record_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct record_options *options = values;
        CLEANUP_JSON struct rpc_config *config = NULL;
        CLEANUP_JSON struct rpc_result *result = NULL;
        struct error later = { 0 };

        int r = make_config(options, arguments, &config, err);
        if (r == 0)
                r = open_output(cli, err);
        if (r < 0)
                return r;

        struct measurement measurement = { cli,
                                           config,
                                           arguments,
                                           .wait_ns = options->wait_ns,
                                           .omits_notes = options->quiet,
                                           .check_plan = sampling_check_plan };
        r = measurement_run(&measurement, &result, err);
        measurement_end(&measurement, r);
        if (!result)
                return r;

        int written = write_file(cli, measurement.session, options->quiet, r < 0 ? &later : err);
        if (written < 0 && cli->wrapping)
                cli->exit_status = EXIT_PMUCTL_FAILED;
        return r < 0 ? r : written;
}

const struct command perf_record_command = {
        .name = "record",
        .arguments = "[-- COMMAND...]",
        .wraps = true,
        .description =
                "Samples as 'perf record' does, by default at 4000 Hz, and then writes perf.data\n"
                "or the file of -o. The recording is also a session, for 'pmuctl report last'.\n",
        .examples = "  pmud-perf record -g -- ./server --selftest\n"
                    "  pmud-perf record -F 99 -p 1234 -o server.data -- sleep 30\n",
        .options_size = sizeof(struct record_options),
        .groups = { { sampling_specs, AT(sampling) },
                    { config_specs, AT(config) },
                    { record_specs } },
        .run = record_run,
};
