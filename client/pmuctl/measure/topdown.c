#include "client/pmuctl/measure/statistics.h"

#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/terminal.h"

#define NOT_FOR_USERS "only operators may count one of its events"

typedef JSON_ARRAY(struct topdown_node) node_list;

/* On a hybrid machine: the "cpu_core/" that its name begins with. */
static size_t pmu_prefix_size(const char *name)
{
        return strchr(name, '/') ? strcspn(name, "/") + 1 : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): each call is a level deeper. */
static void add_subtree(node_list nodes, const struct rpc_pmu_metrics *tree,
                        const struct rpc_metric_definition *metric)
{
        struct topdown_node *node = object_new();

        field_copy(node, metric, name);
        field_copy(node, metric, level);
        field_copy(node, metric, parent);
        field_copy(node, metric, sample_with);
        json_append(nodes, node);
        FIELD_FOREACH(child, tree, metrics)
                if (field_is(child, parent, field_text(metric, name)) &&
                    field_number(child, level) > field_number(metric, level))
                        add_subtree(nodes, tree, child);
}

static bool has_node(node_list nodes, const char *name)
{
        JSON_FOREACH(node, nodes)
                if (field_is(node, name, name))
                        return true;
        return false;
}

/* One type of core after another. What the tables give no parent comes last. */
static node_list nodes_in_order(const struct rpc_pmu_metrics *tree)
{
        node_list nodes = array_new();

        FIELD_FOREACH(first, tree, metrics) {
                const char *prefix = field_text(first, name) ?: "";

                FIELD_FOREACH(metric, tree, metrics) {
                        const char *name = field_text(metric, name) ?: "";

                        if (field_number(metric, level) == field_number(first, level) &&
                            strncmp(name, prefix, pmu_prefix_size(prefix)) == 0 &&
                            !has_node(nodes, name))
                                add_subtree(nodes, tree, metric);
                }
        }
        return nodes;
}

static int tree_check(const struct rpc_pmu_metrics *tree, uint64_t level, struct error *err)
{
        uint64_t deepest = 0;
        bool works = false;

        FIELD_FOREACH(metric, tree, metrics) {
                works |= field_flag(metric, works);
                deepest = MAX(deepest, field_number(metric, level));
        }
        if (field(tree, no_tables))
                error_hint(err, "%s. 'sudo pmud-install-tables' installs a recent kernel's.",
                           field_text(tree, no_tables));
        if (!works)
                return error_set(err, ERROR_UNSUPPORTED, "there is no top-down analysis here: %s",
                                 field_text(field_item(tree, metrics, 0), reason)
                                         ?: "it has no metrics");
        if (deepest < level)
                cli_note("the top-down tree ends at level %" PRIu64 " here. %s", deepest,
                         err->hint);
        err->hint[0] = '\0';
        return 0;
}

int topdown_prepare(struct cli *cli, struct rpc_config *config, uint64_t level, node_list *ret,
                    struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_pmu_metrics *tree = NULL;
        CLEANUP_JSON struct rpc_properties *properties = NULL;

        field_set_number(params, topdown, level);
        int r = cli_call(cli, RPC(pmu.metrics, params, &tree), err);
        if (r == 0)
                r = tree_check(tree, level, err);
        if (r == 0)
                r = cli_call(cli, RPC(pmu.properties, NULL, &properties), err);
        if (r < 0)
                return r;

        /* A single one that the caller may not have would get the whole session denied. */
        FIELD_FOREACH(metric, tree, metrics)
                if (!field_flag(metric, restricted) || field_is(properties, role, "operator"))
                        field_append(config, metrics, json_ref(field(metric, name)));
        *ret = nodes_in_order(tree);
        return 0;
}

