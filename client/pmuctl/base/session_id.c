#include "client/pmuctl/base/session_id.h"

static bool is_digits(const char *text)
{
        return text[0] && text[strspn(text, "0123456789")] == '\0';
}

/* Gives 1 or 0. */
static int name_exists(struct cli *cli, const char *name, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_session_list *found = NULL;

        field_set_text(params, name, name);
        field_set_number(params, uid, geteuid());

        int r = cli_call_all(cli, RPC(session.list, params, &found),
                             KEY_OF(struct rpc_session_list, sessions), 1, err);
        return r < 0 ? r : field_length(found, sessions) > 0;
}

static int parse_number(const char *what, const char *digits, uint64_t *ret, struct error *err)
{
        if (number_parse(digits, ret) < 0 || *ret == 0)
                return error_set(err, ERROR_USAGE, "there is no %s %s: they count from 1", what,
                                 digits);
        return 0;
}

/* Of an ID that is no number. A file that is missing gets a better error than a missing name. */
static bool means_file(struct cli *cli, const char *text)
{
        struct error ignored;

        if (string_equal(text, "last"))
                return false;
        return session_file_exists(text) ||
               (session_file_has_suffix(text) && name_exists(cli, text, &ignored) <= 0);
}

int session_id_parse(struct cli *cli, const char *id, struct rpc_params **ret, struct error *err)
{
        uint64_t number = 0, run = 0;
        const char *dot = strrchr(id, '.');
        bool has_run = dot && dot != id && is_digits(dot + 1);
        CLEANUP(free)
        char *session = allocated(strndup(id, has_run ? (size_t)(dot - id) : SIZE_MAX));

        if (!id[0])
                return error_set(err, ERROR_USAGE, "the ID is empty");

        int r = session_file_close(cli, err);
        if (r < 0)
                return r;

        if (is_digits(session))
                r = parse_number("session", session, &number, err);
        else if (means_file(cli, session))
                r = session_file_open(cli, session, &number, err);
        else if (has_run && !string_equal(session, "last"))
                r = name_exists(cli, id, err);
        if (r < 0)
                return r;

        /* "v1.2" is a session of that name if there is one, and otherwise run 2 of "v1". */
        bool whole = r > 0;
        if (has_run && !whole && parse_number("run", dot + 1, &run, err) < 0)
                return -EINVAL;

        *ret = run_params(number, run);
        if (number == 0)
                field_set_text(*ret, session, whole ? id : session);
        return 0;
}

int session_id_call(struct cli *cli, const char *id, struct rpc_call call, struct error *err)
{
        int r = session_id_parse(cli, id, &call.params, err);

        if (r == 0)
                r = cli_call(cli, call, err);
        json_unref(call.params);
        return r;
}

struct rpc_params *run_params(uint64_t session, uint64_t run)
{
        struct rpc_params *params = object_new();

        if (session > 0)
                field_set_number(params, session, session);
        if (run > 0)
                field_set_number(params, run, run);
        return params;
}

int run_call(struct cli *cli, uint64_t session, uint64_t run, struct rpc_call call,
             struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = run_params(session, run);

        call.params = params;
        return cli_call(cli, call, err);
}
