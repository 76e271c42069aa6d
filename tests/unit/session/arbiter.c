#include "daemon/session/arbiter.h"
#include "tests/unit/unit.h"

enum {
        N_CPUS = 3,
        N_COUNTERS = 6,
        N_PROCESSES = 5,
        N_PLAYERS = 12
};

/* Process 1 has children 2 and 3, 2 has the child 4, and 5 is a stranger. */
static const pid_t parents[N_PROCESSES + 1] = { 0, 0, 1, 1, 2, 0 };

struct player {
        struct reservation reservation;
        struct demand demand;
        struct counter_need needs[2 * N_COUNTERS];
        struct cpuset cpus;
        pid_t lineage[N_PROCESSES];
        unsigned arrival;
};

/* On the CPUs of the mask, or with a pid on that process. */
static struct reservation *player_set(struct player *player, enum claim claim, unsigned n_events,
                                      unsigned cpu_mask, pid_t pid)
{
        *player = (struct player){ .cpus.words[0] = pid ? (1U << N_CPUS) - 1 : cpu_mask };
        player->demand = (struct demand){ .cpus = player->cpus,
                                          .needs = player->needs,
                                          .n_needs = n_events,
                                          .whole = n_events > N_COUNTERS };
        for (unsigned i = 0; i < n_events; i++)
                player->needs[i] = (struct counter_need){ .n_choices = N_COUNTERS, .width = 1 };
        player->reservation = (struct reservation){ .claim = claim,
                                                    .cpus = pid ? NULL : &player->cpus,
                                                    .lineage = player->lineage,
                                                    .demands = &player->demand,
                                                    .n_demands = n_events > 0 };
        for (; pid; pid = parents[pid])
                player->lineage[player->reservation.n_lineage++] = pid;
        return &player->reservation;
}

static void settle(struct arbiter *arbiter)
{
        for (unsigned n_steps = 0; arbiter_step(arbiter); n_steps++)
                assert_true(n_steps < 4 * N_PLAYERS);
}

static enum reservation_state enter(struct arbiter *arbiter, struct reservation *reservation)
{
        bool promised = arbiter_has_room(arbiter, reservation);

        arbiter_enter(arbiter, reservation, RESERVATION_WAITING);
        settle(arbiter);
        assert_int_equal(promised, reservation->state == RESERVATION_HOLDING);
        return reservation->state;
}

static void leave(struct arbiter *arbiter, struct reservation *reservation)
{
        arbiter_leave(arbiter, reservation);
        settle(arbiter);
}

#define SCENE                                                                                      \
        struct arbiter arbiter = TAILQ_HEAD_INITIALIZER(arbiter);                                  \
        struct player p[N_PLAYERS] = { 0 }

static void sessions_share_a_pmu_while_their_events_fit(void **state)
{
        SCENE;

        assert_int_equal(enter(&arbiter, player_set(&p[0], CLAIM_SHARED, 4, 1, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[1], CLAIM_SHARED, 4, 2, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[2], CLAIM_SHARED, 2, 3, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[3], CLAIM_SHARED, 0, 3, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[4], CLAIM_SHARED, 1, 1, 0)),
                         RESERVATION_WAITING);

        assert_true(arbiter_is_blocked_by(&arbiter, &p[4].reservation, &p[0].reservation));
        assert_false(arbiter_is_blocked_by(&arbiter, &p[4].reservation, &p[1].reservation));
        assert_false(arbiter_is_blocked_by(&arbiter, &p[4].reservation, &p[3].reservation));
}

static void a_fixed_counter_takes_one_event_off_the_others(void **state)
{
        SCENE;

        player_set(&p[0], CLAIM_SHARED, 4, 1, 0);
        player_set(&p[1], CLAIM_SHARED, 3, 1, 0);
        player_set(&p[2], CLAIM_SHARED, 1, 1, 0);
        p[0].needs[0].fixed_counter = p[2].needs[0].fixed_counter = FIXED_CYCLES;

        assert_int_equal(enter(&arbiter, &p[0].reservation), RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, &p[1].reservation), RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, &p[2].reservation), RESERVATION_WAITING);
}

