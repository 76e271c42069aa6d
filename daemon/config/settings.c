#include "daemon/config/settings.h"

#include <fcntl.h>
#include <stdio.h>

#include "daemon/config/ini_file.h"
#include "daemon/config/json.h"
#include "daemon/config/members.h"
#include "daemon/config/quantity.h"
#include "daemon/config/session_section.h"
#include "daemon/metrics/library.h"
#include "proto/text.h"

#define DEFAULT_MAX_AGE_S (UINT64_C(90) * 86400)
#define DEFAULT_MAX_BYTES (UINT64_C(2) << 30)

enum {
        MAX_FILE_BYTES = 1 << 20,
        MAX_SESSIONS = 256,
        /* A smaller size has most likely lost its unit, and would delete the history. */
        MIN_RETAINED_BYTES = 64 << 10,
};

enum section {
        SECTION_NONE,
        SECTION_ACCESS,
        SECTION_LIMITS,
        SECTION_RETENTION,
        SECTION_SESSION,
};

static const char *const section_names[] = {
        [SECTION_ACCESS] = "access",
        [SECTION_LIMITS] = "limits",
        [SECTION_RETENTION] = "retention",
        [SECTION_SESSION] = "session",
};

#define AT(member) offsetof(struct settings, member)

/* Those of [access] are at a struct members, and the others at a uint64_t. */
static const struct key {
        enum section section;
        const char *name;
        size_t offset;
        enum quantity quantity;
} keys[] = {
        { SECTION_ACCESS, "users", AT(policy.users) },
        { SECTION_ACCESS, "operators", AT(policy.operators) },
        { SECTION_LIMITS, "connections", AT(policy.limits.connections), QUANTITY_COUNT },
        { SECTION_LIMITS, "sessions", AT(policy.limits.sessions), QUANTITY_COUNT },
        { SECTION_LIMITS, "descriptors", AT(policy.limits.descriptors), QUANTITY_COUNT },
        { SECTION_LIMITS, "drains_per_second", AT(policy.limits.drains_per_second),
          QUANTITY_COUNT },
        { SECTION_LIMITS, "stored_bytes", AT(policy.limits.stored_bytes), QUANTITY_BYTES },
        { SECTION_LIMITS, "run_bytes", AT(policy.limits.run_bytes), QUANTITY_BYTES },
        { SECTION_RETENTION, "max_age", AT(retention.max_age_s), QUANTITY_SECONDS },
        { SECTION_RETENTION, "max_size", AT(retention.max_bytes), QUANTITY_BYTES },
};

/* A key that has been given, and its line. */
struct given {
        char name[32];
        unsigned line;
};

struct given_keys {
        struct given *keys;
        size_t n_keys;
};

struct parser {
        struct ini_file file;
        struct settings *settings;
        enum section section;
        struct given_keys given;
        struct buffer users_text;
        bool has_users;
        bool has_operators;

        /* The [session] that is being read. */
        json_object *session;
        unsigned session_line;
        struct given_keys given_in_session;
};

static int give_once(struct given_keys *given, const char *name, unsigned line, struct error *err)
{
        for (size_t i = 0; i < given->n_keys; i++) {
                if (string_equal(given->keys[i].name, name)) {
                        error_hint(err, "Keep one of the two.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "'%s' is set on line %u already", name,
                                         given->keys[i].line);
                }
        }

        struct given *key = ARRAY_APPEND(given->keys, given->n_keys);
        if (!key)
                return error_no_memory(err);
        strncpy(key->name, name, sizeof(key->name) - 1);
        key->line = line;
        return 0;
}

static int add_session(struct settings *settings, json_object *section, unsigned line,
                       struct error *err)
{
        CLEANUP(config_free) struct config *config = NULL;
        size_t n_lines = settings->n_sessions;

        int r = config_from_json(&config, section, err);
        if (r < 0)
                return r;

        for (size_t i = 0; i < settings->n_sessions; i++) {
                if (string_equal(settings->sessions[i]->name, config->name)) {
                        error_hint(err, "Give each its own name.");
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "there is a session '%s' on line %u already", config->name,
                                         settings->session_lines[i]);
                }
        }
        if (settings->n_sessions == MAX_SESSIONS)
                return error_set(err, ERROR_LIMIT, "there are more than %d sessions", MAX_SESSIONS);

        if (!ARRAY_APPEND(settings->session_lines, n_lines) ||
            !ARRAY_APPEND(settings->sessions, settings->n_sessions))
                return error_no_memory(err);
        settings->session_lines[n_lines - 1] = line;
        settings->sessions[n_lines - 1] = steal(config);
        return 0;
}

static int end_section(struct parser *parser, struct error *err)
{
        CLEANUP(json_object_put) json_object *session = steal(parser->session);

        free(parser->given_in_session.keys);
        parser->given_in_session = (struct given_keys){ 0 };

        int r = session ? add_session(parser->settings, session, parser->session_line, err) : 0;
        if (r < 0)
                parser->file.line = parser->session_line;
        return r;
}

