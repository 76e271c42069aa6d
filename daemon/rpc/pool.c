#include "daemon/rpc/pool.h"

#include <event2/event.h>

/* How long turns may keep the loop from its timers. */
#define SLICE_NS NS_PER_MS

TAILQ_HEAD(member_list, pool_member);

struct pool {
        const struct pool_hooks *hooks;
        struct event *work;
        bool is_working;
        struct member_list due;
        /* In the order in which they came to be charged. */
        struct member_list charged;
        size_t charged_bytes;
};

DEFINE_CLEANUP(struct pool, pool_free)

static void leave_queue(struct pool *pool, struct pool_member *member)
{
        if (member->is_due)
                TAILQ_REMOVE(&pool->due, member, due_link);
        member->is_due = false;
}

static void on_work(int fd, short what, void *context)
{
        struct pool *pool = context;
        uint64_t deadline_ns = monotonic_ns() + SLICE_NS;

        pool->is_working = true;
        for (struct pool_member *member; (member = TAILQ_FIRST(&pool->due));) {
                leave_queue(pool, member);
                pool->hooks->take_turn(member);

                if (!TAILQ_EMPTY(&pool->due) && monotonic_ns() > deadline_ns) {
                        /* Unlike event_active(), a timeout lets the loop poll first. */
                        event_add(pool->work, &(struct timeval){ 0 });
                        break;
                }
        }
        pool->is_working = false;
}

int pool_new(struct pool **ret, struct event_base *loop, const struct pool_hooks *hooks)
{
        CLEANUP(pool_free) struct pool *pool = calloc(1, sizeof(*pool));
        if (!pool)
                return -ENOMEM;

        pool->hooks = hooks;
        TAILQ_INIT(&pool->due);
        TAILQ_INIT(&pool->charged);
        pool->work = evtimer_new(loop, on_work, pool);
        if (!pool->work)
                return -ENOMEM;

        *ret = steal(pool);
        return 0;
}

void pool_free(struct pool *pool)
{
        if (pool && pool->work)
                event_free(pool->work);
        free(pool);
}

void pool_wake(struct pool *pool, struct pool_member *member)
{
        if (member->is_due)
                return;

        if (TAILQ_EMPTY(&pool->due) && !pool->is_working)
                event_active(pool->work, EV_TIMEOUT, 0);
        TAILQ_INSERT_TAIL(&pool->due, member, due_link);
        member->is_due = true;
}

static void set_charge(struct pool *pool, struct pool_member *member, size_t bytes)
{
        if (member->charged_bytes == 0 && bytes > 0)
                TAILQ_INSERT_TAIL(&pool->charged, member, charged_link);
        else if (member->charged_bytes > 0 && bytes == 0)
                TAILQ_REMOVE(&pool->charged, member, charged_link);

        pool->charged_bytes = pool->charged_bytes - member->charged_bytes + bytes;
        member->charged_bytes = bytes;
}

void pool_leave(struct pool *pool, struct pool_member *member)
{
        leave_queue(pool, member);
        set_charge(pool, member, 0);
}

/*
 * The longest-charged member of the uid that holds the most. A client that reads its answers is
 * never charged for long, and what one user holds does not cost another a connection.
 */
static struct pool_member *choose_victim(struct pool *pool)
{
        struct usage {
                struct pool_member *oldest;
                size_t bytes;
        } by_uid[64] = { 0 };
        struct usage *largest = by_uid;
        size_t n_uids = 0;
        struct pool_member *member;

        TAILQ_FOREACH(member, &pool->charged, charged_link) {
                size_t i = 0;

                while (i < n_uids && by_uid[i].oldest->uid != member->uid)
                        i++;
                if (i == ARRAY_SIZE(by_uid))
                        continue;
                if (i == n_uids)
                        by_uid[n_uids++].oldest = member;

                by_uid[i].bytes += member->charged_bytes;
                if (by_uid[i].bytes > largest->bytes)
                        largest = &by_uid[i];
        }
        return largest->oldest;
}

void pool_charge(struct pool *pool, struct pool_member *member, size_t bytes)
{
        /* A reply has a limit of its own. It must get through, even if it is larger than this. */
        set_charge(pool, member, bytes > POOL_FREE_BYTES ? MIN(bytes, POOL_SHARED_BYTES / 2) : 0);

        while (pool->charged_bytes > POOL_SHARED_BYTES) {
                struct pool_member *victim = choose_victim(pool);

                set_charge(pool, victim, 0);
                pool->hooks->evict(victim);

                /* It goes first, or the others would take a whole round of memory meanwhile. */
                pool_wake(pool, victim);
                TAILQ_REMOVE(&pool->due, victim, due_link);
                TAILQ_INSERT_HEAD(&pool->due, victim, due_link);
        }
}

bool pool_is_tight(const struct pool *pool)
{
        return pool->charged_bytes > POOL_SHARED_BYTES / 3;
}
