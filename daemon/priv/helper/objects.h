/* The helper's side of daemon/priv/target.h, which has the contract. */
#pragma once

#include "daemon/priv/request.h"

int object_open_mapped(const struct priv_request *request, int root_fd);
int object_open_debug_file(const struct priv_request *request, int root_fd);
int object_open_perf_map(const struct priv_request *request, int tmp_fd);
