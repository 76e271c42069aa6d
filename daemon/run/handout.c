#include "daemon/run/handout.h"

static int handout_check(const struct handout *handout, const struct process *thread,
                         struct error *err)
{
        const struct run_target *target = &handout->run->target;

        if (thread->identity.pid != target->process->identity.pid ||
            handout->peer->pid != target->process->identity.pid) {
                error_hint(err, "After a fork, the child needs a session of its own.");
                return error_set(err, ERROR_DENIED,
                                 "counters are handed only to the process that staged the "
                                 "session, for its own threads");
        }
        if (process_has_exited(thread) || process_has_exited(target->process)) {
                error_hint(err, "Pass the tid of a thread that is running, as gettid() gives it.");
                return error_set(err, ERROR_NOT_FOUND, "thread %d has exited", handout->tid);
        }
        if (handout->by_operator)
                return 0;
        return process_check_owner(thread, target->priv, handout->peer, err);
}

static void handout_open(struct job *job)
{
        struct handout *handout = CONTAINER_OF(job, struct handout, job);
        const struct run *run = handout->run;
        struct error *err = &handout->error;
        CLEANUP(process_free) struct process *thread = NULL;
        CLEANUP(group_set_free) struct group_set *group_set = NULL;

        if (process_find(&thread, run->target.priv, handout->peer, handout->tid, true, err) >= 0 &&
            handout_check(handout, thread, err) >= 0 &&
            group_set_open(&group_set, &run->set->counters->source, GROUP_SET_TASK,
                           thread->identity.tid, NULL, 0, err) >= 0 &&
            handout_check(handout, thread, err) >= 0 &&
            group_set_list_add(&handout->opened, steal(group_set)) < 0)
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

static size_t group_set_hand_out(const struct group_set *group_set, bool twins,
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
        struct handout *handout = CONTAINER_OF(job, struct handout, job);
        struct run *run = handout->run;
        struct handed_counter counters[LIMIT_HANDED_COUNTERS];
        size_t n_counters = 0;
        bool gives = !handout->error.kind && run->state == RUN_COUNTING;

        if (gives) {
                struct group_set *group_set = steal(handout->opened.group_sets[0]);

                n_counters = group_set_hand_out(group_set, handout->twins, counters);
                if (counters_replace(run->set->counters, group_set, &handout->opened) < 0)
                        (void)error_no_memory(&handout->error);
        }
        counter_set_discard(run->set, &handout->opened);
        handout->done(handout, handout->error.kind ? &handout->error : NULL,
                      gives ? counters : NULL, n_counters);
        run_release(run);
}

int run_hand_out(struct run *run, struct handout *handout, struct error *err)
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

        handout->run = run;
        handout->job = (struct job){ .work = handout_open, .done = on_opened };
        run_hold(run);
        counter_set_submit(run->set, &handout->job);
        return 0;
}
