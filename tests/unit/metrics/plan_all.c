/*
 * Usage: plan-all REPORT TABLES
 * Plans each of the tables' metrics on a simulated machine, and then the whole top-down tree, in
 * turns. Prints a line for each. tools/check_tables.py runs it for every model.
 */
#include <stdio.h>

#include "daemon/metrics/expand.h"
#include "daemon/metrics/listing.h"
#include "proto/formula.h"
#include "tests/unit/machine/fake_kernel.h"

struct planner {
        struct machine *machine;
        struct metric_library *library;
        struct config config;
        bool is_tree;
};

static const char *plan_fault(const struct plan *plan)
{
        for (size_t i = 0; i < plan->list.n_events; i++)
                if (plan->events[i].quality == QUALITY_UNSUPPORTED)
                        return plan->events[i].reason;
        for (size_t i = 0; i < plan->n_metrics; i++) {
                CLEANUP(formula_clear) struct formula formula = { 0 };
                struct error ignored;

                if (!plan->metrics[i].formula)
                        return plan->metrics[i].reason;
                if (formula_parse_bound(&formula, plan->metrics[i].formula, &ignored) < 0)
                        return "its bound formula cannot be read";
        }
        return NULL;
}

static void planner_run(struct planner *planner, const char *name)
{
        const struct place place = { -1, -1, -1 };
        struct config *config = &planner->config;
        CLEANUP(plan_free) struct plan *plan = NULL;
        struct error err = { 0 };

        if (plan_new(&plan, planner->machine, config, place, &err) < 0 ||
            metrics_expand(plan, planner->library, planner->machine, config, &err) < 0 ||
            plan_arrange(plan, planner->machine, config, place, &err) < 0)
                printf("%s\t%s\n", name, err.message);
        else
                printf("%s\t%s\t%zu events, %u turns\n", name, plan_fault(plan) ?: "",
                       plan->list.n_events, plan->n_spread_turns);
        while (config->n_metrics > 0)
                free(config->metrics[--config->n_metrics]);
        free(steal(config->metrics));
}

static void on_metric(const struct metric_entry *entry, void *context)
{
        struct planner *planner = context;

        if (planner->is_tree && entry->reason)
                return;
        *ARRAY_APPEND(planner->config.metrics, planner->config.n_metrics) = strdup(entry->name);
        if (!planner->is_tree)
                planner_run(planner, entry->name);
}

int main(int argc, char **argv)
{
        if (argc != 3)
                return 2;

        CLEANUP(fake_kernel_free)
        struct fake_kernel *fake = fake_kernel_new(fake_machine_load(argv[1]));
        CLEANUP(machine_free) struct machine *machine = fake_kernel_load(fake);
        CLEANUP(metric_library_free) struct metric_library *library = NULL;
        struct error err = { 0 };

        if (table_cache_set_directory(machine->tables, argv[2]) < 0 ||
            metric_library_new(&library, definitions_new()) < 0)
                return 1;

        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(library, machine, NULL);
        struct planner planner = { machine,
                                   library,
                                   { .target.all_cpus = true, .fit = FIT_ROTATE, .turn = 1 } };
        struct metric_listing listing = { &scope, &(struct catalog_query){ 0 }, on_metric, &planner,
                                          &err };

        int r = listing_walk_metrics(&listing);
        planner.is_tree = true;
        if (r == 0)
                r = listing_walk_topdown(&listing, UINT32_MAX);
        planner_run(&planner, "(top-down tree)");
        fputs(r < 0 ? err.message : "", stderr);
        return r < 0;
}
