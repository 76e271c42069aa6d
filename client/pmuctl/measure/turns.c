#include "client/pmuctl/measure/statistics.h"

#include "client/pmuctl/render/counts.h"
#include "proto/formula.h"

static struct formula_value event_mean(size_t index, void *context)
{
        const struct statistics *statistics = context;
        const struct summary *event = field_item(statistics, events, index);

        return (struct formula_value){ field_real(event, mean) * field_real(event, scale) };
}

/* NaN if it has no formula, or an event has no mean. */
static double evaluate_on_means(struct formula *formula, struct statistics *statistics,
                                const struct rpc_plan_metric *metric)
{
        double seconds = field_real(field(statistics, elapsed_ns), mean) / NS_PER_S;
        struct error ignored;

        if (formula_parse_bound(formula, field_text(metric, formula) ?: "", &ignored) < 0)
                return NAN;
        return formula_evaluate(formula,
                                &(struct formula_inputs){ event_mean, statistics, seconds })
                .number;
}

void repeated_judge(struct repeated *repeated, const struct rpc_plan *plan)
{
        struct statistics *statistics = field(repeated, statistics);

        FIELD_FOREACH(metric, statistics, metrics) {
                CLEANUP(formula_clear) struct formula formula = { 0 };

                if (!isnan(evaluate_on_means(&formula, statistics,
                                             field_item(plan, metrics, metric_index))) &&
                    !isnan(formula_threshold(&formula)))
                        field_set_flag(metric, over_threshold, formula_threshold(&formula) != 0);
        }
}

static void summary_add_run(struct summary *summary, const struct rpc_result *run,
                            const char *quality)
{
        const char *before = field(summary, from_runs) ? field_text(summary, quality) : quality;

        field_set_text(summary, quality, quality_worse(quality, before));
        field_remove(summary, reason);
        field_append(summary, from_runs, json_new_number(field_number(run, run)));
}

static void summary_find_runs(struct summary *summary, const struct repeated *repeated,
                              size_t index)
{
        FIELD_FOREACH(run, repeated, runs)
                if (count_value(span_entry(run, index)))
                        summary_add_run(summary, run,
                                        field_text(span_entry(run, index).event, quality));
}

/* The worst quality among the events of its value that the run has counted, or NULL for none. */
static const char *run_quality_for(const struct rpc_result *run, const struct formula *formula)
{
        const char *worst = NULL;

        for (size_t i = 0; i < formula->n_nodes; i++) {
                const struct formula_node *node = &formula->nodes[i];
                const struct rpc_event_count *event =
                        node->op == OP_EVENT
                                ? field_item(run, events, strtoul(node->text, NULL, 10))
                                : NULL;

                if (field(event, count))
                        worst = quality_worse(field_text(event, quality), worst ?: "exact");
        }
        return worst;
}

static void summary_combine(struct summary *summary, const struct repeated *repeated,
                            const struct rpc_plan_metric *metric)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };

        double value = evaluate_on_means(&formula, field(repeated, statistics), metric);
        if (isnan(value))
                return;

        field_set_real(summary, mean, value);
        field_set_flag(summary, combined, true);
        FIELD_FOREACH(run, repeated, runs)
                if (run_quality_for(run, &formula))
                        summary_add_run(summary, run, run_quality_for(run, &formula));
}

void repeated_join_turns(struct repeated *repeated, const struct rpc_plan *plan)
{
        const struct statistics *statistics = field(repeated, statistics);

        FIELD_FOREACH(event, statistics, events)
                summary_find_runs(event, repeated, event_index);
        FIELD_FOREACH(metric, statistics, metrics) {
                summary_find_runs(metric, repeated,
                                  field_length(statistics, events) + metric_index);
                if (!field(metric, from_runs))
                        summary_combine(metric, repeated, field_item(plan, metrics, metric_index));
        }
}
