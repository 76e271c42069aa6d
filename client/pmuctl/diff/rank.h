/* Which rows tell most about a change. */
#pragma once

#include "client/pmuctl/diff/comparison.h"

/* Sorts `symbols` by the falling size of their change. */
void symbols_rank(struct comparison *comparison);

/* For a comparison from pairs: the row of its first failed gate, or NULL. */
const struct diff_row *comparison_failed_row(const struct comparison *comparison);
/* Sets `steadiest`, if some event shows the change of that row, or else of the time. */
void steadiest_find(struct comparison *comparison);
