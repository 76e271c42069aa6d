/* From metrics' names to a session's events and formulas. None of it is for the event loop. */
#pragma once

#include "daemon/metrics/scope.h"
#include "daemon/plan/plan.h"

/* Adds the config's metrics, and the events that they need, to a plan that is not yet arranged. */
int metrics_expand(struct plan *plan, struct metric_library *library, const struct machine *machine,
                   const struct config *config, struct error *err);

/* Looks up one entry of a config's `metrics`, such as "cache:u". The modifiers point into it. */
int metric_request_find(struct metric_refs *ret, const char **ret_modifiers,
                        struct metric_scope *scope, const char *text, struct error *err);
