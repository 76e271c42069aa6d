/* What the reader of a report or an export must be told, kept in an array called `notes`. */
#pragma once

#include "client/pmuctl/base/field.h"

void notes_add(struct json_object *target, const char *format, ...) PRINTF_LIKE(2, 3);
/* To stderr. */
void notes_print(const struct json_object *target);

/* Adds what qualifies a page of session.profile. run is an answer of session.get. */
void profile_add_notes(struct json_object *target, const struct json_object *run,
                       const struct json_object *params, const struct json_object *page);
