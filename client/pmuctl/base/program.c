#include "client/pmuctl/base/private.h"

#include <libgen.h>

#include "client/pmuctl/base/memory.h"

/* Where programs stand below the root of a tree. */
struct layout {
        const char *pmuctl;
        const char *commands;
        const char *daemon;
};

static const struct layout build_tree = { "client/pmuctl", "client/pmuctl", "daemon" };
static const struct layout installed_tree = { PMUD_BINDIR, PMUD_COMMANDDIR, PMUD_BINDIR };

/* The length of the root, if directory is that place in a tree. Otherwise -1. */
static int root_length(const char *directory, const char *place)
{
        int length = (int)strlen(directory) - (int)strlen(place) - 1;

        if (length < 0 || directory[length] != '/' || !string_equal(directory + length + 1, place))
                return -1;
        return length;
}

/* Takes the path. */
static bool try_path(char **ret, char *path)
{
        if (access(path, X_OK) < 0) {
                free(path);
                return false;
        }
        *ret = path;
        return true;
}

static bool try_tree(char **ret, const char *own_directory, const struct layout *layout,
                     const char *place, const char *name)
{
        int length = MAX(root_length(own_directory, layout->pmuctl),
                         root_length(own_directory, layout->commands));

        return length >= 0 &&
               try_path(ret, string_format("%.*s/%s/%s", length, own_directory, place, name));
}

static int program_find(char **ret, const char *name, const char *built_in,
                        const char *installed_in, struct error *err)
{
        CLEANUP(free) char *self = realpath("/proc/self/exe", NULL);
        const char *directory = self ? dirname(self) : NULL;
        const char *prefix = installed_in[0] == '/' ? "" : PMUD_PREFIX "/";

        if (directory && (try_tree(ret, directory, &build_tree, built_in, name) ||
                          try_tree(ret, directory, &installed_tree, installed_in, name) ||
                          try_path(ret, string_format("%s/%s", directory, name))))
                return 0;
        if (try_path(ret, string_format("%s%s/%s", prefix, installed_in, name)))
                return 0;

        error_hint(err, "It is built and installed together with pmuctl.");
        return error_set(err, ERROR_NOT_FOUND, "cannot find %s beside pmuctl or in %s%s", name,
                         prefix, installed_in);
}

int program_find_daemon(char **ret, struct error *err)
{
        return program_find(ret, "pmud", build_tree.daemon, installed_tree.daemon, err);
}

int program_find_command(char **ret, const char *name, struct error *err)
{
        CLEANUP(free) char *program = string_format("pmuctl-%s", name);

        return program_find(ret, program, build_tree.commands, installed_tree.commands, err);
}
