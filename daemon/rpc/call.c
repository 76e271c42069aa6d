#include "daemon/rpc/call.h"

#include "daemon/rpc/result_json.h"
#include "daemon/rpc/session_json.h"

enum {
        MAX_REPLY_BYTES = 64 << 20,
        /* A connection may always have a few. More come from a store that all of them share. */
        GRANTED_WAITING_CALLS = 4,
        MAX_WAITING_CALLS = 1024,
        MAX_WAITING_CALLS_IN_ALL = 8192,
};

struct batch *batch_new(struct connection *connection)
{
        struct batch *batch = malloc(sizeof(*batch));
        if (!batch)
                return NULL;

        *batch = (struct batch){ .connection = connection, .n_holders = 1 };
        LIST_INSERT_HEAD(&connection->batches, batch, link);
        return batch;
}

void batches_discard_replies(struct connection *connection)
{
        struct batch *batch;

        LIST_FOREACH(batch, &connection->batches, link)
                buffer_clear(&batch->replies);
        connection->batch_bytes = 0;
}

void batch_release(struct batch *batch)
{
        struct connection *connection = batch->connection;
        struct buffer *output = &connection->wire.output;
        size_t size = connection_has_reader(connection) ? batch->replies.size : 0;

        if (--batch->n_holders > 0)
                return;

        /* A batch of notifications has no reply at all. */
        if (size > 0) {
                batch->replies.data[0] = '[';
                buffer_add(output, batch->replies.data, size);
                buffer_add_text(output, "]\n");
                output->failed |= batch->replies.failed;
                size += strlen("]\n");
        }
        connection->batch_bytes -= batch->replies.size;
        buffer_clear(&batch->replies);
        LIST_REMOVE(batch, link);
        free(batch);
        connection_changed(connection, size);
}

static void on_waiting(struct request *request)
{
        struct call *call = CONTAINER_OF(request, struct call, request);

        call->is_waiting = true;
        call->connection->shared->n_waiting_calls++;
        call->connection->current = NULL;
        connection_changed(call->connection, 0);
}

static void write_head(struct json_writer *json, const char *id)
{
        json_begin_object(json, NULL);
        json_put_string(json, "jsonrpc", "2.0");
        json_put_json(json, "id", id);
}

static void on_page_read(struct page_writer *writer, void *page)
{
        struct call *call = CONTAINER_OF(writer, struct call, page_writer);
        struct json_writer json = { .out = &call->page, .max_size = MAX_REPLY_BYTES };

        if (!call->method->write_page)
                return;
        write_head(&json, call->id);
        json_begin_object(&json, "result");
        if (call->method->write_page(&json, call, page))
                json_end_object(&json);
        else
                buffer_clear(&call->page);
}

struct viewer call_viewer(struct call *call)
{
        struct viewer viewer = client_viewer(call->connection->client);

        viewer.writer = &call->page_writer;
        return viewer;
}

struct call *call_new(struct connection *connection, const char *id)
{
        size_t id_size = strlen(id) + 1;
        struct call *call = malloc(sizeof(*call) + id_size);
        if (!call)
                return NULL;

        *call = (struct call){
                .request = { .finish = call_answer,
                             .on_waiting = on_waiting,
                             .page_writer = &call->page_writer },
                .page_writer.write = on_page_read,
                .services = &connection->shared->services,
                .connection = connection,
                .batch = connection->batch,
                .nowhere = { .failed = true },
        };
        memcpy(call->id, id, id_size);
        if (call->batch)
                call->batch->n_holders++;
        connection->n_calls++;
        connection->current = call;
        return call;
}

int call_check_may_wait(const struct call *call, struct error *err)
{
        size_t n_calls = call->connection->n_calls;
        bool store_is_empty = call->connection->shared->n_waiting_calls >= MAX_WAITING_CALLS_IN_ALL;

        if (n_calls <= (store_is_empty ? GRANTED_WAITING_CALLS : MAX_WAITING_CALLS))
                return 0;

        error_hint(err, "Let some of them end first, or use session.subscribe.");
        return error_set(err, ERROR_LIMIT, "this connection has %zu calls that wait already",
                         n_calls - 1);
}

static void write_error(struct json_writer *json, const struct answer *answer)
{
        const struct error *err = answer->error;
        enum error_kind kind = err->kind == ERROR_NONE ? ERROR_INTERNAL : err->kind;

        json_begin_object(json, "error");
        json_put_i64(json, "code", error_kind_code(kind));
        json_put_string(json, "message", err->message);
        json_begin_object(json, "data");
        json_put_string(json, "kind", error_kind_name(kind));
        if (err->hint[0])
                json_put_string(json, "hint", err->hint);
        if (kind == ERROR_BUSY)
                holders_write(json, "holders", answer->holders, answer->n_holders);
        if (answer->result) {
                json_begin_object(json, "result");
                run_result_write(json, answer->result, answer->per);
                json_end_object(json);
        }
        json_end_object(json);
        json_end_object(json);
}

