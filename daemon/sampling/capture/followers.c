#include "daemon/sampling/capture/followers.h"

#include <search.h>

enum {
        MAX_GROUPS = 1 << 17,
        /* Less its CPU, this stands in for the tid where a group counts for whoever runs. */
        NO_THREAD = -2,
};

/* What a group's counters stood at in its last sample. */
struct last_totals {
        struct last_totals *next;
        uint64_t stream;
        uint64_t values[];
};

struct thread_totals {
        pid_t tid;
        size_t n_groups;
        struct last_totals *groups;
};

static int compare_threads(const void *a, const void *b)
{
        const struct thread_totals *x = a, *y = b;

        return (x->tid > y->tid) - (x->tid < y->tid);
}

static void thread_totals_free(void *node)
{
        struct thread_totals *thread = node;

        for (struct last_totals *next; thread->groups; thread->groups = next) {
                next = thread->groups->next;
                free(thread->groups);
        }
        free(thread);
}

void followers_clear(struct followers *followers)
{
        tdestroy(followers->threads, thread_totals_free);
        *followers = (struct followers){ 0 };
}

static struct thread_totals *find_thread(const struct followers *followers, pid_t tid)
{
        struct thread_totals **found =
                tfind(&(struct thread_totals){ .tid = tid }, &followers->threads, compare_threads);

        return found ? *found : NULL;
}

void followers_forget(struct followers *followers, pid_t tid)
{
        struct thread_totals *thread = find_thread(followers, tid);
        if (!thread)
                return;

        tdelete(thread, &followers->threads, compare_threads);
        followers->n_groups -= thread->n_groups;
        thread_totals_free(thread);
}

static struct thread_totals *add_thread(struct followers *followers, pid_t tid)
{
        CLEANUP(free) struct thread_totals *thread = calloc(1, sizeof(*thread));
        if (!thread)
                return NULL;

        thread->tid = tid;
        return tsearch(thread, &followers->threads, compare_threads) ? steal(thread) : NULL;
}

static struct last_totals *find_totals(struct followers *followers, const struct stream *stream,
                                       pid_t tid)
{
        struct thread_totals *thread = find_thread(followers, tid);
        struct last_totals *totals = thread ? thread->groups : NULL;

        while (totals && totals->stream != stream->id)
                totals = totals->next;
        if (totals || followers->n_groups >= MAX_GROUPS)
                return totals;

        thread = thread ?: add_thread(followers, tid);
        if (thread)
                totals = calloc(1, sizeof(*totals) + stream->attrs->n_members * sizeof(uint64_t));
        if (!totals)
                return NULL;

        *totals = (struct last_totals){ .next = thread->groups, .stream = stream->id };
        thread->groups = totals;
        thread->n_groups++;
        followers->n_groups++;
        return totals;
}

size_t followers_advance(struct followers *followers, const struct stream *stream, pid_t tid,
                         const struct ring_sample *sample, struct sample_count *ret)
{
        const struct group_attrs *attrs = stream->attrs;
        size_t n_events = 0;

        struct last_totals *last = find_totals(
                followers, stream, attrs->members[0].attr.inherit ? tid : NO_THREAD - stream->cpu);
        if (!last || sample->n_counts != attrs->n_members)
                return 0;

        for (size_t i = 0; i < attrs->n_members; i++) {
                uint64_t value = sample->counts[i * sample->counts_stride];

                if (attrs->members[i].event == NO_EVENT)
                        continue;
                ret[n_events++] =
                        (struct sample_count){ attrs->members[i].event,
                                               value > last->values[i] ? value - last->values[i]
                                                                       : 0 };
                last->values[i] = value;
        }
        return n_events;
}
