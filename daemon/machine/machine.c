#include "daemon/machine/machine.h"

#include <fnmatch.h>
#include <pthread.h>
#include <sys/utsname.h>

#include "daemon/machine/processor.h"
#include "daemon/machine/vendor/libpfm.h"

#define ARM_CORES "armv8_*", "armv9_*"

enum {
        MAX_CORE_TYPES = 8,
};

struct machine_versions {
        pthread_mutex_t lock;
        struct machine *newest;
};

static bool matches_any(const char *name, const char *const *patterns)
{
        for (; *patterns; patterns++)
                if (fnmatch(*patterns, name, 0) == 0)
                        return true;
        return false;
}

/* Boxes end in their number, or on Arm in their address. */
static size_t stem_length(const char *name)
{
        const char *suffix = strrchr(name, '_');

        if (suffix && suffix > name && strpbrk(suffix, "0123456789") &&
            !suffix[1 + strspn(suffix + 1, "0123456789abcdef")])
                return (size_t)(suffix - name);
        return strlen(name);
}

static int machine_add_pmu(struct machine *machine, const char *name, uint32_t type,
                           enum pmu_kind kind)
{
        static const char *const free_running[] = { "power", "power_core",     "cstate_*",
                                                    "i915*", "*free_running*", NULL };
        struct pmu *pmu = ARRAY_APPEND(machine->pmus, machine->n_pmus);
        if (!pmu)
                return -ENOMEM;

        *pmu = (struct pmu){
                .name = strdup(name),
                .stem = strndup(name, kind == PMU_UNCORE ? stem_length(name) : strlen(name)),
                .type = type,
                .kind = kind,
                .unlimited = kind == PMU_SOFTWARE || matches_any(name, free_running),
        };
        machine->n_core_pmus += kind == PMU_CORE;
        return pmu->name && pmu->stem ? 0 : -ENOMEM;
}

static int machine_load_pmu(struct machine *machine, const char *name)
{
        static const char *const cores[] = { "cpu",          "cpum_cf", "cpu_core", "cpu_atom",
                                             "cpu_lowpower", ARM_CORES, NULL };
        static const char *const uncores[] = { "uncore_*", "amd_l3", "amd_df", "amd_umc*", NULL };
        CLEANUP(listing_clear) struct listing files = { 0 };
        enum pmu_kind kind = PMU_SOFTWARE;
        uint64_t type;

        int r = kernel_read_number(machine->kernel, &type, SYSFS_PMUS "/%s/type", name);
        if (r < 0)
                return r == -ENOENT ? 0 : r;
        r = kernel_list(machine->kernel, &files, SYSFS_PMUS "/%s", name);
        if (r < 0)
                return r;

        /* The names serve for a copy of sysfs that lacks those files. */
        if (matches_any(name, cores) || listing_find(&files, "cpus"))
                kind = PMU_CORE;
        else if (matches_any(name, uncores) || listing_find(&files, "cpumask"))
                kind = PMU_UNCORE;
        return machine_add_pmu(machine, name, (uint32_t)type, kind);
}

/* Core PMUs first, by type, which puts Intel's big cores before its small ones. */
static int pmu_compare(const void *left, const void *right)
{
        const struct pmu *a = left;
        const struct pmu *b = right;

        if ((a->kind == PMU_CORE) != (b->kind == PMU_CORE))
                return a->kind == PMU_CORE ? -1 : 1;
        if (a->kind == PMU_CORE)
                return (a->type > b->type) - (a->type < b->type);
        return strverscmp(a->name, b->name);
}

