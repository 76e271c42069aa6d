/*
 * What stands in a ring, and the attributes that put it there. Every event that writes to a ring
 * starts its samples and ends its other records alike, so that a record's time and event can be
 * found before its event is known.
 */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>

#include "daemon/model/config.h"

enum {
        /* Header, event id, PC, pid and tid, time. */
        RING_SAMPLE_TIME_WORD = 4,
        /* Pid and tid, time, event id. */
        RING_TRAILER_WORDS = 3,
        /* A ring with less room than this may have refused a mapping. */
        RING_MAPPING_BYTES = PATH_MAX + 128,
        BUILD_ID_MAX_BYTES = 20,
};

static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
        return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
                                                    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Makes attr record what the request asks for. */
void ring_attr_for_samples(struct perf_event_attr *attr, const struct event_request *request);
/* The kernel wants every member of a group on its leader's clock. */
void ring_attr_share_clock(struct perf_event_attr *attr);
/* The same, with the fields that lead or end every record. */
void ring_attr_join(struct perf_event_attr *attr);
/* An event that counts nothing, to own a ring. */
struct perf_event_attr ring_attr_idle(void);
/* One that tells of forks, execs, exits, names and code mappings, and wakes its reader for each. */
struct perf_event_attr ring_attr_side_band(void);

/* What tells the file that was mapped from another at its path. It has no padding. */
struct file_identity {
        /* These three are 0 if there is a build id. */
        uint64_t device;
        uint64_t inode;
        /* 0 where it is not known. */
        uint64_t generation;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        uint32_t build_id_size;
};

enum ring_record_kind {
        RING_OTHER,
        RING_SAMPLE,
        RING_MAPPING,
        RING_NAME,
        RING_EXEC,
        RING_FORK,
        RING_EXIT,
        /* Records of any event that found the ring full. */
        RING_LOST,
        /* Samples of this event that the PMU dropped. */
        RING_DROPPED,
        RING_THROTTLE,
        RING_UNTHROTTLE,
        /* The thread gets a CPU, leaves it to wait for something, or is taken off it. */
        RING_SWITCH_IN,
        RING_BLOCKING,
        RING_PREEMPTION,
        /* One has been made. */
        RING_CGROUP,
};

/* Whose code an address is in. */
enum ring_context {
        CONTEXT_USER,
        CONTEXT_KERNEL,
        /* A guest or the hypervisor. */
        CONTEXT_FOREIGN,
};

/* Where a sample's registers and copy of the stack are. Positions in the record are in words. */
struct stack_place {
        /* Of the record, in bytes since the ring began. */
        uint64_t position;
        /* Up to the end of the copy. */
        uint16_t n_words;
        /* The kernel's chain of user code, after the PC. */
        uint16_t chain_at;
        uint16_t n_chain;
        /* 0 for a kernel thread, and for a 32-bit process, whose chain is then left in. */
        uint16_t registers_at;
};

/* The pointers lead into the record's bytes. */
struct ring_record {
        enum ring_record_kind kind;
        uint64_t event_id;
        uint64_t time_ns;
        pid_t pid;
        pid_t tid;
        union {
                struct {
                        enum ring_context context;
                        uint64_t pc;
                        /* For ring_sample_decode(). */
                        const uint64_t *rest;
                        size_t n_rest;
                        /* The rings set these, if the event copies stacks. */
                        struct stack_place stack;
                        bool woke_reader;
                } sample;
                struct {
                        uint64_t start;
                        uint64_t size;
                        uint64_t file_offset;
                        struct file_identity identity;
                        const char *path;
                } mapping;
                struct {
                        uint64_t id;
                        const char *path;
                } cgroup;
                /* Of RING_NAME and RING_EXEC. */
                const char *name;
                pid_t parent_tid;
                uint64_t n_lost;
        };
};

static inline bool ring_record_is_switch(const struct ring_record *record)
{
        return record->kind == RING_SWITCH_IN || record->kind == RING_BLOCKING ||
               record->kind == RING_PREEMPTION;
}

/* header->size bytes must be readable. What is unknown or malformed is RING_OTHER. */
void ring_record_decode(struct ring_record *ret, const struct perf_event_header *header);

/* The parts of a sample that depend on its event. */
struct ring_sample {
        uint64_t period;
        /* The group's totals, the leader's first, counts_stride words apart. */
        const uint64_t *counts;
        size_t n_counts;
        size_t counts_stride;
        /* Innermost first, with context markers. */
        const uint64_t *chain;
        size_t n_chain;
        const struct perf_branch_entry *branches;
        size_t n_branches;
        /* 0 if it was not asked for. */
        uint64_t cgroup;
};

/* -EBADMSG if the record is not laid out as attr says. */
int ring_sample_decode(struct ring_sample *ret, const struct ring_record *record,
                       const struct perf_event_attr *attr);

struct ring_frame {
        uint64_t address;
        enum ring_context context;
        /* It is where a call returns to, so the call itself lies just before it. */
        bool is_return;
};

/* Gives the sample's PC and then its callers, without the markers. capacity is at least 1. */
size_t ring_sample_frames(struct ring_frame *frames, size_t capacity,
                          const struct ring_record *record, const struct ring_sample *sample);
