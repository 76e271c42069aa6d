#include "tests/unit/machine/fake_kernel.h"

#include <fcntl.h>
#include <ftw.h>
#include <json.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "daemon/machine/sysfs.h"

enum {
        /* Above any real descriptor, so that a real system call on one fails. */
        FIRST_FD = 1 << 24,
        FIRST_ID = 1000,
};

static const struct fake_pmu builtin_pmus[] = {
        { .name = "software", .type = PERF_TYPE_SOFTWARE },
        { .name = "tracepoint", .type = PERF_TYPE_TRACEPOINT },
        { .name = "breakpoint", .type = PERF_TYPE_BREAKPOINT },
        { 0 },
};

static const char *const common_files[][2] = {
        { "/proc/sys/kernel/nmi_watchdog", "0" },
        { "/proc/sys/kernel/perf_event_paranoid", "2" },
        { "/proc/sys/kernel/perf_event_max_sample_rate", "100000" },
        { "/proc/sys/kernel/perf_event_max_stack", "127" },
        { SYSFS_TRACEPOINTS "/enable", "0" },
        { SYSFS_TRACEPOINTS "/sched/enable", "0" },
        { SYSFS_TRACEPOINTS "/sched/filter", "none" },
        { SYSFS_TRACEPOINTS "/sched/sched_switch/id", "316" },
        { SYSFS_TRACEPOINTS "/sched/sched_wakeup/id", "318" },
};

static void require(bool condition, const char *what)
{
        if (condition)
                return;
        fprintf(stderr, "fake kernel: %s\n", what);
        abort();
}

static struct fake_kernel *fake_lock(struct kernel *kernel)
{
        struct fake_kernel *fake = CONTAINER_OF(kernel, struct fake_kernel, kernel);

        pthread_mutex_lock(&fake->lock);
        return fake;
}

static void fake_unlock(struct fake_kernel *fake)
{
        pthread_mutex_unlock(&fake->lock);
}
DEFINE_CLEANUP(struct fake_kernel, fake_unlock)

struct fake_event *fake_event_find(const struct fake_kernel *fake, int fd)
{
        size_t index = (size_t)fd - FIRST_FD;

        return index < fake->n_events && fake->events[index]->open ? fake->events[index] : NULL;
}

bool fake_pmu_covers(const struct fake_pmu *pmu, int cpu)
{
        struct cpuset cpus;

        return cpu < 0 || !pmu->cpus ||
               (cpuset_parse(&cpus, pmu->cpus) == 0 && cpuset_has(&cpus, cpu));
}

static const struct fake_pmu *pmu_find(const struct fake_machine *machine,
                                       const struct perf_event_attr *attr, int cpu)
{
        bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
        uint32_t extended = generic ? (uint32_t)(attr->config >> PERF_PMU_TYPE_SHIFT) : 0;
        uint32_t type = generic ? extended ?: PERF_TYPE_RAW : attr->type;

        if (extended && machine->arm)
                return NULL;
        for (const struct fake_pmu *pmu = builtin_pmus; pmu->name; pmu++)
                if (pmu->type == type)
                        return pmu;
        for (const struct fake_pmu *pmu = machine->pmus; pmu && pmu->name; pmu++)
                if (pmu->type == type || (machine->arm && type == PERF_TYPE_RAW &&
                                          pmu->kind == PMU_CORE && fake_pmu_covers(pmu, cpu)))
                        return pmu;
        return NULL;
}

static bool group_accepts(const struct fake_machine *machine, const struct fake_event *leader,
                          const struct fake_event *event)
{
        const struct fake_event *events[FAKE_MAX_GROUP];
        size_t n_events = 0;

        if (leader->leader != leader || event->attr.pinned ||
            leader->place.cpu != event->place.cpu || leader->place.tid != event->place.tid ||
            leader->attr.inherit != event->attr.inherit ||
            leader->attr.clockid != event->attr.clockid)
                return false;
        if (event->pmu->kind == PMU_SOFTWARE)
                return true;

        for (const struct fake_event *member = leader; member; member = member->next_member) {
                if (member->pmu->kind == PMU_SOFTWARE)
                        continue;
                if (member->pmu != event->pmu)
                        return false;
                if (member->enabled ||
                    (machine->arm ? member->attr.enable_on_exec : member == leader))
                        events[n_events++] = member;
        }
        events[n_events++] = event;
        return fake_driver_fits(machine, events, n_events);
}

