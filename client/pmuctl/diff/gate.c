#include "client/pmuctl/diff/gate.h"

#include "proto/text.h"

/* So that a change of exactly the limit passes, however it is rounded. */
#define ROUNDING_PERCENT 1e-9

enum gate_direction {
        GATE_BELOW = -1,
        GATE_ABOVE = 1,
};

const char *const outcome_names[] = { NULL, "passed", "undecided", "failed" };

struct gate {
        const char *name;
        double limit_percent;
        enum gate_direction direction;

        enum outcome outcome;
        bool needs_more;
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

static int option_gate(void *member, const char *value, struct error *err)
{
        if (!isfinite(limit_parse(value))) {
                error_hint(err, "Write it like instructions=2%% or page-faults@parse=0.5%%.");
                return error_set(err, ERROR_USAGE, "'%s' is not NAME=PERCENT%%", value);
        }
        return option_list(member, value, err);
}

const struct option_spec gate_specs[] = {
        { 0, "fail-above", "GATE", option_gate, offsetof(struct gate_options, above),
          "NAME=N%: fail if NAME rose by over N%" },
        { 0, "fail-below", "GATE", option_gate, offsetof(struct gate_options, below),
          "NAME=N%: fail if NAME fell by over N%" },
        { 0 },
};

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
        const char *letter = field_text(description, letter);

        if (!quality)
                conclude(gate, OUTCOME_UNDECIDED, "it is not in %s", letter);
        else if (quality_rank(quality) > quality_rank("scaled"))
                conclude(gate, OUTCOME_UNDECIDED, "it is %s in %s%s%s", format_word(quality).text,
                         letter, reason ? ": " : "", reason ?: "");
        else if (field_number(summary, runs) < field_length(description, runs) &&
                 (row_is_paired(row) || !field(description, profile_session)))
                conclude(gate, OUTCOME_UNDECIDED, "it is not known in every run of %s", letter);
        else if (field_number(description, unfinished) > 0)
                conclude(gate, OUTCOME_UNDECIDED, "%s has an unfinished run", letter);
        else
                return true;
        return false;
}

static bool is_beyond(const struct gate *gate, double relative)
{
        return 100 * relative * gate->direction > gate->limit_percent + ROUNDING_PERCENT;
}

static struct figure describe_change(double relative)
{
        const char *verb = relative > 0 ? "rose" : "fell";

        if (relative == 0)
                return figure("did not change");
        if (isinf(relative))
                return figure("%s from 0", verb);
        return figure("%s by %s%%", verb, format_real(100 * fabs(relative), 2).text);
}

/* A total says little if the sides did different amounts of work. */
static struct figure describe_per_unit(const struct comparison *comparison,
                                       const struct diff_row *total)
{
        CLEANUP(free) char *name = string_format("%s/unit", field_text(total, name));
        const struct diff_row *row =
                comparison_find(comparison, QUANTITY_PER_UNIT, name, field_text(total, place));

        if (!field(row, change) || !comparison_differs_in_units(comparison))
                return (struct figure){ 0 };
        return figure("; per unit it %s", describe_change(row_relative_change(row)).text);
}

static void judge_means(struct gate *gate, const struct comparison *comparison,
                        const struct diff_row *row)
{
        double relative = row_relative_change(row);
        const char *doubt = field_is(row, verdict, "noise")         ? ", which may be noise"
                            : field_is(row, verdict, "unconfirmed") ? ", which may be drift"
                                                                    : "";

        conclude(gate, is_beyond(gate, relative) ? OUTCOME_FAILED : OUTCOME_PASSED, "it %s%s%s",
                 describe_change(relative).text, doubt, describe_per_unit(comparison, row).text);
}

/* A median does not see a change in fewer than half of the runs. */
static struct figure describe_tail(const struct gate *gate, const struct diff_row *row)
{
        double a = field_real(field(row, a), mean), b = field_real(field(row, b), mean);

        if (!is_beyond(gate, relative_change(a, b - gate->direction * field_real(row, margin))))
                return (struct figure){ 0 };
        return figure("; but its mean %s", describe_change(relative_change(a, b)).text);
}

