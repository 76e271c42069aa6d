/*
 * The command line that workloads share: NAME AMOUNT [OPTION...].
 *
 *   --wait        print "ready", then work once for each byte of stdin, printing "done" each time
 *   --on-signal   the same, for each SIGUSR1, until killed
 *   --threads N   N threads each do the whole amount, while the main one idles
 *   --children N  N child processes each do the whole amount
 *   --churn N     do that N times over, with new threads or children and an Nth of the amount
 */
#pragma once

#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "proto/util.h"

struct workload {
        void (*work)(uint64_t amount);
        uint64_t amount;
        uint64_t n_threads;
        uint64_t n_children;
        uint64_t n_rounds;
        bool on_input;
        bool on_signal;
};

static inline uint64_t workload_number(const char *text)
{
        char *end;
        uint64_t value = strtoull(text, &end, 10);

        if (end == text || *end)
                errx(2, "'%s' is not a number", text);
        return value;
}

static inline void workload_parse(struct workload *workload, int argc, char **argv)
{
        static const struct option options[] = {
                { "wait", no_argument, NULL, 'w' },
                { "on-signal", no_argument, NULL, 's' },
                { "threads", required_argument, NULL, 't' },
                { "children", required_argument, NULL, 'c' },
                { "churn", required_argument, NULL, 'r' },
                {},
        };

        for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
                if (option == 'w')
                        workload->on_input = true;
                else if (option == 's')
                        workload->on_signal = true;
                else if (option == 't')
                        workload->n_threads = workload_number(optarg);
                else if (option == 'c')
                        workload->n_children = workload_number(optarg);
                else if (option == 'r')
                        workload->n_rounds = workload_number(optarg);
                else
                        exit(2);
        }
        if (optind != argc - 1 || workload->n_rounds == 0)
                errx(2, "give one amount, and at least one round");
        workload->amount = workload_number(argv[optind]);
}

static inline void *workload_round(void *context)
{
        const struct workload *workload = context;

        workload->work(workload->amount / workload->n_rounds);
        return NULL;
}

static inline void workload_round_in_threads(struct workload *workload)
{
        CLEANUP(free) pthread_t *threads = calloc(workload->n_threads, sizeof(*threads));

        for (size_t i = 0; i < workload->n_threads; i++)
                if (!threads || pthread_create(&threads[i], NULL, workload_round, workload) != 0)
                        errx(1, "cannot start a thread");
        for (size_t i = 0; i < workload->n_threads; i++)
                pthread_join(threads[i], NULL);
}

static inline void workload_round_in_children(struct workload *workload)
{
        for (size_t i = 0; i < workload->n_children; i++) {
                pid_t pid = fork();
                if (pid < 0)
                        err(1, "fork");
                if (pid == 0) {
                        workload_round(workload);
                        _exit(0);
                }
        }
        for (int status; wait(&status) > 0;)
                if (status != 0)
                        errx(1, "a child failed");
}

static inline void workload_run(struct workload *workload)
{
        for (uint64_t i = 0; i < workload->n_rounds; i++) {
                if (workload->n_threads > 0)
                        workload_round_in_threads(workload);
                else if (workload->n_children > 0)
                        workload_round_in_children(workload);
                else
                        workload_round(workload);
        }
}

static inline int workload_main(int argc, char **argv, void (*work)(uint64_t amount))
{
        struct workload workload = { .work = work, .n_rounds = 1 };
        sigset_t signals;

        workload_parse(&workload, argc, argv);
        if (!workload.on_input && !workload.on_signal) {
                workload_run(&workload);
                return 0;
        }

        sigemptyset(&signals);
        sigaddset(&signals, SIGUSR1);
        sigprocmask(SIG_BLOCK, &signals, NULL);
        setlinebuf(stdout);
        puts("ready");
        while (workload.on_signal ? sigwaitinfo(&signals, NULL) > 0 : getchar() != EOF) {
                workload_run(&workload);
                puts("done");
        }
        return 0;
}
