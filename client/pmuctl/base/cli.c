#include "client/pmuctl/base/cli.h"

#include <poll.h>
#include <stdarg.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/base/private.h"

enum {
        CONNECT_TIMEOUT_MS = 30000,
};

/* How long a call may still take after Ctrl-C. */
#define INTERRUPTED_PATIENCE_NS (10 * NS_PER_S)

void cli_note(const char *format, ...)
{
        char line[2 * sizeof(struct error)];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(line, sizeof(line), format, arguments);
        va_end(arguments);

        CLEANUP(free) char *printable = string_printable(line);
        fprintf(stderr, "pmuctl: %s\n", printable);
}

FILE *cli_output(struct cli *cli)
{
        return output_stream(&cli->output);
}

void cli_print_json(struct cli *cli, struct json_object *value)
{
        fprintf(cli_output(cli), "%s\n", object_text(value));
}

void cli_print(struct cli *cli, struct json_object *answer,
               void (*render)(FILE *out, const struct json_object *answer))
{
        if (cli->json)
                cli_print_json(cli, answer);
        else
                render(cli_output(cli), answer);
}

int cli_catch_signals(struct cli *cli, struct error *err)
{
        return cli->signals ? 0 : signals_new(&cli->signals, err);
}

/* Takes the library's error, if r says that there is one. */
static int cli_check(struct cli *cli, int r, struct pmud_error *error, struct error *err)
{
        json_object_put(steal(cli->error_data));
        if (r >= 0)
                return r;

        const char *data = pmud_error_data(error);

        cli->error_data = data ? json_tokener_parse(data) : NULL;
        cli->disconnected = r == -ECONNRESET || r == -ECONNREFUSED || r == -EPROTO;
        error_format(err, error_kind_from_name(pmud_error_kind(error)), "%s",
                     pmud_error_message(error));
        error_hint(err, "%s", cli->daemon && !data ? "" : pmud_error_hint(error) ?: "");
        pmud_error_free(error);
        return r;
}

const char *cli_socket(const struct cli *cli)
{
        if (cli->daemon)
                return private_daemon_socket(cli->daemon);
        return cli->socket ? cli->socket : pmud_default_socket();
}

int cli_connect(struct cli *cli, struct error *err)
{
        struct pmud_error *error = NULL;
        int r;

        if (cli->connection)
                return 0;
        if (cli->private && !cli->daemon) {
                r = private_daemon_start(&cli->daemon, err);
                if (r < 0)
                        return r;
        }

        cli->disconnected = false;
        r = pmud_connect(&cli->connection, cli_socket(cli), CONNECT_TIMEOUT_MS, &error);
        r = cli_check(cli, r, error, err);
        if (r == -ECONNREFUSED && !cli->private)
                error_hint(err, "Start it with 'systemctl start pmud', name its socket with "
                                "--socket, or do without it: 'pmuctl --private ...'.");
        return r;
}

void cli_disconnect(struct cli *cli)
{
        pmud_connection_free(steal(cli->connection));
}

static int send_text(struct cli *cli, const char *method, const char *params, uint64_t *ret_id,
                     struct error *err)
{
        struct pmud_error *error = NULL;

        int r = cli_connect(cli, err);
        if (r < 0)
                return r;

        r = pmud_send(cli->connection, method, params, PMUD_FOREVER, ret_id, &error);
        return cli_check(cli, r, error, err);
}

int cli_send(struct cli *cli, const char *method, struct json_object *params, uint64_t *ret_id,
             struct error *err)
{
        return send_text(cli, method, params ? object_text(params) : NULL, ret_id, err);
}

/* With id 0, a notification. */
static int receive(struct cli *cli, uint64_t id, int timeout_ms, struct pmud_message **ret,
                   struct error *err)
{
        struct pmud_error *error = NULL;
        int r = id ? pmud_receive_reply(cli->connection, id, timeout_ms, ret, &error)
                   : pmud_receive_notification(cli->connection, timeout_ms, ret, &error);

        if (r == -ETIMEDOUT) {
                pmud_error_free(error);
                return -EAGAIN;
        }
        return cli_check(cli, r, error, err);
}

static int message_parse(const struct pmud_message *message, struct json_object **ret,
                         struct error *err)
{
        if (!ret)
                return 0;

        *ret = json_tokener_parse(pmud_message_json(message));
        if (!*ret)
                return error_set(err, ERROR_INTERNAL, "pmud sent an answer that cannot be read");
        return 0;
}

int cli_take_reply(struct cli *cli, uint64_t id, struct json_object **ret, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        int r = receive(cli, id, 0, &reply, err);

        return r < 0 ? r : message_parse(reply, ret, err);
}

