/* trigger.set, trigger.list and trigger.delete. */
#include "daemon/config/json.h"
#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/session_json.h"
#include "daemon/trigger/triggers.h"

static const struct field set_params[] = {
        { "session", FIELD_SESSION, .required = true, .hint = SESSION_HINT },
        { "trigger", FIELD_OBJECT, .required = true,
          .hint = "A trigger looks like {\"name\":\"faults\",\"when\":\"[page-faults] > "
                  "50000\"}." },
        { 0 },
};

static int on_set(struct call *call, json_object *params, struct error *err)
{
        CLEANUP(trigger_config_clear) struct trigger_config config = { 0 };

        int r = trigger_from_json(&config, field_get(params, "trigger"), "trigger", err);
        if (r >= 0)
                client_set_trigger(call->connection->client, &call->request, &call->session,
                                   call->services->triggers, &config);
        return r;
}

static void write_set(struct json_writer *json, const struct answer *answer)
{
        json_put_u64(json, "session", answer->session);
}

static void write_trigger(struct json_writer *json, const struct trigger *trigger)
{
        trigger_write(json, &trigger->config);
        json_put_u64_if(json, "uid", trigger->uid != FILE_UID, trigger->uid);
        json_put_u64_if(json, "session", trigger->session > 0, trigger->session);
        json_put_string(json, "always_on", trigger->config.session);
        json_put_u64(json, "firings", trigger->n_firings);
        json_put_u64(json, "failures", trigger->n_failures);
        json_put_u64(json, "capped_intervals", trigger->n_capped);
        json_put_u64(json, "unknown_intervals", trigger->n_unknown);
        json_put_string(json, "problem", trigger->problem.kind ? trigger->problem.message : NULL);
        if (trigger->last.at_us != 0) {
                json_begin_object(json, "last");
                firing_write(json, &trigger->last);
                json_end_object(json);
        }
}

static const struct field list_params[] = { { 0 } };

static int on_list(struct call *call, json_object *params, struct error *err)
{
        const struct client *client = call->connection->client;
        struct json_writer *json = call_begin_result(call);

        json_begin_array(json, "triggers");
        TAILQ_FOREACH_SAFE(trigger, &call->services->triggers->list, link) {
                if (!trigger_is_shown_to(trigger, client))
                        continue;
                json_begin_object(json, NULL);
                write_trigger(json, trigger);
                json_end_object(json);
        }
        json_end_array(json);
        call_end_result(call);
        return 0;
}

static const struct field delete_params[] = {
        { "name", FIELD_TEXT, 1, MAX_TRIGGER_NAME_BYTES, .required = true },
        { "uid", FIELD_NUMBER, 0, FILE_UID - 1 },
        { 0 },
};

static int on_delete(struct call *call, json_object *params, struct error *err)
{
        const struct client *client = call->connection->client;

        int r = triggers_delete(call->services->triggers, client,
                                (uid_t)field_number(params, "uid", client->peer.uid),
                                field_text(params, "name"), err);
        if (r >= 0)
                call_reply_json(call, "{}");
        return r;
}

const struct method trigger_methods[] = {
        { "trigger.set", ROLE_USER, set_params, on_set, write_set },
        { "trigger.list", ROLE_USER, list_params, on_list },
        { "trigger.delete", ROLE_USER, delete_params, on_delete },
        { 0 },
};
