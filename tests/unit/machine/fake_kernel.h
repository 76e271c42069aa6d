/*
 * A kernel for machines that the tests do not have. Its files are real, in a temporary directory.
 * Its event descriptors are numbers that only it knows, and are never reused. Any thread may use
 * it. It aborts when it is misused, as by closing a descriptor twice.
 */
#pragma once

#include <pthread.h>

#include "daemon/machine/machine.h"

enum {
        FAKE_MAX_GROUP = 512,
};

/* Whose rules say which counters can take an event. */
enum fake_core {
        /* Any, but for the events that only a fixed counter has. */
        FAKE_CORE_PLAIN,
        /* Sapphire Rapids and its successors, and the big cores of hybrid machines. */
        FAKE_CORE_GOLDEN_COVE,
        FAKE_CORE_GRACEMONT,
        FAKE_CORE_ZEN,
};

/* Intel's registers that qualify an event. */
enum fake_register {
        FAKE_REGISTER_NONE,
        FAKE_REGISTER_OFFCORE,
        FAKE_REGISTER_LATENCY,
        FAKE_REGISTER_FRONTEND,
};

struct fake_pmu {
        const char *name;
        uint32_t type;
        enum pmu_kind kind;
        /* Its `cpus` or `cpumask` file. NULL: it has none, and covers every CPU. */
        const char *cpus;
        /* 0: any number. */
        unsigned n_programmable;
        /* FIXED_ bits. */
        uint32_t fixed_counters;
        /* A bit for each PERF_COUNT_HW_ event that it lacks. */
        uint32_t missing_events;
        /* Paths below its directory, each followed by the file's text, and then NULL. */
        const char *const *files;
        enum fake_core core;
        unsigned max_precise;
};

struct fake_machine {
        /* Present and online. */
        const char *cpus;
        const char *cpuinfo;
        /* As Linux 6.1 on arm64: no extended types, and a disabled leader is not checked. */
        bool arm;
        /* Up to one without a name. Software, tracepoint and breakpoint PMUs are always there. */
        const struct fake_pmu *pmus;
        /* Further files: the text of each by its path. May be NULL. */
        const struct json_object *files;
};

/* Loads what `pmuctl doctor --report` has saved. It lasts as long as the program. */
const struct fake_machine *fake_machine_load(const char *path);

#define FAKE_REPORTS SOURCE_ROOT "/tests/unit/machine/reports"
/* "intel-server", "intel-hybrid", "amd" or "neoverse". */
#define FAKE_REPORTED(name) (*fake_machine_load(FAKE_REPORTS "/" name ".json"))

/* CPUs 0-3. `cpu`: 4 programmable counters; cycles, instructions and ref-cycles are fixed. */
extern const struct fake_machine fake_intel;
/* `cpu_core` (type 4, CPUs 0-3, 8 counters, slots) and `cpu_atom` (type 10, CPUs 4-7, 6). */
extern const struct fake_machine fake_hybrid;
/*
 * CPUs 0-7 with fake_intel's `cpu`. On CPUs 0 and 4: uncore_imc_0, _1 and _2 (types 20-22, 4
 * counters), uncore_imc_free_running_0, uncore_cha_0 and `power`. uncore_upi_0 has no CPU. `msr`.
 */
extern const struct fake_machine fake_uncore;
/* fake_intel's `cpu` on CPUs 0, 2-3 and 8. */
extern const struct fake_machine fake_sparse;
/* CPUs 0-1, and no hardware. */
extern const struct fake_machine fake_no_pmu;
/* CPUs 0-255. An AMD `cpu` with 6 programmable counters and no fixed one. */
extern const struct fake_machine fake_large;
/* CPUs 0-1. `armv8_pmuv3_0` (type 8): 6 programmable counters and the cycle counter. */
extern const struct fake_machine fake_arm;
/* The same twice: `armv8_cortex_a53` (type 8, CPUs 0-3) and `armv8_cortex_a72` (9, CPUs 4-5). */
extern const struct fake_machine fake_big_little;

/* One call of event_open. A test may change the counts while no other thread runs. */
struct fake_event {
        struct perf_event_attr attr;
        struct place place;
        int group_fd;
        /* What the call returned. */
        int fd;
        const struct fake_pmu *pmu;
        uint64_t id;

        /* What its driver makes of it: a bit for each counter that can take it, fixed ones from 32.
         */
        uint64_t counters;
        bool is_pair;
        enum fake_register extra_register;
        uint64_t extra_value;
        bool counts_nothing;
        uint64_t rotated_at;

        bool open;
        bool enabled;
        /* Its CPU went offline. It never counts again. */
        bool frozen;
        /* Set it on a pinned leader to have it lose its counter, so that it reads 0 bytes. */
        bool evicted;
        struct fake_event *leader;
        struct fake_event *next_member;

