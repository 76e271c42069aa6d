/*
 * Talks to pmud-unwind for one thread, and does on a worker all that can block: starting it,
 * opening its files, and waiting for it when it is slow.
 */
#pragma once

#include "daemon/sampling/symbols/holds.h"
#include "daemon/sampling/unwind/protocol.h"

/* Samples of one ring, and what became of them. */
struct unwind_batch {
        int copies_fd;
        struct unwind_request request;
        struct unwind_mapping mappings[UNWIND_MAX_MAPPINGS];
        /* How many children have died. If one has since the batch was last done, it is not sent. */
        unsigned n_deaths;

        struct unwind_reply reply;
        uint64_t words[UNWIND_MAX_REPLY_WORDS];
        size_t n_words;
};

struct worker;
struct unwind_client;

/* Starts the child. Blocks. NULL without memory. */
struct unwind_client *unwind_client_new(struct worker *worker, struct priv *priv, pid_t pid);
void unwind_client_free(struct unwind_client *client);

/* Gives the child the object's file. False if too many wait already. */
bool unwind_client_load(struct unwind_client *client, const struct mapped_object *mapped);
/* Waits until the child has started and has all those. */
void unwind_client_settle(struct unwind_client *client, uint64_t deadline_ns);

/*
 * One at a time. These say whether it is done. Until then it is the client's. A deadline of 0
 * is no wait at all.
 */
bool unwind_client_send(struct unwind_client *client, struct unwind_batch *batch, int wait_ms);
bool unwind_client_wait(struct unwind_client *client, uint64_t deadline_ns);
