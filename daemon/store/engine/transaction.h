/* Commits many writes at once, so that one that is refused takes no other with it. */
#pragma once

#include "daemon/store/engine/write.h"

/* A row of the owners table. */
struct owner {
        uid_t uid;
        uint64_t n_sessions;
        uint64_t bytes;
};

struct usage {
        struct owner *owners;
        size_t n_owners;
};

/* Replaces what usage held. */
void usage_read(struct usage *usage, struct db *db);

/*
 * Applies the writes from first up to end, which may be NULL. Those that are refused are marked,
 * and their reply says why. Fails only on a fault, and then nothing has changed. Without any write
 * it tests whether writing works.
 */
int transaction_commit(struct db *db, struct write *first, const struct write *end,
                       struct usage *usage, struct error *err);
