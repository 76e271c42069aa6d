/* What is remembered of a session beside its counts. Arrays here grow by ARRAY_APPEND. */
#pragma once

#include "daemon/model/config.h"
#include "daemon/model/result.h"

/* How one event was put to one PMU. */
struct encoding_record {
        size_t event;
        char *name;
        char *pmu;
        uint32_t type;
        uint64_t config[3];
};

/* Tells the process that was staged from a later one with its pid. All 0 for other targets. */
struct process_identity {
        /* Both in the daemon's pid namespace. tid is 0 for a whole process. */
        pid_t pid;
        pid_t tid;
        /* A hash of the boot id and the task's start time. */
        uint64_t birth;
};

struct record {
        uint64_t session;
        uid_t uid;
        /* NULL where the uid has no name. */
        char *user;
        char *name;
        struct label *labels;
        size_t n_labels;
        /* It comes from a [session] section of the configuration file. */
        bool always_on;
        int64_t created_at_us;
        /* config.text. */
        char *config;
        struct process_identity process;
        char *command;
        char *host;
        char *kernel;
        char *cpu_model;
        struct encoding_record *encodings;
        size_t n_encodings;

        /* The store derives these two. */
        enum state state;
        uint32_t n_runs;
};

struct record *record_copy(const struct record *record);
void record_free(struct record *record);
DEFINE_CLEANUP(struct record, record_free)
/* Appends a copy. */
int record_add_encoding(struct record *record, const struct encoding_record *encoding);

struct run_summary {
        uint32_t run;
        enum ending ending;
        int64_t started_at_us;
        uint64_t elapsed_ns;
};

/* A phase of a run. */
struct mark {
        char *label;
        uint64_t from_ns;
        uint64_t time_ns;
        /* 0: none given. */
        uint64_t units;
        /* By event. */
        struct count *counts;
};

void marks_free(struct mark *marks, size_t n_marks);

struct region_count {
        uint64_t value;
        /* Those seen while this event ran: fewer than the region's under rotation. */
        uint64_t calls;
        uint64_t units;
        enum quality quality;
        /* Its event, unless name is NULL: then that is the run's at the same index. */
        char *name;
        char *unit;
        double scale;
};

/* One thread's totals for one named piece of code. */
struct region {
        pid_t tid;
        char thread[16];
        char *name;
        uint64_t calls;
        uint64_t units;
        /* By event. */
        struct region_count *counts;
        size_t n_counts;
};

void regions_free(struct region *regions, size_t n_regions);
