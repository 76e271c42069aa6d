/*
 * Each round takes all the writes that have come, and commits them as one transaction, but only
 * after the backlog: nothing overtakes a write that failed. When a round's replies are on their way
 * it sees to the log and to retention, so that no caller waits for those.
 */
#include "daemon/store/writer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/store/retention.h"
#include "daemon/store/space.h"
#include "daemon/store/transaction.h"

#define NEVER UINT64_MAX
#define RETRY_NS NS_PER_S
/* How often plain updates have retention looked at. */
#define PRUNE_NS NS_PER_S

enum {
        MAX_BACKLOG_BYTES = 16 << 20,
        /* Not yet compressed, and reached only if the disk hangs. */
        MAX_INCOMING_BYTES = 256 << 20,
        /* The backlog goes in pieces, so that a little room is of some use. */
        BATCH_BYTES = 256 << 10,
};

TAILQ_HEAD(follower_queue, job);

struct writer {
        const struct file *file;
        struct backlog *backlog;
        struct mailbox *mailbox;
        bool has_thread;
        pthread_t thread;

        pthread_mutex_t lock;
        pthread_cond_t has_work;
        pthread_cond_t settled;
        /* The lock guards these. */
        struct write_queue incoming;
        struct follower_queue followers;
        uint64_t incoming_bytes;
        /* Writes have left incoming, and have not had their try yet. */
        bool trying;
        bool quitting;
        struct retention retention;
        bool retention_changed;
        struct error problem;
        bool corrupt;
        struct usage usage;

        /* These are the thread's own. */
        struct db *db;
        struct space space;
        struct pruner pruner;
        struct usage next_usage;
        /* The last fault. */
        struct error fault;
        bool disk_full;
        uint64_t retry_at_ns;
        uint64_t prune_at_ns;
        uint64_t pruned_at_ns;
};

DEFINE_CLEANUP(struct writer, writer_free)

/* NULL: writing works. */
static void set_problem(struct writer *writer, const struct error *err, bool corrupt)
{
        const char *message = err ? err->message : "";

        pthread_mutex_lock(&writer->lock);
        bool changed = !writer->corrupt && !string_equal(writer->problem.message, message);
        if (changed)
                writer->problem = err ? *err : (struct error){ 0 };
        writer->corrupt |= corrupt;
        pthread_mutex_unlock(&writer->lock);

        if (changed && err)
                log_error("%s. %s", err->message, err->hint);
        else if (changed)
                log_info("writing to the database works again");
}

void writer_report_corruption(struct writer *writer, const struct error *err)
{
        set_problem(writer, err, true);
}

/* If so, that is the fault. */
static bool is_corrupt(struct writer *writer)
{
        pthread_mutex_lock(&writer->lock);
        bool corrupt = writer->corrupt;
        if (corrupt)
                writer->fault = writer->problem;
        pthread_mutex_unlock(&writer->lock);
        return corrupt;
}

static void publish_usage(struct writer *writer)
{
        pthread_mutex_lock(&writer->lock);
        struct usage old = writer->usage;
        writer->usage = writer->next_usage;
        writer->next_usage = old;
        pthread_mutex_unlock(&writer->lock);
}

/* Takes note of how a transaction ended. */
static int conclude(struct writer *writer, int r)
{
        writer->disk_full = r < 0 && writer->db->code == SQLITE_FULL;
        if (r == 0)
                publish_usage(writer);
        else if (writer->db->code == SQLITE_CORRUPT || writer->db->code == SQLITE_NOTADB)
                writer_report_corruption(writer, &writer->fault);
        return r;
}

static int get_ready(struct writer *writer)
{
        if (is_corrupt(writer))
                return -EIO;

        if (!writer->db || writer->db->read_only) {
                db_free(steal(writer->db));
                file_fix_modes(writer->file);
                int r = db_open(&writer->db, writer->file->path, &writer->fault);
                if (r < 0)
                        return r;
                space_watch(&writer->space, writer->db);
        }
        return space_check_log(&writer->space, writer->db, &writer->fault);
}

static int commit_once(struct writer *writer, struct write *first, const struct write *end)
{
        return conclude(writer, transaction_commit(writer->db, first, end, &writer->next_usage,
                                                   &writer->fault));
}

static int commit(struct writer *writer, struct write *first, const struct write *end)
{
        int r = commit_once(writer, first, end);
        if (!writer->disk_full)
                return r;

        /* The log may be what fills the disk. */
        space_empty_log(&writer->space, writer->db);
        return commit_once(writer, first, end);
}

