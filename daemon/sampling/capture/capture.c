#include "daemon/sampling/capture/capture.h"

#include "daemon/plan/waiting.h"
#include "daemon/sampling/capture/cgroup_paths.h"
#include "daemon/sampling/capture/followers.h"
#include "daemon/sampling/capture/stacks.h"
#include "daemon/sampling/capture/wait_gate.h"
#include "daemon/sampling/capture/waits.h"
#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/symbols/proc_scan.h"

enum {
        MAX_THROTTLINGS = 256,
        MAX_ANNOUNCED = 4096,
        /* The stacks of waits that are taken in a second. */
        MAX_COPIED_WAITS_HZ = 4000,
        MAX_CHAINED_WAITS_HZ = 20000,
};

/* At a low rate. It bounds what a page must read, and a trim must keep. */
#define SEGMENT_NS (300 * NS_PER_S)
/* An idle CPU can be throttled hundreds of times a second. */
#define THROTTLING_MERGE_NS (10 * NS_PER_MS)

struct capture {
        struct capture_setup setup;
        struct rings *rings;
        uint64_t start_ns;
        uint64_t drained_ns;
        struct spaces spaces;
        struct stacks *stacks;
        struct followers followers;
        struct cgroup_paths cgroups;

        /* For the event off-cpu. waits is NULL without it. */
        const struct event_request *off_cpu;
        struct waits *waits;
        struct wait_gate gate;
        size_t running_event;
        _Atomic uint64_t end_ns;

        struct dictionary dictionary;
        uint64_t segment;
        size_t n_chunks;
        struct chunk *chunk;
        /* Of the last chunk's last sample, which no later one may precede. */
        uint64_t floor_ns;
        ZSTD_CCtx *compressor;

        struct capture_output output;
        /* The ids of the objects that on_mapped has been told of lately. */
        struct table announced;
};

DEFINE_CLEANUP(struct capture, capture_free)

void capture_output_clear(struct capture_output *output)
{
        sample_batch_free(output->batch);
        name_lookups_free(output->lookups, output->n_lookups);
        free(output->throttlings);
        *output = (struct capture_output){ 0 };
}

struct capture *capture_new(const struct capture_setup *setup)
{
        CLEANUP(capture_free) struct capture *capture = calloc(1, sizeof(*capture));
        if (!capture)
                return NULL;

        capture->setup = *setup;
        capture->segment = 1;
        capture->end_ns = UINT64_MAX;
        capture->announced = TABLE_OF(uint64_t, sizeof(uint64_t), MAX_ANNOUNCED);
        spaces_init(&capture->spaces);
        cgroup_paths_init(&capture->cgroups, setup->kernel);
        dictionary_init(&capture->dictionary);
        capture->stacks = stacks_new(&capture->dictionary, &capture->spaces, setup->priv,
                                     setup->hides_kernel);
        capture->chunk = chunk_new();
        capture->compressor = ZSTD_createCCtx();
        return capture->stacks && capture->chunk && capture->compressor ? steal(capture) : NULL;
}

void capture_free(struct capture *capture)
{
        if (!capture)
                return;

        capture_output_clear(&capture->output);
        waits_free(capture->waits);
        followers_clear(&capture->followers);
        cgroup_paths_clear(&capture->cgroups);
        table_clear(&capture->announced);
        stacks_free(capture->stacks);
        spaces_clear(&capture->spaces);
        dictionary_clear(&capture->dictionary);
        ZSTD_freeCCtx(capture->compressor);
        free(capture->chunk);
        free(capture);
}

static void expect_samples(void *context, const struct space *space)
{
        const struct capture *capture = context;

        if (capture->setup.unwinder)
                unwinder_expect(capture->setup.unwinder, space);
}

void capture_scan(struct capture *capture, pid_t pid)
{
        const struct thread *thread =
                proc_scan_find_thread(&capture->spaces, capture->setup.priv, pid, pid);

        if (thread)
                expect_samples(capture, thread->space);
        if (pid == 0)
                proc_scan_all(&capture->spaces, capture->setup.priv, expect_samples, capture);
}

void capture_begin(struct capture *capture, struct rings *rings, uint64_t start_ns)
{
        const struct plan *plan = capture->setup.plan;
        size_t off_cpu = plan ? plan_find_off_cpu(plan) : NO_EVENT;

        capture->rings = rings;
        capture->start_ns = start_ns;
        if (off_cpu == NO_EVENT)
                return;

        capture->off_cpu = &plan->events[off_cpu].request;
        capture->running_event = plan_find_running(plan);
        capture->gate.hz = capture->off_cpu->unwind == UNWIND_DWARF ? MAX_COPIED_WAITS_HZ
                                                                    : MAX_CHAINED_WAITS_HZ;
        capture->gate.adjusted_ns = start_ns;
}

