#include "daemon/session/session.h"

enum {
        /* Older ones are planned again when they start. */
        MAX_STAGED_IN_MEMORY = 64,
        MAX_SUBSCRIPTIONS = 1024,
};

struct session *session_new(struct manager *manager, struct record *record)
{
        struct account *account = accounts_get(&manager->accounts, record->uid);
        struct session *session = account ? calloc(1, sizeof(*session)) : NULL;
        if (!session) {
                record_free(record);
                return NULL;
        }

        session->manager = manager;
        session->record = record;
        session->account = account;
        session->n_references = 1;
        TAILQ_INIT(&session->parked);
        TAILQ_INIT(&session->waiters);
        TAILQ_INIT(&session->subscriptions);
        TAILQ_INSERT_HEAD(&manager->sessions, session, link);
        return session;
}

void session_drop_plan(struct session *session)
{
        plan_free(steal(session->plan));
        process_free(steal(session->process));
}

void session_free(struct session *session)
{
        struct manager *manager = session->manager;

        TAILQ_REMOVE(&manager->sessions, session, link);
        if (session->changed)
                manager->forgotten[manager->n_forgotten++ % ARRAY_SIZE(manager->forgotten)] =
                        session_id(session);

        session_unsubscribe(session, NULL);
        session_drop_plan(session);
        result_free(session->last_result);
        config_free(session->config);
        record_free(session->record);
        free(session);
}

struct session *session_ref(struct session *session)
{
        session->n_references++;
        return session;
}

static bool store_is_caught_up(struct store *store)
{
        struct store_health health;

        store_health(store, &health);
        return !health.problem[0] && health.backlog_bytes == 0;
}

static void manager_sweep(struct manager *manager)
{
        size_t n_staged = 0;

        if (manager->n_visitors > 0)
                return;

        TAILQ_FOREACH_SAFE(other, &manager->sessions, link) {
                if (other->n_references > 0 || !TAILQ_EMPTY(&other->subscriptions))
                        continue;

                bool stays = other->unsaved ? !store_is_caught_up(manager->runtime.store)
                                            : (other->plan || other->cancelled) &&
                                                      ++n_staged <= MAX_STAGED_IN_MEMORY;
                if (!stays || other->deleted)
                        session_free(other);
        }
}

void session_unref(struct session *session)
{
        if (--session->n_references == 0)
                manager_sweep(session->manager);
}

void manager_visit(struct manager *manager, void (*visit)(struct session *session, void *context),
                   void *context)
{
        struct session *session;

        manager->n_visitors++;
        TAILQ_FOREACH(session, &manager->sessions, link)
                visit(session, context);
        manager->n_visitors--;
        manager_sweep(manager);
}

struct session *session_find(const struct manager *manager, uint64_t id)
{
        struct session *session;

        TAILQ_FOREACH(session, &manager->sessions, link)
                if (session_id(session) == id)
                        return session;
        return NULL;
}

bool manager_has_forgotten(const struct manager *manager, uint64_t id, uint64_t since)
{
        if (manager->n_forgotten - since > ARRAY_SIZE(manager->forgotten))
                return true;

        for (uint64_t i = since; i < manager->n_forgotten; i++)
                if (manager->forgotten[i % ARRAY_SIZE(manager->forgotten)] == id)
                        return true;
        return false;
}

void manager_release(struct manager *manager)
{
        if (--manager->n_outstanding == 0 && manager->closing)
                timer_set(manager->runtime.timers, &manager->closed_timer, 0, 0);
}

enum state session_state(const struct session *session)
{
        if (!session->run)
                return session->record->n_runs > 0 ? STATE_STOPPED : STATE_STAGED;
        if (session->run->state == RUN_NEW)
                return STATE_QUEUED;
        return session->admission.reservation.state == RESERVATION_PAUSED ? STATE_PAUSED
                                                                          : STATE_RUNNING;
}

int session_decode_config(struct session *session, struct error *err)
{
        if (session->config)
                return 0;
        return session->manager->decode_config(&session->config, session->record->config, err);
}

int session_subscribe(struct session *session, struct client *client, struct error *err)
{
        struct subscription *subscription;

        TAILQ_FOREACH(subscription, &session->subscriptions, link)
                if (subscription->client == client)
                        return 0;

        if (!client->listener)
                return 0;
        if (client->n_subscriptions >= MAX_SUBSCRIPTIONS) {
                error_hint(err, "Use another connection for more.");
                return error_set(err, ERROR_LIMIT, "a connection may subscribe to %d sessions",
                                 MAX_SUBSCRIPTIONS);
        }

        subscription = calloc(1, sizeof(*subscription));
        if (!subscription)
                return error_no_memory(err);

        subscription->client = client;
        client->n_subscriptions++;
        TAILQ_INSERT_TAIL(&session->subscriptions, subscription, link);
        return 0;
}

void session_unsubscribe(struct session *session, const struct client *client)
{
        TAILQ_FOREACH_SAFE(subscription, &session->subscriptions, link) {
                if (client && subscription->client != client)
                        continue;

                subscription->client->n_subscriptions--;
                TAILQ_REMOVE(&session->subscriptions, subscription, link);
                free(subscription);
        }
}

void session_announce_state(const struct session *session, const struct result *result)
{
        const struct client *client = session->manager->own_client;
        const struct subscription *subscription;

        if (session->record->always_on)
                client->listener->on_state(client->context, result);
        TAILQ_FOREACH(subscription, &session->subscriptions, link) {
                client = subscription->client;
                if (client_may_see(client, session))
                        client->listener->on_state(client->context, result);
        }
}

void session_announce_firing(const struct session *session, const struct firing *firing,
                             const struct error *err)
{
        const struct subscription *subscription;

        TAILQ_FOREACH(subscription, &session->subscriptions, link)
                if (client_may_see(subscription->client, session))
                        subscription->client->listener->on_firing(subscription->client->context,
                                                                  firing, err);
}

void session_announce_interval(void *context, const struct interval_counts *interval)
{
        const struct session *session = context;
        struct observer *observer = session->manager->observer;
        const struct subscription *subscription;

        if (observer)
                observer->on_interval(observer, session, interval);
        TAILQ_FOREACH(subscription, &session->subscriptions, link) {
                const struct client *client = subscription->client;

                if (client_may_see(client, session))
                        client->listener->on_interval(client->context, interval);
        }
}
