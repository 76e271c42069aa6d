/* Counters for a thread of a self target, which it is handed so that it can read them itself. */
#pragma once

#include "daemon/run/run.h"

struct handed_counter {
        size_t event;
        /* Counters of one group are consecutive, the leader first. */
        size_t group;
        /* As in plan_group. */
        unsigned turn;
        const struct pmu *pmu;
        /* The next counter has the same event without a period, and is the one to read. */
        bool has_twin;
        /* Its register does not hold its count, so only a system call can read it. */
        bool needs_read;
        /* Still the run's: duplicate it to keep it. */
        int fd;
};

/* The caller sets the first five. The rest starts zeroed. */
struct handout {
        const struct peer *peer;
        bool by_operator;
        pid_t tid;
        bool twins;
        /* Without an error, counters is NULL if the run has ended meanwhile. */
        void (*done)(struct handout *handout, const struct error *err,
                     const struct handed_counter *counters, size_t n_counters);

        struct run *run;
        struct job job;
        struct group_set_list opened;
        struct error error;
};

/* Of a run that counts. Unless this fails, done runs later, and the run then has a beacon. */
int run_hand_out(struct run *run, struct handout *handout, struct error *err);