static int commit_backlog(struct writer *writer)
{
        struct write *first;

        while ((first = TAILQ_FIRST(&writer->backlog->writes))) {
                struct write *end = first;

                for (size_t bytes = 0; end && bytes < BATCH_BYTES; end = TAILQ_NEXT(end, link))
                        bytes += end->held_bytes;

                int r = commit(writer, first, end);
                if (r < 0)
                        return r;
                while ((first = TAILQ_FIRST(&writer->backlog->writes)) != end)
                        backlog_drop(writer->backlog, first);
                space_tend_log(&writer->space, writer->db);
        }
        return 0;
}

static int commit_all(struct writer *writer, struct write_queue *writes)
{
        bool has_proof = !TAILQ_EMPTY(writes) || !TAILQ_EMPTY(&writer->backlog->writes);

        /* The one page of a test might fit where no real write does. */
        if (!has_proof && writer->disk_full && space_is_short(&writer->space))
                return -ENOSPC;

        int r = get_ready(writer);
        if (r < 0)
                return r;
        r = commit_backlog(writer);
        if (r < 0 || (has_proof && TAILQ_EMPTY(writes)))
                return r;
        return commit(writer, TAILQ_FIRST(writes), NULL);
}

static void open_reserve(struct writer *writer)
{
        space_release(&writer->space);
        space_empty_log(&writer->space, writer->db);
}

static void close_reserve(struct writer *writer)
{
        space_empty_log(&writer->space, writer->db);
        space_reserve(&writer->space);
}

static int delete_on_full_disk(struct writer *writer, struct write *write)
{
        open_reserve(writer);
        int r = commit_once(writer, write, TAILQ_NEXT(write, link));
        close_reserve(writer);
        return r;
}

/* Ends a write's first try. */
static void settle(struct writer *writer, struct write *write, bool committed)
{
        struct reply *reply = steal(write->reply);
        bool failed = !committed && !write->refused;

        if (write->durable)
                writer->prune_at_ns = 0;
        if (committed && write->kind->deletes)
                backlog_drop_session(writer->backlog, write->session);

        if (failed && write->kind->size)
                backlog_add(writer->backlog, write);
        else
                write->kind->free(write);

        if (!reply)
                return;
        if (failed)
                reply->error = writer->fault;
        mailbox_post(writer->mailbox, &reply->job);
}

/* During a fault, only a caller that waits is worth a try before the timer's. */
static bool is_worth_a_try(const struct writer *writer, const struct write_queue *writes)
{
        const struct write *write;

        if (writer->retry_at_ns == NEVER)
                return !TAILQ_EMPTY(writes);
        TAILQ_FOREACH(write, writes, link)
                if (write->reply || !write->kind->size)
                        return true;
        return monotonic_ns() >= writer->retry_at_ns;
}

static void write_all(struct writer *writer, struct write_queue *writes)
{
        bool committed = false;

        if (is_worth_a_try(writer, writes)) {
                committed = commit_all(writer, writes) == 0;
                set_problem(writer, committed ? NULL : &writer->fault, false);
                writer->retry_at_ns =
                        committed || is_corrupt(writer) ? NEVER : monotonic_ns() + RETRY_NS;
        }

        bool disk_full = !committed && writer->disk_full && writer->db;
        TAILQ_FOREACH_SAFE(write, writes, link)
                settle(writer, write,
                       committed || (disk_full && write->kind->deletes &&
                                     delete_on_full_disk(writer, write) == 0));
        writer->disk_full = disk_full;
}

static int prune_once(struct writer *writer, uint64_t *wait_ns)
{
        db_run(writer->db, "BEGIN");
        *wait_ns = pruner_step(&writer->pruner, writer->db, writer->backlog,
                               space_log_bytes(&writer->space));
        usage_read(&writer->next_usage, writer->db);
        return conclude(writer, db_end(writer->db, &writer->fault));
}

static void prune(struct writer *writer)
{
        uint64_t wait_ns = NEVER;
        bool disk_full = writer->disk_full;

        int r = prune_once(writer, &wait_ns);
        if (writer->disk_full) {
                open_reserve(writer);
                r = prune_once(writer, &wait_ns);
                close_reserve(writer);
        }
        writer->disk_full |= disk_full;

        if (r < 0) {
                wait_ns = RETRY_NS;
        } else if (wait_ns > 0 && writer->pruner.has_freed) {
                writer->pruner.has_freed = false;
                space_empty_log(&writer->space, writer->db);
        }
        if (wait_ns > 0)
                space_reserve(&writer->space);

        writer->pruned_at_ns = monotonic_ns();
        writer->prune_at_ns = add_saturating(writer->pruned_at_ns, wait_ns);
}

