/* The lines of counts that perf stat 6.1 writes, as text, separated values or JSON. */
#pragma once

#include "client/pmuctl/perf_stat/table.h"

enum perf_format {
        /* pmuctl's own tables instead. */
        PERF_NONE,
        PERF_TEXT,
        PERF_CSV,
        PERF_JSON,
};

struct perf_layout {
        enum perf_format format;
        const char *separator;
        /* As the protocol's `per`, or "thread". NULL for the whole target. */
        const char *per;
        const char *cgroup;
        bool with_noise;
        bool with_metrics;
        /* The first event is there only because a session needs one. */
        bool hides_first;
};

/* time is NULL, or what stands first on each line: an interval's end, or "summary". */
void perf_lines_print(FILE *out, const struct perf_layout *layout, const struct perf_table *table,
                      const char *time);
/* What stands above the intervals in the text. */
void perf_lines_print_header(FILE *out, const struct perf_layout *layout);
