#include "daemon/spikes/rates.h"

#include <math.h>

/* A rate is taken to vary by at least so many events, or so much of a CPU, a second. */
#define MIN_NOISE 10
#define MIN_CLOCK_NOISE (0.05 * NS_PER_S)
/* In units of the noise: what a step needs to be a spike, and what a mean needs to have moved. */
#define SPIKE_HEIGHT 6
#define MOVED_HEIGHT 3
/* Of the higher of the two rates. */
#define MOVED_SHARE 0.2
/* A spike lasts while it has this part of its height. */
#define SPIKE_EDGE 0.1

uint64_t span_gaps_ns(struct span span, const struct result *run, enum gap_cause cause)
{
        uint64_t sum_ns = 0;

        for (size_t i = 0; i < run->n_gaps; i++) {
                const struct gap *gap = &run->gaps[i];

                if (gap->cause == cause)
                        sum_ns += span_overlap_ns(span, (struct span){ gap->from_ns, gap->to_ns });
        }
        return sum_ns;
}

void rates_clear(struct rates *rates)
{
        for (size_t i = 0; i < rates->n_steps; i++)
                free(rates->steps[i].values);
        free(rates->steps);
        *rates = (struct rates){ rates->run };
}

int rates_add(struct rates *rates, struct span span, const struct count *grid)
{
        const struct result *run = rates->run;
        uint64_t paused_ns = span_gaps_ns(span, run, GAP_PAUSED);

        if (span_ns(span) == 0)
                return 0;

        CLEANUP(free) double *values = calloc(run->n_events + 1, sizeof(*values));
        struct rate_step *step = values ? ARRAY_APPEND(rates->steps, rates->n_steps) : NULL;
        if (!step)
                return -ENOMEM;

        for (size_t i = 0; i < run->n_events; i++) {
                struct count count = result_sum(run, grid, i);

                values[i] = count_is_known(&count) && paused_ns < span_ns(span) / 2
                                    ? (double)count.value * NS_PER_S /
                                              (double)(span_ns(span) - paused_ns)
                                    : NAN;
        }
        *step = (struct rate_step){ span, steal(values) };
        return 0;
}

static int compare_time_to_step(const void *time, const void *step)
{
        const struct span *span = &((const struct rate_step *)step)->span;
        uint64_t time_ns = *(const uint64_t *)time;

        return (time_ns >= span->to_ns) - (time_ns < span->from_ns);
}

struct rate_step *rates_find(const struct rates *rates, uint64_t time_ns)
{
        if (rates->n_steps == 0)
                return NULL;
        return bsearch(&time_ns, rates->steps, rates->n_steps, sizeof(*rates->steps),
                       compare_time_to_step);
}

struct span rates_snap(const struct rates *rates, struct span span)
{
        const struct rate_step *middle = rates_find(rates, span.from_ns + span_ns(span) / 2);
        struct span snapped = { 0 };

        for (size_t i = 0; i < rates->n_steps; i++) {
                struct span step = rates->steps[i].span;

                if (2 * span_overlap_ns(step, span) >= span_ns(step))
                        snapped = (struct span){ snapped.to_ns > 0 ? snapped.from_ns : step.from_ns,
                                                 step.to_ns };
        }
        return snapped.to_ns == 0 && middle ? middle->span : snapped;
}

/* Of an event's known steps within some span. All are NaN if there are none. */
struct level {
        double mean;
        /* The lower quartile, so that spikes may fill most of the span. */
        double usual;
        /* These are about a standard deviation: among the lower steps, and among the middle ones.
         */
        double low_noise;
        double noise;
};

static int compare_doubles(const void *a, const void *b)
{
        return (*(const double *)a > *(const double *)b) -
               (*(const double *)a < *(const double *)b);
}