static void processes_compete_only_with_their_kin(void **state)
{
        SCENE;

        assert_int_equal(enter(&arbiter, player_set(&p[0], CLAIM_SHARED, 5, 0, 2)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[1], CLAIM_SHARED, 5, 0, 3)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[2], CLAIM_SHARED, 9, 0, 5)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[3], CLAIM_SHARED, 1, 0, 1)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[4], CLAIM_SHARED, 1, 0, 4)),
                         RESERVATION_WAITING);
}

static void small_sessions_cannot_starve_a_large_one(void **state)
{
        SCENE;

        assert_int_equal(enter(&arbiter, player_set(&p[0], CLAIM_SHARED, 3, 1, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[1], CLAIM_SHARED, 4, 1, 0)),
                         RESERVATION_WAITING);
        assert_int_equal(enter(&arbiter, player_set(&p[2], CLAIM_SHARED, 2, 1, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[3], CLAIM_SHARED, 1, 1, 0)),
                         RESERVATION_WAITING);
        assert_true(arbiter_is_blocked_by(&arbiter, &p[3].reservation, &p[1].reservation));

        leave(&arbiter, &p[0].reservation);
        assert_int_equal(p[1].reservation.state, RESERVATION_HOLDING);
}

static void a_background_session_pauses_around_an_exclusive_one(void **state)
{
        SCENE;

        assert_int_equal(enter(&arbiter, player_set(&p[0], CLAIM_BACKGROUND, 0, 3, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(enter(&arbiter, player_set(&p[1], CLAIM_EXCLUSIVE, 0, 1, 0)),
                         RESERVATION_HOLDING);
        assert_int_equal(p[0].reservation.state, RESERVATION_PAUSED);

        leave(&arbiter, &p[1].reservation);
        assert_int_equal(p[0].reservation.state, RESERVATION_HOLDING);
}

/* The model: it tries every process on every CPU, and counts the counters that would be on. */

static bool is_on(const struct player *player, int cpu, pid_t running)
{
        if (player->reservation.cpus)
                return cpuset_has(&player->cpus, cpu);
        for (; running; running = parents[running])
                if (running == player->lineage[0])
                        return true;
        return false;
}

static bool counters_suffice(const struct player *p, unsigned members, int cpu, pid_t running)
{
        unsigned n_sets = 0, n_events = 0;

        for (unsigned i = 0; i < N_PLAYERS; i++) {
                bool counts = (members >> i & 1) && p[i].reservation.n_demands &&
                              is_on(&p[i], cpu, running);

                for (unsigned k = 0; counts && k < i; k++)
                        counts = !(members >> k & 1) || p[i].reservation.share_key == 0 ||
                                 p[i].reservation.share_key != p[k].reservation.share_key;
                n_sets += counts;
                n_events += counts ? p[i].demand.n_needs : 0;
        }
        return n_sets <= 1 || n_events <= N_COUNTERS;
}

static bool can_run_together(const struct player *p, unsigned members)
{
        for (unsigned i = 0; i < N_PLAYERS; i++)
                for (unsigned k = 0; (members >> i & 1) && k < N_PLAYERS; k++)
                        if (k != i && (members >> k & 1) &&
                            p[i].reservation.claim == CLAIM_EXCLUSIVE &&
                            cpuset_overlaps(&p[i].cpus, &p[k].cpus))
                                return false;

        for (int cpu = 0; cpu < N_CPUS; cpu++)
                for (pid_t running = 0; running <= N_PROCESSES; running++)
                        if (!counters_suffice(p, members, cpu, running))
                                return false;
        return true;
}

static unsigned holders_among(const struct player *p, bool with_background, unsigned after)
{
        unsigned members = 0;

        for (unsigned i = 0; i < N_PLAYERS; i++)
                if (p[i].reservation.state == RESERVATION_HOLDING && p[i].arrival > after &&
                    (with_background || p[i].reservation.claim != CLAIM_BACKGROUND))
                        members |= 1U << i;
        return members;
}

static void check_promises(const struct player *p)
{
        assert_true(can_run_together(p, holders_among(p, true, 0)));

        for (unsigned i = 0; i < N_PLAYERS; i++) {
                if (p[i].reservation.state == RESERVATION_PAUSED)
                        assert_false(can_run_together(p, holders_among(p, true, 0) | 1U << i));
                if (p[i].reservation.state != RESERVATION_WAITING ||
                    p[i].reservation.claim == CLAIM_BACKGROUND)
                        continue;

                /* It is not overtaken: nobody who came later stands in its way. */
                assert_true(can_run_together(p, holders_among(p, false, p[i].arrival) | 1U << i));

                /* Nothing stays held: the first in the queue waits for a holder, not for nothing.
                 */
                bool earlier_waits = false;
                for (unsigned k = 0; k < N_PLAYERS; k++)
                        earlier_waits |= p[k].reservation.state == RESERVATION_WAITING &&
                                         p[k].reservation.claim != CLAIM_BACKGROUND &&
                                         p[k].arrival < p[i].arrival;
                if (!earlier_waits)
                        assert_false(can_run_together(p, holders_among(p, false, 0) | 1U << i));
        }
}

static void player_randomize(struct player *player, uint64_t *seed)
{
        static const enum claim claims[] = { CLAIM_SHARED,     CLAIM_SHARED,     CLAIM_SHARED,
                                             CLAIM_BACKGROUND, CLAIM_BACKGROUND, CLAIM_EXCLUSIVE };
        static const unsigned sizes[] = { 0, 1, 2, 2, 3, 4, 6, 8 };
        enum claim claim = claims[random_below(seed, ARRAY_SIZE(claims))];
        unsigned n_events = sizes[random_below(seed, ARRAY_SIZE(sizes))];
        unsigned cpu_mask = random_below(seed, 2) ? 7 : 1 + (unsigned)random_below(seed, 7);
        pid_t pid = random_below(seed, 2) ? 0 : 1 + (pid_t)random_below(seed, N_PROCESSES);

        player_set(player, claim, n_events, cpu_mask, pid);
        if (!pid && claim != CLAIM_EXCLUSIVE && random_below(seed, 2))
                player->reservation.share_key = n_events << 8 | cpu_mask;
}

static void random_comings_and_goings_keep_every_promise(void **state)
{
        for (uint64_t round = 1; round <= 200; round++) {
                uint64_t seed = round;
                SCENE;

                for (unsigned step = 1; step <= 200; step++) {
                        struct player *player = &p[random_below(&seed, N_PLAYERS)];

                        if (player->reservation.state == RESERVATION_OUT) {
                                player_randomize(player, &seed);
                                player->arrival = step;
                                enter(&arbiter, &player->reservation);
                        } else {
                                leave(&arbiter, &player->reservation);
                        }
                        check_promises(p);
                }

                /* If only holders leave, everybody still gets a turn. */
                for (unsigned members; (members = holders_among(p, true, 0));)
                        leave(&arbiter, &p[__builtin_ctz(members)].reservation);
                assert_true(TAILQ_EMPTY(&arbiter));
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(sessions_share_a_pmu_while_their_events_fit),
                cmocka_unit_test(a_fixed_counter_takes_one_event_off_the_others),
                cmocka_unit_test(processes_compete_only_with_their_kin),
                cmocka_unit_test(small_sessions_cannot_starve_a_large_one),
                cmocka_unit_test(a_background_session_pauses_around_an_exclusive_one),
                cmocka_unit_test(random_comings_and_goings_keep_every_promise),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
