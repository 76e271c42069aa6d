/*
 * Has pmud-unwind find the callers of samples that carry a copy of their stack. A thread of its own
 * does all that can block. The rings' reader waits for it only while they have room, so a slow or
 * dead unwinder costs callers, and never a sample.
 */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/ring/rings.h"
#include "daemon/sampling/symbols/holds.h"
#include "daemon/sampling/symbols/spaces.h"

struct worker;
struct unwinder;

/*
 * The worker is for it alone, and must outlive it. Files of processes that are gone are looked for
 * in the root of pid. Blocks. NULL without memory or descriptors.
 */
struct unwinder *unwinder_new(struct worker *worker, struct priv *priv, struct rings *rings,
                              pid_t pid);
/* Blocks. */
void unwinder_free(struct unwinder *unwinder);

/* Before sampling starts: the process is likely to be among the first that are sampled. */
void unwinder_expect(struct unwinder *unwinder, const struct space *space);
/* Waits briefly for the child to start and get those files, for which rings leave no time. */
void unwinder_settle(struct unwinder *unwinder);

/* The rest is for the rings' reader. */

/* An object has just been mapped, and may soon be needed. */
void unwinder_notice(struct unwinder *unwinder, const struct mapped_object *mapped);

/* A sample's frames, innermost first. */
struct stack {
        struct ring_frame frames[STACK_MAX_FRAMES];
        size_t n_frames;
};

/*
 * Adds the callers of the sample that is being delivered, and says how its stack ends. The space is
 * its process's, or NULL.
 */
enum stack_end unwinder_add_callers(struct unwinder *unwinder, struct spaces *spaces,
                                    const struct space *space, unsigned ring,
                                    const struct ring_record *record, struct stack *stack);
