#include "daemon/sampling/profile/listing.h"

enum {
        NUMBER_TEXT_BYTES = 20,
        /* Without its names. */
        PLACE_TEXT_BYTES = 250,
};

/* No padding. The numbers mean something only within their segment. */
struct identity {
        uint64_t segment;
        uint64_t state;
        uint32_t sampler;
        uint32_t task;
        /* Not 0 for a sample with counts or branches, which is like no other. */
        uint64_t serial;
};

void sample_listing_clear(struct sample_listing *listing)
{
        free(listing->samples);
        free(listing->counts);
        free(listing->branches);
        free(listing->addresses);
        free(listing->occurrences);
        table_clear(&listing->identities);
        table_clear(&listing->functions);
        table_clear(&listing->pcs);
        table_clear(&listing->callers);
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
                TABLE_OF(struct identity, sizeof(struct identity), LISTING_MAX_SAMPLES);
        listing->functions =
                TABLE_OF(struct listed_function, offsetof(struct listed_function, object),
                         LISTING_MAX_OCCURRENCES);
        listing->pcs = TABLE_OF(struct listed_pc, offsetof(struct listed_pc, address),
                                LISTING_MAX_OCCURRENCES);
        listing->callers =
                TABLE_OF(struct listed_callers, offsetof(struct listed_callers, first_address),
                         LISTING_MAX_OCCURRENCES);
}

static uint64_t address_of(const struct dictionary *dictionary, const struct node *node)
{
        return node->offset + dictionary_mapping(dictionary, node)->bias;
}

