#include "daemon/sampling/profile/missing.h"

void missing_places_clear(struct missing_places *missing)
{
        texts_clear(&missing->texts);
        free(missing->places);
        free(missing->objects);
        *missing = (struct missing_places){ 0 };
}

static int compare_places(const void *a, const void *b)
{
        const struct missing_place *x = a, *y = b;

        if (x->object != y->object)
                return x->object < y->object ? -1 : 1;
        return (x->offset > y->offset) - (x->offset < y->offset);
}

static int compare_objects(const void *a, const void *b)
{
        const struct missing_object *x = a, *y = b;

        return (x->id > y->id) - (x->id < y->id);
}

static int find_places(struct missing_places *missing, const struct segment_view *segment, bool all)
{
        size_t n = 0;

        for (uint32_t i = 1; i <= segment->dictionary->n_nodes; i++) {
                const struct node *node = dictionary_node(segment->dictionary, i);
                struct frame frame = segment_describe(segment, i, 0);
                struct missing_place place = {
                        dictionary_mapping(segment->dictionary, node)->object,
                        node_code_offset(node), !frame.symbol
                };

                place.lacks_lines =
                        all || !names_find_lines(segment->names, place.object, place.offset, 0);
                if (frame.object[0] != '/' || !(place.lacks_name || place.lacks_lines))
                        continue;
                if (!ARRAY_APPEND(missing->places, missing->n_places))
                        return -ENOMEM;
                missing->places[missing->n_places - 1] = place;
        }

        if (missing->places)
                qsort(missing->places, missing->n_places, sizeof(*missing->places), compare_places);
        for (size_t i = 0; i < missing->n_places; i++)
                if (n == 0 || compare_places(&missing->places[n - 1], &missing->places[i]) != 0)
                        missing->places[n++] = missing->places[i];
        missing->n_places = n;
        return 0;
}

static int find_objects(struct missing_places *missing, const struct names *names)
{
        struct missing_object *object = NULL;

        for (size_t i = 0; i < missing->n_places; i++) {
                const struct missing_place *place = &missing->places[i];

                if (!object || object->id != place->object) {
                        struct frame frame = frame_intern(
                                names_describe(names, place->object, 0, 0, 0), &missing->texts);

                        object = ARRAY_APPEND(missing->objects, missing->n_objects);
                        if (!object || missing->texts.failed)
                                return -ENOMEM;
                        *object = (struct missing_object){ place->object, frame.object,
                                                           frame.build_id, .places = place };
                }
                object->n_places++;
        }
        return 0;
}

static void find_ranges(struct missing_places *missing, const struct table *mappings)
{
        for (uint32_t i = 0; missing->objects && i < mappings->n_entries; i++) {
                const struct stored_mapping *mapping = TABLE_AT(mappings, struct stored_mapping, i);
                struct missing_object *object =
                        bsearch(&(struct missing_object){ mapping->object }, missing->objects,
                                missing->n_objects, sizeof(*object), compare_objects);

                if (!object || mapping->end == 0)
                        continue;
                object->start = MIN(mapping->start - mapping->bias,
                                    object->end > 0 ? object->start : UINT64_MAX);
                object->end = MAX(mapping->end - mapping->bias, object->end);
        }
}

int missing_places_find(struct missing_places *missing, const struct segment_view *segment,
                        bool all)
{
        int r = find_places(missing, segment, all) ?: find_objects(missing, segment->names);

        if (r == 0)
                find_ranges(missing, &segment->dictionary->mappings);
        return r;
}
