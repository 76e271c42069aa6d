/* session.start, recovery, and all else that a session does for its run: plan, queue, listen. */

#include "daemon/base/log.h"
#include "daemon/session/operation.h"
#include "daemon/session/prepare.h"

struct start {
        struct operation operation;
        uint64_t wait_ms;
        struct preparation preparation;
};

/* After either of its reservations has changed. An exclusive claim covers the profile too. */
static void session_place_profile(struct session *session)
{
        struct reservation *profile = &session->admission.profile;
        struct arbiter *arbiter = &session->manager->arbiter;
        struct run *run = session->run;
        bool holds = session->admission.reservation.state == RESERVATION_HOLDING;
        bool covers = session->config->claim == CLAIM_EXCLUSIVE;

        if (!run->plan->profile)
                return;

        if (!holds || covers) {
                arbiter_leave(arbiter, profile);
        } else if (profile->state == RESERVATION_OUT) {
                reservation_describe(profile, session->config, run->plan->profile,
                                     run->target.process);
                profile->claim = CLAIM_BACKGROUND;
                profile->is_profile = true;
                arbiter_enter(arbiter, profile, RESERVATION_PAUSED);
        }
        run_set_profile_paused(run, !covers && profile->state != RESERVATION_HOLDING);
}

static void session_follow_reservation(struct session *session)
{
        struct admission *admission = &session->admission;
        struct runtime *runtime = &session->manager->runtime;
        struct run *run = session->run;

        session_place_profile(session);
        if (run->state == RUN_NEW) {
                store_set_queued(runtime->store, session_id(session), false);
                timer_cancel(runtime->timers, &admission->timer);
                run_open(run);
        } else if (run_set_paused(run, admission->reservation.state == RESERVATION_PAUSED)) {
                session_announce_state(session, run_report(run));
        }
}

/* Lets the arbiter come to rest. Runs begin to count only later, so others have paused by then. */
static void manager_arbitrate(struct manager *manager)
{
        struct reservation *reservation;

        if (manager->arbitrating || manager->closing)
                return;

        manager->arbitrating = true;
        while ((reservation = arbiter_step(&manager->arbiter))) {
                if (reservation->is_profile)
                        session_place_profile(
                                CONTAINER_OF(reservation, struct session, admission.profile));
                else
                        session_follow_reservation(
                                CONTAINER_OF(reservation, struct session, admission.reservation));
        }
        manager->arbitrating = false;
}

static void on_started(void *context)
{
        struct session *session = context;
        struct run *run = session->run;

        session->record->n_runs = run->setup.number;
        session->cancelled = false;
        log_audit("started", run->target.peer.uid, run->target.peer.pid, session_id(session),
                  "session %" PRIu64 ", run %u: %s claim, %s target", session_id(session),
                  run->setup.number, claim_names[session->config->claim],
                  target_kind_names[session->config->target.kind]);

        operation_finish(steal(session->admission.start),
                         &(struct answer){ .session = session_id(session),
                                           .state = session_state(session),
                                           .run = run->setup.number });
        if (run->state == RUN_COUNTING)
                session_announce_state(session, run_report(run));
        session_resume(session);
}

/* Retention is what bounds the always-on sessions. */
static int check_limits(void *context, uint64_t sample_bytes, struct error *err)
{
        struct session *session = context;

        if (session->record->always_on)
                return 0;

        int r = account_check_samples(session->account, sample_bytes, err);
        return r < 0 ? r : manager_check_storage(session->manager, session->account, err);
}

static void on_stopped(void *context)
{
        struct session *session = context;
        struct admission *admission = &session->admission;
        struct manager *manager = session->manager;

        if (admission->reservation.state == RESERVATION_WAITING)
                store_set_queued(manager->runtime.store, session_id(session), false);
        timer_cancel(manager->runtime.timers, &admission->timer);
        arbiter_leave(&manager->arbiter, &admission->reservation);
        arbiter_leave(&manager->arbiter, &admission->profile);
        manager_arbitrate(manager);
}

