/*
 * chains MS [WAY...]: spends MS milliseconds of CPU time in spin() at the end of each of several
 * call chains, which are those that unwinders get wrong. It is built without frame pointers.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls)) void
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls"))) void
#endif
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* "S3CRET!S" is made from this, so that the program's file lacks it. */
static volatile uint64_t half_of_secret = UINT64_C(0x5321544552433353) / 2;
static volatile sig_atomic_t has_signal;
static long busy_ms;

static long used_ms(void)
{
        struct timespec now;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static FRAME spin(void)
{
        for (int i = 0; i < 200000; i++)
                KEEP(i);
}

static FRAME work(void)
{
        for (long end = used_ms() + busy_ms; used_ms() < end;)
                spin();
}

static FRAME plain(void)
{
        work();
}

static FRAME by_alloca(void)
{
        KEEP(alloca(100 + (size_t)busy_ms % 1000));
        work();
}

/* With both, gcc has the table find the frame through memory. */
static FRAME realigned(void)
{
        _Alignas(256) char aligned[256];

        KEEP(aligned);
        KEEP(alloca(100 + (size_t)busy_ms % 1000));
        work();
}

static FRAME handler(int number)
{
        work();
        has_signal = 1;
}

static FRAME interrupted(void)
{
        while (!has_signal)
                KEEP(0);
}

static FRAME by_signal(void)
{
        timer_t timer;

        signal(SIGALRM, handler);
        timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer);
        timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL);
        interrupted();
}

static FRAME in_vdso(void)
{
        struct timespec now;

        for (long end = used_ms() + busy_ms; used_ms() < end;)
                for (int i = 0; i < 2000; i++)
                        clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Made code that keeps a frame pointer, and calls its argument. */
static FRAME by_jit(void)
{
#ifdef __aarch64__
        static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
                                         0xd65f03c0 };

        /* There a frame pointer tells nothing of the stack pointer, so the caller needs one too. */
        KEEP(__builtin_frame_address(0));
#else
        static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
        char *made = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memcpy(made, code, sizeof(code));
        __builtin___clear_cache(made, made + sizeof(code));
        ((void (*)(void (*)(void)))made)(work);
}

static FRAME recurse(int depth)
{
        depth > 1 ? recurse(depth - 1) : work();
}

static FRAME deep(void)
{
        recurse(300);
}

static FRAME too_deep(void)
{
        recurse(1500);
}

/* Its frame is larger than any copy. */
static FRAME large(void)
{
        char room[70000];

        KEEP(room);
        work();
}

/* Every word of its frame holds the secret, and the frame pointer leads there if it can. */
static FRAME secret(void)
{
        uint64_t words[64];

        for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
                words[i] = half_of_secret * 2 + 1;
        KEEP(words);
#ifdef __x86_64__
        for (long end = used_ms() + busy_ms; used_ms() < end;)
                __asm__ volatile("mov %0, %%rbp; mov $200000, %%ecx; 1: dec %%ecx; jnz 1b"
                                 :
                                 : "r"(words)
                                 : "rbp", "rcx", "memory");
#endif
        work();
}

static void *thread_main(void *unused)
{
        work();
        KEEP(unused);
        return NULL;
}

static FRAME in_thread(void)
{
        pthread_t thread;

        pthread_create(&thread, NULL, thread_main, NULL);
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                  \
        {                                                                                          \
#name, name                                                                        \
        }
        static const struct {
                const char *name;
                void (*run)(void);
        } ways[] = { WAY(plain),   WAY(by_alloca), WAY(realigned), WAY(by_signal),
                     WAY(in_vdso), WAY(by_jit),    WAY(deep),      WAY(too_deep),
                     WAY(large),   WAY(secret),    WAY(in_thread) };

        busy_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
        for (int i = 2; i < argc; i++)
                for (size_t k = 0; k < sizeof(ways) / sizeof(*ways); k++)
                        if (strcmp(argv[i], ways[k].name) == 0)
                                ways[k].run();
        return 0;
}
