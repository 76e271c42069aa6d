/* The slow half of a stage or a start: finding the target, checking rights and making the plan. */
#pragma once

#include "daemon/session/session.h"

/* Starts zeroed but for the first three. */
struct preparation {
        /* The process that was staged. Its pid is 0 to look up the one that the config names. */
        struct process_identity identity;
        bool wants_user;
        bool wants_command;

        /* What it gives. user and command are the client's, and NULL where unknown. */
        struct error error;
        struct plan *plan;
        struct process *process;
        char *user;
        char *command;
        /* At a stage: the descendants that only `tree` would count. */
        size_t n_left_out;

        const struct client *client;
        enum role role;
        struct account *account;
        const struct config *config;
        void (*done)(struct preparation *preparation);
        /* As it was when the plan was begun. */
        const struct machine *machine;
        struct job job;
        /* NULL on its way from the quick worker to the slow one. */
        struct worker *worker;
        TAILQ_ENTRY(preparation) link;
};

/* It waits for the account's earlier ones. done runs later; until then, all these are borrowed. */
void preparation_submit(struct preparation *preparation, const struct client *client,
                        struct account *account, const struct config *config,
                        void (*done)(struct preparation *preparation));
void preparation_clear(struct preparation *preparation);
