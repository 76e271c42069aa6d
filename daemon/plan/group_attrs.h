/* Each of a plan's groups exactly as it is opened. */
#pragma once

#include "daemon/plan/plan.h"

#define NO_EVENT SIZE_MAX
#define GROUP_READ_FORMAT                                                                          \
        (PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* An event that counts nothing, and that anybody may open. */
extern const struct perf_event_attr dummy_attr;

enum scope {
        /* All of the target: what the totals are made of. */
        SCOPE_TARGET,
        /* A process without its children, which tells their part. */
        SCOPE_PROCESS,
        /* One thread, for its own row. */
        SCOPE_THREAD,
};

struct member_attr {
        /* NO_EVENT, without an encoding, for a dummy. */
        size_t event;
        const struct encoding *encoding;
        struct perf_event_attr attr;
        bool shadow;
};

struct group_attrs {
        /* NULL for the clock: a dummy that is never rotated out, and times those that are. */
        const struct pmu *pmu;
        enum scope scope;
        unsigned turn;
        /* See plan_group_has_twin(). */
        bool is_twin;
        /* What its leader records, or NULL. */
        const struct event_request *sampling;
        /* A ring belongs to a CPU, so for a task such a group is opened once for each. Else -1. */
        int cpu;
        struct member_attr *members;
        size_t n_members;
        /* By stack_taker. NULL unless its leader is the event off-cpu. */
        struct stack_taker_attrs *stack_takers;
};

/* The events that take the stacks of waits: see wait_gate.h. */
enum stack_taker {
        TAKER_OF_ALL,
        TAKER_OF_SOME,
        N_STACK_TAKERS
};

struct stack_taker_attrs {
        struct group_attrs attrs;
        struct member_attr member;
};

/* Also sets the plan's fingerprint. A scope's clock comes first, and recorded groups last. */
int plan_make_attrs(struct plan *plan, const struct machine *machine, const struct config *config);
void group_attrs_free(struct group_attrs *attrs, size_t n_attrs);
