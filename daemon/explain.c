#include "daemon/explain.h"

#include "daemon/config/settings.h"
#include "daemon/machine/offline.h"
#include "daemon/rpc/session_json.h"

static int write_event(struct json_writer *json, struct resolver *resolver, const char *name,
                       struct error *err)
{
        CLEANUP(event_list_clear) struct event_list list = { 0 };

        int r = event_list_resolve(&list, resolver, name, err);
        if (r < 0)
                return r;
        for (size_t i = 0; i < list.n_events; i++)
                if (list.events[i].unsupported)
                        return error_set(err, ERROR_UNSUPPORTED, "%s", list.events[i].unsupported);

        json_begin_array(json, "encodings");
        for (size_t i = 0; i < list.n_events; i++)
                for (size_t k = 0; k < list.events[i].n_encodings; k++)
                        encoding_write(json, &list.events[i].encodings[k]);
        json_end_array(json);
        return 0;
}

static bool write_line(struct buffer *line, struct resolver *resolver, const char *name)
{
        struct json_writer json = { .out = line };
        struct error err = { 0 };
        char text[sizeof(err)];

        json_begin_object(&json, NULL);
        json_put_string(&json, "name", name);

        int r = write_event(&json, resolver, name, &err);
        if (r < 0) {
                snprintf(text, sizeof(text), "%s%s%s", err.message, err.hint[0] ? ". " : "",
                         err.hint);
                json_put_string(&json, "error", text);
        }
        json_end_object(&json);
        return r >= 0;
}

static int write_lines(const struct machine *machine, char **names, FILE *out, struct error *err)
{
        CLEANUP(resolver_clear) struct resolver resolver = resolver_for(machine);
        int n_errors = 0;

        for (; *names; names++) {
                CLEANUP(buffer_clear) struct buffer line = { 0 };

                n_errors += !write_line(&line, &resolver, *names);
                if (line.failed)
                        return error_no_memory(err);
                fprintf(out, "%s\n", line.data);
        }
        if (fflush(out) != 0 || ferror(out))
                return error_set(err, ERROR_INTERNAL, "cannot write to standard output: %s",
                                 strerror(errno));
        return n_errors;
}

int explain(const struct explain_request *request, const struct paths *paths, FILE *out,
            struct error *err)
{
        struct offline_kernel offline = offline_kernel_at(request->sysfs ?: "/sys");
        CLEANUP(settings_clear) struct settings settings = { 0 };
        CLEANUP(machine_free) struct machine *machine = NULL;
        CLEANUP(listing_clear) struct listing pmus = { 0 };

        if (request->sysfs &&
            (kernel_list(&offline.kernel, &pmus, SYSFS_PMUS) < 0 || pmus.n_names == 0))
                return error_set(err, ERROR_NOT_FOUND, "there is no PMU in %s%s", request->sysfs,
                                 strchr(&SYSFS_PMUS[1], '/'));

        int r = settings_load(&settings, paths->config, err);
        if (r >= 0)
                r = machine_new_as(&machine, &offline.kernel, request->cpuid, err);
        if (r < 0)
                return r;
        if (table_cache_set_directory(machine->tables, paths->tables ?: settings.tables) < 0)
                return error_no_memory(err);
        return write_lines(machine, request->names, out, err);
}
