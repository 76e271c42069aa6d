/* An attached session that lasts as long as a wrapped command, its duration or its target. */
#pragma once

#include "client/pmuctl/measure/child.h"

typedef int plan_checker(const struct rpc_plan *plan, struct error *err);

/* Set the first two paragraphs, and zero the rest. */
struct measurement {
        struct cli *cli;
        /* From config_from_options(), and still the caller's. */
        struct rpc_config *config;
        /* May be empty. */
        char *const *command;
        /* As for child_fork(). */
        const int *streams;
        uint64_t wait_ns;
        /* The protocol's `per` for results and intervals, or NULL. */
        const char *per;
        /* The command gets SIGTERM when the run's duration is over. */
        bool ends_command;
        /* Each run counts the next turn of a rotation, throughout. */
        bool takes_turns;
        /* What there is to say about its plan is said for another measurement. */
        bool omits_notes;
        /* After Ctrl-C the run goes on for as long as the command does. */
        bool outlasts_interruption;

        /* If it is set, it may refuse the plan before anything runs. */
        plan_checker *check_plan;
        /* If it is set, it gets the first run's plan. */
        struct rpc_plan **ret_plan;
        /* If it is set, it gets each interval as it ends. An error ends the run. */
        int (*on_interval)(struct rpc_interval *interval, void *context, struct error *err);
        void *context;

        /* Known once it is staged. */
        uint64_t session;
        uint64_t n_runs;
        bool command_is_target;
        struct child child;
        bool exec_failed;
        bool timed_out;
};

/*
 * Makes one more run. Gives the result even with an error, wherever something was counted: print
 * it, and then return the error.
 */
int measurement_run(struct measurement *measurement, struct rpc_result **ret, struct error *err);

/* Whether Ctrl-C or a signal has asked for the end. */
bool measurement_is_interrupted(const struct measurement *measurement);

/*
 * Call it last, with what is about to be returned. It waits for a command that has outlived its
 * run, and sets the exit status: the first run's that was not 0.
 */
void measurement_end(struct measurement *measurement, int r);

/* control.c: starting and stopping a session, with what a person should be told on the way. */

/* The option that gives wait_ns. */
#define WAIT_OPTION(offset)                                                                        \
        {                                                                                          \
                0, "wait", "TIME", option_duration, offset,                                        \
                        "queue this long if the counters are taken"                                \
        }

/* If it has to queue, it says on stderr for whom. Ctrl-C then gives -EINTR. ret may be NULL. */
int session_start(struct cli *cli, struct rpc_params *params, uint64_t wait_ns,
                  struct rpc_session_state **ret, struct error *err);

/* Gives the result even with an error, where it was counted but could not be stored. */
int session_stop(struct cli *cli, struct rpc_params *params, struct rpc_result **ret,
                 struct error *err);

/* regions.c: a wrapped program that uses libpmud has a session of its own, labelled as ours. */

/*
 * Gives the wrapper's run the regions of the sessions that began in it. With `moves` those sessions
 * are then deleted, unless they hold marks too. A failure is only noted, and deletes nothing.
 */
void regions_adopt(struct cli *cli, const struct rpc_result *run, bool moves);
