#include "daemon/sampling/symbols/child/symbol_cache.h"

enum {
        RANGES_PER_BLOCK = 32
};

struct block {
        uint64_t start;
        size_t position;
};

/*
 * The ranges ascend and do not overlap. Each is its distance from the end of the last, its size and
 * its entry as varints, and its name with a NUL. A block's first is at the block's start.
 */
struct cached_symbols {
        uint64_t used_ns;
        size_t n_bytes;
        void *ranges;
        size_t n_range_bytes;
        size_t n_blocks;
        struct block blocks[];
};

static struct cached_symbols *cached_symbols_new(const struct symtab *symtab)
{
        CLEANUP(buffer_clear) struct buffer blocks = { 0 };
        CLEANUP(buffer_clear) struct buffer ranges = { 0 };
        struct symbol symbol = { 0 };
        size_t position = 0;

        for (uint64_t end = 0, n = 0; symtab_next(symtab, &position, &symbol); end = symbol.end) {
                if (n++ % RANGES_PER_BLOCK == 0) {
                        end = symbol.start;
                        buffer_add(&blocks, &(struct block){ end, ranges.size },
                                   sizeof(struct block));
                }
                buffer_add_varint(&ranges, symbol.start - end);
                buffer_add_varint(&ranges, symbol.end - symbol.start);
                buffer_add_varint(&ranges, symbol.entry > 0 ? symbol.start - symbol.entry + 1 : 0);
                buffer_add(&ranges, symbol.name, strlen(symbol.name) + 1);
        }

        /* The ranges stay where they are, since a copy would add to the peak. */
        size_t n_bytes = sizeof(struct cached_symbols) + blocks.size + ranges.size;
        struct cached_symbols *symbols =
                blocks.failed || ranges.failed ? NULL : malloc(n_bytes - ranges.size);
        if (!symbols)
                return NULL;

        *symbols = (struct cached_symbols){ .n_bytes = n_bytes,
                                            .n_blocks = blocks.size / sizeof(struct block),
                                            .n_range_bytes = ranges.size };
        if (symbols->n_blocks > 0) {
                memcpy(symbols->blocks, blocks.data, blocks.size);
                symbols->ranges = realloc(ranges.data, ranges.size) ?: ranges.data;
                ranges.data = NULL;
        }
        return symbols;
}

bool cached_symbols_find(const struct cached_symbols *symbols, uint64_t offset, struct symbol *ret)
{
        size_t low = 0, high = symbols->n_blocks;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (symbols->blocks[middle].start <= offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        if (low == 0)
                return false;

        const struct block *block = &symbols->blocks[low - 1];
        struct cursor in = { symbols->ranges, symbols->n_range_bytes };

        cursor_take(&in, block->position);
        ret->end = block->start;
        for (size_t i = 0; i < RANGES_PER_BLOCK && in.size > 0 && ret->end <= offset; i++) {
                ret->start = ret->end + cursor_varint(&in);
                ret->end = ret->start + cursor_varint(&in);
                ret->entry = cursor_varint(&in);
                ret->entry = ret->entry > 0 ? ret->start - ret->entry + 1 : 0;
                ret->name = cursor_text(&in);
        }
        return ret->start <= offset && offset < ret->end;
}

static void symbol_cache_drop(struct symbol_cache *cache, struct cached_symbols **slot)
{
        if (!*slot)
                return;

        cache->n_bytes -= (*slot)->n_bytes;
        free((*slot)->ranges);
        free(steal(*slot));
}

void symbol_cache_clear(struct symbol_cache *cache)
{
        for (size_t i = 0; i < SYMBOLS_MAX_OBJECTS; i++)
                symbol_cache_drop(cache, &cache->objects[i]);
}

static void symbol_cache_make_room(struct symbol_cache *cache, size_t n_bytes, uint64_t now_ns)
{
        while (cache->n_bytes + n_bytes > SYMBOL_CACHE_BYTES) {
                struct cached_symbols **oldest = NULL;

                for (size_t i = 0; i < SYMBOLS_MAX_OBJECTS; i++)
                        if (cache->objects[i] &&
                            (!oldest || cache->objects[i]->used_ns < (*oldest)->used_ns))
                                oldest = &cache->objects[i];
                if (!oldest || (cache->n_bytes + n_bytes <= SYMBOL_CACHE_MAX_BYTES &&
                                now_ns < (*oldest)->used_ns + SYMBOL_CACHE_IDLE_NS))
                        return;
                symbol_cache_drop(cache, oldest);
        }
}

int symbol_cache_put(struct symbol_cache *cache, uint32_t object, const struct symtab *symtab,
                     uint64_t now_ns)
{
        symbol_cache_drop(cache, &cache->objects[object]);

        struct cached_symbols *symbols = cached_symbols_new(symtab);
        if (!symbols)
                return -ENOMEM;

        symbol_cache_make_room(cache, symbols->n_bytes, now_ns);
        symbols->used_ns = now_ns;
        cache->objects[object] = symbols;
        cache->n_bytes += symbols->n_bytes;
        return 0;
}

const struct cached_symbols *symbol_cache_get(struct symbol_cache *cache, uint32_t object,
                                              uint64_t now_ns)
{
        if (cache->objects[object])
                cache->objects[object]->used_ns = now_ns;
        symbol_cache_make_room(cache, 0, now_ns);
        return cache->objects[object];
}
