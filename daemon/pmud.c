#include "daemon/pmud.h"

#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "daemon/base/log.h"
#include "daemon/config/json.h"
#include "daemon/config/settings.h"
#include "daemon/metrics/definitions.h"
#include "daemon/rpc/server.h"
#include "daemon/service/socket_file.h"
#include "daemon/service/supervisor.h"
#include "daemon/trigger/triggers.h"

#define STATUS_SERVING "Serving"

enum {
        MAX_CONNECTIONS = 8192,
        MAX_DESCRIPTORS = 1 << 20,
        /* For the database, the helper, files being read and connections being refused. */
        SPARE_DESCRIPTORS = 128,
};

enum watch {
        WATCH_SIGTERM,
        WATCH_SIGINT,
        WATCH_SIGHUP,
        WATCH_HELPER,
        WATCH_RESTART,
        N_WATCHES,
};

/* The file is read on a worker, because the name service may be slow. */
struct reload {
        struct job job;
        bool is_running;
        bool is_wanted_again;
        bool failed;
        struct settings settings;
        struct error error;
};

/* Starts zeroed. */
struct pmud {
        struct paths paths;
        struct services services;
        struct kernel *kernel;
        struct machine *machine;
        struct supervisor supervisor;
        struct socket_file socket_file;
        struct server *server;
        struct event *watches[N_WATCHES];
        struct reload reload;
        bool is_stopping;
        bool forbade_stack_copies;
        /* Why it is stopping, if that is a failure. */
        struct error failure;
};

static int check(int r, const char *what, struct error *err)
{
        return r < 0 ? error_set(err, ERROR_INTERNAL, "cannot %s: %s", what, strerror(-r)) : 0;
}

static void on_server_closed(void *context)
{
        struct pmud *pmud = context;

        event_base_loopexit(pmud->services.loop, NULL);
}

static void on_manager_stopped(void *context)
{
        struct pmud *pmud = context;

        server_close(pmud->server, on_server_closed, pmud);
}

static void begin_stopping(struct pmud *pmud)
{
        if (pmud->is_stopping)
                return;

        pmud->is_stopping = true;
        supervisor_tell_stopping();
        socket_file_remove(&pmud->socket_file);
        server_stop(pmud->server);
        manager_shutdown(pmud->services.manager, pmud->supervisor.fd_store.capacity > 0,
                         on_manager_stopped, pmud);
}

static void on_terminate(int signal, short what, void *context)
{
        begin_stopping(context);
}

static int choose_tables(struct pmud *pmud, const struct settings *settings)
{
        return table_cache_set_directory(pmud->machine->tables,
                                         pmud->paths.tables ?: settings->tables);
}

/* The helper cannot be told to allow them, or a subverted daemon could tell it so. */
static int restrict_helper(struct pmud *pmud, const struct settings *settings, struct error *err)
{
        if (settings->allows_stack_copies) {
                if (pmud->forbade_stack_copies)
                        log_warning("stack_copies stays off until pmud is restarted");
                return 0;
        }
        pmud->forbade_stack_copies = true;
        return check(priv_forbid_stack_copies(pmud->services.priv), "turn stack_copies off", err);
}

static void apply_settings(struct pmud *pmud, struct settings *settings)
{
        store_set_retention(pmud->services.store, &settings->retention);
        manager_set_always_on(pmud->services.manager, steal(settings->sessions),
                              settings->n_sessions);
        triggers_configure(pmud->services.triggers, settings->triggers, settings->n_triggers);
}

static void reload_work(struct job *job)
{
        struct pmud *pmud = CONTAINER_OF(job, struct pmud, reload.job);
        struct reload *reload = &pmud->reload;

        reload->error = (struct error){ 0 };
        reload->failed = settings_load(&reload->settings, pmud->paths.config, &reload->error) < 0;
        if (!reload->failed)
                reload->failed = check(choose_tables(pmud, &reload->settings), "choose the tables",
                                       &reload->error) < 0 ||
                                 restrict_helper(pmud, &reload->settings, &reload->error) < 0;
}

static void begin_reload(struct pmud *pmud)
{
        pmud->reload.is_wanted_again = pmud->reload.is_running;
        if (pmud->reload.is_running || pmud->is_stopping)
                return;

        pmud->reload.is_running = true;
        supervisor_tell_reloading();
        worker_submit(pmud->services.housekeeper, &pmud->reload.job);
}

static void finish_reload(struct pmud *pmud, struct reload *reload)
{
        if (reload->failed) {
                log_error("%s; the old settings stay. %s", reload->error.message,
                          reload->error.hint);
                supervisor_tell_ready(reload->error.message);
                return;
        }

        manager_set_policy(pmud->services.manager, &reload->settings.policy);
        metric_library_replace(pmud->services.metrics, steal(reload->settings.metrics));
        apply_settings(pmud, &reload->settings);
        log_info("reloaded %s", pmud->paths.config ?: DEFAULT_CONFIG_PATH);
        supervisor_tell_ready(STATUS_SERVING);
}

