/*
 * Each step takes a frame's rule to its caller's registers, and fails with:
 *
 *   -ENODATA  the caller lies beyond the copy
 *   -EINVAL   no rule leads on, or what it leads to cannot be a caller
 *   -E2BIG    there is no room for another frame
 *   -ENOENT   a file is needed
 *
 * A frame pointer can hold anything, so what it leads to is checked before it is believed. Once the
 * copy has ended, the kernel's own chain can go on for as long as each frame is known to keep one.
 */
#include "daemon/sampling/unwind/child/walk.h"

#include "daemon/sampling/unwind/child/expression.h"

enum {
        /* What a step gives, beside 0 for a caller. */
        REACHED_END = 1
};

struct walk {
        struct rules *rules;
        const struct walk_input *input;
        struct walk_result *result;

        /* Of the frame that has been reached. */
        struct registers registers;
        bool is_return;
        /* It was reached by a frame pointer. */
        bool is_linked;
        /* The last one that was looked at. */
        const struct unwind_mapping *mapping;
        /* Once the copy has ended, the next of the kernel's chain. */
        const uint64_t *chain_at;
};

static int compare_mapping(const void *address, const void *element)
{
        const struct unwind_mapping *mapping = element;
        uint64_t wanted = *(const uint64_t *)address;

        return wanted < mapping->start ? -1 : wanted >= mapping->end;
}

/* False outside all code. */
static bool find_code(struct walk *walk, struct code_key *ret)
{
        uint64_t address = walk->registers.pc - walk->is_return;

        if (!walk->mapping || compare_mapping(&address, walk->mapping) != 0)
                walk->mapping =
                        walk->input->n_mappings == 0
                                ? NULL
                                : bsearch(&address, walk->input->mappings, walk->input->n_mappings,
                                          sizeof(*walk->mapping), compare_mapping);
        if (!walk->mapping)
                return false;

        walk->result->wanted_address = address;
        *ret = (struct code_key){ walk->mapping->object, walk->registers.pc - walk->mapping->bias,
                                  walk->is_return };
        return true;
}

static void go_to(struct walk *walk, uint64_t pc, bool is_return)
{
        walk->registers.pc = is_return ? return_address_strip(pc) : pc;
        walk->is_return = is_return;
        /* On x86-64 this is the PC's column. On arm64 the call has overwritten it. */
        if (is_return)
                walk->registers.known &= ~(UINT64_C(1) << REGISTER_RETURN);
}

/* Where the kernel's chain goes on from this frame record, if it went through it. */
static const uint64_t *find_in_chain(const struct walk_input *input, uint64_t record)
{
        uint64_t link = input->registers.values[REGISTER_FP];

        for (size_t i = 0; i < input->n_chain; i++) {
                if (link == record)
                        return &input->chain[i];
                if (!stack_copy_read(&input->copy, link, &link))
                        break;
        }
        return NULL;
}

static int follow_chain(struct walk *walk)
{
        if (!walk->chain_at || walk->chain_at == walk->input->chain + walk->input->n_chain)
                return -ENODATA;

        walk->registers.known = 0;
        go_to(walk, *walk->chain_at++, true);
        return 0;
}

static int follow_record(struct walk *walk, bool may_leave_stack)
{
        struct registers *registers = &walk->registers;
        uint64_t record = registers->values[REGISTER_FP], outer, pc;

        if (!registers_have(registers, REGISTER_FP) || record % WORD != 0 || record == 0 ||
            (!may_leave_stack && registers_have(registers, REGISTER_SP) &&
             record + WORD < registers->values[REGISTER_SP]))
                return -EINVAL;

        if (!stack_copy_read(&walk->input->copy, record, &outer) ||
            !stack_copy_read(&walk->input->copy, record + WORD, &pc)) {
                walk->chain_at = find_in_chain(walk->input, record);
                return follow_chain(walk);
        }
        if (outer == record)
                return -EINVAL;

        registers->known = 0;
        registers_set(registers, REGISTER_FP, outer);
        /* On arm64 the record can lie anywhere in its frame. */
        if (CALL_PUSH_BYTES > 0)
                registers_set(registers, REGISTER_SP, record + 2 * WORD);
        go_to(walk, pc, true);
        return 0;
}

/*
 * A caller has made a call. If that was to code with tables, and the callee has none, then the
 * callee kept no frame pointer, and this is a frame further out.
 */
static int check_caller(struct walk *walk, bool callee_has_tables)
{
        const struct rule *rule;
        struct code_key key;

        if (!find_code(walk, &key))
                return -EINVAL;
        if (key.object == 0)
                return 0;

        int site = rules_find(walk->rules, key, &rule);
        if (site < 0)
                return site;

        /* Their addresses are put on the stack without a call. */
        bool is_planted = rule->kind == RULE_SIGNAL_RETURN || rule->kind == RULE_OUTERMOST;
        site = rules_return_site(walk->rules, key);
        if (site < 0)
                return site;
        if (site == SITE_NO_CALL)
                return is_planted ? 0 : -EINVAL;
        return site == SITE_CALLS_ANYTHING || callee_has_tables ? 0 : -EINVAL;
}

