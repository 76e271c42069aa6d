/*
 * A thread that is born while the others are being opened inherits counters only if its creator
 * had them by then, and nothing tells whether it did. Opening it too might count it twice. But all
 * is still disabled, so nothing is lost by waiting for it to end, or by starting over.
 */
#include "daemon/count/attach.h"

#include "daemon/machine/trial.h"

enum {
        ATTEMPTS = 5,
        OPEN_ATTEMPTS = 20,
        /* Each attempt waits this much longer than the one before. */
        PATIENCE_STEP_MS = 20,
        LOOK_EVERY_MS = 2,
        /* The children's part doubles the descriptors, so past this it must be asked for. */
        MAX_THREADS_COUNTED_TWICE = 64,
};

struct threads {
        pid_t *tids;
        size_t n_tids;
};

static void threads_clear_cleanup(struct threads *threads)
{
        free(threads->tids);
}

static int tid_compare(const void *a, const void *b)
{
        return *(const pid_t *)a - *(const pid_t *)b;
}

bool threads_contain(const pid_t *tids, size_t n_tids, pid_t tid)
{
        return n_tids > 0 && bsearch(&tid, tids, n_tids, sizeof(tid), tid_compare);
}

void threads_sort(pid_t *tids, size_t n_tids)
{
        qsort(tids, n_tids, sizeof(*tids), tid_compare);
}

static int refuse_exited(struct error *err)
{
        error_hint(err, "Stage the session again with a process that is running.");
        return error_set(err, ERROR_NOT_FOUND, "the process has exited");
}

static int threads_list(struct threads *ret, const struct process *process, struct error *err)
{
        int r = process_threads(process, &ret->tids, &ret->n_tids);
        if (r == -EMFILE || r == -ENOMEM)
                return error_set(err, ERROR_LIMIT, "cannot list the process's threads: %s",
                                 strerror(-r));
        return r < 0 ? refuse_exited(err) : 0;
}

static int open_threads(struct group_set_list *group_sets, const struct counters *counters,
                        const pid_t *tids, size_t n_tids, struct error *err)
{
        bool is_crowd =
                n_tids > MAX_THREADS_COUNTED_TWICE && !counters->source.plan->splits_children;
        unsigned flags = GROUP_SET_AWAITS_EXEC | (is_crowd ? GROUP_SET_WITHOUT_PROCESS : 0);

        for (size_t i = 0; i < n_tids; i++) {
                struct error cause = { 0 };
                struct group_set *group_set = NULL;
                int r = -EINVAL;

                /* A fork between a leader and its next member can make the kernel refuse that. */
                for (int k = 0; r == -EINVAL && k < OPEN_ATTEMPTS; k++)
                        r = group_set_open(&group_set, &counters->source, GROUP_SET_TASK, tids[i],
                                           NULL, flags, &cause);
                if (r == -ESRCH)
                        continue;
                if (r < 0) {
                        *err = cause;
                        return r;
                }
                if (group_set_list_add(group_sets, group_set) < 0)
                        return error_no_memory(err);
        }
        return 0;
}

/* A child that inherited only the first part of a group makes the whole unreadable. */
static bool group_sets_are_readable(const struct group_set_list *group_sets)
{
        struct group_delta ignored;

        for (size_t i = 0; i < group_sets->n_group_sets; i++) {
                struct group_set *group_set = group_sets->group_sets[i];

                for (size_t k = 0; k < group_set->source->plan->n_attrs; k++)
                        if (group_set->groups[k] &&
                            group_read(group_set->groups[k], &ignored) == GROUP_CHANGING)
                                return false;
        }
        return true;
}

static bool any_newcomer_lives(const struct threads *before, const struct threads *after,
                               const struct threads *now)
{
        for (size_t i = 0; i < now->n_tids; i++)
                if (threads_contain(after->tids, after->n_tids, now->tids[i]) &&
                    !threads_contain(before->tids, before->n_tids, now->tids[i]))
                        return true;
        return false;
}

/* Gives the attachment. */
static int attempt(struct group_set_list *group_sets, const struct counters *counters,
                   const struct process *process, unsigned patience_ms, struct error *err)
{
        CLEANUP(threads_clear) struct threads before = { 0 };
        CLEANUP(threads_clear) struct threads after = { 0 };

        uint64_t cpu_ns = process_cpu_ns(process);

        int r = threads_list(&before, process, err);
        if (r >= 0)
                r = open_threads(group_sets, counters, before.tids, before.n_tids, err);
        if (r >= 0)
                r = threads_list(&after, process, err);
        if (r < 0)
                return r;

        /* A listing can skip threads when one ends under it, so only an idle process is certain. */
        if (!any_newcomer_lives(&before, &after, &after) && group_sets_are_readable(group_sets))
                return process_cpu_ns(process) == cpu_ns ? ATTACHMENT_CLEAN : ATTACHMENT_CONTENDED;

        for (unsigned waited_ms = 0; waited_ms < patience_ms; waited_ms += LOOK_EVERY_MS) {
                CLEANUP(threads_clear) struct threads now = { 0 };

                usleep(LOOK_EVERY_MS * 1000);
                r = threads_list(&now, process, err);
                if (r < 0)
                        return r;
                if (!any_newcomer_lives(&before, &after, &now) &&
                    group_sets_are_readable(group_sets))
                        return ATTACHMENT_CONTENDED;
        }
        return ATTACHMENT_UNSURE;
}

int counters_attach(struct counters *counters, const struct process *process, enum attachment *ret,
                    struct error *err)
{
        CLEANUP(group_set_list_clear) struct group_set_list group_sets = { 0 };
        int r = ATTACHMENT_UNSURE;

        if (counters->source.plan->target == TARGET_TID)
                r = open_threads(&group_sets, counters, &process->identity.tid, 1, err);
        for (unsigned i = 0; r == ATTACHMENT_UNSURE && i < ATTEMPTS; i++) {
                group_set_list_clear(&group_sets);
                r = attempt(&group_sets, counters, process, i * PATIENCE_STEP_MS, err);
        }
        if (r < 0)
                return r;
        if (group_sets.n_group_sets == 0)
                return refuse_exited(err);

        *ret = (enum attachment)r;
        for (size_t i = 0; i < group_sets.n_group_sets; i++)
                if (counters_add(counters, steal(group_sets.group_sets[i])) < 0)
                        return error_no_memory(err);
        return 0;
}

pid_t process_live_thread(const struct process *process, struct kernel *kernel)
{
        CLEANUP(threads_clear) struct threads threads = { 0 };

        if (process->identity.tid > 0)
                return process->identity.tid;

        /* Any other may end at any moment, and one can have a lower id once ids have wrapped. */
        pid_t tid = process->identity.pid;
        if (process_threads(process, &threads.tids, &threads.n_tids) < 0 || threads.n_tids <= 1)
                return tid;

        for (size_t i = 0; i < threads.n_tids; tid = threads.tids[i++])
                if (trial_alone(kernel, (struct place){ -1, tid, -1 }, &dummy_attr) != -ESRCH)
                        break;
        return tid;
}

uint64_t process_cpu_ns(const struct process *process)
{
        return pid_cpu_ns(process->identity.pid);
}
