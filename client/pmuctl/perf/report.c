/* The table of `perf report --stdio`. */

#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/perf/histogram.h"
#include "client/pmuctl/profile/notes.h"

enum {
        /* Two shares, the samples, the period and the keys. */
        MAX_COLUMNS = 4 + N_SORT_KEYS,
};

/* perf's. */
#define MIN_BRANCH_PERCENT 0.5

static const char *const key_names[] = { "comm", "pid", "dso", "symbol" };
static const char *const key_titles[] = { "Command", "    Pid:Command", "Shared Object", "Symbol" };

struct sort_keys {
        enum sort_key items[N_SORT_KEYS];
        size_t n_items;
        unsigned mask;
};

struct report_options {
        struct input_options input;
        struct sort_keys keys;
        bool no_children;
        bool no_graphs;
        bool shows_samples;
        bool shows_period;
        bool quiet;
        double min_percent;
};

struct report {
        const struct report_options *options;
        FILE *out;
        struct sort_keys keys;
        struct histogram histogram;
};

static int option_sort(void *member, const char *value, struct error *err)
{
        CLEANUP(free) char *list = allocated(strdup(value));
        struct sort_keys *keys = member;

        *keys = (struct sort_keys){ 0 };
        for (char *rest = list, *word; (word = strtok_r(rest, ", ", &rest));) {
                int key = string_equal(word, "sym") ? SORT_SYMBOL
                                                    : name_find(key_names, N_SORT_KEYS, word);

                if (key < 0 && !string_equal(word, "overhead")) {
                        error_hint(err, "The keys are comm, pid, dso and symbol. 'pmuctl report "
                                        "FILE' has more.");
                        return error_set(err, ERROR_USAGE, "the key '%s' is not supported", word);
                }
                if (key >= 0 && !(keys->mask & 1U << key)) {
                        keys->items[keys->n_items++] = key;
                        keys->mask |= 1U << key;
                }
        }
        return 0;
}

static int option_graph(void *member, const char *value, struct error *err)
{
        *(bool *)member = string_equal(value, "none");
        return option_choose(&value, value, (const char *const[]){ "graph", "none", NULL }, err);
}

static int option_percent(void *member, const char *value, struct error *err)
{
        char *end;
        double percent = *(double *)member = strtod(value, &end);

        if (end == value || *end || !(percent >= 0 && percent <= 100))
                return error_set(err, ERROR_USAGE, "'%s' is not a number from 0 to 100", value);
        return 0;
}

#define AT(member) offsetof(struct report_options, member)

static const struct option_spec report_specs[] = {
        { 0, "stdio", NULL, NULL, 0, "write text (the default)" },
        { 's', "sort", "KEYS", option_sort, AT(keys),
          "of comm, pid, dso and symbol (comm,dso,symbol)" },
        { 0, "children", NULL, option_clear, AT(no_children),
          "with stacks, add what a row calls (the default)" },
        { 0, "no-children", NULL, option_flag, AT(no_children), "give only each row's own share" },
        { 'g', "call-graph", "TYPE", option_graph, AT(no_graphs), "graph (the default) or none" },
        { 'n', "show-nr-samples", NULL, option_flag, AT(shows_samples),
          "add the number of samples" },
        { 0, "show-total-period", NULL, option_flag, AT(shows_period), "add the number of events" },
        { 0, "percent-limit", "PERCENT", option_percent, AT(min_percent),
          "leave out the rows below this" },
        { 'q', "quiet", NULL, option_flag, AT(quiet), "leave out the comments" },
        { 0 },
};

static char *cell_new(const struct row_key *row, enum sort_key key)
{
        CLEANUP(free) char *name = NULL;

        if (key == SORT_DSO)
                return string_printable(string_equal(row->object, "[kernel]")
                                                ? "[kernel.kallsyms]"
                                                : basename(row->object));
        if (key == SORT_SYMBOL) {
                name = function_name(row->function, 16);
                return string_format("[%c] %s",
                                     string_equal(row->function->object, "[kernel]") ? 'k' : '.',
                                     name);
        }

        name = string_printable(row->owner.comm);
        return key == SORT_PID ? string_format("%7" PRId64 ":%s", row->owner.tid, name)
                               : steal(name);
}

static double percent_of(const struct report *report, const struct histogram_row *row,
                         uint64_t period)
{
        return 100.0 * (double)period /
               (double)MAX(report->histogram.totals[row->key.owner.event].period, 1);
}

static bool is_shown(const struct report *report, const struct histogram_row *row, size_t event)
{
        return row->key.owner.event == event &&
               percent_of(report, row, histogram_row_weight(&report->histogram, row)) >=
                       report->options->min_percent;
}

/* Numbers stand to the right, and so have positive widths, as for printf. */
struct columns {
        const char *titles[MAX_COLUMNS];
        int widths[MAX_COLUMNS];
        size_t n;
};

static void add_column(struct columns *columns, const char *title, int width)
{
        columns->titles[columns->n] = title;
        columns->widths[columns->n++] = width;
}

static struct columns choose_columns(const struct report *report, size_t event)
{
        struct columns columns = { 0 };

