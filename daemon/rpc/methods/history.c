/* The methods that read the store. */
#include <resolv.h>

#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/result_json.h"
#include "daemon/rpc/session_json.h"
#include "daemon/store/tables/file/session_file.h"

enum {
        DEFAULT_SESSIONS = 100,
        MAX_SESSIONS = 200,
        DEFAULT_INTERVALS = 1000,
        MAX_INTERVALS = 10000,
};

static void write_session(struct json_writer *json, const struct answer *answer)
{
        run_result_write(json, answer->result, answer->per);
        stored_session_write(json, answer->stored);
        after_marks_write(json, answer->result, answer->stored->marks, answer->stored->n_marks);
}

/* A run that has not ended may be counting, and then its result has to be read on the loop. */
static bool write_ended_session(struct json_writer *json, const struct call *call, void *page)
{
        const struct stored_session *stored = page;

        if (stored->result->ending == ENDING_NONE)
                return false;
        write_session(json, &(struct answer){
                                    .result = stored->result, .stored = stored, .per = call->per });
        return true;
}

static const struct field list_params[] = {
        { "name", FIELD_TEXT, 1, LIMIT_NAME_BYTES },
        { "labels", FIELD_LABELS, .hint = "Labels look like {\"branch\":\"main\"}." },
        { "uid", FIELD_NUMBER, 0, UINT32_MAX - 1 },
        { "state", CHOICE_OF(state_names) },
        { "since", FIELD_TIME, .hint = "Times are RFC 3339, with their time zone." },
        { "until", FIELD_TIME, .hint = "Times are RFC 3339, with their time zone." },
        PAGE_PARAMS,
        { 0 },
};

static bool write_list(struct json_writer *json, const struct call *call, void *answer)
{
        const struct list_page *page = answer;

        JSON_OBJECTS_FOREACH(i, json, "sessions", page->n_entries)
                list_entry_write(json, &page->entries[i]);
        next_write(json, page->next);
        return true;
}

static int on_list(struct call *call, json_object *params, struct error *err)
{
        struct label *labels = NULL;
        struct list_query query = {
                .name = field_text(params, "name"),
                .by_uid = field_get(params, "uid"),
                .uid = (uid_t)field_number(params, "uid", 0),
                .by_state = field_get(params, "state"),
                .state = field_choice(list_params, params, "state", STATE_STAGED),
                .since_us = field_time_us(params, "since"),
                .until_us = field_time_us(params, "until"),
                .cursor = field_cursor(params, "cursor"),
                .limit = params_limit(params, DEFAULT_SESSIONS, MAX_SESSIONS),
        };

        int r = field_labels(params, "labels", &labels, &query.n_labels);
        query.labels = labels;
        if (r >= 0)
                r = store_list(call->services->store, call_viewer(call), &query, call_reply_page,
                               call);
        labels_free(labels, query.n_labels);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot list sessions: %s", strerror(-r));
        return 0;
}

static const struct field series_params[] = {
        SESSION_PARAMS,
        { "from_ns", FIELD_NUMBER, 0, UINT64_MAX },
        { "to_ns", FIELD_NUMBER, 1, UINT64_MAX, .hint = "Leave it out for the end of the run." },
        { "step_ns", FIELD_NUMBER, 0, UINT64_MAX },
        { "cpus", FIELD_FLAG },
        { "cgroups", FIELD_FLAG },
        { "peaks", FIELD_FLAG },
        PER_PARAM,
        PAGE_PARAMS,
        { 0 },
};

static int on_series(struct call *call, json_object *params, struct error *err)
{
        struct series_query query = {
                .from_ns = field_number(params, "from_ns", 0),
                .to_ns = field_number(params, "to_ns", 0),
                .step_ns = field_number(params, "step_ns", 0),
                .without_cpus = !field_flag(params, "cpus", true),
                .with_cgroups = field_flag(params, "cgroups", false),
                .with_peaks = field_flag(params, "peaks", false),
                .cursor = field_cursor(params, "cursor"),
                .limit = params_limit(params, DEFAULT_INTERVALS, MAX_INTERVALS),
        };

        if (query.to_ns > 0 && query.to_ns < query.from_ns) {
                error_hint(err, "Both count nanoseconds from the start of the run.");
                return error_set(err, ERROR_INVALID_PARAMS, "'to_ns' is before 'from_ns'");
        }

        client_series(call->connection->client, &call->request, &call->session, &query);
        return 0;
}

static bool write_series(struct json_writer *json, const struct call *call, void *answer)
{
        const struct series_page *page = answer;
        const struct series *series = page->intervals;
        size_t n_peaks = page->result->n_events + page->result->n_metrics;

        json_put_u64(json, "session", page->result->session);
        json_put_u64(json, "run", page->result->run);
        json_put_time(json, "started_at", page->result->started_at_us);
        json_put_u64(json, "trimmed_ns", page->trimmed_ns);

        JSON_OBJECTS_FOREACH(i, json, "intervals", series->n_intervals)
                interval_write(
                        json,
                        &(struct interval_counts){ page->result, series_begin_ns(series, i),
                                                   series->end_ns[i], series_grid(series, i),
                                                   page->cgroups ? &page->cgroups[i].rows : NULL },
                        page->peaks ? page->peaks + i * n_peaks : NULL, call->per);
        next_write(json, page->next);
        return true;
}

static const struct field export_params[] = {
        { "session", FIELD_SESSION, .required = true, .hint = SESSION_HINT },
        { "cursor", FIELD_CURSOR, .hint = "Leave it out for the first page." },
        { 0 },
};

static bool write_export(struct json_writer *json, const struct call *call, void *answer)
{
        const struct session_file_page *page = answer;
        size_t room = howmany(page->data.size, 3) * 4 + 1;
        CLEANUP(free) char *base64 = malloc(room);

        if (base64)
                b64_ntop((const unsigned char *)page->data.data, page->data.size, base64, room);
        else
                json->out->failed = true;
        json_put_u64(json, "session", page->session);
        json_put_string(json, "data", base64);
        next_write(json, page->next);
        return true;
}

static int on_export(struct call *call, json_object *params, struct error *err)
{
        int r = store_export(call->services->store, call_viewer(call), &call->session,
                             field_cursor(params, "cursor"), call_reply_page, call);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot export the session: %s",
                                 strerror(-r));
        return 0;
}

const struct method history_methods[] = {
        { "session.get", ROLE_USER, result_params, NULL, write_session, client_get,
          write_ended_session },
        { "session.export", ROLE_USER, export_params, on_export, .write_page = write_export },
        { "session.list", ROLE_USER, list_params, on_list, .write_page = write_list },
        { "session.series", ROLE_USER, series_params, on_series, .write_page = write_series },
        { 0 },
};
