#include "daemon/sampling/profile/gather.h"

#include "daemon/sampling/profile/focus.h"

enum {
        MAX_PENDING = 1 << 16,
        RECENT_PLACE_BITS = 12,
        /* As a stack's end: the event records no stacks. */
        NO_STACK = N_STACK_ENDS,
};

/* Samples that are alike to the profile. */
struct pending {
        uint32_t task;
        uint32_t node;
        uint16_t stack_end;
        uint16_t state;
        uint32_t event;
        struct weight weight;
        uint64_t spread_ns;
        double spread_variance;
};

/* It holds only in the generation in which it was found. */
struct found_frame {
        uint32_t generation;
        /* The innermost. */
        uint32_t number : 24;
        uint32_t naming : 7;
        uint32_t has_line : 1;
        /* Among the outer frames: those that it is inlined into, outermost first. */
        uint32_t first_outer : 26;
        uint32_t n_outer : 6;
};

/* By stack: a node's row, under the root that it was last seen under. It lasts as its frame does.
 */
struct found_stack {
        uint32_t root;
        uint32_t stack;
        /* How many inlined functions it and its callers have. The row may lack some. */
        uint32_t n_inlined;
};

/* Many nodes are the same place in code. */
struct recent_place {
        uint64_t offset;
        /* Its object, and whether it is a return address. */
        uint64_t kind;
        struct found_frame frame;
};

/* Pages that no node reaches are never touched. */
struct gather {
        struct sums *sums;
        struct lacking *lacking;
        struct table pending;
        /* The names are the same for all that is pending: those of this span. */
        uint64_t from_ns;
        uint64_t to_ns;
        /* During a flush. */
        const struct segment_view *segment;
        /* Whose rows the frames are. By stack, nobody's. */
        struct row_owner owner;
        /* Changes with the names, the owner, and the numbers in the sums. */
        uint32_t generation;
        uint32_t n_stacks;
        /* By stack: the row of one task's owner, or 0. It is of this generation. */
        uint32_t root_task;
        int root;
        /* Of the samples that are being added. */
        bool has_cut_inlines;
        /* Numbers in the sums, of this generation. */
        uint32_t *outer_frames;
        size_t n_outer_frames;
        struct focus focus;
        struct recent_place recent_places[1 << RECENT_PLACE_BITS];
        /* By node. */
        struct found_frame frames[DICTIONARY_MAX_ENTRIES + 1];
        struct found_stack stacks[DICTIONARY_MAX_ENTRIES + 1];
        /* How the stack of each seems to end, up to n_guessed. */
        uint8_t guessed_ends[DICTIONARY_MAX_ENTRIES + 1];
        uint32_t n_guessed;
        /* By symbol: those of one stack, each once. */
        uint32_t distinct[STACK_MAX_FRAMES * PLACE_MAX_FUNCTIONS + 1];
};

struct gather *gather_new(struct sums *sums, struct lacking *lacking)
{
        struct gather *gather = calloc(1, sizeof(*gather));
        if (!gather)
                return NULL;

        gather->sums = sums;
        gather->lacking = lacking;
        gather->guessed_ends[0] = NO_STACK;
        gather->pending = TABLE_OF(struct pending, offsetof(struct pending, weight), MAX_PENDING);
        return gather;
}

void gather_free(struct gather *gather)
{
        if (!gather)
                return;

        table_clear(&gather->pending);
        free(gather->outer_frames);
        free(gather);
}

static void forget_frames(struct gather *gather)
{
        gather->generation++;
        gather->n_outer_frames = 0;
        gather->root = 0;
}

static uint32_t caller_of(const struct gather *gather, uint32_t node)
{
        return node > 0 ? dictionary_node(gather->segment->dictionary, node)->caller : 0;
}

static uint64_t object_of(const struct gather *gather, uint32_t node)
{
        const struct dictionary *dictionary = gather->segment->dictionary;

        return node > 0 ? dictionary_mapping(dictionary, dictionary_node(dictionary, node))->object
                        : OBJECT_UNKNOWN;
}

static enum naming naming_of(const struct frame *frame, uint64_t object)
{
        if (frame->symbol || object == OBJECT_WITHHELD)
                return NAMED;
        if (object < N_FIXED_OBJECTS)
                return object == OBJECT_KERNEL ? UNNAMED_KERNEL : UNNAMED_UNMAPPED;
        return string_equal(frame->object, "[jit]") ? UNNAMED_JIT : UNNAMED_FILE;
}

