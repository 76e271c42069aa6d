/* On the real kernel, whose requests are changed to make it act as other versions do. */
#include "daemon/sampling/ring/build_ids.h"

#include "daemon/priv/priv.h"
#include "daemon/sampling/ring/record.h"
#include "tests/unit/unit.h"

static struct kernel *real;

static int open_marking_all(struct kernel *kernel, const struct perf_event_attr *attr,
                            struct place place, int group_fd)
{
        struct perf_event_attr marked = *attr;

        marked.build_id = 1;
        return real->event_open(real, &marked, place, group_fd);
}

static int open_before_build_ids(struct kernel *kernel, const struct perf_event_attr *attr,
                                 struct place place, int group_fd)
{
        return attr->build_id ? -EINVAL : real->event_open(real, attr, place, group_fd);
}

static void only_a_kernel_that_keeps_them_to_the_asker_is_asked(void **state)
{
        CLEANUP(priv_free) struct priv *priv = NULL;
        struct error err;

        assert_int_equal(priv_new(&priv, &err), 0);
        assert_int_equal(kernel_new(&real, priv), 0);
        struct kernel careless = *real, old = *real;

        careless.event_open = open_marking_all;
        old.event_open = open_before_build_ids;
        assert_false(kernel_gives_build_ids(&careless));
        assert_false(kernel_gives_build_ids(&old));

        bool gives = kernel_gives_build_ids(real);
        free(real);
        if (!gives) {
                print_message("This kernel marks others' records, or refuses to be tried.\n");
                priv_free(steal(priv));
                skip();
        }
}

static void a_mark_that_another_program_caused_is_ignored(void **state)
{
        static uint64_t scratch[RING_MAX_RECORD_WORDS];
        const struct {
                struct perf_event_header header;
                uint64_t ids, start, size, offset, device, inode, generation, flags;
                char path[8];
                uint64_t trailer[RING_TRAILER_WORDS];
        } marked = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof(marked) },
                     .device = 8,
                     .inode = 81,
                     .path = "/bin/sh" };
        struct ring_record record;

        ring_record_decode(&record, record_without_build_id(&marked.header, scratch));
        assert_int_equal(record.kind, RING_MAPPING);
        assert_int_equal(record.mapping.identity.inode, 81);
        assert_int_equal(record.mapping.identity.build_id_size, 0);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(only_a_kernel_that_keeps_them_to_the_asker_is_asked),
                cmocka_unit_test(a_mark_that_another_program_caused_is_ignored),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
