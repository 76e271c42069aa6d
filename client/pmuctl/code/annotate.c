/* A program of its own, which keeps elfutils and curl out of every other command's start-up. */

#include "client/pmuctl/base/command.h"
#include "client/pmuctl/base/range.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/code/listing.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/filter.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"
#include "client/pmuctl/text/terminal.h"
#include "proto/text.h"
#include "proto/timestamp.h"

enum {
        SOURCE_CONTEXT = 5,
        INSTRUCTION_CONTEXT = 20,
};

struct annotate_options {
        bool instructions;
        const char *context;
        const char *source_directory;
        struct text_list debug_paths;
        struct range_options range;
        struct filter_options filter;
};

static int option_context(void *member, const char *value, struct error *err)
{
        return option_number(&(uint64_t){ 0 }, value, err) ?: option_text(member, value, err);
}

#define AT(member) offsetof(struct annotate_options, member)

static const struct option_spec annotate_specs[] = {
        { 0, "asm", NULL, option_flag, AT(instructions), "show instructions, not source" },
        { 'U', "context", "N", option_context, AT(context),
          "rows around each sampled one (5, or 20 with --asm)" },
        { 0, "source-dir", "DIR", option_text, AT(source_directory),
          "where the source is, if it has moved" },
        { 0, "debug", "PATH", option_list, AT(debug_paths),
          "where the program is, if it has been replaced" },
        { 0 },
};

/* A row of the profile: one function at one address. */
struct place {
        const struct rpc_profile_row *row;
        const char *object;
        const char *build_id;
        /* As a report has it. */
        char *name;
        uint64_t offset;
        bool is_return;
        uint64_t depth;
};

struct places {
        struct place *all;
        size_t n;
};

static void places_clear_cleanup(struct places *places)
{
        for (size_t i = 0; i < places->n; i++)
                free(places->all[i].name);
        free(places->all);
}

static int compare_objects(const struct place *x, const struct place *y)
{
        return strcmp(x->object, y->object) ?: strcmp(x->build_id ?: "", y->build_id ?: "");
}

static int compare_addresses(const struct place *x, const struct place *y)
{
        return compare_objects(x, y) ?: (x->offset > y->offset) - (x->offset < y->offset) ?: x->is_return - y->is_return;
}

/* At one address, the innermost function is first. */
static int compare_places(const void *a, const void *b)
{
        const struct place *x = a, *y = b;

        return compare_addresses(x, y) ?: (x->depth < y->depth) - (x->depth > y->depth);
}

static void places_read(struct places *places, const struct rpc_session_profile *profile)
{
        FIELD_FOREACH(row, profile, rows) {
                const struct rpc_frame *frame = field(row, frame);
                struct place place = { row, field_text(frame, object), field_text(frame, build_id),
                                       .is_return = field_flag(frame, return_address),
                                       .depth = field_number(frame, inline_depth) };

                if (!place.object ||
                    number_parse(field_text(frame, offset) ?: "", &place.offset) < 0)
                        continue;
                place.name = !field(frame, symbol) && field(frame, entry)
                                     ? string_format("%s+%s", basename(place.object),
                                                     field_text(frame, entry))
                                     : allocated(strdup(field_text(frame, name) ?: ""));
                *allocated(ARRAY_APPEND(places->all, places->n)) = place;
        }
        if (places->all)
                qsort(places->all, places->n, sizeof(*places->all), compare_places);
}

static bool is_in_brackets(const char *name, const char *at)
{
        int depth = 0;

        for (; name < at; name++)
                depth += (*name == '(' || *name == '<') - (*name == ')' || *name == '>');
        return depth > 0;
}

/* Without its parameters, a clone's suffix, or its outer scopes. */
static bool is_short_for(const char *given, const char *name)
{
        size_t length = strlen(given);

        for (const char *at = name; length > 0 && (at = strstr(at, given)); at++)
                if ((at == name || at[-1] == ':' || at[-1] == ' ') && strchr("(<.", at[length]) &&
                    !is_in_brackets(name, at) && !strstr(at + length, ")::"))
                        return true;
        return false;
}

static int choose_symbol(const struct places *places, const char *given, const char **ret,
                         struct error *err)
{
        struct near_miss miss = { .word = given };
        const char *found = NULL, *other = NULL;

