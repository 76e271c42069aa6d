/* Each round takes all the writes that have come, so the busier it is, the fewer commits each. */
#include "daemon/store/engine/writer.h"

#include <signal.h>

TAILQ_HEAD(follower_queue, job);

struct writer {
        /* The thread's own, once that has started. */
        struct committer *committer;
        pthread_t thread;

        /* Guards all that follows. */
        pthread_mutex_t lock;
        pthread_cond_t has_work;
        pthread_cond_t settled;
        bool has_thread;
        struct write_queue incoming;
        uint64_t incoming_bytes;
        /* Writes have left incoming, and have not had their try yet. */
        bool trying;
        /* Jobs that wait for earlier writes. */
        struct follower_queue followers;
        struct retention retention;
        bool retention_changed;
        bool quitting;
};

DEFINE_CLEANUP(struct writer, writer_free)

/* With the lock held. False when it is time to quit. */
static bool wait_for_work(struct writer *writer)
{
        uint64_t deadline_ns = committer_due_ns(writer->committer);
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
        if (writer->retention_changed)
                committer_set_retention(writer->committer, &writer->retention);
        writer->retention_changed = false;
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
                committer_write(writer->committer, &writes);
                release_followers(writer, &followers);
                committer_keep_house(writer->committer);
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

int writer_new(struct writer **ret, struct shared *shared, struct db *db, struct error *err)
{
        CLEANUP(writer_free) struct writer *writer = malloc(sizeof(*writer));
        if (!writer) {
                db_free(db);
                return error_no_memory(err);
        }

        *writer = (struct writer){
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .has_work = PTHREAD_COND_INITIALIZER,
                .settled = PTHREAD_COND_INITIALIZER,
                .incoming = TAILQ_HEAD_INITIALIZER(writer->incoming),
                .followers = TAILQ_HEAD_INITIALIZER(writer->followers),
        };
        int r = committer_new(&writer->committer, shared, db, err);
        if (r < 0)
                return r;

        r = committer_is_failing(writer->committer) ? start_thread(writer) : 0;
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot start a thread: %s", strerror(-r));

        *ret = steal(writer);
        return 0;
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
        committer_free(writer->committer);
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

uint64_t writer_queued_bytes(struct writer *writer)
{
        pthread_mutex_lock(&writer->lock);
        uint64_t bytes = writer->incoming_bytes;
        pthread_mutex_unlock(&writer->lock);
        return bytes;
}

void writer_set_retention(struct writer *writer, const struct retention *retention, bool at_once)
{
        pthread_mutex_lock(&writer->lock);
        writer->retention = *retention;
        writer->retention_changed = true;
        /* If the thread cannot start now, the next write starts it. */
        if (at_once)
                start_thread(writer);
        pthread_mutex_unlock(&writer->lock);
        pthread_cond_signal(&writer->has_work);
}