void reply_write_error(struct buffer *out, const struct error *err)
{
        struct json_writer json = { .out = out };

        write_head(&json, "null");
        write_error(&json, &(struct answer){ .error = err });
        buffer_add_text(out, "}\n");
}

void reply_without_id(struct connection *connection, const struct error *err)
{
        if (connection_has_reader(connection))
                reply_write_error(&connection->wire.output, err);
        connection_changed(connection, 0);
}

/* A reply is written where it will be sent from, and in one go. */
static void place_reply(struct call *call)
{
        struct buffer *out = call->batch ? &call->batch->replies : &call->connection->wire.output;

        if (!call->id[0] || !connection_has_reader(call->connection))
                out = &call->nowhere;

        call->reply_begin = out->size;
        call->json = (struct json_writer){
                .out = out,
                .max_size = MAX_REPLY_BYTES + (call->batch ? 0 : out->size),
                /* The first comma of a batch becomes its bracket. */
                .needs_comma = call->batch,
        };
}

static struct json_writer *begin_reply(struct call *call)
{
        place_reply(call);
        write_head(&call->json, call->id);
        return &call->json;
}

static void replace_failed_reply(struct call *call)
{
        struct buffer *out = call->json.out;
        struct error err = { 0 };

        if (out->size > call->json.max_size || call->page.size > MAX_REPLY_BYTES) {
                error_format(&err, ERROR_LIMIT, "the answer is longer than %d MiB",
                             MAX_REPLY_BYTES >> 20);
                error_hint(&err, "Ask for less at a time.");
        } else {
                (void)error_no_memory(&err);
        }

        out->failed = false;
        buffer_resize(out, call->reply_begin);
        call->json = (struct json_writer){ .out = out, .needs_comma = call->batch };
        write_head(&call->json, call->id);
        write_error(&call->json, &(struct answer){ .error = &err });
}

/* Says whether the reply is as its method wrote it. */
static bool end_reply(struct call *call)
{
        struct buffer *out = call->json.out;
        bool is_whole = !out->failed;

        if (!is_whole && out != &call->nowhere)
                replace_failed_reply(call);
        buffer_add_text(out, call->batch ? "}" : "}\n");
        return is_whole;
}

static void call_free(struct call *call)
{
        struct connection *connection = call->connection;
        size_t reply_size = call->json.out->size - call->reply_begin;

        connection->n_calls--;
        if (call->is_waiting)
                connection->shared->n_waiting_calls--;
        else
                connection->current = NULL;

        if (call->batch) {
                connection->batch_bytes += reply_size;
                batch_release(call->batch);
        }
        connection_changed(connection, call->batch ? 0 : reply_size);
        buffer_clear(&call->page);
        free(call);
}

struct json_writer *call_begin_result(struct call *call)
{
        json_begin_object(begin_reply(call), "result");
        return &call->json;
}

void call_end_result(struct call *call)
{
        call_end_result_with_descriptors(call, NULL, 0);
}

void call_end_result_with_descriptors(struct call *call, int *fds, size_t n_fds)
{
        json_end_object(&call->json);
        if (end_reply(call) && n_fds > 0)
                wire_pass_fds(&call->connection->wire, call->reply_begin, fds, n_fds);
        else
                descriptors_free(fds, n_fds);
        call_free(call);
}

void call_reply_json(struct call *call, const char *result)
{
        json_put_json(begin_reply(call), "result", result);
        end_reply(call);
        call_free(call);
}

static void reply_with_page(struct call *call)
{
        place_reply(call);

        struct buffer *out = call->json.out;
        if (call->page.failed || out->size > call->json.max_size) {
                out->failed = true;
        } else if (!call->batch && out->size == 0 && !out->failed) {
                /* A copy of megabytes would hold the loop too. */
                buffer_clear(out);
                *out = call->page;
                call->page = (struct buffer){ 0 };
        } else {
                buffer_add_text(out, call->batch ? "," : "");
                buffer_add(out, call->page.data, call->page.size);
                out->failed |= out->size > call->json.max_size;
        }
        end_reply(call);
        call_free(call);
}

void call_reply_page(void *context, const struct error *err, void *page)
{
        struct call *call = context;

        call_answer(&call->request, &(struct answer){ .error = err });
}

void call_fail(struct call *call, const struct error *err)
{
        call_answer(&call->request, &(struct answer){ .error = err });
}

void call_answer(struct request *request, const struct answer *answer)
{
        struct call *call = CONTAINER_OF(request, struct call, request);
        struct answer shown = *answer;

        shown.per = call->per;
        if (answer->error) {
                write_error(begin_reply(call), &shown);
                end_reply(call);
                call_free(call);
        } else if (call_has_page(call)) {
                reply_with_page(call);
        } else {
                call->method->write(call_begin_result(call), &shown);
                call_end_result(call);
        }
}
