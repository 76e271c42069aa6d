#include "daemon/model/result.h"

#include "proto/limits.h"

const char *const state_names[] = {
        [STATE_STAGED] = "staged", [STATE_QUEUED] = "queued",   [STATE_RUNNING] = "running",
        [STATE_PAUSED] = "paused", [STATE_STOPPED] = "stopped",
};

const char *const ending_names[] = {
        [ENDING_STOPPED] = "stopped",
        [ENDING_DURATION] = "duration",
        [ENDING_TARGET_EXITED] = "target_exited",
        [ENDING_DISCONNECTED] = "disconnected",
        [ENDING_LIMIT] = "limit",
        [ENDING_STORAGE] = "storage",
        [ENDING_SHUTDOWN] = "shutdown",
        [ENDING_INTERRUPTED] = "interrupted",
};

const char *const gap_cause_names[] = {
        [GAP_PAUSED] = "paused",
        [GAP_CPU_OFFLINE] = "cpu_offline",
        [GAP_THROTTLED] = "throttled",
        [GAP_PRIVILEGED_EXEC] = "privileged_exec",
        [GAP_THREADS_MISSED] = "threads_missed",
        [GAP_COUNTER_LOST] = "counter_lost",
        [GAP_NOT_PROFILED] = "not_profiled",
};

const struct field result_event_fields[] = {
        { "name", FIELD_TEXT, MEMBER(result_event, name) },
        { "unit", FIELD_TEXT, MEMBER(result_event, unit) },
        { "scale", FIELD_REAL, MEMBER(result_event, scale) },
        { "reason", FIELD_TEXT, MEMBER(result_event, reason) },
        { "has_children", FIELD_FLAG, MEMBER(result_event, has_children) },
        { "children", FIELD_NUMBER, MEMBER(result_event, children) },
        { "sampled", FIELD_FLAG, MEMBER(result_event, sampled) },
        { "samples", FIELD_NUMBER, MEMBER(result_event, samples) },
        { "lost", FIELD_NUMBER, MEMBER(result_event, lost) },
        { "throttled", FIELD_NUMBER, MEMBER(result_event, throttled) },
        { "has_remainder", FIELD_FLAG, MEMBER(result_event, has_remainder) },
        { "remainder", FIELD_NUMBER, MEMBER(result_event, remainder) },
        { "has_unsampled", FIELD_FLAG, MEMBER(result_event, has_unsampled) },
        { "unsampled", FIELD_NUMBER, MEMBER(result_event, unsampled) },
        { "exits", FIELD_NUMBER, MEMBER(result_event, exits) },
        { 0 },
};

const struct field metric_fields[] = {
        { "name", FIELD_TEXT, MEMBER(metric, name) },
        { "unit", FIELD_TEXT, MEMBER(metric, unit) },
        { "formula", FIELD_TEXT, MEMBER(metric, formula) },
        { "reason", FIELD_TEXT, MEMBER(metric, reason) },
        { 0 },
};

const struct field gap_fields[] = {
        { "from_ns", FIELD_NUMBER, MEMBER(gap, from_ns) },
        { "to_ns", FIELD_NUMBER, MEMBER(gap, to_ns) },
        { "cause", CHOICE_OF(gap_cause_names), MEMBER(gap, cause) },
        { "cpus", FIELD_TEXT, MEMBER(gap, cpus) },
        { 0 },
};

static const struct field result_owned[] = {
        { "reason", FIELD_TEXT, MEMBER(result, reason) },
        { "topology", FIELD_TEXT, MEMBER(result, topology) },
        { "events", FIELD_ARRAY, LIST_MEMBER(result, events, result_event_fields) },
        { "metrics", FIELD_ARRAY, LIST_MEMBER(result, metrics, metric_fields) },
        { "gaps", FIELD_ARRAY, LIST_MEMBER(result, gaps, gap_fields) },
        { 0 },
};

static void *duplicate(const void *data, size_t size)
{
        void *copy = data ? malloc(MAX(size, 1)) : NULL;

        return copy ? memcpy(copy, data, size) : NULL;
}

