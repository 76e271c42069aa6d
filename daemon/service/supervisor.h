/* What the daemon gets from systemd, and tells it. Without systemd, all this does nothing. */
#pragma once

#include "daemon/session/manager.h"

struct event;

/* Starts zeroed. Whoever takes a descriptor or an array from it leaves -1 or nothing behind. */
struct supervisor {
        /* Somebody takes notifications, and so can be expected to restart the daemon. */
        bool is_present;
        struct fd_store fd_store;
        int *listeners;
        size_t n_listeners;
        struct kept_descriptor *kept;
        size_t n_kept;
        struct event *watchdog;
};

/* Collects the inherited descriptors, and feeds the watchdog for as long as the loop runs. */
int supervisor_open(struct supervisor *supervisor, struct event_base *loop, struct error *err);
void supervisor_close(struct supervisor *supervisor);

/* The status is one line for `systemctl status`. */
void supervisor_tell_ready(const char *status);
void supervisor_tell_reloading(void);
void supervisor_tell_stopping(void);
