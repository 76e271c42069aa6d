/* The fake kernel's rings, and the records that tasks cause in them. */
#include <assert.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "tests/unit/machine/fake_kernel.h"

struct fake_ring {
        /* NULL once it is unmapped. */
        struct perf_event_mmap_page *control;
        size_t size;
        size_t watermark;
        uint64_t woken_at;
        uint64_t n_untold_losses;
        /* -1 until it is watched. */
        int wake_fd;
};

struct record {
        struct perf_event_header header;
        uint64_t words[UINT16_MAX / sizeof(uint64_t) - 1];
};

static struct fake_kernel *fake_of(struct kernel *kernel)
{
        return CONTAINER_OF(kernel, struct fake_kernel, kernel);
}

static int on_ring_map(struct kernel *kernel, int fd, size_t size,
                       struct perf_event_mmap_page **ret)
{
        struct fake_kernel *fake = fake_of(kernel);

        if (fake->max_ring_bytes > 0 && size > fake->max_ring_bytes)
                return -EPERM;

        pthread_mutex_lock(&fake->lock);
        struct fake_event *event = fake_event_find(fake, fd);
        assert(!event->ring && !(event->attr.inherit && event->place.cpu < 0));
        event->ring = malloc(sizeof(*event->ring));
        *ret = calloc(1, getpagesize() + size);
        assert(event->ring && *ret);
        /* No event here has an AUX area, so this is free to say which ring it is. */
        (*ret)->aux_offset = fake->n_rings;
        struct fake_ring **slot = array_append(&fake->rings, &fake->n_rings, sizeof(void *));
        assert(slot);
        *slot = event->ring;
        **slot = (struct fake_ring){
                .control = *ret,
                .size = size,
                .watermark = event->attr.watermark ? event->attr.wakeup_watermark : size / 2,
                .wake_fd = -1,
        };
        pthread_mutex_unlock(&fake->lock);
        return 0;
}

static void on_ring_unmap(struct kernel *kernel, struct perf_event_mmap_page *control, size_t size)
{
        struct fake_kernel *fake = fake_of(kernel);

        pthread_mutex_lock(&fake->lock);
        struct fake_ring *ring = fake->rings[control->aux_offset];
        assert(ring->control == control && ring->size == size);
        free(steal(ring->control));
        close_cleanup(&ring->wake_fd);
        pthread_mutex_unlock(&fake->lock);
}

static int on_ring_watch(struct kernel *kernel, int fd, int epoll_fd, uint32_t tag)
{
        struct epoll_event event = { EPOLLIN | EPOLLET, { .u32 = tag } };
        struct fake_kernel *fake = fake_of(kernel);

        pthread_mutex_lock(&fake->lock);
        struct fake_ring *ring = fake_event_find(fake, fd)->ring;
        if (ring->wake_fd < 0)
                ring->wake_fd = eventfd(ring->woken_at > 0, EFD_CLOEXEC);
        int wake_fd = ring->wake_fd;
        pthread_mutex_unlock(&fake->lock);
        return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, wake_fd, &event) < 0 ? -errno : 0;
}

void fake_rings_init(struct fake_kernel *fake)
{
        fake->kernel.ring_map = on_ring_map;
        fake->kernel.ring_unmap = on_ring_unmap;
        fake->kernel.ring_watch = on_ring_watch;
}

void fake_rings_clear(struct fake_kernel *fake)
{
        for (size_t i = 0; i < fake->n_rings; i++) {
                assert(!fake->rings[i]->control);
                free(fake->rings[i]);
        }
        free(fake->rings);
        free(fake->forks);
}

static void record_begin(struct record *record, uint32_t type, uint16_t misc)
{
        record->header = (struct perf_event_header){ type, misc, sizeof(record->header) };
}

static void record_add(struct record *record, bool is_wanted, uint64_t word)
{
        if (!is_wanted)
                return;

        record->words[record->header.size / sizeof(word) - 1] = word;
        record->header.size += sizeof(word);
}

static uint64_t pair(pid_t low, pid_t high)
{
        return (uint64_t)high << 32 | (uint32_t)low;
}

static void record_add_text(struct record *record, const char *text)
{
        for (size_t at = 0; at <= strlen(text); at += sizeof(uint64_t)) {
                uint64_t word = 0;
                memcpy(&word, text + at, strnlen(text + at, sizeof(word)));
                record_add(record, true, word);
        }
}

