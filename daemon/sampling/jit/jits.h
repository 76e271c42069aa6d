/*
 * Names one recording's anonymous code from perf maps and jitdump files. An address is asked about
 * once, but its name may come later or change, so each is watched until its segment has ended.
 * It blocks, and one thread uses it.
 */
#pragma once

#include "daemon/sampling/symbols/namer.h"

/* The time from which a perf map's line holds is known about this well. */
#define JITS_POLL_NS (50 * NS_PER_MS)

struct jits;

/*
 * Files of processes that are gone are looked for in the root of pid. A frugal one polls only the
 * files that it has found, and looks for others with each batch of look-ups. NULL without memory.
 */
struct jits *jits_new(struct priv *priv, pid_t pid, bool is_frugal, namer_output *output,
                      void *context);
void jits_free(struct jits *jits);

/* The run's start, on the monotonic clock. Before any look-up. */
void jits_begin(struct jits *jits, uint64_t start_ns);

/* Whether it is a JIT's code or its jitdump. Any thread may ask. */
bool jits_care_about(const struct object *object);

/* These two pass over what is not theirs. */
void jits_notice(struct jits *jits, const struct mapped_object *mapped);
void jits_resolve(struct jits *jits, const struct name_lookup *lookups, size_t n_lookups);

/* Has the files read, before they change again or go. Call it every JITS_POLL_NS if it is wanted.
 */
void jits_poll(struct jits *jits);
bool jits_want_polling(const struct jits *jits);
