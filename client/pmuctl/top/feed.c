#include "client/pmuctl/top/feed.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/text/format.h"
#include "proto/timestamp.h"

#define SILENCE_PATIENCE_NS (2 * NS_PER_S)
#define RETRY_NS (NS_PER_S / 2)
#define STATUS_EVERY_NS NS_PER_S
/* The daemon has to look through every process for these. */
#define OUTSIDERS_EVERY_NS (10 * NS_PER_S)
/* A session that has been staged for less than this may be about to start. */
#define ABANDONED_AFTER_US (60 * INT64_C(1000000))
#define QUEUE_PATIENCE_MS (24 * UINT64_C(3600000))

uint64_t feed_interval_ns(const struct feed *feed)
{
        return field_number(feed->config, interval_ms) * NS_PER_MS;
}

int feed_fd(const struct feed *feed)
{
        return feed->cli->connection ? pmud_connection_fd(feed->cli->connection) : -1;
}

static void label_as_top(struct json_object *labels, bool as_this_one)
{
        map_set(labels, "pmuctl", json_new_text("top"));
        if (as_this_one)
                map_set(labels, "pid", json_new_text(figure("%d", getpid()).text));
}

/* What a top left behind when it was killed, or lost its daemon. Another may get there first. */
static int delete_leftovers(struct feed *feed, const char *state, int64_t age_us, bool only_own,
                            struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_session_list *found = NULL;
        char until[TIMESTAMP_BYTES];
        struct error ignored;

        label_as_top(field_object(params, labels), only_own);
        field_set_number(params, uid, geteuid());
        field_set_text(params, state, state);
        field_set_text(params, until, timestamp_format(until, wall_clock_us() - age_us));

        int r = cli_call(feed->cli, RPC(session.list, params, &found), err);
        FIELD_FOREACH(session, found, sessions)
                run_call(feed->cli, field_number(session, session), 0,
                         RPC(session.delete, NULL, NULL), &ignored);
        return r;
}

static int stage(struct feed *feed, struct rpc_config *config, struct rpc_session_stage **ret,
                 struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();

        field_set_text(config, claim, "background");
        field_set_flag(config, attached, true);
        field_set_text(config, name, "pmuctl top");
        label_as_top(field_object(config, labels), true);
        field_set(params, config, json_ref(config));
        return cli_call(feed->cli, RPC(session.stage, params, ret), err);
}

static int send_start(struct feed *feed, uint64_t session, uint64_t *ret_id, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = run_params(session, 0);

        field_set_number(params, wait_ms, QUEUE_PATIENCE_MS);
        return cli_send(feed->cli, RPC(session.start, params, NULL), ret_id, err);
}

static void end_session(struct feed *feed, uint64_t *session)
{
        struct error ignored;

        if (*session && feed->cli->connection && feed->state != FEED_SILENT) {
                if (run_call(feed->cli, *session, 0, RPC(session.stop, NULL, NULL), &ignored) ==
                    -ETIMEDOUT)
                        feed->state = FEED_SILENT;
                else
                        run_call(feed->cli, *session, 0, RPC(session.delete, NULL, NULL), &ignored);
        }
        *session = 0;
}

void feed_end_sampler(struct feed *feed)
{
        end_session(feed, &feed->sampler);
}

int feed_start_sampler(struct feed *feed, struct rpc_config *config, uint64_t *ret_id,
                       struct error *err)
{
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;

        feed_end_sampler(feed);
        int r = stage(feed, config, &staged, err);
        feed->sampler = field_number(staged, session);
        return r ?: send_start(feed, feed->sampler, ret_id, err);
}

static void expect_interval(struct feed *feed)
{
        feed->blank_due_ns = monotonic_ns() + feed_interval_ns(feed) +
                             (feed->state == FEED_RUNNING ? SILENCE_PATIENCE_NS : 0);
}

int feed_open(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;

        int r = delete_leftovers(feed, "stopped", 0, false, err);
        if (r == 0)
                r = delete_leftovers(feed, "staged", 0, true, err);
        if (r == 0)
                r = delete_leftovers(feed, "staged", ABANDONED_AFTER_US, false, err);
        if (r == 0)
                r = stage(feed, feed->config, &staged, err);
        if (r < 0)
                return r;

        feed->session = field_number(staged, session);
        feed->state = field_flag(field(staged, plan), can_start) ? FEED_RUNNING : FEED_PAUSED;
        expect_interval(feed);
        return run_call(feed->cli, feed->session, 0, RPC(session.subscribe, NULL, NULL), err)
                       ?: send_start(feed, feed->session, &feed->start_id, err);
}