static void on_closed(void *context, const struct error *err)
{
        struct session *session = context;
        struct manager *manager = session->manager;
        struct run *run = steal(session->run);

        if (run->is_stored) {
                result_free(session->last_result);
                session->last_result = steal(run->counts.result);
                session->unsaved = err != NULL;
                if (session->last_result->ending != ENDING_NONE)
                        session_announce_state(session, session->last_result);
        }
        if (session->admission.start)
                operation_fail(session->admission.start, err);
        session_answer_waiters(session, NULL, run->is_stored ? err : NULL);

        run_free(run);
        session->admission = (struct admission){ 0 };
        account_charge_run(session->account, session->config, -1);
        session_resume(session);
        session_unref(session);
        manager_release(manager);
}

static bool is_watched(void *context)
{
        const struct session *session = context;
        struct observer *observer = session->manager->observer;

        return !TAILQ_EMPTY(&session->subscriptions) ||
               (observer && observer->is_watching(observer, session));
}

/* client is NULL for one that is to be recovered. */
static int session_add_run(struct session *session, uint32_t number, const struct client *client)
{
        static const struct run_listener listener = { on_started,   session_announce_interval,
                                                      check_limits, on_stopped,
                                                      on_closed,    is_watched };
        struct run_setup setup = {
                .runtime = &session->manager->runtime,
                .listener = &listener,
                .context = session,
                .session = session_id(session),
                .number = number,
                .config = session->config,
                .uid = session->record->uid,
                .budget = &session->account->descriptors,
        };

        session->run = run_new(&setup, client ? &client->peer : NULL,
                               client && client_role(client) == ROLE_OPERATOR);
        if (!session->run)
                return -ENOMEM;

        session_ref(session)->changed = true;
        account_charge_run(session->account, session->config, 1);
        session->manager->n_outstanding++;
        return 0;
}

static void on_wait_over(struct timer *timer)
{
        struct session *session = CONTAINER_OF(timer, struct session, admission.timer);
        struct admission *admission = &session->admission;
        CLEANUP(free) struct holder *holders = NULL;
        struct error err = { 0 };
        size_t n_holders = 0;

        holders_gather(admission->start->client, &admission->reservation, &holders, &n_holders);
        holders_explain(holders, n_holders, admission->queued_at_us > 0, &err);
        operation_finish(
                steal(admission->start),
                &(struct answer){ .error = &err, .holders = holders, .n_holders = n_holders });
        run_abort(session->run, &err);
}

static void session_ask_arbiter(struct session *session)
{
        struct admission *admission = &session->admission;
        struct request *request = admission->start->request;
        struct manager *manager = session->manager;
        struct run *run = session->run;

        reservation_describe(&admission->reservation, session->config, run->plan,
                             run->target.process);
        if (arbiter_has_room(&manager->arbiter, &admission->reservation)) {
                arbiter_enter(&manager->arbiter, &admission->reservation, RESERVATION_HOLDING);
                session_place_profile(session);
                manager_arbitrate(manager);
                run_open(run);
        } else if (admission->wait_until_ns == 0 || !admission->client) {
                on_wait_over(&admission->timer);
        } else {
                arbiter_enter(&manager->arbiter, &admission->reservation, RESERVATION_WAITING);
                admission->queued_at_us = wall_clock_us();
                store_set_queued(manager->runtime.store, session_id(session), true);
                if (admission->wait_until_ns != NEVER)
                        timer_set(manager->runtime.timers, &admission->timer,
                                  admission->wait_until_ns, 0);
                if (request->on_waiting)
                        request->on_waiting(request);
        }
}

static void on_prepared(struct preparation *preparation)
{
        struct session *session =
                CONTAINER_OF(preparation, struct start, preparation)->operation.session;
        struct run *run = session->run;

        run->plan = steal(preparation->plan);
        run->target.process = steal(preparation->process);
        if (preparation->error.kind || target_charge(&run->target, &preparation->error) < 0)
                run_abort(run, &preparation->error);
        else if (run->state == RUN_NEW)
                session_ask_arbiter(session);
        session_resume(session);
        run_release(run);
}

static void start_launch(struct start *start)
{
        struct session *session = start->operation.session;
        struct client *client = start->operation.client;
        struct preparation *preparation = &start->preparation;
        struct run *run = session->run;

        if (!session->plan) {
                preparation->identity = session->record->process;
                run_hold(run);
                preparation_submit(preparation, client, session->account, session->config,
                                   on_prepared);
                return;
        }

        /* Rights may have changed since the stage. */
        run->plan = steal(session->plan);
        run->target.process = steal(session->process);
        if (policy_check_config(client_role(client), session->config, &preparation->error) < 0 ||
            policy_check_events(client_role(client), run->plan, &preparation->error) < 0)
                run_abort(run, &preparation->error);
        else
                session_ask_arbiter(session);
}

