#include "daemon/sampling/profile/heaps.h"

enum {
        MAX_HEAPS = 1 << 16,
        RECENT_SPOTS = 4093,
};

_Static_assert(PROFILE_MAX_SPOTS < PROFILE_MAX_ROWS && PROFILE_MAX_PROCESSES < PROFILE_MAX_ROWS,
               "each has a row");

struct heap {
        uint32_t task;
        uint32_t node;
        struct weight weight;
        uint64_t n_stacks;
};

/* Without frame pointers, the kernel follows a register that leads nowhere or to rubbish. */
enum verdict {
        STACK_WITHOUT_USER_CODE,
        STACK_SHORT,
        STACK_WHOLE
};

/* What is known of a node while heaps are added. */
struct branch {
        union {
                /* By symbol or object: the nodes that lead to heaps, as a tree. 0 is none. */
                struct {
                        uint32_t first_callee;
                        uint32_t next_sibling;
                        /* Its number plus one. */
                        uint32_t heap;
                };
                /* By stack: its row under the last process's, or if is_cut its nearest caller's. */
                struct {
                        uint32_t process_row;
                        uint32_t row;
                        bool is_cut;
                };
        };
        bool is_in_tree;
        uint8_t verdict;
};

/* By stack, a row that is not its caller's first. Most have only one, and need no look-up. */
struct later_callee {
        uint32_t caller;
        int32_t item;
        uint32_t row;
};

/* Many nodes are the same place in code. */
struct recent_spot {
        uint64_t offset;
        uint16_t object;
        bool is_return;
        bool is_set;
        /* Or the failure to find one. */
        int32_t spot;
};

/* Pages that no node reaches are never touched. */
struct heaps {
        struct sums *sums;
        struct table table;
        struct table later_callees;
        struct recent_spot recent_spots[RECENT_SPOTS];
        /* By node. */
        struct branch branches[DICTIONARY_MAX_ENTRIES + 1];
};

struct heaps *heaps_new(struct sums *sums)
{
        struct heaps *heaps = calloc(1, sizeof(*heaps));
        if (!heaps)
                return NULL;

        heaps->sums = sums;
        heaps->table = TABLE_OF(struct heap, offsetof(struct heap, weight), MAX_HEAPS);
        heaps->later_callees =
                TABLE_OF(struct later_callee, offsetof(struct later_callee, row), PROFILE_MAX_ROWS);
        return heaps;
}

void heaps_free(struct heaps *heaps)
{
        if (!heaps)
                return;

        table_clear(&heaps->table);
        table_clear(&heaps->later_callees);
        free(heaps);
}

static struct spot locate(const struct heaps *heaps, uint32_t object, const struct node *node)
{
        if (heaps->sums->query.by == PROFILE_BY_OBJECT)
                return names_locate_object(heaps->sums->names, object);

        struct spot spot =
                names_locate(heaps->sums->names, object, node->offset, node_code_offset(node));
        if (spot.function > 0 && !heaps->sums->query.addresses)
                spot.offset = spot.has_offset = 0;
        return spot;
}

static int find_spot(struct heaps *heaps, const struct dictionary *dictionary, uint32_t number)
{
        if (number == 0) {
                struct spot unknown = names_locate_object(heaps->sums->names, OBJECT_UNKNOWN);

                return table_intern(&heaps->sums->spots, &unknown);
        }

        const struct node *node = dictionary_node(dictionary, number);
        uint16_t object = (uint16_t)dictionary_placement(dictionary, node)->object;
        struct recent_spot *recent = &heaps->recent_spots[node->offset % RECENT_SPOTS];

        if (!recent->is_set || recent->offset != node->offset || recent->object != object ||
            recent->is_return != node->is_return) {
                struct spot spot = locate(heaps, object, node);

                *recent = (struct recent_spot){ node->offset, object, node->is_return, true,
                                                table_intern(&heaps->sums->spots, &spot) };
        }
        return recent->spot;
}

static int find_process(struct heaps *heaps, const struct dictionary *dictionary, uint32_t number)
{
        const struct task *task = TABLE_AT(&dictionary->tasks, struct task, number);
        struct process_key key = { .pid = heaps->sums->query.by == PROFILE_BY_PROCESS ? task->pid
                                                                                      : 0 };

        memcpy(key.name, task->process, sizeof(key.name));
        return table_intern(&heaps->sums->processes, &key);
}

static int add_row(struct sums *sums, uint32_t caller, int item)
{
        if (sums->n_rows == PROFILE_MAX_ROWS)
                return ROW_OTHER;

        struct row *row = ARRAY_APPEND(sums->rows, sums->n_rows);
        if (!row)
                return -ENOMEM;
        *row = (struct row){ .caller = caller, .item = item };
        return (int)(row - sums->rows);
}

