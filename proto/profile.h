/* What daemon and client must agree on about a session's always-on profile. */
#pragma once

#include "proto/util.h"

/* How long its samples may wait in the daemon. Smaller batches would mostly be overhead. */
#define PROFILE_FLUSH_NS (3 * NS_PER_S)

/* With or without modifiers. */
static inline bool event_name_is(const char *name, const char *plain)
{
        return name && strcspn(name, ":") == strlen(plain) &&
               strncmp(name, plain, strlen(plain)) == 0;
}

static inline bool event_name_is_cycles(const char *name)
{
        return event_name_is(name, "cycles") || event_name_is(name, "cpu-cycles");
}

static inline bool event_name_is_clock(const char *name)
{
        return event_name_is(name, "cpu-clock") || event_name_is(name, "task-clock");
}

/* A profile samples exactly one such event, which tells where the time goes. */
static inline bool event_name_is_time(const char *name)
{
        return event_name_is_cycles(name) || event_name_is_clock(name);
}
