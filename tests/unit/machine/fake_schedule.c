/* How the kernel shares each PMU among the groups that want it, one millisecond at a time. */
#include <assert.h>

#include "daemon/machine/sysfs.h"
#include "tests/unit/machine/fake_kernel.h"

/* One PMU on one CPU, during one tick. */
struct placing {
        struct fake_kernel *fake;
        const struct fake_pmu *pmu;
        int cpu;
        const struct fake_event *events[FAKE_MAX_GROUP];
        size_t n_events;
};

struct leaders {
        struct fake_event **all;
        size_t n_all;
};

/* That of its hardware events, or NULL if it has none. */
static const struct fake_pmu *group_pmu(const struct fake_event *leader)
{
        for (; leader; leader = leader->next_member)
                if (leader->pmu->kind != PMU_SOFTWARE)
                        return leader->pmu;
        return NULL;
}

static bool placing_add(struct placing *placing, const struct fake_event *leader)
{
        size_t n_events = placing->n_events;

        for (const struct fake_event *event = leader; event; event = event->next_member) {
                assert(n_events < ARRAY_SIZE(placing->events));
                if (event->enabled && event->pmu == placing->pmu)
                        placing->events[n_events++] = event;
        }
        if (!fake_driver_fits(placing->fake->description, placing->events, n_events))
                return false;
        placing->n_events = n_events;
        return true;
}

static void group_run(struct fake_event *event)
{
        for (; event; event = event->next_member) {
                if (!event->enabled)
                        continue;
                event->running_ns += NS_PER_MS;
                event->value += event->counts_nothing ? 0 : fake_rate(&event->attr);
        }
}

/* The first flexible group that finds no room keeps out all behind it, and the queue rotates. */
static void placing_add_all(struct placing *placing, const struct leaders *leaders, bool of_task,
                            bool pinned)
{
        struct fake_event *first = NULL;

        for (size_t i = 0; i < leaders->n_all; i++) {
                struct fake_event *leader = leaders->all[i];

                if ((leader->place.tid >= 0) != of_task || leader->attr.pinned != pinned ||
                    (leader->place.cpu >= 0 && leader->place.cpu != placing->cpu) ||
                    group_pmu(leader) != placing->pmu || leader->evicted)
                        continue;

                first = first ?: leader;
                if (!placing->pmu || placing_add(placing, leader)) {
                        group_run(leader);
                } else if (pinned) {
                        leader->evicted = true;
                } else {
                        first->rotated_at = ++placing->fake->n_rotations;
                        return;
                }
        }
}

static void placing_run(struct placing *placing, const struct leaders *leaders, bool has_watchdog,
                        bool has_task)
{
        struct fake_event watchdog = { .pmu = placing->pmu, .enabled = true };

        if (has_watchdog && placing->pmu && placing->pmu->n_programmable > 1 &&
            placing->pmu->kind == PMU_CORE) {
                fake_driver_init(placing->fake->description, &watchdog, NULL);
                placing_add(placing, &watchdog);
        }
        for (int pinned = 1; pinned >= 0; pinned--)
                for (int of_task = 0; of_task <= has_task; of_task++)
                        placing_add_all(placing, leaders, of_task, pinned);
}

static int leader_compare(const void *left, const void *right)
{
        const struct fake_event *a = *(struct fake_event *const *)left;
        const struct fake_event *b = *(struct fake_event *const *)right;

        if (a->rotated_at != b->rotated_at)
                return a->rotated_at < b->rotated_at ? -1 : 1;
        return a->id < b->id ? -1 : 1;
}

static void tick(struct fake_kernel *fake, struct leaders *leaders, struct fake_task task,
                 bool has_watchdog)
{
        qsort(leaders->all, leaders->n_all, sizeof(struct fake_event *), leader_compare);
        CPUSET_FOREACH(cpu, &fake->online) {
                placing_run(&(struct placing){ fake, NULL, cpu }, leaders, false, cpu == task.cpu);
                for (const struct fake_pmu *pmu = fake->description->pmus; pmu && pmu->name; pmu++)
                        if (pmu->kind != PMU_SOFTWARE && fake_pmu_covers(pmu, cpu))
                                placing_run(&(struct placing){ fake, pmu, cpu }, leaders,
                                            has_watchdog, cpu == task.cpu);
        }
        for (size_t i = 0; i < leaders->n_all; i++)
                for (struct fake_event *event = leaders->all[i]; event; event = event->next_member)
                        event->enabled_ns += fake_event_is_counting(event) ? NS_PER_MS : 0;
}

void fake_kernel_run(struct fake_kernel *fake, unsigned n_ms, struct fake_task task)
{
        uint64_t has_watchdog = 0;

        kernel_read_number(&fake->kernel, &has_watchdog, "/proc/sys/kernel/nmi_watchdog");
        pthread_mutex_lock(&fake->lock);
        struct leaders leaders = { calloc(fake->n_events + 1, sizeof(struct fake_event *)) };
        assert(leaders.all);
        for (size_t i = 0; i < fake->n_events; i++) {
                struct fake_event *event = fake->events[i];

                if (event->leader == event && fake_event_is_counting(event) &&
                    (event->place.tid < 0 || event->place.tid == task.tid))
                        leaders.all[leaders.n_all++] = event;
        }
        while (n_ms-- > 0)
                tick(fake, &leaders, task, has_watchdog);
        free(leaders.all);
        pthread_mutex_unlock(&fake->lock);
}
