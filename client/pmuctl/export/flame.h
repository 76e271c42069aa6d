/* The flame graph, which page/flame.js draws from a run's stacks. */
#pragma once

#include "client/pmuctl/export/call_tree.h"
#include "proto/buffer.h"

/* Adds the element that readStacks() reads, for plots of that step. */
int flame_add_data(struct buffer *out, struct source *source, uint64_t step_ns, struct error *err);
/* Adds a whole SVG document, with the notes of info. */
void flame_add_svg(struct buffer *out, const struct call_tree *tree, const char *heading,
                   const struct export_info *info);
