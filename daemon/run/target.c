#include "daemon/run/target.h"

#include <event2/event.h>

#include "daemon/machine/cgroup.h"

void target_clear(struct run_target *target)
{
        peer_clear(&target->peer);
        process_free(target->process);
        budget_refund(target->budget, NULL, target->n_charged);
}

int target_charge(struct run_target *target, struct error *err)
{
        size_t n = 0;

        /* Each has a pidfd and a directory. */
        PROCESSES_FOREACH(process, target->process)
                n += process->next ? 2 : 0;

        int r = n > target->n_charged ? budget_draw(target->budget, n - target->n_charged, err) : 0;
        if (r >= 0)
                target->n_charged = n;
        return r;
}

static int target_open_cpus(const struct target *config, struct counters *counters,
                            struct error *err)
{
        CLEANUP(group_set_list_clear) struct group_set_list opened = { 0 };
        struct counter_source *source = &counters->source;
        struct cpuset vacant;

        if (config->kind == TARGET_CGROUP) {
                int fd = cgroup_open(source->machine->kernel, config->cgroup, err);
                if (fd < 0)
                        return fd;
                source->cgroup_fd = fd;
        }

        int r = counters_open_cpus(counters, &source->plan->cpus, true, &opened, err);
        if (r >= 0)
                r = counters_add_all(counters, &opened, err);
        if (r < 0)
                return r;

        counters_vacant_cpus(counters, &vacant);
        int cpu = cpuset_next(&vacant, 0);
        if (cpu < 0 || config->kind != TARGET_CPUS || config->all_cpus)
                return 0;
        error_hint(err, "Bring it online, or stage the session again with other CPUs.");
        return error_set(err, ERROR_NOT_FOUND, "CPU %d is offline", cpu);
}

int target_check_owner(const struct run_target *target, struct error *err)
{
        const struct process *list = target->process;

        if (list && !processes_first_alive(list)) {
                error_hint(err, "Stage the session again with one that is running.");
                return error_set(err, ERROR_NOT_FOUND, "the target has exited");
        }
        PROCESSES_FOREACH(process, target->by_operator ? NULL : list) {
                struct error cause = { 0 };

                int r = process_check_owner(process, target->priv, &target->peer, &cause);
                if (r >= 0 || (list->next && cause.kind == ERROR_NOT_FOUND))
                        continue;

                *err = cause;
                if (process->is_descendant)
                        error_format(err, cause.kind, "in the tree, %s", cause.message);
                return r;
        }
        return 0;
}

int target_refresh(struct run_target *target, struct error *err)
{
        int r = target->config->tree ? processes_add_descendants(target->process, target->priv, err)
                                     : 0;
        if (r >= 0)
                r = target_charge(target, err);
        return r < 0 ? r : target_check_owner(target, err);
}

static int on_attempt(void *target, struct error *err)
{
        return target_refresh(target, err);
}

int target_open(struct run_target *target, struct counters *counters, struct error *err)
{
        struct attach_target attach = { target->config, target->process, on_attempt, target };

        if (!target->process)
                return target_open_cpus(target->config, counters, err);
        if (target->config->kind == TARGET_SELF)
                return 0;

        counters->source.processes = target->process;
        counters->source.with_children = target->config->children;
        return counters_attach(counters, &attach, &target->attachment, err);
}

/* One process is watched at a time. */
static void on_exited(int fd, short what, void *context)
{
        struct run_target *target = context;
        const struct process *next = processes_first_alive(target->process);
        struct event *event = target->exit_event;

        if (!next ||
            event_assign(event, event_get_base(event), next->pidfd, EV_READ, on_exited, target) <
                    0 ||
            event_add(event, NULL) < 0)
                target->on_exit(target->context);
}

static void on_execs(int fd, short what, void *watch)
{
        exec_watch_wake(watch);
}

int target_watch(struct run_target *target, struct event_base *loop, struct counters *counters,
                 void (*on_exit)(void *context), void *context)
{
        struct exec_watch *execs = counters->execs;

        if (!target->process)
                return 0;

        if (execs) {
                target->exec_event =
                        event_new(loop, execs->epoll_fd, EV_READ | EV_PERSIST, on_execs, execs);
                if (!target->exec_event || event_add(target->exec_event, NULL) < 0)
                        return -ENOMEM;
        }

        target->on_exit = on_exit;
        target->context = context;
        target->exit_event = event_new(loop, target->process->pidfd, EV_READ, on_exited, target);
        if (!target->exit_event || event_add(target->exit_event, NULL) < 0)
                return -ENOMEM;
        if (target->attachment == ATTACHMENT_CONTENDED)
                target->cpu_base_ns = processes_cpu_ns(target->process);
        return 0;
}

void target_unwatch(struct run_target *target)
{
        if (target->exit_event)
                event_free(steal(target->exit_event));
        if (target->exec_event)
                event_free(steal(target->exec_event));
}

bool target_is_gone(const struct run_target *target, const struct counters *counters)
{
        if (counters->source.cgroup_fd >= 0)
                return cgroup_is_removed(counters->source.cgroup_fd);
        return target->config->kind == TARGET_TID && process_has_exited(target->process);
}

/* A process uses CPU time that no counter sees: a little as threads come and go, much at exit. */
static bool target_has_missed_threads(const struct run_target *target,
                                      const struct counters *counters, bool has_paused,
                                      uint64_t until_ns)
{
        uint64_t counted_ns = 0;

        if (target->attachment != ATTACHMENT_CONTENDED || has_paused ||
            counters->source.plan->n_groups == 0 || target->config->on_exec ||
            !processes_first_alive(target->process))
                return target->attachment == ATTACHMENT_UNSURE;

        for (size_t i = 0; i < counters->n_events; i++)
                counted_ns = MAX(counted_ns, counters->readings[i].enabled_ns);
        uint64_t since_ns =
                (monotonic_ns() - until_ns) * cpuset_count(&counters->source.machine->present);
        return processes_cpu_ns(target->process) >
               target->cpu_base_ns + counted_ns + counted_ns / 10 + since_ns + 10 * NS_PER_MS;
}

static bool target_gained_privilege(const struct run_target *target)
{
        PROCESSES_FOREACH(process, target->process)
                if (process_gained_privilege(process))
                        return true;
        return false;
}

void target_check_counts(const struct run_target *target, const struct counters *counters,
                         struct counts *counts, uint64_t until_ns)
{
        if (!target->process || counts->incomplete)
                return;

        if (target_gained_privilege(target))
                counts_set_incomplete(counts, GAP_PRIVILEGED_EXEC, counts->complete_ns);
        else if (target_has_missed_threads(target, counters, counts->has_paused, until_ns))
                counts_set_incomplete(counts, GAP_THREADS_MISSED, 0);
        else
                counts->complete_ns = counts->result->elapsed_ns;
}
