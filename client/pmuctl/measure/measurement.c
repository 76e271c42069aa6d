#include "client/pmuctl/measure/measurement.h"

#include "client/pmuctl/base/command.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/measure/sampling.h"

/* After Ctrl-C, how long the command's own way out is still counted. */
#define EXIT_PATIENCE_NS NS_PER_S

/* A run that is under way. */
struct run {
        struct measurement *measurement;
        struct rpc_params *params;
        /* Its session.wait, and what that has answered. */
        uint64_t wait_id;
        struct rpc_result *ended;
};

static void run_clear_cleanup(struct run *run)
{
        json_unref(run->params);
        json_unref(run->ended);
}

bool measurement_is_interrupted(const struct measurement *measurement)
{
        return measurement->cli->signals && measurement->cli->signals->interruption;
}

static int stage(struct measurement *measurement, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = run_params(measurement->session, 0);
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;
        struct rpc_target *target = field(measurement->config, target);
        bool first = measurement->session == 0;

        if (first)
                measurement->command_is_target = measurement->command[0] &&
                                                 field_flag(target, on_exec) &&
                                                 !field(target, pid) && !field(target, pids);
        if (measurement->command_is_target)
                field_set_number(target, pid, (uint64_t)measurement->child.pid);
        else if (!first && !measurement->takes_turns)
                return 0;
        if (measurement->takes_turns)
                field_set_number(measurement->config, turn, measurement->n_runs + 1);

        field_set_flag(measurement->config, attached, true);
        field_set(params, config, json_ref(measurement->config));
        int r = cli_call(measurement->cli, RPC(session.stage, params, &staged), err);
        if (r < 0)
                return r;

        measurement->session = field_number(staged, session);
        if (measurement->ret_plan && first)
                *measurement->ret_plan = json_ref(field(staged, plan));
        if (first && !measurement->omits_notes)
                note_left_out(field(staged, plan));
        if (first && !measurement->omits_notes && !measurement->cli->json)
                note_unwinding(measurement->config, field(staged, plan));
        if (measurement->check_plan)
                r = measurement->check_plan(field(staged, plan), err);
        if (r < 0 || !first || !measurement->on_interval)
                return r;

        CLEANUP_JSON struct rpc_params *session = run_params(measurement->session, 0);
        field_set_text(session, per, measurement->per);
        return cli_call(measurement->cli, RPC(session.subscribe, session, NULL), err);
}

/* A session that never measured anything would only litter the history. */
static void discard(struct measurement *measurement)
{
        struct cli *cli = measurement->cli;

        if (measurement->n_runs > 0 || measurement->session == 0 || cli->disconnected)
                return;

        struct rpc_error_data *error_data = steal(cli->error_data);
        struct error ignored;

        run_call(cli, measurement->session, 0, RPC(session.stop, NULL, NULL), &ignored);
        run_call(cli, measurement->session, 0, RPC(session.delete, NULL, NULL), &ignored);
        json_unref(cli->error_data);
        cli->error_data = error_data;
}

/* As in perf, a command that was ended for its timeout has not failed. */
static void reap_command(struct measurement *measurement)
{
        int status = child_reap(&measurement->child);

        if (measurement->cli->exit_status == 0 &&
            !(measurement->timed_out && status == EXIT_SIGNALED + SIGTERM))
                measurement->cli->exit_status = status;
        measurement->timed_out = false;
}

static int run_begin(struct run *run, struct error *err)
{
        struct measurement *measurement = run->measurement;
        struct cli *cli = measurement->cli;

        int r = cli_prepare_to_run(cli, err);
        if (r == 0 && measurement->command[0])
                r = child_fork(&measurement->child, cli, measurement->command, measurement->streams,
                               err);
        if (r == 0)
                r = stage(measurement, err);
        if (r < 0)
                return r;

        run->params = run_params(measurement->session, 0);
        r = session_start(cli, run->params, measurement->wait_ns, NULL, err);
        if (r < 0)
                return r;

        field_set_number(run->params, run, measurement->n_runs + 1);
        field_set_text(run->params, per, measurement->per);
        r = cli_send(cli, RPC(session.wait, run->params, NULL), &run->wait_id, err);
        if (r < 0 || !measurement->command[0])
                return r;

        r = child_release(&measurement->child, measurement->session, err);
        measurement->exec_failed = r < 0;
        if (r < 0)
                cli->exit_status = child_reap(&measurement->child);
        return r;
}

/* -EAGAIN if none has come. */
static int take_notification(struct measurement *measurement, struct error *err)
{
        CLEANUP_JSON struct rpc_interval_notification *interval = NULL;
        CLEANUP_JSON struct rpc_state_notification *state = NULL;

        int r = cli_take_notification(measurement->cli, &interval, &state, err);
        uint64_t n_dropped = field_number(interval, dropped) + field_number(state, dropped);

        if (n_dropped > 0)
                cli_warn(measurement->cli,
                         "%" PRIu64
                         " intervals came too fast to be shown; the session has them all",
                         n_dropped);
        if (r < 0 || !interval)
                return r;
        return measurement->on_interval(json_base(interval), measurement->context, err);
}

