#include "client/pmuctl/perf_data/samples.h"

#include "client/pmuctl/profile/notes.h"

struct reading {
        struct source *source;
        perf_sample_handler *handle;
        void *context;

        /* The page's. The first holds the texts of the second. */
        JSON_ARRAY(struct rpc_sampled_place) parsed;
        struct place *places;
        size_t n_places;
        struct perf_event_attr *attrs;
        size_t n_attrs;

        /* The sample's. */
        struct buffer process, thread, stack, branches, text;
        bool has_counts;
};

static void reading_clear_cleanup(struct reading *reading)
{
        json_unref(reading->parsed);
        free(reading->places);
        free(reading->attrs);
        buffer_clear(&reading->process);
        buffer_clear(&reading->thread);
        buffer_clear(&reading->stack);
        buffer_clear(&reading->branches);
        buffer_clear(&reading->text);
}

static struct place read_place(const struct rpc_sampled_place *place)
{
        const struct rpc_frame *frame = field(place, frame);
        const char *object = field_text(frame, object) ?: "[unknown]";

        return (struct place){
                .kind = !field(place, address)              ? PLACE_WITHHELD
                        : string_equal(object, "[kernel]")  ? PLACE_KERNEL
                        : string_equal(object, "[jit]")     ? PLACE_JIT
                        : string_equal(object, "[unknown]") ? PLACE_UNKNOWN
                                                            : PLACE_FILE,
                .object = object,
                .symbol = field_text(frame, symbol),
                .build_id = field_text(frame, build_id),
                .address = hex_value(field_text(place, address)),
                .offset = hex_value(field_text(frame, offset)),
                .function_start = hex_value(field_text(place, function_start)),
                .mapping_start = hex_value(field_text(place, mapping_start)),
                .mapping_end = hex_value(field_text(place, mapping_end)),
        };
}

static int begin_page(const struct value *page, void *context, struct error *err)
{
        struct reading *reading = context;
        const struct value *attrs = value_field(page, struct rpc_session_samples, attrs);

        json_unref(reading->parsed);
        free(steal(reading->places));
        free(steal(reading->attrs));
        reading->n_places = reading->n_attrs = 0;

        reading->parsed = value_parse(value_field(page, struct rpc_session_samples, places));
        JSON_FOREACH(place, reading->parsed)
                *allocated(ARRAY_APPEND(reading->places, reading->n_places)) = read_place(place);

        for (const struct value *item = NULL; (item = value_next_item(attrs, item));) {
                struct perf_event_attr *attr =
                        allocated(ARRAY_APPEND(reading->attrs, reading->n_attrs));

                hex_to_bytes(value_text(item, &reading->text), attr, sizeof(*attr));
        }
        return 0;
}

static int32_t read_id(const struct value *id)
{
        return value_is_null(id) ? -1 : (int32_t)value_number(id);
}

static const char *read_text(const struct value *text, struct buffer *buffer)
{
        return value_is_string(text) ? value_text(text, buffer) : NULL;
}

static void read_stack(struct reading *reading, const struct value *indexes,
                       struct perf_sample *sample)
{
        static const struct place nowhere = { .object = "[unknown]" };

        sample->places = allocated((void *)buffer_reserve(
                &reading->stack, (indexes ? indexes->n_values : 1) * sizeof(struct place *)));
        for (const struct value *index = NULL; (index = value_next_item(indexes, index));) {
                uint64_t number = value_number(index);

                sample->places[sample->n_places++] =
                        number < reading->n_places ? &reading->places[number] : &nowhere;
        }
        if (sample->n_places == 0)
                sample->places[sample->n_places++] = &nowhere;
}

static void read_branches(struct reading *reading, const struct value *items,
                          struct perf_sample *sample)
{
        struct perf_branch_entry *branches = allocated(
                (void *)buffer_reserve(&reading->branches, items->n_values * sizeof(*branches)));

        sample->has_branches = true;
        sample->branches = branches;
        for (const struct value *item = NULL; (item = value_next_item(items, item));) {
                const struct value *from = value_field(item, struct rpc_branch, from);
                const struct value *to = value_field(item, struct rpc_branch, to);
                const struct value *missed = value_field(item, struct rpc_branch, mispredicted);
                struct perf_branch_entry *branch = &branches[sample->n_branches++];

                *branch = (struct perf_branch_entry){
                        .from = hex_value(read_text(from, &reading->text)),
                        .mispred = missed && missed->text[0] == 't',
                        .predicted = missed && missed->text[0] == 'f',
                };
                branch->to = hex_value(read_text(to, &reading->text));
        }
}

#define MEMBER(key) value_field(item, struct rpc_sample, key)

static int read_sample(const struct value *item, void *context, struct error *err)
{
        struct reading *reading = context;
        size_t attr = (size_t)read_id(MEMBER(attr));
        struct perf_sample sample = {
                .time_ns = value_number(MEMBER(time_ns)),
                .period = value_number(MEMBER(period)),
                .cpu = (uint32_t)value_number(MEMBER(cpu)),
                .pid = read_id(MEMBER(pid)),
                .tid = read_id(MEMBER(tid)),
                .process = read_text(MEMBER(process), &reading->process),
                .thread = read_text(MEMBER(thread), &reading->thread),
                .event = value_number(MEMBER(event)),
                .attr = attr < reading->n_attrs ? &reading->attrs[attr] : NULL,
                .has_stack = MEMBER(has_stack) && MEMBER(has_stack)->text[0] == 't',
        };

        if (!field(field_item(reading->source->run, events, sample.event), samples))
                return error_set(err, ERROR_INTERNAL, "pmud sent an answer that cannot be read");

        read_stack(reading, MEMBER(places), &sample);
        if (MEMBER(branches))
                read_branches(reading, MEMBER(branches), &sample);
        reading->has_counts |= !value_is_null(MEMBER(counts));
        return reading->handle(&sample, reading->context, err);
}

/* perf's formats have no place for what is missing from a profile. */
static int note_shortfalls(struct source *source, struct error *err)
{
        CLEANUP_JSON struct rpc_session_profile *page = NULL;
        CLEANUP_JSON struct rpc_params *params = source_params(source, 1);

        field_set_text(params, by, "object");
        int r = filter_to_params(&source->options->filter, source->run, params, err);
        if (r == 0)
                r = cli_call(source->cli, RPC(session.profile, params, &page), err);
        notes_add_verdict(source->export, page);
        return r;
}

int perf_samples_walk(struct source *source, perf_sample_handler *handle, void *context,
                      struct error *err)
{
        CLEANUP(reading_clear) struct reading reading = { source, handle, context };

        int r = source_placed_samples(source, begin_page, read_sample, &reading, err);
        if (reading.has_counts)
                notes_add(source->export, "what other events counted at each sample is left out; "
                                          "the table sample_counts has it");
        return r < 0 ? r : note_shortfalls(source, err);
}

size_t hex_to_bytes(const char *text, void *bytes, size_t capacity)
{
        size_t n = 0;

        for (; text && text[0] && text[1] && n < capacity; text += 2)
                ((uint8_t *)bytes)[n++] = (uint8_t)hex_value((char[]){ text[0], text[1], '\0' });
        return n;
}
