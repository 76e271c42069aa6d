/* Keeps profiles between their pages, for a few seconds and in bounded memory. */
#pragma once

#include <pthread.h>

#include "daemon/samples/profile.h"
#include "daemon/store/query.h"

enum {
        PROFILE_CACHE_SLOTS = 8
};

struct profile_key {
        struct run_key run;
        /* The last one that it covers. */
        uint64_t batch;
        struct profile_query query;
};

struct profile_cache {
        pthread_mutex_t lock;
        /* Oldest first. */
        struct cached_profile {
                struct profile_key key;
                struct profile *profile;
        } * slots;
        size_t n_slots;
        struct event *timer;
};

int profile_cache_init(struct profile_cache *cache, struct event_base *loop);
/* Takes one that is zeroed, too. */
void profile_cache_clear(struct profile_cache *cache);

/* Any thread may call these two. Without the profile, take makes room to build it. */
struct profile *profile_cache_take(struct profile_cache *cache, const struct profile_key *key);
void profile_cache_put(struct profile_cache *cache, const struct profile_key *key,
                       struct profile *profile);

/* On the loop, after a put: empties the cache unless it is used again soon. */
void profile_cache_expire_later(struct profile_cache *cache);

struct profile_cache *store_profile_cache(struct store *store);
