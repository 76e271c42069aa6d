/*
 * Regions, and the lists that hold them. The daemon keeps totals by tid and name, so a list
 * belongs to a tid and outlives its thread: a later thread with that tid adds to it.
 *
 * Only the thread writes a region's totals, under a sequence lock, and any thread may flush them.
 */
#pragma once

#include "client/lib/self/self.h"

/* Of the calls in which the event ran. */
struct region_event {
        _Atomic uint64_t raw;
        _Atomic uint64_t enabled_ns;
        _Atomic uint64_t running_ns;
        _Atomic uint64_t calls;
        _Atomic uint64_t units;
        /* The worst enum pmud_quality of those calls, and partial for any after a gap. */
        _Atomic uint64_t quality;
};

struct pmud_region {
        /* NULL while the list has no thread. */
        struct pmud_thread *thread;
        struct pmud_region *_Atomic next;
        char *name;

        /* Recursive calls add their calls and units to the outermost one. */
        size_t depth;
        uint64_t open_calls;
        uint64_t open_units;
        uint64_t *first_snapshot;

        /* Odd while the totals change. */
        _Atomic uint64_t sequence;
        /* Under the connection's lock: the sequence that the daemon has, and that is on its way. */
        uint64_t stored_sequence;
        uint64_t sent_sequence;
        _Atomic uint64_t calls;
        _Atomic uint64_t units;
        struct region_event events[];
};

struct region_list {
        struct region_list *next;
        pid_t tid;
        /* Under the connection's lock: the thread's name when it was last seen. */
        char thread_name[16];
        struct pmud_region *_Atomic regions;
};

/* Its thread is going. Calls that are still open are dropped. */
void region_list_leave(struct region_list *list);
void region_lists_free(struct region_list *first);

/* Stores the regions that have changed. */
int region_list_flush(struct region_list *list, struct exchange *exchange,
                      struct pmud_error **error);
int region_lists_flush(struct region_list *first, struct exchange *exchange,
                       struct pmud_error **error);
