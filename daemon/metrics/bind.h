/* From a metric's formulas, with the names in them, to one over events alone. */
#pragma once

#include "daemon/metrics/resolved.h"

/* Resolves one formula of the metric, and gives the modifiers to each event. It opens none. */
int formula_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                    const struct metric_ref *ref, size_t which, const char *modifiers,
                    struct error *err);

/*
 * Resolves the first formula that works, or with `tries` false the first whose names are known.
 * After an own metric's formulas comes that of the tables' metric of its name. Failing all, the
 * error is of the first that came closest.
 */
int metric_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                   const struct metric_ref *ref, const char *modifiers, bool tries,
                   struct error *err);
