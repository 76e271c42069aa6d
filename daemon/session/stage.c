/* session.stage and session.delete: the calls that change a session's record. */

#include "daemon/base/log.h"
#include "daemon/session/operation.h"
#include "daemon/session/prepare.h"

struct stage {
        struct operation operation;
        struct config *config;
        struct preparation preparation;
        struct record *record;
};

static void stage_clear(struct operation *operation)
{
        struct stage *stage = (struct stage *)operation;

        config_free(stage->config);
        record_free(stage->record);
        preparation_clear(&stage->preparation);
}

static int record_add_encodings(struct record *record, const struct plan *plan)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                for (size_t k = 0; k < event->n_encodings; k++) {
                        const struct perf_event_attr *attr = &event->encodings[k].attr;
                        struct encoding_record encoding = {
                                .event = i,
                                .name = event->name,
                                .pmu = event->encodings[k].pmu->name,
                                .type = attr->type,
                                .config = { attr->config, attr->config1, attr->config2 },
                        };

                        if (record_add_encoding(record, &encoding) < 0)
                                return -ENOMEM;
                }
        }
        return 0;
}

static struct record *stage_make_record(const struct stage *stage)
{
        const struct client *client = stage->operation.client;
        const struct machine *machine = client->manager->runtime.machine;
        const struct preparation *preparation = &stage->preparation;
        const struct session *session = stage->operation.session;
        const struct config *config = stage->config;
        struct record borrowed = {
                .uid = client->peer.uid,
                .user = client->user,
                .always_on = client == client->manager->own_client,
                .created_at_us = wall_clock_us(),
        };

        if (session)
                borrowed = *session->record;
        else
                borrowed.session = store_next_id(client->manager->runtime.store);
        borrowed.name = config->name;
        borrowed.labels = config->labels;
        borrowed.n_labels = config->n_labels;
        borrowed.config = config->text;
        borrowed.process = preparation->process ? processes_identity(preparation->process)
                                                : (struct process_identity){ 0 };
        borrowed.command =
                config->command
                        ?: (preparation->process ? preparation->process->command : client->command);
        borrowed.host = machine->host;
        borrowed.kernel = machine->release;
        borrowed.cpu_model = machine->cpu_model;
        borrowed.n_encodings = 0;

        CLEANUP(record_free) struct record *record = record_copy(&borrowed);
        if (!record || record_add_encodings(record, preparation->plan) < 0)
                return NULL;
        return steal(record);
}

static void stage_answer(struct stage *stage)
{
        struct client *client = stage->operation.client;
        struct session *session = stage->operation.session;
        struct preparation *preparation = &stage->preparation;
        CLEANUP(free) struct holder *holders = NULL;
        struct reservation reservation;
        size_t n_holders = 0;

        session_drop_plan(session);
        config_free(session->config);
        session->config = steal(stage->config);
        session->changed = true;
        /* Several processes take too many descriptors to hold for a start that may never come. */
        if (session->config->target.n_pids == 0) {
                session->plan = plan_ref(preparation->plan);
                session->process = steal(preparation->process);
        }

        reservation_describe(&reservation, session->config, preparation->plan,
                             session->process ?: preparation->process);
        if (!arbiter_has_room(&client->manager->arbiter, &reservation))
                holders_gather(client, &reservation, &holders, &n_holders);
        operation_finish(&stage->operation, &(struct answer){ .session = session_id(session),
                                                              .state = session_state(session),
                                                              .plan = preparation->plan,
                                                              .n_left_out = preparation->n_left_out,
                                                              .config = session->config,
                                                              .holders = holders,
                                                              .n_holders = n_holders });
}

static void on_stored(void *context, const struct error *err)
{
        struct stage *stage = context;
        struct operation *operation = &stage->operation;
        struct manager *manager = operation->client->manager;
        uint64_t id = stage->record->session;

        if (err) {
                operation_fail(operation, err);
        } else if (operation->session) {
                record_free(operation->session->record);
                operation->session->record = steal(stage->record);
                stage_answer(stage);
        } else if (session_find(manager, id)) {
                /* A call by name has found it in the store before this callback could run. */
                operation_finish(operation, &(struct answer){ .session = id,
                                                              .state = STATE_STAGED,
                                                              .plan = stage->preparation.plan,
                                                              .config = stage->config });
        } else if ((operation->session = session_new(manager, steal(stage->record)))) {
                stage_answer(stage);
        } else {
                operation_fail(operation, NULL);
        }
}

