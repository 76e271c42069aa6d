/*
 * New writes are committed together, but only after the backlog: nothing overtakes a write that
 * failed. The exception is a delete on a full disk, which may be the only way to make room.
 */
#include "daemon/store/engine/committer.h"

#include "daemon/base/log.h"
#include "daemon/store/engine/space.h"

#define RETRY_NS NS_PER_S
/* How often plain updates have retention looked at. */
#define PRUNE_NS NS_PER_S

enum {
        /* The backlog goes in pieces, so that a little room is of some use. */
        BATCH_BYTES = 256 << 10,
        /* Queries wait behind a try, so a lock that has outlasted one full wait gets no more. */
        RETRY_LOCK_WAIT_MS = 50,
};

struct committer {
        struct shared *shared;
        struct db *db;
        struct space space;
        struct usage usage;

        /* Why the last transaction failed. */
        struct error fault;
        bool disk_full;
        /* NEVER while writing works, and once the file is found corrupt. */
        uint64_t retry_at_ns;
        uint64_t prune_at_ns;
        uint64_t pruned_at_ns;
};

DEFINE_CLEANUP(struct committer, committer_free)

static bool is_corrupt(struct committer *committer)
{
        return health_is_corrupt(&committer->shared->health, &committer->fault);
}

static void report(struct committer *committer, bool works)
{
        health_set_problem(&committer->shared->health, works ? NULL : &committer->fault, false);
        committer->retry_at_ns = works || is_corrupt(committer) ? NEVER : monotonic_ns() + RETRY_NS;
}

/* Takes note of how a transaction ended. */
static int conclude(struct committer *committer, int r)
{
        committer->disk_full = committer->db->code == SQLITE_FULL;
        if (r == 0)
                health_set_usage(&committer->shared->health, &committer->usage);
        else if (db_is_corrupt(committer->db))
                health_set_problem(&committer->shared->health, &committer->fault, true);
        return r;
}

static int get_ready(struct committer *committer)
{
        const struct file *file = &committer->shared->file;

        committer->disk_full = false;
        if (is_corrupt(committer))
                return -EIO;

        if (!committer->db || committer->db->read_only) {
                db_free(steal(committer->db));
                file_fix_modes(file);
                int r = db_open(&committer->db, file->path, &committer->fault);
                if (r < 0)
                        return r;
                space_watch(&committer->space, committer->db);
        }
        return space_check_log(&committer->space, committer->db, &committer->fault);
}

static int commit_once(struct committer *committer, struct write *first, const struct write *end)
{
        sqlite3_busy_timeout(committer->db->handle, committer_is_failing(committer)
                                                            ? RETRY_LOCK_WAIT_MS
                                                            : DB_LOCK_WAIT_MS);
        return conclude(committer, transaction_commit(committer->db, first, end, &committer->usage,
                                                      &committer->fault));
}

static int commit(struct committer *committer, struct write *first, const struct write *end)
{
        int r = commit_once(committer, first, end);
        if (!committer->disk_full)
                return r;

        /* The log may be what fills the disk. */
        space_empty_log(&committer->space, committer->db);
        return commit_once(committer, first, end);
}

static int commit_backlog(struct committer *committer)
{
        struct backlog *backlog = &committer->shared->backlog;
        struct write *first;

        while ((first = TAILQ_FIRST(&backlog->writes))) {
                struct write *end = first;

                for (size_t bytes = 0; end && bytes < BATCH_BYTES; end = TAILQ_NEXT(end, link))
                        bytes += end->held_bytes;

                int r = commit(committer, first, end);
                if (r < 0)
                        return r;
                while ((first = TAILQ_FIRST(&backlog->writes)) != end)
                        backlog_drop(backlog, first);
                space_tend_log(&committer->space, committer->db);
        }
        return 0;
}

static int commit_all(struct committer *committer, struct write_queue *writes)
{
        bool has_backlog = !TAILQ_EMPTY(&committer->shared->backlog.writes);
        bool only_a_test = !has_backlog && TAILQ_EMPTY(writes);

        /* The one page of a test might fit where no real write does. */
        if (only_a_test && committer->disk_full && space_is_short(&committer->space))
                return -ENOSPC;

        int r = get_ready(committer);
        if (r < 0)
                return r;
        r = commit_backlog(committer);
        if (r < 0 || (has_backlog && TAILQ_EMPTY(writes)))
                return r;
        return commit(committer, TAILQ_FIRST(writes), NULL);
}

static void open_reserve(struct committer *committer)
{
        space_release(&committer->space);
        space_empty_log(&committer->space, committer->db);
}

/* The disk still counts as full: the reserve's room is not for other writes. */
static void close_reserve(struct committer *committer)
{
        space_empty_log(&committer->space, committer->db);
        space_reserve(&committer->space);
        committer->disk_full = true;
}

static bool delete_on_full_disk(struct committer *committer, struct write *write)
{
        if (!write->kind->deletes || !committer->disk_full)
                return false;

        open_reserve(committer);
        int r = commit_once(committer, write, TAILQ_NEXT(write, link));
        close_reserve(committer);
        return r == 0;
}

