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

        /* These are NULL until they are needed. */
        struct pmud_connection *connection;
        struct private_daemon *daemon;
        struct signals *signals;

        /* The `data` of the daemon's error, if the last call gave one. */
        struct json_object *error_data;
        /* The connection failed or ended. */
        bool disconnected;
};

/* Prints a line to stderr, with pmuctl's name before it. Control characters are escaped. */
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);

FILE *cli_output(struct cli *cli);
/* Writes a value to the output, on one line. */
void cli_print_json(struct cli *cli, struct json_object *value);
/* Writes an answer as JSON under --json, and otherwise through its renderer. */
void cli_print(struct cli *cli, struct json_object *answer,
               void (*render)(FILE *out, const struct json_object *answer));

/* From now on Ctrl-C and SIGTERM set cli->signals->interruption instead of ending pmuctl. */
int cli_catch_signals(struct cli *cli, struct error *err);

/* Calls connect by themselves. After cli_disconnect(), the next one connects anew. */
int cli_connect(struct cli *cli, struct error *err);
void cli_disconnect(struct cli *cli);
/* Valid once connected. */
const char *cli_socket(const struct cli *cli);

/* params stay the caller's. Both they and ret may be NULL. */
int cli_call(struct cli *cli, const char *method, struct json_object *params,
             struct json_object **ret, struct error *err);
/* cli_call() for commands that must outlast a daemon that hangs: -ETIMEDOUT at the deadline. */
int cli_call_until(struct cli *cli, const char *method, struct json_object *params,
                   uint64_t deadline_ns, struct json_object **ret, struct error *err);
/* For params that are JSON text already, and a reply that is to be passed on as it came. */
int cli_call_text(struct cli *cli, const char *method, const char *params,
                  struct pmud_message **ret, struct error *err);
DEFINE_CLEANUP(struct pmud_message, pmud_message_free)

/* The halves of a call. Those that take do not wait, and give -EAGAIN if nothing has come. */
int cli_send(struct cli *cli, const char *method, struct json_object *params, uint64_t *ret_id,
             struct error *err);
int cli_take_reply(struct cli *cli, uint64_t id, struct json_object **ret, struct error *err);
int cli_wait_reply(struct cli *cli, const char *method, uint64_t id, struct pmud_message **ret,
                   struct error *err);
/* Gives an object with `method` and `params`. */
int cli_take_notification(struct cli *cli, struct json_object **ret, struct error *err);

/* Returns 0 for the next page, 1 to end there, or an error. */
typedef int page_handler(struct json_object *page, void *context, struct error *err);

/* Calls a paged method for each page in turn, in constant memory. */
int cli_call_pages(struct cli *cli, const char *method, struct json_object *params,
                   page_handler *handle, void *context, struct error *err);
/* Gives the pages as one, with up to max_items under key. `next` is null unless there are more. */
int cli_call_all(struct cli *cli, const char *method, struct json_object *params, const char *key,
                 size_t max_items, struct json_object **ret, struct error *err);
