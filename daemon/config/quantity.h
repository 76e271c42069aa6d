/* Numbers with units, as people write them in the configuration file. */
#pragma once

#include "proto/error.h"

enum quantity {
        QUANTITY_COUNT,
        /* "512M", "2 GiB": powers of 1024. A bare number is bytes. */
        QUANTITY_BYTES,
        /* "90d", "12 hours". Only 0 needs no unit. */
        QUANTITY_SECONDS,
};

/* "none" and "unlimited" are 0. The key is for the error. */
int quantity_parse(enum quantity quantity, const char *key, const char *text, uint64_t *ret,
                   struct error *err);
