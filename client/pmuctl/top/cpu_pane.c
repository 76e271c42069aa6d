#include "client/pmuctl/top/cpu_pane.h"

#include <math.h>

#include "client/pmuctl/render/terminal.h"

enum {
        ID_WIDTH = 4,
        GAP = 2,
        MAX_TITLE_WIDTH = 20,
        MIN_HISTORY_WIDTH = 16,
        /* The bars of a grid stand in groups of this many. */
        BAR_GROUP = 8,
};

struct row {
        int cpu;
        double number;
};

/* What one painting works on. */
struct sheet {
        struct cpu_pane *state;
        struct pane pane;
        const struct history *history;
        size_t selected;
        struct row rows[LIMIT_CPUS];
        int n_rows;
};

static int compare_rows(const void *first, const void *second)
{
        const struct row *a = first, *b = second;
        double x = fmax(a->number, -INFINITY), y = fmax(b->number, -INFINITY);

        return (y > x) - (y < x) ?: a->cpu - b->cpu;
}

/* Gives how many lines show. The last of the pane then says which, unless all do. */
static int scroll_to_fit(const struct sheet *sheet, int n_lines)
{
        int room = sheet->pane.height - 1;
        bool with_position = n_lines > room && room > 1;
        int n_shown = MIN(n_lines, room - with_position);
        int *first = &sheet->state->first_line;

        *first = MAX(MIN(*first, n_lines - n_shown), 0);
        if (with_position)
                paint_text(sheet->pane.top + room, 0, A_DIM, "lines %d-%d of %d: PgUp, PgDn",
                           *first + 1, *first + n_shown, n_lines);
        return n_shown;
}

/* All CPUs are drawn to one scale, so that they can be compared. */
static double full_scale(const struct sheet *sheet, size_t n_frames)
{
        double full = sheet->history->measures[sheet->selected].full;

        for (int i = 0; i < sheet->n_rows; i++)
                full = fmax(full, history_peak(sheet->history, sheet->selected, sheet->rows[i].cpu,
                                               n_frames));
        return full;
}

static int title_width(const struct sheet *sheet, size_t measure)
{
        return MIN((int)display_width(sheet->history->measures[measure].name), MAX_TITLE_WIDTH);
}

/* A title ends above the last digit, and the star comes after that. 0: nothing to show. */
static int column_width(const struct sheet *sheet, size_t measure)
{
        if (isnan(history_peak(sheet->history, measure, ALL_CPUS, HISTORY_FRAMES)))
                return 0;
        return GAP - 1 + MAX(title_width(sheet, measure) + 1, VALUE_WIDTH);
}

/* The columns come in pages. Gives the first of the page that has the selected one. */
static size_t column_page(const struct sheet *sheet, size_t *ret_end)
{
        size_t first = 0, end = 0;

        for (int x = ID_WIDTH; end < sheet->history->n_measures; end++) {
                x += column_width(sheet, end);
                if (x <= COLS - MIN_HISTORY_WIDTH || end == first)
                        continue;
                if (end > sheet->selected)
                        break;
                first = end;
                x = ID_WIDTH + column_width(sheet, end);
        }
        *ret_end = end;
        return first;
}

static int paint_table(struct sheet *sheet)
{
        const struct history *history = sheet->history;
        int top = sheet->pane.top, x = ID_WIDTH, n_shown = scroll_to_fit(sheet, sheet->n_rows);
        const struct row *rows = sheet->rows + sheet->state->first_line;
        size_t end;

        if (sheet->state->sorted)
                qsort(sheet->rows, (size_t)sheet->n_rows, sizeof(*rows), compare_rows);

        paint_text(top, 0, STYLE_HEADING, "%*s", ID_WIDTH, "CPU");
        for (int i = 0; i < n_shown; i++)
                paint_text(top + 1 + i, 0, A_NORMAL, "%*d", ID_WIDTH, rows[i].cpu);

        for (size_t measure = column_page(sheet, &end); measure < end; measure++) {
                bool selected = measure == sheet->selected;
                int width = title_width(sheet, measure);

                if (column_width(sheet, measure) == 0)
                        continue;
                x += column_width(sheet, measure);
                paint_within(top, x - 1 - width, width, selected ? A_REVERSE : STYLE_HEADING,
                             history->measures[measure].name);
                for (int i = 0; i < n_shown; i++)
                        paint_value(top + 1 + i, x - VALUE_WIDTH, selected ? A_BOLD : A_NORMAL,
                                    history_value(history, measure, rows[i].cpu, 0));
        }

        double full = full_scale(sheet, paint_history_length(++x));
        paint_within(top, x, COLS, STYLE_CHART, history->measures[sheet->selected].name);
        for (int i = 0; i < n_shown; i++)
                paint_history(top + 1 + i, x, history, sheet->selected, rows[i].cpu, full);
        return n_shown;
}