        if (report->histogram.has_children)
                add_column(&columns, "Children", 8);
        add_column(&columns, report->histogram.has_children ? "Self" : "Overhead", 8);
        if (report->options->shows_samples)
                add_column(&columns, "Samples", 12);
        if (report->options->shows_period)
                add_column(&columns, "Period", 12);
        for (size_t i = 0; i < report->keys.n_items; i++) {
                enum sort_key key = report->keys.items[i];
                size_t width = strlen(key_titles[key]);

                for (size_t j = 0; j < report->histogram.n_rows; j++) {
                        const struct histogram_row *row = report->histogram.rows[j];
                        CLEANUP(free)
                        char *cell = is_shown(report, row, event) ? cell_new(&row->key, key) : NULL;

                        width = MAX(width, strlen(cell ?: ""));
                }
                add_column(&columns, key_titles[key], -(int)width);
        }
        return columns;
}

static void print_heading(FILE *out, const struct columns *columns, const char *event,
                          struct weight total)
{
        CLEANUP(free) char *name = string_printable(event);
        uint64_t n_samples = total.n_samples;
        const char *unit = " KMG";

        for (; n_samples > 1000 && unit[1]; unit++)
                n_samples /= 1000;
        fprintf(out,
                "# Samples: %" PRIu64 "%c of event '%s'\n# Event count (approx.): %" PRIu64
                "\n#\n#",
                n_samples, *unit, name, total.period);
        for (size_t i = 0; i < columns->n; i++)
                fprintf(out, "%s%*s", i > 0 ? "  " : " ", columns->widths[i], columns->titles[i]);
        fputs("\n#", out);
        for (size_t i = 0; i < columns->n; i++) {
                fputs(i > 0 ? "  " : " ", out);
                for (int dot = 0; dot < abs(columns->widths[i]); dot++)
                        fputc('.', out);
        }
        fputs("\n#\n", out);
}

static void print_row(const struct report *report, const struct columns *columns,
                      const struct histogram_row *row)
{
        const struct sort_keys *keys = &report->keys;
        const int *widths = columns->widths + columns->n - keys->n_items;
        FILE *out = report->out;

        if (report->histogram.has_children)
                fprintf(out, "%9.2f%%", percent_of(report, row, row->total_period));
        fprintf(out, "%9.2f%%", percent_of(report, row, row->self.period));
        if (report->options->shows_samples)
                fprintf(out, "  %12" PRIu64, row->self.n_samples);
        if (report->options->shows_period)
                fprintf(out, "  %12" PRIu64, row->self.period);
        for (size_t i = 0; i < keys->n_items; i++) {
                CLEANUP(free) char *cell = cell_new(&row->key, keys->items[i]);

                fprintf(out, "  %*s", i + 1 < keys->n_items ? widths[i] : 0, cell);
        }
        fputc('\n', out);
}

static void print_event(const struct report *report, const struct rpc_session_detail *run,
                        size_t event)
{
        const struct report_options *options = report->options;
        const struct histogram *histogram = &report->histogram;
        struct columns columns = choose_columns(report, event);
        struct graph_layout layout = { options->min_percent > 0 ? options->min_percent
                                                                : MIN_BRANCH_PERCENT,
                                       report->keys.items[0] == SORT_SYMBOL };

        if (!options->quiet)
                print_heading(report->out, &columns,
                              field_text(field_item(run, events, event), name),
                              histogram->totals[event]);
        for (size_t i = 0; i < histogram->n_rows; i++) {
                if (!is_shown(report, histogram->rows[i], event))
                        continue;
                print_row(report, &columns, histogram->rows[i]);
                if (run_has_stacks(run) && !options->no_graphs)
                        graph_print(report->out, histogram, histogram->rows[i], &layout);
        }
        fputs("\n\n", report->out);
}

static void print_events(const struct report *report, const struct rpc_session_detail *run)
{
        uint64_t n_lost = 0;

        FIELD_FOREACH(event, run, events)
                n_lost += field_number(event, lost);
        if (!report->options->quiet)
                fprintf(report->out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", n_lost);
        FIELD_FOREACH(event, run, events)
                if (field(event, samples))
                        print_event(report, run, event_index);
}

static int write_report(struct source *source, const struct report_options *options,
                        struct error *err)
{
        struct report report = { options, cli_output(source->cli), options->keys };

        if (report.keys.n_items == 0)
                option_sort(&report.keys, "comm,dso,symbol", err);
        report.histogram.keys = report.keys.mask;
        report.histogram.has_children = run_has_stacks(source->run) && !options->no_children;

        int r = histogram_read(&report.histogram, source, err);
        if (r == 0) {
                print_events(&report, source->run);
                r = output_flush(&source->cli->output, err);
        }
        if (r == 0)
                notes_print(source->export);
        histogram_clear(&report.histogram);
        return r;
}

static int report_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct report_options *options = values;
        struct source source = { 0 };

        int r = input_open(&source, cli, &options->input, err);
        if (r == 0 && !options->input.header_only)
                r = write_report(&source, options, err);
        source_clear(&source);
        return r;
}

const struct command perf_report_command = {
        .name = "report",
        .description = "Sums the samples of a file from 'pmud-perf record' into the table of\n"
                       "'perf report --stdio'.\n",
        .examples = "  pmud-perf report --stdio --no-children --sort dso,symbol\n",
        .options_size = sizeof(struct report_options),
        .groups = { { report_specs }, { input_specs, AT(input) } },
        .run = report_run,
};
