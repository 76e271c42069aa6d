#include "client/pmuctl/perf/commands.h"

#include <fcntl.h>

#include "client/pmuctl/perf_data/layout.h"
#include "client/pmuctl/text/terminal.h"

#define AT(member) offsetof(struct input_options, member)

const struct option_spec input_specs[] = {
        { 'i', "input", "FILE", option_text, AT(path), "read this file (perf.data)" },
        { 0, "header", NULL, option_flag, AT(header), "first say where and what was recorded" },
        { 0, "header-only", NULL, option_flag, AT(header_only), "say only that" },
        { 'C', "cpu", "CPUS", option_text, AT(source.filter.cpus), "only samples of these CPUs" },
        { 'f', "force", NULL, NULL, 0, "read another user's file (the default)" },
        { 0, "no-inline", NULL, NULL, 0, "leave inlined functions out (the default)" },
        { 0, "demangle", NULL, NULL, 0, "demangle names (the default)" },
        { 0 },
};

static void print_property(FILE *out, const char *label, const char *value)
{
        if (value)
                print_line(out, "# %s : %s", label, value);
}

static void print_header(FILE *out, const struct source *source)
{
        const struct rpc_provenance *provenance = field(source->run, provenance);
        time_t started = source->started_at_us / (NS_PER_S / NS_PER_US);

        fprintf(out, "# ========\n# captured on    : %s", ctime(&started));
        print_property(out, "hostname", field_text(provenance, host));
        print_property(out, "os release", field_text(provenance, kernel));
        fprintf(out, "# perf version : " PERF_VERSION_PREFIX "%s\n", pmud_version());
        print_property(out, "cpudesc", field_text(provenance, cpu_model));
        print_property(out, "cmdline", field_text(provenance, command));
        FIELD_FOREACH(event, source->run, events)
                if (field(event, samples))
                        print_line(out, "# event : name = %s, ", field_text(event, name) ?: "");
        fputs("# ========\n#\n", out);
}

static int check_file(const char *path, struct error *err)
{
        char magic[sizeof(PERF_DATA_MAGIC)] = "";

        if (string_equal(path, "-"))
                return error_set(err, ERROR_USAGE, "perf's pipe mode (-i -) is not supported");

        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (fd < 0 || pread(fd, magic, sizeof(magic), 0) < 0)
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: %m", path);
        if (!is_perf_data(magic))
                return error_set(err, ERROR_UNSUPPORTED, "%s is not a perf.data", path);
        return 0;
}

int input_open(struct source *source, struct cli *cli, const struct input_options *options,
               struct error *err)
{
        const char *path = options->path ?: "perf.data";
        /* So spelled, no file's name reads as another ID, as "7" or "perf.data.2" would. */
        CLEANUP(free) char *id = string_format("%s%s.1", strchr(path, '/') ? "" : "./", path);

        if (cli->json)
                return error_set(err, ERROR_USAGE, "--json does not apply to perf's formats");

        int r = check_file(path, err);
        if (r == 0)
                r = source_open(source, cli, id, &options->source, err);
        if (r == 0 && (options->header || options->header_only))
                print_header(cli_output(cli), source);
        return r;
}
