#include "daemon/config/settings.h"

#include "daemon/config/ini_file.h"
#include "daemon/config/json.h"
#include "daemon/config/quantity.h"
#include "daemon/metrics/definitions.h"
#include "proto/text.h"

enum {
        MAX_FILE_BYTES = 1 << 20,
        MAX_SESSIONS = 256,
        /* A smaller size has most likely lost its unit, and would delete the history. */
        MIN_RETAINED_BYTES = 64 << 10,
};

static int retained_size_parse(void *member, const char *key, const char *text, struct error *err)
{
        const uint64_t *size = member;

        int r = bytes_parse(member, key, text, err);
        if (r < 0 || *size == 0 || *size >= MIN_RETAINED_BYTES)
                return r;
        error_hint(err, "Give its unit, as in 500M.");
        return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be at least %dK", key,
                         MIN_RETAINED_BYTES >> 10);
}

/* Also keeps the names, for those who are refused to be told. */
static int users_parse(void *member, const char *key, const char *text, struct error *err)
{
        struct policy *policy = member;
        struct buffer names = { 0 };

        buffer_add_text(&names, policy->users_text ?: "");
        buffer_add_format(&names, "%s%s", names.size > 0 && *text ? " " : "", text);
        free(policy->users_text);
        policy->users_text = buffer_steal(&names);
        return policy->users_text ? members_parse(&policy->users, key, text, err)
                                  : error_no_memory(err);
}

/* The daemon's working directory is nobody's choice. */
static int directory_parse(void *member, const char *key, const char *text, struct error *err)
{
        if (*text != '/')
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be an absolute path", key);
        return string_set(member, text) < 0 ? error_no_memory(err) : 0;
}

#define AT(member) offsetof(struct settings, member)

/* Every key outside [session] and [trigger]. Those of a section stand together. */
static const struct key {
        const char *section;
        const char *name;
        value_parser *parse;
        size_t offset;
        /* What it is if the file does not say. */
        const char *fallback;
        /* It may be repeated, to go on with its list. */
        bool is_list;
} keys[] = {
        { "access", "users", users_parse, AT(policy), DEFAULT_USERS, true },
        { "access", "operators", members_parse, AT(policy.operators), DEFAULT_OPERATORS, true },
        { "limits", "connections", count_parse, AT(policy.limits.connections), "2048" },
        { "limits", "sessions", count_parse, AT(policy.limits.sessions), "512" },
        { "limits", "descriptors", count_parse, AT(policy.limits.descriptors), "65536" },
        { "limits", "drains_per_second", count_parse, AT(policy.limits.drains_per_second),
          "20000" },
        { "limits", "stored_bytes", bytes_parse, AT(policy.limits.stored_bytes), "8G" },
        { "limits", "run_bytes", bytes_parse, AT(policy.limits.run_bytes), "1G" },
        { "sampling", "stack_copies", switch_parse, AT(allows_stack_copies), "yes" },
        { "events", "tables", directory_parse, AT(tables) },
        { "retention", "max_age", seconds_parse, AT(retention.max_age_s), "90d" },
        { "retention", "max_size", retained_size_parse, AT(retention.max_bytes), "2G" },
};

struct parser {
        struct ini_file file;
        struct settings *settings;
        /* NULL before the first. */
        const char *section;
        /* For each key, the line that gave it, or 0. */
        unsigned lines[ARRAY_SIZE(keys)];

        /* The [session] or [trigger] that is being read, and from each of its keys to its line. */
        json_object *named;
        unsigned named_line;
        json_object *lines_in_named;
};

static int refuse_repeat(const char *name, unsigned line, struct error *err)
{
        error_hint(err, "Keep one of the two.");
        return error_set(err, ERROR_INVALID_PARAMS, "'%s' is set on line %u already", name, line);
}

static int refuse_name(const char *kind, const char *name, unsigned line, struct error *err)
{
        error_hint(err, "Give each its own name.");
        return error_set(err, ERROR_INVALID_PARAMS, "there is a %s '%s' on line %u already", kind,
                         name, line);
}

static int add_session(struct settings *settings, json_object *section, unsigned line,
                       struct error *err)
{
        CLEANUP(config_free) struct config *config = NULL;
        size_t n_lines = settings->n_sessions;

        int r = config_from_json(&config, section, err);
        if (r < 0)
                return r;

        for (size_t i = 0; i < settings->n_sessions; i++)
                if (string_equal(settings->sessions[i]->name, config->name))
                        return refuse_name("session", config->name, settings->session_lines[i],
                                           err);
        if (settings->n_sessions == MAX_SESSIONS)
                return error_set(err, ERROR_LIMIT, "there are more than %d sessions", MAX_SESSIONS);

