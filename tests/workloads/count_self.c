/*
 * count-self TRIAL CONFIG N: measures loops of known length with libpmud, and prints JSON. These
 * are the trials in which nothing may come between a loop and its reads.
 */
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pmud.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "proto/limits.h"
#include "proto/util.h"
#include "tests/workloads/run_turns.h"

enum {
        LOOP_INSTRUCTIONS = 2000
};

static volatile sig_atomic_t n_signals;

static struct pmud_region *region_named(struct pmud_thread *thread, const char *name)
{
        struct pmud_region *region;

        if (pmud_region_get(&region, thread, name, NULL) < 0)
                errx(1, "no region");
        return region;
}

/* N calls each of an empty region, and of one around the loop. */
static void try_regions(struct pmud_thread *thread, size_t n_events, uint64_t n)
{
        struct pmud_region *empty = region_named(thread, "empty");
        struct pmud_region *loop = region_named(thread, "loop");

        for (uint64_t i = 0; i < n; i++) {
                pmud_region_begin(empty);
                pmud_region_end(empty, 1);
                pmud_region_begin(loop);
                run_turns(LOOP_INSTRUCTIONS / 2);
                pmud_region_end(loop, 1);
        }
}

/* N rounds of three regions, each around a million instructions in ten units and an inner one. */
static void try_rounds(struct pmud_thread *thread, size_t n_events, uint64_t n)
{
        struct pmud_region *outer[] = { region_named(thread, "a"), region_named(thread, "b"),
                                        region_named(thread, "c") };
        struct pmud_region *inner = region_named(thread, "inner");
        struct pmud_count counts[LIMIT_EVENTS];

        for (uint64_t i = 0; i < n * ARRAY_SIZE(outer); i++) {
                pmud_region_begin(outer[i % ARRAY_SIZE(outer)]);
                pmud_region_begin(inner);
                run_turns(250000);
                pmud_region_end(inner, 5);
                run_turns(250000);
                pmud_region_end(outer[i % ARRAY_SIZE(outer)], 10);
        }

        pmud_read(thread, counts, n_events, NULL);
        printf(",\"counts\":[");
        for (size_t i = 0; i < n_events; i++)
                printf("%s{\"estimate\":%" PRIu64 ",\"quality\":%u}", i ? "," : "",
                       pmud_count_estimate(&counts[i]), counts[i].quality);
        printf("]");
}

static void allow_only_write_and_exit(void)
{
        struct sock_filter filter[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog program = { ARRAY_SIZE(filter), filter };

        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
                err(1, "seccomp");
}

/* What the first event counts from one read to the next, at least, where a system call kills. */
static void try_cost(struct pmud_thread *thread, size_t n_events, uint64_t n)
{
        uint64_t least = UINT64_MAX;
        struct pmud_count count;
        char line[128];

        fflush(stdout);
        allow_only_write_and_exit();
        pmud_read(thread, &count, 1, NULL);

        int quality = 0;
        for (uint64_t i = 0; i < n; i++) {
                uint64_t first, second;

                quality |= pmud_read_raw(thread, 0, &first);
                quality |= pmud_read_raw(thread, 0, &second);
                least = MIN(least, second - first);
        }

        int size = snprintf(line, sizeof(line),
                            ",\"least\":%" PRIu64 ",\"quality\":%d,\"method\":%u}\n", least,
                            quality, count.method);
        _exit(write(STDOUT_FILENO, line, (size_t)size) != size);
}

/* Reads after each of N loops, by turns the whole set and each event alone. */
static void try_steps(struct pmud_thread *thread, size_t n_events, uint64_t n)
{
        uint64_t last[LIMIT_EVENTS] = { 0 }, n_direct = 0;
        int64_t least = INT64_MAX, most = INT64_MIN;
        struct pmud_count counts[LIMIT_EVENTS];

        pmud_thread_clear(thread);
        for (uint64_t i = 0; i < n; i++) {
                run_turns(LOOP_INSTRUCTIONS / 2);
                if (i % 2 == 0)
                        pmud_read(thread, counts, n_events, NULL);
                for (size_t k = 0; k < n_events; k++) {
                        if (i % 2 == 1)
                                pmud_read_raw(thread, k, &counts[k].raw);
                        else
                                n_direct += counts[k].method == PMUD_METHOD_DIRECT;
                        least = MIN(least, (int64_t)(counts[k].raw - last[k]));
                        most = MAX(most, (int64_t)(counts[k].raw - last[k]));
                        last[k] = counts[k].raw;
                }
        }

        pmud_read(thread, counts, n_events, NULL);
        printf(",\"least\":%" PRIi64 ",\"most\":%" PRIi64 ",\"direct\":%" PRIu64 ",\"raw\":%" PRIu64
               ",\"estimate\":%" PRIu64 ",\"quality\":%u",
               least, most, n_direct, counts[0].raw, pmud_count_estimate(counts),
               counts[0].quality);
}

static void on_signal(int signal)
{
        n_signals++;
}

/* Arms the first event for three overflows and runs N instructions, then resumes and does so again.
 */
static void try_signals(struct pmud_thread *thread, size_t n_events, uint64_t n)
{
        struct pmud_overflow_options options = { .size = sizeof(options),
                                                 .limit = 3,
                                                 .signal = SIGRTMIN };

        signal(SIGRTMIN, on_signal);
        if (pmud_overflow_notify(thread, 0, &options, NULL) < 0)
                errx(1, "no notification");
        run_turns(n / 2);
        printf(",\"armed\":%d", n_signals);

        n_signals = 0;
        pmud_overflow_resume(thread, 0);
        run_turns(n / 2);
        printf(",\"resumed\":%d", n_signals);
}

int main(int argc, char **argv)
{
        static const struct {
                const char *name;
                void (*run)(struct pmud_thread *thread, size_t n_events, uint64_t n);
        } trials[] = {
                { "regions", try_regions }, { "rounds", try_rounds },   { "cost", try_cost },
                { "steps", try_steps },     { "signals", try_signals },
        };
        struct pmud_self_options options = { .size = sizeof(options), .timeout_ms = 30000 };
        struct pmud_error *error;
        struct pmud_thread *thread;
        struct pmud_self *self;

        if (argc != 4)
                errx(2, "usage: count-self TRIAL CONFIG N");
        options.config = argv[2];
        if (pmud_self_open(&self, &options, &error) < 0 ||
            pmud_thread_open(&thread, self, &error) < 0)
                errx(1, "%s", pmud_error_message(error));

        printf("{\"session\":%" PRIu64, pmud_self_session(self));
        for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
                if (string_equal(trials[i].name, argv[1]))
                        trials[i].run(thread, pmud_self_n_events(self), strtoull(argv[3], NULL, 0));
        puts("}");

        if (pmud_self_close(self, &error) < 0)
                errx(1, "%s", pmud_error_message(error));
        return 0;
}
