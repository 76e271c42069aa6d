#include "client/pmuctl/top/hotspots.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/measure/config.h"

/* Samples take this long to be stored and named. */
#define LAG_NS NS_PER_S
#define MIN_SPAN_NS (2 * NS_PER_S)
#define MIN_UPDATE_NS (NS_PER_S / 2)
#define RETRY_NS (10 * NS_PER_S)
/* A new session keeps the stored samples few. */
#define RENEWAL_NS (600 * NS_PER_S)

enum {
        /* No common timer divides it. */
        SAMPLE_HZ = 199,
        MAX_ROWS = 200,
};

void hotspots_clear(struct hotspots *hotspots)
{
        for (size_t i = 0; i < N_HOTSPOT_LISTS; i++)
                json_unref(hotspots->lists[i].profile);
        *hotspots = (struct hotspots){ 0 };
}

static int begin(struct hotspots *hotspots, struct feed *feed, struct error *err)
{
        CLEANUP_JSON struct rpc_config *config = object_new();
        struct rpc_event_request *clock = object_new();
        struct rpc_target *target = field_object(config, target);
        const struct rpc_target *watched = field(feed->config, target);

        field_copy(target, watched, cpus);
        field_copy(target, watched, cgroup);
        field_copy(target, watched, pid);
        field_copy(target, watched, pids);
        field_copy(target, watched, tid);
        field_copy(target, watched, tree);
        field_copy(target, watched, children);

        field_set_text(clock, event, config_has_cpus(feed->config) ? "cpu-clock:I" : "cpu-clock");
        field_set_number(clock, frequency, SAMPLE_HZ);
        field_set_flag(clock, pc, true);
        field_append(config, events, clock);
        hotspots->started_ns = 0;
        return feed_start_sampler(feed, config, &hotspots->start_id, err);
}

static int ask(struct hotspots *hotspots, struct feed *feed, uint64_t to_ns, struct error *err)
{
        static const char *const keys[N_HOTSPOT_LISTS] = { "process", "command,symbol" };
        CLEANUP_JSON struct rpc_params *params = run_params(feed->sampler, 0);
        uint64_t span_ns = MIN(MAX(feed_interval_ns(feed), MIN_SPAN_NS), to_ns);
        int r = 0;

        field_set_number(params, from_ns, to_ns - span_ns);
        field_set_number(params, to_ns, to_ns);
        field_set_number(params, limit, MAX_ROWS);
        for (size_t i = 0; i < N_HOTSPOT_LISTS && r == 0; i++) {
                field_set_text(params, by, keys[i]);
                hotspots->lists[i].asked_span_ns = span_ns;
                r = cli_send(feed->cli, RPC(session.profile, params, NULL),
                             &hotspots->lists[i].request_id, err);
        }
        return r;
}

static int take_replies(struct hotspots *hotspots, struct feed *feed, struct error *err)
{
        int r = feed_take_reply(feed, RPC(session.start, NULL, NULL), &hotspots->start_id, err);

        if (r == 0 && feed->sampler && !hotspots->start_id && hotspots->started_ns == 0) {
                hotspots->started_ns = monotonic_ns();
                hotspots->due_ns = hotspots->started_ns + LAG_NS + MIN_UPDATE_NS;
        }
        for (size_t i = 0; i < N_HOTSPOT_LISTS && r == 0; i++) {
                struct rpc_session_profile *profile = NULL;

                r = feed_take_reply(feed, RPC(session.profile, NULL, &profile),
                                    &hotspots->lists[i].request_id, err);
                if (!profile)
                        continue;
                json_unref(hotspots->lists[i].profile);
                hotspots->lists[i].profile = profile;
                hotspots->lists[i].span_ns = hotspots->lists[i].asked_span_ns;
                hotspots->problem = (struct error){ 0 };
        }
        return r;
}

static bool is_waiting(const struct hotspots *hotspots)
{
        return hotspots->start_id || hotspots->lists[HOT_PROCESSES].request_id ||
               hotspots->lists[HOT_FUNCTIONS].request_id;
}

static int exchange(struct hotspots *hotspots, struct feed *feed, struct error *err)
{
        uint64_t now_ns = monotonic_ns();

        int r = take_replies(hotspots, feed, err);
        if (r < 0 || is_waiting(hotspots) || now_ns < hotspots->due_ns)
                return r;
        if (!feed->sampler || now_ns > hotspots->started_ns + RENEWAL_NS)
                return begin(hotspots, feed, err);

        hotspots->due_ns = now_ns + MAX(feed_interval_ns(feed), MIN_UPDATE_NS);
        return ask(hotspots, feed, now_ns - hotspots->started_ns - LAG_NS, err);
}

uint64_t hotspots_advance(struct hotspots *hotspots, struct feed *feed)
{
        struct error err = { 0 };

        if (hotspots->feed_session != feed->session)
                hotspots_clear(hotspots);
        hotspots->feed_session = feed->session;
        if (feed->state == FEED_DOWN)
                return UINT64_MAX;

        if (exchange(hotspots, feed, &err) < 0) {
                hotspots_clear(hotspots);
                feed_end_sampler(feed);
                *hotspots = (struct hotspots){ .problem = err,
                                               .feed_session = feed->session,
                                               .due_ns = monotonic_ns() + RETRY_NS };
        }
        if (pmud_connection_has_pending(feed->cli->connection))
                return 0;
        return is_waiting(hotspots) ? UINT64_MAX : hotspots->due_ns;
}
