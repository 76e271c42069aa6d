/* All that the daemon can ask of the helper. The helper believes none of it unchecked. */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>

#include "daemon/priv/walk.h"
#include "proto/limits.h"

enum operation {
        OPERATION_OPEN_EVENT,
        OPERATION_OPEN_TRACING,
        OPERATION_COMPARE_USERS,
        OPERATION_TRANSLATE_ID,
        OPERATION_LIST_OUTSIDERS,
        OPERATION_READ_COMMAND,
        OPERATION_OPEN_MAPS,
        OPERATION_OPEN_ROOT,
        OPERATION_OPEN_OBJECT,
        OPERATION_OPEN_DEBUG_FILE,
        OPERATION_OPEN_TMP,
        OPERATION_OPEN_PERF_MAP,
        OPERATION_OPEN_KALLSYMS,
        OPERATION_SET_FILTER,
        OPERATION_FORBID_STACK_COPIES,
        N_OPERATIONS
};

/* Each channel is served by itself, so that nothing slow stands before the opening of a counter. */
enum channel_kind {
        CHANNEL_EVENTS,
        /* Walks over every process. */
        CHANNEL_SCANS,
        /* Touches what users control, such as a file system that never answers. */
        CHANNEL_FILES,
        N_CHANNELS
};

enum {
        REQUEST_MAX_DESCRIPTORS = 2,
        REQUEST_MAX_BUILD_ID_BYTES = 64,
        REPLY_MAX_DATA_BYTES = 8192,
};

struct priv_request {
        uint32_t operation;
        /* The task that it is about, in the daemon's pid namespace; a perf map's is in its own. */
        pid_t pid;
        union {
                /* The descriptors that it has follow in this order. */
                struct {
                        struct perf_event_attr attr;
                        int32_t cpu;
                        uint8_t has_group;
                        uint8_t has_cgroup;
                } event;
                struct {
                        pid_t pid;
                        uid_t uid;
                } caller;
                /* In the pid namespace of that task. */
                pid_t inner_id;
                /* For the event that comes with it. */
                char filter[LIMIT_FILTER_BYTES + 1];
                /* Below the root that comes with it, or below tracefs. */
                struct {
                        struct walker walker;
                        uint64_t start;
                        uint64_t end;
                        uint64_t inode;
                        uint8_t build_id[REQUEST_MAX_BUILD_ID_BYTES];
                        uint8_t build_id_size;
                        char path[PATH_MAX];
                } file;
        };
};

/* One request on its way through an operation. */
struct priv_call {
        const struct priv_request *request;
        const int *fds;
        size_t n_fds;
        /* Where an operation that answers with data puts it. */
        struct buffer *data;
};
