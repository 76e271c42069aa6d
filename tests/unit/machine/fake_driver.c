/*
 * What the PMU drivers of Linux 6.12 accept, and which counters they give an event. It is written
 * from their source and apart from the daemon's own rules, which it is there to check.
 */
#include "tests/unit/machine/fake_kernel.h"

#define FIXED(number) (UINT64_C(1) << (32 + (number)))
#define TOPDOWN(number) (UINT64_C(1) << (48 + (number)))
#define ANY UINT64_C(0xffffffff)
/* The first of each two counters that can work as one. */
#define EVEN UINT64_C(0x55555555)
/* Edge, any-thread, invert and counter mask, which no fixed counter has. */
#define FILTER_BITS UINT64_C(0xffa40000)

enum {
        SLOTS = 0x0400,
        LOAD_LATENCY = 0x01cd,
        OFFCORE = 0x012a,
        AMD_CYCLES = 0x76,
        AMD_OPS = 0xc1,
        AMD_FLOPS = 0x03,
        ARM_CYCLES = 0x11,
        IBS_PERIOD_STEP = 16,
};

/* The first that matches holds. Numbers above 0xff include the unit mask. */
struct constraint {
        unsigned first, last;
        uint64_t counters;
};

/* clang-format off */
#define ARCHITECTURAL \
        { 0x0100, 0x0100, FIXED(0) }, { 0x0300, 0x0300, FIXED(2) }, { SLOTS, SLOTS, FIXED(3) }

static const struct constraint plain[] = { ARCHITECTURAL, { 0 } };
static const struct constraint golden_cove[] = {
        ARCHITECTURAL,
        { 0x013c, 0x013c, ANY | FIXED(2) },
        { 0x2e, 0x2e, ANY }, { 0x3c, 0x3c, ANY }, { 0x01, 0x8f, 0xf },
        { 0x01a3, 0x01a3, 0xf }, { 0x02a3, 0x02a3, 0xf }, { 0x08a3, 0x08a3, 0xf },
        { 0x04a4, 0x04a4, 0x1 }, { 0x08a4, 0x08a4, 0x1 }, { 0x02cd, 0x02cd, 0x1 },
        { 0xce, 0xce, 0x1 }, { 0xd0, 0xdf, 0xf },
        { 0 },
};
static const struct constraint golden_cove_precise[] = {
        { 0xc0, 0xc0, 0xfe }, { LOAD_LATENCY, LOAD_LATENCY, 0xfe }, { 0 },
};
static const struct constraint gracemont_precise[] = {
        { 0x05d0, 0x05d0, 0x3 }, { 0x06d0, 0x06d0, 0x3f }, { 0 },
};

static const struct {
        const struct constraint *counting;
        const struct constraint *precise;
} cores[] = {
        [FAKE_CORE_PLAIN] = { plain, plain },
        [FAKE_CORE_GOLDEN_COVE] = { golden_cove, golden_cove_precise },
        [FAKE_CORE_GRACEMONT] = { plain, gracemont_precise },
};

/* By PERF_COUNT_HW_ number. */
static const unsigned intel_generic[PERF_COUNT_HW_MAX] =
        { 0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x013c, 0x010e, 0x01b1, 0x0300 };
/* clang-format on */

static const struct constraint *constraint_find(const struct constraint *list, uint64_t code)
{
        for (; list->last; list++) {
                uint64_t key = code & (list->last > 0xff ? 0xffff : 0xff);

                if (key >= list->first && key <= list->last)
                        return list;
        }
        return NULL;
}

static uint64_t intel_cache_code(uint64_t config)
{
        unsigned cache = config & 0xff;
        bool misses = (config >> 16 & 0xff) == PERF_COUNT_HW_CACHE_RESULT_MISS;

        if (cache == PERF_COUNT_HW_CACHE_LL || cache == PERF_COUNT_HW_CACHE_NODE)
                return OFFCORE;
        if (cache == PERF_COUNT_HW_CACHE_BPU)
                return misses ? 0x04c5 : 0x04c4;
        return misses ? 0xe124 : 0x81d0;
}

