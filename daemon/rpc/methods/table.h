/* Every method, and the params that several have in common. schemas/openrpc.json describes them. */
#pragma once

#include "daemon/rpc/call.h"

/* Each table ends in a method without a name, and the list of them in NULL. */
extern const struct method pmu_methods[];
extern const struct method session_methods[];
extern const struct method history_methods[];
extern const struct method sample_methods[];
extern const struct method place_methods[];
extern const struct method explain_methods[];
extern const struct method thread_methods[];
extern const struct method trigger_methods[];
extern const struct method *const method_tables[];

/* pmu.status, which has a file of its own. */
int status_run(struct call *call, json_object *params, struct error *err);

int method_find(const struct method **ret, const char *name, struct error *err);

#define SESSION_HINT "Give the id from session.stage, or a name. session.list shows both."

/* clang-format off */
#define SESSION_PARAMS                                                                             \
        { "session", FIELD_SESSION, .required = true, .hint = SESSION_HINT },                      \
        { "run", FIELD_NUMBER, 1, UINT32_MAX, .hint = "Runs count from 1." }

#define PER_PARAM { "per", CHOICE_OF(aggregation_names) }

#define PAGE_PARAMS                                                                                \
        { "limit", FIELD_NUMBER, 1, UINT64_MAX },                                                  \
        { "cursor", FIELD_CURSOR, .hint = "Leave it out for the first page." }
/* clang-format on */

/* For a method that gives a result, and takes nothing else. */
extern const struct field result_params[];

/* Its name points into the params. */
struct session_ref params_session(json_object *params);
size_t params_limit(json_object *params, size_t fallback, size_t max);
/* The member `next`, from a cursor that is 0 on the last page. */
void next_write(struct json_writer *json, uint64_t cursor);
