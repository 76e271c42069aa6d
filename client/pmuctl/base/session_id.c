#include "client/pmuctl/base/session_id.h"

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/base/options.h"

static bool is_digits(const char *text)
{
        return text[0] && text[strspn(text, "0123456789")] == '\0';
}

/* Gives 1 or 0. */
static int name_exists(struct cli *cli, const char *name, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();
        CLEANUP_JSON struct json_object *found = NULL;

        field_set_text(params, "name", name);
        field_set_number(params, "uid", geteuid());

        int r = cli_call_all(cli, "session.list", params, "sessions", 1, &found, err);
        return r < 0 ? r : field_length(found, "sessions") > 0;
}

static int set_number(struct json_object *params, const char *key, const char *digits,
                      struct error *err)
{
        uint64_t number;

        if (number_parse(digits, &number) < 0 || number == 0)
                return error_set(err, ERROR_USAGE, "there is no %s %s: they count from 1", key,
                                 digits);

        field_set_number(params, key, number);
        return 0;
}

int session_id_parse(struct cli *cli, const char *id, struct json_object **ret, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();
        const char *dot = strrchr(id, '.');
        bool has_run = dot && dot != id && is_digits(dot + 1);
        CLEANUP(free)
        char *session = allocated(strndup(id, has_run ? (size_t)(dot - id) : SIZE_MAX));
        int r = 0;

        if (!id[0])
                return error_set(err, ERROR_USAGE, "the ID is empty");

        if (is_digits(session))
                r = set_number(params, "session", session, err);
        else if (has_run && !string_equal(session, "last"))
                r = name_exists(cli, id, err);
        if (r < 0)
                return r;

        /* "v1.2" is a session of that name if there is one, and otherwise run 2 of "v1". */
        bool whole = r > 0;
        if (!field(params, "session"))
                field_set_text(params, "session", whole ? id : session);
        if (has_run && !whole && set_number(params, "run", dot + 1, err) < 0)
                return -EINVAL;

        *ret = steal(params);
        return 0;
}

int session_id_call(struct cli *cli, const char *method, const char *id, struct json_object **ret,
                    struct error *err)
{
        CLEANUP_JSON struct json_object *params = NULL;
        int r = session_id_parse(cli, id, &params, err);

        return r < 0 ? r : cli_call(cli, method, params, ret, err);
}

struct json_object *session_params(const struct json_object *answer)
{
        struct json_object *params = object_new();

        field_set_number(params, "session", field_number(answer, "session"));
        if (field_number(answer, "run") > 0)
                field_set_number(params, "run", field_number(answer, "run"));
        return params;
}
