/* Turns the records of a run's rings into chunks. One thread uses it at a time. */
#pragma once

#include "daemon/sampling/format/batch.h"
#include "daemon/sampling/ring/rings.h"
#include "daemon/sampling/symbols/namer.h"

struct event_yield {
        uint64_t samples;
        /* Those that the event's own count of lost samples leaves out. */
        uint64_t lost;
        uint64_t throttled;
        /* The sum of its deltas in the timebase's samples. */
        uint64_t followed;
};

/* The kernel held a group back, on the monotonic clock. */
struct throttling {
        const struct group_attrs *attrs;
        int cpu;
        uint64_t from_ns;
        uint64_t to_ns;
};

/* All that has come of the records since the last harvest. */
struct harvest {
        /* NULL without samples. */
        struct sample_batch *batch;
        /* The places in code that are new to the batch's segment. */
        struct name_lookup *lookups;
        size_t n_lookups;
        struct throttling *throttlings;
        size_t n_throttlings;
        /* When the first thread or process was born, or 0. */
        uint64_t birth_ns;
        struct event_yield events[LIMIT_EVENTS];
};

void harvest_clear(struct harvest *harvest);

struct capture_setup {
        struct priv *priv;
        /* No kernel address is kept. */
        bool hides_kernel;
        /* These two are called while records are taken. on_harvest may steal() from the harvest. */
        void (*on_sighting)(void *context, const struct sighting *sighting);
        void (*on_harvest)(void *context, struct harvest *harvest);
        void *context;
};

struct capture;

/* NULL without memory. Its objects must outlive the namer that is told of them. */
struct capture *capture_new(const struct capture_setup *setup);
void capture_free(struct capture *capture);

/* Reads what a running process has mapped, or with 0 all processes. Blocks. */
void capture_survey(struct capture *capture, pid_t pid);
/* Before the first sample. */
void capture_begin(struct capture *capture, struct rings *rings, uint64_t start_ns);

/* Takes what the rings hold. A full chunk is harvested by itself. */
void capture_drain(struct capture *capture);
/* Harvests what there is, even if that is nothing. */
void capture_flush(struct capture *capture);