static int refuse_section(const char *word, struct error *err)
{
        struct near_miss miss = { .word = word };

        for (size_t i = SECTION_ACCESS; i < ARRAY_SIZE(section_names); i++)
                near_miss_consider(&miss, section_names[i]);
        if (miss.best[0])
                error_hint(err, "Did you mean [%s]?", miss.best);
        else
                error_hint(err, "There are [access], [limits], [retention] and [session NAME].");
        return error_set(err, ERROR_INVALID_PARAMS, "unknown section [%.100s]", word);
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

        int section = name_find(section_names, ARRAY_SIZE(section_names), word);
        if (section < 0)
                return refuse_section(word, err);
        if ((section == SECTION_SESSION) != (*name != '\0')) {
                error_hint(err, "Write [%s%s].", word, *name ? "" : " NAME");
                return error_set(err, ERROR_INVALID_PARAMS, "[%s] %s name", word,
                                 *name ? "takes no" : "needs a");
        }

        parser->section = section;
        if (section != SECTION_SESSION)
                return 0;
        parser->session_line = file->line;
        parser->session = session_section_new(name);
        return parser->session ? 0 : error_no_memory(err);
}

static const struct key *find_key(enum section section, const char *name, struct error *err)
{
        struct near_miss miss = { .word = name };
        const struct key *elsewhere = NULL;

        for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
                if (string_equal(key->name, name) && key->section == section)
                        return key;
                if (string_equal(key->name, name))
                        elsewhere = key;
                if (key->section == section)
                        near_miss_consider(&miss, key->name);
        }

        if (elsewhere)
                error_hint(err, "It belongs under [%s].", section_names[elsewhere->section]);
        else if (miss.best[0])
                error_hint(err, "Did you mean '%s'?", miss.best);
        else
                error_hint(err, "pmud.conf(5) lists the sections and their keys.");
        return NULL;
}

static int set_members(struct parser *parser, struct members *members, const char *value,
                       struct error *err)
{
        struct buffer *text = &parser->users_text;

        if (members == &parser->settings->policy.users) {
                buffer_add_format(text, "%s%s", text->size > 0 && *value ? " " : "", value);
                parser->has_users = true;
        } else {
                parser->has_operators = true;
        }
        return members_add(members, value, err);
}

static int set_quantity(struct parser *parser, const struct key *key, uint64_t *target,
                        const char *value, struct error *err)
{
        int r = give_once(&parser->given, key->name, parser->file.line, err);
        if (r >= 0)
                r = quantity_parse(key->quantity, key->name, value, target, err);
        if (r < 0)
                return r;

        if (key->offset == AT(retention.max_bytes) && *target > 0 && *target < MIN_RETAINED_BYTES) {
                error_hint(err, "Give its unit, as in 500M.");
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' must be at least %dK", key->name,
                                 MIN_RETAINED_BYTES >> 10);
        }
        return 0;
}

static int set_in_session(struct parser *parser, const char *name, char *value, struct error *err)
{
        bool is_target = string_equal(name, "cpus") || string_equal(name, "cgroup");

        if (!session_section_is_list(name)) {
                int r = give_once(&parser->given_in_session, is_target ? "cpus' or 'cgroup" : name,
                                  parser->file.line, err);
                if (r < 0)
                        return r;
        }
        return session_section_set(parser->session, name, value, err);
}

static int on_value(struct ini_file *file, const char *name, char *value, struct error *err)
{
        struct parser *parser = CONTAINER_OF(file, struct parser, file);

        if (parser->section == SECTION_SESSION)
                return set_in_session(parser, name, value, err);

        const struct key *key = find_key(parser->section, name, err);
        if (!key && parser->section == SECTION_NONE)
                return error_set(err, ERROR_INVALID_PARAMS, "'%.100s' stands before any section",
                                 name);
        if (!key)
                return error_set(err, ERROR_INVALID_PARAMS, "unknown key '%.100s' in [%s]", name,
                                 section_names[parser->section]);

        void *target = (char *)parser->settings + key->offset;
        if (key->section == SECTION_ACCESS)
                return set_members(parser, target, value, err);
        return set_quantity(parser, key, target, value, err);
}

static int finish(struct parser *parser, struct error *err)
{
        struct policy *policy = &parser->settings->policy;

        int r = end_section(parser, err);
        if (r >= 0 && !parser->has_users)
                r = set_members(parser, &policy->users, DEFAULT_USERS, err);
        if (r >= 0 && !parser->has_operators)
                r = set_members(parser, &policy->operators, DEFAULT_OPERATORS, err);
        if (r < 0)
                return r;

        policy->users_text = buffer_steal(&parser->users_text);
        return policy->users_text ? 0 : error_no_memory(err);
}

int settings_parse(struct settings *ret, const char *path, const char *text, size_t size,
                   struct error *err)
{
        struct settings settings = {
                .policy.limits = limits_default(),
                .retention = { .max_age_s = DEFAULT_MAX_AGE_S, .max_bytes = DEFAULT_MAX_BYTES },
        };
        struct parser parser = {
                .file = { .on_section = on_section, .on_value = on_value },
                .settings = &settings,
        };

        int r = ini_file_parse(&parser.file, text, size, err);
        if (r >= 0)
                r = finish(&parser, err);

        json_object_put(parser.session);
        free(parser.given.keys);
        free(parser.given_in_session.keys);
        buffer_clear(&parser.users_text);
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
        CLEANUP(close) int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        int r = fd < 0 ? -errno : buffer_add_file(&text, fd, MAX_FILE_BYTES);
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
        definitions_unref(settings->metrics);
        *settings = (struct settings){ 0 };
}
