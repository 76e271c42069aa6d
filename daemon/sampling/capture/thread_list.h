/* Which threads a target has. One that sleeps through a whole run shows in no record. */
#pragma once

#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/ring/rings.h"

struct thread_list {
        /* Of one of the event's streams. */
        const struct group_attrs *attrs;
        int cpu;
        struct place place;
        /* The caller frees them. */
        pid_t *tids;
        size_t n_tids;
        /* Set it to have a cgroup read again when it is next asked about. */
        bool is_stale;
};

/* Of the places where that event is open. It starts zeroed. Blocks. */
int thread_list_read(struct thread_list *list, struct rings *rings,
                     const struct event_request *request);
/* Whether the event follows a member's new thread or process. */
bool thread_list_takes_child(const struct thread_list *list, bool is_thread);
/* False for a thread that has left the target's cgroup, of which no record tells. Blocks. */
bool thread_list_has(struct thread_list *list, pid_t tid);
