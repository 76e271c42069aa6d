#include "daemon/sampling/profile/focus.h"

/* The frames of one node, outermost first. */
struct place_frames {
        struct frame frames[PLACE_MAX_FUNCTIONS];
        size_t n;
};

void focus_begin(struct focus *focus, const struct profile_query *query,
                 const struct segment_view *segment, uint64_t time_ns)
{
        focus->query = query;
        focus->segment = segment;
        focus->time_ns = time_ns;
        focus->generation++;
}

static uint32_t caller_of(const struct focus *focus, uint32_t node)
{
        return dictionary_node(focus->segment->dictionary, node)->caller;
}

static void describe(const struct focus *focus, uint32_t node, struct place_frames *ret)
{
        ret->n = 1;
        if (focus->query->inlines)
                ret->n = segment_describe_lines(focus->segment, node, focus->time_ns, ret->frames);
        else
                ret->frames[0] = segment_describe(focus->segment, node, focus->time_ns);
}

/* Gives how many of the place's frames there are up to the function's first or last, or 0. */
static size_t find_in_place(const struct focus *focus, const struct place_frames *place, bool last)
{
        size_t found = 0;

        for (size_t i = 0; i < place->n && (last || found == 0); i++)
                if (frame_has_name(&place->frames[i], focus->query->symbol))
                        found = i + 1;
        return found;
}

/* Not inlined, so that its frames are no part of the recursion. */
static __attribute__((noinline)) bool is_at_node(const struct focus *focus, uint32_t node)
{
        struct place_frames place;

        describe(focus, node, &place);
        return find_in_place(focus, &place, false) > 0;
}

static struct passage find_passage(struct focus *focus, uint32_t node)
{
        struct passage *passage = &focus->passages[node];

        if (node == 0 || passage->generation == focus->generation)
                return *passage;

        *passage = find_passage(focus, caller_of(focus, node));
        passage->generation = focus->generation;
        if (is_at_node(focus, node)) {
                passage->outermost = passage->outermost ?: node;
                passage->innermost = node;
        }
        return *passage;
}

bool focus_is_in_stack(struct focus *focus, uint32_t node)
{
        return find_passage(focus, node).innermost > 0;
}

struct frame focus_caller(struct focus *focus, uint32_t node)
{
        uint32_t outermost = find_passage(focus, node).outermost;
        struct place_frames place;

        describe(focus, outermost, &place);
        size_t depth = find_in_place(focus, &place, false);
        if (depth > 1)
                return place.frames[depth - 2];
        if (caller_of(focus, outermost) == 0)
                return (struct frame){ .object = "[no caller]" };

        describe(focus, caller_of(focus, outermost), &place);
        return place.frames[place.n - 1];
}

struct frame focus_callee(struct focus *focus, uint32_t node)
{
        uint32_t innermost = find_passage(focus, node).innermost;
        struct place_frames place;

        describe(focus, innermost, &place);
        size_t depth = find_in_place(focus, &place, true);
        if (depth < place.n)
                return place.frames[depth];
        if (node == innermost)
                return (struct frame){ .object = "[self]" };

        while (caller_of(focus, node) != innermost)
                node = caller_of(focus, node);
        describe(focus, node, &place);
        return place.frames[0];
}
