/* An ID on the command line: a number, a name, `last` or a file, with `.RUN` for one run. */
#pragma once

#include "client/pmuctl/base/cli.h"

/* Gives params with `session`, and `run` if the ID has one. Later calls go to where it is. */
int session_id_parse(struct cli *cli, const char *id, struct rpc_params **ret, struct error *err);

/* Calls a method that needs no other params. */
int session_id_call(struct cli *cli, const char *id, struct rpc_call call, struct error *err);

/*
 * Params that name the session and run of an answer by number. A command's later calls use them,
 * since a name or `last` may by then mean another session.
 */
#define session_params(answer) run_params(field_number(answer, session), field_number(answer, run))
/* Either is left out if it is 0. */
struct rpc_params *run_params(uint64_t session, uint64_t run);