static int start_check(struct operation *operation, struct error *err)
{
        struct session *session = operation->session;
        uint32_t next = session->record->n_runs + 1;

        if (session->run)
                return operation_refuse_state(
                        operation, "started",
                        "Stop it first, or pass `run` to make a retry harmless.", err);
        if (operation->ref.run > next) {
                error_hint(err, "Its next run is %u.", next);
                return error_set(err, ERROR_NOT_FOUND, "session %" PRIu64 " has no run %u",
                                 session_id(session), operation->ref.run);
        }

        int r = session_decode_config(session, err);
        if (r >= 0 && !session->record->always_on)
                r = account_check_run(session->account, session->config, err);
        return r < 0 ? r : check_limits(session, 0, err);
}

static int start_act(struct operation *operation, struct error *err)
{
        struct start *start = (struct start *)operation;
        struct session *session = operation->session;
        struct client *client = operation->client;
        uint32_t named = operation->ref.run;

        if (named != 0 && (operation_run(operation) || named <= session->record->n_runs)) {
                enum state state =
                        operation_run(operation) ? session_state(session) : STATE_STOPPED;

                return operation_finish(operation, &(struct answer){ .session = session_id(session),
                                                                     .state = state,
                                                                     .run = named });
        }

        int r = start_check(operation, err);
        if (r >= 0)
                r = session_add_run(session, session->record->n_runs + 1, client);
        if (r < 0)
                return r;

        session->admission = (struct admission){
                .client = client->listener ? client : NULL,
                .start = operation,
                .wait_until_ns =
                        start->wait_ms ? deadline_after_ms(monotonic_ns(), start->wait_ms) : 0,
                .timer.fire = on_wait_over,
        };
        session_end_if_unwanted(session);
        if (session->run->state == RUN_NEW)
                start_launch(start);
        return 0;
}

void client_start(struct client *client, struct request *request, const struct session_ref *ref,
                  uint64_t wait_ms)
{
        struct start start = { { client, request, start_act }, wait_ms };

        operation_begin(&start.operation, sizeof(start), ref);
}

static int manager_recover_run(struct manager *manager, struct unfinished_run *unfinished,
                               struct kept_descriptor *kept, size_t n_kept)
{
        struct session *session = session_new(manager, steal(unfinished->record));
        if (!session)
                return -ENOMEM;

        session_decode_config(session, &(struct error){ 0 });
        int r = session_add_run(session, unfinished->result->run, NULL);
        session_unref(session);
        if (r < 0)
                return r;

        struct reservation *reservation = &session->admission.reservation;
        struct run *run = session->run;
        run_recover(run, unfinished, session->record, kept, n_kept);
        if (run->state == RUN_COUNTING) {
                reservation_describe(reservation, session->config, run->plan, run->target.process);
                arbiter_enter(&manager->arbiter, reservation,
                              run->counts.paused ? RESERVATION_PAUSED : RESERVATION_HOLDING);
                session_place_profile(session);
        }
        return 0;
}

int manager_recover(struct manager *manager, struct kept_descriptor *kept, size_t n_kept,
                    struct error *err)
{
        struct unfinished_run *runs = NULL;
        size_t n_runs = 0;

        /* No reservation may move before all have their counters again. */
        manager->arbitrating = true;
        int r = store_unfinished(manager->runtime.store, &runs, &n_runs, err);
        for (size_t i = 0; r >= 0 && i < n_runs; i++)
                if (manager_recover_run(manager, &runs[i], kept, n_kept) < 0)
                        r = error_no_memory(err);
        unfinished_runs_free(runs, n_runs);
        manager->arbitrating = false;

        if (r >= 0)
                counter_sets_settle(&manager->runtime, kept, n_kept);
        for (size_t i = 0; i < n_kept; i++)
                close_cleanup(&(int){ steal_fd(kept[i].fd) });
        manager_arbitrate(manager);
        return r;
}
