#include "client/pmuctl/compare/contest.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/diff/load.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/text/terminal.h"

#define GATED_TIME_NS (60 * NS_PER_S)
#define UNGATED_TIME_NS (10 * NS_PER_S)
/* For each command. */
#define PROFILE_TIME_NS (2 * NS_PER_S)
/* Without gates, how well the change in time is to be known: outright, or as a part of itself. */
#define ENOUGH_WIDTH 0.02
#define ENOUGH_PART 0.25

enum {
        DEFAULT_WARMUPS = 1,
        MIN_PROFILE_ROUNDS = 3,
        /* A look takes longer as the rounds add up, so one follows when they have grown by this. */
        LOOK_DIVISOR = 32,
};

struct contender {
        struct command_line line;
        /* Of the stage at hand: warming up, counting or profiling. */
        struct measurement measurement;
        struct rpc_result *last_run;
        /* Its first run had neither marks nor regions. */
        bool is_plain;
        /* Against the first, which has none itself. */
        struct quantities *quantities;
        struct comparison *comparison;
};

struct contest {
        struct cli *cli;
        const struct contest_options *options;
        struct launcher launcher;
        struct contender contenders[MAX_COMMANDS];
        size_t n_contenders;
        uint64_t began_ns;
        uint64_t n_rounds;
        const char *ending;
        struct progress progress;
};

/* From 0 for all, and from 1 for those that have a comparison. */
#define CONTENDERS_FOREACH(item, contest, first)                                                   \
        for (struct contender * (item) = (contest)->contenders + (first);                          \
             (item) < (contest)->contenders + (contest)->n_contenders; (item)++)

static void contest_clear_cleanup(struct contest *contest)
{
        CONTENDERS_FOREACH(contender, contest, 0) {
                command_line_clear(&contender->line);
                json_unref(contender->measurement.config);
                json_unref(contender->last_run);
                json_unref(contender->comparison);
                quantities_free(contender->quantities);
        }
        launcher_close(&contest->launcher);
        progress_clear(&contest->progress);
}

static int add_contender(struct contest *contest, char *text, struct error *err)
{
        struct contender *contender = &contest->contenders[contest->n_contenders];
        char letter[] = { (char)('A' + contest->n_contenders++), '\0' };

        if (contender > contest->contenders) {
                contender->comparison = comparison_new(&contest->options->view);
                field_set_text(field_object(contender->comparison, a), letter, "A");
                field_set_text(field_object(contender->comparison, b), letter, letter);
        }
        return command_line_parse(&contender->line, text, contest->options->launch.shell, err);
}

/* Gives every contender a new session to come, named NAME-a, NAME-b and so on, with the suffix. */
static int begin_stage(struct contest *contest, const char *suffix, struct error *err)
{
        CONTENDERS_FOREACH(contender, contest, 0) {
                struct measurement *measurement = &contender->measurement;

                json_unref(measurement->config);
                *measurement = (struct measurement){ .cli = contest->cli,
                                                     .wait_ns = contest->options->wait_ns,
                                                     .omits_notes = contender->comparison };
                int r = config_from_options(&contest->options->config, contender->line.argv,
                                            &measurement->config, err);
                if (r < 0)
                        return r;

                const char *name = field_text(measurement->config, name);
                CLEANUP(free)
                char *own =
                        name ? string_format("%s-%c%s", name,
                                             (int)('a' + (contender - contest->contenders)), suffix)
                             : NULL;
                field_set_text(measurement->config, name, own);

                quantities_free(contender->quantities);
                contender->quantities = contender->comparison ? quantities_new() : NULL;
        }
        return 0;
}

static int run_round(struct contest *contest, struct error *err)
{
        struct contender *order[MAX_COMMANDS] = { 0 };
        int r = 0;

        for (size_t i = 0; i < contest->n_contenders; i++) {
                size_t place = arc4random_uniform((uint32_t)i + 1);

                order[i] = order[place];
                order[place] = &contest->contenders[i];
        }
        for (size_t i = 0; r == 0 && i < contest->n_contenders; i++) {
                json_unref(steal(order[i]->last_run));
                r = launcher_run(&contest->launcher, &order[i]->line, &order[i]->measurement,
                                 &order[i]->last_run, err);
        }
        return r;
}

/* They are measured, so that they meet all that later runs will, and then thrown away. */
static int warm_up(struct contest *contest, struct error *err)
{
        const struct contest_options *options = contest->options;
        uint64_t n_warmups = options->has_warmups ? options->n_warmups : DEFAULT_WARMUPS;
        struct error ignored;

        int r = begin_stage(contest, "", err);
        contest->contenders[0].measurement.omits_notes = true;
        for (uint64_t i = 0; r == 0 && i < n_warmups; i++) {
                progress_show(&contest->progress, "warming up");
                r = run_round(contest, err);
        }

        CONTENDERS_FOREACH(contender, contest, 0)
                if (contender->measurement.n_runs > 0 && !contest->cli->disconnected)
                        run_call(contest->cli, contender->measurement.session, 0,
                                 RPC(session.delete, NULL, NULL), &ignored);
        return r;
}

