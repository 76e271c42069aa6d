#include "client/pmuctl/diff/print.h"

#include <ctype.h>

#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/table.h"
#include "client/pmuctl/text/terminal.h"

enum {
        MAX_PLACE_WIDTH = 40,
        DEFAULT_SYMBOLS = 20,
};

#define AT(member) offsetof(struct view_options, member)

const struct option_spec view_specs[] = {
        { 0, "format", "STYLE", option_text, AT(format),
          "text (the default), markdown, or for diff svg", CHOICES("text", "markdown", "svg") },
        { 0, "by", "KIND", option_text, AT(by), "symbol (the default), object, process or stack",
          CHOICES("symbol", "object", "process", "stack") },
        { 0, "children", NULL, option_flag, AT(children), "count what each symbol called too" },
        { 0, "limit", "N", option_positive, AT(max_symbols), "show N symbols in the table (20)" },
        { 0 },
};

int view_check(const struct cli *cli, const struct view_options *view, struct error *err)
{
        if (cli->json && view->format)
                return error_set(err, ERROR_USAGE, "--json and --format exclude each other");
        return 0;
}

struct comparison *comparison_new(const struct view_options *view)
{
        struct comparison *comparison = object_new();

        field_set_text(comparison, by, view->by ?: "symbol");
        field_set_flag(comparison, children, view->children);
        return comparison;
}

struct printer {
        FILE *out;
        bool markdown;
        const struct comparison *comparison;
};

/* A line of a list, or a paragraph of its own. */
enum line_kind {
        LINE_ITEM,
        LINE_PARAGRAPH,
};

PRINTF_LIKE(3, 4)
static void print_text(const struct printer *printer, enum line_kind kind, const char *format, ...)
{
        CLEANUP(free) char *raw = string_format_rest(format);

        CLEANUP(free) char *text = string_printable(raw);
        fputs(kind == LINE_PARAGRAPH ? "\n" : printer->markdown ? "- " : "", printer->out);
        if (printer->markdown)
                markdown_write(printer->out, text);
        else
                fputs(text, printer->out);
        fputc('\n', printer->out);
}

static void print_table(const struct printer *printer, struct table *table)
{
        if (printer->markdown)
                markdown_print_table(table, printer->out);
        else
                table_print_section(table, printer->out);
}

static struct figure describe_runs(const struct diff_side *side)
{
        uint64_t first = json_number(field_item(side, runs, 0));

        if (field(side, to_ns))
                return figure("run %" PRIu64 " from %s to %s", first,
                              format_duration(field_number(side, from_ns)).text,
                              format_duration(field_number(side, to_ns)).text);
        if (field_length(side, runs) > 1)
                return figure("%zu runs", field_length(side, runs));
        return figure("run %" PRIu64, first);
}

char *side_describe(const struct diff_side *side)
{
        const char *name = field_text(side, name);
        struct figure session = figure("session %" PRIu64, field_number(side, session));
        CLEANUP(free)
        char *subject =
                describe_config(field(side, config), field_text(field(side, provenance), command));

        return string_format("%s: %s%s%s%s, %s: %s", field_text(side, letter),
                             field_text(side, file) ?: session.text, name ? " (" : "", name ?: "",
                             name ? ")" : "", describe_runs(side).text, subject);
}

static struct figure format_signed(double value, int decimals)
{
        return figure("%s%s", value > 0 ? "+" : "", format_real(value, decimals).text);
}

static struct figure title_of(const struct comparison *comparison, enum quantity_kind kind)
{
        static const char *const titles[] = { "EVENT", "METRIC", "PER UNIT", "PHASE", "REGION" };

        if (kind != QUANTITY_SYMBOL)
                return figure("%s", titles[kind]);

        struct figure title = figure("%s%s", field_text(comparison, by),
                                     field_flag(comparison, children) ? ", with children" : "");
        for (char *c = title.text; *c; c++)
                *c = (char)toupper(*c);
        return title;
}

