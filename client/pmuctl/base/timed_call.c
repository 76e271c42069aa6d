#include "client/pmuctl/base/timed_call.h"

#include <poll.h>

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
