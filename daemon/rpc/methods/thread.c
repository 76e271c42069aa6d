/* The methods by which a program's threads measure themselves. */
#include <fcntl.h>

#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/session_json.h"

#define TID_HINT "It is a thread of the calling process, as gettid() gives it."

static const struct field descriptors_params[] = {
        SESSION_PARAMS,
        { "tid", FIELD_NUMBER, 1, INT32_MAX, .required = true, .hint = TID_HINT },
        { "twins", FIELD_FLAG },
        { "beacon", FIELD_FLAG },
        { 0 },
};

static void write_run(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->session);
        json_put_u64(json, "run", answer->run);
}

/* The session may close its own before the socket has room. */
static int duplicate_descriptors(int **ret, size_t n_fds, const struct answer *answer,
                                 struct error *err)
{
        int *fds = calloc(n_fds + 1, sizeof(*fds));
        if (!fds)
                return error_no_memory(err);

        for (size_t i = 0; i < n_fds; i++) {
                int fd = i < answer->n_counters ? answer->counters[i].fd : answer->beacon_fd;

                fds[i] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
                if (fds[i] < 0) {
                        descriptors_free(fds, i);
                        error_hint(err, "Try again, or raise pmud's LimitNOFILE.");
                        return error_set(err, ERROR_LIMIT, "pmud is out of descriptors");
                }
        }
        *ret = fds;
        return 0;
}

static void on_opened(struct request *request, const struct answer *answer)
{
        struct call *call = CONTAINER_OF(request, struct call, request);
        size_t n_fds = answer->n_counters + call->wants_beacon;
        struct error err = { 0 };
        int *fds = NULL;

        if (answer->error) {
                call_answer(request, answer);
        } else if (duplicate_descriptors(&fds, n_fds, answer, &err) < 0) {
                call_fail(call, &err);
        } else {
                struct json_writer *json = call_begin_result(call);

                write_run(json, answer);
                json_put_i64(json, "tid", answer->tid);
                handed_counters_write(json, answer);
                call_end_result_with_descriptors(call, fds, n_fds);
        }
}

static int on_descriptors(struct call *call, json_object *params, struct error *err)
{
        if (call->batch || !call->id[0]) {
                error_hint(err, "Send it by itself, with an id.");
                return error_set(err, ERROR_INVALID_REQUEST,
                                 "session.descriptors needs a reply line of its own");
        }

        call->request.finish = on_opened;
        call->wants_beacon = field_flag(params, "beacon", false);
        client_descriptors(call->connection->client, &call->request, &call->session,
                           (pid_t)field_number(params, "tid", 0),
                           field_flag(params, "twins", false));
        return 0;
}

static const struct field add_regions_params[] = {
        SESSION_PARAMS,
        { "tid", FIELD_NUMBER, 1, INT32_MAX, .required = true, .hint = TID_HINT },
        { "thread", FIELD_TEXT, 0, LIMIT_NAME_BYTES },
        { "regions", FIELD_ARRAY, .max = LIMIT_REGIONS, .required = true },
        { 0 },
};

static const struct field region_fields[] = {
        { "name", FIELD_TEXT, 1, LIMIT_NAME_BYTES, .required = true },
        { "calls", FIELD_NUMBER, 0, UINT64_MAX, .required = true },
        { "units", FIELD_NUMBER, 0, UINT64_MAX },
        { "events", FIELD_ARRAY, .max = LIMIT_EVENTS, .required = true,
          .hint = "Give one {\"count\":N} for each of the run's events." },
        { 0 },
};

static const struct field region_count_fields[] = {
        { "name", FIELD_TEXT, 1, LIMIT_EVENT_BYTES },
        { "unit", FIELD_TEXT, 0, LIMIT_NAME_BYTES },
        { "scale", FIELD_REAL },
        { "count", FIELD_NUMBER, 0, UINT64_MAX },
        { "calls", FIELD_NUMBER, 0, UINT64_MAX },
        { "units", FIELD_NUMBER, 0, UINT64_MAX },
        { "quality", FIELD_CHOICE, .max = QUALITY_ABSENT, .choices = quality_names },
        { 0 },
};

static int read_region_count(struct region *region, json_object *object, const char *region_path,
                             struct error *err)
{
        char path[96];

        snprintf(path, sizeof(path), "%s.events[%zu]", region_path, region->n_counts);
        int r = fields_check(region_count_fields, object, path, err);
        if (r < 0)
                return r;

        bool has_count = field_get(object, "count");
        enum quality quality = field_choice(region_count_fields, object, "quality", QUALITY_EXACT);
        struct region_count *count = ARRAY_APPEND(region->counts, region->n_counts);
        if (!count)
                return error_no_memory(err);

        *count = (struct region_count){
                .value = field_number(object, "count", 0),
                .calls = field_number(object, "calls", region->calls),
                .units = field_number(object, "units", region->units),
                .quality = has_count ? quality : MAX(quality, QUALITY_NOT_COUNTED),
                .scale = field_get(object, "scale")
                                 ? json_object_get_double(field_get(object, "scale"))
                                 : 1,
        };
        if (string_set(&count->name, field_text(object, "name")) < 0 ||
            string_set(&count->unit, field_text(object, "unit")) < 0)
                return error_no_memory(err);
        return 0;
}

static int read_region(struct region *region, json_object *params, size_t index, struct error *err)
{
        json_object *object = field_item(params, "regions", index);
        char path[48];

        snprintf(path, sizeof(path), "regions[%zu]", index);
        int r = fields_check(region_fields, object, path, err);
        if (r < 0)
                return r;

        region->tid = (pid_t)field_number(params, "tid", 0);
        snprintf(region->thread, sizeof(region->thread), "%s", field_text(params, "thread") ?: "");
        region->calls = field_number(object, "calls", 0);
        region->units = field_number(object, "units", 0);
        if (string_set(&region->name, field_text(object, "name")) < 0)
                return error_no_memory(err);

        for (size_t i = 0; r >= 0 && i < field_length(object, "events"); i++)
                r = read_region_count(region, field_item(object, "events", i), path, err);
        return r;
}

static int on_add_regions(struct call *call, json_object *params, struct error *err)
{
        struct region *regions = NULL;
        size_t n_regions = 0;

        for (size_t i = 0; i < field_length(params, "regions"); i++) {
                struct region *region = ARRAY_APPEND(regions, n_regions);

                int r = region ? read_region(region, params, i, err) : error_no_memory(err);
                if (r < 0) {
                        regions_free(regions, n_regions);
                        return r;
                }
        }

        client_add_regions(call->connection->client, &call->request, &call->session, regions,
                           n_regions);
        return 0;
}

const struct method thread_methods[] = {
        { "session.descriptors", ROLE_USER, descriptors_params, on_descriptors },
        { "session.add_regions", ROLE_USER, add_regions_params, on_add_regions, write_run },
        { 0 },
};
