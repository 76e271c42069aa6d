/* pmud-unwind: reads samples' registers and stacks, in a process that can do no harm. */
#include <limits.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "daemon/sampling/symbols/child/sandbox.h"
#include "daemon/sampling/unwind/child/walk.h"

/* Files that stay open keep their file systems busy. */
#define CLOSE_WHEN_IDLE_S 10
#define CLOSE_EVERY_US (60 * US_PER_S)
/* Any more often, mapping their pages again would cost more than the unwinding. */
#define SHRINK_EVERY_US (3 * US_PER_S)

struct message {
        struct unwind_request request;
        struct unwind_mapping mappings[UNWIND_MAX_MAPPINGS];
};

struct server {
        struct rules rules;
        int64_t closed_us;
        int64_t shrunk_us;
        const uint64_t *copies;
        struct {
                struct unwind_mapping *mappings;
                size_t n_mappings;
        } spaces[UNWIND_SPACE_SLOTS];

        struct message message;
        struct walk_result walked;
        struct unwind_reply reply;
        uint64_t stacks[UNWIND_MAX_REPLY_WORDS];
        size_t n_words;
};

static int map_copies(struct server *server, const struct envelope *envelope)
{
        const void *memory = mmap(NULL, UNWIND_COPIES_BYTES, PROT_READ, MAP_SHARED,
                                  envelope->n_fds > 0 ? envelope->fds[0] : -1, 0);
        if (memory == MAP_FAILED)
                return -errno;

        /* To keep them out of swap. A limit that is too low for it leaves them as stacks are. */
        mlock(memory, UNWIND_COPIES_BYTES);
        server->copies = memory;
        return 0;
}

static int load_file(struct server *server, const struct unwind_request *request,
                     const struct envelope *envelope)
{
        struct tables *tables = NULL;

        if (request->operation == UNWIND_LOAD_VDSO)
                tables_from_memory(&tables, vdso_bytes());
        else if (envelope->n_fds > 0)
                tables_open(&tables, envelope->fds[0], envelope->n_fds > 1 ? envelope->fds[1] : -1,
                            &request->claim);

        const char *link = tables ? tables_wanted_link(tables) : NULL;
        if (link)
                server->n_words =
                        strlen(strncpy((char *)server->stacks, link, NAME_MAX + 1)) / WORD + 1;
        return rules_add_file(&server->rules, request->object, tables);
}

static int unwind_sample(struct server *server, struct cursor *copies,
                         const struct unwind_sample *sample)
{
        const uint64_t *words = cursor_take(copies, sample->n_words * WORD);
        size_t stack_at = sample->registers_at + N_SAMPLED_REGISTERS + 1u;

        if (!words || stack_at > sample->n_words || sample->n_chain > sample->n_words)
                return -EPROTO;

        struct walk_input input = {
                .registers = registers_from_sample(words + sample->registers_at),
                .copy = { .bytes = (const char *)(words + stack_at),
                          .size = (sample->n_words - stack_at) * WORD },
                .chain = words,
                .n_chain = sample->n_chain,
                .mappings = server->spaces[sample->space_slot].mappings,
                .n_mappings = server->spaces[sample->space_slot].n_mappings,
        };

        input.copy.address = input.registers.values[REGISTER_SP];
        return walk_stack(&server->walked, &server->rules, &input);
}

static int set_space(struct server *server, struct cursor *mappings,
                     const struct unwind_sample *sample)
{
        size_t size = sample->n_mappings * sizeof(struct unwind_mapping);
        const void *wanted = cursor_take(mappings, size);

        if (!wanted || sample->space_slot >= UNWIND_SPACE_SLOTS)
                return -EPROTO;
        if (!sample->sets_slot)
                return 0;

        void *copy = realloc(server->spaces[sample->space_slot].mappings, size + 1);
        if (!copy)
                return -ENOMEM;
        server->spaces[sample->space_slot].mappings = memcpy(copy, wanted, size);
        server->spaces[sample->space_slot].n_mappings = sample->n_mappings;
        return 0;
}

static int add_stack(struct server *server, struct cursor *copies,
                     const struct unwind_sample *sample)
{
        const struct walk_result *walked = &server->walked;

        int r = unwind_sample(server, copies, sample);
        if (r == -ENOENT)
                server->reply.wanted_address = walked->wanted_address;
        if (r < 0)
                return r == -ENOENT ? 0 : r;

        memcpy(&server->stacks[server->n_words++], &walked->stack, WORD);
        memcpy(&server->stacks[server->n_words], walked->frames, walked->stack.n_frames * WORD);
        server->n_words += walked->stack.n_frames;
        server->reply.n_stacks++;
        return 0;
}

/* Every slot is set, also for the samples after the last that is unwound. */
static int unwind_samples(struct server *server, const struct unwind_request *request)
{
        struct cursor copies = { (const uint8_t *)server->copies, UNWIND_COPIES_BYTES };
        struct cursor mappings = { (const uint8_t *)server->message.mappings,
                                   request->n_mappings * sizeof(struct unwind_mapping) };
        int r = 0;

        for (size_t i = 0; r == 0 && i < MIN(request->n_samples, UNWIND_MAX_SAMPLES); i++) {
                r = set_space(server, &mappings, &request->samples[i]);
                if (r == 0 && server->reply.n_stacks == i &&
                    server->n_words + 1 + STACK_MAX_FRAMES <= UNWIND_MAX_REPLY_WORDS)
                        r = add_stack(server, &copies, &request->samples[i]);
        }
        return r;
}

static int answer(struct server *server, const struct envelope *envelope)
{
        const struct unwind_request *request = &server->message.request;

        server->reply = (struct unwind_reply){ 0 };
        server->n_words = 0;
        if (request->operation == UNWIND_SAMPLES)
                server->reply.result = (server->copies ? 0 : map_copies(server, envelope))
                                               ?: unwind_samples(server, request);
        else
                server->reply.result = load_file(server, request, envelope);
        return sandbox_reply(&server->reply, sizeof(server->reply), server->stacks,
                             server->n_words * WORD);
}

static int serve(void *state)
{
        struct server *server = state;
        const struct unwind_request *request = &server->message.request;
        CLEANUP(envelope_clear) struct envelope envelope = { 0 };

        int r = message_receive(&envelope, STDIN_FILENO,
                                (struct iovec){ &server->message, sizeof(server->message) }, 0);
        if (r == -EAGAIN || llabs(request->claim.now_us - server->closed_us) > CLOSE_EVERY_US) {
                rules_close_files(&server->rules);
                server->closed_us = request->claim.now_us;
        }
        if (llabs(request->claim.now_us - server->shrunk_us) > SHRINK_EVERY_US) {
                rules_shrink(&server->rules);
                server->shrunk_us = request->claim.now_us;
        }
        if (r < 0)
                return r == -EAGAIN ? 0 : r;

        if (request->size != sizeof(*request) || request->n_mappings > UNWIND_MAX_MAPPINGS ||
            envelope.size != sizeof(*request) + request->n_mappings * sizeof(struct unwind_mapping))
                return -EPROTO;
        return answer(server, &envelope);
}

int main(void)
{
        const struct timeval idle = { .tv_sec = CLOSE_WHEN_IDLE_S };
        static struct server server;

        setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof(idle));
        rules_init(&server.rules);
        sandbox_serve(serve, &server);
}
