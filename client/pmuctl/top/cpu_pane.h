/* The CPUs: a row for each, or where they are too many a grid of one measure. */
#pragma once

#include "client/pmuctl/top/paint.h"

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
