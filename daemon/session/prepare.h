/* The slow half of a stage or a start: finding the target, checking rights and making the plan. */
#pragma once

#include "daemon/session/session.h"

struct preparation {
        struct manager *manager;
        struct account *account;
        /* These two are borrowed until done has run. */
        const struct config *config;
        const struct peer *peer;
        enum role role;
        /* The process that was staged. Its pid is 0 to look up the one that the config names. */
        struct process_identity identity;
        bool wants_user;
        bool wants_command;
        void (*done)(struct preparation *preparation);
        void *context;

        struct error error;
        struct plan *plan;
        struct process *process;
        /* The peer's, if wanted. NULL where unknown. */
        char *user;
        char *command;

        struct job job;
        struct worker *worker;
        TAILQ_ENTRY(preparation) link;
};

/* done runs later, on the loop. */
void preparation_submit(struct preparation *preparation);
void preparation_clear(struct preparation *preparation);

/* A user may measure only their own process. Blocks. */
int target_check_owner(const struct manager *manager, const struct process *process,
                       const struct peer *peer, enum role role, struct error *err);
