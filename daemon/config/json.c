#include "daemon/config/json.h"

#include "daemon/config/quantity.h"
#include "proto/formula.h"

#define DIGITS "0123456789"

enum {
        MAX_TEXT_BYTES = 128 << 10,
        MAX_PATH_BYTES = 64,
};

static int refuse(struct error *err, const char *path, const char *what, const char *hint)
{
        error_hint(err, "%s", hint);
        return error_set(err, ERROR_INVALID_PARAMS, "'%s' %s", path, what);
}

static bool goes_with_target(const struct field *field, const struct config *config)
{
        return !field->targets || (field->targets & 1U << config->target.kind);
}

static int read_target_kind(struct config *config, const struct field *field, json_object *object,
                            struct error *err)
{
        size_t n_kinds = field_length(object, "pids") > 0;

        config->target.kind = TARGET_PID;
        for (size_t i = 0; i < ARRAY_SIZE(target_kind_names); i++) {
                if (field_get(object, target_kind_names[i])) {
                        config->target.kind = (enum target_kind)i;
                        n_kinds++;
                }
        }
        if (n_kinds != 1)
                return refuse(err, "config.target",
                              n_kinds ? "names more than one target" : "names no target",
                              field->hint);
        if (!field_flag(object, "self", true))
                return refuse(err, "config.target.self", "must be true", field->hint);
        return 0;
}

static int read_members(struct config *config, const struct field *fields, void *into,
                        json_object *object, const char *path, struct error *err);

/* An item is an object, or the value of its first field. */
static int read_item(struct config *config, const struct field *fields, void *into,
                     json_object *item, const char *path, struct error *err)
{
        if (*fields->name && json_object_is_type(item, json_type_object))
                return fields_check(fields, item, path, err)
                               ?: read_members(config, fields, into, item, path, err);

        int r = field_check(fields, item, path, err);
        if (r < 0)
                return r;

        CLEANUP(json_object_put) json_object *object = json_object_new_object();
        if (!object || json_object_object_add(object, fields->name, item) < 0)
                return error_no_memory(err);
        json_object_get(item);
        return read_members(config, fields, into, object, path, err);
}

static int read_list(struct config *config, const struct field *field, void *into,
                     json_object *object, const char *path, struct error *err)
{
        int r = 0;

        for (size_t i = 0; r == 0 && i < field_length(object, field->name); i++) {
                void *item = member_append(field, into);
                char item_path[MAX_PATH_BYTES];

                snprintf(item_path, sizeof(item_path), "%s.%s[%zu]", path, field->name, i);
                r = item ? read_item(config, field->fields, item,
                                     field_item(object, field->name, i), item_path, err)
                         : error_no_memory(err);
        }
        return r;
}

/* Its kind says which of its fields apply. */
static int read_target(struct config *config, const struct field *field, json_object *object,
                       struct error *err)
{
        int r = fields_check(field->fields, object, "config.target", err);
        if (r >= 0)
                r = read_target_kind(config, field, object, err);
        if (r < 0)
                return r;
        return read_members(config, field->fields, &config->target, object, "config.target", err);
}

static int read_member(struct config *config, const struct field *field, void *into,
                       json_object *object, const char *path, struct error *err)
{
        const char *name = field->name, *text = field_text(object, name);
        int r = 0;

        switch (field->type) {
        case FIELD_FLAG:
                member_set_number(field, into, field_flag(object, name, field->fallback));
                break;
        case FIELD_CHOICE:
                member_set_number(field, into,
                                  field_choice(field, object, name, (int)field->fallback));
                break;
        case FIELD_TEXT:
                r = string_set(member_text(field, into), text);
                break;
        case FIELD_CPUS:
                config->target.all_cpus = string_equal(text, "all");
                r = config->target.all_cpus ? 0 : cpuset_parse(member_at(field, into), text);
                break;
        case FIELD_LABELS:
                r = field_labels(object, name, &config->labels, &config->n_labels);
                break;
        case FIELD_ARRAY:
                return read_list(config, field, into, object, path, err);
        case FIELD_OBJECT:
                return read_target(config, field, field_get(object, name), err);
        default:
                member_set_number(field, into, field_number(object, name, field->fallback));
        }
        return r < 0 ? error_no_memory(err) : 0;
}

