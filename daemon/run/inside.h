/* What a measured program asks of its run: marks that cut it into phases, and descriptors by which
 * a thread of a self target reads its own counters. */
#pragma once

#include "daemon/run/run.h"

/* The caller sets done, and the mark's label and units. The rest starts zeroed. */
struct marking {
        struct mark mark;
        void (*done)(struct marking *marking, const struct error *err);
        struct run *run;
        /* The phase by cell, to put back if the mark cannot be stored. */
        struct count *phase;
};

/* Ends the phase of a run that counts. Unless this fails, no other may begin until done has run. */
int run_mark(struct run *run, struct marking *marking, struct error *err);
void marking_clear(struct marking *marking);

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
struct descriptors_job {
        const struct peer *peer;
        bool by_operator;
        pid_t tid;
        bool twins;
        /* Without an error, counters is NULL if the run has ended meanwhile. */
        void (*done)(struct descriptors_job *asked, const struct error *err,
                     const struct handed_counter *counters, size_t n_counters);

        struct run *run;
        struct job job;
        struct group_set_list opened;
        struct error error;
};

/* Of a run that counts. Unless this fails, done runs later, and the run then has a beacon. */
int run_open_descriptors(struct run *run, struct descriptors_job *asked, struct error *err);
