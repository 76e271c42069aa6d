#include "client/pmuctl/diff/quantities.h"

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/diff/welch.h"
#include "client/pmuctl/measure/quality.h"

JSON_ARRAY(struct diff_row) comparison_rows(const struct comparison *comparison,
                                            enum quantity_kind kind)
{
        void *lists[N_QUANTITY_KINDS] = { field_array(comparison, events),
                                          field_array(comparison, metrics),
                                          field_array(comparison, phases),
                                          field_array(comparison, regions),
                                          field_array(comparison, symbols) };

        return lists[kind];
}

struct quantity {
        enum quantity_kind kind;
        /* Its names, and for each side that has it the worst quality so far. */
        struct diff_row *row;
        struct spread values[N_SIDES];
        struct spread shares[N_SIDES];

        /* Of the run that is being read. */
        bool observed;
        double sum;
        double whole;
};

struct quantities {
        struct quantity *items;
        size_t n_items;
        /* From a quantity's identity to its index. */
        struct json_object *indexes;
        /* From a sampled event to the number of runs that have its profile. */
        struct json_object *profiles[N_SIDES];
};

struct quantities *quantities_new(void)
{
        struct quantities *quantities = allocated(calloc(1, sizeof(*quantities)));

        quantities->indexes = object_new();
        for (enum side side = SIDE_A; side < N_SIDES; side++)
                quantities->profiles[side] = object_new();
        return quantities;
}

void quantities_free(struct quantities *quantities)
{
        for (size_t i = 0; i < quantities->n_items; i++)
                json_unref(quantities->items[i].row);
        for (enum side side = SIDE_A; side < N_SIDES; side++)
                json_unref(quantities->profiles[side]);
        json_unref(quantities->indexes);
        free(quantities->items);
        free(quantities);
}

static struct quantity *find_or_add(struct quantities *quantities, const struct observation *seen)
{
        CLEANUP(free)
        char *identity = string_format("%d %zu %zu %s%s", seen->kind, seen->repeat,
                                       strlen(seen->name), seen->name, seen->place ?: "");

        if (map_get(quantities->indexes, identity))
                return &quantities->items[json_number(map_get(quantities->indexes, identity))];
        map_set(quantities->indexes, identity, json_new_number(quantities->n_items));

        struct quantity *quantity = allocated(ARRAY_APPEND(quantities->items, quantities->n_items));
        quantity->kind = seen->kind;
        quantity->row = object_new();
        field_set_text(quantity->row, name, seen->name);
        field_set_text(quantity->row, place, seen->place);
        field_set(quantity->row, unit, NULL);
        field_set_real(quantity->row, scale, seen->scale);
        field_set(quantity->row, a, NULL);
        field_set(quantity->row, b, NULL);
        return quantity;
}

void quantities_observe(struct quantities *quantities, enum side side,
                        const struct observation *observation)
{
        struct quantity *quantity = find_or_add(quantities, observation);
        struct summary *summary = side_object(quantity->row, side);

        quantity->observed = true;
        quantity->sum += observation->value;
        quantity->whole = observation->whole;
        field_set_text(quantity->row, unit, observation->unit);

        const char *worst = field_text(summary, quality);
        if (!worst || quality_rank(observation->quality) > quality_rank(worst)) {
                field_set_text(summary, quality, observation->quality);
                field_set_text(summary, reason, observation->reason);
        }
}

void quantities_note_profile(struct quantities *quantities, enum side side, const char *event)
{
        struct json_object *profiles = quantities->profiles[side];

        map_set(profiles, event, json_new_number(json_number(map_get(profiles, event)) + 1));
}

void quantities_end_run(struct quantities *quantities, enum side side)
{
        for (size_t i = 0; i < quantities->n_items; i++) {
                struct quantity *quantity = &quantities->items[i];

                if (quantity->observed && isfinite(quantity->sum)) {
                        spread_add(&quantity->values[side], quantity->sum);
                        if (quantity->whole > 0)
                                spread_add(&quantity->shares[side],
                                           quantity->sum / quantity->whole);
                }
                quantity->observed = false;
                quantity->sum = 0;
        }
}

static void add_runs_without_samples(struct quantity *symbol, enum side side, uint64_t n_profiles)
{
        while (symbol->values[side].n < n_profiles) {
                spread_add(&symbol->values[side], 0);
                spread_add(&symbol->shares[side], 0);
        }
}

static const char *verdict(double change, double margin)
{
        if (isnan(change))
                return "unknown";
        if (change == 0)
                return "same";
        if (isnan(margin))
                return "untested";
        if (fabs(change) <= margin)
                return "noise";
        return change > 0 ? "higher" : "lower";
}

static void complete_row(const struct quantity *quantity)
{
        const struct spread *a = &quantity->values[SIDE_A], *b = &quantity->values[SIDE_B];
        double change = spread_mean(b) - spread_mean(a), margin = welch_margin(a, b);
        struct diff_row *row = quantity->row;

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                if (!side_of(row, side) && quantity->values[side].n == 0)
                        continue;

                struct summary *summary = side_object(row, side);
                spread_write(&quantity->values[side], summary);
                if (field(row, place))
                        field_set_real(summary, share, spread_mean(&quantity->shares[side]));
        }

        field_set_real(row, change, change);
        field_set_real(row, relative_change, change == 0 ? 0 : change / fabs(a->mean));
        field_set_real(row, margin, margin);
        field_set_text(row, verdict, verdict(change, margin));
}

/* The change as a share of the larger whole, by which events of different units can be ranked. */
static double weight(const struct diff_row *row)
{
        double whole = 0;

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                const struct summary *summary = side_of(row, side);

                whole = fmax(whole, field_real(summary, mean) / field_real(summary, share));
        }
        return fmax(fabs(field_real(row, change)) / whole, 0);
}

static double larger_share(const struct diff_row *row)
{
        return fmax(field_real(field(row, a), share), field_real(field(row, b), share));
}

/* Symbols of an event that only one side sampled have no change, and follow by their share. */
static int compare_symbols(const void *first, const void *second)
{
        const struct diff_row *x = *(void *const *)first, *y = *(void *const *)second;
        double difference = weight(y) - weight(x);

        if (difference == 0)
                difference = larger_share(y) - larger_share(x);
        return (difference > 0) - (difference < 0)
                       ?: strcmp(field_text(x, place), field_text(y, place));
}

void quantities_write(struct quantities *quantities, struct comparison *comparison)
{
        for (size_t i = 0; i < quantities->n_items; i++) {
                struct quantity *quantity = &quantities->items[i];
                const char *name = field_text(quantity->row, name);

                for (enum side side = SIDE_A; side < N_SIDES; side++)
                        if (quantity->kind == QUANTITY_SYMBOL)
                                add_runs_without_samples(
                                        quantity, side,
                                        json_number(map_get(quantities->profiles[side], name)));
                complete_row(quantity);
                json_append(comparison_rows(comparison, quantity->kind), json_ref(quantity->row));
        }
        json_object_array_sort(json_raw(comparison_rows(comparison, QUANTITY_SYMBOL)),
                               compare_symbols);
}
