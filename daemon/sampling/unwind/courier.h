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
struct courier;

/* Starts the child. Blocks. NULL without memory. */
struct courier *courier_new(struct worker *worker, struct priv *priv, pid_t pid);
void courier_free(struct courier *courier);

/* Gives the child the object's file. False if too many wait already. */
bool courier_load(struct courier *courier, const struct mapped_object *mapped);
/* Waits until the child has started and has all those. */
void courier_settle(struct courier *courier, uint64_t deadline_ns);

/*
 * One at a time. These say whether it is done. Until then it is the courier's. A deadline of 0
 * is no wait at all.
 */
bool courier_send(struct courier *courier, struct unwind_batch *batch, int wait_ms);
bool courier_wait(struct courier *courier, uint64_t deadline_ns);
