/*
 * Samples are first heaped by task and node, which are numbers of one segment. The heaps are then
 * added to the rows, which last. That takes one look-up for each sample and one visit to each node,
 * however deep the stacks are.
 */
#pragma once

#include "daemon/sampling/profile/sums.h"

struct heaps;

/* The sums outlast them. NULL without memory. */
struct heaps *heaps_new(struct sums *sums);
void heaps_free(struct heaps *heaps);

int heaps_add_chunk(struct heaps *heaps, const struct dictionary *dictionary,
                    const struct chunk *chunk);
/* Moves them to the sums. By stack, a row's total then still lacks those of the rows below it. */
int heaps_flush(struct heaps *heaps, const struct dictionary *dictionary);
