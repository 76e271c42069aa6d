#include "client/pmuctl/measure/sampling.h"

#include "client/pmuctl/base/session_id.h"

enum {
        /* Not in step with the kernel's tick, and not so fast that idle CPUs are throttled. */
        DEFAULT_FREQUENCY_HZ = 999,
};

#define AT(member) offsetof(struct sampling_options, member)

/* In perf it takes a value, which must not be mistaken for the command. */
static int option_call_graph(void *member, const char *value, struct error *err)
{
        if (string_equal(value, "fp"))
                return option_flag(member, NULL, err);

        error_hint(err, "Build with -fno-omit-frame-pointer, and use -g.");
        return error_set(err, ERROR_USAGE, "only 'fp' is supported, not '%s'", value);
}

const struct option_spec sampling_specs[] = {
        { 'F', "freq", "HZ", option_positive, AT(frequency_hz), "take HZ samples a second (999)" },
        { 'c', "count", "N", option_positive, AT(period), "take a sample every N events" },
        { 'g', "stacks", NULL, option_flag, AT(callchain), "record stacks, by frame pointers" },
        { 0, "call-graph", "fp", option_call_graph, AT(callchain), "the same, as perf spells it" },
        { 'b', "branch-any", NULL, option_flag, AT(branches), "record the last branches" },
        { 0, "buffer", "KIB", option_positive, AT(buffer_kb), "the size of each CPU's ring" },
        { 0, "timebase", "EVENT", option_text, AT(timebase),
          "sample EVENT, and read the others with it" },
        { 0 },
};

static bool is_sampled(const struct rpc_event_request *event)
{
        return field(event, period) || field(event, frequency);
}

static void make_sampled(struct rpc_event_request *event, const struct sampling_options *options)
{
        if (!is_sampled(event) && !field(event, pc))
                field_set_flag(event, pc, true);

        if (options->period > 0) {
                field_remove(event, frequency);
                field_set_number(event, period, options->period);
        } else if (options->frequency_hz > 0 || !is_sampled(event)) {
                field_remove(event, period);
                field_set_number(event, frequency, options->frequency_hz ?: DEFAULT_FREQUENCY_HZ);
        }

        if (options->callchain)
                field_set_flag(event, callchain, true);
        if (options->branches)
                field_set_flag(event, branches, true);
}

static struct rpc_event_request *sampled_new(const char *name,
                                             const struct sampling_options *options)
{
        struct rpc_event_request *event = object_new();

        field_set_text(event, event, name);
        make_sampled(event, options);
        return event;
}

/* A virtual machine may have a PMU that counts but cannot interrupt, so it has to be tried. */
static int event_can_be_sampled(struct cli *cli, const char *name, bool *ret, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = object_new();
        CLEANUP_JSON struct rpc_session_stage *staged = NULL;
        struct rpc_config *config = field_object(params, config);

        field_append(config, events,
                     sampled_new(name, &(struct sampling_options){ .period = INT32_MAX }));
        field_set_number(field_object(config, target), pid, (uint64_t)getpid());
        int r = cli_call(cli, RPC(session.stage, params, &staged), err);
        if (r < 0)
                return r;

        CLEANUP_JSON struct rpc_params *session = run_params(field_number(staged, session), 0);
        *ret = !field_is(field_item(field(staged, plan), events, 0), quality, "unsupported");
        return cli_call(cli, RPC(session.delete, session, NULL), err);
}

static int add_default(struct cli *cli, const struct sampling_options *options,
                       struct rpc_config *config, bool *ret_fallback, struct error *err)
{
        CLEANUP_JSON struct rpc_properties *properties = NULL;
        bool has_cycles = false;

        int r = cli_call(cli, RPC(pmu.properties, NULL, &properties), err);
        if (r < 0)
                return r;

        const struct rpc_features *features = field(properties, features);
        bool user_only = field_flag(features, software) && !field_flag(features, kernel_mode);
        const char *cycles = user_only ? "cycles:u" : "cycles";
        const char *clock = user_only ? "cpu-clock:u" : "cpu-clock";

        if (field_flag(features, hardware))
                r = event_can_be_sampled(cli, cycles, &has_cycles, err);
        field_append(config, events, sampled_new(has_cycles ? cycles : clock, options));
        *ret_fallback = !has_cycles;
        return r;
}

static void add_timebase(struct rpc_config *config, const struct sampling_options *options)
{
        CLEANUP_JSON struct rpc_config *named = object_new();
        struct rpc_event_request *timebase = sampled_new(options->timebase, options);

        field_set(named, events, json_ref(field(config, events)));
        field_remove(config, events);

        field_set_flag(timebase, timebase, true);
        field_append(config, events, timebase);
        FIELD_FOREACH(event, named, events)
                field_append(config, events, json_ref(event));
}

/* Where a --config file has sampled events of its own, its tallies stay tallies. */
static void sample_named(struct rpc_config *config, const struct sampling_options *options)
{
        bool has_sampled = false;

        FIELD_FOREACH(event, config, events)
                has_sampled |= is_sampled(event);

        FIELD_FOREACH(event, config, events) {
                if (has_sampled && !is_sampled(event))
                        continue;
                if (json_object_is_type(json_raw(event), json_type_object))
                        make_sampled(event, options);
                else
                        json_object_array_put_idx(
                                json_raw(field(config, events)), event_index,
                                json_raw(sampled_new(json_object_get_string(json_raw(event)),
                                                     options)));
        }
}

int sampling_apply(struct cli *cli, const struct sampling_options *options,
                   struct rpc_config *config, bool *ret_fallback, struct error *err)
{
        *ret_fallback = false;
        if (options->frequency_hz > 0 && options->period > 0)
                return error_set(err, ERROR_USAGE, "-F and -c exclude each other");
        if (options->buffer_kb > 0)
                field_set_number(config, buffer_kb, options->buffer_kb);

        if (options->timebase) {
                add_timebase(config, options);
                return 0;
        }
        if (field_length(config, events) > 0) {
                sample_named(config, options);
                return 0;
        }
        return add_default(cli, options, config, ret_fallback, err);
}
