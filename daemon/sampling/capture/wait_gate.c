#include "daemon/sampling/capture/wait_gate.h"

/* A burst may spend the budget of this much time at once. */
#define BURST_NS (250 * NS_PER_MS)
/* After a busy spell, the demand must have been low for up to this long. */
#define MAX_DEMAND_NS NS_PER_S

static uint64_t charge(const struct wait_gate *gate, uint64_t debt_ns, uint64_t n, uint64_t now_ns)
{
        debt_ns += n * NS_PER_S / gate->hz;
        return debt_ns - MIN(debt_ns, now_ns - gate->adjusted_ns);
}

static enum stack_taker choose(const struct wait_gate *gate)
{
        if (gate->taker == TAKER_OF_ALL)
                return gate->demand_ns > BURST_NS ? TAKER_OF_SOME : TAKER_OF_ALL;
        if (gate->demand_ns == 0)
                return TAKER_OF_ALL;
        return gate->debt_ns > (gate->taker == TAKER_OF_SOME ? BURST_NS : BURST_NS / 2)
                       ? N_STACK_TAKERS
                       : TAKER_OF_SOME;
}

void wait_gate_adjust(struct wait_gate *gate, struct rings *rings, uint64_t now_ns, bool sets_all)
{
        enum stack_taker before = gate->taker;

        gate->demand_ns =
                MIN(charge(gate, gate->demand_ns, gate->n_switches, now_ns), MAX_DEMAND_NS);
        gate->debt_ns =
                before == TAKER_OF_ALL
                        ? 0
                        : MIN(charge(gate, gate->debt_ns, gate->n_stacks, now_ns), MAX_DEMAND_NS);
        gate->n_switches = gate->n_stacks = 0;
        gate->adjusted_ns = now_ns;
        gate->taker = choose(gate);
        if (gate->taker != before || sets_all)
                rings_choose_taker(rings, gate->taker);
}