static struct figure describe_verdict(const struct comparison *comparison,
                                      const struct diff_row *row)
{
        const char *a = field_text(field(row, a), quality) ?: "exact";
        const char *b = field_text(field(row, b), quality) ?: "exact";
        const char *worst = quality_worse(a, b);
        const char *verdict = field_is(row, verdict, "untested") ? "" : field_text(row, verdict);

        if (!field(row, a) || !field(row, b))
                return figure("only in %s",
                              side_letter(comparison, field(row, a) ? SIDE_A : SIDE_B));
        if (string_equal(worst, "exact"))
                return figure("%s", verdict);
        if (!verdict[0] || !field(row, change))
                return format_word(worst);
        return figure("%s, %s", verdict, format_word(worst).text);
}

static double typical_value(const struct diff_row *row, enum side side)
{
        const struct summary *summary = side_of(row, side);

        return row_is_paired(row) ? field_real(summary, median) : field_real(summary, mean);
}

/* Plain counts are whole, unless they are means so small that the fraction matters. */
static int decimals_for(const struct diff_row *row, enum quantity_kind kind)
{
        double a = typical_value(row, SIDE_A), b = typical_value(row, SIDE_B);
        double larger = fmax(a, b) * event_factor(row);

        /* Four digits, however small a unit is. */
        if (kind == QUANTITY_PER_UNIT && larger > 0)
                return (int)fmin(fmax(3 - floor(log10(larger)), 0), 9);
        if (event_factor(row) != 1 || (kind == QUANTITY_METRIC && !field_is(row, name, "units")))
                return 2;
        return larger < 1000 && (fmod(a, 1) > 0 || fmod(b, 1) > 0);
}

/* Stacks differ at their inner end, so that is what is kept. */
static void add_stack(struct table *table, const char *title, const char *stack)
{
        const char *tail = stack;

        while (strlen(tail) > (size_t)2 * MAX_PLACE_WIDTH && strchr(tail + 1, ';'))
                tail = strchr(tail + 1, ';');
        table_format(table, title, "%s%s", tail == stack ? "" : "...", tail);
}

static void add_names(struct table *table, const struct comparison *comparison,
                      const struct diff_row *row, enum quantity_kind kind)
{
        CLEANUP(free) char *whole = row_gate_name(row);
        const char *place = kind == QUANTITY_PER_UNIT ? NULL : field_text(row, place);
        struct figure title = title_of(comparison, kind);

        if (place && kind == QUANTITY_SYMBOL && field_is(comparison, by, "stack"))
                add_stack(table, title.text, place);
        else
                table_clipped(table, title.text, kind == QUANTITY_PER_UNIT ? 0 : MAX_PLACE_WIDTH,
                              place ?: whole);
        table_left(table, "EVENT", place ? field_text(row, name) : NULL);
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct diff_row *row, enum quantity_kind kind)
{
        double factor = event_factor(row);
        double margin = field_real(row, margin) / fabs(field_real(field(row, a), mean));
        int decimals = decimals_for(row, kind);
        bool is_paired = row_is_paired(row);

        table_row(table);
        add_names(table, comparison, row, kind);
        for (enum side side = SIDE_A; side < N_SIDES; side++)
                table_right(table, side_letter(comparison, side),
                            format_real(typical_value(row, side) * factor, decimals).text);
        table_right(table, "CHANGE",
                    format_signed(field_real(row, change) * factor, decimals).text);
        table_suffix(table, field(row, change) ? event_unit(row) : NULL);
        table_right(table, "%", format_change(field_real(row, relative_change)).text);
        table_right(table, "+/-",
                    !is_paired && isfinite(margin) ? format_percent(margin).text : NULL);
        table_right(table, "95% INTERVAL", is_paired ? row_format_interval(row).text : NULL);
        table_left(table, NULL, describe_verdict(comparison, row).text);
        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                double share = field_real(side_of(row, side), share);

                table_right(table, figure("SHARE %s", side_letter(comparison, side)).text,
                            isnan(share) ? NULL : format_percent(share).text);
        }
}

