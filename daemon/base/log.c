#include "daemon/base/log.h"

#include <stdarg.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "proto/text.h"

static bool stderr_is_journal(void)
{
        const char *stream = getenv("JOURNAL_STREAM");
        struct stat status;
        char identity[48];

        if (!stream || fstat(STDERR_FILENO, &status) < 0)
                return false;
        snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino);
        return string_equal(stream, identity);
}

/* Lines quote users' text, which must not forge a line or steer a terminal. */
PRINTF_LIKE(1, 0) static char *message_format(const char *format, va_list arguments)
{
        struct buffer printable = { 0 };
        char text[2048];

        vsnprintf(text, sizeof(text), format, arguments);
        text_add_printable(&printable, text);
        return buffer_steal(&printable);
}

void log_line(int priority, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        CLEANUP(free) char *message = message_format(format, arguments);
        va_end(arguments);

        if (!message)
                return;
        if (!stderr_is_journal() || sd_journal_print(priority, "%s", message) < 0)
                fprintf(stderr, "pmud: %s\n", message);
}

void log_audit(const char *action, uid_t uid, pid_t pid, uint64_t session, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        CLEANUP(free) char *message = message_format(format, arguments);
        va_end(arguments);

        if (!message)
                return;
        if (!stderr_is_journal() ||
            sd_journal_send("MESSAGE=uid %u (pid %d) %s %s", uid, pid, action, message,
                            "PRIORITY=%d", LOG_INFO, "PMUD_ACTION=%s", action, "PMUD_UID=%u", uid,
                            "PMUD_PID=%d", pid, "PMUD_SESSION=%" PRIu64, session, NULL) < 0)
                fprintf(stderr, "pmud: uid %u (pid %d) %s %s\n", uid, pid, action, message);
}
