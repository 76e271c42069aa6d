/*
 * What samples have in common, stored once and referred to by number.
 *
 * A run's chunks form segments, each with a dictionary and names of its own. A chunk carries the
 * entries that are new in it. Starting afresh bounds the memory of writer and reader however long a
 * run lasts, and lets a query or retention deal with one part of it.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/base/table.h"
#include "daemon/sampling/format/names.h"

enum {
        /* Of each kind. */
        DICTIONARY_MAX_ENTRIES = 1 << 17,
        STACK_MAX_FRAMES = 1024,
        TASK_NAME_BYTES = 16,
};

/* What was asked for. The values are stored. */
enum {
        SAMPLER_PC = 1 << 0,
        SAMPLER_STACK = 1 << 1,
        SAMPLER_BRANCHES = 1 << 2,
};

/* One event on one CPU. */
struct sampler {
        uint32_t cpu;
        uint16_t event;
        uint16_t fields;
        /* Its number among the attrs, from 1. 0 in version 1. */
        uint64_t attr;
};

/* The ids are -1 and the names empty where they are not known. Names are padded with NULs. */
struct task {
        int32_t pid;
        int32_t tid;
        char process[TASK_NAME_BYTES];
        char thread[TASK_NAME_BYTES];
        /* The kernel's id of the cgroup that it was in, or 0. The names have its path. */
        uint64_t cgroup;
};

/* Where an object lay in some process: an address is an offset plus the bias. */
struct stored_mapping {
        uint64_t bias;
        uint64_t object;
        /* Its addresses. Both are 0 where they are not known, as in version 1. */
        uint64_t start;
        uint64_t end;
};

/* A frame together with all its callers. Nodes are numbered from 1, and 0 is no frame. */
struct node {
        uint64_t offset;
        uint32_t caller;
        uint32_t mapping : 20;
        uint32_t is_return : 1;
        /* From 1. The dictionary sets it. */
        uint32_t depth : 11;
};

_Static_assert(DICTIONARY_MAX_ENTRIES <= 1 << 20 && STACK_MAX_FRAMES < 1 << 11,
               "a node has the bits");

/* A return address may be the first byte of the next function. */
static inline uint64_t node_code_offset(const struct node *node)
{
        return node->offset - (node->is_return && node->offset > 0);
}

struct dictionary {
        /* Each struct perf_event_attr that a sampler was opened with. */
        struct table attrs;
        struct table samplers;
        struct table tasks;
        struct table mappings;
        /* Those of one of the next two. Adding a node may move them. */
        struct node *nodes;
        uint32_t n_nodes;
        struct table node_index;
        /* Unpacking needs no index, and so is far quicker. */
        struct node *unpacked_nodes;
        /* How many entries of each the earlier chunks have carried. */
        uint32_t n_packed[5];
};

void dictionary_init(struct dictionary *dictionary);
void dictionary_clear(struct dictionary *dictionary);
/* For the next segment. */
void dictionary_empty(struct dictionary *dictionary);

size_t dictionary_memory_bytes(const struct dictionary *dictionary);

/* Whether one more sample is sure to fit. */
bool dictionary_has_room(const struct dictionary *dictionary);
/* The node's number. Its caller must exist. */
int dictionary_add_node(struct dictionary *dictionary, const struct node *node);

static inline const struct node *dictionary_node(const struct dictionary *dictionary, uint32_t node)
{
        return &dictionary->nodes[node - 1];
}

static inline const struct stored_mapping *dictionary_mapping(const struct dictionary *dictionary,
                                                              const struct node *node)
{
        return TABLE_AT(&dictionary->mappings, struct stored_mapping, node->mapping);
}

/* What gives a meaning to the numbers in a segment's samples. */
struct segment_view {
        const struct dictionary *dictionary;
        const struct names *names;
};

/* The node's place in code, as it was called at that time. Node 0 is the unknown object. */
struct frame segment_describe(const struct segment_view *segment, uint32_t number,
                              uint64_t time_ns);

/* The same with its line, and then the functions that are inlined there. Gives their number. */
size_t segment_describe_lines(const struct segment_view *segment, uint32_t number, uint64_t time_ns,
                              struct frame ret[static PLACE_MAX_FUNCTIONS]);

/* Adds the entries that are new since the last call to out, which stays empty if there are none. */
int dictionary_pack(struct dictionary *dictionary, struct buffer *out, ZSTD_CCtx *compressor);
/* -EBADMSG for damaged data. No node may be added afterwards. */
int dictionary_unpack(struct dictionary *dictionary, struct cursor packed);
