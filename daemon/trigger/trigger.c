#include "daemon/trigger/trigger.h"

#include "daemon/base/log.h"
#include "daemon/machine/cgroup.h"
#include "daemon/store/tables/firings.h"
#include "daemon/store/tables/triggers.h"
#include "proto/json_writer.h"

#define DAY_NS (INT64_C(86400) * (int64_t)NS_PER_S)

/* By the daemon's own ids, since whoever staged the session may have known them by others. */
static void write_processes(struct json_writer *json, const struct session *session)
{
        const struct target *target = &session->config->target;
        const struct process_identity *staged = &session->record->process;
        const struct process *list = session->run ? session->run->target.process : NULL;
        bool children = target->kind == TARGET_PID && target->children;

        if (target->kind == TARGET_TID) {
                json_put_i64(json, "tid", staged->tid);
                return;
        }

        if (list && target->n_pids > 0) {
                json_begin_array(json, "pids");
                PROCESSES_FOREACH(process, list)
                        if (!process->is_descendant && !process_has_exited(process))
                                json_put_i64(json, NULL, process->identity.pid);
                json_end_array(json);
        } else {
                json_put_i64(json, "pid", staged->pid);
        }
        /* The children that the run has counted are older than the recording. */
        json_put_bool(json, children ? "tree" : "children", children);
}

static void write_target(struct json_writer *json, const struct session *session)
{
        const struct target *target = &session->config->target;

        json_begin_object(json, "target");
        if (target_is_task(target)) {
                write_processes(json, session);
        } else if (target->kind == TARGET_CGROUP) {
                size_t length = (size_t)(cgroup_pattern(target->cgroup) - target->cgroup);

                length -= length > 0 && target->cgroup[length - 1] == '/';
                json_put_text(json, "cgroup", length > 0 ? target->cgroup : "/", MAX(length, 1));
        } else {
                CLEANUP(free)
                char *cpus = target->all_cpus ? strdup("all") : cpuset_format(&target->cpus);

                json_put_string(json, "cpus", cpus);
        }
        json_end_object(json);
}

int trigger_make_recording(struct config **ret, const struct trigger_config *config,
                           const struct session *session, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct json_writer json = { .out = &text };
        char watched[24];

        json_begin_object(&json, NULL);
        json_begin_array(&json, "events");
        json_begin_object(&json, NULL);
        json_put_string(&json, "event", config->record ?: "default");
        json_put_u64(&json, "frequency", config->frequency_hz);
        json_put_bool(&json, "callchain", true);
        json_put_string(&json, "unwind", "auto");
        json_end_object(&json);
        json_end_array(&json);

        write_target(&json, session);
        json_put_u64(&json, "duration_ms", config->duration_ms);
        json_put_string(&json, "command", config->when);

        snprintf(watched, sizeof(watched), "%" PRIu64, session_id(session));
        json_begin_object(&json, "labels");
        json_put_string(&json, "trigger", config->name);
        json_put_string(&json, "watched", watched);
        json_end_object(&json);
        json_end_object(&json);
        return text.failed ? error_no_memory(err)
                           : session->manager->decode_config(ret, text.data, err);
}

int trigger_check_plan(const struct plan *plan, struct error *err)
{
        for (size_t i = 0; i < plan->list.n_events; i++) {
                if (plan->events[i].quality != QUALITY_UNSUPPORTED)
                        continue;
                error_hint(err, "Without 'record', a trigger samples what this machine can.");
                return error_set(err, ERROR_UNSUPPORTED, "cannot sample '%s': %s",
                                 plan->list.events[i].name, plan->events[i].reason ?: "");
        }
        return 0;
}

/* Answers and intervals come from inside the session layer, so each step waits for the loop. */
static void trigger_go_to(struct trigger *trigger, enum trigger_state state)
{
        trigger->state = state;
        timer_set(trigger->client->manager->runtime.timers, &trigger->timer, 0, 0);
}

