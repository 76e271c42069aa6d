#include "daemon/sampling/profile/listing.h"

enum {
        NUMBER_TEXT_BYTES = 20
};

void sample_listing_clear(struct sample_listing *listing)
{
        free(listing->samples);
        free(listing->counts);
        free(listing->branches);
        free(listing->addresses);
        texts_clear(&listing->texts);
        *listing = (struct sample_listing){ 0 };
}

static uint64_t address_of(const struct dictionary *dictionary, const struct node *node)
{
        return node->offset + dictionary_mapping(dictionary, node)->bias;
}

static int add_stack(struct sample_listing *listing, struct listed_sample *listed,
                     const struct dictionary *dictionary)
{
        listed->first_address = listing->n_addresses;
        for (uint32_t number = listed->sample.node; number > 0;) {
                const struct node *node = dictionary_node(dictionary, number);

                number = node->caller;
                if (dictionary_mapping(dictionary, node)->object == OBJECT_WITHHELD)
                        continue;
                if (!ARRAY_APPEND(listing->addresses, listing->n_addresses))
                        return -ENOMEM;
                listing->addresses[listed->first_address + listed->n_addresses++] =
                        address_of(dictionary, node);
        }
        listing->n_bytes += listed->n_addresses * NUMBER_TEXT_BYTES;
        return 0;
}

static int add_arrays(struct sample_listing *listing, struct sample *copy,
                      const struct chunk *chunk, const struct sample *sample)
{
        copy->first_count = (uint32_t)listing->n_counts;
        copy->first_branch = (uint32_t)listing->n_branches;
        for (size_t i = 0; i < sample->n_counts; i++) {
                if (!ARRAY_APPEND(listing->counts, listing->n_counts))
                        return -ENOMEM;
                listing->counts[copy->first_count + i] = chunk->counts[sample->first_count + i];
        }
        for (size_t i = 0; i < sample->n_branches; i++) {
                if (!ARRAY_APPEND(listing->branches, listing->n_branches))
                        return -ENOMEM;
                listing->branches[copy->first_branch + i] =
                        chunk->branches[sample->first_branch + i];
        }
        listing->n_bytes += (2 * sample->n_counts + 3 * sample->n_branches) * NUMBER_TEXT_BYTES;
        return 0;
}

int sample_listing_add(struct sample_listing *listing, const struct segment_view *segment,
                       const struct chunk *chunk, const struct sample *sample)
{
        const struct dictionary *dictionary = segment->dictionary;

        struct listed_sample *listed = ARRAY_APPEND(listing->samples, listing->n_samples);
        if (!listed)
                return -ENOMEM;

        listed->sample = *sample;
        listed->sampler = *TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler);
        listed->task = *TABLE_AT(&dictionary->tasks, struct task, sample->task);
        if (listed->task.cgroup > 0)
                listed->cgroup = texts_intern(
                        &listing->texts, names_find_cgroup(segment->names, listed->task.cgroup));
        if (listed->sampler.fields & SAMPLER_PC) {
                listed->frame = frame_intern(
                        segment_describe(segment, sample->node, sample->time_ns), &listing->texts);
                listing->n_bytes +=
                        strlen(listed->frame.object) + 2 * strlen(listed->frame.symbol ?: "");
        }
        if (sample->node > 0)
                listed->pc = address_of(dictionary, dictionary_node(dictionary, sample->node));

        int r = listed->sampler.fields & SAMPLER_STACK ? add_stack(listing, listed, dictionary) : 0;
        return listing->texts.failed ? -ENOMEM : r ?: add_arrays(listing, &listed->sample, chunk, sample);
}
