/* What the benchmark's programs share. */
#pragma once

#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "proto/util.h"

enum {
        N_EVENTS = 6
};

/* Opens the six events that every contender counts, as one group. Gives its leader. */
static inline int group_open_bare(pid_t pid, int cpu)
{
        static const uint64_t events[N_EVENTS] = {
                PERF_COUNT_SW_CPU_CLOCK,        PERF_COUNT_SW_TASK_CLOCK,
                PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS,
                PERF_COUNT_SW_PAGE_FAULTS,      PERF_COUNT_SW_PAGE_FAULTS_MIN,
        };
        int leader = -1;

        for (size_t i = 0; i < N_EVENTS; i++) {
                struct perf_event_attr attr = {
                        .size = sizeof(attr),
                        .type = PERF_TYPE_SOFTWARE,
                        .config = events[i],
                        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
                                       PERF_FORMAT_TOTAL_TIME_RUNNING,
                };

                int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, leader,
                                      PERF_FLAG_FD_CLOEXEC);
                if (fd < 0)
                        err(1, "perf_event_open");
                if (leader < 0)
                        leader = fd;
        }
        return leader;
}

static inline void group_read_bare(int leader)
{
        uint64_t values[3 + N_EVENTS];

        if (read(leader, values, sizeof(values)) != sizeof(values))
                err(1, "read");
}

/* One group for each CPU, of which there are *n_ret. The caller frees the array. */
static inline int *groups_open_bare(size_t *n_ret)
{
        *n_ret = (size_t)sysconf(_SC_NPROCESSORS_ONLN);

        int *leaders = calloc(*n_ret, sizeof(*leaders));
        if (!leaders)
                err(1, "calloc");
        for (size_t cpu = 0; cpu < *n_ret; cpu++)
                leaders[cpu] = group_open_bare(-1, (int)cpu);
        return leaders;
}

static inline uint64_t argument_number(const char *text)
{
        uint64_t value;

        if (!text || number_parse(text, &value) < 0)
                errx(2, "a number is missing: see the usage at the top of the source");
        return value;
}
