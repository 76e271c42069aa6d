#include "daemon/sampling/ring/record.h"

#include <sys/sysmacros.h>

#include "daemon/model/stack_copy.h"

/* The words of a record that are still to be read. A failure sticks. */
struct words {
        const uint64_t *at;
        size_t n;
        bool failed;
};

struct task_ids {
        uint32_t pid;
        uint32_t tid;
};

struct mmap2_body {
        struct task_ids ids;
        uint64_t start, size, file_offset;
        union {
                struct {
                        uint32_t major, minor;
                        uint64_t inode, generation;
                };
                struct {
                        uint8_t build_id_size, reserved[3], build_id[BUILD_ID_MAX_BYTES];
                };
        };
        uint32_t protection, flags;
};

struct fork_body {
        uint32_t pid, parent_pid, tid, parent_tid;
};

void ring_attr_share_clock(struct perf_event_attr *attr)
{
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
}

void ring_attr_join(struct perf_event_attr *attr)
{
        attr->sample_type =
                PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
        attr->sample_id_all = 1;
        ring_attr_share_clock(attr);
}

void ring_attr_for_samples(struct perf_event_attr *attr, const struct event_request *request)
{
        ring_attr_join(attr);

        /* Asked for its period, a software event with a fixed one would sample every event. */
        if (request->frequency_hz > 0) {
                attr->freq = 1;
                attr->sample_freq = request->frequency_hz;
                attr->sample_type |= PERF_SAMPLE_PERIOD;
        } else {
                attr->sample_period = request->period;
        }
        if (request->timebase)
                attr->sample_type |= PERF_SAMPLE_READ;
        if (request->callchain) {
                attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
                attr->exclude_callchain_kernel = attr->exclude_kernel;
        }
        if (request->unwind == UNWIND_DWARF) {
                attr->sample_type |= STACK_COPY_SAMPLE_TYPES;
                attr->sample_regs_user = STACK_COPY_REGISTERS;
                attr->sample_stack_user = request->stack_bytes;
        }
        if (request->branches) {
                attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
                attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        }
}

struct perf_event_attr ring_attr_idle(void)
{
        struct perf_event_attr attr = {
                .type = PERF_TYPE_SOFTWARE,
                .size = sizeof(attr),
                .config = PERF_COUNT_SW_DUMMY,
                .disabled = 1,
                .exclude_kernel = 1,
                .exclude_hv = 1,
        };

        ring_attr_join(&attr);
        return attr;
}

struct perf_event_attr ring_attr_side_band(void)
{
        struct perf_event_attr attr = ring_attr_idle();

        attr.mmap = attr.mmap2 = 1;
        attr.comm = attr.comm_exec = attr.task = 1;
        attr.watermark = 1;
        attr.wakeup_watermark = 1;
        return attr;
}

/* n items of item_words each, or NULL. n comes from the record, so it may be anything. */
static const uint64_t *words_take(struct words *words, uint64_t n, size_t item_words)
{
        const uint64_t *at = words->at;

        if (words->failed || n > words->n || n * item_words > words->n) {
                words->failed = true;
                return NULL;
        }
        words->at += n * item_words;
        words->n -= n * item_words;
        return at;
}

static uint64_t words_next(struct words *words)
{
        const uint64_t *word = words_take(words, 1, 1);

        return word ? *word : 0;
}

static inline void words_copy(struct words *words, void *ret, size_t size)
{
        const uint64_t *at = words_take(words, size / sizeof(uint64_t), 1);

        if (at)
                memcpy(ret, at, size);
        else
                memset(ret, 0, size);
}

static const char *words_text(struct words *words)
{
        if (!memchr(words->at, '\0', words->n * sizeof(uint64_t)))
                words->failed = true;
        return (const char *)words->at;
}

static void decode_ids(struct ring_record *record, struct words *words)
{
        struct task_ids ids;

        words_copy(words, &ids, sizeof(ids));
        record->pid = (pid_t)ids.pid;
        record->tid = (pid_t)ids.tid;
}

static enum ring_record_kind decode_sample(struct ring_record *record, struct words *words,
                                           uint16_t misc)
{
        uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

        record->event_id = words_next(words);
        record->sample.pc = words_next(words);
        decode_ids(record, words);
        record->time_ns = words_next(words);
        record->sample.context = mode == PERF_RECORD_MISC_USER     ? CONTEXT_USER
                                 : mode == PERF_RECORD_MISC_KERNEL ? CONTEXT_KERNEL
                                                                   : CONTEXT_FOREIGN;
        record->sample.rest = words->at;
        record->sample.n_rest = words->n;
        record->sample.woke_reader = false;
        return RING_SAMPLE;
}

static enum ring_record_kind decode_mapping(struct ring_record *record, struct words *words,
                                            uint16_t misc)
{
        struct file_identity identity = { 0 };
        struct mmap2_body body;

        words_copy(words, &body, sizeof(body));
        if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
                identity.build_id_size = MIN(body.build_id_size, BUILD_ID_MAX_BYTES);
                memcpy(identity.build_id, body.build_id, identity.build_id_size);
        } else {
                identity.device = makedev(body.major, body.minor);
                identity.inode = body.inode;
                identity.generation = body.generation;
        }

        record->mapping.start = body.start;
        record->mapping.size = body.size;
        record->mapping.file_offset = body.file_offset;
        record->mapping.identity = identity;
        record->mapping.path = words_text(words);
        return RING_MAPPING;
}

