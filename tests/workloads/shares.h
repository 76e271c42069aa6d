#pragma once

#include <stdint.h>

/* Spends 60, 30 and 10% of so many milliseconds of CPU time in sixty(), thirty() and ten(). */
void run_shares(uint64_t duration_ms);
