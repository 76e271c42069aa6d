#include "daemon/machine/processor.h"

#include "daemon/machine/trial.h"

enum {
        /* A PMU that accepts a group this large does not check groups. */
        MAX_GROUP = 64,
        ARM_BRANCH_MISSES = 0x10,
};

/* What still fits into a full group has a counter of its own. */
static uint32_t trial_find_fixed(struct trial *trial, const struct pmu *pmu)
{
        static const struct {
                uint64_t config;
                uint32_t counter;
        } candidates[] = {
                { PERF_COUNT_HW_CPU_CYCLES, FIXED_CYCLES },
                { PERF_COUNT_HW_INSTRUCTIONS, FIXED_INSTRUCTIONS },
                { PERF_COUNT_HW_REF_CPU_CYCLES, FIXED_REF_CYCLES },
        };
        uint32_t found = 0;

        for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
                struct perf_event_attr attr = trial_hardware_attr(pmu, candidates[i].config);

                if (trial_add(trial, &attr) == 0)
                        found |= candidates[i].counter;
        }
        return found;
}

/* Fills a group with an event that any programmable counter takes, and no fixed one. */
static void counters_try(struct pmu *pmu, const struct machine *machine)
{
        struct perf_event_attr filler = trial_hardware_attr(pmu, PERF_COUNT_HW_BRANCH_MISSES);
        CLEANUP(trial_clear) struct trial trial = { 0 };

        /* Arm accepts a raw event even where the core does not implement it. */
        if (pmu->design == DESIGN_ARM) {
                filler.type = pmu->type;
                filler.config = ARM_BRANCH_MISSES;
        }

        int r = trial_begin(&trial, machine, pmu, &filler);
        if (r < 0)
                return;
        while (r == 0 && trial.n_fds < MAX_GROUP)
                r = trial_add(&trial, &filler);

        if (r == -EINVAL || r == -ENOSPC) {
                pmu->n_programmable = (unsigned)trial.n_fds;
                pmu->fixed_counters = trial_find_fixed(&trial, pmu);
        }
}

static void counters_from_cpuid(struct pmu *pmu, const struct processor *processor)
{
        static const uint32_t order[] = { FIXED_INSTRUCTIONS, FIXED_CYCLES, FIXED_REF_CYCLES };

        pmu->n_programmable = processor->n_programmable;
        for (size_t i = 0; i < MIN(processor->n_fixed, ARRAY_SIZE(order)); i++)
                pmu->fixed_counters |= order[i];
}

static bool takes_extended_type(const struct pmu *pmu, const struct machine *machine)
{
        struct perf_event_attr attr = trial_hardware_attr(pmu, PERF_COUNT_HW_CPU_CYCLES);
        struct place place;

        attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
        return trial_on_pmu(machine, pmu, &attr, &place) != -ENOENT;
}

/* A copy of sysfs may lack `events` altogether. Any recent big core has slots. */
static bool has_slots(const struct pmu *pmu, struct kernel *kernel)
{
        CLEANUP(listing_clear) struct listing aliases = { 0 };

        kernel_list(kernel, &aliases, SYSFS_PMUS "/%s/events", pmu->name);
        if (aliases.n_names == 0)
                return string_equal(pmu->name, "cpu") || string_equal(pmu->name, "cpu_core");
        return listing_find(&aliases, "slots");
}

void core_pmu_probe(struct pmu *pmu, const struct machine *machine,
                    const struct processor *processor)
{
        bool hybrid = machine->n_core_pmus > 1;

        pmu->extended_type = hybrid && takes_extended_type(pmu, machine);

        /* On a hybrid machine CPUID tells only what all types of core have in common. */
        if (!hybrid && processor->n_programmable > 0)
                counters_from_cpuid(pmu, processor);
        else
                counters_try(pmu, machine);

        switch (pmu->design) {
        case DESIGN_INTEL:
                if (has_slots(pmu, machine->kernel))
                        pmu->fixed_counters |= FIXED_SLOTS;
                pmu->programmable_bits = processor->programmable_bits;
                pmu->fixed_bits = processor->fixed_bits;
                break;
        case DESIGN_AMD:
                pmu->programmable_bits = 48;
                break;
        case DESIGN_ARM:
                pmu->fixed_counters |= FIXED_CYCLES;
                pmu->programmable_bits = 32;
                pmu->fixed_bits = 64;
                break;
        case DESIGN_OTHER:
                break;
        }
        pmu->n_fixed = (unsigned)__builtin_popcount(pmu->fixed_counters);
}