static int step_by_frame_pointer(struct walk *walk, enum rule_kind kind)
{
        /* The ABI ends a chain so. In a frame that no chain led to, 0 may be just a number. */
        if (walk->is_linked && registers_have(&walk->registers, REGISTER_FP) &&
            walk->registers.values[REGISTER_FP] == 0)
                return REACHED_END;

        int r = walk->chain_at ? follow_chain(walk)
                               : follow_record(walk, kind == RULE_FRAME_POINTER);
        walk->is_linked = true;
        return r ?: check_caller(walk, kind != RULE_ABSENT);
}

/* The caller's stack pointer lies higher, unless nothing was pushed since the call. */
static bool is_further_out(const struct walk *walk, uint64_t cfa)
{
        return !registers_have(&walk->registers, REGISTER_SP) ||
               cfa >= walk->registers.values[REGISTER_SP] + walk->is_return;
}

/* Once the registers are the caller's. */
static int enter_caller(struct walk *walk, unsigned column)
{
        if (!registers_have(&walk->registers, column))
                return -EINVAL;
        if (walk->registers.values[column] == 0)
                return REACHED_END;

        walk->is_linked = false;
        go_to(walk, walk->registers.values[column], true);
        return 0;
}

static void restore_saved(struct registers *caller, const struct stack_copy *copy,
                          const struct rule *rule, uint64_t cfa)
{
        for (uint32_t left = rule->saved; left; left &= left - 1) {
                unsigned number = (unsigned)__builtin_ctz(left);
                uint64_t slot = cfa + (uint64_t)(rule->slots[number] * WORD), value;

                if (number == REGISTER_FP && rule->checks_frame_record &&
                    registers_have(caller, number) && caller->values[number] != slot)
                        continue;
                /* Below the copy, an epilogue has popped it, and the table does not bother to say.
                 */
                if (stack_copy_read(copy, slot, &value))
                        registers_set(caller, number, value);
                else if (slot > copy->address || rule->checks_frame_record)
                        caller->known &= ~(UINT64_C(1) << number);
        }
}

static int step_by_offsets(struct walk *walk, const struct rule *rule)
{
        struct registers *registers = &walk->registers;
        const struct stack_copy *copy = &walk->input->copy;
        bool has_record = rule->has_frame_record && registers_have(registers, REGISTER_FP);
        uint64_t by_record =
                registers->values[REGISTER_FP] - (uint64_t)(rule->slots[REGISTER_FP] * WORD);
        uint64_t cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset, pc;

        if (!registers_have(registers, rule->cfa_register))
                cfa = has_record ? by_record : 0;
        if (cfa == 0 || !is_further_out(walk, cfa))
                return -EINVAL;

        uint64_t pc_slot = cfa + (uint64_t)(rule->slots[REGISTER_RETURN] * WORD);
        if (rule->saved >> REGISTER_RETURN & 1 && !stack_copy_read(copy, pc_slot, &pc))
                return has_record && cfa == by_record ? step_by_frame_pointer(walk, RULE_OFFSETS)
                                                      : -ENODATA;

        registers_set(registers, REGISTER_SP, cfa);
        restore_saved(registers, copy, rule, cfa);
        return enter_caller(walk, REGISTER_RETURN);
}

/* A register that cannot be had becomes unknown. Only the return address is a failure. */
static int restore_by_expressions(struct registers *caller, Dwarf_Frame *frame, unsigned column,
                                  const struct expression_input *input)
{
        for (unsigned i = 0; i < N_REGISTERS; i++) {
                Dwarf_Op room[3], *ops;
                size_t n_ops;
                uint64_t value;

                if (dwarf_frame_register(frame, (int)i, room, &ops, &n_ops) < 0)
                        return -EINVAL;
                if (n_ops == 0)
                        continue;

                int r = expression_load(ops, n_ops, input, &value);
                if (r == 0)
                        registers_set(caller, i, value);
                else if (i == column)
                        return r;
                else
                        caller->known &= ~(UINT64_C(1) << i);
        }
        return 0;
}

static int step_by_expressions(struct walk *walk, struct code_key key)
{
        struct expression_input input = { &walk->registers, &walk->input->copy };
        struct registers caller = walk->registers;
        CLEANUP(free) Dwarf_Frame *frame = NULL;
        Dwarf_Op *ops;
        size_t n_ops;
        bool is_signal;

        int r = rules_frame(walk->rules, key, &frame);
        if (r < 0 || !frame || dwarf_frame_cfa(frame, &ops, &n_ops) < 0)
                return r ?: -EINVAL;

        /* A PLT's rule depends on the PC. */
        if (CALL_PUSH_BYTES > 0)
                registers_set(&walk->registers, REGISTER_RETURN, walk->registers.pc);
        r = expression_compute(ops, n_ops, &input, &input.cfa);
        if (r < 0 || !is_further_out(walk, input.cfa))
                return r ?: -EINVAL;

        unsigned column = (unsigned)dwarf_frame_info(frame, NULL, NULL, &is_signal);
        registers_set(&caller, REGISTER_SP, input.cfa);
        r = restore_by_expressions(&caller, frame, column, &input);
        walk->registers = caller;
        r = r ?: enter_caller(walk, column);
        walk->is_return = !is_signal;
        return r;
}

