#include "daemon/reader.h"

#include <ftw.h>
#include <limits.h>
#include <signal.h>

#include "daemon/pmud.h"
#include "daemon/priv/capabilities.h"
#include "daemon/store/tables/file/session_file.h"

static int write_config(const char *path, struct error *err)
{
        FILE *file = fopen(path, "wxe");

        /* However old or large the session is, it stays. */
        if (file)
                fputs("[retention]\nmax_age = 0\nmax_size = 0\n", file);
        if (!file || fclose(file) != 0)
                return error_set(err, ERROR_STORAGE, "cannot write %s: %m", path);
        return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
        return remove(path);
}

int reader_serve(const char *socket, struct error *err)
{
        const char *parent = getenv("TMPDIR") ?: "/tmp";
        char directory[PATH_MAX - NAME_MAX], database[PATH_MAX], config[PATH_MAX];
        sigset_t endings;

        /* They wait for the event loop, so that the directory is always removed. */
        sigemptyset(&endings);
        sigaddset(&endings, SIGTERM);
        sigaddset(&endings, SIGINT);
        sigprocmask(SIG_BLOCK, &endings, NULL);

        int r = capabilities_keep(0);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot drop capabilities: %s", strerror(-r));

        snprintf(directory, sizeof(directory), "%s/pmud-XXXXXX", parent);
        if (!mkdtemp(directory))
                return error_set(err, ERROR_STORAGE, "cannot create a directory in %s: %m", parent);

        snprintf(database, sizeof(database), "%s/pmud.db", directory);
        snprintf(config, sizeof(config), "%s/pmud.conf", directory);
        r = session_file_load(stdin, database, err);
        if (r >= 0)
                r = write_config(config, err);
        if (r >= 0)
                r = pmud_serve(&(struct paths){ socket, database, config }, err);
        nftw(directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
        return r;
}
