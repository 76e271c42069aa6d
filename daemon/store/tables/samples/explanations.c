#include "daemon/store/tables/samples/explanations.h"

#include <math.h>

#include "daemon/store/tables/intervals.h"
#include "daemon/store/tables/samples/sample_pages.h"
#include "daemon/store/tables/series.h"
#include "proto/profile.h"

#define MINUTE_NS (60 * NS_PER_S)
/* How far back spikes are looked for, and how far around a moment. */
#define SEARCH_NS (7 * 24 * 60 * MINUTE_NS)
#define AROUND_NS (15 * MINUTE_NS)
/* A longer search goes by the minute, and reads no samples. */
#define FINE_SEARCH_NS (60 * MINUTE_NS)

enum {
        /* The time before a span is this many times as long, and at least a minute. */
        BEFORE_TIMES = 4,
        STEPS_IN_SPAN = 32,
        MAX_STEPS = 16384,
        MAX_CANDIDATES = 16,
};

struct explaining {
        struct query query;
        struct explain_query wanted;

        struct db *db;
        struct run_key key;
        /* Where the run has intervals, and where samples. */
        struct span counted;
        struct span sampled;
        struct explanation answer;
};

static uint64_t earlier_ns(uint64_t time_ns, uint64_t by_ns)
{
        return time_ns - MIN(time_ns, by_ns);
}

static double sampled_share(const struct explaining *explaining, struct span span)
{
        /* `keep` spares what is around a trigger's firing. */
        bool is_spared = span.from_ns < explaining->sampled.from_ns &&
                         db_number(explaining->db,
                                   "SELECT 1 FROM firings WHERE session = ? AND run = ? AND "
                                   "keep_from_ns <= ? AND keep_to_ns >= ?"
                                   " AND keep_from_ns >= ?",
                                   DB_RUN_KEY(explaining->key), db_int(span.from_ns),
                                   db_int(span.to_ns), db_int(explaining->counted.from_ns));
        uint64_t stored_ns = is_spared ? span_ns(span) : span_overlap_ns(span, explaining->sampled);
        uint64_t off_ns = span_gaps_ns(span, explaining->answer.result, GAP_NOT_PROFILED);

        return (double)earlier_ns(stored_ns, off_ns) / (double)span_ns(span);
}

struct busy_time {
        struct rates *rates;
        size_t event;
};

static int add_busy_time(void *context, const struct segment_view *segment,
                         const struct sample *sample)
{
        const struct busy_time *busy = context;
        struct rate_step *step = rates_find(busy->rates, sample->time_ns);

        if (step &&
            TABLE_AT(&segment->dictionary->samplers, struct sampler, sample->sampler)->event ==
                    busy->event &&
            TABLE_AT(&segment->dictionary->tasks, struct task, sample->task)->pid != 0)
                step->values[busy->event] +=
                        (double)sample->period * NS_PER_S / (double)span_ns(step->span);
        return 0;
}

/* A CPU's clock counts the same whether it is busy or idle. Only its samples tell. */
static void read_busy_time(struct explaining *explaining, struct rates *rates, bool reads_samples)
{
        struct busy_time busy = { rates, explaining->answer.busy_event };

        if (busy.event == SIZE_MAX || rates->n_steps == 0)
                return;

        for (size_t i = 0; i < rates->n_steps; i++)
                rates->steps[i].values[busy.event] =
                        reads_samples && sampled_share(explaining, rates->steps[i].span) > 0.9
                                ? 0
                                : NAN;
        if (reads_samples)
                samples_visit(explaining->db, explaining->key, rates->steps[0].span.from_ns,
                              rates->steps[rates->n_steps - 1].span.to_ns, add_busy_time, &busy);
}

/* The last step may reach past the span. */
static void read_rates(struct explaining *explaining, struct rates *rates, struct span span,
                       uint64_t step_ns)
{
        struct series_query wanted = { .from_ns = span.from_ns, .step_ns = step_ns };
        struct db *db = explaining->db;

        if (step_ns > SUMMARY_STEP_NS / 2)
                wanted.step_ns = roundup(step_ns, SUMMARY_STEP_NS);
        for (uint64_t read_ns = span.from_ns; read_ns < span.to_ns && !db_failed(db);) {
                struct series_page page = { explaining->answer.result };

                wanted.limit = MIN((span.to_ns - read_ns) / MAX(wanted.step_ns, 1) + 1, 256);
                series_read_page(db, explaining->key, wanted, &page);

                CLEANUP(series_free) struct series *steps = page.intervals;
                for (size_t i = 0; steps && i < steps->n_intervals && read_ns < span.to_ns; i++) {
                        read_ns = steps->end_ns[i];
                        db_check(db, rates_add(rates,
                                               (struct span){ series_begin_ns(steps, i), read_ns },
                                               series_grid(steps, i)) >= 0);
                }
                wanted.cursor = page.next;
                if (page.next == 0)
                        break;
        }
}

