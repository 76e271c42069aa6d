#include "client/lib/message.h"

#include "client/lib/failure.h"
#include "proto/framer.h"
#include "proto/json_writer.h"

static int check_value(const char *text, size_t size, struct error *err)
{
        struct framer framer = { 0 };

        int r = framer_scan(&framer, text, size, true, err);
        if (r < 0)
                return r;
        if (framer.size + framer_skip_space(text + framer.size, size - framer.size) < size)
                return error_set(err, ERROR_PARSE, "text follows the JSON value");
        return 0;
}

int request_format(struct buffer *request, uint64_t id, const char *method, const char *params,
                   struct pmud_error **error)
{
        struct json_writer json = { .out = request };
        struct error err = { 0 };

        if (!method)
                return failure_set(error, -EINVAL, NULL, "the method is NULL");
        if (params && params[framer_skip_space(params, strlen(params))] != '{')
                return failure_set(error, -EINVAL, NULL, "params must be a JSON object");

        int r = params ? check_value(params, strlen(params), &err) : 0;
        if (r < 0)
                return failure_set(error, r, NULL, "in params: %s", err.message);

        json_begin_object(&json, NULL);
        json_put_string(&json, "jsonrpc", "2.0");
        json_put_u64(&json, "id", id);
        json_put_string(&json, "method", method);
        if (params)
                json_put_json(&json, "params", params);
        json_end_object(&json);
        buffer_add_text(request, "\n");
        if (request->failed)
                return failure_no_memory(error);

        /* The envelope counts against the limits too. */
        r = check_value(request->data, request->size, &err);
        return r < 0 ? failure_set(error, r, NULL, "%s", err.message) : 0;
}