static int rates_level(const struct rates *rates, size_t event, struct span span, struct level *ret)
{
        CLEANUP(free) double *sorted = calloc(rates->n_steps + 1, sizeof(*sorted));
        double sum = 0, total_ns = 0;
        size_t n = 0;

        if (!sorted)
                return -ENOMEM;
        for (size_t i = 0; i < rates->n_steps; i++) {
                double value = rates->steps[i].values[event];
                double ns = (double)span_overlap_ns(rates->steps[i].span, span);

                if (isnan(value) || ns == 0)
                        continue;
                sorted[n++] = value;
                sum += value * ns;
                total_ns += ns;
        }
        *ret = (struct level){ NAN, NAN, NAN, NAN };
        if (n == 0)
                return 0;

        qsort(sorted, n, sizeof(*sorted), compare_doubles);
        /* Even events that come at a steady rate vary by the root of their number. */
        double least = fmax(string_equal(rates->run->events[event].unit, "ns") ? MIN_CLOCK_NOISE
                                                                               : MIN_NOISE,
                            sqrt(sorted[n / 4] * (double)n * NS_PER_S / total_ns));
        *ret = (struct level){
                .mean = sum / total_ns,
                .usual = sorted[n / 4],
                .low_noise =
                        fmax(fmax(least, sorted[n / 4] / 10), sorted[n * 4 / 10] - sorted[n / 10]),
                .noise = fmax(least, (sorted[(n - 1) * 3 / 4] - sorted[(n - 1) / 4]) / 1.35),
        };
        return 0;
}

/* Widens the step to the spike that the event has there, and takes that out of the search. */
static struct span take_spike(const struct rates *rates, bool *is_taken, size_t top, size_t event,
                              const struct level *level)
{
        const struct rate_step *steps = rates->steps;
        double edge = level->usual + fmax(MOVED_HEIGHT * level->low_noise,
                                          SPIKE_EDGE * (steps[top].values[event] - level->usual));
        size_t first = top, last = top;

        while (first > 0 && !is_taken[first - 1] && steps[first - 1].values[event] >= edge)
                first--;
        while (last + 1 < rates->n_steps && !is_taken[last + 1] &&
               steps[last + 1].values[event] >= edge)
                last++;
        /* Its flanks are no spikes of their own. */
        for (size_t i = first - (first > 0); i <= last + 1; i++)
                is_taken[i] = true;
        return (struct span){ steps[first].span.from_ns, steps[last].span.to_ns };
}

int rates_find_spikes(const struct rates *rates, struct span *ret, size_t capacity)
{
        size_t n_events = rates->run->n_events, n_found = 0;
        CLEANUP(free) struct level *levels = calloc(n_events + 1, sizeof(*levels));
        CLEANUP(free) bool *is_taken = calloc(rates->n_steps + 1, sizeof(*is_taken));

        if (!levels || !is_taken)
                return -ENOMEM;
        for (size_t event = 0; event < n_events; event++)
                if (rates_level(rates, event, (struct span){ 0, NEVER }, &levels[event]) < 0)
                        return -ENOMEM;

        while (n_found < capacity) {
                double highest = SPIKE_HEIGHT;
                size_t top = SIZE_MAX, top_event = 0;

                for (size_t i = 0; i < rates->n_steps; i++) {
                        for (size_t event = 0; !is_taken[i] && event < n_events; event++) {
                                double height =
                                        (rates->steps[i].values[event] - levels[event].usual) /
                                        levels[event].low_noise;

                                if (height > highest) {
                                        highest = height;
                                        top = i;
                                        top_event = event;
                                }
                        }
                }
                if (top == SIZE_MAX)
                        break;
                ret[n_found++] = take_spike(rates, is_taken, top, top_event, &levels[top_event]);
        }
        return (int)n_found;
}

int rates_compare(const struct rates *rates, size_t event, const struct span sides[static N_SIDES],
                  struct movement *ret)
{
        struct level before, during;

        if (rates_level(rates, event, sides[SIDE_BEFORE], &before) < 0 ||
            rates_level(rates, event, sides[SIDE_DURING], &during) < 0)
                return -ENOMEM;

        double change = fabs(during.mean - before.mean);
        bool has_moved = change >= MOVED_HEIGHT * before.noise &&
                         change >= MOVED_SHARE * fmax(before.mean, during.mean);

        *ret = (struct movement){ { before.mean, during.mean },
                                  has_moved ? change / before.noise : 0 };
        return 0;
}
