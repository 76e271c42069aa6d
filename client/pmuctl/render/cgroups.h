/* The rows of --per-cgroup. A span without them adds and prints nothing. */
#pragma once

#include "client/pmuctl/render/counts.h"

/* By their count or value at that index, the highest first. The caller frees the array. */
const struct rpc_cgroup_row **cgroups_sorted(union span span, size_t index);

void cgroups_print(FILE *out, union span span);
/* To a table of intervals: for each, the time, the cgroup and a grid's cells. */
void cgroups_add_rows(struct table *table, union span span, const char *time);
