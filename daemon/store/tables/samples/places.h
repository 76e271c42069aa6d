/* Giving a finished run the names and lines that it lacks. The rules of store.h hold here too. */
#pragma once

#include "daemon/sampling/profile/missing.h"
#include "daemon/store/store.h"

struct places_page {
        uint64_t session;
        uint32_t run;
        /* 0 if there is none left. */
        uint64_t segment;
        struct missing_places missing;
        /* 0 on the last page. */
        uint64_t next;
};

/* A page is the first segment from the cursor on. With all, no place counts as having lines. */
int store_places(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 uint64_t cursor, bool all, store_answered *done, void *context);

/* Empties the log. The answer has only the session, the run and the segment. */
int store_add_names(struct store *store, struct viewer viewer, const struct session_ref *ref,
                    uint64_t segment, struct names_log *log, store_answered *done, void *context);
