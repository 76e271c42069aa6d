#include "daemon/service/supervisor.h"

#include <event2/event.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "proto/text.h"

static void fd_store_drop(struct fd_store *fd_store, const char *name)
{
        sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static int fd_store_keep(struct fd_store *fd_store, const char *name, const int *fds, size_t n_fds)
{
        char message[96];

        /* A counter without a ring polls as hung up, for which systemd would throw it away. */
        snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);

        for (size_t sent = 0; sent < n_fds; sent += LIMIT_MESSAGE_DESCRIPTORS) {
                unsigned n = (unsigned)MIN(n_fds - sent, LIMIT_MESSAGE_DESCRIPTORS);

                int r = sd_pid_notify_with_fds(0, false, message, fds + sent, n);
                if (r <= 0) {
                        fd_store_drop(fd_store, name);
                        return r < 0 ? r : -ENOTCONN;
                }
        }
        return 0;
}

static int adopt(struct supervisor *supervisor, int fd, const char *name, struct error *err)
{
        if (sd_is_socket(fd, AF_UNSPEC, 0, -1) <= 0) {
                struct kept_descriptor *kept = ARRAY_APPEND(supervisor->kept, supervisor->n_kept);
                if (!kept)
                        return error_no_memory(err);

                kept->fd = fd;
                snprintf(kept->name, sizeof(kept->name), "%s", name);
                return 0;
        }

        /* Any other kind would not tell who is calling. */
        if (sd_is_socket(fd, AF_UNIX, SOCK_STREAM, true) <= 0) {
                error_hint(err, "The socket unit needs ListenStream= with a path, and Accept=no.");
                return error_set(err, ERROR_UNSUPPORTED,
                                 "descriptor %d is not a listening Unix stream socket", fd);
        }

        int *listener = ARRAY_APPEND(supervisor->listeners, supervisor->n_listeners);
        if (!listener)
                return error_no_memory(err);
        *listener = fd;
        return 0;
}

static int adopt_all(struct supervisor *supervisor, struct error *err)
{
        CLEANUP(free) char **names = NULL;
        int r = 0;

        int n = sd_listen_fds_with_names(true, &names);
        if (n < 0)
                return error_set(err, ERROR_INTERNAL, "cannot take the inherited descriptors: %s",
                                 strerror(-n));

        for (int i = 0; i < n; i++) {
                if (r >= 0)
                        r = adopt(supervisor, SD_LISTEN_FDS_START + i, names[i], err);
                free(names[i]);
        }
        return r;
}

static void on_watchdog(int fd, short what, void *context)
{
        sd_notify(false, "WATCHDOG=1");
}

static int start_watchdog(struct supervisor *supervisor, struct event_base *loop, struct error *err)
{
        uint64_t limit_us;

        if (sd_watchdog_enabled(false, &limit_us) <= 0)
                return 0;

        struct timeval period = { (time_t)(limit_us / 2 / US_PER_S),
                                  (suseconds_t)(limit_us / 2 % US_PER_S) };
        supervisor->watchdog = event_new(loop, -1, EV_PERSIST, on_watchdog, NULL);
        if (!supervisor->watchdog || event_add(supervisor->watchdog, &period) < 0)
                return error_no_memory(err);
        return 0;
}

int supervisor_open(struct supervisor *supervisor, struct event_base *loop, struct error *err)
{
        const char *capacity_text = getenv("FDSTORE");
        uint64_t capacity;

        supervisor->is_present = getenv("NOTIFY_SOCKET");
        supervisor->fd_store = (struct fd_store){ .keep = fd_store_keep, .drop = fd_store_drop };
        if (supervisor->is_present && capacity_text && number_parse(capacity_text, &capacity) == 0)
                supervisor->fd_store.capacity = capacity;

        int r = adopt_all(supervisor, err);
        return r < 0 ? r : start_watchdog(supervisor, loop, err);
}

void supervisor_close(struct supervisor *supervisor)
{
        for (size_t i = 0; i < supervisor->n_listeners; i++)
                close_cleanup(&supervisor->listeners[i]);
        free(supervisor->listeners);
        for (size_t i = 0; i < supervisor->n_kept; i++)
                close_cleanup(&supervisor->kept[i].fd);
        free(supervisor->kept);
        if (supervisor->watchdog)
                event_free(supervisor->watchdog);
        *supervisor = (struct supervisor){ 0 };
}

void supervisor_tell_ready(const char *status)
{
        CLEANUP(buffer_clear) struct buffer line = { 0 };

        text_add_printable(&line, status);
        sd_notifyf(false, "READY=1\nSTATUS=%s", line.data ?: "");
}

void supervisor_tell_reloading(void)
{
        sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / NS_PER_US);
}

void supervisor_tell_stopping(void)
{
        sd_notify(false, "STOPPING=1\nSTATUS=Shutting down");
}
