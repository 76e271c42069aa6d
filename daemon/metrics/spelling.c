#include "daemon/metrics/resolved.h"

/* "HEAD", "HEAD:MODIFIERS" or "HEAD/TERMS/MODIFIERS". */
struct spelling {
        char head[LIMIT_NAME_BYTES + 1];
        char terms[LIMIT_NAME_BYTES + 1];
        const char *modifiers;
};

void spelling_unescape(char name[static LIMIT_NAME_BYTES + 1], const char *text, size_t size)
{
        size_t n = 0;

        for (size_t i = 0; i < size && n < LIMIT_NAME_BYTES; i++)
                if (text[i] != '\\')
                        name[n++] = (char)(text[i] == '@' ? '/' : text[i]);
        name[n] = '\0';
}

static struct spelling spelling_split(const char *name)
{
        struct spelling spelling = { 0 };
        size_t size = strcspn(name, ":/");
        const char *rest = name + size + (name[size] != '\0');
        const char *end = name[size] == '/' ? strchrnul(rest, '/') : rest;

        snprintf(spelling.head, sizeof(spelling.head), "%.*s", (int)size, name);
        snprintf(spelling.terms, sizeof(spelling.terms), "%.*s", (int)(end - rest), rest);
        spelling.modifiers = end + (*end == '/');
        return spelling;
}

static bool is_core_name(const char *word)
{
        static const char *const names[] = { "cpu", "cpu_core", "cpu_atom" };

        return name_find(names, ARRAY_SIZE(names), word) >= 0;
}

/* The name that counts it on that core PMU alone. False if it needs no other. */
static bool spelling_for_core(char *ret, size_t size, const char *name, const struct pmu *core,
                              bool is_hybrid)
{
        struct spelling spelling = spelling_split(name);

        /* Tables for several models do not know what each calls its PMU. */
        if (is_core_name(spelling.head) && (!is_hybrid || string_equal(spelling.head, "cpu")))
                snprintf(ret, size, "%s/%s/%s", core->name, spelling.terms, spelling.modifiers);
        else if (is_hybrid && !is_core_name(spelling.head))
                snprintf(ret, size, "%s/%s%s%s/%s", core->name, spelling.head,
                         spelling.terms[0] ? "," : "", spelling.terms, spelling.modifiers);
        else
                return false;
        return true;
}

int spelling_add_event(struct resolved_formula *resolved, struct resolver *resolver,
                       const char *name, const char *modifiers, const struct pmu *core,
                       struct error *err)
{
        bool is_hybrid = resolver->machine->n_core_pmus > 1;
        char narrow[2 * LIMIT_NAME_BYTES];

        if (core && spelling_for_core(narrow, sizeof(narrow), name, core, is_hybrid)) {
                int r = resolved_add_event(resolved, resolver, narrow, modifiers, core, err);
                if (r >= 0 || !is_hybrid || err->kind != ERROR_UNSUPPORTED)
                        return r;
        }
        return resolved_add_event(resolved, resolver, name, modifiers, core, err);
}

bool spelling_retire_latency(double *ret, struct resolver *resolver, const char *name)
{
        struct spelling spelling = spelling_split(name);

        if (!string_equal(spelling.modifiers, "R") || !resolver->tables)
                return false;

        const struct table_event *event = tables_find_event(
                resolver->tables, is_core_name(spelling.head) ? spelling.terms : spelling.head);
        for (*ret = 0; event && *ret == 0; event = tables_next_event(resolver->tables, event))
                *ret = event->retire_latency;
        return true;
}
