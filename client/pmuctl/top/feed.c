#include "client/pmuctl/top/feed.h"

#include "client/pmuctl/text/format.h"
#include "proto/timestamp.h"

#define CALL_PATIENCE_NS (5 * NS_PER_S)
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
        return field_number(feed->config, "interval_ms") * NS_PER_MS;
}

int feed_fd(const struct feed *feed)
{
        return feed->cli->connection ? pmud_connection_fd(feed->cli->connection) : -1;
}

static int call(struct feed *feed, const char *method, struct json_object *params,
                struct json_object **ret, struct error *err)
{
        return cli_call_until(feed->cli, method, params, monotonic_ns() + CALL_PATIENCE_NS, ret,
                              err);
}

static int call_on(struct feed *feed, const char *method, uint64_t session, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();

        field_set_number(params, "session", session);
        return call(feed, method, params, NULL, err);
}

static void label_as_top(struct json_object *object)
{
        field_set_text(field_object(object, "labels"), "pmuctl", "top");
}

/* What a top left behind when it was killed, or lost its daemon. Another may get there first. */
static int delete_leftovers(struct feed *feed, const char *state, int64_t age_us, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();
        CLEANUP_JSON struct json_object *found = NULL;
        char until[TIMESTAMP_BYTES];
        struct error ignored;

        label_as_top(params);
        field_set_number(params, "uid", geteuid());
        field_set_text(params, "state", state);
        field_set_text(params, "until", timestamp_format(until, wall_clock_us() - age_us));

        int r = call(feed, "session.list", params, &found, err);
        FIELD_FOREACH(session, found, "sessions")
                call_on(feed, "session.delete", field_number(session, "session"), &ignored);
        return r;
}

static int stage(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();
        CLEANUP_JSON struct json_object *staged = NULL;

        field_set(params, "config", json_object_get(feed->config));
        int r = call(feed, "session.stage", params, &staged, err);
        if (r < 0)
                return r;

        feed->session = field_number(staged, "session");
        feed->state = field_flag(field(staged, "plan"), "can_start") ? FEED_RUNNING : FEED_PAUSED;
        return 0;
}

static void expect_interval(struct feed *feed)
{
        feed->blank_due_ns = monotonic_ns() + feed_interval_ns(feed) +
                             (feed->state == FEED_RUNNING ? SILENCE_PATIENCE_NS : 0);
}

static int begin(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();

        int r = delete_leftovers(feed, "stopped", 0, err);
        if (r == 0)
                r = delete_leftovers(feed, "staged", ABANDONED_AFTER_US, err);
        if (r == 0)
                r = stage(feed, err);
        if (r == 0)
                r = call_on(feed, "session.subscribe", feed->session, err);
        if (r < 0)
                return r;

        expect_interval(feed);
        field_set_number(params, "session", feed->session);
        field_set_number(params, "wait_ms", QUEUE_PATIENCE_MS);
        return cli_send(feed->cli, "session.start", params, &feed->start_id, err);
}

int feed_open(struct feed *feed, struct error *err)
{
        field_set_text(feed->config, "claim", "background");
        field_set_flag(feed->config, "attached", true);
        field_set_text(feed->config, "name", "pmuctl top");
        label_as_top(feed->config);
        return begin(feed, err);
}

void feed_close(struct feed *feed)
{
        struct error ignored;

        if (feed->session && feed->cli->connection && feed->state != FEED_SILENT &&
            call_on(feed, "session.stop", feed->session, &ignored) != -ETIMEDOUT)
                call_on(feed, "session.delete", feed->session, &ignored);

        json_object_put(steal(feed->status));
        feed->state = FEED_DOWN;
        feed->session = feed->start_id = feed->status_id = 0;
        feed->status_due_ns = feed->outsiders_due_ns = 0;
}

static int take_notification(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct json_object *notification = NULL;

        int r = cli_take_notification(feed->cli, &notification, err);
        if (r < 0)
                return r;

        struct json_object *params = field(notification, "params");
        if (field_is(notification, "method", "session.interval") && feed->state != FEED_PAUSED) {
                feed->state = FEED_RUNNING;
                feed->on_interval(feed, params, feed->context);
                expect_interval(feed);
        } else if (field_is(notification, "method", "session.state")) {
                if (field_is(params, "state", "stopped"))
                        return error_set(err, ERROR_BAD_STATE, "the run has ended (%s)",
                                         format_word(field_text(params, "ending")).text);
                feed->state = field_is(params, "state", "running") ? FEED_RUNNING : FEED_PAUSED;
                feed->status_due_ns = 0;
                expect_interval(feed);
        }
        return 0;
}

/* Takes the status. Outsiders stay as they were until the next scan. */
static void keep_status(struct feed *feed, struct json_object *status)
{
        static const char *const lists[] = { "running", "queue" };
        struct json_object *kept = object_new();

        for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
                field_array(kept, lists[i]);
                FIELD_FOREACH(holder, status, lists[i])
                        if (field_number(holder, "session") != feed->session)
                                field_append(kept, lists[i], json_object_get(holder));
        }
        field_set(kept, "outsiders",
                  json_object_get(field(status, "outsiders") ?: field(feed->status, "outsiders")));

        json_object_put(status);
        json_object_put(feed->status);
        feed->status = kept;
}

/* Sets the id to 0 once the reply has come. */
static int take_reply(struct feed *feed, uint64_t *id, struct json_object **ret, struct error *err)
{
        int r = *id ? cli_take_reply(feed->cli, *id, ret, err) : -EAGAIN;

        if (r != -EAGAIN)
                *id = 0;
        return r == -EAGAIN ? 0 : r;
}

static int ask_status(struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct json_object *params = object_new();
        uint64_t now_ns = monotonic_ns();
        bool scan = now_ns >= feed->outsiders_due_ns;

        feed->status_due_ns = now_ns + STATUS_EVERY_NS;
        if (feed->status_id)
                return 0;

        if (scan)
                feed->outsiders_due_ns = now_ns + OUTSIDERS_EVERY_NS;
        field_set_flag(params, "outsiders", scan);
        return cli_send(feed->cli, "pmu.status", params, &feed->status_id, err);
}

/* At most one notification, so that a flood of them leaves time for the keyboard. */
static int exchange(struct feed *feed, struct error *err)
{
        struct json_object *status = NULL;

        int r = take_notification(feed, err);
        if (r == 0 || r == -EAGAIN)
                r = take_reply(feed, &feed->start_id, NULL, err);
        if (r == 0)
                r = take_reply(feed, &feed->status_id, &status, err);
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
                r = begin(feed, &feed->problem);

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
