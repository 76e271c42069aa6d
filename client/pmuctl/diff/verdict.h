/* The word for how sure a change is. */
#pragma once

#include "client/pmuctl/diff/comparison.h"

/* From the row's `change` and `margin`. alternate: the sides took turns, so drift hit both. */
const char *verdict_of_means(const struct comparison *comparison, const struct diff_row *row,
                             bool alternate);
const char *verdict_of_pairs(struct estimate estimate);
