/* The part of tracefs that names tracepoints. */
#pragma once

#include "proto/util.h"

/* Takes a path below the root. The rest of tracefs shows what processes do. */
bool tracing_path_is_allowed(const char *path);
/* Where tracefs is not mounted, gives a read-only mount that is attached nowhere. */
int tracing_open_root(void);
