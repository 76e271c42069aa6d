#include "client/pmuctl/top/paint.h"

#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/terminal.h"

enum {
        COLUMN_WIDTH = 14
};

/* The end of a path says more than its start. */
static void paint_path(int y, int width, const char *path)
{
        CLEANUP(free) char *text = string_printable(path);
        const char *shown = text;

        while ((int)display_width(shown) > width && strchr(shown + 1, '/'))
                shown = strchr(shown + 1, '/');
        paint_within(y, 0, width, A_NORMAL, shown);
}

int cgroup_pane_paint(int *first_line, struct pane pane, const struct history *history,
                      size_t selected)
{
        const struct rpc_interval *interval = history->with_cgroups;
        CLEANUP(free)
        const struct rpc_cgroup_row **rows =
                cgroups_sorted(interval, history->measures[selected].entry);
        uint64_t n_left_out = field_number(field(interval, other_cgroups), left_out);
        int n_rows = (int)field_length(interval, cgroups), n_lines = MAX(pane.height - 1, 1);
        int path_width = COLS * 2 / 5;
        size_t n_columns = (size_t)MAX((COLS - path_width) / COLUMN_WIDTH, 1);
        size_t first = selected - selected % n_columns;

        *first_line = MAX(MIN(*first_line, n_rows - n_lines), 0);
        paint_text(pane.top, 0, STYLE_HEADING, "CGROUP (%d%s)", n_rows,
                   n_left_out > 0 ? figure(", and %" PRIu64 " left out", n_left_out).text : "");
        for (int line = 0; line < MIN(n_lines, n_rows); line++)
                paint_path(pane.top + 1 + line, path_width - 1,
                           field_text(rows[*first_line + line], cgroup));

        for (size_t i = first; i < MIN(first + n_columns, history->n_measures); i++) {
                const char *name = history->measures[i].name;
                int end = path_width + (int)(i - first + 1) * COLUMN_WIDTH;
                int width = MIN((int)display_width(name), COLUMN_WIDTH - 2);

                paint_within(pane.top, end - 1 - width, width,
                             i == selected ? A_REVERSE : STYLE_HEADING, name);
                for (int line = 0; line < MIN(n_lines, n_rows); line++)
                        paint_value(pane.top + 1 + line, end - VALUE_WIDTH, A_NORMAL,
                                    history_cgroup_value(history, i, rows[*first_line + line]));
        }
        return n_lines;
}
