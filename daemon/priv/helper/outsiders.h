/* Finds who has counters open behind pmud's back. */
#pragma once

#include "proto/buffer.h"

/* Appends a struct outsider for each, as many as a reply holds. */
int outsiders_scan(struct buffer *list, pid_t daemon_pid);