/* Those of the node and its callers. Gives how many. */
static int add_addresses(struct sample_listing *listing, const struct dictionary *dictionary,
                         uint32_t number)
{
        int n = 0;

        while (number > 0) {
                const struct node *node = dictionary_node(dictionary, number);

                number = node->caller;
                if (dictionary_mapping(dictionary, node)->object == OBJECT_WITHHELD)
                        continue;
                if (!ARRAY_APPEND(listing->addresses, listing->n_addresses))
                        return -ENOMEM;
                listing->addresses[listing->n_addresses - 1] = address_of(dictionary, node);
                n++;
        }
        listing->n_bytes += (size_t)n * NUMBER_TEXT_BYTES;
        return n;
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

static int add_frame_and_stack(struct sample_listing *listing, struct listed_sample *listed,
                               const struct segment_view *segment)
{
        const struct dictionary *dictionary = segment->dictionary;
        uint32_t node = listed->sample.node;

        if (listed->sampler.fields & SAMPLER_PC) {
                listed->frame = frame_intern(
                        segment_describe(segment, node, listed->sample.time_ns), &listing->texts);
                listing->n_bytes +=
                        strlen(listed->frame.object) + 2 * strlen(listed->frame.symbol ?: "");
        }
        if (node > 0)
                listed->pc = address_of(dictionary, dictionary_node(dictionary, node));

        listed->first_address = listing->n_addresses;
        int r = add_addresses(listing, dictionary,
                              listed->sampler.fields & SAMPLER_STACK ? node : 0);
        listed->n_addresses = listing->n_addresses - listed->first_address;
        return MIN(r, 0);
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

        int r = listing->is_distinct  ? 0
                : listing->has_places ? add_places(listing, listed, segment)
                                      : add_frame_and_stack(listing, listed, segment);
        return r ?: add_arrays(listing, &listed->sample, chunk, sample);
}

/* These four give a number. */

static int add_identity(struct sample_listing *listing, const struct segment_view *segment,
                        uint64_t segment_number, const struct chunk *chunk,
                        const struct sample *sample)
{
        bool has_arrays = sample->n_counts > 0 || sample->n_branches > 0;
        struct identity identity = { segment_number, sample->state, sample->sampler, sample->task,
                                     has_arrays ? listing->n_samples + 1 : 0 };

        int index = table_intern(&listing->identities, &identity);
        if (index != (int)listing->n_samples)
                return index;
        return add_listed(listing, segment, chunk, sample) ?: index;
}

static int add_function(struct sample_listing *listing, uint64_t segment_number,
                        const struct frame *frame)
{
        struct listed_function key = { segment_number, { frame->object, frame->symbol } };
        uint32_t n_before = listing->functions.n_entries;

        int index = table_intern(&listing->functions, &key);
        if (listing->functions.n_entries == n_before)
                return index;

        key.object = texts_intern(&listing->texts, frame->object);
        key.symbol = texts_intern(&listing->texts, frame->symbol);
        *TABLE_AT(&listing->functions, struct listed_function, index) = key;
        listing->n_bytes += strlen(key.object) + strlen(key.symbol ?: "");
        return index;
}

static int add_pc(struct sample_listing *listing, const struct segment_view *segment,
                  uint64_t segment_number, const struct sample *sample)
{
        struct listed_pc key = { segment_number,
                                 names_next_change(segment->names, sample->time_ns) };
        uint32_t n_before = listing->pcs.n_entries;

        if (sample->node > 0) {
                key.node = *dictionary_node(segment->dictionary, sample->node);
                key.node.caller = 0;
                key.node.depth = 1;
                key.address = address_of(segment->dictionary, &key.node);
        }

        int index = table_intern(&listing->pcs, &key);
        if (listing->pcs.n_entries == n_before)
                return index;

        struct frame frame = segment_describe(segment, sample->node, sample->time_ns);
        int function = add_function(listing, segment_number, &frame);

        key.function = (uint32_t)function;
        key.is_known = frame.has_offset;
        *TABLE_AT(&listing->pcs, struct listed_pc, index) = key;
        listing->n_bytes += 2 * NUMBER_TEXT_BYTES;
        return function < 0 ? function : index;
}

static int add_callers(struct sample_listing *listing, const struct dictionary *dictionary,
                       uint64_t segment_number, uint32_t node)
{
        struct listed_callers key = { segment_number, node, listing->n_addresses };
        uint32_t n_before = listing->callers.n_entries;

        int index = table_intern(&listing->callers, &key);
        if (listing->callers.n_entries == n_before)
                return index;

        int r = add_addresses(listing, dictionary, node);
        key.n_addresses = listing->n_addresses - key.first_address;
        *TABLE_AT(&listing->callers, struct listed_callers, index) = key;
        return r < 0 ? r : index;
}

static int add_occurrence(struct sample_listing *listing, const struct segment_view *segment,
                          uint64_t segment_number, const struct chunk *chunk,
                          const struct sample *sample)
{
        const struct dictionary *dictionary = segment->dictionary;
        unsigned fields = TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler)->fields;
        uint32_t first_caller = sample->node;

        struct occurrence *occurrence = ARRAY_APPEND(listing->occurrences, listing->n_occurrences);
        int r = occurrence ? add_identity(listing, segment, segment_number, chunk, sample)
                           : -ENOMEM;
        if (r < 0)
                return r;
        *occurrence = (struct occurrence){ sample->time_ns, sample->period, (uint32_t)r };

        if (fields & SAMPLER_PC) {
                r = add_pc(listing, segment, segment_number, sample);
                if (r < 0)
                        return r;
                occurrence->pc = (uint32_t)r + 1;
                if (TABLE_AT(&listing->pcs, struct listed_pc, r)->is_known)
                        first_caller = dictionary_node(dictionary, sample->node)->caller;
        }
        if (fields & SAMPLER_STACK) {
                r = add_callers(listing, dictionary, segment_number, first_caller);
                occurrence->callers = (uint32_t)r + 1;
        }
        return MIN(r, 0);
}

int sample_listing_add(struct sample_listing *listing, const struct segment_view *segment,
                       uint64_t segment_number, const struct chunk *chunk,
                       const struct sample *sample)
{
        int r = listing->is_distinct
                        ? add_occurrence(listing, segment, segment_number, chunk, sample)
                        : add_listed(listing, segment, chunk, sample);

        return listing->texts.failed ? -ENOMEM : r;
}
