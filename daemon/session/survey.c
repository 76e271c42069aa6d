/* Follows a run's target as it changes: CPUs that come back, and threads that come and go. */
#include "daemon/session/run.h"

/* Nothing can be polled for the end of a single thread, or for a CPU's return. */
#define POLL_NS (100 * NS_PER_MS)
/* A CPU that has been offline for longer is looked for only at each watch. */
#define EAGER_NS (10 * NS_PER_S)
/* A new thread's row misses what it does until it is found, so those are looked for often. */
#define THREADS_POLL_NS (5 * NS_PER_MS)
#define THREADS_POLL_EACH_NS (100 * NS_PER_US)
#define LABELS_EACH_NS NS_PER_MS

struct survey {
        struct job job;
        struct run *run;
        struct cpuset vacant;
        /* The threads that have a group set, and those that there are. Both ascend. */
        pid_t *known;
        size_t n_known;
        pid_t *alive;
        size_t n_alive;
        bool listed;
        struct group_set_list opened;
};

static enum group_set_kind run_surveyed_kind(const struct run *run)
{
        return run->config->target.kind == TARGET_SELF ? GROUP_SET_TASK : GROUP_SET_THREAD;
}

uint64_t run_next_survey_ns(const struct run *run, uint64_t now_ns)
{
        const struct group_set_list *list = &run->set->counters->group_sets;

        if (run->config->target.per_thread)
                return now_ns + THREADS_POLL_NS + list->n_group_sets * THREADS_POLL_EACH_NS;
        if (run->config->target.kind == TARGET_TID)
                return now_ns + POLL_NS;

        for (size_t i = 0; i < list->n_group_sets; i++)
                if (list->group_sets[i]->broken_ns > 0 &&
                    now_ns < list->group_sets[i]->broken_ns + EAGER_NS)
                        return now_ns + POLL_NS;
        return NEVER;
}

int run_open_thread_rows(struct run *run, struct counters *counters, struct error *err)
{
        for (size_t i = 0, n = counters->group_sets.n_group_sets; i < n; i++) {
                struct error cause = { 0 };
                struct group_set *group_set;

                int r = group_set_open(&group_set, &counters->source, GROUP_SET_THREAD,
                                       counters->group_sets.group_sets[i]->id, NULL,
                                       GROUP_SET_AWAITS_EXEC, &cause);
                if (r == -ESRCH)
                        continue;
                if (r < 0) {
                        *err = cause;
                        return r;
                }
                if (counters_add(counters, group_set) < 0)
                        return error_no_memory(err);
        }
        return 0;
}

/* The watch, if it has seen the end of this group set's thread. Its id may be another's by now. */
static struct exec_watch *run_find_main_ended(const struct run *run,
                                              const struct group_set *group_set)
{
        struct exec_watch *execs = run->set->counters->execs;

        if (!execs || group_set->id != execs->main_tid)
                return NULL;
        exec_watch_read(execs);
        return execs->main_has_ended ? execs : NULL;
}

static void run_label_thread(struct run *run, const struct group_set *group_set)
{
        struct result_thread *thread = &run->result->threads[group_set->row];
        struct thread_label label;

        int r = process_thread_label(run->process, group_set->id, &label);
        const struct exec_watch *ended = run_find_main_ended(run, group_set);
        if (ended && ended->main_name[0])
                memcpy(thread->name, ended->main_name, sizeof(thread->name));
        if (ended || r < 0)
                return;

        memcpy(thread->name, label.name, sizeof(thread->name));
        /* A caller that knows the process by another pid is inside its namespace. */
        if (run->config->target.id != run->process->identity.pid)
                thread->tid = label.inner_tid;
}

