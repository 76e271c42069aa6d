/* A number of descriptors that counters may take. Any thread may draw on it. */
#pragma once

#include <stdatomic.h>

#include "proto/error.h"

struct budget {
        atomic_size_t used;
        /* 0: no limit. */
        atomic_size_t limit;
        /* Where the limit is set, for the error. */
        const char *setting;
        /* One that is drawn on as well, or NULL. */
        struct budget *parent;
};

int budget_draw(struct budget *first, size_t n, struct error *err);
/* From this budget up to, and without, until, which may be NULL. */
void budget_refund(struct budget *budget, const struct budget *until, size_t n);
