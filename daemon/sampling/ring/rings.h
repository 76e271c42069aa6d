/*
 * All the rings of one run, read as one stream in time order.
 *
 * Each CPU has two. Samples fill one, and wake the reader when it is half full. Forks, execs and
 * mappings go to the other, so that they are never lost to a flood of samples, nor counted among
 * the lost ones, and so that a program's file can be opened while it is still there.
 */
#pragma once

#include "daemon/count/group_set.h"
#include "daemon/priv/process.h"
#include "daemon/sampling/ring/record.h"

struct rings;

/* One open sampled event. The reader may use the last three as it likes. */
struct stream {
        uint64_t id;
        const struct group_attrs *attrs;
        int cpu;

        uint64_t throttled_ns;
        unsigned n_while_throttled;
        size_t last_span;
};

/* The source must outlive them. */
int rings_new(struct rings **ret, const struct counter_source *source, struct error *err);
/* Blocks. */
void rings_free(struct rings *rings);

/* These two block, and any thread may call them. */

/* Has a group's leader write to the ring of the place's CPU. */
int rings_attach(struct rings *rings, struct group *group, struct place place, struct error *err);
/* Begins to follow the mappings of a process and its offspring, or with NULL of all processes. */
int rings_follow(struct rings *rings, const struct process *process, struct error *err);

/* Ends the reader's wait, now and for good. Any thread may call it. */
void rings_interrupt(struct rings *rings);

/* The rest is for the reader's thread. */

/* Until there is something worth reading, at most until the deadline. False once interrupted. */
bool rings_wait(struct rings *rings, uint64_t deadline_ns);

/*
 * stream is NULL unless the record is a sampled event's. RING_LOST without one means that
 * something is missing of the forks, execs and mappings.
 */
typedef void rings_reader(void *context, const struct ring_record *record, struct stream *stream);

/* Gives the reader every record up to now, and returns that time. */
uint64_t rings_drain(struct rings *rings, rings_reader *reader, void *context);
/* Calls visit for each stream. */
void rings_visit(struct rings *rings, void (*visit)(void *context, struct stream *stream),
                 void *context);
/* Follows CPUs that have come online. Blocks. */
void rings_follow_hotplug(struct rings *rings);
