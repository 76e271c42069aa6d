#include "tests/unit/store/simulated.h"

#include "proto/limits.h"

struct simulated simulated_new(uint64_t session, size_t n_cpus, uint64_t interval_ns)
{
        static const char *const names[SIMULATED_EVENTS] = {
                "cpu-clock",      "task-clock",  "context-switches",
                "cpu-migrations", "page-faults", "minor-faults",
        };
        int cpus[LIMIT_CPUS];

        for (size_t i = 0; i < n_cpus; i++)
                cpus[i] = (int)i;

        struct result *result = result_new(SIMULATED_EVENTS, cpus, n_cpus);
        for (size_t i = 0; i < SIMULATED_EVENTS; i++)
                result->events[i] = (struct result_event){ .name = strdup(names[i]), .scale = 1 };
        result->session = session;
        result->run = 1;
        result->state = STATE_RUNNING;
        result->started_at_us = wall_clock_us();
        return (struct simulated){ .seed = session, .interval_ns = interval_ns, .result = result };
}

void simulated_clear_cleanup(struct simulated *simulated)
{
        result_free(simulated->result);
}

static void fill_row(struct simulated *simulated, struct count *grid, size_t row,
                     uint64_t length_ns)
{
        uint64_t *seed = &simulated->seed;
        uint64_t ms = simulated->interval_ns / NS_PER_MS;
        uint64_t enabled_ns = length_ns + random_below(seed, 40000) - 20000;
        uint64_t faults = random_below(seed, 20 * ms);
        uint64_t raw[SIMULATED_EVENTS];

        raw[0] = enabled_ns + random_below(seed, 2000) - 1000;
        raw[1] = enabled_ns + random_below(seed, 2000) - 1000;
        raw[2] = random_below(seed, 5 * ms);
        raw[3] = random_below(seed, 2 + ms / 10);
        raw[4] = raw[5] = faults;

        for (size_t event = 0; event < SIMULATED_EVENTS; event++) {
                size_t i = event * simulated->result->n_rows + row;

                grid[i] = (struct count){ raw[event], raw[event], enabled_ns, enabled_ns };
                count_extend(&simulated->result->totals[i], &grid[i]);
        }
}

struct series *simulated_next(struct simulated *simulated, size_t n_intervals)
{
        struct result *result = simulated->result;
        struct series *series = series_new(result->n_events * result->n_rows, result->elapsed_ns);

        while (n_intervals-- > 0) {
                uint64_t end_ns = ++simulated->n_intervals * simulated->interval_ns +
                                  random_below(&simulated->seed, 200000);
                struct count *grid = series_append(series, end_ns);

                for (size_t row = 0; row < result->n_rows; row++)
                        fill_row(simulated, grid, row, end_ns - result->elapsed_ns);
                result->elapsed_ns = end_ns;
        }
        return series;
}

void assert_counts_equal(const struct count *a, const struct count *b, size_t n)
{
        for (size_t i = 0; i < n; i++) {
                assert_int_equal(a[i].value, b[i].value);
                assert_int_equal(a[i].raw, b[i].raw);
                assert_int_equal(a[i].enabled_ns, b[i].enabled_ns);
                assert_int_equal(a[i].running_ns, b[i].running_ns);
                assert_int_equal(a[i].quality, b[i].quality);
        }
}