static void print_rows(const struct printer *printer, enum quantity_kind kind, size_t max_rows)
{
        JSON_ARRAY(struct diff_row) rows = comparison_rows(printer->comparison, kind);
        CLEANUP(table_clear) struct table table = { .n_keys = 2 };
        size_t n_rows = json_length(rows);

        for (size_t i = 0; i < MIN(n_rows, max_rows); i++)
                add_row(&table, printer->comparison, json_item(rows, i), kind);
        print_table(printer, &table);
        if (n_rows > max_rows)
                print_text(printer, printer->markdown ? LINE_PARAGRAPH : LINE_ITEM,
                           "... and %zu that changed less; see --limit", n_rows - max_rows);
}

static void print_gates(const struct printer *printer)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(gate, printer->comparison, gates) {
                table_row(&table);
                table_left(&table, "GATE", field_text(gate, name));
                table_right(&table, "LIMIT",
                            figure("%c%g%%", field_is(gate, direction, "above") ? '+' : '-',
                                   field_real(gate, limit_percent))
                                    .text);
                table_format(&table, "OUTCOME", "%s: %s", field_text(gate, outcome),
                             field_text(gate, reason));
        }
        print_table(printer, &table);
}

static bool has_unconfirmed(const struct comparison *comparison)
{
        for (enum quantity_kind kind = 0; kind < N_QUANTITY_KINDS; kind++)
                JSON_FOREACH(row, comparison_rows(comparison, kind))
                        if (field_is(row, verdict, "unconfirmed"))
                                return true;
        return false;
}

static void print_means_legend(const struct printer *printer)
{
        const struct comparison *comparison = printer->comparison;

        if (field_length(field(comparison, a), runs) < 2 ||
            field_length(field(comparison, b), runs) < 2) {
                print_text(printer, LINE_PARAGRAPH,
                           "To tell a change from noise takes several runs: see 'pmuctl compare'.");
                return;
        }

        print_text(
                printer, LINE_PARAGRAPH,
                "A and B are means. +/- is the change's 95%% confidence interval, without drift.");
        print_text(printer, LINE_PARAGRAPH, "%s",
                   has_unconfirmed(comparison)
                           ? "What is unconfirmed may be the machine's drift. 'pmuctl compare' can "
                             "tell."
                           : "'pmuctl compare' runs the sides in turn, so that drift cancels.");
}

static void print_pairs_legend(const struct printer *printer)
{
        const struct comparison *comparison = printer->comparison;
        const char *name = field_text(comparison, steadiest);
        const struct diff_row *row = comparison_find(comparison, QUANTITY_EVENT, name, NULL);

        print_text(printer, LINE_PARAGRAPH,
                   "A and %s are medians. The change is the median over %zu pairs of runs.",
                   side_letter(comparison, SIDE_B), field_length(field(comparison, b), runs));
        if (row)
                print_text(printer, LINE_PARAGRAPH,
                           "The steadiest event that shows the change is %s: %s (%s).", name,
                           format_change(row_relative_change(row)).text,
                           row_format_interval(row).text);
        if (field(field(comparison, b), profile_session))
                print_text(printer, LINE_PARAGRAPH,
                           "The profiles are means from runs of their own: sessions %" PRIu64
                           " and %" PRIu64 ".",
                           field_number(field(comparison, a), profile_session),
                           field_number(field(comparison, b), profile_session));
}

void comparison_print(FILE *out, const struct view_options *view,
                      const struct comparison *comparison)
{
        struct printer printer = { out, string_equal(view->format, "markdown"), comparison };

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                CLEANUP(free) char *text = side_describe(side_of(comparison, side));

                print_text(&printer, LINE_ITEM, "%s", text);
        }
        FIELD_FOREACH(warning, comparison, warnings)
                print_text(&printer, LINE_ITEM, "Warning: %s.", field_text(warning, message));

        /* A comment is read from its top, and a terminal from its bottom. */
        if (printer.markdown)
                print_gates(&printer);
        for (enum quantity_kind kind = 0; kind < N_QUANTITY_KINDS; kind++)
                print_rows(&printer, kind,
                           kind == QUANTITY_SYMBOL ? view->max_symbols ?: DEFAULT_SYMBOLS
                                                   : SIZE_MAX);
        if (row_is_paired(comparison_find(comparison, QUANTITY_METRIC, "elapsed", NULL)))
                print_pairs_legend(&printer);
        else
                print_means_legend(&printer);
        if (!printer.markdown)
                print_gates(&printer);
}
