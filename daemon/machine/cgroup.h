/* Control groups (v2) as targets. */
#pragma once

#include "daemon/machine/kernel.h"
#include "proto/error.h"

/* Opens one by its path below the v2 mount, or by a systemd unit's name. Gives the descriptor. */
int cgroup_open(struct kernel *kernel, const char *name, struct error *err);
/* A removed cgroup's counters still read, so this is the only way to tell. It is quick. */
bool cgroup_is_removed(int fd);
