/* What moved in a span of a run, and who moved it. The rules of store.h hold here too. */
#pragma once

#include "daemon/spikes/causes.h"
#include "daemon/store/store.h"

enum {
        EXPLAIN_MAX_SPANS = 3
};

struct explain_query {
        enum {
                EXPLAIN_UNUSUAL,
                EXPLAIN_SPAN,
                /* The spike at the span's beginning, or one near that, or else the next minute. */
                EXPLAIN_MOMENT,
        } kind;
        struct span span;
};

struct explained_span {
        /* SIDE_BEFORE is empty if the run has nothing earlier. */
        struct span sides[N_SIDES];
        /* The part of SIDE_DURING whose samples are stored. */
        double sampled_share;
        /* By event. The causes are those of the events that have moved. */
        struct movement movements[LIMIT_EVENTS];
        struct causes causes;
};

struct explanation {
        struct result *result;
        /* The event whose rates are the time that was sampled outside the idle task, or SIZE_MAX.
         */
        size_t busy_event;
        /* For EXPLAIN_UNUSUAL. */
        struct span searched;
        struct explained_span spans[EXPLAIN_MAX_SPANS];
        size_t n_spans;
};

/* Gives a struct explanation. */
int store_explain(struct store *store, struct viewer viewer, const struct session_ref *ref,
                  const struct explain_query *query, store_answered *done, void *context);
