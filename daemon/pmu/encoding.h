/* What follows from an encoding's bits, however the event was spelled. */
#pragma once

#include "daemon/pmu/event.h"

/* One of the FIXED_ counters, or 0. */
uint32_t encoding_fixed_counter(const struct encoding *encoding);
/* What about it only an operator may ask for, or NULL. */
const char *encoding_restriction(const struct encoding *encoding);
