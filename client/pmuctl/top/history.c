#include "client/pmuctl/top/history.h"

#include <math.h>

#include "client/pmuctl/render/render.h"

static void drop_frames(struct history *history)
{
        for (size_t i = 0; i < HISTORY_FRAMES; i++) {
                free(history->frames[i].values);
                history->frames[i] = (struct frame){ 0 };
        }
}

static void measure_clear(struct measure *measure)
{
        free(measure->name);
        free(measure->unit);
        free(measure->remark);
        *measure = (struct measure){ 0 };
}

void history_clear(struct history *history)
{
        drop_frames(history);
        json_unref(history->with_cgroups);
        for (size_t i = 0; i < MAX_MEASURES; i++)
                measure_clear(&history->measures[i]);
}

/* NULL if the frame has no place for it. */
static struct value *frame_value(const struct frame *frame, size_t measure, int cpu)
{
        if (measure >= frame->n_measures || cpu >= (int)frame->n_cpu_ids)
                return NULL;
        return &frame->values[measure * (frame->n_cpu_ids + 1) + (size_t)(cpu - ALL_CPUS)];
}

static struct frame frame_new(size_t n_measures, const struct cpuset *cpus)
{
        struct frame frame = { .n_measures = n_measures };

        CPUSET_FOREACH(cpu, cpus)
                frame.n_cpu_ids = (size_t)cpu + 1;

        size_t n_values = n_measures * (frame.n_cpu_ids + 1);
        frame.values = allocated(calloc(MAX(n_values, 1), sizeof(*frame.values)));
        for (size_t i = 0; i < n_values; i++)
                frame.values[i].number = NAN;
        return frame;
}

/* A daemon that has come back may count other things, and then the old values are not theirs. */
static void name_measure(struct history *history, size_t index, const char *name, const char *unit,
                         const char *remark)
{
        struct measure *measure = &history->measures[index];
        char *printable = string_printable(name);

        if (measure->name && !string_equal(measure->name, printable))
                drop_frames(history);
        measure_clear(measure);
        *measure = (struct measure){ printable, string_printable(unit), string_printable(remark) };
        history->n_measures = index + 1;
}

static void add_busy(struct history *history, const struct frame *frame)
{
        busy_meter_read(&history->busy);
        frame_value(frame, 0, ALL_CPUS)->number =
                (float)busy_of_cpus(&history->busy, &history->cpus);
        CPUSET_FOREACH(cpu, &history->cpus)
                frame_value(frame, 0, cpu)->number = (float)busy_of_cpu(&history->busy, cpu);
}

static void set_value(struct value *value, union count part, double factor)
{
        if (value)
                *value = (struct value){ (float)(json_real(count_value(part)) * factor),
                                         count_value(part) &&
                                                 !field_is(part.event, quality, "exact") };
}

static void add_measure(struct history *history, const struct frame *frame, union span span,
                        size_t entry, double factor, const char *unit)
{
        union count whole = span_entry(span, entry);
        CLEANUP(free) char *remark = quality_describe(whole);
        size_t index = history->n_measures;

        if (index == frame->n_measures)
                return;

        name_measure(history, index, field_text(whole.event, name), unit, remark);
        history->measures[index].entry = entry;
        history->measures[index].factor = factor;
        set_value(frame_value(frame, index, ALL_CPUS), whole, factor);
        FIELD_FOREACH(part, whole.event, cpus)
                set_value(frame_value(frame, index, (int)MIN(field_number(part, cpu), LIMIT_CPUS)),
                          part, factor);
}

static void add_interval(struct history *history, const struct frame *frame,
                         const struct rpc_interval *interval)
{
        FIELD_FOREACH(metric, interval, metrics)
                add_measure(history, frame, interval, field_length(interval, events) + metric_index,
                            1, field_text(metric, unit));

        FIELD_FOREACH(event, interval, events) {
                double per_ns = field_real(event, scale) / (double)span_ns(interval);
                CLEANUP(free) char *unit = string_format("%s/s", event_unit(event));

                if (!event_is_clock(event))
                        add_measure(history, frame, interval, event_index, per_ns * NS_PER_S, unit);
                else if (history->with_clocks)
                        add_measure(history, frame, interval, event_index, per_ns, "CPUs");
        }
}

void history_add(struct history *history, const struct rpc_interval *interval)
{
        size_t n_measures = history->with_busy + field_length(interval, metrics) +
                            field_length(interval, events);

        json_unref(history->with_cgroups);
        history->with_cgroups =
                field(interval, cgroups) ? json_ref((struct rpc_interval *)interval) : NULL;
        if (interval) {
                span_cpus(interval, &history->cpus);
                history->n_measures = 0;
        }
        if (interval && history->with_busy) {
                name_measure(history, 0, "busy", "%", NULL);
                history->measures[0].full = 100;
        }

        struct frame frame = frame_new(MIN(n_measures, MAX_MEASURES), &history->cpus);
        if (history->with_busy)
                add_busy(history, &frame);
        add_interval(history, &frame, interval);

        struct frame *oldest = &history->frames[history->n_added++ % HISTORY_FRAMES];
        free(oldest->values);
        *oldest = frame;
}

struct value history_value(const struct history *history, size_t measure, int cpu, size_t age)
{
        const struct value *value = NULL;

        if (age < MIN(history->n_added, HISTORY_FRAMES))
                value = frame_value(&history->frames[(history->n_added - 1 - age) % HISTORY_FRAMES],
                                    measure, cpu);
        return value ? *value : (struct value){ NAN };
}

struct value history_cgroup_value(const struct history *history, size_t measure, union span row)
{
        struct value value;

        set_value(&value, span_entry(row, history->measures[measure].entry),
                  history->measures[measure].factor);
        return value;
}

double history_peak(const struct history *history, size_t measure, int cpu, size_t n_frames)
{
        double peak = NAN;

        for (size_t age = 0; age < n_frames; age++)
                peak = fmax(peak, history_value(history, measure, cpu, age).number);
        return peak;
}
