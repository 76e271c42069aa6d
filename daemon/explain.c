#include "daemon/explain.h"

#include "daemon/config/settings.h"
#include "daemon/machine/kernel.h"
#include "daemon/metrics/expand.h"
#include "daemon/metrics/resolved.h"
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

/* Adds the events that are not there yet. */
static int events_gather(struct resolved_formula *all, struct metric_scope *scope,
                         const struct metric_ref *ref, const char *modifiers, struct error *err)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };

        int r = metric_resolve(&resolved, scope, ref, modifiers, false, err);
        for (size_t i = 0; r >= 0 && i < resolved.n_value_events; i++)
                r = resolved_add_event(all, &scope->resolver, resolved.list.events[i].name, "",
                                       NULL, err);
        if (!all->lack[0])
                memcpy(all->lack, resolved.lack, sizeof(all->lack));
        return MIN(r, 0);
}

/* As in a session, a bundle does without the metrics that cannot be had. */
static int write_metrics(struct json_writer *json, struct metric_scope *scope,
                         const struct metric_refs *refs, const char *modifiers, struct error *err)
{
        CLEANUP(resolved_clear) struct resolved_formula all = { 0 };
        int r = -ENOENT;

        for (size_t i = 0; i < refs->n_items; i++) {
                struct error cause = { 0 };

                if (events_gather(&all, scope, &refs->items[i], modifiers, &cause) == 0)
                        r = 0;
                else if (i == 0)
                        *err = cause;
        }
        if (r < 0)
                return r;

        json_begin_array(json, "events");
        for (size_t i = 0; i < all.list.n_events; i++)
                json_put_string(json, NULL, all.list.events[i].name);
        json_end_array(json);
        if (all.lack[0])
                json_put_string(json, "reason", all.lack);
        return 0;
}

static int write_meaning(struct json_writer *json, struct metric_scope *scope, const char *name,
                         struct error *err)
{
        CLEANUP(metric_refs_clear) struct metric_refs refs = { 0 };
        struct error unknown = { 0 };
        const char *modifiers = "";

        scope->resolver.skips_hints = true;
        if (write_event(json, &scope->resolver, name, &unknown) == 0)
                return 0;
        if (metric_request_find(&refs, &modifiers, scope, name, &unknown) == 0)
                return write_metrics(json, scope, &refs, modifiers, err);

        scope->resolver.skips_hints = false;
        return write_event(json, &scope->resolver, name, err);
}

static bool write_line(struct buffer *line, struct metric_scope *scope, const char *name)
{
        struct json_writer json = { .out = line };
        struct error err = { 0 };
        char text[sizeof(err)];

        json_begin_object(&json, NULL);
        json_put_string(&json, "name", name);

        int r = write_meaning(&json, scope, name, &err);
        if (r < 0) {
                snprintf(text, sizeof(text), "%s%s%s", err.message, err.hint[0] ? ". " : "",
                         err.hint);
                json_put_string(&json, "error", text);
        }
        json_end_object(&json);
        return r >= 0;
}

static int write_lines(struct metric_scope *scope, char **names, FILE *out, struct error *err)
{
        int n_errors = 0;

        for (; *names; names++) {
                CLEANUP(buffer_clear) struct buffer line = { 0 };

                n_errors += !write_line(&line, scope, *names);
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
        CLEANUP(metric_library_free) struct metric_library *library = NULL;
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
        if (table_cache_set_directory(machine->tables, paths->tables ?: settings.tables) < 0 ||
            metric_library_new(&library, steal(settings.metrics)) < 0)
                return error_no_memory(err);

        CLEANUP(metric_scope_clear)
        struct metric_scope scope = metric_scope_for(library, machine, NULL);
        return write_lines(&scope, request->names, out, err);
}
