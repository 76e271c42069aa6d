#include "daemon/metrics/condition.h"

#include <math.h>

enum {
        MAX_NAMES_BYTES = 300
};

/* The metrics are numbered after the events. */
static const char *layout_name(const struct result *layout, size_t index)
{
        return index < layout->n_events ? layout->events[index].name
                                        : layout->metrics[index - layout->n_events].name;
}

static int layout_find(const struct result *layout, const struct formula_node *node,
                       struct error *err)
{
        CLEANUP(buffer_clear) struct buffer name = { 0 };
        CLEANUP(buffer_clear) struct buffer all = { 0 };

        for (size_t i = 0; i < node->size; i++)
                if (!strchr(" \\", node->text[i]))
                        buffer_add(&name, node->text + i, 1);

        for (size_t i = 0; i < layout->n_events + layout->n_metrics; i++) {
                if (string_equal(layout_name(layout, i), name.data))
                        return (int)i;
                if (all.size < MAX_NAMES_BYTES)
                        buffer_add_format(&all, "%s[%s]", i > 0 ? ", " : "",
                                          layout_name(layout, i));
        }

        error_hint(err, "Write each in brackets. It has %s.", all.data ?: "none");
        return error_set(err, ERROR_INVALID_PARAMS, "the session has no event or metric '%.100s'",
                         name.data ?: "");
}

/* The names come in the order of the text. */
static int bind_text(struct buffer *out, const char *text, const struct result *layout,
                     struct error *err)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };

        int r = formula_parse(&formula, text, err);
        for (size_t i = 0; r >= 0 && i < formula.n_nodes; i++) {
                const struct formula_node *node = &formula.nodes[i];

                if (node->op > OP_NAME && node->op < OP_PARENTHESES)
                        return error_set(err, ERROR_INVALID_PARAMS, "a condition cannot use '%.*s'",
                                         (int)node->size, node->text);
                if (node->op != OP_EVENT && node->op != OP_NAME)
                        continue;

                r = layout_find(layout, node, err);
                buffer_add(out, text, (size_t)(node->text - text));
                buffer_add_format(out, node->op == OP_EVENT ? "%d" : "[%d]", r);
                text = node->text + node->size;
        }
        buffer_add_text(out, text);
        return r;
}

int condition_bind(struct condition *condition, const char *text, const struct result *layout,
                   struct error *err)
{
        CLEANUP(buffer_clear) struct buffer bound = { 0 };

        condition_clear(condition);
        int r = bind_text(&bound, text, layout, err);
        if (r < 0)
                return r;

        condition->bound = buffer_steal(&bound);
        return condition->bound ? formula_parse_bound(&condition->formula, condition->bound, err)
                                : error_no_memory(err);
}

void condition_clear(struct condition *condition)
{
        formula_clear(&condition->formula);
        free(steal(condition->bound));
}

int condition_check(const char *text, const struct plan *plan, struct error *err)
{
        CLEANUP(condition_clear) struct condition condition = { 0 };
        CLEANUP(free)
        struct result_event *events = calloc(plan->list.n_events + 1, sizeof(*events));
        if (!events)
                return error_no_memory(err);

        for (size_t i = 0; i < plan->list.n_events; i++)
                events[i].name = plan->list.events[i].name;
        return condition_bind(&condition, text,
                              &(struct result){ .events = events,
                                                .n_events = plan->list.n_events,
                                                .metrics = plan->metrics,
                                                .n_metrics = plan->n_metrics },
                              err);
}

static struct formula_value input_value(size_t index, void *context)
{
        const struct metric_span *span = context;
        const struct result *layout = span->layout;

        if (index >= layout->n_events) {
                struct metric_value value =
                        metric_over_all(&layout->metrics[index - layout->n_events], span);

                return (struct formula_value){ value.value, (int)value.quality };
        }

        struct count count = result_sum(layout, span->grid, index);
        return (struct formula_value){ (double)count.value * layout->events[index].scale,
                                       (int)count.quality };
}

enum truth condition_evaluate(struct condition *condition, const struct interval_counts *interval)
{
        struct metric_span span = { interval->layout, interval->grid, interval->layout->n_rows,
                                    interval->time_ns - interval->from_ns };
        struct formula_inputs inputs = { input_value, &span, (double)span.elapsed_ns / NS_PER_S };

        if (!condition->formula.nodes)
                return TRUTH_UNKNOWN;

        struct formula_value value = formula_evaluate(&condition->formula, &inputs);
        if (isnan(value.number) || value.doubt > QUALITY_SCALED)
                return TRUTH_UNKNOWN;
        return value.number != 0 ? TRUTH_TRUE : TRUTH_FALSE;
}
