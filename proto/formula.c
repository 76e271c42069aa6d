/*
 *   choice = binary [ "if" binary "else" choice ]
 *   binary = factor { operator factor }
 *   factor = number | "[" event "]" | name | "#" name | "$" number | "-" factor | "(" choice ")"
 *          | ( "min" | "max" | "d_ratio" ) "(" choice "," choice ")"
 *          | ( "source_count" | "has_event" | "strcmp_cpuid_str" ) "(" name ")"
 */
#include "proto/formula.h"

#include <ctype.h>
#include <math.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

static const struct {
        const char *text;
        /* Of an operator between two operands. The higher binds tighter. */
        unsigned precedence;
} spellings[] = {
        [OP_SECONDS] = { "seconds" },
        [OP_SOURCE_COUNT] = { "source_count" },
        [OP_HAS_EVENT] = { "has_event" },
        [OP_IS_CPUID] = { "strcmp_cpuid_str" },
        [OP_MIN] = { "min" },
        [OP_MAX] = { "max" },
        [OP_D_RATIO] = { "d_ratio" },
        [OP_OR] = { "|", 1 },
        [OP_XOR] = { "^", 2 },
        [OP_AND] = { "&", 3 },
        [OP_LESS_OR_EQUAL] = { "<=", 4 },
        [OP_GREATER_OR_EQUAL] = { ">=", 4 },
        [OP_EQUAL] = { "==", 4 },
        [OP_NOT_EQUAL] = { "!=", 4 },
        [OP_LESS] = { "<", 4 },
        [OP_GREATER] = { ">", 4 },
        [OP_ADD] = { "+", 5 },
        [OP_SUBTRACT] = { "-", 5 },
        [OP_MULTIPLY] = { "*", 6 },
        [OP_DIVIDE] = { "/", 6 },
        [OP_MODULO] = { "%", 6 },
};

/* The first fault sticks, and ends the descent. Functions give a node, or then NO_NODE. */
struct reader {
        struct formula *formula;
        const char *at;
        bool is_bound;
        uint32_t steps[FORMULA_MAX_STEPS];
        size_t n_steps;
        unsigned depth;
        const char *fault;
        bool is_out_of_memory;
};

static uint32_t reader_fail(struct reader *reader, const char *fault)
{
        reader->fault = reader->fault ?: fault;
        return NO_NODE;
}

/* perf's names write '/' as '@', and put a backslash before '-', ',' and '='. */
static size_t name_size(const char *text)
{
        size_t size = 0;

        for (; text[size]; size++)
                if (text[size] == '\\' && text[size + 1])
                        size++;
                else if (!isalnum((unsigned char)text[size]) && !strchr("_.:@?", text[size]))
                        break;
        return size;
}

/* A word must be there whole. */
static bool reader_take(struct reader *reader, const char *token)
{
        size_t size = strlen(token);

        if (reader->fault)
                return false;
        reader->at += strspn(reader->at, SPACES);
        if (strncmp(reader->at, token, size) != 0 ||
            (isalpha((unsigned char)*token) && name_size(reader->at) != size))
                return false;
        reader->at += size;
        return true;
}

static void reader_expect(struct reader *reader, const char *token, const char *fault)
{
        if (!reader_take(reader, token))
                reader_fail(reader, fault);
}

static uint32_t reader_add(struct reader *reader, enum formula_op op, uint32_t a, uint32_t b,
                           uint32_t c)
{
        struct formula *formula = reader->formula;
        const char *text = op < ARRAY_SIZE(spellings) ? spellings[op].text : NULL;

        if (reader->fault)
                return NO_NODE;

        struct formula_node *node = ARRAY_APPEND(formula->nodes, formula->n_nodes);
        reader->is_out_of_memory = !node;
        if (!node)
                return reader_fail(reader, "");
        *node = (struct formula_node){ op, { a, b, c }, text, text ? strlen(text) : 0 };
        return (uint32_t)formula->n_nodes - 1;
}

/* Takes the next size bytes as its text. */
static uint32_t read_leaf(struct reader *reader, enum formula_op op, size_t size, double number)
{
        if (size == 0)
                return reader_fail(reader, "a name is missing");
        if (reader->is_bound && op >= OP_NAME)
                return reader_fail(reader, "a name is not bound");

        uint32_t index = reader_add(reader, op, NO_NODE, NO_NODE, NO_NODE);
        if (index == NO_NODE)
                return NO_NODE;

        struct formula_node *node = &reader->formula->nodes[index];
        node->text = reader->at;
        node->size = size;
        node->value.number = isfinite(number) ? number : NAN;
        reader->at += size;
        return index;
}

