#include "daemon/run/profiler.h"

#include <fcntl.h>
#include <stdio.h>

#define CHECK_EVERY_NS (5 * NS_PER_S)

void profiler_clear(struct profiler *profiler)
{
        recording_free(profiler->recording);
        counts_clear(&profiler->own);
        free(profiler->reported);
        if (profiler->found.config)
                target_clear(&profiler->found);
}

int profiler_open(struct profiler *profiler, struct run_target *target, struct error *err)
{
        enum attachment of_counts = target->attachment;

        CLEANUP(counters_free) struct counters *counters = counter_set_new_counters(profiler->set);
        if (!counters)
                return error_no_memory(err);

        int r = recording_prepare(profiler->recording, counters, target->process, err);
        if (r >= 0)
                r = target_open(target, counters, err);
        if (r >= 0)
                r = recording_follow_rest(profiler->recording, err);
        if (r >= 0)
                r = target_check_owner(target, err);
        target->attachment = of_counts;
        if (r >= 0)
                profiler->set->counters = steal(counters);
        return r;
}

void profiler_save(const struct run_target *target, struct buffer *out)
{
        buffer_add_varint(out, target->by_operator);
        peer_save(&target->peer, out);
}

int profiler_restore(struct profiler *profiler, struct run_target *target, struct cursor *in)
{
        pid_t pid = target->peer.pid;

        target->by_operator = cursor_varint(in) != 0;
        profiler->found = (struct run_target){ target->config, target->priv, target->budget,
                                               .by_operator = target->by_operator };

        /* The run keeps them for the next daemon. Only the copy, which has no pid, is asked. */
        int r = peer_restore(&target->peer, in) ?: peer_copy(&profiler->found.peer, &target->peer);
        target->peer.pid = pid;
        return r;
}

