/*
 * A kind of write: begin a struct of your own with a struct write, describe it with a write_kind,
 * and give it to store_write(). From then on it is the writer thread's.
 */
#pragma once

#include "daemon/base/worker.h"
#include "daemon/store/engine/db.h"
#include "daemon/store/store.h"

struct write;

struct write_kind {
        /* Runs inside a transaction, perhaps many times, so it must leave the write usable. */
        void (*apply)(struct write *write, struct db *db);
        /* Frees what the rest of the struct holds. May be NULL. */
        void (*clear)(struct write *write);

        /*
         * A kind that has size is retried: after a fault it waits in the backlog, where this many
         * bytes are charged to it. Any other is dropped. The next three are optional.
         */
        size_t (*size)(const struct write *write);
        /* Makes it as small as can be, on its way into the backlog. */
        void (*shrink)(struct write *write);
        /* Takes over the work of the last write of its kind and run. False if it cannot. */
        bool (*absorb)(struct write *write, struct write *older);
        /* What loads should show in place of the run's stored result. */
        const struct result *(*result)(const struct write *write);

        /* It makes room, and its session's backlog needless. On a full disk it goes first. */
        bool deletes;
};

struct write {
        const struct write_kind *kind;
        uint64_t session;
        uint32_t run;
        /* Sync to disk before the callback. */
        bool durable;

        /* The rest is the writer's. */
        struct reply *reply;
        bool refused;
        size_t held_bytes;
        TAILQ_ENTRY(write) link;
};

TAILQ_HEAD(write_queue, write);

/* A write's callback, which goes back to the loop by itself. */
struct reply {
        struct job job;
        struct store *store;
        store_written *done;
        void *context;
        struct error error;
};

/* Takes a copy of a struct of that size, or clears it if that fails. */
int store_write(struct store *store, struct write *model, size_t size, store_written *done,
                void *context);

static inline void write_free(struct write *write)
{
        if (write->kind->clear)
                write->kind->clear(write);
        free(write);
}

static inline size_t write_size(const struct write *write)
{
        return write->kind->size ? write->kind->size(write) : 0;
}
