/* A program of its own, so that only it loads ncurses. */
#include <poll.h>

#include "client/pmuctl/base/command.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/top/screen.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define DEFAULT_INTERVAL_NS NS_PER_S
#define MIN_INTERVAL_NS (50 * NS_PER_MS)

struct top_options {
        struct config_options config;
        uint64_t n_frames;
};

#define AT(member) offsetof(struct top_options, member)

static const struct option_spec top_specs[] = {
        { 'e', "event", "EVENTS", option_list, AT(config.events), "events, in perf's syntax" },
        { 'M', "metrics", "NAMES", option_list, AT(config.metrics),
          "metrics or bundles, with their events" },
        { 'a', "all-cpus", NULL, option_flag, AT(config.all_cpus), "watch all CPUs (the default)" },
        { 'C', "cpu", "CPUS", option_text, AT(config.cpus), "watch these CPUs, such as 0-3,8" },
        { 'p', "pid", "PIDS", option_pids, AT(config.pids), "watch these processes" },
        { 't', "tid", "TID", option_tid, AT(config.tid), "watch this thread" },
        { 0, "tree", NULL, option_flag, AT(config.tree),
          "with -p, also the descendants they have" },
        { 'G', "cgroup", "CGROUP", option_text, AT(config.cgroup),
          "watch a cgroup or a systemd unit" },
        PER_CGROUP_OPTIONS(AT(config)),
        { 'I', "interval", "MS", option_interval, AT(config.interval_ns),
          "update this often (1000)" },
        { 'n', "count", "N", option_positive, AT(n_frames), "end after N updates" },
        { 0 },
};

struct top {
        struct feed feed;
        struct history history;
        struct hotspots hotspots;
        uint64_t n_frames_left;
};

/* A line of --json. */
struct top_frame {
        struct {
                struct json_text *state;
                struct rpc_interval *interval;
                struct rpc_status *holders;
        } keys;
};

static void print_frame(const struct feed *feed, struct rpc_interval *interval)
{
        static const char *const states[] = {
                [FEED_DOWN] = "reconnecting",
                [FEED_PAUSED] = "paused",
                [FEED_RUNNING] = "running",
                [FEED_SILENT] = "no_answer",
        };
        CLEANUP_JSON struct top_frame *frame = object_new();

        field_set_text(frame, state, states[feed->state]);
        field_set(frame, interval, json_ref(interval));
        field_set(frame, holders, json_ref(feed->status));
        cli_print_json(feed->cli, frame);
}

static void on_interval(const struct feed *feed, struct rpc_interval *interval, void *context)
{
        struct top *top = context;

        if (top->n_frames_left == 0)
                return;

        top->n_frames_left--;
        if (feed->cli->json)
                print_frame(feed, interval);
        else
                history_add(&top->history, interval);
}

/* A resize ends the wait too. False once the terminal has hung up. */
static bool await_news(const struct top *top, bool with_keyboard, uint64_t deadline_ns)
{
        struct signals *signals = top->feed.cli->signals;
        struct pollfd watched[] = {
                { with_keyboard ? STDIN_FILENO : -1, POLLIN },
                { feed_fd(&top->feed), POLLIN },
                { signals->fd, POLLIN },
        };
        uint64_t left_ns = deadline_ns - MIN(deadline_ns, monotonic_ns());

        poll(watched, ARRAY_SIZE(watched), (int)ms_from_ns(left_ns));
        signals_wait(signals, -1, 0);
        return !(watched[0].revents & ~POLLIN);
}

static int follow(struct top *top, struct error *err)
{
        CLEANUP(screen_free) struct screen *screen = NULL;
        struct cli *cli = top->feed.cli;

        int r = cli->json ? 0 : screen_new(&screen, err);
        while (r == 0 && !cli->signals->interruption) {
                uint64_t deadline_ns = feed_advance(&top->feed);

                if (top->feed.has_lost_target ||
                    (screen && !screen_take_keys(screen, &top->history)))
                        break;
                if (screen) {
                        uint64_t due_ns = hotspots_advance(&top->hotspots, &top->feed);

                        deadline_ns = MIN(deadline_ns, due_ns);
                        screen_paint(screen, &top->feed, &top->history, &top->hotspots);
                }
                r = output_flush(&cli->output, err);
                if (r < 0 || top->n_frames_left == 0 || !await_news(top, screen, deadline_ns))
                        break;
        }
        return r;
}

static int check(const struct cli *cli, const struct config_options *options, struct error *err)
{
        if (options->interval_ns < MIN_INTERVAL_NS)
                return error_set(err, ERROR_USAGE, "-I must be at least %d ms",
                                 (int)ms_from_ns(MIN_INTERVAL_NS));
        if (!cli->json && (cli->output_path || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))) {
                error_hint(err,
                           "For a file or a pipe add --json, or use 'pmuctl stat -a -A -I 1000'.");
                return error_set(err, ERROR_USAGE, "top draws only on a terminal");
        }
        return 0;
}

static int top_run(struct cli *cli, const void *values, char **arguments, struct error *err)
{
        struct top_options options = *(const struct top_options *)values;
        CLEANUP(free) struct top *top = allocated(calloc(1, sizeof(*top)));
        CLEANUP_JSON struct rpc_config *config = NULL;

        options.config.interval_ns = options.config.interval_ns ?: DEFAULT_INTERVAL_NS;
        int r = check(cli, &options.config, err);
        if (r == 0)
                r = config_from_options(&options.config, arguments, &config, err);
        if (r == 0)
                r = cli_prepare_to_run(cli, err);
        if (r < 0)
                return r;

        cli->patience_ns = PATIENCE_NS;
        top->feed = (struct feed){ cli, config, on_interval, top };
        top->n_frames_left = options.n_frames ?: UINT64_MAX;
        top->history.with_busy =
                config_has_cpus(config) && !options.config.cgroup && !options.config.per_cgroup;
        /* A CPU's clock always reads one CPU, so it shows only to one who asks for it. */
        top->history.with_clocks = !top->history.with_busy || options.config.events.n_items > 0;
        busy_meter_read(&top->history.busy);

        r = feed_open(&top->feed, err);
        if (r == 0)
                r = follow(top, err);
        feed_close(&top->feed);
        hotspots_clear(&top->hotspots);
        history_clear(&top->history);
        return r;
}

static const struct command top_command = {
        .name = "top",
        .description =
                "Shows live rates and metrics with their history, the busiest processes and\n"
                "functions, and who holds the counters. It pauses whenever another session needs\n"
                "them, and leaves nothing stored. The arrows choose a rate or metric, s sorts the\n"
                "CPUs by it, g switches between a table and a grid, f gives the functions the\n"
                "whole screen, PgUp and PgDn scroll, and q quits. With --json it prints the rates\n"
                "of each update as a line instead.\n",
        .examples = "  pmuctl top\n"
                    "  pmuctl top -M ipc,cache -C 0-7 -I 500\n"
                    "  pmuctl top -p 1234\n"
                    "  pmuctl top -G nginx.service\n"
                    "  pmuctl top -G 'system.slice/*'\n",
        .options_size = sizeof(struct top_options),
        .groups = { { top_specs } },
        .run = top_run,
};

int main(int argc, char **argv)
{
        return command_main(&top_command, argv);
}
