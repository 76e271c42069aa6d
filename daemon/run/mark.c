#include "daemon/run/mark.h"

#include "daemon/run/run_private.h"

void marking_clear(struct marking *marking)
{
        free(marking->mark.label);
        free(marking->mark.counts);
        free(marking->phase);
}

static void marking_undo(struct marking *marking)
{
        struct counts *counts = &marking->run->counts;

        for (size_t i = 0; i < counts->accumulator.n_cells; i++) {
                count_extend(&marking->phase[i], &counts->accumulator.phase[i]);
                counts->accumulator.phase[i] = marking->phase[i];
        }
        counts->phase_from_ns = marking->mark.from_ns;
        counts->n_marks--;
}

static void on_stored(void *context, const struct error *err)
{
        struct marking *marking = context;
        struct run *run = marking->run;

        if (err)
                marking_undo(marking);
        marking->done(marking, err);
        run_release(run);
}

static void marking_cut(struct marking *marking, struct counts *counts)
{
        struct accumulator *accumulator = &counts->accumulator;
        struct mark *mark = &marking->mark;

        accumulator_settle_phase(accumulator);
        mark->from_ns = counts->phase_from_ns;
        mark->time_ns = counts->phase_from_ns = counts->result->elapsed_ns;
        for (size_t i = 0; i < counts->result->n_events; i++)
                mark->counts[i] = result_sum(counts->result, accumulator->phase, i);

        memcpy(marking->phase, accumulator->phase, accumulator->n_cells * sizeof(*marking->phase));
        accumulator_restart(accumulator, accumulator->phase);
        counts->n_marks++;
}

int run_mark(struct run *run, struct marking *marking, struct error *err)
{
        size_t n_events = run->counts.result->n_events;

        if (run->counts.n_marks >= LIMIT_MARKS) {
                error_hint(err, "Stop the session, and start it again for a new run.");
                return error_set(err, ERROR_LIMIT, "a run may have %d marks", LIMIT_MARKS);
        }

        marking->run = run;
        marking->mark.counts = calloc(n_events + 1, sizeof(*marking->mark.counts));
        marking->phase = calloc(run->counts.accumulator.n_cells + 1, sizeof(*marking->phase));
        if (!marking->mark.label || !marking->mark.counts || !marking->phase)
                return error_no_memory(err);

        run_update(run, NEVER);
        marking_cut(marking, &run->counts);
        /* Otherwise a crash could leave a mark past the run's end, or count its phase twice. */
        run_checkpoint(run, NULL);

        if (store_add_mark(run->setup.runtime->store, run->setup.session, run->setup.number,
                           &marking->mark, n_events, on_stored, marking) < 0) {
                marking_undo(marking);
                return error_no_memory(err);
        }
        run_hold(run);
        return 0;
}
