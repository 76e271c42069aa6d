#include "client/pmuctl/render/profile.h"

#include <inttypes.h>

#include "client/pmuctl/text/format.h"
#include "client/pmuctl/text/table.h"

#define MIN_LACKING_SHARE 0.005

enum {
        MAX_OBJECT_WIDTH = 32,
};

static void add_share(struct table *table, const struct json_real *share)
{
        if (share)
                table_cell_format(table, "%.2f%%", 100 * json_real(share));
        else
                table_cell(table, UNKNOWN);
}

/* What the shares of the rows leave for the part of the event that has no samples. */
static void add_unsampled(struct table *table, const struct rpc_session_profile *profile)
{
        double unsampled = field_real(profile, unsampled_period);

        if (!(unsampled > 0))
                return;
        table_cell_format(table, "%.2f%%",
                          100 * unsampled / (unsampled + field_real(profile, period)));
        for (size_t i = 2; i < table->n_columns; i++)
                table_cell(table, NULL);
        table_cell(table, "[unsampled]");
}

/* Without stacks, or of a whole process, the total would only repeat the self share. */
static bool has_totals(const struct rpc_session_profile *profile)
{
        FIELD_FOREACH(row, profile, rows)
                if (field_number(row, total_samples) != field_number(row, samples))
                        return true;
        return false;
}

/* Files of one name are common, so a line has its directory after it. */
static void add_name(struct table *table, const char *indent, const struct rpc_frame *frame,
                     const char *name)
{
        const char *file = field_text(frame, file);
        int length = file ? (int)(basename(file) - file) : 0;

        table_cell_format(table, "%s%s%s%s%.*s", indent, name ?: "",
                          field(frame, inline_depth) ? " (inlined)" : "", length > 0 ? "  in " : "",
                          length, file ?: "");
}

static void add_places(struct table *table, const struct rpc_session_profile *profile,
                       const char *by)
{
        bool totals = has_totals(profile);
        bool by_process = string_equal(by, "process");

        table_column(table, "SELF", ALIGN_RIGHT);
        table_column(table, "TOTAL", ALIGN_RIGHT);
        table_column(table, "SAMPLES", ALIGN_RIGHT);
        table_column(table, "PID", ALIGN_RIGHT);
        table_column(table, "OBJECT", ALIGN_LEFT)->max_width = MAX_OBJECT_WIDTH;
        table_column(table,
                     by_process                   ? "PROCESS"
                     : string_equal(by, "object") ? "OBJECT"
                     : string_equal(by, "line")   ? "LINE"
                                                  : "SYMBOL",
                     ALIGN_LEFT);

        add_unsampled(table, profile);
        FIELD_FOREACH(row, profile, rows) {
                const char *object = field_text(field(row, frame), object);

                add_share(table, field(row, self_share));
                if (totals)
                        add_share(table, field(row, total_share));
                else
                        table_cell(table, NULL);
                table_cell(table, format_count(field_number(row, samples)).text);
                table_cell(table, field(row, pid) ? figure("%" PRIu64, field_number(row, pid)).text
                                                  : NULL);
                table_cell(table, object ? basename(object) : NULL);
                add_name(table, "", field(row, frame), field_text(row, name));
        }
}

static void add_frame(struct table *table, const struct rpc_profile_row *row, const char *object,
                      const struct rpc_frame *frame, const char *name)
{
        if (row)
                add_share(table, field(row, self_share));
        else
                table_cell(table, NULL);
        table_cell(table, row ? format_count(field_number(row, samples)).text : NULL);
        table_cell(table, object ? basename(object) : NULL);
        add_name(table, row ? "" : "  ", frame, name);
}

/* As in a debugger: the innermost frame first, and its callers below it. */
static void add_stacks(struct table *table, const struct rpc_session_profile *profile)
{
        table_column(table, "SELF", ALIGN_RIGHT);
        table_column(table, "SAMPLES", ALIGN_RIGHT);
        table_column(table, "OBJECT", ALIGN_LEFT)->max_width = MAX_OBJECT_WIDTH;
        table_column(table, "STACK", ALIGN_LEFT);

        add_unsampled(table, profile);
        FIELD_FOREACH(row, profile, rows) {
                size_t n_frames = field_length(row, frames);

                for (size_t i = n_frames; i-- > 0;) {
                        const struct rpc_frame *frame = (void *)field_item(row, frames, i);

                        add_frame(table, i + 1 == n_frames ? row : NULL, field_text(frame, object),
                                  frame, field_text(frame, name));
                }
                add_frame(table, n_frames == 0 ? row : NULL, "[process]", NULL,
                          n_frames == 0 ? field_text(row, name) : field_text(row, process));
        }
}

static void print_lacking(FILE *out, const struct rpc_session_profile *profile)
{
        CLEANUP(table_clear) struct table table = { 0 };
        size_t n_shown = 0;

        table_column(&table, "NO NAME", ALIGN_RIGHT);
        table_column(&table, "NO LINE", ALIGN_RIGHT);
        table_column(&table, "BUILD ID", ALIGN_LEFT);
        table_column(&table, "FILE", ALIGN_LEFT);
        FIELD_FOREACH(object, profile, lacking) {
                double shares[] = { field_real(object, unnamed_share),
                                    field_real(object, unlined_share) };

                if (!(shares[0] >= MIN_LACKING_SHARE) && !(shares[1] >= MIN_LACKING_SHARE))
                        continue;
                for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
                        table_cell(&table,
                                   shares[i] > 0 ? figure("%.2f%%", 100 * shares[i]).text : NULL);
                table_cell(&table, field_text(object, build_id) ?: UNKNOWN);
                table_cell(&table, field_text(object, object));
                n_shown++;
        }
        if (n_shown == 0)
                return;

        uint64_t n_left = field_number(profile, lacking_count) - n_shown;
        fputs("\nThese lack debug files, which 'pmuctl symbolize' can add", out);
        if (n_left > 0)
                fprintf(out, " (%s more with fewer samples)", format_count(n_left).text);
        fputs(":\n", out);
        table_print_section(&table, out);
}

void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by)
{
        CLEANUP(table_clear) struct table table = { 0 };
        uint64_t n_rows = field_number(profile, row_count);
        uint64_t n_left = n_rows - MIN(field_length(profile, rows), n_rows);

        if (string_equal(by, "stack"))
                add_stacks(&table, profile);
        else
                add_places(&table, profile, by);
        table_print_section(&table, out);

        if (n_left > 0)
                fprintf(out, "\n%s more row%s; --limit 0 shows all.\n", format_count(n_left).text,
                        plural(n_left));
        print_lacking(out, profile);
}