static int step_out_of_signal(struct walk *walk)
{
        struct registers *registers = &walk->registers;

        if (!registers_have(registers, REGISTER_SP))
                return -EINVAL;
        if (!registers_from_signal_frame(registers, &walk->input->copy,
                                         registers->values[REGISTER_SP]))
                return -ENODATA;

        /* The handler returns to the trampoline's first instruction, which follows no call. */
        walk->result->frames[walk->result->stack.n_frames - 1] |= UNWIND_FRAME_EXACT;
        walk->is_return = walk->is_linked = false;
        return 0;
}

/*
 * On arm64, a call from this code would have left the link register pointing into it. If that
 * points elsewhere, and the frame record is not for it, the code has made no frame.
 */
static bool is_frameless_leaf(const struct walk *walk)
{
        const struct registers *registers = &walk->registers;
        uint64_t link = return_address_strip(registers->values[REGISTER_RETURN]), saved;

        return CALL_PUSH_BYTES == 0 && !walk->is_return &&
               compare_mapping(&link, walk->mapping) != 0 &&
               stack_copy_read(&walk->input->copy, registers->values[REGISTER_FP] + WORD, &saved) &&
               return_address_strip(saved) != link;
}

static int step_by_link(struct walk *walk)
{
        walk->registers.known &= UINT64_C(1) << REGISTER_FP;
        go_to(walk, walk->registers.values[REGISTER_RETURN], true);
        return check_caller(walk, false);
}

static int add_frame(struct walk_result *result, uint64_t frame)
{
        if (result->stack.n_frames == STACK_MAX_FRAMES)
                return -E2BIG;
        result->frames[result->stack.n_frames++] = frame;
        return 0;
}

/* The caller that the frame pointer leads past cannot be named, but it gets its place. */
static int step_past_caller(struct walk *walk, enum rule_kind kind)
{
        return step_by_frame_pointer(walk, kind) ?: add_frame(walk->result, UNWIND_FRAME_UNKNOWN);
}

static int step(struct walk *walk, struct code_key key)
{
        const struct rule *rule = &(struct rule){ RULE_ABSENT };

        if (key.object != 0 && rules_find(walk->rules, key, &rule) < 0)
                return -ENOENT;

        if (rule->kind == RULE_OUTERMOST)
                return REACHED_END;
        if (rule->kind == RULE_UNUSABLE)
                return -EINVAL;
        if (rule->kind == RULE_ABSENT && is_frameless_leaf(walk))
                return step_by_link(walk);
        if (rule->shares_frame_record && (walk->chain_at || rule->kind == RULE_FRAME_POINTER))
                return step_past_caller(walk, rule->kind);
        if (rule->kind == RULE_ABSENT || rule->kind == RULE_FRAME_POINTER ||
            (walk->chain_at && rule->has_frame_record))
                return step_by_frame_pointer(walk, rule->kind);
        if (walk->chain_at)
                return -ENODATA;
        if (rule->kind == RULE_SIGNAL_RETURN)
                return step_out_of_signal(walk);
        return rule->kind == RULE_OFFSETS ? step_by_offsets(walk, rule)
                                          : step_by_expressions(walk, key);
}

int walk_stack(struct walk_result *ret, struct rules *rules, const struct walk_input *input)
{
        struct walk walk = { rules, input, ret, input->registers };
        struct code_key key;

        ret->stack.n_frames = 0;
        add_frame(ret, walk.registers.pc | UNWIND_FRAME_EXACT);

        int r = find_code(&walk, &key) ? 0 : -EINVAL;
        while (r == 0 && (r = step(&walk, key)) == 0)
                r = find_code(&walk, &key)
                            ? add_frame(ret, walk.registers.pc |
                                                     (walk.is_return ? 0 : UNWIND_FRAME_EXACT))
                            : -EINVAL;

        uint64_t n_bytes = walk.registers.values[REGISTER_SP] - input->copy.address;
        bool is_within = r == REACHED_END && !walk.chain_at &&
                         registers_have(&walk.registers, REGISTER_SP) &&
                         n_bytes <= input->copy.size;

        ret->stack.n_bytes = is_within ? (uint32_t)n_bytes : 0;
        ret->stack.end = r == REACHED_END ? STACK_END_WHOLE
                         : r == -ENODATA  ? STACK_END_COPY_ENDED
                         : r == -E2BIG    ? STACK_END_TOO_DEEP
                                          : STACK_END_NO_RULE;
        return r == -ENOENT ? r : 0;
}