/* The object has passed its fields. */
static int read_members(struct config *config, const struct field *fields, void *into,
                        json_object *object, const char *path, struct error *err)
{
        int r = 0;

        for (const struct field *field = fields; r == 0 && field->name; field++) {
                if (goes_with_target(field, config)) {
                        r = read_member(config, field, into, object, path, err);
                } else if (field_get(object, field->name)) {
                        error_hint(err, "Leave it out, or choose that target.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "'%s' goes only with a '%s'%s target", field->name,
                                         target_kind_names[__builtin_ctz(field->targets)],
                                         field->targets & 1 << TARGET_CGROUP ? " or 'cgroup'" : "");
                }
        }
        return r;
}

static bool records_addresses(const struct event_request *event)
{
        return event->pc || event->callchain || event->branches;
}

static int check_event(const struct event_request *event, size_t index, struct error *err)
{
        bool sampled = event_request_is_sampled(event);
        char path[MAX_PATH_BYTES];

        snprintf(path, sizeof(path), "config.events[%zu]", index);

        if (event->period > 0 && event->frequency_hz > 0)
                return refuse(err, path, "has both 'period' and 'frequency'", "Give one of them.");
        if (!sampled && (records_addresses(event) || event->timebase))
                return refuse(err, path,
                              "is not sampled, so it has no 'pc', 'callchain', 'branches' or "
                              "'timebase'",
                              "Give it a 'period', a 'frequency' or \"sample\": true.");
        if (event->unwind != UNWIND_FP && !event->callchain)
                return refuse(err, path, "has no 'callchain' to 'unwind'",
                              "Give it \"callchain\": true.");
        if (event->stack_bytes > 0 && event->unwind == UNWIND_FP)
                return refuse(err, path, "follows frame pointers, so it has no 'stack_bytes'",
                              "Give it \"unwind\": \"dwarf\".");
        if (sampled && !event->follow)
                return refuse(err, path, "is sampled, and only a plain count can say 'follow'",
                              "Leave out 'follow'.");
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
                int r = check_event(&config->events[i], i, err);
                if (r < 0)
                        return r;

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

static int check_profile(const struct config *config, struct error *err)
{
        if (!config->profile && (config->keep || config->profile_hz != DEFAULT_PROFILE_HZ))
                return refuse(err, config->keep ? "keep" : "profile_hz", "needs 'profile'",
                              "Turn that on, or leave this out.");
        if (config->profile && config->target.kind == TARGET_SELF)
                return refuse(err, "self", "cannot have a 'profile'",
                              "Use a 'pid' target, whose counters stay with pmud.");
        for (size_t i = 0; config->profile && i < config->n_events; i++)
                if (event_request_is_sampled(&config->events[i]))
                        return refuse(err, "profile", "cannot go with events that are sampled",
                                      "It samples the counted events by itself.");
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
        if (config->target.kind == TARGET_SELF && config->delay_ms > 0)
                return refuse(err, "self", "cannot have a 'delay_ms'", "Start it later instead.");
        if (config->target.tree && (config->target.on_exec || !config->target.children))
                return refuse(err, "tree", "cannot go with 'on_exec', nor without 'children'",
                              "It adds the descendants that a running process already has.");
        if (!target_is_task(&config->target) && target_cgroup_levels(&config->target) == 0 &&
            (config->target.depth > 0 || config->target.max_cgroups != DEFAULT_CGROUPS))
                return refuse(err, config->target.depth > 0 ? "depth" : "max_cgroups",
                              "needs 'per_cgroup', or a pattern as the 'cgroup'",
                              "Add one, or leave it out.");
        if (config->name && (is_number(config->name) || string_equal(config->name, "last")))
                return refuse(err, "config.name", "cannot be a number or 'last'",
                              "Those name sessions already. Add a word, as in 'try-7'.");
        return check_sampling(config, err) ?: check_profile(config, err);
}

void cpus_write(struct json_writer *json, const char *key, const struct cpuset *cpus)
{
        CLEANUP(free) char *text = cpus ? cpuset_format(cpus) : NULL;

        json->out->failed |= cpus && !text;
        json_put_string(json, key, text);
}

void labels_write(struct json_writer *json, const struct label *labels, size_t n_labels)
{
        json_begin_object(json, "labels");
        for (size_t i = 0; i < n_labels; i++)
                json_put_string(json, labels[i].key, labels[i].value);
        json_end_object(json);
}

static bool is_written(const struct config *config, const struct field *field, const void *from)
{
        if (!goes_with_target(field, config))
                return false;
        if (field->fields == config_event_fields)
                return !config->default_events;
        if (field->always_written || field->type == FIELD_OBJECT || field->type == FIELD_CPUS)
                return true;
        if (field->type == FIELD_TEXT)
                return *member_text(field, from);
        return field->count_offset ? member_length(field, from) > 0
                                   : member_number(field, from) != field->fallback;
}

static void write_member(struct json_writer *json, const char *key, const struct config *config,
                         const struct field *field, const void *from);

static void write_object(struct json_writer *json, const char *key, const struct config *config,
                         const struct field *fields, const void *from)
{
        json_begin_object(json, key);
        FIELDS_FOREACH(field, fields)
                if (is_written(config, field, from))
                        write_member(json, field->name, config, field, from);
        json_end_object(json);
}

static void write_item(struct json_writer *json, const struct config *config,
                       const struct field *fields, const void *from)
{
        bool has_options = false;

        FIELDS_FOREACH(field, fields + 1)
                has_options |= is_written(config, field, from);
        if (has_options)
                write_object(json, NULL, config, fields, from);
        else
                write_member(json, NULL, config, fields, from);
}

static void write_member(struct json_writer *json, const char *key, const struct config *config,
                         const struct field *field, const void *from)
{
        switch (field->type) {
        case FIELD_FLAG:
                json_put_bool(json, key, member_number(field, from));
                break;
        case FIELD_CHOICE:
                json_put_string(json, key, field->choices[member_number(field, from)]);
                break;
        case FIELD_TEXT:
                json_put_string(json, key, *member_text(field, from));
                break;
        case FIELD_CPUS:
                if (config->target.all_cpus)
                        json_put_string(json, key, "all");
                else
                        cpus_write(json, key, member_at(field, from));
                break;
        case FIELD_LABELS:
                labels_write(json, config->labels, config->n_labels);
                break;
        case FIELD_ARRAY:
                json_begin_array(json, key);
                for (size_t i = 0; i < member_length(field, from); i++)
                        write_item(json, config, field->fields, member_item(field, from, i));
                json_end_array(json);
                break;
        case FIELD_OBJECT:
                write_object(json, key, config, field->fields, member_at(field, from));
                break;
        default:
                json_put_u64(json, key, member_number(field, from));
        }
}

void target_write(struct json_writer *json, const struct config *config)
{
        write_object(json, "target", config, config_target_fields, &config->target);
}

static int set_text(struct config *config, struct error *err)
{
        struct buffer text = { 0 };
        struct json_writer json = { .out = &text };

        json_begin_object(&json, NULL);
        FIELDS_FOREACH(field, config_fields) {
                if (field->may_change && config->fixed_hash == 0)
                        config->fixed_hash = hash_bytes(HASH_SEED, text.data, text.size);
                if (is_written(config, field, config))
                        write_member(&json, field->name, config, field, config);
        }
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
        CLEANUP(config_free) struct config *config = calloc(1, sizeof(*config));
        if (!config)
                return error_no_memory(err);

        int r = fields_check(config_fields, object, "config", err);
        if (r >= 0)
                r = read_members(config, config_fields, config, object, "config", err);
        config->default_events = !field_get(object, "events") && config->n_metrics == 0;
        if (r >= 0 && config->keep)
                r = seconds_parse(&config->keep_s, "keep", config->keep, err);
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

int trigger_from_json(struct trigger_config *ret, json_object *object, const char *path,
                      struct error *err)
{
        CLEANUP(formula_clear) struct formula formula = { 0 };

        int r = fields_check(trigger_fields, object, path, err);
        if (r >= 0)
                r = read_members(&(struct config){ 0 }, trigger_fields, ret, object, path, err);
        return r < 0 ? r : formula_parse(&formula, ret->when, err);
}

void trigger_write(struct json_writer *json, const struct trigger_config *trigger)
{
        write_object(json, "trigger", &(struct config){ 0 }, trigger_fields, trigger);
}
