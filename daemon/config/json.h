/* A session's config and a trigger, to and from JSON. Every check of types, ranges and combinations
 * is here. */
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

/* The caller clears the config, even on failure. The path is as for fields_check(). */
int trigger_from_json(struct trigger_config *ret, json_object *object, const char *path,
                      struct error *err);

void trigger_write(struct json_writer *json, const struct trigger_config *trigger);
