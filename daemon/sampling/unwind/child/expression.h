/* The DWARF expressions that unwind tables use. */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/sampling/unwind/child/machine.h"

struct expression_input {
        const struct registers *registers;
        const struct stack_copy *copy;
        uint64_t cfa;
};

/*
 * These fail with -ENODATA if they read outside the copy, and with -EINVAL for an unknown register
 * or operation. The first gives the result, and the second what is stored at that location.
 */
int expression_compute(const Dwarf_Op *ops, size_t n_ops, const struct expression_input *input,
                       uint64_t *ret);
int expression_load(const Dwarf_Op *ops, size_t n_ops, const struct expression_input *input,
                    uint64_t *ret);