        for (size_t i = 0; i < places->n; i++) {
                const char *name = places->all[i].name;

                if (string_equal(name, given)) {
                        *ret = name;
                        return 0;
                }
                if (is_short_for(given, name) && !string_equal(name, found))
                        *(found ? &other : &found) = name;
                near_miss_consider(&miss, name);
        }
        if (other) {
                error_hint(err, "Give a whole name, such as '%s' or '%s'.", found, other);
                return error_set(err, ERROR_NOT_FOUND, "several functions are called '%s'", given);
        }
        *ret = found;
        if (found)
                return 0;

        if (miss.best[0])
                error_hint(err, "Did you mean '%s'?", miss.best);
        else
                error_hint(err, "'pmuctl report --inline' lists the functions that have some.");
        return error_set(err, ERROR_NOT_FOUND, "'%s' has no samples", given);
}

/* The places are those at one address. Its own samples are all in the first. */
static void add_spot(struct listing *listing, const struct place *places, size_t n_places)
{
        for (const struct place *place = places; place < places + n_places; place++) {
                if (!string_equal(place->name, listing->symbol))
                        continue;

                *allocated(ARRAY_APPEND(listing->shares, listing->n_shares)) = (struct code_share){
                        .offset = place->offset - place->is_return,
                        .file = field_text(field(place->row, frame), file),
                        .line = field_number(field(place->row, frame), line),
                        .samples = field_number(places[0].row, samples),
                        .self_share = field_real(places[0].row, self_share),
                        .total_share = field_real(place->row, total_share),
                };
                return;
        }
}

static int list_objects(struct listing *listing, const struct places *places, bool instructions,
                        struct error *err)
{
        const struct place *all = places->all;
        int r = 0;

        for (size_t first = 0, end = 0; first < places->n && r == 0; first = end) {
                while (end < places->n && compare_addresses(&all[first], &all[end]) == 0)
                        end++;
                add_spot(listing, all + first, end - first);
                if (listing->n_shares == 0 ||
                    (end < places->n && compare_objects(&all[first], &all[end]) == 0))
                        continue;

                listing->object.path = all[first].object;
                listing->object.build_id = all[first].build_id;
                if (instructions)
                        r = listing_add_instructions(listing, err);
                else
                        listing_add_source(listing);
                free(steal(listing->shares));
                listing->n_shares = 0;
        }
        if (r < 0 || field_length(listing->annotation, parts) > 0)
                return r;

        error_hint(err, "--asm shows its instructions, and 'pmuctl symbolize' adds lines from "
                        "debug files.");
        return error_set(err, ERROR_NOT_FOUND, "the run has no lines for '%s'", listing->symbol);
}

/* A NULL row stands for the lines that are left out. */
static void add_row(struct table *table, const struct listed_row *row, bool with_total,
                    bool is_source)
{
        double self = field_real(row, self_share), total = field_real(row, total_share);
        uint64_t n_samples = field_number(row, samples), line = field_number(row, line);

        table_row(table);
        table_right(table, "SELF", self > 0 ? figure("%.2f%%", 100 * self).text : NULL);
        table_right(table, "TOTAL",
                    with_total && total > 0 ? figure("%.2f%%", 100 * total).text : NULL);
        table_right(table, "SAMPLES", n_samples > 0 ? format_count(n_samples).text : NULL);
        table_right(table, is_source ? "LINE" : "ADDRESS",
                    row ? field_text(row, address) ?: figure("%" PRIu64, line).text : "...");
        if (field(row, file))
                table_format(table, "LINE", "%s:%" PRIu64, basename(field_text(row, file)), line);
        else
                table_left(table, "LINE", NULL);
        table_left(table, is_source ? "SOURCE" : "INSTRUCTION", field_text(row, text));
}

static void print_part(FILE *out, const struct listed_part *part)
{
        CLEANUP(table_clear) struct table table = { 0 };
        const char *file = field_text(part, file);
        bool has_totals = false;

        FIELD_FOREACH(row, part, rows)
                has_totals |= field_real(row, total_share) > field_real(row, self_share);

        FIELD_FOREACH(row, part, rows) {
                if (field_flag(row, after_gap))
                        add_row(&table, NULL, false, file);
                add_row(&table, row, has_totals, file);
        }

        fputc('\n', out);
        print_line(out, "%s in %s%s%s", field_text(part, symbol), field_text(part, object),
                   file ? ", from " : "", file ?: "");
        table_print_section(&table, out);
}

