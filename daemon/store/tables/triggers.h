/* Clients' triggers, kept for the daemon that goes on with the runs that they watch. */
#pragma once

#include "daemon/model/trigger.h"
#include "daemon/store/store.h"

struct kept_trigger {
        uid_t uid;
        const char *name;
        uint64_t session;
        uint32_t run;
        /* Its settings and its owner's rights. Empty: it is deleted. */
        struct cursor data;
};

/* Copies it, in place of that uid's of the same name. It is retried if it fails. */
int store_keep_trigger(struct store *store, const struct kept_trigger *trigger);

/* Gets each, and then NULL. err is set if they cannot be read. */
typedef void store_found_trigger(void *context, const struct error *err,
                                 const struct kept_trigger *trigger);

/* Those of runs that have not ended. */
int store_triggers(struct store *store, store_found_trigger *found, void *context);
