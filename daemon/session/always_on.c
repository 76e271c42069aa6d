/* The configuration file's sessions, for which the daemon is its own client. */
#include "daemon/base/log.h"
#include "daemon/session/session.h"

/* A cgroup that is not there yet, or a disk that is full, may well be fine later. */
#define RETRY_NS (10 * NS_PER_S)

/* One [session] section. Each step stages it or starts it, until it runs. */
struct always_on {
        struct manager *manager;
        struct config *config;
        /* 0 until it is staged. */
        uint64_t session;
        struct request request;
        bool asking;
        /* It is no longer configured, and waits only for its answer. */
        bool removed;
        bool has_failed;
        struct timer timer;
        TAILQ_ENTRY(always_on) link;
};

static void always_on_free(struct always_on *entry)
{
        timer_cancel(entry->manager->runtime.timers, &entry->timer);
        TAILQ_REMOVE(&entry->manager->always_on, entry, link);
        config_free(entry->config);
        free(entry);
}

static void always_on_step_in(struct always_on *entry, uint64_t delay_ns)
{
        timer_set(entry->manager->runtime.timers, &entry->timer, monotonic_ns() + delay_ns, 0);
}

static void on_answer(struct request *request, const struct answer *answer)
{
        struct always_on *entry = CONTAINER_OF(request, struct always_on, request);
        const struct error *err = answer->error;

        entry->asking = false;
        if (entry->removed || entry->manager->closing) {
                always_on_free(entry);
        } else if (err) {
                if (!entry->has_failed)
                        log_error("cannot run [session %s], and will keep trying: %s. %s",
                                  entry->config->name, err->message, err->hint);
                entry->has_failed = true;
                if (err->kind == ERROR_NOT_FOUND && !entry->config->target.cgroup)
                        entry->session = 0;
                always_on_step_in(entry, RETRY_NS);
        } else if (answer->plan) {
                entry->session = answer->session;
                always_on_step_in(entry, 0);
        } else {
                entry->has_failed = false;
        }
}

static void always_on_step(struct timer *timer)
{
        struct always_on *entry = CONTAINER_OF(timer, struct always_on, timer);
        struct manager *manager = entry->manager;
        const struct session *session = session_find(manager, entry->session);
        struct error err = { 0 };
        struct config *copy;

        if (manager->closing || entry->asking || (session && session->run))
                return;

        entry->asking = true;
        if (entry->session != 0)
                client_start(manager->own_client, &entry->request,
                             &(struct session_ref){ .id = entry->session }, WAIT_FOREVER);
        else if (manager->decode_config(&copy, entry->config->text, &err) >= 0)
                client_stage(manager->own_client, &entry->request, NULL, copy);
        else
                on_answer(&entry->request, &(struct answer){ .error = &err });
}

/* One that an operator stopped stays stopped until the next reload. */
static void on_state(void *context, const struct result *result)
{
        struct manager *manager = context;
        struct always_on *entry;

        TAILQ_FOREACH(entry, &manager->always_on, link)
                if (entry->session == result->session && result->ending != ENDING_NONE &&
                    result->ending != ENDING_STOPPED && result->ending != ENDING_DURATION)
                        always_on_step_in(entry, RETRY_NS);
}

int always_on_init(struct manager *manager)
{
        static const struct listener listener = { .on_state = on_state };

        TAILQ_INIT(&manager->always_on);
        manager->own_client =
                client_make(manager, &(struct peer){ .uid = manager->uid }, &listener, manager);
        return manager->own_client ? 0 : -ENOMEM;
}

void always_on_clear(struct manager *manager)
{
        TAILQ_FOREACH_SAFE(entry, &manager->always_on, link)
                always_on_free(entry);
        if (manager->own_client)
                client_unref(manager->own_client);
}

static struct always_on *always_on_find(const struct manager *manager, const char *config_text)
{
        struct always_on *entry;

        TAILQ_FOREACH(entry, &manager->always_on, link)
                if (!entry->removed && string_equal(entry->config->text, config_text))
                        return entry;
        return NULL;
}

static void always_on_add(struct manager *manager, struct config *config)
{
        struct always_on *entry = always_on_find(manager, config->text);

        if (!entry && (entry = malloc(sizeof(*entry)))) {
                *entry = (struct always_on){ manager, steal(config), .request.finish = on_answer,
                                             .timer.fire = always_on_step };
                TAILQ_INSERT_TAIL(&manager->always_on, entry, link);
        }
        if (entry)
                always_on_step_in(entry, 0);
        else
                log_error("cannot run [session %s]: out of memory", config->name);
        config_free(config);
}

/* Gives a run that has survived a restart to its section, and stops one that has none. */
static void session_match_section(struct session *session, void *context)
{
        static const struct error removed = { ERROR_BAD_STATE, "it is no longer configured" };
        struct run *run = session->run;

        if (!run || !session->record->always_on || run->state > RUN_COUNTING)
                return;

        struct always_on *entry = always_on_find(session->manager, session->record->config);
        if (entry && entry->session == 0 && !entry->asking)
                entry->session = session_id(session);
        if (entry && entry->session == session_id(session))
                return;

        if (run->state == RUN_COUNTING)
                run_end(run, ENDING_STOPPED);
        else
                run_abort(run, &removed);
}

void manager_set_always_on(struct manager *manager, struct config **configs, size_t n_configs)
{
        TAILQ_FOREACH_SAFE(entry, &manager->always_on, link) {
                bool stays = false;

                for (size_t i = 0; i < n_configs; i++)
                        stays |= string_equal(configs[i]->text, entry->config->text);
                entry->removed |= !stays;
                if (entry->removed && !entry->asking)
                        always_on_free(entry);
        }
        for (size_t i = 0; i < n_configs; i++)
                always_on_add(manager, configs[i]);
        free(configs);
        manager_visit(manager, session_match_section, NULL);
}
