/* Users' text in HTML and SVG. */
#pragma once

#include "proto/buffer.h"

/* For an element's content or a quoted attribute. Controls are spelled as on a terminal. */
void markup_add_text(struct buffer *buffer, const char *text);
/* For JSON inside a script element of HTML or SVG, which no text in it can then end. */
void markup_add_json(struct buffer *buffer, const char *json);
