#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"

static void deleted_print(FILE *out, const struct rpc_session_delete *deleted)
{
        fprintf(out, "Deleted session %" PRIu64 "\n", field_number(deleted, session));
}

static int delete_one(struct cli *cli, const char *id, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_session_delete *deleted = NULL;

        int r = session_id_parse(cli, id, &params, err);
        if (r < 0)
                return r;
        if (field(params, run)) {
                error_hint(err, "Leave out the run to delete the session with all its runs.");
                return error_set(err, ERROR_USAGE, "'%s' is a single run, which cannot be deleted",
                                 id);
        }

        r = cli_call(cli, RPC(session.delete, params, &deleted), err);
        if (r == 0)
                cli_print(cli, deleted, deleted_print);
        return r;
}

static int delete_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        int r = 0;

        while (r == 0 && *arguments)
                r = delete_one(cli, *arguments++, err);
        return r;
}

const struct command delete_command = {
        .name = "delete",
        .arguments = "ID...",
        .min_arguments = 1,
        .max_arguments = SIZE_MAX,
        .description =
                "Deletes sessions for good, with all their runs. They must not be running.\n",
        .examples = "  pmuctl delete last\n"
                    "  pmuctl delete 7 8 9\n",
        .run = delete_run,
};
