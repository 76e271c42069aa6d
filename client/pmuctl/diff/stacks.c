#include "client/pmuctl/diff/stacks.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/diff/print.h"
#include "client/pmuctl/export/flame.h"
#include "client/pmuctl/profile/notes.h"

void stacks_clear(struct stacks *stacks)
{
        call_tree_clear(&stacks->tree);
        free(stacks->event);
        json_unref(stacks->notes);
}

static void add_page(struct stacks *stacks, const struct rpc_session_profile *page, enum side side)
{
        FIELD_FOREACH(row, page, rows) {
                struct call_node *node = call_tree_root(&stacks->tree);

                /* Two builds seldom have the same path or name, so objects and processes are left
                 * out. */
                FIELD_FOREACH(index, row, frames)
                        node = call_tree_callee(
                                &stacks->tree, node,
                                field_text(field_item(page, frames, json_number(index)), name));
                if (field_length(row, frames) == 0)
                        node = call_tree_callee(&stacks->tree, node, field_text(row, name));

                uint64_t *period = &node->self[side == SIDE_A ? COLUMN_A : COLUMN_B];
                *period = add_saturating(*period, field_number(row, period));
                node->self[COLUMN_SAMPLES] += field_number(row, samples);
        }
}

int stacks_add_run(struct stacks *stacks, struct cli *cli, const struct rpc_session_detail *run,
                   const struct diff_side *description, enum side side, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(run);
        CLEANUP_JSON struct rpc_session_profile *page = NULL;

        int r = filter_to_params(&(struct filter_options){ .event = stacks->event }, run, params,
                                 err);
        if (r < 0)
                return r;

        filter_choose_event(run, params);
        if (!stacks->event) {
                const char *name =
                        field_text(field_item(run, events, field_number(params, event)), name);

                stacks->event = allocated(strdup(name ?: ""));
                stacks->notes = object_new();
        }

        field_set_text(params, by, "stack");
        field_copy(params, description, from_ns);
        field_copy(params, description, to_ns);
        while ((r = cli_next_page(cli, RPC(session.profile, params, &page), err)) > 0)
                add_page(stacks, page, side);
        stacks->n_runs[side]++;
        return r;
}

static void add_notes(struct stacks *stacks, const struct comparison *comparison)
{
        FIELD_FOREACH(warning, comparison, warnings)
                notes_add(stacks->notes, "%s", field_text(warning, message));

        for (enum side side = SIDE_A; side < N_SIDES; side++) {
                JSON_FOREACH(row, comparison_rows(comparison, QUANTITY_SYMBOL)) {
                        if (!field_is(row, name, stacks->event) ||
                            !field_is(side_of(row, side), quality, "partial"))
                                continue;
                        notes_add(stacks->notes, "some of %s's samples are missing",
                                  side_letter(comparison, side));
                        break;
                }
        }
}

void stacks_print(struct stacks *stacks, const struct comparison *comparison, FILE *out)
{
        const struct diff_row *units = comparison_find(comparison, QUANTITY_METRIC, "units", NULL);
        bool per_unit = field(units, change);
        CLEANUP(buffer_clear) struct buffer svg = { 0 };
        double divisors[N_SIDES];

        for (enum side side = SIDE_A; side < N_SIDES; side++)
                divisors[side] = (double)stacks->n_runs[side] *
                                 (per_unit ? field_real(side_of(units, side), mean) : 1);
        call_tree_end_difference(&stacks->tree, divisors[SIDE_A], divisors[SIDE_B]);
        add_notes(stacks, comparison);

        CLEANUP(free) char *a = side_describe(field(comparison, a));
        CLEANUP(free) char *b = side_describe(field(comparison, b));
        CLEANUP(free)
        char *heading = string_format("%s per %s. %s. %s", stacks->event,
                                      per_unit ? "unit of work" : "run", a, b);

        flame_add_svg(&svg, &stacks->tree, heading, stacks->notes);
        CLEANUP(free) char *text = string_from_buffer(&svg);
        fputs(text, out);
}
