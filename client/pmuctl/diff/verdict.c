#include "client/pmuctl/diff/comparison.h"

/* A machine's speed decides how much happens in a given time, and what else runs on it. */
static bool side_has_fixed_work(const struct diff_side *side)
{
        const struct rpc_config *config = field(side, config);
        const struct rpc_target *target = field(config, target);

        return (field_flag(target, on_exec) || field_flag(target, self)) &&
               !field(config, duration_ms);
}

/* Whether it counts what a program does, rather than how the machine coped with it. */
static bool counts_work(const char *name)
{
        static const char *const names[] = {
                "instructions", "branches", "branch-instructions",
                "page-faults",  "faults",   "minor-faults",
                "calls",        "units",    "syscalls",
                "raw_syscalls", "mem",
        };
        size_t size = strcspn(name, ":/");

        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
                if (strlen(names[i]) == size && strncmp(name, names[i], size) == 0)
                        return true;
        return false;
}

const char *verdict_of_means(const struct comparison *comparison, const struct diff_row *row,
                             bool alternate)
{
        double change = field_real(row, change), margin = field_real(row, margin);

        if (isnan(change))
                return "unknown";
        if (change == 0)
                return "same";
        if (isnan(margin))
                return "untested";
        if (fabs(change) <= margin)
                return "noise";

        /* Even work can drift, by about as much as runs differ, and more runs do not help there. */
        double drift = fmax(field_real(field(row, a), stddev), field_real(field(row, b), stddev));
        bool is_beyond_drift =
                counts_work(field_text(row, name)) && side_has_fixed_work(field(comparison, a)) &&
                side_has_fixed_work(field(comparison, b)) && fabs(change) > margin + drift;

        if (!alternate && !is_beyond_drift)
                return "unconfirmed";
        return change > 0 ? "higher" : "lower";
}

const char *verdict_of_pairs(struct estimate estimate)
{
        if (isnan(estimate.median))
                return "unknown";
        if (isnan(estimate.low))
                return "untested";
        if (estimate.low == 0 && estimate.high == 0)
                return "same";
        if (estimate.low > 0)
                return "higher";
        return estimate.high < 0 ? "lower" : "noise";
}
