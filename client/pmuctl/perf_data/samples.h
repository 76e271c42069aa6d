/* A run's samples with all that perf's formats hold of them. */
#pragma once

#include <linux/perf_event.h>

#include "client/pmuctl/export/source.h"

enum place_kind {
        PLACE_UNKNOWN,
        /* The vDSO too. */
        PLACE_FILE,
        PLACE_JIT,
        PLACE_KERNEL,
        /* In the kernel, at an address that the user may not see. Its numbers are all 0. */
        PLACE_WITHHELD,
};

struct place {
        enum place_kind kind;
        const char *object;
        /* These two may be NULL. */
        const char *symbol;
        const char *build_id;
        uint64_t address;
        /* In the file, or else the address again. */
        uint64_t offset;
        /* Such an offset, or 0. */
        uint64_t function_start;
        /* 0 if they are not known. */
        uint64_t mapping_start;
        uint64_t mapping_end;
};

static inline bool place_is_kernel(const struct place *place)
{
        return place->kind == PLACE_KERNEL || place->kind == PLACE_WITHHELD;
}

/* It lasts until the handler returns. */
struct perf_sample {
        uint64_t time_ns;
        uint64_t period;
        uint32_t cpu;
        /* -1 for a task that had all but exited. */
        int32_t pid;
        int32_t tid;
        /* NULL if they are not known. */
        const char *process;
        const char *thread;
        /* An index of the run's events. */
        size_t event;
        /* NULL if the run was stored without it. */
        const struct perf_event_attr *attr;

        bool has_stack;
        bool has_branches;
        /* Innermost first, and at least one. */
        const struct place **places;
        size_t n_places;
        const struct perf_branch_entry *branches;
        size_t n_branches;
};

typedef int perf_sample_handler(const struct perf_sample *sample, void *context, struct error *err);

/* In time order. It adds notes of what the samples lack. */
int perf_samples_walk(struct source *source, perf_sample_handler *handle, void *context,
                      struct error *err);

/* An address or a config as the protocol spells it. 0 for NULL. */
static inline uint64_t hex_value(const char *text)
{
        return text ? strtoull(text, NULL, 16) : 0;
}

/* Reads pairs of digits, and gives their number. Takes NULL. */
size_t hex_to_bytes(const char *text, void *bytes, size_t capacity);
