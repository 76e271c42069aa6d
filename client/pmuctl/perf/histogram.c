#include "client/pmuctl/perf/histogram.h"

#include <search.h>

#include "client/pmuctl/text/format.h"

/* In a tree. What it stands for follows it, and ends with its key. */
struct interned {
        const void *key;
        size_t key_size;
};

static int compare_entries(const void *a, const void *b)
{
        const struct interned *x = a, *y = b;

        if (x->key_size != y->key_size)
                return x->key_size < y->key_size ? -1 : 1;
        return memcmp(x->key, y->key, x->key_size);
}

/* Gives the one struct that has this key at key_offset. A new one is zero before that. */
static void *intern(void **tree, size_t key_offset, const void *key, size_t key_size)
{
        struct interned **slot = tfind(&(struct interned){ key, key_size }, tree, compare_entries);
        if (slot)
                return *slot + 1;

        struct interned *entry = allocated(calloc(1, sizeof(*entry) + key_offset + key_size));
        *entry = (struct interned){ memcpy((char *)(entry + 1) + key_offset, key, key_size),
                                    key_size };
        allocated(tsearch(entry, tree, compare_entries));
        return entry + 1;
}

static const char *intern_text(struct histogram *histogram, const char *text)
{
        return text ? intern(&histogram->texts, 0, text, strlen(text) + 1) : NULL;
}

void histogram_clear(struct histogram *histogram)
{
        for (size_t i = 0; i < histogram->n_rows; i++)
                free(histogram->rows[i]->uses);
        free(histogram->rows);
        tdestroy(histogram->texts, free);
        tdestroy(histogram->functions, free);
        tdestroy(histogram->stack_tree, free);
        tdestroy(histogram->row_tree, free);
        buffer_clear(&histogram->scratch);
}

static const struct function *intern_function(struct histogram *histogram,
                                              const struct place *place)
{
        struct function function = { intern_text(histogram, place->object), intern_text(histogram, place->symbol),
                                     place->symbol ? 0 : place->function_start ?: place->offset };

        return intern(&histogram->functions, 0, &function, sizeof(function));
}

static int add_sample(const struct perf_sample *sample, void *context, struct error *err)
{
        struct histogram *histogram = context;
        struct owner owner = { sample->event, histogram->keys & 1 << SORT_PID ? sample->tid : 0 };

        if (histogram->keys & (1 << SORT_COMM | 1 << SORT_PID))
                owner.comm =
                        intern_text(histogram, sample->thread ?: figure(":%d", sample->tid).text);

        buffer_resize(&histogram->scratch, 0);
        buffer_add(&histogram->scratch, &owner, sizeof(owner));
        for (size_t i = 0; i < sample->n_places; i++)
                buffer_add(
                        &histogram->scratch,
                        &(const struct function *){ intern_function(histogram, sample->places[i]) },
                        sizeof(struct function *));
        if (histogram->scratch.failed)
                exit_no_memory();

        struct summed_stack *stack =
                intern(&histogram->stack_tree, offsetof(struct summed_stack, owner),
                       histogram->scratch.data, histogram->scratch.size);
        stack->n_frames = sample->n_places;
        stack->weight.n_samples++;
        stack->weight.period += sample->period;
        histogram->totals[sample->event].n_samples++;
        histogram->totals[sample->event].period += sample->period;
        return 0;
}

/* A stack counts once in a row, however often it passes through it. */
static struct histogram_row *add_use(struct histogram *histogram, const struct summed_stack *stack,
                                     size_t frame)
{
        const struct function *function = stack->frames[frame];
        struct row_key key = { stack->owner,
                               histogram->keys & 1 << SORT_DSO ? function->object : NULL,
                               histogram->keys & 1 << SORT_SYMBOL ? function : NULL };
        struct histogram_row *row = intern(&histogram->row_tree,
                                           offsetof(struct histogram_row, key), &key, sizeof(key));

        if (row->n_uses == 0)
                *allocated(ARRAY_APPEND(histogram->rows, histogram->n_rows)) = row;
        if (row->n_uses == 0 || row->uses[row->n_uses - 1].stack != stack) {
                *allocated(ARRAY_APPEND(row->uses, row->n_uses)) =
                        (struct stack_use){ stack, frame };
                row->total_period += stack->weight.period;
        }
        return row;
}

static void add_stack(const void *node, VISIT visit, void *context)
{
        const struct summed_stack *stack = (const void *)(*(struct interned *const *)node + 1);
        struct histogram *histogram = context;

        if (visit != postorder && visit != leaf)
                return;

        struct histogram_row *row = add_use(histogram, stack, 0);
        row->self.n_samples += stack->weight.n_samples;
        row->self.period += stack->weight.period;
        for (size_t i = stack->n_frames - 1; histogram->has_children && i > 0; i--)
                add_use(histogram, stack, i);
}

static int compare_rows(const void *a, const void *b, void *histogram)
{
        uint64_t x = histogram_row_weight(histogram, *(struct histogram_row *const *)a);
        uint64_t y = histogram_row_weight(histogram, *(struct histogram_row *const *)b);

        return (x < y) - (x > y);
}

int histogram_read(struct histogram *histogram, struct source *source, struct error *err)
{
        int r = perf_samples_walk(source, add_sample, histogram, err);
        if (r < 0 || !histogram->stack_tree)
                return r;

        twalk_r(histogram->stack_tree, add_stack, histogram);
        qsort_r(histogram->rows, histogram->n_rows, sizeof(struct histogram_row *), compare_rows,
                histogram);
        return 0;
}

char *function_name(const struct function *function, int n_digits)
{
        if (function->symbol)
                return string_printable(function->symbol);
        return string_format("0x%0*" PRIx64, n_digits, function->offset);
}
