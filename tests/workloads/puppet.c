/*
 * puppet: calls libpmud's in-process functions as told, a command a line, and answers each with a
 * line of JSON that has the return code in "r". Its first line names the address that `hit` writes
 * to, on which a breakpoint counts exactly. Fields are separated by tabs.
 */
#include <inttypes.h>
#include <pmud.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>

#include "proto/json_writer.h"
#include "proto/limits.h"
#include "tests/workloads/touch_pages.h"

enum {
        MAX_WORDS = 16,
        MAX_HANDS = 8,
};

/* A thread that runs one command at a time, until it is given none. */
struct hand {
        pthread_t id;
        bool running;
        sem_t go;
        sem_t done;
        char **words;
        int r;
};

static struct pmud_self *self;
static struct pmud_error *error;
static struct json_writer json;
static struct hand hands[MAX_HANDS];
/* The one that was opened last, by any thread. */
static struct pmud_thread *latest;
static _Thread_local struct pmud_thread *thread;
static _Thread_local volatile sig_atomic_t n_signals;
static volatile uint64_t watched;

static int run(char **words);

static uint64_t number(const char *word)
{
        return word ? strtoull(word, NULL, 0) : 0;
}

static const char *text(const char *word)
{
        return word && word[0] ? word : NULL;
}

static int do_open(char **words)
{
        struct pmud_self_options options = { .size = sizeof(options),
                                             .events = text(words[0]),
                                             .config = text(words[1]),
                                             .name = text(words[2]),
                                             .timeout_ms = (int)number(words[3]),
                                             .wait_ms = (int)number(words[4]) };
        const struct pmud_event *event;

        int r = pmud_self_open(&self, &options, &error);
        json_put_u64(&json, "session", pmud_self_session(self));
        json_begin_array(&json, "events");
        for (size_t i = 0; (event = pmud_self_event(self, i)); i++) {
                json_begin_object(&json, NULL);
                json_put_string(&json, "name", event->name);
                json_put_string(&json, "reason", event->reason);
                json_end_object(&json);
        }
        json_end_array(&json);
        return r;
}

static int do_close(char **words)
{
        thread = NULL;
        return pmud_self_close(steal(self), &error);
}

static int do_flush(char **words)
{
        return pmud_self_flush(self, &error);
}

static int do_thread(char **words)
{
        int r = pmud_thread_open(&thread, self, &error);

        latest = thread;
        json_put_i64(&json, "tid", gettid());
        return r;
}

static int do_borrow(char **words)
{
        thread = latest;
        json_put_i64(&json, "tid", gettid());
        return 0;
}

static int do_leave(char **words)
{
        return pmud_thread_close(steal(thread), &error);
}

static int do_start(char **words)
{
        return pmud_thread_start(thread);
}

static int do_stop(char **words)
{
        return pmud_thread_stop(thread);
}

static int do_clear(char **words)
{
        return pmud_thread_clear(thread);
}

/* read N_COUNTS */
static int do_read(char **words)
{
        struct pmud_count counts[LIMIT_EVENTS];
        size_t n_counts = number(words[0]);
        uint64_t time_ns = 0;

        int r = pmud_read(thread, counts, n_counts, &time_ns);
        json_put_u64(&json, "time_ns", time_ns);
        json_begin_array(&json, "counts");
        for (size_t i = 0; r == 0 && i < n_counts; i++) {
                uint64_t alone = 0;

                json_begin_object(&json, NULL);
                json_put_u64(&json, "raw", counts[i].raw);
                json_put_u64(&json, "quality", counts[i].quality);
                json_put_u64(&json, "method", counts[i].method);
                json_put_i64(&json, "quality_alone", pmud_read_raw(thread, i, &alone));
                json_put_u64(&json, "raw_alone", alone);
                json_end_object(&json);
        }
        json_end_array(&json);
        return r;
}

static int do_hit(char **words)
{
        for (uint64_t n = number(words[0]); n > 0; n--)
                watched = n;
        return 0;
}

static int do_touch(char **words)
{
        touch_pages(number(words[0]));
        return 0;
}

static int do_begin(char **words)
{
        struct pmud_region *region;

        int r = pmud_region_get(&region, thread, words[0], &error);
        pmud_region_begin(region);
        return r;
}

/* end NAME UNITS */
static int do_end(char **words)
{
        struct pmud_region *region;

        int r = pmud_region_get(&region, thread, words[0], &error);
        pmud_region_end(region, number(words[1]));
        return r;
}

/* many N: enters that many regions with long names, once each. */
static int do_many(char **words)
{
        char name[LIMIT_NAME_BYTES + 1];
        struct pmud_region *region;
        int r = 0;

        for (uint64_t i = 0; r == 0 && i < number(words[0]); i++) {
                snprintf(name, sizeof(name), "%-255" PRIu64, i);
                r = pmud_region_get(&region, thread, name, &error);
                pmud_region_begin(region);
                pmud_region_end(region, i);
        }
        return r;
}

static void *spin(void *stop)
{
        struct pmud_region *region;

        pmud_thread_open(&thread, self, NULL);
        pmud_region_get(&region, thread, "spin", NULL);
        while (!*(atomic_bool *)stop) {
                pmud_region_begin(region);
                watched = 1;
                pmud_region_end(region, 3);
        }
        return NULL;
}

