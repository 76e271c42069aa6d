/* Finds the project's other programs, wherever the build tree or the installed tree stands. */
#pragma once

#include "proto/error.h"

/* The caller frees the path. */
int program_find_daemon(char **ret, struct error *err);
/* pmuctl-NAME, for a command that is a program of its own. */
int program_find_command(char **ret, const char *name, struct error *err);
