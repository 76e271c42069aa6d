#include <pwd.h>

#include "client/pmuctl/commands/commands.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/render/render.h"
#include "proto/timestamp.h"

enum {
        DEFAULT_ROWS = 50,
};

struct sessions_options {
        const char *name;
        struct text_list labels;
        const char *owner;
        const char *state;
        char since[TIMESTAMP_BYTES];
        char until[TIMESTAMP_BYTES];
        uint64_t limit;
        bool all;
};

static int option_timestamp(void *member, const char *value, struct error *err)
{
        int64_t time_us;
        int r = option_past(&time_us, value, err);

        if (r == 0)
                timestamp_format(member, time_us);
        return r;
}

#define AT(member) offsetof(struct sessions_options, member)

static const struct option_spec sessions_specs[] = {
        { 0, "name", "NAME", option_text, AT(name), "only those of this name" },
        { 0, "label", "KEY=VALUE", option_label, AT(labels), "only those with this label" },
        { 0, "owner", "USER", option_text, AT(owner), "only this user's, by name or uid" },
        { 0, "state", "STATE", option_text, AT(state), "staged, queued, running, paused or stopped",
          CHOICES("staged", "queued", "running", "paused", "stopped") },
        { 0, "since", "TIME", option_timestamp, AT(since),
          "active since then: 2h, 03:00, 2026-01-31" },
        { 0, "until", "TIME", option_timestamp, AT(until), "active before then" },
        { 'n', "limit", "N", option_positive, AT(limit), "the newest N (50; with --json, all)" },
        { 0, "all", NULL, option_flag, AT(all), "all of them" },
        { 0 },
};

static int set_owner(struct rpc_params *params, const char *owner, struct error *err)
{
        uint64_t uid;

        if (number_parse(owner, &uid) < 0) {
                const struct passwd *user = getpwnam(owner);

                if (!user)
                        return error_set(err, ERROR_NOT_FOUND, "there is no user '%s'", owner);
                uid = user->pw_uid;
        }
        field_set_number(params, uid, uid);
        return 0;
}

static int sessions_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct sessions_options *options = values;
        size_t limit = options->limit ?: (options->all || cli->json ? SIZE_MAX : DEFAULT_ROWS);
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_session_list *list = NULL;

        field_set_text(params, name, options->name);
        field_set_text(params, state, options->state);
        field_set_text(params, since, options->since[0] ? options->since : NULL);
        field_set_text(params, until, options->until[0] ? options->until : NULL);
        labels_set(field_object(params, labels), &options->labels);

        int r = options->owner ? set_owner(params, options->owner, err) : 0;
        if (r == 0)
                r = cli_call_all(cli, RPC(session.list, params, &list),
                                 KEY_OF(struct rpc_session_list, sessions), limit, err);
        if (r < 0)
                return r;

        cli_print(cli, list, sessions_print);
        r = output_flush(&cli->output, err);
        if (!cli->json && field_length(list, sessions) == 0)
                cli_note("no sessions found");
        else if (field(list, next) && !options->limit)
                cli_note("these are the newest %zu; --all lists the rest too", limit);
        return r;
}

const struct command sessions_command = {
        .name = "sessions",
        .description =
                "Lists sessions, newest first, each with its last run. Users see only their own.\n",
        .examples = "  pmuctl sessions --since 2h\n"
                    "  pmuctl sessions --label build=1234 --owner ci\n"
                    "  pmuctl sessions --state running --json | jq '.sessions[].session'\n",
        .options_size = sizeof(struct sessions_options),
        .groups = { { sessions_specs } },
        .run = sessions_run,
};
