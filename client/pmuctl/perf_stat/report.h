/* A measurement's intervals and totals, in one of perf stat's formats. */
#pragma once

#include "client/pmuctl/base/options.h"
#include "client/pmuctl/measure/measurement.h"
#include "client/pmuctl/perf_stat/lines.h"

/* duration_time, user_time or system_time: what perf lists as an event, but measures itself. */
struct tool_event {
        const char *name;
        /* Its place among the lines. */
        size_t index;
};

extern const char *const tool_event_names[3];

/* Set the first paragraph, and zero the rest. */
struct perf_report {
        struct perf_layout layout;
        /* After intervals, the totals too; and then without the word "summary". */
        bool summary;
        bool bare_summary;
        struct tool_event tool_events[ARRAY_SIZE(tool_event_names)];
        size_t n_tool_events;

        uint64_t n_intervals;
        /* For threads, which intervals lack: the totals as they last were. */
        struct rpc_result *previous;
};

void perf_report_clear(struct perf_report *report);

int perf_report_interval(struct perf_report *report, const struct measurement *measurement,
                         struct rpc_interval *interval, struct error *err);
/* Call it after each run, before its command is reaped. */
void perf_report_end_run(struct perf_report *report, const struct measurement *measurement,
                         struct rpc_result *result);
void perf_report_totals(const struct perf_report *report, const struct measurement *measurement,
                        JSON_ARRAY(struct rpc_result) runs);
