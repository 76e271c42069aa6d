/*
 * simulated DATABASE CPUS: runs 20 events on a simulated machine for 3 s at 100 ms, through the
 * real session layer and store. Prints the CPU nanoseconds of a drain, and the size of the heap.
 */
#include <event2/event.h>
#include <malloc.h>

#include "daemon/config/json.h"
#include "daemon/session/client.h"
#include "tests/bench/bench.h"
#include "tests/unit/machine/fake_kernel.h"

#define TEN "cs,migrations,faults,minor-faults,major-faults,r1,r2,r3,r4,r5"
#define CONFIG                                                                                     \
        "{\"events\":[\"" TEN "\",\"" TEN "\"],\"target\":{\"cpus\":\"all\"},"                     \
        "\"interval_ms\":100,\"duration_ms\":3000,\"command\":\"simulated\"}"

struct simulation {
        struct event_base *loop;
        struct fake_kernel *fake;
        struct request request;
        struct session_ref ref;
        bool answered;
        /* What making up the counts has cost, which is not the daemon's. */
        uint64_t faking_ns;
};

static void on_answer(struct request *request, const struct answer *answer)
{
        struct simulation *simulation = CONTAINER_OF(request, struct simulation, request);

        if (answer->error)
                errx(1, "%s", answer->error->message);
        simulation->ref.id = answer->session;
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

static void on_tick(int fd, short what, void *context)
{
        struct simulation *simulation = context;
        uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

        fake_kernel_advance(simulation->fake, (struct fake_step){ (uint64_t)random() % 100000,
                                                                  50 * NS_PER_MS, 30 * NS_PER_MS });
        simulation->faking_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void simulation_run(struct simulation *simulation, struct manager *manager)
{
        struct event *tick = event_new(simulation->loop, -1, EV_PERSIST, on_tick, simulation);
        struct manager_health health;
        struct error failure = { 0 };
        struct config *config;
        struct client *client;

        if (config_from_text(&config, CONFIG, &failure) < 0 ||
            client_new(&client, manager, &(struct peer){ .uid = geteuid() },
                       &(const struct listener){ 0 }, NULL, &failure) < 0)
                errx(1, "%s", failure.message);
        client_stage(client, &simulation->request, NULL, config);
        simulation_await(simulation);
        client_start(client, &simulation->request, &simulation->ref, 0);
        simulation_await(simulation);

        uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        event_add(tick, &(struct timeval){ .tv_usec = 50000 });
        client_wait(client, &simulation->request, &simulation->ref, WAIT_FOREVER);
        simulation_await(simulation);
        uint64_t used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns - simulation->faking_ns;

        manager_health(manager, &health);
        struct mallinfo2 heap = mallinfo2();
        printf("%.0f %zu\n", (double)used_ns / (double)health.drains.n_drains,
               heap.arena + heap.hblkhd);
        event_free(tick);
        client_hang_up(client);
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

        if (argc != 3)
                errx(2, "usage: simulated DATABASE CPUS");
        snprintf(cpus, sizeof(cpus), "0-%u", (unsigned)argument_number(argv[2]) - 1);
        description.cpus = cpus;
        simulation.fake = fake_kernel_new(&description);
        struct machine *machine = fake_kernel_load(simulation.fake);

        setup.runtime.machine = machine;
        if (store_open(&setup.runtime.store, setup.runtime.loop, argv[1], &failure) < 0 ||
            manager_new(&manager, &setup, &(struct policy){ 0 }) < 0)
                errx(1, "cannot start: %s", failure.message);

        simulation_run(&simulation, manager);
        manager_shutdown(manager, false, on_shut_down, &simulation);
        simulation_await(&simulation);
        manager_free(manager);
        store_free(setup.runtime.store);
        machine_free(machine);
        fake_kernel_free(simulation.fake);
        event_base_free(simulation.loop);
        return 0;
}
