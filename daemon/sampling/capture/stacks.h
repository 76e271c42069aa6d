/*
 * Finds a sample's lane, task and stack in the dictionary. This is most of the cost of a sample, so
 * what was found for the last one on the same CPU is used again as far as it goes.
 */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/namer.h"
#include "daemon/sampling/symbols/spaces.h"

/* On the machines that pmud runs on, the kernel has the upper half. */
static inline bool address_may_be_kernel(uint64_t address)
{
        return address >> 63;
}

struct stacks;

/* NULL without memory. */
struct stacks *stacks_new(struct dictionary *dictionary, struct spaces *spaces, struct priv *priv,
                          bool hides_kernel);
void stacks_free(struct stacks *stacks);

/* Sets the sample's lane, task and node. For a process that is not known, it reads /proc. */
int stacks_intern(struct stacks *stacks, struct sample *sample, const struct lane *lane,
                  const struct ring_record *record, const struct ring_sample *details);
/* The dictionary has been emptied. */
void stacks_forget(struct stacks *stacks);

/* Both give what is new since their last call. The caller frees the look-ups. */
struct name_lookup *stacks_take_lookups(struct stacks *stacks, size_t *n_ret);
int stacks_pack_objects(struct stacks *stacks, struct buffer *out, ZSTD_CCtx *compressor);
