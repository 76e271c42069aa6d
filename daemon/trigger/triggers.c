#include "daemon/trigger/triggers.h"

#include "daemon/base/log.h"
#include "daemon/store/tables/triggers.h"

static struct trigger_list *list_of(struct observer *observer)
{
        return &CONTAINER_OF(observer, struct triggers, observer)->list;
}

static bool is_watching(struct observer *observer, const struct session *session)
{
        TAILQ_FOREACH_SAFE(trigger, list_of(observer), link)
                if (trigger_watches(trigger, session))
                        return true;
        return false;
}

/*
 * A recording changes the counts that triggers watch, so none judges an interval in which one of
 * the session's has run. Nor the last of a run, which is short, and has nothing left to record.
 */
static void on_interval(struct observer *observer, const struct session *session,
                        const struct interval_counts *interval)
{
        uint64_t from_ns = session->run->counts.start_ns + interval->from_ns;
        bool is_disturbed = false;

        if (session->run->state != RUN_COUNTING || !session->run->is_stored)
                return;

        TAILQ_FOREACH_SAFE(trigger, list_of(observer), link)
                is_disturbed |= trigger->last.session == session_id(session) &&
                                trigger_has_recorded_since(trigger, from_ns);
        TAILQ_FOREACH_SAFE(trigger, list_of(observer), link) {
                if (!trigger_watches(trigger, session))
                        continue;
                trigger_keep(trigger, session);
                if (!is_disturbed)
                        trigger_take_interval(trigger, session, interval);
        }
}

static void on_deleted(struct observer *observer, const struct session *session)
{
        TAILQ_FOREACH_SAFE(trigger, list_of(observer), link)
                if (trigger->session == session_id(session))
                        trigger_remove(trigger);
}

struct triggers *triggers_new(struct manager *manager)
{
        struct triggers *triggers = malloc(sizeof(*triggers));
        if (!triggers)
                return NULL;

        *triggers = (struct triggers){ { is_watching, on_interval, on_deleted }, manager };
        TAILQ_INIT(&triggers->list);
        manager->observer = &triggers->observer;
        return triggers;
}

void triggers_free(struct triggers *triggers)
{
        if (!triggers)
                return;

        triggers->manager->observer = NULL;
        TAILQ_FOREACH_SAFE(trigger, &triggers->list, link) {
                if (trigger->uid != FILE_UID && !trigger->is_removed)
                        log_info("trigger '%s' of uid %u ends with the daemon%s",
                                 trigger->config.name, trigger->uid,
                                 trigger->kept_run > 0 ? ", unless its run goes on" : "");
                trigger_free(trigger);
        }
        free(triggers);
}

static struct trigger *triggers_find(struct triggers *triggers, uid_t uid, const char *name)
{
        TAILQ_FOREACH_SAFE(trigger, &triggers->list, link)
                if (!trigger->is_removed && trigger->uid == uid &&
                    string_equal(trigger->config.name, name))
                        return trigger;
        return NULL;
}

static int triggers_put(struct triggers *triggers, const struct peer *peer, uid_t uid,
                        struct trigger_config *config, uint64_t session, struct error *err)
{
        struct trigger *old = triggers_find(triggers, uid, config->name);
        size_t n_others = 0;

        TAILQ_FOREACH_SAFE(trigger, &triggers->list, link)
                n_others += trigger->uid == uid && trigger != old && !trigger->is_removed;
        if (n_others >= MAX_TRIGGERS) {
                error_hint(err, "Delete one with trigger.delete.");
                return error_set(err, ERROR_LIMIT, "a uid may have %d triggers", MAX_TRIGGERS);
        }

        int r = trigger_new(&triggers->list, triggers->manager, peer, uid, config, session, err);
        if (r >= 0 && old)
                trigger_remove(old);
        return r;
}

/* An always-on session is followed by its name, since a reload may replace it. */
int triggers_set(struct triggers *triggers, const struct peer *peer, struct trigger_config *config,
                 const struct session *session, struct error *err)
{
        const struct record *record = session->record;

        if (record->always_on && string_set(&config->session, record->name) < 0)
                return error_no_memory(err);

        int r = triggers_put(triggers, peer, peer->uid, config,
                             record->always_on ? 0 : record->session, err);
        if (r >= 0)
                trigger_keep(TAILQ_LAST(&triggers->list, trigger_list), session);
        return r;
}

static void triggers_set_again(struct triggers *triggers, const struct kept_trigger *kept)
{
        const struct session *session = session_find(triggers->manager, kept->session);
        CLEANUP(trigger_config_clear) struct trigger_config config = { 0 };
        struct error err = { .message = "its run has ended" };
        struct peer peer = { 0 };

        if (trigger_decode(&config, &peer, kept->data) < 0)
                error_format(&err, ERROR_STORAGE, "its settings cannot be read");
        else if (session && session->run && session->run->state == RUN_COUNTING &&
                 triggers_set(triggers, &peer, &config, session, &err) >= 0)
                err.message[0] = '\0';

        if (err.message[0])
                log_warning("trigger '%s' of uid %u ends: %s", kept->name, kept->uid, err.message);
        peer_clear(&peer);
}

static void on_kept(void *context, const struct error *err, const struct kept_trigger *kept)
{
        struct triggers *triggers = context;

        if (err)
                log_warning("cannot set the clients' triggers again: %s", err->message);
        if (!kept)
                manager_release(triggers->manager);
        else if (!triggers->manager->closing && !triggers_find(triggers, kept->uid, kept->name))
                triggers_set_again(triggers, kept);
}

void triggers_recover(struct triggers *triggers)
{
        struct manager *manager = triggers->manager;

        if (TAILQ_EMPTY(&manager->sessions))
                return;

        manager->n_outstanding++;
        if (store_triggers(manager->runtime.store, on_kept, triggers) < 0)
                on_kept(triggers, &error_out_of_memory, NULL);
}

void triggers_configure(struct triggers *triggers, struct trigger_config *configs, size_t n_configs)
{
        TAILQ_FOREACH_SAFE(trigger, &triggers->list, link) {
                bool stays = trigger->uid != FILE_UID;

                for (size_t i = 0; i < n_configs; i++)
                        stays |= trigger_config_equal(&configs[i], &trigger->config);
                if (!stays)
                        trigger_remove(trigger);
        }

        for (struct trigger_config *config = configs; n_configs-- > 0; config++) {
                struct error err = { 0 };

                if (!triggers_find(triggers, FILE_UID, config->name) &&
                    triggers_put(triggers, &(struct peer){ .uid = triggers->manager->uid },
                                 FILE_UID, config, 0, &err) < 0)
                        log_error("cannot set [trigger %s]: %s", config->name, err.message);
                trigger_config_clear(config);
        }
}

bool trigger_is_shown_to(const struct trigger *trigger, const struct client *client)
{
        return !trigger->is_removed &&
               (trigger->uid == client->peer.uid || client_role(client) == ROLE_OPERATOR);
}

int triggers_delete(struct triggers *triggers, const struct client *client, uid_t uid,
                    const char *name, struct error *err)
{
        struct trigger *trigger = triggers_find(triggers, uid, name);

        if (!trigger || !trigger_is_shown_to(trigger, client)) {
                error_hint(
                        err,
                        "trigger.list shows them. One of pmud.conf goes when it is removed there.");
                return error_set(err, ERROR_NOT_FOUND, "uid %u has no trigger '%s'", uid, name);
        }

        log_audit("deleted", client->peer.uid, client->peer.pid, trigger->session,
                  "trigger '%s' of uid %u", name, uid);
        trigger_remove(trigger);
        return 0;
}
