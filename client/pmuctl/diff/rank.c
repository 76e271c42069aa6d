#include "client/pmuctl/diff/comparison.h"

/* An event shows a change only if its own is at least this part of that. */
#define MIN_PART_OF_CHANGE 0.25

static double larger_share(const struct diff_row *row)
{
        return fmax(field_real(field(row, a), share), field_real(field(row, b), share));
}

/* The change as a share of the larger whole, by which events of different units can be ranked. */
static double self_weight(const struct diff_row *row)
{
        double whole = 0;

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                const struct summary *summary = side_of(row, side);

                whole = fmax(whole, field_real(summary, mean) / field_real(summary, share));
        }
        return fmax(fabs(field_real(row, change)) / whole, 0);
}

/* main() inherits every change in counts, and a bystander's share moves with every other's. */
static double total_weight(const struct diff_row *row)
{
        return fmin(self_weight(row),
                    fabs(field_real(field(row, b), share) - field_real(field(row, a), share)));
}

/* Symbols of an event that only one side sampled have no change, and follow by their share. */
static int compare_by(const void *first, const void *second,
                      double (*weight)(const struct diff_row *))
{
        const struct diff_row *x = *(void *const *)first, *y = *(void *const *)second;
        double difference = weight(y) - weight(x);

        if (difference == 0)
                difference = larger_share(y) - larger_share(x);
        return (difference > 0) - (difference < 0)
                       ?: strcmp(field_text(x, place), field_text(y, place));
}

static int compare_self(const void *first, const void *second)
{
        return compare_by(first, second, self_weight);
}

static int compare_total(const void *first, const void *second)
{
        return compare_by(first, second, total_weight);
}

void symbols_rank(struct comparison *comparison)
{
        json_object_array_sort(json_raw(comparison_rows(comparison, QUANTITY_SYMBOL)),
                               field_flag(comparison, children) ? compare_total : compare_self);
}

static const struct diff_row *find_gated(const struct comparison *comparison, const char *gate)
{
        for (enum quantity_kind kind = 0; kind < QUANTITY_SYMBOL; kind++) {
                JSON_FOREACH(row, comparison_rows(comparison, kind)) {
                        CLEANUP(free) char *name = row_gate_name(row);

                        if (string_equal(name, gate))
                                return row;
                }
        }
        return NULL;
}

const struct diff_row *comparison_failed_row(const struct comparison *comparison)
{
        FIELD_FOREACH(gate, comparison, gates)
                if (field_is(gate, outcome, "failed"))
                        return find_gated(comparison, field_text(gate, name));
        return NULL;
}

/* 0 if the time has not changed either: then any event's change is of interest. */
static double change_to_show(const struct comparison *comparison)
{
        const struct diff_row *failed = comparison_failed_row(comparison);
        const struct diff_row *time = comparison_find(comparison, QUANTITY_METRIC, "elapsed", NULL);

        if (failed && !field(failed, place))
                return row_relative_change(failed);
        return row_has_changed(time) ? row_relative_change(time) : 0;
}

void steadiest_find(struct comparison *comparison)
{
        double wanted = change_to_show(comparison), least_doubt = INFINITY;

        FIELD_FOREACH(row, comparison, events) {
                struct estimate estimate = row_estimate(row);
                double doubt = (estimate.high - estimate.low) / fabs(estimate.median);
                bool shows = wanted == 0 || estimate.median / wanted >= MIN_PART_OF_CHANGE;

                if (row_has_changed(row) && shows && doubt < least_doubt) {
                        least_doubt = doubt;
                        field_set_text(comparison, steadiest, field_text(row, name));
                }
        }
}
