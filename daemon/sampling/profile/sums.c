#include "daemon/sampling/profile/sums.h"

enum {
        /* A stack, its owner, and the marks of folding, truncation and waiting. */
        STACK_MAX_ROWS = STACK_MAX_FRAMES + 4,
        /* A frame's own samples count this much more for it than those of its callees. */
        SELF_FACTOR = 16,
};

_Static_assert(PROFILE_MAX_FRAMES <= 1 << 20 &&
                       STACK_MAX_ROWS + PROFILE_MAX_INLINED + PLACE_MAX_FUNCTIONS < 1 << 12,
               "a stack has the bits");

int sums_init(struct sums *sums, const struct profile_query *query, uint32_t max_rows)
{
        static const char *const fixed[N_FIXED_FRAMES] = { "[other]", "[folded]", "[truncated]",
                                                           "[blocked]", "[preempted]" };
        int r = 0;

        *sums = (struct sums){
                .query = *query,
                .max_text_bytes = PROFILE_MAX_TEXT_BYTES,
                .frames = TABLE_OF(struct frame_sum, sizeof(struct frame) + OWNER_KEY_BYTES,
                                   MIN(max_rows / 3 * 2, PROFILE_MAX_FRAMES)),
                .max_stacks = max_rows,
                .n_slots = 1 << (32 - __builtin_clz(max_rows + max_rows / 4)),
                /* A measured program must not be able to make its stacks collide. */
                .seed = monotonic_ns(),
                .fold_depth = STACK_MAX_FRAMES,
        };
        if (query->by == PROFILE_BY_STACK) {
                /* Pages that no stack reaches are never touched. */
                sums->stacks = reallocarray(NULL, max_rows, sizeof(*sums->stacks));
                sums->forks = calloc(sums->n_slots, sizeof(*sums->forks));
                if (!sums->stacks || !sums->forks)
                        return -ENOMEM;
        }
        if (query->by == PROFILE_BY_STACK && (query->owner_keys & ~KEY_CGROUP) == 0)
                sums->query.owner_keys |= KEY_COMMAND;
        for (size_t i = 0; i < N_FIXED_FRAMES && r >= 0; i++)
                r = sums_add_frame(sums, (struct frame){ .object = fixed[i] },
                                   (struct row_owner){ 0 });
        return MIN(r, 0);
}

void sums_clear(struct sums *sums)
{
        texts_clear(&sums->texts);
        table_clear(&sums->frames);
        free(steal(sums->forks));
        free(steal(sums->stacks));
}

int sums_add_frame(struct sums *sums, struct frame frame, struct row_owner owner)
{
        struct frame_sum key = { frame_intern(frame, &sums->texts),
                                 owner_intern(owner, &sums->texts) };
        bool takes_new = !sums->is_second_pass || sums->query.by == PROFILE_BY_STACK;
        uint32_t n_before = sums->frames.n_entries;

        if (sums->texts.failed)
                return -ENOMEM;

        int number =
                takes_new ? table_intern(&sums->frames, &key) : table_find(&sums->frames, &key);
        if (number < 0)
                return takes_new ? number : FRAME_OTHER;
        if (sums->frames.n_entries > n_before)
                sums_frame(sums, n_before)->credit = sums->frame_credit;
        sums_frame(sums, (uint32_t)number)->owner = key.owner;
        return number;
}

static bool stack_is(const struct stack_sum *stack, uint32_t caller, uint32_t frame)
{
        return stack->caller == caller && stack->frame == frame;
}

/*
 * The slot that has the stack's number, or the empty one for it. Above the number, a slot has a tag
 * from the hash, so that a search seldom waits for another stack's row.
 */
static uint32_t *find_fork(const struct sums *sums, uint32_t caller, uint32_t frame,
                           uint32_t *ret_tag)
{
        uint64_t at = table_mix(sums->seed, (uint64_t)caller << 32 | frame);
        uint32_t mask = sums->n_slots - 1, tag = (uint32_t)(at >> 32) & ~mask;

        for (*ret_tag = tag;; at++) {
                uint32_t *slot = &sums->forks[at & mask];

                if (*slot == 0 || ((*slot & ~mask) == tag &&
                                   stack_is(sums_stack(sums, *slot & mask), caller, frame)))
                        return slot;
        }
}

