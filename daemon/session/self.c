/* The calls of a program that measures itself: session.descriptors and session.add_regions. */
#include <inttypes.h>

#include "daemon/session/run.h"

static int session_check_self(struct session *session, struct error *err)
{
        int r = session_decode_config(session, err);
        if (r < 0 || session->config->target.kind == TARGET_SELF)
                return r;

        error_hint(err, "Stage a session with the target {\"self\": true}.");
        return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " does not have a self target",
                         session_id(session));
}

struct handing {
        struct operation operation;
        struct job job;
        struct run *run;
        enum role role;
        pid_t tid;
        bool twins;
        struct group_set_list opened;
        struct error error;
};

static int handing_check(const struct handing *handing, const struct process *thread,
                         struct error *err)
{
        const struct peer *peer = &handing->operation.client->peer;
        const struct run *run = handing->run;

        if (thread->identity.pid != run->process->identity.pid ||
            peer->pid != run->process->identity.pid) {
                error_hint(err, "After a fork, the child needs a session of its own.");
                return error_set(err, ERROR_DENIED,
                                 "counters are handed only to the process that staged the "
                                 "session, for its own threads");
        }
        if (process_has_exited(thread) || process_has_exited(run->process)) {
                error_hint(err, "Pass the tid of a thread that is running, as gettid() gives it.");
                return error_set(err, ERROR_NOT_FOUND, "thread %d has exited", handing->tid);
        }
        return target_check_owner(run->manager, thread, peer, handing->role, err);
}

static void handing_work(struct job *job)
{
        struct handing *handing = CONTAINER_OF(job, struct handing, job);
        const struct run *run = handing->run;
        struct error *err = &handing->error;
        CLEANUP(process_free) struct process *thread = NULL;
        CLEANUP(group_set_free) struct group_set *group_set = NULL;

        if (process_find(&thread, run->manager->setup.priv, &handing->operation.client->peer,
                         handing->tid, true, err) < 0 ||
            handing_check(handing, thread, err) < 0 ||
            group_set_open(&group_set, &run->set->counters->source, GROUP_SET_TASK,
                           thread->identity.tid, NULL, 0, err) < 0 ||
            handing_check(handing, thread, err) < 0)
                return;

        if (group_set_list_add(&handing->opened, steal(group_set)) < 0)
                (void)error_no_memory(err);
}

static size_t group_set_list_counters(const struct group_set *group_set, bool twins,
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
                                .fd = group_set->groups[i]->members[k].fd,
                        };
                n_groups++;
        }
        return n_counters;
}

/* A thread that asks again, or a new one with its tid, takes the place of the old counters. */
static int handing_install(struct handing *handing, struct group_set *group_set)
{
        struct counter_set *set = handing->run->set;
        struct group_set_list replaced = { 0 };

        for (size_t i = set->counters->group_sets.n_group_sets; i-- > 0;)
                if (set->counters->group_sets.group_sets[i]->id == group_set->id)
                        group_set_list_add(&replaced, counters_remove(set->counters, i));
        counter_set_discard(set, &replaced);
        return counters_add(set->counters, group_set);
}

static void handing_done(struct job *job)
{
        struct handing *handing = CONTAINER_OF(job, struct handing, job);
        struct operation *operation = &handing->operation;
        struct group_set_list opened = handing->opened;
        struct run *run = handing->run;
        struct handed_counter counters[LIMIT_HANDED_COUNTERS];

        if (handing->error.kind) {
                operation_fail(operation, &handing->error);
        } else if (run->phase != RUN_COUNTING) {
                operation_refuse_state(operation, "handed out", "The run has just ended.");
        } else {
                struct answer answer = {
                        .session = session_id(run->session),
                        .run = run->number,
                        .plan = run->plan,
                        .config = run->config,
                        .counters = counters,
                        .n_counters = group_set_list_counters(opened.group_sets[0], handing->twins,
                                                              counters),
                        .beacon_fd = run->beacon->fd,
                };

                if (handing_install(handing, steal(opened.group_sets[0])) < 0)
                        operation_fail_no_memory(operation);
                else
                        operation_finish(operation, &answer);
        }
        counter_set_discard(run->set, &opened);
        run_release(run);
}

