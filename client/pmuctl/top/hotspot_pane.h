/* The busiest processes, and beside them the busiest functions. */
#pragma once

#include "client/pmuctl/top/hotspots.h"
#include "client/pmuctl/top/paint.h"

void hotspot_pane_paint(struct pane pane, const struct hotspots *hotspots);
