/* One call by a client, from finding its session to its answer. */
#pragma once

#include "daemon/session/session.h"

/* An operation that needs more has this as the first member of a struct of its own. */
struct operation {
        struct client *client;
        struct request *request;
        /*
         * Runs once the session is in memory and at rest. It, or what it starts, must finish the
         * operation, unless it returns an error. One that leaves err unset is a lack of memory.
         */
        int (*act)(struct operation *operation, struct error *err);
        /* Frees what the rest of the struct holds. May be NULL. */
        void (*clear)(struct operation *operation);

        struct session *session;
        /* Once the session is found, by id. */
        struct session_ref ref;
        uint64_t n_forgotten;
        TAILQ_ENTRY(operation) link;
        char name[LIMIT_NAME_BYTES + 1];
};

/* Takes a copy of a struct of that size, finds the session, which is none without ref, and acts. */
void operation_begin(struct operation *model, size_t size, const struct session_ref *ref);
/* Parks the session's other operations until this one has finished. */
void operation_lock(struct operation *operation);
/* Lets parked operations go on, as far as the session is at rest. */
void session_resume(struct session *session);

/* These answer the request and free the operation. They return 0, for act to return. */
int operation_finish(struct operation *operation, const struct answer *answer);
/* err NULL: for lack of memory. */
int operation_fail(struct operation *operation, const struct error *err);
/* With the result of the run that it names, from the store if it is not at hand. */
int operation_give_result(struct operation *operation);

/* `bad_state`: "session 7 is running, so it cannot be <what>". */
int operation_refuse_state(const struct operation *operation, const char *what, const char *hint,
                           struct error *err);
/* Asks the store for its session. Without memory, that fails the operation. Returns 0. */
int operation_load(struct operation *operation, enum detail detail, store_answered *done);

/* The session's run, if that is the one that the operation means. */
struct run *operation_run(const struct operation *operation);
/* The same, if it is running or paused. */
struct run *operation_counting_run(const struct operation *operation);
/* The client's, with the request's page writer. */
struct viewer operation_viewer(const struct operation *operation);

static inline struct store *operation_store(const struct operation *operation)
{
        return operation->client->manager->runtime.store;
}
