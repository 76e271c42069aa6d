#include "daemon/sampling/profile/profile.h"

#include "daemon/sampling/profile/gather.h"

enum {
        FRAME_TEXT_BYTES = 128,
        FRAME_NUMBER_TEXT_BYTES = 16,
};

const char *const profile_order_names[] = {
        [PROFILE_SELF_FIRST] = "self",
        [PROFILE_TOTAL_FIRST] = "total",
};

struct sorted_row {
        /* What it is ranked by, and then what breaks a tie. */
        struct weight weights[2];
        /* 0 unless by stack. */
        uint32_t stack;
        uint32_t frame;
};

struct profile {
        struct sums sums;
        struct lacking lacking;
        /* Until the rows are sorted. */
        struct gather *gather;
        struct sorted_row *rows;
        size_t n_rows;
};

void profile_rows_clear(struct profile_rows *page)
{
        texts_clear(&page->texts);
        free(page->rows);
        free(page->frames);
        free(page->frame_numbers);
        *page = (struct profile_rows){ 0 };
}

struct profile *profile_new(const struct profile_query *query, uint32_t max_rows)
{
        CLEANUP(profile_free) struct profile *profile = calloc(1, sizeof(*profile));
        if (!profile || sums_init(&profile->sums, query, max_rows) < 0)
                return NULL;

        profile->gather = gather_new(&profile->sums, &profile->lacking);
        return profile->gather ? steal(profile) : NULL;
}

void profile_free(struct profile *profile)
{
        if (!profile)
                return;

        gather_free(profile->gather);
        sums_clear(&profile->sums);
        lacking_clear(&profile->lacking);
        free(profile->rows);
        free(profile);
}

int profile_add_chunk(struct profile *profile, const struct segment_view *segment,
                      const struct chunk *chunk)
{
        return gather_add_chunk(profile->gather, segment, chunk);
}

int profile_end_segment(struct profile *profile, const struct segment_view *segment)
{
        return gather_end_segment(profile->gather, segment);
}

static struct profile_row weigh_row(const struct sums *sums, const struct sorted_row *row)
{
        const struct frame_sum *frame = sums_frame(sums, row->frame);
        bool by_total = sums->query.order == PROFILE_TOTAL_FIRST;

        return (struct profile_row){ row->weights[by_total], row->weights[!by_total],
                                     frame->self_waited, frame->total_waited };
}

static const char *name_to_sort_by(const struct frame_sum *sum)
{
        return sum->frame.symbol ?: sum->frame.object ?: sum->owner.process ?: sum->owner.cgroup ?: "";
}

static int compare_rows(const void *a, const void *b, void *context)
{
        const struct sorted_row *x = a, *y = b;
        const struct sums *sums = context;

        for (size_t i = 0; i < ARRAY_SIZE(x->weights); i++) {
                uint64_t of_x = profile_measure(&sums->totals, x->weights[i]);
                uint64_t of_y = profile_measure(&sums->totals, y->weights[i]);

                if (of_x != of_y)
                        return of_x > of_y ? -1 : 1;
        }
        if (x->stack != y->stack)
                return x->stack < y->stack ? -1 : 1;

        return strcmp(name_to_sort_by(sums_frame(sums, x->frame)),
                      name_to_sort_by(sums_frame(sums, y->frame)))
                       ?: (x->frame > y->frame) - (x->frame < y->frame);
}

static int list_rows(struct profile *profile)
{
        struct sums *sums = &profile->sums;
        bool by_stack = sums->query.by == PROFILE_BY_STACK;
        bool by_total = sums->query.order == PROFILE_TOTAL_FIRST;
        uint32_t n = by_stack ? sums->n_stacks : sums->frames.n_entries;

        CLEANUP(free) struct weight *totals = sums_finish(sums);
        profile->rows = calloc(n + 1, sizeof(*profile->rows));
        if (!totals || !profile->rows)
                return -ENOMEM;

        for (uint32_t i = 0; i < n; i++) {
                struct sorted_row row = { .stack = by_stack ? i + 1 : 0,
                                          .frame = by_stack ? sums_stack(sums, i + 1)->frame : i };

                row.weights[by_total] =
                        by_stack ? sums_stack(sums, i + 1)->self : sums_frame(sums, i)->self;
                row.weights[!by_total] = by_stack ? totals[i + 1] : sums_frame(sums, i)->total;
                if (row.weights[by_stack ? by_total : !by_total].samples > 0)
                        profile->rows[profile->n_rows++] = row;
        }
        return 0;
}

