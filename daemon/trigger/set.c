/* trigger.set, which refuses now what would otherwise fail on the night that it fires. */

#include "daemon/base/log.h"
#include "daemon/session/operation.h"
#include "daemon/session/prepare.h"
#include "daemon/trigger/triggers.h"

struct set_call {
        struct operation operation;
        struct triggers *triggers;
        struct trigger_config config;
        struct config *recording;
        struct preparation preparation;
};

static void set_clear(struct operation *operation)
{
        struct set_call *call = (struct set_call *)operation;

        trigger_config_clear(&call->config);
        config_free(call->recording);
        preparation_clear(&call->preparation);
}

static int set_finish(struct set_call *call, struct error *err)
{
        const struct record *record = call->operation.session->record;
        const struct peer *peer = &call->operation.client->peer;
        const char *name = call->config.name;

        int r = trigger_check_plan(call->preparation.plan, err);
        if (r >= 0)
                r = triggers_set(call->triggers, peer, &call->config, call->operation.session, err);
        if (r >= 0)
                log_audit("set", peer->uid, peer->pid, record->session,
                          "trigger '%s' on session %" PRIu64, name, record->session);
        return r;
}

static void on_prepared(struct preparation *preparation)
{
        struct set_call *call = CONTAINER_OF(preparation, struct set_call, preparation);
        struct error *err = &preparation->error;

        if (err->kind || set_finish(call, err) < 0)
                operation_fail(&call->operation, err);
        else
                operation_finish(&call->operation,
                                 &(struct answer){ .session = call->operation.ref.id });
}

/* Of a session that has never run, the names are known only while its plan is at hand. */
static int set_check_condition(const struct set_call *call, const struct result *last,
                               struct error *err)
{
        const struct session *session = call->operation.session;
        const struct plan *plan = session->run ? session->run->plan : session->plan;
        CLEANUP(condition_clear) struct condition condition = { 0 };

        if (plan)
                return condition_check(call->config.when, plan, err);
        return last->run > 0 ? condition_bind(&condition, call->config.when, last, err) : 0;
}

static void on_loaded(void *context, const struct error *failure, void *page)
{
        const struct stored_session *stored = page;
        struct set_call *call = context;
        struct session *session = call->operation.session;
        struct client *client = call->operation.client;
        struct error err = { 0 };

        if (failure || set_check_condition(call, stored->result, &err) < 0 ||
            session_decode_config(session, &err) < 0 ||
            trigger_make_recording(&call->recording, &call->config, session, &err) < 0) {
                operation_fail(&call->operation, failure ?: &err);
                return;
        }

        /* Processes are checked at each firing. For the events, the caller's own will do. */
        if (target_is_task(&call->recording->target)) {
                free(call->recording->target.pids);
                call->recording->target =
                        (struct target){ .kind = TARGET_PID, .on_exec = true, .children = true };
        }
        preparation_submit(&call->preparation, client, client->account, call->recording,
                           on_prepared);
}

static int set_act(struct operation *operation, struct error *err)
{
        operation_lock(operation);
        return operation_load(operation, DETAIL_RESULT, on_loaded);
}

void client_set_trigger(struct client *client, struct request *request,
                        const struct session_ref *ref, struct triggers *triggers,
                        struct trigger_config *config)
{
        struct set_call call = { { client, request, set_act, set_clear }, triggers, *config };

        *config = (struct trigger_config){ 0 };
        operation_begin(&call.operation, sizeof(call), ref);
}
