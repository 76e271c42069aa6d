#include "client/pmuctl/profile/filter.h"

#include "proto/cpuset.h"
#include "proto/profile.h"

static int option_id(void *member, const char *value, struct error *err)
{
        uint64_t id;
        int r = option_number(&id, value, err);

        return r < 0 ? r : option_text(member, value, err);
}

static int option_cpus(void *member, const char *value, struct error *err)
{
        struct cpuset cpus;

        if (cpuset_parse(&cpus, value) < 0 || cpuset_count(&cpus) == 0)
                return error_set(err, ERROR_USAGE, "'%s' is not a list of CPUs like 0-3,8", value);
        return option_text(member, value, err);
}

#define AT(member) offsetof(struct filter_options, member)

const struct option_spec filter_specs[] = {
        { 'e', "event", "EVENT", option_text, AT(event), "only the samples of this event" },
        { 'C', "cpu", "CPUS", option_cpus, AT(cpus), "only the samples of these CPUs" },
        { 'p', "pid", "PID", option_id, AT(pid), "only the samples of this process" },
        { 't', "tid", "TID", option_id, AT(tid), "only the samples of this thread" },
        { 'G', "cgroup", "NAME", option_text, AT(cgroup),
          "only those in this cgroup or systemd unit" },
        { 0 },
};

bool filter_is_given(const struct filter_options *filter)
{
        return filter->event || filter->cpus || filter->pid || filter->tid || filter->cgroup;
}

bool run_is_sampled(const struct rpc_session_detail *run)
{
        FIELD_FOREACH(event, run, events)
                if (field(event, samples))
                        return true;
        return false;
}

bool run_has_stacks(const struct rpc_session_detail *run)
{
        FIELD_FOREACH(event, field(run, config), events)
                if (field_flag(event, callchain))
                        return true;
        return field_flag(field(run, config), profile) || run_find_off_cpu(run);
}

struct rpc_event_count *run_find_off_cpu(const struct rpc_session_detail *run)
{
        FIELD_FOREACH(event, run, events)
                if (field(event, samples) && field_is(event, name, "off-cpu"))
                        return event;
        return NULL;
}

bool run_has_cgroups(const struct rpc_session_detail *run)
{
        const struct rpc_config *config = field(run, config);

        return !run_find_off_cpu(run) &&
               (field_flag(config, profile) || field(field(config, target), cpus) ||
                field(field(config, target), cgroup));
}

char *run_sampled_names(const struct rpc_session_detail *run, size_t except)
{
        struct buffer names = { 0 };

        FIELD_FOREACH(event, run, events)
                if (field(event, samples) && event_index != except)
                        buffer_add_format(&names, "%s%s", names.size > 0 ? ", " : "",
                                          field_text(event, name) ?: "");
        return string_from_buffer(&names);
}

static int set_event(const struct rpc_session_detail *run, const char *name,
                     struct rpc_params *params, struct error *err)
{
        FIELD_FOREACH(event, run, events)
                if (field(event, samples) && field_is(event, name, name)) {
                        field_set_number(params, event, event_index);
                        return 0;
                }

        CLEANUP(free) char *names = run_sampled_names(run, SIZE_MAX);
        error_hint(err, "It samples %s.", names);
        return error_set(err, ERROR_NOT_FOUND, "session %" PRIu64 " does not sample '%s'",
                         field_number(run, session), name);
}

int filter_to_params(const struct filter_options *filter, const struct rpc_session_detail *run,
                     struct rpc_params *params, struct error *err)
{
        if (!run_is_sampled(run)) {
                error_hint(err, "'pmuctl record' takes samples, and 'pmuctl show' gives counts.");
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has no samples",
                                 field_number(run, session));
        }

        if (filter->wall && filter->event)
                return error_set(err, ERROR_USAGE, "--wall and --event exclude each other");
        if (filter->wall && !run_find_off_cpu(run)) {
                error_hint(err, "Record with --off-cpu.");
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has no waiting time",
                                 field_number(run, session));
        }

        if (filter->wall)
                field_set_flag(params, wall, true);
        field_set_text(params, cpus, filter->cpus);
        field_set_text(params, cgroup, filter->cgroup);
        uint64_t id;
        if (filter->pid && number_parse(filter->pid, &id) == 0)
                field_set_number(params, pid, id);
        if (filter->tid && number_parse(filter->tid, &id) == 0)
                field_set_number(params, tid, id);
        return filter->event ? set_event(run, filter->event, params, err) : 0;
}

void filter_choose_event(const struct rpc_session_detail *run, struct rpc_params *params)
{
        if (field(params, event) || field_flag(params, wall))
                return;

        FIELD_FOREACH(event, run, events) {
                if (field_flag(field(run, config), profile) && field(event, samples) &&
                    event_name_is_time(field_text(event, name))) {
                        field_set_number(params, event, event_index);
                        return;
                }
        }

        FIELD_FOREACH(event, run, events) {
                bool has_samples = field_number(event, samples) > 0;

                if (has_samples || (field(event, samples) && !field(params, event)))
                        field_set_number(params, event, event_index);
                if (has_samples)
                        return;
        }
}
