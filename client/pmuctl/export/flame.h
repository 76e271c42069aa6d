/* The flame graph, which page/flame.js draws from a run's stacks. */
#pragma once

#include "client/pmuctl/export/source.h"
#include "proto/buffer.h"

/* Adds the element that readStacks() reads. */
int flame_add_data(struct buffer *out, struct source *source, struct error *err);