static int machine_load_pmus(struct machine *machine)
{
        CLEANUP(listing_clear) struct listing listing = { 0 };

        machine->pmus_hash = kernel_hash_directory(machine->kernel, SYSFS_PMUS);
        int r = kernel_list(machine->kernel, &listing, SYSFS_PMUS);
        for (size_t i = 0; r == 0 && i < listing.n_names; i++)
                r = machine_load_pmu(machine, listing.names[i]);

        /* A container may hide the directory, and software events work all the same. */
        if (r == 0 && !machine_find_pmu(machine, PERF_TYPE_SOFTWARE))
                r = machine_add_pmu(machine, "software", PERF_TYPE_SOFTWARE, PMU_SOFTWARE);
        if (r < 0)
                return r;

        qsort(machine->pmus, machine->n_pmus, sizeof(*machine->pmus), pmu_compare);
        return 0;
}

/* Each type of Arm core has an id of its own. */
static void pmu_read_midr(struct pmu *pmu, const struct machine *machine)
{
        struct cpuset cpus;

        if (machine_pmu_cpus(machine, pmu, &cpus) == 0)
                kernel_read_text(machine->kernel, &pmu->cpuid, MIDR_FILE, cpuset_next(&cpus, 0));
}

static int machine_identify(struct machine *machine, const char *cpuid)
{
        static const char *const arm_cores[] = { ARM_CORES, NULL };
        struct processor processor;
        struct utsname system;

        if (cpuid)
                processor_from_id(&processor, cpuid);
        else
                processor_identify(&processor, machine->kernel);
        machine->design = processor.design;
        for (size_t i = 0; i < machine->n_core_pmus; i++) {
                struct pmu *pmu = &machine->pmus[i];

                pmu->design = matches_any(pmu->name, arm_cores) ? DESIGN_ARM : processor.design;
                if (pmu->design == DESIGN_ARM && !cpuid)
                        pmu_read_midr(pmu, machine);
                core_pmu_probe(pmu, machine, &processor);
        }

        uname(&system);
        if (string_set(&machine->host, system.nodename) < 0 ||
            string_set(&machine->release, system.release) < 0 ||
            string_set(&machine->architecture, system.machine) < 0 ||
            string_set(&machine->cpuid, processor.id) < 0 ||
            string_set(&machine->cpu_model, processor.model) < 0)
                return -ENOMEM;
        return 0;
}

static int cpus_read(struct kernel *kernel, struct cpuset *ret, const char *state)
{
        CLEANUP(free) char *text = NULL;

        int r = kernel_read_text(kernel, &text, SYSFS_CPUS "/%s", state);
        return r < 0 ? r : cpuset_parse(ret, text);
}

static void version_free(struct machine *machine)
{
        for (size_t i = 0; i < machine->n_pmus; i++) {
                free(machine->pmus[i].name);
                free(machine->pmus[i].stem);
                free(machine->pmus[i].cpuid);
        }
        free(machine->pmus);
        free(machine->host);
        free(machine->release);
        free(machine->architecture);
        free(machine->cpu_model);
        free(machine->cpuid);
        free(machine);
}
DEFINE_CLEANUP(struct machine, version_free)

static int version_new(struct machine **ret, struct kernel *kernel, const char *cpuid,
                       struct error *err)
{
        CLEANUP(version_free) struct machine *machine = calloc(1, sizeof(*machine));
        if (!machine)
                return error_no_memory(err);
        machine->kernel = kernel;

        int r = cpus_read(kernel, &machine->present, "present");
        if (r == -ERANGE)
                return error_set(err, ERROR_LIMIT, "this machine has CPU ids of %d or more",
                                 LIMIT_CPUS);
        if (r < 0) {
                error_hint(err, "pmud needs sysfs, mounted at /sys.");
                return sysfs_failure(err, r, "the CPUs");
        }

        r = machine_load_pmus(machine);
        if (r < 0)
                return sysfs_failure(err, r, "the PMUs");
        if (machine_identify(machine, cpuid) < 0)
                return error_no_memory(err);

        *ret = steal(machine);
        return 0;
}

int machine_new_as(struct machine **ret, struct kernel *kernel, const char *cpuid,
                   struct error *err)
{
        CLEANUP(machine_free) struct machine *machine = NULL;

        int r = version_new(&machine, kernel, cpuid, err);
        if (r < 0)
                return r;

