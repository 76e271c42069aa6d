#include "daemon/store/tables/samples/bookmarks.h"

#include <event2/event.h>

#include "daemon/base/heap.h"

enum {
        KEEP_S = 10,
        /* What may stay beside a first page's, which can grow large and is often the only page. */
        SPARE_BYTES = 8 << 20,
        /* And beside any other. With less, two readers would evict each other at every page. */
        OTHERS_BYTES = 48 << 20,
};

struct bookmark *bookmark_new(const struct bookmark_key *key)
{
        CLEANUP(bookmark_free) struct bookmark *bookmark = malloc(sizeof(*bookmark));
        if (!bookmark)
                return NULL;

        *bookmark = (struct bookmark){ .key = *key, .chunk = chunk_new() };
        dictionary_init(&bookmark->dictionary);
        return bookmark->chunk ? steal(bookmark) : NULL;
}

void bookmark_keep_only_profile(struct bookmark *bookmark)
{
        names_free(steal(bookmark->names));
        dictionary_clear(&bookmark->dictionary);
        free(steal(bookmark->chunk));
        bookmark->segment = bookmark->batch = 0;
}

void bookmark_free(struct bookmark *bookmark)
{
        if (!bookmark)
                return;

        bookmark_keep_only_profile(bookmark);
        profile_free(bookmark->profile);
        free(bookmark);
}

static size_t bookmark_bytes(const struct bookmark *bookmark)
{
        if (bookmark->profile)
                return profile_memory_bytes(bookmark->profile);
        return names_memory_bytes(bookmark->names) +
               dictionary_memory_bytes(&bookmark->dictionary) +
               bookmark->chunk->n_samples * sizeof(struct sample) +
               bookmark->chunk->n_counts * sizeof(struct sample_count) +
               bookmark->chunk->n_branches * sizeof(struct sample_branch);
}

static struct bookmark *remove_at(struct bookmarks *bookmarks, size_t index)
{
        struct bookmark *bookmark = bookmarks->kept[index];

        for (bookmarks->n_kept--; index < bookmarks->n_kept; index++)
                bookmarks->kept[index] = bookmarks->kept[index + 1];
        return bookmark;
}

static void shrink(struct bookmarks *bookmarks, size_t max_kept, size_t max_bytes)
{
        size_t bytes = 0;

        for (size_t i = bookmarks->n_kept, n_kept = 0; i-- > 0;) {
                bytes += bookmark_bytes(bookmarks->kept[i]);
                if (++n_kept > max_kept || bytes > max_bytes)
                        bookmark_free(remove_at(bookmarks, i));
        }
}

static void on_expired(int fd, short what, void *context)
{
        struct bookmarks *bookmarks = context;

        heap_set_paging(false);
        pthread_mutex_lock(&bookmarks->lock);
        shrink(bookmarks, 0, 0);
        pthread_mutex_unlock(&bookmarks->lock);
}

int bookmarks_init(struct bookmarks *bookmarks, struct event_base *loop)
{
        *bookmarks = (struct bookmarks){ .lock = PTHREAD_MUTEX_INITIALIZER };
        bookmarks->timer = evtimer_new(loop, on_expired, bookmarks);
        return bookmarks->timer ? 0 : -ENOMEM;
}

void bookmarks_clear(struct bookmarks *bookmarks)
{
        shrink(bookmarks, 0, 0);
        if (bookmarks->timer)
                event_free(steal(bookmarks->timer));
}

static bool keys_equal(const struct bookmark_key *a, const struct bookmark_key *b)
{
        return a->run.session == b->run.session && a->run.run == b->run.run &&
               a->batch == b->batch && a->is_profile == b->is_profile &&
               a->query.by == b->query.by && a->query.owner_keys == b->query.owner_keys &&
               string_equal(a->query.symbol, b->query.symbol) && a->query.order == b->query.order &&
               a->query.addresses == b->query.addresses && a->query.inlines == b->query.inlines &&
               memcmp(&a->query.filter, &b->query.filter, sizeof(a->query.filter)) == 0;
}

struct bookmark *bookmarks_take(struct bookmarks *bookmarks, const struct bookmark_key *key,
                                bool is_first_page)
{
        struct bookmark *bookmark = NULL;

        pthread_mutex_lock(&bookmarks->lock);
        for (size_t i = 0; i < bookmarks->n_kept && !bookmark; i++)
                if (keys_equal(&bookmarks->kept[i]->key, key))
                        bookmark = remove_at(bookmarks, i);
        if (!bookmark)
                shrink(bookmarks, MAX_BOOKMARKS - 1, is_first_page ? SPARE_BYTES : OTHERS_BYTES);
        pthread_mutex_unlock(&bookmarks->lock);
        return bookmark ?: bookmark_new(key);
}

void bookmarks_put(struct bookmarks *bookmarks, struct bookmark *bookmark)
{
        pthread_mutex_lock(&bookmarks->lock);
        shrink(bookmarks, MAX_BOOKMARKS - 1, OTHERS_BYTES);
        bookmarks->kept[bookmarks->n_kept++] = bookmark;
        pthread_mutex_unlock(&bookmarks->lock);
}

void bookmarks_expire_later(struct bookmarks *bookmarks)
{
        if (!evtimer_pending(bookmarks->timer, NULL))
                heap_set_paging(true);
        evtimer_add(bookmarks->timer, &(struct timeval){ .tv_sec = KEEP_S });
}
