#include "daemon/plan/sampled.h"

#include "daemon/events/encoding.h"
#include "daemon/machine/sysfs.h"
#include "daemon/machine/trial.h"
#include "daemon/plan/arrange.h"
#include "daemon/plan/waiting.h"
#include "daemon/sampling/ring/record.h"

enum {
        /* The kernel takes a shorter one without a word, and uses this. */
        MIN_CLOCK_PERIOD_NS = 10000,
        /* These interrupt others' work too. */
        MIN_SHORT_LIVED_PERIOD_NS = 100000,
        MIN_RING_BYTES = 64 << 10,
        /* What the kernel lets anybody lock for each CPU. */
        USUAL_RING_BYTES = 512 << 10,
        SAMPLE_BYTES = 64,
        STACK_BYTES = 192,
        BRANCHES_BYTES = 768,
};

static int check_rate(const struct machine *machine, const char *name,
                      const struct event_request *request, const struct perf_event_attr *attr,
                      struct error *err)
{
        uint64_t max_hz = UINT64_MAX;

        kernel_read_number(machine->kernel, &max_hz, "/proc/sys/kernel/perf_event_max_sample_rate");
        if (request->frequency_hz > max_hz) {
                error_hint(err,
                           "The kernel lowers kernel.perf_event_max_sample_rate by itself when "
                           "samples take too long. Ask for less, or raise it.");
                return error_set(err, ERROR_LIMIT,
                                 "cannot sample '%s' at %" PRIu64
                                 " Hz: kernel.perf_event_max_sample_rate is %" PRIu64,
                                 name, request->frequency_hz, max_hz);
        }
        if (attr_is_clock(attr) &&
            (request->period ?: NS_PER_S / request->frequency_hz) < MIN_CLOCK_PERIOD_NS) {
                error_hint(err, "A clock's period is in nanoseconds: 1000000 is 1 ms.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "cannot sample '%s' more often than every %d ns", name,
                                 MIN_CLOCK_PERIOD_NS);
        }
        return 0;
}

static unsigned highest_precision(const struct plan_event *planned, const struct pmu *pmu,
                                  enum claim claim)
{
        /* Such a run would pause for every other that wants the one most precise counter. */
        bool makes_way = planned->is_default && claim == CLAIM_BACKGROUND;
        /* IBS gives a program counter that is older than the registers which unwind the stack. */
        bool unwinds = planned->is_default && planned->request.callchain &&
                       planned->request.unwind != UNWIND_FP;

        if (pmu->design == DESIGN_INTEL)
                return makes_way ? 2 : 3;
        if (pmu->design == DESIGN_AMD)
                return makes_way || unwinds || planned->request.timebase ? 0 : 2;
        /* The others take any level, and ignore it. */
        return 0;
}

static void encoding_choose_precision(struct encoding *encoding, const struct plan_event *planned,
                                      struct kernel *kernel, enum claim claim, struct place place)
{
        struct perf_event_attr attr = encoding->attr;

        ring_attr_for_samples(&attr, &planned->request);
        attr.precise_ip = highest_precision(planned, encoding->pmu, claim);
        while (attr.precise_ip > 0 && trial_alone(kernel, place, &attr) < 0)
                attr.precise_ip--;
        encoding->attr.precise_ip = attr.precise_ip;
}

void plan_choose_precision(struct plan *plan, const struct machine *machine,
                           const struct config *config, struct place place)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct plan_event *planned = &plan->events[i];
                const struct pmu_event *event = &plan->list.events[i];

                if (!event_request_is_sampled(&planned->request) ||
                    !(event->wants_most_precision || planned->is_default))
                        continue;

                for (struct encoding *encoding = event->encodings;
                     encoding < event->encodings + event->n_encodings; encoding++) {
                        if (trial_place(&place, machine, encoding->pmu, &plan->cpus) >= 0)
                                encoding_choose_precision(encoding, planned, machine->kernel,
                                                          config->claim, place);
                        /* Without precision it would open, and count 0. */
                        if (event->needs_precision && encoding->attr.precise_ip == 0)
                                encoding->attr.precise_ip = 1;
                }
        }
}

/* The event is known to count here, so what fails is the sampling. */
static int check_leader(struct plan *plan, const struct machine *machine,
                        const struct plan_member *leader, struct place place, struct error *err)
{
        const struct event_request *request = &plan->events[leader->event].request;
        const struct pmu_event *event = &plan->list.events[leader->event];
        struct perf_event_attr attr = leader->encoding->attr;

        int r = check_rate(machine, event->name, request, &attr, err);
        if (r < 0 || event->skips_trial ||
            trial_place(&place, machine, leader->encoding->pmu, &plan->cpus) < 0)
                return r;

        ring_attr_for_samples(&attr, request);
        r = trial_alone(machine->kernel, place, &attr);
        if ((r == -EOPNOTSUPP || r == -EINVAL) && attr_goes_to_ibs(&attr, leader->encoding->pmu)) {
                error_hint(err, "AMD's precise samples have no last branches, and a period must "
                                "be a multiple of 16.");
                return error_set(err, ERROR_UNSUPPORTED, "cannot sample '%s' in that way",
                                 event->name);
        }
        if (r == -EOPNOTSUPP || r == -EINVAL) {
                error_hint(err, request->branches
                                        ? "That takes a hardware event on a PMU that records "
                                          "branches. pmu.properties says whether this one does."
                                        : "Count it without samples. A timebase can then read it.");
                return error_set(err, ERROR_UNSUPPORTED, "cannot sample '%s'%s here", event->name,
                                 request->branches ? " with its last branches" : "");
        }
        if (r < 0)
                return event_explain_failure(machine, event, leader->encoding, place, r, err);

        if (request->timebase && plan->target == TARGET_PID) {
                attr.inherit = 1;
                plan->timebase_stays = trial_alone(machine->kernel, place, &attr) == -EINVAL;
        }
        return 0;
}

