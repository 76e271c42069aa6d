#include "daemon/events/probe.h"

#include "daemon/events/encoding.h"
#include "daemon/events/generic.h"
#include "daemon/events/trial.h"
#include "daemon/machine/sysfs.h"

enum {
        /* A PMU that accepts a group this large does not check groups. */
        MAX_GROUP = 64,
        ARM_BRANCH_MISSES = 0x10,
};

/* Begins a trial with attr, on the first of the PMU's CPUs or else on this task. */
static int probe_begin(struct trial *trial, const struct machine *machine, const struct pmu *pmu,
                       const struct perf_event_attr *attr)
{
        struct cpuset cpus;

        *trial = (struct trial){ .kernel = machine->kernel, .place = { -1, -1, -1 } };
        int r = machine_pmu_cpus(machine, pmu, &cpus);
        if (r < 0)
                return r;

        /* A CPU comes first because the first open on a task blocks for 10 ms. */
        trial->place.cpu = cpuset_next(&cpus, 0);
        if (trial->place.cpu < 0)
                return -ENODEV;
        r = trial_add(trial, attr);
        if ((r != -EACCES && r != -EPERM) || pmu->kind == PMU_UNCORE)
                return r;

        trial->place = (struct place){ .cpu = -1, .tid = 0, .cgroup_fd = -1 };
        return trial_add(trial, attr);
}

int probe_event(const struct machine *machine, const struct pmu *pmu,
                const struct perf_event_attr *attr, struct place *ret_place)
{
        CLEANUP(trial_clear) struct trial trial = { 0 };

        int r = probe_begin(&trial, machine, pmu, attr);
        *ret_place = trial.place;
        return r;
}

static int probe_encoding(const struct machine *machine, const struct encoding *encoding,
                          struct place *ret_place)
{
        struct perf_event_attr attr = encoding->attr;

        /* Each takes 50 ms to close, and the kernel lists only those that it has. */
        if (attr.type == PERF_TYPE_TRACEPOINT)
                return 0;

        /* A top-down event opens only behind slots, and works wherever that does. */
        if (encoding->fixed_counter >= FIXED_TOPDOWN)
                attr.config = INTEL_SLOTS;
        return probe_event(machine, encoding->pmu, &attr, ret_place);
}

int probe_pmu_event(const struct machine *machine, const struct pmu_event *event, struct error *err)
{
        struct place place = { .cpu = -1, .tid = -1, .cgroup_fd = -1 };
        bool works = false;

        if (event->unsupported)
                return error_set(err, ERROR_UNSUPPORTED, "%s", event->unsupported);

        for (size_t i = 0; i < event->n_encodings; i++) {
                const struct encoding *encoding = &event->encodings[i];

                if (works && encoding->pmu->kind != PMU_CORE)
                        break;

                int r = probe_encoding(machine, encoding, &place);
                bool has_no_cpu = r == -ENODEV && place.cpu < 0 && place.tid < 0;
                if (r < 0 && !has_no_cpu)
                        return event_explain_failure(machine, event, encoding, place, r, err);
                works |= r == 0;
        }
        if (!works)
                return event_explain_failure(machine, event, event->encodings, place, -ENODEV, err);
        return 0;
}

/* In user mode only, which needs the fewest rights. */
static struct perf_event_attr hardware_attr(const struct pmu *pmu, uint64_t config)
{
        return (struct perf_event_attr){
                .size = sizeof(struct perf_event_attr),
                .type = PERF_TYPE_HARDWARE,
                .config = generic_config_for(pmu, config),
                .exclude_kernel = 1,
        };
}

static bool group_fits_pmu(const struct machine *machine, const struct pmu_event *const *events,
                           size_t n_events, size_t encoding)
{
        const struct pmu *pmu = events[0]->encodings[encoding].pmu;
        CLEANUP(trial_clear) struct trial trial = { 0 };

        /* A PMU that cannot be tried, as one without a CPU online, holds nothing up. */
        if (probe_begin(&trial, machine, pmu, &events[0]->encodings[encoding].attr) < 0)
                return true;
        for (size_t i = 1; i < n_events; i++)
                if (trial_add(&trial, &events[i]->encodings[encoding].attr) < 0)
                        return false;

        return pmu->kind != PMU_CORE || !machine_has_watchdog(machine) ||
               trial_add_watchdog(&trial, pmu) == 0;
}

bool probe_group_fits(const struct machine *machine, const struct pmu_event *const *events,
                      size_t n_events)
{
        /* The boxes of one uncore unit are all alike. */
        size_t n_pmus = events[0]->encodings[0].pmu->kind == PMU_CORE ? events[0]->n_encodings : 1;

        for (size_t i = 0; i < n_pmus; i++)
                if (!group_fits_pmu(machine, events, n_events, i))
                        return false;
        return true;
}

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
                struct perf_event_attr attr = hardware_attr(pmu, candidates[i].config);

                if (trial_add(trial, &attr) == 0)
                        found |= candidates[i].counter;
        }
        return found;
}

/* Fills a group with an event that any programmable counter takes, and no fixed one. */
static void counters_try(struct pmu *pmu, const struct machine *machine)
{
        struct perf_event_attr filler = hardware_attr(pmu, PERF_COUNT_HW_BRANCH_MISSES);
        CLEANUP(trial_clear) struct trial trial = { 0 };

        /* Arm accepts a raw event even where the core does not implement it. */
        if (pmu->design == DESIGN_ARM) {
                filler.type = pmu->type;
                filler.config = ARM_BRANCH_MISSES;
        }

        int r = probe_begin(&trial, machine, pmu, &filler);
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
        struct perf_event_attr attr = hardware_attr(pmu, PERF_COUNT_HW_CPU_CYCLES);
        struct place place;

        attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
        return probe_event(machine, pmu, &attr, &place) != -ENOENT;
}

static bool has_slots(const struct pmu *pmu, struct kernel *kernel)
{
        CLEANUP(free) char *terms = NULL;

        return kernel_read_text(kernel, &terms, SYSFS_PMUS "/%s/events/slots", pmu->name) == 0;
}

void probe_core_pmu(struct pmu *pmu, const struct machine *machine,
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
