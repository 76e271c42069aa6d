/* A wrapped program that uses libpmud has a session of its own, which is labelled as the wrapper's.
 */
#pragma once

#include "client/pmuctl/base/cli.h"

/*
 * Gives the wrapper's run the regions of the sessions that began in it. With `moves` those sessions
 * are then deleted, unless they hold marks too. A failure is only noted, and deletes nothing.
 */
void regions_adopt(struct cli *cli, const struct rpc_result *run, bool moves);
