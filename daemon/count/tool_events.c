#include "daemon/count/counters.h"

#include "daemon/priv/process.h"

/* In nanoseconds since some time in the past. */
struct cpu_time {
        uint64_t user;
        uint64_t system;
};

static struct cpu_time from_ticks(uint64_t user, uint64_t system)
{
        uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);

        return (struct cpu_time){ user * tick_ns, system * tick_ns };
}

/* The nth number, from 0, after a mark. */
static uint64_t number_after(const char *mark, unsigned nth)
{
        for (unsigned i = 0; i <= nth; i++) {
                mark += strcspn(mark, " \n");
                mark += strspn(mark, " ");
        }
        return strtoull(mark, NULL, 10);
}

/* As getrusage() has it: with the children that have been waited for. */
static bool processes_time(struct cpu_time *ret, const struct process *processes,
                           bool with_children)
{
        uint64_t user = 0, system = 0;

        PROCESSES_FOREACH(process, processes) {
                CLEANUP(buffer_clear) struct buffer text = { 0 };

                procfs_read(&text, process->directory_fd, "stat");
                const char *fields = strrchr(text.data ?: "", ')');
                if (!fields)
                        return false;
                user += number_after(fields, 11) + with_children * number_after(fields, 13);
                system += number_after(fields, 12) + with_children * number_after(fields, 14);
        }
        *ret = from_ticks(user, system);
        return processes != NULL;
}

static bool cgroup_time(struct cpu_time *ret, const char *text)
{
        const char *user = strstr(text, "user_usec"), *system = strstr(text, "system_usec");

        if (user && system)
                *ret = (struct cpu_time){ number_after(user, 0) * NS_PER_US,
                                          number_after(system, 0) * NS_PER_US };
        return user && system;
}

/* Its line has user, nice, system, idle, iowait, irq and softirq. An offline CPU has none. */
static bool cpu_time(struct cpu_time *ret, const char *text, int cpu)
{
        char name[32];

        snprintf(name, sizeof(name), "\ncpu%d ", cpu);
        const char *line = strstr(text, name);
        if (!line++)
                return false;
        *ret = from_ticks(number_after(line, 0) + number_after(line, 1),
                          number_after(line, 2) + number_after(line, 5) + number_after(line, 6));
        return true;
}

/* 0 if it is unknown, and otherwise at least 1. text is the target's file, read on first need. */
static uint64_t time_now(const struct counters *counters, enum tool tool, size_t row,
                         struct buffer *text)
{
        const struct counter_source *source = &counters->source;
        enum target_kind target = source->plan->target;
        struct cpu_time time;

        if (tool == TOOL_DURATION)
                return monotonic_ns();
        if (!text->data && target == TARGET_CGROUP)
                procfs_read(text, source->cgroup_fd, "cpu.stat");
        if (!text->data && target == TARGET_CPUS)
                procfs_read(text, -1, "/proc/stat");

        bool is_known = target == TARGET_CPUS
                                ? cpu_time(&time, text->data ?: "", counters->cpus[row])
                        : target == TARGET_CGROUP
                                ? cgroup_time(&time, text->data ?: "")
                                : processes_time(&time, source->processes, source->with_children);
        return is_known ? 1 + (tool == TOOL_USER_TIME ? time.user : time.system) : 0;
}

static void tool_event_read(struct counters *counters, size_t event, struct buffer *text)
{
        enum tool tool = counters->source.plan->list.events[event].tool;
        bool is_by_cpu = counters->source.plan->target == TARGET_CPUS && tool != TOOL_DURATION;
        struct reading *readings = &counters->readings[event * counters->n_rows];

        counters->own[event].best = QUALITY_ABSENT;
        for (size_t row = 0; row < counters->n_rows; row++) {
                struct reading *reading = &readings[row];

                /* What is known only of the whole stands in the first row. */
                if (!is_by_cpu)
                        reading->best = row == 0 ? QUALITY_EXACT : QUALITY_ABSENT;
                if (reading->best != QUALITY_EXACT)
                        continue;

                uint64_t now = time_now(counters, tool, row, text);
                if (counters->on && reading->last_time > 0 && now >= reading->last_time)
                        reading->raw += now - reading->last_time;
                else if (counters->on)
                        reading->missed_ns++;
                reading->last_time = now;
        }
}

void tool_events_read(struct counters *counters)
{
        const struct plan *plan = counters->source.plan;
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        for (size_t i = 0; i < counters->n_events; i++)
                if (plan->list.events[i].tool != TOOL_NONE &&
                    plan->events[i].quality < QUALITY_NOT_COUNTED)
                        tool_event_read(counters, i, &text);
}
