#include "daemon/sampling/profile/listing.h"

enum {
        NUMBER_TEXT_BYTES = 20,
        /* Without its names. */
        PLACE_TEXT_BYTES = 250,
};

/* No padding. The numbers and the frame's pointers mean something only within their segment. */
struct identity {
        struct frame frame;
        uint64_t segment;
        uint64_t state;
        uint32_t sampler;
        uint32_t task;
        uint32_t node;
        /* Not 0 for a sample with counts or branches, which is like no other. */
        uint32_t serial;
};

void sample_listing_clear(struct sample_listing *listing)
{
        free(listing->samples);
        free(listing->counts);
        free(listing->branches);
        free(listing->addresses);
        free(listing->occurrences);
        table_clear(&listing->identities);
        table_clear(&listing->places);
        table_clear(&listing->attrs);
        texts_clear(&listing->texts);
        *listing = (struct sample_listing){ 0 };
}

void sample_listing_want_places(struct sample_listing *listing)
{
        listing->has_places = true;
        listing->places = TABLE_OF(struct listed_place, sizeof(struct listed_place),
                                   LISTING_MAX_BYTES / PLACE_TEXT_BYTES + 1 + STACK_MAX_FRAMES);
        listing->attrs = TABLE_OF(struct perf_event_attr, sizeof(struct perf_event_attr),
                                  LISTING_MAX_SAMPLES);
}

void sample_listing_want_distinct(struct sample_listing *listing)
{
        listing->is_distinct = true;
        listing->identities =
                TABLE_OF(struct identity, sizeof(struct identity), LISTING_MAX_DISTINCT);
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

/* Gives its number. */
static int add_place(struct sample_listing *listing, const struct segment_view *segment,
                     uint32_t number, uint64_t time_ns)
{
        const struct node *node = dictionary_node(segment->dictionary, number);
        const struct stored_mapping *mapping = dictionary_mapping(segment->dictionary, node);
        const struct code_place *code =
                names_find_place(segment->names, mapping->object, node_code_offset(node), time_ns);
        struct listed_place place = {
                .frame = frame_intern(segment_describe(segment, number, time_ns), &listing->texts),
                .address = node->offset + mapping->bias,
                /* A name that was given to one byte does not tell. */
                .function_start = !code ? 0 : code->entry ?: code->size > 1 ? code->start : 0,
                .mapping_start = mapping->start,
                .mapping_end = mapping->end,
        };
        uint32_t n_before = listing->places.n_entries;

        int index = table_intern(&listing->places, &place);
        if (listing->places.n_entries > n_before)
                listing->n_bytes += PLACE_TEXT_BYTES + strlen(place.frame.object) +
                                    2 * strlen(place.frame.symbol ?: "");
        return index;
}

static int add_places(struct sample_listing *listing, struct listed_sample *listed,
                      const struct segment_view *segment)
{
        const struct dictionary *dictionary = segment->dictionary;

        listed->attr = -1;
        if (listed->sampler.attr > 0) {
                listed->attr = table_intern(&listing->attrs,
                                            TABLE_AT(&dictionary->attrs, struct perf_event_attr,
                                                     listed->sampler.attr - 1));
                if (listed->attr < 0)
                        return listed->attr;
        }

        listed->first_address = listing->n_addresses;
        for (uint32_t number = listed->sample.node; number > 0;
             number = dictionary_node(dictionary, number)->caller) {
                int index = add_place(listing, segment, number, listed->sample.time_ns);

                if (index < 0 || !ARRAY_APPEND(listing->addresses, listing->n_addresses))
                        return -ENOMEM;
                listing->addresses[listed->first_address + listed->n_addresses++] = (uint64_t)index;
        }
        listing->n_bytes += listed->n_addresses * strlen("1234,");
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

static int add_listed(struct sample_listing *listing, const struct segment_view *segment,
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
        if (listed->sampler.fields & SAMPLER_PC && !listing->has_places) {
                listed->frame = frame_intern(
                        segment_describe(segment, sample->node, sample->time_ns), &listing->texts);
                listing->n_bytes +=
                        strlen(listed->frame.object) + 2 * strlen(listed->frame.symbol ?: "");
        }
        if (sample->node > 0)
                listed->pc = address_of(dictionary, dictionary_node(dictionary, sample->node));

        int r = listing->has_places                      ? add_places(listing, listed, segment)
                : listed->sampler.fields & SAMPLER_STACK ? add_stack(listing, listed, dictionary)
                                                         : 0;
        return listing->texts.failed ? -ENOMEM : r ?: add_arrays(listing, &listed->sample, chunk, sample);
}

int sample_listing_add(struct sample_listing *listing, const struct segment_view *segment,
                       uint64_t segment_number, const struct chunk *chunk,
                       const struct sample *sample)
{
        if (!listing->is_distinct)
                return add_listed(listing, segment, chunk, sample);

        bool has_arrays = sample->n_counts > 0 || sample->n_branches > 0;
        struct identity identity = {
                .frame = segment_describe(segment, sample->node, sample->time_ns),
                .segment = segment_number,
                .state = sample->state,
                .sampler = sample->sampler,
                .task = sample->task,
                .node = sample->node,
                .serial = has_arrays ? (uint32_t)listing->n_samples + 1 : 0,
        };
        int index = table_intern(&listing->identities, &identity);
        if (index < 0)
                return index;

        struct occurrence *occurrence = ARRAY_APPEND(listing->occurrences, listing->n_occurrences);
        if (!occurrence)
                return -ENOMEM;
        *occurrence = (struct occurrence){ (size_t)index, sample->time_ns, sample->period };
        return (size_t)index < listing->n_samples ? 0 : add_listed(listing, segment, chunk, sample);
}
