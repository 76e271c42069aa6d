#include "client/pmuctl/profile/activity.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/text/terminal.h"

#define TICK_NS (100 * NS_PER_MS)

struct activity {
        const char *name;
        pthread_t thread;
        sem_t ended;
        atomic_uint percent;
};

static bool ends_within_tick(struct activity *activity)
{
        uint64_t due_ns = monotonic_ns() + TICK_NS;
        struct timespec due = { (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) };

        return sem_clockwait(&activity->ended, CLOCK_MONOTONIC, &due) == 0;
}

static void *show(void *context)
{
        CLEANUP(progress_clear) struct progress progress = { 0 };
        struct activity *activity = context;
        uint64_t began_ns = monotonic_ns();

        do {
                double elapsed_s = (double)(monotonic_ns() - began_ns) / NS_PER_S;
                unsigned percent = activity->percent;

                if (percent > 0)
                        progress_show(&progress, "%s: %.1f s, %u%%", activity->name, elapsed_s,
                                      percent);
                else
                        progress_show(&progress, "%s: %.1f s", activity->name, elapsed_s);
        } while (!ends_within_tick(activity));
        return NULL;
}

struct activity *activity_begin(const char *name)
{
        sigset_t all, original;

        if (!isatty(STDERR_FILENO))
                return NULL;

        CLEANUP(free) struct activity *activity = allocated(calloc(1, sizeof(*activity)));
        activity->name = name;
        sem_init(&activity->ended, 0, 0);

        /* Signals are the main thread's to take. */
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &original);
        int r = pthread_create(&activity->thread, NULL, show, activity);
        pthread_sigmask(SIG_SETMASK, &original, NULL);
        return r == 0 ? steal(activity) : NULL;
}

void activity_set(struct activity *activity, uint64_t done, uint64_t total)
{
        if (activity && total > 0)
                activity->percent = (unsigned)scale_saturating(MIN(done, total), 100, total);
}

void activity_end(struct activity *activity)
{
        if (!activity)
                return;
        sem_post(&activity->ended);
        pthread_join(activity->thread, NULL);
        sem_destroy(&activity->ended);
        free(activity);
}
