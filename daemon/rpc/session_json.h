/* What describes a session beside its counts, as JSON: its plan, its record and its claim. */
#pragma once

#include "daemon/session/client.h"
#include "proto/json_writer.h"

/* Each of these writes members into an object that the caller has begun. */

void holders_write(struct json_writer *json, const char *key, const struct holder *holders,
                   size_t n_holders);
void plan_write(struct json_writer *json, const struct plan *plan);
void handed_counters_write(struct json_writer *json, const struct answer *answer);
/* All but the result. */
void stored_session_write(struct json_writer *json, const struct stored_session *stored);
void list_entry_write(struct json_writer *json, const struct list_entry *entry);

/* A whole object, as in a plan. */
void encoding_write(struct json_writer *json, const struct encoding *encoding);

const char *pmu_kind_name(enum pmu_kind kind);
void firing_write(struct json_writer *json, const struct firing *firing);
