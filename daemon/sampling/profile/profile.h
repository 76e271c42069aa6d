/* Sums samples by the keys of keys.h, in bounded memory. */
#pragma once

#include "daemon/sampling/format/texts.h"
#include "daemon/sampling/profile/filter.h"
#include "daemon/sampling/profile/keys.h"

enum {
        /* By stack, every distinct beginning of a stack counts. */
        PROFILE_MAX_ROWS = 409600,
        PROFILE_MAX_FRAMES = 1 << 18,
        PROFILE_MAX_TEXT_BYTES = 32 << 20,
        /* They keep the time that the event loop spends on writing a page short. */
        PROFILE_PAGE_MAX_ROWS = 5000,
        PROFILE_PAGE_MAX_BYTES = 1 << 20,
        PROFILE_MAX_LACKING = 20,
        /* Of one stack. Beyond them, its frames go without the functions that are inlined. */
        PROFILE_MAX_INLINED = 1024,
};

enum profile_order {
        PROFILE_SELF_FIRST,
        PROFILE_TOTAL_FIRST
};

extern const char *const profile_order_names[PROFILE_TOTAL_FIRST + 1];

struct profile_query {
        struct sample_filter filter;
        enum profile_kind by;
        /* A bit for each owner_key. By stack, none is KEY_COMMAND. */
        unsigned owner_keys;
        enum profile_order order;
        /* Keeps the places within a function apart. */
        bool addresses;
        /* Inlined functions are frames. */
        bool inlines;
        /* Unless it is empty, only the stacks through this function count. */
        char symbol[SYMBOL_MAX_NAME_BYTES + 1];
};

static inline bool profile_wants_lines(const struct profile_query *query)
{
        return query->by == PROFILE_BY_LINE || query->inlines;
}

struct weight {
        uint64_t samples;
        uint64_t period;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
        sum->samples += more.samples;
        sum->period = add_saturating(sum->period, more.period);
}

/* The parts of a period that threads waited for. */
struct waited {
        uint64_t blocked_ns;
        uint64_t preempted_ns;
};

static inline void waited_add(struct waited *sum, uint64_t state, uint64_t ns)
{
        if (state == THREAD_BLOCKED)
                sum->blocked_ns = add_saturating(sum->blocked_ns, ns);
        else if (state == THREAD_PREEMPTED)
                sum->preempted_ns = add_saturating(sum->preempted_ns, ns);
}

/* Whether the code that a sample fell in has a name, or else what kind of code it is. */
enum naming {
        NAMED,
        UNNAMED_UNMAPPED,
        UNNAMED_JIT,
        UNNAMED_KERNEL,
        UNNAMED_FILE,
        N_NAMINGS
};

/* Of the samples that pass the filter. */
struct profile_totals {
        struct weight events[LIMIT_EVENTS];
        struct weight all;
        /* Their periods then have different units, so rows are ranked by samples. */
        bool has_several_events;
        /* Their periods are their threads' time: they are waits, or the filter is of wall time. */
        bool is_thread_time;
        bool is_wall;
        /* The filter leaves out part of the run's time. */
        bool is_span;
        struct waited waited;
        /* The part of that which is of waits without a stack of their own. */
        uint64_t spread_ns;
        /* In ns squared. A row with the share p of the time has about p(1 - p) of this. */
        double spread_variance;
        /* Of those with a PC. */
        struct weight namings[N_NAMINGS];
        /* Of those whose stack reaches user code. STACK_END_UNSTATED: it seems to end too soon. */
        struct weight stack_ends[N_STACK_ENDS];
        /* For want of room: those without a row, and those in a stack that lacks some frames. */
        struct weight omitted;
        struct weight folded;
        /* Those whose stack lacks some of its inlined functions. */
        struct weight inlines_cut;
        /* Even rows that only callers would have. */
        bool has_omitted_rows;
};

/* What shares are taken from, and rows ranked by. */
static inline uint64_t profile_measure(const struct profile_totals *totals, struct weight weight)
{
        return totals->has_several_events ? weight.samples : weight.period;
}

struct profile_row {
        struct weight self;
        struct weight total;
        /* These two are 0 by stack, where the last frame tells. */
        struct waited self_waited;
        struct waited total_waited;
        /* It stands for all that there was no room for. */
        bool is_other;
        struct row_owner owner;
        /* In the page's frame_numbers, outermost first. Unless by stack, there is at most one. */
        size_t first_frame;
        size_t n_frames;
};

/* A file in which samples fell that have no name, or no line where lines are wanted. */
struct lacking_object {
        const char *path;
        /* May be NULL. */
        const char *build_id;
        struct weight unnamed;
        struct weight unlined;
        bool has_lines_cut;
};

struct profile_rows {
        enum profile_kind by;
        unsigned owner_keys;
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
        /* The heaviest first. */
        struct lacking_object lacking[PROFILE_MAX_LACKING];
        size_t n_lacking;
        size_t n_all_lacking;
        struct texts texts;
};

static inline const struct frame *profile_row_frame(const struct profile_rows *page,
                                                    const struct profile_row *row, size_t index)
{
        return &page->frames[page->frame_numbers[row->first_frame + index]];
}

void profile_rows_clear(struct profile_rows *page);

struct profile;

/* max_rows is from 8,192 to PROFILE_MAX_ROWS. NULL without memory. */
struct profile *profile_new(const struct profile_query *query, uint32_t max_rows);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

int profile_add_chunk(struct profile *profile, const struct segment_view *segment,
                      const struct chunk *chunk);
/* Before the segment's dictionary or names change. */
int profile_end_segment(struct profile *profile, const struct segment_view *segment);
/*
 * After the last segment has ended. Equal samples always give the same order. -EAGAIN, at most
 * once: it had to drop rows, and wants all the samples again to make the others exact.
 */
int profile_finish(struct profile *profile);

size_t profile_memory_bytes(const struct profile *profile);
/* The page does not depend on the profile. Clear it after a failure, too. */
int profile_read(const struct profile *profile, struct profile_rows *page, size_t first_row,
                 size_t limit);
