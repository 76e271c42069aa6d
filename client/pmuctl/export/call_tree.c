#include "client/pmuctl/export/call_tree.h"

#include <search.h>

#include "client/pmuctl/base/session_id.h"

enum {
        MAX_SLICES = 250,
        /* The stacks of all slices together. */
        MAX_SLICED_STACKS = 500000,
};

static const char *const column_names[N_COLUMNS] = {
        [COLUMN_SAMPLES] = "samples",
        [COLUMN_WEIGHT] = "weight",
        [COLUMN_A] = "a",
        [COLUMN_B] = "b",
        [COLUMN_BLOCKED] = "blocked",
        [COLUMN_PREEMPTED] = "preempted",
};

/* Makes room for one more, by doubling whenever the length is a power of two. */
static void *pointers_grow(void *pointers, size_t length)
{
        if (length & (length - 1))
                return pointers;
        return allocated(reallocarray(pointers, MAX(2 * length, 1), sizeof(void *)));
}

static int compare_functions(const void *a, const void *b)
{
        const struct function *left = a, *right = b;

        return strcmp(left->name, right->name) ?: strcmp(left->object, right->object);
}

static struct function *find_function(struct call_tree *tree, const char *name, const char *object,
                                      const char *kind)
{
        struct function wanted = { (char *)(name ?: "[unknown]"), (char *)object };
        struct function **found =
                allocated(tsearch(&wanted, &tree->functions_by_name, compare_functions));

        if (*found == &wanted) {
                *found = allocated(malloc(sizeof(**found)));
                **found = (struct function){ allocated(strdup(wanted.name)),
                                             allocated(strdup(object)), kind, tree->n_functions };
                tree->functions = pointers_grow(tree->functions, tree->n_functions);
                tree->functions[tree->n_functions++] = *found;
        }
        return *found;
}

static const char *kind_of(const struct rpc_frame *frame)
{
        if (field_is(frame, object, "[kernel]"))
                return "kernel";
        if (field_is(frame, object, "[jit]"))
                return "jit";
        return field(frame, symbol) ? "user" : "unnamed";
}

/* The stacks of a page share their frames, so each frame remembers the answer. */
static struct function *function_of(struct call_tree *tree, struct rpc_frame *frame)
{
        struct function *function = json_object_get_userdata(json_raw(frame));

        if (!function) {
                function = find_function(tree, field_text(frame, name),
                                         field_text(frame, object) ?: "[unknown]", kind_of(frame));
                json_object_set_userdata(json_raw(frame), function, NULL);
        }
        return function;
}

static struct call_node *add_node(struct call_tree *tree, struct call_node *caller,
                                  const struct function *function)
{
        struct call_node *node = allocated(malloc(sizeof(*node)));

        *node = (struct call_node){ function, .caller = caller, .index = tree->n_nodes,
                                    .depth = caller ? caller->depth + 1 : 0 };
        tree->nodes = pointers_grow(tree->nodes, tree->n_nodes);
        tree->nodes[tree->n_nodes++] = node;
        return node;
}

static int compare_callees(const void *a, const void *b)
{
        uintptr_t left = (uintptr_t)((const struct call_node *)a)->function;
        uintptr_t right = (uintptr_t)((const struct call_node *)b)->function;

        return (left > right) - (left < right);
}

static struct call_node *find_callee(struct call_tree *tree, struct call_node *caller,
                                     const struct function *function)
{
        if (!caller->first_callee)
                caller->first_callee = add_node(tree, caller, function);
        if (caller->first_callee->function == function)
                return caller->first_callee;

        struct call_node wanted = { function };
        struct call_node **found =
                allocated(tsearch(&wanted, &caller->other_callees, compare_callees));
        if (*found == &wanted)
                *found = add_node(tree, caller, function);
        return *found;
}

static struct call_node *find_stack(struct call_tree *tree, const struct stack *stack)
{
        struct call_node *node = find_callee(tree, tree->nodes[0],
                                             find_function(tree, stack->process, "", "process"));

        for (size_t i = 0; i < stack->n_frames; i++)
                node = find_callee(tree, node, function_of(tree, stack->frames[i]));
        return node;
}

