#include "daemon/events/known.h"

#include <strings.h>

struct plain_event {
        const char *name;
        const char *alias;
        const char *description;
        const char *arm_alias;
};

static const struct plain_event hardware[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = { "cycles", "cpu-cycles",
                                       "Core cycles, at the core's changing speed", "cpu_cycles" },
        [PERF_COUNT_HW_INSTRUCTIONS] = { "instructions", NULL, "Instructions retired",
                                         "inst_retired" },
        [PERF_COUNT_HW_CACHE_REFERENCES] = { "cache-references", NULL, "Cache accesses",
                                             "l1d_cache" },
        [PERF_COUNT_HW_CACHE_MISSES] = { "cache-misses", NULL, "Cache accesses that missed",
                                         "l1d_cache_refill" },
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { "branches", "branch-instructions",
                                                "Branches retired", "br_retired" },
        [PERF_COUNT_HW_BRANCH_MISSES] = { "branch-misses", NULL, "Branches mispredicted",
                                          "br_mis_pred" },
        [PERF_COUNT_HW_BUS_CYCLES] = { "bus-cycles", NULL, "Cycles of the bus clock",
                                       "bus_cycles" },
        [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { "stalled-cycles-frontend",
                                                    "idle-cycles-frontend",
                                                    "Cycles without an instruction to issue",
                                                    "stall_frontend" },
        [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { "stalled-cycles-backend", "idle-cycles-backend",
                                                   "Cycles spent waiting for data or a free unit",
                                                   "stall_backend" },
        [PERF_COUNT_HW_REF_CPU_CYCLES] = { "ref-cycles", NULL, "Core cycles, at a constant speed" },
};

static const struct plain_event software[] = {
        [PERF_COUNT_SW_CPU_CLOCK] = { "cpu-clock", NULL, "Time, by each CPU's timer" },
        [PERF_COUNT_SW_TASK_CLOCK] = { "task-clock", NULL, "Time that the target spent on a CPU" },
        [PERF_COUNT_SW_PAGE_FAULTS] = { "page-faults", "faults", "Page faults" },
        [PERF_COUNT_SW_CONTEXT_SWITCHES] = { "context-switches", "cs", "Context switches" },
        [PERF_COUNT_SW_CPU_MIGRATIONS] = { "cpu-migrations", "migrations",
                                           "Moves of a task to another CPU" },
        [PERF_COUNT_SW_PAGE_FAULTS_MIN] = { "minor-faults", NULL,
                                            "Page faults served from memory" },
        [PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { "major-faults", NULL,
                                            "Page faults that waited for storage" },
        [PERF_COUNT_SW_ALIGNMENT_FAULTS] = { "alignment-faults", NULL,
                                             "Unaligned accesses that the kernel fixed up" },
        [PERF_COUNT_SW_EMULATION_FAULTS] = { "emulation-faults", NULL,
                                             "Instructions that the kernel emulated" },
        [PERF_COUNT_SW_DUMMY] = { "dummy", NULL, "Counts nothing" },
        [PERF_COUNT_SW_BPF_OUTPUT] = { "bpf-output", NULL, "Carries the output of BPF programs" },
        [PERF_COUNT_SW_CGROUP_SWITCHES] = { "cgroup-switches", NULL,
                                            "Context switches to a task of another cgroup" },
};

static const struct plain_event off_cpu = {
        "off-cpu", NULL, "Context switches; sampled, the time that threads wait"
};

static const struct plain_event tools[] = {
        [TOOL_DURATION] = { "duration_time", NULL, "Time that passed" },
        [TOOL_USER_TIME] = { "user_time", NULL,
                             "CPU time in user mode, as the kernel accounts it" },
        [TOOL_SYSTEM_TIME] = { "system_time", NULL, "CPU time in the kernel, as it accounts that" },
};

/* Where a maker's driver gives a generic name a meaning of its own. */
static const struct {
        enum pmu_design design;
        const char *name;
        const char *description;
} meanings[] = {
        { DESIGN_INTEL, "cache-references", "Accesses to the last-level cache" },
        { DESIGN_INTEL, "cache-misses", "Accesses that missed the last-level cache" },
        { DESIGN_AMD, "cache-references", "Requests to the level 2 cache, not the last level" },
        { DESIGN_AMD, "cache-misses",
          "Requests that missed the level 2 cache, not the last level" },
        { DESIGN_AMD, "L1-dcache-loads", "Level 1 data cache: loads and stores" },
        { DESIGN_AMD, "dTLB-loads", "Since Zen: only accesses that missed the level 1 data TLB" },
        { DESIGN_AMD, "dTLB-load-misses", "Loads and stores that missed both data TLBs" },
        { DESIGN_AMD, "iTLB-loads",
          "Since Zen: only fetches that missed the level 1 TLB and hit level 2" },
        { DESIGN_ARM, "cache-references", "Accesses to the level 1 data cache" },
        { DESIGN_ARM, "cache-misses", "Refills of the level 1 data cache" },
};

enum {
        MAX_SPELLINGS = 5,
        LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
        STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
        PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

/* A cache event's name is CACHE[-OPERATION][-RESULT]. These tables are in the kernel's order. */
static const char *const cache_words[][MAX_SPELLINGS] = {
        { "L1-dcache", "l1-d", "l1d", "L1-data" },
        { "L1-icache", "l1-i", "l1i", "L1-instruction" },
        { "LLC", "L2" },
        { "dTLB", "d-tlb", "Data-TLB" },
        { "iTLB", "i-tlb", "Instruction-TLB" },
        { "branch", "branches", "bpu", "btb", "bpc" },
        { "node" },
};
static const char *const operation_words[][MAX_SPELLINGS] = {
        { "load", "loads", "read" },
        { "store", "stores", "write" },
        { "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static const char *const result_words[][MAX_SPELLINGS] = {
        { "refs", "reference", "ops", "access" },
        { "misses", "miss" },
};

static const struct {
        const char *description;
        unsigned operations;
        /* For loads and for their misses. */
        const char *arm_aliases[2];
} caches[ARRAY_SIZE(cache_words)] = {
        { "Level 1 data cache", LOADS | STORES | PREFETCHES, { "l1d_cache", "l1d_cache_refill" } },
        { "Level 1 instruction cache", LOADS | PREFETCHES, { "l1i_cache", "l1i_cache_refill" } },
        { "Last-level cache", LOADS | STORES | PREFETCHES, { "ll_cache_rd", "ll_cache_miss_rd" } },
        { "Data TLB", LOADS | STORES | PREFETCHES, { "l1d_tlb", "l1d_tlb_refill" } },
        { "Instruction TLB", LOADS, { "l1i_tlb", "l1i_tlb_refill" } },
        { "Branch predictor", LOADS, { "br_pred", "br_mis_pred" } },
        { "Local NUMA node", LOADS | STORES | PREFETCHES },
};

/* Takes a word and the dash after it off *text. Gives the word's row, or -1. */
static int word_take(const char **text, const char *const words[][MAX_SPELLINGS], size_t n_rows)
{
        for (size_t row = 0; row < n_rows; row++)
                for (size_t i = 0; i < MAX_SPELLINGS && words[row][i]; i++) {
                        size_t length = strlen(words[row][i]);

                        if (strncasecmp(*text, words[row][i], length) != 0)
                                continue;

                        const char *end = *text + length;
                        if (*end && !(*end == '-' && end[1]))
                                continue;
                        *text = *end ? end + 1 : end;
                        return (int)row;
                }
        return -1;
}

static bool cache_find(struct generic *ret, const char *name)
{
        int cache = word_take(&name, cache_words, ARRAY_SIZE(cache_words));
        if (cache < 0)
                return false;

        int operation = word_take(&name, operation_words, ARRAY_SIZE(operation_words));
        int result = word_take(&name, result_words, ARRAY_SIZE(result_words));
        if (operation < 0)
                operation = word_take(&name, operation_words, ARRAY_SIZE(operation_words));

        operation = MAX(operation, PERF_COUNT_HW_CACHE_OP_READ);
        result = MAX(result, PERF_COUNT_HW_CACHE_RESULT_ACCESS);
        if (*name || !(caches[cache].operations >> operation & 1))
                return false;

        ret->type = PERF_TYPE_HW_CACHE;
        ret->config = (uint64_t)(cache | operation << 8 | result << 16);
        return true;
}

static bool plain_find(uint64_t *ret, const struct plain_event *table, size_t n, const char *name)
{
        for (size_t i = 0; i < n; i++)
                if (strcasecmp(name, table[i].name) == 0 ||
                    (table[i].alias && strcasecmp(name, table[i].alias) == 0)) {
                        *ret = i;
                        return true;
                }
        return false;
}

bool generic_find(struct generic *ret, const char *name)
{
        ret->is_off_cpu = strcasecmp(name, off_cpu.name) == 0;
        if (ret->is_off_cpu)
                name = software[PERF_COUNT_SW_CONTEXT_SWITCHES].name;

        if (plain_find(&ret->config, hardware, ARRAY_SIZE(hardware), name))
                ret->type = PERF_TYPE_HARDWARE;
        else if (plain_find(&ret->config, software, ARRAY_SIZE(software), name))
                ret->type = PERF_TYPE_SOFTWARE;
        else
                return cache_find(ret, name);
        return true;
}

enum tool generic_find_tool(const char *name)
{
        uint64_t index;

        return plain_find(&index, tools + 1, ARRAY_SIZE(tools) - 1, name) ? (enum tool)(index + 1)
                                                                          : TOOL_NONE;
}

const char *generic_unit(struct generic generic)
{
        bool is_clock = generic.config == PERF_COUNT_SW_CPU_CLOCK ||
                        generic.config == PERF_COUNT_SW_TASK_CLOCK;

        return generic.type == PERF_TYPE_SOFTWARE && is_clock ? "ns" : NULL;
}

const char *generic_arm_alias(struct generic generic)
{
        if (generic.type == PERF_TYPE_HARDWARE)
                return hardware[generic.config].arm_alias;
        if ((generic.config >> 8 & 0xff) != PERF_COUNT_HW_CACHE_OP_READ)
                return NULL;
        return caches[generic.config & 0xff].arm_aliases[generic.config >> 16];
}

struct walk {
        enum pmu_design design;
        known_visitor *visit;
        void *context;
};

static int walk_visit(const struct walk *walk, struct known_event event)
{
        for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
                if (meanings[i].design == walk->design &&
                    string_equal(meanings[i].name, event.name))
                        event.description = meanings[i].description;
        return walk->visit(&event, walk->context);
}

static int plain_walk(const struct walk *walk, const struct plain_event *table, size_t n,
                      const char *kind)
{
        int r = 0;

        for (const struct plain_event *event = table; r == 0 && event < table + n; event++)
                r = walk_visit(walk, (struct known_event){ event->name, event->alias, kind,
                                                           event->description });
        return r;
}

static int cache_visit(const struct walk *walk, size_t cache, size_t operation, bool misses)
{
        const char *const *words = operation_words[operation];
        char description[96];
        char name[64];

        snprintf(name, sizeof(name), "%s-%s%s", cache_words[cache][0], misses ? words[0] : words[1],
                 misses ? "-misses" : "");
        snprintf(description, sizeof(description), "%s: %s%s", caches[cache].description, words[1],
                 misses ? " that missed" : "");
        return walk_visit(walk, (struct known_event){ name, NULL, "cache", description });
}

int generic_walk(enum pmu_design design, known_visitor *visit, void *context)
{
        const struct walk walk = { design, visit, context };

        int r = plain_walk(&walk, hardware, ARRAY_SIZE(hardware), "hardware");
        if (r == 0)
                r = plain_walk(&walk, software, ARRAY_SIZE(software), "software");
        if (r == 0)
                r = plain_walk(&walk, &off_cpu, 1, "software");
        if (r == 0)
                r = plain_walk(&walk, tools + 1, ARRAY_SIZE(tools) - 1, "software");

        for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++)
                for (size_t operation = 0; operation < ARRAY_SIZE(operation_words); operation++)
                        if (r == 0 && caches[cache].operations >> operation & 1)
                                r = cache_visit(&walk, cache, operation, false)
                                            ?: cache_visit(&walk, cache, operation, true);
        return r;
}
