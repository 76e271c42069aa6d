/* What rings.c, which opens them, shares with rings_read.c. */
#pragma once

#include <pthread.h>

#include "daemon/base/table.h"
#include "daemon/sampling/ring/build_ids.h"
#include "daemon/sampling/ring/ring.h"
#include "daemon/sampling/ring/rings.h"

enum ring_role {
        SAMPLES,
        SIDE_BAND,
        SWITCHES,
        WAITS,
        N_ROLES
};

_Static_assert((int)N_ROLES == RINGS_PER_CPU, "readers size their tables by it");

enum {
        N_EPOLLS = SIDE_BAND + 1
};

/* One CPU's ring of one role. */
struct cpu_ring {
        struct ring ring;
        /* The event that was mapped. Others are redirected to it. */
        int fd;
        /* Of samples and switches: the stream that last wrote to it. */
        int stream;
        /* Of those too: the group that was first attached. */
        const struct group_attrs *first_attrs;
        /* Of the side band: the event that follows all processes there, or 0. */
        int cpu_wide_fd;
        /* During a drain, the time of its next record. */
        uint64_t next_ns;
        /* Where the record that is being delivered begins. */
        uint64_t position;
};

struct rings {
        struct rings_setup setup;
        struct kernel *kernel;
        int interrupt_fd;
        /* The first leaves out the side band, for while that rests. */
        int epoll_fds[N_EPOLLS];
        uint64_t side_band_rests_until_ns;

        /* Guards all below. */
        pthread_mutex_t lock;
        /* By CPU, then by role. */
        struct cpu_ring *all;
        size_t n_rings;
        /* All that are ours to close. */
        int *fds;
        size_t n_fds;
        struct table streams;

        bool has_build_ids;
        bool batches_side_band;
        bool follows_cpus;
        struct cpuset followed;
        /* A CPU was followed only some time after it had come online. */
        bool has_missed_records;

        /* A binary heap of the rings that have a record due, the earliest first. */
        struct cpu_ring **due;
        size_t n_due;
        bool has_backlog;
        uint64_t scratch[RING_MAX_RECORD_WORDS];
};
