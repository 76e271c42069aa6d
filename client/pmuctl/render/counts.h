/*
 * The protocol's counts as cells. `event` gives the name, unit and scale; `count` gives the number
 * and its quality, and is the event itself or one CPU's, thread's or region's part of it.
 */
#pragma once

#include "client/pmuctl/base/field.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"

/* Whether it counts nanoseconds. */
bool event_is_clock(const struct json_object *event);
/* Clocks are shown in "ms". Empty for a plain number. */
const char *event_unit(const struct json_object *event);
/* What to multiply a count by to get event_unit(). */
double event_factor(const struct json_object *event);

/* In event_unit(). A plain number is exact to the last of its 64 bits. */
struct figure format_event_count(const struct json_object *event, const struct json_object *count,
                                 const char *key);

/* Adds a cell and its suffix: so many CPUs for a clock, and otherwise so many a second. */
void rate_cells(struct table *table, const struct json_object *event, double count,
                double elapsed_ns);

/* Empty if the count or metric is exact. Otherwise a word, with its coverage or reason. */
char *quality_describe(const struct json_object *count);

/*
 * A grid has a column for each event and metric of a result, interval or mark. These add to a table
 * that has the caller's own columns first.
 */
void grid_add_columns(struct table *table, const struct json_object *span, bool metrics);
void grid_add_column(struct table *table, const char *name, const char *unit);
/* The word for its quality follows the number, or replaces it if the one under key is null. */
void grid_add_value(struct table *table, const struct json_object *count, const char *key,
                    const char *number);
/* A NULL count leaves the cell empty. */
void grid_add_count(struct table *table, const struct json_object *event,
                    const struct json_object *count);
/* The cells of one CPU, or with ALL_CPUS those of the totals. */
#define ALL_CPUS (-1)
void grid_add_cells(struct table *table, const struct json_object *span, int cpu, bool metrics);

struct cpuset;
/* Those on which any of the events counts. */
void span_cpus(const struct json_object *span, struct cpuset *ret);
