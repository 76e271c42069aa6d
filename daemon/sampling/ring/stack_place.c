#include "daemon/sampling/ring/stack_place.h"

#include "daemon/model/stack_copy.h"

/* Where a sample's parts begin, in words. */
struct layout {
        size_t chain_size_at;
        size_t branches_at;
        size_t abi_at;
        /* The words that follow the copy of the stack. */
        size_t n_after;
};

/* Past a count and that many items. A count that makes no sense leads past any record's end. */
static size_t skip_list(const struct ring *ring, uint64_t position, size_t at, size_t item_words)
{
        return at + 1 + MIN(ring_word_at(ring, position, at), RING_MAX_RECORD_WORDS) * item_words;
}

/* Sampled events are read as groups. */
static struct layout find_layout(const struct ring *ring, uint64_t position,
                                 const struct perf_event_attr *attr)
{
        const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        const uint64_t extras = PERF_FORMAT_ID | PERF_FORMAT_LOST;
        size_t at = RING_SAMPLE_TIME_WORD + 1 + !!(attr->sample_type & PERF_SAMPLE_PERIOD);
        struct layout layout;

        if (attr->sample_type & PERF_SAMPLE_READ)
                at = skip_list(ring, position, at,
                               1 + __builtin_popcountll(attr->read_format & extras)) +
                     __builtin_popcountll(attr->read_format & times);
        layout.chain_size_at = at;
        layout.branches_at = at = skip_list(ring, position, at, 1);
        if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
                at = skip_list(ring, position, at,
                               sizeof(struct perf_branch_entry) / sizeof(uint64_t));
        layout.abi_at = at;
        layout.n_after = !!(attr->sample_type & PERF_SAMPLE_CGROUP);
        return layout;
}

static bool find_place(struct stack_place *ret, const struct ring *ring, uint64_t position,
                       const struct layout *layout)
{
        size_t n_words = ring_header_at(ring, position).size / sizeof(uint64_t);
        size_t at = layout->chain_size_at + 1;

        if (layout->abi_at + layout->n_after >= n_words)
                return false;

        bool has_registers =
                ring_word_at(ring, position, layout->abi_at) == PERF_SAMPLE_REGS_ABI_64;
        while (at < layout->branches_at &&
               !(has_registers && ring_word_at(ring, position, at) == PERF_CONTEXT_USER))
                at++;
        at = MIN(at + 2, layout->branches_at);

        *ret = (struct stack_place){
                .position = position,
                .n_words = (uint16_t)(n_words - layout->n_after),
                .chain_at = (uint16_t)at,
                .n_chain = (uint16_t)(layout->branches_at - at),
                .registers_at = has_registers ? (uint16_t)(layout->abi_at + 1) : 0,
        };
        return true;
}

bool stack_place_find(struct stack_place *ret, const struct ring *ring, uint64_t position,
                      const struct perf_event_attr *attr)
{
        struct layout layout = find_layout(ring, position, attr);

        return find_place(ret, ring, position, &layout);
}

const struct perf_event_header *stack_place_take(struct stack_place *ret, struct ring *ring,
                                                 const struct perf_event_attr *attr,
                                                 uint64_t scratch[static RING_MAX_RECORD_WORDS])
{
        uint64_t position = ring->tail;
        struct perf_event_header header = ring_header_at(ring, position);
        struct layout layout = find_layout(ring, position, attr);
        size_t n = 0;

        ring->tail += header.size;
        if (!find_place(ret, ring, position, &layout))
                return NULL;

        for (size_t i = 0; i < ret->chain_at; i++)
                scratch[n++] = ring_word_at(ring, position, i);
        for (size_t i = layout.branches_at; i < layout.abi_at; i++)
                scratch[n++] = ring_word_at(ring, position, i);
        for (size_t i = 0; i < layout.n_after; i++)
                scratch[n++] = ring_word_at(ring, position, ret->n_words + i);
        scratch[layout.chain_size_at] -= ret->n_chain;

        header.size = (uint16_t)(n * sizeof(uint64_t));
        return memcpy(scratch, &header, sizeof(header));
}

/* The registers are followed by the copy's size, the copy, and how much of it is filled. */
bool stack_place_secrets(struct iovec ret[static 2], const struct ring *ring,
                         const struct stack_place *place, uint64_t max_copy_bytes)
{
        const size_t word = sizeof(uint64_t);
        size_t copy_at = place->registers_at + __builtin_popcountll(STACK_COPY_REGISTERS) + 1;
        uint64_t n_filled = ring_word_at(ring, place->position, place->n_words - 1);
        size_t end = MIN(copy_at + MIN(n_filled, max_copy_bytes) / word, place->n_words);
        size_t size = (end - place->chain_at) * word;
        size_t start = (place->position + place->chain_at * word) & (ring->size - 1);

        ret[0] = (struct iovec){ (char *)ring->words + start, MIN(size, ring->size - start) };
        ret[1] = (struct iovec){ (char *)ring->words, size - ret[0].iov_len };
        return max_copy_bytes < n_filled;
}
