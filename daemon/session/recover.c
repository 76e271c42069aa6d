/*
 * Runs that the last daemon did not finish.
 *
 * With each checkpoint a run stores its accumulator and, if systemd keeps its descriptors, its
 * counters' last values. Both describe the same instant as the stored totals. So the first read
 * after a restart gives exactly what has been counted since, however much of it the last daemon had
 * seen.
 */
#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/count/snapshot.h"
#include "daemon/machine/cgroup.h"
#include "daemon/metrics/expand.h"
#include "daemon/session/run.h"

/* A daemon that finds another ends the run, and keeps its stored result. */
enum {
        RESUME_VERSION = 2
};

void run_save(struct run *run, struct buffer *out)
{
        bool survives = run_survives(run);

        if (!survives && run->interval_from_ns == run->result->elapsed_ns)
                return;

        buffer_add_varint(out, RESUME_VERSION);
        buffer_add_varint(out, run->handed_over);
        buffer_add_varint(out, run->start_ns);
        buffer_add_varint(out, run->interval_from_ns);
        buffer_add_varint(out, run->phase_from_ns);
        buffer_add_varint(out, run->n_marks);
        buffer_add_varint(out, run->peer.uid);
        buffer_add_varint(out, (uint64_t)run->peer.pid);
        buffer_add_varint(out, run->has_paused);
        buffer_add_varint(out, run->blind ? run->blind_cause + 1U : 0);
        accumulator_save(&run->accumulator, out);

        buffer_add_varint(out, survives ? run->set->id : 0);
        if (survives)
                counters_save(run->set->counters, out);
}

struct recovery {
        struct kept_descriptor *kept;
        size_t n_kept;
        struct run *run;
        struct cursor in;
        bool was_shut_down;
        /* 0 if its counters were not kept. */
        uint64_t set_id;
};

static int recovery_read_state(struct recovery *recovery)
{
        struct run *run = recovery->run;
        struct result *result = run->result;
        struct cursor *in = &recovery->in;

        if (cursor_varint(in) != RESUME_VERSION)
                return -ESTALE;
        if (accumulator_init(&run->accumulator, result->totals, result->n_events * result->n_rows) <
            0)
                return -ENOMEM;

        recovery->was_shut_down = cursor_varint(in) != 0;
        run->start_ns = cursor_varint(in);
        run->interval_from_ns = cursor_varint(in);
        run->phase_from_ns = cursor_varint(in);
        run->n_marks = cursor_varint(in);
        run->peer.uid = (uid_t)cursor_varint(in);
        run->peer.pid = (pid_t)cursor_varint(in);
        run->has_paused = cursor_varint(in) != 0;

        uint64_t blind = cursor_varint(in);
        run->blind = blind > 0 && blind <= ARRAY_SIZE(gap_cause_names);
        run->blind_cause = run->blind ? (enum gap_cause)(blind - 1) : GAP_PAUSED;
        run->sighted_ns = result->elapsed_ns;

        accumulator_restore(&run->accumulator, in);
        recovery->set_id = cursor_varint(in);
        return in->failed ? -ESTALE : 0;
}

static int recovery_plan(struct recovery *recovery, struct error *err)
{
        struct run *run = recovery->run;
        const struct manager_setup *setup = &run->manager->setup;
        /* The target may be gone by now, so the events are tried out elsewhere. */
        struct place place = { -1, target_is_task(&run->config->target) ? 0 : -1, -1 };
        struct error ignored = { 0 };

        if (place.tid == 0)
                process_refind(&run->process, setup->priv, &run->session->record->process,
                               &ignored);

        int r = plan_new(&run->plan, setup->machine, run->config, place, err);
        if (r >= 0)
                r = metrics_expand(run->plan, setup->metrics, setup->machine, run->config, err);
        if (r >= 0)
                r = plan_arrange(run->plan, setup->machine, run->config, place, err);
        if (r < 0)
                return r;

        size_t n_rows = plan_is_for_task(run->plan) ? 1 : cpuset_count(&run->plan->cpus);
        if (run->plan->list.n_events != run->result->n_events || n_rows != run->result->n_rows)
                return error_set(err, ERROR_BAD_STATE, "its events or CPUs have changed");
        reservation_describe(&run->reservation, run->config, run->plan, run->process);
        return 0;
}

static int recovery_adopt_counters(struct recovery *recovery, struct counter_set *set)
{
        struct run *run = recovery->run;
        struct error ignored = { 0 };
        char name[32];
        size_t n_fds = 0;

        CLEANUP(free) int *fds = calloc(recovery->n_kept + 1, sizeof(*fds));
        CLEANUP(counters_free)
        struct counters *counters = counters_new(
                &(struct counter_source){ .machine = run->manager->setup.machine,
                                          .plan = set->plan,
                                          .budget = &run->session->account->descriptors,
                                          .cgroup_fd = -1 });
        if (!fds || !counters)
                return -ENOMEM;

        counter_set_name(recovery->set_id, name);
        for (size_t i = 0; i < recovery->n_kept; i++)
                if (recovery->kept[i].fd >= 0 && string_equal(recovery->kept[i].name, name))
                        fds[n_fds++] = steal_fd(recovery->kept[i].fd);

        int r = counters_restore(counters, &recovery->in, fds, n_fds);
        for (size_t i = 0; i < n_fds; i++)
                close_cleanup(&fds[i]);
        if (r < 0)
                return r;

        if (run->plan->target == TARGET_CGROUP)
                counters->source.cgroup_fd = MAX(cgroup_open(counters->source.machine->kernel,
                                                             run->config->target.cgroup, &ignored),
                                                 -1);
        set->id = recovery->set_id;
        set->n_kept = counters_n_descriptors(counters);
        set->counters = steal(counters);
        return 0;
}