/* After stacks or frames have been given new numbers. */
static void index_forks(struct sums *sums)
{
        if (sums->forks)
                memset(sums->forks, 0, sums->n_slots * sizeof(*sums->forks));
        for (uint32_t i = 0, tag; i < sums->n_stacks; i++) {
                if (sums->stacks[i].caller == i)
                        continue;

                uint32_t *slot =
                        find_fork(sums, sums->stacks[i].caller, sums->stacks[i].frame, &tag);
                *slot = tag | (i + 1);
        }
}

static int add_stack(struct sums *sums, uint32_t caller, uint32_t frame, uint64_t credit)
{
        uint32_t *slot = NULL, tag = 0;

        if (caller < sums->n_stacks) {
                if (stack_is(sums_stack(sums, caller + 1), caller, frame))
                        return (int)caller + 1;
                slot = find_fork(sums, caller, frame, &tag);
                if (*slot > 0)
                        return (int)(*slot & (sums->n_slots - 1));
        }
        if (sums->n_stacks == sums->max_stacks)
                return -ENOSPC;
        if (slot)
                *slot = tag | (sums->n_stacks + 1);

        uint32_t depth = caller > 0 ? sums_stack(sums, caller)->depth + 1 : 1;
        sums->stacks[sums->n_stacks] = (struct stack_sum){ caller, frame, depth, .credit = credit };
        return (int)++sums->n_stacks;
}

int sums_add_stack(struct sums *sums, uint32_t caller, uint32_t frame)
{
        return add_stack(sums, caller, frame, sums->stack_credit);
}

struct weight *sums_finish(struct sums *sums)
{
        free(steal(sums->forks));

        struct weight *totals = calloc(sums->n_stacks + 1, sizeof(*totals));
        for (uint32_t i = sums->n_stacks; totals && i > 0; i--) {
                const struct stack_sum *stack = sums_stack(sums, i);

                weight_add(&totals[i], stack->self);
                weight_add(&totals[stack->caller], totals[i]);
                if (stack->frame == FRAME_FOLDED)
                        weight_add(&sums->totals.folded, totals[i]);
        }
        sums->totals.omitted = sums_frame(sums, FRAME_OTHER)->self;
        sums->totals.has_omitted_rows = sums_frame(sums, FRAME_OTHER)->total.samples > 0;
        return totals;
}

/* Which ranks are kept: all above a value, and so many that equal it. */
struct cutoff {
        uint64_t rank;
        uint32_t n_ties;
};

static uint32_t count_above(const uint64_t *ranks, uint32_t n, uint64_t rank)
{
        uint32_t n_above = 0;

        for (uint32_t i = 0; i < n; i++)
                n_above += ranks[i] > rank;
        return n_above;
}

/* It is mostly low, so doubling and halving find it in a few passes, far sooner than a sort. */
static struct cutoff find_cutoff(const uint64_t *ranks, uint32_t n, uint32_t n_kept)
{
        uint64_t low = 0, high = 0;

        while (count_above(ranks, n, high) > n_kept) {
                low = high + 1;
                high = high << 1 | 1;
        }
        while (low < high) {
                uint64_t middle = low + (high - low) / 2;

                if (count_above(ranks, n, middle) > n_kept)
                        low = middle + 1;
                else
                        high = middle;
        }
        return (struct cutoff){ high, n_kept - count_above(ranks, n, high) };
}

/* Of equals, the first are kept. The rank 0 never is. */
static bool cutoff_keeps(struct cutoff *cutoff, uint64_t rank)
{
        if (rank != cutoff->rank || rank == 0 || cutoff->n_ties == 0)
                return rank > cutoff->rank;
        cutoff->n_ties--;
        return true;
}

static int choose_frames(struct sums *sums, uint32_t n_kept)
{
        uint32_t n = sums->frames.n_entries;

        CLEANUP(free) uint64_t *ranks = calloc(n, sizeof(*ranks));
        if (!ranks)
                return -ENOMEM;

        for (uint32_t i = N_FIXED_FRAMES; i < n; i++) {
                const struct frame_sum *frame = sums_frame(sums, i);
                uint64_t rank =
                        add_saturating(scale_saturating(profile_measure(&sums->totals, frame->self),
                                                        SELF_FACTOR, 1),
                                       profile_measure(&sums->totals, frame->total));

                if (frame->self.samples + frame->total.samples > 0)
                        ranks[i] = add_saturating(MAX(rank, 1), frame->credit);
        }

        struct cutoff cutoff = find_cutoff(ranks, n, n_kept);
        for (uint32_t i = 0; i < n; i++)
                sums_frame(sums, i)->is_kept =
                        i < N_FIXED_FRAMES || cutoff_keeps(&cutoff, ranks[i]);
        sums->has_dropped |= cutoff.rank > 0;
        sums->frame_credit = MAX(sums->frame_credit, cutoff.rank);
        return 0;
}

