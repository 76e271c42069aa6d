#include "daemon/config/json.h"

#include <limits.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define TARGET_HINT                                                                                \
        "Give one of {\"cpus\":\"all\"}, {\"cpus\":\"0-3\"}, {\"pid\":N}, {\"tid\":N}, "           \
        "{\"cgroup\":\"PATH\"} and {\"self\":true}."
#define EVENTS_HINT "Events look like [\"cycles:u\",{\"event\":\"cpu-clock\",\"frequency\":999}]."

enum {
        MAX_TEXT_BYTES = 128 << 10,
        MAX_BUFFER_KB = 1 << 20,
};

const struct field config_fields[] = {
        { "events", FIELD_ARRAY, .max = LIMIT_EVENTS, .hint = EVENTS_HINT },
        { "metrics", FIELD_ARRAY, .max = LIMIT_METRICS, .hint = "Metrics look like [\"ipc\"]." },
        { "auto_metrics", FIELD_FLAG },
        { "target", FIELD_OBJECT, .required = true, .hint = TARGET_HINT },
        { "interval_ms", FIELD_NUMBER, 1, LIMIT_INTERVAL_MS,
          .hint = "It is the time between two readings, in milliseconds." },
        { "duration_ms", FIELD_NUMBER, 1, MAX_DURATION_MS,
          .hint = "Leave it out for a run that lasts until it is stopped." },
        { "claim", CHOICE_OF(claim_names) },
        { "fit", CHOICE_OF(fit_names) },
        { "slice_ms", FIELD_NUMBER, 1, LIMIT_INTERVAL_MS },
        { "attached", FIELD_FLAG },
        { "buffer_kb", FIELD_NUMBER, 1, MAX_BUFFER_KB,
          .hint = "Leave it out to have the ring sized from the rate." },
        { "name", FIELD_TEXT, 1, LIMIT_NAME_BYTES },
        { "labels", FIELD_LABELS, .hint = "Labels look like {\"branch\":\"main\",\"try\":\"2\"}." },
        { "command", FIELD_TEXT, 0, LIMIT_COMMAND_BYTES },
        { 0 },
};

const struct field config_target_fields[] = {
        { "cpus", FIELD_CPUS, .hint = TARGET_HINT },
        { "pid", FIELD_NUMBER, 1, INT32_MAX, .hint = TARGET_HINT },
        { "tid", FIELD_NUMBER, 1, INT32_MAX, .hint = TARGET_HINT },
        { "cgroup", FIELD_TEXT, 1, PATH_MAX - 1, .hint = TARGET_HINT },
        { "self", FIELD_FLAG, .hint = TARGET_HINT },
        { "on_exec", FIELD_FLAG },
        { "children", FIELD_FLAG },
        { "per_thread", FIELD_FLAG },
        { "split_children", FIELD_FLAG },
        { 0 },
};

const struct field config_event_fields[] = {
        { "event", FIELD_TEXT, 1, LIMIT_EVENT_BYTES, .required = true, .hint = EVENTS_HINT },
        { "period", FIELD_NUMBER, 1, INT64_MAX, .hint = "Leave it out for a plain count." },
        { "frequency", FIELD_NUMBER, 1, NS_PER_S, .hint = "Leave it out for a plain count." },
        { "pc", FIELD_FLAG },
        { "callchain", FIELD_FLAG },
        { "branches", FIELD_FLAG },
        { "timebase", FIELD_FLAG },
        { "follow", FIELD_FLAG },
        { "pinned", FIELD_FLAG },
        { 0 },
};

static int refuse(struct error *err, const char *path, const char *what, const char *hint)
{
        error_hint(err, "%s", hint);
        return error_set(err, ERROR_INVALID_PARAMS, "'%s' %s", path, what);
}

static int read_target_kind(struct target *target, json_object *object, struct error *err)
{
        static const char *const options[] = { "on_exec", "children", "per_thread",
                                               "split_children" };
        size_t n_kinds = 0;

        for (size_t i = 0; i < ARRAY_SIZE(target_kind_names); i++) {
                if (field_get(object, target_kind_names[i])) {
                        target->kind = (enum target_kind)i;
                        n_kinds++;
                }
        }
        if (n_kinds != 1)
                return refuse(err, "config.target",
                              n_kinds ? "names more than one target" : "names no target",
                              TARGET_HINT);
        if (!field_flag(object, "self", true))
                return refuse(err, "config.target.self", "must be true", TARGET_HINT);

        for (size_t i = 0; i < ARRAY_SIZE(options); i++)
                if (target->kind != TARGET_PID && field_get(object, options[i]))
                        return refuse(err, options[i], "goes only with a 'pid' target",
                                      "Leave it out, or measure a process.");
        return 0;
}

