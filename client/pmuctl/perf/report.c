/* The table of `perf report --stdio`, from session.profile. */
#include <inttypes.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/perf/commands.h"
#include "client/pmuctl/perf/input.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/text/format.h"
#include "proto/text.h"

enum sort_key {
        SORT_COMM,
        SORT_PID,
        SORT_DSO,
        SORT_SYMBOL,
        N_SORT_KEYS
};

enum {
        PAGE_ROWS = 1000,
        /* Two shares, the samples, the period and the keys. */
        MAX_COLUMNS = 4 + N_SORT_KEYS,
};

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

struct row {
        /* By sort key. */
        char *cells[N_SORT_KEYS];
        uint64_t n_samples;
        uint64_t period;
        uint64_t total_period;
};

/* Of one event. */
struct report {
        const struct report_options *options;
        struct sort_keys keys;
        bool has_children;
        struct row *rows;
        size_t n_rows;
        /* From what tells a row apart to its index. */
        struct json_object *indexes;
        struct rpc_session_profile *page;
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

static int option_children(void *member, const char *value, struct error *err)
{
        *(bool *)member = false;
        return 0;
}

static int option_graph(void *member, const char *value, struct error *err)
{
        *(bool *)member = true;
        if (string_equal(value, "none"))
                return 0;
        error_hint(err, "'pmuctl report FILE --by stack' and '--symbol NAME' show callers.");
        return error_set(err, ERROR_USAGE, "only 'none' is supported, not '%s'", value);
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
        { 0, "stdio", NULL, option_flag, AT(input.unused), "write text (the default)" },
        { 's', "sort", "KEYS", option_sort, AT(keys),
          "of comm, pid, dso and symbol (comm,dso,symbol)" },
        { 0, "children", NULL, option_children, AT(no_children),
          "with stacks, add what a row calls (the default)" },
        { 0, "no-children", NULL, option_flag, AT(no_children), "give only each row's own share" },
        { 'g', "call-graph", "none", option_graph, AT(no_graphs),
          "ask for no call graphs, which are never drawn" },
        { 'n', "show-nr-samples", NULL, option_flag, AT(shows_samples),
          "add the number of samples" },
        { 0, "show-total-period", NULL, option_flag, AT(shows_period), "add the number of events" },
        { 0, "percent-limit", "PERCENT", option_percent, AT(min_percent),
          "leave out the rows below this" },
        { 'q', "quiet", NULL, option_flag, AT(quiet), "leave out the comments" },
        { 0 },
};

static void report_clear_cleanup(struct report *report)
{
        for (size_t i = 0; i < report->n_rows; i++)
                for (size_t key = 0; key < N_SORT_KEYS; key++)
                        free(report->rows[i].cells[key]);
        free(report->rows);
        json_unref(report->indexes);
        json_unref(report->page);
}

static const char *object_of(const struct rpc_profile_row *row)
{
        return field_text(field(row, frame), object) ?: field_text(row, object) ?: "[other]";
}

static char *cell_new(const struct rpc_profile_row *row, enum sort_key key)
{
        const struct rpc_frame *frame = field(row, frame);
        const char *thread = field_text(row, thread) ?: "[other]";
        bool is_kernel = string_equal(object_of(row), "[kernel]");
        CLEANUP(free) char *text = NULL;

        if (key == SORT_COMM)
                return string_printable(thread);
        if (key == SORT_DSO)
                return string_printable(is_kernel ? "[kernel.kallsyms]" : basename(object_of(row)));

        if (key == SORT_PID)
                text = string_format("%7d:%s", field(row, tid) ? (int)field_number(row, tid) : -1,
                                     thread);
        else if (field(frame, offset) && !field(frame, symbol))
                text = string_format("[%c] 0x%016llx", is_kernel ? 'k' : '.',
                                     strtoull(field_text(frame, offset), NULL, 16));
        else
                text = string_format("[%c] %s", is_kernel ? 'k' : '.',
                                     field_text(frame, name) ?: "[other]");
        return string_printable(text);
}

/* perf's command is a thread's name, so the rows of threads that share one are merged. */
static void add_row(struct report *report, const struct rpc_profile_row *given)
{
        CLEANUP(buffer_clear) struct buffer identity = { 0 };
        struct row fresh = { 0 };

        buffer_add_text(&identity, object_of(given));
        for (size_t i = 0; i < report->keys.n_items; i++) {
                enum sort_key key = report->keys.items[i];

                fresh.cells[key] = cell_new(given, key);
                buffer_add_format(&identity, "\n%s", fresh.cells[key]);
        }
        if (identity.failed)
                exit_no_memory();

        const struct json_integer *known = map_get(report->indexes, identity.data);
        size_t index = known ? json_number(known) : report->n_rows;
        if (known) {
                for (size_t key = 0; key < N_SORT_KEYS; key++)
                        free(fresh.cells[key]);
        } else {
                *allocated(ARRAY_APPEND(report->rows, report->n_rows)) = fresh;
                map_set(report->indexes, identity.data, json_new_number(index));
        }
        report->rows[index].n_samples += field_number(given, samples);
        report->rows[index].period += field_number(given, period);
        report->rows[index].total_period += field_number(given, total_period);
}

static int fetch_rows(struct report *report, struct source *source, size_t event, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = source_params(source, PAGE_ROWS);
        unsigned mask = report->keys.mask;
        const char *code = mask & 1 << SORT_SYMBOL ? "symbol"
                           : mask & 1 << SORT_DSO  ? "object"
                                                   : "";
        const char *owner = mask & (1 << SORT_COMM | 1 << SORT_PID) ? "thread" : "";

        int r = filter_to_params(&source->options->filter, source->run, params, err);
        if (r < 0)
                return r;

        field_set_number(params, event, event);
        field_set_text(params, by, figure("%s%s%s", owner, *owner && *code ? "," : "", code).text);
        while ((r = cli_next_page(source->cli, RPC(session.profile, params, &report->page), err)) >
               0)
                FIELD_FOREACH(row, report->page, rows)
                        if (report->has_children || field_number(row, samples) > 0)
                                add_row(report, row);
        return r;
}

static uint64_t weight_of(const struct report *report, const struct row *row)
{
        return report->has_children ? row->total_period : row->period;
}

static int compare_rows(const void *a, const void *b, void *report)
{
        uint64_t x = weight_of(report, a), y = weight_of(report, b);

        return (x < y) - (x > y);
}

static double percent_of(const struct report *report, uint64_t period)
{
        return 100.0 * (double)period / (double)MAX(field_number(report->page, period), 1);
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

static struct columns choose_columns(const struct report *report)
{
        struct columns columns = { 0 };

        if (report->has_children)
                add_column(&columns, "Children", 8);
        add_column(&columns, report->has_children ? "Self" : "Overhead", 8);
        if (report->options->shows_samples)
                add_column(&columns, "Samples", 12);
        if (report->options->shows_period)
                add_column(&columns, "Period", 12);
        for (size_t i = 0; i < report->keys.n_items; i++) {
                enum sort_key key = report->keys.items[i];
                size_t width = strlen(key_titles[key]);

                for (size_t row = 0; row < report->n_rows; row++)
                        width = MAX(width, strlen(report->rows[row].cells[key]));
                add_column(&columns, key_titles[key], -(int)width);
        }
        return columns;
}

static void print_heading(FILE *out, const struct report *report, const struct columns *columns,
                          const struct rpc_event_count *event)
{
        CLEANUP(free) char *name = string_printable(field_text(event, name));
        uint64_t n_samples = field_number(report->page, samples);
        const char *unit = " KMG";

        for (; n_samples > 1000 && unit[1]; unit++)
                n_samples /= 1000;
        fprintf(out,
                "# Samples: %" PRIu64 "%c of event '%s'\n# Event count (approx.): %" PRIu64
                "\n#\n#",
                n_samples, *unit, name, field_number(report->page, period));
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

static void print_row(FILE *out, const struct report *report, const struct columns *columns,
                      const struct row *row)
{
        const struct sort_keys *keys = &report->keys;

        if (report->has_children)
                fprintf(out, "%9.2f%%", percent_of(report, row->total_period));
        fprintf(out, "%9.2f%%", percent_of(report, row->period));
        if (report->options->shows_samples)
                fprintf(out, "  %12" PRIu64, row->n_samples);
        if (report->options->shows_period)
                fprintf(out, "  %12" PRIu64, row->period);
        for (size_t i = 0; i < keys->n_items; i++)
                fprintf(out, "  %*s",
                        i + 1 < keys->n_items ? columns->widths[columns->n - keys->n_items + i] : 0,
                        row->cells[keys->items[i]]);
        fputc('\n', out);
}

static int report_event(struct source *source, const struct report_options *options, size_t event,
                        struct error *err)
{
        CLEANUP(report_clear)
        struct report report = { options, options->keys,
                                 run_has_stacks(source->run) && !options->no_children,
                                 .indexes = object_new() };
        FILE *out = cli_output(source->cli);

        if (report.keys.n_items == 0)
                option_sort(&report.keys, "comm,dso,symbol", err);
        int r = fetch_rows(&report, source, event, err);
        if (r < 0)
                return r;
        if (report.n_rows > 0)
                qsort_r(report.rows, report.n_rows, sizeof(*report.rows), compare_rows, &report);

        struct columns columns = choose_columns(&report);
        if (!options->quiet)
                print_heading(out, &report, &columns, field_item(source->run, events, event));
        for (size_t i = 0; i < report.n_rows; i++)
                if (percent_of(&report, weight_of(&report, &report.rows[i])) >=
                    options->min_percent)
                        print_row(out, &report, &columns, &report.rows[i]);
        fputs("\n\n", out);
        notes_add_verdict(source->export, report.page);
        return 0;
}

static int report_events(struct source *source, const struct report_options *options,
                         struct error *err)
{
        uint64_t n_lost = 0;
        int r = 0;

        FIELD_FOREACH(event, source->run, events)
                n_lost += field_number(event, lost);
        if (!options->quiet)
                fprintf(cli_output(source->cli), "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                        n_lost);
        FIELD_FOREACH(event, source->run, events)
                if (r == 0 && field(event, samples))
                        r = report_event(source, options, event_index, err);

        if (run_has_stacks(source->run) && !options->no_graphs)
                notes_add(source->export,
                          "call graphs are not drawn; 'pmuctl report FILE' shows them "
                          "with --by stack or --symbol NAME");
        if (r == 0)
                r = output_flush(&source->cli->output, err);
        if (r == 0)
                notes_print(source->export);
        return r;
}

static int report_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct report_options *options = values;
        struct source source = { 0 };

        int r = input_open(&source, cli, &options->input, err);
        if (r == 0 && !options->input.header_only)
                r = report_events(&source, options, err);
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
