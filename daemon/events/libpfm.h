/*
 * The processor makers' event names, from libpfm4. Its tables are large, so it is in memory only
 * during a call. Any thread may call these. A NULL vendor, or a missing library, knows no names.
 */
#pragma once

#include "daemon/events/known.h"

struct vendor;

/* Gives NULL in a build without libpfm4. */
int vendor_new(struct vendor **ret);
void vendor_free(struct vendor *vendor);

/* Between these two the library, once a call has loaded it, stays for the next. They nest. */
void vendor_hold(struct vendor *vendor);
void vendor_release(struct vendor *vendor);

/* Sets the type, the configs, and the exclusions that the name asks for. 1, or 0 if unknown. */
int vendor_encode(struct vendor *vendor, struct perf_event_attr *ret, const char *name,
                  struct error *err);
int vendor_walk(struct vendor *vendor, known_visitor *visit, void *context);