void capture_set_end(struct capture *capture, uint64_t end_ns)
{
        capture->end_ns = end_ns;
}

static struct sample_batch *pack(struct capture *capture)
{
        struct chunk *chunk = capture->chunk;

        CLEANUP(sample_batch_free) struct sample_batch *batch = calloc(1, sizeof(*batch));
        if (!batch)
                return NULL;

        batch->segment = capture->segment;
        batch->first_ns = chunk->samples[0].time_ns;
        batch->last_ns = capture->floor_ns = chunk->samples[chunk->n_samples - 1].time_ns;
        batch->restricted = !capture->setup.hides_kernel;
        if (stacks_pack_objects(capture->stacks, &batch->names, capture->compressor) < 0 ||
            dictionary_pack(&capture->dictionary, &batch->dictionary, capture->compressor) < 0 ||
            chunk_pack(chunk, &capture->dictionary, &batch->samples, capture->compressor) < 0)
                return NULL;
        return steal(batch);
}

static void lose_chunk(struct capture *capture)
{
        for (size_t i = 0; i < LIMIT_EVENTS; i++) {
                struct sample_totals *totals = &capture->output.events[i];

                totals->lost += totals->samples;
                totals->samples = totals->period = totals->followed = 0;
        }
        chunk_empty(capture->chunk);
}

static void hand_over(struct capture *capture)
{
        struct capture_output *output = &capture->output;
        bool ends_segment = !stacks_have_room(capture->stacks);

        if (capture->chunk->n_samples > 0) {
                output->batch = pack(capture);
                if (!output->batch)
                        lose_chunk(capture);
                /* Without this chunk's entries, the dictionary would make no sense to a reader. */
                ends_segment |= !output->batch ||
                                ++capture->n_chunks == SEGMENT_NS / capture->setup.flush_ns;
        }
        if (ends_segment) {
                dictionary_empty(&capture->dictionary);
                stacks_begin_segment(capture->stacks, ++capture->segment);
                capture->n_chunks = 0;
        }

        output->lookups = stacks_take_lookups(capture->stacks, &output->n_lookups);
        capture->setup.on_output(capture->setup.context, output);
        capture_output_clear(output);
}

static void note_throttling(struct capture *capture, struct stream *stream, uint64_t until_ns)
{
        struct capture_output *output = &capture->output;
        struct throttling *span = stream->last_span < output->n_throttlings
                                          ? &output->throttlings[stream->last_span]
                                          : NULL;

        if (!span || span->attrs != stream->attrs || span->cpu != stream->cpu ||
            (span->to_ns + THROTTLING_MERGE_NS < stream->throttled_ns &&
             output->n_throttlings < MAX_THROTTLINGS)) {
                stream->last_span = output->n_throttlings;
                span = ARRAY_APPEND(output->throttlings, output->n_throttlings);
                if (span)
                        *span = (struct throttling){ stream->attrs, stream->cpu,
                                                     stream->throttled_ns };
        }
        if (span)
                span->to_ns = MAX(until_ns, stream->throttled_ns);
        stream->throttled_ns = 0;
}

static void note_ongoing_throttling(void *context, struct stream *stream)
{
        struct capture *capture = context;

        if (stream->throttled_ns == 0)
                return;
        note_throttling(capture, stream, capture->drained_ns);
        stream->throttled_ns = capture->drained_ns;
}

void capture_finish(struct capture *capture)
{
        if (!capture->waits)
                return;

        rings_choose_taker(capture->rings, N_STACK_TAKERS);
        waits_flush(capture->waits, MIN(capture->end_ns, capture->drained_ns), true);
        waits_free(steal(capture->waits));
}

void capture_flush(struct capture *capture)
{
        if (capture->waits) {
                wait_gate_adjust(&capture->gate, capture->rings, capture->drained_ns, true);
                waits_flush(capture->waits, MIN(capture->end_ns, capture->drained_ns), false);
        }
        rings_visit(capture->rings, note_ongoing_throttling, capture);
        hand_over(capture);
}

static uint64_t visible_address(const struct capture *capture, uint64_t address)
{
        return capture->setup.hides_kernel && address_may_be_kernel(address) ? 0 : address;
}

static struct sample_branch visible_branch(const struct capture *capture,
                                           const struct perf_branch_entry *branch)
{
        return (struct sample_branch){
                .from = visible_address(capture, branch->from),
                .to = visible_address(capture, branch->to),
                .prediction = branch->mispred     ? PREDICTION_WRONG
                              : branch->predicted ? PREDICTION_RIGHT
                                                  : PREDICTION_UNKNOWN,
        };
}

