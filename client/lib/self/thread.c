#include "client/lib/self/thread.h"

#include "client/lib/message.h"
#include "client/lib/self/memory.h"
#include "client/lib/self/region.h"
#include "client/lib/self/self.h"

DEFINE_CLEANUP(struct pmud_thread, thread_free)

int thread_check(const struct pmud_thread *thread, struct pmud_error **error)
{
        int r = self_check(thread ? thread->self : NULL, error);
        if (r < 0 || thread_is_own(thread))
                return r;

        return failure_set(error, -EBADFD, "Each thread opens its own with pmud_thread_open().",
                           "these counters belong to thread %d", thread->tid);
}

static size_t thread_shortcuts_bytes(const struct pmud_thread *thread)
{
        return (thread->self->n_events + 1) * sizeof(*thread->shortcuts);
}

void thread_free(struct pmud_thread *thread)
{
        if (!thread)
                return;

        pthread_setspecific(thread->self->key, NULL);
        if (thread->region_list)
                region_list_leave(thread->region_list);
        counters_clear(&thread->counters, !*thread->unforked);
        wiped_on_fork_free(thread->shortcuts, thread_shortcuts_bytes(thread));
        self_free(thread->self);
        free(thread->base);
        free(thread->snapshot);
        free(thread);
}

static int thread_fetch_counters(struct pmud_thread *thread, struct pmud_error **error)
{
        CLEANUP(exchange_end) struct exchange exchange = { 0 };
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        char params[128];

        snprintf(params, sizeof(params),
                 "{\"session\":%" PRIu64 ",\"run\":1,\"tid\":%d,\"twins\":true,\"beacon\":true}",
                 thread->self->session, thread->tid);
        int r = exchange_begin(&exchange, thread->self, error);
        if (r >= 0)
                r = exchange_call(&exchange, "session.descriptors", params, &reply, error);
        if (r >= 0)
                r = counters_init(&thread->counters, reply, error);
        if (r >= 0 && thread->counters.n_events != thread->self->n_events)
                return failure_bad_reply(error, "session.descriptors");
        return r;
}

static int thread_make_room(struct pmud_thread *thread, struct pmud_error **error)
{
        size_t n_events = thread->counters.n_events;

        thread->shortcuts = wiped_on_fork_new(thread_shortcuts_bytes(thread));
        thread->snapshot = touched_new(thread->counters.snapshot_words * sizeof(uint64_t));
        thread->base = touched_new(4 * n_events * sizeof(*thread->base));
        if (!thread->shortcuts || !thread->snapshot || !thread->base)
                return failure_no_memory(error);

        thread->stopped_at = thread->base + n_events;
        thread->began = thread->base + 2 * n_events;
        thread->ended = thread->base + 3 * n_events;
        return 0;
}

static int thread_new(struct pmud_thread **ret, struct pmud_self *self, struct pmud_error **error)
{
        CLEANUP(thread_free) struct pmud_thread *thread = malloc(sizeof(*thread));
        if (!thread)
                return failure_no_memory(error);

        atomic_fetch_add(&self->n_references, 1);
        *thread = (struct pmud_thread){
                .owner = cpu_thread(), .unforked = self->unforked, .self = self, .tid = gettid()
        };
        if (pthread_setspecific(self->key, thread) != 0)
                return failure_no_memory(error);

        int r = thread_fetch_counters(thread, error);
        if (r >= 0)
                r = thread_make_room(thread, error);
        if (r < 0)
                return r;

        thread->slice_end_ns = monotonic_ns() + thread->counters.slice_ns;
        pmud_thread_clear(thread);
        *ret = steal(thread);
        return 0;
}

int pmud_thread_open(struct pmud_thread **ret, struct pmud_self *self, struct pmud_error **error)
{
        *ret = NULL;
        int r = self_check(self, error);
        if (r < 0)
                return r;

        *ret = pthread_getspecific(self->key);
        return *ret ? 0 : thread_new(ret, self, error);
}

static int thread_flush(struct pmud_thread *thread, struct pmud_error **error)
{
        CLEANUP(exchange_end) struct exchange exchange = { 0 };

        if (!thread->region_list || !*thread->unforked)
                return 0;

        int r = exchange_begin(&exchange, thread->self, error);
        return r < 0 ? r : region_list_flush(thread->region_list, &exchange, error);
}

int pmud_thread_close(struct pmud_thread *thread, struct pmud_error **error)
{
        if (!thread || thread->owner != cpu_thread())
                return thread_check(thread, error);

        int r = thread_flush(thread, error);
        thread_free(thread);
        return r;
}

/* What cannot be stored now stays in the list, for the session's next flush. */
void thread_on_exit(void *thread)
{
        pmud_thread_close(thread, NULL);
}