static int on_stack(const struct stack *stack, void *tree, struct error *err)
{
        struct call_node *node = find_stack(tree, stack);

        node->self[COLUMN_SAMPLES] += stack->n_samples;
        node->self[COLUMN_WEIGHT] = add_saturating(node->self[COLUMN_WEIGHT], stack->period);
        if (string_equal(node->function->object, "[blocked]"))
                node->self[COLUMN_BLOCKED] = node->self[COLUMN_WEIGHT];
        if (string_equal(node->function->object, "[preempted]"))
                node->self[COLUMN_PREEMPTED] = node->self[COLUMN_WEIGHT];
        return 0;
}

static void sum_totals(struct call_tree *tree)
{
        for (size_t i = tree->n_nodes; i-- > 0;) {
                struct call_node *node = tree->nodes[i];

                for (size_t c = 0; c < N_COLUMNS; c++) {
                        node->total[c] = add_saturating(node->total[c], node->self[c]);
                        if (node->caller)
                                node->caller->total[c] =
                                        add_saturating(node->caller->total[c], node->total[c]);
                }
        }
}

struct call_node *call_tree_root(struct call_tree *tree)
{
        /* The object keeps the root apart from a process of that name. */
        return tree->n_nodes > 0 ? tree->nodes[0]
                                 : add_node(tree, NULL, find_function(tree, "all", "/", "process"));
}

struct call_node *call_tree_callee(struct call_tree *tree, struct call_node *caller,
                                   const char *name)
{
        return find_callee(tree, caller, find_function(tree, name, "", "user"));
}

void call_tree_end_difference(struct call_tree *tree, double a_divisor, double b_divisor)
{
        double whole = 0;

        call_tree_root(tree);
        for (size_t i = 0; i < tree->n_nodes; i++)
                whole += (double)tree->nodes[i]->self[COLUMN_A] / a_divisor +
                         (double)tree->nodes[i]->self[COLUMN_B] / b_divisor;

        /* Only ratios are shown, so any scale will do at which rounding loses nothing. */
        double scale = whole > 0 ? 0x1p36 / whole : 0;
        for (size_t i = 0; i < tree->n_nodes; i++) {
                uint64_t *self = tree->nodes[i]->self;

                self[COLUMN_A] = (uint64_t)((double)self[COLUMN_A] / a_divisor * scale);
                self[COLUMN_B] = (uint64_t)((double)self[COLUMN_B] / b_divisor * scale);
                self[COLUMN_WEIGHT] = self[COLUMN_A] + self[COLUMN_B];
        }
        tree->is_difference = true;
        sum_totals(tree);
}

int call_tree_read(struct call_tree *tree, struct source *source, struct error *err)
{
        call_tree_root(tree);
        source->prefers_wall = true;

        int r = source_stacks(source, false, on_stack, tree, err);
        tree->is_thread_time = source->is_thread_time;
        sum_totals(tree);
        return r;
}

struct slicing {
        struct call_tree *tree;
        struct json_writer json;
};

static int on_sliced_stack(const struct stack *stack, void *context, struct error *err)
{
        struct slicing *slicing = context;

        json_put_u64(&slicing->json, NULL, find_stack(slicing->tree, stack)->index);
        json_put_u64(&slicing->json, NULL, stack->n_samples);
        json_put_u64(&slicing->json, NULL, stack->period);
        return 0;
}

/* A slice has no more stacks than the whole, nor all together more than there are samples. */
static uint64_t count_slices(const struct call_tree *tree)
{
        size_t n_stacks = 0;

        for (size_t i = 0; i < tree->n_nodes; i++)
                n_stacks += tree->nodes[i]->self[COLUMN_SAMPLES] > 0;
        if (tree->nodes[0]->total[COLUMN_SAMPLES] <= MAX_SLICED_STACKS)
                return n_stacks > 0 ? MAX_SLICES : 0;
        return MIN(MAX_SLICES, MAX_SLICED_STACKS / MAX(n_stacks, 1));
}