/* Leaves only what tells rows apart. */
static struct frame frame_as_key(struct frame frame, const struct profile_query *query)
{
        if (query->by == PROFILE_BY_OBJECT)
                return (struct frame){ .object = frame.object };
        if (query->by == PROFILE_BY_LINE && frame.file)
                return (struct frame){ frame.object, frame.build_id, .file = frame.file,
                                       .line = frame.line };
        if (query->addresses)
                return frame;

        frame.file = NULL;
        frame.line = frame.is_return = 0;
        frame.inline_depth = frame.inline_depth > 0;
        if (frame.symbol)
                frame.offset = frame.has_offset = 0;
        else if (frame.entry > 0)
                frame.offset = frame.entry;
        return frame;
}

static bool has_rows_of_places(const struct profile_query *query)
{
        return query->by != PROFILE_BY_OWNER && query->by != PROFILE_BY_CALLER &&
               query->by != PROFILE_BY_CALLEE;
}

/* Each owner has rows of its own for the same places. */
static bool has_owned_places(const struct profile_query *query)
{
        return query->owner_keys != 0 && has_rows_of_places(query) && query->by != PROFILE_BY_STACK;
}

static int describe_node(struct gather *gather, uint32_t node, struct found_frame *ret)
{
        const struct sums *sums = gather->sums;
        const struct profile_query *query = &sums->query;
        struct frame frames[PLACE_MAX_FUNCTIONS];
        size_t n_frames = 1, first_outer = gather->n_outer_frames;
        int number = 0;

        if (profile_wants_lines(query))
                n_frames = segment_describe_lines(gather->segment, node, gather->from_ns, frames);
        else
                frames[0] = segment_describe(gather->segment, node, gather->from_ns);

        /* The other nodes of the stack need a frame each. */
        if (query->inlines && n_frames > 1 &&
            sums->frames.n_entries + n_frames + STACK_MAX_FRAMES > sums->frames.max_entries) {
                n_frames = 1;
                gather->has_cut_inlines = true;
        }

        for (size_t i = query->inlines ? 0 : n_frames - 1;
             i < n_frames && has_rows_of_places(query); i++) {
                number =
                        sums_add_frame(gather->sums, frame_as_key(frames[i], query), gather->owner);
                if (number < 0)
                        return number;
                if (i + 1 == n_frames)
                        break;
                if (!ARRAY_APPEND(gather->outer_frames, gather->n_outer_frames))
                        return -ENOMEM;
                gather->outer_frames[first_outer + i] = (uint32_t)number;
        }
        *ret = (struct found_frame){ gather->generation,
                                     (uint32_t)number,
                                     naming_of(&frames[0], object_of(gather, node)),
                                     frames[0].file != NULL,
                                     first_outer,
                                     gather->n_outer_frames - first_outer };
        return number;
}

/* From 0, the function that holds the code, to n_outer, the innermost. */
static uint32_t frame_at(const struct gather *gather, const struct found_frame *found, size_t depth)
{
        return depth < found->n_outer ? gather->outer_frames[found->first_outer + depth]
                                      : found->number;
}

static inline int find_frame(struct gather *gather, uint32_t number)
{
        struct found_frame *found = &gather->frames[number];

        if (found->generation == gather->generation)
                return found->number;

        if (gather->sums->stacks)
                gather->stacks[number].root = 0;
        if (number == 0)
                return describe_node(gather, 0, found);

        const struct node *node = dictionary_node(gather->segment->dictionary, number);
        uint64_t kind = object_of(gather, number) << 1 | node->is_return;
        struct recent_place *recent =
                &gather->recent_places[table_mix(kind, node->offset) >> (64 - RECENT_PLACE_BITS)];

        if (recent->frame.generation != gather->generation || recent->offset != node->offset ||
            recent->kind != kind) {
                *recent = (struct recent_place){ node->offset, kind };
                int r = describe_node(gather, number, &recent->frame);
                if (r < 0)
                        return r;
        }
        *found = recent->frame;
        return found->number;
}

static struct row_owner owner_of(const struct gather *gather, const struct pending *pending)
{
        return owner_of_task(gather->segment, pending->task, gather->sums->query.owner_keys);
}

/* What stands for a thread's time that has no stack, or NULL. */
static const char *stackless_name(const struct pending *pending)
{
        static const char *const names[NO_STACK + 1] = {
                [STACK_END_NOT_TAKEN] = "[no stack]",
                [STACK_END_BEFORE_START] = "[since before the start]",
                [STACK_END_NOT_YET_RUN] = "[not yet run]",
        };

        return names[pending->stack_end];
}

