/* Targets of several processes. All that takes a struct priv, or reads all of /proc, blocks. */
#pragma once

#include "daemon/priv/process.h"

/* As process_find(), for each process that is named, once. */
int processes_find(struct process **ret, struct priv *priv, const struct peer *peer,
                   const pid_t *pids, size_t n_pids, struct error *err);
/* The first one's, but with a birth that tells if any of them has been replaced. */
struct process_identity processes_identity(const struct process *list);

/* Appends the living descendants that the list lacks. */
int processes_add_descendants(struct process *list, struct priv *priv, struct error *err);
/* How many those would be. */
size_t processes_count_descendants(const struct process *list);

/* The first of those that were named that has not exited, or NULL. */
const struct process *processes_first_alive(const struct process *list);
/* From the nearest process that is, or is an ancestor of, each of them. Gives its length. */
size_t processes_common_lineage(const struct process *list, const pid_t **ret);
