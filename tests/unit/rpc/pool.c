#include "tests/unit/unit.h"

#include <event2/event.h>

#include "daemon/rpc/pool.h"

#define MIB ((size_t)1 << 20)

struct guest {
        struct pool_member member;
        struct pool *pool;
        bool is_greedy;
        unsigned n_turns;
        bool is_evicted;
};

struct rig {
        struct event_base *loop;
        struct pool *pool;
        struct guest guests[40];
};

static void on_turn(struct pool_member *member)
{
        struct guest *guest = CONTAINER_OF(member, struct guest, member);

        guest->n_turns++;
        if (guest->is_greedy)
                pool_wake(guest->pool, member);
}

static void on_evict(struct pool_member *member)
{
        CONTAINER_OF(member, struct guest, member)->is_evicted = true;
}

static struct rig *rig_new(void)
{
        static const struct pool_hooks hooks = { .take_turn = on_turn, .evict = on_evict };
        struct rig *rig = calloc(1, sizeof(*rig));

        assert_non_null(rig);
        rig->loop = event_base_new();
        assert_int_equal(pool_new(&rig->pool, rig->loop, &hooks), 0);
        for (size_t i = 0; i < ARRAY_SIZE(rig->guests); i++)
                rig->guests[i].pool = rig->pool;
        return rig;
}

static void rig_free(struct rig *rig)
{
        for (size_t i = 0; i < ARRAY_SIZE(rig->guests); i++)
                pool_leave(rig->pool, &rig->guests[i].member);
        pool_free(rig->pool);
        event_base_free(rig->loop);
        free(rig);
}
DEFINE_CLEANUP(struct rig, rig_free)

static void test_a_member_with_endless_work_keeps_nobody_from_the_loop(void **state)
{
        CLEANUP(rig_free) struct rig *rig = rig_new();

        rig->guests[0].is_greedy = true;
        pool_wake(rig->pool, &rig->guests[0].member);
        pool_wake(rig->pool, &rig->guests[1].member);
        pool_wake(rig->pool, &rig->guests[1].member);
        while (rig->guests[0].n_turns < 2)
                assert_int_equal(event_base_loop(rig->loop, EVLOOP_ONCE), 0);

        assert_int_equal(rig->guests[1].n_turns, 1);
}

static void test_the_uid_that_holds_most_loses_its_oldest_members(void **state)
{
        CLEANUP(rig_free) struct rig *rig = rig_new();

        for (size_t i = 0; i < ARRAY_SIZE(rig->guests); i++) {
                rig->guests[i].member.uid = i == 0 ? 1000 : 1001;
                pool_charge(rig->pool, &rig->guests[i].member, i == 0 ? 4 * MIB : MIB);
        }

        assert_true(pool_is_tight(rig->pool));
        for (size_t i = 0; i < ARRAY_SIZE(rig->guests); i++)
                assert_int_equal(rig->guests[i].is_evicted, i >= 1 && i < 20);
}

static void test_one_huge_answer_gets_through(void **state)
{
        CLEANUP(rig_free) struct rig *rig = rig_new();

        pool_charge(rig->pool, &rig->guests[0].member, 60 * MIB);
        assert_false(rig->guests[0].is_evicted);

        pool_charge(rig->pool, &rig->guests[0].member, 0);
        assert_false(pool_is_tight(rig->pool));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_member_with_endless_work_keeps_nobody_from_the_loop),
                cmocka_unit_test(test_the_uid_that_holds_most_loses_its_oldest_members),
                cmocka_unit_test(test_one_huge_answer_gets_through),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
