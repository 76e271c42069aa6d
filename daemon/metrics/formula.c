/*
 *   sum     = product { ( "+" | "-" ) product }
 *   product = factor { ( "*" | "/" ) factor }
 *   factor  = number | "[" event "]" | "seconds" | "-" factor | "(" sum ")"
 *           | ( "min" | "max" ) "(" sum "," sum ")"
 */
#include "daemon/metrics/formula.h"

#include <ctype.h>
#include <math.h>

#define SPACES " \t\r\n"

/* The first fault sticks, and ends the descent. */
struct formula_reader {
        const char *at;
        const struct formula_inputs *inputs;
        unsigned depth;
        unsigned n_events;
        const char *fault;
};

static double reader_fail(struct formula_reader *reader, const char *fault)
{
        reader->fault = reader->fault ?: fault;
        return NAN;
}

static bool reader_take(struct formula_reader *reader, const char *token)
{
        size_t size = strlen(token);

        if (reader->fault)
                return false;
        reader->at += strspn(reader->at, SPACES);
        if (strncmp(reader->at, token, size) != 0)
                return false;
        reader->at += size;
        return true;
}

static void reader_expect(struct formula_reader *reader, const char *token, const char *fault)
{
        if (!reader_take(reader, token))
                reader_fail(reader, fault);
}

/* An infinity must not turn into 0 further on, as it would in 1 / (1 / 0). */
static double finite_or_nan(double value)
{
        return isfinite(value) ? value : NAN;
}

static double read_event(struct formula_reader *reader)
{
        const char *text = reader->at;
        size_t size = strcspn(text, "[]");

        if (text[size] != ']')
                return reader_fail(reader, "a ']' is missing from the event");
        if (size == strspn(text, SPACES))
                return reader_fail(reader, "an event is missing");
        if (++reader->n_events > FORMULA_MAX_EVENTS)
                return reader_fail(reader, "there are too many events");

        reader->at += size + 1;
        return reader->inputs->event(text, size, reader->inputs->context);
}

static double read_number(struct formula_reader *reader)
{
        char *end;

        if (reader->fault || !isdigit((unsigned char)*reader->at))
                return reader_fail(reader, "a number, an [event] or 'seconds' is missing");

        double value = strtod(reader->at, &end);
        reader->at = end;
        return value;
}

/* NOLINTBEGIN(misc-no-recursion): read_factor() bounds the depth. */
static double read_sum(struct formula_reader *reader);

static double read_extreme(struct formula_reader *reader, double (*choose)(double, double))
{
        reader_expect(reader, "(", "a '(' is missing");
        double a = read_sum(reader);
        reader_expect(reader, ",", "a ',' is missing");
        double b = read_sum(reader);
        reader_expect(reader, ")", "a ')' is missing");

        return isnan(a) || isnan(b) ? NAN : choose(a, b);
}

static double read_factor(struct formula_reader *reader)
{
        double value;

        if (reader->depth == FORMULA_MAX_DEPTH)
                return reader_fail(reader, "it is nested too deeply");

        reader->depth++;
        if (reader_take(reader, "[")) {
                value = read_event(reader);
        } else if (reader_take(reader, "(")) {
                value = read_sum(reader);
                reader_expect(reader, ")", "a ')' is missing");
        } else if (reader_take(reader, "-")) {
                value = 0 - read_factor(reader);
        } else if (reader_take(reader, "seconds")) {
                value = reader->inputs->seconds;
        } else if (reader_take(reader, "min")) {
                value = read_extreme(reader, fmin);
        } else if (reader_take(reader, "max")) {
                value = read_extreme(reader, fmax);
        } else {
                value = read_number(reader);
        }
        reader->depth--;
        return finite_or_nan(value);
}

static double divide(double dividend, double divisor)
{
        return divisor == 0 ? NAN : dividend / divisor;
}

static double read_product(struct formula_reader *reader)
{
        double value = read_factor(reader);

        for (;;) {
                if (reader_take(reader, "*"))
                        value *= read_factor(reader);
                else if (reader_take(reader, "/"))
                        value = divide(value, read_factor(reader));
                else
                        return finite_or_nan(value);
        }
}

static double read_sum(struct formula_reader *reader)
{
        double value = read_product(reader);

        for (;;) {
                if (reader_take(reader, "+"))
                        value += read_product(reader);
                else if (reader_take(reader, "-"))
                        value -= read_product(reader);
                else
                        return finite_or_nan(value);
        }
}
/* NOLINTEND(misc-no-recursion) */

int formula_evaluate(double *ret, const char *formula, const struct formula_inputs *inputs,
                     struct error *err)
{
        struct formula_reader reader = { .at = formula, .inputs = inputs };

        *ret = read_sum(&reader);
        if (*reader.at)
                reader_fail(&reader, "an operator is missing");
        if (!reader.fault)
                return 0;

        *ret = NAN;
        error_hint(err, "A formula looks like '100 * [branch-misses] / [branches]'.");
        return error_set(err, ERROR_INVALID_PARAMS, "%s at byte %td of '%s'", reader.fault,
                         reader.at - formula + 1, formula);
}

static double event_note(const char *text, size_t size, void *context)
{
        struct formula_events *events = context;

        events->items[events->n_items].text = text;
        events->items[events->n_items++].size = size;
        return NAN;
}

int formula_find_events(struct formula_events *ret, const char *formula, struct error *err)
{
        double ignored;

        ret->n_items = 0;
        if (strlen(formula) > FORMULA_MAX_BYTES)
                return error_set(err, ERROR_LIMIT, "a formula is longer than %d bytes",
                                 FORMULA_MAX_BYTES);
        return formula_evaluate(&ignored, formula, &(struct formula_inputs){ event_note, ret },
                                err);
}
