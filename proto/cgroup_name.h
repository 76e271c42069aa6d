/* What people call a cgroup. A path is below the v2 mount, and "/" for the root. */
#pragma once

#include <limits.h>

#include "proto/util.h"

/* The innermost systemd unit that it belongs to, in ret. NULL if there is none, or no path. */
const char *cgroup_unit(const char *path, char ret[static NAME_MAX + 1]);
/* Whether it is, or is below, the cgroup with that path or unit's name. Either may be a pattern. */
bool cgroup_is_within(const char *path, const char *name);
