#include "daemon/sampling/profile/verdict.h"

#include <math.h>
#include <stdarg.h>

/* Less than these is usual, and not worth a word. */
#define MIN_UNSAMPLED_SHARE 0.1
#define MIN_UNSAMPLED_PERIODS 20
#define MIN_UNNAMED_SHARE 0.05
#define MIN_CUT_SHARE 0.01
/* Some stacks look short in any program, such as those of a library's first instructions. */
#define MIN_SHORT_SHARE (1.0 / 3)
#define MIN_SAMPLES 5
#define MIN_SPREAD_NS (100 * NS_PER_MS)

struct cause {
        const char *name;
        const char *text;
        const char *remedy;
};

static const struct cause naming_causes[N_NAMINGS] = {
        [UNNAMED_UNMAPPED] = { "unmapped", "are in code whose mapping is not known",
                               "start fewer processes at once, or record from before they start" },
        [UNNAMED_JIT] = { "no_perf_map", "are in generated code that has no names",
                          "have the runtime write a perf map, as node --perf-basic-prof does" },
        [UNNAMED_KERNEL] = { "no_kernel_symbols", "are in kernel code that has no names",
                             "check that pmud may read /proc/kallsyms ('pmuctl doctor')" },
        [UNNAMED_FILE] = { "no_symbols", "are in files whose symbols are missing or unreadable",
                           "give their debug files to 'pmuctl symbolize', or build them without "
                           "stripping" },
};

static const struct cause stack_causes[N_STACK_ENDS] = {
        [STACK_END_UNSTATED] = { "no_frame_pointers", "look cut short for want of frame pointers",
                                 "record with --call-graph dwarf, or build with "
                                 "-fno-omit-frame-pointer, as 32-bit code must be" },
        [STACK_END_TOO_DEEP] = { "too_deep", "are too deep, and lack their outermost callers",
                                 "raise kernel.perf_event_max_stack; pmud keeps 1,024 frames" },
        [STACK_END_NO_RULE] = { "no_unwind_rule",
                                "end in code that has neither frame pointers nor unwind tables",
                                "build that code with one or the other; 32-bit code needs frame "
                                "pointers" },
        [STACK_END_COPY_ENDED] = { "copy_too_small", "go on beyond the part that was copied",
                                   "the largest copy is --call-graph dwarf,65528" },
        [STACK_END_SKIPPED] = { "not_unwound", "came faster than they could be unwound",
                                "record at a lower rate" },
        [STACK_END_NOT_TAKEN] = { "not_taken",
                                  "are missing, for time between samples or among too many "
                                  "switches",
                                  "the times are right all the same; for more stacks, record fewer "
                                  "threads or at a higher rate" },
};

PRINTF_LIKE(3, 4)
static void add_shortfall(struct verdict *verdict, struct shortfall shortfall, const char *format,
                          ...)
{
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(shortfall.message, sizeof(shortfall.message), format, arguments);
        va_end(arguments);
        if (verdict->n_shortfalls < VERDICT_MAX_SHORTFALLS)
                verdict->shortfalls[verdict->n_shortfalls++] = shortfall;
}

static double share_of(uint64_t part, uint64_t whole)
{
        return whole > 0 ? (double)part / (double)whole : NAN;
}

/* What is unsampled for no other reason that is known. Gives what short-lived tasks account for. */
static uint64_t judge_rest(struct verdict *verdict, const struct result *result,
                           const struct result_event *event, const struct count *total)
{
        double period = share_of(total->raw - MIN(event->unsampled, total->raw), event->samples);
        double rest =
                (double)event->unsampled - (event->lost > 0 ? (double)event->lost * period : 0);
        double share = rest / (double)total->value;

        if (!(share >= MIN_UNSAMPLED_SHARE) || rest < MIN_UNSAMPLED_PERIODS * period)
                return 0;
        if (result->cpus || event->exits == 0 || (double)event->exits * period < rest / 2) {
                if (event->samples > 0)
                        add_shortfall(verdict,
                                      (struct shortfall){
                                              "sampled", "missed", share,
                                              .remedy = "give a fixed period, or a lower rate" },
                                      "%.0f%% of %s has no samples: overflows came late or not at "
                                      "all, as "
                                      "on idle or virtual CPUs",
                                      100 * share, event->name);
                return 0;
        }
        add_shortfall(
                verdict,
                (struct shortfall){ "sampled", "short_tasks", share,
                                    .remedy = "record with --short-lived, or at a higher rate" },
                "%.0f%% of %s is unsampled, in threads and processes that ended before their "
                "next sample was due",
                100 * share, event->name);
        return (uint64_t)rest;
}

