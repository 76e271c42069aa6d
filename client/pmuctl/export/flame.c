/*
 * An SVG file holds the graph twice: as data for the script, and as a still picture of the wider
 * frames, for viewers that run none. There a frame is an svg of its own, which clips its label, and
 * is placed in percent, so that the picture fits any width.
 */
#include "client/pmuctl/export/flame.h"

#include <math.h>

#include "client/pmuctl/export/assets.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/export/markup.h"
#include "client/pmuctl/text/format.h"

enum {
        MAX_STILL_FRAMES = 2000,
        /* A narrower frame would be under a pixel. */
        MAX_STILL_COLUMNS = 2000,
        ROW_HEIGHT = 19,
};

/* The part of the tree that the still picture has room for. */
struct still {
        uint64_t min_weight;
        size_t n_frames;
        size_t n_rows;
        /* Those whose stacks are drawn to their end. */
        uint64_t n_whole_samples;
};

static char *describe(const struct source *source, const struct call_tree *tree)
{
        uint64_t n_shown = tree->nodes[0]->total[COLUMN_SAMPLES];
        uint64_t n_samples = MAX(field_number(source->profiled_event, samples), n_shown);
        CLEANUP(free) char *title = source_title(source);
        CLEANUP(free) char *filter = source_describe_filter(source);
        struct buffer text = { 0 };

        if (source->is_thread_time) {
                buffer_add_format(&text, "%s of %s in %s",
                                  format_duration(tree->nodes[0]->total[COLUMN_WEIGHT]).text,
                                  source->is_wall ? "running and waiting" : "off-cpu time", title);
        } else {
                if (n_shown < n_samples)
                        buffer_add_format(&text, "%s of ", format_count(n_shown).text);
                buffer_add_format(&text, "%s sample%s of %s in %s", format_count(n_samples).text,
                                  plural(n_samples), field_text(source->profiled_event, name) ?: "",
                                  title);
        }
        if (filter[0])
                buffer_add_format(&text, ", only %s", filter);
        if (range_is_given(&source->options->range))
                buffer_add_format(&text, ", from %s to %s", format_duration(source->from_ns).text,
                                  format_duration(source->to_ns).text);
        return string_from_buffer(&text);
}

static void add_data(struct buffer *out, const struct call_tree *tree, const char *heading,
                     const struct export_info *info)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct json_writer json = { &text };

        json_begin_object(&json, NULL);
        json_put_string(&json, "heading", heading);
        json_put_json(&json, "notes", object_text(field(info, notes)));
        call_tree_write(tree, &json);
        json_end_object(&json);

        buffer_add_text(out, "<script id=\"stacks\" type=\"application/json\">");
        markup_add_json(out, text.data ?: "");
        buffer_add_text(out, "</script>\n");
        out->failed |= text.failed;
}

int flame_add_data(struct buffer *out, struct source *source, uint64_t step_ns, struct error *err)
{
        CLEANUP(call_tree_clear) struct call_tree tree = { 0 };

        int r = call_tree_read(&tree, source, err);
        if (r >= 0)
                r = call_tree_read_slices(&tree, source, step_ns, err);
        if (r < 0)
                return r;

        CLEANUP(free) char *heading = describe(source, &tree);
        add_data(out, &tree, heading, source->export);
        return 0;
}

static struct still still_measure(const struct call_tree *tree, uint64_t min_weight)
{
        struct still still = { min_weight };

        for (size_t i = 0; i < tree->n_nodes; i++) {
                const struct call_node *node = tree->nodes[i];

                if (node->total[COLUMN_WEIGHT] < min_weight)
                        continue;
                still.n_frames++;
                still.n_rows = MAX(still.n_rows, node->depth + 1);
                still.n_whole_samples += node->self[COLUMN_SAMPLES];
        }
        return still;
}

static struct still still_fit(const struct call_tree *tree)
{
        struct still still =
                still_measure(tree, tree->nodes[0]->total[COLUMN_WEIGHT] / MAX_STILL_COLUMNS + 1);

        while (still.n_frames > MAX_STILL_FRAMES && still.min_weight < UINT64_MAX)
                still = still_measure(tree,
                                      add_saturating(still.min_weight, still.min_weight / 4 + 1));
        return still;
}

static char *describe_left_out(const struct call_tree *tree, const struct still *still)
{
        CLEANUP(free) double *weights = allocated(calloc(tree->n_functions, sizeof(*weights)));
        const uint64_t *whole = tree->nodes[0]->total;
        size_t hottest = 0;

        for (size_t i = 0; i < tree->n_nodes; i++) {
                const struct call_node *node = tree->nodes[i];
                size_t index = node->function->index;

                if (node->total[COLUMN_WEIGHT] < still->min_weight)
                        weights[index] += (double)node->self[COLUMN_WEIGHT];
                if (weights[index] > weights[hottest])
                        hottest = index;
        }
        return string_format(
                "%s of the samples end in frames that are left out as too narrow; the hottest, "
                "with %s, is %s",
                format_percent(1 - (double)still->n_whole_samples / (double)whole[COLUMN_SAMPLES])
                        .text,
                format_percent(weights[hottest] / (double)whole[COLUMN_WEIGHT]).text,
                tree->functions[hottest]->name);
}

