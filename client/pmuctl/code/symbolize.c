/* A program of its own, which keeps elfutils and curl out of every other command's start-up. */

#include "client/pmuctl/base/command.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/code/object_code.h"
#include "client/pmuctl/profile/activity.h"
#include "client/pmuctl/profile/filter.h"
#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"
#include "daemon/sampling/symbols/child/demangle.h"
#include "proto/timestamp.h"

enum {
        /* The last place that is added may go beyond these, and escapes make texts longer. */
        BATCH_VALUES = LIMIT_REQUEST_VALUES / 2,
        BATCH_TEXT_BYTES = LIMIT_REQUEST_BYTES / 4,
        /* Segments mostly have the same objects. */
        MAX_OPEN_OBJECTS = 64,
};

struct symbolize_options {
        bool all;
};

/* What has become of one object's places, in all segments. */
struct outcome {
        struct {
                struct json_text *object, *build_id;
                struct json_integer *named, *lined, *unnamed, *unlined;
        } keys;
};

struct outcomes {
        struct {
                struct json_integer *session, *run;
                JSON_ARRAY(struct outcome) objects;
        } keys;
};

struct known_object {
        struct outcome *outcome;
        bool is_open;
        struct object_code code;
};

struct symbolizer {
        struct cli *cli;
        struct debug_files files;
        int64_t started_us;
        struct outcomes *outcomes;
        struct known_object *known;
        size_t n_known;
        size_t n_open;
        /* The next call of session.symbolize, and its size so far. */
        struct rpc_params *batch;
        size_t n_values;
        size_t n_text_bytes;
};

static void symbolizer_clear_cleanup(struct symbolizer *symbolizer)
{
        for (size_t i = 0; i < symbolizer->n_known; i++)
                object_code_clear(&symbolizer->known[i].code);
        free(symbolizer->known);
        debug_files_clear(&symbolizer->files);
        json_unref(symbolizer->outcomes);
        json_unref(symbolizer->batch);
}

static struct known_object *find_known(struct symbolizer *symbolizer,
                                       const struct sampled_object *object)
{
        for (size_t i = 0; i < symbolizer->n_known; i++)
                if (field_is(symbolizer->known[i].outcome, object, object->path) &&
                    field_is(symbolizer->known[i].outcome, build_id, object->build_id))
                        return &symbolizer->known[i];

        struct known_object *known =
                allocated(ARRAY_APPEND(symbolizer->known, symbolizer->n_known));
        known->outcome = object_new();
        field_set_text(known->outcome, object, object->path);
        field_set(known->outcome, build_id, json_new_text(object->build_id));
        field_append(symbolizer->outcomes, objects, known->outcome);
        return known;
}

static struct known_object *open_object(struct symbolizer *symbolizer,
                                        const struct rpc_missing_object *missing)
{
        struct sampled_object object = { field_text(missing, object) ?: "",
                                         field_text(missing, build_id), symbolizer->started_us,
                                         field_number(missing, start), field_number(missing, end) };
        struct known_object *known = find_known(symbolizer, &object);

        if (known->is_open)
                return known;
        if (symbolizer->n_open++ % MAX_OPEN_OBJECTS == 0) {
                for (size_t i = 0; i < symbolizer->n_known; i++) {
                        object_code_clear(&symbolizer->known[i].code);
                        symbolizer->known[i].is_open = false;
                }
        }
        known->is_open = true;
        object_code_find_program(&known->code, &symbolizer->files, &object);
        object_code_find_debug_info(&known->code, &symbolizer->files, &object);
        return known;
}

static int send_batch(struct symbolizer *symbolizer, struct error *err)
{
        int r = symbolizer->n_values > 0
                        ? cli_call(symbolizer->cli, RPC(session.symbolize, symbolizer->batch, NULL),
                                   err)
                        : 0;

        field_remove(symbolizer->batch, places);
        symbolizer->n_values = symbolizer->n_text_bytes = 0;
        return r;
}

/* The protocol takes only UTF-8, and no more of it than a stored name has room for. */
static struct json_text *new_text(struct symbolizer *symbolizer, const char *text)
{
        CLEANUP(free) char *printable = string_printable(text);
        size_t length = strnlen(printable, SYMBOL_MAX_NAME_BYTES - 1);

