/* Learns of processes that were not seen to begin, from /proc. These wait for the helper. */
#pragma once

#include "daemon/priv/priv.h"
#include "daemon/sampling/symbols/spaces.h"

/* One that is gone is added without a name or mappings, so that it is not asked for again. */
void survey_process(struct spaces *spaces, struct priv *priv, pid_t pid);
void survey_all(struct spaces *spaces, struct priv *priv);
/* Surveys its process first, if that is not known or in doubt. May be NULL. */
const struct thread *survey_find_thread(struct spaces *spaces, struct priv *priv, pid_t pid,
                                        pid_t tid);
