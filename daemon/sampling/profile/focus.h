/* Finds one function in the stacks of a segment, and what called it and what it called. */
#pragma once

#include "daemon/sampling/profile/profile.h"

/* Pages that no node reaches are never touched. */
struct focus {
        const struct profile_query *query;
        const struct segment_view *segment;
        uint64_t time_ns;
        uint32_t generation;
        /* By node: the nodes of its stack at which the function is first and last, or 0. */
        struct passage {
                uint32_t generation;
                uint32_t outermost;
                uint32_t innermost;
        } passages[DICTIONARY_MAX_ENTRIES + 1];
};

/* Whenever the nodes or their names change. */
void focus_begin(struct focus *focus, const struct profile_query *query,
                 const struct segment_view *segment, uint64_t time_ns);

bool focus_is_in_stack(struct focus *focus, uint32_t node);
/*
 * For a stack that has it. Where it recurses, these are the caller of its outermost call and the
 * callee of its innermost, so that each sample has one of each.
 */
struct frame focus_caller(struct focus *focus, uint32_t node);
struct frame focus_callee(struct focus *focus, uint32_t node);
