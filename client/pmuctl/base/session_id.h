/* An ID on the command line: a number, a name or `last`, with `.RUN` for one run. */
#pragma once

#include "client/pmuctl/base/cli.h"

/* Gives params with `session`, and `run` if the ID has one. */
int session_id_parse(struct cli *cli, const char *id, struct json_object **ret, struct error *err);

/* Calls a method that needs no other params. */
int session_id_call(struct cli *cli, const char *method, const char *id, struct json_object **ret,
                    struct error *err);

/*
 * Params that name the session and run of an answer by number. A command's later calls use them,
 * since a name or `last` may by then mean another session.
 */
struct json_object *session_params(const struct json_object *answer);