/* The end of a firing's start, whether or not it has a recording. */
static void trigger_tell(struct trigger *trigger, const struct error *err)
{
        struct manager *manager = trigger->client->manager;
        struct firing firing = trigger->last;
        const struct session *session = session_find(manager, firing.session);
        char outcome[sizeof(err->message) + 32];

        trigger->problem = err ? *err : (struct error){ 0 };
        trigger->n_firings++;
        trigger->n_failures += err != NULL;
        if (err) {
                firing.recording = 0;
                snprintf(outcome, sizeof(outcome), "cannot record: %s", err->message);
        } else {
                snprintf(outcome, sizeof(outcome), "records session %" PRIu64, firing.recording);
        }

        log_audit("triggered", trigger->client->peer.uid, trigger->client->peer.pid, firing.session,
                  "'%s' on session %" PRIu64 ", as %s, and %s", firing.trigger, firing.session,
                  trigger->config.when, outcome);
        store_add_firing(manager->runtime.store, &firing);
        if (session)
                session_announce_firing(session, &firing, err);
}

static void on_answer(struct request *request, const struct answer *answer)
{
        struct trigger *trigger = CONTAINER_OF(request, struct trigger, request);
        enum trigger_state next = TRIGGER_WATCHING;
        const struct error *err = answer->error;
        struct error unsupported = { 0 };

        trigger->is_asking = false;
        if (trigger->state == TRIGGER_MARKING) {
                if (err)
                        log_warning("trigger '%s' cannot set its mark: %s", trigger->config.name,
                                    err->message);
                next = TRIGGER_STAGING;
        } else if (trigger->state == TRIGGER_STAGING && !err) {
                trigger->last.recording = answer->session;
                err = trigger_check_plan(answer->plan, &unsupported) < 0 ? &unsupported : NULL;
                next = TRIGGER_STARTING;
        } else if (trigger->state == TRIGGER_STARTING && !err) {
                trigger_tell(trigger, NULL);
                next = TRIGGER_RECORDING;
        } else if (trigger->state == TRIGGER_RECORDING) {
                trigger->recorded_ns = monotonic_ns();
        } else if (trigger->state == TRIGGER_DISCARDING) {
                trigger->last.recording = 0;
        }

        if (err && (trigger->state == TRIGGER_STAGING || trigger->state == TRIGGER_STARTING)) {
                trigger_tell(trigger, err);
                next = trigger->last.recording > 0 ? TRIGGER_DISCARDING : TRIGGER_WATCHING;
        }
        trigger_go_to(trigger, next);
}

static void trigger_step(struct timer *timer)
{
        struct trigger *trigger = CONTAINER_OF(timer, struct trigger, timer);
        struct session_ref recording = { trigger->last.recording };
        struct request *request = &trigger->request;
        struct client *client = trigger->client;
        char label[MAX_TRIGGER_NAME_BYTES + sizeof("trigger ")];

        if (trigger->is_asking || client->manager->closing)
                return;

        trigger->is_asking = trigger->state != TRIGGER_WATCHING;
        snprintf(label, sizeof(label), "trigger %s", trigger->config.name);
        if (trigger->state == TRIGGER_MARKING)
                client_mark(
                        client, request,
                        &(struct session_ref){ trigger->last.session, .run = trigger->last.run },
                        label, 0);
        else if (trigger->state == TRIGGER_STAGING)
                client_stage(client, request, NULL, steal(trigger->recording));
        else if (trigger->state == TRIGGER_STARTING)
                /* Any later, the moment would be over. */
                client_start(client, request, &recording, trigger->config.duration_ms);
        else if (trigger->state == TRIGGER_RECORDING)
                client_wait(client, request, &recording, WAIT_FOREVER);
        else if (trigger->state == TRIGGER_DISCARDING)
                client_delete(client, request, &recording);
        else if (trigger->is_removed)
                trigger_free(trigger);
}

static void trigger_remember(struct trigger *trigger, int64_t fired_ns)
{
        trigger->fired_ns[trigger->n_remembered++ % MAX_FIRINGS_PER_DAY] = fired_ns;
}