int cli_take_notification(struct cli *cli, struct json_object **ret, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *message = NULL;
        struct json_object *params = NULL;

        int r = receive(cli, 0, 0, &message, err);
        if (r == 0)
                r = message_parse(message, &params, err);
        if (r < 0)
                return r;

        *ret = object_new();
        field_set_text(*ret, "method", pmud_message_method(message));
        field_set(*ret, "params", params);
        return 0;
}

int cli_wait_reply(struct cli *cli, const char *method, uint64_t id, struct pmud_message **ret,
                   struct error *err)
{
        uint64_t began_ns = monotonic_ns();
        int r;

        if (!cli->signals)
                return receive(cli, id, PMUD_FOREVER, ret, err);

        do {
                uint64_t deadline_ns = MAX(signals_deadline(cli->signals, INTERRUPTED_PATIENCE_NS),
                                           began_ns + INTERRUPTED_PATIENCE_NS);

                if (monotonic_ns() >= deadline_ns)
                        return error_set(err, ERROR_INTERNAL, "pmud did not answer %s", method);
                signals_wait(cli->signals, pmud_connection_fd(cli->connection), deadline_ns);
                r = receive(cli, id, 0, ret, err);
        } while (r == -EAGAIN);
        return r;
}

int cli_call_text(struct cli *cli, const char *method, const char *params,
                  struct pmud_message **ret, struct error *err)
{
        uint64_t id;
        int r = send_text(cli, method, params, &id, err);

        return r < 0 ? r : cli_wait_reply(cli, method, id, ret, err);
}

int cli_call(struct cli *cli, const char *method, struct json_object *params,
             struct json_object **ret, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        int r = cli_call_text(cli, method, params ? object_text(params) : NULL, &reply, err);

        return r < 0 ? r : message_parse(reply, ret, err);
}

int cli_call_until(struct cli *cli, const char *method, struct json_object *params,
                   uint64_t deadline_ns, struct json_object **ret, struct error *err)
{
        uint64_t id;

        int r = cli_send(cli, method, params, &id, err);
        if (r < 0)
                return r;

        while ((r = cli_take_reply(cli, id, ret, err)) == -EAGAIN) {
                struct pollfd watched = { pmud_connection_fd(cli->connection), POLLIN };
                uint64_t now_ns = monotonic_ns();

                if (now_ns >= deadline_ns) {
                        pmud_discard_reply(cli->connection, id);
                        error_hint(err, "See 'systemctl status pmud' and 'journalctl -u pmud'.");
                        error_format(err, ERROR_INTERNAL, "pmud did not answer %s in time", method);
                        return -ETIMEDOUT;
                }
                poll(&watched, 1, (int)howmany(deadline_ns - now_ns, NS_PER_MS));
        }
        return r;
}

int cli_call_pages(struct cli *cli, const char *method, struct json_object *params,
                   page_handler *handle, void *context, struct error *err)
{
        int r;

        do {
                CLEANUP_JSON struct json_object *page = NULL;

                r = cli_call(cli, method, params, &page, err);
                if (r == 0)
                        r = handle(page, context, err);
                field_set(params, "cursor", json_object_get(field(page, "next")));
        } while (r == 0 && field(params, "cursor"));

        json_object_object_del(params, "cursor");
        return MIN(r, 0);
}

struct collection {
        struct json_object *params;
        const char *key;
        size_t max_items;
        struct json_object *all;
};

/* A page ends exactly at max_items, so that its `next` is the collection's. */
static void collection_limit(const struct collection *collection, size_t n_items)
{
        if (collection->max_items != SIZE_MAX)
                field_set_number(collection->params, "limit", collection->max_items - n_items);
}

static int collect_page(struct json_object *page, void *context, struct error *err)
{
        struct collection *collection = context;

        if (collection->all) {
                FIELD_FOREACH(item, page, collection->key)
                        field_append(collection->all, collection->key, json_object_get(item));
                field_set(collection->all, "next", json_object_get(field(page, "next")));
        } else {
                collection->all = json_object_get(page);
        }

        size_t n_items = field_length(collection->all, collection->key);
        collection_limit(collection, n_items);
        return n_items >= collection->max_items;
}

int cli_call_all(struct cli *cli, const char *method, struct json_object *params, const char *key,
                 size_t max_items, struct json_object **ret, struct error *err)
{
        struct collection collection = { params, key, max_items };

        collection_limit(&collection, 0);
        int r = cli_call_pages(cli, method, params, collect_page, &collection, err);
        if (r < 0) {
                json_object_put(collection.all);
                return r;
        }

        *ret = collection.all;
        return 0;
}