static void record_add_trailer(struct record *record, const struct fake_event *event,
                               struct fake_task task)
{
        uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;

        record_add(record, type & PERF_SAMPLE_TID, pair(task.pid, task.tid));
        record_add(record, type & PERF_SAMPLE_TIME, monotonic_ns());
        record_add(record, type & PERF_SAMPLE_IDENTIFIER, event->id);
}

static void ring_append(struct fake_ring *ring, const struct record *record)
{
        uint64_t *words = (uint64_t *)ring->control + getpagesize() / sizeof(*words);
        uint64_t head = ring->control->data_head;

        for (size_t at = 0; at < record->header.size; at += sizeof(*words), head += sizeof(*words))
                memcpy(&words[head % ring->size / sizeof(*words)], (const char *)record + at,
                       sizeof(*words));
        __atomic_store_n(&ring->control->data_head, head, __ATOMIC_RELEASE);
        if (head - ring->woken_at >= ring->watermark) {
                ring->woken_at = head;
                if (ring->wake_fd >= 0)
                        eventfd_write(ring->wake_fd, 1);
        }
}

/* As the kernel does, it tells of a loss only when there is room for that and the next record. */
static void event_write(struct fake_event *event, const struct record *record,
                        struct fake_task task)
{
        struct fake_ring *ring = event->ring;
        uint64_t used = ring->control->data_head -
                        __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
        struct record loss;

        loss.header.size = 0;
        if (ring->n_untold_losses > 0) {
                record_begin(&loss, PERF_RECORD_LOST, 0);
                record_add(&loss, true, event->id);
                record_add(&loss, true, ring->n_untold_losses);
                record_add_trailer(&loss, event, task);
        }
        if (used + loss.header.size + record->header.size >= ring->size) {
                ring->n_untold_losses++;
                event->lost++;
                return;
        }
        ring->n_untold_losses = 0;
        ring_append(ring, &loss);
        ring_append(ring, record);
}

static bool event_sees(const struct fake_kernel *fake, const struct fake_event *event,
                       struct fake_task task)
{
        if (!event->ring || !event->ring->control ||
            (event->place.cpu >= 0 && event->place.cpu != task.cpu) ||
            !fake_event_is_counting(event))
                return false;

        for (size_t i = fake->n_forks;
             event->attr.inherit && task.tid != event->place.tid && i-- > 0;)
                if (fake->forks[i][0] == task.tid)
                        task.tid = fake->forks[i][1];
        return event->place.tid < 0 || event->place.tid == task.tid;
}

/* The times are those of the event that has overflowed, and not its leader's. */
static void record_add_group(struct record *record, const struct fake_event *sampled)
{
        uint64_t format = sampled->attr.read_format, n_members = 0;

        assert(format & PERF_FORMAT_GROUP);
        for (const struct fake_event *event = sampled->leader; event; event = event->next_member)
                n_members++;
        record_add(record, true, n_members);
        record_add(record, format & PERF_FORMAT_TOTAL_TIME_ENABLED, sampled->enabled_ns);
        record_add(record, format & PERF_FORMAT_TOTAL_TIME_RUNNING, sampled->running_ns);
        for (const struct fake_event *event = sampled->leader; event; event = event->next_member) {
                record_add(record, true, event->value);
                record_add(record, format & PERF_FORMAT_ID, event->id);
                record_add(record, format & PERF_FORMAT_LOST, event->lost);
        }
}

static void event_sample(struct fake_event *event, struct fake_task task, uint64_t time_ns,
                         const uint64_t *stack, size_t n_frames)
{
        const struct perf_event_attr *attr = &event->attr;
        struct record record;

        record_begin(&record, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
        record_add(&record, attr->sample_type & PERF_SAMPLE_IDENTIFIER, event->id);
        record_add(&record, attr->sample_type & PERF_SAMPLE_IP, stack[0]);
        record_add(&record, attr->sample_type & PERF_SAMPLE_TID, pair(task.pid, task.tid));
        record_add(&record, attr->sample_type & PERF_SAMPLE_TIME, time_ns);
        record_add(&record, attr->sample_type & PERF_SAMPLE_PERIOD,
                   attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period);
        if (attr->sample_type & PERF_SAMPLE_READ)
                record_add_group(&record, event);
        if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
                size_t n_kept = MIN(n_frames, PERF_MAX_STACK_DEPTH);
                record_add(&record, true, 1 + n_kept);
                record_add(&record, true, PERF_CONTEXT_USER);
                for (size_t k = 0; k < n_kept; k++)
                        record_add(&record, true, stack[k]);
        }
        record_add(&record, attr->sample_type & PERF_SAMPLE_CGROUP, 0);
        event_write(event, &record, task);
}

