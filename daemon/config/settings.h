/* What the configuration file says. docs/pmud.conf.5.scd describes it. */
#pragma once

#include "daemon/config/fields.h"
#include "daemon/model/trigger.h"
#include "daemon/session/policy.h"
#include "daemon/store/store.h"

#define DEFAULT_CONFIG_PATH "/etc/pmud/pmud.conf"

/* Starts zeroed. */
struct settings {
        struct policy policy;
        struct retention retention;
        /* The sessions that are always on, and the line of each one's heading. */
        struct config **sessions;
        unsigned *session_lines;
        size_t n_sessions;
        struct trigger_config *triggers;
        size_t n_triggers;
        bool allows_stack_copies;
        /* The directory of the vendor tables. NULL: the default. */
        char *tables;
        /* With those of metrics.d, beside the file. Only settings_load() reads them. */
        struct definitions *metrics;
};

/*
 * Errors begin with the file and the line. Both look names up, so they are not for the event loop.
 * A path that is NULL means the default file, which may be absent.
 */
int settings_load(struct settings *ret, const char *path, struct error *err);
int settings_parse(struct settings *ret, const char *path, const char *text, size_t size,
                   struct error *err);
void settings_clear(struct settings *settings);

DEFINE_CLEAR(struct settings, settings_clear)

/*
 * sections.c: [session NAME] and [trigger NAME]. They are gathered as the JSON that session.stage
 * and trigger.set take, so that both ways pass the same checks.
 */

/* NULL without memory. */
json_object *section_new(bool is_trigger, const char *name);
/* The key is in lower case. A session's value may be changed. */
int session_section_set(json_object *section, const char *key, char *value, struct error *err);
int trigger_section_set(json_object *section, const char *key, const char *text, struct error *err);
int trigger_from_section(struct trigger_config *ret, json_object *section, struct error *err);
/* Whether the key may be repeated, to go on with its list. */
bool session_section_is_list(const char *key);

/* check.c: pmud --check-config. */

/*
 * Reads the file (NULL: the default), and resolves the names in its sessions. It opens no counter.
 * Like pmud_serve(), it drops the capabilities of the process.
 */
int check_config(const char *path, const char *tables, struct error *err);
