/* Real processes for the tests to look at, and a way to run a test that gives up its rights. */
#pragma once

#include "daemon/priv/process.h"
#include "tests/unit/unit.h"

enum {
        ALICE = 61001,
        BOB = 61002,
        STAFF = 61003,
};

/* A child that has connected to the test, and lives until that hangs up. */
struct actor {
        pid_t pid;
        int fd;
        struct peer peer;
};

/* prepare runs before it connects, and may leave the rest to a child. Either may be NULL. */
struct actor actor_start(void (*prepare)(void), void (*step)(void));
/* Returns once the step is done, or has ended in an exec or an exit. */
void actor_step(const struct actor *actor);
/* Leaves a zombie. */
void actor_end(struct actor *actor);

/* Takes the uid, the gid of that number and the group STAFF, as a login would. */
void become(uid_t uid);
void become_alice(void);
void become_bob(void);
/* As become(), but with these capabilities. */
void become_capable(uid_t uid, uint64_t capabilities);
/* Returns as pid 1 of a new pid namespace. */
void enter_pid_namespace(void);
void thread_start_idle(void);

struct priv *priv_start(void);

/* priv_new() cannot be undone, so each test has a process of its own. */
void isolated_run(void (*test)(void), bool needs_root);

#define DEFINE_TEST(name, needs_root)                                                              \
        static void name##_body(void);                                                             \
        static void name(void **state)                                                             \
        {                                                                                          \
                isolated_run(name##_body, needs_root);                                             \
        }                                                                                          \
        static void name##_body(void)
#define TEST(name) DEFINE_TEST(name, false)
#define ROOT_TEST(name) DEFINE_TEST(name, true)
