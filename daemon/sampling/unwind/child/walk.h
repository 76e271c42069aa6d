/* From one sample's registers and stack copy to its frames. */
#pragma once

#include "daemon/sampling/unwind/child/rules.h"
#include "daemon/sampling/unwind/protocol.h"

struct walk_input {
        struct registers registers;
        struct stack_copy copy;
        /* The return addresses that the kernel found by frame pointers, innermost first. */
        const uint64_t *chain;
        size_t n_chain;
        const struct unwind_mapping *mappings;
        size_t n_mappings;
};

struct walk_result {
        struct unwind_stack stack;
        /* The first is the sample's PC. Every other is unknown, or lies in one of the mappings. */
        uint64_t frames[STACK_MAX_FRAMES];
        uint64_t wanted_address;
};

/* -ENOENT if the rules lack the file at wanted_address. */
int walk_stack(struct walk_result *ret, struct rules *rules, const struct walk_input *input);
