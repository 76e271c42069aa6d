#include "client/pmuctl/perf_stat/lines.h"

/* The columns of the text. */
enum {
        TIME_WIDTH = 16,
        COUNT_WIDTH = 18,
        UNIT_WIDTH = 4,
        NAME_WIDTH = 32,
        UNKNOWN_NAME_WIDTH = 25,
        RATIO_WIDTH = 35,
};

struct printer {
        FILE *out;
        const struct perf_layout *layout;
        const struct perf_table *table;
        const char *time;
        int unit_width;
};

/* An event's line. A metric's has only the part and the ratio. */
struct line {
        union count part;
        const char *name;
        const char *unit;
        /* What stands for a count that is not known, or NULL. */
        const char *unknown;
        long double count;
        int decimals;
        double noise_percent;
        double running_ns;
        double running_percent;
        struct perf_ratio ratio;
};

static bool is_per(const struct printer *printer, const char *per)
{
        return string_equal(printer->layout->per, per);
}

static const char *event_perf_unit(const struct rpc_event_count *event)
{
        return perf_is_clock(event) ? "msec" : field_text(event, unit) ?: "";
}

static struct line line_of_event(const struct perf_table *table, size_t index, size_t part)
{
        const struct rpc_event_count *event = field_item(table->span, events, index);
        const struct perf_cell *cell = perf_table_cell(table, index, part);
        long double scale =
                field_real(event, scale) / (perf_is_clock(event) ? (long double)NS_PER_MS : 1);
        struct line line = {
                .part = cell->last,
                .name = field_text(event, name) ?: "",
                .unit = event_perf_unit(event),
                .decimals = floorl(scale) == scale ? 0 : 2,
                .noise_percent = perf_noise_percent(&cell->value),
                .running_ns = cell->running_ns,
                .running_percent = cell->running_ns < cell->enabled_ns
                                           ? 100 * cell->running_ns / cell->enabled_ns
                                           : 100,
        };

        if (perf_cell_is_counted(cell)) {
                line.count = cell->sum / cell->value.n * scale;
                line.ratio = perf_ratio_of(table, index, part);
        } else {
                line.unknown = field_is(event, quality, "unsupported") ? "<not supported>"
                                                                       : "<not counted>";
        }
        return line;
}

/* A thread chooses its own name, which must not add a field or a line. */
static char *thread_label(const struct printer *printer, const struct line *line)
{
        char *name = string_printable(field_text(line->part.thread, name));

        for (char *c = name;
             printer->layout->separator && (c = strpbrk(c, printer->layout->separator));)
                *c++ = '_';
        return name;
}

static void text_put_part(const struct printer *printer, const struct line *line)
{
        const struct rpc_cpu_count *cpu = line->part.cpu;
        const char *group = field_text(cpu, group);

        if (is_per(printer, "thread")) {
                CLEANUP(free) char *name = thread_label(printer, line);

                fprintf(printer->out, "%16s-%-8" PRIu64 " ", name,
                        field_number(line->part.thread, tid));
        } else if (group) {
                /* Only the last of its numbers is padded. */
                int n_fixed = (int)strlen(group);

                while (n_fixed > 0 && strchr("0123456789", group[n_fixed - 1]))
                        n_fixed--;
                fprintf(printer->out, "%-*s %4" PRIu64 " ", n_fixed + (strchr(group, '-') ? 8 : 5),
                        group, field_number(cpu, cpu_count));
        } else if (printer->layout->per) {
                fprintf(printer->out, "CPU%-7" PRIu64 " ", field_number(cpu, cpu));
        }
}

static void text_put_ratio(FILE *out, const struct perf_ratio *ratio)
{
        if (!ratio->unit) {
                fprintf(out, "%*s", RATIO_WIDTH, "");
                return;
        }

        int width = fprintf(out, " # %*.*f%s", 5 + ratio->decimals, ratio->decimals, ratio->value,
                            ratio->sign);
        fprintf(out, " %-*s", RATIO_WIDTH - width - 1, ratio->unit);
}

