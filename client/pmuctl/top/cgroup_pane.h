/* With --per-cgroup, in place of the CPUs: a row for each cgroup that ran, the highest first. */
#pragma once

#include "client/pmuctl/top/paint.h"

/* Brings the first line back within bounds. Gives how many lines a page has. */
int cgroup_pane_paint(int *first_line, struct pane pane, const struct history *history,
                      size_t selected);
