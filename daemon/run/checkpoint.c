/*
 * A run's result, on its way from the readings to its owner and the store.
 *
 * With each checkpoint a run stores its accumulator and, if systemd keeps its descriptors, its
 * counters' last values. Both describe the same instant as the stored totals. So the first read
 * after a restart gives exactly what has been counted since, however much of it the last daemon had
 * seen.
 */
#include "daemon/count/snapshot.h"
#include "daemon/run/run_private.h"

/* A daemon that finds another ends the run, and keeps its stored result. */
enum {
        RESUME_VERSION = 2
};

const struct result *run_report(struct run *run)
{
        /* It may never have counted in this daemon, or have let go of its counters. */
        if (run->threads.counters && run->set) {
                counts_report(&run->counts, run->set->counters);
                thread_rows_update(&run->threads, false);
                recording_report(run->recording);
                if (run->plan->profile)
                        profiler_report(&run->profiler, run->counts.result);
        }
        return run->counts.result;
}

const struct result *run_read(struct run *run)
{
        if (run->state == RUN_COUNTING) {
                cgroups_read(run->cgroups);
                run_update(run, NEVER);
        }
        return run_report(run);
}

bool run_could_survive(const struct run *run)
{
        const struct fd_store *fd_store = run->setup.runtime->fd_store;
        const struct config *config = run->setup.config;

        return fd_store && fd_store->capacity > 0 && !config->attached && config->delay_ms == 0 &&
               !config->target.per_thread && config->target.n_pids == 0 &&
               config->target.kind != TARGET_SELF && !plan_is_sampled(run->plan);
}

bool run_survives(const struct run *run)
{
        return run->state >= RUN_COUNTING && run->set && counter_set_is_kept(run->set) &&
               run_could_survive(run);
}

/* NULL if there is nothing to resume from. */
static const struct buffer *run_save(struct run *run, struct buffer *out)
{
        const struct counts *counts = &run->counts;
        bool survives = run_survives(run);

        if (counts->result->ending != ENDING_NONE ||
            (!survives && counts->interval_from_ns == counts->result->elapsed_ns))
                return NULL;

        buffer_add_varint(out, RESUME_VERSION);
        /* One that closes without an ending is handed over. */
        buffer_add_varint(out, run->state >= RUN_FLUSHING);
        buffer_add_varint(out, counts->start_ns);
        buffer_add_varint(out, counts->interval_from_ns);
        buffer_add_varint(out, counts->phase_from_ns);
        buffer_add_varint(out, counts->n_marks);
        buffer_add_varint(out, run->target.peer.uid);
        buffer_add_varint(out, (uint64_t)run->target.peer.pid);
        buffer_add_varint(out, counts->has_paused);
        buffer_add_varint(out, counts->incomplete ? counts->incomplete_cause + 1U : 0);
        accumulator_save(&counts->accumulator, out);

        buffer_add_varint(out, survives ? run->set->id : 0);
        if (survives && run->setup.config->profile)
                profiler_save(&run->target, out);
        if (survives)
                counters_save(run->set->counters, out);
        return out->failed ? NULL : out;
}

int run_restore(struct run *run, struct cursor *in, bool *handed_over, uint64_t *set_id)
{
        struct counts *counts = &run->counts;
        struct result *result = counts->result;

        if (cursor_varint(in) != RESUME_VERSION)
                return -ESTALE;
        int r = accumulator_init(&counts->accumulator, result->totals,
                                 result->n_events * result->n_rows);
        if (r < 0)
                return r;

        *handed_over = cursor_varint(in) != 0;
        counts->start_ns = cursor_varint(in);
        counts->interval_from_ns = cursor_varint(in);
        counts->phase_from_ns = cursor_varint(in);
        counts->n_marks = cursor_varint(in);
        run->target.peer.uid = (uid_t)cursor_varint(in);
        run->target.peer.pid = (pid_t)cursor_varint(in);
        counts->has_paused = cursor_varint(in) != 0;
        counts->paused = result->state == STATE_PAUSED;
        counts->complete_ns = result->elapsed_ns;

        uint64_t cause = cursor_varint(in);
        if (cause > 0 && cause <= ARRAY_SIZE(gap_cause_names))
                counts_set_incomplete(counts, (enum gap_cause)(cause - 1), result->elapsed_ns);

        accumulator_restore(&counts->accumulator, in);
        *set_id = cursor_varint(in);
        return in->failed ? -ESTALE : 0;
}

int run_store(struct run *run, store_written *done)
{
        CLEANUP(buffer_clear) struct buffer resume = { 0 };

        struct result *copy = result_copy(run->counts.result);
        if (!copy)
                return -ENOMEM;
        return store_begin_run(run->setup.runtime->store, copy, run_save(run, &resume), done, run);
}

int run_checkpoint(struct run *run, store_written *done)
{
        CLEANUP(buffer_clear) struct buffer resume = { 0 };

        if (!run->is_stored)
                return 0;

        struct result *copy = result_copy(run_report(run));
        if (!copy)
                return -ENOMEM;
        return store_update_run(run->setup.runtime->store, copy, steal(run->counts.intervals),
                                run_save(run, &resume), done, run);
}

void run_store_intervals(struct run *run)
{
        run_collect(run, monotonic_ns());
        if (run->counts.intervals)
                run_checkpoint(run, NULL);
}
