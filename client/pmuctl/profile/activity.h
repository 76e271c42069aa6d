/* Keeps a progress line moving, also while the daemon works on one long answer. */
#pragma once

#include "proto/util.h"

struct activity;

/* NULL if stderr is not a terminal. The others take NULL. Print nothing before activity_end(). */
struct activity *activity_begin(const char *name);
void activity_set(struct activity *activity, uint64_t done, uint64_t total);
void activity_end(struct activity *activity);
DEFINE_CLEANUP(struct activity, activity_end)