static uint32_t read_event(struct reader *reader)
{
        size_t size = strcspn(reader->at, "[]");

        if (reader->at[size] != ']')
                return reader_fail(reader, "a ']' is missing from the event");
        if (size == strspn(reader->at, SPACES))
                return reader_fail(reader, "an event is missing");
        if (reader->is_bound && size != strspn(reader->at, DIGITS))
                return reader_fail(reader, "an event is not bound");

        uint32_t node = read_leaf(reader, OP_EVENT, size, 0);
        reader_take(reader, "]");
        return node;
}

static uint32_t read_step(struct reader *reader)
{
        char *end;
        size_t step = strtoul(reader->at, &end, 10);

        reader->at = end;
        return step < reader->n_steps ? reader->steps[step] : reader_fail(reader, "no such step");
}

static uint32_t read_atom(struct reader *reader)
{
        const char *at = reader->at;
        char *end;

        if (reader_take(reader, "seconds") || reader_take(reader, "duration_time"))
                return reader_add(reader, OP_SECONDS, NO_NODE, NO_NODE, NO_NODE);
        if (isdigit((unsigned char)at[*at == '.']) ||
            (name_size(at) == 3 && !strncmp(at, "NaN", 3))) {
                double number = strtod(at, &end);

                return read_leaf(reader, OP_NUMBER, (size_t)(end - at), number);
        }
        if (reader_take(reader, "#"))
                return read_leaf(reader, OP_CONSTANT, name_size(reader->at), 0);
        if (isalpha((unsigned char)*at) || *at == '_')
                return read_leaf(reader, OP_NAME, name_size(at), 0);
        return reader_fail(reader, "a number, an [event] or a name is missing");
}

/* NOLINTBEGIN(misc-no-recursion): read_factor() and read_choice() bound the depth. */
static uint32_t read_choice(struct reader *reader);

static uint32_t read_call(struct reader *reader, enum formula_op op)
{
        uint32_t node;

        reader_expect(reader, "(", "a '(' is missing");
        if (op < OP_MIN) {
                reader->at += strspn(reader->at, SPACES);
                node = read_leaf(reader, op, name_size(reader->at), 0);
        } else {
                uint32_t first = read_choice(reader);

                reader_expect(reader, ",", "a ',' is missing");
                node = reader_add(reader, op, first, read_choice(reader), NO_NODE);
        }
        reader_expect(reader, ")", "a ')' is missing");
        return node;
}

static uint32_t read_factor(struct reader *reader)
{
        uint32_t node;

        if (reader->depth >= FORMULA_MAX_DEPTH)
                return reader_fail(reader, "it is nested too deeply");
        if (reader_take(reader, "["))
                return read_event(reader);
        if (reader->is_bound && reader_take(reader, "$"))
                return read_step(reader);
        if (reader_take(reader, "(")) {
                node = reader_add(reader, OP_PARENTHESES, read_choice(reader), NO_NODE, NO_NODE);
                reader_expect(reader, ")", "a ')' is missing");
                return node;
        }
        if (reader_take(reader, "-")) {
                reader->depth++;
                node = reader_add(reader, OP_NEGATE, read_factor(reader), NO_NODE, NO_NODE);
                reader->depth--;
                return node;
        }

        for (enum formula_op op = OP_SOURCE_COUNT; op < OP_OR; op++)
                if (spellings[op].text && reader_take(reader, spellings[op].text))
                        return read_call(reader, op);
        return reader->fault ? NO_NODE : read_atom(reader);
}

/* Takes only the operators that bind tighter than `above`. */
static uint32_t read_binary(struct reader *reader, unsigned above)
{
        uint32_t left = read_factor(reader);

        for (enum formula_op op = OP_OR; op < OP_IF;) {
                unsigned precedence = spellings[op].precedence;

                if (precedence > above && reader_take(reader, spellings[op].text)) {
                        left = reader_add(reader, op, left, read_binary(reader, precedence),
                                          NO_NODE);
                        op = OP_OR;
                } else {
                        op++;
                }
        }
        return left;
}

static uint32_t read_choice(struct reader *reader)
{
        reader->depth++;
        uint32_t node = read_binary(reader, 0);

        if (reader_take(reader, "if")) {
                uint32_t condition = read_binary(reader, 0);

                reader_expect(reader, "else", "an 'else' is missing");
                node = reader_add(reader, OP_IF, node, condition, read_choice(reader));
        }
        reader->depth--;
        return node;
}
/* NOLINTEND(misc-no-recursion) */

