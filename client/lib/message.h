/* The JSON-RPC envelope: a line from the daemon is taken out of it, and a request put in. */
#pragma once

#include <sys/queue.h>

#include "client/lib/pmud.h"
#include "proto/buffer.h"

/* fds grows by ARRAY_APPEND. */
struct descriptors {
        int *fds;
        size_t n_fds;
        /* The process had no room for some of them. */
        bool truncated;
};

/* Takes the descriptor. */
void descriptors_add(struct descriptors *descriptors, int fd);
void descriptors_close(struct descriptors *descriptors);

struct pmud_message {
        TAILQ_ENTRY(pmud_message) link;
        /* 0 in a notification, and in an error that concerns the whole connection. */
        uint64_t id;
        const char *method;
        /* json is then the reply's `error`. */
        bool failed;
        const char *json;
        struct descriptors descriptors;
        size_t size;
        /* What method and json point into. */
        char line[];
};

DEFINE_CLEANUP(struct pmud_message, pmud_message_free)

/* -EPROTO if the line is neither a reply nor a notification. */
int message_new(struct pmud_message **ret, const char *line, size_t size);

/*
 * Writes a request, unless the daemon would refuse it before it had read the id: such an error
 * could not be matched to its call, and an unclosed bracket would never be answered at all.
 */
int request_format(struct buffer *request, uint64_t id, const char *method, const char *params,
                   struct pmud_error **error);