/* Whether its nth last firing was less than so long ago. */
static bool trigger_fired_within(const struct trigger *trigger, uint64_t nth, int64_t span_ns)
{
        return trigger->n_remembered >= nth &&
               (int64_t)monotonic_ns() - trigger->fired_ns[(trigger->n_remembered - nth) %
                                                           MAX_FIRINGS_PER_DAY] <
                       span_ns;
}

static void trigger_fire(struct trigger *trigger, const struct session *session,
                         const struct interval_counts *interval)
{
        struct error err = { 0 };

        trigger->last = (struct firing){ .uid = trigger->uid,
                                         session_id(session),
                                         interval->layout->run,
                                         interval->time_ns,
                                         wall_clock_us() };
        snprintf(trigger->last.trigger, sizeof(trigger->last.trigger), "%s", trigger->config.name);
        trigger_remember(trigger, (int64_t)monotonic_ns());
        trigger->n_in_a_row = 0;
        trigger->is_capped = false;
        if (trigger_make_recording(&trigger->recording, &trigger->config, session, &err) < 0)
                trigger_tell(trigger, &err);
        else
                trigger_go_to(trigger, TRIGGER_MARKING);
}

static void trigger_bind(struct trigger *trigger, const struct result *layout)
{
        if (trigger->bound_session == layout->session && trigger->bound_run == layout->run)
                return;

        trigger->bound_session = layout->session;
        trigger->bound_run = layout->run;
        trigger->n_in_a_row = 0;
        trigger->problem = (struct error){ 0 };
        if (condition_bind(&trigger->condition, trigger->config.when, layout, &trigger->problem) <
            0)
                log_error("trigger '%s' cannot fire: %s. %s", trigger->config.name,
                          trigger->problem.message, trigger->problem.hint);
}

void trigger_take_interval(struct trigger *trigger, const struct session *session,
                           const struct interval_counts *interval)
{
        const struct trigger_config *config = &trigger->config;

        if (trigger->state != TRIGGER_WATCHING)
                return;

        trigger_bind(trigger, interval->layout);
        enum truth truth = condition_evaluate(&trigger->condition, interval);
        trigger->n_unknown += truth == TRUTH_UNKNOWN;
        trigger->n_in_a_row =
                truth == TRUTH_TRUE ? MIN(trigger->n_in_a_row + 1, config->n_intervals) : 0;
        if (trigger->n_in_a_row < config->n_intervals ||
            trigger_fired_within(trigger, 1, (int64_t)(config->cooldown_ms * NS_PER_MS)))
                return;

        if (!trigger_fired_within(trigger, config->max_per_day, DAY_NS)) {
                trigger_fire(trigger, session, interval);
                return;
        }
        if (!trigger->is_capped)
                log_warning("trigger '%s' holds back, having reached max_per_day = %u",
                            config->name, config->max_per_day);
        trigger->is_capped = true;
        trigger->n_capped++;
}

bool trigger_watches(const struct trigger *trigger, const struct session *session)
{
        const struct record *record = session->record;
        bool is_named =
                trigger->session > 0
                        ? trigger->session == record->session
                        : record->always_on && string_equal(trigger->config.session, record->name);

        return is_named && !trigger->is_removed && client_may_see(trigger->client, session);
}

bool trigger_has_recorded_since(const struct trigger *trigger, uint64_t since_ns)
{
        return trigger->state == TRIGGER_STARTING || trigger->state == TRIGGER_RECORDING ||
               trigger->recorded_ns > since_ns;
}

/* So the cooldown and the cap hold through a restart, and when it is set again. */
static void on_firings(void *context, const struct firing *firings, size_t n_firings)
{
        struct trigger *trigger = context;
        int64_t now_ns = (int64_t)monotonic_ns(), now_us = wall_clock_us();

        for (size_t i = 0; i < n_firings; i++) {
                trigger->last = firings[i];
                trigger_remember(trigger,
                                 now_ns - MAX(now_us - firings[i].at_us, 0) * (int64_t)NS_PER_US);
        }
        trigger->is_asking = false;
        trigger_go_to(trigger, TRIGGER_WATCHING);
        manager_release(trigger->client->manager);
}

