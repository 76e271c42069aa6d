/* top's screen and keyboard. */
#pragma once

#include "client/pmuctl/top/history.h"
#include "client/pmuctl/top/hotspots.h"

struct screen;

/* Takes over the terminal of stdin and stdout, until it is freed. */
int screen_new(struct screen **ret, struct error *err);
void screen_free(struct screen *screen);
DEFINE_CLEANUP(struct screen, screen_free)

void screen_paint(struct screen *screen, const struct feed *feed, const struct history *history,
                  const struct hotspots *hotspots);

/* Acts on the keys that have been pressed, and on a resize. False if one means to quit. */
bool screen_take_keys(struct screen *screen, const struct history *history);
