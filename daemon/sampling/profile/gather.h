/*
 * Adds samples to a profile's sums. They are first summed by task and node, which are numbers of
 * one segment. So a sample takes one look-up, and each distinct stack is named and walked once.
 */
#pragma once

#include "daemon/sampling/profile/lacking.h"
#include "daemon/sampling/profile/sums.h"

struct gather;

/* The sums outlast it. NULL without memory. */
struct gather *gather_new(struct sums *sums, struct lacking *lacking);
void gather_free(struct gather *gather);

int gather_add_chunk(struct gather *gather, const struct segment_view *segment,
                     const struct chunk *chunk);
/* Moves what it has to the sums, before the dictionary changes. */
int gather_end_segment(struct gather *gather, const struct segment_view *segment);
