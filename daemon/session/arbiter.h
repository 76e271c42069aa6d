/*
 * Decides who counts. It is pure logic, and keeps these promises whenever it is at rest:
 *
 * - The reservations that hold all fit together: nobody multiplexes, or runs beside, another
 * against that one's claim.
 * - A reservation passes a waiter only if the waiter would fit beside it and all others who passed.
 * So a waiter waits only for those that came before it.
 * - Background reservations never delay a foreground one, and hold whenever there is room.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/plan/plan.h"

enum reservation_state {
        RESERVATION_OUT,
        RESERVATION_WAITING,
        RESERVATION_HOLDING,
        RESERVATION_PAUSED
};

struct reservation {
        enum claim claim;
        /* NULL for a task, which may run anywhere. */
        const struct cpuset *cpus;
        /* For a task: its process, then that one's ancestors. */
        const pid_t *lineage;
        size_t n_lineage;
        const struct demand *demands;
        size_t n_demands;
        /* Reservations with the same key, if not 0, use the same counters. */
        uint64_t share_key;
        /* For its owner: it is that of a run's profile, not of its counts. */
        bool is_profile;

        /* The rest is the arbiter's. */
        enum reservation_state state;
        TAILQ_ENTRY(reservation) link;
        struct reservation *next_rival;
};

/* In order of arrival. Start it with TAILQ_INIT. */
TAILQ_HEAD(arbiter, reservation);

/* Of a reservation that is out: whether it would hold at once. */
bool arbiter_has_room(struct arbiter *arbiter, const struct reservation *reservation);
/* Whether other is one of the reasons that reservation cannot hold now. */
bool arbiter_is_blocked_by(struct arbiter *arbiter, const struct reservation *reservation,
                           const struct reservation *other);

/* After either of these, step until it is at rest. */
void arbiter_enter(struct arbiter *arbiter, struct reservation *reservation,
                   enum reservation_state state);
void arbiter_leave(struct arbiter *arbiter, struct reservation *reservation);

/* Changes one reservation's state and returns that reservation, or NULL when at rest. */
struct reservation *arbiter_step(struct arbiter *arbiter);
