/* Shares out the change of an event's rate among cgroups, processes and functions, by its samples.
 */
#pragma once

#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/format/texts.h"
#include "daemon/spikes/rates.h"
#include "proto/limits.h"

enum cause_kind {
        CAUSE_CGROUP,
        CAUSE_PROCESS,
        CAUSE_FUNCTION,
        N_CAUSE_KINDS
};

/* The texts that do not apply or are not known are NULL. It has no padding. */
struct cause_key {
        uint32_t event;
        uint32_t kind;
        const char *cgroup;
        /* Processes go by name, as a spike is often made of many short ones. */
        const char *process;
        /* The innermost one outside the kernel, if there is one. */
        const char *function;
        const char *object;
        /* For a function of a library: the nearest one of another file that led there. */
        const char *caller;
};

struct cause {
        struct cause_key key;
        double periods[N_SIDES];
        uint64_t n_samples[N_SIDES];
        /* -1 if there were several. */
        int32_t pid;
        /* Set by causes_rank(): estimates, and its part of the event's change. */
        double rates[N_SIDES];
        double share;
};

struct sampled_total {
        double periods[N_SIDES];
        uint64_t n_samples[N_SIDES];
};

struct causes {
        struct table all;
        struct texts texts;
        /* Some found no room, and count only in the totals. */
        bool has_omitted;
        struct sampled_total totals[LIMIT_EVENTS];
};

void causes_init(struct causes *causes);
void causes_clear(struct causes *causes);

int causes_add(struct causes *causes, enum side side, const struct segment_view *segment,
               const struct sample *sample);

/*
 * Copies those that did most for the event's movement, largest first, and gives their number. The
 * samples give only shares of its rates, which were counted.
 */
size_t causes_rank(const struct causes *causes, size_t event, enum cause_kind kind,
                   const struct movement *movement, struct cause *ret, size_t capacity);