void topdown_fill(node_list nodes, const struct rpc_result *result,
                  const struct statistics *statistics)
{
        JSON_FOREACH(node, nodes) {
                field_set(node, value, NULL);
                field_set_text(node, quality, "unsupported");
                field_set_text(node, reason, NOT_FOR_USERS);

                FIELD_FOREACH(metric, result, metrics) {
                        const struct summary *summary =
                                field_item(statistics, metrics, metric_index);
                        /* The two have these keys alike. */
                        const struct summary *source = summary ?: (const void *)metric;

                        if (!field_is(metric, name, field_text(node, name)))
                                continue;
                        field_remove(node, reason);
                        field_set_real(node, value,
                                       summary ? field_real(summary, mean)
                                               : field_real(metric, value));
                        field_copy(node, source, unit);
                        field_copy(node, source, quality);
                        field_copy(node, source, reason);
                        field_copy(node, source, over_threshold);
                        field_copy(node, source, from_runs);
                        field_copy(node, source, combined);
                }
        }
}

static void add_row(struct table *table, const struct topdown_node *node)
{
        CLEANUP(free) char *quality = quality_describe((const struct summary *)node);
        CLEANUP(free) char *runs = summary_describe_runs((const struct summary *)node);
        const char *unit = field_text(node, unit) ?: "";
        double value = field_real(node, value);
        int indent = 2 * ((int)MAX(field_number(node, level), 1) - 1);

        /* Some tables give their shares no unit, and others spell it out. */
        if (!unit[0])
                value *= 100;
        if (!unit[0] || unit[0] == '%' || strstr(unit, "percent"))
                unit = "%";

        table_row(table);
        table_format(table, "TOP-DOWN", "%*s%s", indent, "", field_text(node, name));
        table_right(table, "SHARE", format_real(value, 1).text);
        table_suffix(table, field(node, value) ? unit : NULL);
        table_left(table, NULL, field_flag(node, over_threshold) ? "<== over its threshold" : NULL);
        table_left(table, "FROM RUNS", runs);
        table_left(table, NULL, quality);
}

static bool can_locate(const struct topdown_node *node)
{
        return field_flag(node, over_threshold) && field_length(node, sample_with) > 0;
}

static bool can_locate_below(node_list nodes, size_t index)
{
        uint64_t level = field_number(json_item(nodes, index), level);

        while (field_number(json_item(nodes, ++index), level) > level)
                if (can_locate(json_item(nodes, index)))
                        return true;
        return false;
}

/* The options that name the same target. */
static char *target_options(const struct rpc_config *config)
{
        const struct rpc_target *target = field(config, target);
        struct buffer text = { 0 };

        if (field_is(target, cpus, "all"))
                buffer_add_text(&text, " -a");
        else if (field(target, cpus))
                buffer_add_format(&text, " -C %s", field_text(target, cpus));
        else if (field(target, cgroup))
                buffer_add_format(&text, " -G '%s'", field_text(target, cgroup));
        else if (field(target, tid))
                buffer_add_format(&text, " -t %" PRIu64, field_number(target, tid));
        else if (field(target, pid) && !field_flag(target, on_exec))
                buffer_add_format(&text, " -p %" PRIu64, field_number(target, pid));
        FIELD_FOREACH(pid, target, pids)
                buffer_add_format(&text, "%s%" PRIu64, pid_index == 0 ? " -p " : ",",
                                  json_number(pid));

        if (field(config, command))
                buffer_add_format(&text, " -- %s", field_text(config, command));
        return string_from_buffer(&text);
}

void topdown_print(FILE *out, node_list nodes, const struct rpc_config *config)
{
        CLEANUP(table_clear) struct table table = { 0 };
        CLEANUP(free) char *target = target_options(config);

        JSON_FOREACH(node, nodes)
                add_row(&table, node);
        table_print_section(&table, out);

        JSON_FOREACH(node, nodes) {
                if (!can_locate(node) || can_locate_below(nodes, node_index))
                        continue;

                CLEANUP(free) char *events = describe_list(field(node, sample_with), ",");
                fputc('\n', out);
                print_line(out, "To locate %s:", field_text(node, name));
                print_line(out, "  pmuctl record -e %s%s", events, target);
        }
}
