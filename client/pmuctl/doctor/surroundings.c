#include "client/pmuctl/doctor/doctor.h"

#include <glob.h>
#include <grp.h>
#include <libgen.h>
#include <math.h>
#include <pwd.h>
#include <sys/statvfs.h>

#include "client/pmuctl/text/format.h"

#define LOW_DISK_BYTES (UINT64_C(64) << 20)
#define HIGH_DESCRIPTOR_SHARE 0.8
#define HIGH_MISSED_SHARE 0.01

enum {
        MAX_PROC_FILE_BYTES = 65536,
        /* Descriptors for each CPU, which is room for a few sessions of the default events. */
        WANTED_DESCRIPTORS_PER_CPU = 32,
        LOW_SAMPLE_RATE_HZ = 4000,
};

/* The number that follows prefix in a file. NAN if there is none, as for "unlimited". */
static double read_number(const char *path, const char *prefix)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        char *end;

        if (buffer_add_path(&text, path, 0, MAX_PROC_FILE_BYTES) < 0 || !text.data)
                return NAN;

        const char *line = strstr(text.data, prefix);
        if (!line)
                return NAN;

        double number = strtod(line + strlen(prefix), &end);
        return end > line + strlen(prefix) ? number : NAN;
}

static void check_rights(const struct rpc_properties *properties, const struct rpc_status *status,
                         struct findings *report)
{
        const struct rpc_helper_health *helper = field(status, helper);

        if (field_is(helper, state, "dead"))
                finding_add(report, "rights", SEVERITY_FAILED, "Run 'systemctl restart pmud'.",
                            "pmud's privileged helper has died, so no run can start");
        else if (!field_flag(field(properties, features), cpus))
                finding_add(report, "rights", SEVERITY_WARNING,
                            "Run it as the service, which has the capabilities: 'systemctl start "
                            "pmud'. A container must also allow perf_event_open.",
                            "pmud itself may not measure whole CPUs (perf_event_paranoid is %g)",
                            field_real(properties, paranoid));
        else if (field_is(properties, role, "operator"))
                finding_add(report, "rights", SEVERITY_OK, NULL,
                            "you are an operator, and may measure anything");
        else
                finding_add(report, "rights", SEVERITY_OK,
                            "For CPUs, cgroups and tracepoints, ask to be added to pmu-admin.",
                            "you are a user, and may measure your own processes");
}

static void check_descriptors(const struct rpc_properties *properties,
                              const struct rpc_status *status, struct findings *report)
{
        uint64_t pid = field_number(status, pid);
        double used = field_real(field(status, cost), descriptors);
        double wanted = WANTED_DESCRIPTORS_PER_CPU * field_real(field(properties, cpus), count);
        double limit = read_number(figure("/proc/%" PRIu64 "/limits", pid).text, "Max open files");

        if (isnan(limit) || isnan(used)) {
                finding_add(report, "limits", SEVERITY_OK, NULL,
                            "pmud's limit on descriptors cannot be seen from here");
                return;
        }

        bool tight = used > HIGH_DESCRIPTOR_SHARE * limit || limit - used < wanted;
        finding_add(report, "limits", tight ? SEVERITY_WARNING : SEVERITY_OK,
                    tight ? "Each event takes one for each CPU or thread. Raise LimitNOFILE with "
                            "'systemctl edit pmud', or 'ulimit -n' where it is started."
                          : NULL,
                    "pmud uses %s of its %s descriptors", format_real(used, 0).text,
                    format_real(limit, 0).text);
}

/* These are worth a line only when they bite. */
static void check_other_limits(const struct rpc_properties *properties,
                               const struct rpc_status *status, struct findings *report)
{
        const struct rpc_cost *cost = field(status, cost);
        double missed = field_real(cost, missed_drains);
        double missed_share = missed / (missed + field_real(cost, drains));

        if (missed_share > HIGH_MISSED_SHARE)
                finding_add(report, "limits", SEVERITY_WARNING,
                            "No count is lost, but intervals come out longer. Ask for longer ones, "
                            "or leave pmud more CPU time.",
                            "pmud has skipped %s of its periodic readings",
                            format_percent(missed_share).text);
        if (field_real(properties, max_sample_rate_hz) < LOW_SAMPLE_RATE_HZ)
                finding_add(
                        report, "limits", SEVERITY_WARNING,
                        "The kernel lowers it when sampling is slow. Record with a lower -F, or "
                        "raise the sysctl kernel.perf_event_max_sample_rate.",
                        "the kernel allows only %s samples a second",
                        format_count(field_number(properties, max_sample_rate_hz)).text);
        if (field_flag(properties, nmi_watchdog))
                finding_add(report, "limits", SEVERITY_OK,
                            "If events do not fit, 'sysctl kernel.nmi_watchdog=0' frees it.",
                            "the kernel's watchdog holds a counter on each core");
}

