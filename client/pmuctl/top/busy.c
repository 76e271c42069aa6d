#include "client/pmuctl/top/busy.h"

#include <ctype.h>
#include <math.h>

/* The columns of a line. Those after them repeat a part of the first two. */
enum {
        TICKS_USER,
        TICKS_NICE,
        TICKS_SYSTEM,
        TICKS_IDLE,
        TICKS_IOWAIT,
        TICKS_IRQ,
        TICKS_SOFTIRQ,
        TICKS_STEAL,
        N_TICKS,
};

static void take_line(struct busy_meter *meter, char *text)
{
        unsigned long cpu = strtoul(text, &text, 10);
        struct busy_ticks now = { 0 };

        if (cpu >= LIMIT_CPUS)
                return;

        for (int i = 0; i < N_TICKS; i++) {
                uint64_t ticks = strtoull(text, &text, 10);

                now.all += ticks;
                now.busy += i == TICKS_IDLE || i == TICKS_IOWAIT || i == TICKS_STEAL ? 0 : ticks;
        }

        struct busy_ticks then = meter->totals[cpu];
        if (then.all > 0 && now.all >= then.all && now.busy >= then.busy)
                meter->changes[cpu] =
                        (struct busy_ticks){ now.busy - then.busy, now.all - then.all };
        meter->totals[cpu] = now;
}

void busy_meter_read(struct busy_meter *meter)
{
        FILE *file = fopen("/proc/stat", "re");
        char line[512];

        memset(meter->changes, 0, sizeof(meter->changes));
        if (!file)
                return;

        while (fgets(line, sizeof(line), file) && strncmp(line, "cpu", 3) == 0)
                if (isdigit((unsigned char)line[3]))
                        take_line(meter, line + 3);
        fclose(file);
}

static double percent(struct busy_ticks ticks)
{
        return ticks.all > 0 ? fmin(100, 100 * (double)ticks.busy / (double)ticks.all) : NAN;
}

double busy_of_cpu(const struct busy_meter *meter, int cpu)
{
        return percent(meter->changes[cpu]);
}

double busy_of_cpus(const struct busy_meter *meter, const struct cpuset *cpus)
{
        struct busy_ticks sum = { 0 };

        CPUSET_FOREACH(cpu, cpus) {
                sum.busy += meter->changes[cpu].busy;
                sum.all += meter->changes[cpu].all;
        }
        return percent(sum);
}