/* What one CPU writes in a second. The rate of anything but a clock is anybody's guess. */
static uint64_t estimate_bytes_per_second(const struct plan *plan, const struct plan_member *leader)
{
        const struct event_request *request = &plan->events[leader->event].request;
        uint64_t size = SAMPLE_BYTES + request->callchain * STACK_BYTES +
                        request->branches * BRANCHES_BYTES +
                        request->timebase * plan->list.n_events * 2 * sizeof(uint64_t);

        size *= 1 + request->short_lived;

        if (request->frequency_hz > 0)
                return request->frequency_hz * size;
        return attr_is_clock(&leader->encoding->attr) ? NS_PER_S / request->period * size
                                                      : USUAL_RING_BYTES;
}

/* Two seconds' worth need no wake-up of their own. At high rates it must outlast a busy CPU. */
static uint64_t ring_bytes_for(uint64_t bytes_per_second)
{
        uint64_t roomy = MIN(MAX(2 * bytes_per_second, MIN_RING_BYTES), USUAL_RING_BYTES);

        return MIN(MAX(roomy, bytes_per_second / 5), LIMIT_USER_BUFFER_KB * 1024);
}

static int check_self(const struct plan *plan, struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                if (!plan->events[i].request.timebase)
                        continue;

                error_hint(err, "Measure the process by its pid to record a timebase.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "a 'self' target records no samples, so it has no timebase");
        }
        return 0;
}

static const char *short_lived_obstacle(const struct plan *plan, const struct config *config,
                                        size_t index)
{
        const struct event_request *request = &plan->events[index].request;
        const struct pmu_event *event = &plan->list.events[index];

        if (event->n_encodings == 0 || !attr_is_clock(&event->encodings[0].attr) ||
            !event_request_is_sampled(request) || request->timebase)
                return "it takes a sampled cpu-clock or task-clock that is no timebase";
        if (plan->target != TARGET_PID || !config->target.children)
                return "it is for a process with its children; CPUs and cgroups do not need it";
        if (config->claim == CLAIM_BACKGROUND || config->delay_ms > 0)
                return "the CPUs' clocks cannot pause, as for a delay or a background claim";
        if ((request->period ?: NS_PER_S / request->frequency_hz) < MIN_SHORT_LIVED_PERIOD_NS)
                return "the rate is at most 10,000 Hz";
        for (size_t i = 0; i < index; i++)
                if (plan->events[i].request.short_lived)
                        return "only one event can do that";
        return NULL;
}

static int check_short_lived(const struct plan *plan, const struct config *config,
                             struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const char *obstacle = plan->events[i].request.short_lived
                                               ? short_lived_obstacle(plan, config, i)
                                               : NULL;

                if (obstacle) {
                        error_hint(err, "Leave out 'short_lived' (--short-lived).");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "cannot sample short-lived tasks by '%s': %s",
                                         plan->list.events[i].name, obstacle);
                }
        }
        return 0;
}

int plan_check_sampling(struct plan *plan, const struct machine *machine,
                        const struct config *config, struct place place, struct error *err)
{
        uint64_t wanted = 0;

        int r = check_short_lived(plan, config, err)
                        ?: plan_check_off_cpu(plan, machine, config, place, err);
        if (r < 0 || plan->target == TARGET_SELF)
                return r ?: check_self(plan, err);

        for (size_t i = 0; i < plan->n_groups; i++) {
                if (!plan->groups[i].sampled)
                        continue;

                r = check_leader(plan, machine, &plan->groups[i].members[0], place, err);
                if (r < 0)
                        return r;
                wanted += estimate_bytes_per_second(plan, &plan->groups[i].members[0]);
        }
        if (!plan_is_sampled(plan))
                return 0;

        plan->ring_is_fixed = config->buffer_kb > 0;
        wanted = plan->ring_is_fixed ? (uint64_t)config->buffer_kb * 1024 : ring_bytes_for(wanted);
        for (plan->ring_bytes = MAX(plan->ring_bytes, (size_t)getpagesize());
             plan->ring_bytes < wanted;)
                plan->ring_bytes *= 2;
        return 0;
}

static bool is_follower(const struct plan *plan, size_t event)
{
        const struct plan_event *planned = &plan->events[event];

        return planned->request.follow && !event_request_is_sampled(&planned->request) &&
               planned->quality < QUALITY_NOT_COUNTED && plan->list.events[event].tool == TOOL_NONE;
}

