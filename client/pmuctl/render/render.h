/* The protocol's answers, for people. */
#pragma once

#include "client/pmuctl/measure/statistics.h"
#include "client/pmuctl/render/counts.h"

/* describe.c: a config's parts in a few words. The caller frees the text. It is not printable. */

/* "all CPUs", "process 123" and so on. Empty for NULL. */
char *describe_target(const struct rpc_target *target);
/* What a session measures. Unless it was wrapped, a CPU target's command is just its client. */
char *describe_subject(const struct rpc_target *target, const char *command, bool wrapped);
char *describe_config(const struct rpc_config *config, const char *command);
/* The same, from the `config` and `provenance` of an answer of session.get. */
char *describe_run(const struct rpc_session_detail *run);
char *describe_list(JSON_ARRAY(struct json_text) list, const char *separator);
/* "a=1 b=2" */
char *describe_labels(const struct json_object *labels);
/* The user, or if that is NULL the uid. */
char *describe_owner(const char *user, uint64_t uid);

/* result.c: a result as tables. But for the heading, each part begins with an empty line. */

/* All the parts. subject says what was measured, and may be NULL. */
void result_print(FILE *out, const struct rpc_result *result, const char *subject, bool per_cpu);

void result_print_heading(FILE *out, const struct rpc_result *result, const char *subject);
void result_print_totals(FILE *out, union span span);
void result_print_cpus(FILE *out, union span span);
void result_print_threads(FILE *out, union span span);
void result_print_gaps(FILE *out, const struct rpc_result *result);

/* cgroups.c: the rows of --per-cgroup. A span without them adds and prints nothing. */

/* By their count or value at that index, the highest first. The caller frees the array. */
const struct rpc_cgroup_row **cgroups_sorted(union span span, size_t index);

void cgroups_print(FILE *out, union span span);
/* To a table of intervals: for each, the time, the cgroup and a grid's cells. */
void cgroups_add_rows(struct table *table, union span span, const char *time);

/* intervals.c: a row for each interval of a run, or for each of its CPUs. */

/*
 * The table starts zeroed. It may be printed after each interval. With the run's started_at, times
 * are on the clock; with NULL, they are seconds into the run.
 */
void intervals_add(struct table *table, const struct rpc_interval *interval, bool per_cpu,
                   const char *started_at);

/* phases.c: marks and regions: their counts, and their counts for each unit of work. */

/* These take the answer of session.get. Each table begins with an empty line. */
void marks_print(FILE *out, const struct rpc_session_detail *detail);
void regions_print(FILE *out, const struct rpc_session_detail *detail);

/* repeats.c */

/* Means and spreads. */
void repeats_print(FILE *out, const struct repeated *repeated, const char *subject, bool per_cpu);
void repeats_print_heading(FILE *out, const struct repeated *repeated, const char *subject);

/* Its `from_runs`: "1,3" if each gave it, or "1+2" if they did together. Empty without any. */
char *summary_describe_runs(const struct summary *summary);

/* sparkline.c: values over time, in one line of text. */

enum {
        SPARKLINE_WIDTH = 40,
};

/* A character for each value, from 0 up to the highest. NAN is a space. The caller frees it. */
char *sparkline(const double *values, size_t n_values, bool utf8);

/*
 * After an empty line, each event's rate over a page of session.series with `peaks` and several
 * intervals. `totals` are those shown beside it. With the run's started_at, which may be NULL, the
 * axis is on the clock.
 */
void sparklines_print(FILE *out, const struct rpc_session_series *series, union span totals,
                      const char *started_at);

/* profile.c: the rows of session.profile as a table. */

/* What pmuctl adds to the profile of one function. */
struct report_neighbours {
        struct {
                JSON_ARRAY(struct rpc_profile_row) callers, callees;
                struct json_integer *caller_count, *callee_count;
        } keys;
};

/* by is a list of keys, or NULL. */
bool keys_have(const char *by, const char *key);

/* by is the param that the profile was asked for with. */
void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by);

/* catalog.c */

struct catalog {
        struct {
                JSON_ARRAY(struct rpc_catalog_entry) events;
                JSON_ARRAY(struct rpc_metric_definition) metrics;
                JSON_ARRAY(struct rpc_bundle_definition) bundles;
        } keys;
};

void catalog_print(FILE *out, const struct catalog *catalog);
/* Those that work, one a line. */
void catalog_print_names(FILE *out, const struct catalog *catalog);

/* holders.c */

/* A table of sessions that run or wait. */
void holders_print(FILE *out, JSON_ARRAY(struct rpc_holder) holders);

/* properties.c */

/* Takes the answer of pmu.properties. */
void properties_print(FILE *out, const struct rpc_properties *properties);

/* sessions.c: what is remembered of sessions, beside their counts. */

/* Takes the answer of session.list. */
void sessions_print(FILE *out, const struct rpc_session_list *list);

/* These take the answer of session.get, and begin with an empty line. */
void provenance_print(FILE *out, const struct rpc_session_detail *detail);
/* Nothing for a session with a single run. */
void runs_print(FILE *out, const struct rpc_session_detail *detail);

/* Takes the answer of session.stage. */
void plan_print(FILE *out, const struct rpc_session_stage *staged);

/* status.c */

/* Takes the answer of pmu.status. */
void status_print(FILE *out, const struct rpc_status *status);
