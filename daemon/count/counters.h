/*
 * All the counters of one plan, as readings that only ever rise.
 *
 * Group sets are opened and closed elsewhere, since that blocks, and come and go here without a
 * reading noticing: so a CPU that returns, or a thread that joins, needs no care from those who
 * read.
 */
#pragma once

#include "daemon/count/exec_watch.h"
#include "daemon/count/group_set.h"

/* A span in which a row was not counted, on the monotonic clock. */
struct hole {
        uint64_t from_ns;
        uint64_t to_ns;
        enum gap_cause cause;
        /* -1 for a task. */
        int cpu;
};

/* See timed.h. */
struct timing {
        size_t n_followers;
        /* The deadlines are the origin plus multiples of the period, up to the last. */
        uint64_t origin_ns;
        uint64_t period_ns;
        uint64_t last_ns;
        /* Timers that are still to be closed. */
        struct read_timer *retired;
        bool has_order;
        /* It rises whenever an order that is under way becomes useless. */
        unsigned generation;
        bool has_failed;
        /* How long the groups had waited for counters at the last check. */
        uint64_t waited_ns;
        uint64_t retry_ns;
        uint64_t backoff_ns;
};

struct counters {
        struct counter_source source;
        struct group_set_list group_sets;
        /* May be NULL. It is freed with them. */
        struct exec_watch *execs;
        size_t n_events;
        size_t n_rows;
        /* Each row's CPU, or NULL. */
        int *cpus;
        /* Laid out as a result's totals. */
        struct reading *readings;
        /* By event: the process without its children. */
        struct reading *own;
        /* Those of the last few seconds. */
        struct hole *holes;
        size_t n_holes;
        bool on;
        /* From 1. */
        unsigned turn;
        uint64_t read_ns;
        /* No value that the last read gave is younger. */
        uint64_t read_done_ns;
        /* When the last read was that left no group out. */
        uint64_t complete_ns;
        struct timing timing;
};

/* With no group sets. Takes source.cgroup_fd, unless it fails. NULL without memory. */
struct counters *counters_new(const struct counter_source *source);
/* Blocks. Disables nothing, so whoever else holds a descriptor goes on counting. */
void counters_free(struct counters *counters);
DEFINE_CLEANUP(struct counters, counters_free)

/*
 * Opens a group set on each of these CPUs that is online, and blocks. It touches only what never
 * changes in the counters, so it may run on another thread. Uncore groups are opened only if asked
 * for.
 */
int counters_open_cpus(const struct counters *counters, const struct cpuset *cpus, bool uncore,
                       struct group_set_list *ret, struct error *err);
/* The same for a thread, unless that has exited. */
int counters_open_thread(const struct counters *counters, enum group_set_kind kind, pid_t tid,
                         unsigned flags, struct group_set_list *ret, struct error *err);
/* The CPUs that have no group set, or a broken one. */
void counters_vacant_cpus(const struct counters *counters, struct cpuset *ret);

/* Takes the group set, and enables it if the others are. */
int counters_add(struct counters *counters, struct group_set *group_set);
/* The same for each, which empties the list. */
int counters_add_all(struct counters *counters, struct group_set_list *list, struct error *err);
/* Reads the group set for the last time, and hands it back to be freed. */
struct group_set *counters_remove(struct counters *counters, size_t index);
/*
 * Adds the group set of a CPU that was vacant, as it was seen to be at vacant_ns. A broken group
 * set that it replaces goes to the list.
 */
int counters_fill_vacancy(struct counters *counters, struct group_set *group_set,
                          uint64_t vacant_ns, struct group_set_list *replaced);

/* With at_exec, the kernel is left to do the enabling. */
void counters_enable(struct counters *counters, bool at_exec);
void counters_disable(struct counters *counters);
void counters_next_turn(struct counters *counters);

/*
 * Brings the readings up to now. -EAGAIN if some group could not be read just then: what it
 * counted comes with a later read.
 */
int counters_read(struct counters *counters);
/* The same where groups have a source, whose records are of that time. */
int counters_read_as_of(struct counters *counters, uint64_t now_ns);

/* Whether that is the main thread, and has ended. Its id may be another's by now. */
bool counters_main_has_ended(const struct counters *counters, pid_t tid);

/* Gives their number. ret may be NULL. */
size_t counters_descriptors(const struct counters *counters, int *ret);

/*
 * tool_events.c: duration_time, user_time and system_time. The kernel has no counter for them, so a
 * dummy event keeps their place and their enabled time, and the counts come from a clock and from
 * /proc. This adds what has passed since the last call, if the counters are on.
 */
void tool_events_read(struct counters *counters);
