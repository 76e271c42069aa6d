/* The tables and their columns. Users' scripts rely on these names. */
#include "client/pmuctl/export/tables/tables.h"

/* clang-format off */

#define RUN_COLUMNS \
        { "session", COLUMN_INTEGER, AT_RUN }, \
        { "run", COLUMN_INTEGER, AT_RUN }
#define SPAN_COLUMNS(level) \
        { "time", COLUMN_CLOCK, level, "time_ns" }, \
        { "from_ns", COLUMN_INTEGER, level }, \
        { "time_ns", COLUMN_INTEGER, level }
#define EVENT_COLUMNS(level) \
        { "event_index", COLUMN_INTEGER, level, KEY_INDEX }, \
        { "event", COLUMN_EVENT, level, KEY_INDEX }
#define COUNT_COLUMNS(level) \
        { "count", COLUMN_COUNT, level }, \
        { "quality", COLUMN_TEXT, level }
#define UNIT_COLUMNS(level) \
        { "unit", COLUMN_TEXT, level }, \
        { "scale", COLUMN_REAL, level }
#define METRIC_COLUMNS \
        { "metric", COLUMN_TEXT, AT_OUTER, "name" }, \
        { "cpu", COLUMN_INTEGER, AT_INNER }, \
        { "value", COLUMN_REAL, AT_INNER }, \
        { "quality", COLUMN_TEXT, AT_INNER }, \
        { "unit", COLUMN_TEXT, AT_OUTER }
#define CGROUP_COLUMNS \
        { "cgroup", COLUMN_TEXT, AT_OUTER }, \
        { "level", COLUMN_INTEGER, AT_OUTER }
#define MARK_COLUMNS \
        { "mark", COLUMN_INTEGER, AT_OUTER, KEY_INDEX }, \
        { "label", COLUMN_TEXT, AT_OUTER }, \
        { "units", COLUMN_COUNT, AT_OUTER }
#define TICK_COLUMNS \
        { "time_ns", COLUMN_INTEGER, AT_ITEM }, \
        { "cpu", COLUMN_INTEGER, AT_ITEM }, \
        { "pid", COLUMN_INTEGER, AT_ITEM }, \
        { "tid", COLUMN_INTEGER, AT_ITEM }

