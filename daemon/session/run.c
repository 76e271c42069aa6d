#include "daemon/session/run.h"

#include <event2/event.h>
#include <inttypes.h>

#include "daemon/base/log.h"

enum {
        MS_PER_HOUR = 3600000
};

#define READ_AGAIN_NS NS_PER_MS

uint64_t config_drains_per_hour(const struct config *config)
{
        return MS_PER_HOUR / config->interval_ms +
               (config->fit == FIT_ROTATE ? MS_PER_HOUR / config->slice_ms : 0);
}

struct run *run_new(struct session *session, uint32_t number)
{
        struct run *run = calloc(1, sizeof(*run));
        if (!run)
                return NULL;

        run->manager = session->manager;
        run->session = session_ref(session);
        run->config = session->config;
        run->number = number;
        run->drains_per_hour = run->config ? config_drains_per_hour(run->config) : 0;
        TAILQ_INIT(&run->waiters);

        session->run = run;
        session->changed = true;
        session->account->n_runs++;
        session->account->drains_per_hour += run->drains_per_hour;
        run->manager->n_outstanding++;
        return run;
}

static void run_free(struct run *run)
{
        struct account *account = run->session->account;

        account->n_runs--;
        account->drains_per_hour -= run->drains_per_hour;
        recording_free(run->recording);
        beacon_free(run->beacon);
        peer_clear(&run->peer);
        plan_free(run->plan);
        process_free(run->process);
        accumulator_clear(&run->accumulator);
        series_free(run->intervals);
        result_free(run->result);
        free(run);
}

void reservation_describe(struct reservation *reservation, const struct config *config,
                          const struct plan *plan, const struct process *process)
{
        bool shares = plan->target == TARGET_CPUS && config->claim != CLAIM_EXCLUSIVE &&
                      plan->n_turns == 0 && !plan_is_sampled(plan);

        *reservation = (struct reservation){
                .claim = config->claim,
                .cpus = plan_is_for_task(plan) ? NULL : &plan->cpus,
                .lineage = process ? process->lineage : NULL,
                .n_lineage = process ? process->n_lineage : 0,
                .demands = plan->demands,
                .n_demands = plan->n_demands,
                .share_key = shares ? plan->fingerprint | 1 : 0,
        };
}

enum state run_state(const struct run *run)
{
        if (run->phase < RUN_OPENING)
                return STATE_QUEUED;
        return run->reservation.state == RESERVATION_PAUSED ? STATE_PAUSED : STATE_RUNNING;
}

bool run_is_at_rest(const struct run *run)
{
        return run->phase == RUN_QUEUED || (run->phase == RUN_COUNTING && run->recorded);
}

bool run_could_survive(const struct run *run)
{
        const struct target *target = &run->config->target;

        return run->manager->setup.keeper && run->manager->setup.keeper->capacity > 0 &&
               !run->config->attached && !target->per_thread && target->kind != TARGET_SELF &&
               !plan_is_sampled(run->plan);
}

bool run_survives(const struct run *run)
{
        /* Without a single descriptor, nothing would tell a restart from a reboot. */
        return run->set && run->set->n_kept > 0 && run_could_survive(run) &&
               run->set->n_kept == counters_n_descriptors(run->set->counters);
}

static void on_process_exit(int fd, short what, void *run)
{
        run_end(run, ENDING_TARGET_EXITED);
}

static void on_execs(int fd, short what, void *watch)
{
        exec_watch_wake(watch);
}

int run_watch_process(struct run *run)
{
        struct exec_watch *execs = run->set->counters->execs;

        if (!run->process)
                return 0;

        if (execs) {
                run->exec_event = event_new(run->manager->setup.loop, execs->epoll_fd,
                                            EV_READ | EV_PERSIST, on_execs, execs);
                if (!run->exec_event || event_add(run->exec_event, NULL) < 0)
                        return -ENOMEM;
        }

        run->exit_event = event_new(run->manager->setup.loop, run->process->pidfd, EV_READ,
                                    on_process_exit, run);
        return run->exit_event && event_add(run->exit_event, NULL) == 0 ? 0 : -ENOMEM;
}

void run_follow_reservation(struct run *run)
{
        bool pause = run->reservation.state == RESERVATION_PAUSED;

        if (run->phase == RUN_QUEUED)
                run_open(run);
        if (run->phase != RUN_COUNTING || pause == run->paused)
                return;

        if (pause) {
                uint64_t until_ns = counter_set_deactivate(run->set);

                counters_read(run->set->counters);
                run_fold(run, until_ns, false);
        } else {
                run_fold(run, counter_set_activate(run->set), false);
                /* Others may have counted on meanwhile. */
                if (run->reservation.share_key != 0)
                        accumulator_rebase(&run->accumulator, run->set->counters->readings);
        }
        run->paused = pause;
        run->has_paused = true;
        run->result->state = run_state(run);

        run_checkpoint(run, NULL);
        session_announce_state(run->session, run_report(run));
}

