#include "client/pmuctl/top/screen.h"

#include <locale.h>
#include <math.h>

#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/terminal.h"
#include "client/pmuctl/top/paint.h"

enum {
        MAX_NAME_WIDTH = 24,
        MAX_UNIT_WIDTH = 10,
        /* With fewer lines than this, there is only the title and the totals. */
        MIN_FULL_HEIGHT = 16,
        KEY_REDRAW = 'L' & 0x1f,
};

struct screen {
        SCREEN *terminal;
        size_t selected;
        struct cpu_pane cpus;
        int page_lines;
        bool shows_only_hotspots;
};

int screen_new(struct screen **ret, struct error *err)
{
        /* Numbers stay the same in every locale. */
        if (!setlocale(LC_CTYPE, "") && terminal_has_utf8())
                setlocale(LC_CTYPE, "C.UTF-8");

        SCREEN *terminal = newterm(NULL, stdout, stdin);
        if (!terminal || !tigetstr("cup")) {
                if (terminal) {
                        endwin();
                        delscreen(terminal);
                }
                error_hint(err, "Set TERM, or use 'pmuctl stat -a -A -I 1000'.");
                return error_set(err, ERROR_UNSUPPORTED, "cannot draw on a terminal of type '%s'",
                                 getenv("TERM") ?: "");
        }

        cbreak();
        noecho();
        keypad(stdscr, true);
        nodelay(stdscr, true);
        set_escdelay(50);
        curs_set(0);
        paint_init_styles();

        *ret = allocated(calloc(1, sizeof(**ret)));
        (*ret)->terminal = terminal;
        return 0;
}

void screen_free(struct screen *screen)
{
        endwin();
        delscreen(screen->terminal);
        free(screen);
}

static void paint_title(const struct feed *feed, const struct history *history)
{
        CLEANUP(free) char *target = describe_target(field(feed->config, target));
        attr_t trouble = STYLE_WARM | A_REVERSE;
        size_t n_cpus = cpuset_count(&history->cpus);
        char now[sizeof("12:00:00")];
        struct tm parts;

        if (feed->state == FEED_DOWN)
                paint_text(0, 0, trouble, "Reconnecting: %s", feed->problem.message);
        else if (feed->state == FEED_PAUSED)
                paint_text(0, 0, trouble, "Paused while another session needs the counters");
        else if (feed->state == FEED_SILENT)
                paint_text(0, 0, trouble, "No answer from pmud");
        if (feed->state != FEED_RUNNING)
                return;

        paint_text(0, 0, STYLE_HEADING, "pmuctl top: %s%s, every %g s", target,
                   n_cpus > 1 ? figure(" (%zu)", n_cpus).text : "",
                   (double)feed_interval_ns(feed) / NS_PER_S);
        strftime(now, sizeof(now), "%T", localtime_r(&(time_t){ time(NULL) }, &parts));
        if (getcury(stdscr) == 0 && getcurx(stdscr) + (int)sizeof(now) < COLS)
                paint_text(0, COLS - (int)strlen(now), A_NORMAL, "%s", now);
}

