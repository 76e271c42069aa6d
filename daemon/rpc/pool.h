/* What connections share, so that none can take it from the others: the loop's time, and memory. */
#pragma once

#include <sys/queue.h>

#include "proto/util.h"

struct event_base;

/* Embedded in a connection. Set uid, and zero the rest. */
struct pool_member {
        uid_t uid;
        bool is_due;
        /* What counts against the pool. 0 while it holds no more than anybody may. */
        size_t charged_bytes;
        TAILQ_ENTRY(pool_member) due_link;
        TAILQ_ENTRY(pool_member) charged_link;
};

struct pool_hooks {
        /* Does a little work, and wakes the member again if there is more. It may leave the pool.
         */
        void (*take_turn)(struct pool_member *member);
        /* It is no longer charged, and must give its memory back by the end of its next turn. */
        void (*evict)(struct pool_member *member);
};

enum {
        POOL_FREE_BYTES = 16 << 10,
        POOL_SHARED_BYTES = 24 << 20,
};

struct pool;

int pool_new(struct pool **ret, struct event_base *loop, const struct pool_hooks *hooks);
/* Every member must have left. */
void pool_free(struct pool *pool);
void pool_leave(struct pool *pool, struct pool_member *member);

/* Gives it a turn soon: never within this call, and mostly before the loop next sleeps. */
void pool_wake(struct pool *pool, struct pool_member *member);

/* Says what a member holds now. Past the limit this evicts, maybe that very member. */
void pool_charge(struct pool *pool, struct pool_member *member, size_t bytes);
/* Whether members should make do with what anybody may hold. */
bool pool_is_tight(const struct pool *pool);