        machine->versions = malloc(sizeof(*machine->versions));
        if (!machine->versions)
                return error_no_memory(err);
        *machine->versions = (struct machine_versions){ PTHREAD_MUTEX_INITIALIZER, machine };

        /* libpfm4 goes by the processor that runs it. */
        if (table_cache_new(&machine->tables) < 0 || (!cpuid && libpfm_new(&machine->libpfm) < 0))
                return error_no_memory(err);

        *ret = steal(machine);
        return 0;
}

int machine_new(struct machine **ret, struct kernel *kernel, struct error *err)
{
        return machine_new_as(ret, kernel, NULL, err);
}

void machine_free(struct machine *machine)
{
        if (!machine)
                return;

        struct machine *version = machine->versions ? machine->versions->newest : machine;
        libpfm_free(machine->libpfm);
        table_cache_free(machine->tables);
        free(machine->versions);
        while (version) {
                struct machine *previous = version->previous;

                version_free(version);
                version = previous;
        }
}

const struct machine *machine_current(const struct machine *machine)
{
        struct machine_versions *versions = machine->versions;
        struct error ignored = { 0 };
        struct machine *next;

        pthread_mutex_lock(&versions->lock);
        uint64_t hash = kernel_hash_directory(machine->kernel, SYSFS_PMUS);
        if (hash != 0 && hash != versions->newest->pmus_hash &&
            version_new(&next, machine->kernel, NULL, &ignored) == 0) {
                next->libpfm = machine->libpfm;
                next->tables = machine->tables;
                next->versions = versions;
                next->previous = versions->newest;
                versions->newest = next;
        }
        machine = versions->newest;
        pthread_mutex_unlock(&versions->lock);
        return machine;
}

struct tables *machine_tables(const struct machine *machine)
{
        struct table_processor processors[MAX_CORE_TYPES] = { { machine->cpuid } };
        size_t n_types = MIN(machine->n_core_pmus, MAX_CORE_TYPES);

        if (n_types < 2 || !machine->pmus[0].cpuid)
                return table_cache_get(machine->tables, processors, 1);

        for (size_t i = 0; i < n_types; i++)
                processors[i] = (struct table_processor){ machine->pmus[i].cpuid ?: machine->cpuid,
                                                          machine->pmus[i].name };
        return table_cache_get(machine->tables, processors, n_types);
}

const struct pmu *machine_find_pmu(const struct machine *machine, uint32_t type)
{
        for (size_t i = 0; i < machine->n_pmus; i++)
                if (machine->pmus[i].type == type)
                        return &machine->pmus[i];
        return NULL;
}

int machine_online_cpus(const struct machine *machine, struct cpuset *ret)
{
        return cpus_read(machine->kernel, ret, "online");
}

int machine_pmu_cpus(const struct machine *machine, const struct pmu *pmu, struct cpuset *ret)
{
        CLEANUP(free) char *text = NULL;
        struct cpuset covered;

        int r = machine_online_cpus(machine, ret);
        if (r < 0 || pmu->kind == PMU_SOFTWARE)
                return r;

        r = kernel_read_text(machine->kernel, &text, SYSFS_PMUS "/%s/%s", pmu->name,
                             pmu->kind == PMU_CORE ? "cpus" : "cpumask");
        if (r < 0)
                return r == -ENOENT && pmu->kind == PMU_CORE ? 0 : r;

        /* Some drivers write -1 while none of their CPUs is online. */
        r = cpuset_parse(&covered, string_equal(text, "-1") ? "" : text);
        if (r < 0)
                return r;

        cpuset_intersect(ret, &covered);
        return 0;
}

bool machine_has_watchdog(const struct machine *machine)
{
        uint64_t enabled = 0;

        return machine->n_core_pmus > 0 &&
               kernel_read_number(machine->kernel, &enabled, "/proc/sys/kernel/nmi_watchdog") ==
                       0 &&
               enabled > 0;
}
