#include "client/lib/self/self.h"

#include <limits.h>
#include <sys/socket.h>

#include "client/lib/message.h"
#include "client/lib/self/memory.h"
#include "client/lib/self/options.h"
#include "client/lib/self/region.h"
#include "client/lib/self/thread.h"
#include "proto/wrapper.h"

enum {
        DEFAULT_TIMEOUT_MS = 2000
};

int self_check(const struct pmud_self *self, struct pmud_error **error)
{
        if (!self)
                return failure_set(error, -ECONNREFUSED, "The error of pmud_self_open() says why.",
                                   "there is no session");
        if (!*self->unforked)
                return failure_set(error, -EBADFD, "Open another with pmud_self_open().",
                                   "the session belongs to the parent of this process");
        return 0;
}

int exchange_begin(struct exchange *exchange, struct pmud_self *self, struct pmud_error **error)
{
        uint64_t deadline_ns = monotonic_ns() + (uint64_t)self->timeout_ms * NS_PER_MS;
        struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
                                     (long)(deadline_ns % NS_PER_S) };

        if (pthread_mutex_clocklock(&self->connection_lock, CLOCK_MONOTONIC, &deadline) != 0)
                return failure_set(error, -ETIMEDOUT, NULL,
                                   "pmud did not answer another thread in time");
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &exchange->cancel_state);
        exchange->self = self;
        return 0;
}

void exchange_end_cleanup(struct exchange *exchange)
{
        if (!exchange->self)
                return;

        pthread_mutex_unlock(&exchange->self->connection_lock);
        pthread_setcancelstate(exchange->cancel_state, NULL);
}

int exchange_call(struct exchange *exchange, const char *method, const char *params,
                  struct pmud_message **ret, struct pmud_error **error)
{
        struct pmud_self *self = exchange->self;
        CLEANUP(pmud_error_free) struct pmud_error *failure = NULL;
        struct pmud_connection *fresh;

        int r = pmud_call(self->connection, method, params, self->timeout_ms, ret, &failure);
        if (r != -ECONNRESET)
                return r < 0 ? failure_copy(error, failure) : 0;

        r = pmud_connect(&fresh, self->socket, self->timeout_ms, error);
        if (r < 0)
                return r;

        pmud_connection_free(self->connection);
        self->connection = fresh;
        return pmud_call(self->connection, method, params, self->timeout_ms, ret, error);
}

void self_free(struct pmud_self *self)
{
        if (!self || atomic_fetch_sub(&self->n_references, 1) > 1)
                return;

        if (self->has_key)
                pthread_key_delete(self->key);
        /* At a fork, another thread may have been half way through changing it. */
        if (pthread_mutex_trylock(&self->connection_lock) == 0) {
                pmud_connection_free(self->connection);
                pthread_mutex_unlock(&self->connection_lock);
        }
        wiped_on_fork_free(self->unforked, sizeof(*self->unforked));
        region_lists_free(self->region_lists);
        json_object_put(self->staged);
        free(self->events);
        free(self->socket);
        free(self);
}

static int self_new(struct pmud_self **ret, const struct pmud_self_options *options,
                    struct pmud_error **error)
{
        CLEANUP(self_free) struct pmud_self *self = malloc(sizeof(*self));
        if (!self)
                return failure_no_memory(error);

        *self = (struct pmud_self){
                .n_references = 1,
                .unforked = wiped_on_fork_new(sizeof(*self->unforked)),
                .timeout_ms = options->timeout_ms < 0 ? INT_MAX
                                                      : options->timeout_ms ?: DEFAULT_TIMEOUT_MS,
                .connection_lock = PTHREAD_MUTEX_INITIALIZER,
                .regions_lock = PTHREAD_MUTEX_INITIALIZER,
        };
        if (!self->unforked ||
            string_set(&self->socket, options->socket ?: pmud_default_socket()) < 0)
                return failure_no_memory(error);
        *self->unforked = true;

        self->has_key = pthread_key_create(&self->key, thread_on_exit) == 0;
        if (!self->has_key)
                return failure_set(error, -EDQUOT, "Close the sessions that are not in use.",
                                   "the process has no thread-specific key left");

        int r = pmud_connect(&self->connection, self->socket, self->timeout_ms, error);
        if (r < 0)
                return r;

        *ret = steal(self);
        return 0;
}

/* Takes the value, which is NULL if it could not be made. */
static bool object_set(json_object *object, const char *key, json_object *value)
{
        if (value && json_object_object_add(object, key, value) == 0)
                return true;
        json_object_put(value);
        return false;
}

static bool config_add_events(json_object *config, const char *text)
{
        if (!json_object_object_get(config, "events") &&
            !object_set(config, "events", json_object_new_array()))
                return false;

        /* The daemon says what is wrong with anything but an array. */
        json_object *events = json_object_object_get(config, "events");
        if (!json_object_is_type(events, json_type_array))
                return true;

        json_object *added = json_object_new_string(text);
        if (added && json_object_array_add(events, added) == 0)
                return true;
        json_object_put(added);
        return false;
}

static bool config_add_wrapper(json_object *config)
{
        const char *wrapper = secure_getenv("PMUD_SESSION");
        uint64_t id;

        if (!wrapper || number_parse(wrapper, &id) < 0)
                return true;
        if (!json_object_object_get(config, "labels") &&
            !object_set(config, "labels", json_object_new_object()))
                return false;

        json_object *labels = json_object_object_get(config, "labels");
        return !json_object_is_type(labels, json_type_object) ||
               json_object_object_length(labels) >= LIMIT_LABELS ||
               object_set(labels, WRAPPER_LABEL, json_object_new_string(wrapper));
}