static int event_check_place(const struct fake_kernel *fake, const struct fake_event *event)
{
        const struct perf_event_attr *attr = &event->attr;
        const struct fake_pmu *pmu = event->pmu;
        struct place place = event->place;

        if (fake->unprivileged && (place.tid < 0 || !attr->exclude_kernel))
                return -EACCES;
        if (place.cpu < 0 && place.tid < 0)
                return -EINVAL;
        if (place.tid < 0 && !cpuset_has(&fake->online, place.cpu))
                return -ENODEV;
        if (!pmu)
                return -ENOENT;
        if (pmu->kind == PMU_CORE && fake->no_interrupt && attr->sample_period)
                return -EOPNOTSUPP;
        if (pmu->kind == PMU_UNCORE &&
            (place.tid >= 0 || place.cgroup_fd >= 0 || attr->exclude_user || attr->exclude_kernel ||
             attr->sample_period || !fake_pmu_covers(pmu, place.cpu)))
                return -EINVAL;
        return fake_pmu_covers(pmu, place.cpu) ? 0 : -ENOENT;
}

static int event_check(const struct fake_kernel *fake, struct fake_event *event)
{
        const struct fake_event *leader = fake_event_find(fake, event->group_fd);
        uint64_t generic = event->attr.config & PERF_HW_EVENT_MASK;

        if (fake->n_events == fake->failing_open)
                return fake->failure;
        if (event->group_fd >= 0 && !leader)
                return -EBADF;

        int r = event_check_place(fake, event);
        if (r < 0)
                return r;
        if (event->attr.type == PERF_TYPE_HARDWARE &&
            (generic >= PERF_COUNT_HW_MAX || (event->pmu->missing_events >> generic & 1)))
                return -ENOENT;

        const struct fake_pmu *asked = event->pmu;
        r = fake_driver_init(fake->description, event, leader);
        if (r < 0)
                return r;
        if (leader && !group_accepts(fake->description, leader, event))
                return -EINVAL;
        return asked->kind == PMU_CORE && event->pmu == asked && !event->attr.exclude_guest
                       ? fake->guest_failure
                       : 0;
}

static int on_event_open(struct kernel *kernel, const struct perf_event_attr *attr,
                         struct place place, int group_fd)
{
        CLEANUP(fake_unlock) struct fake_kernel *fake = fake_lock(kernel);
        struct fake_event **slot = ARRAY_APPEND(fake->events, fake->n_events);
        struct fake_event *event = malloc(sizeof(*event));

        require(slot && event, "out of memory");
        *slot = event;
        *event = (struct fake_event){
                .attr = *attr,
                .place = place,
                .group_fd = group_fd,
                .pmu = pmu_find(fake->description, attr, place.cpu),
                .id = FIRST_ID + fake->n_events,
                .enabled = !attr->disabled,
                .leader = event,
        };
        event->fd = event_check(fake, event) ?: FIRST_FD + (int)fake->n_events - 1;
        if (event->fd < 0)
                return event->fd;

        struct fake_event *last = fake_event_find(fake, group_fd);
        if (last) {
                event->leader = last;
                while (last->next_member)
                        last = last->next_member;
                last->next_member = event;
        }
        event->open = true;
        fake->n_open++;
        return event->fd;
}

/* When a leader leaves, each member becomes a group of its own. */
static void event_leave_group(struct fake_event *event)
{
        if (event->leader != event) {
                struct fake_event *before = event->leader;

                while (before->next_member != event)
                        before = before->next_member;
                before->next_member = steal(event->next_member);
                event->leader = event;
        }
        for (; event; event = steal(event->next_member))
                event->leader = event;
}

static void on_event_close(struct kernel *kernel, int fd)
{
        CLEANUP(fake_unlock) struct fake_kernel *fake = fake_lock(kernel);
        struct fake_event *event = fake_event_find(fake, fd);

        require(event, "closing a descriptor that is not open");
        event_leave_group(event);
        event->open = false;
        fake->n_open--;
}

static ssize_t on_event_read(struct kernel *kernel, int fd, void *data, size_t size)
{
        CLEANUP(fake_unlock) struct fake_kernel *fake = fake_lock(kernel);
        const struct fake_event *event = fake_event_find(fake, fd);
        uint64_t words[3 + 3 * FAKE_MAX_GROUP], *end = words + 1;

        if (!event)
                return -EBADF;
        fake->n_reads++;
        if (event->evicted)
                return 0;

        uint64_t format = event->attr.read_format;
        bool group = format & PERF_FORMAT_GROUP;

        words[0] = group ? 0 : event->value;
        event = group ? event->leader : event;
        if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
                *end++ = event->enabled_ns;
        if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
                *end++ = event->running_ns;
        for (; event; event = group ? event->next_member : NULL) {
                if (group) {
                        require(++words[0] <= FAKE_MAX_GROUP, "a group is too large");
                        *end++ = event->value;
                }
                if (format & PERF_FORMAT_ID)
                        *end++ = event->id;
                if (format & PERF_FORMAT_LOST)
                        *end++ = event->lost;
        }

        size_t used = (size_t)(end - words) * sizeof(*words);
        if (used > size)
                return -ENOSPC;
        memcpy(data, words, used);
        return (ssize_t)used;
}

