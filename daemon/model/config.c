#include "daemon/model/config.h"

#include "daemon/model/stack_copy.h"

#include <limits.h>

const char *const claim_names[] = {
        [CLAIM_SHARED] = "shared",
        [CLAIM_EXCLUSIVE] = "exclusive",
        [CLAIM_BACKGROUND] = "background",
};

const char *const fit_names[] = {
        [FIT_MULTIPLEX] = "multiplex",
        [FIT_ROTATE] = "rotate",
        [FIT_EXACT] = "exact",
};

const char *const unwind_names[] = {
        [UNWIND_FP] = "fp",
        [UNWIND_DWARF] = "dwarf",
        [UNWIND_AUTO] = "auto",
};

const char *const target_kind_names[] = {
        [TARGET_CPUS] = "cpus",     [TARGET_PID] = "pid",   [TARGET_TID] = "tid",
        [TARGET_CGROUP] = "cgroup", [TARGET_SELF] = "self",
};

#define TARGET_HINT                                                                                \
        "Give one of {\"cpus\":\"all\"}, {\"cpus\":\"0-3\"}, {\"pid\":N}, {\"pids\":[N,M]}, "      \
        "{\"tid\":N}, {\"cgroup\":\"PATH\"} and {\"self\":true}."
#define EVENTS_HINT "Events look like [\"cycles:u\",{\"event\":\"cpu-clock\",\"frequency\":999}]."
#define RATE_HINT "Leave it out for a plain count."
#define ONLY(kind) .targets = 1 << (kind)
#define CPUS_OR_CGROUP .targets = 1 << TARGET_CPUS | 1 << TARGET_CGROUP

/* clang-format off */
const struct field label_fields[] = {
        { "key", FIELD_TEXT, MEMBER(label, key) },
        { "value", FIELD_TEXT, MEMBER(label, value) },
        { 0 },
};

/* An item of a list may be just the value of its first field, and must be if that is nameless. */
static const struct field metric_name[] = {
        { "", FIELD_TEXT, 1, LIMIT_NAME_BYTES, .hint = "The method pmu.metrics lists the metrics." },
        { 0 },
};

static const struct field listed_pid[] = {
        { "", FIELD_NUMBER, 1, INT32_MAX, .size = sizeof(pid_t), .hint = TARGET_HINT },
        { 0 },
};

const struct field config_event_fields[] = {
        { "event", FIELD_TEXT, 1, LIMIT_EVENT_BYTES, MEMBER(event_request, text), .required = true,
          .hint = EVENTS_HINT },
        { "period", FIELD_NUMBER, 1, INT64_MAX, MEMBER(event_request, period), .hint = RATE_HINT },
        { "frequency", FIELD_NUMBER, 1, NS_PER_S, MEMBER(event_request, frequency_hz),
          .hint = RATE_HINT },
        { "pc", FIELD_FLAG, MEMBER(event_request, pc) },
        { "callchain", FIELD_FLAG, MEMBER(event_request, callchain) },
        { "branches", FIELD_FLAG, MEMBER(event_request, branches) },
{ "timebase", FIELD_FLAG, MEMBER(event_request, timebase) },
        { "pinned", FIELD_FLAG, MEMBER(event_request, pinned) },
        { "follow", FIELD_FLAG, MEMBER(event_request, follow), .fallback = true },
        { "sample", FIELD_FLAG, MEMBER(event_request, sample) },
        { "filter", FIELD_TEXT, 1, LIMIT_FILTER_BYTES, MEMBER(event_request, filter) },
        { "short_lived", FIELD_FLAG, MEMBER(event_request, short_lived) },
        { "unwind", CHOICE_OF(unwind_names), MEMBER(event_request, unwind) },
        { "stack_bytes", FIELD_NUMBER, STACK_COPY_MIN_BYTES, STACK_COPY_MAX_BYTES,
          MEMBER(event_request, stack_bytes) },
        { 0 },
};

