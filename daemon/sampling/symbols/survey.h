/* Learns of processes that were not seen to begin, from /proc. Both calls wait for the helper. */
#pragma once

#include "daemon/priv/priv.h"
#include "daemon/sampling/symbols/spaces.h"

/* One that is gone is added without a name or mappings, so that it is not asked for again. */
void survey_process(struct spaces *spaces, struct priv *priv, pid_t pid);
void survey_all(struct spaces *spaces, struct priv *priv);