static int run_take_news(struct run *run, struct error *err)
{
        struct measurement *measurement = run->measurement;
        int r = run->ended ? 0
                           : cli_take_reply(measurement->cli, RPC(session.wait, NULL, &run->ended),
                                            run->wait_id, err);

        if ((r == 0 || r == -EAGAIN) && measurement->on_interval)
                r = take_notification(measurement, err);
        return r == -EAGAIN ? 0 : r;
}

/* When an interruption ends the run. */
static uint64_t stop_deadline_ns(const struct measurement *measurement)
{
        if (measurement->outlasts_interruption)
                return NO_DEADLINE;
        return signals_deadline(measurement->cli->signals,
                                measurement->child.pid ? EXIT_PATIENCE_NS : 0);
}

/* Until the run has ended by itself, or it is time to stop it. */
static int run_follow(struct run *run, struct error *err)
{
        const struct child *child = &run->measurement->child;
        struct cli *cli = run->measurement->cli;
        int r = 0;

        while (r == 0 && !run->ended && !(child->pid && child_has_exited(child))) {
                uint64_t deadline_ns = stop_deadline_ns(run->measurement);

                if (monotonic_ns() >= deadline_ns)
                        break;
                signals_wait(cli->signals, pmud_connection_fd(cli->connection),
                             pmud_connection_has_pending(cli->connection) ? 0 : deadline_ns);
                r = run_take_news(run, err);
        }

        pmud_discard_reply(cli->connection, run->wait_id);
        return r;
}

static int run_finish(struct run *run, struct rpc_result **ret, struct error *err)
{
        struct measurement *measurement = run->measurement;
        int r = session_stop(measurement->cli, run->params, ret, err);

        /* A daemon that shuts down answers those who wait, and then hangs up. */
        if (!*ret)
                *ret = steal(run->ended);
        if (r < 0)
                return r;

        while (r == 0 && measurement->on_interval &&
               pmud_connection_has_pending(measurement->cli->connection))
                r = take_notification(measurement, err);
        return r;
}

static int check_ending(const struct measurement *measurement, const struct rpc_result *result,
                        int r, struct error *err)
{
        if (field_is(result, ending, "shutdown")) {
                err->hint[0] = '\0';
                return error_set(err, ERROR_INTERNAL, "pmud shut down before the run was over");
        }
        if (r == 0 && field_is(result, ending, "limit")) {
                error_hint(err, "%s", field_text(result, reason) ?: "pmud's log says more.");
                return error_set(err, ERROR_LIMIT, "the run was cut short by a limit");
        }
        if (r == 0 && field_is(result, ending, "storage")) {
                error_hint(err, "pmud's log says more.");
                return error_set(err, ERROR_LIMIT, "the run was cut short for want of storage");
        }
        if (r < 0 && !result && measurement->cli->disconnected)
                error_hint(err,
                           "Once pmud is back, 'pmuctl show %" PRIu64 "' has what was counted.",
                           measurement->session);
        return r;
}

/* The report waits for the command, so that the two do not write at once. */
static void await_command(struct measurement *measurement)
{
        struct child *child = &measurement->child;
        struct signals *signals = measurement->cli->signals;

        while (child->pid && monotonic_ns() < stop_deadline_ns(measurement) &&
               !child_has_exited(child))
                signals_wait(signals, -1, stop_deadline_ns(measurement));
}

int measurement_run(struct measurement *measurement, struct rpc_result **ret, struct error *err)
{
        CLEANUP(run_clear) struct run run = { .measurement = measurement };
        struct error later = { 0 };

        *ret = NULL;
        reap_command(measurement);

        int r = run_begin(&run, err);
        if (r < 0) {
                discard(measurement);
                return r;
        }
        measurement->n_runs++;

        r = run_follow(&run, err);
        int finished = run_finish(&run, ret, r < 0 ? &later : err);

        measurement->timed_out = measurement->ends_command && measurement->child.pid &&
                                 field_is(*ret, ending, "duration");
        if (measurement->timed_out)
                kill(measurement->child.pid, SIGTERM);
        await_command(measurement);
        return check_ending(measurement, *ret, r < 0 ? r : finished, err);
}

void measurement_end(struct measurement *measurement, int r)
{
        struct cli *cli = measurement->cli;
        struct error reported_at_close;

        if (!measurement->command[0])
                return;

        output_flush(&cli->output, &reported_at_close);
        reap_command(measurement);
        if (r == -EINTR)
                cli->exit_status = EXIT_SIGNALED + cli->signals->interruption;
        else if (r < 0 && !measurement->exec_failed)
                cli->exit_status = EXIT_PMUCTL_FAILED;
}
