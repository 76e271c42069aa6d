/* A run's way from the start call to counting: plan, queue, open, enable, record. */
#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/machine/cgroup.h"
#include "daemon/session/run.h"

static void run_abort_no_memory(struct run *run)
{
        struct error err = { 0 };

        (void)error_no_memory(&err);
        run_abort(run, &err);
}

static void on_recorded(void *context, const struct error *err)
{
        struct run *run = context;
        struct session *session = run->session;

        if (err) {
                run_abort(run, err);
                run_release(run);
                return;
        }

        run->recorded = true;
        session->record->n_runs = run->number;
        session->cancelled = false;
        log_audit("started", run->peer.uid, run->peer.pid, session_id(session),
                  "session %" PRIu64 ", run %u: %s claim, %s target", session_id(session),
                  run->number, claim_names[run->config->claim],
                  target_kind_names[run->config->target.kind]);

        operation_finish(steal(run->starter), &(struct answer){ .session = session_id(session),
                                                                .state = run_state(run),
                                                                .run = run->number });
        if (run->phase == RUN_COUNTING)
                session_announce_state(session, run_report(run));
        session_resume(session);
        run_release(run);
}

static void run_enable(struct run *run)
{
        struct counter_set *set = run->set;
        CLEANUP(buffer_clear) struct buffer resume = { 0 };

        if (run_lay_out(run) < 0 || run_add_thread_rows(run) < 0 || run_watch_process(run) < 0) {
                run_abort_no_memory(run);
                return;
        }

        run->phase = RUN_COUNTING;
        run->counted = true;
        run->paused = run->has_paused = run->reservation.state == RESERVATION_PAUSED;
        run->result->state = run_state(run);
        set->awaits_exec &= !run->paused;
        if (run->attachment == ATTACHMENT_CONTENDED)
                run->cpu_base_ns = process_cpu_ns(run->process);

        run->start_ns = run->paused ? monotonic_ns() : counter_set_activate(set);
        run->result->started_at_us =
                wall_clock_us() - (int64_t)((monotonic_ns() - run->start_ns) / NS_PER_US);
        recording_start(run->recording, set->counters, run->result, run->start_ns);
        accumulator_rebase(&run->accumulator, set->counters->readings);
        run_fold(run, run->start_ns, false);
        run_schedule(run);

        run_save(run, &resume);
        struct result *copy = result_copy(run->result);
        if (!copy || store_begin_run(run->manager->setup.store, copy,
                                     resume.size > 0 ? &resume : NULL, on_recorded, run) < 0)
                run_abort_no_memory(run);
        else
                run->n_pending++;
}

static int run_open_cpus(struct run *run, struct counters *counters, struct error *err)
{
        CLEANUP(group_set_list_clear) struct group_set_list group_sets = { 0 };
        const struct target *target = &run->config->target;
        struct cpuset vacant;

        if (target->kind == TARGET_CGROUP) {
                int fd = cgroup_open(counters->source.machine->kernel, target->cgroup, err);
                if (fd < 0)
                        return fd;
                counters->source.cgroup_fd = fd;
        }

        int r = counters_open_cpus(counters, &run->plan->cpus, true, &group_sets, err);
        if (r < 0)
                return r;
        for (size_t i = 0; i < group_sets.n_group_sets; i++)
                if (counters_add(counters, steal(group_sets.group_sets[i])) < 0)
                        return error_no_memory(err);

        counters_vacant_cpus(counters, &vacant);
        int cpu = cpuset_next(&vacant, 0);
        if (cpu < 0 || target->kind != TARGET_CPUS || target->all_cpus)
                return 0;
        error_hint(err, "Bring it online, or stage the session again with other CPUs.");
        return error_set(err, ERROR_NOT_FOUND, "CPU %d is offline", cpu);
}

static int run_check_process(const struct run *run, struct error *err)
{
        if (process_has_exited(run->process)) {
                error_hint(err, "Stage the session again with one that is running.");
                return error_set(err, ERROR_NOT_FOUND, "the target has exited");
        }
        return target_check_owner(run->manager, run->process, &run->peer, run->role, err);
}