static void on_prepared(struct preparation *preparation)
{
        struct stage *stage = CONTAINER_OF(preparation, struct stage, preparation);
        struct operation *operation = &stage->operation;

        if (preparation->error.kind) {
                operation_fail(operation, &preparation->error);
                return;
        }

        operation->client->user = operation->client->user ?: steal(preparation->user);
        operation->client->command = operation->client->command ?: steal(preparation->command);

        stage->record = stage_make_record(stage);
        struct record *copy = stage->record ? record_copy(stage->record) : NULL;
        if (!copy || store_put_session(operation_store(operation), copy, on_stored, stage) < 0)
                operation_fail(operation, NULL);
}

/* These calls change all runs, so one that names an earlier run must have meant something else. */
static int change_begin(struct operation *operation, const char *what, struct error *err)
{
        const struct record *record = operation->session->record;
        uint32_t named = operation->ref.run;

        if (operation->session->run)
                return operation_refuse_state(operation, what, "Stop it first.", err);
        if (named == 0 || named == record->n_runs) {
                operation_lock(operation);
                return 0;
        }

        error_hint(err, "Only the whole session can be %s. For that, leave out `run`.", what);
        if (named > record->n_runs)
                return error_set(err, ERROR_NOT_FOUND, "session %" PRIu64 " has no run %u",
                                 record->session, named);
        return error_set(err, ERROR_BAD_STATE, "run %u is not the last of session %" PRIu64, named,
                         record->session);
}

static int stage_check_again(struct stage *stage, struct error *err)
{
        struct session *session = stage->operation.session;

        int r = change_begin(&stage->operation, "staged again", err);
        if (r < 0 || session->record->n_runs == 0)
                return r;

        r = session_decode_config(session, err);
        if (r < 0 || session->config->fixed_hash == stage->config->fixed_hash)
                return r;

        error_hint(err, "Stage a new session for the other changes, by leaving out `session`.");
        return error_set(err, ERROR_BAD_STATE,
                         "session %" PRIu64 " has run, so only its target may change",
                         session_id(session));
}

static int stage_act(struct operation *operation, struct error *err)
{
        struct stage *stage = (struct stage *)operation;
        struct client *client = operation->client;
        int r = 0;

        if (operation->session)
                r = stage_check_again(stage, err);
        else if (client != client->manager->own_client)
                r = manager_check_storage(client->manager, client->account, err);
        if (r < 0)
                return r;

        stage->preparation.wants_user = !client->user;
        stage->preparation.wants_command = !client->command && !stage->config->command &&
                                           !target_is_task(&stage->config->target);
        preparation_submit(&stage->preparation, client, client->account, stage->config,
                           on_prepared);
        return 0;
}

void client_stage(struct client *client, struct request *request, const struct session_ref *ref,
                  struct config *config)
{
        struct stage stage = { { client, request, stage_act, stage_clear }, config };

        operation_begin(&stage.operation, sizeof(stage), ref);
}

static void on_deleted(void *context, const struct error *err)
{
        struct operation *operation = context;
        struct session *session = operation->session;
        const struct peer *peer = &operation->client->peer;

        if (!err) {
                session->deleted = true;
                session_unsubscribe(session, NULL);
                if (session->manager->observer)
                        session->manager->observer->on_deleted(session->manager->observer, session);
                log_audit("deleted", peer->uid, peer->pid, session_id(session), "session %" PRIu64,
                          session_id(session));
        }
        operation_finish(operation,
                         &(struct answer){ .error = err, .session = session_id(session) });
}

static int delete_act(struct operation *operation, struct error *err)
{
        int r = change_begin(operation, "deleted", err);
        if (r < 0)
                return r;
        return store_delete_session(operation_store(operation), operation->ref.id, on_deleted,
                                    operation);
}

void client_delete(struct client *client, struct request *request, const struct session_ref *ref)
{
        operation_begin(&(struct operation){ client, request, delete_act },
                        sizeof(struct operation), ref);
}
