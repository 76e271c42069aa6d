/* The commands that are part of pmuctl itself. */
#pragma once

#include "client/pmuctl/base/command.h"

extern const struct command call_command;
extern const struct command compare_command;
extern const struct command delete_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command explain_command;
extern const struct command info_command;
extern const struct command list_command;
extern const struct command mark_command;
extern const struct command read_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command sessions_command;
extern const struct command show_command;
extern const struct command stage_command;
extern const struct command start_command;
extern const struct command stat_command;
extern const struct command status_command;
extern const struct command stop_command;
extern const struct command yield_command;