static int read_target(struct target *target, json_object *object, struct error *err)
{
        int r = fields_check(config_target_fields, object, "config.target", err);
        if (r >= 0)
                r = read_target_kind(target, object, err);
        if (r < 0)
                return r;

        const char *cpus = field_text(object, "cpus");
        target->all_cpus = string_equal(cpus, "all");
        if (cpus && !target->all_cpus)
                cpuset_parse(&target->cpus, cpus);

        target->id = (pid_t)field_number(object, "pid", field_number(object, "tid", 0));
        target->on_exec = field_flag(object, "on_exec", false);
        target->children = field_flag(object, "children", target->kind == TARGET_PID);
        target->per_thread = field_flag(object, "per_thread", false);
        target->split_children = field_flag(object, "split_children", false);
        if (string_set(&target->cgroup, field_text(object, "cgroup")) < 0)
                return error_no_memory(err);
        return 0;
}

static bool records_addresses(const struct event_request *event)
{
        return event->pc || event->callchain || event->branches;
}

static int check_event(const struct event_request *event, const char *path, struct error *err)
{
        bool sampled = event_request_is_sampled(event);

        if (event->period > 0 && event->frequency_hz > 0)
                return refuse(err, path, "has both 'period' and 'frequency'", "Give one of them.");
        if (!sampled && (records_addresses(event) || event->timebase))
                return refuse(err, path,
                              "is not sampled, so it has no 'pc', 'callchain', 'branches' or "
                              "'timebase'",
                              "Give it a 'period' or a 'frequency'.");
        if (sampled && !event->follow)
                return refuse(err, path, "is sampled, and only a tally can say 'follow'",
                              "Leave out 'follow'.");
        return 0;
}

static int read_event(struct event_request *event, json_object *item, size_t index,
                      struct error *err)
{
        json_object *object = json_object_is_type(item, json_type_object) ? item : NULL;
        char path[64];

        snprintf(path, sizeof(path), "config.events[%zu]", index);
        int r = object ? fields_check(config_event_fields, object, path, err)
                       : field_check(&config_event_fields[0], item, path, err);
        if (r < 0)
                return r;

        *event = (struct event_request){
                .text = strdup(object ? field_text(object, "event") : json_object_get_string(item)),
                .period = field_number(object, "period", 0),
                .frequency_hz = field_number(object, "frequency", 0),
                .pc = field_flag(object, "pc", false),
                .callchain = field_flag(object, "callchain", false),
                .branches = field_flag(object, "branches", false),
                .timebase = field_flag(object, "timebase", false),
                .follow = field_flag(object, "follow", true),
                .pinned = field_flag(object, "pinned", false),
        };
        return event->text ? check_event(event, path, err) : error_no_memory(err);
}

