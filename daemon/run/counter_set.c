#include "daemon/run/counter_set.h"

#include "daemon/base/log.h"
#include "daemon/count/snapshot.h"

static const char *name_of_set(uint64_t id, char name[static 32])
{
        snprintf(name, 32, "set%" PRIu64, id);
        return name;
}

uint64_t counter_set_share_key(const struct config *config, const struct plan *plan)
{
        bool shares = plan->target == TARGET_CPUS && config->claim != CLAIM_EXCLUSIVE &&
                      plan->n_turns == 0 && config->delay_ms == 0 && !plan_is_sampled(plan) &&
                      !config->target.per_cgroup;

        return shares ? plan->fingerprint | 1 : 0;
}

/*
 * Closing a tracepoint takes 50 ms, attaching may have to wait for threads to settle, and a
 * recording first reads the mappings of all that runs. Rows for cgroups take very many counters.
 */
static bool opens_slowly(const struct target *target, const struct plan *plan)
{
        return plan_has_tracepoints(plan) || target_cgroup_levels(target) > 0 ||
               ((target->kind == TARGET_PID || plan_records(plan)) && !target->on_exec);
}

struct counter_set *counter_set_acquire(struct runtime *runtime, const struct config *config,
                                        struct plan *plan, uid_t uid, struct budget *budget)
{
        uint64_t share_key = counter_set_share_key(config, plan);
        struct counter_set *set;

        TAILQ_FOREACH(set, &runtime->sets, link) {
                if (share_key != 0 && set->share_key == share_key) {
                        set->n_users++;
                        return set;
                }
        }

        set = malloc(sizeof(*set));
        if (!set)
                return NULL;

        runtime->last_set_id = MAX(runtime->last_set_id + 1, monotonic_ns() / NS_PER_US);
        *set = (struct counter_set){
                .runtime = runtime,
                .id = runtime->last_set_id,
                .share_key = share_key,
                .plan = plan_ref(plan),
                .worker = opens_slowly(&config->target, plan) ? runtime->slow_worker
                                                              : runtime->quick_worker,
                .uid = uid,
                .budget = budget,
                .n_users = 1,
                .rescanned_ns = monotonic_ns(),
        };
        TAILQ_INSERT_TAIL(&runtime->sets, set, link);
        return set;
}

struct counters *counter_set_new_counters(const struct counter_set *set)
{
        return counters_new(&(struct counter_source){ set->runtime->machine, set->plan, set->budget,
                                                      .cgroup_fd = -1 });
}

void counter_set_submit(struct counter_set *set, struct job *job)
{
        worker_submit_for(set->worker, job, set->uid);
}

static void close_work(struct job *job)
{
        struct counter_set *set = CONTAINER_OF(job, struct counter_set, close_job);
        struct fd_store *fd_store = set->runtime->fd_store;
        char name[32];

        if (set->n_kept > 0 && !set->stays_kept)
                fd_store->drop(fd_store, name_of_set(set->id, name));
        counters_free(set->counters);
}

static void close_done(struct job *job)
{
        struct counter_set *set = CONTAINER_OF(job, struct counter_set, close_job);

        plan_free(set->plan);
        free(set);
}

void counter_set_release(struct counter_set *set, struct job *then)
{
        if (--set->n_users == 0) {
                TAILQ_REMOVE(&set->runtime->sets, set, link);
                set->close_job = (struct job){ .work = close_work, .done = close_done };
                counter_set_submit(set, &set->close_job);
        }
        counter_set_submit(set, then);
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
        struct discard *discard = group_sets->n_group_sets > 0 ? malloc(sizeof(*discard)) : NULL;
        if (!discard) {
                group_set_list_clear(group_sets);
                return;
        }

        *discard = (struct discard){ .job.work = discard_work, .group_sets = *group_sets };
        *group_sets = (struct group_set_list){ 0 };
        counter_set_submit(set, &discard->job);
}

static void counter_set_stamp(struct counter_set *set)
{
        if (set->n_kept > 0)
                counters_stamp(set->counters);
}

uint64_t counter_set_activate(struct counter_set *set, bool at_exec)
{
        /* New counters are known to be at 0, and those that rest were read when they stopped. */
        if (set->n_active++ > 0) {
                counters_read(set->counters);
        } else {
                counter_set_stamp(set);
                counters_enable(set->counters, at_exec);
        }
        return set->counters->read_ns;
}

uint64_t counter_set_deactivate(struct counter_set *set)
{
        uint64_t now_ns = monotonic_ns();

        if (--set->n_active == 0) {
                counter_set_stamp(set);
                counters_disable(set->counters);
        }
        return now_ns;
}

