/* All that changes the file, and what to do when that fails. For one thread at a time. */
#pragma once

#include "daemon/store/engine/backlog.h"
#include "daemon/store/engine/file.h"
#include "daemon/store/engine/health.h"
#include "daemon/store/engine/pruner.h"

/* What the store's threads share. It outlives them. */
struct shared {
        struct file file;
        struct backlog backlog;
        struct health health;
        /* Only the committer uses it. */
        struct pruner pruner;
        /* Writes and queries both use it, so that a query never answers before an earlier write. */
        struct mailbox *mailbox;
};

struct committer;

/* Takes the connection. A file that is locked or read-only is no error, but shows in the health. */
int committer_new(struct committer **ret, struct shared *shared, struct db *db, struct error *err);
/* Gives the backlog a last try. */
void committer_free(struct committer *committer);

void committer_set_retention(struct committer *committer, const struct retention *retention);
bool committer_is_failing(const struct committer *committer);
/* When to call the next two even without writes, by the monotonic clock, or NEVER. */
uint64_t committer_due_ns(const struct committer *committer);

/* Takes the writes, gives them their first try, and posts their replies. */
void committer_write(struct committer *committer, struct write_queue *writes);
/* Sees to the log and to retention, which no caller should wait for. */
void committer_keep_house(struct committer *committer);
