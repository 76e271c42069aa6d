/* The groups that count at one place: on a CPU, or for a thread. */
#pragma once

#include "daemon/base/budget.h"
#include "daemon/count/group.h"

/* What one event has counted in one row, over all the descriptors that it has had. */
struct reading {
        uint64_t raw;
        uint64_t enabled_ns;
        uint64_t running_ns;
        /* Time for which it should have counted and did not, which is never extrapolated. */
        uint64_t missed_ns;
        uint64_t lost;
        /* QUALITY_EXACT, unless it is unsupported or absent here. */
        enum quality best;
        /* For tool_events.c: what it last read, or 0. */
        uint64_t last_time;
};

/* The values are stored, so they must not change. */
enum group_set_kind {
        GROUP_SET_CPU,
        /* Apart from its CPU's other groups, as the kernel moves it when that goes offline. */
        GROUP_SET_UNCORE,
        GROUP_SET_TASK,
        GROUP_SET_THREAD,
};

/* All that a group set is opened from. It must outlive its group sets. */
struct counter_source {
        const struct machine *machine;
        const struct plan *plan;
        struct budget *budget;
        /* -1 for other targets. */
        int cgroup_fd;
        /* Without them, groups that record samples are left out. */
        struct rings *rings;
        /* For tool_events.c: a target's processes, or NULL, and whether their children count. */
        const struct process *processes;
        bool with_children;
};

/* Rings for the samples of the source's plan. */
int rings_new(struct rings **ret, const struct counter_source *source, struct error *err);

struct group_set {
        const struct counter_source *source;
        enum group_set_kind kind;
        /* The CPU or the tid. */
        int id;
        /* Its row of the totals, or for GROUP_SET_THREAD among the threads. */
        size_t row;
        size_t n_descriptors;
        /* When its CPU went offline, or 0. */
        uint64_t broken_ns;
        /* For GROUP_SET_THREAD, by event. */
        struct reading *readings;
        /* Parallel to the plan's attrs. NULL where one does not count here. */
        struct group *groups[];
};

/* With no groups yet. NULL without memory. */
struct group_set *group_set_new(const struct counter_source *source, enum group_set_kind kind,
                                int id);
/* Blocks. */
void group_set_free(struct group_set *group_set);
DEFINE_CLEANUP(struct group_set, group_set_free)

/* Adds one of the plan's groups without descriptors, and draws on the budget for them. */
int group_set_add_group(struct group_set *group_set, size_t attrs, struct error *err);

enum {
        /* The target's exec is still to come, so groups that wait for it may do so. */
        GROUP_SET_AWAITS_EXEC = 1 << 0,
        /* Leaves out the groups of SCOPE_PROCESS. */
        GROUP_SET_WITHOUT_PROCESS = 1 << 1,
};

/*
 * Opens all that counts here, disabled, and blocks. pmu_cpus, by group, says where each
 * counts, and is NULL for a thread. Fails as group_open() does.
 */
int group_set_open(struct group_set **ret, const struct counter_source *source,
                   enum group_set_kind kind, int id, const struct cpuset *pmu_cpus, unsigned flags,
                   struct error *err);

/* Starts zeroed, and owns its group sets. */
struct group_set_list {
        struct group_set **group_sets;
        size_t n_group_sets;
};

/* Takes the group set, even if it fails. */
int group_set_list_add(struct group_set_list *list, struct group_set *group_set);
/* Blocks. */
void group_set_list_clear(struct group_set_list *list);
DEFINE_CLEAR(struct group_set_list, group_set_list_clear)

/* One read of a group set. */
struct group_set_pass {
        /* In: the first event's reading in the set's row, and how far apart the events are. */
        struct reading *readings;
        size_t stride;
        /* In: by event, for SCOPE_PROCESS. */
        struct reading *own;
        uint64_t from_ns;
        uint64_t to_ns;
        /* In: a group that is still changing is given up on. */
        bool impatient;
        /* Out: some group gave nothing this time, and will make up for it. */
        bool incomplete;
        /* Out: some group is not counting. */
        bool failed;
};

void group_set_read(struct group_set *group_set, struct group_set_pass *pass);
