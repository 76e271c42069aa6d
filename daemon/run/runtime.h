/* What all runs share. */
#pragma once

#include "daemon/base/worker.h"
#include "daemon/run/recording.h"

/* systemd's descriptor store, which keeps counters open while the daemon is dead. */
struct fd_store {
        /* How many it holds. 0 without systemd. */
        size_t capacity;
        /* A name is at most 31 bytes. */
        int (*keep)(struct fd_store *fd_store, const char *name, const int *fds, size_t n_fds);
        void (*drop)(struct fd_store *fd_store, const char *name);
};

struct kept_descriptor {
        char name[32];
        int fd;
};

struct drain_health {
        uint64_t n_drains;
        /* Deadlines that passed while an earlier one was still due. */
        uint64_t n_missed;
        uint64_t max_delay_ns;
};

struct runtime {
        /* Borrowed. Without metrics runs have none, and without an fd_store none survives. */
        struct event_base *loop;
        const struct machine *machine;
        struct metric_library *metrics;
        struct priv *priv;
        struct store *store;
        struct fd_store *fd_store;

        /* The rest starts zeroed. */
        struct timers *timers;
        /* Each opens and closes counters in order. What takes long keeps to the second. */
        struct worker *quick_worker;
        struct worker *slow_worker;
        TAILQ_HEAD(, run) runs;
        TAILQ_HEAD(, counter_set) sets;
        uint64_t last_set_id;
        struct kallsyms_cache kallsyms;
        struct drain_health drains;
};

int runtime_init(struct runtime *runtime);
/* Once every run is freed. */
void runtime_clear(struct runtime *runtime);
