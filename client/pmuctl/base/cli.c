#include "client/pmuctl/base/cli.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "client/pmuctl/base/private.h"

enum {
        CONNECT_TIMEOUT_MS = 30000,
};

/* How long a call may still take after Ctrl-C. */
#define INTERRUPTED_PATIENCE_NS (10 * NS_PER_S)

__attribute__((weak)) const char program_name[] = "pmuctl";

PRINTF_LIKE(2, 0) static void note_write(int fd, const char *format, va_list arguments)
{
        char line[2 * sizeof(struct error)];

        vsnprintf(line, sizeof(line), format, arguments);
        CLEANUP(free) char *printable = string_printable(line);
        dprintf(fd, "%s: %s\n", program_name, printable);
}

void cli_note(const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        note_write(STDERR_FILENO, format, arguments);
        va_end(arguments);
}

static bool is_stderr(FILE *stream)
{
        struct stat a, b;

        return fstat(fileno(stream), &a) == 0 && fstat(STDERR_FILENO, &b) == 0 &&
               a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void cli_warn(const struct cli *cli, const char *format, ...)
{
        bool avoids_stderr = cli->output_is_parsed && is_stderr(cli->output.stream);
        CLEANUP(close)
        int terminal = avoids_stderr ? open("/dev/tty", O_WRONLY | O_CLOEXEC | O_NOCTTY) : -1;
        va_list arguments;

        va_start(arguments, format);
        if (!avoids_stderr || terminal >= 0)
                note_write(avoids_stderr ? terminal : STDERR_FILENO, format, arguments);
        va_end(arguments);
}

FILE *cli_output(struct cli *cli)
{
        return output_stream(&cli->output);
}

void cli_print_json(struct cli *cli, const void *value)
{
        fprintf(cli_output(cli), "%s\n", object_text(value));
}

int cli_catch_signals(struct cli *cli, struct error *err)
{
        return cli->signals ? 0 : signals_new(&cli->signals, err);
}

/* Takes the library's error, if r says that there is one. */
static int cli_check(struct cli *cli, int r, struct pmud_error *error, struct error *err)
{
        json_unref(steal(cli->error_data));
        if (r >= 0)
                return r;

        const char *data = pmud_error_data(error);

        cli->error_data = data ? (void *)json_tokener_parse(data) : NULL;
        cli->disconnected = r == -ECONNRESET || r == -ECONNREFUSED || r == -EPROTO;
        error_format(err, error_kind_from_name(pmud_error_kind(error)), "%s",
                     pmud_error_message(error));
        error_hint(err, "%s", (cli->daemon || cli->file) && !data ? "" : pmud_error_hint(error) ?: "");
        pmud_error_free(error);
        return r;
}

const char *cli_socket(const struct cli *cli)
{
        if (cli->reader || cli->daemon)
                return private_daemon_socket(cli->reader ?: cli->daemon);
        return cli->socket ? cli->socket : pmud_default_socket();
}

int cli_connect(struct cli *cli, struct error *err)
{
        struct pmud_error *error = NULL;
        int r;

        if (cli->connection)
                return 0;
        if (cli->private && !cli->daemon && !cli->reader) {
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

int cli_prepare_to_run(struct cli *cli, struct error *err)
{
        return cli_connect(cli, err) ?: cli_catch_signals(cli, err);
}

void cli_disconnect(struct cli *cli)
{
        pmud_connection_free(steal(cli->connection));
}

static int send_text(struct cli *cli, const char *method, const char *params, uint64_t *ret_id,
                     struct error *err)
{
        static const char *const changing[] = { "session.stage", "session.start", "session.stop",
                                                "session.mark", "session.delete" };
        struct pmud_error *error = NULL;

        if (cli->file && name_find(changing, ARRAY_SIZE(changing), method) >= 0)
                return error_set(err, ERROR_BAD_STATE, "%s is a file, which can only be read",
                                 cli->file);

        int r = cli_connect(cli, err);
        if (r < 0)
                return r;

        r = pmud_send(cli->connection, method, params, PMUD_FOREVER, ret_id, &error);
        return cli_check(cli, r, error, err);
}

int cli_send(struct cli *cli, struct rpc_call call, uint64_t *ret_id, struct error *err)
{
        return send_text(cli, call.method, call.params ? object_text(call.params) : NULL, ret_id,
                         err);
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

static int message_parse(const struct pmud_message *message, void **ret, struct error *err)
{
        if (!ret)
                return 0;

        *ret = json_tokener_parse(pmud_message_json(message));
        if (!json_object_is_type(*ret, json_type_object))
                return error_set(err, ERROR_INTERNAL, "pmud sent an answer that cannot be read");
        return 0;
}

int cli_take_reply(struct cli *cli, struct rpc_call call, uint64_t id, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;
        int r = receive(cli, id, 0, &reply, err);

        return r < 0 ? r : message_parse(reply, call.ret, err);
}

int cli_take_notification(struct cli *cli, struct rpc_interval_notification **ret_interval,
                          struct rpc_state_notification **ret_state, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *message = NULL;

        int r = receive(cli, 0, 0, &message, err);
        if (r < 0)
                return r;
        if (string_equal(pmud_message_method(message), "session.interval"))
                return message_parse(message, (void **)ret_interval, err);
        if (string_equal(pmud_message_method(message), "session.state"))
                return message_parse(message, (void **)ret_state, err);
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

int cli_call(struct cli *cli, struct rpc_call call, struct error *err)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;

        if (cli->patience_ns > 0)
                return cli_call_until(cli, call, monotonic_ns() + cli->patience_ns, err);

        int r = cli_call_text(cli, call.method, call.params ? object_text(call.params) : NULL,
                              &reply, err);

        return r < 0 ? r : message_parse(reply, call.ret, err);
}

int cli_call_until(struct cli *cli, struct rpc_call call, uint64_t deadline_ns, struct error *err)
{
        uint64_t id;

        int r = cli_send(cli, call, &id, err);
        if (r < 0)
                return r;

        while ((r = cli_take_reply(cli, call, id, err)) == -EAGAIN) {
                struct pollfd watched = { pmud_connection_fd(cli->connection), POLLIN };
                uint64_t now_ns = monotonic_ns();

                if (now_ns >= deadline_ns) {
                        pmud_discard_reply(cli->connection, id);
                        error_hint(err, "See 'systemctl status pmud' and 'journalctl -u pmud'.");
                        error_format(err, ERROR_INTERNAL, "pmud did not answer %s in time",
                                     call.method);
                        return -ETIMEDOUT;
                }
                poll(&watched, 1, (int)howmany(deadline_ns - now_ns, NS_PER_MS));
        }
        return r;
}

/* Gives whether a page follows this one. */
static bool set_cursor(struct rpc_params *params, const struct json_object *page)
{
        field_set(params, cursor, json_ref(map_get(page, "next")));
        return field(params, cursor);
}

int cli_next_page(struct cli *cli, struct rpc_call call, struct error *err)
{
        if (*call.ret && !set_cursor(call.params, *call.ret)) {
                field_remove(call.params, cursor);
                return 0;
        }
        json_unref(steal(*call.ret));

        int r = cli_call(cli, call, err);
        field_remove(call.params, cursor);
        return r < 0 ? r : 1;
}

int cli_call_all(struct cli *cli, struct rpc_call call, const char *key, size_t max_items,
                 struct error *err)
{
        CLEANUP_JSON void *all = NULL;
        CLEANUP_JSON void *page = NULL;
        int r = 1;

        for (size_t n = 0; r > 0 && n < max_items; n = json_length(map_get(all, key))) {
                /* A page ends exactly at max_items, so that its `next` is right for the whole. */
                if (max_items != SIZE_MAX)
                        field_set_number(call.params, limit, max_items - n);
                r = cli_next_page(cli, (struct rpc_call){ call.method, call.params, &page }, err);
                if (r > 0 && all) {
                        JSON_FOREACH(item, (JSON_ARRAY(void))map_get(page, key))
                                untyped_append(map_need(all, key, json_type_array), json_ref(item));
                        map_set(all, "next", json_ref(map_get(page, "next")));
                }
                all = all ?: json_ref(page);
        }
        if (r < 0)
                return r;
        *call.ret = steal(all);
        return 0;
}
