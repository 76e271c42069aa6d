/*
 * A thread that is born while the others are being opened inherits counters only if its creator
 * had them by then, and nothing tells whether it did. Opening it too might count it twice. But all
 * is still disabled, so nothing is lost by waiting for it to end, or by starting over.
 */
#include "daemon/count/attach.h"

#include "daemon/machine/trial.h"

enum {
        ATTEMPTS = 5,
        /* Each attempt waits this much longer than the one before. */
        PATIENCE_STEP_MS = 20,
        LOOK_EVERY_MS = 2,
        /* The children's part doubles the descriptors, so past this it must be asked for. */
        MAX_THREADS_COUNTED_TWICE = 64,
};

void tids_clear(struct tids *tids)
{
        free(tids->ids);
}

static int tid_compare(const void *a, const void *b)
{
        return *(const pid_t *)a - *(const pid_t *)b;
}

bool tids_contain(const struct tids *tids, pid_t tid)
{
        return tids->n > 0 && bsearch(&tid, tids->ids, tids->n, sizeof(tid), tid_compare);
}

int tids_of_processes(struct tids *ret, const struct process *list)
{
        if (!list->next)
                return process_threads(list, &ret->ids, &ret->n);

        PROCESSES_FOREACH(process, list) {
                CLEANUP(tids_clear) struct tids own = { 0 };

                int r = process_has_exited(process) ? 0
                                                    : process_threads(process, &own.ids, &own.n);
                if (r < 0 && r != -ENOENT)
                        return r;
                for (size_t i = 0; i < own.n; i++) {
                        pid_t *tid = ARRAY_APPEND(ret->ids, ret->n);
                        if (!tid)
                                return -ENOMEM;
                        *tid = own.ids[i];
                }
        }
        if (ret->n > 0)
                qsort(ret->ids, ret->n, sizeof(*ret->ids), tid_compare);
        return 0;
}

int tids_of_counters(struct tids *ret, const struct counters *counters, enum group_set_kind kind)
{
        const struct group_set_list *list = &counters->group_sets;

        ret->ids = calloc(list->n_group_sets + 1, sizeof(*ret->ids));
        if (!ret->ids)
                return -ENOMEM;

        for (size_t i = 0; i < list->n_group_sets; i++)
                if (list->group_sets[i]->kind == kind)
                        ret->ids[ret->n++] = list->group_sets[i]->id;
        qsort(ret->ids, ret->n, sizeof(*ret->ids), tid_compare);
        return 0;
}

static int refuse_exited(struct error *err)
{
        error_hint(err, "Stage the session again with a process that is running.");
        return error_set(err, ERROR_NOT_FOUND, "the process has exited");
}

static int threads_list(struct tids *ret, const struct process *process, struct error *err)
{
        int r = tids_of_processes(ret, process);
        if (r == -EMFILE || r == -ENOMEM)
                return error_set(err, ERROR_LIMIT, "cannot list the process's threads: %s",
                                 strerror(-r));
        return r < 0 ? refuse_exited(err) : 0;
}

static int open_threads(struct group_set_list *group_sets, const struct counters *counters,
                        enum group_set_kind kind, const struct tids *tids,
                        const struct tids *children, struct error *err)
{
        bool is_crowd = tids->n > children->n + MAX_THREADS_COUNTED_TWICE &&
                        !counters->source.plan->splits_children;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < tids->n; i++) {
                unsigned flags = GROUP_SET_AWAITS_EXEC;

                if (is_crowd || tids_contain(children, tids->ids[i]))
                        flags |= GROUP_SET_WITHOUT_PROCESS;
                r = counters_open_thread(counters, kind, tids->ids[i], flags, group_sets, err);
        }
        return r;
}

/* What descendants count is the children's part, unless their threads have rows. */
static void children_list(struct tids *ret, const struct attach_target *target)
{
        const struct process *first = target->processes;

        while (first && !first->is_descendant)
                first = first->next;
        if (first && !target->config->per_thread)
                tids_of_processes(ret, first);
}

