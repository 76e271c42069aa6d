/* The table of privileged operations. Without a helper the daemon runs it in-process. */
#pragma once

#include "daemon/priv/request.h"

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

void executor_init(struct executor *executor, enum channel_kind channel, pid_t daemon_pid);
void executor_clear(struct executor *executor);

/* -EBADMSG if the request is malformed, -EOPNOTSUPP if it asks for more than pmud ever does. */
int executor_check(const struct executor *executor, const struct priv_call *call);
/* Checks the request first. Gives a descriptor or a number, as the operation has it. */
int executor_run(struct executor *executor, const struct priv_call *call);

enum channel_kind operation_channel(enum operation operation);
bool operation_gives_descriptor(uint32_t operation);
