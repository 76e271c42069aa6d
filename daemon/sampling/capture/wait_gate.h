/*
 * Keeps the stacks of waits within a budget, by choosing which event takes them.
 *
 * While threads switch seldom, every switch has a stack. Beyond the budget, an event with a
 * frequency takes over, which the kernel adapts for each thread: a calm one keeps its stacks beside
 * a busy one. If many threads together still exceed the budget, that event rests in between.
 *
 * A frequency alone would not do, since the kernel is slow to shorten a period again. Nor are both
 * ever on: the kernel prepares one sample for all software events of a kind.
 */
#pragma once

#include "daemon/plan/group_attrs.h"
#include "daemon/sampling/ring/rings.h"

/* Starts zeroed, but for hz. */
struct wait_gate {
        uint64_t hz;
        /* N_STACK_TAKERS while it rests. */
        enum stack_taker taker;
        /* The part of the budget that has been spent, as the time that it takes to come back. */
        uint64_t debt_ns;
        uint64_t adjusted_ns;
        /* Since the last adjustment. */
        uint64_t n_switches;
        uint64_t n_stacks;
        /* The same for switches, as if each had a stack. */
        uint64_t demand_ns;
};

/* Is given each record of the off-cpu event. */
static inline void wait_gate_count(struct wait_gate *gate, const struct ring_record *record)
{
        gate->n_switches += record->kind == RING_SWITCH_IN;
        gate->n_stacks += record->kind == RING_SAMPLE;
}

/* After a drain. With sets_all it also sets the events that were opened since. Blocks. */
void wait_gate_adjust(struct wait_gate *gate, struct rings *rings, uint64_t now_ns, bool sets_all);
