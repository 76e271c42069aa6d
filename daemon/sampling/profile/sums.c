#include "daemon/sampling/profile/sums.h"

enum {
        /* A stack, its owner, and the marks of folding, truncation and waiting. */
        STACK_MAX_ROWS = STACK_MAX_FRAMES + 4,
        /* A frame's own samples count this much more for it than those of its callees. */
        SELF_FACTOR = 16,
};

/* An empty table of the same kind. */
static struct table table_like(const struct table *table)
{
        return (struct table){ table->key_size, table->entry_size, table->max_entries };
}

int sums_init(struct sums *sums, const struct profile_query *query, uint32_t max_rows)
{
        static const char *const fixed[N_FIXED_FRAMES] = { "[other]", "[folded]", "[truncated]",
                                                           "[blocked]", "[preempted]" };
        int r = 0;

        *sums = (struct sums){
                .query = *query,
                .max_text_bytes = PROFILE_MAX_TEXT_BYTES,
                .frames = TABLE_OF(struct frame_sum, sizeof(struct frame) + OWNER_KEY_BYTES,
                                   max_rows / 2),
                .stacks = TABLE_OF(struct stack_sum, offsetof(struct stack_sum, self), max_rows),
                .fold_depth = STACK_MAX_FRAMES,
        };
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
        table_clear(&sums->stacks);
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

static int add_stack(struct table *stacks, uint32_t caller, uint32_t frame, uint64_t credit)
{
        uint32_t n_before = stacks->n_entries;

        int index = table_intern(stacks, &(struct stack_sum){ caller, frame });
        if (stacks->n_entries > n_before)
                TABLE_AT(stacks, struct stack_sum, index)->credit = credit;
        return index < 0 ? index : index + 1;
}

int sums_add_stack(struct sums *sums, uint32_t caller, uint32_t frame)
{
        return add_stack(&sums->stacks, caller, frame, sums->stack_credit);
}

void sums_add_up(struct sums *sums)
{
        sums->totals.folded = (struct weight){ 0 };
        for (uint32_t i = sums->stacks.n_entries; i > 0; i--)
                sums_stack(sums, i)->total = sums_stack(sums, i)->self;
        for (uint32_t i = sums->stacks.n_entries; i > 0; i--) {
                const struct stack_sum *stack = sums_stack(sums, i);

                if (stack->caller > 0)
                        weight_add(&sums_stack(sums, stack->caller)->total, stack->total);
                if (stack->frame == FRAME_FOLDED)
                        weight_add(&sums->totals.folded, stack->total);
        }
        sums->totals.omitted = sums_frame(sums, FRAME_OTHER)->self;
        sums->totals.has_omitted_rows = sums_frame(sums, FRAME_OTHER)->total.samples > 0;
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

/* What becomes of a stack while room is made. */
struct fate {
        bool is_kept;
        uint16_t depth;
        /* In the new table: its own number if it is kept, and where its folded callees go. */
        uint32_t number;
        uint32_t anchor;
};

/* A caller ranks no lower than its callees and comes before them, so what is kept is a tree. */
static int choose_stacks(struct sums *sums, struct fate *fates, uint32_t n_kept)
{
        uint32_t n = sums->stacks.n_entries;

        CLEANUP(free) uint64_t *ranks = calloc(n + 1, sizeof(*ranks));
        if (!ranks)
                return -ENOMEM;

        sums_add_up(sums);
        for (uint32_t i = n; i > 0; i--) {
                const struct stack_sum *stack = sums_stack(sums, i);
                uint64_t rank =
                        add_saturating(profile_measure(&sums->totals, stack->total), stack->credit);

                ranks[i] = MAX(ranks[i], rank);
                ranks[stack->caller] = MAX(ranks[stack->caller], ranks[i]);
        }

        struct cutoff cutoff = find_cutoff(ranks + 1, n, n_kept);
        for (uint32_t i = 1; i <= n; i++)
                fates[i].is_kept = cutoff_keeps(&cutoff, ranks[i]);
        sums->stack_credit = MAX(sums->stack_credit, cutoff.rank);
        return 0;
}

/* Gives the row that takes the own samples of a stack that is not kept. */
static int fold_stack(const struct sums *sums, struct table *stacks, const struct stack_sum *stack,
                      const struct fate *of_caller)
{
        bool keeps_leaf = stack->frame != FRAME_FOLDED && sums_frame(sums, stack->frame)->is_kept;
        int row = (int)of_caller->anchor ?: add_stack(stacks, 0, FRAME_OTHER, 0);

        if (row > 0 && (!keeps_leaf || row != (int)of_caller->number) &&
            TABLE_AT(stacks, struct stack_sum, row - 1)->frame != FRAME_FOLDED)
                row = add_stack(stacks, (uint32_t)row, FRAME_FOLDED, 0);
        return row > 0 && keeps_leaf ? add_stack(stacks, (uint32_t)row, stack->frame, 0) : row;
}

/* -ENOSPC if too many are left. That cannot be with a fold_depth of 0. */
static int copy_stacks(const struct sums *sums, struct table *stacks, struct fate *fates)
{
        for (uint32_t i = 1; i <= sums->stacks.n_entries; i++) {
                const struct stack_sum *stack = sums_stack(sums, i);
                const struct fate *of_caller = &fates[stack->caller];
                struct fate *fate = &fates[i];
                int row = 0;

                if (fate->is_kept)
                        row = add_stack(stacks, of_caller->number, stack->frame, stack->credit);
                else if (stack->self.samples > 0)
                        row = fold_stack(sums, stacks, stack, of_caller);
                if (row < 0 || stacks->n_entries > stacks->max_entries / 8 * 5)
                        return row < 0 ? row : -ENOSPC;
                if (row > 0)
                        weight_add(&TABLE_AT(stacks, struct stack_sum, row - 1)->self, stack->self);

                fate->depth = of_caller->depth + 1;
                fate->number = fate->is_kept ? (uint32_t)row : 0;
                fate->anchor = fate->is_kept && fate->depth <= sums->fold_depth ? fate->number
                                                                                : of_caller->anchor;
        }
        return 0;
}

static int fold_stacks(struct sums *sums, uint32_t n_kept)
{
        CLEANUP(table_clear) struct table stacks = table_like(&sums->stacks);
        CLEANUP(free) struct fate *fates = calloc(sums->stacks.n_entries + 1, sizeof(*fates));

        int r = fates ? choose_stacks(sums, fates, n_kept) : -ENOMEM;
        if (r < 0)
                return r;

        while ((r = copy_stacks(sums, &stacks, fates)) == -ENOSPC && sums->fold_depth > 0) {
                table_empty(&stacks);
                sums->fold_depth /= 2;
        }
        table_clear(&sums->stacks);
        sums->stacks = stacks;
        stacks = table_like(&sums->stacks);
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
        struct sums old = *sums;
        int r = 0;

        sums->texts = (struct texts){ 0 };
        sums->frames = table_like(&sums->frames);
        sums->stacks = table_like(&sums->stacks);
        for (uint32_t i = 0; i < old.frames.n_entries && r >= 0; i++)
                if (sums_frame(&old, i)->is_kept)
                        r = move_frame(sums, sums_frame(&old, i));
        for (uint32_t i = 1; i <= old.stacks.n_entries && r >= 0; i++) {
                const struct stack_sum *stack = sums_stack(&old, i);

                r = move_frame(sums, sums_frame(&old, stack->frame));
                if (r >= 0)
                        r = add_stack(&sums->stacks, stack->caller, (uint32_t)r, stack->credit);
                if (r >= 0)
                        sums_stack(sums, i)->self = stack->self;
        }
        sums_clear(&old);
        sums->max_text_bytes = MAX(PROFILE_MAX_TEXT_BYTES, 2 * sums->texts.n_bytes);
        return MIN(r, 0);
}

static int shrink(struct sums *sums)
{
        bool has_long_texts = sums->texts.n_bytes > sums->max_text_bytes;
        uint32_t n_frames =
                (has_long_texts ? sums->frames.n_entries : sums->frames.max_entries) / 4;

        int r = sums->is_second_pass ? 0 : choose_frames(sums, n_frames);
        if (r == 0)
                r = fold_stacks(sums, has_long_texts ? n_frames : sums->stacks.max_entries / 4);
        return r < 0 || sums->frames.n_entries <= n_frames ? r : drop_frames(sums);
}

int sums_make_room(struct sums *sums)
{
        uint32_t n_needed = STACK_MAX_ROWS +
                            (sums->query.inlines ? PROFILE_MAX_INLINED + PLACE_MAX_FUNCTIONS : 0);

        if (sums->frames.n_entries + n_needed <= sums->frames.max_entries &&
            sums->stacks.n_entries + n_needed <= sums->stacks.max_entries &&
            sums->texts.n_bytes <= sums->max_text_bytes)
                return 0;
        return shrink(sums) ?: 1;
}

int sums_begin_second_pass(struct sums *sums)
{
        table_empty(&sums->stacks);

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
