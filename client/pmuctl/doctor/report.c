#include "client/pmuctl/doctor/doctor.h"

#include <fcntl.h>
#include <glob.h>

#define PMUS "/sys/bus/event_source/devices/*/"
#define CPUS "/sys/devices/system/cpu/"

enum {
        /* No file of sysfs is longer, and it holds the first CPU's part of cpuinfo. */
        MAX_FILE_BYTES = 4096,
};

struct report {
        struct {
                struct json_text *version, *kernel, *architecture, *cpu_model, *pmu;
                JSON_ARRAY(struct rpc_pmu) pmus;
                struct rpc_features *features;
                JSON_ARRAY(struct known_answer) known_answers;
                /* The text of each by its path. */
                struct json_object *files;
        } keys;
};

static const char *const patterns[] = {
        PMUS "{type,cpus,cpumask,rdpmc}",
        PMUS "{caps,events,format}/*",
        CPUS "{present,online,smt/active}",
        CPUS "cpu[0-9]*/topology/{core,die,package}_cpus_list",
        CPUS "cpu[0-9]*/regs/identification/midr_el1",
        "/proc/sys/kernel/{nmi_watchdog,perf_user_access}",
        "/proc/sys/kernel/perf_event_{paranoid,max_sample_rate,max_stack}",
        "/sys/module/kvm_{amd,intel}/parameters/enable_mediated_pmu",
};

/* Other lines can hold a serial number. */
static const char *const cpuinfo_keys[] = {
        "processor", "vendor_id",       "cpu family",  "model",    "model name",
        "stepping",  "CPU implementer", "CPU variant", "CPU part", "CPU revision",
};

/* Without its last newline. False if it cannot be read, as some take root. */
static bool file_read(const char *path, char text[static MAX_FILE_BYTES + 1])
{
        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
        ssize_t size = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, MAX_FILE_BYTES));

        if (size >= 0)
                text[size - (size > 0 && text[size - 1] == '\n')] = '\0';
        return size >= 0;
}

static void files_add(struct json_object *files, const char *pattern)
{
        char text[MAX_FILE_BYTES + 1];
        glob_t found = { 0 };

        if (glob(pattern, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
                exit_no_memory();
        for (size_t i = 0; i < found.gl_pathc; i++)
                if (file_read(found.gl_pathv[i], text))
                        map_set(files, found.gl_pathv[i], json_new_text(text));
        globfree(&found);
}

static bool line_has_key(const char *line, const char *key)
{
        size_t size = strlen(key);

        return strncmp(line, key, size) == 0 && line[size + strspn(line + size, " \t")] == ':';
}

static void files_add_cpuinfo(struct json_object *files)
{
        CLEANUP(buffer_clear) struct buffer kept = { 0 };
        char text[MAX_FILE_BYTES + 1];
        char *rest = file_read("/proc/cpuinfo", text) ? text : NULL;

        /* A blank line ends the first CPU's part. */
        for (const char *line; (line = strsep(&rest, "\n")) && *line;)
                for (size_t i = 0; i < ARRAY_SIZE(cpuinfo_keys); i++)
                        if (line_has_key(line, cpuinfo_keys[i]))
                                buffer_add_format(&kept, "%s\n", line);
        map_set(files, "/proc/cpuinfo", json_new_text(kept.data ?: ""));
}

static struct report *report_new(const struct rpc_properties *properties,
                                 const struct findings *findings)
{
        struct report *report = object_new();
        const char *release = field_text(properties, kernel) ?: "";
        /* What follows the numbers can name whoever built it. */
        CLEANUP(free) char *numbers = allocated(strndup(release, strspn(release, "0123456789.")));

        field_copy(report, properties, version);
        field_set_text(report, kernel, numbers);
        field_copy(report, properties, architecture);
        field_copy(report, properties, cpu_model);
        field_copy(report, findings, pmu);
        field_copy(report, findings, known_answers);
        field_copy(report, properties, features);
        field_copy(report, properties, pmus);

        struct json_object *files = field_object(report, files);
        files_add_cpuinfo(files);
        for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
                files_add(files, patterns[i]);
        return report;
}

int report_save(const char *path, const struct rpc_properties *properties,
                const struct findings *findings, struct error *err)
{
        CLEANUP_JSON struct report *report = report_new(properties, findings);
        /* It is for people to read before they send it. */
        int style =
                JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
        struct output output;

        int r = output_open(&output, path, STDOUT_FILENO, err);
        if (r < 0)
                return r;

        fprintf(output_stream(&output), "%s\n",
                allocated(json_object_to_json_string_ext(json_raw(report), style)));
        return output_close(&output, err);
}
