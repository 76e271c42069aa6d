/* One call by a client, from finding its session to its answer. */
#pragma once

#include "daemon/session/session.h"

/* Each kind of operation has this as the first member of a struct of its own. */
struct operation {
        struct client *client;
        struct request *request;
        /* Runs once the session is in memory and at rest. It, or what it starts, must finish. */
        void (*act)(struct operation *operation);
        /* Frees what the rest of the struct holds. May be NULL. */
        void (*clear)(struct operation *operation);

        struct session *session;
        /* Once the session is found, by id. */
        struct session_ref ref;
        uint64_t n_forgotten;
        TAILQ_ENTRY(operation) link;
        char name[LIMIT_NAME_BYTES + 1];
};

/* A zeroed struct of that size. Without memory it answers the request, and gives NULL. */
void *operation_new(size_t size, struct client *client, struct request *request,
                    void (*act)(struct operation *operation));
/* Finds the session, which is none if ref is NULL, and acts. */
void operation_begin(struct operation *operation, const struct session_ref *ref);
void operation_dispatch(struct operation *operation);

/* These answer the request and free the operation. */
void operation_finish(struct operation *operation, const struct answer *answer);
void operation_fail(struct operation *operation, const struct error *err);
void operation_fail_no_memory(struct operation *operation);
/* `bad_state`: "session 7 is running, so it cannot be <what>". */
void operation_refuse_state(struct operation *operation, const char *what, const char *hint);
/* Gives the result of the run that it names, from the store if it is not at hand. */
void operation_give_result(struct operation *operation);

/* The session's run, if that is the one that the operation means. */
struct run *operation_run(const struct operation *operation);
/* The same, if it is running or paused. */
struct run *operation_counting_run(const struct operation *operation);

static inline struct store *operation_store(const struct operation *operation)
{
        return operation->client->manager->setup.store;
}

bool client_may_see(const struct client *client, const struct session *session);
