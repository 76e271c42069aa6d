/*
 * A process's session. Its opener and each of its threads hold a reference, so that none of them
 * has to wait for the others. In a forked child the locks may be held for good: take none there.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "client/lib/self/reply.h"
#include "proto/buffer.h"

struct region_list;

struct pmud_self {
        atomic_size_t n_references;
        /* On a page that fork() wipes. */
        bool *unforked;
        char *socket;
        int timeout_ms;
        uint64_t session;
        /* What the events' texts point into. */
        json_object *staged;
        struct pmud_event *events;
        size_t n_events;

        /* Each thread's struct pmud_thread. */
        pthread_key_t key;
        bool has_key;

        pthread_mutex_t connection_lock;
        struct pmud_connection *connection;

        /* Taken to add a list or a region. Neither is ever removed, so readers need no lock. */
        pthread_mutex_t regions_lock;
        struct region_list *_Atomic region_lists;
        size_t n_regions;
};

/* Drops a reference. */
void self_free(struct pmud_self *self);
DEFINE_CLEANUP(struct pmud_self, self_free)

/* Fails for NULL, and in a forked child. */
int self_check(const struct pmud_self *self, struct pmud_error **error);

/* The use of the connection, by a thread that cannot be cancelled meanwhile. Starts zeroed. */
struct exchange {
        struct pmud_self *self;
        int cancel_state;
};

int exchange_begin(struct exchange *exchange, struct pmud_self *self, struct pmud_error **error);
void exchange_end_cleanup(struct exchange *exchange);
/* For calls that are safe to repeat: it connects again if the daemon has been restarted. */
int exchange_call(struct exchange *exchange, const char *method, const char *params,
                  struct pmud_message **ret, struct pmud_error **error);
