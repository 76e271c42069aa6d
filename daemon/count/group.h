/* One open group of counters, and the values that it last gave. */
#pragma once

#include "daemon/count/read_timer.h"
#include "daemon/plan/group_attrs.h"

/* What a read gives. Timers follow the group's own members. */
struct group_record {
        uint64_t n_members;
        uint64_t enabled_ns;
        uint64_t running_ns;
        uint64_t values[2 * (LIMIT_EVENTS + 1)];
};

struct group_member {
        int fd;
        /* The kernel's, once group_identify() has asked. */
        uint64_t id;
        uint64_t raw;
        uint64_t lost;
};

struct group {
        struct kernel *kernel;
        const struct group_attrs *attrs;
        uint64_t enabled_ns;
        uint64_t running_ns;
        /* See timed.h. Each may be NULL. The next read takes the source's record, if it has one. */
        struct read_timer *timer;
        struct read_timer *next_timer;
        struct read_timer *source;
        bool was_throttled;
        struct group_member members[];
};

/* With no descriptors yet. NULL without memory. */
struct group *group_new(struct kernel *kernel, const struct group_attrs *attrs);
/* Blocks. */
void group_free(struct group *group);
DEFINE_CLEANUP(struct group, group_free)

/*
 * Opens it disabled, and blocks. With exec_ahead false it waits for no exec, whatever its attrs
 * say. -ESRCH: the task is gone. -ENODEV: the CPU is offline. err is set for those too.
 */
int group_open(struct group *group, const struct machine *machine, const struct plan *plan,
               struct place place, bool exec_ahead, struct error *err);

void group_switch(struct group *group, bool on);
int group_identify(struct group *group);
/* Whether its CPU has been offline, without taking its counts. */
bool group_has_fallen_apart(struct group *group);

struct group_delta {
        uint64_t enabled_ns;
        uint64_t running_ns;
        struct {
                uint64_t raw;
                uint64_t lost;
        } members[LIMIT_EVENTS + 1];
};

enum group_state {
        GROUP_COUNTING,
        /* Its CPU has been offline. The delta is its last. */
        GROUP_BROKEN,
        /* A thread is half way through inheriting it, or through its exit. No delta this time. */
        GROUP_CHANGING,
        /* It is pinned and found no counter, or cannot be read. No delta. */
        GROUP_FAILED,
};

/* What it has counted since the last read. */
enum group_state group_read(struct group *group, struct group_delta *ret);
