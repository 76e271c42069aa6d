/* Starting and stopping a session, with what a person should be told on the way. */
#pragma once

#include "client/pmuctl/base/cli.h"

/* The option that gives wait_ns. */
#define WAIT_OPTION(offset)                                                                        \
        {                                                                                          \
                0, "wait", "TIME", option_duration, offset,                                        \
                        "queue this long if the counters are taken"                                \
        }

/* If it has to queue, it says on stderr for whom. Ctrl-C then gives -EINTR. ret may be NULL. */
int session_start(struct cli *cli, struct rpc_params *params, uint64_t wait_ns,
                  struct rpc_session_state **ret, struct error *err);

/* Gives the result even with an error, where it was counted but could not be stored. */
int session_stop(struct cli *cli, struct rpc_params *params, struct rpc_result **ret,
                 struct error *err);
