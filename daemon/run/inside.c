#include "daemon/run/inside.h"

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

static int descriptors_check(const struct descriptors_job *asked, const struct process *thread,
                             struct error *err)
{
        const struct run_target *target = &asked->run->target;

        if (thread->identity.pid != target->process->identity.pid ||
            asked->peer->pid != target->process->identity.pid) {
                error_hint(err, "After a fork, the child needs a session of its own.");
                return error_set(err, ERROR_DENIED,
                                 "counters are handed only to the process that staged the "
                                 "session, for its own threads");
        }
        if (process_has_exited(thread) || process_has_exited(target->process)) {
                error_hint(err, "Pass the tid of a thread that is running, as gettid() gives it.");
                return error_set(err, ERROR_NOT_FOUND, "thread %d has exited", asked->tid);
        }
        if (asked->by_operator)
                return 0;
        return process_check_owner(thread, target->priv, asked->peer, err);
}

static void descriptors_open(struct job *job)
{
        struct descriptors_job *asked = CONTAINER_OF(job, struct descriptors_job, job);
        const struct run *run = asked->run;
        struct error *err = &asked->error;
        CLEANUP(process_free) struct process *thread = NULL;
        CLEANUP(group_set_free) struct group_set *group_set = NULL;

        if (process_find(&thread, run->target.priv, asked->peer, asked->tid, true, err) >= 0 &&
            descriptors_check(asked, thread, err) >= 0 &&
            group_set_open(&group_set, &run->set->counters->source, GROUP_SET_TASK,
                           thread->identity.tid, NULL, 0, err) >= 0 &&
            descriptors_check(asked, thread, err) >= 0 &&
            group_set_list_add(&asked->opened, steal(group_set)) < 0)
                (void)error_no_memory(err);
}

/*
 * Top-down events share one register of packed fractions. Each time that the kernel works their
 * counts out, it also clears the register of slots, and does not say so in the mapped page.
 */
static bool attrs_have_topdown(const struct group_attrs *attrs)
{
        for (size_t i = 0; i < attrs->n_members; i++)
                if (attrs->members[i].encoding->fixed_counter >= FIXED_TOPDOWN)
                        return true;
        return false;
}

static size_t group_set_descriptors(const struct group_set *group_set, bool twins,
                                    struct handed_counter *ret)
{
        const struct plan *plan = group_set->source->plan;
        size_t n_counters = 0, n_groups = 0;

        for (size_t i = 0; i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];
                if (!attrs->pmu || (attrs->is_twin && !twins))
                        continue;

                for (size_t k = 0; k < attrs->n_members; k++)
                        ret[n_counters++] = (struct handed_counter){
                                .event = attrs->members[k].event,
                                .group = n_groups,
                                .turn = attrs->turn,
                                .pmu = attrs->members[k].encoding->pmu,
                                .has_twin = twins && attrs->members[k].shadow,
                                .needs_read = attrs_have_topdown(attrs),
                                .fd = group_set->groups[i]->members[k].fd,
                        };
                n_groups++;
        }
        return n_counters;
}

/* A thread that asks again, or a new one with its tid, takes the place of the old counters. */
static int counters_replace(struct counters *counters, struct group_set *group_set,
                            struct group_set_list *replaced)
{
        for (size_t i = counters->group_sets.n_group_sets; i-- > 0;)
                if (counters->group_sets.group_sets[i]->id == group_set->id)
                        group_set_list_add(replaced, counters_remove(counters, i));
        return counters_add(counters, group_set);
}

static void on_opened(struct job *job)
{
        struct descriptors_job *asked = CONTAINER_OF(job, struct descriptors_job, job);
        struct run *run = asked->run;
        struct handed_counter counters[LIMIT_HANDED_COUNTERS];
        size_t n_counters = 0;
        bool gives = !asked->error.kind && run->state == RUN_COUNTING;

        if (gives) {
                struct group_set *group_set = steal(asked->opened.group_sets[0]);

                n_counters = group_set_descriptors(group_set, asked->twins, counters);
                if (counters_replace(run->set->counters, group_set, &asked->opened) < 0)
                        (void)error_no_memory(&asked->error);
        }
        counter_set_discard(run->set, &asked->opened);
        asked->done(asked, asked->error.kind ? &asked->error : NULL, gives ? counters : NULL,
                    n_counters);
        run_release(run);
}

int run_open_descriptors(struct run *run, struct descriptors_job *asked, struct error *err)
{
        size_t n_counters = 0;

        for (size_t i = 0; i < run->plan->n_attrs; i++)
                n_counters += run->plan->attrs[i].pmu ? run->plan->attrs[i].n_members : 0;
        if (n_counters > LIMIT_HANDED_COUNTERS) {
                error_hint(err, "Split the events over several sessions.");
                return error_set(err, ERROR_LIMIT, "a thread can be handed %d counters, not %zu",
                                 LIMIT_HANDED_COUNTERS, n_counters);
        }

        int r = run->beacon ? 0 : beacon_new(&run->beacon);
        if (r < 0)
                return error_set(err, r == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                                 "cannot make the run's beacon: %s", strerror(-r));

        asked->run = run;
        asked->job = (struct job){ .work = descriptors_open, .done = on_opened };
        run_hold(run);
        counter_set_submit(run->set, &asked->job);
        return 0;
}