        while ((printable[length] & 0xc0) == 0x80)
                length--;
        printable[length] = '\0';
        symbolizer->n_text_bytes += length;
        return length > 0 ? json_new_text(printable) : NULL;
}

static bool give_name(struct symbolizer *symbolizer, struct object_code *code, uint64_t offset,
                      struct rpc_place *place)
{
        CLEANUP(buffer_clear) struct buffer name = { 0 };
        struct symbol symbol;

        if (!symtab_find(&code->image.symtab, offset, &symbol) || !symbol.name[0])
                return false;
        buffer_add_demangled(&name, symbol.name);
        field_set(place, symbol, new_text(symbolizer, allocated(name.data)));
        field_set_number(place, entry, symbol.entry);
        return true;
}

static bool give_lines(struct symbolizer *symbolizer, struct object_code *code, uint64_t offset,
                       struct rpc_place *place)
{
        struct source_line lines[PLACE_MAX_FUNCTIONS];
        uint64_t address = object_code_address(code, offset);
        size_t n_lines =
                code->info && address > 0 ? debug_info_find(code->info, address, lines) : 0;

        for (size_t i = 0; i < n_lines; i++) {
                struct rpc_place_line *line = object_new();

                field_set(line, inlined, new_text(symbolizer, lines[i].function));
                field_set(line, file, new_text(symbolizer, lines[i].file));
                field_set_number(line, line, lines[i].line);
                field_append(place, lines, line);
        }
        return n_lines > 0;
}

typedef bool place_filler(struct symbolizer *symbolizer, struct object_code *code, uint64_t offset,
                          struct rpc_place *place);

/* Gives how many of the offsets it has filled in. */
static int fill_places(struct symbolizer *symbolizer, struct object_code *code, uint64_t id,
                       JSON_ARRAY(struct json_integer) offsets, place_filler *fill,
                       struct error *err)
{
        int n_filled = 0, r = 0;

        for (size_t i = 0; i < json_length(offsets) && r >= 0; i++) {
                CLEANUP_JSON struct rpc_place *place = object_new();
                uint64_t offset = json_number(json_item(offsets, i));

                if (!fill(symbolizer, code, offset, place))
                        continue;
                field_set_number(place, object, id);
                field_set_number(place, offset, offset);
                field_append(symbolizer->batch, places, json_ref(place));
                n_filled++;
                symbolizer->n_values += 5 + 4 * field_length(place, lines);
                if (symbolizer->n_values > BATCH_VALUES ||
                    symbolizer->n_text_bytes > BATCH_TEXT_BYTES)
                        r = send_batch(symbolizer, err);
        }
        return r < 0 ? r : n_filled;
}

#define field_add(object, key, more)                                                               \
        field_set_number(object, key, field_number(object, key) + (more))

static int symbolize_object(struct symbolizer *symbolizer, const struct rpc_missing_object *missing,
                            struct error *err)
{
        struct known_object *known = open_object(symbolizer, missing);
        struct object_code *code = &known->code;
        uint64_t id = field_number(missing, id);

        int n_named = fill_places(symbolizer, code, id, field(missing, unnamed), give_name, err);
        int n_lined = n_named < 0 ? n_named
                                  : fill_places(symbolizer, code, id, field(missing, unlined),
                                                give_lines, err);
        if (n_lined < 0)
                return n_lined;

        field_add(known->outcome, named, n_named);
        field_add(known->outcome, lined, n_lined);
        field_add(known->outcome, unnamed, field_length(missing, unnamed) - n_named);
        field_add(known->outcome, unlined, field_length(missing, unlined) - n_lined);
        return 0;
}

static int symbolize_segments(struct symbolizer *symbolizer, struct rpc_params *params,
                              struct error *err)
{
        CLEANUP(activity_end) struct activity *activity = activity_begin("reading debug files");
        CLEANUP_JSON struct rpc_session_places *page = NULL;
        int r;

        while ((r = cli_next_page(symbolizer->cli, RPC(session.places, params, &page), err)) > 0) {
                field_set_number(symbolizer->batch, segment, field_number(page, segment));
                FIELD_FOREACH(missing, page, objects)
                        r = r < 0 ? r : symbolize_object(symbolizer, missing, err);
                r = r < 0 ? r : send_batch(symbolizer, err);
                if (r < 0)
                        break;
        }
        return r;
}

