/* A thread's counters on hardware that the tests lack, simulated by pipes that hold the records. */
#include "client/lib/self/counters.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "client/lib/message.h"
#include "client/lib/self/options.h"
#include "proto/buffer.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS

#define COUNTER(event, group) "{\"event\":" #event ",\"group\":" #group "}"
#define ANSWER(events, counters) "{\"events\":[" events "],\"counters\":[" counters "]}"
#define HYBRID ANSWER("{}", COUNTER(0, 0) "," COUNTER(0, 1))

struct rig {
        struct counters counters;
        int writers[2];
        size_t n_writers;
};

static int rig_init(struct rig *rig, const char *answer, size_t n_counters)
{
        CLEANUP(buffer_clear) struct buffer line = { 0 };
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        int beacon = memfd_create("beacon", MFD_CLOEXEC);
        int ends[2];

        buffer_add_format(&line, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":%s}", answer);
        assert_int_equal(message_new(&reply, line.data, line.size), 0);

        struct descriptors *sent = &reply->descriptors;
        for (rig->n_writers = 0; rig->n_writers < n_counters; rig->n_writers++) {
                assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
                *ARRAY_APPEND(sent->fds, sent->n_fds) = ends[0];
                rig->writers[rig->n_writers] = ends[1];
        }
        assert_int_equal(write(beacon, &(uint32_t){ 1 }, 4), 4);
        *ARRAY_APPEND(sent->fds, sent->n_fds) = beacon;
        return counters_init(&rig->counters, reply, NULL);
}

static void rig_clear(struct rig *rig)
{
        counters_clear(&rig->counters, false);
        while (rig->n_writers > 0)
                close(rig->writers[--rig->n_writers]);
}

static void rig_count(const struct rig *rig, size_t counter, uint64_t raw, uint64_t running_ns,
                      uint64_t enabled_ns)
{
        uint64_t record[] = { 1, enabled_ns, running_ns, raw };

        assert_int_equal(write(rig->writers[counter], record, sizeof(record)), sizeof(record));
}

static struct pmud_count rig_read(const struct rig *rig)
{
        struct pmud_count zero = { 0 }, total;

        counters_read(&rig->counters, true, &total);
        return count_between(&zero, &total, &rig->counters.events[0].sharing);
}

/* A file stands for the counter's page. */
static bool counter_is_read_by_page(const char *result)
{
        struct perf_event_mmap_page page = { .cap_user_rdpmc = 1 };
        CLEANUP(buffer_clear) struct buffer line = { 0 };
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        struct counters counters;

        buffer_add_format(&line, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":%s}", result);
        assert_int_equal(message_new(&reply, line.data, line.size), 0);
        for (int i = 0; i < 2; i++) {
                int fd = memfd_create("page", MFD_CLOEXEC);

                assert_int_equal(write(fd, &page, sizeof(page)), sizeof(page));
                *ARRAY_APPEND(reply->descriptors.fds, reply->descriptors.n_fds) = fd;
        }
        assert_int_equal(counters_init(&counters, reply, NULL), 0);

        bool by_page = counters.all->page;
        counters_clear(&counters, false);
        return by_page;
}

static void test_a_register_of_fractions_is_never_read_as_a_count(void **state)
{
#define CORE(flag) ANSWER("{}", "{\"kind\":\"core\",\"needs_read\":" #flag "}")
        assert_int_equal(counter_is_read_by_page(CORE(false)), CPU_READS_COUNTERS);
        assert_false(counter_is_read_by_page(CORE(true)));
}

static void test_the_counts_of_two_types_of_core_are_added_and_not_extrapolated(void **state)
{
        struct rig rig;

        assert_int_equal(rig_init(&rig, HYBRID, 2), 0);
        rig_count(&rig, 0, 3000, 3 * MS, 10 * MS);
        rig_count(&rig, 1, 500, 7 * MS, 10 * MS + 900);

        struct pmud_count count = rig_read(&rig);
        assert_int_equal(count.quality, PMUD_QUALITY_EXACT);
        assert_int_equal(pmud_count_estimate(&count), 3500);
        rig_clear(&rig);
}