int profile_finish(struct profile *profile)
{
        struct sums *sums = &profile->sums;

        if (sums->has_dropped && !sums->is_second_pass) {
                lacking_clear(&profile->lacking);
                return sums_begin_second_pass(sums) ?: -EAGAIN;
        }

        gather_free(steal(profile->gather));
        int r = list_rows(profile);
        if (r == 0)
                qsort_r(profile->rows, profile->n_rows, sizeof(*profile->rows), compare_rows, sums);
        return r;
}

size_t profile_memory_bytes(const struct profile *profile)
{
        const struct sums *sums = &profile->sums;

        return sums->texts.n_bytes + table_memory_bytes(&sums->frames) +
               sums->n_stacks * sizeof(*sums->stacks) + profile->n_rows * sizeof(*profile->rows);
}

/* A page while it is being read. */
struct reading {
        const struct sums *sums;
        struct profile_rows *page;
        /* Of struct read_frame. */
        struct table known;
        /* A rough size of its text. */
        size_t n_bytes;
};

struct read_frame {
        uint64_t in_sums;
        size_t name_size;
};

static int read_frame(struct reading *reading, uint64_t in_sums)
{
        struct profile_rows *page = reading->page;
        uint32_t *entry = ARRAY_APPEND(page->frame_numbers, page->n_frame_numbers);
        int number = table_intern(&reading->known, &in_sums);
        bool is_new = (size_t)number == page->n_frames;

        if (!entry || number < 0 || (is_new && !ARRAY_APPEND(page->frames, page->n_frames)))
                return -ENOMEM;
        *entry = (uint32_t)number;

        struct read_frame *known = TABLE_AT(&reading->known, struct read_frame, number);
        if (is_new) {
                struct frame *frame = &page->frames[number];

                *frame = frame_intern(sums_frame(reading->sums, in_sums)->frame, &page->texts);
                known->name_size = strlen(frame->symbol ?: frame->object);
                reading->n_bytes += FRAME_TEXT_BYTES + strlen(frame->object) +
                                    2 * (known->name_size + strlen(frame->file ?: ""));
        }
        reading->n_bytes += FRAME_NUMBER_TEXT_BYTES + known->name_size;
        return page->texts.failed ? -ENOMEM : 0;
}

/* Adds the frame to the row, after the callers that it has by stack. */
static int read_subject(struct reading *reading, struct profile_row *row, uint32_t stack,
                        uint32_t number)
{
        const struct frame_sum *sum = sums_frame(reading->sums, number);
        uint32_t caller = stack > 0 ? sums_stack(reading->sums, stack)->caller : 0;

        if (number == FRAME_OTHER) {
                row->is_other = true;
                return 0;
        }
        if (caller == 0)
                row->owner = owner_intern(sum->owner, &reading->page->texts);
        if (!sum->frame.object)
                return reading->page->texts.failed ? -ENOMEM : 0;

        int r = caller > 0 ? read_subject(reading, row, caller,
                                          sums_stack(reading->sums, caller)->frame)
                           : 0;
        row->n_frames++;
        return r ?: read_frame(reading, number);
}

int profile_read(const struct profile *profile, struct profile_rows *page, size_t first_row,
                 size_t limit)
{
        struct reading reading = { &profile->sums, page,
                                   TABLE_OF(struct read_frame, sizeof(uint64_t),
                                            PROFILE_MAX_FRAMES) };
        size_t end = MIN(first_row + MIN(limit, PROFILE_PAGE_MAX_ROWS), profile->n_rows);
        int r = 0;

        *page = (struct profile_rows){
                .by = profile->sums.query.by,
                .owner_keys = profile->sums.query.owner_keys,
                .totals = profile->sums.totals,
                .n_all_rows = profile->n_rows,
        };
        for (size_t i = first_row; i < end && r == 0 && reading.n_bytes < PROFILE_PAGE_MAX_BYTES;
             i++) {
                const struct sorted_row *sorted = &profile->rows[i];
                struct profile_row *row = ARRAY_APPEND(page->rows, page->n_rows);

                if (row) {
                        *row = weigh_row(&profile->sums, sorted);
                        row->first_frame = page->n_frame_numbers;
                }
                r = row ? read_subject(&reading, row, sorted->stack, sorted->frame) : -ENOMEM;
        }
        table_clear(&reading.known);
        return r ?: lacking_read(&profile->lacking, page);
}