static void judge_interval(struct gate *gate, const struct comparison *comparison,
                           const struct diff_row *row)
{
        struct estimate estimate = row_estimate(row);
        bool low_beyond = is_beyond(gate, estimate.low),
             high_beyond = is_beyond(gate, estimate.high);
        struct figure change = describe_change(estimate.median),
                      interval = row_format_interval(row);

        if (isnan(estimate.low) || low_beyond != high_beyond) {
                gate->needs_more = gate->outcome < OUTCOME_UNDECIDED || gate->needs_more;
                conclude(gate, OUTCOME_UNDECIDED, "it %s (%s)", change.text,
                         isnan(estimate.low) ? "too few runs for an interval" : interval.text);
        } else if (low_beyond) {
                conclude(gate, OUTCOME_FAILED, "it %s (%s)%s", change.text, interval.text,
                         describe_per_unit(comparison, row).text);
        } else {
                conclude(gate, OUTCOME_PASSED, "it %s (%s)%s", change.text, interval.text,
                         describe_tail(gate, row).text);
        }
}

static void judge_row(struct gate *gate, const struct comparison *comparison,
                      const struct diff_row *row)
{
        if (!side_is_sound(gate, comparison, row, SIDE_A) ||
            !side_is_sound(gate, comparison, row, SIDE_B))
                return;
        if (row_is_paired(row) || field(field(comparison, b), profile_session))
                judge_interval(gate, comparison, row);
        else
                judge_means(gate, comparison, row);
}

static void judge(struct gate *gate, const struct comparison *comparison)
{
        struct near_miss miss = { .word = gate->name };

        for (size_t i = 0; i < N_QUANTITY_KINDS; i++) {
                JSON_FOREACH(row, comparison_rows(comparison, i)) {
                        CLEANUP(free) char *name = row_gate_name(row);

                        if (string_equal(name, gate->name))
                                judge_row(gate, comparison, row);
                        near_miss_consider(&miss, name);
                }
        }

        const char *b = side_letter(comparison, SIDE_B);
        if (gate->outcome != OUTCOME_NONE)
                return;
        if (strstr(gate->name, "/unit") && field_length(comparison, per_unit) == 0)
                conclude(gate, OUTCOME_UNDECIDED, "A and %s do not both have units of work", b);
        else if (miss.best[0])
                conclude(gate, OUTCOME_UNDECIDED, "neither A nor %s has it; did you mean '%s'?", b,
                         miss.best);
        else
                conclude(gate, OUTCOME_UNDECIDED, "neither A nor %s has it", b);
}

static void judge_all(struct comparison *comparison, const struct text_list *gates,
                      enum gate_direction direction)
{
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
                if (gate.needs_more && gate.outcome == OUTCOME_UNDECIDED)
                        field_set_flag(entry, needs_more, true);
                field_append(comparison, gates, entry);
        }
}

void gates_judge(struct comparison *comparison, const struct gate_options *options)
{
        field_set(comparison, gates, array_new());
        judge_all(comparison, &options->above, GATE_ABOVE);
        judge_all(comparison, &options->below, GATE_BELOW);
}

enum outcome gates_check(const struct comparison *comparison, struct error *err)
{
        enum outcome worst = OUTCOME_NONE;

        FIELD_FOREACH(gate, comparison, gates) {
                enum outcome outcome = name_find(outcome_names, ARRAY_SIZE(outcome_names),
                                                 field_text(gate, outcome));

                if (outcome > MAX(worst, OUTCOME_PASSED))
                        error_format(err, ERROR_LIMIT, "the gate on %s %s: %s",
                                     field_text(gate, name),
                                     outcome == OUTCOME_FAILED      ? "failed"
                                     : field_flag(gate, needs_more) ? "is undecided"
                                                                    : "cannot be judged",
                                     field_text(gate, reason));
                worst = MAX(worst, outcome);
        }
        return worst;
}

const struct diff_gate *gates_find_open(const struct comparison *comparison)
{
        FIELD_FOREACH(gate, comparison, gates)
                if (field_flag(gate, needs_more))
                        return gate;
        return NULL;
}
