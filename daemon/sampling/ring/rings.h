/*
 * The rings of several CPUs, read as one stream in time order.
 *
 * Each CPU has two. Samples fill one, and wake the reader when it is half full. Forks, execs
 * and mappings, which perf calls the side band, go to the other. So they are never lost to a flood
 * of samples, nor counted among the lost ones, and a program's file can be opened while it is
 * still there. For the same reason, context switches have a third, and the stacks of waits may
 * have a fourth.
 */
#pragma once

#include "daemon/base/budget.h"
#include "daemon/machine/machine.h"
#include "daemon/priv/process.h"
#include "daemon/sampling/ring/record.h"

struct group_attrs;
struct ring;
struct rings;

enum {
        RINGS_PER_CPU = 4
};

/* One open sampled event. All after its place is for the reader. */
struct stream {
        uint64_t id;
        int cpu;
        const struct group_attrs *attrs;
        /* For rings_choose_taker(). The descriptor is 0 for any other event. */
        int taker_fd;
        unsigned taker;
        bool is_on;
        /* The number of the ring that it writes to. */
        unsigned ring;
        struct place place;
        uint64_t throttled_ns;
        unsigned n_while_throttled;
        size_t last_span;
};

/* What it points to must outlive the rings. */
struct rings_setup {
        const struct machine *machine;
        struct budget *budget;
        /* For each CPU, as powers of two. Where memory is short, an eighth will do. */
        size_t side_band_bytes;
        size_t sample_bytes;
        /* No less than sample_bytes will do. */
        bool is_fixed;
        /* Where samples may carry stacks: the attributes of the event that writes a stream. */
        const struct perf_event_attr *(*attr_of)(const struct stream *stream);
        size_t switch_bytes;
        /* With 0, the takers of stacks write among the samples. */
        size_t wait_bytes;
        /* The CPUs' side band tells of new cgroups too. */
        bool follows_cgroups;
};

int rings_create(struct rings **ret, const struct rings_setup *setup, struct error *err);
/* Blocks. */
void rings_free(struct rings *rings);
DEFINE_CLEANUP(struct rings, rings_free)

/* These six block, and any thread may call them. */

/* Has the caller's sampled event write to the ring of the place's CPU. */
int rings_attach(struct rings *rings, int fd, const struct group_attrs *attrs, struct place place,
                 struct error *err);
/* The same for one that it opens, and that the rings then own. */
int rings_open_sampled(struct rings *rings, const struct perf_event_attr *attr,
                       const struct group_attrs *attrs, struct place place, struct error *err);
/* Has an event that records context switches write to the ring for those. */
int rings_attach_switches(struct rings *rings, int fd, const struct group_attrs *attrs,
                          struct place place, struct error *err);
/* Opens a sampled event that is on only while its number is the chosen one. */
int rings_open_taker(struct rings *rings, const struct perf_event_attr *attr,
                     const struct group_attrs *attrs, struct place place, unsigned taker,
                     struct error *err);
/* Opens a side-band event, unless its CPU or its thread has gone. */
int rings_follow_place(struct rings *rings, const struct perf_event_attr *attr, struct place place,
                       struct error *err);
/* Opens those for a process and its offspring, or with NULL for all processes. */
int rings_follow(struct rings *rings, const struct process *process, struct error *err);

/* Before rings_follow(): has the side band wake the reader only when it is a quarter full. */
void rings_batch_side_band(struct rings *rings);

/* Ends the reader's wait, now and for good. Any thread may call it. */
void rings_interrupt(struct rings *rings);

/* The rest is for the reader's thread. */

/* Until there is something worth reading, at most until the deadline. False once interrupted. */
bool rings_wait(struct rings *rings, uint64_t deadline_ns);
/* The same, but it waits on while no ring is a quarter full, for fewer and larger drains. */
bool rings_wait_long(struct rings *rings, uint64_t deadline_ns);
/* For a reader with an event loop: readable when there is, until epoll_wait() has said why. */
int rings_epoll_fd(const struct rings *rings);

/*
 * stream is NULL unless the record is a sampled event's. RING_LOST without one means that
 * something is missing of the forks, execs and mappings.
 */
typedef void rings_reader(void *context, const struct ring_record *record, struct stream *stream);
/* Gives the reader every record up to now, and returns that time. It makes no system call. */
uint64_t rings_drain(struct rings *rings, rings_reader *reader, void *context);

/* These two are for while a sample with a stack is being delivered from this ring. */

struct stack_sample {
        const struct ring *ring;
        pid_t pid;
        pid_t tid;
        uint64_t time_ns;
        struct stack_place place;
        uint64_t stack_pointer;
};

/* Gives that sample, and those with registers that follow it in its ring. */
size_t rings_list_stacks(struct rings *rings, unsigned number, struct stack_sample *ret,
                         size_t capacity);
/* Whether some ring is about to lose records, other than the stacks of waits. */
bool rings_are_crowded(const struct rings *rings);

/* Calls visit for each stream. */
void rings_visit(struct rings *rings, void (*visit)(void *context, struct stream *stream),
                 void *context);
/* Turns the other takers off, and then those with this number on. Blocks. */
void rings_choose_taker(struct rings *rings, unsigned taker);
/* Follows CPUs that have come online. Blocks. */
void rings_follow_hotplug(struct rings *rings);
