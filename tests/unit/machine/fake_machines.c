/* The machines that the fake kernel can present. fake_kernel.h says what each has. */
#include "tests/unit/machine/fake_kernel.h"

/* clang-format off */

#define INTEL_CPUINFO "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel\t\t: 1\nmodel name\t: Fake Intel"
#define AMD_CPUINFO "processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel name\t: Fake AMD"
#define ARM_CPUINFO "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd03"

#define INTEL_FIXED (FIXED_CYCLES | FIXED_INSTRUCTIONS | FIXED_REF_CYCLES)
#define NO_STALLS \
        (1 << PERF_COUNT_HW_STALLED_CYCLES_FRONTEND | 1 << PERF_COUNT_HW_STALLED_CYCLES_BACKEND)
#define NO_REF_CYCLES (1 << PERF_COUNT_HW_REF_CPU_CYCLES)

#define INTEL_FILES \
        "rdpmc", "1", \
        "format/event", "config:0-7", \
        "format/umask", "config:8-15", \
        "format/edge", "config:18", \
        "format/pc", "config:19", \
        "format/any", "config:21", \
        "format/inv", "config:23", \
        "format/cmask", "config:24-31", \
        "format/ldlat", "config1:0-15", \
        "format/offcore_rsp", "config1:0-63", \
        "events/cpu-cycles", "event=0x3c", \
        "events/instructions", "event=0xc0", \
        "events/ref-cycles", "event=0x00,umask=0x03", \
        "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"

static const char *const intel_files[] = { INTEL_FILES, NULL };

static const char *const big_core_files[] = {
        INTEL_FILES,
        "events/slots", "event=0x00,umask=0x4",
        "events/topdown-retiring", "event=0x00,umask=0x80",
        "events/topdown-bad-spec", "event=0x00,umask=0x81",
        "events/topdown-fe-bound", "event=0x00,umask=0x82",
        "events/topdown-be-bound", "event=0x00,umask=0x83",
        NULL,
};

static const char *const amd_files[] = {
        "format/event", "config:0-7,32-35",
        "format/umask", "config:8-15",
        "events/cpu-cycles", "event=0x76",
        NULL,
};

#define ARM_FILES \
        "format/event", "config:0-15", \
        "format/long", "config1:0", \
        "format/rdpmc", "config1:1", \
        "events/cpu_cycles", "event=0x0011", \
        "events/inst_retired", "event=0x0008", \
        "events/br_mis_pred", "event=0x0010", \
        "events/l1d_cache_refill", "event=0x0003"

static const char *const arm_files[] = { ARM_FILES, NULL };
static const char *const big_arm_files[] = { ARM_FILES, "events/bus_cycles", "event=0x001d", NULL };

#define BOX_FILES \
        "format/event", "config:0-7", \
        "format/umask", "config:8-15", \
        "events/clockticks", "event=0x00,umask=0x00"

static const char *const box_files[] = { BOX_FILES, NULL };

static const char *const imc_files[] = {
        BOX_FILES,
        "events/cas_count_read", "event=0x04,umask=0x03",
        "events/cas_count_read.scale", "6.103515625e-5",
        "events/cas_count_read.unit", "MiB",
        "events/cas_count_write", "event=0x04,umask=0x0c",
        "events/cas_count_write.scale", "6.103515625e-5",
        "events/cas_count_write.unit", "MiB",
        NULL,
};

static const char *const cha_files[] = {
        BOX_FILES,
        "format/core", "config2:4-11",
        "events/core_lookups", "event=0x34,core=?",
        NULL,
};

static const char *const power_files[] = {
        "format/event", "config:0-7",
        "events/energy-pkg", "event=0x02",
        "events/energy-pkg.scale", "2.3283064365386962890625e-10",
        "events/energy-pkg.unit", "Joules",
        NULL,
};

static const char *const msr_files[] = {
        "format/event", "config:0-63",
        "events/tsc", "event=0x00",
        NULL,
};

#define INTEL_CPU { "cpu", PERF_TYPE_RAW, PMU_CORE, NULL, 4, INTEL_FIXED, NO_STALLS, intel_files }

static const struct fake_pmu intel_pmus[] = { INTEL_CPU, { 0 } };

static const struct fake_pmu hybrid_pmus[] = {
        { "cpu_core", 4, PMU_CORE, "0-3", 8, INTEL_FIXED | FIXED_SLOTS, NO_STALLS, big_core_files },
        { "cpu_atom", 10, PMU_CORE, "4-7", 6, INTEL_FIXED, NO_STALLS, intel_files },
        { 0 },
};

static const struct fake_pmu uncore_pmus[] = {
        INTEL_CPU,
        { "uncore_imc_0", 20, PMU_UNCORE, "0,4", 4, .files = imc_files },
        { "uncore_imc_1", 21, PMU_UNCORE, "0,4", 4, .files = imc_files },
        { "uncore_imc_2", 22, PMU_UNCORE, "0,4", 4, .files = imc_files },
        { "uncore_imc_free_running_0", 23, PMU_UNCORE, "0,4", .files = box_files },
        { "uncore_cha_0", 24, PMU_UNCORE, "0,4", 4, .files = cha_files },
        { "uncore_upi_0", 25, PMU_UNCORE, "", 4, .files = box_files },
        { "power", 26, PMU_UNCORE, "0,4", .files = power_files },
        { "msr", 27, PMU_SOFTWARE, .files = msr_files },
        { 0 },
};

static const struct fake_pmu amd_pmus[] = {
        { "cpu", PERF_TYPE_RAW, PMU_CORE, NULL, 6, 0, NO_REF_CYCLES, amd_files },
        { 0 },
};

static const struct fake_pmu arm_pmus[] = {
        { "armv8_pmuv3_0", 8, PMU_CORE, "0-1", 6, FIXED_CYCLES, NO_REF_CYCLES, arm_files },
        { 0 },
};

static const struct fake_pmu big_little_pmus[] = {
        { "armv8_cortex_a53", 8, PMU_CORE, "0-3", 6, FIXED_CYCLES, NO_REF_CYCLES, arm_files },
        { "armv8_cortex_a72", 9, PMU_CORE, "4-5", 6, FIXED_CYCLES, NO_REF_CYCLES, big_arm_files },
        { 0 },
};

/* clang-format on */

const struct fake_machine fake_intel = { "0-3", INTEL_CPUINFO, .pmus = intel_pmus };
const struct fake_machine fake_hybrid = { "0-7", INTEL_CPUINFO, .pmus = hybrid_pmus };
const struct fake_machine fake_uncore = { "0-7", INTEL_CPUINFO, .pmus = uncore_pmus };
const struct fake_machine fake_sparse = { "0,2-3,8", INTEL_CPUINFO, .pmus = intel_pmus };
const struct fake_machine fake_no_pmu = { "0-1", INTEL_CPUINFO };
const struct fake_machine fake_large = { "0-255", AMD_CPUINFO, .pmus = amd_pmus };
const struct fake_machine fake_arm = { "0-1", ARM_CPUINFO, .arm = true, .pmus = arm_pmus };
const struct fake_machine fake_big_little = { "0-5", ARM_CPUINFO, .arm = true,
                                              .pmus = big_little_pmus };
