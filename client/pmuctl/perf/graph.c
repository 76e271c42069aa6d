#include "client/pmuctl/perf/histogram.h"

#define MARGIN "            "
#define INDENT "          "

struct branch {
        const struct function *function;
        uint64_t period;
        struct branch *children;
        size_t n_children;
};

struct drawing {
        FILE *out;
        double total_period;
        double min_period;
        /* What each line begins with at this depth. */
        struct buffer prefix;
};

static void branch_clear(struct branch *branch)
{
        for (size_t i = 0; i < branch->n_children; i++)
                branch_clear(&branch->children[i]);
        free(branch->children);
}

static struct branch *branch_child(struct branch *branch, const struct function *function)
{
        for (size_t i = 0; i < branch->n_children; i++)
                if (branch->children[i].function == function)
                        return &branch->children[i];

        struct branch *child = allocated(ARRAY_APPEND(branch->children, branch->n_children));
        child->function = function;
        return child;
}

/*
 * With children, callers come first: a row's own samples bring their whole stacks, and the others
 * what the row has called. Without, stacks run from the row out to its callers.
 */
static void add_use(struct branch *branch, const struct stack_use *use, bool has_children)
{
        const struct summed_stack *stack = use->stack;
        size_t n_frames = use->frame > 0 ? use->frame + 1 : stack->n_frames;

        branch->period += stack->weight.period;
        for (size_t i = 0; i < n_frames; i++) {
                branch = branch_child(branch, stack->frames[has_children ? n_frames - 1 - i : i]);
                branch->period += stack->weight.period;
        }
}

static bool has_one_way(const struct branch *branch)
{
        return branch->n_children == 1 && branch->children[0].period == branch->period;
}

static void print_name(const struct drawing *drawing, const struct branch *branch)
{
        CLEANUP(free) char *name = function_name(branch->function, 1);

        fprintf(drawing->out, "%s\n", name);
}

/* The functions that follow it without a fork. Gives the last. */
static struct branch *print_run(const struct drawing *drawing, struct branch *branch)
{
        for (; has_one_way(branch); branch = branch->children) {
                fputs(drawing->prefix.data, drawing->out);
                print_name(drawing, branch->children);
        }
        return branch;
}

static void extend_prefix(struct drawing *drawing, const char *text)
{
        buffer_add_text(&drawing->prefix, text);
        if (drawing->prefix.failed)
                exit_no_memory();
}

static int compare_branches(const void *a, const void *b)
{
        const struct branch *x = a, *y = b;

        return (x->period < y->period) - (x->period > y->period);
}

static void print_forks(struct drawing *drawing, struct branch *branch)
{
        size_t n_shown = 0, prefix_size = drawing->prefix.size;

        if (branch->n_children > 1)
                qsort(branch->children, branch->n_children, sizeof(*branch), compare_branches);
        while (n_shown < branch->n_children &&
               (double)branch->children[n_shown].period >= drawing->min_period)
                n_shown++;

        for (size_t i = 0; i < n_shown; i++) {
                struct branch *child = &branch->children[i];
                bool is_last = i + 1 == n_shown;

                fprintf(drawing->out, "%s|" INDENT "\n%s%c--%.2f%%--", drawing->prefix.data,
                        drawing->prefix.data, is_last ? ' ' : '|',
                        100 * (double)child->period / drawing->total_period);
                print_name(drawing, child);
                extend_prefix(drawing, is_last ? " " INDENT : "|" INDENT);
                print_forks(drawing, print_run(drawing, child));
                buffer_resize(&drawing->prefix, prefix_size);
        }
}

void graph_print(FILE *out, const struct histogram *histogram, const struct histogram_row *row,
                 const struct graph_layout *layout)
{
        double total = (double)histogram->totals[row->key.owner.event].period;
        struct drawing drawing = { out, total, total * layout->min_percent / 100 };
        struct branch root = { 0 }, *trunk = &root;

        if ((double)histogram_row_weight(histogram, row) < drawing.min_period)
                return;

        for (size_t i = 0; i < row->n_uses; i++)
                add_use(&root, &row->uses[i], histogram->has_children);
        extend_prefix(&drawing, MARGIN);
        if (layout->omits_first && has_one_way(trunk) &&
            trunk->children->function == row->key.function)
                trunk = trunk->children;
        if (has_one_way(trunk)) {
                fputs(MARGIN "|\n" MARGIN "---", out);
                print_name(&drawing, trunk->children);
                extend_prefix(&drawing, "   ");
                trunk = print_run(&drawing, trunk->children);
        }
        print_forks(&drawing, trunk);
        fputc('\n', out);

        buffer_clear(&drawing.prefix);
        branch_clear(&root);
}
