#include "daemon/session/prepare.h"

#include <pwd.h>

#include "daemon/machine/cgroup.h"
#include "daemon/metrics/expand.h"

static const struct runtime *preparation_runtime(const struct preparation *preparation)
{
        return &preparation->client->manager->runtime;
}

/* Only one identity is stored, so several are looked up again by their ids, and then compared. */
static int preparation_find_several(struct preparation *preparation)
{
        const struct target *target = &preparation->config->target;
        struct error *err = &preparation->error;

        int r = processes_find(&preparation->process, preparation_runtime(preparation)->priv,
                               &preparation->client->peer, target->pids, target->n_pids, err);
        if (r < 0 || preparation->identity.pid == 0 ||
            processes_identity(preparation->process).birth == preparation->identity.birth)
                return r;

        error_hint(err, "Stage the session again with living targets.");
        return error_set(err, ERROR_NOT_FOUND, "a process that was staged has exited");
}

static int preparation_find_process(struct preparation *preparation)
{
        const struct target *target = &preparation->config->target;
        const struct peer *peer = &preparation->client->peer;
        struct priv *priv = preparation_runtime(preparation)->priv;
        struct error *err = &preparation->error;
        int r;

        if (!target_is_task(target) || preparation->process)
                return 0;

        if (target->n_pids > 0)
                r = preparation_find_several(preparation);
        else if (preparation->identity.pid > 0)
                r = process_refind(&preparation->process, priv, &preparation->identity, err);
        else
                r = process_find(&preparation->process, priv, peer, target->id,
                                 target->kind == TARGET_TID, err);

        PROCESSES_FOREACH(process, preparation->process)
                if (r >= 0 && preparation->role != ROLE_OPERATOR)
                        r = process_check_owner(process, priv, peer, err);
        if (r >= 0 && preparation->identity.pid == 0 && target->kind == TARGET_PID &&
            target->children && !target->tree && !target->on_exec)
                preparation->n_left_out = processes_count_descendants(preparation->process);
        return r;
}

/* Both are only for the record, so neither can fail the stage. */
static void preparation_describe(struct preparation *preparation)
{
        CLEANUP(process_free) struct process *caller = NULL;
        const struct peer *peer = &preparation->client->peer;
        struct passwd entry, *found = NULL;
        char strings[4096];

        if (preparation->wants_user) {
                getpwuid_r(peer->uid, &entry, strings, sizeof(strings), &found);
                string_set(&preparation->user, found ? found->pw_name : NULL);
        }
        if (preparation->wants_command && peer->pid > 0 &&
            process_find(&caller, preparation_runtime(preparation)->priv, peer, 0, false,
                         &(struct error){ 0 }) >= 0)
                preparation->command = steal(caller->command);
}

static int preparation_plan(struct preparation *preparation, struct place place)
{
        struct error *err = &preparation->error;

        if (!preparation->plan)
                preparation->machine = machine_current(preparation_runtime(preparation)->machine);

        const struct machine *machine = preparation->machine;
        if (!preparation->plan) {
                struct machine seen = *machine;

                seen.hides_tracepoints = preparation->role != ROLE_OPERATOR;
                int r = plan_new(&preparation->plan, &seen, preparation->config, place, err);
                if (r >= 0)
                        r = metrics_expand(preparation->plan,
                                           preparation_runtime(preparation)->metrics, machine,
                                           preparation->config, err);
                if (r >= 0)
                        r = policy_check_events(preparation->role, preparation->plan, err);
                if (r < 0)
                        return r;
        }

        if (preparation->worker == preparation_runtime(preparation)->quick_worker &&
            plan_has_tracepoints(preparation->plan)) {
                preparation->worker = NULL;
                return 0;
        }
        preparation_describe(preparation);
        preparation->plan->is_for_operator = preparation->role == ROLE_OPERATOR;
        int r = plan_arrange(preparation->plan, machine, preparation->config, place, err);
        return r < 0 ? r : plan_check_breakpoints(preparation->plan, machine, err);
}

static void preparation_work(struct job *job)
{
        struct preparation *preparation = CONTAINER_OF(job, struct preparation, job);
        const struct target *target = &preparation->config->target;
        struct error *err = &preparation->error;
        struct kernel *kernel = preparation_runtime(preparation)->machine->kernel;
        CLEANUP(close) int cgroup_fd = -1;
        pid_t tid = -1;

        if (policy_check_config(preparation->role, preparation->config, err) < 0 ||
            preparation_find_process(preparation) < 0)
                return;

        if (preparation->process)
                tid = process_live_thread(preparation->process, kernel);
        if (target->kind == TARGET_CGROUP) {
                cgroup_fd = cgroup_open(kernel, target->cgroup, err);
                if (cgroup_fd < 0)
                        return;
        }
        preparation_plan(preparation, (struct place){ -1, tid, cgroup_fd });
}

/* Lets the account's next one begin. */
static void preparation_give_way(struct preparation *preparation)
{
        struct account *account = preparation->account;

        TAILQ_REMOVE(&account->preparations, preparation, link);

        struct preparation *next = TAILQ_FIRST(&account->preparations);
        if (next)
                worker_submit_for(next->worker, &next->job, account->uid);
}

static void preparation_done(struct job *job)
{
        struct preparation *preparation = CONTAINER_OF(job, struct preparation, job);

        if (preparation->worker != preparation_runtime(preparation)->slow_worker)
                preparation_give_way(preparation);

        /* Only its names showed that it would hold up the others. */
        if (!preparation->worker) {
                preparation->worker = preparation_runtime(preparation)->slow_worker;
                worker_submit_for(preparation->worker, job, preparation->account->uid);
                return;
        }
        preparation->done(preparation);
}

void preparation_submit(struct preparation *preparation, const struct client *client,
                        struct account *account, const struct config *config,
                        void (*done)(struct preparation *preparation))
{
        preparation->client = client;
        preparation->role = client_role(client);
        preparation->account = account;
        preparation->config = config;
        preparation->done = done;
        preparation->job = (struct job){ .work = preparation_work, .done = preparation_done };
        preparation->worker = client->manager->runtime.quick_worker;
        TAILQ_INSERT_TAIL(&account->preparations, preparation, link);
        if (TAILQ_FIRST(&account->preparations) == preparation)
                worker_submit_for(preparation->worker, &preparation->job, account->uid);
}

void preparation_clear(struct preparation *preparation)
{
        plan_free(steal(preparation->plan));
        process_free(steal(preparation->process));
        free(steal(preparation->user));
        free(steal(preparation->command));
}
