/* The configuration file's sessions, for which the daemon is its own client. */
#include "daemon/base/log.h"
#include "daemon/session/run.h"

/* A cgroup that is not there yet, or a disk that is full, may well be fine later. */
#define RETRY_NS (10 * NS_PER_S)

struct wish {
        struct always_on *owner;
        struct config *config;
        /* 0 until it is staged. */
        uint64_t session;
        struct request request;
        bool asking;
        bool withdrawn;
        bool has_failed;
        struct timer timer;
        TAILQ_ENTRY(wish) link;
};

struct always_on {
        struct manager *manager;
        struct client *client;
        TAILQ_HEAD(, wish) wishes;
};

static void wish_free(struct wish *wish)
{
        timer_cancel(wish->owner->manager->timers, &wish->timer);
        TAILQ_REMOVE(&wish->owner->wishes, wish, link);
        config_free(wish->config);
        free(wish);
}

static void wish_pursue_in(struct wish *wish, uint64_t delay_ns)
{
        timer_set(wish->owner->manager->timers, &wish->timer, monotonic_ns() + delay_ns, 0);
}

static void on_answer(struct request *request, const struct answer *answer)
{
        struct wish *wish = CONTAINER_OF(request, struct wish, request);
        const struct error *err = answer->error;

        wish->asking = false;
        if (wish->withdrawn || wish->owner->manager->closing) {
                wish_free(wish);
        } else if (err) {
                if (!wish->has_failed)
                        log_error("cannot run [session %s], and will keep trying: %s. %s",
                                  wish->config->name, err->message, err->hint);
                wish->has_failed = true;
                if (err->kind == ERROR_NOT_FOUND && !wish->config->target.cgroup)
                        wish->session = 0;
                wish_pursue_in(wish, RETRY_NS);
        } else if (answer->plan) {
                wish->session = answer->session;
                wish_pursue_in(wish, 0);
        } else {
                wish->has_failed = false;
        }
}

static void wish_pursue(struct timer *timer)
{
        struct wish *wish = CONTAINER_OF(timer, struct wish, timer);
        struct always_on *owner = wish->owner;
        const struct session *session = session_find(owner->manager, wish->session);
        struct error err = { 0 };
        struct config *copy;

        if (owner->manager->closing || wish->asking || (session && session->run))
                return;

        wish->asking = true;
        if (wish->session != 0)
                client_start(owner->client, &wish->request,
                             &(struct session_ref){ .id = wish->session }, WAIT_FOREVER);
        else if (owner->manager->setup.decode_config(&copy, wish->config->text, &err) >= 0)
                client_stage(owner->client, &wish->request, NULL, copy);
        else
                on_answer(&wish->request, &(struct answer){ .error = &err });
}

static struct wish *always_on_find(const struct always_on *always_on, const char *config_text)
{
        struct wish *wish;

        TAILQ_FOREACH(wish, &always_on->wishes, link)
                if (!wish->withdrawn && string_equal(wish->config->text, config_text))
                        return wish;
        return NULL;
}

/* One that an operator stopped stays stopped until the next reload. */
void always_on_notice_end(struct manager *manager, const struct session *session,
                          enum ending ending)
{
        if (!manager->always_on || !session->record->always_on || ending == ENDING_NONE ||
            ending == ENDING_STOPPED || ending == ENDING_DURATION)
                return;

        struct wish *wish = always_on_find(manager->always_on, session->record->config);
        if (wish && wish->session == session_id(session))
                wish_pursue_in(wish, RETRY_NS);
}

static struct always_on *always_on_new(struct manager *manager)
{
        static const struct listener deaf = { 0 };
        struct peer self = { .uid = manager->uid };

        CLEANUP(free) struct always_on *always_on = calloc(1, sizeof(*always_on));
        if (!always_on || !(always_on->client = client_make(manager, &self, &deaf, NULL)))
                return NULL;

        always_on->manager = manager;
        always_on->client->internal = true;
        TAILQ_INIT(&always_on->wishes);
        return steal(always_on);
}

void always_on_free(struct always_on *always_on)
{
        if (!always_on)
                return;

        TAILQ_FOREACH_SAFE(wish, &always_on->wishes, link)
                wish_free(wish);
        client_hang_up(always_on->client);
        free(always_on);
}

static void always_on_add(struct always_on *always_on, struct config *config)
{
        struct wish *wish = always_on_find(always_on, config->text);

        if (wish || !(wish = calloc(1, sizeof(*wish)))) {
                config_free(config);
        } else {
                wish->owner = always_on;
                wish->config = config;
                wish->request.finish = on_answer;
                wish->timer.fire = wish_pursue;
                TAILQ_INSERT_TAIL(&always_on->wishes, wish, link);
        }
        if (wish)
                wish_pursue_in(wish, 0);
}

/* Gives a run that has survived a restart to its wish, and stops one that has none. */
static void session_match_wish(struct session *session, void *always_on)
{
        struct run *run = session->run;
        struct error err = { 0 };

        if (!run || !session->record->always_on || run->phase > RUN_COUNTING)
                return;

        struct wish *wish = always_on_find(always_on, session->record->config);
        if (wish && wish->session == 0 && !wish->asking)
                wish->session = session_id(session);
        if (wish && wish->session == session_id(session))
                return;

        error_format(&err, ERROR_BAD_STATE, "it is no longer configured");
        if (run->phase == RUN_COUNTING)
                run_end(run, ENDING_STOPPED);
        else
                run_abort(run, &err);
}

void manager_set_always_on(struct manager *manager, struct config **configs, size_t n_configs)
{
        if (!manager->always_on)
                manager->always_on = always_on_new(manager);

        struct always_on *always_on = manager->always_on;
        if (!always_on) {
                log_error("cannot run the configured sessions: out of memory");
                for (size_t i = 0; i < n_configs; i++)
                        config_free(configs[i]);
                free(configs);
                return;
        }

        TAILQ_FOREACH_SAFE(wish, &always_on->wishes, link) {
                bool stays = false;

                for (size_t i = 0; i < n_configs; i++)
                        stays |= string_equal(configs[i]->text, wish->config->text);
                wish->withdrawn |= !stays;
                if (wish->withdrawn && !wish->asking)
                        wish_free(wish);
        }
        for (size_t i = 0; i < n_configs; i++)
                always_on_add(always_on, configs[i]);
        free(configs);
        manager_visit(manager, session_match_wish, always_on);
}
