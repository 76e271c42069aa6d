#include "client/pmuctl/render/render.h"

#include <math.h>

#define MIN_LACKING_SHARE 0.005
/* The name of a NULL row. */
#define UNSAMPLED "[unsampled]"

enum {
        MAX_OBJECT_WIDTH = 32,
};

static struct figure format_share(double share)
{
        return isnan(share) ? figure(UNKNOWN) : figure("%.2f%%", 100 * share);
}

/* What the shares of the rows leave for the part of the event that has no samples. NAN if none. */
static double unsampled_share(const struct rpc_session_profile *profile)
{
        double unsampled = field_real(profile, unsampled_period);

        return unsampled > 0 ? unsampled / (unsampled + field_real(profile, period)) : NAN;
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
static void add_name(struct table *table, const char *title, const char *indent,
                     const struct rpc_frame *frame, const char *name)
{
        const char *file = field_text(frame, file);
        int length = file ? (int)(basename(file) - file) : 0;

        table_format(table, title, "%s%s%s%s%.*s", indent, name ?: "",
                     field(frame, inline_depth) ? " (inlined)" : "", length > 0 ? "  in " : "",
                     length, file ?: "");
}

bool keys_have(const char *by, const char *key)
{
        /* No key is a part of another. */
        return by && strstr(by, key);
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
static void add_subject(struct table *table, const struct rpc_profile_row *row, const char *by)
{
        const char *object = field_text(field(row, frame), object);
        const char *code = field_text(field(row, frame), name) ?: field_text(row, object);
        const char *thread = field_text(row, thread), *process = field_text(row, process);

        table_left(table, "UNIT",
                   field_text(row, unit)
                           ?: code || process ? field_text(row, cgroup)
                                              : NULL);
        table_right(table, "PID", format_id(field(row, pid), "").text);
        table_right(table, "TID", format_id(field(row, tid), "").text);
        table_left(table, "COMMAND", code || thread ? process : NULL);
        table_left(table, "THREAD", code ? thread : NULL);
        table_clipped(table, "OBJECT", MAX_OBJECT_WIDTH, object ? basename(object) : NULL);
        add_name(table, last_title(by), "", field(row, frame), row ? code ?: thread ?: process ?: field_text(row, name) : UNSAMPLED);
}

static void add_time(struct table *table, const char *title, uint64_t ns)
{
        table_right(table, title, ns > 0 ? format_duration(ns).text : NULL);
}

/* Samples of a thread's time differ too much for their number to say anything. */
static void add_amounts(struct table *table, const struct rpc_profile_row *row)
{
        bool is_time = field(row, blocked_ns);
        uint64_t all_ns = is_time ? field_number(row, total_period) : 0;
        uint64_t blocked_ns = field_number(row, total_blocked_ns);
        uint64_t preempted_ns = field_number(row, total_preempted_ns);

        table_right(table, "SAMPLES",
                    is_time || !row ? NULL : format_count(field_number(row, samples)).text);
        add_time(table, "TIME", all_ns);
        add_time(table, "RUNNING", all_ns - MIN(blocked_ns + preempted_ns, all_ns));
        add_time(table, "BLOCKED", blocked_ns);
        add_time(table, "PREEMPTED", preempted_ns);
}

static void add_place(struct table *table, const struct rpc_profile_row *row, double share,
                      bool with_total, const char *by)
{
        table_row(table);
        table_right(table, keys_have(by, "caller") || keys_have(by, "callee") ? "SHARE" : "SELF",
                    format_share(share).text);
        table_right(table, "TOTAL",
                    with_total ? format_share(field_real(row, total_share)).text : NULL);
        add_amounts(table, row);
        add_subject(table, row, by);
}

static void add_places(struct table *table, JSON_ARRAY(struct rpc_profile_row) rows,
                       const struct rpc_session_profile *profile, const char *by)
{
        bool totals = has_totals(profile);

        if (!isnan(unsampled_share(profile)))
                add_place(table, NULL, unsampled_share(profile), false, by);
        JSON_FOREACH(row, rows)
                add_place(table, row, field_real(row, self_share), totals, by);
}

/* Only the first line of a stack has its row. */
static void add_frame(struct table *table, bool is_time, const struct rpc_profile_row *row,
                      const char *object, const struct rpc_frame *frame, const char *name)
{
        table_row(table);
        table_right(table, "SELF", row ? format_share(field_real(row, self_share)).text : NULL);
        table_right(table, "SAMPLES",
                    row && !is_time ? format_count(field_number(row, samples)).text : NULL);
        add_time(table, "TIME", is_time ? field_number(row, period) : 0);
        table_clipped(table, "OBJECT", MAX_OBJECT_WIDTH, object ? basename(object) : NULL);
        add_name(table, "STACK", row ? "" : "  ", frame, name);
}

/* As in a debugger: the innermost frame first, and its callers below it. */
static void add_stacks(struct table *table, const struct rpc_session_profile *profile)
{
        bool is_time = field(profile, blocked_ns);

        if (!isnan(unsampled_share(profile))) {
                table_row(table);
                table_right(table, "SELF", format_share(unsampled_share(profile)).text);
                table_right(table, "SAMPLES", NULL);
                table_right(table, "TIME", NULL);
                table_left(table, "OBJECT", NULL);
                table_left(table, "STACK", UNSAMPLED);
        }
        FIELD_FOREACH(row, profile, rows) {
                size_t n_frames = field_length(row, frames);

                for (size_t i = n_frames; i-- > 0;) {
                        const struct rpc_frame *frame = (void *)field_item(row, frames, i);

                        add_frame(table, is_time, i + 1 == n_frames ? row : NULL,
                                  field_text(frame, object), frame, field_text(frame, name));
                }
                if (field(row, thread))
                        add_frame(table, is_time, NULL,
                                  figure("[thread %" PRIu64 "]", field_number(row, tid)).text, NULL,
                                  field_text(row, thread));
                add_frame(table, is_time, n_frames == 0 ? row : NULL,
                          field(row, pid)
                                  ? figure("[process %" PRIu64 "]", field_number(row, pid)).text
                                  : "[process]",
                          NULL, n_frames == 0 ? field_text(row, name) : field_text(row, process));
                if (field(row, cgroup))
                        add_frame(table, is_time, NULL, "[cgroup]", NULL, field_text(row, cgroup));
        }
}

static void print_lacking(FILE *out, const struct rpc_session_profile *profile)
{
        CLEANUP(table_clear) struct table table = { 0 };

        FIELD_FOREACH(object, profile, lacking) {
                double unnamed = field_real(object, unnamed_share);
                double unlined = field_real(object, unlined_share);

                if (!(unnamed >= MIN_LACKING_SHARE) && !(unlined >= MIN_LACKING_SHARE))
                        continue;

                table_row(&table);
                table_right(&table, "NO NAME", unnamed > 0 ? format_share(unnamed).text : NULL);
                table_right(&table, "NO LINE", unlined > 0 ? format_share(unlined).text : NULL);
                table_left(&table, "BUILD ID", field_text(object, build_id) ?: UNKNOWN);
                table_left(&table, "FILE", field_text(object, object));
        }
        if (table.n_rows == 0)
                return;

        uint64_t n_left = field_number(profile, lacking_count) - table.n_rows;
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
