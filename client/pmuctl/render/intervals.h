/* A row for each interval of a run, or for each of its CPUs. */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/text/table.h"

/*
 * The table starts zeroed. It may be printed after each interval. With the run's started_at, times
 * are on the clock; with NULL, they are seconds into the run.
 */
void intervals_add(struct table *table, const struct rpc_interval *interval, bool per_cpu,
                   const char *started_at);
