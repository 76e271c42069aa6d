/* The call graph that `perf report --stdio` draws below a row. */
#pragma once

#include "client/pmuctl/perf/tally.h"

struct graph_layout {
        /* Branches with a smaller share of the event are left out. */
        double min_percent;
        /* The row begins with its function, so the graph does not. */
        bool omits_first;
};

void graph_print(FILE *out, const struct tally *tally, const struct tally_row *row,
                 const struct graph_layout *layout);
