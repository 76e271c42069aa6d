/* The protocol's fixed limits. docs/limits.md states them for users. */
#pragma once

#define DEFAULT_SOCKET_PATH "/run/pmud/pmud.sock"

enum {
        LIMIT_REQUEST_BYTES = 1 << 20,
        LIMIT_REQUEST_DEPTH = 32,
        LIMIT_REQUEST_VALUES = 20000,
        LIMIT_CPUS = 4096,
        /* Room for a tracepoint on each system call. */
        LIMIT_EVENTS = 512,
        LIMIT_FILTER_BYTES = 4095,
        LIMIT_EVENT_BYTES = 4096,
        LIMIT_METRICS = 512,
        LIMIT_NAME_BYTES = 255,
        LIMIT_LABELS = 64,
        LIMIT_LABEL_VALUE_BYTES = 1024,
        LIMIT_COMMAND_BYTES = 4096,
        /* Of one target, with the descendants of a tree. */
        LIMIT_PROCESSES = 1024,
        /* Counted at once by a run. It lists twice as many, with those that have gone. */
        LIMIT_CGROUPS = 1024,
        DEFAULT_CGROUPS = 256,
        LIMIT_CGROUP_DEPTH = 8,
        LIMIT_INTERVAL_MS = 3600000,
        /* Rings are locked memory, and there is one for each CPU. */
        LIMIT_USER_BUFFER_KB = 4096,
        /* These four are per run. */
        LIMIT_GAPS = 1000,
        LIMIT_MARKS = 10000,
        LIMIT_REGIONS = 10000,
        LIMIT_THREADS = 16384,
        /* What one SCM_RIGHTS message holds. */
        LIMIT_MESSAGE_DESCRIPTORS = 253,
        /* One place is the beacon's. */
        LIMIT_HANDED_COUNTERS = LIMIT_MESSAGE_DESCRIPTORS - 1,
};