static size_t find_spikes(struct explaining *explaining, struct span within,
                          struct span ret[static MAX_CANDIDATES])
{
        CLEANUP(rates_clear) struct rates rates = { explaining->answer.result };
        bool is_fine = span_ns(within) <= FINE_SEARCH_NS;

        /* A little under a second, so that intervals of a second stay apart. */
        read_rates(explaining, &rates, within,
                   is_fine ? MIN(span_ns(within) / STEPS_IN_SPAN, 900 * NS_PER_MS) : MINUTE_NS);
        read_busy_time(explaining, &rates, is_fine);

        int n = rates_find_spikes(&rates, ret, MAX_CANDIDATES);
        return db_check(explaining->db, n >= 0) ? (size_t)n : 0;
}

/* The most unusual spike that touches the span, or else the fallback. */
static struct span find_spike_in(struct explaining *explaining, struct span span,
                                 struct span fallback)
{
        struct span within = { earlier_ns(span.from_ns, AROUND_NS),
                               MIN(span.to_ns + AROUND_NS, explaining->counted.to_ns) };
        struct span spikes[MAX_CANDIDATES];
        size_t n_spikes = find_spikes(explaining, within, spikes);

        for (size_t i = 0; i < n_spikes; i++)
                if (span_overlap_ns(spikes[i], span) > 0)
                        return spikes[i];
        return fallback;
}

/* To the last span. */
static int add_cause(void *context, const struct segment_view *segment, const struct sample *sample)
{
        struct explanation *answer = context;
        struct explained_span *span = &answer->spans[answer->n_spans - 1];
        size_t event =
                TABLE_AT(&segment->dictionary->samplers, struct sampler, sample->sampler)->event;
        bool is_idle = TABLE_AT(&segment->dictionary->tasks, struct task, sample->task)->pid == 0;

        if (span->movements[event].strength == 0 || (is_idle && event == answer->busy_event))
                return 0;
        return causes_add(&span->causes,
                          sample->time_ns < span->sides[SIDE_DURING].from_ns ? SIDE_BEFORE
                                                                             : SIDE_DURING,
                          segment, sample);
}

/* Adds the span to the answer, if it has counts. One that was searched for must also have moved. */
static void explain_span(struct explaining *explaining, struct span span)
{
        struct explanation *answer = &explaining->answer;
        struct explained_span *explained = &answer->spans[answer->n_spans];
        CLEANUP(rates_clear) struct rates rates = { answer->result };
        struct span whole = {
                earlier_ns(span.from_ns, MAX(BEFORE_TIMES * span_ns(span), MINUTE_NS)), span.to_ns
        };
        bool has_moved = false;

        read_rates(explaining, &rates, whole,
                   MAX(span_ns(span) / STEPS_IN_SPAN, span_ns(whole) / MAX_STEPS));
        read_busy_time(explaining, &rates, true);
        span = rates_snap(&rates, span);
        if (span_ns(span) == 0)
                return;

        explained->sides[SIDE_BEFORE] = (struct span){ rates.steps[0].span.from_ns, span.from_ns };
        explained->sides[SIDE_DURING] = span;
        explained->sampled_share = sampled_share(explaining, span);
        for (size_t i = 0; i < answer->result->n_events; i++)
                if (db_check(explaining->db, rates_compare(&rates, i, explained->sides,
                                                           &explained->movements[i]) >= 0))
                        has_moved |= explained->movements[i].strength > 0;
        if (!has_moved && explaining->wanted.kind == EXPLAIN_UNUSUAL)
                return;

        answer->n_spans++;
        causes_init(&explained->causes);
        if (has_moved)
                samples_visit(explaining->db, explaining->key, rates.steps[0].span.from_ns,
                              span.to_ns, add_cause, answer);
}

