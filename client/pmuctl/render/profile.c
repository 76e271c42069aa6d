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

bool keys_have(const char *by, const char *key)
{
        /* No key is a part of another. */
        return by && strstr(by, key);
}

static void add_id(struct table *table, const struct json_integer *id)
{
        table_cell(table, id ? figure("%" PRIu64, json_number(id)).text : NULL);
}

/* The title of the last column, which is of the key that tells most. */
static const char *last_title(const char *by)
{
        static const char *const titles[][2] = {
                { "caller", "CALLER" },   { "callee", "CALLEE" },   { "line", "LINE" },
                { "symbol", "SYMBOL" },   { "object", "OBJECT" },   { "thread", "THREAD" },
                { "process", "PROCESS" }, { "command", "COMMAND" }, { "cgroup", "CGROUP" },
        };

        for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
                if (keys_have(by, titles[i][0]))
                        return titles[i][1];
        return "SYMBOL";
}

/* What a row is of. Its finest key comes last, and the columns of keys that it lacks stay empty. */
static void add_subject(struct table *table, const struct rpc_profile_row *row)
{
        const char *object = field_text(field(row, frame), object);
        const char *code = field_text(field(row, frame), name) ?: field_text(row, object);
        const char *thread = field_text(row, thread), *process = field_text(row, process);

        table_cell(table, field_text(row, unit)
                                  ?: code || process ? field_text(row, cgroup)
                                                     : NULL);
        add_id(table, field(row, pid));
        add_id(table, field(row, tid));
        table_cell(table, code || thread ? process : NULL);
        table_cell(table, code ? thread : NULL);
        table_cell(table, object ? basename(object) : NULL);
        add_name(table, "", field(row, frame), code ?: thread ?: process ?: field_text(row, name));
}

static void add_time(struct table *table, uint64_t ns)
{
        table_cell(table, ns > 0 ? format_duration(ns).text : NULL);
}

/* Samples of a thread's time differ too much for their number to say anything. */
static void add_amounts(struct table *table, const struct rpc_profile_row *row)
{
        bool is_time = field(row, blocked_ns);
        uint64_t all_ns = is_time ? field_number(row, total_period) : 0;
        uint64_t blocked_ns = field_number(row, total_blocked_ns);
        uint64_t preempted_ns = field_number(row, total_preempted_ns);

        table_cell(table, is_time ? NULL : format_count(field_number(row, samples)).text);
        add_time(table, all_ns);
        add_time(table, all_ns - MIN(blocked_ns + preempted_ns, all_ns));
        add_time(table, blocked_ns);
        add_time(table, preempted_ns);
}

static void add_places(struct table *table, JSON_ARRAY(struct rpc_profile_row) rows,
                       const struct rpc_session_profile *profile, const char *by)
{
        bool totals = has_totals(profile);

        table_column(table, keys_have(by, "caller") || keys_have(by, "callee") ? "SHARE" : "SELF",
                     ALIGN_RIGHT);
        table_column(table, "TOTAL", ALIGN_RIGHT);
        table_column(table, "SAMPLES", ALIGN_RIGHT);
        table_column(table, "TIME", ALIGN_RIGHT);
        table_column(table, "RUNNING", ALIGN_RIGHT);
        table_column(table, "BLOCKED", ALIGN_RIGHT);
        table_column(table, "PREEMPTED", ALIGN_RIGHT);
        table_column(table, "UNIT", ALIGN_LEFT);
        table_column(table, "PID", ALIGN_RIGHT);
        table_column(table, "TID", ALIGN_RIGHT);
        table_column(table, "COMMAND", ALIGN_LEFT);
        table_column(table, "THREAD", ALIGN_LEFT);
        table_column(table, "OBJECT", ALIGN_LEFT)->max_width = MAX_OBJECT_WIDTH;
        table_column(table, last_title(by), ALIGN_LEFT);

        add_unsampled(table, profile);
        JSON_FOREACH(row, rows) {
                add_share(table, field(row, self_share));
                if (totals)
                        add_share(table, field(row, total_share));
                else
                        table_cell(table, NULL);
                add_amounts(table, row);
                add_subject(table, row);
        }
}

static void add_frame(struct table *table, const struct rpc_profile_row *row, const char *object,
                      const struct rpc_frame *frame, const char *name)
{
        if (row)
                add_share(table, field(row, self_share));
        else
                table_cell(table, NULL);
        if (row && string_equal(table->columns[1].title, "TIME"))
                add_time(table, field_number(row, period));
        else
                table_cell(table, row ? format_count(field_number(row, samples)).text : NULL);
        table_cell(table, object ? basename(object) : NULL);
        add_name(table, row ? "" : "  ", frame, name);
}

/* As in a debugger: the innermost frame first, and its callers below it. */
static void add_stacks(struct table *table, const struct rpc_session_profile *profile)
{
        table_column(table, "SELF", ALIGN_RIGHT);
        table_column(table, field(profile, blocked_ns) ? "TIME" : "SAMPLES", ALIGN_RIGHT);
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
                if (field(row, thread))
                        add_frame(table, NULL,
                                  figure("[thread %" PRIu64 "]", field_number(row, tid)).text, NULL,
                                  field_text(row, thread));
                add_frame(table, n_frames == 0 ? row : NULL,
                          field(row, pid)
                                  ? figure("[process %" PRIu64 "]", field_number(row, pid)).text
                                  : "[process]",
                          NULL, n_frames == 0 ? field_text(row, name) : field_text(row, process));
                if (field(row, cgroup))
                        add_frame(table, NULL, "[cgroup]", NULL, field_text(row, cgroup));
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

static void print_rows(FILE *out, struct table *table, size_t n_shown, uint64_t n_rows)
{
        uint64_t n_left = n_rows - MIN(n_shown, n_rows);

        table_print_section(table, out);
        table_clear(table);
        if (n_left > 0)
                fprintf(out, "\n%s more row%s; --limit 0 shows all.\n", format_count(n_left).text,
                        plural(n_left));
}

void profile_print(FILE *out, const struct rpc_session_profile *profile, const char *by)
{
        const struct report_neighbours *report = (const void *)profile;
        struct table table = { 0 };

        if (keys_have(by, "stack"))
                add_stacks(&table, profile);
        else
                add_places(&table, field(profile, rows), profile, by);
        print_rows(out, &table, field_length(profile, rows), field_number(profile, row_count));

        if (field(report, callers)) {
                add_places(&table, field(report, callers), NULL, "caller");
                print_rows(out, &table, field_length(report, callers),
                           field_number(report, caller_count));
                add_places(&table, field(report, callees), NULL, "callee");
                print_rows(out, &table, field_length(report, callees),
                           field_number(report, callee_count));
        }
        print_lacking(out, profile);
}
