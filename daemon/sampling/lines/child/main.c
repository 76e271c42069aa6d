/* pmud-lines: reads the DWARF of files that anybody may have written, in the sandbox. */
#include <limits.h>

#include "daemon/sampling/lines/child/debug_info.h"
#include "daemon/sampling/lines/protocol.h"
#include "daemon/sampling/symbols/child/sandbox.h"

/* Then a look-up answers with what it has, so that it is slow only if one unit is. */
#define LOOK_UP_NS (250 * NS_PER_MS)

struct slot {
        struct segments segments;
        struct elf_file file;
        struct elf_file linked;
        struct debug_info *info;
};

static int unload(struct slot *slot)
{
        debug_info_free(slot->info);
        elf_file_clear(&slot->file);
        elf_file_clear(&slot->linked);
        free(slot->segments.all);
        *slot = (struct slot){ 0 };
        return 0;
}

static int load(struct slot *slot, const struct file_claim *claim, const struct envelope *envelope,
                struct lines_reply *reply, struct buffer *out)
{
        int r = unload(slot) ?: elf_file_open(&slot->file, envelope->fds[0]);
        if (r < 0)
                return r;
        if (!elf_was_mapped(slot->file.elf, envelope->fds[0], &slot->file.mapped, claim))
                return -ESTALE;

        r = segments_read(&slot->segments, slot->file.elf);
        if (r == 0 && envelope->n_fds > 1 && !elf_has_lines(slot->file.elf)) {
                elf_file_clear(&slot->file);
                r = elf_file_open(&slot->file, envelope->fds[1]);
        }
        r = r ?: debug_info_new(&slot->info, slot->file.elf);
        if (r < 0)
                return r;

        struct debug_link link = debug_info_link(slot->info);
        buffer_add(out, link.path ?: "", strnlen(link.path ?: "", PATH_MAX));
        reply->build_id_size = (uint32_t)link.build_id_size;
        memcpy(reply->build_id, link.build_id, sizeof(reply->build_id));
        return 0;
}

static int load_linked(struct slot *slot, int fd)
{
        int r = elf_file_open(&slot->linked, fd)
                        ?: debug_info_add_linked(slot->info, slot->linked.elf);

        if (r < 0)
                elf_file_clear(&slot->linked);
        return r;
}

static void add_place(struct buffer *out, struct slot *slot, uint64_t offset)
{
        const struct segment *segment = segments_at_offset(&slot->segments, offset);
        struct source_line lines[PLACE_MAX_FUNCTIONS];
        size_t n = segment ? debug_info_find(slot->info,
                                             offset - segment->offset + segment->address, lines)
                           : 0;

        buffer_add_varint(out, n);
        for (size_t i = 0; i < n; i++) {
                buffer_add_format(out, "%s%c%s%c", lines[i].function ?: "", 0, lines[i].file ?: "",
                                  0);
                buffer_add_varint(out, lines[i].line);
        }
}

static int look_up(struct slot *slot, const struct lines_request *request, struct buffer *out)
{
        uint64_t end_ns = monotonic_ns() + LOOK_UP_NS;

        for (size_t i = 0; i < MIN(request->n_offsets, LINES_MAX_OFFSETS); i++) {
                size_t before = out->size;

                add_place(out, slot, request->offsets[i]);
                if (out->size > LINES_MAX_REPLY_BYTES) {
                        buffer_resize(out, before);
                        if (before == 0)
                                buffer_add_varint(out, 0);
                        break;
                }
                if (monotonic_ns() > end_ns)
                        break;
        }
        return out->failed ? -ENOMEM : 0;
}

static int serve(void *slots)
{
        CLEANUP(envelope_clear) struct envelope envelope = { .fds = { -1 } };
        CLEANUP(buffer_clear) struct buffer out = { 0 };
        struct lines_reply reply = { .result = -EINVAL };
        struct lines_request request;

        int r = sandbox_receive(&envelope, &request, sizeof(request));
        if (r < 0 || request.slot >= LINES_MAX_FILES)
                return r ?: -EPROTO;

        struct slot *slot = (struct slot *)slots + request.slot;
        if (request.operation == LINES_LOAD)
                reply.result = load(slot, &request.claim, &envelope, &reply, &out);
        else if (request.operation == LINES_LOAD_LINKED && slot->info && !slot->linked.elf)
                reply.result = load_linked(slot, envelope.fds[0]);
        else if (request.operation == LINES_LOOK_UP && slot->info)
                reply.result = look_up(slot, &request, &out);
        else if (request.operation == LINES_UNLOAD)
                reply.result = unload(slot);
        return sandbox_reply(&reply, sizeof(reply), out.data, out.size);
}

int main(void)
{
        static struct slot slots[LINES_MAX_FILES];

        sandbox_serve(serve, slots);
}
