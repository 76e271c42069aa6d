/* Intervals: through merges, steps and pages they stay exact, and they are small. */
#include "daemon/store/tables/step.h"
#include "tests/unit/store/rig.h"

#define MINUTE_NS (60 * NS_PER_S)

/* Works the answer out from every interval, and compares it with the store's pages. */
static void assert_query(struct rig *rig, const struct series *all, struct series_query query)
{
        CLEANUP(series_free) struct series *wanted = series_new(all->n_cells, 0);
        uint64_t step_ns = MAX(query.step_ns, 1);
        size_t n_seen = 0;

        for (size_t i = 0, n = 0; i < all->n_intervals && all->end_ns[i] <= query.to_ns; i++) {
                if (all->end_ns[i] <= query.from_ns)
                        continue;
                if (n == 0 ||
                    series_begin_ns(all, i) / step_ns > series_begin_ns(all, i - 1) / step_ns) {
                        memset(series_append(wanted, 0), 0, all->n_cells * sizeof(struct count));
                        n++;
                }
                wanted->end_ns[n - 1] = all->end_ns[i];
                for (size_t cell = 0; cell < all->n_cells; cell++)
                        count_extend(&series_grid(wanted, n - 1)[cell], &series_grid(all, i)[cell]);
        }

        do {
                assert_int_equal(rig_series(rig, 1, query), ERROR_NONE);
                const struct series *page = rig->paged.intervals;

                assert_in_range(page->n_intervals, 0,
                                MIN(query.limit, wanted->n_intervals - n_seen));
                for (size_t i = 0; i < page->n_intervals; i++, n_seen++) {
                        assert_int_equal(page->end_ns[i], wanted->end_ns[n_seen]);
                        assert_counts_equal(series_grid(page, i), series_grid(wanted, n_seen),
                                            all->n_cells);
                }
                query.cursor = rig->paged.next;
        } while (query.cursor != 0);
        assert_int_equal(n_seen, wanted->n_intervals);
}

static void any_span_step_and_page_size_is_exact(void **state)
{
        static const uint64_t steps_s[] = { 0, 7, 60, 600, 1001, 5000, 100000 };
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        CLEANUP(simulated_clear) struct simulated twin = simulated_new(1, 2, NS_PER_S);
        uint64_t seed = 1;

        while (run.n_intervals < 10000)
                rig_update(rig, &run, 1, 1 + random_below(&seed, 20));
        CLEANUP(series_free) struct series *all = simulated_next(&twin, run.n_intervals);

        for (size_t i = 0; i < 21; i++) {
                uint64_t from_ns = all->end_ns[random_below(&seed, 5000)] - i % 2;
                uint64_t to_ns = all->end_ns[5000 + random_below(&seed, 5000)] - i / 2 % 2;

                assert_query(rig, all,
                             (struct series_query){
                                     .from_ns = i % 3 ? from_ns : 0,
                                     .to_ns = i % 5 ? to_ns : UINT64_MAX,
                                     .step_ns = steps_s[i % ARRAY_SIZE(steps_s)] * NS_PER_S,
                                     .limit = 1 + random_below(&seed, i % 7 < 2 ? 2000 : 30),
                             });
                if (i == 10)
                        rig_finish(rig, &run);
        }
}

static void whole_minutes_are_read_from_summaries(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);

        rig_update(rig, &run, 100, 100);
        rig_finish(rig, &run);
        rig_sql(rig, "UPDATE chunks SET data = x''");

        struct series_query query = { .step_ns = 10 * MINUTE_NS };
        assert_int_equal(rig_assert_series_sums_to(rig, run.result, query), 17);
        assert_int_equal(rig_series(rig, 1, (struct series_query){ 0 }), ERROR_STORAGE);
}

static double rate_of(const struct series *all, size_t i, size_t event)
{
        const struct count *rows = series_grid(all, i) + 2 * event;

        return (double)(rows[0].value + rows[1].value) * NS_PER_S /
               (double)(all->end_ns[i] - series_begin_ns(all, i));
}

static void assert_peaks(struct rig *rig, const struct series *all, uint64_t step_ns)
{
        struct series_query query = { .step_ns = step_ns,
                                      .without_cpus = true,
                                      .with_peaks = true };

        assert_int_equal(rig_series(rig, 1, query), ERROR_NONE);
        const struct series *page = rig->paged.intervals;
        assert_int_equal(page->end_ns[page->n_intervals - 1], all->end_ns[all->n_intervals - 1]);

        for (size_t event = 0; event < SIMULATED_EVENTS; event++) {
                for (size_t step = 0, i = 0; step < page->n_intervals; step++) {
                        const struct peak *peak =
                                &rig->paged.peaks[step * SIMULATED_EVENTS + event];
                        size_t highest = i;

                        for (; i < all->n_intervals && all->end_ns[i] <= page->end_ns[step]; i++)
                                if (rate_of(all, i, event) > rate_of(all, highest, event))
                                        highest = i;
                        assert_true(peak->value == rate_of(all, highest, event));
                        assert_int_equal(peak->from_ns, series_begin_ns(all, highest));
                        assert_int_equal(peak->end_ns, all->end_ns[highest]);
                }
        }
}

static void a_peak_is_the_highest_stored_interval_at_any_step(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);
        CLEANUP(simulated_clear) struct simulated twin = simulated_new(1, 2, NS_PER_S);
        CLEANUP(series_free) struct series *all = simulated_next(&twin, 5000);

        rig_update(rig, &run, 50, 100);
        assert_peaks(rig, all, MINUTE_NS);
        rig_finish(rig, &run);
        assert_peaks(rig, all, 7 * NS_PER_S);

        /* Like a summary of the first release, this one has no peaks. */
        rig_sql(rig, "UPDATE chunks SET summary = (SELECT data FROM chunks ORDER BY end_ns DESC)"
                     " WHERE from_ns = 0");
        assert_peaks(rig, all, 10 * MINUTE_NS);

        /* The others need no intervals. */
        rig_sql(rig, "UPDATE chunks SET data = x'' WHERE from_ns > 0");
        assert_peaks(rig, all, 1000 * MINUTE_NS);
}