struct keeping {
        struct job job;
        struct fd_store *fd_store;
        char name[32];
        bool replaces;
        size_t n_fds;
        int fds[];
};

static void keeping_work(struct job *job)
{
        CLEANUP(free) struct keeping *keeping = CONTAINER_OF(job, struct keeping, job);
        struct fd_store *fd_store = keeping->fd_store;
        int r = 0;

        if (keeping->replaces)
                fd_store->drop(fd_store, keeping->name);
        if (keeping->n_fds > 0)
                r = fd_store->keep(fd_store, keeping->name, keeping->fds, keeping->n_fds);
        if (r < 0)
                log_warning("cannot hand counters to systemd, so a restart will end their run: %s",
                            strerror(-r));
}

/* A user gets at most half of what the other uids leave, so that there is room for the next. */
static size_t counter_set_room_to_keep(const struct counter_set *set, bool may_fill)
{
        size_t capacity = set->runtime->fd_store->capacity;
        size_t n_own = 0, n_others = 0;
        const struct counter_set *other;

        TAILQ_FOREACH(other, &set->runtime->sets, link)
                if (other != set)
                        *(other->uid == set->uid ? &n_own : &n_others) += other->n_kept;

        size_t share = (capacity - MIN(n_others, capacity)) / (may_fill ? 1 : 2);
        return share - MIN(n_own, share);
}

void counter_set_keep(struct counter_set *set, bool may_fill)
{
        struct fd_store *fd_store = set->runtime->fd_store;
        size_t n_fds = counters_descriptors(set->counters, NULL);

        struct keeping *keeping = malloc(sizeof(*keeping) + n_fds * sizeof(*keeping->fds));
        if (!keeping)
                return;

        /* systemd would drop those past its limit without a word. */
        if (n_fds > counter_set_room_to_keep(set, may_fill)) {
                log_warning("%zu more counters exceed the share of uid %u in "
                            "FileDescriptorStoreMax=%zu, so a restart will end their run",
                            n_fds, set->uid, fd_store->capacity);
                n_fds = 0;
        }

        *keeping = (struct keeping){ .job.work = keeping_work,
                                     .fd_store = fd_store,
                                     .replaces = set->n_kept > 0,
                                     .n_fds = n_fds };
        name_of_set(set->id, keeping->name);
        counters_descriptors(set->counters, keeping->fds);
        set->n_kept = n_fds;
        counter_set_submit(set, &keeping->job);
}

/* Without a single descriptor, nothing would tell a restart from a reboot. */
bool counter_set_is_kept(const struct counter_set *set)
{
        return set->n_kept > 0 && set->n_kept == counters_descriptors(set->counters, NULL);
}

int counter_set_restore(struct counter_set *set, uint64_t id, struct cursor *snapshot,
                        struct kept_descriptor *kept, size_t n_kept)
{
        size_t n_fds = 0;
        char name[32];

        if (set->counters)
                return set->id == id ? 0 : -ESTALE;

        CLEANUP(free) int *fds = calloc(n_kept + 1, sizeof(*fds));
        CLEANUP(counters_free) struct counters *counters = counter_set_new_counters(set);
        if (!fds || !counters)
                return -ENOMEM;

        name_of_set(id, name);
        for (size_t i = 0; i < n_kept; i++)
                if (kept[i].fd >= 0 && string_equal(kept[i].name, name))
                        fds[n_fds++] = steal_fd(kept[i].fd);

        int r = counters_restore(counters, snapshot, fds, n_fds);
        for (size_t i = 0; i < n_fds; i++)
                close_cleanup(&fds[i]);
        if (r < 0)
                return r;

        set->id = id;
        set->n_kept = counters_descriptors(counters, NULL);
        set->counters = steal(counters);
        return 0;
}

void counter_sets_settle(struct runtime *runtime, const struct kept_descriptor *kept, size_t n_kept)
{
        struct counter_set *set;
        char name[32];

        for (size_t i = 0; i < n_kept; i++) {
                bool stays = i > 0 && string_equal(kept[i].name, kept[i - 1].name);

                TAILQ_FOREACH(set, &runtime->sets, link)
                        stays = stays || string_equal(kept[i].name, name_of_set(set->id, name));
                if (!stays)
                        runtime->fd_store->drop(runtime->fd_store, kept[i].name);
        }

        /* A paused run's counters may have been on for another that has not survived. */
        TAILQ_FOREACH(set, &runtime->sets, link) {
                if (set->counters && set->n_active == 0) {
                        counters_disable(set->counters);
                        counters_read(set->counters);
                }
        }
}
