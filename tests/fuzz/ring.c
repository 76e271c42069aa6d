/* Any bytes as a ring's contents, from any offset: decoded, and applied to address spaces. */
#include "daemon/sampling/ring/ring.h"

#include <assert.h>

#include "daemon/sampling/symbols/spaces.h"

enum {
        RING_BYTES = 4096
};

static void check_sample(const struct ring_record *record, uint8_t options)
{
        struct perf_event_attr attr = { .read_format = options >> 3 };
        struct event_request request = {
                .frequency_hz = 1,
                .callchain = options & 1,
                .branches = options & 2,
                .timebase = options & 4,
        };
        const uint64_t *end = record->sample.rest + record->sample.n_rest;
        struct ring_frame frames[16];
        struct ring_sample sample;

        ring_attr_for_samples(&attr, &request);
        if (ring_sample_decode(&sample, record, &attr) < 0)
                return;

        assert(sample.n_counts == 0 ||
               sample.counts + (sample.n_counts - 1) * sample.counts_stride < end);
        assert(sample.n_branches == 0 || (uint64_t *)(sample.branches + sample.n_branches) <= end);
        assert(ring_sample_frames(frames, ARRAY_SIZE(frames), record, &sample) <=
               ARRAY_SIZE(frames));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        static uint64_t words[RING_BYTES / 8], scratch[RING_MAX_RECORD_WORDS];
        struct perf_event_mmap_page control;
        struct ring_record record;
        struct spaces spaces;
        uint64_t time_ns;

        if (size < 2 || size - 2 > RING_BYTES)
                return 0;

        struct ring ring = { &control, words, RING_BYTES, .tail = RING_BYTES - data[0] * 8 };
        for (size_t i = 2; i < size; i++)
                ((uint8_t *)words)[(ring.tail + i - 2) % RING_BYTES] = data[i];
        control.data_head = ring.tail + (size - 2) / 8 * 8;

        spaces_init(&spaces);
        for (ring_refresh(&ring); ring_peek(&ring, &time_ns);) {
                ring_record_decode(&record, ring_take(&ring, scratch));
                assert(record.kind == RING_OTHER || record.kind == RING_LOST ||
                       record.time_ns == time_ns);
                if (record.kind == RING_SAMPLE)
                        check_sample(&record, data[1]);
                spaces_apply(&spaces, &record);
        }
        spaces_clear(&spaces);
        return 0;
}
