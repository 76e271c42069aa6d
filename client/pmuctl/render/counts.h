/*
 * The protocol's counts as cells. `event` gives the name, unit and scale; `count` gives the number
 * and its quality, and is the event itself or one CPU's, thread's or region's part of it.
 */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"

/* What has `events` and `metrics`. */
union ANY_OF span {
        const struct rpc_interval *interval;
        const struct rpc_mark *mark;
        const struct rpc_cgroup_row *cgroup;
        const struct rpc_other_cgroups *other_cgroups;
        const struct rpc_result *result;
        const struct rpc_session_detail *detail;
};

/* An event or a metric, or a part of one. */
union ANY_OF count {
        const struct rpc_event_count *event;
        const struct rpc_cpu_count *cpu;
        const struct rpc_thread_count *thread;
        const struct rpc_region_count *region;
        const struct rpc_metric *metric;
        const struct rpc_cpu_metric *cpu_metric;
        const struct rpc_plan_event *plan_event;
        const struct rpc_plan_metric *plan_metric;
        const struct summary *summary;
        const struct diff_row *diff_row;
};

uint64_t span_ns(union span span);
/* The event at that index, or past the last of them the metric. NULL past those. */
union count span_entry(union span span, size_t index);
/* An event's `count` or a metric's `value`. NULL if it is not known. */
void *count_value(union count count);

/*
 * The name, unit and scale of what the run's regions have at that index, or NULL past the end. They
 * may have been counted by a wrapped program, with events of its own.
 */
const struct rpc_event_count *region_event(const struct rpc_session_detail *run, size_t index);

/* Whether it counts nanoseconds. */
bool event_is_clock(union count event);
/* Clocks are shown in "ms". Empty for a plain number. */
const char *event_unit(union count event);
/* What to multiply a count by to get event_unit(). */
double event_factor(union count event);

/* In event_unit(). A plain number is exact to the last of its 64 bits. */
struct figure format_event_count(union count event, const struct json_integer *count);

/* Adds a cell and its suffix: so many CPUs for a clock, and otherwise so many a second. */
void rate_cells(struct table *table, const char *title, const struct rpc_event_count *event,
                double count, double elapsed_ns);

/* Empty if the count or metric is exact. Otherwise a word, with its coverage or reason. */
char *quality_describe(union count count);

/*
 * A grid has a column for each event and metric of a result, interval or mark. These add to a row
 * that has the caller's own cells first.
 */
/* Under the name of the event or metric, and that unit. The caller adds the suffix. */
void grid_add_number(struct table *table, union count entry, const char *unit, const char *text);
/* The word for its quality follows the number, or replaces it if the number is not known. */
void grid_add_value(struct table *table, union count entry, const char *unit, union count count,
                    bool known, const char *number);
/* A NULL count leaves the cell empty. */
void grid_add_count(struct table *table, const struct rpc_event_count *event, union count count);
/* The cells of one CPU, or with ALL_CPUS those of the totals. */
#define ALL_CPUS (-1)
void grid_add_cells(struct table *table, union span span, int cpu);

struct cpuset;
/* Those on which any of the events counts. */
void span_cpus(union span span, struct cpuset *ret);
/* The name of the core, die, socket or node that begins with this CPU. NULL if it is not grouped.
 */
const char *span_group(union span span, int cpu);
/* That, or else the CPU's number. */
struct figure span_row_name(union span span, int cpu);