static void print_outcomes(FILE *out, const struct outcomes *outcomes)
{
        CLEANUP(table_clear) struct table table = { 0 };

        if (field_length(outcomes, objects) == 0) {
                fputs("Every sampled place in a file has a name and a line.\n", out);
                return;
        }

        FIELD_FOREACH(outcome, outcomes, objects) {
                table_row(&table);
                table_right(&table, "NEW NAMES", format_count(field_number(outcome, named)).text);
                table_right(&table, "NEW LINES", format_count(field_number(outcome, lined)).text);
                table_right(&table, "NO NAME", format_count(field_number(outcome, unnamed)).text);
                table_right(&table, "NO LINE", format_count(field_number(outcome, unlined)).text);
                table_left(&table, "BUILD ID", field_text(outcome, build_id) ?: UNKNOWN);
                table_left(&table, "OBJECT", field_text(outcome, object));
        }
        table_print(&table, out);
}

/* A file that was given and is of no use is most likely of another build. */
static void explain_failure(const struct symbolizer *symbolizer)
{
        uint64_t n_new = 0, n_missing = 0;

        FIELD_FOREACH(outcome, symbolizer->outcomes, objects) {
                n_new += field_number(outcome, named) + field_number(outcome, lined);
                n_missing += field_number(outcome, unnamed) + field_number(outcome, unlined);
        }
        if (symbolizer->files.fetch_failure < 0)
                cli_note("cannot fetch from the servers in DEBUGINFOD_URLS: %s",
                         strerror(-symbolizer->files.fetch_failure));
        else if (n_new == 0 && n_missing > 0)
                cli_note("nothing new was found; give debug files that have these build ids, %s",
                         getenv("DEBUGINFOD_URLS") ? "which the servers in DEBUGINFOD_URLS lack"
                                                   : "or set DEBUGINFOD_URLS");
}

static int symbolize_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        const struct symbolize_options *options = values;
        CLEANUP(symbolizer_clear) struct symbolizer symbolizer = { cli, .outcomes = object_new() };
        CLEANUP_JSON struct rpc_session_detail *run = NULL;

        int r = session_id_call(cli, arguments[0], RPC(session.get, NULL, &run), err);
        if (r < 0)
                return r;
        if (cli->file) {
                error_hint(err,
                           "Symbolize the session where it was recorded, and export it again.");
                return error_set(err, ERROR_BAD_STATE, "the session file %s cannot be changed",
                                 cli->file);
        }

        CLEANUP_JSON struct rpc_params *params = session_params(run);
        r = filter_to_params(&(struct filter_options){ 0 }, run, params, err);
        for (size_t i = 1; r == 0 && arguments[i]; i++)
                r = debug_files_add(&symbolizer.files, arguments[i], err);
        if (r < 0)
                return r;

        timestamp_parse(field_text(run, started_at) ?: "", &symbolizer.started_us);
        symbolizer.batch = session_params(run);
        field_copy(symbolizer.outcomes, run, session);
        field_copy(symbolizer.outcomes, run, run);
        field_array(symbolizer.outcomes, objects);
        field_set_flag(params, all, options->all);
        r = symbolize_segments(&symbolizer, params, err);
        if (r < 0)
                return r;

        cli_print(cli, symbolizer.outcomes, print_outcomes);
        explain_failure(&symbolizer);
        return 0;
}

static const struct option_spec symbolize_specs[] = {
        { 0, "all", NULL, option_flag, offsetof(struct symbolize_options, all),
          "also read the lines of places that have some" },
        { 0 },
};

static const struct command symbolize_command = {
        .name = "symbolize",
        .arguments = "ID [PATH...]",
        .min_arguments = 1,
        .max_arguments = SIZE_MAX,
        .description =
                "Gives a finished run the names and lines that it lacks. A PATH is a debug file,\n"
                "a directory of them or a Debian package. After those it tries /usr/lib/debug,\n"
                "and the servers in DEBUGINFOD_URLS. It prints numbers of places in code.\n",
        .examples = "  pmuctl symbolize last build/debug\n"
                    "  pmuctl symbolize 7 zlib1g-dbgsym_*.deb\n",
        .options_size = sizeof(struct symbolize_options),
        .groups = { { symbolize_specs } },
        .run = symbolize_run,
};

int main(int argc, char **argv)
{
        return command_main(&symbolize_command, argv);
}
