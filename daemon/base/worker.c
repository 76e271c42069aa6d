#include "daemon/base/worker.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#define NO_UID ((uid_t)-1)

TAILQ_HEAD(job_queue, job);

struct mailbox {
        pthread_mutex_t lock;
        struct job_queue jobs;
        int fd;
        struct event *readable;
};

struct worker_thread {
        struct worker *worker;
        pthread_t id;
        bool working;
        /* That of its job. */
        uid_t uid;
};

struct worker {
        const char *name;
        pthread_mutex_t lock;
        pthread_cond_t changed;
        /* By round. Each uid has at most one job in a round. */
        struct job_queue jobs;
        /* That of the last job begun. */
        uint64_t round;
        bool quitting;
        bool overlaps;
        struct worker_thread threads[WORKER_MAX_THREADS];
        size_t n_threads;
        size_t n_working;
        struct mailbox *mailbox;
};

DEFINE_CLEANUP(struct mailbox, mailbox_free)
DEFINE_CLEANUP(struct worker, worker_free)

/* Says whether there was any job. */
static bool mailbox_deliver(struct mailbox *mailbox)
{
        struct job_queue jobs = TAILQ_HEAD_INITIALIZER(jobs);
        bool any = false;

        pthread_mutex_lock(&mailbox->lock);
        TAILQ_CONCAT(&jobs, &mailbox->jobs, link);
        pthread_mutex_unlock(&mailbox->lock);

        TAILQ_FOREACH_SAFE(job, &jobs, link) {
                job->done(job);
                any = true;
        }
        return any;
}

static void on_mail(int fd, short what, void *mailbox)
{
        eventfd_t count;

        eventfd_read(fd, &count);
        mailbox_deliver(mailbox);
}

int mailbox_new(struct mailbox **ret, struct event_base *loop)
{
        CLEANUP(mailbox_free) struct mailbox *mailbox = calloc(1, sizeof(*mailbox));
        if (!mailbox)
                return -ENOMEM;

        pthread_mutex_init(&mailbox->lock, NULL);
        TAILQ_INIT(&mailbox->jobs);
        mailbox->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (mailbox->fd < 0)
                return -errno;

        mailbox->readable = event_new(loop, mailbox->fd, EV_READ | EV_PERSIST, on_mail, mailbox);
        if (!mailbox->readable || event_add(mailbox->readable, NULL) < 0)
                return -ENOMEM;

        *ret = steal(mailbox);
        return 0;
}

void mailbox_free(struct mailbox *mailbox)
{
        if (!mailbox)
                return;

        while (mailbox_deliver(mailbox))
                continue;
        if (mailbox->readable)
                event_free(mailbox->readable);
        close_cleanup(&mailbox->fd);
        pthread_mutex_destroy(&mailbox->lock);
        free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, struct job *job)
{
        pthread_mutex_lock(&mailbox->lock);
        bool was_empty = TAILQ_EMPTY(&mailbox->jobs);
        TAILQ_INSERT_TAIL(&mailbox->jobs, job, link);
        pthread_mutex_unlock(&mailbox->lock);

        if (was_empty)
                eventfd_write(mailbox->fd, 1);
}

static bool worker_is_serving(const struct worker *worker, uid_t uid)
{
        for (size_t i = 0; i < worker->n_threads; i++)
                if (worker->threads[i].working && worker->threads[i].uid == uid)
                        return true;
        return false;
}

static struct job *worker_next_job(const struct worker *worker)
{
        struct job *job = TAILQ_FIRST(&worker->jobs);

        if (worker->n_working == WORKER_MAX_THREADS - 1)
                while (job && worker_is_serving(worker, job->uid))
                        job = TAILQ_NEXT(job, link);
        return job;
}

static void worker_grow(struct worker *worker);

static void *worker_run(void *context)
{
        struct worker_thread *thread = context;
        struct worker *worker = thread->worker;

        pthread_mutex_lock(&worker->lock);
        while (!worker->quitting) {
                struct job *job = worker_next_job(worker);
                if (!job) {
                        pthread_cond_wait(&worker->changed, &worker->lock);
                        continue;
                }
                TAILQ_REMOVE(&worker->jobs, job, link);
                worker->round = job->round;
                worker->n_working++;
                thread->working = true;
                thread->uid = job->uid;
                job->thread = (size_t)(thread - worker->threads);
                worker_grow(worker);
                pthread_mutex_unlock(&worker->lock);

                bool reports = job->done;
                if (job->work)
                        job->work(job);
                if (reports)
                        mailbox_post(worker->mailbox, job);

                pthread_mutex_lock(&worker->lock);
                worker->n_working--;
                thread->working = false;
                pthread_cond_broadcast(&worker->changed);
        }
        pthread_mutex_unlock(&worker->lock);
        return NULL;
}