static void add_self(struct frame_sum *frame, const struct pending *pending)
{
        weight_add(&frame->self, pending->weight);
        waited_add(&frame->self_waited, pending->state, pending->weight.period);
}

static void add_total(struct frame_sum *frame, const struct pending *pending)
{
        weight_add(&frame->total, pending->weight);
        waited_add(&frame->total_waited, pending->state, pending->weight.period);
}

/* For the keys by which a sample is in one row alone. */
static int add_to_one_row(struct gather *gather, const struct pending *pending)
{
        const struct profile_query *query = &gather->sums->query;
        struct frame frame = { 0 };

        if (has_rows_of_places(query))
                frame.object = stackless_name(pending);
        else if (query->by != PROFILE_BY_OWNER)
                frame = (query->by == PROFILE_BY_CALLER ? focus_caller : focus_callee)(
                        &gather->focus, pending->node);

        int row =
                sums_add_frame(gather->sums, frame_as_key(frame, query), owner_of(gather, pending));
        if (row < 0)
                return row;

        add_self(sums_frame(gather->sums, (uint32_t)row), pending);
        add_total(sums_frame(gather->sums, (uint32_t)row), pending);
        return 0;
}

/* Without a branch, which recursion would make hard to predict. */
static size_t list_once(struct gather *gather, size_t n_listed, uint32_t number)
{
        struct frame_sum *frame = sums_frame(gather->sums, number);
        bool is_new = frame->last_stack != gather->n_stacks;

        frame->last_stack = gather->n_stacks;
        gather->distinct[n_listed] = number;
        return n_listed + is_new;
}

static int add_by_frame(struct gather *gather, const struct pending *pending, uint32_t leaf)
{
        uint32_t node = pending->node;
        size_t n = 0;

        add_self(sums_frame(gather->sums, leaf), pending);
        gather->n_stacks++;
        do {
                const struct found_frame *found = &gather->frames[node];

                int r = find_frame(gather, node);
                if (r < 0)
                        return r;

                n = list_once(gather, n, (uint32_t)r);
                for (size_t i = 0; i < found->n_outer; i++)
                        n = list_once(gather, n, frame_at(gather, found, i));
        } while ((node = caller_of(gather, node)) > 0);

        for (size_t i = 0; i < n; i++)
                add_total(sums_frame(gather->sums, gather->distinct[i]), pending);
        return 0;
}

/* Adds a row for each of the first frames of a place. */
static int add_rows(struct gather *gather, int row, const struct found_frame *found,
                    size_t n_frames)
{
        for (size_t i = 0; i < n_frames && row >= 0; i++)
                row = sums_add_stack(gather->sums, (uint32_t)row, frame_at(gather, found, i));
        return row;
}

/* The row of the node and its callers, under the root. */
static int find_stack(struct gather *gather, uint32_t node, uint32_t root)
{
        struct found_stack *known = &gather->stacks[node];

        if (node == 0)
                return (int)root;

        int frame = find_frame(gather, node);
        if (frame < 0 || known->root == root)
                return frame < 0 ? frame : (int)known->stack;

        int stack = find_stack(gather, caller_of(gather, node), root);
        uint32_t n_before = gather->stacks[caller_of(gather, node)].n_inlined;
        uint32_t n_outer = gather->frames[node].n_outer;

        known->n_inlined = n_before + n_outer;
        stack = add_rows(
                gather, stack, &gather->frames[node],
                1 + MIN(n_outer, PROFILE_MAX_INLINED - MIN(n_before, PROFILE_MAX_INLINED)));
        known->root = stack < 0 ? 0 : root;
        known->stack = (uint32_t)stack;
        return stack;
}

static int find_root(struct gather *gather, const struct pending *pending)
{
        if (gather->root <= 0 || gather->root_task != pending->task) {
                int frame = sums_add_frame(gather->sums, (struct frame){ 0 },
                                           owner_of(gather, pending));

                gather->root = frame < 0 ? frame : sums_add_stack(gather->sums, 0, (uint32_t)frame);
                gather->root_task = pending->task;
        }
        return gather->root;
}

