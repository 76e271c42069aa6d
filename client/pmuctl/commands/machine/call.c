#include "client/pmuctl/base/field.h"
#include "client/pmuctl/commands/commands.h"

struct failed_call {
        struct {
                struct rpc_error *error;
        } keys;
};

static void print_reply(struct cli *cli, const char *text)
{
        FILE *out = cli_output(cli);
        CLEANUP_JSON struct json_object *parsed =
                !cli->json && isatty(fileno(out)) ? json_tokener_parse(text) : NULL;
        int flags =
                JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;

        fprintf(out, "%s\n", parsed ? json_object_to_json_string_ext(parsed, flags) ?: text : text);
}

static void print_error(struct cli *cli, const struct error *err)
{
        CLEANUP_JSON struct failed_call *reply = object_new();
        struct rpc_error *error = field_object(reply, error);

        field_set(error, code, (void *)json_object_new_int(error_kind_code(err->kind)));
        field_set_text(error, message, err->message);
        field_set(error, data, json_ref(cli->error_data));
        cli_print_json(cli, reply);
}

static int call_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        CLEANUP_JSON struct json_object *piped = NULL;

        int r = string_equal(arguments[1], "-") ? json_file_read("-", &piped, err) : 0;
        if (r == 0)
                r = cli_call_text(cli, arguments[0], piped ? object_text(piped) : arguments[1],
                                  &reply, err);

        if (r == 0)
                print_reply(cli, pmud_message_json(reply));
        else if (cli->json && cli->error_data)
                print_error(cli, err);
        return r;
}

const struct command call_command = {
        .name = "call",
        .arguments = "METHOD [JSON]",
        .min_arguments = 1,
        .max_arguments = 2,
        .description =
                "Calls one method of pmud's JSON-RPC interface and prints its result. JSON is an\n"
                "object of params, or - to read that from stdin. With --json the result stays on\n"
                "one line on a terminal too, and an error is also printed, as {\"error\": ...}.\n",
        .examples = "  pmuctl call rpc.discover\n"
                    "  pmuctl call session.series '{\"session\": \"last\", \"limit\": 10}'\n",
        .run = call_run,
};
