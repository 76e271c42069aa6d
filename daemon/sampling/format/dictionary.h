/*
 * What samples have in common, stored once and referred to by number.
 *
 * A run's chunks form segments, each with a dictionary of its own. A chunk carries the entries that
 * are new in it. Starting afresh bounds the memory of writer and reader, whatever the stacks, and
 * lets retention drop the start of a run.
 */
#pragma once

#include "daemon/base/table.h"
#include "daemon/sampling/format/columns.h"

enum {
        /* Of lanes, of tasks, of placements and of nodes. */
        DICTIONARY_MAX_ENTRIES = 1 << 17,
        STACK_MAX_FRAMES = 512,
        TASK_NAME_BYTES = 16,
};

/* What was asked for. The values are stored. */
enum {
        LANE_PC = 1 << 0,
        LANE_STACK = 1 << 1,
        LANE_BRANCHES = 1 << 2,
};

/* One event on one CPU. */
struct lane {
        uint32_t cpu;
        uint16_t event;
        uint16_t fields;
};

/* The ids are -1 and the names empty where they are not known. Names are padded with NULs. */
struct task {
        int32_t pid;
        int32_t tid;
        char process[TASK_NAME_BYTES];
        char thread[TASK_NAME_BYTES];
};

/* Where an object lay in some process: an address is an offset plus the bias. */
struct placement {
        uint64_t bias;
        uint64_t object;
};

/* A frame together with all its callers. Nodes are numbered from 1, and 0 is no frame. */
struct node {
        uint64_t offset;
        uint32_t caller;
        uint32_t placement : 21;
        uint32_t is_return : 1;
        /* From 1. The dictionary sets it. */
        uint32_t depth : 10;
};

_Static_assert(DICTIONARY_MAX_ENTRIES <= 1 << 21 && STACK_MAX_FRAMES < 1 << 10,
               "a node has the bits");

/* A return address may be the first byte of the next function. */
static inline uint64_t node_code_offset(const struct node *node)
{
        return node->offset - (node->is_return && node->offset > 0);
}

struct dictionary {
        struct table lanes;
        struct table tasks;
        struct table placements;
        struct node *nodes;
        uint32_t n_nodes;
        /* The nodes again, to find them by. Unpacking leaves it empty, and so is far quicker. */
        struct table node_index;
        /* How many entries of each the earlier chunks have carried. */
        uint32_t n_packed[4];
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

static inline const struct placement *dictionary_placement(const struct dictionary *dictionary,
                                                           const struct node *node)
{
        return TABLE_AT(&dictionary->placements, struct placement, node->placement);
}

/* Adds the entries that are new since the last call to out, which stays empty if there are none. */
int dictionary_pack(struct dictionary *dictionary, struct buffer *out, ZSTD_CCtx *compressor);
/* -EBADMSG for damaged data. No node may be added afterwards. */
int dictionary_unpack(struct dictionary *dictionary, struct cursor packed);
