#include "client/pmuctl/measure/sampling.h"

#include "client/pmuctl/base/cli.h"

#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
/* The kernel's clocks go no faster, whatever that allows. */
#define MAX_CLOCK_HZ 100000

#define AT(member) offsetof(struct sampling_options, member)

static int option_call_graph(void *member, const char *value, struct error *err)
{
        static const char *const methods[] = { "fp", "dwarf", "auto" };
        struct sampling_options *options = CONTAINER_OF(member, struct sampling_options, unwind);
        bool has_size = strncmp(value, "dwarf,", strlen("dwarf,")) == 0;
        int method = name_find(methods, ARRAY_SIZE(methods), has_size ? "dwarf" : value);

        if (method < 0)
                return error_set(err, ERROR_USAGE, "'%s' is not fp, dwarf, dwarf,BYTES or auto",
                                 value);

        options->callchain = true;
        options->unwind = methods[method];
        options->stack_bytes = 0;
        return has_size ? option_positive(&options->stack_bytes, strchr(value, ',') + 1, err) : 0;
}

static int option_off_cpu(void *member, const char *value, struct error *err)
{
        struct sampling_options *options = CONTAINER_OF(member, struct sampling_options, off_cpu);

        options->off_cpu = options->callchain = true;
        return 0;
}

/* The kernel lowers its limit when samples take too long, so it is read at the last moment. */
int sampling_max_frequency(uint64_t *ret_hz, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer limit = { 0 };

        int r = buffer_add_path(&limit, MAX_RATE_PATH, 0, BUFSIZ);
        if (r < 0)
                return error_set(err, ERROR_USAGE, "cannot read " MAX_RATE_PATH ": %s",
                                 strerror(-r));
        *ret_hz = MIN(strtoull(limit.data ?: "", NULL, 10), MAX_CLOCK_HZ);
        return 0;
}

static int option_frequency(void *member, const char *value, struct error *err)
{
        /* Some tools pass "-F 99" as one argument, which perf takes. */
        value += strspn(value, " ");
        return string_equal(value, "max") ? sampling_max_frequency(member, err)
                                          : option_positive(member, value, err);
}

const struct option_spec sampling_specs[] = {
        { 'F', "freq", "HZ", option_frequency, AT(frequency_hz),
          "samples a second, or max (999; tracepoints: all)" },
        { 'c', "count", "N", option_positive, AT(period), "take a sample every N events" },
        { 'g', "stacks", NULL, option_flag, AT(callchain), "record stacks, as --call-graph auto" },
        { 0, "call-graph", "HOW", option_call_graph, AT(unwind),
          "record stacks by fp, dwarf[,BYTES] or auto" },
        { 'b', "branch-any", NULL, option_flag, AT(branches), "record the last branches" },
        { 0, "short-lived", NULL, option_flag, AT(short_lived),
          "also sample processes shorter than a period" },
        { 0, "off-cpu", NULL, option_off_cpu, AT(off_cpu),
          "also record where threads wait; implies -g" },
        { 0, "buffer", "KIB", option_positive, AT(buffer_kb), "the size of each CPU's ring" },
        { 0, "timebase", "EVENT", option_text, AT(timebase),
          "sample EVENT, and read the others with it" },
        { 0 },
};

int sampling_check_plan(const struct rpc_plan *plan, struct error *err)
{
        const struct rpc_plan_event *refused = NULL;

        FIELD_FOREACH(event, plan, events) {
                if (field_is(event, mode, "tally"))
                        continue;
                if (!field_is(event, quality, "unsupported"))
                        return 0;
                refused = refused ?: event;
        }

        error_hint(err, "'cpu-clock' can be sampled everywhere.");
        return error_set(err, ERROR_UNSUPPORTED, "cannot sample '%s': %s",
                         field_text(refused, name) ?: "", field_text(refused, reason) ?: "");
}

static bool is_sampled(const struct rpc_event_request *event)
{
        return field(event, period) || field(event, frequency) || field_flag(event, sample);
}

static void make_sampled(struct rpc_event_request *event, const struct sampling_options *options)
{
        if (!is_sampled(event) && !field(event, pc))
                field_set_flag(event, pc, true);

        if (options->period > 0) {
                field_remove(event, frequency);
                field_set_number(event, period, options->period);
        } else if (options->frequency_hz > 0) {
                field_remove(event, period);
                field_set_number(event, frequency, options->frequency_hz);
        } else if (!is_sampled(event)) {
                field_set_flag(event, sample, true);
        }

        if (options->callchain)
                field_set_flag(event, callchain, true);
        if (options->short_lived)
                field_set_flag(event, short_lived, true);
        if (options->unwind)
                field_remove(event, stack_bytes);
        if (options->unwind || (options->callchain && !field(event, unwind)))
                field_set_text(event, unwind, options->unwind ?: "auto");
        if (options->stack_bytes > 0)
                field_set_number(event, stack_bytes, options->stack_bytes);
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

/* Where a --config file has sampled events of its own, its other events are only counted. */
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
                        json_replace(field(config, events), event_index,
                                     sampled_new(json_object_get_string(json_raw(event)), options));
        }
}

void note_unwinding(const struct rpc_config *config, const struct rpc_plan *plan)
{
        bool has_choice = false;

        FIELD_FOREACH(event, config, events)
                has_choice |= field_is(event, unwind, "auto");

        FIELD_FOREACH(event, plan, events) {
                if (field(event, unwind_reason))
                        cli_note("the stacks of %s follow frame pointers, since %s",
                                 field_text(event, name), field_text(event, unwind_reason));
                else if (has_choice && field_is(event, unwind, "dwarf"))
                        cli_note("the stacks of %s are unwound by tables (dwarf)",
                                 field_text(event, name));
        }
}

static void add_off_cpu(struct rpc_config *config, const struct sampling_options *options)
{
        FIELD_FOREACH(event, config, events)
                if (field_is(event, event, "off-cpu"))
                        return;

        field_append(config, events,
                     sampled_new("off-cpu", &(struct sampling_options){
                                                    .callchain = true,
                                                    .unwind = options->unwind,
                                                    .stack_bytes = options->stack_bytes }));
}

int sampling_apply(const struct sampling_options *options, struct rpc_config *config,
                   struct error *err)
{
        if (options->frequency_hz > 0 && options->period > 0)
                return error_set(err, ERROR_USAGE, "-F and -c exclude each other");
        if (options->buffer_kb > 0)
                field_set_number(config, buffer_kb, options->buffer_kb);

        if (options->timebase)
                add_timebase(config, options);
        else if (field_length(config, events) > 0)
                sample_named(config, options);
        else
                field_append(config, events, sampled_new("default", options));
        if (options->off_cpu)
                add_off_cpu(config, options);
        return 0;
}
