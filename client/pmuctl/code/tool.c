#include "client/pmuctl/code/tool.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

enum {
        MAX_OUTPUT_BYTES = 256 << 20
};

int tool_run(const char *const *argv, struct buffer *output, struct error *err)
{
        posix_spawn_file_actions_t actions;
        int fds[2], status = 0;
        pid_t pid;

        if (pipe2(fds, O_CLOEXEC) < 0)
                return error_set(err, ERROR_INTERNAL, "cannot run %s: %m", argv[0]);

        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, fds[1], STDOUT_FILENO);
        int spawned = -posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(fds[1]);

        int r = spawned ?: buffer_add_file(output, fds[0], MAX_OUTPUT_BYTES);
        close(fds[0]);
        if (spawned == 0)
                TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
        if (r < 0)
                return error_set(err, ERROR_NOT_FOUND, "cannot run %s: %s", argv[0], strerror(-r));
        return status == 0 ? 0 : error_set(err, ERROR_INTERNAL, "%s failed", argv[0]);
}
