#include "daemon/session/session.h"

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

        manager->runtime = setup->runtime;
        manager->decode_config = setup->decode_config;
        manager->uid = geteuid();
        manager->closed_timer.fire = on_closed;
        TAILQ_INIT(&manager->arbiter);
        TAILQ_INIT(&manager->sessions);
        accounts_init(&manager->accounts, setup->descriptor_budget);
        manager_set_policy(manager, policy);

        int r = runtime_init(&manager->runtime);
        if (r >= 0)
                r = always_on_init(manager);
        if (r < 0)
                return r;

        *ret = steal(manager);
        return 0;
}

void manager_free(struct manager *manager)
{
        if (!manager)
                return;

        always_on_clear(manager);
        TAILQ_FOREACH_SAFE(session, &manager->sessions, link)
                session_free(session);
        runtime_clear(&manager->runtime);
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

static void session_shut_down(struct session *session, void *context)
{
        session_end_if_unwanted(session);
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
                    !(run->state == RUN_COUNTING && run_survives(run)))
                        return false;
        }
        return true;
}

void manager_health(const struct manager *manager, struct manager_health *ret)
{
        *ret = (struct manager_health){ manager->accounts.descriptors.used,
                                        manager->runtime.drains };
}
