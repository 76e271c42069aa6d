/*
 * odd-code N: runs N turns each of a C++ function, two of Rust, and code that it makes and lists in
 * a perf map as it exits. Then it calls the vDSO. Its thread's name is not UTF-8.
 */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "tests/workloads/workload.h"

#define MANGLED(name, symbol, step)                                                                \
        void name(uint64_t n_turns) __asm__(symbol);                                               \
        __attribute__((noinline)) void name(uint64_t n_turns)                                      \
        {                                                                                          \
                for (volatile uint64_t i = 0; i < n_turns * (step); i += (step))                   \
                        ;                                                                          \
        }

MANGLED(cxx, "_ZN6shapes6Circle4areaEi", 1)
MANGLED(rust_legacy, "_ZN4demo6parser5parse17h0123456789abcdefE", 2)
MANGLED(rust_v0, "_RNvNtCs1234_4demo5lexer4scan", 3)

static void run_made_code(uint64_t n_turns)
{
#if defined(__x86_64__)
        /* 1: dec %rdi; jnz 1b; ret */
        static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
        /* arm64's 1: subs x0, x0, 1; b.ne 1b; ret */
        static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif
        char path[64];

        char *made = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (made == MAP_FAILED)
                err(1, "mmap");
        memcpy(made, code, sizeof(code));
        __builtin___clear_cache(made, made + sizeof(code));
        ((void (*)(uint64_t))made)(n_turns);

        snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "we");
        if (!map ||
            fprintf(map, "%" PRIxPTR " %zx made; <by> \xff\n", (uintptr_t)made, sizeof(code)) < 0 ||
            fclose(map) != 0)
                err(1, "%s", path);
}

static void run_all(uint64_t n_turns)
{
        prctl(PR_SET_NAME, "odd;\"\xff<b>");
        cxx(n_turns);
        rust_legacy(n_turns);
        rust_v0(n_turns);
        run_made_code(n_turns);
        for (uint64_t i = 0; i < n_turns / 4; i++)
                time(NULL);
}

int main(int argc, char **argv)
{
        return workload_main(argc, argv, run_all);
}