static void text_print(const struct printer *printer, const struct line *line)
{
        CLEANUP(free) char *name = string_printable(line->name);
        FILE *out = printer->out;

        if (printer->time)
                fprintf(out, "%*s ", TIME_WIDTH, printer->time);
        text_put_part(printer, line);
        if (line->unknown || !line->name)
                fprintf(out, "%*s", COUNT_WIDTH, line->unknown ?: "");
        else
                fprintf(out, "%'*.*Lf", COUNT_WIDTH, line->decimals, line->count);
        fprintf(out, " %-*s %-*s", printer->unit_width, line->unit ?: "",
                line->unknown ? UNKNOWN_NAME_WIDTH : NAME_WIDTH, name);
        if (printer->layout->cgroup)
                fprintf(out, " %s", printer->layout->cgroup);
        text_put_ratio(out, &line->ratio);
        if (line->noise_percent > 0)
                fprintf(out, "  ( +-%6.2f%% )", line->noise_percent);
        if (line->name && line->running_percent < 100)
                fprintf(out, "  (%.2f%%)", line->running_percent);
        fputc('\n', out);
}

static void csv_put_part(const struct printer *printer, const struct line *line)
{
        const char *separator = printer->layout->separator;
        const struct rpc_cpu_count *cpu = line->part.cpu;

        if (is_per(printer, "thread")) {
                CLEANUP(free) char *name = thread_label(printer, line);

                fprintf(printer->out, "%s-%" PRIu64 "%s", name,
                        field_number(line->part.thread, tid), separator);
        } else if (field(cpu, group)) {
                fprintf(printer->out, "%s%s%" PRIu64 "%s", field_text(cpu, group), separator,
                        field_number(cpu, cpu_count), separator);
        } else if (printer->layout->per) {
                fprintf(printer->out, "CPU%" PRIu64 "%s", field_number(cpu, cpu), separator);
        }
}

static void csv_print(const struct printer *printer, const struct line *line)
{
        const struct perf_layout *layout = printer->layout;
        const char *separator = layout->separator;
        FILE *out = printer->out;

        if (printer->time)
                fprintf(out, "%*s%s", TIME_WIDTH, printer->time, separator);
        csv_put_part(printer, line);
        if (line->unknown)
                fputs(line->unknown, out);
        else if (line->name)
                fprintf(out, "%.*Lf", line->decimals, line->count);
        fprintf(out, "%s%s%s%s%s", separator, line->unit ?: "", separator, line->name ?: "",
                separator);
        if (layout->cgroup)
                fprintf(out, "%s%s", layout->cgroup, separator);
        if (layout->with_noise)
                fprintf(out, "%s%s", line->name ? figure("%.2f%%", line->noise_percent).text : "",
                        separator);
        if (line->name)
                fprintf(out, "%.0f%s%.2f%s", line->running_ns, separator, line->running_percent,
                        separator);
        else
                fprintf(out, "%s%s", separator, separator);
        if (line->ratio.unit)
                fprintf(out, "%.*f", line->ratio.decimals, line->ratio.value);
        fprintf(out, "%s%s\n", separator, line->ratio.unit ?: "");
}

static void json_put_pair(FILE *out, const char *key, const char *text, const char *end)
{
        CLEANUP_JSON struct json_text *value = json_new_text(text);

        fprintf(out, "\"%s\" : %s%s", key, object_text(value), end);
}

static void json_put_part(const struct printer *printer, const struct line *line)
{
        const struct rpc_cpu_count *cpu = line->part.cpu;
        FILE *out = printer->out;

        if (is_per(printer, "thread")) {
                CLEANUP(free)
                char *label =
                        string_format("%s-%" PRIu64, field_text(line->part.thread, name) ?: "",
                                      field_number(line->part.thread, tid));

                json_put_pair(out, "thread", label, ", ");
        } else if (field(cpu, group)) {
                json_put_pair(out, printer->layout->per, field_text(cpu, group), ", ");
                fprintf(out, "\"aggregate-number\" : %" PRIu64 ", ", field_number(cpu, cpu_count));
        } else if (printer->layout->per) {
                fprintf(out, "\"cpu\" : \"%" PRIu64 "\", ", field_number(cpu, cpu));
        }
}