static int run_add_thread_row(struct run *run, struct group_set *group_set, bool late)
{
        group_set->row = run->result->n_threads;
        if (group_set->row >= LIMIT_THREADS)
                return -E2BIG;
        if (!result_add_thread(run->result, group_set->id, ""))
                return -ENOMEM;

        for (size_t i = 0; i < run->result->n_events; i++) {
                const struct plan_event *event = &run->plan->events[i];

                group_set->readings[i].missed_ns = late;
                if (event->quality == QUALITY_UNSUPPORTED)
                        group_set->readings[i].best = QUALITY_UNSUPPORTED;
                else if (event_request_is_sampled(&event->request))
                        group_set->readings[i].best = QUALITY_NOT_COUNTED;
        }
        run_label_thread(run, group_set);
        return 0;
}

int run_add_thread_rows(struct run *run)
{
        const struct group_set_list *list = &run->set->counters->group_sets;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < list->n_group_sets; i++)
                if (list->group_sets[i]->kind == GROUP_SET_THREAD)
                        r = run_add_thread_row(run, list->group_sets[i], false);
        return r;
}

static void run_report_thread(struct run *run, const struct group_set *group_set)
{
        struct count *counts = run->result->threads[group_set->row].counts;

        for (size_t i = 0; i < run->result->n_events; i++) {
                struct count now = reading_count(&group_set->readings[i]);

                now.value = MAX(now.value, counts[i].value);
                if (run->has_paused || (run->blind && run->blind_cause == GAP_PRIVILEGED_EXEC))
                        now.quality = MAX(now.quality, QUALITY_PARTIAL);
                counts[i] = now;
        }
}

void run_report_threads(struct run *run, bool relabel)
{
        const struct group_set_list *list = &run->set->counters->group_sets;

        for (size_t i = 0; run->config->target.per_thread && i < list->n_group_sets; i++) {
                if (list->group_sets[i]->kind != GROUP_SET_THREAD)
                        continue;
                run_report_thread(run, list->group_sets[i]);
                if (relabel)
                        run_label_thread(run, list->group_sets[i]);
        }
}

static void survey_cpus(struct job *job)
{
        struct survey *survey = CONTAINER_OF(job, struct survey, job);
        struct error ignored = { 0 };

        /* What fails now stays a gap, and is tried again. */
        counters_open_cpus(survey->run->set->counters, &survey->vacant, false, &survey->opened,
                           &ignored);
}

static void survey_threads(struct job *job)
{
        struct survey *survey = CONTAINER_OF(job, struct survey, job);
        const struct run *run = survey->run;
        CLEANUP(free) pid_t *still = NULL;
        struct error ignored = { 0 };
        size_t n_still = 0;

        survey->listed = process_threads(run->process, &survey->alive, &survey->n_alive) >= 0;
        for (size_t i = 0; survey->listed && run->config->target.per_thread && i < survey->n_alive;
             i++) {
                struct group_set *group_set;

                if (!threads_contain(survey->known, survey->n_known, survey->alive[i]) &&
                    group_set_open(&group_set, &run->set->counters->source, GROUP_SET_THREAD,
                                   survey->alive[i], NULL, 0, &ignored) >= 0)
                        group_set_list_add(&survey->opened, group_set);
        }
        if (survey->opened.n_group_sets == 0)
                return;

        /* The process may have changed hands, and a tid may be another's by now. */
        bool owned = target_check_owner(run->manager, run->process, &run->peer, run->role,
                                        &ignored) >= 0 &&
                     process_threads(run->process, &still, &n_still) >= 0;
        for (size_t i = 0; i < survey->opened.n_group_sets; i++)
                if (!owned || !threads_contain(still, n_still, survey->opened.group_sets[i]->id))
                        group_set_free(steal(survey->opened.group_sets[i]));
}