/* With the lock held. */
static int worker_add_thread(struct worker *worker)
{
        struct worker_thread *thread = &worker->threads[worker->n_threads];
        sigset_t all, before;

        thread->worker = worker;
        /* Signals are the loop's business. */
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int r = pthread_create(&thread->id, NULL, worker_run, thread);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (r != 0)
                return -r;

        worker->n_threads++;
        pthread_setname_np(thread->id, worker->name);
        return 0;
}

/* If no thread can be had, the job only waits longer. */
static void worker_grow(struct worker *worker)
{
        if (worker->overlaps && worker->n_working == worker->n_threads &&
            worker->n_threads < WORKER_MAX_THREADS && worker_next_job(worker))
                worker_add_thread(worker);
}

int worker_new(struct worker **ret, struct event_base *loop, const char *name)
{
        CLEANUP(worker_free) struct worker *worker = calloc(1, sizeof(*worker));
        if (!worker)
                return -ENOMEM;

        worker->name = name;
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->changed, NULL);
        TAILQ_INIT(&worker->jobs);

        int r = mailbox_new(&worker->mailbox, loop);
        if (r < 0)
                return r;

        pthread_mutex_lock(&worker->lock);
        r = worker_add_thread(worker);
        pthread_mutex_unlock(&worker->lock);
        if (r < 0)
                return r;

        *ret = steal(worker);
        return 0;
}

void worker_allow_overlap(struct worker *worker)
{
        pthread_mutex_lock(&worker->lock);
        worker->overlaps = true;
        pthread_mutex_unlock(&worker->lock);
}

static void worker_wait_idle(struct worker *worker)
{
        pthread_mutex_lock(&worker->lock);
        while (worker->n_working > 0 || !TAILQ_EMPTY(&worker->jobs))
                pthread_cond_wait(&worker->changed, &worker->lock);
        pthread_mutex_unlock(&worker->lock);
}

void worker_free(struct worker *worker)
{
        if (!worker)
                return;

        if (worker->mailbox) {
                do
                        worker_wait_idle(worker);
                while (mailbox_deliver(worker->mailbox));

                pthread_mutex_lock(&worker->lock);
                worker->quitting = true;
                pthread_cond_broadcast(&worker->changed);
                pthread_mutex_unlock(&worker->lock);
                for (size_t i = 0; i < worker->n_threads; i++)
                        pthread_join(worker->threads[i].id, NULL);
        }
        mailbox_free(worker->mailbox);
        pthread_cond_destroy(&worker->changed);
        pthread_mutex_destroy(&worker->lock);
        free(worker);
}

/* The job behind which one of this uid belongs, or NULL if it goes first. */
static struct job *worker_find_place(struct worker *worker, uid_t uid, uint64_t *round_ret)
{
        struct job *ahead = TAILQ_LAST(&worker->jobs, job_queue);
        struct job *own = ahead;

        while (own && uid != NO_UID && own->uid != uid)
                own = TAILQ_PREV(own, job_queue, link);

        *round_ret = (own ? own->round : worker->round) + 1;
        while (ahead && ahead->round > *round_ret)
                ahead = TAILQ_PREV(ahead, job_queue, link);
        return ahead;
}

void worker_submit_for(struct worker *worker, struct job *job, uid_t uid)
{
        job->uid = uid;

        pthread_mutex_lock(&worker->lock);
        struct job *ahead = worker_find_place(worker, uid, &job->round);
        if (ahead)
                TAILQ_INSERT_AFTER(&worker->jobs, ahead, job, link);
        else
                TAILQ_INSERT_HEAD(&worker->jobs, job, link);
        worker_grow(worker);
        pthread_mutex_unlock(&worker->lock);
        pthread_cond_broadcast(&worker->changed);
}

void worker_submit(struct worker *worker, struct job *job)
{
        worker_submit_for(worker, job, NO_UID);
}
