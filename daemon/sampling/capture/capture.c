#include "daemon/sampling/capture/capture.h"

#include "daemon/sampling/capture/followers.h"
#include "daemon/sampling/capture/stacks.h"
#include "daemon/sampling/format/chunk.h"
#include "daemon/sampling/symbols/survey.h"

enum {
        /* Five minutes at a low rate. It bounds what a page must read, and a trim must keep. */
        SEGMENT_MAX_CHUNKS = 400,
        MAX_THROTTLINGS = 256,
};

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

        struct dictionary dictionary;
        uint64_t segment;
        size_t n_chunks;
        struct chunk *chunk;
        /* Of the last chunk's last sample, which no later one may precede. */
        uint64_t floor_ns;
        ZSTD_CCtx *compressor;

        struct harvest harvest;
        uint8_t sighted[NAMES_MAX_OBJECTS / NBBY];
};

DEFINE_CLEANUP(struct capture, capture_free)

void harvest_clear(struct harvest *harvest)
{
        sample_batch_free(harvest->batch);
        free(harvest->lookups);
        free(harvest->throttlings);
        *harvest = (struct harvest){ 0 };
}

struct capture *capture_new(const struct capture_setup *setup)
{
        CLEANUP(capture_free) struct capture *capture = calloc(1, sizeof(*capture));
        if (!capture)
                return NULL;

        capture->setup = *setup;
        capture->segment = 1;
        spaces_init(&capture->spaces);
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

        harvest_clear(&capture->harvest);
        followers_clear(&capture->followers);
        stacks_free(capture->stacks);
        spaces_clear(&capture->spaces);
        dictionary_clear(&capture->dictionary);
        ZSTD_freeCCtx(capture->compressor);
        free(capture->chunk);
        free(capture);
}

void capture_survey(struct capture *capture, pid_t pid)
{
        if (pid > 0)
                survey_process(&capture->spaces, capture->setup.priv, pid);
        else
                survey_all(&capture->spaces, capture->setup.priv);
}

void capture_begin(struct capture *capture, struct rings *rings, uint64_t start_ns)
{
        capture->rings = rings;
        capture->start_ns = start_ns;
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
                struct event_yield *yield = &capture->harvest.events[i];

                yield->lost += yield->samples;
                yield->samples = yield->followed = 0;
        }
        capture->chunk->n_samples = capture->chunk->n_words = 0;
}

static void hand_over(struct capture *capture)
{
        struct harvest *harvest = &capture->harvest;
        bool ends_segment = !dictionary_has_room(&capture->dictionary);

        if (capture->chunk->n_samples > 0) {
                harvest->batch = pack(capture);
                if (!harvest->batch)
                        lose_chunk(capture);
                /* Without this chunk's entries, the dictionary would make no sense to a reader. */
                ends_segment |= !harvest->batch || ++capture->n_chunks == SEGMENT_MAX_CHUNKS;
        }
        if (ends_segment) {
                dictionary_empty(&capture->dictionary);
                stacks_forget(capture->stacks);
                capture->segment++;
                capture->n_chunks = 0;
        }

        harvest->lookups = stacks_take_lookups(capture->stacks, &harvest->n_lookups);
        capture->setup.on_harvest(capture->setup.context, harvest);
        harvest_clear(harvest);
}

