#include "daemon/priv/process.h"

int process_explain_failure(int negative_errno, pid_t id, bool is_thread, struct error *err)
{
        const char *noun = is_thread ? "thread" : "process";

        switch (negative_errno) {
        case -ENOENT:
        case -ESRCH:
                error_hint(err,
                           "It may have exited. Ids are those of the caller's pid namespace%s.",
                           is_thread ? "" : ", and a thread's id takes the 'tid' target");
                return error_set(err, ERROR_NOT_FOUND, "there is no %s %d", noun, id);
        case -EPIPE:
                error_hint(err, "Restart pmud.");
                return error_set(err, ERROR_INTERNAL,
                                 "cannot inspect %s %d: the privileged helper does not answer",
                                 noun, id);
        case -EMFILE:
        case -ENFILE:
                error_hint(err, "Stop other sessions, or raise pmud's LimitNOFILE.");
                return error_set(err, ERROR_LIMIT, "cannot inspect %s %d: out of descriptors", noun,
                                 id);
        case -EACCES:
        case -EPERM:
                error_hint(err, "pmud needs CAP_SYS_PTRACE for that, and a /proc without hidepid.");
                return error_set(err, ERROR_DENIED, "pmud may not inspect %s %d", noun, id);
        default:
                return error_set(err, ERROR_INTERNAL, "cannot inspect %s %d: %s", noun, id,
                                 strerror(-negative_errno));
        }
}
