#include "client/pmuctl/render/render.h"

#include <math.h>

#include "client/pmuctl/text/terminal.h"

/* NAN if none is known. */
static double highest(const double *values, size_t n_values)
{
        double peak = NAN;

        for (size_t i = 0; i < n_values; i++)
                peak = fmax(peak, values[i]);
        return peak;
}

char *sparkline(const double *values, size_t n_values, bool utf8)
{
        static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
        static const char *const marks[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
        const size_t top = ARRAY_SIZE(blocks) - 1;
        double peak = highest(values, n_values);
        struct buffer line = { 0 };

        for (size_t i = 0; i < n_values; i++) {
                /* The lowest level is kept for nothing at all. */
                size_t level = values[i] > 0 ? (size_t)ceil(values[i] / peak * (double)top) : 0;

                buffer_add_text(&line,
                                isnan(values[i]) ? " " : (utf8 ? blocks : marks)[MIN(level, top)]);
        }
        return string_from_buffer(&line);
}

/* Intervals differ in length, so each gives a column its rate for as long as the two overlap. */
static double rate_between(const struct rpc_session_series *series, size_t event, double from_ns,
                           double to_ns)
{
        double count = 0, known_ns = 0;

        FIELD_FOREACH(interval, series, intervals) {
                double delta = field_real(field_item(interval, events, event), count);
                double shared_ns = fmin(to_ns, field_real(interval, time_ns)) -
                                   fmax(from_ns, field_real(interval, from_ns));

                if (shared_ns > 0 && !isnan(delta)) {
                        count += delta * shared_ns / (double)span_ns(interval);
                        known_ns += shared_ns;
                }
        }
        return known_ns > 0 ? count / known_ns : NAN;
}

/*
 * The totals of a run that is still going are ahead of its stored intervals, and its true peak is
 * at least their mean. That says nothing of what is left once retention has trimmed the run.
 */
static double peak_per_second(const struct rpc_session_series *series, union span totals,
                              size_t event)
{
        double peak = NAN;

        FIELD_FOREACH(interval, series, intervals)
                peak = fmax(peak,
                            field_real(field(field_item(interval, events, event), peak), value));
        if (field_number(series, trimmed_ns) > field_number(totals.interval, from_ns))
                return peak;
        return fmax(peak, field_real(field_item(totals.interval, events, event), count) * NS_PER_S /
                                  (double)span_ns(totals));
}

/* Two times on the clock fit only without their milliseconds. */
static struct figure format_edge(const char *started_at, uint64_t ns)
{
        if (started_at)
                return figure("%.19s", format_time_in_run(started_at, ns).text);
        return ns > 0 ? format_duration(ns) : figure("0");
}

void sparklines_print(FILE *out, const struct rpc_session_series *series, union span totals,
                      const char *started_at)
{
        CLEANUP(table_clear) struct table table = { 0 };
        size_t n_intervals = field_length(series, intervals);

        if (n_intervals < 2)
                return;

        const struct rpc_interval *first = field_item(series, intervals, 0);
        uint64_t from_ns = field_number(first, from_ns);
        uint64_t to_ns = field_number(field_item(series, intervals, n_intervals - 1), time_ns);
        double column_ns = (double)(to_ns - from_ns) / SPARKLINE_WIDTH;
        struct figure left = format_edge(started_at, from_ns);
        struct figure axis = figure("%s%*s", left.text, SPARKLINE_WIDTH - (int)strlen(left.text),
                                    format_edge(started_at, to_ns).text);

        for (size_t i = 0; i < field_length(first, events); i++) {
                const struct rpc_event_count *event = field_item(first, events, i);
                double rates[SPARKLINE_WIDTH];

                for (int x = 0; x < SPARKLINE_WIDTH; x++)
                        rates[x] = rate_between(series, i, (double)from_ns + x * column_ns,
                                                (double)from_ns + (x + 1) * column_ns);
                if (isnan(highest(rates, SPARKLINE_WIDTH)))
                        continue;

                CLEANUP(free) char *line = sparkline(rates, SPARKLINE_WIDTH, terminal_has_utf8());
                table_row(&table);
                table_left(&table, "OVER TIME", field_text(event, name));
                table_left(&table, axis.text, line);
                rate_cells(&table, "PEAK", event, peak_per_second(series, totals, i), NS_PER_S);
        }
        table_print_section(&table, out);
}
