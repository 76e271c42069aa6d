/* The one thread that changes the file. It starts when it first has work. */
#pragma once

#include "daemon/store/backlog.h"
#include "daemon/store/file.h"

struct writer;

/* Takes the connection. All else outlives the writer. Replies go to the mailbox. */
int writer_new(struct writer **ret, const struct file *file, struct db *db, struct backlog *backlog,
               struct mailbox *mailbox, struct error *err);
/* Gives the backlog a last try. */
void writer_free(struct writer *writer);

/* Takes the write, unless it fails. */
int writer_submit(struct writer *writer, struct write *write);
/* Calls job->work, here or on the writer's thread, once every earlier write has had its try. */
void writer_after(struct writer *writer, struct job *job);
/* Blocks until then. */
void writer_wait(struct writer *writer);

void writer_set_retention(struct writer *writer, const struct retention *retention);
/* From now on nothing is written. Any thread may call it. */
void writer_report_corruption(struct writer *writer, const struct error *err);

/* Fills in what the writer knows. */
void writer_health(struct writer *writer, struct store_health *health);
uint64_t writer_bytes_of(struct writer *writer, uid_t uid);
