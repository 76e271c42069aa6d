#include "daemon/plan/arrange.h"

#include <sys/resource.h>

#include "daemon/events/encoding.h"
#include "daemon/model/stack_copy.h"
#include "daemon/plan/waiting.h"
#include "daemon/sampling/ring/record.h"

enum {
        /* What is bearable: for the program on one CPU, and for the one unwinder of them all. */
        MAX_AUTO_HZ = 5000,
        USUAL_WAITS_HZ = 1000,
        MAX_AUTO_TOTAL_HZ = 128000,
        MAX_LARGEST_COPY_HZ = 1000,

        MIN_RING_BYTES = 512 << 10,
        MAX_RING_BYTES = 8 << 20,
        /* A CPU's other ring, and the control pages of both. */
        SIDE_BAND_BYTES = 136 << 10,
        /* How long a ring lasts: the aim, what gets by on a busy machine, and the least of use. */
        ROOMY_RING_MS = 100,
        FAIR_RING_MS = 60,
        TIGHT_RING_MS = 12,
        MIN_SWITCH_RING_BYTES = 32 << 10,
        MAX_SWITCH_RING_BYTES = 1 << 20,
        MIN_RING_SAMPLES = 4,
};

/* The events that copy stacks so far, on one CPU. */
struct traffic {
        uint64_t hz;
        uint64_t bytes_per_second;
};

/* 0 if it is anybody's guess. */
static uint64_t rate_hz(const struct event_request *request, const struct pmu_event *event)
{
        if (request->off_cpu)
                return USUAL_WAITS_HZ;
        if (request->frequency_hz > 0 || !attr_is_clock(&event->encodings[0].attr))
                return request->frequency_hz;
        return MAX(NS_PER_S / request->period, 1);
}

static size_t count_rings(const struct plan *plan, const struct machine *machine)
{
        return MAX(cpuset_count(&plan->cpus) ?: cpuset_count(&machine->present), 1);
}

/* The largest ring that every CPU can have, within this part of the limit on locked memory. */
static uint64_t lockable_bytes(const struct plan *plan, const struct machine *machine,
                               unsigned parts)
{
        uint64_t allowance_kb = 516, n_rings = count_rings(plan, machine);
        uint64_t size = plan->is_for_operator ? MAX_RING_BYTES : LIMIT_USER_BUFFER_KB << 10;
        struct rlimit limit = { 0 };

        kernel_read_number(machine->kernel, &allowance_kb, "/proc/sys/kernel/perf_event_mlock_kb");
        getrlimit(RLIMIT_MEMLOCK, &limit);
        while (size > 0 &&
               size + SIDE_BAND_BYTES + plan->switch_ring_bytes + plan->wait_ring_bytes >
                       allowance_kb * 1024 + limit.rlim_cur / parts / n_rings)
                size /= 2;
        return size;
}

/* It takes a sixteenth of the locked memory at most, and more only to get by. */
static size_t choose_ring_bytes(const struct plan *plan, const struct machine *machine,
                                uint64_t bytes_per_ms)
{
        uint64_t size = MIN_RING_BYTES, most = 0;

        for (unsigned parts = 16;
             parts > 0 && most < MAX(bytes_per_ms * FAIR_RING_MS, MIN_RING_BYTES); parts /= 2)
                most = lockable_bytes(plan, machine, parts);
        while (size < bytes_per_ms * ROOMY_RING_MS)
                size *= 2;
        return MIN(size, most);
}

/* A burst of waits fills any ring in a few milliseconds, and must not push other samples out. */
static void set_waits_apart(struct plan *plan, const struct machine *machine, size_t fixed_bytes)
{
        size_t index = plan_find_off_cpu(plan), n_sampled = 0;

        for (size_t i = 0; i < plan->list.n_events; i++)
                n_sampled += event_request_is_sampled(&plan->events[i].request);
        if (index == NO_EVENT || plan->events[index].request.unwind != UNWIND_DWARF ||
            n_sampled < 2)
                return;

        for (size_t size = MIN_RING_BYTES; 2 * size <= (fixed_bytes ?: plan->ring_bytes); size *= 2)
                plan->wait_ring_bytes = size;
        if (plan->ring_bytes > lockable_bytes(plan, machine, 1))
                plan->ring_bytes /= 2;
}

static bool is_forbidden(const struct plan *plan, const struct machine *machine,
                         const struct pmu_event *event, struct place place)
{
        struct perf_event_attr attr = ring_attr_idle();

        attr.sample_type |= PERF_SAMPLE_STACK_USER;
        return trial_place(&place, machine, event->encodings[0].pmu, &plan->cpus) >= 0 &&
               trial_alone(machine->kernel, place, &attr) == STACK_COPY_FORBIDDEN;
}

/* These two say what stands against a copy of the stack, or give NULL. */

