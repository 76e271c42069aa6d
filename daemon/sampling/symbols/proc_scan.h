/* Learns of processes that were not seen to begin, from /proc. These wait for the helper. */
#pragma once

#include "daemon/priv/priv.h"
#include "daemon/sampling/symbols/spaces.h"

/* Calls on_running for each process that has a thread which is not asleep. */
void proc_scan_all(struct spaces *spaces, struct priv *priv,
                   void (*on_running)(void *context, const struct space *space), void *context);
/*
 * Scans the thread's process first, if that is not known or in doubt. One that is gone is added
 * without a name or mappings, so that it is not asked for again. May be NULL.
 */
const struct thread *proc_scan_find_thread(struct spaces *spaces, struct priv *priv, pid_t pid,
                                           pid_t tid);
