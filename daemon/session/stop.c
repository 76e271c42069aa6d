/* Ending a run, and waiting for its end: session.stop, session.wait, and a client's hanging up. */

#include "daemon/base/log.h"
#include "daemon/session/operation.h"

struct waiter {
        struct operation operation;
        uint64_t timeout_ms;
        bool is_stop;
        struct timer timer;
};

static void stop_fail(struct operation *operation, const struct error *err)
{
        operation_finish(operation, &(struct answer){ .error = err,
                                                      .result = operation->session->last_result });
}

static void waiter_answer(struct waiter *waiter, const struct error *err)
{
        struct operation *operation = &waiter->operation;
        struct session *session = operation->session;

        TAILQ_REMOVE(&session->waiters, operation, link);
        timer_cancel(session->manager->runtime.timers, &waiter->timer);

        /* A run that never began has no result, so the session's last one stands in. */
        if (operation->ref.run > session->record->n_runs)
                operation->ref.run = 0;

        if (err && waiter->is_stop)
                stop_fail(operation, err);
        else if (session->run && session->run->is_stored)
                operation_finish(operation, &(struct answer){ .result = run_read(session->run) });
        else
                operation_give_result(operation);
}

void session_answer_waiters(struct session *session, const struct client *client,
                            const struct error *err)
{
        TAILQ_FOREACH_SAFE(operation, &session->waiters, link)
                if (!client || operation->client == client)
                        waiter_answer((struct waiter *)operation, err);
}

static int stop_run(struct operation *operation, struct run *run)
{
        const struct peer *peer = &operation->client->peer;
        struct session *session = operation->session;
        struct error err = { 0 };

        log_audit("stopped", peer->uid, peer->pid, session_id(session),
                  "session %" PRIu64 ", run %u", session_id(session), run->setup.number);
        TAILQ_INSERT_TAIL(&session->waiters, operation, link);
        if (run->state == RUN_COUNTING) {
                run_end(run, ENDING_STOPPED);
                return 0;
        }

        session->cancelled = true;
        error_hint(&err, "Start it again to rejoin the queue.");
        error_format(&err, ERROR_BAD_STATE, "session %" PRIu64 " was stopped while it was queued",
                     session_id(session));
        run_abort(run, &err);
        return 0;
}

static void on_synced(void *context, const struct error *err)
{
        struct operation *operation = context;

        if (!err)
                operation->session->unsaved = false;
        if (err && operation->session->last_result)
                stop_fail(operation, err);
        else
                operation_give_result(operation);
}

static int stop_act(struct operation *operation, struct error *err)
{
        struct session *session = operation->session;

        if (operation_run(operation))
                return stop_run(operation, session->run);
        if (session_state(session) == STATE_STAGED && !session->cancelled)
                return operation_refuse_state(operation, "stopped", "Start it first.", err);

        /* A repeat of the stop that cancelled that run gets the same answer. */
        if (session->cancelled && operation->ref.run == session->record->n_runs + 1)
                operation->ref.run = 0;
        if (session->unsaved)
                return store_sync(operation_store(operation), on_synced, operation);
        return operation_give_result(operation);
}

void client_stop(struct client *client, struct request *request, const struct session_ref *ref)
{
        struct waiter waiter = { { client, request, stop_act }, .is_stop = true };

        operation_begin(&waiter.operation, sizeof(waiter), ref);
}

static void on_timeout(struct timer *timer)
{
        struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);

        /* One that is over is about to answer, with its result stored. */
        if (waiter->operation.session->run->state <= RUN_COUNTING)
                waiter_answer(waiter, NULL);
}

static int wait_act(struct operation *operation, struct error *err)
{
        struct waiter *waiter = (struct waiter *)operation;
        struct session *session = operation->session;

        if (session_state(session) == STATE_STAGED)
                return operation_refuse_state(operation, "waited for", "Start it first.", err);
        if (!operation_run(operation))
                return operation_give_result(operation);

        TAILQ_INSERT_TAIL(&session->waiters, operation, link);
        if (waiter->timeout_ms == 0 || !operation->client->listener) {
                waiter_answer(waiter, NULL);
                return 0;
        }

        if (waiter->timeout_ms != WAIT_FOREVER)
                timer_set(session->manager->runtime.timers, &waiter->timer,
                          deadline_after_ms(monotonic_ns(), waiter->timeout_ms), 0);
        if (operation->request->on_waiting)
                operation->request->on_waiting(operation->request);
        return 0;
}

void client_wait(struct client *client, struct request *request, const struct session_ref *ref,
                 uint64_t timeout_ms)
{
        struct waiter waiter = { { client, request, wait_act },
                                 timeout_ms,
                                 .timer.fire = on_timeout };

        operation_begin(&waiter.operation, sizeof(waiter), ref);
}

void session_end_if_unwanted(struct session *session)
{
        const struct manager *manager = session->manager;
        const struct admission *admission = &session->admission;
        struct run *run = session->run;
        struct error err = { 0 };

        if (!run || run->state > RUN_COUNTING)
                return;

        bool needs_client =
                session->config->attached || admission->reservation.state == RESERVATION_WAITING;
        if (!manager->closing && (admission->client || !needs_client))
                return;

        if (run->state < RUN_COUNTING) {
                error_hint(&err, "Connect again, and start the session anew.");
                error_format(&err, ERROR_BAD_STATE, "the start was dropped: %s",
                             manager->closing ? "pmud is shutting down" : "its client hung up");
                run_abort(run, &err);
        } else if (manager->closing && manager->keep_runs && run_survives(run)) {
                run_hand_over(run);
        } else {
                run_end(run, manager->closing ? ENDING_SHUTDOWN : ENDING_DISCONNECTED);
        }
}

static void session_part_with(struct session *session, void *client)
{
        session_answer_waiters(session, client, NULL);
        if (session->admission.client == client) {
                session->admission.client = NULL;
                session_end_if_unwanted(session);
        }
}

void client_hang_up(struct client *client)
{
        struct session *session;

        client->listener = NULL;
        store_cancel(client->manager->runtime.store, client);
        client->account->n_connections--;
        /* All of these first: the end of its run can resume another that it listens to. */
        TAILQ_FOREACH(session, &client->manager->sessions, link)
                session_unsubscribe(session, client);
        manager_visit(client->manager, session_part_with, client);
        client_unref(client);
}