static int add_by_stack(struct gather *gather, const struct pending *pending, uint32_t leaf)
{
        const struct found_frame *found = &gather->frames[pending->node];
        struct sums *sums = gather->sums;

        if (sums->is_second_pass && !sums_frame(sums, leaf)->is_kept)
                leaf = FRAME_FOLDED;

        int row = find_root(gather, pending);
        if (row >= 0 && pending->stack_end > STACK_END_WHOLE &&
            pending->stack_end < STACK_END_NOT_TAKEN)
                row = sums_add_stack(sums, (uint32_t)row, FRAME_TRUNCATED);
        if (row >= 0)
                row = find_stack(gather, caller_of(gather, pending->node), (uint32_t)row);
        row = add_rows(gather, row, found, found->n_outer);
        if (row >= 0)
                row = sums_add_stack(sums, (uint32_t)row, leaf);
        if (row >= 0 && state_is_waiting(pending->state))
                row = sums_add_stack(sums, (uint32_t)row,
                                     pending->state == THREAD_BLOCKED ? FRAME_BLOCKED
                                                                      : FRAME_PREEMPTED);
        if (row < 0)
                return row;

        gather->has_cut_inlines |=
                gather->stacks[caller_of(gather, pending->node)].n_inlined > PROFILE_MAX_INLINED;
        weight_add(&sums_stack(sums, (uint32_t)row)->self, pending->weight);
        weight_add(&sums_frame(sums, leaf)->self, pending->weight);
        return 0;
}

static bool is_user_code(uint64_t object)
{
        return object != OBJECT_KERNEL && object != OBJECT_WITHHELD;
}

/*
 * Without frame pointers, the kernel follows a register that leads nowhere or to rubbish. The two
 * outermost frames show that.
 */
static uint8_t guess_stack_end(const struct gather *gather, uint32_t number)
{
        const struct node *node = dictionary_node(gather->segment->dictionary, number);
        uint8_t of_caller = gather->guessed_ends[node->caller];

        if (node->depth == 1)
                return is_user_code(object_of(gather, number)) ? STACK_END_UNSTATED : NO_STACK;
        if (node->depth == 2 && of_caller != NO_STACK && is_user_code(object_of(gather, number)) &&
            object_of(gather, node->caller) != OBJECT_UNKNOWN)
                return STACK_END_WHOLE;
        return of_caller;
}

/* Every wait ends in the scheduler, so it counts for the code that called the kernel. */
static uint32_t find_own_node(const struct gather *gather, const struct pending *pending)
{
        uint32_t node = pending->node;

        if (!state_is_waiting(pending->state) || gather->sums->query.by == PROFILE_BY_STACK)
                return node;
        while (node > 0 && !is_user_code(object_of(gather, node)))
                node = caller_of(gather, node);
        return node ?: pending->node;
}

static void add_to_totals(struct gather *gather, const struct pending *pending, uint32_t node)
{
        const struct found_frame *found = &gather->frames[node];
        const struct profile_query *query = &gather->sums->query;
        struct profile_totals *totals = &gather->sums->totals;
        uint64_t end = pending->stack_end ?: gather->guessed_ends[pending->node];

        weight_add(&totals->events[pending->event], pending->weight);
        weight_add(&totals->all, pending->weight);
        totals->is_wall = query->filter.wall;
        totals->is_span = query->filter.from_ns > 0 || query->filter.to_ns < UINT64_MAX;
        totals->has_several_events |=
                !totals->is_wall && totals->events[pending->event].samples != totals->all.samples;
        totals->is_thread_time |= totals->is_wall || state_is_waiting(pending->state);
        waited_add(&totals->waited, pending->state, pending->weight.period);
        totals->spread_ns = add_saturating(totals->spread_ns, pending->spread_ns);
        totals->spread_variance += pending->spread_variance;

        if (node > 0)
                weight_add(&totals->namings[found->naming], pending->weight);
        lacking_add(gather->lacking, object_of(gather, node), found->naming != NAMED,
                    !found->has_line && profile_wants_lines(query), pending->weight);
        if (end <= STACK_END_NOT_TAKEN)
                weight_add(&totals->stack_ends[end], pending->weight);
}

static int add_pending(struct gather *gather, const struct pending *pending)
{
        const struct profile_query *query = &gather->sums->query;
        const char *stackless = stackless_name(pending);
        uint32_t node = find_own_node(gather, pending);

        int r = sums_make_room(gather->sums);
        if (r > 0)
                forget_frames(gather);
        int leaf = r < 0 ? r : find_frame(gather, node);
        if (leaf >= 0 && stackless && query->by == PROFILE_BY_STACK)
                leaf = sums_add_frame(gather->sums, (struct frame){ .object = stackless },
                                      gather->owner);
        if (leaf < 0)
                return leaf;

        add_to_totals(gather, pending, node);
        if (query->by == PROFILE_BY_STACK)
                r = add_by_stack(gather, pending, (uint32_t)leaf);
        else if (stackless || !has_rows_of_places(query))
                r = add_to_one_row(gather, pending);
        else
                r = add_by_frame(gather, pending, (uint32_t)leaf);

        if (gather->has_cut_inlines)
                weight_add(&gather->sums->totals.inlines_cut, pending->weight);
        gather->has_cut_inlines = false;
        return r;
}

