/* Gets a signal after each of its first three milliseconds of CPU time. */
#include <err.h>
#include <pmud.h>
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t n_signals;

static void on_overflow(int signal)
{
        (void)signal;
        n_signals++;
}

int main(void)
{
        struct pmud_self_options options = {
                .size = sizeof(options),
                .config = "{\"events\": [{\"event\": \"task-clock\", \"period\": 1000000}]}",
        };
        struct pmud_overflow_options overflow = {
                .size = sizeof(overflow),
                .limit = 3,
                .signal = SIGRTMIN,
        };
        struct pmud_thread *thread;
        struct pmud_error *error;
        struct pmud_self *self;

        signal(SIGRTMIN, on_overflow);
        if (pmud_self_open(&self, &options, &error) < 0 ||
            pmud_thread_open(&thread, self, &error) < 0 ||
            pmud_overflow_notify(thread, 0, &overflow, &error) < 0)
                errx(1, "%s", pmud_error_message(error));

        while (n_signals < 3)
                continue;

        pmud_self_close(self, NULL);
        printf("%d signals\n", n_signals);
        return 0;
}