static int read_slice(struct slicing *slicing, const struct source *whole, uint64_t from_ns,
                      uint64_t to_ns, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(whole->run);
        /* The whole has had its notes. */
        CLEANUP_JSON struct export_info *unheard = object_new();
        struct source source = {
                whole->cli, whole->options,   whole->run,
                unheard,    .params = params, .prefers_wall = whole->prefers_wall
        };

        field_set_number(params, from_ns, from_ns);
        field_set_number(params, to_ns, to_ns);
        json_begin_object(&slicing->json, NULL);
        json_put_u64(&slicing->json, "from", from_ns);
        json_put_u64(&slicing->json, "to", to_ns);
        json_begin_array(&slicing->json, "stacks");
        int r = source_stacks(&source, false, on_sliced_stack, slicing, err);
        json_end_array(&slicing->json);
        json_end_object(&slicing->json);
        return r;
}

int call_tree_read_slices(struct call_tree *tree, struct source *source, uint64_t step_ns,
                          struct error *err)
{
        struct slicing slicing = { tree, { &tree->slices } };
        uint64_t n_slices = count_slices(tree), length_ns = source->to_ns - source->from_ns;
        int r = 0;

        if (n_slices < 2 || length_ns <= step_ns)
                return 0;

        step_ns = roundup(length_ns / n_slices + 1, step_ns);
        json_begin_array(&slicing.json, NULL);
        for (uint64_t from_ns = source->from_ns, to_ns; r >= 0 && from_ns < source->to_ns;
             from_ns = to_ns) {
                to_ns = MIN(roundup(from_ns + 1, step_ns), source->to_ns);
                r = read_slice(&slicing, source, from_ns, to_ns, err);
        }
        json_end_array(&slicing.json);
        if (tree->slices.failed)
                exit_no_memory();
        return r;
}

static void keep(void *pointer)
{
}

static void function_free(void *pointer)
{
        struct function *function = pointer;

        free(function->name);
        free(function->object);
        free(function);
}

void call_tree_clear(struct call_tree *tree)
{
        for (size_t i = 0; i < tree->n_nodes; i++) {
                tdestroy(tree->nodes[i]->other_callees, keep);
                free(tree->nodes[i]);
        }
        tdestroy(tree->functions_by_name, function_free);
        buffer_clear(&tree->slices);
        free(tree->nodes);
        free(tree->functions);
        *tree = (struct call_tree){ 0 };
}

static void write_function(const struct function *function, struct json_writer *json)
{
        const char *slash = strrchr(function->object, '/');

        json_begin_array(json, NULL);
        json_put_string(json, NULL, function->name);
        json_put_string(json, NULL, slash ? slash + 1 : function->object);
        json_put_string(json, NULL, function->kind);
        json_end_array(json);
}

void call_tree_write(const struct call_tree *tree, struct json_writer *json)
{
        json_begin_array(json, "functions");
        for (size_t i = 0; i < tree->n_functions; i++)
                write_function(tree->functions[i], json);
        json_end_array(json);

        json_begin_array(json, "function_of");
        for (size_t i = 0; i < tree->n_nodes; i++)
                json_put_u64(json, NULL, tree->nodes[i]->function->index);
        json_end_array(json);

        /* How many nodes back, which is mostly 1. */
        json_begin_array(json, "caller_distance");
        for (size_t i = 0; i < tree->n_nodes; i++)
                json_put_u64(json, NULL, i > 0 ? i - tree->nodes[i]->caller->index : 0);
        json_end_array(json);

        if (tree->slices.size > 0)
                json_put_json(json, "slices", tree->slices.data);

        json_begin_object(json, "columns");
        for (size_t c = 0; c < N_COLUMNS; c++) {
                if (c >= COLUMN_A &&
                    !(c < COLUMN_BLOCKED ? tree->is_difference : tree->is_thread_time))
                        continue;

                json_begin_array(json, column_names[c]);
                for (size_t i = 0; i < tree->n_nodes; i++)
                        json_put_u64(json, NULL, tree->nodes[i]->self[c]);
                json_end_array(json);
        }
        json_end_object(json);
}