static void run_finish(struct run *run)
{
        struct session *session = run->session;
        struct manager *manager = run->manager;
        const struct error *err = run->error.kind ? &run->error : NULL;
        enum ending ending = run->recorded ? run->result->ending : ENDING_NONE;

        session->run = NULL;
        if (ending != ENDING_NONE) {
                result_free(session->last_result);
                session->last_result = steal(run->result);
                session->unsaved = err != NULL;
                session_announce_state(session, session->last_result);
        }
        if (run->starter)
                operation_fail(run->starter, &run->error);
        run_answer_waiters(run, NULL, ending != ENDING_NONE ? err : NULL);
        run_free(run);

        always_on_notice_end(manager, session, ending);
        session_resume(session);
        session_unref(session);
        manager_release(manager);
}

static void on_saved(void *context, const struct error *err)
{
        struct run *run = context;

        if (err)
                run->error = *err;
        run_release(run);
}

static void on_closed(struct job *job)
{
        run_release(CONTAINER_OF(job, struct run, job));
}

/* Nothing is in flight any more, so nothing else can touch the counters or the result. */
static void run_let_go(struct run *run)
{
        run->released = true;
        if (run->recorded) {
                if (run_checkpoint(run, on_saved) >= 0)
                        run->n_pending++;
                else
                        (void)error_no_memory(&run->error);
        }

        run->n_pending++;
        run->job = (struct job){ .done = on_closed };
        if (run->set)
                counter_set_release(steal(run->set), &run->job);
        else
                worker_submit_for(run->manager->quick_worker, &run->job, run->session->record->uid);
}

void run_release(struct run *run)
{
        if (--run->n_pending > 0 || run->phase != RUN_OVER)
                return;

        if (run->released)
                run_finish(run);
        else
                run_let_go(run);
}

void run_conclude(struct run *run)
{
        struct manager *manager = run->manager;

        run->phase = RUN_OVER;
        timer_cancel(manager->timers, &run->timer);
        if (run->exit_event)
                event_free(steal(run->exit_event));
        if (run->exec_event)
                event_free(steal(run->exec_event));
        arbiter_leave(&manager->arbiter, &run->reservation);
        run->n_pending += recording_finish(run->recording);
        if (run->n_pending == 0)
                run_let_go(run);
        manager_arbitrate(manager);
}

static void run_take_last_reading(struct timer *timer)
{
        struct run *run = CONTAINER_OF(timer, struct run, timer);

        if (counters_read(run->set->counters) == -EAGAIN) {
                timer->fire = run_take_last_reading;
                timer_set(run->manager->timers, timer, monotonic_ns() + READ_AGAIN_NS, 0);
                return;
        }

        run_check_sight(run);
        run_fold(run, run->schedule.end_ns, true);
        run_cut_interval(run);
        run_report_threads(run, true);
        run->result->state = STATE_STOPPED;
        run_conclude(run);
}

void run_end(struct run *run, enum ending ending)
{
        if (run->phase != RUN_COUNTING)
                return;

        run->phase = RUN_STOPPING;
        beacon_put_out(run->beacon);
        run->schedule.end_ns = run->paused ? monotonic_ns() : counter_set_deactivate(run->set);

        /* Whoever waited for the process can be quicker to say stop than its pidfd is. */
        if (ending == ENDING_STOPPED && run->process && process_has_exited(run->process))
                ending = ENDING_TARGET_EXITED;
        run->result->ending = ending;
        log_audit("ended", run->peer.uid, run->peer.pid, session_id(run->session),
                  "session %" PRIu64 ", run %u: %s", session_id(run->session), run->number,
                  ending_names[ending]);
        run_take_last_reading(&run->timer);
}

void run_abort(struct run *run, const struct error *err)
{
        if (!run->error.kind)
                run->error = *err;
        if (run->phase == RUN_QUEUED)
                store_set_queued(run->manager->setup.store, session_id(run->session), false);
        beacon_put_out(run->beacon);
        if (run->phase == RUN_COUNTING && !run->paused)
                counter_set_deactivate(run->set);
        if (run->phase != RUN_OVER)
                run_conclude(run);
}

static void run_hand_over(struct run *run)
{
        run_update(run);
        run->handed_over = true;
        run->set->stays_kept = true;
        run_conclude(run);
}

bool run_end_if_unwanted(struct run *run)
{
        const struct manager *manager = run->manager;
        struct error err = { 0 };

        if (run->phase > RUN_COUNTING)
                return true;
        if (!manager->closing &&
            (run->client || !(run->config->attached || run->phase == RUN_QUEUED)))
                return false;

        if (run->phase < RUN_COUNTING) {
                error_hint(&err, "Connect again, and start the session anew.");
                error_format(&err, ERROR_BAD_STATE, "the start was dropped: %s",
                             manager->closing ? "pmud is shutting down" : "its client hung up");
                run_abort(run, &err);
        } else if (manager->closing && manager->keep_runs && run_survives(run)) {
                run_hand_over(run);
        } else {
                run_end(run, manager->closing ? ENDING_SHUTDOWN : ENDING_DISCONNECTED);
        }
        return true;
}
