/* The marks that top's panes are made of. All are cut off at the edge of the screen. */
#pragma once

#include <curses.h>

#include "client/pmuctl/top/history.h"
#include "client/pmuctl/top/hotspots.h"

enum {
        /* As in "12.3k*", where the star is for a value that is not exact. */
        VALUE_WIDTH = 6,
};

#define STYLE_HEADING A_BOLD
#define STYLE_CHART COLOR_PAIR(1)
#define STYLE_WARM COLOR_PAIR(2)
#define STYLE_HOT (COLOR_PAIR(3) | A_BOLD)

/* A band of lines. */
struct pane {
        int top;
        int height;
};

void paint_init_styles(void);

/* Any text may go in: it is made printable. */
void paint_text(int y, int x, attr_t style, const char *format, ...) PRINTF_LIKE(4, 5);
/* The same, in at most so many columns. */
void paint_within(int y, int x, int width, attr_t style, const char *text);
void paint_value(int y, int x, attr_t style, struct value value);
/* A bar for each number, of which `full` would be a whole one. */
void paint_bars(int y, int x, attr_t style, const double *numbers, size_t n_numbers, double full);

/* How many frames fit between x and the edge. */
size_t paint_history_length(int x);
/* The newest is on the right. */
void paint_history(int y, int x, const struct history *history, size_t measure, int cpu,
                   double full);

/* cpu_pane.c: the CPUs: a row for each, or where they are too many a grid of one measure. */

/* Starts zeroed. Painting brings the first line back within bounds. */
struct cpu_pane {
        /* The other of the two forms than the one that suits the number of CPUs. */
        bool flipped;
        bool sorted;
        int first_line;
};

/* Gives how many lines a page has. */
int cpu_pane_paint(struct cpu_pane *cpus, struct pane pane, const struct history *history,
                   size_t selected);

/* cgroup_pane.c: with --per-cgroup, in place of the CPUs: the cgroups that ran, highest first. */

/* Brings the first line back within bounds. Gives how many lines a page has. */
int cgroup_pane_paint(int *first_line, struct pane pane, const struct history *history,
                      size_t selected);

/* hotspot_pane.c: the busiest processes, and beside them the busiest functions. */

void hotspot_pane_paint(struct pane pane, const struct hotspots *hotspots);
