/* Parts of a config in a few words. The caller frees the text, which is not yet printable. */
#pragma once

#include "client/pmuctl/base/field.h"

/* "all CPUs", "process 123" and so on. Empty for NULL. */
char *describe_target(const struct rpc_target *target);
/* What a session measures. Unless it was wrapped, a CPU target's command is just its client. */
char *describe_subject(const struct rpc_target *target, const char *command, bool wrapped);
char *describe_config(const struct rpc_config *config, const char *command);
/* The same, from the `config` and `provenance` of an answer of session.get. */
char *describe_run(const struct rpc_session_detail *run);
char *describe_list(JSON_ARRAY(struct json_text) list, const char *separator);
/* "a=1 b=2" */
char *describe_labels(const struct json_object *labels);
/* The user, or if that is NULL the uid. */
char *describe_owner(const char *user, uint64_t uid);
