/* session.mark: cuts a run into named phases. */
#include "daemon/session/run.h"

struct marking {
        struct operation operation;
        struct mark mark;
        struct run *run;
        /* The phase by cell, to put back if the mark cannot be stored. */
        struct count *phase;
};

static void marking_clear(struct operation *operation)
{
        struct marking *marking = (struct marking *)operation;

        free(marking->mark.label);
        free(marking->mark.counts);
        free(marking->phase);
}

static void marking_undo(struct marking *marking)
{
        struct run *run = marking->run;

        for (size_t i = 0; i < run->accumulator.n_cells; i++) {
                count_extend(&marking->phase[i], &run->accumulator.phase[i]);
                run->accumulator.phase[i] = marking->phase[i];
        }
        run->phase_from_ns = marking->mark.from_ns;
        run->n_marks--;
}

static void on_marked(void *context, const struct error *err)
{
        struct marking *marking = context;
        struct run *run = marking->run;

        if (err)
                marking_undo(marking);
        operation_finish(
                &marking->operation,
                &(struct answer){ .error = err, .mark = &marking->mark, .result = run->result });
        run->session->changing = false;
        session_resume(run->session);
        run_release(run);
}

static struct mark *mark_copy(const struct mark *mark, size_t n_events)
{
        struct mark *copy = malloc(sizeof(*copy));
        if (!copy)
                return NULL;

        *copy = *mark;
        copy->label = strdup(mark->label);
        copy->counts = calloc(n_events + 1, sizeof(*copy->counts));
        if (!copy->label || !copy->counts) {
                marks_free(copy, 1);
                return NULL;
        }
        memcpy(copy->counts, mark->counts, n_events * sizeof(*copy->counts));
        return copy;
}

static int marking_cut(struct marking *marking, struct run *run)
{
        const struct result *result = run->result;
        struct accumulator *accumulator = &run->accumulator;
        struct mark *mark = &marking->mark;

        mark->counts = calloc(result->n_events + 1, sizeof(*mark->counts));
        marking->phase = calloc(accumulator->n_cells + 1, sizeof(*marking->phase));
        if (!mark->label || !mark->counts || !marking->phase)
                return -ENOMEM;

        run_update(run);
        accumulator_settle_phase(accumulator);
        mark->from_ns = run->phase_from_ns;
        mark->time_ns = result->elapsed_ns;
        for (size_t i = 0; i < result->n_events; i++)
                mark->counts[i] = result_sum(result, accumulator->phase, i);

        marking->run = run;
        memcpy(marking->phase, accumulator->phase, accumulator->n_cells * sizeof(*marking->phase));
        accumulator_restart(accumulator, accumulator->phase);
        run->phase_from_ns = mark->time_ns;
        run->n_marks++;

        /* Otherwise a crash could leave a mark past the run's end, or count its phase twice. */
        run_checkpoint(run, NULL);

        struct mark *copy = mark_copy(mark, result->n_events);
        if (!copy || store_add_mark(operation_store(&marking->operation), result->session,
                                    run->number, copy, result->n_events, on_marked, marking) < 0) {
                marking_undo(marking);
                return -ENOMEM;
        }
        run->n_pending++;
        run->session->changing = true;
        return 0;
}

static void mark_act(struct operation *operation)
{
        struct run *run = operation_counting_run(operation);
        struct error err = { 0 };

        if (!run) {
                operation_refuse_state(operation, "marked",
                                       "Only the run that is under way takes marks.");
        } else if (run->n_marks >= LIMIT_MARKS) {
                error_hint(&err, "Stop the session, and start it again for a new run.");
                error_format(&err, ERROR_LIMIT, "a run may have %d marks", LIMIT_MARKS);
                operation_fail(operation, &err);
        } else if (marking_cut((struct marking *)operation, run) < 0) {
                operation_fail_no_memory(operation);
        }
}

void client_mark(struct client *client, struct request *request, const struct session_ref *ref,
                 const char *label, uint64_t units)
{
        struct marking *marking = operation_new(sizeof(*marking), client, request, mark_act);
        if (!marking)
                return;

        marking->operation.clear = marking_clear;
        marking->mark = (struct mark){ .label = strdup(label), .units = units };
        operation_begin(&marking->operation, ref);
}
