/* An ID on the command line: a number, a name, `last` or a file, with `.RUN` for one run. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/options.h"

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

/* Calls a method that needs only those. */
int run_call(struct cli *cli, uint64_t session, uint64_t run, struct rpc_call call,
             struct error *err);

/* session_file.c: a session file in place of an ID. A pmud without privileges serves it. */

/* Whether the text is sure to mean a file, so that no session of that name is looked for. */
bool session_file_exists(const char *text);
bool session_file_has_suffix(const char *text);

/* From now on calls are about the file, whose session this gives. */
int session_file_open(struct cli *cli, const char *path, uint64_t *ret_session, struct error *err);
/* From now on they go to the usual daemon again. It does nothing if no file is open. */
int session_file_close(struct cli *cli, struct error *err);

/* per.c: -A and --per-core to --per-node: how finely the counts of CPUs are shown. */

/* For a const char *, which becomes the protocol's `per`. The second lacks -A. */
extern const struct option_spec per_specs[];
#define group_specs (per_specs + 1)

/* As session_id_call(). It fails if the run cannot be grouped so. per may be NULL. */
int per_call(struct cli *cli, const char *id, const char *per, struct rpc_call call,
             struct error *err);