/* A check on either side of the opens leaves no moment for an exec or a reused pid to slip by. */
static int run_open_process(struct run *run, struct counters *counters, struct error *err)
{
        const struct process_identity *identity = &run->process->identity;
        const struct target *target = &run->config->target;

        int r = run_check_process(run, err);
        if (r < 0 || target->kind == TARGET_SELF)
                return r;

        r = counters_attach(counters, run->process, &run->attachment, err);
        if (r < 0)
                return r;

        if (run->plan->n_groups > 0)
                counters->execs = exec_watch_new(&counters->source, &counters->group_sets, target,
                                                 identity->tid ?: identity->pid);
        if (target->per_thread)
                r = run_open_thread_rows(run, counters, err);
        return r < 0 ? r : run_check_process(run, err);
}

static void open_work(struct job *job)
{
        struct run *run = CONTAINER_OF(job, struct run, job);
        struct error *err = &run->open_error;

        CLEANUP(counters_free)
        struct counters *counters = counters_new(&(struct counter_source){
                .machine = run->manager->setup.machine,
                .plan = run->set->plan,
                .budget = &run->session->account->descriptors,
                .cgroup_fd = -1,
        });
        if (!counters)
                (void)error_no_memory(err);
        else if (recording_prepare(run->recording, counters, run->process, err) >= 0 &&
                 (run->process ? run_open_process : run_open_cpus)(run, counters, err) >= 0)
                run->opened = steal(counters);
}

static void run_advance_opening(struct run *run);

static void on_worker_passed(struct job *job)
{
        struct run *run = CONTAINER_OF(job, struct run, job);

        if (job->work) {
                run->set->opening = false;
                run->set->counters = steal(run->opened);
                run->set->awaits_exec = run->config->target.on_exec;
        }

        if (run->open_error.kind)
                run_abort(run, &run->open_error);
        else if (!run_end_if_unwanted(run))
                run_advance_opening(run);
        run_release(run);
}

/* Without work, it only waits for what is ahead of it in the worker. */
static void run_pass_worker(struct run *run, void (*work)(struct job *job))
{
        run->job = (struct job){ .work = work, .done = on_worker_passed };
        run->n_pending++;
        counter_set_submit(run->set, &run->job);
}

static void run_advance_opening(struct run *run)
{
        struct counter_set *set = run->set;

        if (set->opening) {
                run_pass_worker(run, NULL);
        } else if (!set->counters) {
                set->opening = true;
                run_pass_worker(run, open_work);
        } else if (run_could_survive(run) && !run_survives(run) && !run->asked_keeper) {
                run->asked_keeper = true;
                set->is_rationed = run->role != ROLE_OPERATOR;
                counter_set_keep(set);
                run_pass_worker(run, NULL);
        } else {
                run_enable(run);
        }
}

static void on_samples_stored(void *context, uint64_t n_bytes, int status)
{
        struct run *run = context;
        uint64_t limit = run->manager->accounts.limits.run_bytes;

        if (status < 0)
                run_end(run, ENDING_STORAGE);
        /* Retention is what bounds the always-on sessions. */
        if (limit > 0 && n_bytes >= limit && !run->session->record->always_on)
                run_end(run, ENDING_LIMIT);
}

static void on_recording_finished(void *run)
{
        run_release(run);
}

static int run_make_recording(struct run *run)
{
        struct manager *manager = run->manager;
        /* An operator may start a user's session, and that user will read it. */
        bool is_anothers = run->process && run->peer.uid != run->session->record->uid;

        if (!plan_records(run->plan))
                return 0;
        run->recording = recording_new(&(struct recording_setup){
                .loop = manager->setup.loop,
                .priv = manager->setup.priv,
                .store = manager->setup.store,
                .kallsyms = &manager->kallsyms,
                .plan = run->plan,
                .hides_kernel = run->role != ROLE_OPERATOR || is_anothers,
                .on_stored = on_samples_stored,
                .on_finished = on_recording_finished,
                .context = run,
        });
        return run->recording ? 0 : -ENOMEM;
}

