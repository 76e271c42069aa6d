/*
 * The outline of a perf.data: a header, the events' ids and attributes, the records, a table of
 * sections with an entry for each feature that the header lists, and those sections.
 */
#pragma once

#include "proto/util.h"

#define PERF_DATA_MAGIC "PERFILE2"
/* Before pmud's own version. */
#define PERF_VERSION_PREFIX "6.1.0-pmud-"

enum perf_feature {
        FEATURE_BUILD_IDS = 2,
        FEATURE_HOST = 3,
        FEATURE_KERNEL_RELEASE = 4,
        FEATURE_VERSION = 5,
        FEATURE_ARCHITECTURE = 6,
        FEATURE_CPU_MODEL = 8,
        FEATURE_COMMAND = 11,
        FEATURE_EVENTS = 12,
        FEATURE_BRANCHES = 15,
        FEATURE_SAMPLE_TIMES = 21,
        /* pmud's own, which other readers pass over: a session file, up to the end of the file. */
        FEATURE_SESSION = 255,
};

struct file_section {
        uint64_t offset;
        uint64_t size;
};

struct perf_file_header {
        char magic[8];
        uint64_t size;
        /* Of an attr together with the section of its ids. */
        uint64_t attr_size;
        struct file_section attrs;
        struct file_section data;
        struct file_section unused;
        uint64_t features[4];
};

static inline bool is_perf_data(const char start[static 8])
{
        return memcmp(start, PERF_DATA_MAGIC, strlen(PERF_DATA_MAGIC)) == 0;
}

static inline bool has_feature(const struct perf_file_header *header, unsigned feature)
{
        return header->features[feature / 64] >> feature % 64 & 1;
}
