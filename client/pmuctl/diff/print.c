#include "client/pmuctl/diff/print.h"

#include <inttypes.h>

#include "client/pmuctl/measure/quality.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/render/describe.h"
#include "client/pmuctl/text/terminal.h"

enum {
        MAX_PLACE_WIDTH = 40,
};

static const char *const titles[N_QUANTITY_KINDS] = { "EVENT", "METRIC", "PHASE", "REGION",
                                                      "SYMBOL" };

static void print_side(FILE *out, const struct comparison *comparison, enum side side)
{
        const struct diff_side *description = side_of(comparison, side);
        const char *name = field_text(description, name);
        size_t n_runs = field_length(description, runs);
        uint64_t first = json_number(field_item(description, runs, 0));
        CLEANUP(free)
        char *subject = describe_config(field(description, config),
                                        field_text(field(description, provenance), command));

        print_line(
                out, "%c: session %" PRIu64 "%s%s%s, %s: %s", 'A' + side,
                field_number(description, session), name ? " (" : "", name ?: "", name ? ")" : "",
                n_runs > 1 ? figure("%zu runs", n_runs).text : figure("run %" PRIu64, first).text,
                subject);
}

static struct figure format_signed(double value, int decimals, const char *suffix)
{
        if (!isfinite(value))
                return figure(UNKNOWN);
        return figure("%s%s%s", value > 0 ? "+" : "", format_real(value, decimals).text, suffix);
}

static void add_columns(struct table *table, enum quantity_kind kind)
{
        bool has_places = kind > QUANTITY_METRIC;

        table_column(table, titles[kind], ALIGN_LEFT)->max_width = MAX_PLACE_WIDTH;
        table_column(table, has_places ? "EVENT" : NULL, ALIGN_LEFT);
        table->n_keys = 2;
        table_column(table, "A", ALIGN_RIGHT);
        table_column(table, "B", ALIGN_RIGHT);
        table_column(table, "CHANGE", ALIGN_RIGHT);
        table_column(table, NULL, ALIGN_SUFFIX);
        table_column(table, "%", ALIGN_RIGHT);
        table_column(table, "+/-", ALIGN_RIGHT);
        table_column(table, NULL, ALIGN_LEFT);
        table_column(table, "SHARE A", ALIGN_RIGHT);
        table_column(table, "SHARE B", ALIGN_RIGHT);
}

static void add_verdict(struct table *table, const struct diff_row *row)
{
        const char *a = field_text(field(row, a), quality) ?: "exact";
        const char *b = field_text(field(row, b), quality) ?: "exact";
        const char *worst = quality_worse(a, b);
        const char *verdict = field_is(row, verdict, "untested") ? "" : field_text(row, verdict);

        if (!field(row, a) || !field(row, b))
                table_cell_format(table, "only in %s", field(row, a) ? "A" : "B");
        else if (string_equal(worst, "exact"))
                table_cell(table, verdict);
        else if (!verdict[0] || !field(row, change))
                table_cell(table, format_word(worst).text);
        else
                table_cell_format(table, "%s, %s", verdict, format_word(worst).text);
}

/* Plain counts are whole, unless they are means so small that the fraction matters. */
static int decimals_for(const struct diff_row *row, enum quantity_kind kind)
{
        double a = field_real(field(row, a), mean), b = field_real(field(row, b), mean);

        if (kind == QUANTITY_METRIC || event_factor(row) != 1)
                return 2;
        return fmax(a, b) < 1000 && (fmod(a, 1) > 0 || fmod(b, 1) > 0);
}

static void add_row(struct table *table, const struct diff_row *row, enum quantity_kind kind)
{
        double factor = event_factor(row), base = fabs(field_real(field(row, a), mean));
        double relative_margin = field_real(row, margin) / base;
        int decimals = decimals_for(row, kind);
        const char *place = field_text(row, place);

        table_cell(table, place ?: field_text(row, name));
        table_cell(table, place ? field_text(row, name) : NULL);
        for (enum side side = SIDE_A; side < N_SIDES; side++)
                table_cell(
                        table,
                        format_real(field_real(side_of(row, side), mean) * factor, decimals).text);
        table_cell(table, format_signed(field_real(row, change) * factor, decimals, "").text);
        table_cell(table, field(row, change) ? event_unit(row) : NULL);
        table_cell(table, format_signed(100 * field_real(row, relative_change), 1, "%").text);
        table_cell(table, isfinite(relative_margin) ? format_percent(relative_margin).text : NULL);
        add_verdict(table, row);

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                double share = field_real(side_of(row, side), share);

                table_cell(table, isnan(share) ? NULL : format_percent(share).text);
        }
}

static void print_rows(FILE *out, const struct comparison *comparison, enum quantity_kind kind,
                       size_t max_rows)
{
        CLEANUP(table_clear) struct table table = { 0 };
        size_t n_rows = json_length(comparison_rows(comparison, kind));

        add_columns(&table, kind);
        for (size_t i = 0; i < MIN(n_rows, max_rows); i++)
                add_row(&table, json_item(comparison_rows(comparison, kind), i), kind);
        table_print_section(&table, out);
        if (n_rows > max_rows)
                print_line(out, "... and %zu that changed less; see --limit", n_rows - max_rows);
}

static void print_gates(FILE *out, const struct comparison *comparison)
{
        CLEANUP(table_clear) struct table table = { 0 };

        table_column(&table, "GATE", ALIGN_LEFT);
        table_column(&table, "LIMIT", ALIGN_RIGHT);
        table_column(&table, "OUTCOME", ALIGN_LEFT);
        FIELD_FOREACH(gate, comparison, gates) {
                table_cell(&table, field_text(gate, name));
                table_cell_format(&table, "%c%g%%", field_is(gate, direction, "above") ? '+' : '-',
                                  field_real(gate, limit_percent));
                table_cell_format(&table, "%s: %s", field_text(gate, outcome),
                                  field_text(gate, reason));
        }
        table_print_section(&table, out);
}

void comparison_print(FILE *out, const struct comparison *comparison, size_t max_symbols)
{
        print_side(out, comparison, SIDE_A);
        print_side(out, comparison, SIDE_B);
        FIELD_FOREACH(warning, comparison, warnings)
                print_line(out, "Warning: %s.", field_text(warning, message));

        for (enum quantity_kind kind = 0; kind < N_QUANTITY_KINDS; kind++)
                print_rows(out, comparison, kind, kind == QUANTITY_SYMBOL ? max_symbols : SIZE_MAX);

        if (field_length(field(comparison, a), runs) > 1 &&
            field_length(field(comparison, b), runs) > 1)
                fputs("\nA and B are means. +/- is the change's 95% confidence interval.\n", out);
        else
                fputs("\nTo tell a change from noise, measure both sides several times, as with -r "
                      "10.\n",
                      out);
        print_gates(out, comparison);
}
