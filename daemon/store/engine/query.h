/*
 * A kind of query: begin a struct of your own with a struct query, describe it with a query_kind,
 * and give it to store_query().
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
        /* Frees what the rest of the struct holds, on the loop. */
        void (*clear)(struct query *query);
        /* See QUERY_STRUCT. */
        size_t struct_size;
        size_t page_offset;
        enum query_length length;
        /* If set, it runs in place of the query's callback. */
        void (*answer)(struct query *query, const struct error *err);
};

/* For a struct whose member `page` is what the callback and the viewer's writer get. */
#define QUERY_STRUCT(type) sizeof(struct type), offsetof(struct type, page)

struct query {
        const struct query_kind *kind;
        store_answered *done;
        void *context;

        /* The rest is the store's. */
        struct store *store;
        struct lookup lookup;
        struct job job;
        struct error error;
        atomic_bool cancelled;
        LIST_ENTRY(query) link;
};

/* Takes a copy of the whole struct, or clears it if that fails. ref may be NULL. */
int store_query(struct store *store, struct viewer viewer, const struct session_ref *ref,
                struct query *model);