static uint64_t intel_code(const struct perf_event_attr *attr)
{
        if (attr->type == PERF_TYPE_HARDWARE)
                return intel_generic[attr->config & PERF_HW_EVENT_MASK];
        return attr->type == PERF_TYPE_HW_CACHE ? intel_cache_code(attr->config) : attr->config;
}

static uint64_t intel_counters(const struct fake_event *event, uint64_t code)
{
        enum fake_core core = event->pmu->core;
        unsigned precision = event->attr.precise_ip;
        bool is_instructions = (code & (0xffff | FILTER_BITS)) == 0xc0;
        const struct constraint *found =
                precision ? constraint_find(cores[core].precise, code) : NULL;
        uint64_t counters = ANY;

        if (!found && (code & (0xffff | FILTER_BITS)) == 0x3c)
                counters |= FIXED(1);
        else if (!found && is_instructions)
                counters |= FIXED(0);
        else if ((found = found ?: constraint_find(cores[core].counting, code)))
                counters = found->counters & (code & FILTER_BITS ? ANY : UINT64_MAX);

        /* Only one counter spreads its samples evenly. */
        if (precision == 3 && core != FAKE_CORE_PLAIN)
                return is_instructions ? FIXED(0) : counters & 1;
        return counters;
}

static enum fake_register intel_register(uint64_t code)
{
        switch (code & 0xff) {
        case 0x2a:
        case 0x2b:
        case 0xb7:
        case 0xbb:
                return FAKE_REGISTER_OFFCORE;
        case 0xc6:
                return FAKE_REGISTER_FRONTEND;
        default:
                return (code & 0xffff) == LOAD_LATENCY ? FAKE_REGISTER_LATENCY : FAKE_REGISTER_NONE;
        }
}

static int x86_check_precision(const struct fake_event *event)
{
        if (event->attr.precise_ip > event->pmu->max_precise)
                return -EOPNOTSUPP;
        return event->attr.precise_ip && !event->attr.sample_period ? -EINVAL : 0;
}

static int intel_init(struct fake_event *event, const struct fake_event *leader)
{
        const struct perf_event_attr *attr = &event->attr;
        uint64_t code = intel_code(attr);

        int r = x86_check_precision(event);
        if (r < 0)
                return r;

        if ((event->pmu->fixed_counters & FIXED_SLOTS) && (code & ~UINT64_C(0x700)) == 0x8000) {
                event->counters = TOPDOWN(code >> 8 & 7);
                return leader && leader->counters == FIXED(3) && !leader->attr.sample_period &&
                                       !attr->sample_period
                               ? 0
                               : -EINVAL;
        }
        event->counters = intel_counters(event, code);
        event->extra_register = intel_register(code);
        event->extra_value = attr->type == PERF_TYPE_HW_CACHE ? attr->config : attr->config1;
        event->counts_nothing = (code & 0xffff) == LOAD_LATENCY && !attr->precise_ip;
        return 0;
}

/* A precise event goes to IBS, which is a PMU of its own with one counter and no filters. */
static int amd_forward(struct fake_event *event, const struct fake_pmu *ibs)
{
        const struct perf_event_attr *attr = &event->attr;

        if (attr->precise_ip > 2)
                return -EOPNOTSUPP;
        if (attr->type == PERF_TYPE_HARDWARE
                    ? attr->config != PERF_COUNT_HW_CPU_CYCLES
                    : attr->type != PERF_TYPE_RAW ||
                              (attr->config != AMD_CYCLES && attr->config != AMD_OPS))
                return -ENOENT;

        event->pmu = ibs;
        if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
                return -EOPNOTSUPP;
        if (!attr->sample_period || (!attr->freq && attr->sample_period % IBS_PERIOD_STEP))
                return -EINVAL;
        return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                               attr->exclude_idle || attr->exclude_guest || attr->exclude_host
                       ? -EINVAL
                       : 0;
}

static int amd_init(struct fake_event *event, const struct fake_machine *machine)
{
        for (const struct fake_pmu *pmu = machine->pmus; event->attr.precise_ip && pmu->name; pmu++)
                if (string_equal(pmu->name, "ibs_op"))
                        return amd_forward(event, pmu);

        event->is_pair = event->pmu->core == FAKE_CORE_ZEN && event->attr.type == PERF_TYPE_RAW &&
                         (event->attr.config & UINT64_C(0xf000000ff)) == AMD_FLOPS;
        return x86_check_precision(event);
}

