/*
 * simulated DATABASE CPUS HARDWARE SECONDS: counts 20 events, so many of which need one of the 6
 * counters, at 100 ms on a simulated machine, through the real session layer and store. Prints
 * its figures as JSON, with the loop's CPU time for requests during a second run.
 *
 * A thread makes up the counts and writes the timers' records, as a real machine's CPUs would, and
 * its CPU time is left out. What the daemon asks of the fake kernel is left in, but costs much
 * less than a system call would.
 */
#include <event2/event.h>
#include <inttypes.h>

#include "daemon/base/heap.h"
#include "daemon/config/json.h"
#include "daemon/rpc/result_json.h"
#include "daemon/session/client.h"
#include "tests/bench/bench.h"
#include "tests/unit/machine/fake_kernel.h"

#define INTERVAL_NS (100 * NS_PER_MS)

enum {
        N_COUNTED = 20
};

struct simulation {
        struct event_base *loop;
        struct fake_kernel *fake;
        struct client *client;
        struct request request;
        struct session_ref ref;
        bool answered;

        pthread_t counter;
        /* For how much of an interval an event is on a counter. */
        uint64_t running_ns;
        uint64_t seconds;
        uint64_t faking_ns;
};

static void on_answer(struct request *request, const struct answer *answer)
{
        struct simulation *simulation = CONTAINER_OF(request, struct simulation, request);

        if (answer->error)
                errx(1, "%s", answer->error->message);
        if (answer->result) {
                CLEANUP(buffer_clear) struct buffer reply = { 0 };

                run_result_write(&(struct json_writer){ .out = &reply }, answer->result,
                                 PER_DEFAULT);
        } else {
                simulation->ref.id = answer->session;
        }
        simulation->answered = true;
}

static void on_shut_down(void *context)
{
        ((struct simulation *)context)->answered = true;
}

static void simulation_await(struct simulation *simulation)
{
        while (!simulation->answered)
                event_base_loop(simulation->loop, EVLOOP_ONCE);
        simulation->answered = false;
}

/* Each interval's counts appear half way through it, with the records for its end. */
static void *simulation_count(void *context)
{
        struct simulation *simulation = context;
        uint64_t at_ns = monotonic_ns() + INTERVAL_NS / 2;

        for (uint64_t n = simulation->seconds * NS_PER_S / INTERVAL_NS; n > 0; n--) {
                struct timespec at = { (time_t)(at_ns / NS_PER_S), (long)(at_ns % NS_PER_S) };

                clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
                fake_kernel_advance(simulation->fake,
                                    (struct fake_step){ (uint64_t)random() % 100000, INTERVAL_NS,
                                                        simulation->running_ns });
                at_ns += INTERVAL_NS;
                fake_kernel_fire_timers(simulation->fake, at_ns);
        }
        simulation->faking_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        return NULL;
}

static struct config *config_make(uint64_t n_hardware, uint64_t seconds)
{
        static const char *const software[] = { "cs", "migrations", "faults", "minor-faults",
                                                "major-faults" };
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct error failure = { 0 };
        struct config *config;

        buffer_add_format(
                &text,
                "{\"target\":{\"cpus\":\"all\"},\"interval_ms\":100,\"duration_ms\":%" PRIu64
                ",\"command\":\"simulated\",\"events\":[",
                seconds * 1000);
        for (size_t i = 0; i < N_COUNTED; i++) {
                if (i < n_hardware)
                        buffer_add_format(&text, "\"r%zx\"", i + 1);
                else
                        buffer_add_format(&text, "\"%s\"", software[i % ARRAY_SIZE(software)]);
                buffer_add_text(&text, i + 1 < N_COUNTED ? "," : "]}");
        }
        if (text.failed || config_from_text(&config, text.data, &failure) < 0)
                errx(1, "cannot make the config: %s", failure.message);
        return config;
}

static void simulation_start(struct simulation *simulation)
{
        client_start(simulation->client, &simulation->request, &simulation->ref, 0);
        simulation_await(simulation);
        if (pthread_create(&simulation->counter, NULL, simulation_count, simulation) != 0)
                errx(1, "cannot start a thread");
}

