/*
 * A profile's rows, which gather.c fills and profile.c reads. When they are full, the lightest go.
 *
 * By stack, a light stack is folded first: it keeps its outer frames and its leaf, with a [folded]
 * frame between them. That costs no function any of its own samples. Stacks have credit as frames
 * do.
 *
 * With too many frames, the lightest are dropped. One that comes later is credited with the most
 * that a dropped one had, since it may be that one again. So a heavy frame always stays, however
 * its samples are spread over the run. A second pass then counts exactly for those that stayed.
 */
#pragma once

#include "daemon/sampling/profile/profile.h"

/* The frames that every profile has. */
enum {
        /* The row, or by stack the owner, of what there was no room for. */
        FRAME_OTHER,
        FRAME_FOLDED,
        /* Stands for the callers that a stack is known to lack. */
        FRAME_TRUNCATED,
        /* By stack, the last frame of a wait. */
        FRAME_BLOCKED,
        FRAME_PREEMPTED,
        N_FIXED_FRAMES
};

/* An owner alone has a frame without an object. By stack, the other frames have no owner. */
struct frame_sum {
        struct frame frame;
        struct row_owner owner;
        struct weight self;
        /* These three are 0 by stack. */
        struct weight total;
        struct waited self_waited;
        struct waited total_waited;
        uint64_t credit;
        /* The last stack that was added to its total, so that recursion counts once. */
        uint32_t last_stack;
        /* It was among the heaviest when room was last made. */
        bool is_kept;
};

/* By stack, the rows form trees whose roots are owners. They count from 1, callers first. */
struct stack_sum {
        uint32_t caller;
        uint32_t frame : 20;
        /* An owner's is 1. */
        uint32_t depth : 12;
        struct weight self;
        uint64_t credit;
};

struct sums {
        struct profile_query query;
        struct profile_totals totals;
        struct texts texts;
        size_t max_text_bytes;
        struct table frames;
        struct stack_sum *stacks;
        uint32_t n_stacks;
        uint32_t max_stacks;
        /* Most stacks come straight after their caller. A hash table has the numbers of the others.
         */
        uint32_t *forks;
        uint32_t n_slots;
        uint64_t seed;
        /* What a new one starts with. */
        uint64_t frame_credit;
        uint64_t stack_credit;
        /* How many outer frames a folded stack keeps, its owner included. */
        uint32_t fold_depth;
        bool has_dropped;
        bool is_second_pass;
};

static inline struct frame_sum *sums_frame(const struct sums *sums, uint32_t frame)
{
        return TABLE_AT(&sums->frames, struct frame_sum, frame);
}

static inline struct stack_sum *sums_stack(const struct sums *sums, uint32_t stack)
{
        return &sums->stacks[stack - 1];
}

/* Clear them after a failure, too. */
int sums_init(struct sums *sums, const struct profile_query *query, uint32_t max_rows);
void sums_clear(struct sums *sums);

/* For one more stack. 1 if that has changed the numbers of frames and stacks. */
int sums_make_room(struct sums *sums);
/* These two give a number. */
int sums_add_frame(struct sums *sums, struct frame frame, struct row_owner owner);
int sums_add_stack(struct sums *sums, uint32_t caller, uint32_t frame);

/* Completes the totals, and gives each stack's by its number. Free them. NULL without memory. */
struct weight *sums_finish(struct sums *sums);
int sums_begin_second_pass(struct sums *sums);
