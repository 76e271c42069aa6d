/* From a config's names to a plan's events and CPUs. arrange.c does the rest. */
#include "daemon/plan/plan.h"

#include "daemon/plan/group_attrs.h"
#include "proto/profile.h"

enum {
        /* Not in step with the kernel's tick, and not so fast that idle CPUs are throttled. */
        DEFAULT_FREQUENCY_HZ = 999,
        /* Long enough that no PMU refuses it. */
        TRIAL_PERIOD = INT32_MAX,
};

struct plan *plan_ref(struct plan *plan)
{
        plan->n_references++;
        return plan;
}

void plan_clear_groups(struct plan *plan)
{
        for (size_t i = 0; i < plan->n_groups; i++)
                free(plan->groups[i].members);
        for (size_t i = 0; i < plan->n_demands; i++)
                free(plan->demands[i].needs);
        free(steal(plan->groups));
        free(steal(plan->demands));
        plan->n_groups = plan->n_demands = plan->n_turns = 0;
}

void plan_free(struct plan *plan)
{
        if (!plan || --plan->n_references > 0)
                return;

        for (size_t i = 0; i < plan->list.n_events; i++) {
                free(plan->events[i].reason);
                free(plan->events[i].request.filter);
        }
        plan_clear_groups(plan);
        plan_free(plan->profile);
        group_attrs_free(plan->attrs, plan->n_attrs);
        metrics_free(plan->metrics, plan->n_metrics);
        event_list_clear(&plan->list);
        free(plan->events);
        free(plan->topology);
        free(plan);
}

bool plan_has_tracepoints(const struct plan *plan)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];

                if (event->n_encodings > 0 && event->encodings[0].attr.type == PERF_TYPE_TRACEPOINT)
                        return true;
        }
        return false;
}

bool plan_is_sampled(const struct plan *plan)
{
        for (size_t i = 0; i < plan->n_groups; i++)
                if (plan->groups[i].sampled)
                        return true;
        return false;
}

static int refuse_cpus(const struct cpuset *asked, const struct cpuset *online,
                       const struct machine *machine, struct error *err)
{
        struct cpuset missing = *asked;

        cpuset_subtract(&missing, online);
        int cpu = cpuset_next(&missing, 0);
        if (cpu < 0)
                return 0;

        CLEANUP(free) char *online_text = cpuset_format(online);
        error_hint(err, "The CPUs that are online are %s.", online_text ?: "unknown");
        return error_set(err, ERROR_NOT_FOUND, "CPU %d %s", cpu,
                         cpuset_has(&machine->present, cpu) ? "is offline" : "does not exist");
}

static int plan_choose_cpus(struct plan *plan, const struct machine *machine,
                            const struct target *target, struct error *err)
{
        struct cpuset online;

        if (target_is_task(target))
                return 0;

        int r = machine_online_cpus(machine, &online);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot tell which CPUs are online: %s",
                                 strerror(-r));

        if (target->kind == TARGET_CPUS && !target->all_cpus) {
                plan->cpus = target->cpus;
                return refuse_cpus(&target->cpus, &online, machine, err);
        }

        /* Those that are offline now are counted once they come up. */
        plan->cpus = machine->present;
        cpuset_unite(&plan->cpus, &online);
        return 0;
}

