/* What other queries on samples share with those for pages. */
#pragma once

#include "daemon/store/tables/samples/bookmarks.h"

/* Refuses samples that an operator recorded to a viewer who does not see all. */
void samples_check_access(struct db *db, const struct viewer *viewer, struct run_key key);
uint64_t samples_last_batch(struct db *db, struct run_key key);
/* Gives the bookmark the segment's dictionary and names. */
void samples_enter_segment(struct db *db, struct bookmark *mark, uint64_t segment);

/* Gives the visitor each sample from the one time on and before the other, until it fails. */
typedef int sample_visitor(void *context, const struct segment_view *segment,
                           const struct sample *sample);
void samples_visit(struct db *db, struct run_key key, uint64_t from_ns, uint64_t to_ns,
                   sample_visitor *visit, void *context);
