/*
 * history DATABASE SESSIONS SECONDS: writes made-up sessions through the real store, each with so
 * many one-second intervals of six events on two CPUs.
 */
#include <event2/event.h>

#include "daemon/store/store.h"
#include "tests/bench/bench.h"

enum {
        N_CPUS = 2,
        N_CELLS = N_EVENTS * N_CPUS,
        BATCH_INTERVALS = 1024,
        BATCH_SESSIONS = 500
};

static void on_synced(void *loop, const struct error *failure)
{
        if (failure)
                errx(1, "%s", failure->message);
        event_base_loopbreak(loop);
}

static void store_settle(struct store *store, struct event_base *loop)
{
        store_sync(store, on_synced, loop);
        event_base_dispatch(loop);
}

static struct result *result_make(uint64_t session, uint64_t n_seconds)
{
        static const char *const names[N_EVENTS] = { "cpu-clock",        "task-clock",
                                                     "context-switches", "cpu-migrations",
                                                     "page-faults",      "minor-faults" };
        struct result *result = result_new(N_EVENTS, (const int[]){ 0, 1 }, N_CPUS);

        result->session = session;
        result->run = 1;
        result->state = STATE_RUNNING;
        result->started_at_us = wall_clock_us() - (int64_t)n_seconds * 1000000;
        for (size_t i = 0; i < N_EVENTS; i++) {
                result->events[i].name = strdup(names[i]);
                result->events[i].scale = 1;
        }
        return result;
}

static struct series *series_make(struct result *result, uint64_t n_intervals)
{
        struct series *series = series_new(N_CELLS, result->elapsed_ns);

        for (uint64_t i = 0; i < n_intervals; i++) {
                uint64_t length_ns = NS_PER_S + (uint64_t)random() % 100000 - 50000;
                struct count *grid = series_append(series, result->elapsed_ns += length_ns);

                for (size_t cell = 0; cell < N_CELLS; cell++) {
                        uint64_t noise = (uint64_t)random() % 1000;
                        uint64_t value = cell < 2 * N_CPUS ? length_ns - noise : noise;

                        grid[cell] = (struct count){ value, value, length_ns, length_ns };
                        count_extend(&result->totals[cell], &grid[cell]);
                }
        }
        return series;
}

static void session_write(struct store *store, struct event_base *loop, uint64_t n_seconds)
{
        struct record *record = calloc(1, sizeof(*record));
        struct result *result = result_make(store_next_id(store), n_seconds);

        record->session = result->session;
        record->created_at_us = result->started_at_us;
        record->config = strdup("{\"target\":{\"cpus\":\"all\"}}");
        if (asprintf(&record->name, "job-%u", (unsigned)(record->session % 1000)) < 0)
                err(1, "asprintf");
        store_put_session(store, record, NULL, NULL);
        store_begin_run(store, result_copy(result), NULL, NULL, NULL);

        for (; n_seconds > BATCH_INTERVALS; n_seconds -= BATCH_INTERVALS) {
                struct series *series = series_make(result, BATCH_INTERVALS);

                store_update_run(store, result_copy(result), series, NULL, NULL, NULL);
                store_settle(store, loop);
        }

        struct series *last = series_make(result, n_seconds);
        result->state = STATE_STOPPED;
        result->ending = ENDING_STOPPED;
        store_update_run(store, result, last, NULL, NULL, NULL);
}

int main(int argc, char **argv)
{
        struct event_base *loop = event_base_new();
        struct error failure = { 0 };
        struct store *store;

        if (argc != 4)
                errx(2, "usage: history DATABASE SESSIONS SECONDS");
        if (store_open(&store, loop, argv[1], &failure) < 0)
                errx(1, "%s", failure.message);

        for (uint64_t left = argument_number(argv[2]); left-- > 0;) {
                session_write(store, loop, argument_number(argv[3]));
                if (left % BATCH_SESSIONS == 0)
                        store_settle(store, loop);
        }
        store_free(store);
        event_base_free(loop);
        return 0;
}
