/* Takes the place of vendor.c in a build without libpfm4. */
#include "daemon/events/libpfm.h"

int vendor_new(struct vendor **ret)
{
        *ret = NULL;
        return 0;
}

void vendor_free(struct vendor *vendor)
{
}

void vendor_hold(struct vendor *vendor)
{
}

void vendor_release(struct vendor *vendor)
{
}

int vendor_encode(struct vendor *vendor, struct perf_event_attr *ret, const char *name,
                  struct error *err)
{
        return 0;
}

int vendor_walk(struct vendor *vendor, known_visitor *visit, void *context)
{
        return 0;
}
