#pragma once

#include "client/pmuctl/diff/comparison.h"

/* Lists under `warnings` whatever makes the two sides of a comparison less than comparable. */
void warnings_add(struct comparison *comparison);
