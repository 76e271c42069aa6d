#include "client/pmuctl/measure/measurement.h"

#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/render/render.h"
#include "client/pmuctl/text/format.h"

static int start_queued(struct cli *cli, struct rpc_call start, struct error *err)
{
        uint64_t id;

        if (!cli->signals)
                return cli_call(cli, start, err);

        int r = cli_send(cli, start, &id, err);
        if (r < 0)
                return r;

        while ((r = cli_take_reply(cli, start, id, err)) == -EAGAIN) {
                if (cli->signals->interruption) {
                        error_format(err, ERROR_BUSY, "interrupted while waiting for the counters");
                        return -EINTR;
                }
                signals_wait(cli->signals, pmud_connection_fd(cli->connection), NO_DEADLINE);
        }
        return r;
}

int session_start(struct cli *cli, struct rpc_params *params, uint64_t wait_ns,
                  struct rpc_session_state **ret, struct error *err)
{
        int r = cli_call(cli, RPC(session.start, params, ret), err);
        if (r != -EBUSY)
                return r;
        if (wait_ns == 0) {
                error_hint(err, "To queue for them, add --wait, as in '--wait 1m'.");
                return r;
        }

        cli_note("waiting up to %s for:", format_duration(wait_ns).text);
        holders_print(stderr, field(cli->error_data, holders));

        *err = (struct error){ 0 };
        field_set_number(params, wait_ms, ms_from_ns(wait_ns));
        r = start_queued(cli, RPC(session.start, params, ret), err);
        field_remove(params, wait_ms);
        return r;
}

int session_stop(struct cli *cli, struct rpc_params *params, struct rpc_result **ret,
                 struct error *err)
{
        int r = cli_call(cli, RPC(session.stop, params, ret), err);

        if (r < 0)
                *ret = json_ref(field(cli->error_data, result));
        return r;
}
