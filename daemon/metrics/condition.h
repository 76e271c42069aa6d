/* A formula over the events and metrics that a run has already, by their names in its result. */
#pragma once

#include "daemon/metrics/value.h"
#include "daemon/plan/plan.h"

/* Starts zeroed. */
struct condition {
        char *bound;
        struct formula formula;
};

/* Replaces what it was bound to. If that fails, it is bound to nothing. */
int condition_bind(struct condition *condition, const char *text, const struct result *layout,
                   struct error *err);
void condition_clear(struct condition *condition);
DEFINE_CLEAR(struct condition, condition_clear)

/* Whether it could be bound to a run of that plan. */
int condition_check(const char *text, const struct plan *plan, struct error *err);

enum truth {
        TRUTH_FALSE,
        TRUTH_TRUE,
        /* One of its counts is unknown or partial, or a divisor is 0. */
        TRUTH_UNKNOWN,
};

enum truth condition_evaluate(struct condition *condition, const struct interval_counts *interval);
