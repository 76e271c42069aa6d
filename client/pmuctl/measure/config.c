#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/text/format.h"

#include "client/pmuctl/base/cli.h"

int option_tid(void *member, const char *value, struct error *err)
{
        if (strchr(value, ',') || *(uint64_t *)member > 0) {
                error_hint(err, "For all threads of their process, use -p with --per-thread.");
                return error_set(err, ERROR_USAGE,
                                 "a session can have a single thread as its target");
        }
        return option_positive(member, value, err);
}

/* Separated by commas, or by the white space that pidof and pgrep put between them. */
int option_pids(void *member, const char *value, struct error *err)
{
        CLEANUP(free) char *copy = allocated(strdup(value));
        struct pid_list *list = member;
        size_t n_before = list->n_items;

        for (char *rest = copy, *word; (word = strtok_r(rest, ", \n", &rest));) {
                if (list->n_items == ARRAY_SIZE(list->items))
                        return error_set(err, ERROR_USAGE, "a target may have %d processes",
                                         LIMIT_PROCESSES);

                int r = option_positive(&list->items[list->n_items++], word, err);
                if (r < 0)
                        return r;
        }
        return list->n_items > n_before ? 0 : error_set(err, ERROR_USAGE, "it names no process");
}

static int option_filter(void *member, const char *value, struct error *err)
{
        struct config_options *options = CONTAINER_OF(member, struct config_options, filters);

        if (options->events.n_items == 0)
                return error_set(err, ERROR_USAGE, "it must follow the -e of its tracepoint");

        int r = option_list(member, value, err);
        if (r == 0)
                options->filtered[options->filters.n_items - 1] = options->events.n_items - 1;
        return r;
}

#define AT(member) offsetof(struct config_options, member)

const struct option_spec config_specs[] = {
        { 'e', "event", "EVENTS", option_list, AT(events), "events, in perf's syntax" },
        { 0, "filter", "FILTER", option_filter, AT(filters),
          "for the tracepoints of the -e before it" },
        { 'M', "metrics", "NAMES", option_list, AT(metrics),
          "metrics or bundles, with their events" },
        { 'a', "all-cpus", NULL, option_flag, AT(all_cpus), "measure all CPUs" },
        { 'C', "cpu", "CPUS", option_text, AT(cpus), "measure these CPUs, such as 0-3,8" },
        { 'p', "pid", "PIDS", option_pids, AT(pids), "measure running processes, such as 12,34" },
        { 0, "tree", NULL, option_flag, AT(tree),
          "with -p: and the descendants that they have now" },
        { 't', "tid", "TID", option_tid, AT(tid), "measure one thread" },
        { 'G', "cgroup", "CGROUP", option_text, AT(cgroup), "measure a cgroup or a systemd unit" },
        PER_CGROUP_OPTIONS(0),
        { 0, "per-thread", NULL, option_flag, AT(per_thread), "count each thread of the process" },
        { 'i', "no-inherit", NULL, option_flag, AT(no_inherit), "leave child processes out" },
        { 0, "split-children", NULL, option_flag, AT(split_children),
          "tell the children's part of hardware events too" },
        { 'I', "interval", "MS", option_interval, AT(interval_ns),
          "read the counters this often (1000)" },
        { 0, "duration", "TIME", option_duration, AT(duration_ns),
          "stop after this long, such as 10s" },
        { 0, "claim", "CLAIM", option_text, AT(claim),
          "shared (the default), exclusive or background",
          CHOICES("shared", "exclusive", "background") },
        { 0, "fit", "FIT", option_text, AT(fit), "multiplex (the default), rotate or exact",
          CHOICES("multiplex", "rotate", "exact") },
        { 0, "slice", "MS", option_interval, AT(slice_ns),
          "each group's turn under --fit rotate (100)" },
        { 0, "name", "NAME", option_text, AT(name), "a name by which to find the session" },
        { 0, "label", "KEY=VALUE", option_label, AT(labels), "a label by which to find it" },
        { 0, "config", "FILE", option_text, AT(file),
          "a config in JSON, which other options override" },
        { 0 },
};

