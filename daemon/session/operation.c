#include "daemon/session/operation.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/session/run.h"

void *operation_new(size_t size, struct client *client, struct request *request,
                    void (*act)(struct operation *operation))
{
        struct operation *operation = calloc(1, size);
        if (!operation) {
                struct error err = { 0 };

                (void)error_no_memory(&err);
                request->finish(request, &(struct answer){ .error = &err });
                return NULL;
        }

        operation->client = client;
        operation->request = request;
        operation->act = act;
        client->n_references++;
        client->manager->n_outstanding++;
        return operation;
}

void operation_finish(struct operation *operation, const struct answer *answer)
{
        struct client *client = operation->client;
        struct manager *manager = client->manager;
        const struct error *err = answer->error;

        if (err &&
            (err->kind == ERROR_DENIED || err->kind == ERROR_LIMIT || err->kind == ERROR_BUSY))
                log_audit("refused", client->peer.uid, client->peer.pid, operation->ref.id,
                          "(%s): %s", error_kind_name(err->kind), err->message);

        operation->request->finish(operation->request, answer);
        if (operation->clear)
                operation->clear(operation);
        if (operation->session)
                session_unref(operation->session);
        free(operation);
        client_unref(client);
        manager_release(manager);
}

void operation_fail(struct operation *operation, const struct error *err)
{
        operation_finish(operation, &(struct answer){ .error = err });
}

void operation_fail_no_memory(struct operation *operation)
{
        struct error err = { 0 };

        (void)error_no_memory(&err);
        operation_fail(operation, &err);
}

void operation_refuse_state(struct operation *operation, const char *what, const char *hint)
{
        const struct session *session = operation->session;
        struct error err = { 0 };

        error_hint(&err, "%s", hint);
        error_format(&err, ERROR_BAD_STATE, "session %" PRIu64 " is %s, so it cannot be %s",
                     session_id(session), state_names[session_state(session)], what);
        operation_fail(operation, &err);
}

struct run *operation_run(const struct operation *operation)
{
        struct run *run = operation->session->run;

        return run && (operation->ref.run == 0 || operation->ref.run == run->number) ? run : NULL;
}

struct run *operation_counting_run(const struct operation *operation)
{
        struct run *run = operation_run(operation);

        return run && run->phase == RUN_COUNTING ? run : NULL;
}

static void on_result_loaded(void *operation, const struct error *err,
                             struct stored_session *stored)
{
        operation_finish(operation,
                         &(struct answer){ .error = err, .result = err ? NULL : stored->result });
}

void operation_give_result(struct operation *operation)
{
        const struct session *session = operation->session;
        const struct result *last = session->run ? NULL : session->last_result;

        if (last && (operation->ref.run == 0 || operation->ref.run == last->run))
                operation_finish(operation, &(struct answer){ .result = last });
        else if (store_load(operation_store(operation), client_viewer(operation->client),
                            &operation->ref, DETAIL_RESULT, on_result_loaded, operation) < 0)
                operation_fail_no_memory(operation);
}

bool client_may_see(const struct client *client, const struct session *session)
{
        enum role role = client_role(client);

        return role == ROLE_OPERATOR ||
               (role == ROLE_USER && session->record->uid == client->peer.uid);
}

static void operation_find(struct operation *operation);

void operation_dispatch(struct operation *operation)
{
        struct session *session = operation->session;

        if (session->deleted) {
                /* The store words it, just as for any session that it does not have. */
                session_unref(steal(operation->session));
                operation_find(operation);
        } else if (session_is_busy(session)) {
                TAILQ_INSERT_TAIL(&session->parked, operation, link);
        } else {
                operation->act(operation);
        }
}

/* Takes the reference. */
static void operation_adopt(struct operation *operation, struct session *session)
{
        operation->session = session;
        operation->ref.id = session_id(session);
        operation->ref.name = NULL;
        operation_dispatch(operation);
}

static void on_record_loaded(void *context, const struct error *err, struct stored_session *stored)
{
        struct operation *operation = context;
        struct manager *manager = operation->client->manager;

        if (err) {
                operation_fail(operation, err);
                return;
        }

        struct session *session = session_find(manager, stored->record->session);
        if (session)
                operation_adopt(operation, session_ref(session));
        else if (manager_has_forgotten(manager, stored->record->session, operation->n_forgotten))
                operation_find(operation);
        else if ((session = session_new(manager, steal(stored->record))))
                operation_adopt(operation, session);
        else
                operation_fail_no_memory(operation);
}

static void operation_find(struct operation *operation)
{
        struct client *client = operation->client;
        struct session *session = session_find(client->manager, operation->ref.id);
        struct session_ref any_run = { .id = operation->ref.id, .name = operation->ref.name };

        if (session && !session->deleted && client_may_see(client, session)) {
                operation_adopt(operation, session_ref(session));
                return;
        }

        operation->n_forgotten = client->manager->n_forgotten;
        if (store_load(operation_store(operation), client_viewer(client), &any_run, DETAIL_RECORD,
                       on_record_loaded, operation) < 0)
                operation_fail_no_memory(operation);
}

void operation_begin(struct operation *operation, const struct session_ref *ref)
{
        if (!ref) {
                operation->act(operation);
                return;
        }

        operation->ref = *ref;
        if (ref->name) {
                snprintf(operation->name, sizeof(operation->name), "%s", ref->name);
                operation->ref.name = operation->name;
        }
        operation_find(operation);
}
