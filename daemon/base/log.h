/* Log lines go to the journal when stderr is connected to it, else to stderr. Any thread may log.
 */
#pragma once

#include <syslog.h>

#include "proto/util.h"

void log_line(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)

/* Records who did what. The journal also gets PMUD_ACTION, PMUD_UID, PMUD_PID and PMUD_SESSION. */
void log_audit(const char *action, uid_t uid, pid_t pid, uint64_t session, const char *format, ...)
        PRINTF_LIKE(5, 6);
