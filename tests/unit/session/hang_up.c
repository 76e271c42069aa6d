/* What becomes of a client's work when it goes. */
#include <event2/event.h>

#include "tests/unit/eventually.h"
#include "tests/unit/session/simulation.h"
#include "tests/unit/store/endless.h"

static void a_hang_up_ends_the_queries_of_that_client_alone(void **state)
{
        static const struct listener deaf = { 0 };
        SIMULATION(simulation, fake_no_pmu);
        struct endless queries[2];
        struct client *clients[2];

        for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
                assert_int_equal(client_new(&clients[i], simulation.manager,
                                            &(struct peer){ .uid = geteuid() }, &deaf, NULL,
                                            &simulation.error),
                                 0);
                assert_int_equal(
                        endless_query(&queries[i], simulation.store, client_viewer(clients[i])), 0);
                assert_eventually(queries[i].begun);
        }

        for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
                assert_false(queries[i].failed);
                client_hang_up(clients[i]);
                assert_eventually(event_base_loop(simulation.loop, EVLOOP_NONBLOCK) >= 0 &&
                                  queries[i].failed);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(a_hang_up_ends_the_queries_of_that_client_alone),
        };

        return cmocka_run_group_tests(tests, simulations_begin, simulations_end);
}
