/* A session's config, to and from JSON. Every check of types, ranges and combinations is here. */
#pragma once

#include "daemon/config/fields.h"
#include "daemon/model/trigger.h"
#include "proto/json_writer.h"

/* Also sets text and fixed_hash, which are the same however the config was spelled. */
int config_from_json(struct config **ret, json_object *object, struct error *err);
config_decoder config_from_text;

void target_write(struct json_writer *json, const struct config *config);
void labels_write(struct json_writer *json, const struct label *labels, size_t n_labels);
/* Null for NULL. */
void cpus_write(struct json_writer *json, const char *key, const struct cpuset *cpus);

/* trigger_json.c: a trigger, from trigger.set or a [trigger] section gathered as that JSON. */

/* The caller clears the config, even on failure. The path is as for fields_check(). */
int trigger_from_json(struct trigger_config *ret, json_object *object, const char *path,
                      struct error *err);

/* NULL without memory. */
json_object *trigger_section_new(const char *name);
/* The key is in lower case. */
int trigger_section_set(json_object *section, const char *key, const char *text, struct error *err);
int trigger_from_section(struct trigger_config *ret, json_object *section, struct error *err);
