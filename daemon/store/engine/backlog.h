/*
 * What is true but not in the file: writes that failed and wait for another try, and which sessions
 * are queued. Only the writer changes the writes, so it alone may walk them without the lock.
 */
#pragma once

#include <pthread.h>

#include "daemon/store/engine/write.h"

struct backlog {
        pthread_mutex_t lock;
        struct write_queue writes;
        _Atomic uint64_t bytes;
        uint64_t *queued;
        size_t n_queued;
};

void backlog_init(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);

/* Takes the write. */
void backlog_add(struct backlog *backlog, struct write *write);
/* These free what they drop. */
void backlog_drop(struct backlog *backlog, struct write *write);
void backlog_drop_session(struct backlog *backlog, uint64_t session);

int backlog_set_queued(struct backlog *backlog, uint64_t session, bool queued);
bool backlog_is_queued(struct backlog *backlog, uint64_t session);

/* A run with writes in the backlog. */
struct held_run {
        uint64_t session;
        uint32_t run;
        /* NULL if none of them has one. */
        struct result *result;
};

/*
 * A copy for a query to lay over the file. Taken before the query's snapshot, it leaves no write
 * out: one that has left the backlog by then is in the snapshot.
 */
struct overlay {
        struct held_run *runs;
        size_t n_runs;
        uint64_t *queued;
        size_t n_queued;
};

int overlay_take(struct overlay *overlay, struct backlog *backlog);
void overlay_clear(struct overlay *overlay);

struct held_run *overlay_find(const struct overlay *overlay, uint64_t session, uint32_t run);
/* These bring what was read from the file up to date. */
void overlay_record(const struct overlay *overlay, struct record *record);
void overlay_summary(const struct overlay *overlay, uint64_t session, struct run_summary *summary);