static void reload_done(struct job *job)
{
        struct pmud *pmud = CONTAINER_OF(job, struct pmud, reload.job);

        if (!pmud->is_stopping)
                finish_reload(pmud, &pmud->reload);
        settings_clear(&pmud->reload.settings);
        pmud->reload.is_running = false;
        if (pmud->reload.is_wanted_again)
                begin_reload(pmud);
}

static void on_reload(int signal, short what, void *context)
{
        begin_reload(context);
}

/* Only a new daemon can have a new helper, and that must not cost anybody a run. */
static void on_restart_due(int fd, short what, void *context)
{
        struct pmud *pmud = context;

        if (pmud->is_stopping)
                return;
        if (!manager_can_restart(pmud->services.manager)) {
                event_add(pmud->watches[WATCH_RESTART], &(struct timeval){ .tv_sec = 1 });
                return;
        }

        error_format(&pmud->failure, ERROR_INTERNAL, "exiting to be restarted with a new helper");
        begin_stopping(pmud);
}

static void on_helper_death(int fd, short what, void *context)
{
        struct pmud *pmud = context;

        if (pmud->is_stopping)
                return;

        log_error("the privileged helper has died: runs go on, but none can start until pmud is "
                  "restarted");
        supervisor_tell_ready("The helper has died; restarting once that ends no run");
        if (pmud->supervisor.is_present)
                on_restart_due(-1, 0, pmud);
}

static int watch(struct pmud *pmud, enum watch which, int fd, short what,
                 event_callback_fn callback)
{
        pmud->watches[which] = event_new(pmud->services.loop, fd, what, callback, pmud);
        if (!pmud->watches[which] || (fd >= 0 && event_add(pmud->watches[which], NULL) < 0))
                return -ENOMEM;
        return 0;
}

