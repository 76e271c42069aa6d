#include "client/pmuctl/measure/control.h"

#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/render/holders.h"
#include "client/pmuctl/text/format.h"

static int start_queued(struct cli *cli, struct json_object *params, struct json_object **ret,
                        struct error *err)
{
        uint64_t id;

        if (!cli->signals)
                return cli_call(cli, "session.start", params, ret, err);

        int r = cli_send(cli, "session.start", params, &id, err);
        if (r < 0)
                return r;

        while ((r = cli_take_reply(cli, id, ret, err)) == -EAGAIN) {
                if (cli->signals->interruption) {
                        error_format(err, ERROR_BUSY, "interrupted while waiting for the counters");
                        return -EINTR;
                }
                signals_wait(cli->signals, pmud_connection_fd(cli->connection), NO_DEADLINE);
        }
        return r;
}

int session_start(struct cli *cli, struct json_object *params, uint64_t wait_ns,
                  struct json_object **ret, struct error *err)
{
        int r = cli_call(cli, "session.start", params, ret, err);
        if (r != -EBUSY)
                return r;
        if (wait_ns == 0) {
                error_hint(err, "To queue for them, add --wait, as in '--wait 1m'.");
                return r;
        }

        cli_note("waiting up to %s for:", format_duration(wait_ns).text);
        holders_print(stderr, cli->error_data, "holders");

        *err = (struct error){ 0 };
        field_set_number(params, "wait_ms", ms_from_ns(wait_ns));
        r = start_queued(cli, params, ret, err);
        json_object_object_del(params, "wait_ms");
        return r;
}

int session_stop(struct cli *cli, struct json_object *params, struct json_object **ret,
                 struct error *err)
{
        int r = cli_call(cli, "session.stop", params, ret, err);

        if (r < 0)
                *ret = json_object_get(field(cli->error_data, "result"));
        return r;
}
