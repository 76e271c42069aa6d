/*
 * library-read SOCKET EVENTS: prints the nanoseconds of one read of six software events by each
 * contender, as JSON. They take turns in short batches, and each figure is the median batch's.
 */
#include <pmud.h>

#include "tests/bench/bench.h"

#if HAVE_PAPI
#include <papi.h>
#endif

enum {
        N_BATCHES = 501,
        BATCH_READS = 200,
};

struct readers {
        struct pmud_thread *thread;
        struct pmud_region *region;
        int bare;
        int papi;
};

static void batch_bare(const struct readers *readers)
{
        for (int i = 0; i < BATCH_READS; i++)
                group_read_bare(readers->bare);
}

static void batch_library(const struct readers *readers)
{
        struct pmud_count counts[N_EVENTS];

        for (int i = 0; i < BATCH_READS; i++)
                if (pmud_read(readers->thread, counts, N_EVENTS, NULL) < 0)
                        errx(1, "pmud_read failed");
}

static void batch_region(const struct readers *readers)
{
        for (int i = 0; i < BATCH_READS; i++) {
                pmud_region_begin(readers->region);
                pmud_region_end(readers->region, 1);
        }
}

#if HAVE_PAPI
static void batch_papi(const struct readers *readers)
{
        long long counts[N_EVENTS];

        for (int i = 0; i < BATCH_READS; i++)
                if (PAPI_read(readers->papi, counts) != PAPI_OK)
                        errx(1, "PAPI_read failed");
}

/* PAPI_NULL where PAPI does not know the processor. */
static int papi_open(void)
{
        static const char *const events[N_EVENTS] = {
                "perf::CPU-CLOCK",      "perf::TASK-CLOCK",  "perf::CONTEXT-SWITCHES",
                "perf::CPU-MIGRATIONS", "perf::PAGE-FAULTS", "perf::MINOR-FAULTS",
        };
        int set = PAPI_NULL;

        bool works = PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT &&
                     PAPI_create_eventset(&set) == PAPI_OK;
        for (size_t i = 0; works && i < N_EVENTS; i++)
                works = PAPI_add_named_event(set, events[i]) == PAPI_OK;
        return works && PAPI_start(set) == PAPI_OK ? set : PAPI_NULL;
}
#endif

static int time_compare(const void *a, const void *b)
{
        return (*(const uint64_t *)a > *(const uint64_t *)b) -
               (*(const uint64_t *)a < *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
        struct {
                const char *name;
                void (*batch)(const struct readers *readers);
                uint64_t times_ns[N_BATCHES];
        } contenders[4] = { { "bare read", batch_bare },
                            { "pmud", batch_library },
                            { "region", batch_region } };
        struct pmud_self_options options = { .size = sizeof(options) };
        struct readers readers = { .bare = group_open_bare(0, -1) };
        size_t n_contenders = 3;
        struct pmud_error *error;
        struct pmud_self *self;

        if (argc != 3)
                errx(2, "usage: library-read SOCKET EVENTS");
        options.socket = argv[1];
        options.events = argv[2];
        if (pmud_self_open(&self, &options, &error) < 0 ||
            pmud_thread_open(&readers.thread, self, &error) < 0 ||
            pmud_region_get(&readers.region, readers.thread, "empty", &error) < 0)
                errx(1, "%s", pmud_error_message(error));
#if HAVE_PAPI
        readers.papi = papi_open();
        contenders[n_contenders].name = "PAPI";
        contenders[n_contenders].batch = batch_papi;
        n_contenders += readers.papi != PAPI_NULL;
#endif

        for (size_t i = 0; i < N_BATCHES * n_contenders; i++) {
                uint64_t start_ns = monotonic_ns();

                contenders[i % n_contenders].batch(&readers);
                contenders[i % n_contenders].times_ns[i / n_contenders] = monotonic_ns() - start_ns;
        }

        for (size_t i = 0; i < n_contenders; i++) {
                uint64_t *times_ns = contenders[i].times_ns;

                qsort(times_ns, N_BATCHES, sizeof(*times_ns), time_compare);
                uint64_t median_ns = times_ns[N_BATCHES / 2];
                printf("%c\"%s\":%.1f", i ? ',' : '{', contenders[i].name,
                       (double)median_ns / BATCH_READS);
        }
        puts("}");
        return pmud_self_close(self, NULL) < 0;
}
