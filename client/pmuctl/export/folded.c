/* A line for each stack, as flamegraph.pl, inferno and speedscope read them. */

#include "client/pmuctl/export/formats.h"
#include "proto/text.h"

struct folding {
        struct export *export;
        struct buffer line;
};

/* The format has no way to quote its separator. */
static void add_name(struct buffer *line, const char *name)
{
        size_t begin = line->size;

        text_add_printable(line, name && name[0] ? name : "[unknown]");
        for (size_t i = begin; i < line->size; i++)
                if (line->data[i] == ';')
                        line->data[i] = ':';
}

static int on_stack(const struct stack *stack, void *context, struct error *err)
{
        struct folding *folding = context;
        struct buffer *line = &folding->line;

        add_name(line, stack->process);
        for (size_t i = 0; i < stack->n_frames; i++) {
                buffer_add_text(line, ";");
                add_name(line, field_text(stack->frames[i], name));
        }
        buffer_add_format(line, " %" PRIu64 "\n",
                          folding->export->by_period || folding->export->source.is_thread_time
                                  ? stack->period
                                  : stack->n_samples);
        return destination_drain(&folding->export->destination, line, err);
}

int folded_export(struct export *export, struct error *err)
{
        struct folding folding = { export };
        int r = source_stacks(&export->source, false, on_stack, &folding, err);

        buffer_clear(&folding.line);
        return r;
}