static void paint_totals(struct pane pane, const struct history *history, size_t selected)
{
        size_t n_lines = (size_t)pane.height - 1, first = selected - selected % n_lines;
        size_t n_measures = history->n_measures;
        int name_width = (int)strlen("TOTAL"), unit_width = 0;

        for (size_t i = 0; i < n_measures; i++) {
                name_width = MAX(name_width, (int)display_width(history->measures[i].name));
                unit_width = MAX(unit_width, (int)display_width(history->measures[i].unit));
        }
        if (n_lines < n_measures)
                name_width = MAX(name_width, (int)strlen("TOTAL 10/10"));
        name_width = MIN(name_width, MIN(MAX_NAME_WIDTH, MAX(COLS - VALUE_WIDTH - 1, 0)));
        unit_width = MIN(unit_width, MAX_UNIT_WIDTH);

        int now_x = name_width + 1, peak_x = now_x + VALUE_WIDTH + unit_width + 2;
        int history_x = peak_x + VALUE_WIDTH + 1;

        paint_within(pane.top, 0, name_width, STYLE_HEADING,
                     n_lines < n_measures ? figure("TOTAL %zu/%zu", selected + 1, n_measures).text
                                          : "TOTAL");
        paint_text(pane.top, now_x, STYLE_HEADING, "%*s", VALUE_WIDTH - 1, "NOW");
        if (peak_x + VALUE_WIDTH <= COLS)
                paint_text(pane.top, peak_x, STYLE_HEADING, "%*s", VALUE_WIDTH - 1, "PEAK");

        for (size_t i = first; i < MIN(first + n_lines, n_measures); i++) {
                const struct measure *measure = &history->measures[i];
                double peak = history_peak(history, i, ALL_CPUS, HISTORY_FRAMES);
                struct value now = history_value(history, i, ALL_CPUS, 0);
                int y = pane.top + 1 + (int)(i - first);

                paint_within(y, 0, name_width, i == selected ? A_REVERSE : A_NORMAL, measure->name);
                paint_value(y, now_x, A_BOLD, now);
                paint_within(y, now_x + VALUE_WIDTH, unit_width, A_NORMAL, measure->unit);
                paint_value(y, peak_x, A_NORMAL, (struct value){ (float)peak });
                if (isnan(peak))
                        paint_within(y, history_x, COLS, A_DIM, measure->remark);
                else
                        paint_history(y, history_x, history, i, ALL_CPUS, MAX(measure->full, peak));
        }
}

static void print_outsiders(FILE *out, const struct rpc_status *status)
{
        struct buffer names = { 0 };

        FIELD_FOREACH(outsider, status, outsiders)
                buffer_add_format(&names, "%s%s (pid %" PRIu64 ")", names.size > 0 ? ", " : "",
                                  field_text(outsider, name) ?: "", field_number(outsider, pid));

        CLEANUP(free) char *text = string_from_buffer(&names);
        if (text[0])
                print_line(out, "Counting outside pmud: %s", text);
}

/* Lines, each with its newline. Those that keep top waiting come first. */
static char *describe_holders(const struct rpc_status *status)
{
        static const char *const claims[] = { "exclusive", "shared", "background" };
        CLEANUP_JSON JSON_ARRAY(struct rpc_holder) all = array_new();
        char *text = NULL;
        size_t size;
        FILE *out = allocated(open_memstream(&text, &size));

        for (size_t i = 0; i < ARRAY_SIZE(claims); i++)
                FIELD_FOREACH(holder, status, running)
                        if (field_is(holder, claim, claims[i]))
                                json_append(all, json_ref(holder));
        FIELD_FOREACH(holder, status, queue)
                json_append(all, json_ref(holder));

        if (status && json_length(all) == 0)
                fputs("No other session holds counters.\n", out);
        holders_print(out, all);
        print_outsiders(out, status);
        fclose(out);
        return allocated(text);
}

/* They stand above the last line. Gives how many lines they took. */
static int paint_holders(const struct rpc_status *status, int max_lines)
{
        CLEANUP(free) char *text = describe_holders(status);
        char *rest = text;
        int n_lines = 0;

        for (const char *c = text; *c; c++)
                n_lines += *c == '\n';

        int n_shown = MIN(n_lines, max_lines), top = LINES - 1 - n_shown;
        for (int i = 0; i < n_shown; i++) {
                const char *line = strsep(&rest, "\n");
                bool titles = i == 0 && field_length(status, running) + field_length(status, queue);

                if (i == n_shown - 1 && n_shown < n_lines)
                        paint_text(top + i, 0, A_DIM, "and %d more: see 'pmuctl status'",
                                   n_lines - i);
                else
                        paint_within(top + i, 0, COLS, titles ? STYLE_HEADING : A_NORMAL, line);
        }
        return n_shown;
}

static void paint_footer(const struct screen *screen, const struct history *history)
{
        const struct measure *measure = &history->measures[screen->selected];

        if (history->n_measures > 0 &&
            history_value(history, screen->selected, ALL_CPUS, 0).inexact)
                paint_text(LINES - 1, 0, STYLE_WARM, "* %s is %s", measure->name, measure->remark);
        else if (history->with_cgroups)
                paint_text(LINES - 1, 0, A_DIM,
                           "q quit   arrows choose what to sort by   f functions   * not exact");
        else if (cpuset_count(&history->cpus) == 0)
                paint_text(LINES - 1, 0, A_DIM, "q quit   f functions   * not exact");
        else
                paint_text(
                        LINES - 1, 0, A_DIM,
                        "q quit   arrows choose   s %s   g grid/table   f functions   * not exact",
                        screen->cpus.sorted ? "unsort" : "sort");
}

