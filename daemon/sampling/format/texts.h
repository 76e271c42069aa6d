/* Keeps one copy of each distinct text, so that equal texts are equal pointers. */
#pragma once

#include "daemon/base/table.h"

/* Starts zeroed. A failure sticks, so that a caller checks once. */
struct texts {
        struct table table;
        size_t n_bytes;
        bool failed;
};

void texts_clear(struct texts *texts);
/* The copy lasts until they are cleared. NULL for NULL, and "" after a failure. */
const char *texts_intern(struct texts *texts, const char *text);
