/* A daemon for one command, with the caller's own rights and a database under $XDG_STATE_HOME. */
#pragma once

#include "proto/error.h"

struct private_daemon;

/* Its socket takes connections at once. It ends with pmuctl, however pmuctl ends. */
int private_daemon_start(struct private_daemon **ret, struct error *err);
const char *private_daemon_socket(const struct private_daemon *daemon);

/*
 * Ends it, waits for it and frees it. If it failed, its log is copied to stderr. One that has hung
 * up is probably on its way out, and is first given time to say why.
 */
int private_daemon_stop(struct private_daemon *stopped, bool hung_up, struct error *err);

/* One that serves only the session file on file_fd, and writes only in $TMPDIR. */
int private_reader_start(struct private_daemon **ret, int file_fd, struct error *err);
/* Once connected: then nothing is left behind, however pmuctl ends. */
void private_reader_unlink(const struct private_daemon *reader);
/* Ends and frees one that did not answer. If it said why, that replaces the error's message. */
void private_reader_explain(struct private_daemon *failed, struct error *err);

/* program.c: finds the project's other programs, in the build tree or the installed tree. */

/* The caller frees the path. */
int program_find_daemon(char **ret, struct error *err);
/* pmuctl-NAME, for a command that is a program of its own. */
int program_find_command(char **ret, const char *name, struct error *err);
