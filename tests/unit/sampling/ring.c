#include "daemon/sampling/ring/ring.h"
#include "daemon/sampling/ring/record.h"
#include "tests/unit/unit.h"

#define HEADER(type, misc, n_words) ((uint64_t)(n_words)*8 << 48 | (uint64_t)(misc) << 32 | (type))
#define IDS(pid, tid) ((uint64_t)(tid) << 32 | (pid))
#define TRAILER(time) IDS(10, 11), time, 77

enum {
        RING_WORDS = 64
};

/* Plays the kernel. */
struct writer {
        struct perf_event_mmap_page control;
        uint64_t words[RING_WORDS];
        struct ring ring;
        uint64_t scratch[RING_MAX_RECORD_WORDS];
};

static void writer_start(struct writer *writer, uint64_t position)
{
        writer->control.data_head = writer->control.data_tail = position;
        writer->ring = (struct ring){ &writer->control, writer->words, sizeof(writer->words),
                                      position, position };
}

#define WRITE(writer, ...)                                                                         \
        writer_add(writer, (uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static void writer_add(struct writer *writer, const uint64_t *words, size_t n_words)
{
        for (size_t i = 0; i < n_words; i++, writer->control.data_head += 8)
                writer->words[writer->control.data_head / 8 % RING_WORDS] = words[i];
        ring_refresh(&writer->ring);
}

static struct ring_record read_record(struct writer *writer, uint64_t expected_ns)
{
        struct ring_record record;
        uint64_t time_ns;

        assert_true(ring_peek(&writer->ring, &time_ns));
        assert_int_equal(time_ns, expected_ns);
        ring_record_decode(&record, ring_take(&writer->ring, writer->scratch));
        return record;
}

static uint64_t text_word(const char *text)
{
        uint64_t word = 0;

        memcpy(&word, text, strnlen(text, sizeof(word)));
        return word;
}

static struct perf_event_attr attr_for(struct event_request request)
{
        struct perf_event_attr attr = { 0 };

        ring_attr_for_samples(&attr, &request);
        return attr;
}

static void test_records_read_the_same_at_every_wrap_offset(void **state)
{
        struct perf_event_attr attr =
                attr_for((struct event_request){ .frequency_hz = 99, .callchain = true });
        struct writer writer;

        /* The positions pass 2^64 on the way, too. */
        for (uint64_t start = -(uint64_t)RING_WORDS * 8; start != RING_WORDS * 8; start += 8) {
                struct ring_sample sample;
                uint64_t time_ns;

                writer_start(&writer, start);
                WRITE(&writer, HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 10), 77, 0x1000,
                      IDS(10, 11), 500, 1234, 3, PERF_CONTEXT_USER, 0x1000, 0x2000);
                WRITE(&writer, HEADER(9999, 0, 5), 0, TRAILER(501));
                WRITE(&writer, HEADER(PERF_RECORD_MMAP2, 0, 13), IDS(10, 11), 0x4000, 0x1000,
                      0x3000, IDS(8, 1), 42, 7, 0, text_word("/bin/ls"), TRAILER(502));

                struct ring_record record = read_record(&writer, 500);
                assert_int_equal(record.kind, RING_SAMPLE);
                assert_true(record.event_id == 77 && record.pid == 10 && record.tid == 11);
                assert_int_equal(ring_sample_decode(&sample, &record, &attr), 0);
                assert_true(sample.period == 1234 && sample.n_chain == 3);
                assert_int_equal(sample.chain[2], 0x2000);

                assert_int_equal(read_record(&writer, 501).kind, RING_OTHER);

                record = read_record(&writer, 502);
                assert_int_equal(record.kind, RING_MAPPING);
                assert_string_equal(record.mapping.path, "/bin/ls");
                assert_true(record.mapping.start == 0x4000 && record.mapping.file_offset == 0x3000);
                assert_int_equal(record.mapping.identity.inode, 42);

                assert_false(ring_peek(&writer.ring, &time_ns));
                ring_release(&writer.ring);
                assert_int_equal(writer.control.data_tail, writer.control.data_head);
        }
}

static void test_a_record_of_impossible_size_empties_the_ring(void **state)
{
        const uint64_t headers[] = { HEADER(PERF_RECORD_SAMPLE, 0, 0),
                                     HEADER(PERF_RECORD_SAMPLE, 0, 4), UINT64_C(12) << 48 };
        struct writer writer;
        uint64_t time_ns;

        for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
                writer_start(&writer, 0);
                WRITE(&writer, headers[i], 0, 0);
                assert_false(ring_peek(&writer.ring, &time_ns));
                assert_int_equal(ring_refresh(&writer.ring), 0);
        }
}

static void test_a_name_without_its_end_is_no_name(void **state)
{
        struct writer writer;

        writer_start(&writer, 0);
        WRITE(&writer, HEADER(PERF_RECORD_COMM, 0, 6), IDS(10, 12), text_word("12345678"),
              TRAILER(1));
        assert_int_equal(read_record(&writer, 1).kind, RING_OTHER);
}

static void test_a_sample_gives_its_counts_and_branches(void **state)
{
        struct perf_event_attr attr = attr_for(
                (struct event_request){ .period = 50, .timebase = true, .branches = true });
        struct ring_sample sample;
        struct writer writer;

        attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
                           PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
        writer_start(&writer, 0);
        WRITE(&writer, HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 16), 77, 0x1000,
              IDS(10, 11), 9, 2, 1, 1, 100, 0, 200, 0, 1, 0xa0, 0xb0, 1);

        struct ring_record record = read_record(&writer, 9);
        assert_int_equal(ring_sample_decode(&sample, &record, &attr), 0);
        assert_true(sample.period == 50 && sample.n_counts == 2 && sample.n_branches == 1);
        assert_int_equal(sample.counts[sample.counts_stride], 200);
        assert_true(sample.branches[0].to == 0xb0 && sample.branches[0].mispred);

        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        assert_int_equal(ring_sample_decode(&sample, &record, &attr), -EBADMSG);
}

static void test_context_markers_are_not_frames(void **state)
{
        const uint64_t chain[] = { PERF_CONTEXT_KERNEL, 0xf1, 0xf2, PERF_CONTEXT_USER, 0xa1, 0xa2 };
        const struct ring_record record = { .sample = { .context = CONTEXT_KERNEL, .pc = 0xf1 } };
        struct ring_frame frames[8];

        assert_int_equal(ring_sample_frames(frames, 8, &record,
                                            &(struct ring_sample){ .chain = chain, .n_chain = 6 }),
                         4);
        assert_true(frames[0].address == 0xf1 && !frames[0].is_return);
        assert_true(frames[1].address == 0xf2 && frames[1].is_return);
        assert_true(frames[1].context == CONTEXT_KERNEL && frames[2].context == CONTEXT_USER);
        assert_true(frames[2].address == 0xa1 && !frames[2].is_return && frames[3].is_return);

        /* A user's chain has no kernel part, and its first frame is not the PC. */
        assert_int_equal(
                ring_sample_frames(frames, 8, &record,
                                   &(struct ring_sample){ .chain = chain + 3, .n_chain = 3 }),
                3);
        assert_int_equal(frames[1].address, 0xa1);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_records_read_the_same_at_every_wrap_offset),
                cmocka_unit_test(test_a_record_of_impossible_size_empties_the_ring),
                cmocka_unit_test(test_a_name_without_its_end_is_no_name),
                cmocka_unit_test(test_a_sample_gives_its_counts_and_branches),
                cmocka_unit_test(test_context_markers_are_not_frames),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