void run_open(struct run *run)
{
        struct manager *manager = run->manager;

        if (run->queued_at_us > 0)
                store_set_queued(manager->setup.store, session_id(run->session), false);
        timer_cancel(manager->timers, &run->timer);
        run->phase = RUN_OPENING;

        run->set = counter_set_acquire(manager, run->plan, run->reservation.share_key,
                                       manager_worker(manager, run->config, run->plan),
                                       run->session->record->uid);
        if (!run->set || run_make_recording(run) < 0)
                run_abort_no_memory(run);
        else if (run->queued_at_us > 0)
                /* Background runs pause only after this one is let in, and must do so first. */
                run_pass_worker(run, NULL);
        else
                run_advance_opening(run);
}

static void run_refuse_busy(struct run *run)
{
        CLEANUP(free) struct holder *holders = NULL;
        struct error err = { 0 };
        size_t n_holders = 0;

        holders_gather(run->manager, &run->peer, run->role, &run->reservation, &holders,
                       &n_holders);
        holders_explain(holders, n_holders, run->phase == RUN_QUEUED, &err);
        operation_finish(
                steal(run->starter),
                &(struct answer){ .error = &err, .holders = holders, .n_holders = n_holders });
        run_abort(run, &err);
}

static void on_wait_over(struct timer *timer)
{
        run_refuse_busy(CONTAINER_OF(timer, struct run, timer));
}

static void run_ask_arbiter(struct run *run)
{
        struct manager *manager = run->manager;

        reservation_describe(&run->reservation, run->config, run->plan, run->process);
        if (arbiter_has_room(&manager->arbiter, &run->reservation)) {
                arbiter_enter(&manager->arbiter, &run->reservation, RESERVATION_HOLDING);
                manager_arbitrate(manager);
                run_open(run);
                return;
        }
        if (run->wait_until_ns == 0 || !run->client) {
                run_refuse_busy(run);
                return;
        }

        run->phase = RUN_QUEUED;
        run->queued_at_us = wall_clock_us();
        arbiter_enter(&manager->arbiter, &run->reservation, RESERVATION_WAITING);
        store_set_queued(manager->setup.store, session_id(run->session), true);
        run->timer.fire = on_wait_over;
        if (run->wait_until_ns != UINT64_MAX)
                timer_set(manager->timers, &run->timer, run->wait_until_ns, 0);

        struct request *request = run->starter->request;
        if (request->on_waiting)
                request->on_waiting(request);
}

static void on_prepared(struct preparation *done)
{
        CLEANUP(free) struct preparation *preparation = done;
        struct run *run = preparation->context;

        run->plan = steal(preparation->plan);
        run->process = steal(preparation->process);
        preparation_clear(preparation);

        if (preparation->error.kind)
                run_abort(run, &preparation->error);
        else if (!run_end_if_unwanted(run))
                run_ask_arbiter(run);
        session_resume(run->session);
        run_release(run);
}

static void run_prepare(struct run *run)
{
        struct preparation *preparation = malloc(sizeof(*preparation));
        if (!preparation) {
                run_abort_no_memory(run);
                return;
        }

        *preparation = (struct preparation){ .manager = run->manager,
                                             .account = run->session->account,
                                             .config = run->config,
                                             .peer = &run->peer,
                                             .role = run->role,
                                             .identity = run->session->record->process,
                                             .done = on_prepared,
                                             .context = run };
        run->n_pending++;
        preparation_submit(preparation);
}

void run_launch(struct run *run)
{
        struct session *session = run->session;
        struct error err = { 0 };

        if (run_end_if_unwanted(run))
                return;
        if (!session->plan) {
                run_prepare(run);
                return;
        }

        /* Rights may have changed since the stage. */
        run->plan = steal(session->plan);
        run->process = steal(session->process);
        if (policy_check_config(run->role, run->config, &err) < 0 ||
            policy_check_events(run->role, run->plan, &err) < 0)
                run_abort(run, &err);
        else
                run_ask_arbiter(run);
}