const struct field config_target_fields[] = {
        { "cpus", FIELD_CPUS, MEMBER(target, cpus), ONLY(TARGET_CPUS), .in_conf = true,
          .hint = TARGET_HINT },
        { "pid", FIELD_NUMBER, 1, INT32_MAX, MEMBER(target, id), ONLY(TARGET_PID), .hint = TARGET_HINT },
        { "pids", FIELD_ARRAY, 1, LIMIT_PROCESSES, LIST_MEMBER(target, pids, listed_pid),
          ONLY(TARGET_PID), .hint = TARGET_HINT },
        { "tid", FIELD_NUMBER, 1, INT32_MAX, MEMBER(target, id), ONLY(TARGET_TID), .hint = TARGET_HINT },
        { "cgroup", FIELD_TEXT, 1, PATH_MAX - 1, MEMBER(target, cgroup), ONLY(TARGET_CGROUP),
          .in_conf = true, .hint = TARGET_HINT },
        { "self", FIELD_FLAG, MEMBER(target, self), ONLY(TARGET_SELF), .hint = TARGET_HINT },
        { "on_exec", FIELD_FLAG, MEMBER(target, on_exec), ONLY(TARGET_PID), .always_written = true },
        { "children", FIELD_FLAG, MEMBER(target, children), ONLY(TARGET_PID), .fallback = true,
          .always_written = true },
        { "per_thread", FIELD_FLAG, MEMBER(target, per_thread), ONLY(TARGET_PID),
          .always_written = true },
        { "split_children", FIELD_FLAG, MEMBER(target, split_children), ONLY(TARGET_PID),
          .always_written = true },
        { "tree", FIELD_FLAG, MEMBER(target, tree), ONLY(TARGET_PID) },
        { "per_cgroup", FIELD_FLAG, MEMBER(target, per_cgroup), CPUS_OR_CGROUP, .in_conf = true },
        { "depth", FIELD_NUMBER, 1, LIMIT_CGROUP_DEPTH, MEMBER(target, depth), CPUS_OR_CGROUP,
          .in_conf = true },
        { "max_cgroups", FIELD_NUMBER, 1, LIMIT_CGROUPS, MEMBER(target, max_cgroups), CPUS_OR_CGROUP,
          .fallback = DEFAULT_CGROUPS, .in_conf = true },
        { 0 },
};

/* Fields are written back in the order of their table, so those that are there must keep theirs. */
const struct field config_fields[] = {
        { "events", FIELD_ARRAY, 0, LIMIT_EVENTS, LIST_MEMBER(config, events, config_event_fields),
          .in_conf = true, .always_written = true, .hint = EVENTS_HINT },
        { "metrics", FIELD_ARRAY, 0, LIMIT_METRICS, LIST_MEMBER(config, metrics, metric_name),
          .in_conf = true, .always_written = true, .hint = "Metrics look like [\"ipc\"]." },
        { "auto_metrics", FIELD_FLAG, MEMBER(config, auto_metrics), .in_conf = true,
          .always_written = true },
        { "interval_ms", FIELD_NUMBER, 1, LIMIT_INTERVAL_MS, MEMBER(config, interval_ms),
          .fallback = 1000, .in_conf = true, .always_written = true,
          .hint = "It is the time between two readings, in milliseconds." },
        { "duration_ms", FIELD_NUMBER, 1, MAX_DURATION_MS, MEMBER(config, duration_ms),
          .hint = "Leave it out for a run that lasts until it is stopped." },
        { "claim", CHOICE_OF(claim_names), MEMBER(config, claim), .in_conf = true,
          .always_written = true },
        { "fit", CHOICE_OF(fit_names), MEMBER(config, fit), .in_conf = true, .always_written = true },
        { "slice_ms", FIELD_NUMBER, 1, LIMIT_INTERVAL_MS, MEMBER(config, slice_ms), .fallback = 100,
          .in_conf = true, .always_written = true },
        { "attached", FIELD_FLAG, MEMBER(config, attached), .always_written = true },
        { "buffer_kb", FIELD_NUMBER, 1, 1 << 20, MEMBER(config, buffer_kb),
          .hint = "Leave it out to have the ring sized from the rate." },
        { "name", FIELD_TEXT, 1, LIMIT_NAME_BYTES, MEMBER(config, name) },
        { "labels", FIELD_LABELS, LIST_MEMBER(config, labels, label_fields), .in_conf = true,
          .always_written = true, .hint = "Labels look like {\"branch\":\"main\",\"try\":\"2\"}." },
        { "detail", FIELD_NUMBER, 0, 3, MEMBER(config, detail), .in_conf = true },
        { "delay_ms", FIELD_NUMBER, 0, MAX_DURATION_MS, MEMBER(config, delay_ms) },
        { "profile", FIELD_FLAG, MEMBER(config, profile), .in_conf = true },
        { "profile_hz", FIELD_NUMBER, 1, 999, MEMBER(config, profile_hz),
          .fallback = DEFAULT_PROFILE_HZ, .in_conf = true },
        { "keep", FIELD_TEXT, 1, LIMIT_NAME_BYTES, MEMBER(config, keep), .in_conf = true },
        { "target", FIELD_OBJECT, MEMBER(config, target), .fields = config_target_fields,
          .required = true, .may_change = true, .hint = TARGET_HINT },
        { "command", FIELD_TEXT, 0, LIMIT_COMMAND_BYTES, MEMBER(config, command), .in_conf = true,
          .may_change = true },
        { "turn", FIELD_NUMBER, 1, INT32_MAX, MEMBER(config, turn), .may_change = true },
        { 0 },
};
/* clang-format on */

void labels_free(struct label *labels, size_t n_labels)
{
        for (size_t i = 0; i < n_labels; i++)
                members_clear(label_fields, &labels[i]);
        free(labels);
}

int labels_add(struct label **labels, size_t *n_labels, const char *key, const char *value)
{
        return APPEND_COPY(label_fields, *labels, *n_labels,
                           (&(struct label){ (char *)key, (char *)value }));
}

void config_free(struct config *config)
{
        if (!config)
                return;

        members_clear(config_fields, config);
        free(config->text);
        free(config);
}
