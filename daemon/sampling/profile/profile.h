/* Sums samples by symbol, object, process or stack, in bounded memory. */
#pragma once

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/profile/filter.h"

enum {
        /* By stack, every distinct beginning of a stack counts. */
        PROFILE_MAX_ROWS = 400000,
        PROFILE_MAX_SPOTS = 1 << 18,
        PROFILE_MAX_PROCESSES = 1 << 16,
        /* They keep the time that the event loop spends on writing a page short. */
        PROFILE_PAGE_MAX_ROWS = 5000,
        PROFILE_PAGE_MAX_BYTES = 1 << 20,
};

enum profile_kind {
        PROFILE_BY_SYMBOL,
        PROFILE_BY_OBJECT,
        PROFILE_BY_PROCESS,
        PROFILE_BY_STACK
};

extern const char *const profile_kind_names[PROFILE_BY_STACK + 1];

struct profile_query {
        struct sample_filter filter;
        enum profile_kind by;
        /* Keeps the places within a function apart. */
        bool addresses;
};

struct weight {
        uint64_t samples;
        uint64_t period;
};

struct profile_totals {
        struct weight events[LIMIT_EVENTS];
        /* Samples whose call chain reaches user code, and those in which it seems broken there. */
        uint64_t n_stacks;
        uint64_t n_short_stacks;
};

/* Some chains are short in any program, such as those taken in a library's first instructions. */
static inline bool profile_stacks_cut_short(const struct profile_totals *totals)
{
        return totals->n_short_stacks > totals->n_stacks / 3;
}

struct profile_row {
        struct weight self;
        struct weight total;
        /* It stands for all that there was no room for, and has nothing below. */
        bool is_other;
        /* By process or stack. */
        int32_t pid;
        char process[TASK_NAME_BYTES];
        /* In the page's frame_numbers, outermost first. By symbol or object there is one. */
        size_t first_frame;
        size_t n_frames;
};

struct profile_rows {
        enum profile_kind by;
        struct names *names;
        struct profile_totals totals;
        /* On all pages. */
        size_t n_all_rows;
        struct profile_row *rows;
        size_t n_rows;
        /* Each is there once, however many rows have it. */
        struct frame *frames;
        size_t n_frames;
        uint32_t *frame_numbers;
        size_t n_frame_numbers;
};

static inline const struct frame *profile_row_frame(const struct profile_rows *page,
                                                    const struct profile_row *row, size_t index)
{
        return &page->frames[page->frame_numbers[row->first_frame + index]];
}

void profile_rows_clear(struct profile_rows *page);

struct profile;

/* NULL without memory. */
struct profile *profile_new(const struct profile_query *query, struct names *names);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

int profile_add_chunk(struct profile *profile, const struct dictionary *dictionary,
                      const struct chunk *chunk);
/* Before the dictionary is emptied. */
int profile_end_segment(struct profile *profile, const struct dictionary *dictionary);
/* After the last segment has ended. Equal samples always give the same order. */
int profile_sort(struct profile *profile);

size_t profile_memory_bytes(const struct profile *profile);
/* The page does not depend on the profile. Clear it after a failure, too. */
int profile_read(const struct profile *profile, struct profile_rows *page, size_t first_row,
                 size_t limit);