static int find_callee(struct heaps *heaps, uint32_t caller, int item)
{
        struct later_callee key = { caller, item };
        uint32_t first = sums_row(heaps->sums, caller)->first_callee;

        if (first > 0 && sums_row(heaps->sums, first)->item == item)
                return (int)first;

        int later = first > 0 ? table_find(&heaps->later_callees, &key) : -ENOENT;
        if (later >= 0)
                return (int)TABLE_AT(&heaps->later_callees, struct later_callee, later)->row;

        int row = add_row(heaps->sums, caller, item);
        if (row <= ROW_OTHER)
                return row;
        if (first == 0) {
                sums_row(heaps->sums, caller)->first_callee = (uint32_t)row;
                return row;
        }

        later = table_intern(&heaps->later_callees, &key);
        if (later < 0)
                return later;
        TABLE_AT(&heaps->later_callees, struct later_callee, later)->row = (uint32_t)row;
        return row;
}

/* item may be the failure to find one. */
static int find_row(struct heaps *heaps, uint32_t caller, int item)
{
        if (item < 0)
                return item == -ENOSPC ? ROW_OTHER : item;
        if (heaps->sums->query.by == PROFILE_BY_STACK)
                return find_callee(heaps, caller, item);

        /* Items are numbered as they come, and each has a row. */
        return (size_t)item + 1 < heaps->sums->n_rows ? item + 1 : add_row(heaps->sums, 0, item);
}

/* number may be the failure to find the row. */
static int add_to_row(struct heaps *heaps, int number, struct weight weight)
{
        if (number < 0)
                return number;

        weight_add(&sums_row(heaps->sums, (uint32_t)number)->self, weight);
        weight_add(&sums_row(heaps->sums, (uint32_t)number)->total, weight);
        return 0;
}

static const struct heap *heap_at(const struct heaps *heaps, uint32_t heap)
{
        return TABLE_AT(&heaps->table, struct heap, heap);
}

static uint32_t caller_of(const struct dictionary *dictionary, uint32_t node)
{
        return node > 0 ? dictionary_node(dictionary, node)->caller : 0;
}

static void add_to_tree(struct heaps *heaps, const struct dictionary *dictionary, uint32_t node)
{
        struct branch *branches = heaps->branches;

        while (node > 0 && !branches[node].is_in_tree) {
                uint32_t caller = caller_of(dictionary, node);

                branches[node].is_in_tree = true;
                branches[node].next_sibling = branches[caller].first_callee;
                branches[caller].first_callee = node;
                node = caller;
        }
}

/* Adds the heaps in and below each of the node's callees to the rows, and to the sum. */
static int add_callees(struct heaps *heaps, const struct dictionary *dictionary, uint32_t caller,
                       struct weight *sum)
{
        const struct branch *branches = heaps->branches;

        for (uint32_t node = branches[caller].first_callee; node > 0;
             node = branches[node].next_sibling) {
                struct weight total = { 0 };

                int number = find_row(heaps, 0, find_spot(heaps, dictionary, node));
                if (number < 0)
                        return number;

                struct row *row = sums_row(heaps->sums, (uint32_t)number);
                if (branches[node].heap > 0) {
                        total = heap_at(heaps, branches[node].heap - 1)->weight;
                        weight_add(&row->self, total);
                }

                row->n_open++;
                int r = add_callees(heaps, dictionary, node, &total);
                if (r < 0)
                        return r;

                /* The callees' rows may have moved it. */
                row = sums_row(heaps->sums, (uint32_t)number);
                if (--row->n_open == 0)
                        weight_add(&row->total, total);
                weight_add(sum, total);
        }
        return 0;
}

/* Sets the row of the node's branch. */
static int follow_stack(struct heaps *heaps, const struct dictionary *dictionary, uint32_t node,
                        uint32_t process_row)
{
        struct branch *branch = &heaps->branches[node];
        uint32_t caller = caller_of(dictionary, node);

        if (branch->process_row == process_row)
                return 0;

        int r = caller > 0 ? follow_stack(heaps, dictionary, caller, process_row) : 0;
        if (r < 0)
                return r;

        uint32_t caller_row = caller > 0 ? heaps->branches[caller].row : process_row;
        int row = caller > 0 && heaps->branches[caller].is_cut
                          ? ROW_OTHER
                          : find_row(heaps, caller_row, find_spot(heaps, dictionary, node));
        if (row < 0)
                return row;

        branch->process_row = process_row;
        branch->is_cut = row == ROW_OTHER;
        branch->row = branch->is_cut ? caller_row : (uint32_t)row;
        return 0;
}