/* It comes at a random time, so it may find readings that wait to be collected. */
static uint64_t simulation_ask(struct simulation *simulation, __typeof__(client_read) *ask)
{
        event_base_loopexit(simulation->loop, &(struct timeval){ .tv_usec = random() % 400000 });
        event_base_dispatch(simulation->loop);

        uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        ask(simulation->client, &simulation->request, &simulation->ref);
        simulation_await(simulation);
        return clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void simulation_print_requests(struct simulation *simulation)
{
        uint64_t longest_ns = 0;

        simulation->seconds = MIN(simulation->seconds, 3);
        simulation_start(simulation);
        for (int i = 0; i < 6; i++) {
                uint64_t read_ns = simulation_ask(simulation, client_read);

                longest_ns = MAX(longest_ns, read_ns);
        }
        printf("\"session.read\": %" PRIu64, longest_ns);
        printf(", \"session.stop\": %" PRIu64, simulation_ask(simulation, client_stop));
        printf(", \"session.get\": %" PRIu64 "}\n", simulation_ask(simulation, client_get));
        pthread_join(simulation->counter, NULL);
}

static void simulation_run(struct simulation *simulation, struct manager *manager,
                           struct config *config)
{
        struct manager_health health;
        struct error failure = { 0 };

        if (client_new(&simulation->client, manager, &(struct peer){ .uid = geteuid() },
                       &(const struct listener){ 0 }, NULL, &failure) < 0)
                errx(1, "%s", failure.message);
        client_stage(simulation->client, &simulation->request, NULL, config);
        simulation_await(simulation);
        simulation_start(simulation);

        uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        client_wait(simulation->client, &simulation->request, &simulation->ref, WAIT_FOREVER);
        simulation_await(simulation);
        pthread_join(simulation->counter, NULL);
        uint64_t used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns - simulation->faking_ns;

        manager_health(manager, &health);
        struct mallinfo2 heap = mallinfo2();
        double n_drains = (double)health.drains.n_drains;
        printf("{\"CPU_per_drain\": %.0f, \"reads_per_drain\": %.1f, \"heap\": %zu, ",
               (double)used_ns / n_drains, (double)simulation->fake->n_reads / n_drains,
               heap.arena + heap.hblkhd);
        simulation_print_requests(simulation);
        client_hang_up(simulation->client);
}

int main(int argc, char **argv)
{
        struct simulation simulation = { .loop = event_base_new(), .request.finish = on_answer };
        struct manager_setup setup = { .runtime.loop = simulation.loop,
                                       .decode_config = config_from_text };
        struct fake_machine description = fake_large;
        struct error failure = { 0 };
        struct manager *manager;
        char cpus[32];

        if (argc != 5)
                errx(2, "usage: simulated DATABASE CPUS HARDWARE SECONDS");
        heap_tune();
        uint64_t n_hardware = argument_number(argv[3]);
        simulation.running_ns = MIN(INTERVAL_NS, INTERVAL_NS * description.pmus->n_programmable /
                                                         MAX(n_hardware, 1));
        simulation.seconds = argument_number(argv[4]);
        snprintf(cpus, sizeof(cpus), "0-%u", (unsigned)argument_number(argv[2]) - 1);
        description.cpus = cpus;
        simulation.fake = fake_kernel_new(&description);
        struct machine *machine = fake_kernel_load(simulation.fake);

        setup.runtime.machine = machine;
        if (store_open(&setup.runtime.store, setup.runtime.loop, argv[1], &failure) < 0 ||
            manager_new(&manager, &setup, &(struct policy){ 0 }) < 0)
                errx(1, "cannot start: %s", failure.message);

        simulation_run(&simulation, manager, config_make(n_hardware, simulation.seconds));
        manager_shutdown(manager, false, on_shut_down, &simulation);
        simulation_await(&simulation);
        manager_free(manager);
        store_free(setup.runtime.store);
        machine_free(machine);
        fake_kernel_free(simulation.fake);
        event_base_free(simulation.loop);
        return 0;
}
