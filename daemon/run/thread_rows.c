#include "daemon/run/thread_rows.h"

static void thread_rows_name(struct thread_rows *rows, const struct group_set *group_set)
{
        struct result_thread *thread = &rows->counts->result->threads[group_set->row];
        const struct process *process = rows->target->process;
        struct exec_watch *execs = rows->counters->execs;
        struct thread_label label;
        int r = -ENOENT;

        PROCESSES_FOREACH(each, process)
                if (r < 0)
                        r = process_thread_label(each, group_set->id, &label);
        bool ended = counters_main_has_ended(rows->counters, group_set->id);
        if (ended && execs->main_name[0])
                memcpy(thread->name, execs->main_name, sizeof(thread->name));
        if (ended || r < 0)
                return;

        memcpy(thread->name, label.name, sizeof(thread->name));
        /* A caller that knows the process by another pid is inside its namespace. */
        if (target_id(rows->target->config) != process->identity.pid)
                thread->tid = label.inner_tid;
}

int thread_rows_add(struct thread_rows *rows, struct group_set *group_set, bool late)
{
        struct result *result = rows->counts->result;

        group_set->row = result->n_threads;
        if (group_set->row >= LIMIT_THREADS)
                return -E2BIG;
        if (!result_add_thread(result, group_set->id, ""))
                return -ENOMEM;

        for (size_t i = 0; i < result->n_events; i++) {
                const struct plan_event *event = &group_set->source->plan->events[i];

                group_set->readings[i].missed_ns = late;
                if (event->quality >= QUALITY_NOT_COUNTED)
                        group_set->readings[i].best = event->quality;
                else if (group_set->source->plan->list.events[i].tool != TOOL_NONE)
                        group_set->readings[i].best = QUALITY_NOT_COUNTED;
        }
        thread_rows_name(rows, group_set);
        return 0;
}

int thread_rows_begin(struct thread_rows *rows)
{
        const struct group_set_list *list = &rows->counters->group_sets;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < list->n_group_sets; i++)
                if (list->group_sets[i]->kind == GROUP_SET_THREAD)
                        r = thread_rows_add(rows, list->group_sets[i], false);
        return r;
}

void thread_rows_update_one(struct thread_rows *rows, const struct group_set *group_set,
                            bool rename)
{
        const struct counts *counts = rows->counts;

        if (group_set->kind != GROUP_SET_THREAD)
                return;

        for (size_t i = 0; i < counts->result->n_events; i++) {
                struct count *cell = &counts->result->threads[group_set->row].counts[i];
                struct count now = reading_count(&group_set->readings[i]);

                now.value = MAX(now.value, cell->value);
                if (counts->has_paused || counts_missed_exec(counts))
                        now.quality = MAX(now.quality, QUALITY_PARTIAL);
                *cell = now;
        }
        if (rename)
                thread_rows_name(rows, group_set);
}

void thread_rows_update(struct thread_rows *rows, bool rename)
{
        const struct group_set_list *list = &rows->counters->group_sets;

        for (size_t i = 0; i < list->n_group_sets; i++)
                thread_rows_update_one(rows, list->group_sets[i], rename);
}