/* It takes any precision, and gives none. */
static int arm_init(struct fake_event *event)
{
        const struct perf_event_attr *attr = &event->attr;
        uint64_t cycles = attr->type == PERF_TYPE_HARDWARE ? PERF_COUNT_HW_CPU_CYCLES : ARM_CYCLES;

        if (attr->exclude_idle || (attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
                return -EOPNOTSUPP;
        if (attr->type != PERF_TYPE_HW_CACHE && attr->config == cycles)
                event->counters |= FIXED(1);
        /* A count of 64 bits chains two counters of 32. */
        event->is_pair = attr->config1 & 1;
        return 0;
}

static uint64_t pmu_counters(const struct fake_pmu *pmu)
{
        uint32_t fixed = pmu->fixed_counters;

        return ((UINT64_C(1) << (pmu->n_programmable ?: 32)) - 1) |
               (fixed & FIXED_INSTRUCTIONS ? FIXED(0) : 0) | (fixed & FIXED_CYCLES ? FIXED(1) : 0) |
               (fixed & FIXED_REF_CYCLES ? FIXED(2) : 0) |
               (fixed & FIXED_SLOTS ? FIXED(3) | 0xff * TOPDOWN(0) : 0);
}

int fake_driver_init(const struct fake_machine *machine, struct fake_event *event,
                     const struct fake_event *leader)
{
        int r = 0;

        event->counters = ANY;
        if (event->pmu->kind == PMU_CORE && machine->arm)
                r = arm_init(event);
        else if (event->pmu->kind == PMU_CORE && strstr(machine->cpuinfo, "AuthenticAMD"))
                r = amd_init(event, machine);
        else if (event->pmu->kind == PMU_CORE)
                r = intel_init(event, leader);

        event->counters &= pmu_counters(event->pmu) & (event->is_pair ? EVEN | ~ANY : UINT64_MAX);
        return r < 0 ? r : event->counters ? 0 : -EINVAL;
}

/* Events that want the same value share a register. */
static bool registers_suffice(const struct fake_event *const *events, size_t n_events)
{
        unsigned n_taken[FAKE_REGISTER_FRONTEND + 1] = { 0 };

        for (size_t i = 0; i < n_events; i++) {
                bool shares = false;

                for (size_t k = 0; k < i; k++)
                        shares |= events[k]->extra_register == events[i]->extra_register &&
                                  events[k]->extra_value == events[i]->extra_value;
                n_taken[events[i]->extra_register] += !shares;
        }
        return n_taken[FAKE_REGISTER_OFFCORE] <= 2 && n_taken[FAKE_REGISTER_LATENCY] <= 1 &&
               n_taken[FAKE_REGISTER_FRONTEND] <= 1;
}

/* A fixed counter if it can, else the lowest that is free. */
static bool counter_take(uint64_t *used, const struct fake_event *event)
{
        uint64_t vacant = event->counters & ~*used;

        if (vacant & ~ANY)
                vacant &= ~ANY;
        else if (event->is_pair)
                vacant &= ~*used >> 1 & pmu_counters(event->pmu) >> 1;

        uint64_t lowest = vacant & -vacant;
        *used |= event->is_pair && (lowest & ANY) ? 3 * lowest : lowest;
        return lowest != 0;
}

bool fake_driver_fits(const struct fake_machine *machine, const struct fake_event *const *events,
                      size_t n_events)
{
        uint64_t used = 0;

        if (n_events == 0 || events[0]->pmu->n_programmable == 0)
                return true;

        /* x86 serves those with the least choice first, and Arm each as it comes. */
        for (int n_choices = 1; n_choices <= (machine->arm ? 1 : 33); n_choices++)
                for (size_t i = 0; i < n_events; i++)
                        if ((machine->arm ||
                             __builtin_popcountll(events[i]->counters) == n_choices) &&
                            !counter_take(&used, events[i]))
                                return false;
        return registers_suffice(events, n_events);
}
