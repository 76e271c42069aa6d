/* Runs a known number of instructions, half of them branches. */
#pragma once

#include <err.h>
#include <stdint.h>

/* It adds no instruction but the one that loads n_turns, which is not 0. */
static inline __attribute__((always_inline)) void run_turns(uint64_t n_turns)
{
#if defined(__x86_64__)
        __asm__ volatile("1: dec %0; jnz 1b" : "+r"(n_turns) : : "cc");
#elif defined(__aarch64__)
        __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(n_turns) : : "cc");
#else
        errx(1, "no loop of known length is written for this architecture");
#endif
}
