/* A trigger, from trigger.set or from a [trigger NAME] section, which is gathered as that JSON. */
#pragma once

#include "daemon/config/fields.h"
#include "daemon/model/trigger.h"

/* The caller clears the config, even on failure. */
int trigger_from_json(struct trigger_config *ret, json_object *object, struct error *err);

/* NULL without memory. */
json_object *trigger_section_new(const char *name);
/* The key is in lower case. */
int trigger_section_set(json_object *section, const char *key, const char *text, struct error *err);
int trigger_from_section(struct trigger_config *ret, json_object *section, struct error *err);
