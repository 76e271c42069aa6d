#include "daemon/session/counter_set.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/count/snapshot.h"

void counter_set_name(uint64_t id, char ret[static 32])
{
        snprintf(ret, 32, "set%" PRIu64, id);
}

struct counter_set *counter_set_acquire(struct manager *manager, struct plan *plan,
                                        uint64_t share_key, struct worker *worker, uid_t uid)
{
        struct counter_set *set;

        TAILQ_FOREACH(set, &manager->sets, link) {
                if (share_key != 0 && set->share_key == share_key) {
                        set->n_users++;
                        return set;
                }
        }

        set = calloc(1, sizeof(*set));
        if (!set)
                return NULL;

        manager->last_set_id = MAX(manager->last_set_id + 1, monotonic_ns() / NS_PER_US);
        set->manager = manager;
        set->id = manager->last_set_id;
        set->share_key = share_key;
        set->plan = plan_ref(plan);
        set->worker = worker;
        set->uid = uid;
        set->n_users = 1;
        set->surveyed_ns = monotonic_ns();
        TAILQ_INSERT_TAIL(&manager->sets, set, link);
        return set;
}

void counter_set_submit(struct counter_set *set, struct job *job)
{
        worker_submit_for(set->worker, job, set->uid);
}

static void close_work(struct job *job)
{
        struct counter_set *set = CONTAINER_OF(job, struct counter_set, close_job);
        struct keeper *keeper = set->manager->setup.keeper;
        char name[32];

        counter_set_name(set->id, name);
        if (set->n_kept > 0 && !set->stays_kept)
                keeper->drop(keeper, name);
        counters_free(set->counters);
}

static void close_done(struct job *job)
{
        struct counter_set *set = CONTAINER_OF(job, struct counter_set, close_job);
        struct job *then = set->after_close;

        plan_free(set->plan);
        free(set);
        then->done(then);
}

void counter_set_release(struct counter_set *set, struct job *then)
{
        if (--set->n_users > 0) {
                counter_set_submit(set, then);
                return;
        }

        TAILQ_REMOVE(&set->manager->sets, set, link);
        set->close_job = (struct job){ .work = close_work, .done = close_done };
        set->after_close = then;
        counter_set_submit(set, &set->close_job);
}

static void counter_set_switch(struct counter_set *set, bool on)
{
        if (set->n_kept > 0)
                counters_stamp(set->counters);
        if (on)
                counters_enable(set->counters, set->awaits_exec);
        else
                counters_disable(set->counters);
}

uint64_t counter_set_activate(struct counter_set *set)
{
        struct counters *counters = set->counters;

        /* New counters are known to be at 0, and those that rest were read when they stopped. */
        if (set->n_active++ > 0)
                counters_read(counters);
        else
                counter_set_switch(set, true);
        set->awaits_exec = false;
        return counters->read_ns;
}

uint64_t counter_set_deactivate(struct counter_set *set)
{
        uint64_t now_ns = monotonic_ns();

        if (--set->n_active == 0)
                counter_set_switch(set, false);
        return now_ns;
}

struct keeping {
        struct job job;
        struct keeper *keeper;
        char name[32];
        bool replaces;
        int *fds;
        size_t n_fds;
};

static void keeping_work(struct job *job)
{
        CLEANUP(free) struct keeping *keeping = CONTAINER_OF(job, struct keeping, job);
        CLEANUP(free) int *fds = keeping->fds;
        struct keeper *keeper = keeping->keeper;

        if (keeping->replaces)
                keeper->drop(keeper, keeping->name);

        int r = keeping->n_fds > 0 ? keeper->keep(keeper, keeping->name, fds, keeping->n_fds) : 0;
        if (r < 0)
                log_warning("cannot hand counters to systemd, so a restart will end their run: %s",
                            strerror(-r));
}

/* A user gets at most half of what the other uids leave, so that there is room for the next. */
static size_t counter_set_room_to_keep(const struct counter_set *set)
{
        const struct manager *manager = set->manager;
        size_t capacity = manager->setup.keeper->capacity;
        size_t n_own = 0, n_others = 0;
        const struct counter_set *other;

        TAILQ_FOREACH(other, &manager->sets, link)
                if (other != set)
                        *(other->uid == set->uid ? &n_own : &n_others) += other->n_kept;

        size_t share = (capacity - MIN(n_others, capacity)) / (set->is_rationed ? 2 : 1);
        return share - MIN(n_own, share);
}

void counter_set_keep(struct counter_set *set)
{
        struct keeper *keeper = set->manager->setup.keeper;
        size_t n_fds = counters_n_descriptors(set->counters);

        CLEANUP(free) int *fds = counters_descriptors(set->counters);
        struct keeping *keeping = fds ? calloc(1, sizeof(*keeping)) : NULL;
        if (!keeping)
                return;

        /* systemd would drop those past its limit without a word. */
        if (n_fds > counter_set_room_to_keep(set)) {
                log_warning("%zu more counters exceed the share of uid %u in "
                            "FileDescriptorStoreMax=%zu, so a restart will end their run",
                            n_fds, set->uid, keeper->capacity);
                n_fds = 0;
        }

        *keeping = (struct keeping){ .job.work = keeping_work,
                                     .keeper = keeper,
                                     .replaces = set->n_kept > 0,
                                     .fds = steal(fds),
                                     .n_fds = n_fds };
        counter_set_name(set->id, keeping->name);
        set->n_kept = n_fds;
        counter_set_submit(set, &keeping->job);
}

struct discard {
        struct job job;
        struct group_set_list group_sets;
};

static void discard_work(struct job *job)
{
        CLEANUP(free) struct discard *discard = CONTAINER_OF(job, struct discard, job);

        group_set_list_clear(&discard->group_sets);
}

void counter_set_discard(struct counter_set *set, struct group_set_list *group_sets)
{
        struct discard *discard = group_sets->n_group_sets > 0 ? calloc(1, sizeof(*discard)) : NULL;
        if (!discard) {
                group_set_list_clear(group_sets);
                return;
        }

        *discard = (struct discard){ .job.work = discard_work, .group_sets = *group_sets };
        *group_sets = (struct group_set_list){ 0 };
        counter_set_submit(set, &discard->job);
}
