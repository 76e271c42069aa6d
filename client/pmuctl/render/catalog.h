#pragma once

#include <stdio.h>

#include "client/pmuctl/base/field.h"

struct catalog {
        struct {
                JSON_ARRAY(struct rpc_catalog_entry) events;
                JSON_ARRAY(struct rpc_metric_definition) metrics;
                JSON_ARRAY(struct rpc_bundle_definition) bundles;
        } keys;
};

void catalog_print(FILE *out, const struct catalog *catalog);
/* Those that work, one a line. */
void catalog_print_names(FILE *out, const struct catalog *catalog);
