/* What the writer has found, for any thread to read. */
#pragma once

#include <pthread.h>

#include "daemon/store/engine/transaction.h"

struct health {
        pthread_mutex_t lock;
        /* Why writing fails. Zeroed while it works. */
        struct error problem;
        /* The problem is there to stay, and nothing more is written. */
        bool corrupt;
        struct usage usage;
};

void health_init(struct health *health);
void health_clear(struct health *health);

/* err NULL: writing works. Logs each change. */
void health_set_problem(struct health *health, const struct error *err, bool corrupt);
/* If so, err says how. */
bool health_is_corrupt(struct health *health, struct error *err);

/* Swaps, so that the caller gets the old array to fill next time. */
void health_set_usage(struct health *health, struct usage *usage);

/* Fills in problem and n_sessions. */
void health_read(struct health *health, struct store_health *ret);
uint64_t health_bytes_of(struct health *health, uid_t uid);
