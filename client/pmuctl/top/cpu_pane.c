#include "client/pmuctl/top/paint.h"

#include <math.h>

#include "client/pmuctl/text/terminal.h"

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
struct view {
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
static int scroll_to_fit(const struct view *view, int n_lines)
{
        int room = view->pane.height - 1;
        bool with_position = n_lines > room && room > 1;
        int n_shown = MIN(n_lines, room - with_position);
        int *first = &view->state->first_line;

        *first = MAX(MIN(*first, n_lines - n_shown), 0);
        if (with_position)
                paint_text(view->pane.top + room, 0, A_DIM, "lines %d-%d of %d: PgUp, PgDn",
                           *first + 1, *first + n_shown, n_lines);
        return n_shown;
}

/* All CPUs are drawn to one scale, so that they can be compared. */
static double full_scale(const struct view *view, size_t n_frames)
{
        double full = view->history->measures[view->selected].full;

        for (int i = 0; i < view->n_rows; i++)
                full = fmax(full, history_peak(view->history, view->selected, view->rows[i].cpu,
                                               n_frames));
        return full;
}

static int title_width(const struct view *view, size_t measure)
{
        return MIN((int)display_width(view->history->measures[measure].name), MAX_TITLE_WIDTH);
}

/* A title ends above the last digit, and the star comes after that. 0: nothing to show. */
static int column_width(const struct view *view, size_t measure)
{
        if (isnan(history_peak(view->history, measure, ALL_CPUS, HISTORY_FRAMES)))
                return 0;
        return GAP - 1 + MAX(title_width(view, measure) + 1, VALUE_WIDTH);
}

/* The columns come in pages. Gives the first of the page that has the selected one. */
static size_t column_page(const struct view *view, size_t *ret_end)
{
        size_t first = 0, end = 0;

        for (int x = ID_WIDTH; end < view->history->n_measures; end++) {
                x += column_width(view, end);
                if (x <= COLS - MIN_HISTORY_WIDTH || end == first)
                        continue;
                if (end > view->selected)
                        break;
                first = end;
                x = ID_WIDTH + column_width(view, end);
        }
        *ret_end = end;
        return first;
}

static int paint_table(struct view *view)
{
        const struct history *history = view->history;
        int top = view->pane.top, x = ID_WIDTH, n_shown = scroll_to_fit(view, view->n_rows);
        const struct row *rows = view->rows + view->state->first_line;
        size_t end;

        if (view->state->sorted)
                qsort(view->rows, (size_t)view->n_rows, sizeof(*rows), compare_rows);

        paint_text(top, 0, STYLE_HEADING, "%*s", ID_WIDTH, "CPU");
        for (int i = 0; i < n_shown; i++)
                paint_text(top + 1 + i, 0, A_NORMAL, "%*d", ID_WIDTH, rows[i].cpu);

        for (size_t measure = column_page(view, &end); measure < end; measure++) {
                bool selected = measure == view->selected;
                int width = title_width(view, measure);

                if (column_width(view, measure) == 0)
                        continue;
                x += column_width(view, measure);
                paint_within(top, x - 1 - width, width, selected ? A_REVERSE : STYLE_HEADING,
                             history->measures[measure].name);
                for (int i = 0; i < n_shown; i++)
                        paint_value(top + 1 + i, x - VALUE_WIDTH, selected ? A_BOLD : A_NORMAL,
                                    history_value(history, measure, rows[i].cpu, 0));
        }

        double full = full_scale(view, paint_history_length(++x));
        paint_within(top, x, COLS, STYLE_CHART, history->measures[view->selected].name);
        for (int i = 0; i < n_shown; i++)
                paint_history(top + 1 + i, x, history, view->selected, rows[i].cpu, full);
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

static void paint_grid_heading(const struct view *view)
{
        const struct measure *measure = &view->history->measures[view->selected];
        const struct row *highest = &view->rows[0];
        int top = view->pane.top, width = title_width(view, view->selected);
        int x = cell_x(0, false);

        for (int i = 0; i < view->n_rows; i++)
                if (compare_rows(&view->rows[i], highest) < 0)
                        highest = &view->rows[i];

        paint_text(top, 0, STYLE_HEADING, "%*s", ID_WIDTH, "CPU");
        paint_within(top, x, width, A_REVERSE, measure->name);
        if (!(highest->number > 0))
                return;

        struct figure where = figure("highest on CPU %d: ", highest->cpu);
        x += width + GAP;
        paint_within(top, x, COLS, A_NORMAL, where.text);
        x += (int)strlen(where.text);
        paint_value(top, x, A_BOLD, history_value(view->history, view->selected, highest->cpu, 0));
        paint_within(top, x + VALUE_WIDTH, COLS, A_NORMAL, measure->unit);
}

/* A cell's place follows from its CPU's id. It has the number if all fit so, and else a bar. */
static int paint_grid(const struct view *view)
{
        int lowest = view->rows[0].cpu, highest = view->rows[view->n_rows - 1].cpu;
        int per_line = cells_per_line(false);
        bool as_bars = highest / per_line - lowest / per_line + 1 >= view->pane.height;
        double full = full_scale(view, 1);

        per_line = cells_per_line(as_bars);
        int n_shown = scroll_to_fit(view, highest / per_line - lowest / per_line + 1);
        int first = lowest / per_line + view->state->first_line;

        paint_grid_heading(view);
        for (int i = 0; i < n_shown; i++)
                paint_text(view->pane.top + 1 + i, 0, A_NORMAL, "%*d", ID_WIDTH,
                           (first + i) * per_line);

        for (const struct row *row = view->rows; row < view->rows + view->n_rows; row++) {
                int line = row->cpu / per_line - first, y = view->pane.top + 1 + line;
                int x = cell_x(row->cpu % per_line, as_bars);

                if (line < 0 || line >= n_shown)
                        continue;
                if (as_bars)
                        paint_bars(y, x, heat(row->number, full), &row->number, 1, full);
                else
                        paint_value(y, x, heat(row->number, full),
                                    history_value(view->history, view->selected, row->cpu, 0));
        }
        return n_shown;
}

int cpu_pane_paint(struct cpu_pane *cpus, struct pane pane, const struct history *history,
                   size_t selected)
{
        struct view view = { cpus, pane, history, selected };

        CPUSET_FOREACH(cpu, &history->cpus)
                view.rows[view.n_rows++] =
                        (struct row){ cpu, history_value(history, selected, cpu, 0).number };
        if (pane.height < 2 || view.n_rows == 0 || history->n_measures == 0)
                return 0;

        bool crowded = view.n_rows >= pane.height;
        return crowded == cpus->flipped || cpus->sorted ? paint_table(&view) : paint_grid(&view);
}
