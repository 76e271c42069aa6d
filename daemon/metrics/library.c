#include "daemon/metrics/definitions.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>

#include "proto/buffer.h"
#include "proto/limits.h"

/* schemas/metrics/NAME.json. */
extern const char metrics_core[], metrics_memory[], metrics_system[];

struct metric_library {
        pthread_mutex_t lock;
        struct definitions *definitions;
};

static int refuse_path(const char *path, int negative_errno, struct error *err)
{
        if (negative_errno == -EFBIG)
                return error_set(err, ERROR_LIMIT, "%s: it is larger than %d bytes", path,
                                 LIMIT_REQUEST_BYTES);
        if (negative_errno == -EACCES)
                error_hint(err, "The user that the daemon runs as must be able to read it.");
        return error_set(err, ERROR_INVALID_PARAMS, "%s: %s", path, strerror(-negative_errno));
}

static int file_load(struct definitions *definitions, const char *directory, const char *name,
                     struct error *err)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/%s", directory, name);
        /* Without O_NONBLOCK a FIFO of that name would hang the daemon. */
        int r = buffer_add_path(&text, path, O_NONBLOCK, LIMIT_REQUEST_BYTES);
        if (r < 0)
                return refuse_path(path, r, err);
        return definitions_read(definitions, path, text.data ?: "", text.size, err);
}

static int is_definition_file(const struct dirent *entry)
{
        return fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static int directory_load(struct definitions *definitions, const char *directory, struct error *err)
{
        CLEANUP(free) struct dirent **entries = NULL;
        int r = 0;

        int n_entries = scandir(directory, &entries, is_definition_file, alphasort);
        if (n_entries < 0)
                return errno == ENOENT ? 0 : refuse_path(directory, -errno, err);

        for (int i = 0; i < n_entries; i++) {
                if (r == 0)
                        r = file_load(definitions, directory, entries[i]->d_name, err);
                free(entries[i]);
        }
        return r;
}

int definitions_load(struct definitions **ret, const char *directory, struct error *err)
{
        static const char *const built_in[] = { metrics_core, metrics_memory, metrics_system };
        CLEANUP(definitions_unref) struct definitions *definitions = definitions_new();
        int r = 0;

        if (!definitions)
                return error_no_memory(err);

        for (size_t i = 0; r == 0 && i < ARRAY_SIZE(built_in); i++)
                r = definitions_read(definitions, "built-in", built_in[i], strlen(built_in[i]),
                                     err);
        if (r == 0 && directory)
                r = directory_load(definitions, directory, err);
        if (r == 0)
                r = definitions_check(definitions, err);
        if (r < 0)
                return r;

        *ret = steal(definitions);
        return 0;
}

int metric_library_new(struct metric_library **ret, struct definitions *definitions)
{
        struct metric_library *library = malloc(sizeof(*library));
        if (!library) {
                definitions_unref(definitions);
                return -ENOMEM;
        }

        pthread_mutex_init(&library->lock, NULL);
        library->definitions = definitions;
        *ret = library;
        return 0;
}

void metric_library_free(struct metric_library *library)
{
        if (!library)
                return;

        definitions_unref(library->definitions);
        pthread_mutex_destroy(&library->lock);
        free(library);
}

void metric_library_replace(struct metric_library *library, struct definitions *definitions)
{
        pthread_mutex_lock(&library->lock);
        struct definitions *old = library->definitions;
        library->definitions = definitions;
        pthread_mutex_unlock(&library->lock);

        definitions_unref(old);
}

struct definitions *metric_library_get(struct metric_library *library)
{
        pthread_mutex_lock(&library->lock);
        struct definitions *definitions = library->definitions;
        atomic_fetch_add(&definitions->n_references, 1);
        pthread_mutex_unlock(&library->lock);

        return definitions;
}