/* The kernel stops at its limit without a word. Context markers do not count toward it. */
static bool fills_chain(const struct capture *capture, const struct ring_sample *details)
{
        size_t n_addresses = 0;

        if (details->n_chain < capture->setup.max_stack)
                return false;
        for (size_t i = 0; i < details->n_chain; i++)
                n_addresses += details->chain[i] < PERF_CONTEXT_MAX;
        return n_addresses >= capture->setup.max_stack;
}

static enum stack_end read_stack(struct capture *capture, struct stack *stack,
                                 const struct ring_record *record, const struct stream *stream,
                                 const struct ring_sample *details)
{
        const struct event_request *request = stream->attrs->sampling;

        stack->n_frames =
                request->pc || request->callchain
                        ? ring_sample_frames(stack->frames, STACK_MAX_FRAMES, record, details)
                        : 0;
        if (stack->n_frames == STACK_MAX_FRAMES || fills_chain(capture, details))
                return STACK_END_TOO_DEEP;
        if (request->unwind != UNWIND_DWARF)
                return STACK_END_UNSTATED;

        const struct thread *thread = proc_scan_find_thread(&capture->spaces, capture->setup.priv,
                                                            record->pid, record->tid);
        return unwinder_add_callers(capture->setup.unwinder, &capture->spaces,
                                    thread ? thread->space : NULL, stream->ring, record, stack);
}

static int intern_stack(struct capture *capture, struct sample *sample,
                        const struct ring_record *record, const struct stream *stream,
                        const struct ring_sample *details)
{
        struct sample_origin origin = { stream->attrs, stream->cpu,     record->pid,
                                        record->tid,   record->time_ns, details->cgroup };
        struct stack stack;

        if (origin.cgroup > 0)
                origin.cgroup_path = cgroup_paths_find(&capture->cgroups, origin.cgroup);
        sample->stack_end = read_stack(capture, &stack, record, stream, details);
        return stacks_intern(capture->stacks, sample, &origin, stack.frames, stack.n_frames);
}

static uint64_t time_in_run(const struct capture *capture, uint64_t time_ns)
{
        time_ns = MAX(time_ns, capture->start_ns + capture->floor_ns) - capture->start_ns;
        return capture->setup.is_frugal ? time_ns - time_ns % NS_PER_US : time_ns;
}

static void make_room(struct capture *capture)
{
        if (!chunk_has_room(capture->chunk) || !stacks_have_room(capture->stacks))
                hand_over(capture);
}

static void write_wait(void *context, struct sample *sample, struct sample_origin *origin,
                       const struct ring_frame *frames, size_t n_frames)
{
        struct capture *capture = context;
        struct sample_totals *totals = &capture->output.events[origin->attrs->members[0].event];

        make_room(capture);
        sample->time_ns = time_in_run(capture, origin->time_ns);
        if (origin->cgroup == 0 && capture->setup.plan->records_cgroups)
                origin->cgroup = cgroup_paths_id_of_thread(&capture->cgroups, origin->tid);
        if (origin->cgroup > 0)
                origin->cgroup_path = cgroup_paths_find(&capture->cgroups, origin->cgroup);
        if (stacks_intern(capture->stacks, sample, origin, frames, n_frames) < 0) {
                totals->lost++;
                return;
        }
        totals->samples += state_is_waiting(sample->state);
        chunk_add(capture->chunk, sample);
}

static void take_from_off_cpu(struct capture *capture, const struct ring_record *record,
                              const struct stream *stream)
{
        struct ring_sample details;
        struct stack stack;

        if (!capture->waits || record->time_ns > capture->end_ns)
                return;

        wait_gate_count(&capture->gate, record);
        if (stream->attrs->stack_takers)
                waits_take_record(capture->waits, record, stream);
        else if (record->kind == RING_SAMPLE &&
                 ring_sample_decode(&details, record, &stream->attrs->members[0].attr) == 0)
                waits_take_stack(capture->waits, record, details.cgroup, &stack,
                                 read_stack(capture, &stack, record, stream, &details));
}