static int on_event_control(struct kernel *kernel, int fd, unsigned long request,
                            unsigned long argument)
{
        CLEANUP(fake_unlock) struct fake_kernel *fake = fake_lock(kernel);
        struct fake_event *event = fake_event_find(fake, fd);
        bool group = argument & PERF_IOC_FLAG_GROUP;

        if (!event)
                return -EBADF;
        if (request == PERF_EVENT_IOC_ID) {
                *(uint64_t *)argument = event->id; /* NOLINT(performance-no-int-to-ptr) */
                return 0;
        }
        if (request == PERF_EVENT_IOC_SET_OUTPUT) {
                const struct fake_event *owner = fake_event_find(fake, (int)argument);
                if (!owner || !owner->ring || owner->place.cpu != event->place.cpu ||
                    owner->attr.clockid != event->attr.clockid)
                        return -EINVAL;
                event->ring = owner->ring;
                return 0;
        }
        if (request == PERF_EVENT_IOC_REFRESH) {
                require(event->attr.type == PERF_TYPE_SOFTWARE &&
                                event->attr.config == PERF_COUNT_SW_CPU_CLOCK && event->ring,
                        "only a cpu-clock with a ring can be armed");
                event->enabled = true;
                event->n_overflows += (unsigned)argument;
                event->due_ns = monotonic_ns() + event->attr.sample_period;
                return 0;
        }
        if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE)
                return -ENOTTY;

        for (event = group ? event->leader : event; event;
             event = group ? event->next_member : NULL)
                event->enabled = request == PERF_EVENT_IOC_ENABLE;
        return 0;
}

static int on_file_open(struct kernel *kernel, const char *path)
{
        CLEANUP(fake_unlock) struct fake_kernel *fake = fake_lock(kernel);
        char full[2 * PATH_MAX];

        require(!strstr(path, "/.."), "a path leads out of its directory");
        fake->n_file_opens++;
        snprintf(full, sizeof(full), "%s%s", fake->root, path);

        int fd = open(full, O_RDONLY | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
}

static int entry_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
        return remove(path);
}