/* Ends a frame's title and adds its box, in the colours of page/difference.js. */
static void add_change(struct buffer *out, const struct call_node *node)
{
        double a = (double)node->total[COLUMN_A], b = (double)node->total[COLUMN_B];
        double change = (b - a) / (a + b);
        double sureness = fmin(change * change * (double)node->total[COLUMN_SAMPLES] / 9, 1);
        double depth = sqrt(fabs(change) * sureness);
        double near = 225 + 30 * depth, far = 225 - 115 * depth;

        buffer_add_format(out,
                          "%s)</title><rect width=\"100%%\" height=\"100%%\" "
                          "style=\"fill:rgb(%.0f,%.0f,%.0f)\"/>",
                          a == 0   ? "new"
                          : b == 0 ? "gone"
                                   : figure("%+.1f%%", 100 * (b - a) / a).text,
                          change > 0 ? near : far, change > 0 ? far : 225 - 55 * depth,
                          change > 0 ? far : near);
}

/* A frame of threads' time is coloured by its largest part, as BY_STATE in page/flame.js does. */
static const char *class_of(const struct call_tree *tree, const struct call_node *node)
{
        uint64_t blocked = node->total[COLUMN_BLOCKED], preempted = node->total[COLUMN_PREEMPTED];

        if (!tree->is_thread_time)
                return node->function->kind;
        if (node->total[COLUMN_WEIGHT] - blocked - preempted >= MAX(blocked, preempted))
                return "user";
        return blocked >= preempted ? "blocked" : "preempted";
}

static void add_frame(struct buffer *out, const struct call_tree *tree,
                      const struct call_node *node, double left, double width, size_t row)
{
        uint64_t n_samples = node->total[COLUMN_SAMPLES];

        buffer_add_format(out,
                          "<svg class=\"%s\" x=\"%.7g%%\" y=\"%zu\" width=\"%.7g%%\" "
                          "height=\"%d\"><title>",
                          class_of(tree, node), left, row * ROW_HEIGHT, width, ROW_HEIGHT);
        markup_add_text(out, node->function->name);
        if (tree->is_thread_time)
                buffer_add_format(out, " (%s, ", format_duration(node->total[COLUMN_WEIGHT]).text);
        else
                buffer_add_format(out, " (%" PRIu64 " sample%s, ", n_samples, plural(n_samples));
        if (tree->is_difference)
                add_change(out, node);
        else
                buffer_add_format(out, "%.2f%%)</title><rect width=\"100%%\" height=\"100%%\"/>",
                                  width);
        buffer_add_text(out, "<text x=\"5\" y=\"13.5\">");
        markup_add_text(out, node->function->name);
        buffer_add_text(out, "</text></svg>\n");
}

static void add_frames(struct buffer *out, const struct call_tree *tree, const struct still *still,
                       size_t first_row)
{
        /* By node, where its next callee begins. */
        CLEANUP(free) double *next_left = allocated(calloc(tree->n_nodes, sizeof(*next_left)));
        double whole = (double)tree->nodes[0]->total[COLUMN_WEIGHT];

        buffer_add_text(out, "<g class=\"still\">\n");
        for (size_t i = 0; i < tree->n_nodes; i++) {
                const struct call_node *node = tree->nodes[i];

                if (node->total[COLUMN_WEIGHT] < still->min_weight)
                        continue;

                double width = 100 * (double)node->total[COLUMN_WEIGHT] / whole;
                if (node->caller) {
                        next_left[i] = next_left[node->caller->index];
                        next_left[node->caller->index] += width;
                }
                add_frame(out, tree, node, next_left[i], width, first_row + node->depth);
        }
        buffer_add_text(out, "</g>\n");
}

static void add_caption(struct buffer *out, const char *text, size_t *n_rows)
{
        buffer_add_format(out, "<text class=\"still caption\" x=\"4\" y=\"%zu\">",
                          ++*n_rows * ROW_HEIGHT - 5);
        markup_add_text(out, text);
        buffer_add_text(out, "</text>\n");
}

/* Gives the picture's height. */
static size_t add_still(struct buffer *out, const struct call_tree *tree, const char *heading,
                        const struct export_info *info)
{
        struct still still = still_fit(tree);
        size_t n_rows = 0;

        buffer_add_text(out, "<rect class=\"still backdrop\" width=\"100%\" height=\"100%\"/>\n");
        add_caption(out, heading, &n_rows);
        FIELD_FOREACH(note, info, notes)
                add_caption(out, json_text(note), &n_rows);
        if (still.n_whole_samples < tree->nodes[0]->total[COLUMN_SAMPLES]) {
                CLEANUP(free) char *note = describe_left_out(tree, &still);

                add_caption(out, note, &n_rows);
        }
        add_frames(out, tree, &still, n_rows);
        return (n_rows + still.n_rows) * ROW_HEIGHT;
}

void flame_add_svg(struct buffer *out, const struct call_tree *tree, const char *heading,
                   const struct export_info *info)
{
        CLEANUP(buffer_clear) struct buffer still = { 0 };
        size_t height = add_still(&still, tree, heading, info);

        buffer_add_format(out,
                          "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" "
                          "height=\"%zu\">\n<style>%s</style>\n",
                          height, flame_css);
        add_data(out, tree, heading, info);
        /* The script comes first, so that a browser never lays the still picture out. */
        buffer_add_format(
                out,
                "<script><![CDATA[\n'use strict';\n%s%s%s%sfillDocument();\n]]></script>\n"
                "%s</svg>\n",
                format_js, call_tree_js, flame_js, tree->is_difference ? difference_js : "",
                still.data ?: "");
        out->failed |= still.failed;
}

int svg_export(struct export *export, struct error *err)
{
        CLEANUP(call_tree_clear) struct call_tree tree = { 0 };
        CLEANUP(buffer_clear) struct buffer svg = { 0 };

        int r = call_tree_read(&tree, &export->source, err);
        if (r < 0)
                return r;

        CLEANUP(free) char *heading = describe(&export->source, &tree);
        flame_add_svg(&svg, &tree, heading, export->source.export);
        return destination_drain(&export->destination, &svg, err);
}
