/* What connections share, so that none can take it from the others: the loop's time, and memory. */
#pragma once

#include <sys/queue.h>

#include "proto/util.h"

struct event_base;

/* Embedded in a connection. Set uid, and zero the rest. */
struct seat {
        uid_t uid;
        bool is_due;
        /* What counts against the pool. 0 while it holds no more than anybody may. */
        size_t charged_bytes;
        TAILQ_ENTRY(seat) due_link;
        TAILQ_ENTRY(seat) charged_link;
};

struct pool_hooks {
        /* Does a little work, and wakes the seat again if there is more. It may leave the pool. */
        void (*take_turn)(struct seat *seat);
        /* It is no longer charged, and must give its memory back by the end of its next turn. */
        void (*evict)(struct seat *seat);
};

enum {
        POOL_FREE_BYTES = 16 << 10,
        POOL_SHARED_BYTES = 24 << 20,
};

struct pool;

int pool_new(struct pool **ret, struct event_base *loop, const struct pool_hooks *hooks);
/* Every seat must have left. */
void pool_free(struct pool *pool);
void pool_leave(struct pool *pool, struct seat *seat);

/* Gives it a turn soon: never within this call, and mostly before the loop next sleeps. */
void pool_wake(struct pool *pool, struct seat *seat);

/* Says what a seat holds now. Past the limit this evicts, maybe that very seat. */
void pool_charge(struct pool *pool, struct seat *seat, size_t bytes);
/* Whether seats should make do with what anybody may hold. */
bool pool_is_tight(const struct pool *pool);
