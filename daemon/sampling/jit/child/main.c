/* pmud-jit: reads perf maps and jitdump files, which anybody may have written, in the sandbox. */

#include "daemon/sampling/jit/child/jit_code.h"
#include "daemon/sampling/symbols/child/demangle.h"
#include "daemon/sampling/symbols/child/sandbox.h"

struct slot {
        struct jit_file map;
        struct jit_file dump;
};

static void add_names(struct buffer *out, const struct jit_name *names, size_t n_names)
{
        buffer_add_varint(out, n_names);
        for (size_t i = 0; i < n_names; i++) {
                buffer_add_varint(out, names[i].from_ns);
                buffer_add_demangled(out, names[i].text);
        }
}

static int look_up(struct slot *slot, const struct jit_request *request, struct buffer *out)
{
        struct jit_name names[JIT_MAX_NAMES];

        for (size_t i = 0; i < MIN(request->n_addresses, JIT_MAX_ADDRESSES); i++) {
                size_t before = out->size;
                size_t n = jit_file_find(&slot->dump, request->addresses[i], names)
                                   ?: jit_file_find(&slot->map, request->addresses[i], names);

                add_names(out, names, n);
                /* Where one address fills the reply, its older names go. */
                for (size_t kept = n / 2; before == 0 && out->size > JIT_MAX_REPLY_BYTES;
                     kept /= 2) {
                        buffer_resize(out, 0);
                        add_names(out, names + n - kept, kept);
                }
                if (out->size > JIT_MAX_REPLY_BYTES) {
                        buffer_resize(out, before);
                        break;
                }
        }
        return out->failed ? -ENOMEM : 0;
}

static int serve(void *slots)
{
        CLEANUP(envelope_clear) struct envelope envelope = { .fds = { -1 } };
        CLEANUP(buffer_clear) struct buffer out = { 0 };
        struct jit_reply reply = { 0 };
        struct jit_request request;

        int r = sandbox_receive(&envelope, &request, sizeof(request));
        if (r < 0 || request.slot >= JIT_MAX_PROCESSES)
                return r ?: -EPROTO;

        struct slot *slot = (struct slot *)slots + request.slot;
        if (request.operation == JIT_READ_MAP) {
                reply.result = jit_file_read_map(&slot->map, envelope.fds[0], request.born_us);
        } else if (request.operation == JIT_READ_DUMP) {
                reply.result = jit_file_read_dump(&slot->dump, envelope.fds[0], request.born_us);
        } else if (request.operation == JIT_LOOK_UP) {
                reply.result = look_up(slot, &request, &out);
        } else {
                jit_file_clear(&slot->map);
                jit_file_clear(&slot->dump);
        }
        return sandbox_reply(&reply, sizeof(reply), out.data, out.size);
}

int main(void)
{
        static struct slot slots[JIT_MAX_PROCESSES];

        sandbox_serve(serve, slots);
}
