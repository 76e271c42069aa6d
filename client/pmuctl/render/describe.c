#include "client/pmuctl/render/render.h"

enum {
        MAX_PIDS_SHOWN = 4
};

static char *describe_processes(const struct rpc_target *target)
{
        size_t n_pids = field_length(target, pids);
        struct buffer text = { 0 };

        if (n_pids == 0)
                buffer_add_format(&text, "process %" PRIu64, field_number(target, pid));
        else if (n_pids > MAX_PIDS_SHOWN)
                buffer_add_format(&text, "%zu processes", n_pids);
        for (size_t i = 0; n_pids <= MAX_PIDS_SHOWN && i < n_pids; i++)
                buffer_add_format(&text, "%s%" PRIu64, i > 0 ? "," : "processes ",
                                  json_number(field_item(target, pids, i)));
        buffer_add_text(&text, field_flag(target, tree) ? " with descendants" : "");
        return string_from_buffer(&text);
}

/* The totals of a pattern are not the sum of its matches, so it says whose they are. */
static char *describe_cgroup(const char *name)
{
        const char *wildcard = strpbrk(name, "*?");
        const char *slash = wildcard ? memrchr(name, '/', (size_t)(wildcard - name)) : NULL;

        if (!wildcard)
                return string_format("cgroup %s", name);
        if (slash && slash > name)
                return string_format("cgroup %.*s, by %s", (int)(slash - name), name, slash + 1);
        return string_format("all cgroups, by %s", name);
}

char *describe_target(const struct rpc_target *target)
{
        const char *cpus = field_text(target, cpus);

        if (string_equal(cpus, "all"))
                return string_format("all CPUs");
        if (cpus)
                return string_format("CPU%s %s", strpbrk(cpus, ",-") ? "s" : "", cpus);
        if (field_text(target, cgroup))
                return describe_cgroup(field_text(target, cgroup));
        if (field(target, pid) || field(target, pids))
                return describe_processes(target);
        if (field(target, tid))
                return string_format("thread %" PRIu64, field_number(target, tid));
        return string_format("%s", field_flag(target, self) ? "its own threads" : "");
}

char *describe_subject(const struct rpc_target *target, const char *command, bool wrapped)
{
        CLEANUP(free) char *place = describe_target(target);

        if (command && (field_flag(target, on_exec) || field_flag(target, self)))
                return string_format("%s", command);
        if (command && wrapped)
                return string_format("%s during %s", place, command);
        if (command && (field(target, pid) || field(target, tid)))
                return string_format("%s, %s", place, command);
        return steal(place);
}

char *describe_config(const struct rpc_config *config, const char *command)
{
        const char *wrapped = field_text(config, command);

        return describe_subject(field(config, target), wrapped ?: command, wrapped);
}

char *describe_run(const struct rpc_session_detail *run)
{
        return describe_config(field(run, config), field_text(field(run, provenance), command));
}

char *describe_list(JSON_ARRAY(struct json_text) list, const char *separator)
{
        struct buffer text = { 0 };

        JSON_FOREACH(item, list)
                buffer_add_format(&text, "%s%s", text.size > 0 ? separator : "",
                                  json_text(item) ?: "");
        return string_from_buffer(&text);
}

char *describe_labels(const struct json_object *labels)
{
        struct buffer text = { 0 };

        if (json_object_is_type(labels, json_type_object)) {
                json_object_object_foreach(labels, key, value)
                        buffer_add_format(&text, "%s%s=%s", text.size > 0 ? " " : "", key,
                                          json_object_get_string(value) ?: "");
        }
        return string_from_buffer(&text);
}

char *describe_owner(const char *user, uint64_t uid)
{
        return user ? string_format("%s", user) : string_format("uid %" PRIu64, uid);
}