void feed_close(struct feed *feed)
{
        end_session(feed, &feed->session);
        feed_end_sampler(feed);

        json_unref(steal(feed->status));
        feed->state = FEED_DOWN;
        feed->start_id = feed->status_id = 0;
        feed->status_due_ns = feed->outsiders_due_ns = 0;
}

static int take_notification(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct rpc_interval_notification *interval = NULL;
        CLEANUP_JSON struct rpc_state_notification *result = NULL;

        int r = cli_take_notification(feed->cli, &interval, &result, err);
        if (r < 0)
                return r;

        if (interval && feed->state != FEED_PAUSED) {
                feed->state = FEED_RUNNING;
                feed->on_interval(feed, json_base(interval), feed->context);
                expect_interval(feed);
        } else if (result) {
                feed->has_lost_target = field_is(result, ending, "target_exited");
                if (field_is(result, state, "stopped"))
                        return error_set(err, ERROR_BAD_STATE, "the run has ended (%s)",
                                         format_word(field_text(result, ending)).text);
                feed->state = field_is(result, state, "running") ? FEED_RUNNING : FEED_PAUSED;
                feed->status_due_ns = 0;
                expect_interval(feed);
        }
        return 0;
}

static void *other_holders(const struct feed *feed, JSON_ARRAY(struct rpc_holder) holders)
{
        JSON_ARRAY(struct rpc_holder) others = array_new();

        JSON_FOREACH(holder, holders)
                if (field_number(holder, session) != feed->session &&
                    field_number(holder, session) != feed->sampler)
                        json_append(others, json_ref(holder));
        return others;
}

/* Takes the status. Outsiders stay as they were until the next scan. */
static void keep_status(struct feed *feed, struct rpc_status *status)
{
        struct rpc_status *kept = object_new();

        field_set(kept, running, other_holders(feed, field(status, running)));
        field_set(kept, queue, other_holders(feed, field(status, queue)));
        field_set(kept, outsiders,
                  json_ref(field(status, outsiders) ?: field(feed->status, outsiders)));

        json_unref(status);
        json_unref(feed->status);
        feed->status = kept;
}

int feed_take_reply(struct feed *feed, struct rpc_call rpc, uint64_t *id, struct error *err)
{
        int r = *id ? cli_take_reply(feed->cli, rpc, *id, err) : -EAGAIN;

        if (r != -EAGAIN)
                *id = 0;
        return r == -EAGAIN ? 0 : r;
}

static int ask_status(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        uint64_t now_ns = monotonic_ns();
        bool scan = now_ns >= feed->outsiders_due_ns;

        feed->status_due_ns = now_ns + STATUS_EVERY_NS;
        if (feed->status_id)
                return 0;

        if (scan)
                feed->outsiders_due_ns = now_ns + OUTSIDERS_EVERY_NS;
        field_set_flag(params, outsiders, scan);
        return cli_send(feed->cli, RPC(pmu.status, params, NULL), &feed->status_id, err);
}

/* At most one notification, so that a flood of them leaves time for the keyboard. */
static int exchange(struct feed *feed, struct error *err)
{
        struct rpc_status *status = NULL;

        int r = take_notification(feed, err);
        if (r == 0 || r == -EAGAIN)
                r = feed_take_reply(feed, RPC(session.start, NULL, NULL), &feed->start_id, err);
        if (r == 0)
                r = feed_take_reply(feed, RPC(pmu.status, NULL, &status), &feed->status_id, err);
        if (status)
                keep_status(feed, status);
        if (r == 0 && monotonic_ns() >= feed->status_due_ns)
                r = ask_status(feed, err);
        return r;
}

uint64_t feed_advance(struct feed *feed)
{
        int r = 0;

        if (feed->state != FEED_DOWN)
                r = exchange(feed, &feed->problem);
        else if (monotonic_ns() >= feed->retry_ns)
                r = feed_open(feed, &feed->problem);

        if (r < 0) {
                feed_close(feed);
                cli_disconnect(feed->cli);
                feed->retry_ns = monotonic_ns() + RETRY_NS;
                feed->blank_due_ns =
                        MIN(feed->blank_due_ns, monotonic_ns() + feed_interval_ns(feed));
        }

        if (monotonic_ns() >= feed->blank_due_ns) {
                if (feed->state == FEED_RUNNING)
                        feed->state = FEED_SILENT;
                feed->on_interval(feed, NULL, feed->context);
                expect_interval(feed);
        }

        if (feed->state == FEED_DOWN)
                return MIN(feed->blank_due_ns, feed->retry_ns);
        if (pmud_connection_has_pending(feed->cli->connection))
                return 0;
        return MIN(feed->blank_due_ns, feed->status_due_ns);
}
