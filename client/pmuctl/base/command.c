#include "client/pmuctl/base/command.h"

#include <fcntl.h>

#include "client/pmuctl/base/private.h"
#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/render/render.h"

#define AT(member) offsetof(struct cli, member)

const struct option_spec common_options[] = {
        { 0, "json", NULL, option_flag, AT(json), "write JSON instead of tables" },
        { 'o', "output", "FILE", option_text, AT(output_path), "write to FILE; - is stdout" },
        { 0, "socket", "PATH", option_text, AT(socket), "pmud's socket, instead of $PMUD_SOCKET" },
        { 0, "private", NULL, option_flag, AT(private), "run a pmud just for this command" },
        { 'h', "help", NULL, option_flag, AT(help), "print this help" },
        { 0, "version", NULL, option_flag, AT(version), "print the version" },
        { 0 },
};

void command_print_error(const struct error *err)
{
        CLEANUP(free) char *hint = string_printable(err->hint);

        cli_note("%s", err->message);
        if (hint[0])
                fprintf(stderr, "%s\n", hint);
}

int command_flush_help(void)
{
        if (fflush(stdout) == 0 && !ferror(stdout))
                return EXIT_SUCCESS;

        cli_note("cannot write to the output: %s", strerror(errno));
        return EXIT_FAILURE;
}

int command_print_version(void)
{
        printf("%s %s\n", program_name, pmud_version());
        return command_flush_help();
}

static int print_help(const struct command *command)
{
        printf("Usage: %s %s [OPTIONS]%s%s\n\n%s\nOptions:\n", program_name, command->name,
               command->arguments ? " " : "", command->arguments ?: "", command->description);
        for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i].specs; i++)
                options_print(command->groups[i].specs, stdout);
        options_print(common_options, stdout);
        printf("\nExamples:\n%s", command->examples);
        return command_flush_help();
}

/* Else a socket could land there, and be written to. A wrapped command still finds them closed. */
static void occupy_closed_streams(void)
{
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
                if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
                        return;
}

static int check_arguments(const struct command *command, char **arguments, struct error *err)
{
        size_t n = 0;

        while (arguments[n])
                n++;

        if (n < command->min_arguments)
                return error_set(err, ERROR_USAGE, "%s needs %s", command->name,
                                 command->arguments);
        if (n > command->max_arguments && !command->wraps)
                return error_set(err, ERROR_USAGE, "unexpected argument '%s'",
                                 arguments[command->max_arguments]);
        return 0;
}

static bool has_command_after_dashes(char **argv)
{
        while (*argv && !string_equal(*argv, "--"))
                argv++;
        return argv[0] && argv[1];
}

static int parse(const struct command *command, struct cli *cli, void *options, char **argv,
                 char ***ret_arguments, struct error *err)
{
        struct option_set sets[1 + ARRAY_SIZE(command->groups)] = { { common_options, cli } };
        size_t n_sets = 1;

        int r = options_parse(sets, n_sets, argv, true, &argv, err);
        if (r < 0)
                return r;
        if (!argv[0])
                return error_set(err, ERROR_USAGE, "run this as 'pmuctl %s'", command->name);

        for (size_t i = 0; i < ARRAY_SIZE(command->groups) && command->groups[i].specs; i++)
                sets[n_sets++] = (struct option_set){ command->groups[i].specs,
                                                      (char *)options + command->groups[i].offset };

        cli->wrapping = command->wraps && has_command_after_dashes(argv);
        r = options_parse(sets, n_sets, argv, command->wraps, ret_arguments, err);
        if (r < 0 || cli->help || cli->version)
                return r;

        cli->wrapping = command->wraps && **ret_arguments;
        if (cli->private && cli->socket)
                return error_set(err, ERROR_USAGE, "--private and --socket exclude each other");
        return check_arguments(command, *ret_arguments, err);
}

/* Prints the failure, and gives the exit status for it. */
static int fail(const struct command *command, const struct cli *cli, struct error *err)
{
        if (err->kind == ERROR_USAGE && !err->hint[0])
                error_hint(err, "See '%s %s --help'.", program_name, command->name);
        command_print_error(err);

        if (cli->wrapping)
                return EXIT_PMUCTL_FAILED;
        return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static int run(const struct command *command, struct cli *cli, const void *options,
               char **arguments)
{
        struct error err = { 0 }, output_err = { 0 }, daemon_err = { 0 };
        int status;

        int r = output_open(&cli->output, cli->output_path,
                            cli->wrapping ? STDERR_FILENO : STDOUT_FILENO, &err);
        if (r == 0)
                r = command->run(cli, options, arguments, &err);

        /* The answer goes out before an error about it, and before the wait for a daemon. */
        bool written = output_close(&cli->output, &output_err) == 0;
        status = r < 0 ? fail(command, cli, &err) : EXIT_SUCCESS;
        /* The message names only the first. */
        if (r < 0 && field_length(cli->error_data, holders) > 1)
                holders_print(stderr, field(cli->error_data, holders));
        if (cli->exit_status)
                status = cli->exit_status;
        if (!written && !string_equal(output_err.message, err.message))
                status = fail(command, cli, &output_err);

        if (session_file_close(cli, &daemon_err) < 0)
                status = fail(command, cli, &daemon_err);
        cli_disconnect(cli);
        if (cli->daemon &&
            private_daemon_stop(steal(cli->daemon), cli->disconnected, &daemon_err) < 0)
                status = fail(command, cli, &daemon_err);
        json_unref(cli->error_data);
        signals_free(cli->signals);
        return status;
}

int command_main(const struct command *command, char **argv)
{
        CLEANUP(free) void *options = allocated(calloc(1, MAX(command->options_size, 1)));
        struct error err = { 0 };
        struct cli cli = { 0 };
        char **arguments;

        occupy_closed_streams();
        if (parse(command, &cli, options, argv, &arguments, &err) < 0)
                return fail(command, &cli, &err);
        if (cli.help)
                return print_help(command);
        if (cli.version)
                return command_print_version();
        return run(command, &cli, options, arguments);
}