static int plan_check_handable(const struct plan *plan, struct error *err)
{
        size_t n_counters = 0;

        for (size_t i = 0; i < plan->n_attrs; i++)
                n_counters += plan->attrs[i].pmu ? plan->attrs[i].n_members : 0;
        if (n_counters <= LIMIT_HANDED_COUNTERS)
                return 0;

        error_hint(err, "Split the events over several sessions.");
        return error_set(err, ERROR_LIMIT, "a thread can be handed %d counters, not %zu",
                         LIMIT_HANDED_COUNTERS, n_counters);
}

static int run_light_beacon(struct run *run, struct error *err)
{
        int r = run->beacon ? 0 : beacon_new(&run->beacon);
        if (r >= 0)
                return 0;

        return error_set(err, r == -EMFILE ? ERROR_LIMIT : ERROR_INTERNAL,
                         "cannot make the run's beacon: %s", strerror(-r));
}

static void descriptors_act(struct operation *operation)
{
        struct handing *handing = (struct handing *)operation;
        struct run *run = operation_counting_run(operation);
        struct error err = { 0 };

        if (session_check_self(operation->session, &err) < 0 ||
            (run &&
             (plan_check_handable(run->plan, &err) < 0 || run_light_beacon(run, &err) < 0))) {
                operation_fail(operation, &err);
                return;
        }
        if (!run) {
                operation_refuse_state(operation, "handed out", "Start it first.");
                return;
        }

        handing->run = run;
        handing->role = client_role(operation->client);
        handing->job = (struct job){ .work = handing_work, .done = handing_done };
        run->n_pending++;
        counter_set_submit(run->set, &handing->job);
}

void client_descriptors(struct client *client, struct request *request,
                        const struct session_ref *ref, pid_t tid, bool twins)
{
        struct handing *handing = operation_new(sizeof(*handing), client, request, descriptors_act);
        if (!handing)
                return;

        handing->tid = tid;
        handing->twins = twins;
        operation_begin(&handing->operation, ref);
}

struct flush {
        struct operation operation;
        struct region *regions;
        size_t n_regions;
};

static void flush_clear(struct operation *operation)
{
        struct flush *flush = (struct flush *)operation;

        if (flush->regions)
                regions_free(flush->regions, flush->n_regions);
}

static void on_flushed(void *context, const struct error *err)
{
        struct operation *operation = context;

        operation_finish(operation, &(struct answer){ .error = err,
                                                      .session = operation->ref.id,
                                                      .run = operation->ref.run });
}

static int flush_check(const struct flush *flush, const struct result *result, struct error *err)
{
        for (size_t i = 0; i < flush->n_regions; i++) {
                const struct region *region = &flush->regions[i];
                if (region->n_counts == result->n_events)
                        continue;

                error_hint(err, "Give one count for each of the session's events, in their order.");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "region '%s' has %zu counts, but the run has %zu events",
                                 region->name, region->n_counts, result->n_events);
        }
        return 0;
}

static void on_run_loaded(void *context, const struct error *failure, struct stored_session *stored)
{
        struct flush *flush = context;
        struct operation *operation = &flush->operation;
        struct error err = { 0 };

        if (failure || flush_check(flush, stored->result, &err) < 0) {
                operation_fail(operation, failure ?: &err);
                return;
        }

        operation->ref.run = stored->result->run;
        if (store_put_regions(operation_store(operation), operation->ref.id, operation->ref.run,
                              steal(flush->regions), flush->n_regions, on_flushed, operation) < 0)
                operation_fail_no_memory(operation);
}

/* A run that has ended takes them too: its threads flush as they notice. */
static void regions_act(struct operation *operation)
{
        struct session *session = operation->session;
        struct error err = { 0 };

        if (session_check_self(session, &err) < 0 ||
            manager_check_storage(session->manager, session->account, &err) < 0)
                operation_fail(operation, &err);
        else if (session->record->n_runs == 0)
                operation_refuse_state(operation, "given regions", "Start it first.");
        else if (store_load(operation_store(operation), client_viewer(operation->client),
                            &operation->ref, DETAIL_RESULT, on_run_loaded, operation) < 0)
                operation_fail_no_memory(operation);
}

void client_add_regions(struct client *client, struct request *request,
                        const struct session_ref *ref, struct region *regions, size_t n_regions)
{
        struct flush *flush = operation_new(sizeof(*flush), client, request, regions_act);
        if (!flush) {
                regions_free(regions, n_regions);
                return;
        }

        flush->operation.clear = flush_clear;
        flush->regions = regions;
        flush->n_regions = n_regions;
        operation_begin(&flush->operation, ref);
}