static void survey_apply_threads(struct survey *survey, struct group_set_list *gone)
{
        struct run *run = survey->run;
        struct counters *counters = run->set->counters;
        uint64_t now_ns = monotonic_ns();

        for (size_t i = counters->group_sets.n_group_sets; survey->listed && i-- > 0;) {
                struct group_set *group_set = counters->group_sets.group_sets[i];

                if (group_set->kind != run_surveyed_kind(run) ||
                    !threads_contain(survey->known, survey->n_known, group_set->id))
                        continue;

                struct exec_watch *ended = run_find_main_ended(run, group_set);
                if (ended) {
                        /* A thread that has taken its id by an exec gets a row at the next look. */
                        run_label_thread(run, group_set);
                        ended->main_has_ended = false;
                        ended->main_name[0] = '\0';
                } else if (threads_contain(survey->alive, survey->n_alive, group_set->id)) {
                        continue;
                }

                counters_remove(counters, i);
                if (group_set->kind == GROUP_SET_THREAD)
                        run_report_thread(run, group_set);
                group_set_list_add(gone, group_set);
        }

        for (size_t i = 0; i < survey->opened.n_group_sets; i++)
                if (survey->opened.group_sets[i] &&
                    run_add_thread_row(run, survey->opened.group_sets[i], true) >= 0)
                        counters_add(counters, steal(survey->opened.group_sets[i]));

        /* Threads name themselves some time after they are born. */
        if (now_ns >= run->labelled_ns + counters->group_sets.n_group_sets * LABELS_EACH_NS) {
                run->labelled_ns = now_ns;
                run_report_threads(run, true);
        }
}

static void survey_apply_cpus(struct survey *survey, struct group_set_list *gone)
{
        struct counter_set *set = survey->run->set;
        struct session *session;

        for (size_t i = 0; i < survey->opened.n_group_sets; i++)
                counters_fill_vacancy(set->counters, steal(survey->opened.group_sets[i]),
                                      set->surveyed_ns, gone);
        set->surveyed_ns = monotonic_ns();
        if (survey->opened.n_group_sets == 0 || set->n_kept == 0)
                return;

        /* What is kept, and what the store says is kept, must both follow. */
        counter_set_keep(set);
        TAILQ_FOREACH(session, &set->manager->sessions, link)
                if (session->run && session->run->set == set && session->run->phase == RUN_COUNTING)
                        run_checkpoint(session->run, NULL);
}

static void survey_done(struct job *job)
{
        CLEANUP(free) struct survey *survey = CONTAINER_OF(job, struct survey, job);
        struct run *run = survey->run;
        struct group_set_list gone = { 0 };

        run->set->surveying = false;
        if (run->phase == RUN_COUNTING)
                (run->process ? survey_apply_threads : survey_apply_cpus)(survey, &gone);

        counter_set_discard(run->set, &gone);
        counter_set_discard(run->set, &survey->opened);
        free(survey->known);
        free(survey->alive);
        run_release(run);
}

static int survey_list_known(struct survey *survey)
{
        const struct group_set_list *list = &survey->run->set->counters->group_sets;

        survey->known = calloc(list->n_group_sets + 1, sizeof(*survey->known));
        if (!survey->known)
                return -ENOMEM;

        for (size_t i = 0; i < list->n_group_sets; i++)
                if (list->group_sets[i]->kind == run_surveyed_kind(survey->run))
                        survey->known[survey->n_known++] = list->group_sets[i]->id;
        threads_sort(survey->known, survey->n_known);
        return 0;
}

void run_survey(struct run *run)
{
        const struct target *target = &run->config->target;
        struct counter_set *set = run->set;
        struct cpuset vacant;

        if (target->kind == TARGET_TID && process_has_exited(run->process)) {
                run_end(run, ENDING_TARGET_EXITED);
                return;
        }

        counters_vacant_cpus(set->counters, &vacant);
        if (set->surveying ||
            !(target->per_thread || target->kind == TARGET_SELF || cpuset_next(&vacant, 0) >= 0))
                return;

        CLEANUP(free) struct survey *survey = malloc(sizeof(*survey));
        if (!survey)
                return;

        *survey = (struct survey){
                .job = { .work = run->process ? survey_threads : survey_cpus, .done = survey_done },
                .run = run,
                .vacant = vacant,
        };
        if (run->process && survey_list_known(survey) < 0)
                return;

        set->surveying = true;
        run->n_pending++;
        counter_set_submit(set, &steal(survey)->job);
}
