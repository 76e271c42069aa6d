/* Prometheus's text format, in which the samples of a family must stand together. */
#pragma once

#include "proto/buffer.h"

enum family {
        FAMILY_UP,
        FAMILY_OPERATOR,
        FAMILY_BUILD,
        FAMILY_UPTIME,
        FAMILY_HELPER_UP,
        FAMILY_CONNECTIONS,
        FAMILY_RUNS,
        FAMILY_QUEUED,
        FAMILY_CPU,
        FAMILY_MEMORY,
        FAMILY_DESCRIPTORS,
        FAMILY_COUNTERS,
        FAMILY_DRAINS,
        FAMILY_MISSED_DRAINS,
        FAMILY_DRAIN_DELAY,
        FAMILY_STORE_HEALTHY,
        FAMILY_STORE_EXHAUSTED,
        FAMILY_STORE_SIZE,
        FAMILY_STORE_BACKLOG,
        FAMILY_STORE_SESSIONS,
        FAMILY_SESSION_UP,
        FAMILY_SESSION_INFO,
        FAMILY_SESSION_START,
        FAMILY_SESSION_COUNTING,
        FAMILY_EVENT,
        FAMILY_EVENT_QUALITY,
        FAMILY_EVENT_COVERAGE,
        FAMILY_EVENT_ENABLED,
        FAMILY_EVENT_RUNNING,
        FAMILY_CGROUP_EVENT,
        FAMILY_CGROUP_INEXACT,
        FAMILY_CGROUPS_LEFT_OUT,
        FAMILY_TRIGGER_FIRINGS,
        FAMILY_TRIGGER_FAILURES,
        FAMILY_TRIGGER_CAPPED,
        FAMILY_TRIGGER_HEALTHY,
        FAMILY_TRIGGER_TIME,
        FAMILY_TRIGGER_RECORDING,
        N_FAMILIES,
};

/* Starts zeroed. */
struct exposition {
        struct buffer samples[N_FAMILIES];
};

/* Gives the labels and one more, or just a copy if the value is NULL. The caller frees it. */
char *labels_with(const char *labels, const char *name, const char *value);

/* A value that is not finite is unknown, and left out. labels may be empty. */
void exposition_add(struct exposition *exposition, enum family family, const char *labels,
                    double value);

/* Gives the page, which the caller frees, and leaves the exposition empty. */
char *exposition_finish(struct exposition *exposition);
