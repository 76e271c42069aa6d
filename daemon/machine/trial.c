#include "daemon/machine/trial.h"

enum {
        /* Any PMU takes it. AMD's IBS wants a multiple of 16. */
        ANY_PERIOD = 1 << 24,
};

static int trial_open(struct trial *trial, struct perf_event_attr *attr)
{
        struct kernel *kernel = trial->kernel;
        int leader = trial->n_fds > 0 ? trial->fds[0] : -1;

        trial->excludes_guest = false;
        int fd = kernel->event_open(kernel, attr, trial->place, leader);
        if ((fd != -EOPNOTSUPP && fd != -EBUSY) || attr->exclude_guest || attr->exclude_host)
                return fd;

        attr->exclude_guest = 1;
        int second = kernel->event_open(kernel, attr, trial->place, leader);
        trial->excludes_guest = second >= 0;
        return second >= 0 ? second : fd;
}

int trial_add(struct trial *trial, const struct perf_event_attr *attr)
{
        struct perf_event_attr idle = *attr;
        bool leads = trial->n_fds == 0;

        idle.size = sizeof(idle);
        idle.disabled = leads;
        idle.enable_on_exec = leads;
        idle.pinned = 0;
        if (idle.precise_ip > 0 && idle.sample_period == 0)
                idle.sample_period = ANY_PERIOD;

        int fd = trial_open(trial, &idle);
        if (fd < 0)
                return fd;

        int *slot = ARRAY_APPEND(trial->fds, trial->n_fds);
        if (!slot) {
                trial->kernel->event_close(trial->kernel, fd);
                return -ENOMEM;
        }
        *slot = fd;
        return 0;
}

struct perf_event_attr trial_hardware_attr(const struct pmu *pmu, uint64_t config)
{
        return (struct perf_event_attr){
                .type = PERF_TYPE_HARDWARE,
                .config = pmu_generic_config(pmu, config),
                .exclude_kernel = 1,
        };
}

int trial_add_watchdog(struct trial *trial, const struct pmu *pmu)
{
        struct perf_event_attr cycles = trial_hardware_attr(pmu, PERF_COUNT_HW_CPU_CYCLES);

        return trial_add(trial, &cycles);
}

void trial_clear(struct trial *trial)
{
        /* The leader goes last: without it the others would begin to count. */
        while (trial->n_fds > 0)
                trial->kernel->event_close(trial->kernel, trial->fds[--trial->n_fds]);
        free(steal(trial->fds));
}

int trial_alone(struct kernel *kernel, struct place place, const struct perf_event_attr *attr)
{
        CLEANUP(trial_clear) struct trial trial = { .kernel = kernel, .place = place };

        return trial_add(&trial, attr);
}

int trial_begin(struct trial *trial, const struct machine *machine, const struct pmu *pmu,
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

int trial_on_pmu(const struct machine *machine, const struct pmu *pmu,
                 const struct perf_event_attr *attr, struct place *ret_place)
{
        CLEANUP(trial_clear) struct trial trial = { 0 };

        int r = trial_begin(&trial, machine, pmu, attr);
        *ret_place = trial.place;
        return r;
}

int trial_place(struct place *place, const struct machine *machine, const struct pmu *pmu,
                const struct cpuset *target_cpus)
{
        struct cpuset cpus;

        if (place->tid >= 0)
                return 0;

        int r = machine_pmu_cpus(machine, pmu, &cpus);
        if (r < 0)
                return r;

        cpuset_intersect(&cpus, target_cpus);
        place->cpu = cpuset_next(&cpus, 0);
        return place->cpu < 0 ? -ENXIO : 0;
}