        uint64_t value;
        uint64_t enabled_ns;
        uint64_t running_ns;
        uint64_t lost;
        /* The one that it has mapped or been redirected to, or NULL. */
        struct fake_ring *ring;
        /* For a clock that has been armed: how many more times it overflows, and when next. */
        unsigned n_overflows;
        uint64_t due_ns;
};

struct fake_kernel {
        struct kernel kernel;
        const struct fake_machine *description;
        /* Every open in order, failed ones too. Loading the machine makes some. */
        struct fake_event **events;
        size_t n_events;
        size_t n_open;
        size_t n_reads;
        size_t n_file_opens;
        /* Set it to refuse CPUs and kernel mode, as to a plain user at paranoid level 2. */
        bool unprivileged;
        /* Set it to have core PMUs count but refuse to sample, as some hypervisors' do. */
        bool no_interrupt;
        /* Set it to refuse larger rings, as a limit on locked memory does. */
        size_t max_ring_bytes;
        /* Set it to what core events that include guests fail with, as beside a mediated PMU. */
        int guest_failure;

        pthread_mutex_t lock;
        char *root;
        struct cpuset online;
        size_t failing_open;
        int failure;
        uint64_t n_rotations;
        struct fake_ring **rings;
        size_t n_rings;
        /* Pairs of a tid and the tid that it was forked from. */
        pid_t (*forks)[2];
        size_t n_forks;
};

struct fake_kernel *fake_kernel_new(const struct fake_machine *description);
void fake_kernel_free(struct fake_kernel *fake);
DEFINE_CLEANUP(struct fake_kernel, fake_kernel_free)

/* machine_new() on this kernel. The caller frees it. */
struct machine *fake_kernel_load(struct fake_kernel *fake);

/* Creates or replaces a file such as "/proc/sys/kernel/nmi_watchdog". NULL removes it, or a tree.
 */
void fake_kernel_write(struct fake_kernel *fake, const char *path, const char *text);
/* Has the nth open from now fail, counting from 1. */
void fake_kernel_fail_open(struct fake_kernel *fake, size_t nth, int negative_errno);
/* Offline, a CPU's groups fall apart and freeze for good. Uncore events count on. */
void fake_kernel_set_online(struct fake_kernel *fake, int cpu, bool online);
/* Enables the events of tasks that wait for an exec. */
void fake_kernel_exec(struct fake_kernel *fake);

struct fake_step {
        uint64_t value;
        uint64_t enabled_ns;
        uint64_t running_ns;
        /* Only the events of this PMU. NULL: all. */
        const char *pmu;
};

/* Adds the step to each event that is counting. */
void fake_kernel_advance(struct fake_kernel *fake, struct fake_step step);
/* Whether it is open and enabled, as is its leader, and has not lost its CPU or its counter. */
bool fake_event_is_counting(const struct fake_event *event);

/* Has each armed clock write the records that it owes up to that time, with the present values. */
void fake_kernel_fire_timers(struct fake_kernel *fake, uint64_t until_ns);

/* Who is running where. What it does is recorded at the present time, by each event that sees it.
 */
struct fake_task {
        int cpu;
        pid_t pid;
        pid_t tid;
};

/* Every sampled event that sees the task overflows once. The stack is innermost first, and user
 * code. */
void fake_task_sample(struct fake_kernel *fake, struct fake_task task, const uint64_t *stack,
                      size_t n_frames);
/* The child inherits the events that ask for it. */
void fake_task_fork(struct fake_kernel *fake, struct fake_task parent, struct fake_task child);
void fake_task_exec(struct fake_kernel *fake, struct fake_task task, const char *name);
/* Code from the start of a file, which need not exist. */
void fake_task_map(struct fake_kernel *fake, struct fake_task task, uint64_t start, uint64_t size,
                   const char *path);
void fake_task_exit(struct fake_kernel *fake, struct fake_task task);

/*
 * Lets time pass with the task on its CPU, and the events share the counters as the kernel would
 * have them: the watchdog, then pinned groups, then the others in rotation.
 */
void fake_kernel_run(struct fake_kernel *fake, unsigned n_ms, struct fake_task task);

/* What an event gains in each millisecond of that on a counter. */
static inline uint64_t fake_rate(const struct perf_event_attr *attr)
{
        return 1000 + (attr->config & 0xffff);
}

/* For the fake kernel's own files. */
/* NULL unless it is open. */
struct fake_event *fake_event_find(const struct fake_kernel *fake, int fd);
bool fake_pmu_covers(const struct fake_pmu *pmu, int cpu);
/* Settles what the event needs, and perhaps moves it to another PMU. leader may be NULL. */
int fake_driver_init(const struct fake_machine *machine, struct fake_event *event,
                     const struct fake_event *leader);
/* Whether these events of one PMU can all count at once. */
bool fake_driver_fits(const struct fake_machine *machine, const struct fake_event *const *events,
                      size_t n_events);
void fake_rings_init(struct fake_kernel *fake);
void fake_rings_clear(struct fake_kernel *fake);