static int observe_pair(struct contest *contest, struct contender *rival,
                        struct rpc_session_detail *const runs[N_SIDES], bool is_profile,
                        struct error *err)
{
        int r = 0;

        for (enum side side = SIDE_A; r == 0 && side < N_SIDES; side++) {
                struct diff_side *description = side_of(rival->comparison, side);

                if (is_profile)
                        field_set_number(description, profile_session,
                                         field_number(runs[side], session));
                else
                        side_add_run(description, runs[side]);
                r = run_observe(
                        &(struct loading){ contest->cli, rival->quantities, rival->comparison },
                        side, runs[side], err);
        }
        return r;
}

/* session.get lists all runs, so it takes longer each time. No gate can use what the first lacks.
 */
static int get_last_run(struct contender *contender, struct rpc_session_detail **ret,
                        struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = session_params(contender->last_run);

        if (contender->is_plain && contender->measurement.n_runs > 1) {
                *ret = (struct rpc_session_detail *)json_ref(contender->last_run);
                return 0;
        }

        int r = cli_call(contender->measurement.cli, RPC(session.get, params, ret), err);
        if (contender->measurement.n_runs == 1)
                contender->is_plain = field_length(*ret, marks) + field_length(*ret, regions) == 0;
        return r;
}

/* Only a whole round is taken in. */
static int measure_round(struct contest *contest, bool is_profile, struct error *err)
{
        CLEANUP_JSON struct rpc_session_detail *first = NULL;

        int r = run_round(contest, err);
        if (r == 0)
                r = get_last_run(contest->contenders, &first, err);

        CONTENDERS_FOREACH(rival, contest, 1) {
                CLEANUP_JSON struct rpc_session_detail *own = NULL;

                if (r == 0)
                        r = get_last_run(rival, &own, err);
                if (r == 0)
                        r = observe_pair(contest, rival,
                                         (struct rpc_session_detail *[]){ first, own }, is_profile,
                                         err);
        }
        return r;
}

static bool has_gates(const struct contest_options *options)
{
        return options->gates.above.n_items + options->gates.below.n_items > 0;
}

bool contest_profiles(const struct contest_options *options)
{
        const struct sampling_options *sampling = &options->sampling;

        return sampling->callchain || sampling->frequency_hz > 0 || sampling->period > 0 ||
               sampling->branches || sampling->short_lived || sampling->buffer_kb > 0 ||
               sampling->timebase;
}

static const struct diff_row *time_row(const struct comparison *comparison)
{
        return comparison_find(comparison, QUANTITY_METRIC, "elapsed", NULL);
}

static bool needs_more(const struct comparison *comparison)
{
        struct estimate time = row_estimate(time_row(comparison));

        if (field_length(comparison, gates) > 0)
                return gates_find_open(comparison);
        return !(time.high - time.low <= fmax(ENOUGH_WIDTH, ENOUGH_PART * fabs(time.median)));
}

/* Brings the comparisons up to date. Gives the first that needs more rounds, or NULL. */
static const struct comparison *look(struct contest *contest)
{
        const struct comparison *open = NULL;

        CONTENDERS_FOREACH(rival, contest, 1) {
                quantities_write_pairs(rival->quantities,
                                       contest->options->n_rounds > 0 ? STOPPING_FIXED
                                                                      : STOPPING_SEQUENTIAL,
                                       rival->comparison);
                gates_judge(rival->comparison, &contest->options->gates);
                if (!open && needs_more(rival->comparison))
                        open = rival->comparison;
        }
        return open;
}

static void show_progress(struct contest *contest, const struct comparison *comparison)
{
        const struct diff_gate *gate = gates_find_open(comparison);
        const struct diff_row *time = time_row(comparison);
        struct figure head = figure("%" PRIu64 " pairs in %s", contest->n_rounds,
                                    format_duration(monotonic_ns() - contest->began_ns).text);

        if (gate)
                progress_show(&contest->progress, "%s; %s: %s", head.text, field_text(gate, name),
                              field_text(gate, reason));
        else
                progress_show(&contest->progress, "%s; elapsed: %s %s", head.text,
                              format_change(row_relative_change(time)).text,
                              row_format_interval(time).text);
}

