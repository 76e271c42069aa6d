#include "daemon/store/profile_cache.h"

#include <event2/event.h>

enum {
        KEEP_S = 10,
        /* What may stay while another profile is built. */
        SPARE_BYTES = 8 << 20,
};

static struct profile *remove_slot(struct profile_cache *cache, size_t index)
{
        struct profile *profile = cache->slots[index].profile;

        memmove(cache->slots + index, cache->slots + index + 1,
                (--cache->n_slots - index) * sizeof(*cache->slots));
        return profile;
}

static void shrink(struct profile_cache *cache, size_t max_slots, size_t max_bytes)
{
        size_t bytes = 0;

        for (size_t i = cache->n_slots, n_kept = 0; i-- > 0;) {
                bytes += profile_memory_bytes(cache->slots[i].profile);
                if (++n_kept > max_slots || bytes > max_bytes)
                        profile_free(remove_slot(cache, i));
        }
        if (cache->n_slots == 0)
                free(steal(cache->slots));
}

static void on_expired(int fd, short what, void *context)
{
        struct profile_cache *cache = context;

        pthread_mutex_lock(&cache->lock);
        shrink(cache, 0, 0);
        pthread_mutex_unlock(&cache->lock);
}

int profile_cache_init(struct profile_cache *cache, struct event_base *loop)
{
        *cache = (struct profile_cache){ .lock = PTHREAD_MUTEX_INITIALIZER };
        cache->timer = evtimer_new(loop, on_expired, cache);
        return cache->timer ? 0 : -ENOMEM;
}

void profile_cache_clear(struct profile_cache *cache)
{
        shrink(cache, 0, 0);
        if (cache->timer)
                event_free(steal(cache->timer));
}

static bool keys_equal(const struct profile_key *a, const struct profile_key *b)
{
        return a->run.session == b->run.session && a->run.run == b->run.run &&
               a->batch == b->batch && a->query.by == b->query.by &&
               a->query.addresses == b->query.addresses &&
               memcmp(&a->query.filter, &b->query.filter, sizeof(a->query.filter)) == 0;
}

struct profile *profile_cache_take(struct profile_cache *cache, const struct profile_key *key)
{
        struct profile *profile = NULL;

        pthread_mutex_lock(&cache->lock);
        for (size_t i = 0; i < cache->n_slots && !profile; i++)
                if (keys_equal(&cache->slots[i].key, key))
                        profile = remove_slot(cache, i);
        if (!profile)
                shrink(cache, PROFILE_CACHE_SLOTS - 1, SPARE_BYTES);
        pthread_mutex_unlock(&cache->lock);
        return profile;
}

void profile_cache_put(struct profile_cache *cache, const struct profile_key *key,
                       struct profile *profile)
{
        pthread_mutex_lock(&cache->lock);
        struct cached_profile *slot = ARRAY_APPEND(cache->slots, cache->n_slots);
        if (slot)
                *slot = (struct cached_profile){ *key, profile };
        else
                profile_free(profile);
        pthread_mutex_unlock(&cache->lock);
}

void profile_cache_expire_later(struct profile_cache *cache)
{
        evtimer_add(cache->timer, &(struct timeval){ .tv_sec = KEEP_S });
}
