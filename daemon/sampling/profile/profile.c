#include "daemon/sampling/profile/profile.h"

#include "daemon/sampling/profile/heaps.h"

enum {
        FRAME_TEXT_BYTES = 128,
        FRAME_NUMBER_TEXT_BYTES = 16,
};

const char *const profile_kind_names[] = {
        [PROFILE_BY_SYMBOL] = "symbol",
        [PROFILE_BY_OBJECT] = "object",
        [PROFILE_BY_PROCESS] = "process",
        [PROFILE_BY_STACK] = "stack",
};

struct profile {
        struct sums sums;
        /* Until the rows are sorted. */
        struct heaps *heaps;
        uint32_t *order;
        size_t n_ordered;
};

void profile_rows_clear(struct profile_rows *page)
{
        names_unref(page->names);
        free(page->rows);
        free(page->frames);
        free(page->frame_numbers);
        *page = (struct profile_rows){ 0 };
}

struct profile *profile_new(const struct profile_query *query, struct names *names)
{
        CLEANUP(profile_free) struct profile *profile = calloc(1, sizeof(*profile));
        if (!profile)
                return NULL;

        profile->sums = (struct sums){
                .query = *query,
                .names = names_ref(names),
                .spots = TABLE_OF(struct spot, sizeof(struct spot), PROFILE_MAX_SPOTS),
                .processes = TABLE_OF(struct process_key, sizeof(struct process_key),
                                      PROFILE_MAX_PROCESSES),
        };
        profile->heaps = heaps_new(&profile->sums);
        if (!profile->heaps || !ARRAY_APPEND(profile->sums.rows, profile->sums.n_rows))
                return NULL;
        return steal(profile);
}

void profile_free(struct profile *profile)
{
        if (!profile)
                return;

        names_unref(profile->sums.names);
        heaps_free(profile->heaps);
        table_clear(&profile->sums.spots);
        table_clear(&profile->sums.processes);
        free(profile->sums.rows);
        free(profile->order);
        free(profile);
}

int profile_add_chunk(struct profile *profile, const struct dictionary *dictionary,
                      const struct chunk *chunk)
{
        return heaps_add_chunk(profile->heaps, dictionary, chunk);
}

int profile_end_segment(struct profile *profile, const struct dictionary *dictionary)
{
        return heaps_flush(profile->heaps, dictionary);
}

static int compare_rows(const void *a, const void *b, void *sums)
{
        const struct row *x = sums_row(sums, *(const uint32_t *)a);
        const struct row *y = sums_row(sums, *(const uint32_t *)b);

        if (x->self.samples != y->self.samples)
                return x->self.samples > y->self.samples ? -1 : 1;
        if (x->total.samples != y->total.samples)
                return x->total.samples > y->total.samples ? -1 : 1;
        return (x > y) - (x < y);
}

/* A row comes after its caller. */
static void add_totals_to_callers(struct profile *profile)
{
        for (uint32_t i = (uint32_t)profile->sums.n_rows; i-- > 0;) {
                const struct row *row = sums_row(&profile->sums, i);

                if (row->caller > 0)
                        weight_add(&sums_row(&profile->sums, row->caller)->total, row->total);
        }
}

int profile_sort(struct profile *profile)
{
        heaps_free(steal(profile->heaps));
        add_totals_to_callers(profile);

        profile->order = calloc(profile->sums.n_rows, sizeof(*profile->order));
        if (!profile->order)
                return -ENOMEM;

        for (uint32_t i = 0; i < profile->sums.n_rows; i++) {
                const struct row *row = sums_row(&profile->sums, i);

                if ((profile->sums.query.by == PROFILE_BY_STACK ? row->self : row->total).samples >
                    0)
                        profile->order[profile->n_ordered++] = i;
        }
        qsort_r(profile->order, profile->n_ordered, sizeof(*profile->order), compare_rows,
                &profile->sums);
        return 0;
}

size_t profile_memory_bytes(const struct profile *profile)
{
        return names_memory_bytes(profile->sums.names) + profile->sums.n_rows * sizeof(struct row) +
               table_memory_bytes(&profile->sums.spots) +
               table_memory_bytes(&profile->sums.processes) +
               profile->n_ordered * sizeof(*profile->order);
}

/* known has the spots of the page's frames. Gives a rough size of the text that this adds. */
static ssize_t read_frame(const struct profile *profile, struct profile_rows *page,
                          struct table *known, int64_t spot)
{
        uint32_t *entry = ARRAY_APPEND(page->frame_numbers, page->n_frame_numbers);
        int number = table_intern(known, &spot);
        bool is_new = (size_t)number == page->n_frames;

        if (!entry || number < 0 || (is_new && !ARRAY_APPEND(page->frames, page->n_frames)))
                return -ENOMEM;
        *entry = (uint32_t)number;

        struct frame *frame = &page->frames[number];
        if (is_new)
                *frame = names_describe(profile->sums.names,
                                        TABLE_AT(&profile->sums.spots, struct spot, spot));

        size_t name_size = strlen(frame->symbol ?: frame->object);
        return (ssize_t)(FRAME_NUMBER_TEXT_BYTES + name_size +
                         (is_new ? FRAME_TEXT_BYTES + strlen(frame->object) + 2 * name_size : 0));
}

/* Adds the row's frames, and gives a rough size of their text. */
static ssize_t read_frames(const struct profile *profile, struct profile_rows *page,
                           struct table *known, struct profile_row *ret, const struct row *row)
{
        int32_t spots[STACK_MAX_FRAMES];
        ssize_t n_bytes = 0;

        for (; row->caller > 0; row = sums_row(&profile->sums, row->caller))
                spots[ret->n_frames++] = row->item;
        if (sums_have_processes(&profile->sums)) {
                const struct process_key *process =
                        TABLE_AT(&profile->sums.processes, struct process_key, row->item);

                ret->pid = (int32_t)process->pid;
                memcpy(ret->process, process->name, sizeof(ret->process));
        } else {
                spots[ret->n_frames++] = row->item;
        }

        for (size_t i = ret->n_frames; i-- > 0;) {
                ssize_t size = read_frame(profile, page, known, spots[i]);
                if (size < 0)
                        return size;
                n_bytes += size;
        }
        return n_bytes;
}

DEFINE_CLEAR(struct table, table_clear)

int profile_read(const struct profile *profile, struct profile_rows *page, size_t first_row,
                 size_t limit)
{
        CLEANUP(table_clear)
        struct table known = TABLE_OF(int64_t, sizeof(int64_t), PROFILE_MAX_SPOTS);
        size_t n_bytes = 0;

        *page = (struct profile_rows){
                .by = profile->sums.query.by,
                .names = names_ref(profile->sums.names),
                .totals = profile->sums.totals,
                .n_all_rows = profile->n_ordered,
        };
        limit = MIN(limit, PROFILE_PAGE_MAX_ROWS);

        for (size_t i = first_row;
             i < profile->n_ordered && page->n_rows < limit && n_bytes < PROFILE_PAGE_MAX_BYTES;
             i++) {
                const struct row *row = sums_row(&profile->sums, profile->order[i]);

                struct profile_row *ret = ARRAY_APPEND(page->rows, page->n_rows);
                if (!ret)
                        return -ENOMEM;
                *ret = (struct profile_row){
                        .self = row->self,
                        .total = row->total,
                        .is_other = profile->order[i] == ROW_OTHER,
                        .first_frame = page->n_frame_numbers,
                };

                ssize_t size = ret->is_other ? 0 : read_frames(profile, page, &known, ret, row);
                if (size < 0)
                        return (int)size;
                n_bytes += (size_t)size;
        }
        return 0;
}
