#include "proto/cgroup_name.h"

#include <fnmatch.h>

/* Copies the path's next name if that is a unit's, and gives the rest. */
static const char *take_unit(const char *path, char ret[static NAME_MAX + 1], bool *is_unit)
{
        static const char *const kinds[] = { ".service", ".scope", ".slice",
                                             ".socket",  ".mount", ".swap" };
        char name[NAME_MAX + 1];

        /* systemd puts '_' before a name that the kernel might use for a file. */
        path += *path == '_';
        size_t length = strcspn(path, "/");
        snprintf(name, sizeof(name), "%.*s", (int)length, path);
        *is_unit = name_find(kinds, ARRAY_SIZE(kinds), strrchr(name, '.')) >= 0;
        if (*is_unit)
                memcpy(ret, name, sizeof(name));
        return path + length + (path[length] == '/');
}

const char *cgroup_unit(const char *path, char ret[static NAME_MAX + 1])
{
        bool is_unit;

        ret[0] = '\0';
        while (path && *path)
                path = take_unit(path, ret, &is_unit);
        return ret[0] ? ret : NULL;
}

bool cgroup_is_within(const char *path, const char *name)
{
        char pattern[PATH_MAX], service[PATH_MAX + sizeof(".service")], unit[NAME_MAX + 1];
        bool is_unit;

        if (!path)
                return false;

        snprintf(pattern, sizeof(pattern), "%s", name + strspn(name, "/"));
        for (size_t n = strlen(pattern); n > 0 && pattern[n - 1] == '/';)
                pattern[--n] = '\0';
        if (!*pattern || fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR | FNM_NOESCAPE) == 0)
                return true;

        snprintf(service, sizeof(service), "%s.service", pattern);
        while (*path && !strchr(name, '/')) {
                path = take_unit(path, unit, &is_unit);
                if (is_unit &&
                    (fnmatch(pattern, unit, FNM_NOESCAPE) == 0 || string_equal(service, unit)))
                        return true;
        }
        return false;
}
