/* The descriptors that the daemon handed to one thread, read as the kernel's totals by event. */
#pragma once

#include <stdatomic.h>

#include "client/lib/self/count.h"
#include "client/lib/self/page.h"
#include "proto/limits.h"

/* The overflows of a counter that has a period. */
struct overflow {
        uint64_t period;
        uint32_t every;
        /* The notifications that it was armed for, or 0, and the ring's head at that time. */
        uint32_t limit;
        uint64_t armed_head;
        bool is_breakpoint;
};

struct counter {
        int fd;
        size_t event;
        /* On a hybrid machine, an earlier counter has the same event. */
        bool adds;
        /* NULL if it could not be mapped, or there is no use in that. A period adds a ring. */
        counter_page *mapping;
        size_t mapped_bytes;
        /* The mapping, if the thread may read the counter through it. */
        counter_page *page;
        struct overflow overflow;
        /* While its group is parked. */
        uint64_t parked_raw;
};

struct group {
        struct counter *members;
        size_t n_members;
        /* 0: it always counts. */
        unsigned turn;
        /* The enabled times of these groups, one for each turn, add up to the thread's time. */
        bool times_turn;
        /* It waits for its turn, with these times. */
        volatile bool parked;
        uint64_t parked_enabled_ns;
        uint64_t parked_running_ns;
};

struct event {
        /* NULL if it is unsupported, or has more than one. */
        struct counter *counter;
        /* The one with a period, or NULL. Unless it is a breakpoint, it is not the one that is
         * read. */
        struct counter *notifier;
        unsigned turn;
        struct sharing sharing;
        /* An enum pmud_quality: the best that its counts can be. */
        _Atomic uint32_t best;
};

struct counters {
        size_t n_events;
        struct event *events;
        /* The daemon clears it before it turns the counters off. */
        const _Atomic uint32_t *beacon;
        struct group *groups;
        size_t n_groups;
        struct counter *all;
        size_t n_all;
        /* A snapshot is each group's record in turn. */
        size_t snapshot_words;
        unsigned n_turns;
        unsigned turn;
        uint64_t slice_ns;
};

/* What a read with PERF_FORMAT_GROUP gives. */
struct group_record {
        /* The number of members from the kernel, or one of the sources below. */
        uint64_t source;
        uint64_t enabled_ns;
        uint64_t running_ns;
        uint64_t raws[];
};

#define SOURCE_DIRECT 0
#define SOURCE_NONE UINT64_MAX
#define RECORD_WORDS(n_members) (sizeof(struct group_record) / sizeof(uint64_t) + (n_members))

union record_room {
        struct group_record record;
        uint64_t words[RECORD_WORDS(LIMIT_HANDED_COUNTERS)];
};

/* Takes the descriptors of a reply to session.descriptors. Clear the counters even if it fails. */
int counters_init(struct counters *counters, struct pmud_message *reply, struct pmud_error **error);
/* A forked child lacks the pages, and must leave its parent's notifications on. */
void counters_clear(struct counters *counters, bool forked);

/* Ask after reading, not before. */
ALWAYS_INLINE bool counters_have_ended(const struct counters *counters)
{
        return atomic_load_explicit(counters->beacon, memory_order_relaxed) == 0;
}

/*
 * Does as little as it can, since the counters see it. `own` says that the caller is the counted
 * thread.
 */
void counters_snap(const struct counters *counters, bool own, uint64_t *snapshot);
/*
 * Fills totals, by event. Gives the time for which there has been a turn: a rotated event's own
 * enabled time is only that of its turns.
 */
uint64_t counters_sum(const struct counters *counters, const uint64_t *snapshot,
                      struct pmud_count *totals);
/* Both of the above. */
uint64_t counters_read(const struct counters *counters, bool own, struct pmud_count *totals);
/* Reads no more groups than it must. */
struct pmud_count counters_read_event(const struct counters *counters, bool own, size_t event);

/* Turns a group on, unless the run has ended, and adds to the overflows that it stops after. */
void counters_enable(const struct counters *counters, const struct counter *leader,
                     long n_overflows);
/* On the counted thread. */
void counters_set_turn(struct counters *counters, unsigned turn);
