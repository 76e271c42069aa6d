/* Hardware breakpoints as events: mem:ADDRESS[/LENGTH][:ACCESS]. */
#pragma once

#include <linux/perf_event.h>

#include "proto/error.h"

bool breakpoint_is_named(const char *text);
int breakpoint_parse(struct perf_event_attr *ret, const char *name, struct error *err);
