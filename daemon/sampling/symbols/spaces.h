/*
 * Which thread belongs to which process, and what code that has where, as the records of all rings
 * tell it when they are applied in time order. What finds no room stays unknown.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/sampling/symbols/objects.h"

enum {
        SPACES_MAX_THREADS = 1 << 16,
        SPACES_MAX_MAPPINGS = 1 << 18,
        SPACES_THREAD_BUCKETS = 4093,
};

struct mapping {
        uint64_t start;
        uint64_t end;
        /* An address less this is an offset in the object. */
        uint64_t bias;
        /* It lasts until the spaces next change. To keep it, take a reference. */
        const struct object *object;
        /* Unless it is 0, it was read from /proc then, and says nothing of earlier samples. */
        uint64_t since_ns;
};

/* A process from one exec to the next. */
struct space {
        pid_t pid;
        /* The process that forked it, or 0. */
        pid_t parent;
        char name[16];
        size_t n_threads;
        int64_t born_us;
        /* 0 unless it was seen to begin with an exec. */
        uint64_t exec_ns;
        /* No mapping's since_ns is later. */
        uint64_t known_since_ns;
        /* Unless it is 0, records were lost then, and it must be read from /proc to be believed. */
        uint64_t doubted_ns;
        /* No other space has it, nor this one with other mappings. */
        uint64_t version;
        /* The id of the first file that it mapped, which unlike a library is never unloaded. */
        uint64_t program;
        const struct object *jit;
        /* By address, without overlap. */
        struct mapping *mappings;
        size_t n_mappings;
};

struct thread {
        pid_t tid;
        char name[16];
        struct space *space;
        /* 0 while it lives. */
        uint64_t exit_ns;
        TAILQ_ENTRY(thread) link;
        struct thread *next_in_bucket;
};

struct spaces {
        struct objects objects;
        /* What they took when those that nobody has mapped were last let go. */
        size_t n_mapped_bytes;
        /* By tid. */
        struct thread *threads[SPACES_THREAD_BUCKETS];
        size_t n_threads;
        size_t n_mappings;
        /* They stay for a while, since a thread is still sampled on its way out. */
        TAILQ_HEAD(, thread) exited;
        /* The wall clock less the records' clock. */
        int64_t wall_offset_us;
        /* Changes with every change, so that what has been looked up can be kept until then. */
        uint64_t version;
};

void spaces_init(struct spaces *spaces);
void spaces_clear(struct spaces *spaces);
/* For when records were lost, which may have been any process's. */
void spaces_doubt(struct spaces *spaces, uint64_t now_ns);

/* Takes any record. Gives the mapping that it added, if any, valid until the next change. */
const struct mapping *spaces_apply(struct spaces *spaces, const struct ring_record *record);

/* A process that was not seen to begin, with its main thread and no mappings. May be NULL. */
struct space *spaces_add_process(struct spaces *spaces, pid_t pid, const char *name);
/* Replaces any other with that tid. May be NULL. */
struct thread *spaces_add_thread(struct spaces *spaces, struct space *space, pid_t tid,
                                 const char *name);
/* Adds the code in the text of /proc/PID/maps, which it cuts into lines. */
void spaces_add_maps(struct spaces *spaces, struct space *space, char *text);
/* They have been read now. Those that the process had before as well have been there all along. */
void space_date_mappings(struct space *space, const struct space *before, uint64_t now_ns);

/* Whether it is known, and has not been seen to exit. */
bool spaces_thread_lives(const struct spaces *spaces, pid_t pid, pid_t tid);
/* NULL if it is not known. */
struct thread *spaces_find_thread(struct spaces *spaces, pid_t pid, pid_t tid);
const struct mapping *space_find_mapping(const struct space *space, uint64_t address);
