/* What a sample carries so that its stack can be unwound by tables. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>

#define STACK_COPY_SAMPLE_TYPES (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/*
 * The general registers and the PC, by their bits in sample_regs_user. 0: not on this machine.
 * And which of those is the stack pointer.
 */
#if defined(__x86_64__)
#define STACK_COPY_REGISTERS UINT64_C(0xff01ff)
#define STACK_COPY_SP_AT 7
#elif defined(__aarch64__)
#define STACK_COPY_REGISTERS UINT64_C(0x1ffffffff)
#define STACK_COPY_SP_AT 31
#else
#define STACK_COPY_REGISTERS UINT64_C(0)
#define STACK_COPY_SP_AT 0
#endif

/* What opening such an event fails with, where the configuration forbids it. */
#define STACK_COPY_FORBIDDEN (-EKEYREJECTED)

enum {
        /* A little under 32 KiB, so that most samples are too, with the kernel's chain. */
        STACK_COPY_DEFAULT_BYTES = 32000,
        STACK_COPY_MIN_BYTES = 512,
        /* The kernel's limit. It copies less where the record would outgrow 64 KiB. */
        STACK_COPY_MAX_BYTES = 65528,
};