static int add_sample(struct capture *capture, const struct ring_record *record,
                      const struct stream *stream)
{
        const struct member_attr *leader = &stream->attrs->members[0];
        struct sample_totals *totals = capture->output.events;
        struct chunk *chunk = capture->chunk;
        struct sample_count *counts = &chunk->counts[chunk->n_counts];
        struct ring_sample details;

        int r = ring_sample_decode(&details, record, &leader->attr);
        if (r < 0)
                return r;

        struct sample sample = {
                .time_ns = time_in_run(capture, record->time_ns),
                .period = details.period,
                .n_branches = (uint16_t)MIN(details.n_branches, SAMPLE_MAX_BRANCHES),
        };
        r = intern_stack(capture, &sample, record, stream, &details);
        if (r < 0)
                return r;

        if (capture->waits && leader->event == capture->running_event &&
            record->time_ns <= capture->end_ns)
                sample.weight = waits_take_running(capture->waits, record);
        sample.state = sample.weight > 0 ? THREAD_RUNNING : THREAD_UNKNOWN;
        if (details.n_counts > 0)
                sample.n_counts = (uint16_t)followers_advance(&capture->followers, stream,
                                                              record->tid, &details, counts);
        for (size_t i = 0; i < sample.n_counts; i++)
                totals[counts[i].event].followed += counts[i].delta;
        for (size_t i = 0; i < sample.n_branches; i++)
                chunk->branches[chunk->n_branches + i] =
                        visible_branch(capture, &details.branches[i]);
        totals[leader->event].period += sample.period;
        chunk_add(chunk, &sample);
        return 0;
}

static void take_sample(struct capture *capture, const struct ring_record *record,
                        struct stream *stream)
{
        /* The overflow that is throttled still gives its sample. Another means that it is over. */
        if (stream->throttled_ns > 0 && stream->n_while_throttled++ > 0)
                note_throttling(capture, stream, record->time_ns);
        make_room(capture);

        struct sample_totals *totals = &capture->output.events[stream->attrs->members[0].event];
        if (add_sample(capture, record, stream) < 0)
                totals->lost++;
        else
                totals->samples++;
}

static void take_from_stream(struct capture *capture, const struct ring_record *record,
                             struct stream *stream)
{
        const struct member_attr *leader = &stream->attrs->members[0];
        struct sample_totals *totals = &capture->output.events[leader->event];

        if (stream->attrs->sampling->off_cpu) {
                take_from_off_cpu(capture, record, stream);
                /* A stack that is lost is as one that was not taken. */
                if (!stream->attrs->stack_takers)
                        return;
        }

        if (record->kind == RING_SAMPLE) {
                take_sample(capture, record, stream);
        } else if (record->kind == RING_THROTTLE) {
                totals->throttled++;
                stream->throttled_ns = stream->throttled_ns ?: record->time_ns;
                stream->n_while_throttled = 0;
        } else if (record->kind == RING_UNTHROTTLE && stream->throttled_ns > 0) {
                note_throttling(capture, stream, record->time_ns);
        } else if (record->kind == RING_DROPPED ||
                   (record->kind == RING_LOST && !(leader->attr.read_format & PERF_FORMAT_LOST))) {
                totals->lost += record->n_lost;
        }
}

static void take_from_side_band(struct capture *capture, const struct ring_record *record)
{
        if (capture->waits && record->time_ns <= capture->end_ns)
                waits_take_record(capture->waits, record, NULL);
        if (record->kind == RING_LOST) {
                spaces_doubt(&capture->spaces, monotonic_ns());
                return;
        }
        if (record->kind == RING_CGROUP) {
                cgroup_paths_note(&capture->cgroups, record->cgroup.id, record->cgroup.path);
                return;
        }
        if (record->kind == RING_FORK || record->kind == RING_EXIT)
                followers_forget(&capture->followers, record->tid);
        if (record->kind == RING_FORK && capture->output.birth_ns == 0)
                capture->output.birth_ns = record->time_ns;
        capture->output.n_exits += record->kind == RING_EXIT;

        const struct mapping *mapping = spaces_apply(&capture->spaces, record);
        if (!mapping || table_find(&capture->announced, &mapping->object->id) >= 0)
                return;

        const struct space *space =
                spaces_find_thread(&capture->spaces, record->pid, record->tid)->space;
        if (capture->announced.n_entries == MAX_ANNOUNCED)
                table_empty(&capture->announced);
        table_intern(&capture->announced, &mapping->object->id);
        capture->setup.on_mapped(capture->setup.context,
                                 &(struct mapped_object){ mapping->object, space->pid,
                                                          space->parent, mapping->start,
                                                          mapping->end });
}

static void take_record(void *context, const struct ring_record *record, struct stream *stream)
{
        struct capture *capture = context;

        if (!cpu_clocks_admit(capture->setup.cpu_clocks, &capture->spaces, record, stream))
                return;
        if (stream)
                take_from_stream(capture, record, stream);
        else
                take_from_side_band(capture, record);
}

void capture_find_threads(struct capture *capture)
{
        if (capture->off_cpu)
                capture->waits = waits_new(capture->rings, capture->off_cpu, capture->start_ns,
                                           write_wait, capture);
}

void capture_drain(struct capture *capture)
{
        capture->drained_ns = rings_drain(capture->rings, take_record, capture);
        if (capture->waits)
                wait_gate_adjust(&capture->gate, capture->rings, capture->drained_ns, false);
}
