#include "client/pmuctl/diff/quantities.h"

struct values {
        double *items;
        size_t n_items;
};

struct quantity {
        enum quantity_kind kind;
        /* Its names, and for each side that has it the worst quality so far. */
        struct diff_row *row;
        struct spread values[N_SIDES];
        struct spread shares[N_SIDES];
        /* By run, with NAN where it is not known. Symbols are too many to have them. */
        struct values runs[N_SIDES];

        /* Of the run that is being read. */
        bool observed;
        double sum;
        double whole;
        double units;
};

struct quantities {
        struct quantity *items;
        size_t n_items;
        /* From a quantity's identity to its index. */
        struct json_object *indexes;
        /* From a sampled event to the number of runs that have its profile. */
        struct json_object *profiles[N_SIDES];
        /* When each run began. */
        struct values starts_us[N_SIDES];
};

static void values_add(struct values *values, double value)
{
        *allocated(ARRAY_APPEND(values->items, values->n_items)) = value;
}

static void values_clear_cleanup(struct values *values)
{
        free(values->items);
}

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
        if (!quantities)
                return;

        for (size_t i = 0; i < quantities->n_items; i++)
                json_unref(quantities->items[i].row);
        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                for (size_t i = 0; i < quantities->n_items; i++)
                        free(quantities->items[i].runs[side].items);
                json_unref(quantities->profiles[side]);
                free(quantities->starts_us[side].items);
        }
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
        quantity->units += observation->units;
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

static void add_run(struct quantity *quantity, enum side side, size_t run, double value)
{
        spread_add(&quantity->values[side], value);
        if (quantity->whole > 0)
                spread_add(&quantity->shares[side], value / quantity->whole);
        if (quantity->kind == QUANTITY_SYMBOL)
                return;

        while (quantity->runs[side].n_items < run)
                values_add(&quantity->runs[side], NAN);
        values_add(&quantity->runs[side], value);
}

void quantities_end_run(struct quantities *quantities, enum side side, int64_t started_at_us)
{
        for (size_t i = 0; i < quantities->n_items; i++) {
                struct quantity *quantity = &quantities->items[i];
                double value =
                        quantity->sum / (quantity->kind == QUANTITY_PER_UNIT ? quantity->units : 1);

                if (quantity->observed && isfinite(value))
                        add_run(quantity, side, quantities->starts_us[side].n_items, value);
                quantity->observed = false;
                quantity->sum = quantity->units = 0;
        }
        values_add(&quantities->starts_us[side], (double)started_at_us);
}

static void add_runs_without_samples(const struct quantities *quantities, struct quantity *symbol)
{
        const char *event = field_text(symbol->row, name);

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                uint64_t n_profiles = json_number(map_get(quantities->profiles[side], event));

                while (symbol->values[side].n < n_profiles) {
                        spread_add(&symbol->values[side], 0);
                        spread_add(&symbol->shares[side], 0);
                }
        }
}

/* Whether both sides had their first run before either had its second, and so on. */
static bool runs_alternate(const struct quantities *quantities)
{
        const struct values *a = &quantities->starts_us[SIDE_A];
        const struct values *b = &quantities->starts_us[SIDE_B];

        if (MAX(a->n_items, b->n_items) > MIN(a->n_items, b->n_items) + 1)
                return false;
        for (size_t i = 1; i < MIN(a->n_items, b->n_items); i++)
                if (fmax(a->items[i - 1], b->items[i - 1]) >= fmin(a->items[i], b->items[i]))
                        return false;
        return true;
}

static void write_means(const struct quantity *quantity)
{
        const struct spread *a = &quantity->values[SIDE_A], *b = &quantity->values[SIDE_B];
        struct diff_row *row = quantity->row;

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                if (!side_of(row, side) && quantity->values[side].n == 0)
                        continue;

                struct summary *summary = side_object(row, side);
                spread_write(&quantity->values[side], summary);
                if (field(row, place))
                        field_set_real(summary, share, spread_mean(&quantity->shares[side]));
        }

        field_set_real(row, change, spread_mean(b) - spread_mean(a));
        field_set_real(row, relative_change, relative_change(spread_mean(a), spread_mean(b)));
        field_set_real(row, margin, welch_margin(a, b));
}

static double median_known(const struct values *runs)
{
        CLEANUP(values_clear) struct values known = { 0 };

        for (size_t i = 0; i < runs->n_items; i++)
                if (!isnan(runs->items[i]))
                        values_add(&known, runs->items[i]);
        return median_of(known.items, known.n_items);
}

static void write_pairs(const struct quantity *quantity, enum stopping stopping)
{
        const struct values *a = &quantity->runs[SIDE_A], *b = &quantity->runs[SIDE_B];
        CLEANUP(values_clear) struct values differences = { 0 };
        CLEANUP(values_clear) struct values changes = { 0 };
        struct diff_row *row = quantity->row;

        for (size_t i = 0; i < MIN(a->n_items, b->n_items); i++) {
                if (isnan(a->items[i]) || isnan(b->items[i]))
                        continue;
                values_add(&differences, b->items[i] - a->items[i]);
                values_add(&changes, relative_change(a->items[i], b->items[i]));
        }
        for (enum side side = SIDE_A; side < N_SIDES; side++)
                if (side_of(row, side))
                        field_set_real(side_of(row, side), median,
                                       median_known(&quantity->runs[side]));

        struct estimate estimate = paired_estimate(changes.items, changes.n_items, stopping);
        field_set_real(row, change, median_of(differences.items, differences.n_items));
        field_set_real(row, relative_change, estimate.median);
        field_set_real(row, low, estimate.low);
        field_set_real(row, high, estimate.high);
        field_set_text(row, verdict, verdict_of_pairs(estimate));
}

/* Replaces the comparison's rows of one kind. */
static void write_kind(struct quantities *quantities, enum quantity_kind kind,
                       struct comparison *comparison)
{
        JSON_ARRAY(struct diff_row) rows = comparison_rows(comparison, kind);
        bool alternate = runs_alternate(quantities);

        json_object_array_del_idx(json_raw(rows), 0, json_length(rows));
        for (size_t i = 0; i < quantities->n_items; i++) {
                struct quantity *quantity = &quantities->items[i];
                struct diff_row *row = quantity->row;

                if (quantity->kind != kind ||
                    (kind == QUANTITY_PER_UNIT && !(field(row, a) && field(row, b))))
                        continue;
                if (kind == QUANTITY_SYMBOL)
                        add_runs_without_samples(quantities, quantity);
                write_means(quantity);
                field_set_text(row, verdict, verdict_of_means(comparison, row, alternate));
                json_append(rows, json_ref(row));
        }
}

void quantities_write_symbols(struct quantities *quantities, struct comparison *comparison)
{
        write_kind(quantities, QUANTITY_SYMBOL, comparison);
        symbols_rank(comparison);
}

void quantities_write_means(struct quantities *quantities, struct comparison *comparison)
{
        for (enum quantity_kind kind = 0; kind < QUANTITY_SYMBOL; kind++)
                write_kind(quantities, kind, comparison);
        quantities_write_symbols(quantities, comparison);
}

void quantities_write_pairs(struct quantities *quantities, enum stopping stopping,
                            struct comparison *comparison)
{
        quantities_write_means(quantities, comparison);
        for (size_t i = 0; i < quantities->n_items; i++)
                if (quantities->items[i].kind != QUANTITY_SYMBOL)
                        write_pairs(&quantities->items[i], stopping);
}
