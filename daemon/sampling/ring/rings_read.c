/* Waits for rings, and merges them by time. */
#include <sys/epoll.h>

#include "daemon/model/stack_copy.h"
#include "daemon/sampling/ring/rings_private.h"
#include "daemon/sampling/ring/stack_place.h"

/* Programs map files in bursts. */
#define SIDE_BAND_REST_NS (2 * NS_PER_MS)

bool rings_wait(struct rings *rings, uint64_t deadline_ns)
{
        uint64_t now_ns = monotonic_ns();
        bool rests = now_ns < rings->side_band_rests_until_ns;
        struct epoll_event events[64];
        bool goes_on = true;

        if (rests)
                deadline_ns = MIN(deadline_ns, rings->side_band_rests_until_ns);
        if (rings->has_backlog || deadline_ns < now_ns)
                deadline_ns = now_ns;

        int n = epoll_wait(rings->epoll_fds[rests ? SAMPLES : SIDE_BAND], events,
                           ARRAY_SIZE(events),
                           (int)((deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));
        for (int i = 0; i < n; i++) {
                if (events[i].data.u32 == SIDE_BAND)
                        rings->side_band_rests_until_ns = monotonic_ns() + SIDE_BAND_REST_NS;
                goes_on &= events[i].data.u32 != N_ROLES;
        }
        return goes_on;
}

int rings_epoll_fd(const struct rings *rings)
{
        return rings->epoll_fds[SIDE_BAND];
}

void rings_visit(struct rings *rings, void (*visit)(void *context, struct stream *stream),
                 void *context)
{
        pthread_mutex_lock(&rings->lock);
        for (uint32_t i = 0; i < rings->streams.n_entries; i++)
                visit(context, TABLE_AT(&rings->streams, struct stream, i));
        pthread_mutex_unlock(&rings->lock);
}

/* Puts the ring at this place of the heap where it belongs, further down. */
static void sift_down(struct rings *rings, size_t at)
{
        struct cpu_ring **due = rings->due, *sinking = due[at];

        for (size_t child; (child = 2 * at + 1) < rings->n_due; at = child) {
                child += child + 1 < rings->n_due && due[child + 1]->next_ns < due[child]->next_ns;
                if (sinking->next_ns <= due[child]->next_ns)
                        break;
                due[at] = due[child];
        }
        due[at] = sinking;
}

static bool is_due(struct cpu_ring *cpu_ring, uint64_t until_ns)
{
        return ring_peek(&cpu_ring->ring, &cpu_ring->next_ns) && cpu_ring->next_ns <= until_ns;
}

static bool is_side_band(const struct rings *rings, const struct cpu_ring *cpu_ring)
{
        return (cpu_ring - rings->all) % N_ROLES == SIDE_BAND;
}

static void gather_due(struct rings *rings, uint64_t until_ns)
{
        for (size_t i = 0; i < rings->n_rings; i++) {
                struct cpu_ring *cpu_ring = &rings->all[i];
                if (!cpu_ring->ring.control)
                        continue;

                ring_refresh(&cpu_ring->ring);
                if (is_due(cpu_ring, until_ns))
                        rings->due[rings->n_due++] = cpu_ring;
        }
        for (size_t i = rings->n_due; i-- > 0;)
                sift_down(rings, i);
}

/* For an id that is not known, gives another stream of the ring. */
static struct stream *find_stream(struct rings *rings, struct cpu_ring *cpu_ring, uint64_t id)
{
        if (TABLE_AT(&rings->streams, struct stream, cpu_ring->stream)->id != id) {
                int index = table_find(&rings->streams, &id);

                cpu_ring->stream = index >= 0 ? index : cpu_ring->stream;
        }
        return TABLE_AT(&rings->streams, struct stream, cpu_ring->stream);
}

/* NULL unless the record at this position is a sample that carries a stack. */
static const struct perf_event_attr *find_stack_attr(struct rings *rings, struct cpu_ring *cpu_ring,
                                                     uint64_t position)
{
        if (!rings->setup.attr_of || is_side_band(rings, cpu_ring) ||
            ring_header_at(&cpu_ring->ring, position).type != PERF_RECORD_SAMPLE)
                return NULL;

        uint64_t id = ring_word_at(&cpu_ring->ring, position, 1);
        const struct stream *stream = find_stream(rings, cpu_ring, id);
        const struct perf_event_attr *attr = rings->setup.attr_of(stream);
        return stream->id == id && attr->sample_type & PERF_SAMPLE_STACK_USER ? attr : NULL;
}

/* The kernel makes one whenever it has written past another half of the ring. */
static uint64_t count_wakeups(const struct ring *ring, uint64_t position)
{
        return (MAX(position, 1) - 1) / (ring->size / 2);
}

static void deliver_stack(struct rings *rings, struct cpu_ring *cpu_ring,
                          const struct perf_event_attr *attr, rings_reader *reader, void *context)
{
        struct ring_record record = { RING_DROPPED, .n_lost = 1 };
        struct stack_place place;

        cpu_ring->position = cpu_ring->ring.tail;
        const struct perf_event_header *header =
                stack_place_take(&place, &cpu_ring->ring, attr, rings->scratch);
        if (header) {
                ring_record_decode(&record, header);
                record.sample.stack = place;
                record.sample.woke_reader = count_wakeups(&cpu_ring->ring, cpu_ring->position) !=
                                            count_wakeups(&cpu_ring->ring, cpu_ring->ring.tail);
        }
        reader(context, &record, TABLE_AT(&rings->streams, struct stream, cpu_ring->stream));
        /* A ring holds few of these. */
        ring_release(&cpu_ring->ring);
}

size_t rings_list_stacks(struct rings *rings, unsigned number, struct stack_sample *ret,
                         size_t capacity)
{
        struct cpu_ring *cpu_ring = &rings->all[number];
        const struct ring *ring = &cpu_ring->ring;
        size_t n = 0;

        for (uint64_t at = cpu_ring->position, size; at != ring->head && n < capacity; at += size) {
                size = ring_header_at(ring, at).size;
                if (size == 0 || size > ring->head - at)
                        break;

                const struct perf_event_attr *attr = find_stack_attr(rings, cpu_ring, at);
                if (!attr || !stack_place_find(&ret[n].place, ring, at, attr) ||
                    ret[n].place.registers_at == 0)
                        continue;

                uint64_t ids = ring_word_at(ring, at, RING_SAMPLE_TIME_WORD - 1);
                ret[n].ring = ring;
                ret[n].pid = (pid_t)ids;
                ret[n].tid = (pid_t)(ids >> 32);
                ret[n].stack_pointer =
                        ring_word_at(ring, at, ret[n].place.registers_at + STACK_COPY_SP_AT);
                ret[n++].time_ns = ring_word_at(ring, at, RING_SAMPLE_TIME_WORD);
        }
        return n;
}

static uint64_t used_bytes(const struct ring *ring)
{
        return ring->control ? __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) -
                                       ring->released
                             : 0;
}

