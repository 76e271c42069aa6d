/* pmud --check-config. */
#pragma once

#include "proto/error.h"

/*
 * Reads the file (NULL: the default), and resolves the names in its sessions. It opens no counter.
 * Like pmud_serve(), it drops the capabilities of the process.
 */
int check_config(const char *path, const char *tables, struct error *err);
