#include <linux/hw_breakpoint.h>

#include "daemon/events/catalog.h"
#include "daemon/events/known.h"
#include "daemon/machine/cgroup.h"
#include "daemon/machine/trial.h"
#include "daemon/machine/vendor/libpfm.h"

enum {
        ANY_USER_ADDRESS = 0x10000,
        ANY_PERIOD = 1000000,
};

/* In user mode only, which needs the fewest rights. */
static bool works(const struct machine *machine, const struct pmu *pmu, struct perf_event_attr attr)
{
        struct place place;

        attr.exclude_kernel = 1;
        return pmu && trial_on_pmu(machine, pmu, &attr, &place) == 0;
}

static bool cgroups_work(struct kernel *kernel, const struct perf_event_attr *attr, int cpu)
{
        struct error ignored = { 0 };
        CLEANUP(close) int root = cgroup_open(kernel, "/", &ignored);
        if (root < 0)
                return false;

        struct place place = { .cpu = cpu, .tid = -1, .cgroup_fd = root };
        int fd = kernel->event_open(kernel, attr, place, -1);
        if (fd >= 0)
                kernel->event_close(kernel, fd);
        return fd >= 0;
}

static void targets_probe(struct features *features, const struct machine *machine)
{
        struct perf_event_attr attr = {
                .size = sizeof(attr),
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_PAGE_FAULTS,
                .disabled = 1,
                .exclude_kernel = 1,
        };
        const struct pmu *pmu = machine_find_pmu(machine, attr.type);
        struct place place;

        features->software = trial_on_pmu(machine, pmu, &attr, &place) == 0;
        features->cpus = features->software && place.cpu >= 0;
        features->cgroups = features->cpus && cgroups_work(machine->kernel, &attr, place.cpu);

        attr.exclude_kernel = 0;
        features->kernel_mode = trial_on_pmu(machine, pmu, &attr, &place) == 0;
}

static bool user_read_is_allowed(struct kernel *kernel, const struct pmu *pmu)
{
        uint64_t allowed = 0;

        if (pmu->design == DESIGN_ARM)
                kernel_read_number(kernel, &allowed, "/proc/sys/kernel/perf_user_access");
        /* Only root may read this switch, which is on unless somebody turned it off. */
        else if (kernel_read_number(kernel, &allowed, SYSFS_PMUS "/%s/rdpmc", pmu->name) == -EACCES)
                return true;
        return allowed > 0;
}

static int any_event(const char *name, const char *description, void *context)
{
        return 1;
}

static void hardware_probe(struct features *features, const struct machine *machine,
                           const struct pmu *pmu)
{
        struct perf_event_attr attr = trial_hardware_attr(pmu, PERF_COUNT_HW_CPU_CYCLES);

        features->hardware = works(machine, pmu, attr);
        if (!features->hardware)
                return;

        attr.sample_period = ANY_PERIOD;
        attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
        features->branches = works(machine, pmu, attr);
        features->user_read = user_read_is_allowed(machine->kernel, pmu);
        features->vendor_events = libpfm_walk(machine->libpfm, any_event, NULL) > 0 ||
                                  table_cache_knows(machine->tables, machine->cpuid);
}

/* Opening one would take 50 ms. Who can read their ids can open them. */
static bool tracepoints_work(const struct machine *machine)
{
        uint64_t id;

        return machine_find_pmu(machine, PERF_TYPE_TRACEPOINT) &&
               kernel_read_number(machine->kernel, &id,
                                  SYSFS_TRACEPOINTS "/sched/sched_switch/id") == 0;
}

void features_probe(struct features *ret, const struct machine *machine)
{
        const struct perf_event_attr breakpoint = {
                .type = PERF_TYPE_BREAKPOINT,
                .bp_type = HW_BREAKPOINT_W,
                .bp_addr = ANY_USER_ADDRESS,
                .bp_len = HW_BREAKPOINT_LEN_4,
        };

        *ret = (struct features){
                .breakpoints =
                        works(machine, machine_find_pmu(machine, breakpoint.type), breakpoint),
                .tracepoints = tracepoints_work(machine),
                .nmi_watchdog = machine_has_watchdog(machine),
                .paranoid = kernel_paranoid_level(machine->kernel),
        };
        kernel_read_number(machine->kernel, &ret->max_sample_rate_hz,
                           "/proc/sys/kernel/perf_event_max_sample_rate");
        targets_probe(ret, machine);
        if (machine->n_core_pmus > 0)
                hardware_probe(ret, machine, machine_core_pmu(machine));
}