static void keep_house(struct writer *writer)
{
        uint64_t now_ns = monotonic_ns();

        /* Whatever ends such a fault brings a round of its own. */
        if (!writer->db || writer->db->read_only || is_corrupt(writer)) {
                writer->prune_at_ns = NEVER;
                return;
        }
        if (now_ns >= writer->prune_at_ns || now_ns - writer->pruned_at_ns >= PRUNE_NS)
                prune(writer);
        space_tend_log(&writer->space, writer->db);
}

/* With the lock held. False when it is time to quit. */
static bool wait_for_work(struct writer *writer)
{
        uint64_t deadline_ns = MIN(writer->retry_at_ns, writer->prune_at_ns);
        struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
                                     (long)(deadline_ns % NS_PER_S) };

        while (TAILQ_EMPTY(&writer->incoming) && !writer->retention_changed) {
                if (writer->quitting)
                        return false;
                if (deadline_ns == NEVER)
                        pthread_cond_wait(&writer->has_work, &writer->lock);
                else if (pthread_cond_clockwait(&writer->has_work, &writer->lock, CLOCK_MONOTONIC,
                                                &deadline) == ETIMEDOUT)
                        break;
        }
        return true;
}

static bool take_work(struct writer *writer, struct write_queue *writes,
                      struct follower_queue *followers)
{
        pthread_mutex_lock(&writer->lock);
        bool goes_on = wait_for_work(writer);

        TAILQ_CONCAT(writes, &writer->incoming, link);
        TAILQ_CONCAT(followers, &writer->followers, link);
        writer->trying = !TAILQ_EMPTY(writes);
        writer->incoming_bytes = 0;
        if (writer->retention_changed) {
                writer->retention_changed = false;
                writer->pruner.limits = writer->retention;
                writer->space.max_bytes = writer->retention.max_bytes;
                writer->prune_at_ns = 0;
        }
        pthread_mutex_unlock(&writer->lock);
        return goes_on;
}

static void release_followers(struct writer *writer, struct follower_queue *followers)
{
        pthread_mutex_lock(&writer->lock);
        /* Those that came meanwhile wait for nothing more, unless writes came too. */
        if (TAILQ_EMPTY(&writer->incoming))
                TAILQ_CONCAT(followers, &writer->followers, link);
        TAILQ_FOREACH_SAFE(job, followers, link)
                job->work(job);
        writer->trying = false;
        pthread_cond_broadcast(&writer->settled);
        pthread_mutex_unlock(&writer->lock);
}

static void *writer_run(void *context)
{
        struct writer *writer = context;

        for (;;) {
                struct write_queue writes = TAILQ_HEAD_INITIALIZER(writes);
                struct follower_queue followers = TAILQ_HEAD_INITIALIZER(followers);

                if (!take_work(writer, &writes, &followers))
                        return NULL;
                write_all(writer, &writes);
                release_followers(writer, &followers);
                keep_house(writer);
        }
}

static int start_thread(struct writer *writer)
{
        sigset_t all, before;

        if (writer->has_thread)
                return 0;

        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int r = pthread_create(&writer->thread, NULL, writer_run, writer);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (r != 0)
                return -r;

        pthread_setname_np(writer->thread, "pmud-write");
        writer->has_thread = true;
        return 0;
}

/* So that a file that is locked or read-only shows in the health from the start. */
static int test_access(struct writer *writer)
{
        struct db *db = writer->db;

        if (db->read_only)
                db_fail(db, SQLITE_READONLY);
        sqlite3_busy_timeout(db->handle, 0);
        db_run(db, "BEGIN IMMEDIATE");
        sqlite3_busy_timeout(db->handle, DB_LOCK_WAIT_MS);
        if (db_end(db, &writer->fault) == 0)
                return 0;

        set_problem(writer, &writer->fault, false);
        writer->retry_at_ns = monotonic_ns() + RETRY_NS;
        return start_thread(writer);
}

int writer_new(struct writer **ret, const struct file *file, struct db *db, struct backlog *backlog,
               struct mailbox *mailbox, struct error *err)
{
        CLEANUP(writer_free) struct writer *writer = malloc(sizeof(*writer));
        if (!writer) {
                db_free(db);
                return error_no_memory(err);
        }