static enum ring_record_kind decode_task(struct ring_record *record, struct words *words,
                                         enum ring_record_kind kind)
{
        struct fork_body body;

        words_copy(words, &body, sizeof(body));
        record->pid = (pid_t)body.pid;
        record->tid = (pid_t)body.tid;
        record->parent_tid = (pid_t)body.parent_tid;
        return kind;
}

static enum ring_record_kind decode_other(struct ring_record *record, struct words *words,
                                          const struct perf_event_header *header)
{
        if (words->n < RING_TRAILER_WORDS)
                return RING_OTHER;

        words->n -= RING_TRAILER_WORDS;
        struct words trailer = { .at = words->at + words->n, .n = RING_TRAILER_WORDS };
        decode_ids(record, &trailer);
        record->time_ns = words_next(&trailer);
        record->event_id = words_next(&trailer);

        switch (header->type) {
        case PERF_RECORD_MMAP2:
                return decode_mapping(record, words, header->misc);
        case PERF_RECORD_COMM:
                /* One thread may name another. */
                decode_ids(record, words);
                record->name = words_text(words);
                return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RING_EXEC : RING_NAME;
        case PERF_RECORD_FORK:
                return decode_task(record, words, RING_FORK);
        case PERF_RECORD_EXIT:
                return decode_task(record, words, RING_EXIT);
        case PERF_RECORD_LOST:
                record->event_id = words_next(words);
                record->n_lost = words_next(words);
                return RING_LOST;
        case PERF_RECORD_LOST_SAMPLES:
                record->n_lost = words_next(words);
                return RING_DROPPED;
        case PERF_RECORD_CGROUP:
                record->cgroup.id = words_next(words);
                record->cgroup.path = words_text(words);
                return RING_CGROUP;
        case PERF_RECORD_THROTTLE:
                return RING_THROTTLE;
        case PERF_RECORD_UNTHROTTLE:
                return RING_UNTHROTTLE;
        case PERF_RECORD_SWITCH:
        case PERF_RECORD_SWITCH_CPU_WIDE:
                if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
                        return RING_SWITCH_IN;
                return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RING_PREEMPTION
                                                                          : RING_BLOCKING;
        default:
                return RING_OTHER;
        }
}

void ring_record_decode(struct ring_record *ret, const struct perf_event_header *header)
{
        struct words words = { .at = (const void *)header, .n = header->size / sizeof(uint64_t) };

        words_next(&words);
        ret->kind = header->type == PERF_RECORD_SAMPLE ? decode_sample(ret, &words, header->misc)
                                                       : decode_other(ret, &words, header);
        if (words.failed)
                ret->kind = RING_OTHER;
}

static void decode_counts(struct ring_sample *sample, struct words *words, uint64_t format)
{
        size_t n_times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                         !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);

        sample->counts_stride = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
        if (format & PERF_FORMAT_GROUP) {
                sample->n_counts = words_next(words);
                words_take(words, n_times, 1);
                sample->counts = words_take(words, sample->n_counts, sample->counts_stride);
        } else {
                sample->n_counts = 1;
                sample->counts = words_take(words, n_times + sample->counts_stride, 1);
        }
}

int ring_sample_decode(struct ring_sample *ret, const struct ring_record *record,
                       const struct perf_event_attr *attr)
{
        struct words words = { .at = record->sample.rest, .n = record->sample.n_rest };

        *ret = (struct ring_sample){ .period = attr->sample_period };
        if (attr->sample_type & PERF_SAMPLE_PERIOD)
                ret->period = words_next(&words);
        if (attr->sample_type & PERF_SAMPLE_READ)
                decode_counts(ret, &words, attr->read_format);
        if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
                ret->n_chain = words_next(&words);
                ret->chain = words_take(&words, ret->n_chain, 1);
        }
        if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
                ret->n_branches = words_next(&words);
                ret->branches = (const void *)words_take(&words, ret->n_branches,
                                                         sizeof(*ret->branches) / sizeof(uint64_t));
        }
        if (attr->sample_type & PERF_SAMPLE_CGROUP)
                ret->cgroup = words_next(&words);
        return words.failed || words.n > 0 ? -EBADMSG : 0;
}

size_t ring_sample_frames(struct ring_frame *frames, size_t capacity,
                          const struct ring_record *record, const struct ring_sample *sample)
{
        enum ring_context context = record->sample.context;
        bool is_return = false;
        size_t n = 0;

        frames[n++] = (struct ring_frame){ .address = record->sample.pc, .context = context };

        for (size_t i = 0; i < sample->n_chain && n < capacity; i++) {
                uint64_t address = sample->chain[i];

                if (address >= PERF_CONTEXT_MAX) {
                        context = address == PERF_CONTEXT_USER     ? CONTEXT_USER
                                  : address == PERF_CONTEXT_KERNEL ? CONTEXT_KERNEL
                                                                   : CONTEXT_FOREIGN;
                        is_return = false;
                        continue;
                }
                /* The chain starts with the PC again, or for a precise event one just past it. */
                bool repeats_pc = n == 1 && !is_return && context == record->sample.context;
                if (!repeats_pc && address != 0)
                        frames[n++] = (struct ring_frame){ address, context, is_return };
                is_return = true;
        }
        return n;
}
