#include "client/pmuctl/exporter/exporter.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/text/format.h"
#include "proto/profile.h"

/* By then samples are stored, and have their names. */
#define SETTLED_NS (PROFILE_FLUSH_NS + NS_PER_S)

/* Only sessions of pmud.conf: those of users are not the exporter's to publish. */
static int find_session(struct cli *cli, const char *name, uint64_t *ret, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_status *status = NULL;
        const char *first = NULL;

        field_set_flag(params, outsiders, false);
        int r = cli_call(cli, RPC(pmu.status, params, &status), err);
        if (r < 0)
                return r;

        FIELD_FOREACH(holder, status, running) {
                CLEANUP_JSON struct rpc_session_detail *run = NULL;
                const char *own = field_text(holder, name) ?: "";

                if (!field_flag(holder, always_on) || (name && !string_equal(own, name)) ||
                    (first && strcmp(own, first) > 0))
                        continue;

                r = run_call(cli, field_number(holder, session), 0, RPC(session.get, NULL, &run),
                             err);
                if (r < 0)
                        return r;
                if (field_flag(field(run, config), profile)) {
                        first = own;
                        *ret = field_number(run, session);
                }
        }
        if (first)
                return 0;

        error_hint(err, "Give a [session] of pmud.conf 'profile = yes', and run the exporter as an "
                        "operator.");
        return error_set(err, ERROR_NOT_FOUND, "no always-on session%s has a profile",
                         name ? " of that name" : "");
}

static int write_profile(struct cli *cli, uint64_t session, uint64_t seconds, const char *event,
                         FILE *out, struct error *err)
{
        struct export export = { .destination = { cli, out } };
        struct source_options options = { .filter.event = event };
        struct source *source = &export.source;

        int r = source_open(source, cli, figure("%" PRIu64, session).text, &options, err);
        if (r >= 0) {
                source->to_ns = MAX(source->to_ns, SETTLED_NS + 1) - SETTLED_NS;
                source->from_ns = source->to_ns - MIN(source->to_ns, seconds * NS_PER_S);
                field_set_number(source->params, from_ns, source->from_ns);
                field_set_number(source->params, to_ns, source->to_ns);
                /* They are about its counts. */
                field_remove(source->export, notes);
                r = pprof_export(&export, err);
        }
        source_clear(source);
        return r;
}

int profile_scrape(struct cli *cli, const struct profile_request *request, FILE *out,
                   struct error *err)
{
        uint64_t seconds = DEFAULT_PROFILE_SECONDS, session = 0;

        if (request->seconds && (number_parse(request->seconds, &seconds) < 0 || seconds == 0 ||
                                 seconds > MAX_PROFILE_SECONDS))
                return error_set(err, ERROR_USAGE, "'seconds' must be from 1 to %d",
                                 MAX_PROFILE_SECONDS);

        int r = find_session(cli, request->session, &session, err);
        if (r >= 0)
                r = write_profile(cli, session, seconds, request->event, out, err);
        cli_disconnect(cli);
        return r;
}