static int stage_params_write(struct buffer *params, const struct pmud_self_options *options,
                              struct pmud_error **error)
{
        CLEANUP(json_object_put) json_object *config = json_tokener_parse(options->config ?: "{}");

        if (!json_object_is_type(config, json_type_object))
                return failure_set(error, -EINVAL, "An example is {\"fit\":\"rotate\"}.",
                                   "the config is not a JSON object");
        if (json_object_object_get(config, "target") || json_object_object_get(config, "attached"))
                return failure_set(error, -EINVAL, "Leave them out.",
                                   "the library sets the config's 'target' and 'attached' itself");

        if (!object_set(config, "target", json_tokener_parse("{\"self\":true}")) ||
            !object_set(config, "attached", json_object_new_boolean(true)) ||
            (options->name && !object_set(config, "name", json_object_new_string(options->name))) ||
            (options->events && !config_add_events(config, options->events)) ||
            !config_add_wrapper(config))
                return failure_no_memory(error);

        const char *text = json_object_to_json_string_ext(config, JSON_C_TO_STRING_PLAIN);
        if (text)
                buffer_add_format(params, "{\"config\":%s}", text);
        return !text || params->failed ? failure_no_memory(error) : 0;
}

static int self_stage(struct pmud_self *self, const char *params, struct pmud_error **error)
{
        CLEANUP(pmud_message_free) struct pmud_message *reply = NULL;

        int r = pmud_call(self->connection, "session.stage", params, self->timeout_ms, &reply,
                          error);
        if (r < 0)
                return r;

        self->staged = json_tokener_parse(pmud_message_json(reply));
        self->session = reply_number(self->staged, "session");

        const json_object *plan = json_object_object_get(self->staged, "plan");
        self->n_events = reply_length(plan, "events");
        if (self->session == 0 || self->n_events > LIMIT_EVENTS)
                return failure_bad_reply(error, "session.stage");

        self->events = calloc(self->n_events + 1, sizeof(*self->events));
        if (!self->events)
                return failure_no_memory(error);

        for (size_t i = 0; i < self->n_events; i++) {
                const json_object *event = reply_item(plan, "events", i);

                self->events[i] = (struct pmud_event){
                        .name = reply_text(event, "name") ?: "",
                        .unit = reply_text(event, "unit"),
                        .scale = json_object_get_double(json_object_object_get(event, "scale")),
                        .reason = reply_text(event, "reason"),
                };
        }
        return 0;
}

static int self_start(struct pmud_self *self, int wait_ms, struct pmud_error **error)
{
        char params[80];

        wait_ms = wait_ms < 0 ? INT_MAX : wait_ms;
        snprintf(params, sizeof(params), "{\"session\":%" PRIu64 ",\"wait_ms\":%d}", self->session,
                 wait_ms);
        int r = pmud_call(self->connection, "session.start", params,
                          (int)MIN((int64_t)self->timeout_ms + wait_ms, INT_MAX), NULL, error);
        if (r >= 0 || r == -ETIMEDOUT)
                return r;

        /* Nobody else knows of the session. */
        snprintf(params, sizeof(params), "{\"session\":%" PRIu64 "}", self->session);
        pmud_call(self->connection, "session.delete", params, self->timeout_ms, NULL, NULL);
        return r;
}

int pmud_self_open(struct pmud_self **ret, const struct pmud_self_options *options,
                   struct pmud_error **error)
{
        CLEANUP(self_free) struct pmud_self *self = NULL;
        CLEANUP(buffer_clear) struct buffer params = { 0 };
        struct pmud_self_options known;

        *ret = NULL;
        int r = options_copy(&known, sizeof(known), options, error);
        if (r >= 0)
                r = stage_params_write(&params, &known, error);
        if (r >= 0)
                r = self_new(&self, &known, error);
        if (r >= 0)
                r = self_stage(self, params.data, error);
        if (r >= 0)
                r = self_start(self, known.wait_ms, error);
        if (r < 0)
                return r;

        *ret = steal(self);
        return 0;
}

int pmud_self_flush(struct pmud_self *self, struct pmud_error **error)
{
        CLEANUP(exchange_end) struct exchange exchange = { 0 };

        int r = self_check(self, error);
        if (r >= 0)
                r = exchange_begin(&exchange, self, error);
        return r < 0 ? r : region_lists_flush(self->region_lists, &exchange, error);
}

/* Shutting the socket down stops the run in any case, though threads still hold the session. */
static int self_stop(struct pmud_self *self, struct pmud_error **error)
{
        CLEANUP(exchange_end) struct exchange exchange = { 0 };
        char params[64];

        int r = exchange_begin(&exchange, self, error);
        if (r < 0)
                return r;

        snprintf(params, sizeof(params), "{\"session\":%" PRIu64 ",\"run\":1}", self->session);
        r = region_lists_flush(self->region_lists, &exchange, error);
        if (r >= 0)
                r = exchange_call(&exchange, "session.stop", params, NULL, error);
        shutdown(pmud_connection_fd(self->connection), SHUT_RDWR);
        return r;
}

int pmud_self_close(struct pmud_self *self, struct pmud_error **error)
{
        if (!self)
                return self_check(self, error);

        int r = *self->unforked ? self_stop(self, error) : 0;
        thread_free(pthread_getspecific(self->key));
        self_free(self);
        return r;
}

uint64_t pmud_self_session(const struct pmud_self *self)
{
        return self ? self->session : 0;
}

size_t pmud_self_n_events(const struct pmud_self *self)
{
        return self ? self->n_events : 0;
}

const struct pmud_event *pmud_self_event(const struct pmud_self *self, size_t event)
{
        return event < pmud_self_n_events(self) ? &self->events[event] : NULL;
}
