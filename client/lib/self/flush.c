/* Sends a list's regions to the daemon, in as many requests as the protocol's limits need. */
#include <fcntl.h>

#include "client/lib/self/region.h"
#include "proto/json_writer.h"
#include "proto/limits.h"

enum {
        /* The JSON values of a region or of one of its events, keys included, at most. */
        VALUES_EACH = 10,
        BATCH_VALUES = LIMIT_REQUEST_VALUES / 2,
        BATCH_BYTES = LIMIT_REQUEST_BYTES / 2,
        /* Tries at a region that is changing, before its thread is given time to finish. */
        SPINS = 100,
};

static const char *const quality_names[] = { "exact", "scaled", "partial", "not_counted",
                                             "unsupported" };

static void region_event_write(struct json_writer *json, const struct region_event *sum,
                               const struct pmud_event *event, uint64_t region_calls)
{
        uint64_t calls = sum->calls;
        struct pmud_count count = { .raw = sum->raw,
                                    .enabled_ns = sum->enabled_ns,
                                    .running_ns = sum->running_ns,
                                    .quality = (uint32_t)sum->quality };
        uint64_t value = pmud_count_estimate(&count);

        if (calls == 0)
                count.quality = event->reason ? PMUD_QUALITY_UNSUPPORTED : PMUD_QUALITY_NOT_COUNTED;
        else if (calls < region_calls)
                count.quality = MAX(count.quality, PMUD_QUALITY_SCALED);

        json_put_u64_if(json, "count", calls > 0, value);
        json_put_u64(json, "calls", calls);
        json_put_u64(json, "units", sum->units);
        json_put_string(json, "quality", quality_names[count.quality]);
}

/* The copy's totals are those of one moment. Gives that moment's sequence, or an odd number. */
static uint64_t region_copy(struct pmud_region *copy, const struct pmud_region *region,
                            size_t n_events)
{
        uint64_t sequence = region->sequence;

        copy->calls = region->calls;
        copy->units = region->units;
        for (size_t i = 0; i < n_events; i++) {
                const struct region_event *sum = &region->events[i];

                copy->events[i] =
                        (struct region_event){ sum->raw,   sum->enabled_ns, sum->running_ns,
                                               sum->calls, sum->units,      sum->quality };
        }
        return region->sequence == sequence ? sequence : 1;
}

static int region_write(struct json_writer *json, struct pmud_region *region,
                        const struct pmud_self *self, struct pmud_error **error)
{
        uint64_t deadline_ns = monotonic_ns() + (uint64_t)self->timeout_ms * NS_PER_MS;

        CLEANUP(free)
        struct pmud_region *copy = malloc(sizeof(*copy) + self->n_events * sizeof(*copy->events));
        if (!copy)
                return failure_no_memory(error);

        for (unsigned i = 1;
             (region->sent_sequence = region_copy(copy, region, self->n_events)) & 1; i++) {
                if (monotonic_ns() > deadline_ns)
                        return failure_set(error, -ETIMEDOUT, NULL,
                                           "a thread is stuck at the end of region '%s'",
                                           region->name);
                if (i % SPINS == 0)
                        usleep(100);
        }

        json_begin_object(json, NULL);
        json_put_string(json, "name", region->name);
        json_put_u64(json, "calls", copy->calls);
        json_put_u64(json, "units", copy->units);
        JSON_OBJECTS_FOREACH(i, json, "events", self->n_events)
                region_event_write(json, &copy->events[i], &self->events[i], copy->calls);
        json_end_object(json);
        return 0;
}

static void region_list_learn_name(struct region_list *list)
{
        char path[48], name[sizeof(list->thread_name)];

        if (list->tid == gettid()) {
                pthread_getname_np(pthread_self(), list->thread_name, sizeof(name));
                return;
        }

        snprintf(path, sizeof(path), "/proc/self/task/%d/comm", list->tid);
        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
        ssize_t size = fd < 0 ? -1 : read(fd, name, sizeof(name));
        if (size > 0)
                snprintf(list->thread_name, sizeof(name), "%.*s", (int)size - 1, name);
}

static struct pmud_region *first_changed(struct pmud_region *region)
{
        while (region && region->sequence == region->stored_sequence)
                region = region->next;
        return region;
}

/* Stores regions from *next on, and moves that past them. */
static int region_list_flush_batch(const struct region_list *list, struct pmud_region **next,
                                   struct exchange *exchange, struct pmud_error **error)
{
        const struct pmud_self *self = exchange->self;
        CLEANUP(buffer_clear) struct buffer params = { 0 };
        struct json_writer json = { .out = &params };
        struct pmud_region *batch[BATCH_VALUES / VALUES_EACH];
        size_t n_regions = 0, max_regions = ARRAY_SIZE(batch) / (self->n_events + 1);

        json_begin_object(&json, NULL);
        json_put_u64(&json, "session", self->session);
        json_put_u64(&json, "run", 1);
        json_put_i64(&json, "tid", list->tid);
        json_put_string(&json, "thread", list->thread_name);
        json_begin_array(&json, "regions");
        for (; *next && n_regions < max_regions && params.size < BATCH_BYTES;
             *next = first_changed((*next)->next)) {
                int r = region_write(&json, *next, self, error);
                if (r < 0)
                        return r;
                batch[n_regions++] = *next;
        }
        json_end_array(&json);
        json_end_object(&json);
        if (params.failed)
                return failure_no_memory(error);

        int r = exchange_call(exchange, "session.add_regions", params.data, NULL, error);
        for (size_t i = 0; r >= 0 && i < n_regions; i++)
                batch[i]->stored_sequence = batch[i]->sent_sequence;
        return r;
}

int region_list_flush(struct region_list *list, struct exchange *exchange,
                      struct pmud_error **error)
{
        struct pmud_region *next = first_changed(list->regions);
        int r = 0;

        if (next)
                region_list_learn_name(list);
        while (r >= 0 && next)
                r = region_list_flush_batch(list, &next, exchange, error);
        return r;
}

int region_lists_flush(struct region_list *first, struct exchange *exchange,
                       struct pmud_error **error)
{
        int r = 0;

        for (struct region_list *list = first; r >= 0 && list; list = list->next)
                r = region_list_flush(list, exchange, error);
        return r;
}
