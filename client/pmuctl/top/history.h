/* The rates and metrics of the last intervals, for each CPU and for all together. */
#pragma once

#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/top/busy.h"

enum {
        HISTORY_FRAMES = 120,
        MAX_MEASURES = 64,
};

/* A rate or a metric. Its texts are printable. */
struct measure {
        char *name;
        char *unit;
        /* What is wrong with its newest value, or empty. */
        char *remark;
        /* What a full bar stands for. 0: the highest value in sight. */
        double full;
        /* Its index in the newest interval, and what to multiply a count of that by. */
        size_t entry;
        double factor;
};

struct value {
        /* NAN if unknown. */
        float number;
        bool inexact;
};

/* For each measure, the total and then each CPU id below n_cpu_ids. */
struct frame {
        struct value *values;
        size_t n_measures;
        size_t n_cpu_ids;
};

/* Starts zeroed, but for the first two. */
struct history {
        bool with_busy;
        bool with_clocks;

        struct busy_meter busy;
        struct measure measures[MAX_MEASURES];
        size_t n_measures;
        struct cpuset cpus;
        struct frame frames[HISTORY_FRAMES];
        size_t n_added;
        /* The newest interval, if it has rows for cgroups. */
        struct rpc_interval *with_cgroups;
};

void history_clear(struct history *history);

/* NULL stands for an interval in which nothing was counted. */
void history_add(struct history *history, const struct rpc_interval *interval);

/* cpu may be ALL_CPUS. Age 0 is the newest. */
struct value history_value(const struct history *history, size_t measure, int cpu, size_t age);
/* In one of the rows of with_cgroups. */
struct value history_cgroup_value(const struct history *history, size_t measure, union span row);
/* The highest of the newest n_frames, or NAN. */
double history_peak(const struct history *history, size_t measure, int cpu, size_t n_frames);