/* The own samples of a stack that is not kept. */
struct fold {
        struct weight self;
        /* The innermost of its callers that is kept, or 0, and whether frames lie between them. */
        uint32_t anchor;
        uint32_t has_gap : 1;
        uint32_t leaf : 31;
};

struct folds {
        struct fold *all;
        size_t n;
};

/* By stack number: the most that it can have had, with its callees. */
static uint64_t *rank_stacks(const struct sums *sums)
{
        uint64_t *ranks = calloc(sums->n_stacks + 1, sizeof(*ranks));

        for (uint32_t i = sums->n_stacks; ranks && i > 0; i--) {
                const struct stack_sum *stack = sums_stack(sums, i);
                uint64_t total =
                        add_saturating(ranks[i], profile_measure(&sums->totals, stack->self));

                ranks[stack->caller] = add_saturating(ranks[stack->caller], total);
                ranks[i] = add_saturating(total, stack->credit);
        }
        return ranks;
}

/* Moves the heaviest stacks to the front, and lists what the others had. */
static int keep_heaviest_stacks(struct sums *sums, uint32_t n_kept, struct folds *folds)
{
        /* Once a stack is dealt with, its rank gives way to its callees' anchor and has_gap. */
        CLEANUP(free) uint64_t *ranks = rank_stacks(sums);
        uint32_t n = sums->n_stacks;

        if (!ranks)
                return -ENOMEM;

        uint64_t cutoff = find_cutoff(ranks + 1, n, n_kept).rank;
        sums->stack_credit = MAX(sums->stack_credit, cutoff);
        sums->n_stacks = 0;
        ranks[0] = 0;
        for (uint32_t i = 1; i <= n; i++) {
                struct stack_sum stack = *sums_stack(sums, i);
                uint32_t anchor = (uint32_t)(ranks[stack.caller] >> 1);
                bool has_gap = ranks[stack.caller] & 1;

                if (!has_gap && ranks[i] > cutoff) {
                        stack.caller = anchor;
                        sums->stacks[sums->n_stacks++] = stack;
                        ranks[i] = sums->n_stacks << 1;
                        continue;
                }
                ranks[i] = anchor << 1 | 1;
                if (stack.self.samples == 0)
                        continue;
                if (!ARRAY_APPEND(folds->all, folds->n))
                        return -ENOMEM;
                folds->all[folds->n - 1] =
                        (struct fold){ stack.self, anchor, has_gap, stack.frame };
        }
        return 0;
}

/* Gives the row that is to take its samples. */
static int add_fold(struct sums *sums, struct fold *fold)
{
        bool keeps_leaf = fold->leaf != FRAME_FOLDED && sums_frame(sums, fold->leaf)->is_kept;

        while (fold->anchor > 0 && sums_stack(sums, fold->anchor)->depth > sums->fold_depth) {
                fold->anchor = sums_stack(sums, fold->anchor)->caller;
                fold->has_gap = true;
        }

        int row = (int)fold->anchor ?: add_stack(sums, 0, FRAME_OTHER, 0);
        if (row > 0 && (!keeps_leaf || fold->has_gap) &&
            sums_stack(sums, (uint32_t)row)->frame != FRAME_FOLDED)
                row = add_stack(sums, (uint32_t)row, FRAME_FOLDED, 0);
        return row > 0 && keeps_leaf ? add_stack(sums, (uint32_t)row, fold->leaf, 0) : row;
}

/* -ENOSPC if that leaves too little room. That cannot be with a fold_depth of 0. */
static int add_folds(struct sums *sums, struct folds *folds, uint32_t *rows)
{
        int r = 0;

        index_forks(sums);
        for (size_t i = 0; i < folds->n && r >= 0; i++) {
                r = add_fold(sums, &folds->all[i]);
                if (sums->n_stacks > sums->max_stacks / 8 * 5)
                        return -ENOSPC;
                rows[i] = (uint32_t)r;
        }
        for (size_t i = 0; i < folds->n && r >= 0; i++)
                weight_add(&sums_stack(sums, rows[i])->self, folds->all[i].self);
        return MIN(r, 0);
}

