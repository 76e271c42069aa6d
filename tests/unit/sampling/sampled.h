/* Counters that sample an event on a fake machine. */
#pragma once

#include "daemon/sampling/ring/rings.h"
#include "tests/unit/count/bench.h"

/* Plans one event with stacks at 1 kHz, and makes its counters and rings without opening any. */
static inline struct rings *bench_plan_sampling(struct bench *bench, const char *event)
{
        CLEANUP(free) char *text = strdup(event);
        struct event_request request = { .text = text, .frequency_hz = 1000, .callchain = true };
        struct place place = { -1, target_is_task(&bench->config.target) ? TASK : -1, -1 };
        struct config config = bench->config;
        struct rig *rig = &bench->rig;

        config.events = &request;
        config.n_events = 1;
        assert_int_equal(plan_new(&bench->plan, rig->machine, &config, place, &rig->err), 0);
        assert_int_equal(plan_arrange(bench->plan, rig->machine, &config, place, &rig->err), 0);
        bench->counters = bench_new_counters(bench);
        assert_int_equal(
                rings_new(&bench->counters->source.rings, &bench->counters->source, &rig->err), 0);
        return bench->counters->source.rings;
}

static inline int bench_open_sampling(struct bench *bench)
{
        CLEANUP(group_set_list_clear) struct group_set_list list = { 0 };
        struct counters *counters = bench->counters;
        struct group_set *set;
        int r;

        if (plan_is_for_task(bench->plan))
                r = group_set_open(&set, &counters->source, GROUP_SET_TASK, TASK, NULL, 0,
                                   &bench->rig.err)
                            ?: group_set_list_add(&list, set);
        else
                r = counters_open_cpus(counters, &bench->plan->cpus, true, &list, &bench->rig.err);
        for (size_t i = 0; r >= 0 && i < list.n_group_sets; i++)
                r = counters_add(counters, steal(list.group_sets[i]));
        counters_enable(counters, false);
        return r;
}
