/* session.start, session.stop and session.wait. */
#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/session/run.h"

struct control {
        struct operation operation;
        uint64_t wait_ms;
        bool is_stop;
        /* The run in whose list it waits. */
        struct run *run;
        struct timer timeout;
};

static uint64_t control_deadline_ns(const struct control *control)
{
        return add_saturating(monotonic_ns(), scale_saturating(control->wait_ms, NS_PER_MS, 1));
}

static void control_begin(struct client *client, struct request *request,
                          const struct session_ref *ref, void (*act)(struct operation *operation),
                          uint64_t wait_ms)
{
        struct control *control = operation_new(sizeof(*control), client, request, act);
        if (!control)
                return;

        control->wait_ms = wait_ms;
        operation_begin(&control->operation, ref);
}

static int start_check(struct operation *operation, struct error *err)
{
        struct session *session = operation->session;
        struct manager *manager = session->manager;
        uint32_t next = session->record->n_runs + 1;

        if (operation->ref.run != 0 && operation->ref.run != next) {
                error_hint(err, "Its next run is %u.", next);
                return error_set(err, ERROR_NOT_FOUND, "session %" PRIu64 " has no run %u",
                                 session_id(session), operation->ref.run);
        }

        int r = session_decode_config(session, err);
        if (r < 0 || session->record->always_on)
                return r;

        r = account_check_run(session->account, &manager->accounts.limits,
                              config_drains_per_hour(session->config), err);
        return r < 0 ? r : manager_check_storage(manager, session->account, err);
}

static void start_act(struct operation *operation)
{
        const struct control *control = (struct control *)operation;
        struct session *session = operation->session;
        struct client *client = operation->client;
        uint32_t named = operation->ref.run;
        struct error err = { 0 };

        if (named != 0 && (operation_run(operation) || named <= session->record->n_runs)) {
                enum state state =
                        operation_run(operation) ? session_state(session) : STATE_STOPPED;

                operation_finish(operation, &(struct answer){ .session = session_id(session),
                                                              .state = state,
                                                              .run = named });
                return;
        }
        if (session->run) {
                operation_refuse_state(operation, "started",
                                       "Stop it first, or pass `run` to make a retry harmless.");
                return;
        }
        if (start_check(operation, &err) < 0) {
                operation_fail(operation, &err);
                return;
        }

        struct peer peer;
        struct run *run = NULL;
        if (peer_copy(&peer, &client->peer) >= 0 &&
            !(run = run_new(session, session->record->n_runs + 1)))
                peer_clear(&peer);
        if (!run) {
                operation_fail_no_memory(operation);
                return;
        }

        run->starter = operation;
        run->client = client->listener ? client : NULL;
        run->peer = peer;
        run->role = client_role(client);
        run->wait_until_ns = control->wait_ms > 0 ? control_deadline_ns(control) : 0;
        run_launch(run);
}

void client_start(struct client *client, struct request *request, const struct session_ref *ref,
                  uint64_t wait_ms)
{
        control_begin(client, request, ref, start_act, wait_ms);
}

static void stop_finish(struct operation *operation, const struct error *err)
{
        const struct result *result = operation->session->last_result;

        operation_finish(operation, &(struct answer){ .error = err, .result = result });
}

static void control_answer(struct control *control, const struct error *err)
{
        struct operation *operation = &control->operation;
        struct run *run = control->run;

        TAILQ_REMOVE(&run->waiters, operation, link);
        timer_cancel(run->manager->timers, &control->timeout);

        if (err && control->is_stop) {
                stop_finish(operation, err);
        } else if (run->recorded && run->result) {
                if (run->phase == RUN_COUNTING)
                        run_update(run);
                operation_finish(operation, &(struct answer){ .result = run_report(run) });
        } else {
                /* A run that never began has no result, so the session's last one stands in. */
                if (!run->recorded)
                        operation->ref.run = 0;
                operation_give_result(operation);
        }
}

void run_answer_waiters(struct run *run, const struct client *client, const struct error *err)
{
        TAILQ_FOREACH_SAFE(operation, &run->waiters, link)
                if (!client || operation->client == client)
                        control_answer((struct control *)operation, err);
}

static void control_await(struct control *control, struct run *run)
{
        control->run = run;
        TAILQ_INSERT_TAIL(&run->waiters, &control->operation, link);
}

static void on_synced(void *context, const struct error *err)
{
        struct operation *operation = context;

        if (!err)
                operation->session->unsaved = false;
        if (err && operation->session->last_result)
                stop_finish(operation, err);
        else
                operation_give_result(operation);
}

static void stop_run(struct control *control, struct run *run)
{
        const struct peer *peer = &control->operation.client->peer;
        struct session *session = run->session;
        struct error err = { 0 };

        log_audit("stopped", peer->uid, peer->pid, session_id(session),
                  "session %" PRIu64 ", run %u", session_id(session), run->number);
        control->is_stop = true;
        control_await(control, run);

        if (run->phase == RUN_COUNTING) {
                run_end(run, ENDING_STOPPED);
                return;
        }
        session->cancelled = true;
        error_hint(&err, "Start it again to rejoin the queue.");
        error_format(&err, ERROR_BAD_STATE, "session %" PRIu64 " was stopped while it was queued",
                     session_id(session));
        run_abort(run, &err);
}

static void stop_act(struct operation *operation)
{
        struct session *session = operation->session;
        struct run *run = operation_run(operation);

        /* A repeat of the stop that cancelled that run gets the same answer. */
        if (!run && session->cancelled && operation->ref.run == session->record->n_runs + 1)
                operation->ref.run = 0;

        if (run)
                stop_run((struct control *)operation, run);
        else if (session_state(session) == STATE_STAGED && !session->cancelled)
                operation_refuse_state(operation, "stopped", "Start it first.");
        else if (!session->unsaved)
                operation_give_result(operation);
        else if (store_sync(operation_store(operation), on_synced, operation) < 0)
                operation_fail_no_memory(operation);
}

void client_stop(struct client *client, struct request *request, const struct session_ref *ref)
{
        control_begin(client, request, ref, stop_act, 0);
}

static void on_timeout(struct timer *timer)
{
        struct control *control = CONTAINER_OF(timer, struct control, timeout);

        /* One that is over is about to answer, with its result stored. */
        if (control->run->phase <= RUN_COUNTING)
                control_answer(control, NULL);
}

static void wait_act(struct operation *operation)
{
        struct control *control = (struct control *)operation;
        struct run *run = operation_run(operation);

        if (session_state(operation->session) == STATE_STAGED) {
                operation_refuse_state(operation, "waited for", "Start it first.");
                return;
        }
        if (!run) {
                operation_give_result(operation);
                return;
        }

        control_await(control, run);
        if (control->wait_ms == 0 || !operation->client->listener) {
                control_answer(control, NULL);
                return;
        }

        control->timeout.fire = on_timeout;
        if (control->wait_ms != WAIT_FOREVER)
                timer_set(run->manager->timers, &control->timeout, control_deadline_ns(control), 0);
        if (operation->request->on_waiting)
                operation->request->on_waiting(operation->request);
}

void client_wait(struct client *client, struct request *request, const struct session_ref *ref,
                 uint64_t timeout_ms)
{
        control_begin(client, request, ref, wait_act, timeout_ms);
}
