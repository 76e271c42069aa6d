/* Which of a run's samples a query is about. */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "proto/cgroup_name.h"
#include "proto/cpuset.h"

#define FILTER_ANY UINT64_MAX
#define FILTER_CGROUP_BYTES 1024

/* It has no padding, so that two can be compared as bytes. */
struct sample_filter {
        /* From this time on, and before that. */
        uint64_t from_ns;
        uint64_t to_ns;
        uint64_t pid;
        uint64_t tid;
        uint64_t event;
        /* Not 0: the samples that tell of their threads' time, running or waiting. */
        uint64_t wall;
        struct cpuset cpus;
        /* As for cgroup_is_within(), and padded with NULs. Empty: any. */
        char cgroup[FILTER_CGROUP_BYTES];
};

/* Lets every sample pass. */
static inline void sample_filter_init(struct sample_filter *filter)
{
        filter->from_ns = filter->wall = 0;
        filter->to_ns = filter->pid = filter->tid = filter->event = FILTER_ANY;
        memset(&filter->cpus, 0xff, sizeof(filter->cpus));
        memset(filter->cgroup, 0, sizeof(filter->cgroup));
}

/* Whatever its time. One that ran and has no period is there only to complete the wall time. */
static inline bool sample_filter_selects(const struct sample_filter *filter,
                                         const struct segment_view *segment,
                                         const struct sample *sample)
{
        const struct dictionary *dictionary = segment->dictionary;
        const struct sampler *sampler =
                TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler);
        const struct task *task = TABLE_AT(&dictionary->tasks, struct task, sample->task);

        return (filter->wall ? sample->state != THREAD_UNKNOWN
                             : sample->period > 0 || sample->state != THREAD_RUNNING) &&
               cpuset_has(&filter->cpus, (int)sampler->cpu) &&
               (filter->event == FILTER_ANY || filter->event == sampler->event) &&
               (filter->pid == FILTER_ANY || filter->pid == (uint32_t)task->pid) &&
               (filter->tid == FILTER_ANY || filter->tid == (uint32_t)task->tid) &&
               (!filter->cgroup[0] ||
                cgroup_is_within(names_find_cgroup(segment->names, task->cgroup), filter->cgroup));
}

static inline bool sample_filter_passes(const struct sample_filter *filter,
                                        const struct segment_view *segment,
                                        const struct sample *sample)
{
        return sample->time_ns >= filter->from_ns && sample->time_ns < filter->to_ns &&
               sample_filter_selects(filter, segment, sample);
}

/* A wait that began within the filter's span is written by then. */
static inline uint64_t sample_filter_horizon_ns(const struct sample_filter *filter)
{
        return add_saturating(filter->to_ns, 2 * WAIT_PIECE_NS);
}
