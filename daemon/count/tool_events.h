/*
 * duration_time, user_time and system_time. The kernel has no counter for them, so a dummy event
 * keeps their place and their enabled time, and the counts come from a clock and from /proc.
 */
#pragma once

#include "daemon/count/counters.h"

/* Adds what has passed since the last call, if the counters are on. */
void tool_events_read(struct counters *counters);