static void a_turn_on_a_counter_is_no_burst(void **state)
{
        CLEANUP(result_free) struct result *layout = result_new(1, NULL, 1);
        const struct count waiting = { 0, 0, NS_PER_S, 0, QUALITY_NOT_COUNTED };
        const struct count counting = { 200, 100, NS_PER_S, NS_PER_S, QUALITY_SCALED };
        struct step step;

        assert_int_equal(step_init(&step, layout, true), 0);
        step_add(&step, &(struct interval){ 0, NS_PER_S, &waiting });
        step_add(&step, &(struct interval){ NS_PER_S, 2 * NS_PER_S, &counting });
        step_raise_peaks_to_mean(&step);
        assert_true(step.peaks[0].value == 100);
        step_clear(&step);
}

static void late_drains_still_fill_every_step(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        rig_update(rig, &run, 30, 6);
        rig_finish(rig, &run);

        for (uint64_t step_s = 30; step_s <= 60; step_s += 30) {
                rig_series(rig, 1, (struct series_query){ .step_ns = step_s * NS_PER_S });
                const struct series *page = rig->paged.intervals;

                assert_int_equal(page->n_intervals, 180 / step_s);
                for (size_t i = 0; i < page->n_intervals; i++)
                        assert_in_range(page->end_ns[i], (i + 1) * step_s * NS_PER_S + 1,
                                        (i + 1) * step_s * NS_PER_S + NS_PER_S / 2);
        }
}

static void without_cpus_each_event_has_one_row(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 4, NS_PER_S);

        rig_update(rig, &run, 5, 1);
        rig_series(rig, 1, (struct series_query){ .step_ns = MINUTE_NS, .without_cpus = true });

        assert_null(rig->paged.result->cpus);
        assert_int_equal(rig->paged.result->n_rows, 1);
        for (size_t i = 0; i < SIMULATED_EVENTS; i++) {
                struct count total = result_sum(run.result, run.result->totals, i);

                assert_counts_equal(&rig->paged.intervals->cells[i], &total, 1);
        }
}

static void a_wide_grid_gets_short_pages(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1024, NS_PER_S);

        rig_update(rig, &run, 2, 25);
        rig_series(rig, 1, (struct series_query){ .limit = 1000 });
        assert_int_equal(rig->paged.intervals->n_intervals, STORE_MAX_PAGE_CELLS / 6144);
        rig_assert_series_sums_to(rig, run.result,
                                  (struct series_query){ .step_ns = 10 * NS_PER_S });
}

static void a_hole_in_time_ends_a_page(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        rig_update(rig, &run, 3, 1);
        series_free(simulated_next(&run, 2));
        uint64_t resumed_ns = run.result->elapsed_ns;
        rig_update(rig, &run, 20, 1);
        rig_finish(rig, &run);

        rig_series(rig, 1, (struct series_query){ 0 });
        assert_int_equal(rig->paged.intervals->n_intervals, 3);
        rig_series(rig, 1, (struct series_query){ .cursor = rig->paged.next });
        assert_int_equal(rig->paged.intervals->from_ns, resumed_ns);
        assert_int_equal(rig->paged.intervals->n_intervals, 20);
}

static void a_damaged_chunk_does_not_hold_up_its_run(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);

        rig_update(rig, &run, 1, 1);
        struct series_query after = { .from_ns = run.result->elapsed_ns };
        rig_sync(rig);
        rig_sql(rig, "UPDATE chunks SET data = substr(data, 2)");
        rig_update(rig, &run, 50, 1);

        assert_int_equal(rig_finish(rig, &run), ERROR_NONE);
        assert_int_equal(rig_series(rig, 1, after), ERROR_NONE);
        assert_int_equal(rig->paged.intervals->n_intervals, 50);
}

static void assert_three_bytes_a_value(struct rig *rig, uint64_t interval_ns)
{
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, interval_ns);
        size_t each_second = NS_PER_S / interval_ns;

        rig_update(rig, &run, 30000 / each_second, each_second);
        rig_reopen(rig);

        uint64_t n_values = run.n_intervals * 2 * SIMULATED_EVENTS;
        assert_in_range(rig_health(rig).file_bytes, 1, 3 * n_values);
        assert_int_equal(rig_assert_series_sums_to(rig, run.result, (struct series_query){ 0 }),
                         30000);
}

static void the_file_takes_three_bytes_a_value_at_10_ms(void **state)
{
        assert_three_bytes_a_value(*state, 10 * NS_PER_MS);
}

static void the_file_takes_three_bytes_a_value_at_1_s(void **state)
{
        assert_three_bytes_a_value(*state, NS_PER_S);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(any_span_step_and_page_size_is_exact),
                rig_test(late_drains_still_fill_every_step),
                rig_test(whole_minutes_are_read_from_summaries),
                rig_test(a_peak_is_the_highest_stored_interval_at_any_step),
                cmocka_unit_test(a_turn_on_a_counter_is_no_burst),
                rig_test(without_cpus_each_event_has_one_row),
                rig_test(a_wide_grid_gets_short_pages),
                rig_test(a_hole_in_time_ends_a_page),
                rig_test(a_damaged_chunk_does_not_hold_up_its_run),
                rig_test(the_file_takes_three_bytes_a_value_at_10_ms),
                rig_test(the_file_takes_three_bytes_a_value_at_1_s),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
