/* What subscribers are sent. */
#include "daemon/rpc/connection.h"
#include "daemon/rpc/result_json.h"
#include "daemon/rpc/session_json.h"

static struct json_writer begin(struct connection *connection, const char *method)
{
        struct json_writer json = { .out = &connection->wire.output };

        json_begin_object(&json, NULL);
        json_put_string(&json, "jsonrpc", "2.0");
        json_put_string(&json, "method", method);
        json_begin_object(&json, "params");
        if (connection->n_dropped_intervals > 0)
                json_put_u64(&json, "dropped", connection->n_dropped_intervals);
        connection->n_dropped_intervals = 0;
        return json;
}

static void end(struct connection *connection, size_t size_before)
{
        struct buffer *output = &connection->wire.output;

        buffer_add_text(output, "}}\n");
        connection_changed(connection, output->size - size_before);
}

static void on_interval(void *context, const struct interval_counts *interval)
{
        struct connection *connection = context;
        size_t size_before = connection->wire.output.size;

        /* The store has them, so a slow reader is only told how many it has missed. */
        if (!connection_has_reader(connection) ||
            (connection->wire.must_wait_to_write && connection_is_full(connection))) {
                connection->n_dropped_intervals++;
                return;
        }

        struct json_writer json = begin(connection, "session.interval");
        json_put_u64(&json, "session", interval->layout->session);
        json_put_u64(&json, "run", interval->layout->run);
        interval_write(&json, interval, NULL, connection->per);
        end(connection, size_before);
}

static void on_state(void *context, const struct result *result)
{
        struct connection *connection = context;
        size_t size_before = connection->wire.output.size;

        if (!connection_has_reader(connection))
                return;

        struct json_writer json = begin(connection, "session.state");
        run_result_write(&json, result, connection->per);
        end(connection, size_before);
}

static void on_firing(void *context, const struct firing *firing, const struct error *err)
{
        struct connection *connection = context;
        size_t size_before = connection->wire.output.size;

        if (!connection_has_reader(connection))
                return;

        struct json_writer json = begin(connection, "session.trigger");
        json_put_string(&json, "trigger", firing->trigger);
        firing_write(&json, firing);
        json_put_string(&json, "problem", err ? err->message : NULL);
        end(connection, size_before);
}

const struct listener notifications = { on_interval, on_state, on_firing };
