/* A flame graph: one svg element, with its style and script, that is valid in XML and in HTML. */
#pragma once

#include "client/pmuctl/export/source.h"
#include "proto/buffer.h"

int flame_add(struct buffer *out, struct source *source, struct error *err);