static void test_time_on_neither_type_of_core_is_extrapolated(void **state)
{
        struct rig rig;

        assert_int_equal(rig_init(&rig, HYBRID, 2), 0);
        rig_count(&rig, 0, 3000, 3 * MS, 10 * MS);
        rig_count(&rig, 1, 500, 2 * MS, 10 * MS);

        struct pmud_count count = rig_read(&rig);
        assert_int_equal(count.quality, PMUD_QUALITY_SCALED);
        assert_int_equal(count.raw, 3500);
        assert_int_equal(pmud_count_estimate(&count), 7000);
        rig_clear(&rig);
}

static void test_an_event_that_one_type_of_core_lacks_is_partial(void **state)
{
        struct rig rig;

        assert_int_equal(rig_init(&rig, ANSWER("{\"quality\":\"partial\"}", COUNTER(0, 0)), 1), 0);
        rig_count(&rig, 0, 3000, 3 * MS, 10 * MS);

        struct pmud_count count = rig_read(&rig);
        assert_int_equal(count.quality, PMUD_QUALITY_PARTIAL);
        assert_int_equal(pmud_count_estimate(&count), 3000);
        rig_clear(&rig);
}

static void test_an_event_that_never_ran_or_reads_nothing_is_not_counted(void **state)
{
        struct rig rig;

        assert_int_equal(rig_init(&rig, ANSWER("{}", COUNTER(0, 0)), 1), 0);
        rig_count(&rig, 0, 0, 0, 1);
        assert_int_equal(rig_read(&rig).quality, PMUD_QUALITY_NOT_COUNTED);

        /* As a pinned event does that has lost its counter. */
        close(rig.writers[--rig.n_writers]);
        assert_int_equal(rig_read(&rig).quality, PMUD_QUALITY_NOT_COUNTED);
        rig_clear(&rig);
}

static void test_old_times_from_a_page_leave_a_count_exact(void **state)
{
        struct pmud_count by_syscall = { .raw = 10, .enabled_ns = 900, .running_ns = 900 };
        struct pmud_count by_page = { .raw = 25, .enabled_ns = 700, .running_ns = 700 };
        struct sharing sharing = { .quality = PMUD_QUALITY_SCALED };

        struct pmud_count count = count_between(&by_syscall, &by_page, &sharing);
        assert_int_equal(count.quality, PMUD_QUALITY_EXACT);
        assert_int_equal(count.raw, 15);
        assert_int_equal(count.enabled_ns, 0);
}

static void test_a_reply_that_makes_no_sense_is_refused(void **state)
{
        static const char *const replies[] = {
                "7",
                HYBRID,
                ANSWER("{}", COUNTER(1, 0)),
                ANSWER("{}", COUNTER(0, 1)),
                ANSWER("{}", "{\"turn\":2}"),
        };

        for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
                struct rig rig;

                assert_int_equal(rig_init(&rig, replies[i], 1), -EPROTO);
                rig_clear(&rig);
        }
}

static void test_options_may_come_from_an_older_or_a_newer_header(void **state)
{
        size_t given[] = { 2 * sizeof(size_t), 11, 22, 0 }, known[3];

        assert_int_equal(options_copy(known, sizeof(known), given, NULL), 0);
        assert_true(known[1] == 11 && known[2] == 0);

        given[0] = sizeof(given);
        assert_int_equal(options_copy(known, sizeof(known), given, NULL), 0);
        assert_int_equal(known[2], 22);

        given[3] = 1;
        assert_int_equal(options_copy(known, sizeof(known), given, NULL), -EOPNOTSUPP);
        given[0] = 0;
        assert_int_equal(options_copy(known, sizeof(known), given, NULL), -EINVAL);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_register_of_fractions_is_never_read_as_a_count),
                cmocka_unit_test(
                        test_the_counts_of_two_types_of_core_are_added_and_not_extrapolated),
                cmocka_unit_test(test_time_on_neither_type_of_core_is_extrapolated),
                cmocka_unit_test(test_an_event_that_one_type_of_core_lacks_is_partial),
                cmocka_unit_test(test_an_event_that_never_ran_or_reads_nothing_is_not_counted),
                cmocka_unit_test(test_old_times_from_a_page_leave_a_count_exact),
                cmocka_unit_test(test_a_reply_that_makes_no_sense_is_refused),
                cmocka_unit_test(test_options_may_come_from_an_older_or_a_newer_header),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
