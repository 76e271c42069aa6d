/* session.stage and session.delete: the calls that change a session's record. */
#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/session/run.h"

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

/* Ends an operation that had its session, if any, marked as changing. */
static void change_finish(struct operation *operation, const struct answer *answer)
{
        struct session *session = operation->session ? session_ref(operation->session) : NULL;

        operation_finish(operation, answer);
        if (!session)
                return;

        session->changing = false;
        session->changed = true;
        session_resume(session);
        session_unref(session);
}

static void change_fail_no_memory(struct operation *operation)
{
        struct error err = { 0 };

        (void)error_no_memory(&err);
        change_finish(operation, &(struct answer){ .error = &err });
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
        const struct machine *machine = client->manager->setup.machine;
        const struct preparation *preparation = &stage->preparation;
        const struct session *session = stage->operation.session;
        const struct config *config = stage->config;
        struct record borrowed = {
                .uid = client->peer.uid,
                .user = client->user,
                .always_on = client->internal,
                .created_at_us = wall_clock_us(),
        };

        if (session)
                borrowed = *session->record;
        else
                borrowed.session = store_next_id(client->manager->setup.store);
        borrowed.name = config->name;
        borrowed.labels = config->labels;
        borrowed.n_labels = config->n_labels;
        borrowed.config = config->text;
        borrowed.process = preparation->process ? preparation->process->identity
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
        CLEANUP(free) struct holder *holders = NULL;
        struct reservation reservation;
        size_t n_holders = 0;

        reservation_describe(&reservation, session->config, session->plan, session->process);
        if (!arbiter_has_room(&client->manager->arbiter, &reservation))
                holders_gather(client->manager, &client->peer, client_role(client), &reservation,
                               &holders, &n_holders);

        change_finish(&stage->operation, &(struct answer){ .session = session_id(session),
                                                           .state = session_state(session),
                                                           .plan = session->plan,
                                                           .config = session->config,
                                                           .holders = holders,
                                                           .n_holders = n_holders });
}

static void on_stored(void *context, const struct error *err)
{
        struct stage *stage = context;
        struct operation *operation = &stage->operation;
        struct manager *manager = operation->client->manager;

        if (err) {
                change_finish(operation, &(struct answer){ .error = err });
                return;
        }

        /* A call by name can have found it in the store before this callback has run. */
        struct session *found = session_find(manager, stage->record->session);
        if (!operation->session && found) {
                operation_finish(operation, &(struct answer){ .session = session_id(found),
                                                              .state = STATE_STAGED,
                                                              .plan = stage->preparation.plan,
                                                              .config = stage->config });
                return;
        }

        if (operation->session) {
                record_free(operation->session->record);
                operation->session->record = steal(stage->record);
        } else if (!(operation->session = session_new(manager, steal(stage->record)))) {
                operation_fail_no_memory(operation);
                return;
        }

        struct session *session = operation->session;
        session_drop_plan(session);
        config_free(session->config);
        session->config = steal(stage->config);
        session->plan = steal(stage->preparation.plan);
        session->process = steal(stage->preparation.process);
        stage_answer(stage);
}

static void on_prepared(struct preparation *preparation)
{
        struct stage *stage = preparation->context;
        struct operation *operation = &stage->operation;

        if (preparation->error.kind) {
                change_finish(operation, &(struct answer){ .error = &preparation->error });
                return;
        }

        operation->client->user = operation->client->user ?: steal(preparation->user);
        operation->client->command = operation->client->command ?: steal(preparation->command);

        stage->record = stage_make_record(stage);
        struct record *copy = stage->record ? record_copy(stage->record) : NULL;
        if (!copy || store_put_session(operation_store(operation), copy, on_stored, stage) < 0)
                change_fail_no_memory(operation);
}

/* These calls change all runs, so one that names an earlier run must have meant something else. */
static int change_check_run(const struct operation *operation, const char *what, struct error *err)
{
        const struct record *record = operation->session->record;
        uint32_t named = operation->ref.run;

        if (named == 0 || named == record->n_runs)
                return 0;

        error_hint(err, "Only the whole session can be %s. For that, leave out `run`.", what);
        if (named > record->n_runs)
                return error_set(err, ERROR_NOT_FOUND, "session %" PRIu64 " has no run %u",
                                 record->session, named);
        return error_set(err, ERROR_BAD_STATE, "run %u is not the last of session %" PRIu64, named,
                         record->session);
}

static int stage_check_again(const struct stage *stage, struct error *err)
{
        struct session *session = stage->operation.session;

        int r = change_check_run(&stage->operation, "staged again", err);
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

static void stage_act(struct operation *operation)
{
        struct stage *stage = (struct stage *)operation;
        struct session *session = operation->session;
        struct client *client = operation->client;
        struct error err = { 0 };

        if (session && session->run) {
                operation_refuse_state(operation, "staged again", "Stop it first.");
                return;
        }
        if (session ? stage_check_again(stage, &err) < 0
                    : !client->internal &&
                              manager_check_storage(client->manager, client->account, &err) < 0) {
                operation_fail(operation, &err);
                return;
        }

        if (session)
                session->changing = true;
        stage->preparation =
                (struct preparation){ .manager = client->manager,
                                      .account = client->account,
                                      .config = stage->config,
                                      .peer = &client->peer,
                                      .role = client_role(client),
                                      .wants_user = !client->user,
                                      .wants_command = !client->command &&
                                                       !stage->config->command &&
                                                       !target_is_task(&stage->config->target),
                                      .done = on_prepared,
                                      .context = stage };
        preparation_submit(&stage->preparation);
}

void client_stage(struct client *client, struct request *request, const struct session_ref *ref,
                  struct config *config)
{
        struct stage *stage = operation_new(sizeof(*stage), client, request, stage_act);
        if (!stage) {
                config_free(config);
                return;
        }

        stage->config = config;
        stage->operation.clear = stage_clear;
        operation_begin(&stage->operation, ref);
}

static void on_deleted(void *context, const struct error *err)
{
        struct operation *operation = context;
        struct session *session = operation->session;
        const struct peer *peer = &operation->client->peer;

        if (!err) {
                session->deleted = true;
                session_unsubscribe(session, NULL);
                log_audit("deleted", peer->uid, peer->pid, session_id(session), "session %" PRIu64,
                          session_id(session));
        }
        change_finish(operation, &(struct answer){ .error = err, .session = session_id(session) });
}

static void delete_act(struct operation *operation)
{
        struct session *session = operation->session;
        struct error err = { 0 };

        if (session->run) {
                operation_refuse_state(operation, "deleted", "Stop it first.");
                return;
        }
        if (change_check_run(operation, "deleted", &err) < 0) {
                operation_fail(operation, &err);
                return;
        }

        session->changing = true;
        if (store_delete_session(operation_store(operation), session_id(session), on_deleted,
                                 operation) < 0)
                change_fail_no_memory(operation);
}

void client_delete(struct client *client, struct request *request, const struct session_ref *ref)
{
        struct operation *operation =
                operation_new(sizeof(*operation), client, request, delete_act);

        if (operation)
                operation_begin(operation, ref);
}
