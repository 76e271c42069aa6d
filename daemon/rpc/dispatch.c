/* From a request's text to its method. */
#include "daemon/rpc/methods/table.h"
#include "proto/json_document.h"

#define EXAMPLE                                                                                    \
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session.read\",\"params\":{\"session\":7}}"

enum {
        MAX_ID_BYTES = 256,
        /* Once a batch's replies are this long, the rest of its calls are refused. */
        MAX_BATCH_REPLY_BYTES = 8 << 20,
};

static int invalid(struct error *err, const char *what)
{
        error_hint(err, "A request looks like " EXAMPLE ".");
        return error_set(err, ERROR_INVALID_REQUEST, "%s", what);
}

/* Writes the id as JSON. It stays empty for a notification. */
static int read_id(json_object *request, const struct framer *frame,
                   char id[static MAX_ID_BYTES + 1], struct error *err)
{
        json_object *value;

        if (!json_object_object_get_ex(request, "id", &value))
                return 0;

        switch (json_object_get_type(value)) {
        case json_type_int:
                if (frame->flaw && (json_object_get_uint64(value) == UINT64_MAX ||
                                    json_object_get_int64(value) == INT64_MIN))
                        return invalid(err, "'id' does not fit in 64 bits");
                break;
        case json_type_null:
        case json_type_double:
        case json_type_string:
                break;
        default:
                return invalid(err, "'id' must be a string, a number or null");
        }

        const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
        if (!text)
                return error_no_memory(err);
        if (strlen(text) > MAX_ID_BYTES)
                return invalid(err, "'id' is longer than 256 bytes");

        memcpy(id, text, strlen(text) + 1);
        return 0;
}

static int check_members(json_object *request, struct error *err)
{
        static const char *const members[] = { "jsonrpc", "id", "method", "params" };

        json_object_object_foreach(request, key, value) {
                if (name_find(members, ARRAY_SIZE(members), key) < 0) {
                        error_hint(err, "A request has 'jsonrpc', 'id', 'method' and 'params'.");
                        return error_set(err, ERROR_INVALID_REQUEST,
                                         "the request has the unknown member '%.100s'", key);
                }
                (void)value;
        }
        return 0;
}

static int check_envelope(json_object *request, const struct framer *frame, struct error *err)
{
        json_object *params = field_get(request, "params");

        if (!string_equal(field_text(request, "jsonrpc"), "2.0"))
                return invalid(err, "'jsonrpc' must be \"2.0\"");
        if (!field_text(request, "method"))
                return invalid(err, "'method' must be a string");
        if (params && !json_object_is_type(params, json_type_object) &&
            !json_object_is_type(params, json_type_array))
                return invalid(err, "'params' must be an object");

        if (!frame->flaw && json_lost_a_key(request, frame->n_values)) {
                error_hint(err, "Give each key once.");
                return error_set(err, ERROR_INVALID_REQUEST,
                                 "an object in the request has the same key twice");
        }
        return check_members(request, err);
}

static int parse(json_object **ret, json_tokener *tokener, const char *text, size_t size,
                 struct error *err)
{
        if (*text != '{')
                return invalid(err, "a request is an object, and a batch is an array of some");

        json_tokener_reset(tokener);
        *ret = json_tokener_parse_ex(tokener, text, (int)size);
        return *ret ? 0 : error_no_memory(err);
}

static int check_may_run(const struct call *call, const struct framer *frame, struct error *err)
{
        if (call->connection->shared->is_stopping) {
                error_hint(err, "Connect again once it is back.");
                return error_set(err, ERROR_BAD_STATE, "pmud is shutting down");
        }
        if (call->batch && call->batch->replies.size > MAX_BATCH_REPLY_BYTES) {
                error_hint(err, "This call has not been made. Send it in another batch.");
                return error_set(err, ERROR_LIMIT, "the batch's answers are longer than %d MiB",
                                 MAX_BATCH_REPLY_BYTES >> 20);
        }
        if (frame->flaw) {
                error_hint(err, "Strings are Unicode text without NUL, and integers have 64 bits.");
                return error_set(err, ERROR_INVALID_PARAMS, "the request holds %s", frame->flaw);
        }
        return 0;
}

static int check_role(const struct call *call, struct error *err)
{
        enum role needed = call->method->role;

        if (needed != ROLE_NONE && client_role(call->connection->client) >= needed)
                return 0;

        error_hint(err, "The [access] section of pmud.conf says who may use pmud.");
        return error_set(err, ERROR_DENIED, "uid %u may not call %s", call->connection->member.uid,
                         call->method->name);
}

static int run(struct call *call, json_object *request, const struct framer *frame,
               struct error *err)
{
        json_object *params = field_get(request, "params");

        int r = check_may_run(call, frame, err);
        if (r >= 0)
                r = method_find(&call->method, field_text(request, "method"), err);
        if (r >= 0)
                r = check_role(call, err);
        if (r < 0)
                return r;

        if (json_object_is_type(params, json_type_array)) {
                if (json_object_array_length(params) > 0) {
                        error_hint(err, "A request looks like " EXAMPLE ".");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "params go by name, not by position");
                }
                params = NULL;
        }

        r = fields_check(call->method->params, params, "", err);
        if (r < 0)
                return r;

        call->session = params_session(params);
        call->per = field_choice(call->method->params, params, "per", PER_DEFAULT);
        if (call->method->run)
                return call->method->run(call, params, err);
        call->method->ask(call->connection->client, &call->request, &call->session);
        return 0;
}

void dispatch(struct connection *connection, const char *text, const struct framer *frame)
{
        CLEANUP(json_object_put) json_object *request = NULL;
        char id[MAX_ID_BYTES + 1] = "";
        struct error err = { 0 };

        int r = parse(&request, connection->shared->tokener, text, frame->size, &err);
        if (r >= 0)
                r = read_id(request, frame, id, &err);
        if (r >= 0)
                r = check_envelope(request, frame, &err);
        if (connection->refusal) {
                err = *connection->refusal;
                r = error_kind_errno(err.kind);
        }

        /* What is not a request is not a notification either, so it gets an answer. */
        struct call *call = call_new(connection, r < 0 && !id[0] ? "null" : id);
        if (!call) {
                connection->state = CONNECTION_DROPPED;
                return;
        }

        if (r < 0 || run(call, request, frame, &err) < 0)
                call_fail(call, &err);
}