static bool leads_timebase(const struct plan *plan, const struct plan_group *group)
{
        return group->sampled && plan->events[group->members[0].event].request.timebase;
}

static int refuse_follower(const struct plan *plan, const struct plan_group *group, size_t event,
                           struct error *err)
{
        error_hint(err, "Give it \"follow\": false to count it apart from the timebase.");
        return error_set(
                err, ERROR_UNSUPPORTED, "'%s' does not fit in the group of the timebase '%s'",
                plan->list.events[event].name, plan->list.events[group->members[0].event].name);
}

/* A software leader with hardware followers counts as a group of each core PMU. */
static int move_to_core_pmus(struct plan *plan, const struct machine *machine, size_t index)
{
        bool is_needed = false;

        for (size_t i = 0; i < plan->list.n_events; i++)
                is_needed |= is_follower(plan, i) &&
                             plan->list.events[i].encodings[0].pmu->kind == PMU_CORE;
        if (!is_needed || plan->groups[index].pmu->kind != PMU_SOFTWARE)
                return 0;

        plan->groups[index].pmu = &machine->pmus[0];
        for (size_t i = 1; i < machine->n_core_pmus; i++) {
                struct plan_group *copy = ARRAY_APPEND(plan->groups, plan->n_groups);
                if (!copy || !ARRAY_APPEND(copy->members, copy->n_members))
                        return -ENOMEM;

                copy->members[0] = plan->groups[index].members[0];
                copy->pmu = &machine->pmus[i];
                copy->pinned = plan->groups[index].pinned;
                copy->sampled = true;
        }
        return 0;
}

static int add_shadows(struct plan *plan, struct plan_group *group, struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                for (size_t k = 0; is_follower(plan, i) && k < event->n_encodings; k++) {
                        const struct encoding *encoding = &event->encodings[k];

                        if (encoding->pmu->kind == PMU_UNCORE)
                                return refuse_follower(plan, group, i, err);
                        if (encoding->pmu->kind == PMU_CORE && encoding->pmu != group->pmu)
                                continue;

                        struct plan_member *member = ARRAY_APPEND(group->members, group->n_members);
                        if (!member)
                                return error_no_memory(err);
                        *member = (struct plan_member){ i, encoding, .shadow = true };
                }
        }
        return 0;
}

/* 1 if the followers' own counters fit beside the group, else 0. */
static int try_group(const struct plan *plan, const struct machine *machine,
                     const struct plan_group *group, struct place place, struct error *err)
{
        if (trial_place(&place, machine, group->pmu, &plan->cpus) < 0)
                return 1;

        CLEANUP(trial_clear) struct trial trial = { .kernel = machine->kernel, .place = place };
        for (size_t i = 0; i < group->n_members; i++) {
                const struct plan_member *member = &group->members[i];

                int r = trial_add(&trial, &member->encoding->attr);
                if (r == -EINVAL || r == -ENOSPC)
                        return refuse_follower(plan, group, member->event, err);
                if (r < 0)
                        return event_explain_failure(machine, &plan->list.events[member->event],
                                                     member->encoding, place, r, err);
        }
        for (size_t i = 1; i < group->n_members; i++)
                if (encoding_is_scarce(group->members[i].encoding) &&
                    trial_add(&trial, &group->members[i].encoding->attr) < 0)
                        return 0;
        return 1;
}

/* Leaves each follower that takes a counter with only the one in the timebase's group. */
static void drop_own_counters(struct plan *plan)
{
        for (size_t g = 0; g < plan->n_groups; g++) {
                struct plan_group *group = &plan->groups[g];
                size_t n_kept = 0;

                for (size_t i = 0; i < group->n_members; i++) {
                        struct plan_member member = group->members[i];
                        bool is_single = is_follower(plan, member.event) &&
                                         encoding_is_scarce(member.encoding);

                        member.shadow &= !is_single;
                        if (!is_single || group->sampled)
                                group->members[n_kept++] = member;
                }
                group->n_members = n_kept;
        }
        plan_drop_empty_groups(plan);
}

int plan_gather_followers(struct plan *plan, const struct machine *machine, struct place place,
                          struct error *err)
{
        size_t leader = SIZE_MAX;
        bool has_room = true;

        for (size_t i = 0; i < plan->n_groups; i++) {
                if (!leads_timebase(plan, &plan->groups[i]))
                        continue;
                if (leader != SIZE_MAX && leader != plan->groups[i].members[0].event) {
                        error_hint(err, "Name one event in the entry that has 'timebase'.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "only one event can be the timebase");
                }
                leader = plan->groups[i].members[0].event;
                if (move_to_core_pmus(plan, machine, i) < 0)
                        return error_no_memory(err);

                int r = add_shadows(plan, &plan->groups[i], err);
                if (r >= 0)
                        r = try_group(plan, machine, &plan->groups[i], place, err);
                if (r < 0)
                        return r;
                has_room &= r > 0;
        }
        if (!has_room)
                drop_own_counters(plan);
        return 0;
}
