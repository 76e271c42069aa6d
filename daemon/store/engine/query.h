/*
 * A kind of query: embed struct query in a struct of your own, describe it with a query_kind, and
 * give it to store_query().
 */
#pragma once

#include "daemon/store/engine/backlog.h"

/* Who asks, and about which session: a session_ref that owns its name. */
struct lookup {
        struct viewer viewer;
        uint64_t id;
        char *name;
        uint32_t run;
};

struct query;

/* Each has readers of its own, so that a query never waits behind a longer kind. */
enum query_length {
        /* It may read all of a run's samples. */
        QUERY_LONG,
        /* A page of sessions or intervals. */
        QUERY_SHORT,
        /* One session. Calls act on the answer, so it keeps its order and is never cancelled. */
        QUERY_LOAD,
        N_QUERY_LENGTHS
};

struct query_kind {
        /*
         * Runs on a reader's thread, in one snapshot, and fails through the connection. One that
         * can take long calls db_yield() now and then.
         */
        void (*run)(struct query *query, struct db *db, const struct overlay *overlay);
        /* Then these run on the loop. err is NULL on success. */
        void (*answer)(struct query *query, const struct error *err);
        void (*free)(struct query *query);
        enum query_length length;
};

struct query {
        const struct query_kind *kind;
        /* What the callback will get, for the viewer's writer. May be NULL. */
        const void *page;

        /* The rest is the store's. */
        struct store *store;
        struct reader *reader;
        struct lookup lookup;
        struct job job;
        struct error error;
        atomic_bool cancelled;
        LIST_ENTRY(query) link;
};

/* These take the query, even if they fail. */
int store_query(struct store *store, struct viewer viewer, struct query *query);
int store_query_session(struct store *store, struct viewer viewer, const struct session_ref *ref,
                        struct query *query);