void fake_task_sample(struct fake_kernel *fake, struct fake_task task, const uint64_t *stack,
                      size_t n_frames)
{
        pthread_mutex_lock(&fake->lock);
        for (size_t i = 0; i < fake->n_events; i++)
                if (fake->events[i]->attr.sample_period > 0 &&
                    event_sees(fake, fake->events[i], task))
                        event_sample(fake->events[i], task, monotonic_ns(), stack, n_frames);
        pthread_mutex_unlock(&fake->lock);
}

void fake_kernel_fire_timers(struct fake_kernel *fake, uint64_t until_ns)
{
        pthread_mutex_lock(&fake->lock);
        for (size_t i = 0; i < fake->n_events; i++) {
                struct fake_event *event = fake->events[i];
                struct fake_task idle = { event->place.cpu };

                while (event->n_overflows > 0 && event->due_ns <= until_ns &&
                       event_sees(fake, event, idle)) {
                        event_sample(event, idle, event->due_ns, &(uint64_t){ 0 }, 1);
                        event->due_ns += event->attr.sample_period;
                        event->enabled = --event->n_overflows > 0;
                }
        }
        pthread_mutex_unlock(&fake->lock);
}

static void write_side_band(struct fake_kernel *fake, struct fake_task task, struct record *record)
{
        uint32_t type = record->header.type;
        uint16_t size = record->header.size;

        pthread_mutex_lock(&fake->lock);
        for (size_t i = 0; i < fake->n_events; i++) {
                struct fake_event *event = fake->events[i];
                bool is_wanted = type == PERF_RECORD_MMAP2  ? event->attr.mmap2
                                 : type == PERF_RECORD_COMM ? event->attr.comm
                                                            : event->attr.task;
                if (!is_wanted || !event_sees(fake, event, task))
                        continue;

                record->header.size = size;
                record_add_trailer(record, event, task);
                event_write(event, record, task);
        }
        pthread_mutex_unlock(&fake->lock);
}

static void write_task(struct fake_kernel *fake, uint32_t type, struct fake_task parent,
                       struct fake_task child)
{
        struct record record;

        record_begin(&record, type, 0);
        record_add(&record, true, pair(child.pid, parent.pid));
        record_add(&record, true, pair(child.tid, parent.tid));
        record_add(&record, true, monotonic_ns());
        write_side_band(fake, parent, &record);
}

void fake_task_fork(struct fake_kernel *fake, struct fake_task parent, struct fake_task child)
{
        pthread_mutex_lock(&fake->lock);
        pid_t *tids = array_append(&fake->forks, &fake->n_forks, sizeof(*fake->forks));
        assert(tids);
        tids[0] = child.tid;
        tids[1] = parent.tid;
        pthread_mutex_unlock(&fake->lock);
        write_task(fake, PERF_RECORD_FORK, parent, child);
}

void fake_task_exit(struct fake_kernel *fake, struct fake_task task)
{
        write_task(fake, PERF_RECORD_EXIT, task, task);
        pthread_mutex_lock(&fake->lock);
        for (size_t i = 0; i < fake->n_forks; i++)
                if (fake->forks[i][0] == task.tid)
                        fake->forks[i][0] = 0;
        pthread_mutex_unlock(&fake->lock);
}

void fake_task_exec(struct fake_kernel *fake, struct fake_task task, const char *name)
{
        struct record record;

        record_begin(&record, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
        record_add(&record, true, pair(task.pid, task.tid));
        record_add_text(&record, name);
        write_side_band(fake, task, &record);
}

void fake_task_map(struct fake_kernel *fake, struct fake_task task, uint64_t start, uint64_t size,
                   const char *path)
{
        /* Then the file offset, device, inode, generation, and protection with flags. */
        const uint64_t words[] = { pair(task.pid, task.tid), start, size, 0, 0, 0, 0, 0 };
        struct record record;

        record_begin(&record, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
                record_add(&record, true, words[i]);
        record_add_text(&record, path);
        write_side_band(fake, task, &record);
}
