/* The methods by which a client gives a finished run the names and lines that it lacks. */

#include "daemon/store/tables/samples/places.h"
#include "daemon/rpc/methods/table.h"

static const struct field places_params[] = {
        SESSION_PARAMS,
        { "all", FIELD_FLAG },
        { "cursor", FIELD_CURSOR, .hint = "Leave it out for the first page." },
        { 0 },
};

static const struct field symbolize_params[] = {
        SESSION_PARAMS,
        { "segment", FIELD_NUMBER, 1, INT64_MAX, .required = true,
          .hint = "Give the one that session.places gave." },
        { "places", FIELD_ARRAY, .max = LIMIT_REQUEST_VALUES, .required = true },
        { 0 },
};

static const struct field place_fields[] = {
        { "object", FIELD_NUMBER, N_FIXED_OBJECTS, UINT64_MAX, .required = true },
        { "offset", FIELD_NUMBER, 0, UINT64_MAX, .required = true },
        { "symbol", FIELD_TEXT, 1, SYMBOL_MAX_NAME_BYTES - 1 },
        { "entry", FIELD_NUMBER, 0, UINT64_MAX },
        { "lines", FIELD_ARRAY, .max = PLACE_MAX_FUNCTIONS },
        { 0 },
};

static const struct field line_fields[] = {
        { "inlined", FIELD_TEXT, 1, SYMBOL_MAX_NAME_BYTES - 1 },
        { "file", FIELD_TEXT, 1, SYMBOL_MAX_NAME_BYTES - 1 },
        { "line", FIELD_NUMBER, 0, UINT32_MAX },
        { 0 },
};

static void write_offsets(struct json_writer *json, const char *key,
                          const struct missing_object *object, bool of_names)
{
        json_begin_array(json, key);
        for (size_t i = 0; i < object->n_places; i++)
                if (of_names ? object->places[i].lacks_name : object->places[i].lacks_lines)
                        json_put_u64(json, NULL, object->places[i].offset);
        json_end_array(json);
}

static void write_missing(struct json_writer *json, const struct places_page *page)
{
        JSON_OBJECTS_FOREACH(i, json, "objects", page->missing.n_objects) {
                const struct missing_object *object = &page->missing.objects[i];

                json_put_u64(json, "id", object->id);
                json_put_string(json, "object", object->path);
                json_put_string(json, "build_id", object->build_id);
                json_put_u64(json, "start", object->start);
                json_put_u64(json, "end", object->end);
                write_offsets(json, "unnamed", object, true);
                write_offsets(json, "unlined", object, false);
        }
        next_write(json, page->next);
}

static bool write_page(struct json_writer *json, const struct call *call, void *answer)
{
        const struct places_page *page = answer;

        json_put_u64(json, "session", page->session);
        json_put_u64(json, "run", page->run);
        json_put_u64(json, "segment", page->segment);
        if (call->method->params == places_params)
                write_missing(json, page);
        return true;
}

static void on_named(void *call, const struct error *err, void *page)
{
        if (err) {
                call_fail(call, err);
        } else {
                write_page(call_begin_result(call), call, page);
                call_end_result(call);
        }
}

static int on_places(struct call *call, json_object *params, struct error *err)
{
        int r = store_places(call->services->store, call_viewer(call), &call->session,
                             field_cursor(params, "cursor"), field_flag(params, "all", false),
                             call_reply_page, call);
        return r < 0 ? error_set(err, ERROR_INTERNAL, "cannot read samples: %s", strerror(-r)) : 0;
}

static int read_line(struct source_line *ret, json_object *place, size_t place_index, size_t index,
                     struct error *err)
{
        json_object *line = field_item(place, "lines", index);
        char path[64];

        snprintf(path, sizeof(path), "places[%zu].lines[%zu]", place_index, index);
        int r = fields_check(line_fields, line, path, err);
        if (r < 0)
                return r;

        *ret = (struct source_line){ field_text(line, "inlined"), field_text(line, "file"),
                                     field_number(line, "line", 0) };
        if (index == 0 && (ret->function || !ret->file))
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'%s' needs a 'file', and takes no 'inlined'", path);
        if (index > 0 && !ret->function)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' needs 'inlined'", path);
        return 0;
}

static int log_place(struct names_log *log, json_object *object, size_t index, struct error *err)
{
        struct source_line lines[PLACE_MAX_FUNCTIONS] = { 0 };
        char path[32];

        snprintf(path, sizeof(path), "places[%zu]", index);
        int r = fields_check(place_fields, object, path, err);
        for (size_t i = 0; r >= 0 && i < field_length(object, "lines"); i++)
                r = read_line(&lines[i], object, index, i, err);
        if (r < 0)
                return r;

        lines[0].function = field_text(object, "symbol");
        if (!lines[0].function && !lines[0].file)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' has neither 'symbol' nor 'lines'",
                                 path);
        names_log_place(log,
                        &(struct code_place){ .object = field_number(object, "object", 0),
                                              .start = field_number(object, "offset", 0),
                                              .size = 1,
                                              .entry = field_number(object, "entry", 0),
                                              .lines = lines,
                                              .n_lines = MAX(field_length(object, "lines"), 1) });
        return 0;
}

static int on_symbolize(struct call *call, json_object *params, struct error *err)
{
        struct client *client = call->connection->client;
        struct names_log log = { 0 };

        int r = client_check_storage(client, err);
        for (size_t i = 0; r >= 0 && i < field_length(params, "places"); i++)
                r = log_place(&log, field_item(params, "places", i), i, err);
        if (r >= 0 && store_add_names(call->services->store, client_viewer(client), &call->session,
                                      field_number(params, "segment", 0), &log, on_named, call) < 0)
                r = error_no_memory(err);
        names_log_clear(&log);
        return r;
}

const struct method place_methods[] = {
        { "session.places", ROLE_USER, places_params, on_places, .write_page = write_page },
        { "session.symbolize", ROLE_USER, symbolize_params, on_symbolize },
        { 0 },
};
