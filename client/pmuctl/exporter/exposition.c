#include "client/pmuctl/exporter/exposition.h"

#include <math.h>

#include "client/pmuctl/base/memory.h"
#include "proto/json_writer.h"

/* As Prometheus has it, the counters are those that end in _total. */
static const struct {
        const char *name;
        const char *help;
} families[N_FAMILIES] = {
        [FAMILY_UP] = { "up", "Whether pmud answered." },
        [FAMILY_OPERATOR] = { "exporter_is_operator", "Whether the exporter may see sessions." },
        [FAMILY_BUILD] = { "build_info", "pmud's version." },
        [FAMILY_UPTIME] = { "uptime_seconds", "How long pmud has been running." },
        [FAMILY_HELPER_UP] = { "helper_up", "Whether the privileged helper is alive." },
        [FAMILY_CONNECTIONS] = { "connections", "Open connections." },
        [FAMILY_RUNS] = { "runs", "Runs under way, paused ones included." },
        [FAMILY_QUEUED] = { "queued_starts", "Starts that wait for counters." },
        [FAMILY_CPU] = { "cpu_seconds_total", "CPU time that pmud has used." },
        [FAMILY_MEMORY] = { "resident_memory_bytes", "pmud's resident memory." },
        [FAMILY_DESCRIPTORS] = { "open_descriptors", "pmud's open descriptors." },
        [FAMILY_COUNTERS] = { "open_counters", "pmud's open counters." },
        [FAMILY_DRAINS] = { "drains_total", "Periodic readings." },
        [FAMILY_MISSED_DRAINS] = { "missed_drains_total", "Periodic readings that were skipped." },
        [FAMILY_DRAIN_DELAY] = { "max_drain_delay_seconds", "The longest a reading was late." },
        [FAMILY_STORE_HEALTHY] = { "store_healthy", "Whether the last write succeeded." },
        [FAMILY_STORE_EXHAUSTED] = { "store_exhausted", "Whether the backlog is at its limit." },
        [FAMILY_STORE_SIZE] = { "store_size_bytes", "The size of the database." },
        [FAMILY_STORE_BACKLOG] = { "store_backlog_bytes", "What waits in memory to be written." },
        [FAMILY_STORE_SESSIONS] = { "store_sessions", "Sessions in the database." },
        [FAMILY_SESSION_UP] = { "session_up", "Whether an always-on session is counting now." },
        [FAMILY_SESSION_START] = { "session_start_time_seconds", "When its current run began." },
        [FAMILY_SESSION_INFO] = { "session_info", "Its target and its labels." },
        [FAMILY_SESSION_COUNTING] = { "session_counting_seconds_total",
                                      "How long it has run, less its pauses." },
        [FAMILY_EVENT] = { "event_total", "What an event has counted, times its scale." },
        [FAMILY_EVENT_QUALITY] = { "event_quality", "How good the count of the current run is." },
        [FAMILY_EVENT_COVERAGE] = { "event_coverage_ratio",
                                    "The share of its unpaused time in the current run that an "
                                    "event was on a counter." },
        [FAMILY_EVENT_ENABLED] = { "event_enabled_seconds_total",
                                   "How long an event was meant to count, summed over CPUs." },
        [FAMILY_EVENT_RUNNING] = { "event_running_seconds_total",
                                   "How long an event was on a counter, summed over CPUs." },
        [FAMILY_CGROUP_EVENT] = { "cgroup_event_total",
                                  "What a cgroup has counted, with those below it." },
        [FAMILY_CGROUP_INEXACT] = { "cgroup_inexact",
                                    "Present if one of a cgroup's counts is not exact." },
        [FAMILY_CGROUPS_LEFT_OUT] = { "session_cgroups_left_out",
                                      "Cgroups that have no series because of a limit." },
        [FAMILY_TRIGGER_FIRINGS] = { "trigger_firings_total", "How often a trigger has fired." },
        [FAMILY_TRIGGER_FAILURES] = { "trigger_failures_total", "Firings that got no recording." },
        [FAMILY_TRIGGER_CAPPED] = { "trigger_capped_intervals_total",
                                    "Intervals on which its daily cap held it back." },
        [FAMILY_TRIGGER_HEALTHY] = { "trigger_healthy",
                                     "Whether its condition fits, and its last firing worked." },
        [FAMILY_TRIGGER_TIME] = { "trigger_last_firing_time_seconds", "When it last fired." },
        [FAMILY_TRIGGER_RECORDING] = { "trigger_last_recording",
                                       "The session that it then started." },
};

char *labels_with(const char *labels, const char *name, const char *value)
{
        struct buffer text = { 0 };

        if (!value)
                return string_format("%s", labels);

        buffer_add_format(&text, "%s%s%s=\"", labels, labels[0] ? "," : "", name);
        for (const char *c = value; *c; c++) {
                if (strchr("\\\"\n", *c))
                        buffer_add_text(&text, "\\");
                buffer_add(&text, *c == '\n' ? "n" : c, 1);
        }
        buffer_add_text(&text, "\"");
        return string_from_buffer(&text);
}

void exposition_add(struct exposition *exposition, enum family family, const char *labels,
                    double value)
{
        struct buffer *samples = &exposition->samples[family];

        if (!isfinite(value))
                return;

        buffer_add_format(samples, labels[0] ? "pmud_%s{%s} " : "pmud_%s%s ", families[family].name,
                          labels);
        json_put_double(&(struct json_writer){ samples }, NULL, value);
        buffer_add_text(samples, "\n");
}

char *exposition_finish(struct exposition *exposition)
{
        struct buffer page = { 0 };

        for (size_t i = 0; i < N_FAMILIES; i++) {
                CLEANUP(free) char *samples = string_from_buffer(&exposition->samples[i]);
                const char *name = families[i].name;

                if (samples[0])
                        buffer_add_format(&page, "# HELP pmud_%s %s\n# TYPE pmud_%s %s\n%s", name,
                                          families[i].help, name,
                                          strstr(name, "_total") ? "counter" : "gauge", samples);
        }
        return string_from_buffer(&page);
}
