#include "daemon/session/operation.h"

#include "daemon/base/log.h"

int operation_finish(struct operation *operation, const struct answer *answer)
{
        struct session *session = operation->session;
        struct client *client = operation->client;
        struct manager *manager = client->manager;
        const struct error *err = answer->error;
        bool had_lock = session && session->changer == operation;

        if (err &&
            (err->kind == ERROR_DENIED || err->kind == ERROR_LIMIT || err->kind == ERROR_BUSY))
                log_audit("refused", client->peer.uid, client->peer.pid, operation->ref.id,
                          "(%s): %s", error_kind_name(err->kind), err->message);

        operation->request->finish(operation->request, answer);
        if (operation->clear)
                operation->clear(operation);
        free(operation);
        if (had_lock) {
                session->changer = NULL;
                session_resume(session);
        }
        if (session)
                session_unref(session);
        client_unref(client);
        manager_release(manager);
        return 0;
}

int operation_fail(struct operation *operation, const struct error *err)
{
        return operation_finish(operation,
                                &(struct answer){ .error = err ?: &error_out_of_memory });
}

int operation_refuse_state(const struct operation *operation, const char *what, const char *hint,
                           struct error *err)
{
        const struct session *session = operation->session;

        error_hint(err, "%s", hint);
        return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " is %s, so it cannot be %s",
                         session_id(session), state_names[session_state(session)], what);
}

struct run *operation_run(const struct operation *operation)
{
        struct run *run = operation->session->run;
        uint32_t named = operation->ref.run;

        return run && (named == 0 || named == run->setup.number) ? run : NULL;
}

struct run *operation_counting_run(const struct operation *operation)
{
        struct run *run = operation_run(operation);

        return run && run->state == RUN_COUNTING ? run : NULL;
}

struct viewer operation_viewer(const struct operation *operation)
{
        struct viewer viewer = client_viewer(operation->client);

        viewer.writer = operation->request->page_writer;
        return viewer;
}

int operation_load(struct operation *operation, enum detail detail, store_answered *done)
{
        struct session_ref ref = operation->ref;
        /* Less than all is only a step on the way to an answer. */
        struct viewer viewer = detail == DETAIL_ALL ? operation_viewer(operation)
                                                    : client_viewer(operation->client);

        if (detail == DETAIL_RECORD)
                ref.run = 0;
        int r = store_load(operation_store(operation), viewer, &ref, detail, done, operation);
        return r < 0 ? operation_fail(operation, NULL) : 0;
}

static void on_result_loaded(void *operation, const struct error *err, void *page)
{
        const struct stored_session *stored = page;

        operation_finish(operation,
                         &(struct answer){ .error = err, .result = err ? NULL : stored->result });
}

int operation_give_result(struct operation *operation)
{
        const struct session *session = operation->session;
        const struct result *last = session->run ? NULL : session->last_result;

        if (last && (operation->ref.run == 0 || operation->ref.run == last->run))
                return operation_finish(operation, &(struct answer){ .result = last });
        return operation_load(operation, DETAIL_RESULT, on_result_loaded);
}

void operation_lock(struct operation *operation)
{
        operation->session->changer = operation;
        operation->session->changed = true;
}

/* A run is at rest in the queue, and from when its start is answered until it ends. */
static bool session_is_at_rest(const struct session *session)
{
        const struct run *run = session->run;

        return !session->changer &&
               (!run || session->admission.reservation.state == RESERVATION_WAITING ||
                (run->state == RUN_COUNTING && run->is_stored));
}

static void operation_find(struct operation *operation);

static void operation_dispatch(struct operation *operation)
{
        struct session *session = operation->session;
        struct error err = { 0 };

        if (session && session->deleted) {
                /* The store words it, just as for any session that it does not have. */
                session_unref(steal(operation->session));
                operation_find(operation);
        } else if (session && !session_is_at_rest(session)) {
                TAILQ_INSERT_TAIL(&session->parked, operation, link);
        } else if (operation->act(operation, &err) < 0) {
                operation_fail(operation, err.kind ? &err : NULL);
        }
}

void session_resume(struct session *session)
{
        struct operation *operation;

        session_ref(session);
        while (session_is_at_rest(session) && (operation = TAILQ_FIRST(&session->parked))) {
                TAILQ_REMOVE(&session->parked, operation, link);
                operation_dispatch(operation);
        }
        session_unref(session);
}

/* Takes the reference. */
static void operation_adopt(struct operation *operation, struct session *session)
{
        operation->session = session;
        operation->ref.id = session_id(session);
        operation->ref.name = NULL;
        operation_dispatch(operation);
}

static void on_record_loaded(void *context, const struct error *err, void *page)
{
        struct stored_session *stored = page;
        struct operation *operation = context;
        struct manager *manager = operation->client->manager;
        struct session *session;

        if (err)
                operation_fail(operation, err);
        else if ((session = session_find(manager, stored->record->session)))
                operation_adopt(operation, session_ref(session));
        else if (manager_has_forgotten(manager, stored->record->session, operation->n_forgotten))
                operation_find(operation);
        else if ((session = session_new(manager, steal(stored->record))))
                operation_adopt(operation, session);
        else
                operation_fail(operation, NULL);
}

static void operation_find(struct operation *operation)
{
        struct client *client = operation->client;
        struct session *session = session_find(client->manager, operation->ref.id);

        operation->n_forgotten = client->manager->n_forgotten;
        if (session && !session->deleted && client_may_see(client, session))
                operation_adopt(operation, session_ref(session));
        else
                operation_load(operation, DETAIL_RECORD, on_record_loaded);
}

void operation_begin(struct operation *model, size_t size, const struct session_ref *ref)
{
        struct operation *operation = malloc(size);
        if (!operation) {
                model->request->finish(model->request,
                                       &(struct answer){ .error = &error_out_of_memory });
                if (model->clear)
                        model->clear(model);
                return;
        }

        memcpy(operation, model, size);
        operation->client->n_references++;
        operation->client->manager->n_outstanding++;
        if (!ref) {
                operation_dispatch(operation);
                return;
        }

        operation->ref = *ref;
        if (ref->name) {
                snprintf(operation->name, sizeof(operation->name), "%s", ref->name);
                operation->ref.name = operation->name;
        }
        operation_find(operation);
}