/* As in perf, -a may accompany -C and -G, which narrow it. */
static int check_target(const struct config_options *options, struct error *err)
{
        bool all_cpus = options->all_cpus && !options->cpus && !options->cgroup;

        if (all_cpus + !!options->cpus + !!options->pids.n_items + !!options->tid +
                    !!options->cgroup >
            1)
                return error_set(err, ERROR_USAGE, "give only one of -a, -C, -p, -t and -G");
        return 0;
}

/* NULL if no option names one. */
static struct rpc_target *target_named(const struct config_options *options)
{
        CLEANUP_JSON struct rpc_target *target = object_new();

        if (options->cgroup)
                field_set_text(target, cgroup, options->cgroup);
        else if (options->cpus || options->all_cpus)
                field_set_text(target, cpus, options->cpus ? options->cpus : "all");
        else if (options->pids.n_items == 1)
                field_set_number(target, pid, options->pids.items[0]);
        else if (options->pids.n_items > 1)
                for (size_t i = 0; i < options->pids.n_items; i++)
                        field_append(target, pids, json_new_number(options->pids.items[i]));
        else if (options->tid)
                field_set_number(target, tid, options->tid);
        else
                return NULL;
        return steal(target);
}

bool target_has_cgroup_rows(const struct rpc_target *target)
{
        return field_flag(target, per_cgroup) || strpbrk(field_text(target, cgroup) ?: "", "*?");
}

static int set_cgroup_rows(struct rpc_config *config, const struct config_options *options,
                           struct error *err)
{
        struct rpc_target *target = field(config, target);

        if (options->per_cgroup && !config_has_cpus(config))
                return error_set(err, ERROR_USAGE,
                                 "--per-cgroup goes with -a, -C or -G, not with a process");
        if (options->per_cgroup)
                field_set_flag(target, per_cgroup, true);
        if ((options->depth || options->max_cgroups) && !target_has_cgroup_rows(target))
                return error_set(err, ERROR_USAGE, "--%s needs --per-cgroup",
                                 options->depth ? "depth" : "max-cgroups");
        if (options->depth)
                field_set_number(target, depth, options->depth);
        if (options->max_cgroups)
                field_set_number(target, max_cgroups, options->max_cgroups);
        return 0;
}

static int set_target(struct rpc_config *config, const struct config_options *options,
                      bool has_command, struct error *err)
{
        struct rpc_target *target = target_named(options);

        if (target)
                field_set(config, target, target);
        else if (!field(config, target) && has_command && !options->per_cgroup)
                field_set_flag(field_object(config, target), on_exec, true);
        else if (!field(config, target))
                field_set_text(field_object(config, target), cpus, "all");

        target = field(config, target);
        bool has_pids = field(target, pid) || field(target, pids);
        if (options->tree && (!has_pids || options->no_inherit))
                return error_set(err, ERROR_USAGE, "--tree needs -p, and cannot go with -i");
        if (options->tree)
                field_set_flag(target, tree, true);
        if (!options->per_thread && !options->no_inherit && !options->split_children)
                return 0;

        if (!has_pids && !field_flag(target, on_exec))
                return error_set(err, ERROR_USAGE, "--%s needs a process: -p or a command",
                                 options->per_thread   ? "per-thread"
                                 : options->no_inherit ? "no-inherit"
                                                       : "split-children");
        if (options->per_thread)
                field_set_flag(target, per_thread, true);
        if (options->no_inherit)
                field_set_flag(target, children, false);
        if (options->split_children)
                field_set_flag(target, split_children, true);
        return 0;
}

static void *split_list(const struct text_list *list, const char *separators)
{
        JSON_ARRAY(struct json_text) items = array_new();

        for (size_t i = 0; i < list->n_items; i++) {
                CLEANUP(free) char *copy = allocated(strdup(list->items[i]));

                for (char *rest = copy; rest;)
                        json_append(items, json_new_text(strsep(&rest, separators)));
        }
        return items;
}

