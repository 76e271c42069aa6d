/* A session's config, to and from JSON. Every check of types, ranges and combinations is here. */
#pragma once

#include "daemon/config/fields.h"
#include "proto/json_writer.h"

/* Also sets text and fixed_hash, which are the same however the config was spelled. */
int config_from_json(struct config **ret, json_object *object, struct error *err);
config_decoder config_from_text;

void target_write(struct json_writer *json, const struct config *config);
void labels_write(struct json_writer *json, const struct label *labels, size_t n_labels);
/* Null for NULL. */
void cpus_write(struct json_writer *json, const char *key, const struct cpuset *cpus);
