/* The daemon from its clients' calls down, on a simulated machine: loop, workers, store and all. */
#pragma once

#include "daemon/session/client.h"
#include "tests/unit/machine/rig.h"

struct simulation {
        struct rig rig;
        struct event_base *loop;
        struct store *store;
        struct manager *manager;
        struct client *client;
        /* A real process that sleeps, and the CPU that it is said to run on. */
        struct fake_task task;
        /* Of the last call. */
        struct error error;
};

/* What a call has given. */
struct outcome {
        uint64_t session;
        /* Of session.descriptors. */
        struct handed_counter counters[16];
        size_t n_counters;
};

/* Once, before any thread exists. They are cmocka's set-up and tear-down of a group. */
int simulations_begin(void **state);
int simulations_end(void **state);

void simulation_begin(struct simulation *simulation, const struct fake_machine *description);
void simulation_cleanup(struct simulation *simulation);

#define SIMULATION(name, description)                                                              \
        CLEANUP(simulation) struct simulation name;                                                \
        simulation_begin(&(name), &(description))

/*
 * Stages and starts a config's members, written with ' for ". The target is "cpus", "task", "self"
 * or an object. Gives the session, or 0 and sets the error.
 */
uint64_t simulation_try(struct simulation *simulation, const char *target, const char *format, ...)
        PRINTF_LIKE(3, 4);
#define simulation_start(simulation, ...)                                                          \
        ({                                                                                         \
                uint64_t session_ = simulation_try(simulation, __VA_ARGS__);                       \
                if (session_ == 0)                                                                 \
                        fail_msg("%s", (simulation)->error.message);                               \
                session_;                                                                          \
        })

void simulation_run(struct simulation *simulation, unsigned n_ms);
/* The caller frees it. */
struct result *simulation_stop(struct simulation *simulation, uint64_t session);
/* Asks for this thread's counters. */
struct outcome simulation_descriptors(struct simulation *simulation, uint64_t session);

/* As a program outside pmud does, on each of the PMU's CPUs. It lasts as long as the simulation. */
void simulation_pin(struct simulation *simulation, const char *name);
/* The last hardware event, sampled or not, that is counting on the CPU. */
const struct fake_event *simulation_find(struct simulation *simulation, int cpu, bool sampled);
