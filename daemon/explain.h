/* pmud --explain: what names mean, on this machine or another. It opens no counter. */
#pragma once

#include "daemon/pmud.h"

struct explain_request {
        /* These two stand for the processor and for /sys. NULL: this machine's. */
        const char *cpuid;
        const char *sysfs;
        /* Up to a NULL. */
        char **names;
};

/* Writes a line of JSON for each name. Gives how many of them are errors, or -errno. */
int explain(const struct explain_request *request, const struct paths *paths, FILE *out,
            struct error *err);
