#include "client/pmuctl/top/paint.h"

#include "client/pmuctl/text/terminal.h"

enum {
        PERCENT_WIDTH = 6,
        NAME_WIDTH = 15,
        PROCESSES_WIDTH = PERCENT_WIDTH + 9 + NAME_WIDTH + 2,
        /* A narrower screen leaves out the functions' commands and objects. */
        WIDE_COLUMNS = 120,
};

/* Of one CPU, as in top(1). */
static void paint_percent(int y, int x, const struct rpc_profile_row *row, uint64_t span_ns)
{
        if (x + PERCENT_WIDTH <= COLS)
                paint_text(y, x, A_BOLD, "%*.1f", PERCENT_WIDTH,
                           100 * field_real(row, period) / (double)span_ns);
}

static void paint_function(int y, attr_t style, const char *command, const char *object,
                           const char *function)
{
        int x = PROCESSES_WIDTH + PERCENT_WIDTH + 1;

        if (COLS >= WIDE_COLUMNS) {
                paint_within(y, x, NAME_WIDTH, style, command);
                paint_within(y, x + NAME_WIDTH + 1, NAME_WIDTH, style, object);
                x += 2 * (NAME_WIDTH + 1);
        }
        paint_within(y, x, COLS, style, function);
}

void hotspot_pane_paint(struct pane pane, const struct hotspots *hotspots)
{
        const struct rpc_session_profile *processes = hotspots->lists[HOT_PROCESSES].profile;
        const struct rpc_session_profile *functions = hotspots->lists[HOT_FUNCTIONS].profile;

        if (pane.height < 2)
                return;

        paint_text(pane.top, 0, STYLE_HEADING, "%*s %7s PROCESS", PERCENT_WIDTH, "%CPU", "PID");
        paint_text(pane.top, PROCESSES_WIDTH, STYLE_HEADING, "%*s", PERCENT_WIDTH, "%CPU");
        paint_function(pane.top, STYLE_HEADING, "COMMAND", "OBJECT", "FUNCTION");
        if (hotspots->problem.kind)
                paint_within(pane.top + 1, 0, COLS, STYLE_WARM, hotspots->problem.message);
        else if (field_length(processes, rows) == 0)
                paint_text(pane.top + 1, 0, A_DIM, processes ? "Nothing was sampled" : "Sampling");

        for (int i = 0, y = pane.top + 1; i + 1 < pane.height; i++, y++) {
                const struct rpc_profile_row *process = field_item(processes, rows, i);
                const struct rpc_profile_row *function = field_item(functions, rows, i);
                const struct rpc_frame *frame = field(function, frame);

                if (process) {
                        paint_percent(y, 0, process, hotspots->lists[HOT_PROCESSES].span_ns);
                        paint_text(y, PERCENT_WIDTH + 1, A_NORMAL, "%7s",
                                   format_id(field(process, pid), UNKNOWN).text);
                        paint_within(y, PERCENT_WIDTH + 9, NAME_WIDTH, A_NORMAL,
                                     field_text(process, name));
                }
                if (function) {
                        paint_percent(y, PROCESSES_WIDTH, function,
                                      hotspots->lists[HOT_FUNCTIONS].span_ns);
                        paint_function(y, A_NORMAL, field_text(function, process),
                                       basename(field_text(frame, object) ?: ""),
                                       field_text(frame, name));
                }
        }
}
