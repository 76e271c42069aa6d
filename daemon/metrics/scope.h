/* What the names of metrics mean on one machine and for one target. Not for the event loop. */
#pragma once

#include "daemon/events/resolver.h"
#include "daemon/metrics/definitions.h"
#include "daemon/model/config.h"
#include "proto/limits.h"

enum {
        MAX_CONSTANTS = 16,
};

struct metric_scope {
        struct resolver resolver;
        struct definitions *definitions;
        /* NULL stands for all CPUs. */
        const struct target *target;
        /* Those that have been read, with a bit for each. */
        double constants[MAX_CONSTANTS];
        uint32_t known_constants;
};

struct metric_scope metric_scope_for(struct metric_library *library, const struct machine *machine,
                                     const struct target *target);
void metric_scope_clear(struct metric_scope *scope);
DEFINE_CLEAR(struct metric_scope, metric_scope_clear)

static inline bool scope_is_for_cpus(const struct metric_scope *scope)
{
        return !scope->target || scope->target->kind == TARGET_CPUS;
}

/* The value of "#name". NaN if this machine does not tell it. -ENOENT if there is no such. */
int scope_constant(struct metric_scope *scope, double *ret, const char *name);

/* One metric: pmud's or the administrator's own, or else one of the tables'. */
struct metric_ref {
        const struct definition *own;
        const struct table_metric *table;
        /* The type of core that one of the tables' is about, or NULL. */
        const struct pmu *pmu;
        /* It goes by "PMU/NAME/". */
        bool is_qualified;
};

const char *metric_ref_name(const struct metric_ref *ref, char name[static LIMIT_NAME_BYTES + 1]);
const char *metric_ref_unit(const struct metric_ref *ref);

/* Starts zeroed. */
struct metric_refs {
        struct metric_ref *items;
        size_t n_items;
        /* The name was a bundle's or a group's. */
        bool is_bundle;
};

void metric_refs_clear(struct metric_refs *refs);
DEFINE_CLEAR(struct metric_refs, metric_refs_clear)

/*
 * What a name stands for: an own metric or bundle, or else a metric of the tables for each type of
 * core that has it, or else a group of theirs. "PMU/NAME/" asks the tables alone, for one type.
 */
int scope_find(struct metric_scope *scope, struct metric_refs *ret, const char *name,
               struct error *err);

/* These need the tables loaded. The first is false for a metric that is not for this machine. */
bool scope_refer(struct metric_scope *scope, struct metric_ref *ret,
                 const struct table_metric *metric);
/* Takes the one for that type of core, which may be NULL, before any other. */
bool scope_find_in_tables(struct metric_scope *scope, struct metric_ref *ret, const char *name,
                          const struct pmu *pmu);

/* Steps through names that ';' separates. NULL after the last. */
const char *name_list_next(const char **list, char name[static LIMIT_NAME_BYTES + 1]);
bool name_list_has(const char *list, const char *name);
