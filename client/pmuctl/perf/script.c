#include "client/pmuctl/perf_data/script.h"

#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/profile/notes.h"

/* A list of fields replaces the default ones, unless its words have signs. */
struct field_choice {
        bool replaces;
        unsigned added;
        unsigned removed;
};

struct script_options {
        struct input_options input;
        struct field_choice choice;
        struct script_layout layout;
};

static int option_fields(void *member, const char *value, struct error *err)
{
        CLEANUP(free) char *list = allocated(strdup(value));
        struct field_choice *choice = member;

        if (!strpbrk(value, "+-"))
                *choice = (struct field_choice){ .replaces = true };
        for (char *rest = list, *word; (word = strtok_r(rest, ", ", &rest));) {
                bool has_sign = word[0] == '+' || word[0] == '-';
                int index = name_find(script_field_names, N_SCRIPT_FIELDS, word + has_sign);

                if (index < 0) {
                        error_hint(err,
                                   "The fields are comm, pid, tid, cpu, time, period, event, ip, "
                                   "sym, symoff, dso, brstack and trace.");
                        return error_set(err, ERROR_USAGE, "the field '%s' is not supported",
                                         word + has_sign);
                }
                *(word[0] == '-' ? &choice->removed : &choice->added) |= 1U << index;
        }
        return 0;
}

static int option_id(void *member, const char *value, struct error *err)
{
        uint64_t id;

        return option_number(&id, value, err) ?: option_text(member, value, err);
}

#define AT(member) offsetof(struct script_options, member)

static const struct option_spec script_specs[] = {
        { 'F', "fields", "FIELDS", option_fields, AT(choice),
          "such as comm,tid,ip,sym or +pid,-period" },
        { 0, "ns", NULL, option_flag, AT(layout.in_nanoseconds), "give times to the nanosecond" },
        { 'G', "hide-call-graph", NULL, option_flag, AT(layout.hides_stacks), "leave stacks out" },
        { 0, "max-stack", "N", option_positive, AT(layout.max_frames),
          "give only the innermost N frames" },
        { 0, "pid", "PID", option_id, AT(input.source.filter.pid), "only samples of this process" },
        { 0, "tid", "TID", option_id, AT(input.source.filter.tid), "only samples of this thread" },
        { 0 },
};

static int write_samples(struct export *export, const struct script_options *options,
                         struct error *err)
{
        const struct field_choice *choice = &options->choice;
        struct script_layout layout = options->layout;

        layout.fields = choice->replaces ? 0 : script_default_fields(&export->source);
        layout.fields = (layout.fields | choice->added) & ~choice->removed;

        export->destination.cli = export->source.cli;
        export->destination.stream = cli_output(export->source.cli);
        int r = script_write(export, &layout, err);
        if (r == 0)
                r = output_flush(&export->source.cli->output, err);
        if (r == 0)
                notes_print(export->source.export);
        return r;
}

static int script_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct script_options *options = values;
        struct export export = { 0 };

        int r = input_open(&export.source, cli, &options->input, err);
        if (r == 0 && !options->input.header_only)
                r = write_samples(&export, options, err);
        source_clear(&export.source);
        return r;
}

const struct command perf_script_command = {
        .name = "script",
        .description =
                "Lists the samples of a file from 'pmud-perf record', as 'perf script' does.\n",
        .examples = "  pmud-perf script | stackcollapse-perf.pl | flamegraph.pl >flame.svg\n"
                    "  pmud-perf script -i server.data -F +pid --header\n",
        .options_size = sizeof(struct script_options),
        .groups = { { script_specs }, { input_specs, AT(input) } },
        .run = script_run,
};