static int recovery_find_counters(struct recovery *recovery, struct error *err)
{
        struct run *run = recovery->run;
        struct manager *manager = run->manager;

        run->set = counter_set_acquire(manager, run->plan, run->reservation.share_key,
                                       manager_worker(manager, run->config, run->plan),
                                       run->session->record->uid);
        if (!run->set)
                return error_no_memory(err);

        if (run->set->counters ? run->set->id != recovery->set_id
                               : recovery_adopt_counters(recovery, run->set) < 0)
                return error_set(err, ERROR_NOT_FOUND,
                                 "its counters were not kept as it last stored them");
        return run_watch_process(run) < 0 ? error_no_memory(err) : 0;
}

static void run_go_on(struct run *run)
{
        struct counter_set *set = run->set;
        struct counters *counters = set->counters;

        run->phase = RUN_COUNTING;
        run->counted = true;
        run->paused = run->result->state == STATE_PAUSED;
        arbiter_enter(&run->manager->arbiter, &run->reservation,
                      run->paused ? RESERVATION_PAUSED : RESERVATION_HOLDING);

        /* They never stopped. Whichever turn was on, a full round leaves just one on. */
        if (!run->paused) {
                set->n_active++;
                counters->on = true;
                for (unsigned i = 0; i < run->plan->n_turns; i++)
                        counters_next_turn(counters);
        }
        run_update(run);
        run_cut_interval(run);
        run_schedule(run);
        log_info("session %" PRIu64 " goes on with run %u", session_id(run->session), run->number);

        if (run->plan->target != TARGET_CPUS && !run->process && counters->source.cgroup_fd < 0)
                run_end(run, ENDING_TARGET_EXITED);
}

/* The zeros that a run begins with are no measurement. */
static void result_mark_unread(struct result *result)
{
        for (size_t i = 0; i < result->n_events * result->n_rows; i++)
                result->totals[i].quality = MAX(result->totals[i].quality, QUALITY_NOT_COUNTED);
        for (size_t i = 0; i < result->n_events; i++) {
                result->events[i].has_children = false;
                if (!result->events[i].reason)
                        string_set(&result->events[i].reason,
                                   "the daemon stopped before it stored a reading");
        }
}

static void recover_run(struct recovery *recovery)
{
        struct run *run = recovery->run;
        struct error err = { .message = "the daemon stopped" };

        bool has_state = recovery_read_state(recovery) >= 0;
        if (has_state && recovery->set_id != 0 && run->config &&
            recovery_plan(recovery, &err) >= 0 && recovery_find_counters(recovery, &err) >= 0) {
                run_go_on(run);
                return;
        }

        if (has_state)
                run_cut_interval(run);
        if (run->result->elapsed_ns == 0)
                result_mark_unread(run->result);
        run->result->state = STATE_STOPPED;
        run->result->ending = recovery->was_shut_down ? ENDING_SHUTDOWN : ENDING_INTERRUPTED;
        log_info("session %" PRIu64 ", run %u ends as %s: %s", session_id(run->session),
                 run->number, ending_names[run->result->ending], err.message);
        run_conclude(run);
}

static int recover(struct manager *manager, struct unfinished_run *unfinished,
                   struct kept_descriptor *kept, size_t n_kept)
{
        struct error ignored = { 0 };

        struct session *session = session_new(manager, steal(unfinished->record));
        if (!session)
                return -ENOMEM;

        session_decode_config(session, &ignored);
        struct run *run = run_new(session, unfinished->result->run);
        session_unref(session);
        if (!run)
                return -ENOMEM;

        run->result = steal(unfinished->result);
        run->recorded = true;
        recover_run(&(struct recovery){
                .kept = kept,
                .n_kept = n_kept,
                .run = run,
                .in = { (const uint8_t *)unfinished->resume.data, unfinished->resume.size },
        });
        return 0;
}

static bool manager_uses_name(const struct manager *manager, const char *name)
{
        const struct counter_set *set;
        char own[32];

        TAILQ_FOREACH(set, &manager->sets, link) {
                counter_set_name(set->id, own);
                if (string_equal(own, name))
                        return true;
        }
        return false;
}

int manager_recover(struct manager *manager, struct kept_descriptor *kept, size_t n_kept,
                    struct error *err)
{
        struct keeper *keeper = manager->setup.keeper;
        struct unfinished_run *runs = NULL;
        struct counter_set *set;
        size_t n_runs = 0;

        /* No reservation may move before all have their counters again. */
        manager->arbitrating = true;
        int r = store_unfinished(manager->setup.store, &runs, &n_runs, err);
        for (size_t i = 0; r >= 0 && i < n_runs; i++)
                if (recover(manager, &runs[i], kept, n_kept) < 0)
                        r = error_no_memory(err);
        unfinished_runs_free(runs, n_runs);
        manager->arbitrating = false;

        for (size_t i = 0; i < n_kept; i++) {
                if (r >= 0 && keeper && keeper->drop && !manager_uses_name(manager, kept[i].name) &&
                    (i == 0 || !string_equal(kept[i].name, kept[i - 1].name)))
                        keeper->drop(keeper, kept[i].name);
                close_cleanup(&kept[i].fd);
                kept[i].fd = -1;
        }

        /* A paused run's counters may have been on for another that has not survived. */
        TAILQ_FOREACH(set, &manager->sets, link) {
                if (set->counters && set->n_active == 0) {
                        counters_disable(set->counters);
                        counters_read(set->counters);
                }
        }
        manager_arbitrate(manager);
        return r;
}
