/*
 * Two steps keep the work for each sample to one look-up. Samples are first heaped by task and
 * node, which are numbers of one segment. Each heap's stack is then walked once, and added to the
 * rows, which last.
 */
#include "daemon/samples/profile.h"

enum {
        MAX_HEAPS = 1 << 16,
        /* The first row. As a caller it means none, since it never has rows below it. */
        ROW_OTHER = 0,
        FRAME_TEXT_BYTES = 128,
};

const char *const profile_kind_names[] = {
        [PROFILE_BY_SYMBOL] = "symbol",
        [PROFILE_BY_OBJECT] = "object",
        [PROFILE_BY_PROCESS] = "process",
        [PROFILE_BY_STACK] = "stack",
};

struct heap {
        uint32_t task;
        uint32_t node;
        struct weight weight;
        uint64_t n_stacks;
};

struct process_key {
        int64_t pid;
        char name[TASK_NAME_BYTES];
};

/* By stack the rows form a tree, whose roots are processes. Otherwise none has a caller. */
struct row {
        uint32_t caller;
        /* A number in processes or in spots. */
        int32_t item;
        struct weight self;
        struct weight total;
        /* The last heap that added to the total, so that recursion counts once. */
        uint32_t visit;
};

struct profile {
        struct profile_query query;
        struct names *names;
        struct profile_totals totals;
        struct table heaps;
        /* For each node of the segment, its spot's number plus one once that is known. */
        int32_t *node_spots;
        struct table spots;
        struct table processes;
        struct table rows;
        uint32_t n_visits;
        uint32_t *order;
        size_t n_ordered;
};

void profile_rows_clear(struct profile_rows *page)
{
        names_unref(page->names);
        free(page->rows);
        free(page->frames);
        *page = (struct profile_rows){ 0 };
}

struct profile *profile_new(const struct profile_query *query, struct names *names)
{
        CLEANUP(profile_free) struct profile *profile = malloc(sizeof(*profile));
        if (!profile)
                return NULL;

        *profile = (struct profile){
                .query = *query,
                .names = names_ref(names),
                .heaps = TABLE_OF(struct heap, offsetof(struct heap, weight), MAX_HEAPS),
                .spots = TABLE_OF(struct spot, sizeof(struct spot), PROFILE_MAX_SPOTS),
                .processes = TABLE_OF(struct process_key, sizeof(struct process_key),
                                      PROFILE_MAX_PROCESSES),
                .rows = TABLE_OF(struct row, offsetof(struct row, self), PROFILE_MAX_ROWS),
        };
        if (table_intern(&profile->rows, &(struct row){ .item = -1 }) < 0)
                return NULL;
        return steal(profile);
}

void profile_free(struct profile *profile)
{
        if (!profile)
                return;

        names_unref(profile->names);
        table_clear(&profile->heaps);
        table_clear(&profile->spots);
        table_clear(&profile->processes);
        table_clear(&profile->rows);
        free(profile->node_spots);
        free(profile->order);
        free(profile);
}

static void weight_add(struct weight *sum, struct weight more)
{
        sum->samples += more.samples;
        sum->period = add_saturating(sum->period, more.period);
}

static struct row *row_at(const struct profile *profile, uint32_t row)
{
        return TABLE_AT(&profile->rows, struct row, row);
}

static struct spot locate(const struct profile *profile, const struct dictionary *dictionary,
                          uint32_t number)
{
        if (number == 0)
                return names_locate_object(profile->names, OBJECT_UNKNOWN);

        const struct node *node = dictionary_node(dictionary, number);
        uint32_t object = (uint32_t)dictionary_placement(dictionary, node)->object;
        if (profile->query.by == PROFILE_BY_OBJECT)
                return names_locate_object(profile->names, object);

        struct spot spot =
                names_locate(profile->names, object, node->offset, node_code_offset(node));
        if (spot.function > 0 && !profile->query.addresses)
                spot.offset = spot.has_offset = 0;
        return spot;
}

static int find_spot(struct profile *profile, const struct dictionary *dictionary, uint32_t node)
{
        if (profile->node_spots[node] == 0) {
                struct spot spot = locate(profile, dictionary, node);

                profile->node_spots[node] = table_intern(&profile->spots, &spot) + 1;
        }
        return profile->node_spots[node] - 1;
}

