/*
 * A round trip for each sample would cost more than the unwinding, so the first sample that lacks
 * an answer takes those behind it in its ring along. Their processes may have mapped other code by
 * the time that they are delivered. An answer counts only if the space's version is still the same.
 *
 * Most of a copy lies above the outermost frame, which for most threads never moves. So that part
 * is left out. If such a stack then does not come out whole, it is asked for again in full.
 */
#include "daemon/sampling/unwind/unwinder.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/base/table.h"
#include "daemon/sampling/ring/stack_place.h"
#include "daemon/sampling/unwind/unwind_client.h"

enum {
        /* For one sample. Each but the last has a file loaded. */
        MAX_ROUNDS = 64,
        /* In one WARY_NS. Then no child is started for the rest of it. */
        MAX_DEATHS = 16,
        MAX_EXPECTED_FILES = 128,
        BASE_SLOTS = 1021,
        /* Stacks in a row that have ended at one address, before the next is expected to. */
        STEADY_BASES = 8,
};

/* How often the rings are looked at while a batch is out, and how long it is waited for. */
#define GLANCE_NS (4 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
#define SETTLE_NS (250 * NS_PER_MS)
/* The longest that an exec is taken to last. */
#define EXEC_NS (100 * NS_PER_MS)
/* After a child's death, batches hold one process each, so that the culprit shows. */
#define WARY_NS (10 * NS_PER_S)

struct question {
        uint64_t position;
        /* See view_of(). */
        uint64_t view;
};

struct asked {
        struct question question;
        uint64_t stack_pointer;
        pid_t tid;
        bool is_trimmed;
};

/* Where a thread's frames end. */
struct base {
        uint64_t address;
        uint64_t n_repeats;
};

/* The answers for one ring that have yet to be used. */
struct answers {
        struct asked asked[UNWIND_MAX_SAMPLES];
        size_t n_questions;
        size_t next;
        struct buffer stacks;
        struct cursor rest;
        /* If the child stopped for want of a file, for which sample and at what address. */
        struct question stopped_at;
        uint64_t wanted_address;
};

struct space_slot {
        /* Of the mappings that the child has there, or 0. */
        uint64_t view;
        /* A process that has killed the child twice. */
        pid_t shunned;
};

struct unwinder {
        struct rings *rings;
        struct unwind_client *client;
        struct answers *answers[LIMIT_CPUS * RINGS_PER_CPU];
        struct space_slot slots[UNWIND_SPACE_SLOTS];
        struct base bases[BASE_SLOTS];
        /* The ids of the objects that were loaded before the start. */
        struct table expected;

        /* 0 unless the client has the batch. */
        uint64_t sent_ns;
        struct unwind_batch batch;
        struct asked asked[UNWIND_MAX_SAMPLES];
        unsigned batch_ring;
        pid_t batch_pid;
        bool was_slow;

        unsigned n_deaths;
        unsigned n_recent_deaths;
        uint64_t wary_until_ns;
        pid_t suspect;
};

