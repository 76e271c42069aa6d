/* What rings.c, which opens them, shares with rings_read.c. */
#pragma once

#include <pthread.h>

#include "daemon/base/table.h"
#include "daemon/sampling/ring/ring.h"
#include "daemon/sampling/ring/rings.h"

enum ring_role {
        SAMPLES,
        SIDE_BAND,
        N_ROLES
};

struct outlet {
        struct ring ring;
        /* The event that was mapped. Others are redirected to it. */
        int fd;
        /* The one that last wrote to it. */
        int stream;
        /* The rest is the state of a drain. */
        uint64_t next_ns;
        uint64_t released;
        bool overflowed;
};

struct rings {
        const struct counter_source *source;
        struct kernel *kernel;
        int interrupt_fd;
        /* The first leaves out the side band, for while that rests. */
        int epoll_fds[N_ROLES];
        uint64_t side_band_rests_until_ns;

        /* Guards all below. */
        pthread_mutex_t lock;
        /* By CPU, then by role. */
        struct outlet *outlets;
        size_t n_outlets;
        /* All that are ours to close. */
        int *fds;
        size_t n_fds;
        struct table streams;

        bool follows_cpus;
        struct cpuset followed;
        /* By CPU: the event that follows all processes there, or 0. */
        int *followers;
        bool has_blind_spot;

        /* A binary heap of the outlets that have a record due, the earliest first. */
        struct outlet **due;
        size_t n_due;
        bool has_backlog;
        uint64_t scratch[RING_MAX_RECORD_WORDS];
};
