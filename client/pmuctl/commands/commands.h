/* The commands that are part of pmuctl itself. */
#pragma once

#include "client/pmuctl/base/command.h"

extern const struct command call_command;
extern const struct command stat_command;
