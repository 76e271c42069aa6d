/* What a change in a task's rights says about its past. */
#pragma once

#include "daemon/priv/procfs.h"

/* Changes when the task enters another user namespace, and anybody may read it. */
uint64_t uid_map_hash(int directory_fd);

/*
 * Whether only a setuid, setgid or file-capability program explains the change. Those make the
 * kernel drop a task's counters; a change by system call does not.
 */
bool rights_came_by_exec(const struct rights *before, const struct rights *now, bool new_namespace);