struct count *counts_new(size_t n)
{
        struct count *counts = reallocarray(NULL, MAX(n, 1), sizeof(*counts));

        for (size_t i = 0; counts && i < n; i++)
                counts[i] = COUNT_EMPTY;
        return counts;
}

struct result *result_new(size_t n_events, const int *cpus, size_t n_rows)
{
        CLEANUP(result_free) struct result *result = calloc(1, sizeof(*result));
        if (!result)
                return NULL;

        result->events = calloc(MAX(n_events, 1), sizeof(*result->events));
        result->totals = counts_new(n_events * n_rows);
        result->cpus = duplicate(cpus, n_rows * sizeof(*cpus));
        if (!result->events || !result->totals || (cpus && !result->cpus))
                return NULL;
        result->n_events = n_events;
        result->n_rows = n_rows;
        return steal(result);
}

void metrics_free(struct metric *metrics, size_t n_metrics)
{
        for (size_t i = 0; i < n_metrics; i++)
                members_clear(metric_fields, &metrics[i]);
        free(metrics);
}

void result_free(struct result *result)
{
        if (!result)
                return;

        members_clear(result_owned, result);
        for (size_t i = 0; i < result->n_threads; i++)
                free(result->threads[i].counts);
        cgroup_rows_clear(&result->cgroups);
        free(result->cpus);
        free(result->totals);
        free(result->threads);
        free(result);
}

int metrics_add(struct metric **metrics, size_t *n_metrics, const struct metric *metric)
{
        return APPEND_COPY(metric_fields, *metrics, *n_metrics, metric);
}

int result_add_gap(struct result *result, const struct gap *gap)
{
        return APPEND_COPY(gap_fields, result->gaps, result->n_gaps, gap);
}

/* Past the limit the oldest gap goes; its intervals still show it. */
void result_note_gap(struct result *result, const struct gap *gap)
{
        for (size_t i = result->n_gaps; i-- > 0;) {
                struct gap *known = &result->gaps[i];

                if (known->cause == gap->cause && known->to_ns >= gap->from_ns &&
                    string_equal(known->cpus, gap->cpus)) {
                        known->from_ns = MIN(known->from_ns, gap->from_ns);
                        known->to_ns = MAX(known->to_ns, gap->to_ns);
                        return;
                }
        }

        if (result->n_gaps == LIMIT_GAPS) {
                free(result->gaps[0].cpus);
                memmove(result->gaps, result->gaps + 1, --result->n_gaps * sizeof(*result->gaps));
        }
        result_add_gap(result, gap);
}

struct result_thread *result_add_thread(struct result *result, pid_t tid, const char *name)
{
        CLEANUP(free) struct count *counts = counts_new(result->n_events);
        struct result_thread *thread =
                counts ? ARRAY_APPEND(result->threads, result->n_threads) : NULL;
        if (!thread)
                return NULL;

        thread->tid = tid;
        snprintf(thread->name, sizeof(thread->name), "%s", name);
        thread->counts = steal(counts);
        return thread;
}

struct result *result_copy(const struct result *result)
{
        CLEANUP(result_free) struct result *copy = duplicate(result, sizeof(*result));
        if (!copy)
                return NULL;

        copy->cpus = duplicate(result->cpus, result->n_rows * sizeof(*result->cpus));
        copy->totals = duplicate(result->totals,
                                 result->n_events * result->n_rows * sizeof(*result->totals));
        copy->threads = NULL;
        copy->n_threads = 0;
        copy->cgroups = (struct cgroup_rows){ 0 };
        if (members_unshare(result_owned, copy) < 0 || !copy->totals ||
            (result->cpus && !copy->cpus) ||
            cgroup_rows_extend_all(&copy->cgroups, &result->cgroups, result->n_events) < 0)
                return NULL;

        for (size_t i = 0; i < result->n_threads; i++) {
                const struct result_thread *thread = &result->threads[i];
                struct result_thread *added = result_add_thread(copy, thread->tid, thread->name);
                if (!added)
                        return NULL;
                memcpy(added->counts, thread->counts, result->n_events * sizeof(*thread->counts));
        }
        return steal(copy);
}