int trigger_new(struct trigger_list *list, struct manager *manager, const struct peer *peer,
                uid_t uid, struct trigger_config *config, uint64_t session, struct error *err)
{
        static const struct listener deaf = { 0 };
        struct peer own = *peer;

        CLEANUP(free) struct trigger *trigger = malloc(sizeof(*trigger));
        if (!trigger)
                return error_no_memory(err);

        *trigger = (struct trigger){ *config,
                                     uid,
                                     session,
                                     .is_asking = true,
                                     .request.finish = on_answer,
                                     .timer.fire = trigger_step,
                                     .list = list };
        own.has_own_pids = false;
        int r = client_new(&trigger->client, manager, &own, &deaf, NULL, err);
        if (r < 0)
                return r;
        if (store_firings(manager->runtime.store, uid, config->name,
                          wall_clock_us() - DAY_NS / (int64_t)NS_PER_US, on_firings, trigger) < 0) {
                client_hang_up(trigger->client);
                return error_no_memory(err);
        }

        manager->n_outstanding++;
        *config = (struct trigger_config){ 0 };
        TAILQ_INSERT_TAIL(list, trigger, link);
        steal(trigger);
        return 0;
}

static int trigger_store(const struct trigger *trigger, struct cursor data)
{
        return store_keep_trigger(trigger->client->manager->runtime.store,
                                  &(struct kept_trigger){ trigger->uid, trigger->config.name,
                                                          trigger->kept_session, trigger->kept_run,
                                                          data });
}

void trigger_keep(struct trigger *trigger, const struct session *session)
{
        CLEANUP(buffer_clear) struct buffer data = { 0 };
        const struct run *run = session->run;

        if (trigger->uid == FILE_UID || !run || !run_survives(run) ||
            (trigger->kept_session == session_id(session) &&
             trigger->kept_run == run->setup.number))
                return;

        peer_save(&trigger->client->peer, &data);
        FIELDS_FOREACH(field, trigger_fields)
                if (field->type == FIELD_TEXT)
                        buffer_add_format(&data, "%s%c",
                                          *member_text(field, &trigger->config) ?: "", '\0');
                else
                        buffer_add_varint(&data, member_number(field, &trigger->config));

        trigger->kept_session = session_id(session);
        trigger->kept_run = run->setup.number;
        /* The next interval tries again. */
        if (data.failed ||
            trigger_store(trigger, (struct cursor){ (const uint8_t *)data.data, data.size }) < 0)
                trigger->kept_run = 0;
}

int trigger_decode(struct trigger_config *config, struct peer *peer, struct cursor in)
{
        int r = peer_restore(peer, &in);

        FIELDS_FOREACH(field, trigger_fields) {
                if (field->type == FIELD_TEXT) {
                        const char *text = cursor_text(&in) ?: "";

                        r = r ?: field->required && !text[0] ? -EBADMSG : 0;
                        r = r ?: string_set(member_text(field, config), text[0] ? text : NULL);
                } else {
                        uint64_t number = cursor_varint(&in);

                        r = r ?: number < field->min || number > field->max ? -EBADMSG : 0;
                        member_set_number(field, config, number);
                }
        }
        return in.failed ? -EBADMSG : r;
}

void trigger_remove(struct trigger *trigger)
{
        if (trigger->kept_session > 0)
                trigger_store(trigger, (struct cursor){ 0 });
        trigger->kept_session = 0;
        trigger->is_removed = true;
        trigger_go_to(trigger, trigger->state);
}

void trigger_free(struct trigger *trigger)
{
        timer_cancel(trigger->client->manager->runtime.timers, &trigger->timer);
        TAILQ_REMOVE(trigger->list, trigger, link);
        client_hang_up(trigger->client);
        trigger_config_clear(&trigger->config);
        condition_clear(&trigger->condition);
        config_free(trigger->recording);
        free(trigger);
}
