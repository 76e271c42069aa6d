#include "client/pmuctl/perf_stat/table.h"

/* Each name is followed by its other spellings, with a space before and after each. */
#define CYCLES " cycles cpu-cycles "
#define CLOCKS " task-clock cpu-clock "

static const struct {
        const char *event;
        const char *divisor;
        double factor;
        struct perf_ratio shape;
} ratios[] = {
        { CYCLES, CLOCKS, 1, { "GHz", 0, 3, "" } },
        { " instructions ", CYCLES, 1, { "insn per cycle", 0, 2, " " } },
        { " branch-misses ",
          " branches branch-instructions ",
          100,
          { "of all branches", 0, 2, "%" } },
        { " cache-misses ", " cache-references ", 100, { "of all cache refs", 0, 3, " %" } },
        { " stalled-cycles-frontend idle-cycles-frontend ",
          CYCLES,
          100,
          { "frontend cycles idle", 0, 2, "%" } },
        { " stalled-cycles-backend idle-cycles-backend ",
          CYCLES,
          100,
          { "backend cycles idle", 0, 2, "%" } },
        { " L1-dcache-load-misses ",
          " L1-dcache-loads ",
          100,
          { "of all L1-dcache accesses", 0, 2, "%" } },
        { " L1-icache-load-misses ",
          " L1-icache-loads ",
          100,
          { "of all L1-icache accesses", 0, 2, "%" } },
        { " LLC-load-misses ", " LLC-loads ", 100, { "of all LL-cache accesses", 0, 2, "%" } },
        { " dTLB-load-misses ", " dTLB-loads ", 100, { "of all dTLB cache accesses", 0, 2, "%" } },
        { " iTLB-load-misses ", " iTLB-loads ", 100, { "of all iTLB cache accesses", 0, 2, "%" } },
};

static const char *modifiers_of(const struct rpc_event_count *event)
{
        return strchrnul(field_text(event, name) ?: "", ':');
}

static bool is_one_of(const struct rpc_event_count *event, const char *names)
{
        const char *name = field_text(event, name) ?: "";

        return strstr(names, figure(" %.*s ", (int)strcspn(name, ":"), name).text);
}

bool perf_is_clock(const struct rpc_event_count *event)
{
        return is_one_of(event, CLOCKS);
}

/* The count of the first such event with the same modifiers, which a clock need not have. Or 0. */
static double count_of(const struct perf_table *table, const char *names, const char *modifiers,
                       size_t part)
{
        FIELD_FOREACH(event, table->span, events)
                if (is_one_of(event, names) &&
                    (perf_is_clock(event) || string_equal(modifiers_of(event), modifiers)))
                        return perf_table_cell(table, event_index, part)->value.mean;
        return 0;
}

static struct perf_ratio rate_of(double per_s)
{
        static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
        struct perf_ratio rate = { units[0], per_s, 3, "" };

        for (size_t i = 1; i < ARRAY_SIZE(units) && rate.value > 1000; i++) {
                rate.value /= 1000;
                rate.unit = units[i];
        }
        return rate;
}

struct perf_ratio perf_ratio_of(const struct perf_table *table, size_t index, size_t part)
{
        const struct rpc_event_count *event = field_item(table->span, events, index);
        double count = perf_table_cell(table, index, part)->value.mean;

        if (perf_is_clock(event))
                return (struct perf_ratio){ "CPUs utilized",
                                            count / fmax(table->elapsed_ns.mean, 1), 3, "" };

        for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
                if (!is_one_of(event, ratios[i].event))
                        continue;

                double divisor = count_of(table, ratios[i].divisor, modifiers_of(event), part);
                struct perf_ratio ratio = ratios[i].shape;

                if (divisor <= 0)
                        return (struct perf_ratio){ NULL };
                ratio.value = ratios[i].factor * count / divisor;
                return ratio;
        }

        double clock_ns = count_of(table, CLOCKS, "", part);
        return clock_ns > 0 ? rate_of(count * NS_PER_S / clock_ns) : (struct perf_ratio){ NULL };
}
