#include "proto/cpuset.h"

#include <ctype.h>

#include "proto/buffer.h"

#define SPACES " \t\r\n"

static int cpu_parse(const char **text)
{
        char *end;

        *text += strspn(*text, SPACES);
        if (!isdigit((unsigned char)**text))
                return -EINVAL;

        unsigned long cpu = strtoul(*text, &end, 10);
        *text = end + strspn(end, SPACES);
        return cpu < LIMIT_CPUS ? (int)cpu : -ERANGE;
}

int cpuset_parse(struct cpuset *ret, const char *text)
{
        struct cpuset set = { 0 };

        for (bool more = text[strspn(text, SPACES)]; more; more = *text++) {
                int first = cpu_parse(&text);
                int last = first;

                if (first >= 0 && *text == '-') {
                        text++;
                        last = cpu_parse(&text);
                }
                if (last < 0)
                        return last;
                if (last < first || (*text && *text != ','))
                        return -EINVAL;

                for (int cpu = first; cpu <= last; cpu++)
                        cpuset_add(&set, cpu);
        }

        *ret = set;
        return 0;
}

char *cpuset_format(const struct cpuset *set)
{
        struct buffer text = { 0 };

        CPUSET_FOREACH(cpu, set) {
                int first = cpu;

                while (cpuset_has(set, cpu + 1))
                        cpu++;
                buffer_add_format(&text, "%s%d", text.size ? "," : "", first);
                if (cpu > first)
                        buffer_add_format(&text, "-%d", cpu);
        }
        return buffer_steal(&text);
}

int cpuset_next(const struct cpuset *set, int cpu)
{
        for (; cpu < LIMIT_CPUS; cpu = (cpu / 64 + 1) * 64) {
                uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
                if (rest)
                        return cpu + __builtin_ctzll(rest);
        }
        return -1;
}

size_t cpuset_count(const struct cpuset *set)
{
        size_t n = 0;

        for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
                n += (size_t)__builtin_popcountll(set->words[i]);
        return n;
}

bool cpuset_overlaps(const struct cpuset *a, const struct cpuset *b)
{
        for (size_t i = 0; i < ARRAY_SIZE(a->words); i++)
                if (a->words[i] & b->words[i])
                        return true;
        return false;
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
        for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
                set->words[i] |= other->words[i];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
        for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
                set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
        for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
                set->words[i] &= ~other->words[i];
}
