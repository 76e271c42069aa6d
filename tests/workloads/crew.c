/*
 * crew: long-lived threads named worker-1, worker-2 and so on, steered by bytes on stdin.
 *
 *   +   start one more, and print its tid
 *   -   end the newest
 *   .   have worker K make K thousand page faults
 *   x   have a new thread exec the command that follows 'crew'
 *   m   end the main thread, and leave the others running
 */
#include <semaphore.h>

#include "tests/workloads/touch_pages.h"

enum {
        MAX_WORKERS = 2000,
        STACK_BYTES = 256 * 1024
};

struct worker {
        pthread_t thread;
        pid_t tid;
        uint64_t number;
        bool quits;
        sem_t go;
        sem_t done;
};

static void *work(void *context)
{
        struct worker *worker = context;
        char name[16];

        snprintf(name, sizeof(name), "worker-%u", (unsigned)worker->number);
        pthread_setname_np(pthread_self(), name);
        worker->tid = gettid();
        while (sem_post(&worker->done) == 0 && sem_wait(&worker->go) == 0 && !worker->quits)
                touch_pages(worker->number * 1000);
        return NULL;
}

static void worker_start(struct worker *worker, uint64_t number)
{
        pthread_attr_t attributes;

        *worker = (struct worker){ .number = number };
        sem_init(&worker->go, 0, 0);
        sem_init(&worker->done, 0, 0);
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
                errx(1, "cannot start a thread");
        sem_wait(&worker->done);
}

static void *become(void *command)
{
        execv(*(char **)command, command);
        err(1, "cannot run the command");
}

int main(int argc, char **argv)
{
        static struct worker workers[MAX_WORKERS];
        size_t n = 0;

        setlinebuf(stdout);
        for (int order; (order = getchar()) != EOF;) {
                if (order == '+' && n < MAX_WORKERS) {
                        worker_start(&workers[n], n + 1);
                        n++;
                } else if (order == '-' && n > 0) {
                        workers[--n].quits = true;
                        sem_post(&workers[n].go);
                        pthread_join(workers[n].thread, NULL);
                } else if (order == 'x' && argc > 1) {
                        pthread_create(&workers[n].thread, NULL, become, argv + 1);
                        pthread_join(workers[n].thread, NULL);
                }
                for (size_t i = 0; order == '.' && i < n; i++) {
                        sem_post(&workers[i].go);
                        sem_wait(&workers[i].done);
                }
                printf("%d\n", n > 0 ? workers[n - 1].tid : 0);
                if (order == 'm')
                        pthread_exit(NULL);
        }
        return 0;
}