static int parse(struct formula *ret, const char *text, bool is_bound, struct error *err)
{
        struct reader reader = { ret, text, is_bound };

        ret->root = read_choice(&reader);
        while (is_bound && reader.n_steps < FORMULA_MAX_STEPS && reader_take(&reader, ";")) {
                reader.steps[reader.n_steps++] = ret->root;
                ret->root = read_choice(&reader);
        }
        ret->threshold = is_bound && reader_take(&reader, "~") ? read_choice(&reader) : NO_NODE;
        if (*reader.at)
                reader_fail(&reader, "an operator is missing");
        if (!reader.fault)
                return 0;

        formula_clear(ret);
        if (reader.is_out_of_memory)
                return error_no_memory(err);
        error_hint(err, "A formula looks like '100 * [branch-misses] / [branches]'.");
        return error_set(err, ERROR_INVALID_PARAMS, "%s at byte %td of '%s'", reader.fault,
                         reader.at - text + 1, text);
}

int formula_parse(struct formula *ret, const char *text, struct error *err)
{
        if (strlen(text) > FORMULA_MAX_BYTES)
                return error_set(err, ERROR_LIMIT, "a formula is longer than %d bytes",
                                 FORMULA_MAX_BYTES);
        return parse(ret, text, false, err);
}

int formula_parse_bound(struct formula *ret, const char *text, struct error *err)
{
        return parse(ret, text, true, err);
}

void formula_clear(struct formula *formula)
{
        free(formula->nodes);
        *formula = (struct formula){ 0 };
}

/* Of the whole parts, as in perf. */
static double modulo(double a, double b)
{
        if (fabs(a) >= 0x1p63 || fabs(b) >= 0x1p63 || fabs(b) < 1)
                return NAN;
        return (double)((int64_t)a % (int64_t)b);
}

static double apply_to_known(enum formula_op op, double a, double b)
{
        /* clang-format off */
        switch (op) {
        case OP_PARENTHESES: return a;
        case OP_NEGATE: return 0 - a;
        case OP_MIN: return MIN(a, b);
        case OP_MAX: return MAX(a, b);
        case OP_D_RATIO: return b == 0 ? 0 : a / b;
        case OP_OR: return a != 0 || b != 0;
        case OP_XOR: return (a != 0) != (b != 0);
        case OP_AND: return a != 0 && b != 0;
        case OP_LESS_OR_EQUAL: return a <= b;
        case OP_GREATER_OR_EQUAL: return a >= b;
        case OP_EQUAL: return a == b;
        case OP_NOT_EQUAL: return a != b;
        case OP_LESS: return a < b;
        case OP_GREATER: return a > b;
        case OP_ADD: return a + b;
        case OP_SUBTRACT: return a - b;
        case OP_MULTIPLY: return a * b;
        case OP_DIVIDE: return b == 0 ? NAN : a / b;
        case OP_MODULO: return modulo(a, b);
        default: return NAN;
        }
        /* clang-format on */
}

double formula_apply(enum formula_op op, double a, double b)
{
        if (op == OP_AND && (a == 0 || b == 0))
                return 0;
        if (op == OP_OR && (fabs(a) > 0 || fabs(b) > 0))
                return 1;
        if (isnan(a) || isnan(b))
                return NAN;

        /* An infinity must not turn into 0 further on, as it would in 1 / (1e308 * 10). */
        double result = apply_to_known(op, a, b);
        return isfinite(result) ? result : NAN;
}

static struct formula_value operand(const struct formula *formula, const struct formula_node *node,
                                    size_t which)
{
        return node->operands[which] == NO_NODE ? (struct formula_value){ 0 }
                                                : formula->nodes[node->operands[which]].value;
}

static struct formula_value operate(const struct formula *formula, const struct formula_node *node)
{
        struct formula_value a = operand(formula, node, 0), b = operand(formula, node, 1);

        if (node->op == OP_IF && b.number == 0)
                a = operand(formula, node, 2);

        double number = node->op != OP_IF ? formula_apply(node->op, a.number, b.number)
                        : isnan(b.number) ? NAN
                                          : a.number;
        return (struct formula_value){ number, MAX(a.doubt, b.doubt), a.reason ?: b.reason };
}

struct formula_value formula_evaluate(struct formula *formula, const struct formula_inputs *inputs)
{
        for (struct formula_node *node = formula->nodes; node < formula->nodes + formula->n_nodes;
             node++)
                if (node->op == OP_EVENT)
                        node->value = inputs->event(strtoul(node->text, NULL, 10), inputs->context);
                else if (node->op == OP_SECONDS)
                        node->value.number = inputs->seconds;
                else if (node->op != OP_NUMBER)
                        node->value = operate(formula, node);

        struct formula_value value = formula->nodes[formula->root].value;
        if (value.reason)
                value.number = NAN;
        return value;
}

double formula_threshold(const struct formula *formula)
{
        if (formula->threshold == NO_NODE || isnan(formula->nodes[formula->root].value.number))
                return NAN;
        return formula_apply(OP_NOT_EQUAL, formula->nodes[formula->threshold].value.number, 0);
}
