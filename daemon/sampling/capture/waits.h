/*
 * Divides each thread's life into running, blocked and preempted time, for the event off-cpu.
 *
 * The kernel records every switch, which gives exact times. Stacks cost far more, so only some
 * switches may have one (wait_gate.h). The time of a short wait without a stack goes to a pool, and
 * is spread over the thread's like waits that have one, in proportion to their lengths. Time on a
 * CPU goes to the thread's next sample of the clock. So a thread's samples add up to its life.
 */
#pragma once

#include "daemon/sampling/capture/stacks.h"
#include "daemon/sampling/unwind/unwinder.h"

/* Takes a sample that has all but its time, sampler, task and node. It may fill in the origin's
 * cgroup. */
typedef void waits_writer(void *context, struct sample *sample, struct sample_origin *origin,
                          const struct ring_frame *frames, size_t n_frames);

struct waits;

/* For the streams of attrs->sampling. It looks for the target's threads, and blocks. May be NULL.
 */
struct waits *waits_new(struct rings *rings, const struct event_request *request, uint64_t start_ns,
                        waits_writer *write, void *context);
void waits_free(struct waits *waits);

/* These three take records in time order. */

/* One of the off-cpu event, or of the side band before the spaces have it. */
void waits_take_record(struct waits *waits, const struct ring_record *record,
                       const struct stream *stream);
/* The stack with which a thread is about to leave its CPU. */
void waits_take_stack(struct waits *waits, const struct ring_record *record, uint64_t cgroup,
                      const struct stack *stack, enum stack_end end);
/* For a sample of the clock: how long its thread has run since the last. */
uint64_t waits_take_running(struct waits *waits, const struct ring_record *record);

/* Writes the time that has been held for long, or at the end all of it. It may read /proc. */
void waits_flush(struct waits *waits, uint64_t now_ns, bool is_end);
