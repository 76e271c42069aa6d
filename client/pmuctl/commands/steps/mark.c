#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/render/render.h"

static const struct option_spec mark_specs[] = {
        { 0, "units", "N", option_number, 0, "the units of work done in it, such as requests" },
        { 0 },
};

static void mark_print(FILE *out, const struct rpc_session_mark *mark)
{
        CLEANUP_JSON struct rpc_session_detail *detail = object_new();

        field_append(detail, marks, json_ref(json_base(mark)));
        marks_print(out, detail);
}

static int mark_run(struct cli *cli, const void *options, char **arguments, struct error *err)
{
        const uint64_t *units = options;
        bool wrapped = !arguments[1];
        const char *id = wrapped ? getenv("PMUD_SESSION") : arguments[0];
        CLEANUP_JSON struct rpc_params *params = NULL;
        CLEANUP_JSON struct rpc_session_mark *mark = NULL;

        if (!id)
                return error_set(err, ERROR_USAGE,
                                 "outside a measured command, mark needs ID and LABEL");

        int r = session_id_parse(cli, id, &params, err);
        if (r < 0)
                return r;

        field_set_text(params, label, arguments[wrapped ? 0 : 1]);
        field_set_number(params, units, *units);
        r = cli_call(cli, RPC(session.mark, params, &mark), err);

        /* The measured command's stdout is not pmuctl's to write to. */
        if (r == 0 && (!wrapped || cli->json || cli->output_path))
                cli_print(cli, mark, mark_print);
        return r;
}

const struct command mark_command = {
        .name = "mark",
        .arguments = "[ID] LABEL",
        .min_arguments = 1,
        .max_arguments = 2,
        .description =
                "Names the phase of a run that ends now, and prints its counts. The phase began\n"
                "at the last mark, or with the run. Inside a measured command leave out ID: the\n"
                "session is then $PMUD_SESSION, and nothing is printed without --json or -o.\n"
                "'pmuctl show' lists the phases, with their counts per unit.\n",
        .examples = "  pmuctl mark web warm-up\n"
                    "  pmuctl stat -- sh -c './load 500; pmuctl mark --units 500 requests'\n",
        .options_size = sizeof(uint64_t),
        .groups = { { mark_specs } },
        .run = mark_run,
};
