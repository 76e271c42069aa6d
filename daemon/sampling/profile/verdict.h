/* How far a profile can be trusted, and what to do where it falls short. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/sampling/profile/profile.h"

enum {
        VERDICT_MAX_SHORTFALLS = 24
};

/* The texts are for people. The kind and the cause are words of the protocol. */
struct shortfall {
        const char *kind;
        const char *cause;
        /* Of the event, of the samples or of the stacks. NAN if it is not known. */
        double share;
        char message[256];
        const char *remedy;
};

/* A share is NAN where it is not known, or there is nothing to take it of. */
struct verdict {
        /* Of the event's count, over the whole run. */
        double sampled_share;
        double named_share;
        double whole_stack_share;
        /* What short-lived tasks counted without a sample, if the rows' shares leave room for it.
         */
        uint64_t unsampled;
        /* Samples with a stack that reaches user code, and those that seem to lack frame pointers.
         */
        uint64_t n_stacks;
        uint64_t n_short_stacks;
        bool lacks_frame_pointers;
        struct shortfall shortfalls[VERDICT_MAX_SHORTFALLS];
        size_t n_shortfalls;
};

/* event is the one that the profile is of, or FILTER_ANY. */
void verdict_judge(struct verdict *ret, const struct profile_totals *totals,
                   const struct result *result, uint64_t event);