/* Counters go to the children that are born after the start, and from them to all below. */
static bool has_inherited(const struct process *descendant, pid_t root, uint64_t start_ns)
{
        uint64_t since_boot_ns = clock_ns(CLOCK_BOOTTIME) - (monotonic_ns() - start_ns);
        struct task_stat child;

        for (size_t i = 1; i < descendant->n_lineage; i++)
                if (descendant->lineage[i] == root)
                        return task_read_stat(&child, AT_FDCWD, "/proc/%d",
                                              descendant->lineage[i - 1]) == 0 &&
                               child.start_ticks >=
                                       since_boot_ns / (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
        return false;
}

static int add_counted_descendants(struct run_target *target, uint64_t start_ns, struct error *err)
{
        int r = processes_add_descendants(target->process, target->priv, err);

        for (struct process **at = &target->process->next; *at;) {
                struct process *process = *at;

                if (has_inherited(process, target->process->identity.pid, start_ns) &&
                    (target->by_operator ||
                     process_check_owner(process, target->priv, &target->peer,
                                         &(struct error){ 0 }) >= 0)) {
                        at = &process->next;
                        continue;
                }
                *at = steal(process->next);
                process_free(process);
        }
        return r;
}

int profiler_reopen(struct profiler *profiler, struct run_target *target, uint64_t start_ns,
                    struct error *err)
{
        struct run_target *found = &profiler->found;
        const struct target *config = target->config;

        if (!target_is_task(config))
                return profiler_open(profiler, target, err);

        int r = process_refind(&found->process, found->priv, &target->process->identity, err);
        if (r >= 0 && config->kind == TARGET_PID && config->children && !config->tree)
                r = add_counted_descendants(found, start_ns, err);
        if (r >= 0)
                r = target_refresh(found, err);
        return r < 0 ? r : profiler_open(profiler, found, err);
}

int profiler_start(struct profiler *profiler, struct counts *counts)
{
        struct counters *counters = profiler->set ? profiler->set->counters : NULL;

        if (!counters)
                return 0;

        profiler->reported = calloc(counters->n_events, sizeof(*profiler->reported));
        if (!profiler->reported || counts_init(&profiler->own, counters) < 0)
                return -ENOMEM;

        profiler->counts = counts;
        profiler->own.result->session = counts->result->session;
        profiler->own.result->run = counts->result->run;
        recording_start(profiler->recording, counters, profiler->own.result, counts->start_ns);
        return 0;
}

static void profiler_note_gap(const struct profiler *profiler, struct result *result,
                              uint64_t to_ns)
{
        if (!profiler->is_on && to_ns > profiler->off_since_ns)
                result_note_gap(result,
                                &(struct gap){ profiler->off_since_ns, to_ns, GAP_NOT_PROFILED });
}

void profiler_switch(struct profiler *profiler, bool run_counts, bool at_exec)
{
        const struct counts *counts = profiler->counts;
        bool on = run_counts && !profiler->yields;

        if (!counts || on == profiler->is_on)
                return;

        if (on)
                counter_set_activate(profiler->set, at_exec);
        else
                counter_set_deactivate(profiler->set);
        profiler_note_gap(profiler, counts->result, counts->result->elapsed_ns);
        profiler->is_on = on;
        profiler->off_since_ns = counts->result->elapsed_ns;
}

/* The last time that this CPU, or with NULL any, was missing from the counts. May be NULL. */
static const struct gap *find_offline(const struct result *result, const char *cpu)
{
        const struct gap *last = NULL;

        for (size_t i = 0; i < result->n_gaps; i++) {
                const struct gap *gap = &result->gaps[i];

                if (gap->cause == GAP_CPU_OFFLINE && (!cpu || string_equal(gap->cpus, cpu)) &&
                    (!last || gap->to_ns > last->to_ns))
                        last = gap;
        }
        return last;
}

/* A CPU that has come back gets its counts again sooner than its profile. */
static void profiler_read(struct profiler *profiler)
{
        struct counters *counters = profiler->set->counters;
        struct result *result = profiler->counts->result;
        char cpu[16];

        counters_read(counters);
        for (size_t i = 0; i < counters->n_holes; i++) {
                const struct hole *hole = &counters->holes[i];
                uint64_t to_ns = MIN(hole->to_ns - profiler->counts->start_ns, result->elapsed_ns);

                snprintf(cpu, sizeof(cpu), "%d", hole->cpu);
                const struct gap *offline = find_offline(result, cpu);
                if (hole->cause == GAP_CPU_OFFLINE && offline && offline->to_ns < to_ns)
                        result_note_gap(result, &(struct gap){ offline->to_ns, to_ns,
                                                               GAP_NOT_PROFILED, cpu });
        }
}

bool profiler_check(struct profiler *profiler)
{
        if (!profiler->counts)
                return false;

        const struct result *result = profiler->counts->result;
        const struct gap *offline = find_offline(result, NULL);
        if (monotonic_ns() < profiler->read_ns + CHECK_EVERY_NS &&
            !(offline && result->elapsed_ns < offline->to_ns + CHECK_EVERY_NS))
                return false;

        /* An exec turns on counters that were waiting for it. */
        if (!profiler->is_on && plan_is_for_task(profiler->set->plan))
                counters_disable(profiler->set->counters);
        if (profiler->is_on)
                profiler_read(profiler);
        profiler->read_ns = monotonic_ns();
        return true;
}

bool profiler_finish(struct profiler *profiler)
{
        if (!profiler->counts)
                return false;

        profiler_switch(profiler, false, false);
        profiler_read(profiler);
        profiler->own.result->elapsed_ns = profiler->counts->result->elapsed_ns;
        return recording_finish(profiler->recording);
}

void profiler_report(struct profiler *profiler, struct result *result)
{
        profiler_note_gap(profiler, result, result->elapsed_ns);
        if (!profiler->counts)
                return;

        /* The result may have the samples of an earlier daemon, so it gains only what is new. */
        recording_report(profiler->recording);
        for (size_t i = 0; i < profiler->own.result->n_events; i++) {
                const struct result_event *own = &profiler->own.result->events[i];
                struct result_event *reported = &profiler->reported[i];
                struct result_event *event =
                        &result->events[profiler->set->plan->events[i].request.counted_event - 1];

                event->sampled = true;
                event->samples += own->samples - reported->samples;
                event->lost += own->lost - reported->lost;
                event->throttled += own->throttled - reported->throttled;
                *reported = *own;
        }
}