        if (!ARRAY_APPEND(settings->session_lines, n_lines) ||
            !ARRAY_APPEND(settings->sessions, settings->n_sessions))
                return error_no_memory(err);
        settings->session_lines[n_lines - 1] = line;
        settings->sessions[n_lines - 1] = steal(config);
        return 0;
}

static int add_trigger(struct settings *settings, json_object *section, unsigned line,
                       struct error *err)
{
        if (settings->n_triggers == MAX_TRIGGERS)
                return error_set(err, ERROR_LIMIT, "there are more than %d triggers", MAX_TRIGGERS);

        struct trigger_config *added = ARRAY_APPEND(settings->triggers, settings->n_triggers);
        int r = added ? trigger_from_section(added, section, err) : error_no_memory(err);
        if (r < 0)
                return r;

        added->line = line;
        for (const struct trigger_config *other = settings->triggers; other < added; other++)
                if (string_equal(other->name, added->name))
                        return refuse_name("trigger", added->name, other->line, err);
        return 0;
}

static int check_trigger(struct parser *parser, const struct trigger_config *trigger,
                         struct error *err)
{
        for (size_t i = 0; i < parser->settings->n_sessions; i++)
                if (string_equal(parser->settings->sessions[i]->name, trigger->session))
                        return 0;

        parser->file.line = trigger->line;
        error_hint(err, "A trigger watches one of this file's sessions.");
        return error_set(err, ERROR_INVALID_PARAMS, "there is no [session %s]", trigger->session);
}

static int end_section(struct parser *parser, struct error *err)
{
        CLEANUP(json_object_put) json_object *named = steal(parser->named);
        bool is_trigger = string_equal(parser->section, "trigger");

        json_object_put(steal(parser->lines_in_named));

        int r = named ? (is_trigger ? add_trigger : add_session)(parser->settings, named,
                                                                 parser->named_line, err)
                      : 0;
        if (r < 0)
                parser->file.line = parser->named_line;
        return r;
}

static const char *find_section(const char *word, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer all = { 0 };
        struct near_miss miss = { .word = word };

        if (string_equal(word, "session"))
                return "session";
        if (string_equal(word, "trigger"))
                return "trigger";
        for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
                if (string_equal(key->section, word))
                        return key->section;
                if (key == keys || !string_equal(key->section, key[-1].section))
                        buffer_add_format(&all, "%s[%s]", key == keys ? "" : ", ", key->section);
                near_miss_consider(&miss, key->section);
        }

        near_miss_consider(&miss, "session");
        near_miss_consider(&miss, "trigger");
        if (miss.best[0])
                error_hint(err, "Did you mean [%s]?", miss.best);
        else
                error_hint(err, "There are %s, [session NAME] and [trigger NAME].", all.data ?: "");
        return NULL;
}

static int on_section(struct ini_file *file, char *heading, struct error *err)
{
        struct parser *parser = CONTAINER_OF(file, struct parser, file);
        char *rest = heading;
        const char *word = ini_lower(strsep(&rest, " "));
        const char *name = rest ? ini_trim(rest) : "";

        int r = end_section(parser, err);
        if (r < 0)
                return r;

        bool is_trigger = string_equal(word, "trigger");
        bool is_named = is_trigger || string_equal(word, "session");
        parser->section = find_section(word, err);
        if (!parser->section)
                return error_set(err, ERROR_INVALID_PARAMS, "unknown section [%.100s]", word);
        if (is_named != (*name != '\0')) {
                error_hint(err, "Write [%s%s].", word, *name ? "" : " NAME");
                return error_set(err, ERROR_INVALID_PARAMS, "[%s] %s name", word,
                                 *name ? "takes no" : "needs a");
        }

        if (!is_named)
                return 0;
        parser->named_line = file->line;
        parser->named = section_new(is_trigger, name);
        parser->lines_in_named = json_object_new_object();
        return parser->named && parser->lines_in_named ? 0 : error_no_memory(err);
}

static const struct key *find_key(const char *section, const char *name, struct error *err)
{
        struct near_miss miss = { .word = name };
        const struct key *elsewhere = NULL;

        for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
                if (string_equal(key->name, name) && string_equal(key->section, section))
                        return key;
                if (string_equal(key->name, name))
                        elsewhere = key;
                if (string_equal(key->section, section))
                        near_miss_consider(&miss, key->name);
        }

        if (elsewhere)
                error_hint(err, "It belongs under [%s].", elsewhere->section);
        else
                near_miss_hint(&miss, "pmud.conf(5) lists the sections and their keys.", err);
        return NULL;
}

