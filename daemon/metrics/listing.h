/* The metrics and bundles that can be asked for here. It tries them, so it is not for the event
 * loop. */
#pragma once

#include "daemon/events/catalog.h"
#include "daemon/metrics/scope.h"

/* It lasts only for the visit. Any text but the name may be NULL. */
struct metric_entry {
        const char *name;
        const char *description;
        const char *unit;
        /* The formula that would be used, or else the first. */
        const char *formula;
        const char *threshold;
        /* Separated by ';': the tables' groups that it is in, and the events that locate it. */
        const char *groups;
        const char *sample_with;
        /* Its place in the top-down tree, from 1. 0: it has none. */
        unsigned level;
        const char *parent;
        bool is_auto;
        /* NULL for a metric. */
        const struct metric_refs *members;
        /* NULL if an operator can have it here, for some target. A bundle is as good as its best.
         */
        const char *reason;
        bool restricted;
};

typedef void metric_visitor(const struct metric_entry *entry, void *context);

struct metric_listing {
        struct metric_scope *scope;
        const struct catalog_query *query;
        metric_visitor *visit;
        void *context;
        struct error *err;
};

int listing_walk_metrics(const struct metric_listing *listing);
int listing_walk_bundles(const struct metric_listing *listing);
/* The top-down tree down to that level, whatever the query. Parents come before their children. */
int listing_walk_topdown(const struct metric_listing *listing, unsigned max_level);