static int read_events(struct config *config, json_object *object, struct error *err)
{
        for (size_t i = 0; i < field_length(object, "events"); i++) {
                struct event_request *event = ARRAY_APPEND(config->events, config->n_events);
                if (!event)
                        return error_no_memory(err);

                int r = read_event(event, field_item(object, "events", i), i, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int read_metrics(struct config *config, json_object *object, struct error *err)
{
        static const struct field name = { "", FIELD_TEXT, 1, LIMIT_NAME_BYTES,
                                           .hint = "The method pmu.metrics lists the metrics." };

        for (size_t i = 0; i < field_length(object, "metrics"); i++) {
                json_object *item = field_item(object, "metrics", i);
                char path[64];

                snprintf(path, sizeof(path), "config.metrics[%zu]", i);
                int r = field_check(&name, item, path, err);
                if (r < 0)
                        return r;

                char **metric = ARRAY_APPEND(config->metrics, config->n_metrics);
                if (!metric || string_set(metric, json_object_get_string(item)) < 0)
                        return error_no_memory(err);
        }
        return 0;
}

static int read_rest(struct config *config, json_object *object, struct error *err)
{
        config->default_events = !field_get(object, "events") && config->n_metrics == 0;
        config->auto_metrics = field_flag(object, "auto_metrics", config->auto_metrics);
        config->interval_ms = (uint32_t)field_number(object, "interval_ms", config->interval_ms);
        config->duration_ms = field_number(object, "duration_ms", config->duration_ms);
        config->claim = field_choice(config_fields, object, "claim", config->claim);
        config->fit = field_choice(config_fields, object, "fit", config->fit);
        config->slice_ms = (uint32_t)field_number(object, "slice_ms", config->slice_ms);
        config->attached = field_flag(object, "attached", config->attached);
        config->buffer_kb = (uint32_t)field_number(object, "buffer_kb", config->buffer_kb);

        if (string_set(&config->name, field_text(object, "name")) < 0 ||
            string_set(&config->command, field_text(object, "command")) < 0 ||
            field_labels(object, "labels", &config->labels, &config->n_labels) < 0)
                return error_no_memory(err);
        return 0;
}

/* "7.2" is one too: on the command line it means a session's second run. */
static bool is_number(const char *text)
{
        const char *first = text + (*text == '-' || *text == '+');
        const char *end = first + strspn(first, DIGITS);
        uint64_t unused;

        if (end > first && *end == '.')
                end += 1 + strspn(end + 1, DIGITS);
        return (end > first && !*end) || number_parse(text, &unused) != -EINVAL;
}

static int check_sampling(const struct config *config, struct error *err)
{
        size_t n_timebases = 0;

        for (size_t i = 0; i < config->n_events; i++) {
                n_timebases += config->events[i].timebase;
                if (config->target.kind == TARGET_SELF && records_addresses(&config->events[i]))
                        return refuse(err, "self", "cannot ask for 'pc', 'callchain' or 'branches'",
                                      "Use a 'pid' target, whose counters stay with pmud.");
        }
        if (n_timebases > 1)
                return refuse(err, "config.events", "has more than one 'timebase'",
                              "One event's overflow reads all the others.");
        return 0;
}

static int check_combinations(const struct config *config, struct error *err)
{
        bool exclusive = config->claim == CLAIM_EXCLUSIVE;

        if (exclusive && !config->attached && config->duration_ms == 0)
                return refuse(err, "exclusive", "needs 'attached' or 'duration_ms'",
                              "Otherwise a forgotten session would keep everybody out for ever.");
        if (!exclusive && !config->default_events && config->n_events + config->n_metrics == 0)
                return refuse(err, "config.events", "is empty",
                              "Leave it out for the default events. Only an exclusive claim, which "
                              "keeps the PMU clear for another tool, may count nothing.");
        if (config->target.kind == TARGET_SELF && config->claim == CLAIM_BACKGROUND)
                return refuse(err, "self", "cannot have the 'background' claim",
                              "Counters that a program holds cannot be paused. Use 'shared'.");
        if (config->name && (is_number(config->name) || string_equal(config->name, "last")))
                return refuse(err, "config.name", "cannot be a number or 'last'",
                              "Those name sessions already. Add a word, as in 'try-7'.");
        return check_sampling(config, err);
}

void cpus_write(struct json_writer *json, const char *key, const struct cpuset *cpus)
{
        CLEANUP(free) char *text = cpus ? cpuset_format(cpus) : NULL;

        json->out->failed |= cpus && !text;
        json_put_string(json, key, text);
}

void target_write(struct json_writer *json, const struct target *target)
{
        const char *key = target_kind_names[target->kind];

        json_begin_object(json, "target");
        if (target->kind == TARGET_CPUS && target->all_cpus)
                json_put_string(json, key, "all");
        else if (target->kind == TARGET_CPUS)
                cpus_write(json, key, &target->cpus);
        else if (target->kind == TARGET_CGROUP)
                json_put_string(json, key, target->cgroup);
        else if (target->kind == TARGET_SELF)
                json_put_bool(json, key, true);
        else
                json_put_i64(json, key, target->id);

        if (target->kind == TARGET_PID) {
                json_put_bool(json, "on_exec", target->on_exec);
                json_put_bool(json, "children", target->children);
                json_put_bool(json, "per_thread", target->per_thread);
                json_put_bool(json, "split_children", target->split_children);
        }
        json_end_object(json);
}

void labels_write(struct json_writer *json, const struct label *labels, size_t n_labels)
{
        json_begin_object(json, "labels");
        for (size_t i = 0; i < n_labels; i++)
                json_put_string(json, labels[i].key, labels[i].value);
        json_end_object(json);
}

static void put_if_set(struct json_writer *json, const char *key, uint64_t value)
{
        if (value > 0)
                json_put_u64(json, key, value);
}

static void put_if_true(struct json_writer *json, const char *key, bool value)
{
        if (value)
                json_put_bool(json, key, true);
}

static void write_event(struct json_writer *json, const struct event_request *event)
{
        if (!event_request_is_sampled(event) && event->follow && !event->pinned) {
                json_put_string(json, NULL, event->text);
                return;
        }

        json_begin_object(json, NULL);
        json_put_string(json, "event", event->text);
        put_if_set(json, "period", event->period);
        put_if_set(json, "frequency", event->frequency_hz);
        put_if_true(json, "pc", event->pc);
        put_if_true(json, "callchain", event->callchain);
        put_if_true(json, "branches", event->branches);
        put_if_true(json, "timebase", event->timebase);
        put_if_true(json, "pinned", event->pinned);
        if (!event->follow)
                json_put_bool(json, "follow", false);
        json_end_object(json);
}

static void write_fixed_part(struct json_writer *json, const struct config *config)
{
        if (!config->default_events) {
                json_begin_array(json, "events");
                for (size_t i = 0; i < config->n_events; i++)
                        write_event(json, &config->events[i]);
                json_end_array(json);
        }
        json_begin_array(json, "metrics");
        for (size_t i = 0; i < config->n_metrics; i++)
                json_put_string(json, NULL, config->metrics[i]);
        json_end_array(json);

        json_put_bool(json, "auto_metrics", config->auto_metrics);
        json_put_u64(json, "interval_ms", config->interval_ms);
        put_if_set(json, "duration_ms", config->duration_ms);
        json_put_string(json, "claim", claim_names[config->claim]);
        json_put_string(json, "fit", fit_names[config->fit]);
        json_put_u64(json, "slice_ms", config->slice_ms);
        json_put_bool(json, "attached", config->attached);
        put_if_set(json, "buffer_kb", config->buffer_kb);
        if (config->name)
                json_put_string(json, "name", config->name);
        labels_write(json, config->labels, config->n_labels);
}

static int set_text(struct config *config, struct error *err)
{
        struct buffer text = { 0 };
        struct json_writer json = { .out = &text };

        json_begin_object(&json, NULL);
        write_fixed_part(&json, config);
        config->fixed_hash = hash_bytes(HASH_SEED, text.data, text.size);
        target_write(&json, &config->target);
        if (config->command)
                json_put_string(&json, "command", config->command);
        json_end_object(&json);

        config->text = buffer_steal(&text);
        if (!config->text)
                return error_no_memory(err);
        if (strlen(config->text) > MAX_TEXT_BYTES) {
                error_hint(err, "Use fewer or shorter events and labels.");
                return error_set(err, ERROR_LIMIT, "the config is longer than %d KiB",
                                 MAX_TEXT_BYTES >> 10);
        }
        return 0;
}

int config_from_json(struct config **ret, json_object *object, struct error *err)
{
        CLEANUP(config_free) struct config *config = config_new();
        if (!config)
                return error_no_memory(err);

        int r = fields_check(config_fields, object, "config", err);
        if (r >= 0)
                r = read_target(&config->target, field_get(object, "target"), err);
        if (r >= 0)
                r = read_events(config, object, err);
        if (r >= 0)
                r = read_metrics(config, object, err);
        if (r >= 0)
                r = read_rest(config, object, err);
        if (r >= 0)
                r = check_combinations(config, err);
        if (r >= 0)
                r = set_text(config, err);
        if (r < 0)
                return r;

        *ret = steal(config);
        return 0;
}

int config_from_text(struct config **ret, const char *text, struct error *err)
{
        CLEANUP(json_object_put) json_object *object = json_tokener_parse(text);

        if (!object)
                return error_set(err, ERROR_STORAGE, "the stored config is not JSON");
        return config_from_json(ret, object, err);
}