        *writer = (struct writer){
                .file = file,
                .backlog = backlog,
                .mailbox = mailbox,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .has_work = PTHREAD_COND_INITIALIZER,
                .settled = PTHREAD_COND_INITIALIZER,
                .incoming = TAILQ_HEAD_INITIALIZER(writer->incoming),
                .followers = TAILQ_HEAD_INITIALIZER(writer->followers),
                .db = db,
                .retry_at_ns = NEVER,
        };
        space_init(&writer->space, file);
        space_watch(&writer->space, db);
        space_reserve(&writer->space);
        pruner_init(&writer->pruner);

        usage_read(&writer->usage, db);
        int r = db_end(db, err);
        if (r < 0)
                return r;
        r = test_access(writer);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start a thread: %s", strerror(-r));

        *ret = steal(writer);
        return 0;
}

static void close_database(struct writer *writer)
{
        /* The reserve is about to go anyway. */
        space_release(&writer->space);
        if (!TAILQ_EMPTY(&writer->backlog->writes) &&
            (get_ready(writer) < 0 || commit_backlog(writer) < 0))
                log_error("%" PRIu64 " bytes of results are lost: %s",
                          (uint64_t)writer->backlog->bytes, writer->fault.message);

        /* The last connection folds the log into the file, and removes it. */
        if (writer->db && writer->has_thread && !is_corrupt(writer))
                sqlite3_db_config(writer->db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
        db_free(writer->db);
}

void writer_free(struct writer *writer)
{
        if (!writer)
                return;

        if (writer->has_thread) {
                pthread_mutex_lock(&writer->lock);
                writer->quitting = true;
                pthread_mutex_unlock(&writer->lock);
                pthread_cond_signal(&writer->has_work);
                pthread_join(writer->thread, NULL);
        }
        close_database(writer);
        space_clear(&writer->space);
        free(writer->usage.owners);
        free(writer->next_usage.owners);
        free(writer);
}

int writer_submit(struct writer *writer, struct write *write)
{
        size_t size = write_size(write);

        pthread_mutex_lock(&writer->lock);
        int r = start_thread(writer);
        if (r == 0) {
                TAILQ_INSERT_TAIL(&writer->incoming, write, link);
                writer->incoming_bytes += size;
        }
        pthread_mutex_unlock(&writer->lock);
        pthread_cond_signal(&writer->has_work);
        return r;
}

static bool is_settled(const struct writer *writer)
{
        return !writer->trying && TAILQ_EMPTY(&writer->incoming);
}

void writer_after(struct writer *writer, struct job *job)
{
        pthread_mutex_lock(&writer->lock);
        if (is_settled(writer))
                job->work(job);
        else
                TAILQ_INSERT_TAIL(&writer->followers, job, link);
        pthread_mutex_unlock(&writer->lock);
}

void writer_wait(struct writer *writer)
{
        pthread_mutex_lock(&writer->lock);
        while (!is_settled(writer))
                pthread_cond_wait(&writer->settled, &writer->lock);
        pthread_mutex_unlock(&writer->lock);
}

void writer_set_retention(struct writer *writer, const struct retention *retention)
{
        pthread_mutex_lock(&writer->lock);
        writer->retention = *retention;
        writer->retention_changed = true;
        /* If the thread cannot start now, the next write starts it. */
        if (writer->usage.n_owners > 0)
                start_thread(writer);
        pthread_mutex_unlock(&writer->lock);
        pthread_cond_signal(&writer->has_work);
}

void writer_health(struct writer *writer, struct store_health *health)
{
        uint64_t held_bytes = writer->backlog->bytes;

        pthread_mutex_lock(&writer->lock);
        snprintf(health->problem, sizeof(health->problem), "%s", writer->problem.message);
        for (size_t i = 0; i < writer->usage.n_owners; i++)
                health->n_sessions += writer->usage.owners[i].n_sessions;
        health->backlog_bytes = held_bytes + writer->incoming_bytes;
        health->exhausted =
                held_bytes >= MAX_BACKLOG_BYTES || writer->incoming_bytes >= MAX_INCOMING_BYTES;
        pthread_mutex_unlock(&writer->lock);
}

uint64_t writer_bytes_of(struct writer *writer, uid_t uid)
{
        uint64_t bytes = 0;

        pthread_mutex_lock(&writer->lock);
        for (size_t i = 0; i < writer->usage.n_owners; i++)
                if (writer->usage.owners[i].uid == uid)
                        bytes = writer->usage.owners[i].bytes;
        pthread_mutex_unlock(&writer->lock);
        return bytes;
}