static int set_in_named(struct parser *parser, const char *name, char *value, struct error *err)
{
        bool is_target = string_equal(name, "cpus") || string_equal(name, "cgroup");
        const char *given = is_target ? "cpus' or 'cgroup" : name;
        unsigned line = (unsigned)field_number(parser->lines_in_named, given, 0);

        if (line > 0 && !session_section_is_list(name))
                return refuse_repeat(given, line, err);
        if (json_object_object_add(parser->lines_in_named, given,
                                   json_object_new_uint64(parser->file.line)) < 0)
                return error_no_memory(err);
        if (string_equal(parser->section, "trigger"))
                return trigger_section_set(parser->named, name, value, err);
        return session_section_set(parser->named, name, value, err);
}

static int on_value(struct ini_file *file, const char *name, char *value, struct error *err)
{
        struct parser *parser = CONTAINER_OF(file, struct parser, file);

        if (parser->named)
                return set_in_named(parser, name, value, err);

        const struct key *key = find_key(parser->section, name, err);
        if (!key && !parser->section)
                return error_set(err, ERROR_INVALID_PARAMS, "'%.100s' stands before any section",
                                 name);
        if (!key)
                return error_set(err, ERROR_INVALID_PARAMS, "unknown key '%.100s' in [%s]", name,
                                 parser->section);

        unsigned *line = &parser->lines[key - keys];
        if (*line > 0 && !key->is_list)
                return refuse_repeat(name, *line, err);
        *line = file->line;
        return key->parse((char *)parser->settings + key->offset, name, value, err);
}

static int finish(struct parser *parser, struct error *err)
{
        int r = end_section(parser, err);

        for (size_t i = 0; r >= 0 && i < parser->settings->n_triggers; i++)
                r = check_trigger(parser, &parser->settings->triggers[i], err);
        for (const struct key *key = keys; r >= 0 && key < keys + ARRAY_SIZE(keys); key++)
                if (key->fallback && parser->lines[key - keys] == 0)
                        r = key->parse((char *)parser->settings + key->offset, key->name,
                                       key->fallback, err);
        return r;
}

int settings_parse(struct settings *ret, const char *path, const char *text, size_t size,
                   struct error *err)
{
        struct settings settings = { 0 };
        struct parser parser = {
                .file = { .on_section = on_section, .on_value = on_value },
                .settings = &settings,
        };

        int r = ini_file_parse(&parser.file, text, size, err);
        if (r >= 0)
                r = finish(&parser, err);

        json_object_put(parser.named);
        json_object_put(parser.lines_in_named);
        if (r < 0) {
                settings_clear(&settings);
                return error_set(err, err->kind, "%s:%u: %s", path, parser.file.line, err->message);
        }

        *ret = settings;
        return 0;
}

static int load_metrics(struct settings *settings, const char *path, struct error *err)
{
        const char *slash = strrchr(path, '/');
        char directory[PATH_MAX];

        snprintf(directory, sizeof(directory), "%.*smetrics.d", slash ? (int)(slash + 1 - path) : 0,
                 path);
        int r = definitions_load(&settings->metrics, directory, err);
        if (r < 0)
                settings_clear(settings);
        return r;
}

int settings_load(struct settings *ret, const char *path, struct error *err)
{
        const char *name = path ?: DEFAULT_CONFIG_PATH;
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        int r = buffer_add_path(&text, name, 0, MAX_FILE_BYTES);
        if (r == -EFBIG)
                return error_set(err, ERROR_LIMIT, "%s is larger than 1 MiB", name);
        if (r == -EACCES)
                error_hint(err, "pmud reads it without privileges, even as root.");
        if (r < 0 && (path || r != -ENOENT))
                return error_set(err, ERROR_NOT_FOUND, "cannot read %s: %s", name, strerror(-r));

        r = settings_parse(ret, name, text.data ?: "", text.size, err);
        return r < 0 ? r : load_metrics(ret, name, err);
}

void settings_clear(struct settings *settings)
{
        policy_clear(&settings->policy);
        for (size_t i = 0; settings->sessions && i < settings->n_sessions; i++)
                config_free(settings->sessions[i]);
        free(settings->sessions);
        free(settings->session_lines);
        for (size_t i = 0; i < settings->n_triggers; i++)
                trigger_config_clear(&settings->triggers[i]);
        free(settings->triggers);
        free(settings->tables);
        definitions_unref(settings->metrics);
        *settings = (struct settings){ 0 };
}
