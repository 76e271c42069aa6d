/* A page of session.profile by stack gives each frame once, and its rows refer to them by index. */
#pragma once

#include "client/pmuctl/base/field.h"

/* Puts the frames themselves into the rows, which then no longer need their page. */
void profile_resolve_frames(struct json_object *page);
