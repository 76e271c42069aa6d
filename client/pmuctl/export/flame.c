/*
 * Callers stand above what they call. A frame is an svg of its own, which clips its label, and is
 * placed in percent, so that the graph fits any width, even in a viewer that runs no script.
 */
#include "client/pmuctl/export/flame.h"

#include <inttypes.h>
#include <search.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/markup.h"
#include "client/pmuctl/text/format.h"

enum {
        MAX_FRAMES = 20000,
        HEADER_HEIGHT = 56,
        ROW_HEIGHT = 19,
        FOOTER_HEIGHT = 4,
        N_SHADES = 4,
};

extern const char flame_css[], flame_js[];

struct frame {
        const char *name;
        /* Its class in flame.css. */
        const char *kind;
        uint64_t n_samples;
        /* The sum of their periods, which is its width. */
        uint64_t period;
        /* A tsearch() tree, by name. */
        void *callees;
};

/* One pass over the frames that are wide enough. Without `out` it only measures. */
struct pass {
        struct buffer *out;
        uint64_t total;
        uint64_t min_period;
        uint64_t left;
        size_t depth;
        size_t n_rows;
        size_t n_frames;
        bool pruned;
};

static int compare_names(const void *a, const void *b)
{
        return strcmp(((const struct frame *)a)->name, ((const struct frame *)b)->name);
}

static void frame_free(void *pointer)
{
        struct frame *frame = pointer;

        tdestroy(frame->callees, frame_free);
        free(frame);
}

/* Without a place it is a process. */
static const char *kind_of(const struct rpc_frame *place)
{
        if (!place)
                return "process";
        if (field_is(place, object, "[kernel]"))
                return "kernel";
        if (field_is(place, object, "[jit]"))
                return "jit";
        return field(place, symbol) ? "user" : "unnamed";
}

static struct frame *frame_callee(struct frame *caller, const char *name,
                                  const struct rpc_frame *place)
{
        struct frame wanted = { name ?: "[unknown]" };
        struct frame **found = allocated(tsearch(&wanted, &caller->callees, compare_names));

        if (*found == &wanted) {
                size_t size = strlen(wanted.name) + 1;
                struct frame *made = allocated(malloc(sizeof(*made) + size));

                *made = (struct frame){ memcpy(made + 1, wanted.name, size), kind_of(place) };
                *found = made;
        }
        return *found;
}

static struct frame *frame_charge(struct frame *frame, const struct stack *stack)
{
        frame->n_samples += stack->n_samples;
        frame->period = add_saturating(frame->period, stack->period);
        return frame;
}

static int on_stack(const struct stack *stack, void *context, struct error *err)
{
        struct frame *frame = frame_charge(context, stack);

        frame = frame_charge(frame_callee(frame, stack->process, NULL), stack);
        for (size_t i = 0; i < stack->n_frames; i++) {
                const struct rpc_frame *place = stack->frames[i];

                frame = frame_charge(frame_callee(frame, field_text(place, name), place), stack);
        }
        return 0;
}

static void frame_draw(const struct frame *frame, const struct pass *pass)
{
        double percent = 100.0 / (double)pass->total;
        double width = (double)frame->period * percent;
        uint64_t shade = hash_bytes(HASH_SEED, frame->name, strlen(frame->name)) % N_SHADES;

        buffer_add_format(pass->out,
                          "<svg class=\"%s s%" PRIu64 "\" x=\"%.7g%%\" y=\"%zu\" width=\"%.7g%%\" "
                          "height=\"%d\"><title>",
                          frame->kind, shade, (double)pass->left * percent,
                          HEADER_HEIGHT + pass->depth * ROW_HEIGHT, width, ROW_HEIGHT);
        markup_add_text(pass->out, frame->name);
        buffer_add_format(pass->out,
                          " (%" PRIu64 " sample%s, %.2f%%)</title>"
                          "<rect width=\"100%%\" height=\"100%%\"/><text x=\"5\" y=\"13.5\">",
                          frame->n_samples, plural(frame->n_samples), width);
        markup_add_text(pass->out, frame->name);
        buffer_add_text(pass->out, "</text></svg>\n");
}

