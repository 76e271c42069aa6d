/* What every command is handed: the common options, the output and the way to the daemon. */
#pragma once

#include "client/lib/pmud.h"
#include "client/pmuctl/base/field.h"
#include "client/pmuctl/base/output.h"
#include "client/pmuctl/base/signals.h"

struct cli {
        const char *socket;
        bool private;
        bool json;
        const char *output_path;
        bool help;
        bool version;

        /* A command is being wrapped: the report goes to stderr, and a failure is status 125. */
        bool wrapping;
        /* If it is not 0, pmuctl exits with it, whether or not the command returns an error. */
        int exit_status;
        struct output output;
        /* If it is not 0, a call that takes longer fails as at the deadline of cli_call_until(). */
        uint64_t patience_ns;
        /* Another program reads the output, so no warning may go there. */
        bool output_is_parsed;

        /* These are NULL until they are needed. */
        struct pmud_connection *connection;
        struct private_daemon *daemon;
        struct signals *signals;
        /* While calls are about a session file: its path, and the daemon that has read it. */
        char *file;
        struct private_daemon *reader;

        /* The `data` of the daemon's error, if the last call gave one. */
        struct rpc_error_data *error_data;
        /* The connection failed or ended. */
        bool disconnected;
};

/* "pmuctl", unless the program defines its own. */
extern const char program_name[];

/* Prints a line to stderr, with pmuctl's name before it. Control characters are escaped. */
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same. Where stderr is the output that is parsed, it goes to the terminal, if there is one. */
void cli_warn(const struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

FILE *cli_output(struct cli *cli);
/* Writes a value to the output, on one line. */
void cli_print_json(struct cli *cli, const void *value);
/* Writes an answer as JSON under --json, and otherwise through its renderer, with any more
 * arguments. */
#define cli_print(cli, answer, render, ...)                                                        \
        ((cli)->json ? cli_print_json(cli, answer)                                                 \
                     : (render)(cli_output(cli), answer, ##__VA_ARGS__))

/* From now on Ctrl-C and SIGTERM set cli->signals->interruption instead of ending pmuctl. */
int cli_catch_signals(struct cli *cli, struct error *err);

/* Calls connect by themselves. After cli_disconnect(), the next one connects anew. */
int cli_connect(struct cli *cli, struct error *err);
void cli_disconnect(struct cli *cli);
/* Connects while Ctrl-C can still end the wait for that, and then catches signals. */
int cli_prepare_to_run(struct cli *cli, struct error *err);
/* Valid once connected. */
const char *cli_socket(const struct cli *cli);

struct rpc_call {
        const char *method;
        struct rpc_params *params;
        void **ret;
};

/*
 * As in RPC(session.read, params, &result). It compiles only if there is such a method, and ret is
 * for its type of result. params stay the caller's. Both they and ret may be NULL.
 */
#define RPC(method, params, ret)                                                                   \
        ((struct rpc_call){ #method, params,                                                       \
                            (void **)(__typeof__(((struct rpc_results *)0)->method) *){ ret } })

int cli_call(struct cli *cli, struct rpc_call call, struct error *err);
/* cli_call() for commands that must outlast a daemon that hangs: -ETIMEDOUT at the deadline. */
int cli_call_until(struct cli *cli, struct rpc_call call, uint64_t deadline_ns, struct error *err);
/* For params that are JSON text already, and a reply that is to be passed on as it came. */
int cli_call_text(struct cli *cli, const char *method, const char *params,
                  struct pmud_message **ret, struct error *err);
DEFINE_CLEANUP(struct pmud_message, pmud_message_free)

/* The halves of a call. Those that take do not wait, and give -EAGAIN if nothing has come. */
int cli_send(struct cli *cli, struct rpc_call call, uint64_t *ret_id, struct error *err);
int cli_take_reply(struct cli *cli, struct rpc_call call, uint64_t id, struct error *err);
int cli_wait_reply(struct cli *cli, const char *method, uint64_t id, struct pmud_message **ret,
                   struct error *err);
/* Sets the one that has come: neither, if this pmuctl does not know its kind. */
int cli_take_notification(struct cli *cli, struct rpc_interval_notification **ret_interval,
                          struct rpc_state_notification **ret_state, struct error *err);

/*
 * Replaces the page of a paged method, which starts as NULL, by the next. Gives 1, or 0 if that was
 * the last already.
 */
int cli_next_page(struct cli *cli, struct rpc_call call, struct error *err);
/* Gives the pages as one, with up to max_items under key. `next` is null unless there are more. */
int cli_call_all(struct cli *cli, struct rpc_call call, const char *key, size_t max_items,
                 struct error *err);
