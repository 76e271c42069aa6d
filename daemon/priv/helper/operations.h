/* The table of privileged operations. Without a helper the daemon runs it in-process. */
#pragma once

#include "daemon/priv/request.h"
#include "proto/buffer.h"
#include "proto/util.h"

/* What a channel keeps between its calls. */
struct executor {
        enum channel_kind channel;
        pid_t daemon_pid;
        /* The PMU types of kprobe and uprobe, or -1. */
        int64_t probe_types[2];
        /* No request clears it. */
        bool forbids_stack_copies;
        /* The root of tracefs, or -1 until it is first needed. */
        int tracing_fd;
};

/* Does what a request that has passed its check asks for. */
typedef int operation_runner(struct executor *executor, const struct priv_call *call);

void executor_init(struct executor *executor, enum channel_kind channel, pid_t daemon_pid);
void executor_clear(struct executor *executor);

/* -EBADMSG if the request is malformed, -EOPNOTSUPP if it asks for more than pmud ever does. */
int executor_check(const struct executor *executor, const struct priv_call *call);
/* Checks the request first. Gives a descriptor or a number, as the operation has it. */
int executor_run(struct executor *executor, const struct priv_call *call);

enum channel_kind operation_channel(enum operation operation);
bool operation_gives_descriptor(uint32_t operation);

/* events.c: perf_event_open() on the daemon's behalf. */

/* The type number of a PMU, or -1. */
int64_t event_source_type(const char *name);

/* Lets through only what counts, or takes addresses and stacks: nothing that disturbs a target. */
int perf_request_check(const struct priv_call *call, const int64_t *refused_types,
                       size_t n_refused_types);
operation_runner perf_request_open;
/* Newer kernels ask the same rights for this as for opening a tracepoint. */
operation_runner perf_event_set_filter;

/* tracing.c: the part of tracefs that names tracepoints. */

/* Takes a path below the root. The rest of tracefs shows what processes do. */
bool tracing_path_is_allowed(const char *path);
/* Where tracefs is not mounted, gives a read-only mount that is attached nowhere. */
int tracing_open_root(void);

/* namespaces.c: how two tasks' namespaces stand to each other. Only the helper may look. */

enum user_relation {
        USERS_UNRELATED,
        USERS_SAME,
        /* The task's lies in one that the caller made, and so holds every capability in. */
        USERS_OWNED,
};

/* Gives an enum user_relation. */
operation_runner namespaces_compare_users;
/* Gives the task that the caller knows as inner_id, or -ENOENT. */
operation_runner namespaces_translate_id;

/* objects.c: the helper's side of daemon/priv/target.h, which has the contract. */

operation_runner object_open_mapped;
operation_runner object_open_debug_file;
operation_runner object_open_perf_map;

/* outsiders.c: finds who has counters open behind pmud's back. */

/* Appends a struct outsider for each, as many as a reply holds. */
operation_runner outsiders_scan;