static void note_throttling(struct capture *capture, struct stream *stream, uint64_t until_ns)
{
        struct harvest *harvest = &capture->harvest;
        struct throttling *span = stream->last_span < harvest->n_throttlings
                                          ? &harvest->throttlings[stream->last_span]
                                          : NULL;

        if (!span || span->attrs != stream->attrs || span->cpu != stream->cpu ||
            (span->to_ns + THROTTLING_MERGE_NS < stream->throttled_ns &&
             harvest->n_throttlings < MAX_THROTTLINGS)) {
                stream->last_span = harvest->n_throttlings;
                span = ARRAY_APPEND(harvest->throttlings, harvest->n_throttlings);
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

void capture_flush(struct capture *capture)
{
        rings_visit(capture->rings, note_ongoing_throttling, capture);
        hand_over(capture);
}

static uint64_t visible_address(const struct capture *capture, uint64_t address)
{
        return capture->setup.hides_kernel && address_may_be_kernel(address) ? 0 : address;
}

static void add_branches(const struct capture *capture, uint64_t *words,
                         const struct perf_branch_entry *branches, size_t n_branches)
{
        for (size_t i = 0; i < n_branches; i++, words += BRANCH_WORDS) {
                words[0] = visible_address(capture, branches[i].from);
                words[1] = visible_address(capture, branches[i].to);
                words[2] = branches[i].mispred     ? PREDICTION_WRONG
                           : branches[i].predicted ? PREDICTION_RIGHT
                                                   : PREDICTION_UNKNOWN;
        }
}

static int add_sample(struct capture *capture, const struct ring_record *record,
                      const struct stream *stream)
{
        const struct member_attr *leader = &stream->attrs->members[0];
        const struct event_request *request = stream->attrs->sampling;
        uint64_t counts[LIMIT_EVENTS * COUNT_WORDS];
        struct ring_sample details;
        struct lane lane = {
                .cpu = (uint32_t)stream->cpu,
                .event = (uint16_t)leader->event,
                .fields = (request->pc || request->callchain ? LANE_PC : 0) |
                          (request->callchain ? LANE_STACK : 0) |
                          (request->branches ? LANE_BRANCHES : 0),
        };

        int r = ring_sample_decode(&details, record, &leader->attr);
        if (r < 0)
                return r;

        struct sample sample = {
                .time_ns = MAX(record->time_ns, capture->start_ns + capture->floor_ns) -
                           capture->start_ns,
                .period = details.period,
                .n_branches = (uint16_t)MIN(details.n_branches, SAMPLE_MAX_BRANCHES),
        };
        r = stacks_intern(capture->stacks, &sample, &lane, record, &details);
        if (r < 0)
                return r;
        if (details.n_counts > 0)
                sample.n_counts = (uint16_t)followers_advance(&capture->followers, stream,
                                                              record->tid, &details, counts);

        uint64_t *words = chunk_add(capture->chunk, &sample);
        for (size_t i = 0; i < sample.n_counts * COUNT_WORDS; i += COUNT_WORDS) {
                capture->harvest.events[counts[i]].followed += counts[i + 1];
                words = mempcpy(words, counts + i, COUNT_WORDS * sizeof(*counts));
        }
        add_branches(capture, words, details.branches, sample.n_branches);
        return 0;
}

static void take_sample(struct capture *capture, const struct ring_record *record,
                        struct stream *stream)
{
        /* The overflow that is throttled still gives its sample. Another means that it is over. */
        if (stream->throttled_ns > 0 && stream->n_while_throttled++ > 0)
                note_throttling(capture, stream, record->time_ns);
        if (!chunk_has_room(capture->chunk) || !dictionary_has_room(&capture->dictionary))
                hand_over(capture);

        struct event_yield *yield = &capture->harvest.events[stream->attrs->members[0].event];
        if (add_sample(capture, record, stream) < 0)
                yield->lost++;
        else
                yield->samples++;
}

static void take_from_stream(struct capture *capture, const struct ring_record *record,
                             struct stream *stream)
{
        const struct member_attr *leader = &stream->attrs->members[0];
        struct event_yield *yield = &capture->harvest.events[leader->event];

        if (record->kind == RING_SAMPLE) {
                take_sample(capture, record, stream);
        } else if (record->kind == RING_THROTTLE) {
                yield->throttled++;
                stream->throttled_ns = stream->throttled_ns ?: record->time_ns;
                stream->n_while_throttled = 0;
        } else if (record->kind == RING_UNTHROTTLE && stream->throttled_ns > 0) {
                note_throttling(capture, stream, record->time_ns);
        } else if (record->kind == RING_DROPPED ||
                   (record->kind == RING_LOST && !(leader->attr.read_format & PERF_FORMAT_LOST))) {
                yield->lost += record->n_lost;
        }
}

static void take_from_side_band(struct capture *capture, const struct ring_record *record)
{
        if (record->kind == RING_LOST) {
                spaces_forget(&capture->spaces);
                return;
        }
        if (record->kind == RING_FORK || record->kind == RING_EXIT)
                followers_forget(&capture->followers, record->tid);
        if (record->kind == RING_FORK && capture->harvest.birth_ns == 0)
                capture->harvest.birth_ns = record->time_ns;

        const struct mapping *mapping = spaces_apply(&capture->spaces, record);
        if (!mapping || isset(capture->sighted, mapping->object->id))
                return;

        const struct space *space =
                spaces_find_thread(&capture->spaces, record->pid, record->tid)->space;
        setbit(capture->sighted, mapping->object->id);
        capture->setup.on_sighting(capture->setup.context,
                                   &(struct sighting){ mapping->object, space->pid, space->parent,
                                                       mapping->start, mapping->end });
}

static void take_record(void *capture, const struct ring_record *record, struct stream *stream)
{
        if (stream)
                take_from_stream(capture, record, stream);
        else
                take_from_side_band(capture, record);
}

void capture_drain(struct capture *capture)
{
        capture->drained_ns = rings_drain(capture->rings, take_record, capture);
}
