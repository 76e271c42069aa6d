#include "client/pmuctl/compare/launcher.h"

#include <fcntl.h>

#include "client/pmuctl/base/options.h"
#include "client/pmuctl/text/terminal.h"

enum {
        LOG_TAIL_BYTES = 2000,
};

static char shell_path[] = "/bin/sh", shell_flag[] = "-c";

static int refuse_words(const char *text, int code, struct error *err)
{
        if (code == WRDE_NOSPACE)
                exit_no_memory();
        if (code == WRDE_BADVAL)
                return error_set(err, ERROR_USAGE, "'%s' uses a variable that is not set", text);
        if (code == WRDE_SYNTAX)
                return error_set(err, ERROR_USAGE, "'%s' has an unclosed quote or bracket", text);

        error_hint(err, "Add --shell, or quote | & ; < > ( ) { } and ` to pass them on as text.");
        return error_set(err, ERROR_USAGE, "'%s' needs a shell", text);
}

int command_line_parse(struct command_line *line, char *text, bool shell, struct error *err)
{
        *line = (struct command_line){ text, .shell_argv = { shell_path, shell_flag, text } };

        int code = shell ? 0 : wordexp(text, &line->words, WRDE_NOCMD | WRDE_UNDEF);
        if (code != 0)
                return refuse_words(text, code, err);

        line->argv = shell ? line->shell_argv : line->words.we_wordv;
        if (!text[0] || !line->argv[0])
                return error_set(err, ERROR_USAGE, "a command is empty");
        if (line->argv[0][strcspn(line->argv[0], "=/")] == '=') {
                error_hint(err, "Add --shell, or begin it with env.");
                return error_set(err, ERROR_USAGE, "'%s' needs a shell", text);
        }
        return 0;
}

void command_line_clear(struct command_line *line)
{
        wordfree(&line->words);
}

int launcher_open(struct launcher *launcher, struct error *err)
{
        launcher->null = fopen("/dev/null", "r+e");
        launcher->log = launcher->null ? tmpfile() : NULL;
        if (!launcher->log)
                return error_set(err, ERROR_INTERNAL, "cannot open a file for the commands: %m");

        fcntl(fileno(launcher->log), F_SETFD, FD_CLOEXEC);
        bool shown = launcher->options->show_output;
        launcher->streams[STDIN_FILENO] = fileno(launcher->null);
        launcher->streams[STDOUT_FILENO] = shown ? STDERR_FILENO : fileno(launcher->null);
        launcher->streams[STDERR_FILENO] = shown ? STDERR_FILENO : fileno(launcher->log);
        return 0;
}

void launcher_close(struct launcher *launcher)
{
        if (launcher->null)
                fclose(launcher->null);
        if (launcher->log)
                fclose(launcher->log);
}

static void log_empty(const struct launcher *launcher)
{
        if (lseek(fileno(launcher->log), 0, SEEK_CUR) > 0 &&
            ftruncate(fileno(launcher->log), 0) == 0)
                lseek(fileno(launcher->log), 0, SEEK_SET);
}

static void log_print_tail(const struct launcher *launcher)
{
        char tail[LOG_TAIL_BYTES + 1] = "";
        off_t size = lseek(fileno(launcher->log), 0, SEEK_END);

        if (pread(fileno(launcher->log), tail, LOG_TAIL_BYTES, MAX(size - LOG_TAIL_BYTES, 0)) <= 0)
                return;
        for (char *rest = tail; rest && rest[0];)
                print_line(stderr, "%s", strsep(&rest, "\n"));
}

static int check_status(const struct launcher *launcher, const char *text, int status,
                        struct error *err)
{
        if (launcher->cli->signals->interruption) {
                error_format(err, ERROR_INTERNAL, "interrupted");
                return -EINTR;
        }
        if (status == 0)
                return 0;

        log_print_tail(launcher);
        return error_set(err, ERROR_INTERNAL, "'%s' failed with exit status %d", text, status);
}

static int prepare(const struct launcher *launcher, struct error *err)
{
        log_empty(launcher);

        int r = shell_run(launcher->cli, launcher->options->prepare, launcher->streams, err);
        return r < 0 ? r : check_status(launcher, launcher->options->prepare, r, err);
}

int launcher_run(struct launcher *launcher, const struct command_line *line,
                 struct measurement *measurement, struct rpc_result **ret, struct error *err)
{
        CLEANUP_JSON struct rpc_result *result = NULL;

        int r = cli_prepare_to_run(launcher->cli, err);
        if (r == 0 && launcher->options->prepare)
                r = prepare(launcher, err);
        if (r < 0)
                return r;

        log_empty(launcher);
        measurement->command = line->argv;
        measurement->streams = launcher->streams;
        r = measurement_run(measurement, &result, err);

        int status = child_reap(&measurement->child);
        if (r == 0)
                regions_adopt(launcher->cli, result, true);
        if (r == 0)
                r = check_status(launcher, line->text,
                                 launcher->options->ignore_failure ? 0 : status, err);
        if (r == -EIO && status != 0 && !measurement->exec_failed)
                error_hint(err, "If that is expected, add --ignore-failure.");
        *ret = steal(result);
        return r;
}