static int find_process(struct profile *profile, const struct dictionary *dictionary,
                        uint32_t number)
{
        const struct task *task = TABLE_AT(&dictionary->tasks, struct task, number);
        struct process_key key = { .pid = profile->query.by == PROFILE_BY_PROCESS ? task->pid : 0 };

        memcpy(key.name, task->process, sizeof(key.name));
        return table_intern(&profile->processes, &key);
}

/* Adds the heap to a row's total, and gives the row. item may be the failure to find one. */
static int visit_row(struct profile *profile, uint32_t caller, int item, const struct heap *heap)
{
        int number = item < 0 ? item
                              : table_intern(&profile->rows,
                                             &(struct row){ .caller = caller, .item = item });
        if (number == -ENOSPC)
                number = ROW_OTHER;
        if (number < 0)
                return number;

        struct row *row = row_at(profile, (uint32_t)number);
        if (row->visit != profile->n_visits)
                weight_add(&row->total, heap->weight);
        row->visit = profile->n_visits;
        return number;
}

/* path is innermost first. Gives the row that the heap itself belongs to. */
static int visit_rows(struct profile *profile, const struct dictionary *dictionary,
                      const struct heap *heap, const uint32_t *path, size_t depth)
{
        enum profile_kind by = profile->query.by;
        int row = 0;

        profile->n_visits++;
        if (by == PROFILE_BY_SYMBOL || by == PROFILE_BY_OBJECT) {
                while (depth > 0 && row >= 0)
                        row = visit_row(profile, 0, find_spot(profile, dictionary, path[--depth]),
                                        heap);
                return row;
        }

        row = visit_row(profile, 0, find_process(profile, dictionary, heap->task), heap);
        while (by == PROFILE_BY_STACK && depth > 0 && row > ROW_OTHER)
                row = visit_row(profile, (uint32_t)row,
                                find_spot(profile, dictionary, path[--depth]), heap);
        return row;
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

/* Without frame pointers, the kernel follows a register that leads nowhere or to rubbish. */
static void judge_stack(struct profile_totals *totals, const struct dictionary *dictionary,
                        const struct heap *heap, const uint32_t *path, size_t depth)
{
        uint32_t outermost = path[depth - 1];

        if (outermost == 0 || !is_user_frame(dictionary, outermost))
                return;

        totals->n_stacks += heap->n_stacks;
        if (depth == 1 || !is_user_frame(dictionary, path[depth - 2]) ||
            object_of(dictionary, outermost) == OBJECT_UNKNOWN)
                totals->n_short_stacks += heap->n_stacks;
}

static int add_heap(struct profile *profile, const struct dictionary *dictionary,
                    const struct heap *heap)
{
        uint32_t path[STACK_MAX_FRAMES], node = heap->node;
        size_t depth = 0;

        do
                path[depth++] = node;
        while (node > 0 && (node = dictionary_node(dictionary, node)->caller) > 0);
        judge_stack(&profile->totals, dictionary, heap, path, depth);

        int row = visit_rows(profile, dictionary, heap, path, depth);
        if (row < 0)
                return row;
        weight_add(&row_at(profile, (uint32_t)row)->self, heap->weight);
        return 0;
}

static int add_heaps(struct profile *profile, const struct dictionary *dictionary)
{
        int r = 0;

        profile->node_spots = calloc(dictionary->nodes.n_entries + 1, sizeof(*profile->node_spots));
        if (!profile->node_spots)
                return -ENOMEM;

        for (uint32_t i = 0; i < profile->heaps.n_entries && r == 0; i++)
                r = add_heap(profile, dictionary, TABLE_AT(&profile->heaps, struct heap, i));
        table_empty(&profile->heaps);
        free(steal(profile->node_spots));
        return r;
}

int profile_add_chunk(struct profile *profile, const struct dictionary *dictionary,
                      const struct chunk *chunk)
{
        bool by_task =
                profile->query.by == PROFILE_BY_PROCESS || profile->query.by == PROFILE_BY_STACK;

        for (size_t i = 0; i < chunk->n_samples; i++) {
                const struct sample *sample = &chunk->samples[i];
                const struct lane *lane = TABLE_AT(&dictionary->lanes, struct lane, sample->lane);
                struct heap key = { .task = by_task ? sample->task : 0, .node = sample->node };
                struct weight weight = { .samples = 1, .period = sample->period };

                if (!sample_filter_passes(&profile->query.filter, dictionary, sample))
                        continue;

                int number = table_intern(&profile->heaps, &key);
                if (number < 0)
                        return number;

                struct heap *heap = TABLE_AT(&profile->heaps, struct heap, number);
                weight_add(&heap->weight, weight);
                heap->n_stacks += (lane->fields & LANE_STACK) != 0;
                weight_add(&profile->totals.events[lane->event], weight);
        }
        return profile->heaps.n_entries + CHUNK_MAX_SAMPLES > MAX_HEAPS
                       ? add_heaps(profile, dictionary)
                       : 0;
}

int profile_end_segment(struct profile *profile, const struct dictionary *dictionary)
{
        return add_heaps(profile, dictionary);
}

static int compare_rows(const void *a, const void *b, void *profile)
{
        const struct row *x = row_at(profile, *(const uint32_t *)a);
        const struct row *y = row_at(profile, *(const uint32_t *)b);

        if (x->self.samples != y->self.samples)
                return x->self.samples > y->self.samples ? -1 : 1;
        if (x->total.samples != y->total.samples)
                return x->total.samples > y->total.samples ? -1 : 1;
        return (x > y) - (x < y);
}

int profile_sort(struct profile *profile)
{
        table_clear(&profile->heaps);
        profile->order = calloc(profile->rows.n_entries, sizeof(*profile->order));
        if (!profile->order)
                return -ENOMEM;

        for (uint32_t i = 0; i < profile->rows.n_entries; i++) {
                const struct row *row = row_at(profile, i);

                if ((profile->query.by == PROFILE_BY_STACK ? row->self : row->total).samples > 0)
                        profile->order[profile->n_ordered++] = i;
        }
        qsort_r(profile->order, profile->n_ordered, sizeof(*profile->order), compare_rows, profile);
        return 0;
}

size_t profile_memory_bytes(const struct profile *profile)
{
        return names_memory_bytes(profile->names) + table_memory_bytes(&profile->rows) +
               table_memory_bytes(&profile->spots) + table_memory_bytes(&profile->processes) +
               profile->n_ordered * sizeof(*profile->order);
}

/* Adds the row's frames, and gives a rough size of their text. */
static ssize_t read_frames(const struct profile *profile, struct profile_rows *page,
                           struct profile_row *ret, const struct row *row)
{
        bool has_process =
                profile->query.by == PROFILE_BY_PROCESS || profile->query.by == PROFILE_BY_STACK;
        int32_t spots[STACK_MAX_FRAMES];
        size_t n_bytes = 0;

        for (; row->caller > 0; row = row_at(profile, row->caller))
                spots[ret->n_frames++] = row->item;
        if (has_process) {
                const struct process_key *process =
                        TABLE_AT(&profile->processes, struct process_key, row->item);

                ret->pid = (int32_t)process->pid;
                memcpy(ret->process, process->name, sizeof(ret->process));
        } else {
                spots[ret->n_frames++] = row->item;
        }

        for (size_t i = ret->n_frames; i-- > 0;) {
                struct frame *frame = ARRAY_APPEND(page->frames, page->n_frames);
                if (!frame)
                        return -ENOMEM;

                *frame = names_describe(profile->names,
                                        TABLE_AT(&profile->spots, struct spot, spots[i]));
                n_bytes +=
                        FRAME_TEXT_BYTES + strlen(frame->object) + 3 * strlen(frame->symbol ?: "");
        }
        return (ssize_t)n_bytes;
}

int profile_read(const struct profile *profile, struct profile_rows *page, size_t first_row,
                 size_t limit)
{
        size_t n_bytes = 0;

        *page = (struct profile_rows){
                .by = profile->query.by,
                .names = names_ref(profile->names),
                .totals = profile->totals,
                .n_all_rows = profile->n_ordered,
        };
        limit = MIN(limit, PROFILE_PAGE_MAX_ROWS);

        for (size_t i = first_row;
             i < profile->n_ordered && page->n_rows < limit && n_bytes < PROFILE_PAGE_MAX_BYTES;
             i++) {
                const struct row *row = row_at(profile, profile->order[i]);

                struct profile_row *ret = ARRAY_APPEND(page->rows, page->n_rows);
                if (!ret)
                        return -ENOMEM;
                *ret = (struct profile_row){
                        .self = row->self,
                        .total = row->total,
                        .is_other = profile->order[i] == ROW_OTHER,
                        .first_frame = page->n_frames,
                };

                ssize_t size = ret->is_other ? 0 : read_frames(profile, page, ret, row);
                if (size < 0)
                        return (int)size;
                n_bytes += (size_t)size;
        }
        return 0;
}
