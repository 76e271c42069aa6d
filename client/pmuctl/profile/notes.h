/* What the reader of a report or an export must be told, kept in an array called `notes`. */
#pragma once

#include "client/pmuctl/base/field.h"

struct notes {
        struct {
                JSON_ARRAY(struct json_text) notes;
        } keys;
};

/* What pmuctl adds them to. */
union ANY_OF noted {
        struct notes *notes;
        struct export_info *export;
        struct rpc_session_profile *profile;
};

void notes_add(union noted target, const char *format, ...) PRINTF_LIKE(2, 3);
/* To stderr. */
void notes_print(union noted target);

/* Adds each shortfall of a page of session.profile, with its remedy. */
void notes_add_verdict(union noted target, const struct rpc_session_profile *page);

/* Adds all that qualifies a page of session.profile. run is an answer of session.get. */
void profile_add_notes(union noted target, const struct rpc_session_detail *run,
                       const struct rpc_params *params, const struct rpc_session_profile *page);
/* Says how much of a page has no lines, and so shows no inlined functions. */
void notes_add_unlined(union noted target, const struct rpc_session_profile *page);
/* Says that the session has other runs, unless the user's ID chose this one. */
void notes_add_other_runs(union noted target, const struct rpc_session_detail *run, const char *id);
