/*
 * Decides who counts. It is pure logic, and keeps these promises whenever it is at rest:
 *
 * - The tickets that hold all fit together: nobody multiplexes, or runs beside, another against
 *   that one's claim.
 * - A ticket passes a waiter only if the waiter would fit beside it and all others who passed. So
 *   a waiter waits only for those that came before it.
 * - Background tickets never delay a foreground one, and hold whenever there is room.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/pmu/plan.h"

enum ticket_state {
        TICKET_OUT,
        TICKET_WAITING,
        TICKET_HOLDING,
        TICKET_PAUSED
};

struct ticket {
        enum claim claim;
        /* NULL for a task, which may run anywhere. */
        const struct cpuset *cpus;
        /* For a task: its process, then that one's ancestors. */
        const pid_t *lineage;
        size_t n_lineage;
        const struct demand *demands;
        size_t n_demands;
        /* Tickets with the same key, if not 0, use the same counters. */
        uint64_t share_key;

        /* The rest is the arbiter's. */
        enum ticket_state state;
        TAILQ_ENTRY(ticket) link;
        struct ticket *next_rival;
};

/* In order of arrival. Start it with TAILQ_INIT. */
TAILQ_HEAD(arbiter, ticket);

/* Of a ticket that is out: whether it would hold at once. */
bool arbiter_has_room(struct arbiter *arbiter, const struct ticket *ticket);
/* Whether other is one of the reasons that ticket cannot hold now. */
bool arbiter_is_blocked_by(struct arbiter *arbiter, const struct ticket *ticket,
                           const struct ticket *other);

/* After either of these, step until it is at rest. */
void arbiter_enter(struct arbiter *arbiter, struct ticket *ticket, enum ticket_state state);
void arbiter_leave(struct arbiter *arbiter, struct ticket *ticket);

/* Changes one ticket's state and returns that ticket, or NULL when at rest. */
struct ticket *arbiter_step(struct arbiter *arbiter);
