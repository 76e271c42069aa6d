/* The small things that every file uses: ownership, arrays and clocks. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, arguments_at)                                                       \
        __attribute__((format(printf, format_at, arguments_at)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
/* Signed, as times of the wall clock are. */
#define US_PER_S INT64_C(1000000)
/* As a deadline. */
#define NEVER UINT64_MAX

/* CLEANUP(f) calls f on a pointer as it leaves scope. Each f needs one DEFINE_CLEANUP. */
#define CLEANUP(function) __attribute__((cleanup(function##_cleanup), unused))
#define DEFINE_CLEANUP(type, function)                                                             \
        static inline void function##_cleanup(__typeof__(type) **pointer)                          \
        {                                                                                          \
                if (*pointer)                                                                      \
                        function(*pointer);                                                        \
        }
/* The same for a function that clears a struct on the stack. */
#define DEFINE_CLEAR(type, function)                                                               \
        static inline void function##_cleanup(__typeof__(type) *value)                             \
        {                                                                                          \
                function(value);                                                                   \
        }

static inline void free_cleanup(void *pointer)
{
        free(*(void **)pointer);
}

/* For CLEANUP(close) int fd = -1. */
static inline void close_cleanup(const int *fd)
{
        if (*fd >= 0)
                close(*fd);
}

/* Moves a value out of a variable, so that its cleanup finds nothing to do. */
#define steal(pointer)                                                                             \
        ({                                                                                         \
                __typeof__(pointer) stolen_ = (pointer);                                           \
                (pointer) = NULL;                                                                  \
                stolen_;                                                                           \
        })
#define steal_fd(fd)                                                                               \
        ({                                                                                         \
                int stolen_ = (fd);                                                                \
                (fd) = -1;                                                                         \
                stolen_;                                                                           \
        })

/* <sys/queue.h> lacks a loop whose body may remove the current item. */
#define TAILQ_FOREACH_SAFE(item, head, link)                                                       \
        for (__typeof__(TAILQ_FIRST(head)) item = TAILQ_FIRST(head), item##_next;                  \
             (item) && (item##_next = TAILQ_NEXT(item, link), true); (item) = item##_next)

/*
 * Adds a zeroed element to a heap array and returns it, or NULL without memory. The capacity is
 * the next power of two, so an array that this grows must never be allocated any other way.
 */
#define ARRAY_APPEND(array, n) ((__typeof__(array))array_append(&(array), &(n), sizeof(*(array))))
void *array_append(void *array, size_t *n, size_t element_size);

/* Replaces *target by a copy of text, which may be NULL. */
int string_set(char **target, const char *text);

static inline bool string_equal(const char *a, const char *b)
{
        return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The index of name in a table of enum names, or -1. */
int name_find(const char *const *names, size_t n_names, const char *name);

/* Reads a whole decimal or 0x number without sign or spaces: -EINVAL or -ERANGE otherwise. */
int number_parse(const char *text, uint64_t *ret);

static inline uint64_t clock_ns(clockid_t clock)
{
        struct timespec now;

        clock_gettime(clock, &now);
        return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
        return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t wall_clock_us(void)
{
        return (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_US);
}

/* What a counter that may wrap has gained. 0 if it has gone back. */
static inline uint64_t counter_rise(uint64_t from, uint64_t to)
{
        return (int64_t)(to - from) > 0 ? to - from : 0;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
        return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* value * numerator / denominator, without overflow on the way. The denominator is not 0. */
static inline uint64_t scale_saturating(uint64_t value, uint64_t numerator, uint64_t denominator)
{
        unsigned __int128 scaled = (unsigned __int128)value * numerator / denominator;

        return scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled;
}

#define HASH_SEED UINT64_C(0xcbf29ce484222325)

/* FNV-1a. Its values are stored, so it must not change. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