/* Several filters of one event must all hold. */
static void set_filters(struct rpc_config *config, const struct config_options *options)
{
        for (size_t i = 0; i < options->filters.n_items; i++) {
                size_t index = options->filtered[i];
                const char *earlier = field_text(field_item(config, events, index), filter);
                const char *added = options->filters.items[i];
                CLEANUP(free)
                char *both = earlier ? string_format("(%s) && (%s)", earlier, added) : NULL;
                struct rpc_event_request *event = object_new();

                field_set_text(event, event, options->events.items[index]);
                field_set_text(event, filter, both ?: added);
                json_replace(field(config, events), index, event);
        }
}

void labels_set(struct json_object *object, const struct text_list *labels)
{
        for (size_t i = 0; i < labels->n_items; i++) {
                const char *label = labels->items[i];
                CLEANUP(free) char *key = allocated(strndup(label, strcspn(label, "=")));

                map_set(object, key, json_new_text(label + strlen(key) + 1));
        }
}

static void add_word(struct buffer *line, const char *word)
{
        CLEANUP(free) char *text = string_printable(word);
        bool quoted = !text[0] || strpbrk(text, " !\"#$&'()*;<>?[\\]`{|}~");

        buffer_add_text(line, quoted ? "'" : "");
        for (const char *c = text; *c; c++) {
                if (*c == '\'')
                        buffer_add_text(line, "'\\''");
                else
                        buffer_add(line, c, 1);
        }
        buffer_add_text(line, quoted ? "'" : "");
}

/* Quoted for a shell, in valid UTF-8, and cut to what a session keeps. */
static void set_command(struct rpc_config *config, char *const *command)
{
        struct buffer line = { 0 };
        size_t size = LIMIT_COMMAND_BYTES - strlen("...");

        for (size_t i = 0; command[i] && line.size <= LIMIT_COMMAND_BYTES; i++) {
                buffer_add_text(&line, i > 0 ? " " : "");
                add_word(&line, command[i]);
        }

        if (line.size > LIMIT_COMMAND_BYTES) {
                while ((line.data[size] & 0xc0) == 0x80)
                        size--;
                buffer_resize(&line, size);
                buffer_add_text(&line, "...");
        }

        CLEANUP(free) char *text = string_from_buffer(&line);
        field_set_text(config, command, text);
}

int config_from_options(const struct config_options *options, char *const *command,
                        struct rpc_config **ret, struct error *err)
{
        CLEANUP_JSON struct rpc_config *config = options->file ? NULL : object_new();

        int r = check_target(options, err);
        if (r == 0 && options->file)
                r = json_file_read(options->file, &config, err);
        if (r == 0)
                r = set_target(config, options, command[0], err);
        if (r == 0)
                r = set_cgroup_rows(config, options, err);
        if (r < 0)
                return r;

        /* Events are left to the daemon to split, since commas also stand inside them. */
        if (options->events.n_items > 0)
                field_set(config, events, split_list(&options->events, ""));
        set_filters(config, options);
        if (options->metrics.n_items > 0)
                field_set(config, metrics, split_list(&options->metrics, ","));
        if (options->interval_ns > 0)
                field_set_number(config, interval_ms, ms_from_ns(options->interval_ns));
        if (options->duration_ns > 0)
                field_set_number(config, duration_ms, ms_from_ns(options->duration_ns));
        if (options->slice_ns > 0)
                field_set_number(config, slice_ms, ms_from_ns(options->slice_ns));
        field_set_text(config, claim, options->claim);
        field_set_text(config, fit, options->fit);
        field_set_text(config, name, options->name);
        if (options->labels.n_items > 0)
                labels_set(field_object(config, labels), &options->labels);
        if (command[0])
                set_command(config, command);
        if (!field(config, auto_metrics))
                field_set_flag(config, auto_metrics, true);

        *ret = steal(config);
        return 0;
}

void note_left_out(const struct rpc_plan *plan)
{
        uint64_t n = field_number(plan, descendants_left_out);

        if (n > 0)
                cli_note("the target already has %" PRIu64
                         " descendant%s, which only --tree would measure",
                         n, plural(n));
}

bool config_has_cpus(const struct rpc_config *config)
{
        const struct rpc_target *target = field(config, target);

        return field(target, cpus) || field(target, cgroup);
}