static int fold_stacks(struct sums *sums, uint32_t n_kept)
{
        struct folds folds = { 0 };

        int r = keep_heaviest_stacks(sums, n_kept, &folds);
        CLEANUP(free) struct fold *all = folds.all;
        CLEANUP(free) uint32_t *rows = calloc(folds.n + 1, sizeof(*rows));
        if (r < 0 || !rows)
                return -ENOMEM;

        n_kept = sums->n_stacks;
        while ((r = add_folds(sums, &folds, rows)) == -ENOSPC && sums->fold_depth > 0) {
                uint32_t deepest = 0;

                for (size_t i = 0; i < folds.n; i++)
                        if (all[i].anchor > 0)
                                deepest = MAX(deepest, sums_stack(sums, all[i].anchor)->depth);
                sums->fold_depth = MIN(sums->fold_depth, deepest) / 2;
                sums->n_stacks = n_kept;
        }
        return r;
}

/* Gives its number in the new sums. */
static int move_frame(struct sums *to, const struct frame_sum *frame)
{
        struct frame_sum copy =
                frame->is_kept ? *frame : (struct frame_sum){ .credit = to->frame_credit };

        copy.frame = frame_intern(frame->frame, &to->texts);
        copy.owner = owner_intern(frame->owner, &to->texts);
        int number = to->texts.failed ? -ENOMEM : table_intern(&to->frames, &copy);
        if (number >= 0)
                *sums_frame(to, (uint32_t)number) = copy;
        return number;
}

/* Keeps the frames that were chosen, and those that a stack still has. */
static int drop_frames(struct sums *sums)
{
        struct sums old = { .texts = sums->texts, .frames = sums->frames };
        /* By a frame's old number: whether a stack has it, and then its new one. */
        CLEANUP(free) uint32_t *numbers = calloc(old.frames.n_entries, sizeof(*numbers));
        int r = 0;

        if (!numbers)
                return -ENOMEM;

        sums->texts = (struct texts){ 0 };
        sums->frames = TABLE_OF(struct frame_sum, old.frames.key_size, old.frames.max_entries);
        for (uint32_t i = 0; i < sums->n_stacks; i++)
                numbers[sums->stacks[i].frame] = true;
        for (uint32_t i = 0; i < old.frames.n_entries && r >= 0; i++)
                if (numbers[i] || sums_frame(&old, i)->is_kept)
                        numbers[i] = (uint32_t)(r = move_frame(sums, sums_frame(&old, i)));
        for (uint32_t i = 0; i < sums->n_stacks; i++)
                sums->stacks[i].frame = numbers[sums->stacks[i].frame];
        sums_clear(&old);
        sums->max_text_bytes = MAX(PROFILE_MAX_TEXT_BYTES, 2 * sums->texts.n_bytes);
        index_forks(sums);
        return MIN(r, 0);
}

static int shrink(struct sums *sums)
{
        bool has_long_texts = sums->texts.n_bytes > sums->max_text_bytes;
        uint32_t n_frames =
                (has_long_texts ? sums->frames.n_entries : sums->frames.max_entries) / 4;

        int r = sums->is_second_pass ? 0 : choose_frames(sums, n_frames);
        if (r == 0)
                r = fold_stacks(sums, has_long_texts ? n_frames : sums->max_stacks / 4);
        return r < 0 || sums->frames.n_entries <= n_frames ? r : drop_frames(sums);
}

int sums_make_room(struct sums *sums)
{
        uint32_t n_needed = STACK_MAX_ROWS +
                            (sums->query.inlines ? PROFILE_MAX_INLINED + PLACE_MAX_FUNCTIONS : 0);

        if (sums->frames.n_entries + n_needed <= sums->frames.max_entries &&
            sums->n_stacks + n_needed <= sums->max_stacks &&
            sums->texts.n_bytes <= sums->max_text_bytes)
                return 0;
        return shrink(sums) ?: 1;
}

int sums_begin_second_pass(struct sums *sums)
{
        sums->n_stacks = 0;

        int r = shrink(sums);
        for (uint32_t i = 0; i < sums->frames.n_entries; i++)
                *sums_frame(sums, i) =
                        (struct frame_sum){ sums_frame(sums, i)->frame, sums_frame(sums, i)->owner,
                                            .is_kept = true };
        sums->totals =
                (struct profile_totals){ .has_several_events = sums->totals.has_several_events };
        sums->stack_credit = 0;
        sums->fold_depth = STACK_MAX_FRAMES;
        sums->is_second_pass = true;
        return r;
}
