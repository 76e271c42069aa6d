/* One line on stderr that says how far long work has come. It shows only on a terminal. */
#pragma once

#include "proto/util.h"

/* Starts zeroed. */
struct progress {
        uint64_t due_ns;
        bool shown;
};

/* Cheap to call often. Work that is over within a moment shows nothing. */
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);

/* Wipes the line, as is needed before anything else is printed. */
void progress_clear(struct progress *progress);
DEFINE_CLEAR(struct progress, progress_clear)
