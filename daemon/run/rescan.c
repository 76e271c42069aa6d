#include "daemon/run/rescan.h"

/* Nothing can be polled for the end of a single thread, or for a CPU's return. */
#define POLL_NS (100 * NS_PER_MS)
/* A CPU that has been offline for longer is looked for only at each checkpoint. */
#define EAGER_NS (10 * NS_PER_S)
/* A new thread's row misses what it does until it is found, so those are looked for often. */
#define THREADS_POLL_NS (5 * NS_PER_MS)
#define THREADS_POLL_EACH_NS (100 * NS_PER_US)
#define NAMES_EACH_NS NS_PER_MS

struct rescan {
        struct job job;
        struct counter_set *set;
        struct thread_rows *rows;
        void (*done)(void *context, bool replaced_kept);
        void *context;

        struct cpuset vacant;
        /* The group sets that follow single threads, and the threads that have one. */
        enum group_set_kind kind;
        struct tids known;
        /* How many more can have a row. */
        size_t n_free_rows;
        /* Empty if they could not be listed. */
        struct tids alive;
        struct group_set_list opened;
        struct group_set_list gone;
};

uint64_t rescan_next_ns(const struct target *target, const struct counters *counters,
                        uint64_t now_ns)
{
        const struct group_set_list *list = &counters->group_sets;

        if (target->per_thread)
                return now_ns + THREADS_POLL_NS + list->n_group_sets * THREADS_POLL_EACH_NS;
        if (target->kind == TARGET_TID)
                return now_ns + POLL_NS;

        for (size_t i = 0; i < list->n_group_sets; i++)
                if (list->group_sets[i]->broken_ns > 0 &&
                    now_ns < list->group_sets[i]->broken_ns + EAGER_NS)
                        return now_ns + POLL_NS;
        return NEVER;
}

/* What fails now stays a gap, and is tried again. */
static void open_cpus(struct job *job)
{
        struct rescan *rescan = CONTAINER_OF(job, struct rescan, job);

        counters_open_cpus(rescan->set->counters, &rescan->vacant, false, &rescan->opened,
                           &(struct error){ 0 });
}

static void open_threads(struct job *job)
{
        struct rescan *rescan = CONTAINER_OF(job, struct rescan, job);
        const struct run_target *target = rescan->rows->target;
        CLEANUP(tids_clear) struct tids still = { 0 };
        struct error ignored = { 0 };

        tids_of_processes(&rescan->alive, target->process);
        for (size_t i = 0; i < rescan->alive.n && rescan->opened.n_group_sets < rescan->n_free_rows;
             i++)
                if (!tids_contain(&rescan->known, rescan->alive.ids[i]))
                        counters_open_thread(rescan->set->counters, GROUP_SET_THREAD,
                                             rescan->alive.ids[i], 0, &rescan->opened, &ignored);

        /* The process may have changed hands, and a tid may be another's by now. */
        if (rescan->opened.n_group_sets > 0 && target_check_owner(target, &ignored) >= 0)
                tids_of_processes(&still, target->process);
        for (size_t i = 0; i < rescan->opened.n_group_sets; i++)
                if (!tids_contain(&still, rescan->opened.group_sets[i]->id))
                        group_set_free(steal(rescan->opened.group_sets[i]));
}

static void rescan_remove_threads(struct rescan *rescan)
{
        struct counters *counters = rescan->set->counters;

        for (size_t i = counters->group_sets.n_group_sets; rescan->alive.n > 0 && i-- > 0;) {
                struct group_set *group_set = counters->group_sets.group_sets[i];

                if (group_set->kind != rescan->kind || !tids_contain(&rescan->known, group_set->id))
                        continue;

                bool main_ended = counters_main_has_ended(counters, group_set->id);
                if (!main_ended && tids_contain(&rescan->alive, group_set->id))
                        continue;

                counters_remove(counters, i);
                thread_rows_update_one(rescan->rows, group_set, main_ended);
                group_set_list_add(&rescan->gone, group_set);

                /* A thread that has taken its id by an exec gets a row at the next rescan. */
                if (main_ended) {
                        counters->execs->main_has_ended = false;
                        counters->execs->main_name[0] = '\0';
                }
        }
}

static void rescan_apply_threads(struct rescan *rescan)
{
        struct counters *counters = rescan->set->counters;
        struct group_set **opened = rescan->opened.group_sets;
        struct thread_rows *rows = rescan->rows;
        uint64_t now_ns = monotonic_ns();

        rescan_remove_threads(rescan);
        for (size_t i = 0; i < rescan->opened.n_group_sets; i++)
                if (opened[i] && thread_rows_add(rows, opened[i], true) >= 0)
                        counters_add(counters, steal(opened[i]));

        /* Threads name themselves some time after they are born. */
        if (now_ns >= rows->named_ns + counters->group_sets.n_group_sets * NAMES_EACH_NS) {
                rows->named_ns = now_ns;
                thread_rows_update(rows, true);
        }
}

static bool rescan_apply_cpus(struct rescan *rescan)
{
        struct counter_set *set = rescan->set;

        for (size_t i = 0; i < rescan->opened.n_group_sets; i++)
                counters_fill_vacancy(set->counters, steal(rescan->opened.group_sets[i]),
                                      set->rescanned_ns, &rescan->gone);
        set->rescanned_ns = monotonic_ns();
        if (rescan->opened.n_group_sets == 0 || set->n_kept == 0)
                return false;

        counter_set_keep(set, true);
        return true;
}

static void on_opened(struct job *job)
{
        CLEANUP(free) struct rescan *rescan = CONTAINER_OF(job, struct rescan, job);
        bool counts = rescan->rows->counts->result->ending == ENDING_NONE;
        bool replaced_kept = counts && job->work == open_cpus && rescan_apply_cpus(rescan);

        if (counts && job->work == open_threads)
                rescan_apply_threads(rescan);
        rescan->set->rescanning = false;
        counter_set_discard(rescan->set, &rescan->gone);
        counter_set_discard(rescan->set, &rescan->opened);
        tids_clear(&rescan->known);
        tids_clear(&rescan->alive);
        rescan->done(rescan->context, replaced_kept);
}

bool rescan_start(struct counter_set *set, struct thread_rows *rows,
                  void (*done)(void *context, bool replaced_kept), void *context)
{
        const struct target *target = rows->target->config;
        bool follows_threads = target->per_thread || target->kind == TARGET_SELF;
        struct cpuset vacant;

        counters_vacant_cpus(set->counters, &vacant);
        if (set->rescanning || !(follows_threads || cpuset_next(&vacant, 0) >= 0))
                return false;

        CLEANUP(free) struct rescan *rescan = malloc(sizeof(*rescan));
        if (!rescan)
                return false;

        *rescan = (struct rescan){
                .job = { follows_threads ? open_threads : open_cpus, on_opened },
                .set = set,
                .rows = rows,
                .done = done,
                .context = context,
                .vacant = vacant,
                .kind = target->kind == TARGET_SELF ? GROUP_SET_TASK : GROUP_SET_THREAD,
                .n_free_rows =
                        target->per_thread ? LIMIT_THREADS - rows->counts->result->n_threads : 0,
        };
        if (follows_threads && tids_of_counters(&rescan->known, set->counters, rescan->kind) < 0)
                return false;

        set->rescanning = true;
        counter_set_submit(set, &steal(rescan)->job);
        return true;
}