/* The id of one that has ended may have been another's by the time that it was opened. */
static void group_sets_keep_only(struct group_set_list *list, const struct tids *tids)
{
        for (size_t i = list->n_group_sets; i-- > 0;) {
                if (tids_contain(tids, list->group_sets[i]->id))
                        continue;
                group_set_free(list->group_sets[i]);
                list->group_sets[i] = list->group_sets[--list->n_group_sets];
        }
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

static bool any_newcomer_lives(const struct tids *before, const struct tids *after,
                               const struct tids *now)
{
        for (size_t i = 0; i < now->n; i++)
                if (tids_contain(after, now->ids[i]) && !tids_contain(before, now->ids[i]))
                        return true;
        return false;
}

static bool tids_equal(const struct tids *a, const struct tids *b)
{
        return a->n == b->n && (a->n == 0 || memcmp(a->ids, b->ids, a->n * sizeof(*a->ids)) == 0);
}

/* A listing can skip threads, but only when one that it has given ends. The next then differs. */
static bool threads_are_steady(const struct process *list, const struct tids *before,
                               const struct tids *after)
{
        CLEANUP(tids_clear) struct tids now = { 0 };

        return tids_equal(before, after) && tids_of_processes(&now, list) >= 0 &&
               tids_equal(after, &now);
}

/* Gives the attachment. */
static int attempt(struct group_set_list *group_sets, const struct counters *counters,
                   const struct attach_target *target, unsigned patience_ms, struct error *err)
{
        const struct process *process = target->processes;
        CLEANUP(tids_clear) struct tids before = { 0 };
        CLEANUP(tids_clear) struct tids children = { 0 };
        CLEANUP(tids_clear) struct tids after = { 0 };

        int r = threads_list(&before, process, err);
        children_list(&children, target);
        if (r >= 0)
                r = open_threads(group_sets, counters, GROUP_SET_TASK, &before, &children, err);
        if (r >= 0)
                r = target->refresh(target->context, err);
        if (r >= 0)
                r = threads_list(&after, process, err);
        if (r < 0)
                return r;
        if (process->next)
                group_sets_keep_only(group_sets, &after);

        if (!any_newcomer_lives(&before, &after, &after) && group_sets_are_readable(group_sets))
                return threads_are_steady(process, &before, &after) ? ATTACHMENT_CLEAN
                                                                    : ATTACHMENT_CONTENDED;

        for (unsigned waited_ms = 0; waited_ms < patience_ms; waited_ms += LOOK_EVERY_MS) {
                CLEANUP(tids_clear) struct tids now = { 0 };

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

int counters_attach(struct counters *counters, const struct attach_target *target,
                    enum attachment *ret, struct error *err)
{
        const struct process *process = target->processes;
        const struct tids none = { 0 };
        CLEANUP(group_set_list_clear) struct group_set_list group_sets = { 0 };
        CLEANUP(tids_clear) struct tids attached = { 0 };
        pid_t tid = process->identity.tid ?: process->identity.pid;
        int r = ATTACHMENT_UNSURE;

        if (target->config->kind == TARGET_TID)
                r = open_threads(&group_sets, counters, GROUP_SET_TASK, &(struct tids){ &tid, 1 },
                                 &none, err);
        for (unsigned i = 0; r == ATTACHMENT_UNSURE && i < ATTEMPTS; i++) {
                group_set_list_clear(&group_sets);
                r = attempt(&group_sets, counters, target, i * PATIENCE_STEP_MS, err);
        }
        if (r < 0)
                return r;
        if (group_sets.n_group_sets == 0)
                return refuse_exited(err);

        *ret = (enum attachment)r;
        if (counters->source.plan->n_groups > 0)
                counters->execs =
                        exec_watch_new(&counters->source, &group_sets, target->config, tid);
        r = counters_add_all(counters, &group_sets, err);
        if (r < 0 || !target->config->per_thread)
                return r;

        if (tids_of_counters(&attached, counters, GROUP_SET_TASK) < 0)
                return error_no_memory(err);
        attached.n = MIN(attached.n, LIMIT_THREADS);
        r = open_threads(&group_sets, counters, GROUP_SET_THREAD, &attached, &none, err);
        return r < 0 ? r : counters_add_all(counters, &group_sets, err);
}

pid_t process_live_thread(const struct process *process, struct kernel *kernel)
{
        CLEANUP(tids_clear) struct tids threads = { 0 };

        if (process->identity.tid > 0)
                return process->identity.tid;

        /* Any other may end at any moment, and one can have a lower id once ids have wrapped. */
        pid_t tid = process->identity.pid;
        if (process_threads(process, &threads.ids, &threads.n) < 0 || threads.n <= 1)
                return tid;

        for (size_t i = 0; i < threads.n; tid = threads.ids[i++])
                if (trial_alone(kernel, (struct place){ -1, tid, -1 }, &dummy_attr) != -ESRCH)
                        break;
        return tid;
}

uint64_t processes_cpu_ns(const struct process *list)
{
        uint64_t sum_ns = 0;

        PROCESSES_FOREACH(process, list)
                if (!process_has_exited(process))
                        sum_ns += pid_cpu_ns(process->identity.pid);
        return sum_ns;
}