static int compare_tasks(const void *a, const void *b)
{
        const struct pending *x = a, *y = b;

        return (x->task > y->task) - (x->task < y->task);
}

static int flush(struct gather *gather, const struct segment_view *segment)
{
        const struct profile_query *query = &gather->sums->query;
        struct pending *all = gather->pending.entries;
        int r = 0;

        gather->segment = segment;
        forget_frames(gather);
        while (gather->pending.n_entries > 0 && gather->n_guessed < segment->dictionary->n_nodes) {
                gather->n_guessed++;
                gather->guessed_ends[gather->n_guessed] =
                        guess_stack_end(gather, gather->n_guessed);
        }
        focus_begin(&gather->focus, query, segment, gather->from_ns);
        /* A thread's last name then comes last, too. The table is not searched again. */
        if (all && (has_owned_places(query) || query->owner_keys & KEY_THREAD))
                qsort(all, gather->pending.n_entries, sizeof(*all), compare_tasks);

        for (uint32_t i = 0; i < gather->pending.n_entries && r == 0; i++) {
                if (has_owned_places(query) && (i == 0 || all[i].task != all[i - 1].task)) {
                        gather->owner = owner_of(gather, &all[i]);
                        forget_frames(gather);
                }
                if (!query->symbol[0] || focus_is_in_stack(&gather->focus, all[i].node))
                        r = add_pending(gather, &all[i]);
        }
        table_empty(&gather->pending);
        lacking_flush(gather->lacking, segment->names);
        gather->to_ns = 0;
        return r;
}

int gather_end_segment(struct gather *gather, const struct segment_view *segment)
{
        int r = flush(gather, segment);

        gather->n_guessed = 0;
        return r;
}

/* Of a thread's time, only the part within the filter's span counts. False if none does. */
static bool weigh(const struct sample_filter *filter, const struct sample *sample, uint64_t *ret)
{
        bool is_within = sample->time_ns >= filter->from_ns && sample->time_ns < filter->to_ns;

        *ret = filter->wall && sample->state == THREAD_RUNNING ? sample->weight : sample->period;
        if (!filter->wall && !state_is_waiting(sample->state))
                return is_within;

        uint64_t begin_ns = sample->time_ns - MIN(*ret, sample->time_ns);
        uint64_t from_ns = MAX(begin_ns, filter->from_ns);
        if (!is_within || begin_ns < from_ns)
                *ret = MAX(MIN(sample->time_ns, filter->to_ns), from_ns) - from_ns;
        return *ret > 0;
}

static int add_sample(struct gather *gather, const struct dictionary *dictionary,
                      const struct sample *sample, uint64_t period)
{
        const struct sampler *sampler =
                TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler);
        struct pending key = {
                .task = gather->sums->query.owner_keys != 0 ? sample->task : 0,
                .node = sample->node,
                .stack_end = sampler->fields & SAMPLER_STACK ? sample->stack_end : NO_STACK,
                .state = sample->state,
                .event = sampler->event,
        };

        int number = table_intern(&gather->pending, &key);
        if (number < 0)
                return number;

        struct pending *pending = TABLE_AT(&gather->pending, struct pending, number);
        weight_add(&pending->weight, (struct weight){ 1, period });
        if (sample->spread > 0) {
                uint64_t spread_ns = MIN(sample->spread, period);

                pending->spread_ns += spread_ns;
                pending->spread_variance += (double)spread_ns * (double)period;
        }
        return 0;
}

int gather_add_chunk(struct gather *gather, const struct segment_view *segment,
                     const struct chunk *chunk)
{
        const struct sample_filter *filter = &gather->sums->query.filter;
        int r = 0;

        for (size_t i = 0; i < chunk->n_samples && r == 0; i++) {
                const struct sample *sample = &chunk->samples[i];
                uint64_t period;

                if (!weigh(filter, sample, &period) ||
                    !sample_filter_selects(filter, segment, sample))
                        continue;
                if (sample->time_ns >= gather->to_ns || gather->pending.n_entries == MAX_PENDING) {
                        r = flush(gather, segment);
                        gather->from_ns = sample->time_ns;
                        gather->to_ns = names_next_change(segment->names, sample->time_ns);
                }
                r = r ?: add_sample(gather, segment->dictionary, sample, period);
        }
        return r;
}