const struct export_table export_tables[] = {
        { "counts", FEED_INTERVALS, { { "events" }, { "cpus", STEP_EACH_OR_SELF } }, {
                RUN_COLUMNS,
                SPAN_COLUMNS(AT_ITEM),
                EVENT_COLUMNS(AT_OUTER),
                { "cpu", COLUMN_INTEGER, AT_INNER },
                COUNT_COLUMNS(AT_INNER),
                UNIT_COLUMNS(AT_OUTER),
                { "raw", COLUMN_COUNT, AT_INNER },
                { "coverage", COLUMN_REAL, AT_INNER },
        } },
        { "metrics", FEED_INTERVALS, { { "metrics" }, { "cpus", STEP_SELF_AND_EACH } }, {
                RUN_COLUMNS,
                SPAN_COLUMNS(AT_ITEM),
                METRIC_COLUMNS,
        } },
        { "totals", FEED_RUN, { { "events" } }, {
                RUN_COLUMNS,
                EVENT_COLUMNS(AT_OUTER),
                COUNT_COLUMNS(AT_OUTER),
                UNIT_COLUMNS(AT_OUTER),
                { "raw", COLUMN_COUNT, AT_OUTER },
                { "enabled_ns", COLUMN_COUNT, AT_OUTER },
                { "running_ns", COLUMN_COUNT, AT_OUTER },
                { "coverage", COLUMN_REAL, AT_OUTER },
                { "children", COLUMN_COUNT, AT_OUTER },
                { "other_threads", COLUMN_COUNT, AT_OUTER },
                { "samples", COLUMN_INTEGER, AT_OUTER },
                { "lost", COLUMN_INTEGER, AT_OUTER },
                { "throttled", COLUMN_INTEGER, AT_OUTER },
                { "remainder", COLUMN_COUNT, AT_OUTER },
                { "reason", COLUMN_TEXT, AT_OUTER },
        } },
        { "metric_totals", FEED_RUN, { { "metrics" }, { "cpus", STEP_SELF_AND_EACH } }, {
                RUN_COLUMNS,
                METRIC_COLUMNS,
                { "reason", COLUMN_TEXT, AT_OUTER },
        } },
        { "threads", FEED_RUN, { { "events" }, { "threads" } }, {
                RUN_COLUMNS,
                { "tid", COLUMN_INTEGER, AT_INNER },
                { "thread", COLUMN_TEXT, AT_INNER, "name" },
                EVENT_COLUMNS(AT_OUTER),
                COUNT_COLUMNS(AT_INNER),
        } },
        { "cgroup_totals", FEED_RUN, { { "cgroups" }, { "events" } }, {
                RUN_COLUMNS,
                CGROUP_COLUMNS,
                EVENT_COLUMNS(AT_INNER),
                COUNT_COLUMNS(AT_INNER),
                UNIT_COLUMNS(AT_INNER),
        } },
        { "cgroup_counts", FEED_INTERVALS, { { "cgroups" }, { "events" } }, {
                RUN_COLUMNS,
                SPAN_COLUMNS(AT_ITEM),
                CGROUP_COLUMNS,
                EVENT_COLUMNS(AT_INNER),
                COUNT_COLUMNS(AT_INNER),
                UNIT_COLUMNS(AT_INNER),
        } },
        { "cgroup_metrics", FEED_INTERVALS, { { "cgroups" }, { "metrics" } }, {
                RUN_COLUMNS,
                SPAN_COLUMNS(AT_ITEM),
                CGROUP_COLUMNS,
                { "metric", COLUMN_TEXT, AT_INNER, "name" },
                { "value", COLUMN_REAL, AT_INNER },
                { "quality", COLUMN_TEXT, AT_INNER },
                { "unit", COLUMN_TEXT, AT_INNER },
        } },
        { "marks", FEED_RUN, { { "marks" } }, {
                RUN_COLUMNS,
                MARK_COLUMNS,
                SPAN_COLUMNS(AT_OUTER),
        } },
        { "mark_counts", FEED_RUN, { { "marks" }, { "events" } }, {
                RUN_COLUMNS,
                MARK_COLUMNS,
                EVENT_COLUMNS(AT_INNER),
                COUNT_COLUMNS(AT_INNER),
        } },
        { "regions", FEED_RUN, { { "regions" }, { "events" } }, {
                RUN_COLUMNS,
                { "region", COLUMN_TEXT, AT_OUTER, "name" },
                { "tid", COLUMN_INTEGER, AT_OUTER },
                { "thread", COLUMN_TEXT, AT_OUTER },
                { "event_index", COLUMN_INTEGER, AT_INNER, KEY_INDEX },
                { "event", COLUMN_TEXT, AT_INNER, "name" },
                COUNT_COLUMNS(AT_INNER),
                { "calls", COLUMN_COUNT, AT_INNER },
                { "units", COLUMN_COUNT, AT_INNER },
        } },
        { "gaps", FEED_RUN, { { "gaps" } }, {
                RUN_COLUMNS,
                { "from_ns", COLUMN_INTEGER, AT_OUTER },
                { "to_ns", COLUMN_INTEGER, AT_OUTER },
                { "cause", COLUMN_TEXT, AT_OUTER },
                { "cpus", COLUMN_TEXT, AT_OUTER },
        } },
        { "samples", FEED_SAMPLES, { { NULL } }, {
                RUN_COLUMNS,
                { "time", COLUMN_CLOCK, AT_ITEM, "time_ns" },
                TICK_COLUMNS,
                { "process", COLUMN_TEXT, AT_ITEM },
                { "thread", COLUMN_TEXT, AT_ITEM },
                { "event_index", COLUMN_INTEGER, AT_ITEM, "event" },
                { "event", COLUMN_EVENT, AT_ITEM },
                { "period", COLUMN_COUNT, AT_ITEM },
                { "pc", COLUMN_TEXT, AT_ITEM },
                { "symbol", COLUMN_TEXT, AT_ITEM, .within = "frame" },
                { "object", COLUMN_TEXT, AT_ITEM, .within = "frame" },
                { "object_offset", COLUMN_TEXT, AT_ITEM, "offset", "frame" },
                { "stack", COLUMN_TEXT, AT_ITEM },
                { "branches", COLUMN_TEXT, AT_ITEM },
        } },
        { "sample_counts", FEED_SAMPLES, { { "counts" } }, {
                RUN_COLUMNS,
                TICK_COLUMNS,
                EVENT_COLUMNS(AT_OUTER),
                { "count", COLUMN_COUNT, AT_OUTER, KEY_SELF },
        } },
        { "session", FEED_RUN, { { NULL } }, {
                RUN_COLUMNS,
                { "name", COLUMN_TEXT, AT_RUN },
                { "labels", COLUMN_TEXT, AT_RUN },
                { "state", COLUMN_TEXT, AT_RUN },
                { "ending", COLUMN_TEXT, AT_RUN },
                { "started_at", COLUMN_TEXT, AT_RUN },
                { "elapsed_ns", COLUMN_INTEGER, AT_RUN },
                { "uid", COLUMN_INTEGER, AT_RUN, .within = "provenance" },
                { "user", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "command", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "host", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "kernel", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "cpu_model", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "encodings", COLUMN_TEXT, AT_RUN, .within = "provenance" },
                { "config", COLUMN_TEXT, AT_RUN },
                { "from_ns", COLUMN_INTEGER, AT_RUN, .within = "export" },
                { "to_ns", COLUMN_INTEGER, AT_RUN, .within = "export" },
                { "step_ns", COLUMN_INTEGER, AT_RUN, .within = "export" },
                { "trimmed_ns", COLUMN_INTEGER, AT_RUN, .within = "export" },
                { "notes", COLUMN_TEXT, AT_RUN, .within = "export" },
        } },
        { NULL },
};
