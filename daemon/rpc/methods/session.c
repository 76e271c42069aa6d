/* The methods that take a session through its life. */
#include "daemon/config/json.h"
#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/result_json.h"
#include "daemon/rpc/session_json.h"

static const struct field stage_params[] = {
        { "config", FIELD_OBJECT, .required = true,
          .hint = "A config looks like {\"events\":[\"cycles\"],\"target\":{\"cpus\":\"all\"}}." },
        { "session", FIELD_SESSION, .hint = SESSION_HINT },
        { "run", FIELD_NUMBER, 1, UINT32_MAX },
        { 0 },
};

static int on_stage(struct call *call, json_object *params, struct error *err)
{
        struct config *config;

        int r = config_from_json(&config, field_get(params, "config"), err);
        if (r < 0)
                return r;

        client_stage(call->connection->client, &call->request,
                     field_get(params, "session") ? &call->session : NULL, config);
        return 0;
}

static void write_staged(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->session);
        json_put_string(json, "state", state_names[answer->state]);
        json_begin_object(json, "plan");
        json_put_bool(json, "can_start", answer->n_holders == 0);
        holders_write(json, "holders", answer->holders, answer->n_holders);
        json_put_u64(json, "descendants_left_out", answer->n_left_out);
        plan_write(json, answer->plan);
        json_end_object(json);
}

static const struct field start_params[] = {
        SESSION_PARAMS,
        { "wait_ms", FIELD_NUMBER, 0, MAX_DURATION_MS },
        { 0 },
};

static int on_start(struct call *call, json_object *params, struct error *err)
{
        uint64_t wait_ms = field_number(params, "wait_ms", 0);

        int r = wait_ms > 0 ? call_check_may_wait(call, err) : 0;
        if (r < 0)
                return r;

        client_start(call->connection->client, &call->request, &call->session, wait_ms);
        return 0;
}

static void write_state(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->session);
        json_put_string(json, "state", state_names[answer->state]);
        json_put_u64(json, "run", answer->run);
}

static int on_subscribe(struct call *call, json_object *params, struct error *err)
{
        call->connection->per = call->per;
        client_subscribe(call->connection->client, &call->request, &call->session);
        return 0;
}

static const struct field wait_params[] = {
        SESSION_PARAMS,
        PER_PARAM,
        { "timeout_ms", FIELD_NUMBER, 0, MAX_DURATION_MS,
          .hint = "Leave it out to wait for ever." },
        { 0 },
};

static int on_wait(struct call *call, json_object *params, struct error *err)
{
        int r = call_check_may_wait(call, err);
        if (r < 0)
                return r;

        client_wait(call->connection->client, &call->request, &call->session,
                    field_number(params, "timeout_ms", WAIT_FOREVER));
        return 0;
}

static void write_result(struct json_writer *json, const struct answer *answer)
{
        run_result_write(json, answer->result, answer->per);
}

static const struct field mark_params[] = {
        SESSION_PARAMS,
        { "label", FIELD_TEXT, 1, LIMIT_NAME_BYTES, .required = true,
          .hint = "It names the phase that ends now." },
        { "units", FIELD_NUMBER, 0, UINT64_MAX },
        { 0 },
};

static int on_mark(struct call *call, json_object *params, struct error *err)
{
        client_mark(call->connection->client, &call->request, &call->session,
                    field_text(params, "label"), field_number(params, "units", 0));
        return 0;
}

static void write_mark(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->result->session);
        json_put_u64(json, "run", answer->result->run);
        mark_write(json, answer->result, answer->mark);
}

static const struct field delete_params[] = { SESSION_PARAMS, { 0 } };

static void write_deleted(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->session);
}

const struct method session_methods[] = {
        { "session.read", ROLE_USER, result_params, NULL, write_result, client_read },
        { "session.stage", ROLE_USER, stage_params, on_stage, write_staged },
        { "session.start", ROLE_USER, start_params, on_start, write_state },
        { "session.stop", ROLE_USER, result_params, NULL, write_result, client_stop },
        { "session.wait", ROLE_USER, wait_params, on_wait, write_result },
        { "session.subscribe", ROLE_USER, result_params, on_subscribe, write_state },
        { "session.mark", ROLE_USER, mark_params, on_mark, write_mark },
        { "session.delete", ROLE_USER, delete_params, NULL, write_deleted, client_delete },
        { 0 },
};