static const char *find_obstacle(const struct plan *plan, const struct machine *machine,
                                 size_t index, uint64_t ring_bytes, struct place place)
{
        if (STACK_COPY_REGISTERS == 0)
                return "pmud reads unwind tables only on x86-64 and arm64";
        if (is_forbidden(plan, machine, &plan->list.events[index], place))
                return "pmud.conf says stack_copies = no";
        /* The unwinder parses this user's files, and so is not shown the stacks of others. */
        if (plan->events[index].request.short_lived && !plan->is_for_operator)
                return "with short_lived, only operators may have stacks copied";
        if (ring_bytes < MIN_RING_SAMPLES * (uint64_t)plan->events[index].request.stack_bytes)
                return "the rings are too small to hold copies of the stack";
        return NULL;
}

static const char *find_burden(const struct plan *plan, const struct machine *machine,
                               struct traffic traffic, uint64_t ring_bytes)
{
        bool is_machine_wide = plan->target == TARGET_CPUS || plan->target == TARGET_CGROUP;
        /* Such a target can keep every CPU from draining. A wait says little without its callers.
         */
        bool needs_room = is_machine_wide && plan_find_off_cpu(plan) == NO_EVENT;
        uint64_t ring_ms = needs_room ? FAIR_RING_MS : TIGHT_RING_MS;

        if (traffic.hz > MAX_AUTO_HZ)
                return "it is sampled over 5000 times a second";
        if (is_machine_wide && traffic.hz * count_rings(plan, machine) > MAX_AUTO_TOTAL_HZ)
                return "its CPUs together are sampled over 128000 times a second";
        if (ring_bytes < traffic.bytes_per_second * ring_ms / 1000)
                return "the rings are too small for copies of the stack at this rate";
        return NULL;
}

/*
 * The kernel copies only as much as a stack has, so the largest copy costs shallow ones little.
 * But every sample takes that much of its ring.
 */
static bool affords_largest_copy(const struct plan *plan, const struct machine *machine,
                                 const struct config *config, uint64_t n_copies)
{
        uint64_t ring_bytes = config->buffer_kb > 0 ? (uint64_t)config->buffer_kb * 1024
                                                    : lockable_bytes(plan, machine, 8);

        return plan_is_for_task(plan) && plan_find_off_cpu(plan) == NO_EVENT &&
               n_copies <= MAX_LARGEST_COPY_HZ &&
               ring_bytes >=
                       MAX(n_copies * STACK_COPY_MAX_BYTES * FAIR_RING_MS / 1000, MIN_RING_BYTES);
}

int plan_choose_unwinding(struct plan *plan, const struct machine *machine,
                          const struct config *config, struct place place, struct error *err)
{
        uint64_t ring_bytes = (uint64_t)config->buffer_kb * 1024;
        struct traffic traffic = { 0 };

        if (plan_find_off_cpu(plan) != NO_EVENT)
                plan->switch_ring_bytes =
                        MIN(MAX(lockable_bytes(plan, machine, 4) / 2, MIN_SWITCH_RING_BYTES),
                            MAX_SWITCH_RING_BYTES);

        for (size_t i = 0; i < plan->list.n_events; i++) {
                struct event_request *request = &plan->events[i].request;
                const struct pmu_event *event = &plan->list.events[i];

                if (event->n_encodings == 0)
                        request->unwind = UNWIND_FP;
                if (request->unwind == UNWIND_FP)
                        continue;
                ring_bytes = ring_bytes ?: lockable_bytes(plan, machine, 1);

                uint64_t hz = rate_hz(request, event), guess_hz = hz ?: MAX_AUTO_HZ;
                /* A CPU's clock then runs beside the task's. */
                uint64_t n_copies = guess_hz * (1 + request->short_lived);
                if (request->stack_bytes == 0 && request->unwind == UNWIND_AUTO &&
                    affords_largest_copy(plan, machine, config, traffic.hz + n_copies))
                        request->stack_bytes = STACK_COPY_MAX_BYTES;
                request->stack_bytes = roundup(request->stack_bytes ?: STACK_COPY_DEFAULT_BYTES, 8);

                struct traffic with = { traffic.hz + guess_hz,
                                        traffic.bytes_per_second +
                                                n_copies * request->stack_bytes };
                const char *reason = find_obstacle(plan, machine, i, ring_bytes, place);

                if (reason && request->unwind == UNWIND_DWARF) {
                        error_hint(err, "With 'auto', pmud follows frame pointers in that case.");
                        return error_set(err, ERROR_UNSUPPORTED,
                                         "cannot unwind the stacks of '%s' by tables: %s",
                                         event->name, reason);
                }
                if (!reason && request->unwind == UNWIND_AUTO)
                        reason = hz == 0 ? "it is not known how often it will be sampled"
                                         : find_burden(plan, machine, with, ring_bytes);

                plan->events[i].unwind_reason = reason;
                request->unwind = reason ? UNWIND_FP : UNWIND_DWARF;
                traffic = reason ? traffic : with;
        }

        plan->copies_stacks = traffic.hz > 0;
        if (plan->copies_stacks && config->buffer_kb == 0)
                plan->ring_bytes =
                        choose_ring_bytes(plan, machine, traffic.bytes_per_second / 1000);
        set_waits_apart(plan, machine, (size_t)config->buffer_kb * 1024);
        return 0;
}
