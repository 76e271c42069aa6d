/* Keeps slow work off the event loop. */
#pragma once

#include <sys/queue.h>

#include "proto/util.h"

struct event_base;

/* Embedded in the caller's own struct, which must live until the job's last callback. */
struct job {
        /* Runs on the worker's thread. Without it, the job only waits for those ahead of it. */
        void (*work)(struct job *job);
        /* Then runs on the loop. Without it the loop is not woken, and work frees the job. */
        void (*done)(struct job *job);

        /* The rest is the worker's. */
        uid_t uid;
        uint64_t round;
        /* Which of its threads has the job, from 0. work may read it. */
        size_t thread;
        TAILQ_ENTRY(job) link;
};

/* Carries jobs from any thread to the loop, which runs their done callbacks in order. */
struct mailbox;

int mailbox_new(struct mailbox **ret, struct event_base *loop);
/* Delivers what is left first. */
void mailbox_free(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, struct job *job);

/* One thread that does jobs one after another. The name must outlive it. */
struct worker;

enum {
        WORKER_MAX_THREADS = 5
};

int worker_new(struct worker **ret, struct event_base *loop, const char *name);
/*
 * Lets it start more threads while jobs wait, so that jobs begin in order but may end in any. The
 * last thread is kept for uids that have no job under way.
 */
void worker_allow_overlap(struct worker *worker);
/* Finishes every job first, with those that their done callbacks submit. */
void worker_free(struct worker *worker);
/* Any thread may submit. The job waits for all that were submitted before it. */
void worker_submit(struct worker *worker, struct job *job);
/* Uids take turns, so that none can crowd the others out. Each one's jobs keep their order. */
void worker_submit_for(struct worker *worker, struct job *job, uid_t uid);
