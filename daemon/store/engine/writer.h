/* The one thread that changes the file, and its queue. The thread starts when it first has work. */
#pragma once

#include "daemon/store/engine/committer.h"

struct writer;

/* Takes the connection. */
int writer_new(struct writer **ret, struct shared *shared, struct db *db, struct error *err);
/* Finishes the queue first. */
void writer_free(struct writer *writer);

/* Takes the write, unless it fails. */
int writer_submit(struct writer *writer, struct write *write);
/* Calls job->work, here or on the writer's thread, once every earlier write has had its try. */
void writer_after(struct writer *writer, struct job *job);
/* Blocks until then. */
void writer_wait(struct writer *writer);
/* Of the writes that wait for their first try. */
uint64_t writer_queued_bytes(struct writer *writer);

/* With at_once, it does not wait for the first write to start the thread. */
void writer_set_retention(struct writer *writer, const struct retention *retention, bool at_once);
