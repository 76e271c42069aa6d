/* Giving up capabilities. A set has a bit for each CAP_ number. */
#pragma once

#include <linux/capability.h>

#include "proto/util.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* The calling thread's permitted set. */
int capabilities_get(uint64_t *ret);
/* Leaves the calling thread only these, which it must hold, and no way to gain any by exec. */
int capabilities_keep(uint64_t set);
