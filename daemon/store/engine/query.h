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

struct query_kind {
        /*
         * Runs on a reader's thread, in one snapshot, and fails through the connection. One that
         * can take long calls db_yield() now and then.
         */
        void (*run)(struct query *query, struct db *db, const struct overlay *overlay);
        /* Then these run on the loop. err is NULL on success. */
        void (*answer)(struct query *query, const struct error *err);
        void (*free)(struct query *query);
        /* It has the reader that no long query can hold up. */
        bool quick;
};

struct query {
        const struct query_kind *kind;

        /* The rest is the store's. */
        struct store *store;
        struct reader *reader;
        struct lookup lookup;
        struct job job;
        struct error error;
};

/* These take the query, even if they fail. */
int store_query(struct store *store, struct viewer viewer, struct query *query);
int store_query_session(struct store *store, struct viewer viewer, const struct session_ref *ref,
                        struct query *query);