/* A limit that nobody asked for does not end it before there is an interval. */
static bool is_out_of_time(const struct contest *contest)
{
        const struct contest_options *options = contest->options;
        uint64_t spent_ns = monotonic_ns() - contest->began_ns;

        if (options->max_time_ns > 0)
                return spent_ns >= options->max_time_ns;
        return options->n_rounds == 0 && contest->n_rounds >= MIN_SEQUENTIAL_PAIRS &&
               spent_ns >= (has_gates(options) ? GATED_TIME_NS : UNGATED_TIME_NS);
}

static int count(struct contest *contest, struct error *err)
{
        uint64_t wanted = contest->options->n_rounds, next_look = 1;
        const struct comparison *open = NULL;

        int r = begin_stage(contest, "", err);
        while (r == 0 && !contest->ending && (r = measure_round(contest, false, err)) == 0) {
                if (++contest->n_rounds >= next_look) {
                        open = look(contest);
                        next_look += 1 + next_look / LOOK_DIVISOR;
                }
                show_progress(contest, open ?: contest->contenders[1].comparison);

                /* A gate on a symbol is not judged yet, and is no reason to stop at once. */
                if (wanted == 0 && !open &&
                    (contest->n_rounds >= MIN_SEQUENTIAL_PAIRS ||
                     !contest_profiles(contest->options)))
                        contest->ending = "decided";
                else if (contest->n_rounds == (wanted ?: MAX_ROUNDS))
                        contest->ending = wanted > 0 ? "repeats" : "max_pairs";
                else if (is_out_of_time(contest))
                        contest->ending = "max_time";
        }
        if (contest->n_rounds > 0)
                look(contest);
        return r;
}

/* Time does not explain a gate that failed on page faults. NULL leaves the choice to pmud. */
static const char *event_to_profile(struct contest *contest)
{
        CONTENDERS_FOREACH(rival, contest, 1) {
                const struct diff_row *failed = comparison_failed_row(rival->comparison);
                const char *name = field_text(failed, name);

                if (failed && !event_is_clock(failed) &&
                    comparison_find(rival->comparison, QUANTITY_EVENT, name, NULL))
                        return name;
        }
        return NULL;
}

static int profile(struct contest *contest, struct error *err)
{
        uint64_t end_ns = monotonic_ns() + contest->n_contenders * PROFILE_TIME_NS, n_rounds = 0;
        uint64_t max_rounds = contest->options->n_rounds ?: MAX_ROUNDS;
        const char *event = event_to_profile(contest);

        int r = begin_stage(contest, "-profile", err);
        CONTENDERS_FOREACH(contender, contest, 0) {
                struct rpc_config *config = contender->measurement.config;

                if (r < 0)
                        return r;
                field_remove(config, events);
                field_remove(config, metrics);
                if (event)
                        field_append(config, events, (void *)json_new_text(event));
                r = sampling_apply(&contest->options->sampling, config, err);
        }

        while (r == 0 && (n_rounds < MIN_PROFILE_ROUNDS ||
                          (n_rounds < max_rounds && monotonic_ns() < end_ns))) {
                progress_show(&contest->progress, "profiling pair %" PRIu64, ++n_rounds);
                r = measure_round(contest, true, err);
        }
        CONTENDERS_FOREACH(rival, contest, 1) {
                quantities_write_symbols(rival->quantities, rival->comparison);
                gates_judge(rival->comparison, &contest->options->gates);
        }
        return r;
}

static struct contest_result *result_new(struct contest *contest, int r)
{
        struct contest_result *result = object_new();

        CONTENDERS_FOREACH(rival, contest, 1) {
                warnings_add(rival->comparison);
                steadiest_find(rival->comparison);
                field_append(result, comparisons, json_ref(rival->comparison));
        }
        field_set_number(result, pairs, contest->n_rounds);
        field_set_text(result, ending,
                       r == 0        ? contest->ending
                       : r == -EINTR ? "interrupted"
                                     : "error");
        return result;
}

int contest_run(struct cli *cli, const struct contest_options *options, char **texts,
                struct contest_result **ret, struct error *err)
{
        CLEANUP(contest_clear)
        struct contest contest = {
                cli, options, { cli, &options->launch }, .began_ns = monotonic_ns()
        };
        CLEANUP_JSON struct rpc_config *trial = object_new();

        /* What is wrong with the options is told before anything has run. */
        int r = sampling_apply(&options->sampling, trial, err);
        for (char **text = texts; r == 0 && *text; text++)
                r = add_contender(&contest, *text, err);
        if (r == 0)
                r = launcher_open(&contest.launcher, err);
        if (r == 0)
                r = warm_up(&contest, err);
        if (r == 0)
                r = count(&contest, err);
        if (r == 0 && contest_profiles(options))
                r = profile(&contest, err);
        if (contest.n_rounds > 0)
                *ret = result_new(&contest, r);
        return r;
}
