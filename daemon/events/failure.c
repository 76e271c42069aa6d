/* Words what perf_event_open() tells with a bare errno. */
#include "daemon/events/event.h"
#include "daemon/model/stack_copy.h"

/* The errnos that mean the same for every event. */
static const struct {
        int number;
        enum error_kind kind;
        const char *cause;
        const char *hint;
} causes[] = {
        { EPERM, ERROR_DENIED, "perf_event_open is not permitted",
          "A seccomp filter or a security module forbids it. A container needs CAP_PERFMON and a "
          "profile that allows the call; a unit needs it in SystemCallFilter." },
        { ENOSYS, ERROR_UNSUPPORTED, "this kernel has no perf_event_open",
          "It takes a kernel built with CONFIG_PERF_EVENTS, and a sandbox that passes the call "
          "on." },
        { ESRCH, ERROR_NOT_FOUND, "the target has exited",
          "Check that the process or thread is still running." },
        { EMFILE, ERROR_LIMIT, "the daemon is out of file descriptors",
          "Each event takes one for each CPU or thread. Ask for fewer, or raise LimitNOFILE." },
        { ENFILE, ERROR_LIMIT, "the machine is out of file descriptors",
          "Ask for fewer events, or raise the sysctl fs.file-max." },
        { ENOMEM, ERROR_LIMIT, "the kernel is out of memory",
          "Ask for fewer events, CPUs or threads." },
        { E2BIG, ERROR_LIMIT, "its group is too large for the kernel to read", "Split the group." },
        { EOVERFLOW, ERROR_LIMIT, "its call chains are deeper than the kernel allows",
          "Raise the sysctl kernel.perf_event_max_stack." },
        { EBUSY, ERROR_BUSY, "another program has its PMU to itself",
          "'pmuctl status' shows which processes hold counters." },
        { EPIPE, ERROR_INTERNAL, "the privileged helper is dead", "Restart pmud." },
};

static bool has_filters(const struct perf_event_attr *attr)
{
        return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
               attr->exclude_host || attr->exclude_guest;
}

static int explain_unsupported(const struct encoding *encoding, struct place place, int number,
                               struct error *err)
{
        const struct perf_event_attr *attr = &encoding->attr;
        const struct pmu *pmu = encoding->pmu;
        const char *hint = "'pmuctl list' shows which events work here.";
        const char *fault = "does not have this event";

        if (pmu->kind == PMU_UNCORE && (place.tid >= 0 || place.cgroup_fd >= 0)) {
                fault = "counts for the whole machine, not for a process or a cgroup";
                hint = "Measure CPUs instead, with -a.";
        } else if (pmu->kind == PMU_UNCORE && place.cpu < 0) {
                fault = "has no CPU online";
        } else if (number != ENOENT && attr->precise_ip) {
                fault = "cannot count this event that precisely";
                hint = "Try it with fewer p modifiers.";
        } else if (number != ENOENT && attr->type == PERF_TYPE_BREAKPOINT) {
                fault = "cannot watch this address, length and access";
                hint = "x86 watches w, rw and x, but not r alone.";
        } else if (number != ENOENT && has_filters(attr) && pmu->kind != PMU_CORE) {
                fault = "cannot tell user, kernel and guest apart";
                hint = "Try it without modifiers.";
        } else if (number == EOPNOTSUPP) {
                fault = "cannot count or sample this event in the way asked";
                hint = "Try counting it without samples or modifiers.";
        } else if (number == EINVAL) {
                fault = "refuses this event, or these settings for it";
        }

        error_hint(err, "%s", hint);
        return error_set(err, ERROR_UNSUPPORTED, "the %s PMU %s", pmu->stem, fault);
}

static int explain_denied(const struct machine *machine, const struct pmu_event *event,
                          struct place place, struct error *err)
{
        int level = kernel_paranoid_level(machine->kernel);

        if (level == 2 && place.tid >= 0)
                error_hint(err, "Without CAP_PERFMON a daemon counts only its user's processes, "
                                "in user mode: add ':u' to each event, or use the pmud service.");
        else
                error_hint(err, "The daemon needs CAP_PERFMON, and at level 3 CAP_SYS_ADMIN too. "
                                "Use the pmud service, or run it as root.");
        return error_set(
                err, ERROR_DENIED,
                "the kernel does not let the daemon count '%s' (perf_event_paranoid is %d)",
                event->name, level);
}

static bool is_offline(const struct machine *machine, int cpu)
{
        struct cpuset online;

        return cpu >= 0 && machine_online_cpus(machine, &online) == 0 && !cpuset_has(&online, cpu);
}

int event_explain_failure(const struct machine *machine, const struct pmu_event *event,
                          const struct encoding *encoding, struct place place, int negative_errno,
                          struct error *err)
{
        int number = -negative_errno;

        for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
                if (causes[i].number == number) {
                        error_hint(err, "%s", causes[i].hint);
                        return error_set(err, causes[i].kind, "cannot count '%s': %s", event->name,
                                         causes[i].cause);
                }

        switch (number) {
        case EACCES:
                return explain_denied(machine, event, place, err);
        case ENOSPC:
                error_hint(err, "Ask for fewer at once. Most CPUs have four breakpoints, which "
                                "debuggers use too.");
                return error_set(err, ERROR_LIMIT, "cannot count '%s': the %s PMU has no free slot",
                                 event->name, encoding->pmu->stem);
        case ENODEV:
        case ENXIO:
        case ENOENT:
        case EINVAL:
        case EOPNOTSUPP:
                if (!is_offline(machine, place.cpu))
                        return explain_unsupported(encoding, place, number, err);
                error_hint(err, "'pmuctl info' shows which CPUs are online.");
                return error_set(err, ERROR_NOT_FOUND, "cannot count '%s': CPU %d is offline",
                                 event->name, place.cpu);
        case -STACK_COPY_FORBIDDEN:
                error_hint(err, "Stage the session again, to follow frame pointers.");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "cannot unwind the stacks of '%s' by tables: pmud.conf now says "
                                 "stack_copies = no",
                                 event->name);
        default:
                error_hint(err, "The kernel's log may say more.");
                return error_set(err, ERROR_INTERNAL, "cannot count '%s': %s", event->name,
                                 strerror(number));
        }
}
