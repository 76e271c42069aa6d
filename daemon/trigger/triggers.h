/* All triggers: those of the configuration file, and those that clients have set. */
#pragma once

#include "daemon/trigger/trigger.h"

struct triggers {
        struct observer observer;
        struct manager *manager;
        /* With those that are removed, but still wait for an answer. */
        struct trigger_list list;
};

/* NULL without memory. */
struct triggers *triggers_new(struct manager *manager);
/* After manager_shutdown() has reported, and before the manager is freed. */
void triggers_free(struct triggers *triggers);

/* Once the runs are recovered: sets the clients' triggers that watched those again. */
void triggers_recover(struct triggers *triggers);

/* Makes these the file's triggers. Unchanged ones go on. Takes each config, and logs failures. */
void triggers_configure(struct triggers *triggers, struct trigger_config *configs,
                        size_t n_configs);

/* Adds a client's, in place of that uid's of the same name. Takes the config if it succeeds. */
int triggers_set(struct triggers *triggers, const struct peer *peer, struct trigger_config *config,
                 const struct session *session, struct error *err);
/* One of the client's own. An operator may name another uid's. */
int triggers_delete(struct triggers *triggers, const struct client *client, uid_t uid,
                    const char *name, struct error *err);
bool trigger_is_shown_to(const struct trigger *trigger, const struct client *client);

/* Checks it against the session and the client's rights, and puts it. Takes the config. Gives
 * session. */
void client_set_trigger(struct client *client, struct request *request,
                        const struct session_ref *ref, struct triggers *triggers,
                        struct trigger_config *config);
