#include "daemon/model/result.h"

#include "proto/limits.h"

#include <stdio.h>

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
};

static struct count *counts_new(size_t n)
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
        if (!result->events || !result->totals)
                return NULL;
        result->n_events = n_events;
        result->n_rows = n_rows;

        if (cpus) {
                result->cpus = calloc(MAX(n_rows, 1), sizeof(*cpus));
                if (!result->cpus)
                        return NULL;
                memcpy(result->cpus, cpus, n_rows * sizeof(*cpus));
        }
        return steal(result);
}

void metrics_free(struct metric *metrics, size_t n_metrics)
{
        for (size_t i = 0; i < n_metrics; i++) {
                free(metrics[i].name);
                free(metrics[i].unit);
                free(metrics[i].formula);
                free(metrics[i].reason);
        }
        free(metrics);
}

void result_free(struct result *result)
{
        if (!result)
                return;

        for (size_t i = 0; i < result->n_events; i++) {
                free(result->events[i].name);
                free(result->events[i].unit);
                free(result->events[i].reason);
        }
        for (size_t i = 0; i < result->n_gaps; i++)
                free(result->gaps[i].cpus);
        for (size_t i = 0; i < result->n_threads; i++)
                free(result->threads[i].counts);
        metrics_free(result->metrics, result->n_metrics);
        free(result->events);
        free(result->cpus);
        free(result->totals);
        free(result->gaps);
        free(result->threads);
        free(result);
}

int metrics_add(struct metric **metrics, size_t *n_metrics, const struct metric *metric)
{
        struct metric *copy = ARRAY_APPEND(*metrics, *n_metrics);

        if (!copy || string_set(&copy->name, metric->name) < 0 ||
            string_set(&copy->unit, metric->unit) < 0 ||
            string_set(&copy->formula, metric->formula) < 0)
                return -ENOMEM;
        return string_set(&copy->reason, metric->reason);
}

int result_add_gap(struct result *result, const struct gap *gap)
{
        struct gap *copy = ARRAY_APPEND(result->gaps, result->n_gaps);
        if (!copy)
                return -ENOMEM;

        *copy = *gap;
        copy->cpus = NULL;
        return string_set(&copy->cpus, gap->cpus);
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

static int event_copy(struct result_event *copy, const struct result_event *event)
{
        *copy = *event;
        copy->name = copy->unit = copy->reason = NULL;
        if (string_set(&copy->name, event->name) < 0 || string_set(&copy->unit, event->unit) < 0)
                return -ENOMEM;
        return string_set(&copy->reason, event->reason);
}

struct result *result_copy(const struct result *result)
{
        CLEANUP(result_free)
        struct result *copy = result_new(result->n_events, result->cpus, result->n_rows);
        if (!copy)
                return NULL;

        copy->session = result->session;
        copy->state = result->state;
        copy->run = result->run;
        copy->ending = result->ending;
        copy->started_at_us = result->started_at_us;
        copy->elapsed_ns = result->elapsed_ns;
        memcpy(copy->totals, result->totals,
               result->n_events * result->n_rows * sizeof(*result->totals));

        for (size_t i = 0; i < result->n_events; i++)
                if (event_copy(&copy->events[i], &result->events[i]) < 0)
                        return NULL;
        for (size_t i = 0; i < result->n_metrics; i++)
                if (metrics_add(&copy->metrics, &copy->n_metrics, &result->metrics[i]) < 0)
                        return NULL;
        for (size_t i = 0; i < result->n_gaps; i++)
                if (result_add_gap(copy, &result->gaps[i]) < 0)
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