static void print_annotation(FILE *out, const struct annotation *annotation)
{
        uint64_t n_samples = field_number(annotation, samples);

        print_line(out, "Shares are of %s sample%s of %s.", format_count(n_samples).text,
                   plural(n_samples), field_text(annotation, event) ?: "");
        FIELD_FOREACH(part, annotation, parts)
                print_part(out, part);
        if (field((const struct notes *)annotation, notes))
                fputc('\n', out);
        FIELD_FOREACH(note, (const struct notes *)annotation, notes)
                print_line(out, "Note: %s.", json_text(note));
}

static int fetch_profile(struct cli *cli, const struct annotate_options *options,
                         const struct rpc_session_detail *run, struct annotation *annotation,
                         struct rpc_session_profile **ret, struct error *err)
{
        CLEANUP(activity_end) struct activity *activity = activity_begin("reading samples");
        CLEANUP_JSON struct rpc_params *params = session_params(run);

        int r = filter_to_params(&options->filter, run, params, err);
        r = r ?: range_to_params(&options->range, run, params, err);
        if (r < 0)
                return r;

        filter_choose_event(run, params);
        field_set_flag(params, addresses, true);
        field_set_flag(params, inlines, true);
        r = cli_call_all(cli, RPC(session.profile, params, ret),
                         KEY_OF(struct rpc_session_profile, rows), SIZE_MAX, err);
        if (r < 0)
                return r;

        field_copy(annotation, run, session);
        field_copy(annotation, run, run);
        field_copy(annotation, *ret, samples);
        field_set_text(annotation, event,
                       field_text(field_item(run, events, field_number(params, event)), name));
        profile_add_notes((struct notes *)annotation, run, params, *ret);
        return 0;
}

static int annotate_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct annotate_options *options = values;
        CLEANUP_JSON struct rpc_session_detail *run = NULL;
        CLEANUP_JSON struct rpc_session_profile *profile = NULL;
        CLEANUP_JSON struct annotation *annotation = object_new();
        CLEANUP(debug_files_clear) struct debug_files files = { 0 };
        CLEANUP(places_clear) struct places places = { 0 };
        struct listing listing = { annotation, &files, options->source_directory,
                                   options->instructions ? INSTRUCTION_CONTEXT : SOURCE_CONTEXT };

        int r = session_id_call(cli, arguments[0], RPC(session.get, NULL, &run), err);
        for (size_t i = 0; r >= 0 && i < options->debug_paths.n_items; i++)
                r = debug_files_add(&files, options->debug_paths.items[i], err);
        if (r >= 0)
                r = fetch_profile(cli, options, run, annotation, &profile, err);
        if (r < 0)
                return r;

        if (options->context)
                number_parse(options->context, &listing.context);
        timestamp_parse(field_text(run, started_at) ?: "", &listing.object.started_us);
        notes_add_other_runs((struct notes *)annotation, run, arguments[0]);
        places_read(&places, profile);
        r = choose_symbol(&places, arguments[1], &listing.symbol, err)
                    ?: list_objects(&listing, &places, options->instructions, err);
        if (r < 0)
                return r;

        cli_print(cli, annotation, print_annotation);
        return 0;
}

static const struct command annotate_command = {
        .name = "annotate",
        .arguments = "ID SYMBOL",
        .min_arguments = 2,
        .max_arguments = 2,
        .description =
                "Shows a function's source or instructions, each with its share of the run's\n"
                "samples. SELF includes what is inlined there. TOTAL also includes what is called\n"
                "there, and needs 'pmuctl record -g'.\n",
        .examples = "  pmuctl annotate last parse_header\n"
                    "  pmuctl annotate 7 Matrix::multiply --asm\n",
        .options_size = sizeof(struct annotate_options),
        .groups = { { annotate_specs }, { range_specs, AT(range) }, { filter_specs, AT(filter) } },
        .run = annotate_run,
};

int main(int argc, char **argv)
{
        return command_main(&annotate_command, argv);
}