static uint64_t judge_event(struct verdict *verdict, const struct result *result, size_t index,
                            bool is_wall)
{
        const struct result_event *event = &result->events[index];
        struct count total = result_sum(result, result->totals, index);
        uint64_t n_due = add_saturating(event->lost, event->samples);
        double off_share = 1 - share_of(total.raw, total.value);

        if (event->lost > 0)
                add_shortfall(verdict,
                              (struct shortfall){
                                      "sampled", "lost", share_of(event->lost, n_due),
                                      .remedy = "record with a larger --buffer or a lower rate" },
                              "the run lost %" PRIu64 " of %" PRIu64
                              " samples of %s, so shares may be off",
                              event->lost, n_due, event->name);
        if (event->throttled > 0)
                add_shortfall(verdict,
                              (struct shortfall){ "sampled", "throttled", NAN,
                                                  .remedy = "record at a lower rate" },
                              "the kernel throttled sampling of %s, so shares may be off",
                              event->name);
        if (off_share >= MIN_UNSAMPLED_SHARE)
                add_shortfall(verdict,
                              (struct shortfall){
                                      "sampled", "multiplexed", off_share,
                                      .remedy = "record fewer events, or make an exclusive claim" },
                              "%s had no counter for %.0f%% of the time, and no samples then",
                              event->name, 100 * off_share);
        /* Wall time comes from the switches, so no part of it is unsampled. */
        if (is_wall || !event->has_unsampled || !count_is_known(&total))
                return 0;

        verdict->sampled_share =
                fmin(verdict->sampled_share,
                     share_of(total.raw - MIN(event->unsampled, total.raw), total.value));
        return event->throttled > 0 ? 0 : judge_rest(verdict, result, event, &total);
}

static struct weight sum_of(const struct weight *parts, size_t n_parts)
{
        struct weight sum = { 0 };

        for (size_t i = 0; i < n_parts; i++)
                weight_add(&sum, parts[i]);
        return sum;
}

static double weight_share(const struct profile_totals *totals, struct weight part,
                           struct weight whole)
{
        return share_of(profile_measure(totals, part), profile_measure(totals, whole));
}

static void judge_names(struct verdict *verdict, const struct profile_totals *totals)
{
        struct weight all = sum_of(totals->namings, N_NAMINGS);

        verdict->named_share = weight_share(totals, totals->namings[NAMED], all);
        for (size_t i = NAMED + 1; i < N_NAMINGS; i++) {
                const struct cause *cause = &naming_causes[i];
                double share = weight_share(totals, totals->namings[i], all);

                if (share >= MIN_UNNAMED_SHARE && totals->namings[i].samples >= MIN_SAMPLES)
                        add_shortfall(verdict,
                                      (struct shortfall){ "named", cause->name, share,
                                                          .remedy = cause->remedy },
                                      "%.0f%% of the samples %s", 100 * share, cause->text);
        }
}

