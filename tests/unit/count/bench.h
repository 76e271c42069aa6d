/* A session's plan, counters and accumulator on a fake machine, without the loop and the store. */
#pragma once

#include "daemon/count/counters.h"
#include "daemon/run/accumulator.h"
#include "tests/unit/machine/rig.h"

enum {
        TASK = 4242
};

struct bench {
        struct rig rig;
        struct config config;
        struct budget budget;
        struct plan *plan;
        struct counters *counters;
        struct result *result;
        struct accumulator accumulator;
};

static inline void bench_cleanup(struct bench *bench)
{
        accumulator_clear(&bench->accumulator);
        result_free(bench->result);
        counters_free(bench->counters);
        plan_free(bench->plan);
        assert_int_equal(bench->rig.fake->n_open, 0);
        assert_int_equal(bench->budget.used, 0);
        rig_cleanup(&bench->rig);
}

/* For all CPUs, unless the test changes the config. */
#define BENCH(name, description)                                                                   \
        CLEANUP(bench)                                                                             \
        struct bench name = { .rig = rig_on(&(description)),                                       \
                              .config.target.all_cpus = true,                                      \
                              .budget.setting = "the test" }

static inline int bench_try_plan(struct bench *bench, const char *events)
{
        CLEANUP(free) char *text = strdup(events);
        struct event_request request = { .text = text, .follow = true };
        struct place place = { -1, target_is_task(&bench->config.target) ? TASK : -1, -1 };
        struct config config = bench->config;
        struct rig *rig = &bench->rig;

        config.events = &request;
        config.n_events = 1;
        plan_free(steal(bench->plan));
        int r = plan_new(&bench->plan, rig->machine, &config, place, &rig->err);
        return r < 0 ? r : plan_arrange(bench->plan, rig->machine, &config, place, &rig->err);
}

static inline const struct plan *bench_plan(struct bench *bench, const char *events)
{
        if (bench_try_plan(bench, events) < 0)
                fail_msg("%s: %s", events, bench->rig.err.message);
        return bench->plan;
}

static inline struct counters *bench_new_counters(struct bench *bench)
{
        return counters_new(
                &(struct counter_source){ bench->rig.machine, bench->plan, &bench->budget, -1 });
}

static inline int bench_try_open(struct bench *bench)
{
        CLEANUP(group_set_list_clear) struct group_set_list list = { 0 };
        struct counters *counters = bench->counters = bench_new_counters(bench);
        struct error *err = &bench->rig.err;

        int r = plan_is_for_task(bench->plan)
                        ? counters_open_thread(counters, GROUP_SET_TASK, TASK,
                                               GROUP_SET_AWAITS_EXEC, &list, err)
                        : counters_open_cpus(counters, &bench->plan->cpus, true, &list, err);
        return r < 0 ? r : counters_add_all(counters, &list, err);
}

static inline void bench_start(struct bench *bench, const char *events)
{
        bench_plan(bench, events);
        assert_int_equal(bench_try_open(bench), 0);

        struct counters *counters = bench->counters;
        bench->result = result_new(counters->n_events, counters->cpus, counters->n_rows);
        accumulator_init(&bench->accumulator, bench->result->totals,
                         counters->n_events * counters->n_rows);
        counters_enable(counters, false);
}

/* Each event that counts on this PMU, or on any, gains so much over 10 ms. */
static inline void bench_advance(struct bench *bench, const char *pmu, uint64_t value,
                                 uint64_t running_ms)
{
        fake_kernel_advance(bench->rig.fake, (struct fake_step){ value, 10 * NS_PER_MS,
                                                                 running_ms * NS_PER_MS, pmu });
}

static inline struct count bench_total(struct bench *bench, size_t event)
{
        assert_int_equal(counters_read(bench->counters), 0);
        accumulator_fold(&bench->accumulator, bench->counters->readings, false);
        return result_sum(bench->result, bench->result->totals, event);
}

/* The CPUs on which that PMU has a counting event, as a mask. */
static inline uint64_t bench_cpus_of(const struct bench *bench, const char *pmu)
{
        const struct fake_kernel *fake = bench->rig.fake;
        uint64_t mask = 0;

        for (size_t i = 0; i < fake->n_events; i++)
                if (fake_event_is_counting(fake->events[i]) &&
                    string_equal(fake->events[i]->pmu->name, pmu))
                        mask |= UINT64_C(1) << fake->events[i]->place.cpu;
        return mask;
}
