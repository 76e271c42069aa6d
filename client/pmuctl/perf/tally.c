#include "client/pmuctl/perf/tally.h"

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

static const char *intern_text(struct tally *tally, const char *text)
{
        return text ? intern(&tally->texts, 0, text, strlen(text) + 1) : NULL;
}

void tally_clear(struct tally *tally)
{
        for (size_t i = 0; i < tally->n_rows; i++)
                free(tally->rows[i]->uses);
        free(tally->rows);
        tdestroy(tally->texts, free);
        tdestroy(tally->functions, free);
        tdestroy(tally->stack_tree, free);
        tdestroy(tally->row_tree, free);
        buffer_clear(&tally->scratch);
}

static const struct function *intern_function(struct tally *tally, const struct place *place)
{
        struct function function = { intern_text(tally, place->object), intern_text(tally, place->symbol),
                                     place->symbol ? 0 : place->function_start ?: place->offset };

        return intern(&tally->functions, 0, &function, sizeof(function));
}

static int add_sample(const struct perf_sample *sample, void *context, struct error *err)
{
        struct tally *tally = context;
        struct owner owner = { sample->event, tally->keys & 1 << SORT_PID ? sample->tid : 0 };

        if (tally->keys & (1 << SORT_COMM | 1 << SORT_PID))
                owner.comm = intern_text(tally, sample->thread ?: figure(":%d", sample->tid).text);

        buffer_resize(&tally->scratch, 0);
        buffer_add(&tally->scratch, &owner, sizeof(owner));
        for (size_t i = 0; i < sample->n_places; i++)
                buffer_add(&tally->scratch,
                           &(const struct function *){ intern_function(tally, sample->places[i]) },
                           sizeof(struct function *));
        if (tally->scratch.failed)
                exit_no_memory();

        struct tallied_stack *stack =
                intern(&tally->stack_tree, offsetof(struct tallied_stack, owner),
                       tally->scratch.data, tally->scratch.size);
        stack->n_frames = sample->n_places;
        stack->weight.n_samples++;
        stack->weight.period += sample->period;
        tally->totals[sample->event].n_samples++;
        tally->totals[sample->event].period += sample->period;
        return 0;
}

/* A stack counts once in a row, however often it passes through it. */
static struct tally_row *add_use(struct tally *tally, const struct tallied_stack *stack,
                                 size_t frame)
{
        const struct function *function = stack->frames[frame];
        struct row_key key = { stack->owner, tally->keys & 1 << SORT_DSO ? function->object : NULL,
                               tally->keys & 1 << SORT_SYMBOL ? function : NULL };
        struct tally_row *row =
                intern(&tally->row_tree, offsetof(struct tally_row, key), &key, sizeof(key));

        if (row->n_uses == 0)
                *allocated(ARRAY_APPEND(tally->rows, tally->n_rows)) = row;
        if (row->n_uses == 0 || row->uses[row->n_uses - 1].stack != stack) {
                *allocated(ARRAY_APPEND(row->uses, row->n_uses)) =
                        (struct stack_use){ stack, frame };
                row->total_period += stack->weight.period;
        }
        return row;
}

static void add_stack(const void *node, VISIT visit, void *context)
{
        const struct tallied_stack *stack = (const void *)(*(struct interned *const *)node + 1);
        struct tally *tally = context;

        if (visit != postorder && visit != leaf)
                return;

        struct tally_row *row = add_use(tally, stack, 0);
        row->self.n_samples += stack->weight.n_samples;
        row->self.period += stack->weight.period;
        for (size_t i = stack->n_frames - 1; tally->has_children && i > 0; i--)
                add_use(tally, stack, i);
}

static int compare_rows(const void *a, const void *b, void *tally)
{
        uint64_t x = tally_row_weight(tally, *(struct tally_row *const *)a);
        uint64_t y = tally_row_weight(tally, *(struct tally_row *const *)b);

        return (x < y) - (x > y);
}

int tally_read(struct tally *tally, struct source *source, struct error *err)
{
        int r = perf_samples_walk(source, add_sample, tally, err);
        if (r < 0 || !tally->stack_tree)
                return r;

        twalk_r(tally->stack_tree, add_stack, tally);
        qsort_r(tally->rows, tally->n_rows, sizeof(struct tally_row *), compare_rows, tally);
        return 0;
}

char *function_name(const struct function *function, int n_digits)
{
        if (function->symbol)
                return string_printable(function->symbol);
        return string_format("0x%0*" PRIx64, n_digits, function->offset);
}
