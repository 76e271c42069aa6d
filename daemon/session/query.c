/* The calls that only look: session.read, get, series and subscribe. */
#include "daemon/session/run.h"

struct query {
        struct operation operation;
        struct series_query series;
};

static void query_begin(struct client *client, struct request *request,
                        const struct session_ref *ref, void (*act)(struct operation *operation),
                        const struct series_query *series)
{
        struct query *query = operation_new(sizeof(*query), client, request, act);
        if (!query)
                return;

        if (series)
                query->series = *series;
        operation_begin(&query->operation, ref);
}

static void read_act(struct operation *operation)
{
        struct run *run = operation_counting_run(operation);

        if (run) {
                run_update(run);
                operation_finish(operation, &(struct answer){ .result = run_report(run) });
        } else if (session_state(operation->session) == STATE_STAGED) {
                operation_refuse_state(operation, "read", "Start it first.");
        } else {
                if (operation_run(operation))
                        operation->ref.run = 0;
                operation_give_result(operation);
        }
}

void client_read(struct client *client, struct request *request, const struct session_ref *ref)
{
        query_begin(client, request, ref, read_act, NULL);
}

static void on_got(void *context, const struct error *err, struct stored_session *stored)
{
        struct operation *operation = context;

        if (err) {
                operation_fail(operation, err);
                return;
        }

        struct answer answer = { .stored = stored, .result = stored->result };
        struct run *run = operation_counting_run(operation);
        if (run && run->number == stored->result->run) {
                run_update(run);
                answer.result = run_report(run);
        }
        operation_finish(operation, &answer);
}

static void get_act(struct operation *operation)
{
        if (store_load(operation_store(operation), client_viewer(operation->client),
                       &operation->ref, DETAIL_ALL, on_got, operation) < 0)
                operation_fail_no_memory(operation);
}

void client_get(struct client *client, struct request *request, const struct session_ref *ref)
{
        query_begin(client, request, ref, get_act, NULL);
}

static void on_series(void *operation, const struct error *err, struct series_page *page)
{
        operation_finish(operation, &(struct answer){ .error = err, .series = err ? NULL : page });
}

static void series_act(struct operation *operation)
{
        const struct query *query = (struct query *)operation;
        struct run *run = operation_counting_run(operation);

        if (run && run->intervals)
                run_checkpoint(run, NULL);
        if (store_series(operation_store(operation), client_viewer(operation->client),
                         &operation->ref, &query->series, on_series, operation) < 0)
                operation_fail_no_memory(operation);
}

void client_series(struct client *client, struct request *request, const struct session_ref *ref,
                   const struct series_query *query)
{
        query_begin(client, request, ref, series_act, query);
}

static void subscribe_act(struct operation *operation)
{
        struct session *session = operation->session;
        struct error err = { 0 };

        if (session_subscribe(session, operation->client, &err) < 0)
                operation_fail(operation, &err);
        else
                operation_finish(operation, &(struct answer){ .session = session_id(session),
                                                              .state = session_state(session),
                                                              .run = session->record->n_runs });
}

void client_subscribe(struct client *client, struct request *request, const struct session_ref *ref)
{
        query_begin(client, request, ref, subscribe_act, NULL);
}
