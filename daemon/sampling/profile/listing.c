#include "daemon/sampling/profile/listing.h"

enum {
        WORD_TEXT_BYTES = 20
};

void sample_listing_clear(struct sample_listing *listing)
{
        names_unref(listing->names);
        free(listing->samples);
        buffer_clear(&listing->words);
        *listing = (struct sample_listing){ 0 };
}

static void add_frame(struct sample_listing *listing, struct listed_sample *listed,
                      const struct dictionary *dictionary, uint32_t number)
{
        struct spot spot = names_locate_object(listing->names, OBJECT_UNKNOWN);

        if (number > 0) {
                const struct node *node = dictionary_node(dictionary, number);
                const struct placement *placement = dictionary_placement(dictionary, node);

                spot = names_locate(listing->names, (uint32_t)placement->object, node->offset,
                                    node_code_offset(node));
                listed->pc = node->offset + placement->bias;
        }
        listed->frame = names_describe(listing->names, &spot);
        listing->n_bytes += strlen(listed->frame.object) + 2 * strlen(listed->frame.symbol ?: "");
}

static void add_stack(struct sample_listing *listing, struct listed_sample *listed,
                      const struct dictionary *dictionary, uint32_t number)
{
        uint64_t addresses[STACK_MAX_FRAMES];

        for (; number > 0; number = dictionary_node(dictionary, number)->caller) {
                const struct node *node = dictionary_node(dictionary, number);
                const struct placement *placement = dictionary_placement(dictionary, node);

                if (placement->object != OBJECT_WITHHELD)
                        addresses[listed->n_stack++] = node->offset + placement->bias;
        }
        buffer_add(&listing->words, addresses, listed->n_stack * sizeof(*addresses));
}

int sample_listing_add(struct sample_listing *listing, const struct dictionary *dictionary,
                       const struct chunk *chunk, const struct sample *sample)
{
        struct listed_sample *listed = ARRAY_APPEND(listing->samples, listing->n_samples);
        if (!listed)
                return -ENOMEM;

        *listed = (struct listed_sample){
                .time_ns = sample->time_ns,
                .period = sample->period,
                .lane = *TABLE_AT(&dictionary->lanes, struct lane, sample->lane),
                .task = *TABLE_AT(&dictionary->tasks, struct task, sample->task),
                .first_word = listing->words.size / sizeof(uint64_t),
                .n_counts = sample->n_counts,
                .n_branches = sample->n_branches,
        };
        buffer_add(&listing->words, chunk->words + sample->first_word,
                   sample_n_words(sample) * sizeof(uint64_t));
        if (listed->lane.fields & LANE_PC)
                add_frame(listing, listed, dictionary, sample->node);
        if (listed->lane.fields & LANE_STACK)
                add_stack(listing, listed, dictionary, sample->node);

        listing->n_bytes += (sample_n_words(sample) + listed->n_stack) * WORD_TEXT_BYTES;
        return listing->words.failed ? -ENOMEM : 0;
}