static int start_watching(struct pmud *pmud)
{
        const short on_signal = EV_SIGNAL | EV_PERSIST;
        sigset_t none;

        if (watch(pmud, WATCH_SIGTERM, SIGTERM, on_signal, on_terminate) < 0 ||
            watch(pmud, WATCH_SIGINT, SIGINT, on_signal, on_terminate) < 0 ||
            watch(pmud, WATCH_SIGHUP, SIGHUP, on_signal, on_reload) < 0 ||
            watch(pmud, WATCH_HELPER, priv_death_fd(pmud->services.priv), EV_READ,
                  on_helper_death) < 0 ||
            watch(pmud, WATCH_RESTART, -1, 0, on_restart_due) < 0)
                return -ENOMEM;

        /* The mask is inherited from whoever started the daemon. */
        sigemptyset(&none);
        return -pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static int open_loop(struct pmud *pmud)
{
        struct event_config *config = event_config_new();
        if (!config)
                return -ENOMEM;

        event_config_require_features(config, EV_FEATURE_ET | EV_FEATURE_EARLY_CLOSE);
        /* Its timers may be coarse: what must be punctual has a timerfd of its own. */
        event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
        pmud->services.loop = event_base_new_with_config(config);
        event_config_free(config);
        return pmud->services.loop ? start_watching(pmud) : -EMFILE;
}

static int open_machine(struct pmud *pmud, struct settings *settings, struct error *err)
{
        int r = check(kernel_new(&pmud->kernel, pmud->services.priv), "reach the kernel", err);
        if (r >= 0)
                r = machine_new(&pmud->machine, pmud->kernel, err);
        if (r >= 0)
                r = check(choose_tables(pmud, settings), "choose the tables", err);
        if (r >= 0 && metric_library_new(&pmud->services.metrics, steal(settings->metrics)) < 0)
                r = error_no_memory(err);

        pmud->services.machine = pmud->machine;
        return r;
}

/* Under systemd, the units make these directories. */
static void make_directory_of(const char *path, mode_t mode)
{
        CLEANUP(free) char *directory = strndup(path, (size_t)(strrchr(path, '/') - path));

        if (directory && mkdir(directory, mode) == 0)
                chmod(directory, mode);
}

static int open_socket(struct pmud *pmud, struct error *err)
{
        struct supervisor *supervisor = &pmud->supervisor;

        if (supervisor->n_listeners > 0)
                return 0;
        if (!pmud->paths.socket)
                make_directory_of(DEFAULT_SOCKET_PATH, 0755);

        CLEANUP(close)
        int fd = socket_file_create(&pmud->socket_file, pmud->paths.socket ?: DEFAULT_SOCKET_PATH,
                                    err);
        if (fd < 0)
                return fd;
        if (!ARRAY_APPEND(supervisor->listeners, supervisor->n_listeners))
                return error_no_memory(err);
        supervisor->listeners[0] = steal_fd(fd);
        return 0;
}

static int open_store(struct pmud *pmud, struct error *err)
{
        if (!pmud->paths.database)
                make_directory_of(DEFAULT_DATABASE_PATH, 0700);
        return store_open(&pmud->services.store, pmud->services.loop,
                          pmud->paths.database ?: DEFAULT_DATABASE_PATH, err);
}

/* Gives the limit that then holds. */
static size_t raise_descriptor_limit(void)
{
        struct rlimit limit = { 0 };

        getrlimit(RLIMIT_NOFILE, &limit);
        limit.rlim_cur = MIN(limit.rlim_max, MAX_DESCRIPTORS);
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
        return limit.rlim_cur;
}

static int open_services(struct pmud *pmud, struct settings *settings, size_t n_descriptors,
                         struct error *err)
{
        struct services *services = &pmud->services;
        size_t n_shared = n_descriptors - MIN(SPARE_DESCRIPTORS, n_descriptors / 2);
        size_t max_connections = MIN(MAX_CONNECTIONS, n_shared / 2);
        struct manager_setup setup = {
                .runtime = {
                .loop = services->loop,
                .machine = pmud->machine,
                .metrics = services->metrics,
                .priv = services->priv,
                .store = services->store,
                .fd_store = &pmud->supervisor.fd_store,
                },
                .decode_config = config_from_text,
                .descriptor_budget = n_shared - max_connections,
        };

        int r = worker_new(&services->prober, services->loop, "pmud-probe");
        if (r >= 0)
                r = worker_new(&services->housekeeper, services->loop, "pmud-house");
        if (r >= 0)
                r = manager_new(&services->manager, &setup, &settings->policy);
        if (r >= 0 && !(services->triggers = triggers_new(services->manager)))
                r = -ENOMEM;
        if (r >= 0)
                r = server_new(&pmud->server, services, max_connections);
        for (size_t i = 0; r >= 0 && i < pmud->supervisor.n_listeners; i++)
                r = server_listen(pmud->server, steal_fd(pmud->supervisor.listeners[i]));
        return check(r, "start", err);
}

static int pmud_open(struct pmud *pmud, struct settings *settings, struct error *err)
{
        size_t n_descriptors = raise_descriptor_limit();

        int r = priv_new(&pmud->services.priv, err);
        if (r >= 0)
                r = check(open_loop(pmud), "make the event loop", err);
        if (r >= 0)
                r = supervisor_open(&pmud->supervisor, pmud->services.loop, err);
        if (r >= 0)
                r = settings_load(settings, pmud->paths.config, err);
        if (r >= 0)
                r = restrict_helper(pmud, settings, err);
        if (r >= 0)
                r = open_socket(pmud, err);
        if (r >= 0)
                r = open_store(pmud, err);
        if (r >= 0)
                r = open_machine(pmud, settings, err);
        return r < 0 ? r : open_services(pmud, settings, n_descriptors, err);
}

static void pmud_close(struct pmud *pmud)
{
        struct services *services = &pmud->services;

        pmud->is_stopping = true;
        socket_file_remove(&pmud->socket_file);
        worker_free(services->housekeeper);
        worker_free(services->prober);
        server_free(pmud->server);
        triggers_free(services->triggers);
        manager_free(services->manager);
        store_free(services->store);
        metric_library_free(services->metrics);
        machine_free(pmud->machine);
        free(pmud->kernel);
        supervisor_close(&pmud->supervisor);
        for (size_t i = 0; i < N_WATCHES; i++)
                if (pmud->watches[i])
                        event_free(pmud->watches[i]);
        if (services->loop)
                event_base_free(services->loop);
        priv_free(services->priv);
}

static int pmud_run(struct pmud *pmud, struct settings *settings, struct error *err)
{
        struct supervisor *supervisor = &pmud->supervisor;
        size_t n_kept = supervisor->n_kept;

        supervisor->n_kept = 0;
        if (manager_recover(pmud->services.manager, supervisor->kept, n_kept, &pmud->failure) < 0) {
                begin_stopping(pmud);
        } else {
                pmud->failure = (struct error){ 0 };
                triggers_recover(pmud->services.triggers);
                apply_settings(pmud, settings);
                if (pmud->socket_file.path)
                        log_info("listening on %s", pmud->socket_file.path);
                supervisor_tell_ready(STATUS_SERVING);
        }

        /* What starting has freed lies between what it has kept. */
        malloc_trim(0);
        if (event_base_dispatch(pmud->services.loop) < 0) {
                /* Nothing can be wound up without it, so recover as from a crash. */
                log_error("the event loop has failed");
                abort();
        }

        *err = pmud->failure;
        return err->kind == ERROR_NONE ? 0 : error_kind_errno(err->kind);
}

int pmud_serve(const struct paths *paths, struct error *err)
{
        CLEANUP(settings_clear) struct settings settings = { 0 };
        struct pmud pmud = {
                .paths = *paths,
                .reload.job = { .work = reload_work, .done = reload_done },
        };

        /* A failed write is reported where it happens. */
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);

        int r = pmud_open(&pmud, &settings, err);
        if (r >= 0)
                r = pmud_run(&pmud, &settings, err);
        pmud_close(&pmud);
        return r;
}