static void frame_visit(const struct frame *frame, struct pass *pass);

static void visit_callee(const void *node, VISIT when, void *context)
{
        if (when == postorder || when == leaf)
                frame_visit(*(struct frame *const *)node, context);
}

static void frame_visit(const struct frame *frame, struct pass *pass)
{
        uint64_t left = pass->left;

        if (frame->period >= pass->min_period) {
                if (pass->out)
                        frame_draw(frame, pass);
                pass->n_frames++;
                pass->depth++;
                pass->n_rows = MAX(pass->n_rows, pass->depth);
                twalk_r(frame->callees, visit_callee, pass);
                pass->depth--;
        } else {
                pass->pruned = frame->period > 0 || pass->pruned;
        }
        pass->left = add_saturating(left, frame->period);
}

/* Leaves out the narrowest frames, until a browser can cope with the rest. */
static struct pass measure(const struct frame *root)
{
        for (uint64_t min_period = 1;; min_period = add_saturating(min_period, min_period)) {
                struct pass pass = { .total = root->period, .min_period = min_period };

                frame_visit(root, &pass);
                if (pass.n_frames <= MAX_FRAMES || min_period == UINT64_MAX)
                        return pass;
                min_period = MAX(min_period, root->period / (MAX_FRAMES * 64));
        }
}

static void add_header(struct buffer *out, const struct source *source, const struct frame *root,
                       size_t height)
{
        CLEANUP(free) char *title = source_title(source);
        uint64_t n_samples = MAX(field_number(source->profiled_event, samples), root->n_samples);

        buffer_add_format(out,
                          "<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flame\" width=\"100%%\" "
                          "height=\"%zu\">\n<style>%s</style>\n"
                          "<rect class=\"backdrop\" width=\"100%%\" height=\"100%%\"/>\n"
                          "<text class=\"heading\" x=\"4\" y=\"22\">",
                          height, flame_css);
        if (root->n_samples < n_samples)
                buffer_add_format(out, "%s of ", format_count(root->n_samples).text);
        buffer_add_format(out, "%s sample%s of ", format_count(n_samples).text, plural(n_samples));
        markup_add_text(out, field_text(source->profiled_event, name));
        buffer_add_text(out, " in ");
        markup_add_text(out, title);
        buffer_add_format(out,
                          "</text>\n<foreignObject width=\"100%%\" height=\"%d\">"
                          "<div xmlns=\"http://www.w3.org/1999/xhtml\" class=\"controls\"></div>"
                          "</foreignObject>\n",
                          HEADER_HEIGHT);
}

static void add_footer(struct buffer *out, const struct pass *pass)
{
        buffer_add_format(out, "<text class=\"details\" x=\"4\" y=\"%d\">", HEADER_HEIGHT - 9);
        if (pass->pruned)
                buffer_add_format(out, "Frames narrower than %.2g%% are left out.",
                                  100.0 * (double)pass->min_period / (double)pass->total);
        buffer_add_format(out, "</text>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_js);
}

int flame_add(struct buffer *out, struct source *source, struct error *err)
{
        struct frame root = { "all", "process" };

        int r = source_stacks(source, false, on_stack, &root, err);
        if (r == 0) {
                struct pass size = measure(&root);
                size_t height = HEADER_HEIGHT + size.n_rows * ROW_HEIGHT + FOOTER_HEIGHT;

                add_header(out, source, &root, height);
                buffer_add_text(out, "<g class=\"frames\">\n");
                frame_visit(&root, &(struct pass){ out, size.total, size.min_period });
                buffer_add_text(out, "</g>\n");
                add_footer(out, &size);
        }
        tdestroy(root.callees, frame_free);
        return r;
}

int svg_export(struct export *export, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer svg = { 0 };

        buffer_add_text(&svg, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        int r = flame_add(&svg, &export->source, err);
        return r < 0 ? r : destination_drain(&export->destination, &svg, err);
}
