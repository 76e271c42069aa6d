/*
 * One trigger. To fire, it marks, stages and starts as any client would, with the rights of whoever
 * set it. So the policy, the limits and the arbiter hold for it without a word here.
 */
#pragma once

#include "daemon/metrics/condition.h"
#include "daemon/session/session.h"

/* Each but the first two is a call that it is about to make, or whose answer it awaits. */
enum trigger_state {
        /* Its earlier firings are being read. */
        TRIGGER_LOADING,
        TRIGGER_WATCHING,
        TRIGGER_MARKING,
        TRIGGER_STAGING,
        TRIGGER_STARTING,
        TRIGGER_RECORDING,
        /* A recording that could not start is deleted. */
        TRIGGER_DISCARDING,
};

struct trigger {
        struct trigger_config config;
        uid_t uid;
        /* What it watches. 0: the always-on session of config.session's name, whichever that is. */
        uint64_t session;
        struct client *client;
        enum trigger_state state;
        bool is_asking;
        /* It is on its way out, once its calls have been answered. */
        bool is_removed;

        /* The run with which the store keeps it for the next daemon. 0: none. */
        uint64_t kept_session;
        uint32_t kept_run;

        /* The run that the condition is bound to. */
        uint64_t bound_session;
        uint32_t bound_run;
        struct condition condition;
        uint32_t n_in_a_row;
        /* On the monotonic clock: when its last recording ended. */
        uint64_t recorded_ns;

        /* A ring of its last firings' times, on the monotonic clock. They may be before the boot.
         */
        int64_t fired_ns[MAX_FIRINGS_PER_DAY];
        uint64_t n_remembered;
        /* at_us is 0 if there has been none. */
        struct firing last;
        struct config *recording;
        /* What the last firing failed of, or why the condition does not fit the run. */
        struct error problem;
        /* Since it was set. The last two count intervals. */
        uint64_t n_firings;
        uint64_t n_failures;
        uint64_t n_capped;
        uint64_t n_unknown;
        bool is_capped;

        struct request request;
        struct timer timer;
        struct trigger_list *list;
        TAILQ_ENTRY(trigger) link;
};

TAILQ_HEAD(trigger_list, trigger);

/* Takes the config, and joins the list. session is 0 if the config names one. */
int trigger_new(struct trigger_list *list, struct manager *manager, const struct peer *peer,
                uid_t uid, struct trigger_config *config, uint64_t session, struct error *err);
/* A recording that it has begun goes on. It leaves the list later, from the loop. */
void trigger_remove(struct trigger *trigger);
/* Only while it awaits no answer. */
void trigger_free(struct trigger *trigger);

/* If it is a client's, and the session's run can outlive the daemon, it then does so too. */
void trigger_keep(struct trigger *trigger, const struct session *session);
/* Reads what that has stored. */
int trigger_decode(struct trigger_config *config, struct peer *peer, struct cursor in);

bool trigger_watches(const struct trigger *trigger, const struct session *session);
/* Whether its recording has run at any time since then, on the monotonic clock. */
bool trigger_has_recorded_since(const struct trigger *trigger, uint64_t since_ns);
/* It may decide to fire, and then does so from the loop. */
void trigger_take_interval(struct trigger *trigger, const struct session *session,
                           const struct interval_counts *interval);

/* What a firing would record now. The session's config must be decoded. */
int trigger_make_recording(struct config **ret, const struct trigger_config *config,
                           const struct session *session, struct error *err);
/* Refuses one whose event cannot be sampled here. */
int trigger_check_plan(const struct plan *plan, struct error *err);