static void paint_panes(struct screen *screen, const struct feed *feed,
                        const struct history *history, const struct hotspots *hotspots)
{
        int n_holder_lines = paint_holders(feed->status, LINES / 5);
        /* Less the title, the footer and an empty line before each pane. */
        int all_room = LINES - MAX(n_holder_lines, 2) - 5, room = all_room - all_room / 3;
        int n_cpus = (int)cpuset_count(&history->cpus);
        int table_lines = history->with_cgroups ? LINES : n_cpus + (n_cpus > 0);
        int for_cpus = table_lines <= room / 2 ? table_lines : room * 2 / 5;
        struct pane totals = { 2, MIN((int)history->n_measures + 1, room - for_cpus) };
        struct pane cpus = { totals.top + totals.height + 1,
                             MIN(room - totals.height, table_lines) };
        int below = cpus.top + cpus.height + (cpus.height > 0);

        hotspot_pane_paint((struct pane){ below, all_room + 4 - below }, hotspots);
        if (history->n_measures > 0)
                paint_totals(totals, history, screen->selected);
        else if (feed->state == FEED_RUNNING)
                paint_text(totals.top, 0, A_DIM, "Counting the first interval");
        if (history->with_cgroups)
                screen->page_lines = cgroup_pane_paint(&screen->cpus.first_line, cpus, history,
                                                       screen->selected);
        else if (n_cpus > 0)
                screen->page_lines = cpu_pane_paint(&screen->cpus, cpus, history, screen->selected);
        paint_footer(screen, history);
}

void screen_paint(struct screen *screen, const struct feed *feed, const struct history *history,
                  const struct hotspots *hotspots)
{
        if (screen->selected >= history->n_measures)
                screen->selected = 0;

        erase();
        paint_title(feed, history);
        if (screen->shows_only_hotspots)
                hotspot_pane_paint((struct pane){ 1, LINES - 1 }, hotspots);
        else if (LINES >= MIN_FULL_HEIGHT)
                paint_panes(screen, feed, history, hotspots);
        else if (LINES > 2 && history->n_measures > 0)
                paint_totals((struct pane){ 1, LINES - 1 }, history, screen->selected);
        refresh();
}

static void take_key(struct screen *screen, int key, size_t n_measures)
{
        struct cpu_pane *cpus = &screen->cpus;

        switch (key) {
        case KEY_DOWN:
        case KEY_RIGHT:
        case '\t':
                screen->selected = (screen->selected + 1) % n_measures;
                break;
        case KEY_UP:
        case KEY_LEFT:
                screen->selected = (screen->selected + n_measures - 1) % n_measures;
                break;
        case KEY_NPAGE:
        case ' ':
                cpus->first_line += screen->page_lines;
                break;
        case KEY_PPAGE:
                cpus->first_line -= screen->page_lines;
                break;
        case KEY_HOME:
        case KEY_END:
                cpus->first_line = key == KEY_HOME ? 0 : LIMIT_CPUS;
                break;
        case 's':
                *cpus = (struct cpu_pane){ .flipped = cpus->flipped, .sorted = !cpus->sorted };
                break;
        case 'g':
                *cpus = (struct cpu_pane){ .flipped = !cpus->flipped && !cpus->sorted };
                break;
        case 'f':
                screen->shows_only_hotspots = !screen->shows_only_hotspots;
                break;
        case KEY_REDRAW:
        case KEY_RESIZE:
                clearok(curscr, true);
                break;
        }
}

bool screen_take_keys(struct screen *screen, const struct history *history)
{
        for (int key; (key = getch()) != ERR;) {
                if (key == 'q' || key == 'Q')
                        return false;
                take_key(screen, key, MAX(history->n_measures, 1));
        }
        return true;
}
