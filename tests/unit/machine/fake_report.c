/* Makes a simulated machine of what `pmuctl doctor --report` has saved. */
#include <json.h>
#include <stdio.h>

#include "daemon/machine/sysfs.h"
#include "tests/unit/machine/fake_kernel.h"

struct loaded {
        struct loaded *next;
        json_object *report;
        struct fake_machine machine;
        struct fake_pmu pmus[];
};

static json_object *member(const json_object *object, const char *key)
{
        return json_object_object_get(object, key);
}

/* NULL if it has no such file. */
static const char *pmu_file(const json_object *files, const char *pmu, const char *name)
{
        char path[512];

        snprintf(path, sizeof(path), SYSFS_PMUS "/%s/%s", pmu, name);
        return json_object_get_string(member(files, path));
}

/* x86 lists the generic events that it has. Arm names them otherwise, and lacks only this one. */
static uint32_t missing_events(const json_object *files, const char *pmu, bool arm)
{
        static const char *const aliases[PERF_COUNT_HW_MAX] = {
                "events/cpu-cycles",
                "events/instructions",
                "events/cache-references",
                "events/cache-misses",
                "events/branch-instructions",
                "events/branch-misses",
                "events/bus-cycles",
                "events/stalled-cycles-frontend",
                "events/stalled-cycles-backend",
                "events/ref-cycles",
        };
        uint32_t missing = 0;

        for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
                if (arm ? i == PERF_COUNT_HW_REF_CPU_CYCLES : !pmu_file(files, pmu, aliases[i]))
                        missing |= 1U << i;
        return missing;
}

static enum fake_core core_kind(const json_object *files, const char *pmu, const char *cpuinfo)
{
        const char *name = pmu_file(files, pmu, "caps/pmu_name") ?: "";

        if (strstr(cpuinfo, "AuthenticAMD"))
                return FAKE_CORE_ZEN;
        if (string_equal(pmu, "cpu_atom") || strstr(name, "mont"))
                return FAKE_CORE_GRACEMONT;
        if (string_equal(pmu, "cpu_core") || strstr(name, "_rapids"))
                return FAKE_CORE_GOLDEN_COVE;
        return FAKE_CORE_PLAIN;
}

static void core_load(struct fake_pmu *pmu, const struct fake_machine *machine, unsigned n_fixed)
{
        static const uint32_t order[] = { FIXED_INSTRUCTIONS, FIXED_CYCLES, FIXED_REF_CYCLES,
                                          FIXED_SLOTS };
        const char *max_precise = pmu_file(machine->files, pmu->name, "caps/max_precise");

        pmu->cpus = pmu_file(machine->files, pmu->name, "cpus");
        pmu->core = core_kind(machine->files, pmu->name, machine->cpuinfo);
        pmu->max_precise = (unsigned)strtoul(max_precise ?: "0", NULL, 10);
        pmu->missing_events = missing_events(machine->files, pmu->name, machine->arm);
        for (size_t i = 0; i < MIN(n_fixed, ARRAY_SIZE(order)); i++)
                pmu->fixed_counters |= machine->arm ? FIXED_CYCLES : order[i];
}

static struct fake_pmu pmu_load(const json_object *described, const struct fake_machine *machine)
{
        const char *kind = json_object_get_string(member(described, "kind"));
        struct fake_pmu pmu = {
                .name = json_object_get_string(member(described, "name")),
                .type = (uint32_t)json_object_get_int64(member(described, "type")),
                .n_programmable = json_object_get_int(member(described, "programmable_counters")),
        };

        if (string_equal(kind, "core")) {
                pmu.kind = PMU_CORE;
                core_load(&pmu, machine, json_object_get_int(member(described, "fixed_counters")));
        } else if (string_equal(kind, "uncore")) {
                pmu.kind = PMU_UNCORE;
                pmu.cpus = pmu_file(machine->files, pmu.name, "cpumask");
        } else if (string_equal(pmu.name, "ibs_op")) {
                pmu.kind = PMU_CORE;
                pmu.n_programmable = 1;
        }
        return pmu;
}

const struct fake_machine *fake_machine_load(const char *path)
{
        static struct loaded *all;
        json_object *report = json_object_from_file(path);
        json_object *pmus = member(report, "pmus");
        json_object *files = member(report, "files");
        const char *cpus = json_object_get_string(member(files, "/sys/devices/system/cpu/present"));

        if (!cpus || !json_object_is_type(pmus, json_type_array)) {
                fprintf(stderr, "%s is not a report of pmuctl doctor\n", path);
                abort();
        }

        size_t n_pmus = json_object_array_length(pmus);
        struct loaded *loaded = calloc(1, sizeof(*loaded) + (n_pmus + 1) * sizeof(*loaded->pmus));
        if (!loaded)
                abort();

        *loaded = (struct loaded){ all, report };
        loaded->machine = (struct fake_machine){
                .cpus = cpus,
                .cpuinfo = json_object_get_string(member(files, "/proc/cpuinfo")) ?: "",
                .arm = string_equal(json_object_get_string(member(report, "architecture")),
                                    "aarch64"),
                .pmus = loaded->pmus,
                .files = files,
        };
        for (size_t i = 0; i < n_pmus; i++)
                loaded->pmus[i] = pmu_load(json_object_array_get_idx(pmus, i), &loaded->machine);
        all = loaded;
        return &loaded->machine;
}
