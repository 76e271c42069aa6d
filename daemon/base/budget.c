#include "daemon/base/budget.h"

void budget_refund(struct budget *budget, const struct budget *until, size_t n)
{
        for (; budget != until; budget = budget->parent)
                atomic_fetch_sub(&budget->used, n);
}

int budget_draw(struct budget *first, size_t n, struct error *err)
{
        for (struct budget *budget = first; budget; budget = budget->parent) {
                size_t used = atomic_fetch_add(&budget->used, n) + n;
                size_t limit = budget->limit;
                if (limit == 0 || used <= limit)
                        continue;

                budget_refund(first, budget->parent, n);
                error_hint(err, "Each event takes one for each CPU or thread. Count fewer, stop "
                                "another session, or have the limit raised.");
                return error_set(err, ERROR_LIMIT,
                                 "the counters need more than the %zu descriptors that %s allows",
                                 limit, budget->setting);
        }
        return 0;
}
