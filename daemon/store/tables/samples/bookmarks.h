/* Keeps what the next page of samples needs, for a few seconds and in bounded memory. */
#pragma once

#include <pthread.h>

#include "daemon/sampling/profile/profile.h"
#include "daemon/store/tables/lookup.h"

enum {
        MAX_BOOKMARKS = 8
};

struct bookmark_key {
        struct run_key run;
        /* The last one that it covers. */
        uint64_t batch;
        bool is_profile;
        struct profile_query query;
};

/* What has been read so far. It starts empty. */
struct bookmark {
        struct bookmark_key key;
        struct names *names;
        /* Version 1 has one set of names for all of a run's segments. */
        bool names_cover_run;
        /* The numbers are 0 while there is none. */
        uint64_t segment;
        struct dictionary dictionary;
        uint64_t batch;
        struct chunk *chunk;
        /* Once it is built, nothing else is kept. */
        struct profile *profile;
};

/* NULL without memory. */
struct bookmark *bookmark_new(const struct bookmark_key *key);
void bookmark_keep_only_profile(struct bookmark *bookmark);
void bookmark_free(struct bookmark *bookmark);
DEFINE_CLEANUP(struct bookmark, bookmark_free)

struct bookmarks {
        pthread_mutex_t lock;
        /* Oldest first. */
        struct bookmark *kept[MAX_BOOKMARKS];
        size_t n_kept;
        struct event *timer;
};

int bookmarks_init(struct bookmarks *bookmarks, struct event_base *loop);
/* Takes one that is zeroed, too. */
void bookmarks_clear(struct bookmarks *bookmarks);

/*
 * Any thread may call these two. If none has the key, take makes room for a new one and gives that,
 * or NULL without memory.
 */
struct bookmark *bookmarks_take(struct bookmarks *bookmarks, const struct bookmark_key *key,
                                bool is_first_page);
void bookmarks_put(struct bookmarks *bookmarks, struct bookmark *bookmark);

/* On the loop, after a put: frees them all unless one is used again soon. */
void bookmarks_expire_later(struct bookmarks *bookmarks);

struct bookmarks *store_bookmarks(struct store *store);
