/* The places in files at which a segment has samples or callers, and no name or no line. */
#pragma once

#include "daemon/sampling/format/dictionary.h"
#include "daemon/sampling/format/texts.h"

struct missing_place {
        uint64_t object;
        /* Within the instruction, also for a return address. */
        uint64_t offset;
        bool lacks_name;
        bool lacks_lines;
};

struct missing_object {
        uint64_t id;
        const char *path;
        /* May be NULL. */
        const char *build_id;
        /* The offsets between which it was mapped. Both are 0 where that is not known. */
        uint64_t start;
        uint64_t end;
        /* Ascending. */
        const struct missing_place *places;
        size_t n_places;
};

/* Starts zeroed. */
struct missing_places {
        struct texts texts;
        struct missing_place *places;
        size_t n_places;
        struct missing_object *objects;
        size_t n_objects;
};

void missing_places_clear(struct missing_places *missing);
/* With all, no place counts as having lines. */
int missing_places_find(struct missing_places *missing, const struct segment_view *segment,
                        bool all);
