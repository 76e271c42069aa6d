/*
 * A run's rows for cgroups. Each cgroup has counters of its own, opened from the run's plan, beside
 * those that give the totals. So the totals miss nothing, whichever cgroups lack a row.
 */
#pragma once

#include "daemon/run/counter_set.h"

struct cgroups;

/* NULL without memory. The other calls do nothing with NULL: a run without such rows. */
struct cgroups *cgroups_new(struct counter_set *set, const struct target *target);
/* In the set's worker: opens those that there are at the start. */
int cgroups_open(struct cgroups *cgroups, struct error *err);
/* From now on it keeps the result's rows, and follows cgroups as they come and go. */
void cgroups_start(struct cgroups *cgroups, struct result *result);
/* Before the set is released. It closes the counters in the set's worker. */
void cgroups_close(struct cgroups *cgroups);
/* Once that worker has done so. */
void cgroups_free(struct cgroups *cgroups);

void cgroups_switch(struct cgroups *cgroups, bool on);
void cgroups_next_turn(struct cgroups *cgroups);
/* About once a second. It finds CPUs that have come back, and whatever inotify has not told. */
void cgroups_rescan(struct cgroups *cgroups);

/* Brings the result's rows up to now. */
void cgroups_read(struct cgroups *cgroups);
/* Reads, and gives the rows of the interval that ends now. They last until the next call. */
const struct cgroup_rows *cgroups_cut_interval(struct cgroups *cgroups, uint64_t from_ns,
                                               uint64_t end_ns);
/* Gives the store the rows, if they are due. */
void cgroups_store(struct cgroups *cgroups, bool at_once);