static void json_print(const struct printer *printer, const struct line *line)
{
        FILE *out = printer->out;

        fputc('{', out);
        if (printer->time)
                fprintf(out, "\"interval\" : %s, ", printer->time);
        json_put_part(printer, line);
        if (line->name) {
                json_put_pair(out, "counter-value",
                              line->unknown ?: figure("%Lf", line->count).text, ", ");
                json_put_pair(out, "unit", line->unit, ", ");
                json_put_pair(out, "event", line->name, ", ");
                if (printer->layout->cgroup)
                        json_put_pair(out, "cgroup", printer->layout->cgroup, ", ");
                if (printer->layout->with_noise)
                        fprintf(out, "\"variance\" : %.2f, ", line->noise_percent);
                fprintf(out, "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, ",
                        line->running_ns, line->running_percent);
        }
        fprintf(out, "\"metric-value\" : %f, ", line->ratio.value);
        json_put_pair(out, "metric-unit", line->ratio.unit ?: line->unknown ? "" : "(null)", "}\n");
}

static void print_line_of(const struct printer *printer, size_t entry, size_t part)
{
        const struct perf_table *table = printer->table;
        const struct perf_cell *cell = perf_table_cell(table, entry, part);
        struct line line = { table->parts[part] };

        if (entry < table->n_events && cell->last.event)
                line = line_of_event(table, entry, part);
        else if (cell->value.n > 0)
                line.ratio = (struct perf_ratio){ field_text(span_entry(table->span, entry).metric,
                                                             name),
                                                  cell->value.mean, 2, " " };
        else
                return;

        if (printer->layout->format == PERF_TEXT)
                text_print(printer, &line);
        else if (printer->layout->format == PERF_CSV)
                csv_print(printer, &line);
        else
                json_print(printer, &line);
}

static int compare_counts(const void *a, const void *b, void *cells)
{
        size_t x = *(const size_t *)a, y = *(const size_t *)b;
        const struct perf_cell *cell = cells;

        if (cell[x].sum != cell[y].sum)
                return cell[x].sum > cell[y].sum ? -1 : 1;
        return (x > y) - (x < y);
}

/* Threads come busiest first. */
static void print_parts_of(const struct printer *printer, size_t entry)
{
        size_t n_parts = printer->table->n_parts;
        CLEANUP(free) size_t *order = allocated(calloc(n_parts + 1, sizeof(*order)));

        for (size_t i = 0; i < n_parts; i++)
                order[i] = i;
        if (is_per(printer, "thread"))
                qsort_r(order, n_parts, sizeof(*order), compare_counts,
                        perf_table_cell(printer->table, entry, 0));
        for (size_t i = 0; i < n_parts; i++)
                print_line_of(printer, entry, order[i]);
}

void perf_lines_print(FILE *out, const struct perf_layout *layout, const struct perf_table *table,
                      const char *time)
{
        struct printer printer = { out, layout, table, time, UNIT_WIDTH };
        size_t n_entries = table->n_events + (layout->with_metrics ? table->n_metrics : 0);

        FIELD_FOREACH(event, table->span, events)
                printer.unit_width = MAX(printer.unit_width, (int)strlen(event_perf_unit(event)));

        if (is_per(&printer, "cpu") || is_per(&printer, "thread")) {
                for (size_t entry = layout->hides_first; entry < n_entries; entry++)
                        print_parts_of(&printer, entry);
                return;
        }
        for (size_t part = 0; part < table->n_parts; part++)
                for (size_t entry = layout->hides_first; entry < n_entries; entry++)
                        print_line_of(&printer, entry, part);
}

void perf_lines_print_header(FILE *out, const struct perf_layout *layout)
{
        static const char *const titles[][2] = {
                { "cpu", " CPU       " },        { "core", " core            cpus" },
                { "die", " die          cpus" }, { "socket", " socket cpus" },
                { "node", " node   cpus" },      { "thread", "             comm-pid     " },
        };

        fputs("#           time", out);
        for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
                if (string_equal(layout->per, titles[i][0]))
                        fputs(titles[i][1], out);
        fputs("             counts unit events\n", out);
}
