/* Turns the signals that would end pmuctl into events, so that it can report what was counted. */
#pragma once

#include <signal.h>

#include "proto/error.h"

#define NO_DEADLINE UINT64_MAX

struct signals {
        int fd;
        /* What pmuctl was started with, and a wrapped command must be too. */
        sigset_t original_mask;
        struct sigaction original_sigchld;
        /* The wrapped command, or 0. It is passed what the terminal has not sent it already. */
        pid_t command;
        /* The first signal that asked pmuctl to end, or 0. */
        int interruption;
        uint64_t interrupted_at_ns;
};

/* They stay blocked until pmuctl exits, so that a second Ctrl-C cannot cut the report short. */
int signals_new(struct signals **ret, struct error *err);
void signals_free(struct signals *signals);

/* In a child that is about to exec. */
void signals_restore(const struct signals *signals);

/* Sleeps until a signal comes, a child ends, fd (or -1) is readable, or the monotonic deadline. */
void signals_wait(struct signals *signals, int fd, uint64_t deadline_ns);

/* When that much time will have passed since the interruption. NO_DEADLINE without one. */
uint64_t signals_deadline(const struct signals *signals, uint64_t patience_ns);
