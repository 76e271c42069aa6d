#include "daemon/sampling/unwind/child/expression.h"

#include <dwarf.h>

enum {
        MAX_DEPTH = 16
};

/* The first failure sticks. */
struct operands {
        uint64_t values[MAX_DEPTH];
        size_t depth;
        int result;
};

static uint64_t fail(struct operands *operands, int negative_errno)
{
        operands->result = operands->result ?: negative_errno;
        return 0;
}

static void push(struct operands *operands, uint64_t value)
{
        if (operands->depth < MAX_DEPTH)
                operands->values[operands->depth++] = value;
        else
                fail(operands, -EINVAL);
}

static uint64_t pop(struct operands *operands)
{
        return operands->depth > 0 ? operands->values[--operands->depth] : fail(operands, -EINVAL);
}

static uint64_t read_register(struct operands *operands, const struct registers *registers,
                              uint64_t number)
{
        return registers_have(registers, number) ? registers->values[number]
                                                 : fail(operands, -EINVAL);
}

static uint64_t combine(struct operands *operands, uint8_t atom)
{
        uint64_t right = pop(operands), left = pop(operands);

        switch (atom) {
        case DW_OP_plus:
                return left + right;
        case DW_OP_minus:
                return left - right;
        case DW_OP_mul:
                return left * right;
        case DW_OP_and:
                return left & right;
        case DW_OP_or:
                return left | right;
        case DW_OP_shl:
                return right < 64 ? left << right : 0;
        case DW_OP_shr:
                return right < 64 ? left >> right : 0;
        case DW_OP_ge:
                return (int64_t)left >= (int64_t)right;
        case DW_OP_lt:
                return (int64_t)left < (int64_t)right;
        default:
                return fail(operands, -EINVAL);
        }
}

/* Gives what the operation leaves on top. */
static uint64_t apply(struct operands *operands, const Dwarf_Op *op,
                      const struct expression_input *input)
{
        uint64_t value;

        switch (op->atom) {
        case DW_OP_lit0 ... DW_OP_lit31:
                return op->atom - DW_OP_lit0;
        case DW_OP_const1u ... DW_OP_consts:
                return op->number;
        case DW_OP_breg0 ... DW_OP_breg31:
                return read_register(operands, input->registers, op->atom - DW_OP_breg0) +
                       op->number;
        case DW_OP_bregx:
                return read_register(operands, input->registers, op->number) + op->number2;
        case DW_OP_regx:
                return read_register(operands, input->registers, op->number);
        case DW_OP_call_frame_cfa:
                return input->cfa;
        case DW_OP_plus_uconst:
                return pop(operands) + op->number;
        case DW_OP_deref:
                return stack_copy_read(input->copy, pop(operands), &value)
                               ? value
                               : fail(operands, -ENODATA);
        case DW_OP_stack_value:
                return pop(operands);
        default:
                return combine(operands, op->atom);
        }
}

int expression_compute(const Dwarf_Op *ops, size_t n_ops, const struct expression_input *input,
                       uint64_t *ret)
{
        struct operands operands = { .depth = 0 };

        for (size_t i = 0; i < n_ops && operands.result == 0; i++)
                if (ops[i].atom == DW_OP_drop)
                        pop(&operands);
                else
                        push(&operands, apply(&operands, &ops[i], input));
        *ret = pop(&operands);
        return operands.result;
}

int expression_load(const Dwarf_Op *ops, size_t n_ops, const struct expression_input *input,
                    uint64_t *ret)
{
        int r = expression_compute(ops, n_ops, input, ret);

        if (r < 0 || ops[n_ops - 1].atom == DW_OP_stack_value || ops[n_ops - 1].atom == DW_OP_regx)
                return r;
        return stack_copy_read(input->copy, *ret, ret) ? 0 : -ENODATA;
}