static void explain_unusual(struct explaining *explaining)
{
        struct explanation *answer = &explaining->answer;
        struct span counted = explaining->counted, spikes[MAX_CANDIDATES];

        answer->searched =
                (struct span){ MAX(counted.from_ns, earlier_ns(counted.to_ns, SEARCH_NS)),
                               counted.to_ns };
        size_t n_spikes = find_spikes(explaining, answer->searched, spikes);
        for (size_t i = 0; i < n_spikes && answer->n_spans < EXPLAIN_MAX_SPANS; i++) {
                bool is_coarse = span_ns(answer->searched) > FINE_SEARCH_NS &&
                                 span_ns(spikes[i]) < AROUND_NS;

                explain_span(explaining, is_coarse ? find_spike_in(explaining, spikes[i], spikes[i])
                                                   : spikes[i]);
        }
}

/* Somebody who says 03:12 means that minute. */
static void explain_moment(struct explaining *explaining, uint64_t time_ns)
{
        struct span minute = { earlier_ns(time_ns, MINUTE_NS / 2),
                               MIN(time_ns + MINUTE_NS, explaining->counted.to_ns) };
        struct span spike = find_spike_in(explaining, (struct span){ time_ns, time_ns + 1 },
                                          (struct span){ 0 });

        explain_span(explaining, spike.to_ns > 0
                                         ? spike
                                         : find_spike_in(explaining, minute,
                                                         (struct span){ time_ns, minute.to_ns }));
}

static void read_bounds(struct explaining *explaining)
{
        const struct result *result = explaining->answer.result;
        struct db *db = explaining->db;

        struct row row =
                db_query(db,
                         "SELECT trimmed_ns, json_extract(config, '$.target.cpus') IS NOT NULL,"
                         " samples_trimmed_ns,"
                         " (SELECT max(end_ns) FROM sample_chunks WHERE session = ?1 AND run = ?2)"
                         " FROM runs JOIN sessions ON id = session WHERE session = ?1 AND run = ?2",
                         DB_RUN_KEY(explaining->key));
        if (!row_next(&row))
                return;

        uint64_t waiting_ns = result->ending == ENDING_NONE ? PROFILE_FLUSH_NS : 0;
        explaining->counted = (struct span){ row_int(&row, 0), result->elapsed_ns };
        explaining->sampled =
                (struct span){ row_int(&row, 2),
                               MAX(row_int(&row, 3), earlier_ns(result->elapsed_ns, waiting_ns)) };
        for (size_t i = 0; row_int(&row, 1) && i < result->n_events; i++)
                if (result->events[i].sampled && event_name_is_clock(result->events[i].name))
                        explaining->answer.busy_event = i;
}

static void explaining_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct explaining *explaining = CONTAINER_OF(query, struct explaining, query);
        struct span span = explaining->wanted.span;

        explaining->db = db;
        explaining->key = query_begin_page(query, db, overlay, &explaining->answer.result);
        samples_check_access(db, &query->lookup.viewer, explaining->key);
        if (db_failed(db))
                return;

        read_bounds(explaining);
        span.to_ns = MIN(span.to_ns, explaining->counted.to_ns);
        if (explaining->wanted.kind == EXPLAIN_UNUSUAL)
                explain_unusual(explaining);
        else if (explaining->wanted.kind == EXPLAIN_MOMENT && span_ns(span) > 0)
                explain_moment(explaining, span.from_ns);
        else if (span_ns(span) > 0)
                explain_span(explaining, span);

        if (explaining->wanted.kind != EXPLAIN_UNUSUAL && explaining->answer.n_spans == 0 &&
            !db_failed(db)) {
                error_hint(&db->error,
                           "It may be in another run, still to come, or removed by retention.");
                db_refuse(db, ERROR_NOT_FOUND, "the run has no counts of that time");
        }
}

static void explaining_clear(struct query *query)
{
        struct explaining *explaining = CONTAINER_OF(query, struct explaining, query);

        for (size_t i = 0; i < explaining->answer.n_spans; i++)
                causes_clear(&explaining->answer.spans[i].causes);
        result_free(explaining->answer.result);
}

int store_explain(struct store *store, struct viewer viewer, const struct session_ref *ref,
                  const struct explain_query *query, store_answered *done, void *context)
{
        static const struct query_kind kind = { explaining_run, explaining_clear,
                                                sizeof(struct explaining),
                                                offsetof(struct explaining, answer) };
        struct explaining explaining = { { &kind, done, context },
                                         *query,
                                         .answer.busy_event = SIZE_MAX };

        return store_query(store, viewer, ref, &explaining.query);
}