void fake_kernel_write(struct fake_kernel *fake, const char *path, const char *text)
{
        CLEANUP(fake_unlock) struct fake_kernel *locked = fake_lock(&fake->kernel);
        char full[PATH_MAX];

        require(!strstr(path, "/..") && (!*path || *path == '/'), "a path leads out of the tree");
        snprintf(full, sizeof(full), "%s%s", locked->root, path);
        if (!text) {
                require(nftw(full, entry_remove, 8, FTW_DEPTH | FTW_PHYS) == 0, full);
                return;
        }

        for (char *slash = full + strlen(fake->root); (slash = strchr(slash + 1, '/'));) {
                *slash = '\0';
                mkdir(full, 0700);
                *slash = '/';
        }

        CLEANUP(close) int fd = open(full, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        require(fd >= 0 && dprintf(fd, "%s\n", text) > 0, full);
}

static void pmu_write(struct fake_kernel *fake, const struct fake_pmu *pmu, const char *file,
                      const char *text)
{
        char path[PATH_MAX];

        snprintf(path, sizeof(path), SYSFS_PMUS "/%s/%s", pmu->name, file);
        fake_kernel_write(fake, path, text);
}

static void pmus_write(struct fake_kernel *fake, const struct fake_pmu *pmus)
{
        for (const struct fake_pmu *pmu = pmus; pmu && pmu->name; pmu++) {
                char type[16];

                snprintf(type, sizeof(type), "%u", pmu->type);
                pmu_write(fake, pmu, "type", type);
                if (pmu->cpus)
                        pmu_write(fake, pmu, pmu->kind == PMU_CORE ? "cpus" : "cpumask", pmu->cpus);
                for (const char *const *file = pmu->files; file && *file; file += 2)
                        pmu_write(fake, pmu, file[0], file[1]);
        }
}

struct fake_kernel *fake_kernel_new(const struct fake_machine *description)
{
        struct fake_kernel *fake = calloc(1, sizeof(*fake));

        require(fake, "out of memory");
        fake->kernel = (struct kernel){
                .event_open = on_event_open,
                .event_close = on_event_close,
                .event_read = on_event_read,
                .event_control = on_event_control,
                .file_open = on_file_open,
                .build_ids = BUILD_IDS_SOUND,
        };
        fake_rings_init(fake);
        fake->description = description;
        pthread_mutex_init(&fake->lock, NULL);
        require(cpuset_parse(&fake->online, description->cpus) == 0, "bad list of CPUs");
        require(asprintf(&fake->root, "%s/pmud-fake-XXXXXX", getenv("TMPDIR") ?: "/tmp") > 0 &&
                        mkdtemp(fake->root),
                "no temporary directory");

        /* No CPU has an `online` file of its own, since a real cpu0 may not. */
        fake_kernel_write(fake, "/sys/devices/system/cpu/present", description->cpus);
        fake_kernel_write(fake, "/sys/devices/system/cpu/online", description->cpus);
        fake_kernel_write(fake, "/proc/cpuinfo", description->cpuinfo ?: "");
        for (size_t i = 0; i < ARRAY_SIZE(common_files); i++)
                fake_kernel_write(fake, common_files[i][0], common_files[i][1]);
        pmus_write(fake, builtin_pmus);
        pmus_write(fake, description->pmus);
        if (description->files) {
                json_object_object_foreach(description->files, path, text)
                        fake_kernel_write(fake, path, json_object_get_string(text));
        }
        return fake;
}

void fake_kernel_free(struct fake_kernel *fake)
{
        if (!fake)
                return;

        fake_kernel_write(fake, "", NULL);
        fake_rings_clear(fake);
        for (size_t i = 0; i < fake->n_events; i++)
                free(fake->events[i]);
        free(fake->events);
        free(fake->root);
        pthread_mutex_destroy(&fake->lock);
        free(fake);
}

struct machine *fake_kernel_load(struct fake_kernel *fake)
{
        struct machine *machine = NULL;
        struct error err = { 0 };

        require(machine_new(&machine, &fake->kernel, &err) == 0, err.message);
        return machine;
}

void fake_kernel_fail_open(struct fake_kernel *fake, size_t nth, int negative_errno)
{
        CLEANUP(fake_unlock) struct fake_kernel *locked = fake_lock(&fake->kernel);

        locked->failing_open = locked->n_events + nth;
        locked->failure = negative_errno;
}

void fake_kernel_set_online(struct fake_kernel *fake, int cpu, bool online)
{
        struct cpuset changed = { 0 };

        cpuset_add(&changed, cpu);
        fake_lock(&fake->kernel);
        (online ? cpuset_unite : cpuset_subtract)(&fake->online, &changed);
        for (size_t i = 0; !online && i < fake->n_events; i++) {
                struct fake_event *event = fake->events[i];

                if (event->open && event->place.cpu == cpu && event->place.tid < 0 &&
                    event->pmu->kind != PMU_UNCORE) {
                        event_leave_group(event);
                        event->frozen = true;
                }
        }
        CLEANUP(free) char *text = cpuset_format(&fake->online);
        fake_unlock(fake);

        require(text, "out of memory");
        fake_kernel_write(fake, "/sys/devices/system/cpu/online", text);
}

void fake_kernel_exec(struct fake_kernel *fake)
{
        CLEANUP(fake_unlock) struct fake_kernel *locked = fake_lock(&fake->kernel);

        for (size_t i = 0; i < locked->n_events; i++)
                if (locked->events[i]->attr.enable_on_exec && locked->events[i]->place.tid > 0)
                        locked->events[i]->enabled = true;
}

bool fake_event_is_counting(const struct fake_event *event)
{
        return event->open && event->enabled && event->leader->enabled && !event->frozen &&
               !event->leader->evicted;
}

void fake_kernel_advance(struct fake_kernel *fake, struct fake_step step)
{
        CLEANUP(fake_unlock) struct fake_kernel *locked = fake_lock(&fake->kernel);

        for (size_t i = 0; i < locked->n_events; i++) {
                struct fake_event *event = locked->events[i];

                if (!fake_event_is_counting(event) ||
                    (step.pmu && !string_equal(step.pmu, event->pmu->name)))
                        continue;
                event->value += step.value;
                event->enabled_ns += step.enabled_ns;
                event->running_ns += step.running_ns;
        }
}
