/* The calls that a measured program makes: session.mark, descriptors and add_regions. */

#include "daemon/session/operation.h"

struct mark_call {
        struct operation operation;
        struct marking marking;
};

static void mark_clear(struct operation *operation)
{
        marking_clear(&((struct mark_call *)operation)->marking);
}

static void on_marked(struct marking *marking, const struct error *err)
{
        operation_finish(&CONTAINER_OF(marking, struct mark_call, marking)->operation,
                         &(struct answer){ .error = err,
                                           .mark = &marking->mark,
                                           .result = marking->run->counts.result });
}

static int mark_act(struct operation *operation, struct error *err)
{
        struct run *run = operation_counting_run(operation);

        if (!run)
                return operation_refuse_state(operation, "marked",
                                              "Only the run that is under way takes marks.", err);
        operation_lock(operation);
        return run_mark(run, &((struct mark_call *)operation)->marking, err);
}

void client_mark(struct client *client, struct request *request, const struct session_ref *ref,
                 const char *label, uint64_t units)
{
        struct mark_call call = { { client, request, mark_act, mark_clear },
                                  { { .label = strdup(label), .units = units }, on_marked } };

        operation_begin(&call.operation, sizeof(call), ref);
}

static int session_check_self(struct session *session, struct error *err)
{
        int r = session_decode_config(session, err);
        if (r < 0 || session->config->target.kind == TARGET_SELF)
                return r;

        error_hint(err, "Stage a session with the target {\"self\": true}.");
        return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " does not have a self target",
                         session_id(session));
}

struct descriptors_call {
        struct operation operation;
        struct descriptors_job asked;
};

static void on_descriptors_opened(struct descriptors_job *asked, const struct error *err,
                                  const struct handed_counter *counters, size_t n_counters)
{
        struct operation *operation =
                &CONTAINER_OF(asked, struct descriptors_call, asked)->operation;
        const struct run *run = asked->run;
        struct error ended = { 0 };

        if (!err && !counters) {
                operation_refuse_state(operation, "handed out", "The run has just ended.", &ended);
                err = &ended;
        }
        operation_finish(operation, &(struct answer){ .error = err,
                                                      .session = run->setup.session,
                                                      .run = run->setup.number,
                                                      .plan = run->plan,
                                                      .config = run->setup.config,
                                                      .tid = asked->tid,
                                                      .counters = counters,
                                                      .n_counters = n_counters,
                                                      .beacon_fd = run->beacon->fd });
}

static int descriptors_act(struct operation *operation, struct error *err)
{
        struct descriptors_job *asked = &((struct descriptors_call *)operation)->asked;
        struct run *run = operation_counting_run(operation);

        int r = session_check_self(operation->session, err);
        if (r < 0)
                return r;
        if (!run)
                return operation_refuse_state(operation, "handed out", "Start it first.", err);

        asked->by_operator = client_role(operation->client) == ROLE_OPERATOR;
        return run_open_descriptors(run, asked, err);
}

void client_descriptors(struct client *client, struct request *request,
                        const struct session_ref *ref, pid_t tid, bool twins)
{
        struct descriptors_call call = {
                { client, request, descriptors_act },
                { .peer = &client->peer,
                  .tid = tid,
                  .twins = twins,
                  .done = on_descriptors_opened },
        };

        operation_begin(&call.operation, sizeof(call), ref);
}

struct regions_call {
        struct operation operation;
        struct region *regions;
        size_t n_regions;
};

static void regions_clear(struct operation *operation)
{
        struct regions_call *call = (struct regions_call *)operation;

        regions_free(call->regions, call->n_regions);
}

static void on_regions_stored(void *context, const struct error *err)
{
        struct operation *operation = context;

        operation_finish(operation, &(struct answer){ .error = err,
                                                      .session = operation->ref.id,
                                                      .run = operation->ref.run });
}

/* Such regions were counted by another session, and can be given to any. */
static bool regions_name_their_events(const struct regions_call *call)
{
        for (size_t i = 0; i < call->n_regions; i++) {
                const struct region *region = &call->regions[i];

                for (size_t k = 0; k < MAX(region->n_counts, 1); k++)
                        if (k == region->n_counts || !region->counts[k].name)
                                return false;
        }
        return call->n_regions > 0;
}

static int regions_check(const struct regions_call *call, const struct result *result,
                         struct error *err)
{
        if (regions_name_their_events(call))
                return 0;

        for (size_t i = 0; i < call->n_regions; i++) {
                const struct region *region = &call->regions[i];
                if (region->n_counts == result->n_events)
                        continue;

                error_hint(err, "Give one count for each of the session's events, in their order.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "region '%s' has %zu counts, but the run has %zu events",
                                 region->name, region->n_counts, result->n_events);
        }
        return 0;
}

static void on_run_loaded(void *context, const struct error *failure, void *page)
{
        const struct stored_session *stored = page;
        struct regions_call *call = context;
        struct operation *operation = &call->operation;
        struct error err = { 0 };

        if (failure || regions_check(call, stored->result, &err) < 0) {
                operation_fail(operation, failure ?: &err);
                return;
        }

        operation->ref.run = stored->result->run;
        if (store_put_regions(operation_store(operation), operation->ref.id, operation->ref.run,
                              call->regions, call->n_regions, on_regions_stored, operation) < 0)
                operation_fail(operation, NULL);
}

/* A run that has ended takes them too: its threads flush as they notice. */
static int regions_act(struct operation *operation, struct error *err)
{
        struct session *session = operation->session;

        int r = regions_name_their_events((struct regions_call *)operation)
                        ? 0
                        : session_check_self(session, err);
        if (r >= 0)
                r = manager_check_storage(session->manager, session->account, err);
        if (r >= 0 && session->record->n_runs == 0)
                r = operation_refuse_state(operation, "given regions", "Start it first.", err);
        return r < 0 ? r : operation_load(operation, DETAIL_RESULT, on_run_loaded);
}

void client_add_regions(struct client *client, struct request *request,
                        const struct session_ref *ref, struct region *regions, size_t n_regions)
{
        struct regions_call call = { { client, request, regions_act, regions_clear },
                                     regions,
                                     n_regions };

        operation_begin(&call.operation, sizeof(call), ref);
}
