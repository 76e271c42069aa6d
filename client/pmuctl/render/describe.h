/* Parts of a config in a few words. The caller frees the text, which is not yet printable. */
#pragma once

#include "client/pmuctl/base/field.h"

/* "all CPUs", "process 123" and so on. Empty for NULL. */
char *describe_target(const struct json_object *target);
/* What a session measures. Unless it was wrapped, a CPU target's command is just its client. */
char *describe_subject(const struct json_object *target, const char *command, bool wrapped);
char *describe_config(const struct json_object *config, const char *command);
/* The same, from the `config` and `provenance` of an answer of session.get. */
char *describe_run(const struct json_object *run);
/* The strings of an array under key, or the `event` of its objects, joined by separator. */
char *describe_list(const struct json_object *object, const char *key, const char *separator);
/* "a=1 b=2" */
char *describe_labels(const struct json_object *labels);
/* The `user` of an object, or else its `uid`. */
char *describe_owner(const struct json_object *object);
