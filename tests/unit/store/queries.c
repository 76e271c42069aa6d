/* No query holds up another, and none goes on for a caller who has gone. */
#include <event2/event.h>

#include "tests/unit/store/endless.h"
#include "tests/unit/store/rig.h"

static void endless_submit(struct rig *rig, struct endless *endless, uid_t uid)
{
        struct viewer viewer = { uid, .caller = endless };

        assert_int_equal(endless_query(endless, rig->store, viewer), 0);
}

static void endless_cancel(struct rig *rig, struct endless *endless)
{
        store_cancel(rig->store, endless);
        assert_eventually(event_base_loop(rig->loop, EVLOOP_NONBLOCK) >= 0 && endless->failed);
}

static void long_queries_overlap_and_leave_room_for_others(void **state)
{
        struct rig *rig = *state;
        uint64_t session = rig_add_finished(rig, 10, 100);
        struct endless own[WORKER_MAX_THREADS], another;
        struct endless *last = &own[WORKER_MAX_THREADS - 1];

        for (size_t i = 0; i < WORKER_MAX_THREADS; i++)
                endless_submit(rig, &own[i], RIG_UID);
        for (size_t i = 0; i < WORKER_MAX_THREADS - 1; i++)
                assert_eventually(own[i].begun);
        endless_submit(rig, &another, RIG_UID + 1);
        assert_eventually(another.begun);

        assert_int_equal(rig_load(rig, session), ERROR_NONE);
        assert_int_equal(rig_list(rig, EVERYONE, (struct list_query){ .limit = 1 }), ERROR_NONE);
        assert_int_equal(rig_series(rig, session, (struct series_query){ 0 }), ERROR_NONE);

        endless_cancel(rig, &another);
        assert_false(last->begun);
        endless_cancel(rig, &own[0]);
        assert_eventually(last->begun);
        for (size_t i = 1; i < WORKER_MAX_THREADS; i++) {
                assert_false(own[i].failed);
                endless_cancel(rig, &own[i]);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(long_queries_overlap_and_leave_room_for_others),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
