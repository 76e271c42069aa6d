#include "daemon/session/run.h"

DEFINE_CLEANUP(struct manager, manager_free)

static void on_closed(struct timer *timer)
{
        struct manager *manager = CONTAINER_OF(timer, struct manager, closed_timer);

        if (manager->n_outstanding == 0 && manager->on_closed)
                steal(manager->on_closed)(manager->closed_context);
}

int manager_new(struct manager **ret, const struct manager_setup *setup, struct policy *policy)
{
        CLEANUP(manager_free) struct manager *manager = calloc(1, sizeof(*manager));
        if (!manager)
                return -ENOMEM;

        manager->setup = *setup;
        manager->uid = geteuid();
        manager->kallsyms.kallsyms = KALLSYMS_INIT;
        manager->closed_timer.fire = on_closed;
        TAILQ_INIT(&manager->arbiter);
        TAILQ_INIT(&manager->sessions);
        TAILQ_INIT(&manager->sets);
        accounts_init(&manager->accounts, setup->descriptor_budget);
        manager_set_policy(manager, policy);

        int r = timers_new(&manager->timers, setup->loop);
        if (r >= 0)
                r = worker_new(&manager->quick_worker, setup->loop, "pmud-open");
        if (r >= 0)
                r = worker_new(&manager->slow_worker, setup->loop, "pmud-open-slow");
        if (r < 0)
                return r;

        manager->kallsyms.timers = manager->timers;
        *ret = steal(manager);
        return 0;
}

void manager_free(struct manager *manager)
{
        if (!manager)
                return;

        worker_free(manager->quick_worker);
        worker_free(manager->slow_worker);
        always_on_free(manager->always_on);
        TAILQ_FOREACH_SAFE(session, &manager->sessions, link)
                session_free(session);
        timers_free(manager->timers);
        kallsyms_forget(&manager->kallsyms.kallsyms);
        accounts_clear(&manager->accounts);
        policy_clear(&manager->policy);
        free(manager);
}

void manager_set_policy(struct manager *manager, struct policy *policy)
{
        policy_clear(&manager->policy);
        manager->policy = *policy;
        *policy = (struct policy){ 0 };
        accounts_set_limits(&manager->accounts, &manager->policy.limits);
}

void manager_arbitrate(struct manager *manager)
{
        struct reservation *reservation;

        if (manager->arbitrating || manager->closing)
                return;

        manager->arbitrating = true;
        while ((reservation = arbiter_step(&manager->arbiter)))
                run_follow_reservation(CONTAINER_OF(reservation, struct run, reservation));
        manager->arbitrating = false;
}

void manager_release(struct manager *manager)
{
        if (--manager->n_outstanding == 0 && manager->closing)
                timer_set(manager->timers, &manager->closed_timer, 0, 0);
}

struct worker *manager_worker(const struct manager *manager, const struct config *config,
                              const struct plan *plan)
{
        /*
         * Closing a tracepoint takes 50 ms, attaching may have to wait for threads to settle, and a
         * recording first reads the mappings of all that runs.
         */
        bool attaches = (config->target.kind == TARGET_PID || plan_records(plan)) &&
                        !config->target.on_exec;

        return attaches || plan_has_tracepoints(plan) ? manager->slow_worker
                                                      : manager->quick_worker;
}

int manager_check_storage(struct manager *manager, const struct account *account, struct error *err)
{
        return account_check_storage(account, &manager->accounts.limits,
                                     store_bytes_of(manager->setup.store, account->uid), err);
}

static void session_shut_down(struct session *session, void *context)
{
        if (session->run)
                run_end_if_unwanted(session->run);
}

void manager_shutdown(struct manager *manager, bool keep_runs, void (*done)(void *context),
                      void *context)
{
        manager->closing = true;
        manager->keep_runs = keep_runs;
        manager->on_closed = done;
        manager->closed_context = context;

        manager->n_outstanding++;
        manager_visit(manager, session_shut_down, NULL);
        manager_release(manager);
}

bool manager_can_restart(const struct manager *manager)
{
        const struct session *session;

        TAILQ_FOREACH(session, &manager->sessions, link) {
                const struct run *run = session->run;

                if (run && !session->record->always_on &&
                    !(run->phase == RUN_COUNTING && run_survives(run)))
                        return false;
        }
        return true;
}

void manager_health(const struct manager *manager, struct manager_health *ret)
{
        *ret = manager->health;
        ret->n_counters = manager->accounts.descriptors.used;
}
