/* From metrics' names to a session's events and formulas. None of it is for the event loop. */
#pragma once

#include "daemon/metrics/library.h"
#include "daemon/plan/plan.h"

/* Adds the config's metrics, and the events that they need, to a plan that is not yet arranged. */
int metrics_expand(struct plan *plan, struct metric_library *library, const struct machine *machine,
                   const struct config *config, struct error *err);

struct metric_trial {
        /* The formula that would be used, or else the first. NULL for a bundle. */
        const char *formula;
        /* Empty if it works here. A bundle does if one of its metrics does. */
        char reason[sizeof(((struct error *)0)->message)];
        bool restricted;
};

/* Finds out whether an operator could have it here, for some kind of target. */
int metric_try(struct metric_trial *ret, const struct definitions *definitions,
               const struct definition *definition, const struct machine *machine,
               struct error *err);