/* Tracepoints and breakpoints come in bursts, which a frequency would weigh wrongly. */
static void request_choose_rate(struct event_request *request, const struct pmu_event *event)
{
        uint32_t type = event->n_encodings > 0 ? event->encodings[0].attr.type : PERF_TYPE_RAW;

        /* Its stacks have a budget of their own: see wait_gate.h. */
        if (event->is_off_cpu && event_request_is_sampled(request)) {
                request->off_cpu = request->callchain = true;
                request->branches = request->short_lived = false;
                request->frequency_hz = 0;
                request->period = 1;
        }
        if (!request->sample || request->period > 0 || request->frequency_hz > 0)
                return;
        if (type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
                request->period = 1;
        else
                request->frequency_hz = DEFAULT_FREQUENCY_HZ;
}

/* As in perf, these say how to sample, and mean nothing where the entry only counts. */
static void request_take_terms(struct event_request *request, const struct pmu_event *event,
                               bool leads)
{
        if (!event_request_is_sampled(request))
                return;

        if (event->period > 0 || event->frequency_hz > 0) {
                request->period = event->period;
                request->frequency_hz = event->frequency_hz;
        }
        if (event->is_read_by_leader && leads)
                request->timebase = true;
        else if (event->is_read_by_leader)
                *request = (struct event_request){ .filter = request->filter, .follow = true };
}

static int request_set_filter(struct event_request *request, const struct pmu_event *event,
                              const char *filter, struct error *err)
{
        if (filter && !event->unsupported &&
            event->encodings[0].attr.type != PERF_TYPE_TRACEPOINT) {
                error_hint(err, "Name the tracepoints by themselves, and give them the filter.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'%s' is no tracepoint, so it takes no filter", event->name);
        }
        return string_set(&request->filter, filter) < 0 ? error_no_memory(err) : 0;
}

static int plan_add_request(struct plan *plan, const struct machine *machine,
                            const struct event_request *request, const char *text,
                            struct error *err)
{
        size_t first = plan->list.n_events;

        int r = event_list_parse(&plan->list, machine, text, err);
        if (r < 0)
                return r;

        for (size_t i = first; i < plan->list.n_events; i++) {
                struct pmu_event *event = &plan->list.events[i];

                plan->events[i].request = *request;
                plan->events[i].request.text = plan->events[i].request.filter = NULL;
                r = request_set_filter(&plan->events[i].request, event, request->filter, err);
                if (r < 0)
                        return r;
                plan->events[i].is_default = string_equal(request->text, "default");
                request_take_terms(&plan->events[i].request, event,
                                   i == first || !event->group || event->group != event[-1].group);
                request_choose_rate(&plan->events[i].request, event);
                if (!request->pinned)
                        continue;

                event->restricted = event->restricted ?: "pinned events";
                for (size_t k = 0; k < event->n_encodings; k++)
                        event->encodings[k].attr.pinned = 1;
        }
        return 0;
}

/* Whether the event opens on every PMU that has it: 0 or -errno. A period of 0 only counts. */
static int plan_try_event(const struct plan *plan, const struct machine *machine, const char *name,
                          uint64_t period, struct place place)
{
        struct event_list list = { 0 };
        struct error ignored = { 0 };

        int r = event_list_parse(&list, machine, name, &ignored);
        if (r >= 0 && list.events[0].n_encodings == 0)
                r = -ENOENT;
        for (size_t i = 0; r >= 0 && i < list.events[0].n_encodings; i++) {
                const struct encoding *encoding = &list.events[0].encodings[i];
                struct perf_event_attr attr = encoding->attr;

                attr.sample_period = period;
                if (trial_place(&place, machine, encoding->pmu, &plan->cpus) >= 0)
                        r = trial_alone(machine->kernel, place, &attr);
        }
        event_list_clear(&list);
        return MIN(r, 0);
}

static const struct event_request counted = { .follow = true };

static bool plan_is_user_only(const struct plan *plan, const struct machine *machine,
                              struct place place)
{
        return plan_is_for_task(plan) &&
               plan_try_event(plan, machine, "task-clock", 0, place) == -EACCES &&
               plan_try_event(plan, machine, "task-clock:u", 0, place) == 0;
}

static int plan_add_details(struct plan *plan, const struct machine *machine, unsigned detail,
                            struct place place, struct error *err)
{
        static const char *const names[] = {
                "L1-dcache-loads",  "L1-dcache-load-misses", "LLC-loads",
                "LLC-load-misses",  "L1-icache-loads",       "L1-icache-load-misses",
                "dTLB-loads",       "dTLB-load-misses",      "iTLB-loads",
                "iTLB-load-misses", "L1-dcache-prefetches",  "L1-dcache-prefetch-misses",
        };
        static const size_t n_names[] = { 0, 4, 10, ARRAY_SIZE(names) };
        const char *modifier = plan_is_user_only(plan, machine, place) ? ":u" : "";
        int r = 0;

        for (size_t i = 0; r >= 0 && i < n_names[detail]; i++) {
                char name[32];

                snprintf(name, sizeof(name), "%s%s", names[i], modifier);
                r = plan_add_request(plan, machine, &counted, name, err);
        }
        return r;
}

static int plan_add_defaults(struct plan *plan, const struct machine *machine, struct place place,
                             struct error *err)
{
        static const char *const hardware[][2] = {
                { "cycles", "cycles:u" },
                { "instructions", "instructions:u" },
                { "branches", "branches:u" },
                { "branch-misses", "branch-misses:u" },
        };
        const char *software = "task-clock,context-switches,cpu-migrations,page-faults";
        bool user_only = plan_is_user_only(plan, machine, place);

        if (!plan_is_for_task(plan))
                software = "cpu-clock,context-switches,cpu-migrations,page-faults";
        /* Switches and migrations happen in the kernel, so they would read 0. */
        if (user_only)
                software = "task-clock:u,page-faults:u";

        int r = plan_add_request(plan, machine, &counted, software, err);
        for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(hardware); i++)
                if (plan_try_event(plan, machine, hardware[i][user_only], 0, place) == 0)
                        r = plan_add_request(plan, machine, &counted, hardware[i][user_only], err);
        return r;
}

