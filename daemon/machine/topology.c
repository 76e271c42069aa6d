#include "daemon/machine/machine.h"

#include <math.h>

#include "daemon/machine/sysfs.h"
#include "daemon/model/aggregation.h"

#define SYSFS_NODES "/sys/devices/system/node"

bool topology_has_smt(const struct machine *machine)
{
        uint64_t active = 0;

        kernel_read_number(machine->kernel, &active, SYSFS_CPUS "/smt/active");
        return active > 0;
}

/* The online CPUs of this one's core, die or package. */
static int siblings_read(const struct machine *machine, struct cpuset *ret, int cpu,
                         const char *level)
{
        CLEANUP(free) char *text = NULL;

        int r = kernel_read_text(machine->kernel, &text, SYSFS_CPUS "/cpu%d/topology/%s_cpus_list",
                                 cpu, level);
        /* Only x86 has dies. */
        if (r == -ENOENT && string_equal(level, "die"))
                r = kernel_read_text(machine->kernel, &text,
                                     SYSFS_CPUS "/cpu%d/topology/package_cpus_list", cpu);
        return r < 0 ? r : cpuset_parse(ret, text);
}

unsigned topology_count(const struct machine *machine, const char *level)
{
        struct cpuset rest, siblings;
        unsigned n = 0;

        if (machine_online_cpus(machine, &rest) < 0)
                return 0;
        for (int cpu = -1; (cpu = cpuset_next(&rest, cpu + 1)) >= 0; n++)
                if (siblings_read(machine, &siblings, cpu, level) == 0)
                        cpuset_subtract(&rest, &siblings);
        return n;
}

bool topology_are_whole_cores(const struct machine *machine, const struct cpuset *cpus)
{
        struct cpuset siblings;

        CPUSET_FOREACH(cpu, cpus) {
                if (siblings_read(machine, &siblings, cpu, "core") < 0)
                        continue;
                cpuset_subtract(&siblings, cpus);
                if (cpuset_count(&siblings) > 0)
                        return false;
        }
        return true;
}

/* Without NUMA there is no such directory, and all stay in node 0. */
static void nodes_read(struct kernel *kernel, uint64_t nodes[static LIMIT_CPUS])
{
        CLEANUP(listing_clear) struct listing listing = { 0 };

        kernel_list(kernel, &listing, SYSFS_NODES);
        for (size_t i = 0; i < listing.n_names; i++) {
                const char *name = listing.names[i];
                CLEANUP(free) char *text = NULL;
                struct cpuset cpus;
                uint64_t node;

                if (strncmp(name, "node", strlen("node")) == 0 &&
                    number_parse(name + strlen("node"), &node) == 0 &&
                    kernel_read_text(kernel, &text, SYSFS_NODES "/%s/cpulist", name) >= 0 &&
                    cpuset_parse(&cpus, text) == 0)
                        CPUSET_FOREACH(cpu, &cpus)
                                nodes[cpu] = node;
        }
}

char *topology_describe(const struct machine *machine, const struct cpuset *cpus)
{
        struct kernel *kernel = machine->kernel;
        uint64_t nodes[LIMIT_CPUS] = { 0 };
        struct buffer text = { 0 };

        nodes_read(kernel, nodes);
        CPUSET_FOREACH(cpu, cpus) {
                struct cpu_ids ids = { .node = nodes[cpu] };

                /* Where there are no dies or sockets, their files are missing or hold -1. */
                kernel_read_number(kernel, &ids.socket,
                                   SYSFS_CPUS "/cpu%d/topology/physical_package_id", cpu);
                kernel_read_number(kernel, &ids.die, SYSFS_CPUS "/cpu%d/topology/die_id", cpu);
                int r = kernel_read_number(kernel, &ids.core, SYSFS_CPUS "/cpu%d/topology/core_id",
                                           cpu);
                topology_add_cpu(&text, r < 0 ? NULL : &ids);
        }
        return buffer_steal(&text);
}

bool topology_has_persistent_memory(const struct machine *machine)
{
        CLEANUP(close)
        int fd = machine->kernel->file_open(machine->kernel, "/sys/firmware/acpi/tables/NFIT");

        return fd >= 0 || fd == -EACCES;
}

#ifdef __x86_64__
struct tsc_reading {
        uint64_t ticks;
        uint64_t time_ns;
};

/* Of several tries, the one that was held up least between its two clocks. */
static struct tsc_reading tsc_read(void)
{
        struct tsc_reading best = { 0 };
        uint64_t least = UINT64_MAX;

        for (int i = 0; i < 16; i++) {
                uint64_t before = __builtin_ia32_rdtsc();
                uint64_t time_ns = clock_ns(CLOCK_MONOTONIC_RAW);
                uint64_t delay = __builtin_ia32_rdtsc() - before;

                if (delay < least) {
                        least = delay;
                        best = (struct tsc_reading){ before + delay / 2, time_ns };
                }
        }
        return best;
}
#endif

/* It is measured, since hypervisors and AMD's processors do not tell it. */
uint64_t topology_tsc_hz(void)
{
#ifdef __x86_64__
        struct tsc_reading first = tsc_read();
        usleep(2000);
        struct tsc_reading last = tsc_read();

        double mhz =
                1e3 * (double)(last.ticks - first.ticks) / (double)(last.time_ns - first.time_ns);
        return (uint64_t)llround(mhz) * 1000000;
#else
        return 0;
#endif
}