/* NAN if the caller cannot tell. */
static double free_bytes(const char *path)
{
        CLEANUP(free) char *copy = allocated(strdup(path));
        struct statvfs disk;

        if (path[0] != '/' || statvfs(dirname(copy), &disk) < 0)
                return NAN;
        return (double)disk.f_bavail * (double)disk.f_frsize;
}

static void check_store(const struct rpc_store_health *store, struct findings *report)
{
        static const char remedy[] =
                "Make room on that file system, or lower max_size under [retention] in pmud.conf. "
                "pmud writes again by itself.";
        const char *path = field_text(store, path) ?: "";
        uint64_t n_sessions = field_number(store, sessions);
        double room = free_bytes(path);

        if (!field_flag(store, healthy))
                finding_add(report, "store", SEVERITY_FAILED, remedy,
                            "%s cannot be written: %s; %s wait in memory%s", path,
                            field_text(store, problem) ?: "no reason is given",
                            format_bytes(field_number(store, backlog_bytes)).text,
                            field_flag(store, exhausted) ? ", and runs are being ended" : "");
        else if (room < LOW_DISK_BYTES)
                finding_add(report, "store", SEVERITY_WARNING, remedy, "only %s are free for %s",
                            format_bytes((uint64_t)room).text, path);
        else
                finding_add(report, "store", SEVERITY_OK, NULL, "%s holds %s session%s in %s", path,
                            format_count(n_sessions).text, plural(n_sessions),
                            format_bytes(field_number(store, file_bytes)).text);
}

void surroundings_check(const struct rpc_properties *properties, const struct rpc_status *status,
                        struct findings *report)
{
        const char *version = field_text(status, version) ?: "unknown";

        if (!string_equal(version, PMUD_VERSION))
                finding_add(report, "daemon", SEVERITY_WARNING,
                            "After an upgrade, run 'systemctl restart pmud'.",
                            "pmud is version %s, but pmuctl is " PMUD_VERSION, version);
        check_rights(properties, status, report);
        check_descriptors(properties, status, report);
        check_other_limits(properties, status, report);
        check_store(field(status, store), report);
}

/* A process keeps the groups that it was born with. */
static void check_new_membership(const char *name, struct findings *report)
{
        const struct passwd *user = getpwuid(geteuid());
        const struct group *group = getgrnam(name);

        if (!user || !group || group_member(group->gr_gid))
                return;

        for (char **member = group->gr_mem; *member; member++)
                if (string_equal(*member, user->pw_name))
                        finding_add(report, "rights", SEVERITY_WARNING, "Log out and in again.",
                                    "you are in the group %s, but this login is older than that",
                                    name);
}

static void check_kernel(struct findings *report)
{
        double paranoid = read_number("/proc/sys/kernel/perf_event_paranoid", "");

        if (isnan(paranoid))
                finding_add(report, "kernel", SEVERITY_FAILED,
                            "pmud needs Linux with CONFIG_PERF_EVENTS, and /proc.",
                            "there is no sign of performance events");
        else if (geteuid() == 0 || paranoid <= 2)
                finding_add(report, "kernel", SEVERITY_OK,
                            "'pmuctl --private doctor' tries the counters without the service.",
                            "perf_event_paranoid is %g, which lets you count by yourself",
                            paranoid);
        else
                finding_add(report, "kernel", SEVERITY_OK, NULL,
                            "perf_event_paranoid is %g, so you can count only through the service",
                            paranoid);
}

/* Core PMUs are called cpu, or else list their CPUs. */
static bool sysfs_has_core_pmu(void)
{
        glob_t found;

        bool has =
                glob("/sys/bus/event_source/devices/{cpu,*/cpus}", GLOB_BRACE, NULL, &found) == 0;
        globfree(&found);
        return has;
}

void surroundings_check_alone(const struct error *reason, struct findings *report)
{
        bool denied = reason->kind == ERROR_DENIED;

        finding_add(report, denied ? "rights" : "daemon", SEVERITY_FAILED, reason->hint, "%s",
                    reason->message);
        if (denied) {
                check_new_membership("pmu", report);
                check_new_membership("pmu-admin", report);
        }
        check_kernel(report);
        finding_add(report, "pmu", SEVERITY_WARNING, NULL,
                    "not tried without pmud; the kernel lists %s",
                    sysfs_has_core_pmu() ? "one" : "none");
        field_set_text(report, pmu, "unknown");
}
