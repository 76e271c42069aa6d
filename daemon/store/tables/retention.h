/* Removes what is deleted, too old or too much, and gives its space back, in small steps. */
#pragma once

#include "daemon/store/engine/pruner.h"

int64_t steady_clock_read(struct steady_clock *clock, int64_t wall_us, int64_t boot_us);
void pruner_init(struct pruner *pruner);
