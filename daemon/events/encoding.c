#include "daemon/events/encoding.h"

/* No 64-bit Linux gives a program an address from here on. */
#define USER_ADDRESS_END (UINT64_C(1) << 56)

enum {
        INTEL_CYCLES = 0x003c,
        INTEL_INSTRUCTIONS = 0x00c0,
        INTEL_FIXED_INSTRUCTIONS = 0x0100,
        INTEL_FIXED_CYCLES = 0x0200,
        INTEL_REF_CYCLES = 0x0300,
        INTEL_FIRST_TOPDOWN = 0x8000,
        INTEL_TOPDOWN_INDEX = 0x0700,
        /* The event and its unit mask. */
        INTEL_EVENT_MASK = 0xffff,
        INTEL_LOAD_LATENCY = 0x01cd,
        INTEL_ATOM_LOAD_LATENCY = 0x05d0,
        /* User, kernel, interrupt and enable, which the kernel sets by itself. */
        X86_IGNORED_BITS = 0x530000,
        ARM_INSTRUCTIONS = 0x08,
        ARM_CYCLES = 0x11,
};

/* Event, unit mask, edge, invert and counter mask; not pin control, nor Intel's any-thread bit. */
#define X86_USER_BITS (UINT64_C(0xff84ffff) | X86_IGNORED_BITS)

/* The bits of config and config1 that choose what to count of one's own thread, and no more. */
static const struct {
        uint64_t config;
        uint64_t config1;
} user_bits[] = {
        [DESIGN_OTHER] = { 0xffff, 0 },
        /* With in_tx, in_tx_cp, eq and the upper unit mask; offcore_rsp, ldlat and frontend. */
        [DESIGN_INTEL] = { X86_USER_BITS | UINT64_C(0xff1300000000), UINT64_MAX },
        /* With the upper bits of the event. */
        [DESIGN_AMD] = { X86_USER_BITS | UINT64_C(0xf00000000), 0 },
        /* The event; long and rdpmc. */
        [DESIGN_ARM] = { 0xffff, 0x3 },
};

bool encoding_is_scarce(const struct encoding *encoding)
{
        return encoding->attr.type != PERF_TYPE_SOFTWARE &&
               encoding->attr.type != PERF_TYPE_TRACEPOINT;
}

static uint32_t generic_fixed_counter(uint64_t config)
{
        switch (config & PERF_HW_EVENT_MASK) {
        case PERF_COUNT_HW_CPU_CYCLES:
                return FIXED_CYCLES;
        case PERF_COUNT_HW_INSTRUCTIONS:
                return FIXED_INSTRUCTIONS;
        case PERF_COUNT_HW_REF_CPU_CYCLES:
                return FIXED_REF_CYCLES;
        default:
                return 0;
        }
}

static uint32_t intel_fixed_counter(uint64_t config)
{
        switch (config) {
        case INTEL_CYCLES:
        case INTEL_FIXED_CYCLES:
                return FIXED_CYCLES;
        case INTEL_INSTRUCTIONS:
        case INTEL_FIXED_INSTRUCTIONS:
                return FIXED_INSTRUCTIONS;
        case INTEL_REF_CYCLES:
                return FIXED_REF_CYCLES;
        case INTEL_SLOTS:
                return FIXED_SLOTS;
        default:
                return 0;
        }
}

uint32_t encoding_fixed_counter(const struct encoding *encoding)
{
        const struct pmu *pmu = encoding->pmu;
        uint64_t config = encoding->attr.config;
        uint32_t counter = 0;

        if (pmu->kind != PMU_CORE || encoding->attr.type == PERF_TYPE_HW_CACHE)
                return 0;

        if (encoding->attr.type == PERF_TYPE_HARDWARE)
                counter = generic_fixed_counter(config);
        else if (pmu->design == DESIGN_ARM && (config == ARM_CYCLES || config == ARM_INSTRUCTIONS))
                counter = config == ARM_CYCLES ? FIXED_CYCLES : FIXED_INSTRUCTIONS;
        else if ((pmu->fixed_counters & FIXED_SLOTS) &&
                 (config & ~(uint64_t)INTEL_TOPDOWN_INDEX) == INTEL_FIRST_TOPDOWN)
                return (uint32_t)FIXED_TOPDOWN << ((config & INTEL_TOPDOWN_INDEX) >> 8);
        else if (pmu->design == DESIGN_INTEL)
                counter = intel_fixed_counter(config & ~(uint64_t)X86_IGNORED_BITS);
        return counter & pmu->fixed_counters;
}

bool encoding_needs_precision(const struct encoding *encoding)
{
        uint64_t event = encoding->attr.config & INTEL_EVENT_MASK;

        /* On older small cores these codes are other events, which take no latency in config1. */
        return encoding->pmu->design == DESIGN_INTEL && encoding_is_raw(encoding) &&
               (event == INTEL_LOAD_LATENCY || event == INTEL_ATOM_LOAD_LATENCY) &&
               encoding->attr.config1 != 0;
}

const char *encoding_restriction(const struct encoding *encoding)
{
        const struct perf_event_attr *attr = &encoding->attr;
        const struct pmu *pmu = encoding->pmu;

        if (attr->pinned)
                return "pinned events";

        switch (attr->type) {
        case PERF_TYPE_SOFTWARE:
        case PERF_TYPE_HARDWARE:
        case PERF_TYPE_HW_CACHE:
                return NULL;
        case PERF_TYPE_TRACEPOINT:
                return "tracepoints";
        case PERF_TYPE_BREAKPOINT:
                return add_saturating(attr->bp_addr, attr->bp_len) > USER_ADDRESS_END
                               ? "breakpoints on kernel addresses"
                               : NULL;
        default:
                break;
        }

        if (pmu->kind != PMU_CORE)
                return pmu->kind == PMU_UNCORE ? "uncore events" : "events of other PMUs";
        if ((attr->config & ~user_bits[pmu->design].config) ||
            (attr->config1 & ~user_bits[pmu->design].config1) || attr->config2)
                return "core-PMU terms outside the allowed list";
        return NULL;
}