struct unwinder *unwinder_new(struct worker *worker, struct priv *priv, struct rings *rings,
                              pid_t pid)
{
        CLEANUP(free) struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
        if (!unwinder)
                return NULL;

        CLEANUP(close) int fd = memfd_create("pmud-stack-copies", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        if (fd < 0 || ftruncate(fd, UNWIND_COPIES_BYTES) < 0 ||
            fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
            !(unwinder->client = unwind_client_new(worker, priv, pid)))
                return NULL;

        unwinder->rings = rings;
        unwinder->expected = TABLE_OF(uint64_t, sizeof(uint64_t), MAX_EXPECTED_FILES);
        unwinder->batch.copies_fd = steal_fd(fd);
        return steal(unwinder);
}

void unwinder_free(struct unwinder *unwinder)
{
        if (!unwinder)
                return;

        unwind_client_free(unwinder->client);
        close(unwinder->batch.copies_fd);
        table_clear(&unwinder->expected);
        for (size_t i = 0; i < ARRAY_SIZE(unwinder->answers); i++) {
                if (unwinder->answers[i])
                        buffer_clear(&unwinder->answers[i]->stacks);
                free(unwinder->answers[i]);
        }
        free(unwinder);
}

static bool is_wary(const struct unwinder *unwinder)
{
        return unwinder->wary_until_ns > 0 && monotonic_ns() < unwinder->wary_until_ns;
}

static bool has_tables(const struct object *object)
{
        return object->kind == OBJECT_KIND_FILE || object->kind == OBJECT_KIND_VDSO;
}

void unwinder_notice(struct unwinder *unwinder, const struct mapped_object *mapped)
{
        if (has_tables(mapped->object) && !is_wary(unwinder))
                unwind_client_load(unwinder->client, mapped);
}

static bool load_mapping(struct unwinder *unwinder, const struct space *space,
                         const struct mapping *mapping)
{
        return mapping && has_tables(mapping->object) &&
               unwind_client_load(unwinder->client,
                                  &(struct mapped_object){ mapping->object, space->pid,
                                                           space->parent, mapping->start,
                                                           mapping->end });
}

void unwinder_expect(struct unwinder *unwinder, const struct space *space)
{
        for (size_t i = 0; i < space->n_mappings; i++) {
                const struct mapping *mapping = &space->mappings[i];
                int n_before = (int)unwinder->expected.n_entries;

                if (table_intern(&unwinder->expected, &mapping->object->id) == n_before)
                        load_mapping(unwinder, space, mapping);
        }
}

void unwinder_settle(struct unwinder *unwinder)
{
        unwind_client_settle(unwinder->client, monotonic_ns() + SETTLE_NS);
}

static struct base *base_of(struct unwinder *unwinder, pid_t tid)
{
        return &unwinder->bases[(unsigned)tid % BASE_SLOTS];
}

static struct space_slot *slot_of(struct unwinder *unwinder, pid_t pid)
{
        return &unwinder->slots[pid % UNWIND_SPACE_SLOTS];
}

static void note_death(struct unwinder *unwinder)
{
        if (!is_wary(unwinder)) {
                unwinder->wary_until_ns = monotonic_ns() + WARY_NS;
                unwinder->n_recent_deaths = unwinder->suspect = 0;
        }
        if (unwinder->suspect == unwinder->batch_pid)
                slot_of(unwinder, unwinder->suspect)->shunned = unwinder->suspect;
        unwinder->suspect = unwinder->batch_pid;
        unwinder->n_recent_deaths++;
        unwinder->n_deaths = unwinder->batch.n_deaths;
}

static void forget_slots(struct unwinder *unwinder)
{
        for (size_t i = 0; i < UNWIND_SPACE_SLOTS; i++)
                unwinder->slots[i].view = 0;
}

static void take_answers(struct unwinder *unwinder)
{
        const struct unwind_batch *batch = &unwinder->batch;
        struct answers *answers = unwinder->answers[unwinder->batch_ring];
        size_t n = MIN(batch->reply.n_stacks, batch->request.n_samples);

        unwinder->sent_ns = 0;
        if (batch->n_deaths != unwinder->n_deaths)
                note_death(unwinder);
        if (batch->reply.result != 0)
                forget_slots(unwinder);

        if (answers->stacks.failed)
                buffer_clear(&answers->stacks);
        buffer_resize(&answers->stacks, 0);
        buffer_add(&answers->stacks, batch->words, batch->n_words * sizeof(uint64_t));
        answers->rest =
                (struct cursor){ (const uint8_t *)answers->stacks.data, answers->stacks.size };
        memcpy(answers->asked, unwinder->asked, n * sizeof(*answers->asked));
        answers->n_questions = n;
        answers->next = 0;
        answers->wanted_address = n < batch->request.n_samples ? batch->reply.wanted_address : 0;
        if (answers->wanted_address)
                answers->stopped_at = unwinder->asked[n].question;
}

/* Whether the batch is ours again. However full the rings are, it gets one glance's time. */
static bool await_batch(struct unwinder *unwinder)
{
        if (unwinder->sent_ns == 0)
                return true;

        uint64_t deadline_ns = unwinder->sent_ns + GLANCE_NS;
        if (monotonic_ns() >= deadline_ns)
                deadline_ns = 0;
        while (!unwind_client_wait(unwinder->client, deadline_ns)) {
                deadline_ns = monotonic_ns() + GLANCE_NS;
                if (deadline_ns > unwinder->sent_ns + PATIENCE_NS ||
                    rings_are_crowded(unwinder->rings))
                        return false;
        }
        take_answers(unwinder);
        return true;
}

/* NULL unless its mappings can be believed. */
static const struct space *find_space(struct spaces *spaces, pid_t pid)
{
        const struct thread *thread = pid > 0 ? spaces_find_thread(spaces, pid, pid) : NULL;

        return thread && thread->space->doubted_ns == 0 ? thread->space : NULL;
}

/* Tells apart the sets of mappings that samples see. One from before a scan sees fewer. */
static uint64_t view_of(const struct space *space, uint64_t time_ns)
{
        return space->version << 1 | (time_ns < space->known_since_ns);
}

static void add_mappings(struct unwind_batch *batch, const struct space *space, uint64_t time_ns)
{
        uint32_t *n = &batch->request.n_mappings, first = *n;

        for (size_t i = 0; i < space->n_mappings; i++) {
                const struct mapping *mapping = &space->mappings[i];
                uint64_t object = has_tables(mapping->object) ? mapping->object->id : 0;
                struct unwind_mapping *last = *n > first ? &batch->mappings[*n - 1] : NULL;

                if (mapping->since_ns > time_ns ||
                    (object == 0 && mapping->object->kind != OBJECT_KIND_JIT))
                        continue;
                /* A JIT makes its code executable piece by piece. */
                if (object == 0 && last && last->object == 0 && last->end == mapping->start)
                        last->end = mapping->end;
                else if (*n < UNWIND_MAX_MAPPINGS)
                        batch->mappings[(*n)++] =
                                (struct unwind_mapping){ mapping->start, mapping->end,
                                                         mapping->bias, object };
        }
}

/* False if its mappings do not fit beside those of others. */
static bool add_sample(struct unwinder *unwinder, const struct stack_sample *sample,
                       const struct space *space, size_t size, bool is_trimmed)
{
        struct unwind_request *request = &unwinder->batch.request;
        struct space_slot *slot = slot_of(unwinder, space->pid);
        uint64_t view = view_of(space, sample->time_ns);
        bool sets_slot = slot->view != view;
        uint32_t n_before = request->n_mappings;

        if (sets_slot && request->n_samples > 0 &&
            n_before + space->n_mappings > UNWIND_MAX_MAPPINGS)
                return false;
        if (sets_slot)
                add_mappings(&unwinder->batch, space, sample->time_ns);
        slot->view = view;

        unwinder->asked[request->n_samples] = (struct asked){
                { sample->place.position, view }, sample->stack_pointer, sample->tid, is_trimmed
        };
        request->samples[request->n_samples++] = (struct unwind_sample){
                .n_words = size / sizeof(uint64_t),
                .n_chain = sample->place.n_chain,
                .registers_at = sample->place.registers_at - sample->place.chain_at,
                .space_slot = slot - unwinder->slots,
                .sets_slot = sets_slot,
                .n_mappings = request->n_mappings - n_before,
        };
        return true;
}

/* Huge unless it is known. */
static uint64_t expected_bytes(struct unwinder *unwinder, const struct stack_sample *sample)
{
        const struct base *base = base_of(unwinder, sample->tid);

        return base->n_repeats >= STEADY_BASES ? base->address - sample->stack_pointer : UINT64_MAX;
}

/* The first is the sample that is being delivered, and is of this space. */
static bool fill_batch(struct unwinder *unwinder, struct spaces *spaces, const struct space *space,
                       unsigned ring)
{
        struct unwind_request *request = &unwinder->batch.request;
        struct stack_sample samples[UNWIND_MAX_SAMPLES];
        struct iovec parts[UNWIND_MAX_SAMPLES][2];
        size_t n_samples = rings_list_stacks(unwinder->rings, ring, samples, ARRAY_SIZE(samples)),
               n_bytes = 0;
        bool takes_others = !is_wary(unwinder);

        request->n_samples = request->n_mappings = 0;
        for (const struct stack_sample *sample = samples; sample < samples + n_samples; sample++) {
                const struct space *its =
                        sample->pid == space->pid ? space : find_space(spaces, sample->pid);
                /* It will need a batch of its own, which would repeat all that follow. */
                if (!its && sample->pid > 0)
                        break;
                if (!its || slot_of(unwinder, its->pid)->shunned == its->pid)
                        continue;

                struct iovec *secrets = parts[request->n_samples];
                bool is_trimmed = stack_place_secrets(secrets, sample->ring, &sample->place,
                                                      expected_bytes(unwinder, sample));
                size_t size = secrets[0].iov_len + secrets[1].iov_len;

                if (n_bytes + size > UNWIND_COPIES_BYTES || (its != space && !takes_others) ||
                    !add_sample(unwinder, sample, its, size, is_trimmed))
                        break;
                n_bytes += size;
        }
        return pwritev(unwinder->batch.copies_fd, parts[0], (int)(2 * request->n_samples), 0) ==
               (ssize_t)n_bytes;
}

static bool send_batch(struct unwinder *unwinder, struct spaces *spaces, const struct space *space,
                       unsigned ring)
{
        if (!fill_batch(unwinder, spaces, space, ring)) {
                forget_slots(unwinder);
                return false;
        }

        unwinder->batch_ring = ring;
        unwinder->batch_pid = space->pid;
        unwinder->sent_ns = monotonic_ns();
        unwinder->was_slow =
                !unwind_client_send(unwinder->client, &unwinder->batch, GLANCE_NS / NS_PER_MS);
        if (!unwinder->was_slow)
                take_answers(unwinder);
        return true;
}

/* The child's first frame is the PC, which the stack has already. */
static enum stack_end add_frames(struct stack *stack, struct unwind_stack head,
                                 const uint64_t *words)
{
        for (size_t i = 1; i < head.n_frames; i++) {
                if (stack->n_frames == STACK_MAX_FRAMES)
                        return STACK_END_TOO_DEEP;
                stack->frames[stack->n_frames++] =
                        (struct ring_frame){ words[i] & ~UNWIND_FRAME_EXACT, CONTEXT_USER,
                                             !(words[i] & UNWIND_FRAME_EXACT) };
        }
        return head.end < N_STACK_ENDS ? head.end : STACK_END_SKIPPED;
}

static void note_base(struct unwinder *unwinder, const struct asked *asked, uint32_t n_bytes)
{
        struct base *base = base_of(unwinder, asked->tid);
        uint64_t address = asked->stack_pointer + n_bytes;

        *base = (struct base){ address,
                               n_bytes > 0 && address == base->address ? base->n_repeats + 1 : 0 };
}

/* Gives an enum stack_end, or -ENOENT. Answers to earlier questions are dropped. */
static int use_answer(struct unwinder *unwinder, struct answers *answers, struct question question,
                      struct stack *stack)
{
        while (answers->next < answers->n_questions &&
               answers->asked[answers->next].question.position <= question.position) {
                const struct asked *asked = &answers->asked[answers->next++];
                const struct unwind_stack *head = cursor_take(&answers->rest, sizeof(*head));
                const uint64_t *words =
                        head ? cursor_take(&answers->rest, head->n_frames * sizeof(*words)) : NULL;

                if (!words || memcmp(&asked->question, &question, sizeof(question)) != 0)
                        continue;
                note_base(unwinder, asked, head->n_bytes);
                if (head->n_bytes > 0 || !asked->is_trimmed)
                        return (int)add_frames(stack, *head, words);
        }
        return -ENOENT;
}

static bool load_wanted(struct unwinder *unwinder, struct answers *answers,
                        const struct space *space, struct question question)
{
        if (answers->wanted_address == 0 ||
            memcmp(&answers->stopped_at, &question, sizeof(question)) != 0)
                return true;

        const struct mapping *mapping = space_find_mapping(space, answers->wanted_address);
        answers->wanted_address = 0;
        return load_mapping(unwinder, space, mapping);
}

/* Crowded rings have time for an answer only if the last one came at once. */
static bool may_ask(struct unwinder *unwinder, const struct space *space)
{
        return slot_of(unwinder, space->pid)->shunned != space->pid &&
               (unwinder->n_recent_deaths < MAX_DEATHS || !is_wary(unwinder)) &&
               !(unwinder->was_slow && rings_are_crowded(unwinder->rings));
}

static enum stack_end unwind(struct unwinder *unwinder, struct spaces *spaces,
                             const struct space *space, unsigned ring,
                             const struct ring_record *record, struct stack *stack)
{
        const struct question question = { record->sample.stack.position,
                                           view_of(space, record->time_ns) };

        if (!unwinder->answers[ring] &&
            !(unwinder->answers[ring] = calloc(1, sizeof(struct answers))))
                return STACK_END_SKIPPED;

        struct answers *answers = unwinder->answers[ring];
        int end = use_answer(unwinder, answers, question, stack);

        for (int round = 0; end < 0 && round < MAX_ROUNDS && await_batch(unwinder); round++) {
                end = use_answer(unwinder, answers, question, stack);
                if (end >= 0 || !may_ask(unwinder, space) ||
                    !load_wanted(unwinder, answers, space, question) ||
                    !send_batch(unwinder, spaces, space, ring))
                        break;
        }
        return end < 0 ? STACK_END_SKIPPED : (enum stack_end)end;
}

/* A 32-bit process has only the kernel's chain, of which the words that are no code are dropped. */
static enum stack_end trim_chain(struct stack *stack, const struct space *space)
{
        for (size_t i = 0; i < stack->n_frames; i++) {
                const struct ring_frame *frame = &stack->frames[i];

                if (frame->context == CONTEXT_USER && frame->is_return &&
                    !(space && space_find_mapping(space, frame->address - 1))) {
                        stack->n_frames = i;
                        return STACK_END_NO_RULE;
                }
        }
        return STACK_END_UNSTATED;
}

/* Until an exec returns, the task's registers are those of the program that it has left. */
static bool is_in_exec(const struct space *space, const struct ring_record *record,
                       uint64_t user_pc)
{
        return record->sample.context == CONTEXT_KERNEL && space && space->exec_ns > 0 &&
               record->time_ns - space->exec_ns < EXEC_NS && !space_find_mapping(space, user_pc);
}

enum stack_end unwinder_add_callers(struct unwinder *unwinder, struct spaces *spaces,
                                    const struct space *space, unsigned ring,
                                    const struct ring_record *record, struct stack *stack)
{
        const struct ring_frame *last = &stack->frames[stack->n_frames - 1];

        /* A kernel thread, or a task that has let go of its memory. */
        if (last->context != CONTEXT_USER)
                return STACK_END_WHOLE;
        if (record->sample.stack.registers_at == 0)
                return trim_chain(stack, space);
        if (is_in_exec(space, record, last->address)) {
                stack->n_frames--;
                return STACK_END_WHOLE;
        }
        return space ? unwind(unwinder, spaces, space, ring, record, stack) : STACK_END_NO_RULE;
}
