#include "daemon/pmu/probe.h"

#include "daemon/pmu/generic.h"
#include "daemon/pmu/sysfs.h"

enum {
        /* A PMU that accepts a group this large does not check groups. */
        MAX_GROUP = 64,
        ARM_BRANCH_MISSES = 0x10,
        INTEL_SLOTS = 0x400,
};

static int probe_open(const struct machine *machine, const struct pmu *pmu,
                      const struct perf_event_attr *attr, struct place *ret_place)
{
        struct kernel *kernel = machine->kernel;
        struct perf_event_attr idle = *attr;
        struct cpuset cpus;

        *ret_place = (struct place){ .cpu = -1, .tid = -1, .cgroup_fd = -1 };
        int r = machine_pmu_cpus(machine, pmu, &cpus);
        if (r < 0)
                return r;

        /* arm64 leaves a disabled leader out of its check of a group, unless it awaits an exec. */
        idle.size = sizeof(idle);
        idle.disabled = 1;
        idle.enable_on_exec = 1;

        /* A CPU comes first because the first open on a task blocks for 10 ms. */
        ret_place->cpu = cpuset_next(&cpus, 0);
        if (ret_place->cpu < 0)
                return -ENODEV;
        r = kernel->event_open(kernel, &idle, *ret_place, -1);
        if ((r != -EACCES && r != -EPERM) || pmu->kind == PMU_UNCORE)
                return r;

        *ret_place = (struct place){ .cpu = -1, .tid = 0, .cgroup_fd = -1 };
        return kernel->event_open(kernel, &idle, *ret_place, -1);
}

int probe_event(const struct machine *machine, const struct pmu *pmu,
                const struct perf_event_attr *attr, struct place *ret_place)
{
        int fd = probe_open(machine, pmu, attr, ret_place);
        if (fd < 0)
                return fd;

        machine->kernel->event_close(machine->kernel, fd);
        return 0;
}

static int probe_encoding(const struct machine *machine, const struct encoding *encoding,
                          struct place *ret_place)
{
        struct perf_event_attr attr = encoding->attr;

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

struct trial {
        struct kernel *kernel;
        struct place place;
        int fds[MAX_GROUP + 3];
        size_t n_fds;
};

static int trial_add(struct trial *trial, const struct perf_event_attr *attr)
{
        int fd = trial->kernel->event_open(trial->kernel, attr, trial->place, trial->fds[0]);
        if (fd < 0)
                return fd;

        trial->fds[trial->n_fds++] = fd;
        return 0;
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
        struct trial trial = { .kernel = machine->kernel, .n_fds = 1 };
        int r = 0;

        /* Arm accepts a raw event even where the core does not implement it. */
        if (pmu->design == DESIGN_ARM) {
                filler.type = pmu->type;
                filler.config = ARM_BRANCH_MISSES;
        }

        trial.fds[0] = probe_open(machine, pmu, &filler, &trial.place);
        if (trial.fds[0] < 0)
                return;
        while (r == 0 && trial.n_fds < MAX_GROUP)
                r = trial_add(&trial, &filler);

        if (r == -EINVAL || r == -ENOSPC) {
                pmu->n_programmable = (unsigned)trial.n_fds;
                pmu->fixed_counters = trial_find_fixed(&trial, pmu);
        }
        while (trial.n_fds > 0)
                trial.kernel->event_close(trial.kernel, trial.fds[--trial.n_fds]);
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