/* A virtual machine may have a PMU that counts but cannot interrupt, so each has to be tried. */
static const char *plan_event_text(const struct plan *plan, const struct machine *machine,
                                   const struct event_request *request, struct place place)
{
        static const char *const choices[] = { "cycles", "cycles:u", "cpu-clock", "cpu-clock:u" };

        if (!event_request_is_sampled(request) || !string_equal(request->text, "default"))
                return request->text;

        /* Only a clock can sample short-lived tasks. */
        for (size_t i = request->short_lived ? 2 : 0; i < ARRAY_SIZE(choices); i++)
                if (plan_try_event(plan, machine, choices[i], TRIAL_PERIOD, place) == 0)
                        return choices[i];
        /* Arranging it will say what is wrong. */
        return "cpu-clock";
}

int plan_add_time_event(struct plan *plan, const struct machine *machine, struct place place,
                        struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++)
                if (event_name_is_time(plan->list.events[i].name) &&
                    plan_try_event(plan, machine, plan->list.events[i].name, TRIAL_PERIOD, place) ==
                            0)
                        return 0;

        struct plan_event *events =
                reallocarray(plan->events, plan->list.n_events + 1, sizeof(*events));
        if (!events)
                return error_no_memory(err);

        plan->events = events;
        events[plan->list.n_events] = (struct plan_event){ 0 };
        return plan_add_request(
                plan, machine, &counted,
                plan_is_user_only(plan, machine, place) ? "cpu-clock:u" : "cpu-clock", err);
}

int plan_new(struct plan **ret, const struct machine *machine, const struct config *config,
             struct place place, struct error *err)
{
        CLEANUP(plan_free) struct plan *plan = calloc(1, sizeof(*plan));
        if (!plan)
                return error_no_memory(err);

        plan->n_references = 1;
        plan->target = config->target.kind;
        plan->splits_children = config->target.split_children && config->target.children;
        plan->events = calloc(LIMIT_EVENTS, sizeof(*plan->events));
        if (!plan->events)
                return error_no_memory(err);

        int r = plan_choose_cpus(plan, machine, &config->target, err);
        if (r >= 0 && !plan_is_for_task(plan) &&
            !(plan->topology = topology_describe(machine, &plan->cpus)))
                return error_no_memory(err);
        if (r >= 0 && config->default_events)
                r = plan_add_defaults(plan, machine, place, err);
        for (size_t i = 0; r >= 0 && i < config->n_events; i++)
                r = plan_add_request(plan, machine, &config->events[i],
                                     plan_event_text(plan, machine, &config->events[i], place),
                                     err);
        if (r >= 0 && config->detail > 0)
                r = plan_add_details(plan, machine, config->detail, place, err);
        if (r < 0)
                return r;

        /* Each run keeps its plan, and few have many events. */
        size_t size = MAX(plan->list.n_events, 1) * sizeof(*plan->events);
        plan->events = realloc(plan->events, size) ?: plan->events;

        *ret = steal(plan);
        return 0;
}
