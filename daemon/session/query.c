/* The calls that only look: session.read, get, series and subscribe. */
#include "daemon/session/operation.h"

static int read_act(struct operation *operation, struct error *err)
{
        struct run *run = operation_counting_run(operation);

        if (run)
                return operation_finish(operation, &(struct answer){ .result = run_read(run) });
        if (session_state(operation->session) == STATE_STAGED)
                return operation_refuse_state(operation, "read", "Start it first.", err);

        /* A run that is queued has no result, so the session's last one stands in. */
        if (operation_run(operation))
                operation->ref.run = 0;
        return operation_give_result(operation);
}

void client_read(struct client *client, struct request *request, const struct session_ref *ref)
{
        operation_begin(&(struct operation){ client, request, read_act }, sizeof(struct operation),
                        ref);
}

static void on_got(void *operation, const struct error *err, void *page)
{
        struct answer answer = { .error = err, .stored = page };

        if (!err) {
                struct run *run = operation_counting_run(operation);
                bool is_live = run && run->setup.number == answer.stored->result->run;

                answer.result = is_live ? run_read(run) : answer.stored->result;
        }
        operation_finish(operation, &answer);
}

static int get_act(struct operation *operation, struct error *err)
{
        return operation_load(operation, DETAIL_ALL, on_got);
}

void client_get(struct client *client, struct request *request, const struct session_ref *ref)
{
        operation_begin(&(struct operation){ client, request, get_act }, sizeof(struct operation),
                        ref);
}

struct series_call {
        struct operation operation;
        struct series_query query;
};

static void on_series(void *operation, const struct error *err, void *page)
{
        operation_finish(operation, &(struct answer){ .error = err });
}

static int series_act(struct operation *operation, struct error *err)
{
        const struct series_call *call = (struct series_call *)operation;
        struct run *run = operation_counting_run(operation);

        if (run)
                run_store_intervals(run);
        if (run && call->query.with_cgroups)
                cgroups_store(run->cgroups, true);
        return store_series(operation_store(operation), operation_viewer(operation),
                            &operation->ref, &call->query, on_series, operation);
}

void client_series(struct client *client, struct request *request, const struct session_ref *ref,
                   const struct series_query *query)
{
        struct series_call call = { { client, request, series_act }, *query };

        operation_begin(&call.operation, sizeof(call), ref);
}

static int subscribe_act(struct operation *operation, struct error *err)
{
        struct session *session = operation->session;

        int r = session_subscribe(session, operation->client, err);
        if (r < 0)
                return r;
        return operation_finish(operation, &(struct answer){ .session = session_id(session),
                                                             .state = session_state(session),
                                                             .run = session->record->n_runs });
}

void client_subscribe(struct client *client, struct request *request, const struct session_ref *ref)
{
        operation_begin(&(struct operation){ client, request, subscribe_act },
                        sizeof(struct operation), ref);
}
