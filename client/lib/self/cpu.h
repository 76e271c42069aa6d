/* What differs between processors. Any other than these two reads by system call. */
#pragma once

#include <pthread.h>
#include <sys/syscall.h>

#include "proto/util.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/*
 * cpu_counter()  the hardware counter that a mapped page names by its index less one
 * cpu_clock()    the clock from which that page's times are derived
 * cpu_thread()   a value that no other living thread has
 * cpu_read()     read(2), but no cancellation point, and leaving errno alone. It is inline because
 *                each return that follows a system call is mispredicted.
 */
#if defined(__x86_64__)

#define CPU_READS_COUNTERS true

ALWAYS_INLINE uint64_t cpu_counter(uint32_t number)
{
        uint64_t low, high;

        __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
        return high << 32 | low;
}

ALWAYS_INLINE uint64_t cpu_clock(void)
{
        return __builtin_ia32_rdtsc();
}

ALWAYS_INLINE uintptr_t cpu_thread(void)
{
        uintptr_t self;

        __asm__("mov %%fs:0, %0" : "=r"(self));
        return self;
}

ALWAYS_INLINE ssize_t cpu_read(int fd, void *data, size_t size)
{
        ssize_t result = SYS_read;

        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"((long)fd), "S"(data), "d"(size)
                         : "rcx", "r11", "memory");
        return result;
}

#elif defined(__aarch64__)

#define CPU_READS_COUNTERS true

#ifdef __ARM_FEATURE_BTI_DEFAULT
#define ENTRY_SHIFT "4"
#define ENTRY(name) "bti j\n mrs %0, " name "\n b 2f\n nop\n"
#else
#define ENTRY_SHIFT "3"
#define ENTRY(name) "mrs %0, " name "\n b 2f\n"
#endif

/* Each register needs an instruction of its own. A switch among them takes twice as long. */
ALWAYS_INLINE uint64_t cpu_counter(uint32_t number)
{
        uint64_t value;

        /* clang-format off */
        __asm__ volatile("adr %0, 1f - (1 << " ENTRY_SHIFT ")\n"
                         "add %0, %0, %w1, uxtw " ENTRY_SHIFT "\n"
                         "br %0\n"
                         "1:\n"
                         ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, "
                                 "18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30\n"
                         ENTRY("pmevcntr\\n\\()_el0")
                         ".endr\n"
                         ENTRY("pmccntr_el0")
                         /* PMICNTR_EL0 of Armv9.4, which assemblers may not know. */
                         ENTRY("s3_3_c9_c4_0")
                         "2:"
                         : "=&r"(value)
                         : "r"(number + 1));
        /* clang-format on */
        return value;
}

ALWAYS_INLINE uint64_t cpu_clock(void)
{
        uint64_t cycles;

        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
        return cycles;
}

ALWAYS_INLINE uintptr_t cpu_thread(void)
{
        return (uintptr_t)__builtin_thread_pointer();
}

ALWAYS_INLINE ssize_t cpu_read(int fd, void *data, size_t size)
{
        register long x0 __asm__("x0") = fd;
        register void *x1 __asm__("x1") = data;
        register size_t x2 __asm__("x2") = size;
        register long x8 __asm__("x8") = SYS_read;

        __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
        return x0;
}

#else

#define CPU_READS_COUNTERS false
#define cpu_counter NULL
#define cpu_clock NULL

ALWAYS_INLINE uintptr_t cpu_thread(void)
{
        return (uintptr_t)pthread_self();
}

ALWAYS_INLINE ssize_t cpu_read(int fd, void *data, size_t size)
{
        int saved = errno;
        ssize_t result = syscall(SYS_read, fd, data, size);

        errno = saved;
        return result;
}

#endif
