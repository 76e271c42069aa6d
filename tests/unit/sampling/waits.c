/* Simulated threads whose true shares of the waiting are known, with only some stacks taken. */
#include "daemon/sampling/capture/waits.h"

#include <math.h>

#include "daemon/sampling/capture/thread_list.h"
#include "tests/unit/unit.h"

enum {
        N_WAITS = 400000,
        N_SEEDS = 10,
        TID = 7,
};

enum caller {
        NO_CALLER,
        QUICK,
        SLOW,
        N_CALLERS
};

struct program {
        uint64_t quick_ns;
        uint64_t slow_ns;
        /* One wait in so many is slow, and one in so many has a stack. */
        uint64_t slow_every;
        uint64_t stack_every;
        /* By how much its stack lengthens a wait. */
        uint64_t stack_ns;
        /* And by how much more, if it is the one in 16 that wakes pmud. */
        uint64_t wake_ns;
};

int __wrap_thread_list_read(struct thread_list *list, struct rings *rings,
                            const struct event_request *request);
int __wrap_thread_list_read(struct thread_list *list, struct rings *rings,
                            const struct event_request *request)
{
        return 0;
}

static void add_up(void *context, struct sample *sample, struct sample_origin *origin,
                   const struct ring_frame *frames, size_t n_frames)
{
        ((uint64_t *)context)[n_frames > 0 ? frames[0].address : NO_CALLER] += sample->period;
}

/* How far the slow caller's estimated share is from its true one. */
static double share_error(struct program program, uint64_t seed)
{
        uint64_t found[N_CALLERS] = { 0 }, waited[N_CALLERS] = { 0 }, n_stacks = 0;
        struct waits *waits = waits_new(NULL, NULL, 0, add_up, found);
        struct ring_record record = { RING_SWITCH_IN, .pid = TID, .tid = TID };
        static struct stack stack = { .n_frames = 1 };
        const struct stream stream = { 0 };

        waits_take_record(waits, &record, &stream);
        for (size_t i = 0; i < N_WAITS; i++) {
                enum caller caller = random_below(&seed, program.slow_every) == 0 ? SLOW : QUICK;
                uint64_t wait_ns = caller == SLOW ? program.slow_ns : program.quick_ns;

                record.time_ns += 1000;
                if (random_below(&seed, program.stack_every) == 0) {
                        stack.frames[0].address = caller;
                        record.sample.woke_reader = ++n_stacks % 16 == 0;
                        waits_take_stack(waits, &record, 0, &stack, STACK_END_WHOLE);
                        wait_ns += program.stack_ns + record.sample.woke_reader * program.wake_ns;
                }
                record.kind = RING_BLOCKING;
                waits_take_record(waits, &record, &stream);
                record.kind = RING_SWITCH_IN;
                record.time_ns += wait_ns;
                waits_take_record(waits, &record, &stream);
                waited[caller] += wait_ns;
        }
        waits_flush(waits, record.time_ns, true);
        waits_free(waits);

        uint64_t all_ns = waited[QUICK] + waited[SLOW];
        assert_int_equal(found[NO_CALLER] + found[QUICK] + found[SLOW], all_ns);
        return ((double)found[SLOW] - (double)waited[SLOW]) / (double)all_ns;
}

static void assert_fair(struct program program, double max_bias, double max_error)
{
        double bias = 0, worst = 0;

        for (uint64_t seed = 1; seed <= N_SEEDS; seed++) {
                double error = share_error(program, seed);

                bias += error / N_SEEDS;
                worst = MAX(worst, fabs(error));
        }
        if (fabs(bias) > max_bias || worst > max_error)
                fail_msg("the bias is %.4f, and the worst error %.4f", bias, worst);
}

static void test_waits_of_like_length_share_in_proportion(void **state)
{
        assert_fair((struct program){ 20000, 30000, 8, 200 }, 0.01, 0.03);
}

static void test_longer_waits_get_their_whole_share(void **state)
{
        assert_fair((struct program){ 5000, 45000, 8, 200 }, 0.015, 0.04);
        assert_fair((struct program){ 5000, 500000, 100, 200 }, 0.001, 0.001);
        assert_fair((struct program){ 1100000, 90000000, 100, 200 }, 0.001, 0.001);
}

static void test_a_stack_that_lengthens_its_wait_shifts_little(void **state)
{
        for (uint64_t quick_ns = 7000; quick_ns < 70000; quick_ns += quick_ns / 2)
                assert_fair((struct program){ quick_ns, 3 * quick_ns, 8, 200, 1000 }, 0.03, 0.05);
}

static void test_a_wait_that_pmud_made_long_stands_for_no_other(void **state)
{
        assert_fair((struct program){ 5000, 2000000, 100, 200, .wake_ns = 2000000 }, 0.001, 0.001);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_waits_of_like_length_share_in_proportion),
                cmocka_unit_test(test_longer_waits_get_their_whole_share),
                cmocka_unit_test(test_a_stack_that_lengthens_its_wait_shifts_little),
                cmocka_unit_test(test_a_wait_that_pmud_made_long_stands_for_no_other),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
