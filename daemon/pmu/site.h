/* The groups that count at one place: on a CPU, or for a thread. */
#pragma once

#include "daemon/pmu/budget.h"
#include "daemon/pmu/group.h"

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
};

/* The values are stored, so they must not change. */
enum site_kind {
        SITE_CPU,
        /* Apart from its CPU's other groups, as the kernel moves it when that goes offline. */
        SITE_UNCORE,
        SITE_TASK,
        SITE_THREAD,
};

/* All that a site is opened from. It must outlive its sites. */
struct site_source {
        const struct machine *machine;
        const struct plan *plan;
        struct budget *budget;
        /* -1 for other targets. */
        int cgroup_fd;
        /* NULL unless the plan records. */
        struct rings *rings;
};

struct site {
        const struct site_source *source;
        enum site_kind kind;
        /* The CPU or the tid. */
        int id;
        /* Its row of the totals, or for SITE_THREAD among the threads. */
        size_t row;
        size_t n_descriptors;
        /* When its CPU went offline, or 0. */
        uint64_t broken_ns;
        /* For SITE_THREAD, by event. */
        struct reading *readings;
        /* By blueprint. NULL where one does not count here. */
        struct group *groups[];
};

/* With no groups yet. NULL without memory. */
struct site *site_new(const struct site_source *source, enum site_kind kind, int id);
/* Blocks. */
void site_free(struct site *site);
DEFINE_CLEANUP(struct site, site_free)

/* Adds a blueprint's group without descriptors, and draws on the budget for them. */
int site_add_group(struct site *site, size_t blueprint, struct error *err);

enum {
        /* The target's exec is still to come, so groups that wait for it may do so. */
        SITE_AWAITS_EXEC = 1 << 0,
        /* Leaves out the groups of SCOPE_PROCESS. */
        SITE_WITHOUT_PROCESS = 1 << 1,
};

/*
 * Opens all that counts here, disabled, and blocks. pmu_cpus, by blueprint, says where each counts,
 * and is NULL for a thread. Fails as group_open() does.
 */
int site_open(struct site **ret, const struct site_source *source, enum site_kind kind, int id,
              const struct cpuset *pmu_cpus, unsigned flags, struct error *err);

/* Starts zeroed, and owns its sites. */
struct site_list {
        struct site **sites;
        size_t n_sites;
};

/* Takes the site, even if it fails. */
int site_list_add(struct site_list *list, struct site *site);
/* Blocks. */
void site_list_clear(struct site_list *list);
static inline void site_list_clear_cleanup(struct site_list *list)
{
        site_list_clear(list);
}

/* One read of a site. */
struct site_pass {
        /* In: the first event's reading in the site's row, and how far apart the events are. */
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

void site_read(struct site *site, struct site_pass *pass);
