/* The commands of pmud-perf. main.c lists them. */
#pragma once

#include "client/pmuctl/base/command.h"

extern const struct command perf_list_command;
extern const struct command perf_record_command;
extern const struct command perf_report_command;
extern const struct command perf_script_command;
extern const struct command perf_stat_command;
