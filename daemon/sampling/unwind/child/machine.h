/* What differs between x86-64 and arm64. Registers go by their DWARF numbers. */
#pragma once

#include "daemon/model/stack_copy.h"
#include "proto/buffer.h"

enum {
#ifdef __aarch64__
        REGISTER_FP = 29,
        REGISTER_RETURN = 30,
        REGISTER_SP = 31,
        /* How far a call lowers the stack pointer. */
        CALL_PUSH_BYTES = 0,
#else
        REGISTER_FP = 6,
        REGISTER_SP = 7,
        REGISTER_RETURN = 16,
        CALL_PUSH_BYTES = 8,
#endif
        N_REGISTERS = MAX(REGISTER_RETURN, REGISTER_SP) + 1,
        N_SAMPLED_REGISTERS = __builtin_popcountll(STACK_COPY_REGISTERS),
        WORD = sizeof(uint64_t),
};

struct registers {
        uint64_t pc;
        /* A bit for each of the values. */
        uint64_t known;
        uint64_t values[N_REGISTERS];
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
        return number < N_REGISTERS && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
        registers->values[number] = value;
        registers->known |= UINT64_C(1) << number;
}

/* The top of a thread's stack, from its stack pointer up. */
struct stack_copy {
        uint64_t address;
        const char *bytes;
        size_t size;
};

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
        if (copy->size < WORD || address - copy->address > copy->size - WORD)
                return false;
        memcpy(ret, copy->bytes + (address - copy->address), WORD);
        return true;
}

struct registers registers_from_sample(const uint64_t words[static N_SAMPLED_REGISTERS]);
/* Those that the kernel saved for a signal, in the frame at sp. False if the copy lacks them. */
bool registers_from_signal_frame(struct registers *ret, const struct stack_copy *copy, uint64_t sp);

/* Without the bits that authenticate it. */
uint64_t return_address_strip(uint64_t address);

/* Whether this code starts with the system call that returns from a signal handler. */
bool code_returns_from_signal(struct cursor code);

enum call_kind {
        CALL_NONE,
        CALL_INDIRECT,
        CALL_DIRECT,
};

/* The call that this code ends with. Of a direct one it gives the target, from the code's end. */
enum call_kind code_last_call(struct cursor code, int64_t *ret_distance);