/* Ends a write's first try. */
static void settle(struct committer *committer, struct write *write, bool committed)
{
        struct shared *shared = committer->shared;
        struct reply *reply = steal(write->reply);
        bool failed = !committed && !write->refused;

        if (write->durable)
                committer->prune_at_ns = 0;
        if (committed && write->kind->deletes)
                backlog_drop_session(&shared->backlog, write->session);

        if (failed && write->kind->size)
                backlog_add(&shared->backlog, write);
        else
                write_free(write);

        if (!reply)
                return;
        if (failed)
                reply->error = committer->fault;
        mailbox_post(shared->mailbox, &reply->job);
}

/* During a fault, a write that can wait and that nobody waits for is left to the timer. */
static bool is_worth_a_try(const struct committer *committer, const struct write_queue *writes)
{
        const struct write *write;

        if (!committer_is_failing(committer))
                return !TAILQ_EMPTY(writes);
        TAILQ_FOREACH(write, writes, link)
                if (write->reply || !write->kind->size)
                        return true;
        return monotonic_ns() >= committer->retry_at_ns;
}

void committer_write(struct committer *committer, struct write_queue *writes)
{
        bool committed = false;

        if (is_worth_a_try(committer, writes)) {
                committed = commit_all(committer, writes) == 0;
                report(committer, committed);
        }
        TAILQ_FOREACH_SAFE(write, writes, link)
                settle(committer, write, committed || delete_on_full_disk(committer, write));
}

static int prune_once(struct committer *committer, uint64_t *wait_ns)
{
        struct pruner *pruner = &committer->shared->pruner;
        struct db *db = committer->db;

        db_run(db, "BEGIN");
        *wait_ns = pruner->step(pruner, db, &committer->shared->backlog,
                                space_log_bytes(&committer->space));
        usage_read(&committer->usage, db);
        return conclude(committer, db_end(db, &committer->fault));
}

static void prune(struct committer *committer)
{
        struct error fault = committer->fault;
        bool was_full = committer->disk_full;
        uint64_t wait_ns;

        int r = prune_once(committer, &wait_ns);
        if (committer->disk_full) {
                open_reserve(committer);
                r = prune_once(committer, &wait_ns);
                close_reserve(committer);
        }
        committer->fault = fault;
        committer->disk_full = was_full;

        if (r < 0) {
                wait_ns = RETRY_NS;
        } else if (wait_ns > 0 && committer->shared->pruner.has_freed) {
                committer->shared->pruner.has_freed = false;
                space_empty_log(&committer->space, committer->db);
        }
        if (wait_ns > 0)
                space_reserve(&committer->space);

        committer->pruned_at_ns = monotonic_ns();
        committer->prune_at_ns = add_saturating(committer->pruned_at_ns, wait_ns);
}

void committer_keep_house(struct committer *committer)
{
        uint64_t now_ns = monotonic_ns();

        if (!committer->db || committer->db->read_only || is_corrupt(committer)) {
                committer->prune_at_ns = NEVER;
                return;
        }
        if (now_ns >= committer->prune_at_ns || now_ns - committer->pruned_at_ns >= PRUNE_NS)
                prune(committer);
        space_tend_log(&committer->space, committer->db);
}

void committer_set_retention(struct committer *committer, const struct retention *retention)
{
        committer->shared->pruner.limits = *retention;
        committer->space.max_bytes = retention->max_bytes;
        committer->prune_at_ns = 0;
}

bool committer_is_failing(const struct committer *committer)
{
        return committer->retry_at_ns != NEVER;
}

uint64_t committer_due_ns(const struct committer *committer)
{
        return MIN(committer->retry_at_ns, committer->prune_at_ns);
}

static bool can_write(struct committer *committer)
{
        struct db *db = committer->db;

        db_require_writable(db);
        sqlite3_busy_timeout(db->handle, 0);
        db_run(db, "BEGIN IMMEDIATE");
        return db_end(db, &committer->fault) == 0;
}

int committer_new(struct committer **ret, struct shared *shared, struct db *db, struct error *err)
{
        CLEANUP(committer_free) struct committer *committer = malloc(sizeof(*committer));
        if (!committer) {
                db_free(db);
                return error_no_memory(err);
        }

        *committer = (struct committer){ .shared = shared, .db = db };
        space_init(&committer->space, &shared->file);
        space_watch(&committer->space, db);

        usage_read(&committer->usage, db);
        if (conclude(committer, db_end(db, &committer->fault)) < 0) {
                *err = committer->fault;
                return -EIO;
        }
        space_reserve(&committer->space);
        report(committer, can_write(committer));

        *ret = steal(committer);
        return 0;
}

void committer_free(struct committer *committer)
{
        if (!committer)
                return;

        /* The reserve is about to go anyway, so the backlog may have its room. */
        struct backlog *backlog = &committer->shared->backlog;
        space_clear(&committer->space);
        if (!TAILQ_EMPTY(&backlog->writes) &&
            (get_ready(committer) < 0 || commit_backlog(committer) < 0))
                log_error("%" PRIu64 " bytes of results are lost: %s", (uint64_t)backlog->bytes,
                          committer->fault.message);

        /* The last connection folds the log into the file, and removes it. */
        if (committer->db && !is_corrupt(committer))
                sqlite3_db_config(committer->db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
        db_free(committer->db);
        free(committer->usage.owners);
        free(committer);
}