static void judge_stacks(struct verdict *verdict, const struct profile_totals *totals)
{
        const struct weight *ends = totals->stack_ends;
        struct weight all = sum_of(ends, N_STACK_ENDS);

        verdict->n_stacks = all.samples;
        verdict->n_short_stacks = ends[STACK_END_UNSTATED].samples;
        verdict->lacks_frame_pointers =
                share_of(verdict->n_short_stacks, all.samples) > MIN_SHORT_SHARE;
        verdict->whole_stack_share = weight_share(totals, ends[STACK_END_WHOLE], all);
        for (size_t i = 0; i < N_STACK_ENDS; i++) {
                const struct cause *cause = &stack_causes[i];
                double share = weight_share(totals, ends[i], all);

                if (i == STACK_END_UNSTATED ? verdict->lacks_frame_pointers
                                            : cause->name && share >= MIN_CUT_SHARE)
                        add_shortfall(verdict,
                                      (struct shortfall){ "stacks", cause->name, share,
                                                          .remedy = cause->remedy },
                                      "%.0f%% of the stacks %s", 100 * share, cause->text);
        }
}

static void judge_waits(struct verdict *verdict, const struct profile_totals *totals)
{
        double share = share_of(totals->spread_ns,
                                totals->waited.blocked_ns + totals->waited.preempted_ns);
        /* Two standard errors of a share of a half, which has the largest. */
        double margin = sqrt(totals->spread_variance) / (double)totals->all.period;
        const char *remedy =
                totals->is_span
                        ? "such time is stored up to 2 s late, so only the whole run's times are "
                          "exact"
                        : "each thread's times are exact, and its stacks' shares are estimates";

        if (share >= MIN_CUT_SHARE || totals->spread_ns >= MIN_SPREAD_NS)
                add_shortfall(
                        verdict,
                        (struct shortfall){ "sampled", "many_switches", share, .remedy = remedy },
                        "threads switched too often to take every stack, so %.0f%% of the waiting "
                        "time is spread over a sample of the waits, and a share can be off by %.0f "
                        "in 100",
                        ceil(100 * share), ceil(100 * MIN(margin, 1)));
}

static void judge_rows(struct verdict *verdict, const struct profile_totals *totals)
{
        const char *remedy = "ask for a shorter span of time, or for one process";
        double omitted = weight_share(totals, totals->omitted, totals->all);
        double folded = weight_share(totals, totals->folded, totals->all);
        double cut = weight_share(totals, totals->inlines_cut, totals->all);

        if (totals->has_omitted_rows)
                add_shortfall(verdict,
                              (struct shortfall){ "rows", "omitted", omitted, .remedy = remedy },
                              "there is no room for the lightest rows, so they are summed in "
                              "[other], which has %.1f%% of "
                              "the samples",
                              100 * omitted);
        if (totals->folded.samples > 0)
                add_shortfall(
                        verdict, (struct shortfall){ "rows", "folded", folded, .remedy = remedy },
                        "there is no room for the lightest stacks, so %.1f%% of the samples have "
                        "[folded] in place of some frames",
                        100 * folded);
        if (totals->inlines_cut.samples > 0)
                add_shortfall(
                        verdict,
                        (struct shortfall){
                                "rows", "too_many_inlined", cut,
                                .remedy = "their time counts for the functions that hold them" },
                        "%.1f%% of the samples have over %d inlined functions in their stack, "
                        "and lack some of the inner ones",
                        100 * cut, PROFILE_MAX_INLINED);
}

void verdict_judge(struct verdict *ret, const struct profile_totals *totals,
                   const struct result *result, uint64_t event)
{
        *ret = (struct verdict){ .sampled_share = NAN };

        for (size_t i = 0; i < MIN(result->n_events, LIMIT_EVENTS); i++) {
                if (!result->events[i].sampled || (event != FILTER_ANY && event != i))
                        continue;

                uint64_t unsampled = judge_event(ret, result, i, totals->is_wall);
                /* It is not known when or where that was, so it is no part of a selection. */
                if (totals->all.samples == result->events[i].samples &&
                    totals->events[i].samples == totals->all.samples)
                        ret->unsampled = unsampled;
        }
        judge_waits(ret, totals);
        judge_names(ret, totals);
        judge_stacks(ret, totals);
        judge_rows(ret, totals);
}
