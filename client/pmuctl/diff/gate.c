#include "client/pmuctl/diff/gate.h"

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/measure/quality.h"
#include "client/pmuctl/text/format.h"
#include "proto/text.h"

/* So that a change of exactly the limit passes, however it is rounded. */
#define ROUNDING_PERCENT 1e-9

/* From best to worst. */
enum outcome {
        OUTCOME_NONE,
        OUTCOME_PASSED,
        OUTCOME_UNDECIDED,
        OUTCOME_FAILED,
};

static const char *const outcome_names[] = { NULL, "passed", "undecided", "failed" };

struct gate {
        const char *name;
        double limit_percent;
        enum gate_direction direction;

        enum outcome outcome;
        char reason[512];
};

/* NAN if the text is not NAME=PERCENT%. An event's name may hold = too. */
static double limit_parse(const char *text)
{
        const char *equals = strrchr(text, '=');
        char *end;

        if (!equals || equals == text)
                return NAN;

        size_t size = strspn(equals + 1, "0123456789.");
        double percent = strtod(equals + 1, &end);
        return size > 0 && end == equals + 1 + size && string_equal(end, "%") ? percent : NAN;
}

int option_gate(void *member, const char *value, struct error *err)
{
        if (!isfinite(limit_parse(value))) {
                error_hint(err, "Write it like instructions=2%% or page-faults@parse=0.5%%.");
                return error_set(err, ERROR_USAGE, "'%s' is not NAME=PERCENT%%", value);
        }
        return option_list(member, value, err);
}

/* Where a name stands for several rows, the worst of them decides. */
PRINTF_LIKE(3, 4)
static void conclude(struct gate *gate, enum outcome outcome, const char *format, ...)
{
        va_list arguments;

        if (outcome <= gate->outcome)
                return;

        gate->outcome = outcome;
        va_start(arguments, format);
        vsnprintf(gate->reason, sizeof(gate->reason), format, arguments);
        va_end(arguments);
}

static bool side_is_sound(struct gate *gate, const struct comparison *comparison,
                          const struct diff_row *row, enum side side)
{
        const struct diff_side *description = side_of(comparison, side);
        const struct summary *summary = side_of(row, side);
        const char *quality = field_text(summary, quality);
        const char *reason = field_text(summary, reason);
        int letter = 'A' + (int)side;

        if (!quality)
                conclude(gate, OUTCOME_UNDECIDED, "it is not in %c", letter);
        else if (quality_rank(quality) > quality_rank("scaled"))
                conclude(gate, OUTCOME_UNDECIDED, "it is %s in %c%s%s", format_word(quality).text,
                         letter, reason ? ": " : "", reason ?: "");
        else if (field_number(summary, runs) < field_length(description, runs))
                conclude(gate, OUTCOME_UNDECIDED, "it is not known in every run of %c", letter);
        else if (field_number(description, unfinished) > 0)
                conclude(gate, OUTCOME_UNDECIDED, "%c has an unfinished run", letter);
        else
                return true;
        return false;
}

static void judge_row(struct gate *gate, const struct comparison *comparison,
                      const struct diff_row *row)
{
        if (!side_is_sound(gate, comparison, row, SIDE_A) ||
            !side_is_sound(gate, comparison, row, SIDE_B))
                return;

        double change = field_real(row, change);
        double percent = field(row, relative_change) ? 100 * field_real(row, relative_change)
                                                     : copysign(INFINITY, change);
        enum outcome outcome = percent * gate->direction > gate->limit_percent + ROUNDING_PERCENT
                                       ? OUTCOME_FAILED
                                       : OUTCOME_PASSED;
        const char *verb = change > 0 ? "rose" : "fell";
        const char *doubt = field_is(row, verdict, "noise") ? ", which may be noise" : "";

        if (change == 0)
                conclude(gate, outcome, "it did not change");
        else if (isinf(percent))
                conclude(gate, outcome, "it %s from 0%s", verb, doubt);
        else
                conclude(gate, outcome, "it %s by %s%%%s", verb, format_real(fabs(percent), 2).text,
                         doubt);
}

static void judge(struct gate *gate, const struct comparison *comparison)
{
        struct near_miss miss = { .word = gate->name };

        for (size_t i = 0; i < N_QUANTITY_KINDS; i++) {
                JSON_FOREACH(row, comparison_rows(comparison, i)) {
                        const char *place = field_text(row, place);
                        CLEANUP(free)
                        char *name = string_format("%s%s%s", field_text(row, name),
                                                   place ? "@" : "", place ?: "");

                        if (string_equal(name, gate->name))
                                judge_row(gate, comparison, row);
                        near_miss_consider(&miss, name);
                }
        }

        if (gate->outcome == OUTCOME_NONE && miss.best[0])
                conclude(gate, OUTCOME_UNDECIDED, "neither A nor B has it; did you mean '%s'?",
                         miss.best);
        else if (gate->outcome == OUTCOME_NONE)
                conclude(gate, OUTCOME_UNDECIDED, "neither A nor B has it");
}

void gates_judge(struct comparison *comparison, const struct text_list *gates,
                 enum gate_direction direction)
{
        (void)field_array(comparison, gates);
        for (size_t i = 0; i < gates->n_items; i++) {
                const char *text = gates->items[i];
                CLEANUP(free) char *name = allocated(strndup(text, strrchr(text, '=') - text));
                struct gate gate = { name, limit_parse(text), direction };
                struct diff_gate *entry = object_new();

                judge(&gate, comparison);
                field_set_text(entry, name, name);
                field_set_text(entry, direction, direction == GATE_ABOVE ? "above" : "below");
                field_set_real(entry, limit_percent, gate.limit_percent);
                field_set_text(entry, outcome, outcome_names[gate.outcome]);
                field_set_text(entry, reason, gate.reason);
                field_append(comparison, gates, entry);
        }
}

int gates_check(const struct comparison *comparison, struct error *err)
{
        FIELD_FOREACH(gate, comparison, gates)
                if (!field_is(gate, outcome, "passed"))
                        return error_set(
                                err, ERROR_LIMIT, "the gate on %s %s: %s", field_text(gate, name),
                                field_is(gate, outcome, "failed") ? "failed" : "cannot be judged",
                                field_text(gate, reason));
        return 0;
}
