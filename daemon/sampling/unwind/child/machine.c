#include "daemon/sampling/unwind/child/machine.h"

#ifdef __aarch64__

enum {
        /* Past siginfo_t, the head of ucontext_t, and the fault's address. */
        SIGNAL_REGISTERS_AT = 128 + 176 + 8
};

/* mov x8, #139; svc #0 */
static const uint8_t signal_return[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };

/* A sample and a signal frame both have x0 to x30, sp and pc. */
struct registers registers_from_sample(const uint64_t words[static N_SAMPLED_REGISTERS])
{
        struct registers registers = { .pc = words[N_REGISTERS], .known = UINT32_MAX };

        memcpy(registers.values, words, sizeof(registers.values));
        return registers;
}

static struct registers registers_from_context(const uint64_t *words)
{
        return registers_from_sample(words);
}

uint64_t return_address_strip(uint64_t address)
{
        register uint64_t lr __asm__("x30") = address;

        /* xpaclri, which does nothing on a processor that signs nothing. */
        __asm__("hint #7" : "+r"(lr));
        return lr;
}

enum call_kind code_last_call(struct cursor code, int64_t *ret_distance)
{
        uint32_t last;

        if (code.size < sizeof(last))
                return CALL_NONE;
        memcpy(&last, code.data + code.size - sizeof(last), sizeof(last));

        /* bl, and then blr with or without authentication. */
        if (last >> 26 == 0x25) {
                *ret_distance = ((int32_t)(last << 6) >> 4) - 4;
                return CALL_DIRECT;
        }
        return (last & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE;
}

#else

enum {
        /* Past the head of ucontext_t. */
        SIGNAL_REGISTERS_AT = 40
};

/* mov $15, %rax; syscall */
static const uint8_t signal_return[] = { 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05 };

/* On x86-64, the return address's column is the PC. */
static struct registers registers_in_order(const uint64_t *words, const uint8_t *numbers)
{
        struct registers registers = { 0 };

        for (size_t i = 0; i < N_SAMPLED_REGISTERS; i++)
                registers_set(&registers, numbers[i], words[i]);
        registers.pc = registers.values[REGISTER_RETURN];
        return registers;
}

struct registers registers_from_sample(const uint64_t words[static N_SAMPLED_REGISTERS])
{
        /* ax, bx, cx, dx, si, di, bp, sp, ip, r8 to r15 */
        static const uint8_t order[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };

        return registers_in_order(words, order);
}

static struct registers registers_from_context(const uint64_t *words)
{
        /* r8 to r15, di, si, bp, bx, dx, ax, cx, sp, ip */
        static const uint8_t order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };

        return registers_in_order(words, order);
}

uint64_t return_address_strip(uint64_t address)
{
        return address;
}

/* The length of a call through a register or memory (ff /2) that starts here, or 0. */
static size_t indirect_call_length(const uint8_t *code, size_t size)
{
        static const size_t displacement_bytes[] = { 0, 1, 4, 0 };
        unsigned mode = code[1] >> 6, base = code[1] & 7;

        if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
                return 0;

        bool has_index = mode != 3 && base == 4;
        if (has_index && size > 2)
                base = code[2] & 7;
        return 2 + has_index + (mode == 0 && base == 5 ? 4 : displacement_bytes[mode]);
}

/* Read backwards, bytes can look like both. It is then taken for a direct one. */
enum call_kind code_last_call(struct cursor code, int64_t *ret_distance)
{
        const uint8_t *end = code.data + code.size;
        const size_t longest = 7;
        int32_t distance;

        if (code.size > sizeof(distance) && end[-5] == 0xe8) {
                memcpy(&distance, end - sizeof(distance), sizeof(distance));
                *ret_distance = distance;
                return CALL_DIRECT;
        }
        for (size_t size = 2; size <= MIN(code.size, longest); size++)
                if (indirect_call_length(end - size, size) == size)
                        return CALL_INDIRECT;
        return CALL_NONE;
}

#endif

bool registers_from_signal_frame(struct registers *ret, const struct stack_copy *copy, uint64_t sp)
{
        uint64_t words[N_SAMPLED_REGISTERS];

        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
                if (!stack_copy_read(copy, sp + SIGNAL_REGISTERS_AT + i * WORD, &words[i]))
                        return false;
        *ret = registers_from_context(words);
        return true;
}

bool code_returns_from_signal(struct cursor code)
{
        return code.size >= sizeof(signal_return) &&
               memcmp(code.data, signal_return, sizeof(signal_return)) == 0;
}
