/* Makes a struct counters of the reply to session.descriptors, and takes it apart again. */
#include <fcntl.h>
#include <sys/mman.h>

#include "client/lib/self/counters.h"
#include "client/lib/self/reply.h"

#define HYBRID_SKEW_NS (50 * NS_PER_US)

static size_t page_bytes(void)
{
        return (size_t)sysconf(_SC_PAGESIZE);
}

/*
 * A descriptor can be polled only if it has a ring. The kernel overwrites one that is read-only, so
 * nobody has to drain it. Past the limit on locked memory, reads are system calls.
 */
static void counter_map(struct counter *counter, bool is_core)
{
        bool has_period = counter->overflow.period > 0;
        size_t size = page_bytes() * (has_period ? 2 : 1);

        if (!has_period && !(is_core && CPU_READS_COUNTERS))
                return;

        void *page = mmap(NULL, size, PROT_READ, MAP_SHARED, counter->fd, 0);
        if (page == MAP_FAILED)
                return;

        counter->mapping = page;
        counter->mapped_bytes = size;
        if (is_core && counter->mapping->cap_user_rdpmc)
                counter->page = page;
}

static void counters_add_group(struct counters *counters, struct counter *leader, unsigned turn)
{
        bool is_first = turn > 0;

        for (size_t i = 0; i < counters->n_groups; i++)
                is_first &= counters->groups[i].turn != turn;
        counters->groups[counters->n_groups++] = (struct group){
                .members = leader, .turn = turn, .times_turn = is_first, .parked = turn > 1
        };
}

static bool counter_leads(const json_object *answer, size_t index)
{
        return index == 0 ||
               reply_number(reply_item(answer, "counters", index), "group") !=
                       reply_number(reply_item(answer, "counters", index - 1), "group");
}

/* Makes it one of those that are read. */
static bool counters_add_to_group(struct counters *counters, struct counter *counter,
                                  const json_object *answer, size_t index)
{
        const json_object *item = reply_item(answer, "counters", index);
        const json_object *described = reply_item(answer, "events", counter->event);
        bool is_narrow = string_equal(reply_text(described, "quality"), "partial");
        struct event *event = &counters->events[counter->event];
        uint64_t turn = reply_number(item, "turn");

        if (turn > counters->n_turns || reply_number(item, "group") > index)
                return false;
        if (counter_leads(answer, index))
                counters_add_group(counters, counter, (unsigned)turn);

        struct group *group = &counters->groups[MAX(counters->n_groups, 1) - 1];
        if (!group->members || &group->members[group->n_members++] != counter)
                return false;

        counter->adds = event->best != PMUD_QUALITY_UNSUPPORTED;
        event->best = PMUD_QUALITY_EXACT;
        event->counter = counter->adds ? NULL : counter;
        event->turn = (unsigned)turn;
        event->sharing = (struct sharing){
                .skew_ns = counter->adds ? HYBRID_SKEW_NS : 0,
                .quality = is_narrow ? PMUD_QUALITY_PARTIAL : PMUD_QUALITY_SCALED,
        };
        return true;
}

static bool counters_add(struct counters *counters, const json_object *answer, int fd)
{
        size_t index = counters->n_all++;
        const json_object *item = reply_item(answer, "counters", index);
        struct counter *counter = &counters->all[index];

        counter->fd = fd;
        counter->event = reply_number(item, "event");
        if (counter->event >= counters->n_events)
                return false;

        struct event *event = &counters->events[counter->event];
        uint64_t period = reply_number(reply_item(answer, "events", counter->event), "period");
        bool has_twin = reply_flag(item, "has_twin");

        if (period > 0 && !event->notifier) {
                event->notifier = counter;
                counter->overflow = (struct overflow){
                        .period = period,
                        .every = 1,
                        .is_breakpoint = string_equal(reply_text(item, "pmu"), "breakpoint"),
                };
        }
        counter_map(counter, !has_twin && !reply_flag(item, "needs_read") &&
                                     string_equal(reply_text(item, "kind"), "core"));
        return has_twin || counters_add_to_group(counters, counter, answer, index);
}

static int counters_map_beacon(struct counters *counters, struct pmud_message *reply,
                               struct pmud_error **error)
{
        CLEANUP(close) int fd = pmud_message_take_fd(reply, counters->n_all);

        void *beacon = mmap(NULL, page_bytes(), PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
        if (beacon == MAP_FAILED)
                return failure_set(error, -ENOMEM, NULL, "cannot map the session's beacon: %s",
                                   strerror(errno));
        counters->beacon = beacon;
        return 0;
}

int counters_init(struct counters *counters, struct pmud_message *reply, struct pmud_error **error)
{
        CLEANUP(json_object_put)
        json_object *answer = json_tokener_parse(pmud_message_json(reply));
        size_t n_counters = reply_length(answer, "counters");

        *counters = (struct counters){
                .n_events = reply_length(answer, "events"),
                .n_turns = (unsigned)reply_number(answer, "turns"),
                .turn = 1,
                .slice_ns = reply_number(answer, "slice_ms") * NS_PER_MS,
        };
        if (n_counters > LIMIT_HANDED_COUNTERS || pmud_message_n_fds(reply) != n_counters + 1)
                return failure_bad_reply(error, "session.descriptors");

        counters->events = calloc(counters->n_events + 1, sizeof(*counters->events));
        counters->groups = calloc(n_counters + 1, sizeof(*counters->groups));
        counters->all = calloc(n_counters + 1, sizeof(*counters->all));
        if (!counters->events || !counters->groups || !counters->all)
                return failure_no_memory(error);

        for (size_t i = 0; i < counters->n_events; i++)
                counters->events[i].best = PMUD_QUALITY_UNSUPPORTED;
        for (size_t i = 0; i < n_counters; i++)
                if (!counters_add(counters, answer, pmud_message_take_fd(reply, i)))
                        return failure_bad_reply(error, "session.descriptors");
        counters->snapshot_words = counters->n_groups * RECORD_WORDS(0) + n_counters;
        return counters_map_beacon(counters, reply, error);
}

void counters_clear(struct counters *counters, bool forked)
{
        for (size_t i = counters->n_all; i-- > 0;) {
                struct counter *counter = &counters->all[i];

                /* The daemon's copy of the descriptor would keep the signals coming. */
                if (!forked && counter->overflow.period > 0)
                        fcntl(counter->fd, F_SETFL, 0);
                if (!forked && counter->mapping)
                        munmap((void *)counter->mapping, counter->mapped_bytes);
                close(counter->fd);
        }
        if (counters->beacon)
                munmap((void *)counters->beacon, page_bytes());
        free(counters->events);
        free(counters->groups);
        free(counters->all);
}
