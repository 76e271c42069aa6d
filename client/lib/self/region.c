#include "client/lib/self/region.h"

#include "client/lib/self/memory.h"
#include "client/lib/self/thread.h"
#include "proto/text.h"

static void region_free(struct pmud_region *region)
{
        free(region->name);
        free(region->first_snapshot);
        free(region);
}

DEFINE_CLEANUP(struct pmud_region, region_free)

void region_list_leave(struct region_list *list)
{
        for (struct pmud_region *region = list->regions; region; region = region->next) {
                region->thread = NULL;
                region->depth = region->open_calls = region->open_units = 0;
        }
}

void region_lists_free(struct region_list *first)
{
        for (struct region_list *list; (list = first); free(list)) {
                first = list->next;
                for (struct pmud_region *region; (region = list->regions); region_free(region))
                        list->regions = region->next;
        }
}

static struct region_list *self_find_region_list(struct pmud_self *self, pid_t tid)
{
        for (struct region_list *list = self->region_lists; list; list = list->next)
                if (list->tid == tid)
                        return list;

        struct region_list *list = calloc(1, sizeof(*list));
        if (!list)
                return NULL;

        list->tid = tid;
        list->next = self->region_lists;
        self->region_lists = list;
        return list;
}

static struct pmud_region *region_new(const char *name, const struct counters *counters)
{
        size_t size = sizeof(struct pmud_region) + counters->n_events * sizeof(struct region_event);

        CLEANUP(region_free) struct pmud_region *region = touched_new(size);
        if (!region)
                return NULL;

        region->name = strdup(name);
        region->first_snapshot = touched_new(counters->snapshot_words * sizeof(uint64_t));
        return region->name && region->first_snapshot ? steal(region) : NULL;
}

static int thread_find_region(struct pmud_region **ret, struct pmud_thread *thread,
                              const char *name, struct pmud_error **error)
{
        struct pmud_self *self = thread->self;
        bool is_full = self->n_regions == LIMIT_REGIONS;

        if (!thread->region_list)
                thread->region_list = self_find_region_list(self, thread->tid);
        if (!thread->region_list)
                return failure_no_memory(error);

        struct pmud_region *_Atomic *link = &thread->region_list->regions;
        while (*link && strcmp((*link)->name, name) != 0)
                link = &(*link)->next;

        if (!*link && is_full)
                return failure_set(error, -EDQUOT, "Use fewer names, or fewer threads.",
                                   "a session can have no more than %d regions, over all threads",
                                   LIMIT_REGIONS);
        if (!*link) {
                *link = region_new(name, &thread->counters);
                if (!*link)
                        return failure_no_memory(error);
                self->n_regions++;
        }

        *ret = *link;
        (*ret)->thread = thread;
        return 0;
}

/* Other bytes would be replaced on their way to the daemon, where two names could then collide. */
static bool name_is_valid(const char *name)
{
        size_t size = name ? strlen(name) : 0;
        uint32_t ignored;

        for (size_t i = 0, step; i < size; i += step) {
                step = utf8_decode(name + i, size - i, &ignored);
                if (step == 0)
                        return false;
        }
        return size > 0 && size <= LIMIT_NAME_BYTES;
}

int pmud_region_get(struct pmud_region **ret, struct pmud_thread *thread, const char *name,
                    struct pmud_error **error)
{
        *ret = NULL;
        int r = thread_check(thread, error);
        if (r < 0)
                return r;
        if (!name_is_valid(name))
                return failure_set(error, -EINVAL, NULL,
                                   "a region's name must be 1 to %d bytes of UTF-8",
                                   LIMIT_NAME_BYTES);

        pthread_mutex_lock(&thread->self->regions_lock);
        r = thread_find_region(ret, thread, name, error);
        pthread_mutex_unlock(&thread->self->regions_lock);
        return r;
}

/*
 * Every round has each turn once, but begins with another. In a fixed order, three long regions in
 * a loop would each see the same one of three turns for ever.
 */
static void thread_rotate(struct pmud_thread *thread)
{
        struct counters *counters = &thread->counters;
        uint64_t now_ns = monotonic_ns();

        if (now_ns < thread->slice_end_ns || counters_have_ended(counters))
                return;

        uint64_t round = ++thread->n_slices / counters->n_turns;
        uint64_t first = round == 0 ? 0 : hash_bytes(HASH_SEED, &round, sizeof(round)) >> 32;

        counters_set_turn(counters, (unsigned)((first + thread->n_slices) % counters->n_turns) + 1);
        thread->slice_end_ns = now_ns + counters->slice_ns;
}

ALWAYS_INLINE bool region_is_own(const struct pmud_region *region)
{
        return region && region->thread && thread_is_own(region->thread);
}

void pmud_region_begin(struct pmud_region *region)
{
        if (!region_is_own(region) || region->depth++ > 0)
                return;

        region->thread->n_open_regions++;
        counters_snap(&region->thread->counters, true, region->first_snapshot);
}

/* There is one writer, so this needs no locked instruction. */
ALWAYS_INLINE void total_add(_Atomic uint64_t *total, uint64_t more)
{
        uint64_t sum = atomic_load_explicit(total, memory_order_relaxed) + more;

        atomic_store_explicit(total, sum, memory_order_relaxed);
}

static void region_add_event(struct pmud_region *region, size_t index, const struct event *event)
{
        const struct pmud_count *ended = &region->thread->ended[index];
        struct pmud_count span =
                count_between(&region->thread->began[index], ended, &event->sharing);
        struct region_event *sum = &region->events[index];
        bool has_gap = ended->quality == PMUD_QUALITY_PARTIAL;

        if (span.quality >= PMUD_QUALITY_NOT_COUNTED && !has_gap)
                return;
        if (has_gap || span.quality > atomic_load_explicit(&sum->quality, memory_order_relaxed))
                atomic_store_explicit(&sum->quality, has_gap ? PMUD_QUALITY_PARTIAL : span.quality,
                                      memory_order_relaxed);
        /* A call whose counter may have stood still would spoil the counts per unit. */
        if (has_gap)
                return;

        total_add(&sum->raw, span.raw);
        total_add(&sum->enabled_ns, span.enabled_ns);
        total_add(&sum->running_ns, span.running_ns);
        total_add(&sum->calls, region->open_calls);
        total_add(&sum->units, region->open_units);
}

static void region_add_call(struct pmud_region *region)
{
        struct pmud_thread *thread = region->thread;
        const struct counters *counters = &thread->counters;

        counters_sum(counters, region->first_snapshot, thread->began);
        counters_sum(counters, thread->snapshot, thread->ended);

        total_add(&region->sequence, 1);
        atomic_thread_fence(memory_order_release);

        total_add(&region->calls, region->open_calls);
        total_add(&region->units, region->open_units);
        for (size_t i = 0; i < counters->n_events; i++) {
                const struct event *event = &counters->events[i];

                if (event->turn == 0 || event->turn == counters->turn)
                        region_add_event(region, i, event);
        }

        atomic_thread_fence(memory_order_release);
        total_add(&region->sequence, 1);
        region->open_calls = region->open_units = 0;
}

void pmud_region_end(struct pmud_region *region, uint64_t units)
{
        if (!region_is_own(region) || region->depth == 0)
                return;

        struct pmud_thread *thread = region->thread;
        if (--region->depth == 0)
                counters_snap(&thread->counters, true, thread->snapshot);

        region->open_calls++;
        region->open_units += units;
        if (region->depth > 0)
                return;

        region_add_call(region);
        if (--thread->n_open_regions == 0 && thread->counters.n_turns > 0)
                thread_rotate(thread);
}
