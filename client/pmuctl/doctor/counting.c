#include "client/pmuctl/doctor/doctor.h"

#include <math.h>

#include "client/pmuctl/text/format.h"

/* The work is a little more than is known of it, and interrupts add to some PMUs' counts. */
#define LOWEST_RATIO 0.99
#define HIGHEST_RATIO 1.05
/* No processor runs the loop faster or slower than this, in instructions a cycle. */
#define HIGHEST_IPC 16
#define LOWEST_IPC 0.01

#define BUSY_REMEDY                                                                                \
        "'pmuctl status' shows who holds the counters. Try again when they are done; "             \
        "measurements can queue with --wait."

enum {
        /* One wrong count may be an accident. */
        MAX_ATTEMPTS = 3,
};

static bool is_near(const struct rpc_event_count *event, double expected)
{
        double ratio = field_real(event, count) / expected;

        return ratio >= LOWEST_RATIO && ratio <= HIGHEST_RATIO;
}

/* 0 is expected of an event whose answer is not known. */
static void add_answer(struct findings *report, const struct rpc_event_count *event,
                       uint64_t expected)
{
        struct known_answer *answer = object_new();

        field_set_text(answer, event, field_text(event, name));
        field_set(answer, expected, expected > 0 ? json_new_number(expected) : NULL);
        field_copy(answer, event, count);
        field_copy(answer, event, quality);
        field_append(report, known_answers, answer);
}

static void add_error(struct findings *report, const char *check, const struct error *err)
{
        if (err->kind == ERROR_BUSY)
                finding_add(report, check, SEVERITY_WARNING, BUSY_REMEDY, "busy: %s", err->message);
        else
                finding_add(report, check, SEVERITY_FAILED,
                            err->hint[0] ? err->hint : "See pmud's log: 'journalctl -u pmud'.",
                            "%s", err->message);
}

static void check_software(struct cli *cli, struct findings *report)
{
        CLEANUP_JSON struct rpc_result *result = NULL;
        struct error err = { 0 };

        if (trial_run(cli, TRIAL_TOUCH_PAGES, "page-faults:u", &result, &err) < 0) {
                add_error(report, "software", &err);
                return;
        }

        const struct rpc_event_count *faults = field_item(result, events, 0);
        bool right = is_near(faults, TRIAL_PAGE_FAULTS);

        add_answer(report, faults, TRIAL_PAGE_FAULTS);
        if (!field(faults, count))
                finding_add(report, "software", SEVERITY_FAILED,
                            "The kernel needs CONFIG_PERF_EVENTS, and a container must allow "
                            "perf_event_open.",
                            "page faults cannot be counted: %s",
                            field_text(faults, reason) ?: "no reason is given");
        else
                finding_add(report, "software", right ? SEVERITY_OK : SEVERITY_FAILED,
                            right ? NULL
                                  : "Do not trust software events under this kernel or sandbox.",
                            "%s pages touched, %s page faults counted",
                            format_count(TRIAL_PAGE_FAULTS).text,
                            format_count(field_number(faults, count)).text);
}

static const char *report_absent(struct findings *report, const char *reason)
{
        finding_add(report, "pmu", SEVERITY_WARNING,
                    "Software events, tracepoints and breakpoints need none. For cycles and "
                    "instructions, use bare metal, or have the hypervisor pass the PMU on (QEMU: "
                    "-cpu host,pmu=on).",
                    "absent: %s", reason ?: "this machine exposes no hardware PMU");
        return "absent";
}

/* pmud lets no session crowd out another, so this is somebody else's doing. */
static const char *report_crowded(struct findings *report, const struct rpc_status *status,
                                  const struct rpc_event_count *event)
{
        const struct rpc_outsider *outsider = field_item(status, outsiders, 0);
        CLEANUP(free)
        char *suspect = outsider ? string_format(", such as %s (pid %" PRIu64 ")",
                                                 field_text(outsider, name) ?: "",
                                                 field_number(outsider, pid))
                                 : NULL;

        finding_add(
                report, "pmu", SEVERITY_WARNING,
                "End that program, or run it under 'pmuctl yield'. As an operator, 'pmuctl "
                "status' lists such programs; if there is none, the hypervisor holds the counters.",
                "busy: %s had a counter %s of the time, because of a program outside pmud%s",
                field_text(event, name) ?: "",
                format_percent(fmax(field_real(event, coverage), 0)).text, suspect ?: "");
        return "busy";
}

static bool loop_counts_are_right(const struct rpc_result *result)
{
        const struct rpc_event_count *instructions = field_item(result, events, 0);
        double ipc = TRIAL_INSTRUCTIONS / field_real(field_item(result, events, 1), count);

        return ipc >= LOWEST_IPC && ipc <= HIGHEST_IPC &&
               (TRIAL_HAS_LOOP ? is_near(instructions, TRIAL_INSTRUCTIONS)
                               : field_number(instructions, count) >= TRIAL_INSTRUCTIONS / 2);
}

static const char *report_loop(struct findings *report, const struct rpc_status *status,
                               const struct rpc_result *result)
{
        FIELD_FOREACH(event, result, events)
                if (field_is(event, quality, "unsupported"))
                        return report_absent(report, field_text(event, reason));
        FIELD_FOREACH(event, result, events)
                if (!field_is(event, quality, "exact"))
                        return report_crowded(report, status, event);

        bool right = loop_counts_are_right(result);
        const char *verdict = right ? "working" : "lying";

        finding_add(report, "pmu", right ? SEVERITY_OK : SEVERITY_FAILED,
                    right ? NULL
                          : "Do not trust hardware events here; software events are not affected. "
                            "This is mostly a hypervisor that emulates the PMU badly: update it, "
                            "or use bare metal.",
                    "%s: a loop of %s%s instructions counted as %s, in %s cycles", verdict,
                    TRIAL_HAS_LOOP ? "" : "about ", format_count(TRIAL_INSTRUCTIONS).text,
                    format_count(field_number(field_item(result, events, 0), count)).text,
                    format_count(field_number(field_item(result, events, 1), count)).text);
        return verdict;
}

static const char *check_hardware(struct cli *cli, const struct rpc_status *status,
                                  struct findings *report)
{
        for (int attempt = 1;; attempt++) {
                CLEANUP_JSON struct rpc_result *result = NULL;
                struct error err = { 0 };

                if (trial_run(cli, TRIAL_LOOP, "instructions:u,cycles:u", &result, &err) < 0) {
                        add_error(report, "pmu", &err);
                        return err.kind == ERROR_BUSY ? "busy" : "unknown";
                }
                add_answer(report, field_item(result, events, 0), TRIAL_INSTRUCTIONS);
                add_answer(report, field_item(result, events, 1), 0);
                if (loop_counts_are_right(result) || attempt == MAX_ATTEMPTS)
                        return report_loop(report, status, result);
        }
}

static bool has_core_pmu(const struct rpc_properties *properties)
{
        FIELD_FOREACH(pmu, properties, pmus)
                if (field_is(pmu, kind, "core"))
                        return true;
        return field_flag(field(properties, features), hardware);
}

void counting_check(struct cli *cli, const struct rpc_properties *properties,
                    const struct rpc_status *status, struct findings *report)
{
        check_software(cli, report);
        field_set_text(report, pmu,
                       has_core_pmu(properties) ? check_hardware(cli, status, report)
                                                : report_absent(report, NULL));
}