/* race N: flushes that often, while two threads run a region with one hit. */
static int do_race(char **words)
{
        atomic_bool stop = false;
        pthread_t spinners[2];
        int r = 0;

        for (size_t i = 0; i < ARRAY_SIZE(spinners); i++)
                pthread_create(&spinners[i], NULL, spin, &stop);
        for (uint64_t n = number(words[0]); r == 0 && n > 0; n--) {
                usleep(2000);
                r = pmud_self_flush(self, &error);
        }
        stop = true;
        for (size_t i = 0; i < ARRAY_SIZE(spinners); i++)
                pthread_join(spinners[i], NULL);
        return r;
}

static void on_signal(int signal)
{
        n_signals++;
}

static int do_signals(char **words)
{
        json_put_i64(&json, "n", n_signals);
        return 0;
}

/* notify EVENT PERIOD EVERY LIMIT SIGNAL TID */
static int do_notify(char **words)
{
        struct pmud_overflow_options options = { .size = sizeof(options),
                                                 .period = number(words[1]),
                                                 .every = (uint32_t)number(words[2]),
                                                 .limit = (uint32_t)number(words[3]),
                                                 .signal = (int)number(words[4]),
                                                 .tid = (int)number(words[5]) };

        return pmud_overflow_notify(thread, number(words[0]), &options, &error);
}

static int do_period(char **words)
{
        return pmud_overflow_set_period(thread, 0, number(words[0]));
}

static int do_arm(char **words)
{
        return pmud_overflow_arm(thread, 0, (uint32_t)number(words[0]));
}

static int do_resume(char **words)
{
        return pmud_overflow_resume(thread, 0);
}

static int do_poll(char **words)
{
        struct pollfd watch = { .fd = pmud_overflow_fd(thread, 0), .events = POLLIN };

        poll(&watch, 1, 0);
        json_put_i64(&json, "revents", watch.revents);
        return MIN(watch.fd, 0);
}

static void *hand_work(void *context)
{
        struct hand *hand = context;

        pthread_setname_np(pthread_self(), "hand");
        for (;;) {
                while (sem_wait(&hand->go) < 0)
                        continue;
                if (!hand->words[0])
                        return NULL;
                hand->r = run(hand->words);
                sem_post(&hand->done);
        }
}

/* on HAND COMMAND...: runs it on that thread. Without a command, the thread exits. */
static int do_on(char **words)
{
        struct hand *hand = &hands[number(words[0]) % MAX_HANDS];

        hand->words = words + 1;
        if (!hand->running) {
                sem_init(&hand->go, 0, 0);
                sem_init(&hand->done, 0, 0);
                pthread_create(&hand->id, NULL, hand_work, hand);
        }
        hand->running = hand->words[0];
        sem_post(&hand->go);
        if (!hand->running)
                return -pthread_join(hand->id, NULL);

        while (sem_wait(&hand->done) < 0)
                continue;
        return hand->r;
}

/* The child answers, and takes the commands until `exit`, which the parent answers. */
static int do_fork(char **words)
{
        int status;

        pid_t child = fork();
        if (child <= 0)
                return child;

        waitpid(child, &status, 0);
        return -status;
}

static int do_exit(char **words)
{
        _exit(0);
}

static int do_exec(char **words)
{
        execv(words[0], words);
        return -errno;
}

static int run(char **words)
{
#define COMMAND(name)                                                                              \
        {                                                                                          \
#name, do_##name                                                                   \
        }
        static const struct {
                const char *name;
                int (*run)(char **words);
        } commands[] = {
                COMMAND(open),  COMMAND(close),  COMMAND(flush),   COMMAND(thread), COMMAND(borrow),
                COMMAND(leave), COMMAND(start),  COMMAND(stop),    COMMAND(clear),  COMMAND(read),
                COMMAND(hit),   COMMAND(touch),  COMMAND(begin),   COMMAND(end),    COMMAND(many),
                COMMAND(race),  COMMAND(notify), COMMAND(period),  COMMAND(arm),    COMMAND(resume),
                COMMAND(poll),  COMMAND(on),     COMMAND(signals), COMMAND(fork),   COMMAND(exit),
                COMMAND(exec),
        };

        for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
                if (string_equal(commands[i].name, words[0]))
                        return commands[i].run(words + 1);
        errx(2, "no command '%s'", words[0]);
}

static void answer(char *line)
{
        CLEANUP(buffer_clear) struct buffer out = { 0 };
        char *words[MAX_WORDS + 1] = { 0 };

        for (size_t i = 0; i < MAX_WORDS; i++)
                words[i] = strsep(&line, "\t");

        json = (struct json_writer){ .out = &out };
        json_begin_object(&json, NULL);
        json_put_i64(&json, "r", run(words));
        if (error) {
                json_put_string(&json, "kind", pmud_error_kind(error));
                json_put_string(&json, "message", pmud_error_message(error));
                pmud_error_free(steal(error));
        }
        json_end_object(&json);
        puts(out.data);
}

int main(void)
{
        char line[4096];

        signal(SIGRTMIN, on_signal);
        setlinebuf(stdout);
        printf("{\"watched\":\"%p\",\"signal\":%d}\n", (void *)&watched, SIGRTMIN);
        while (fgets(line, sizeof(line), stdin)) {
                line[strcspn(line, "\n")] = '\0';
                answer(line);
        }
        return 0;
}