static int add_by_process(struct heaps *heaps, const struct dictionary *dictionary,
                          const struct heap *heap)
{
        const struct branch *branch = &heaps->branches[heap->node];

        int row = find_row(heaps, 0, find_process(heaps, dictionary, heap->task));
        if (row <= ROW_OTHER || heaps->sums->query.by != PROFILE_BY_STACK)
                return add_to_row(heaps, row, heap->weight);

        int r = follow_stack(heaps, dictionary, heap->node, (uint32_t)row);
        if (r < 0)
                return r;

        if (branch->is_cut)
                weight_add(&sums_row(heaps->sums, branch->row)->total, heap->weight);
        return add_to_row(heaps, branch->is_cut ? ROW_OTHER : (int)branch->row, heap->weight);
}

static uint64_t object_of(const struct dictionary *dictionary, uint32_t node)
{
        return dictionary_placement(dictionary, dictionary_node(dictionary, node))->object;
}

static bool is_user_frame(const struct dictionary *dictionary, uint32_t node)
{
        uint64_t object = object_of(dictionary, node);

        return object != OBJECT_KERNEL && object != OBJECT_WITHHELD;
}

/* The two outermost frames decide. The caller has been judged. */
static enum verdict judge_stack(const struct heaps *heaps, const struct dictionary *dictionary,
                                uint32_t number)
{
        const struct node *node = dictionary_node(dictionary, number);
        enum verdict of_caller = heaps->branches[node->caller].verdict;

        if (node->depth == 1)
                return is_user_frame(dictionary, number) ? STACK_SHORT : STACK_WITHOUT_USER_CODE;
        if (node->depth == 2 && of_caller == STACK_SHORT && is_user_frame(dictionary, number) &&
            object_of(dictionary, node->caller) != OBJECT_UNKNOWN)
                return STACK_WHOLE;
        return of_caller;
}

static int add_heap(struct heaps *heaps, const struct dictionary *dictionary, uint32_t number)
{
        const struct heap *heap = heap_at(heaps, number);
        struct branch *branch = &heaps->branches[heap->node];

        if (branch->verdict != STACK_WITHOUT_USER_CODE)
                heaps->sums->totals.n_stacks += heap->n_stacks;
        if (branch->verdict == STACK_SHORT)
                heaps->sums->totals.n_short_stacks += heap->n_stacks;

        if (sums_have_processes(heaps->sums))
                return add_by_process(heaps, dictionary, heap);
        if (heap->node == 0)
                return add_to_row(heaps, find_row(heaps, 0, find_spot(heaps, dictionary, 0)),
                                  heap->weight);

        branch->heap = number + 1;
        add_to_tree(heaps, dictionary, heap->node);
        return 0;
}

int heaps_flush(struct heaps *heaps, const struct dictionary *dictionary)
{
        int r = 0;

        if (heaps->table.n_entries == 0)
                return 0;

        memset(heaps->branches, 0, (dictionary->n_nodes + 1) * sizeof(*heaps->branches));
        for (uint32_t node = 1; node <= dictionary->n_nodes; node++)
                heaps->branches[node].verdict = judge_stack(heaps, dictionary, node);

        for (uint32_t i = 0; i < heaps->table.n_entries && r == 0; i++)
                r = add_heap(heaps, dictionary, i);
        if (r == 0 && !sums_have_processes(heaps->sums))
                r = add_callees(heaps, dictionary, 0, &(struct weight){ 0 });
        table_empty(&heaps->table);
        return r;
}

int heaps_add_chunk(struct heaps *heaps, const struct dictionary *dictionary,
                    const struct chunk *chunk)
{
        bool by_task = sums_have_processes(heaps->sums);

        for (size_t i = 0; i < chunk->n_samples; i++) {
                const struct sample *sample = &chunk->samples[i];
                const struct lane *lane = TABLE_AT(&dictionary->lanes, struct lane, sample->lane);
                struct heap key = { .task = by_task ? sample->task : 0, .node = sample->node };
                struct weight weight = { .samples = 1, .period = sample->period };

                if (!sample_filter_passes(&heaps->sums->query.filter, dictionary, sample))
                        continue;

                int number = table_intern(&heaps->table, &key);
                if (number < 0)
                        return number;

                struct heap *heap = TABLE_AT(&heaps->table, struct heap, number);
                weight_add(&heap->weight, weight);
                heap->n_stacks += (lane->fields & LANE_STACK) != 0;
                weight_add(&heaps->sums->totals.events[lane->event], weight);
        }
        return heaps->table.n_entries + CHUNK_MAX_SAMPLES > MAX_HEAPS
                       ? heaps_flush(heaps, dictionary)
                       : 0;
}