static attr_t heat(double number, double full)
{
        if (number > 0.75 * full)
                return STYLE_HOT;
        return number > 0.4 * full ? STYLE_WARM : STYLE_CHART;
}

static int cell_x(int index, bool as_bars)
{
        return ID_WIDTH + GAP + (as_bars ? index + index / BAR_GROUP : index * VALUE_WIDTH);
}

/* A round number, so that a CPU is easy to find. */
static int cells_per_line(bool as_bars)
{
        int n = 1;

        while (cell_x(2 * n, as_bars) <= COLS + as_bars)
                n *= 2;
        return n;
}

static void paint_grid_heading(const struct sheet *sheet)
{
        const struct measure *measure = &sheet->history->measures[sheet->selected];
        const struct row *highest = &sheet->rows[0];
        int top = sheet->pane.top, width = title_width(sheet, sheet->selected);
        int x = cell_x(0, false);

        for (int i = 0; i < sheet->n_rows; i++)
                if (compare_rows(&sheet->rows[i], highest) < 0)
                        highest = &sheet->rows[i];

        paint_text(top, 0, STYLE_HEADING, "%*s", ID_WIDTH, "CPU");
        paint_within(top, x, width, A_REVERSE, measure->name);
        if (!(highest->number > 0))
                return;

        struct figure where = figure("highest on CPU %d: ", highest->cpu);
        x += width + GAP;
        paint_within(top, x, COLS, A_NORMAL, where.text);
        x += (int)strlen(where.text);
        paint_value(top, x, A_BOLD,
                    history_value(sheet->history, sheet->selected, highest->cpu, 0));
        paint_within(top, x + VALUE_WIDTH, COLS, A_NORMAL, measure->unit);
}

/* A cell's place follows from its CPU's id. It has the number if all fit so, and else a bar. */
static int paint_grid(const struct sheet *sheet)
{
        int lowest = sheet->rows[0].cpu, highest = sheet->rows[sheet->n_rows - 1].cpu;
        int per_line = cells_per_line(false);
        bool as_bars = highest / per_line - lowest / per_line + 1 >= sheet->pane.height;
        double full = full_scale(sheet, 1);

        per_line = cells_per_line(as_bars);
        int n_shown = scroll_to_fit(sheet, highest / per_line - lowest / per_line + 1);
        int first = lowest / per_line + sheet->state->first_line;

        paint_grid_heading(sheet);
        for (int i = 0; i < n_shown; i++)
                paint_text(sheet->pane.top + 1 + i, 0, A_NORMAL, "%*d", ID_WIDTH,
                           (first + i) * per_line);

        for (const struct row *row = sheet->rows; row < sheet->rows + sheet->n_rows; row++) {
                int line = row->cpu / per_line - first, y = sheet->pane.top + 1 + line;
                int x = cell_x(row->cpu % per_line, as_bars);

                if (line < 0 || line >= n_shown)
                        continue;
                if (as_bars)
                        paint_bars(y, x, heat(row->number, full), &row->number, 1, full);
                else
                        paint_value(y, x, heat(row->number, full),
                                    history_value(sheet->history, sheet->selected, row->cpu, 0));
        }
        return n_shown;
}

int cpu_pane_paint(struct cpu_pane *cpus, struct pane pane, const struct history *history,
                   size_t selected)
{
        struct sheet sheet = { cpus, pane, history, selected };

        CPUSET_FOREACH(cpu, &history->cpus)
                sheet.rows[sheet.n_rows++] =
                        (struct row){ cpu, history_value(history, selected, cpu, 0).number };
        if (pane.height < 2 || sheet.n_rows == 0 || history->n_measures == 0)
                return 0;

        bool crowded = sheet.n_rows >= pane.height;
        return crowded == cpus->flipped || cpus->sorted ? paint_table(&sheet) : paint_grid(&sheet);
}
