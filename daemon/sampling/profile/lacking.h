/* The files whose samples lack names or lines, and so those whose debug files are worth getting. */
#pragma once

#include "daemon/sampling/profile/profile.h"

/* Starts zeroed. */
struct lacking {
        struct texts texts;
        /* Of the segment at hand, by their ids. */
        struct table recent;
        /* By path and build id. */
        struct table objects;
};

void lacking_clear(struct lacking *lacking);

/* Beyond its room, objects go unlisted. */
void lacking_add(struct lacking *lacking, uint64_t object, bool lacks_name, bool lacks_line,
                 struct weight weight);
/* Before the names change. */
void lacking_flush(struct lacking *lacking, const struct names *names);
/* Gives the page the heaviest. */
int lacking_read(const struct lacking *lacking, struct profile_rows *page);
