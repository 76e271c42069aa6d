/* pmud-symbols: reads files that anybody may have written, in a process that can do no harm. */
#include <malloc.h>

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/child/demangle.h"
#include "daemon/sampling/symbols/child/image.h"
#include "daemon/sampling/symbols/child/sandbox.h"
#include "daemon/sampling/symbols/child/symbol_cache.h"

struct state {
        /* The file that was loaded last. Its first look-up moves it to the cache. */
        struct image image;
        uint32_t image_object;
        bool has_image;
        struct symbol_cache cache;
};

static int load_file(struct image *image, const struct symbols_request *request, int fd)
{
        CLEANUP(mapped_clear) struct mapped file = { 0 };

        int r = mapped_open(&file, fd);
        if (r < 0)
                return r;

        CLEANUP(elf_end) Elf *elf = elf_from_memory(file.data, file.size);
        if (!elf)
                return -ENOEXEC;
        if (request->operation == SYMBOLS_LOAD_DEBUG_FILE)
                return image_read_debug_file(image, elf);
        return elf_was_mapped(elf, fd, &file, &request->claim) ? image_read_elf(image, elf)
                                                               : -ESTALE;
}

static int load_vdso(struct image *image)
{
        struct cursor bytes = vdso_bytes();

        CLEANUP(elf_end) Elf *elf = elf_from_memory(bytes.data, bytes.size);
        return elf ? image_read_elf(image, elf) : -ENOENT;
}

static void add_symbol(struct buffer *out, const struct symbol *symbol)
{
        buffer_add_varint(out, symbol->start);
        buffer_add_varint(out, symbol->end - symbol->start);
        buffer_add_varint(out, symbol->entry);
        buffer_add_demangled(out, symbol->name);
}

static int cache_image(struct state *state)
{
        int r = symbol_cache_put(&state->cache, state->image_object, &state->image.symtab,
                                 monotonic_ns());

        image_clear(&state->image);
        state->has_image = false;
        return r;
}

static int look_up(struct state *state, const struct symbols_request *request,
                   struct symbols_reply *reply, struct buffer *out)
{
        uint64_t covered = 0;

        if (state->has_image && state->image_object == request->object && cache_image(state) < 0)
                return -ENOMEM;

        const struct cached_symbols *symbols =
                symbol_cache_get(&state->cache, request->object, monotonic_ns());
        if (!symbols)
                return -ENODATA;

        while (reply->n_offsets < MIN(request->n_offsets, SYMBOLS_MAX_OFFSETS) &&
               out->size + 2 * SYMBOL_MAX_NAME_BYTES <= SYMBOLS_MAX_REPLY_BYTES) {
                uint64_t offset = request->offsets[reply->n_offsets++];
                struct symbol symbol;

                if (offset >= covered && cached_symbols_find(symbols, offset, &symbol)) {
                        add_symbol(out, &symbol);
                        covered = symbol.end;
                }
        }
        return out->failed ? -ENOMEM : 0;
}

static int answer(struct state *state, const struct symbols_request *request, int fd)
{
        CLEANUP(buffer_clear) struct buffer symbols = { 0 };
        struct symbols_reply reply = { 0 };
        struct image *image = &state->image;

        if (request->operation == SYMBOLS_LOOK_UP)
                reply.result = look_up(state, request, &reply, &symbols);
        else if (request->operation == SYMBOLS_LOAD_VDSO)
                reply.result = load_vdso(image);
        else
                reply.result = load_file(image, request, fd);

        if (request->operation == SYMBOLS_LOAD_FILE || request->operation == SYMBOLS_LOAD_VDSO) {
                state->image_object = request->object;
                state->has_image = reply.result == 0;
        }
        if (!state->has_image)
                image_clear(image);
        if (request->operation == SYMBOLS_LOAD_FILE && image->debug_link)
                buffer_add(&symbols, image->debug_link, strnlen(image->debug_link, NAME_MAX));
        reply.is_stripped = image->is_stripped;
        reply.has_lines = image->has_lines;
        reply.build_id_size = (uint32_t)image->build_id_size;
        memcpy(reply.build_id, image->build_id, sizeof(reply.build_id));
        return sandbox_reply(&reply, sizeof(reply), symbols.data, symbols.size);
}

static int serve(void *state)
{
        struct symbols_request request;
        CLEANUP(envelope_clear) struct envelope envelope = { 0 };

        int r = sandbox_receive(&envelope, &request, sizeof(request));
        if (r < 0 || request.object >= SYMBOLS_MAX_OBJECTS)
                return r ?: -EPROTO;
        return answer(state, &request, envelope.n_fds > 0 ? envelope.fds[0] : -1);
}

int main(void)
{
        static struct state state;

        /* Left to itself, glibc would keep the memory that reading the largest file took. */
        mallopt(M_MMAP_THRESHOLD, 128 << 10);
        sandbox_serve(serve, &state);
}
