/*
 * A [session NAME] section. It is gathered as the JSON that session.stage takes, so that both
 * pass the same checks.
 */
#pragma once

#include "daemon/config/fields.h"

/* NULL without memory. */
json_object *session_section_new(const char *name);
/* The key is in lower case. May change the value. */
int session_section_set(json_object *section, const char *key, char *value, struct error *err);
/* Whether the key may be repeated, to go on with its list. */
bool session_section_is_list(const char *key);