bool rings_are_crowded(const struct rings *rings)
{
        for (size_t i = 0; i < rings->n_rings; i++)
                if (i % N_ROLES != WAITS &&
                    used_bytes(&rings->all[i].ring) > rings->all[i].ring.size / 4 * 3)
                        return true;
        return false;
}

/* The kernel wakes the reader by how much it has written, however much of that has been read. */
static bool rings_have_room(struct rings *rings)
{
        bool has_room = true;

        pthread_mutex_lock(&rings->lock);
        for (size_t i = 0; has_room && i < rings->n_rings; i++) {
                const struct cpu_ring *cpu_ring = &rings->all[i];

                has_room = used_bytes(&cpu_ring->ring) <=
                           cpu_ring->ring.size / (is_side_band(rings, cpu_ring) ? 8 : 4);
        }
        pthread_mutex_unlock(&rings->lock);
        return has_room;
}

bool rings_wait_long(struct rings *rings, uint64_t deadline_ns)
{
        while (rings_wait(rings, deadline_ns))
                if (monotonic_ns() >= deadline_ns || !rings_have_room(rings))
                        return true;
        return false;
}

static void deliver(struct rings *rings, struct cpu_ring *cpu_ring, rings_reader *reader,
                    void *context)
{
        struct ring *ring = &cpu_ring->ring;
        struct ring_record record;

        const struct perf_event_header *header = ring_take(ring, rings->scratch);
        ring_record_decode(&record, rings->has_build_ids
                                            ? header
                                            : record_without_build_id(header, rings->scratch));
        if (is_side_band(rings, cpu_ring)) {
                reader(context, &record, NULL);
        } else if (record.kind != RING_OTHER) {
                struct stream *stream = find_stream(rings, cpu_ring, record.event_id);

                /* Without its event a sample cannot be decoded, but it must be accounted for. */
                if (stream->id == record.event_id)
                        reader(context, &record, stream);
                else if (record.kind == RING_SAMPLE)
                        reader(context, &(struct ring_record){ RING_DROPPED, .n_lost = 1 }, stream);
        }

        /* The kernel tells of a loss only with the next record, and samples may come first. */
        if (ring->was_full && ring->tail == ring->head) {
                ring_release(ring);
                ring->was_full = false;
                reader(context, &(struct ring_record){ .kind = RING_LOST },
                       is_side_band(rings, cpu_ring) ? NULL : find_stream(rings, cpu_ring, 0));
        }
        if (ring->tail - ring->released >= ring->size / 4)
                ring_release(ring);
}

/*
 * The time is taken before any ring is looked at. A mapping is in its ring before its code can run,
 * so no sample up to that time can depend on a record that is not seen.
 */
uint64_t rings_drain(struct rings *rings, rings_reader *reader, void *context)
{
        pthread_mutex_lock(&rings->lock);
        uint64_t until_ns = monotonic_ns();

        if (rings->has_missed_records)
                reader(context, &(struct ring_record){ .kind = RING_LOST }, NULL);
        rings->has_missed_records = rings->has_backlog = false;

        for (gather_due(rings, until_ns); rings->n_due > 0; sift_down(rings, 0)) {
                struct cpu_ring *next = rings->due[0];
                const struct perf_event_attr *attr = find_stack_attr(rings, next, next->ring.tail);

                if (attr)
                        deliver_stack(rings, next, attr, reader, context);
                else
                        deliver(rings, next, reader, context);
                if (!is_due(rings->due[0], until_ns))
                        rings->due[0] = rings->due[--rings->n_due];
        }

        for (size_t i = 0; i < rings->n_rings; i++) {
                struct ring *ring = &rings->all[i].ring;
                if (!ring->control)
                        continue;

                /* A ring that is still full would never reach its watermark again. */
                rings->has_backlog |= ring->head - ring->tail > ring->size / 4;
                ring_release(ring);
        }
        pthread_mutex_unlock(&rings->lock);
        return until_ns;
}
