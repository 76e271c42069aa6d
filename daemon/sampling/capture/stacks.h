/*
 * Finds a sample's sampler, task and stack in the dictionary. This is most of the cost of a sample,
 * so what was found for the last one on the same CPU is used again as far as it goes.
 */
#pragma once

#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/symbols/namer.h"
#include "daemon/sampling/symbols/spaces.h"

/* On the machines that pmud runs on, the kernel has the upper half. */
static inline bool address_may_be_kernel(uint64_t address)
{
        return address >> 63;
}

/* Which event took a sample where, of whom, and when on the rings' clock. */
struct sample_origin {
        const struct group_attrs *attrs;
        int cpu;
        pid_t pid;
        pid_t tid;
        uint64_t time_ns;
        /* 0 and NULL where they are not known. */
        uint64_t cgroup;
        const char *cgroup_path;
};

struct stacks;

/* NULL without memory. */
struct stacks *stacks_new(struct dictionary *dictionary, struct spaces *spaces, struct priv *priv,
                          bool hides_kernel);
void stacks_free(struct stacks *stacks);

/*
 * Sets the sample's sampler, task and node. The frames are innermost first, and at most
 * STACK_MAX_FRAMES. For a process that is not known, it reads /proc.
 */
int stacks_intern(struct stacks *stacks, struct sample *sample, const struct sample_origin *origin,
                  const struct ring_frame *frames, size_t n_frames);
/* Whether the segment is sure to hold one more sample. */
bool stacks_have_room(const struct stacks *stacks);
/* The dictionary has been emptied, for the segment with this number. */
void stacks_begin_segment(struct stacks *stacks, uint64_t segment);

/* Both give what is new since their last call. The caller frees the look-ups. */
struct name_lookup *stacks_take_lookups(struct stacks *stacks, size_t *n_ret);
int stacks_pack_objects(struct stacks *stacks, struct buffer *out, ZSTD_CCtx *compressor);
