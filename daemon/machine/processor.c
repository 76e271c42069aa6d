#include "daemon/machine/processor.h"

#include <strings.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
        /* Holds the first CPU's entry. The kernel would take long to write those of all. */
        CPUINFO_BYTES = 4096,
        CPUID_PERFMON_LEAF = 10,
};

/* Copies the value of the first line "key : value". */
static bool cpuinfo_find(const char *cpuinfo, const char *key, char *value, size_t size)
{
        size_t n_key = strlen(key);

        for (const char *line = cpuinfo; *line; line += strspn(line, "\n")) {
                if (strncmp(line, key, n_key) == 0) {
                        const char *rest = line + n_key + strspn(line + n_key, " \t");

                        if (*rest == ':') {
                                rest += 1 + strspn(rest + 1, " \t");
                                snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
                                return true;
                        }
                }
                line += strcspn(line, "\n");
        }
        return false;
}

static void model_find(struct processor *processor, const char *cpuinfo)
{
        char implementer[16];
        char part[16];

        if (cpuinfo_find(cpuinfo, "model name", processor->model, sizeof(processor->model)) ||
            cpuinfo_find(cpuinfo, "cpu", processor->model, sizeof(processor->model)))
                return;
        if (cpuinfo_find(cpuinfo, "CPU implementer", implementer, sizeof(implementer)) &&
            cpuinfo_find(cpuinfo, "CPU part", part, sizeof(part)))
                snprintf(processor->model, sizeof(processor->model), "Arm implementer %s, part %s",
                         implementer, part);
}

static void counters_find(struct processor *processor)
{
#ifdef __x86_64__
        unsigned eax, ebx, ecx, edx;

        if (!__get_cpuid(CPUID_PERFMON_LEAF, &eax, &ebx, &ecx, &edx) || (eax & 0xff) < 2)
                return;
        processor->n_programmable = eax >> 8 & 0xff;
        processor->programmable_bits = eax >> 16 & 0xff;
        processor->n_fixed = edx & 0x1f;
        processor->fixed_bits = edx >> 5 & 0xff;
#endif
}

static unsigned long cpuinfo_number(const char *cpuinfo, const char *key)
{
        char number[16] = "";

        cpuinfo_find(cpuinfo, key, number, sizeof(number));
        return strtoul(number, NULL, 10);
}

static bool id_begins_with(const char *id, const char *maker)
{
        return strncasecmp(id, maker, strlen(maker)) == 0;
}

void processor_from_id(struct processor *ret, const char *id)
{
        *ret = (struct processor){ .model = "unknown" };
        snprintf(ret->id, sizeof(ret->id), "%s", id);
        if (id_begins_with(id, "GenuineIntel"))
                ret->design = DESIGN_INTEL;
        else if (id_begins_with(id, "AuthenticAMD") || id_begins_with(id, "HygonGenuine"))
                ret->design = DESIGN_AMD;
}

void processor_identify(struct processor *ret, struct kernel *kernel)
{
        CLEANUP(close) int fd = kernel->file_open(kernel, "/proc/cpuinfo");
        CLEANUP(free) char *id = NULL;
        char cpuinfo[CPUINFO_BYTES] = "";
        char maker[32];

        if (fd < 0 || TEMP_FAILURE_RETRY(read(fd, cpuinfo, sizeof(cpuinfo) - 1)) < 0)
                cpuinfo[0] = '\0';

        if (!cpuinfo_find(cpuinfo, "vendor_id", maker, sizeof(maker)))
                kernel_read_text(kernel, &id, MIDR_FILE, (int)cpuinfo_number(cpuinfo, "processor"));
        else if (asprintf(&id, "%s-%lu-%lX-%lX", maker, cpuinfo_number(cpuinfo, "cpu family"),
                          cpuinfo_number(cpuinfo, "model"),
                          cpuinfo_number(cpuinfo, "stepping")) < 0)
                id = NULL;
        processor_from_id(ret, id ?: "");
        model_find(ret, cpuinfo);

        /* With this flag the kernel says that it goes by the same leaf. */
        if (ret->design == DESIGN_INTEL && strstr(cpuinfo, " arch_perfmon"))
                counters_find(ret);
}
