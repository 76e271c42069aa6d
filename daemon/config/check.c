#include "daemon/config/settings.h"

#include "daemon/metrics/condition.h"
#include "daemon/metrics/expand.h"

/* plan is NULL if the session's events are not known here. */
static int check_triggers(const struct settings *settings, const char *path,
                          const struct machine *machine, const struct config *session,
                          const struct plan *plan, struct error *err)
{
        for (size_t i = 0; i < settings->n_triggers; i++) {
                const struct trigger_config *trigger = &settings->triggers[i];
                struct event_request request = { trigger->record, .follow = true };
                struct config recording = { .events = &request,
                                            .n_events = 1,
                                            .target = session->target,
                                            .interval_ms = 1000 };
                CLEANUP(plan_free) struct plan *sampled = NULL;

                if (!string_equal(trigger->session, session->name))
                        continue;

                *err = (struct error){ 0 };
                int r = plan ? condition_check(trigger->when, plan, err) : 0;
                if (r >= 0 && trigger->record && !string_equal(trigger->record, "default"))
                        r = plan_new(&sampled, machine, &recording, (struct place){ -1, -1, -1 },
                                     err);
                if (r < 0 && err->kind == ERROR_INVALID_PARAMS)
                        return error_set(err, err->kind, "%s:%u: %s", path, trigger->line,
                                         err->message);
        }
        return 0;
}

/* Only a wrong name is the file's fault. The rest depends on who asks, and when. */
static int check_sessions(const struct settings *settings, const char *path,
                          const struct machine *machine, struct metric_library *metrics,
                          struct error *err)
{
        const struct place place = { .cpu = -1, .tid = -1, .cgroup_fd = -1 };

        for (size_t i = 0; i < settings->n_sessions; i++) {
                const struct config *config = settings->sessions[i];
                CLEANUP(plan_free) struct plan *plan = NULL;

                *err = (struct error){ 0 };
                int r = config->default_events ? -ENODATA
                                               : plan_new(&plan, machine, config, place, err);
                if (r >= 0)
                        r = metrics_expand(plan, metrics, machine, config, err);
                if (r < 0 && err->kind == ERROR_INVALID_PARAMS)
                        return error_set(err, err->kind, "%s:%u: %s", path,
                                         settings->session_lines[i], err->message);

                r = check_triggers(settings, path, machine, config, r < 0 ? NULL : plan, err);
                if (r < 0)
                        return r;
        }
        return 0;
}

int check_config(const char *path, const char *tables, struct error *err)
{
        CLEANUP(priv_free) struct priv *priv = NULL;
        CLEANUP(free) struct kernel *kernel = NULL;
        CLEANUP(machine_free) struct machine *machine = NULL;
        CLEANUP(metric_library_free) struct metric_library *metrics = NULL;
        CLEANUP(settings_clear) struct settings settings = { 0 };

        int r = priv_new(&priv, err);
        if (r >= 0)
                r = settings_load(&settings, path, err);
        if (r < 0)
                return r;
        if (kernel_new(&kernel, priv) < 0 ||
            metric_library_new(&metrics, steal(settings.metrics)) < 0)
                return error_no_memory(err);

        r = machine_new(&machine, kernel, err);
        if (r >= 0 && table_cache_set_directory(machine->tables, tables ?: settings.tables) < 0)
                return error_no_memory(err);
        return r < 0 ? r
                     : check_sessions(&settings, path ?: DEFAULT_CONFIG_PATH, machine, metrics,
                                      err);
}
