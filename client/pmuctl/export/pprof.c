/*
 * pprof's profile.proto, in gzip. The fields of a message may come in any order, so each string,
 * function and location is written when a stack first needs it. Mappings come last, because pprof
 * takes the first of them for the main program.
 */
#define ZLIB_CONST
#include <search.h>
#include <zlib.h>

#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/render/counts.h"
#include "client/pmuctl/text/format.h"
#include "proto/cgroup_name.h"

/* clang-format off */
enum {
        PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION,
        PROFILE_FUNCTION, PROFILE_STRING, PROFILE_TIME_NANOS = 9, PROFILE_DURATION_NANOS,
        PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_COMMENT,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
       MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_BITS = 3 };
/* clang-format on */

enum {
        GZIP_WINDOW_BITS = MAX_WBITS + 16,
        GZIP_MEMORY_LEVEL = 8,
};

/* Gives each distinct key a number, from 1. */
struct numbering {
        void *tree;
        uint64_t n_keys;
};

struct numbered {
        uint64_t number;
        char key[];
};

struct mapping {
        uint64_t file;
        uint64_t build_id;
        bool has_lines;
};

/* What the stacks have shown of all processes of one name. */
struct process {
        struct {
                struct json_integer *period;
                /* The mapping of their program, if a frame was in it. */
                struct json_integer *program;
        } keys;
};

struct profile {
        struct destination *destination;
        z_stream gzip;
        struct buffer pending;
        struct numbering strings, mappings, functions, locations;
        /* In the order of their ids. */
        struct mapping *mapped;
        size_t n_mapped;
        struct json_object *processes;
        uint64_t n_samples;
        uint64_t period;
};

static int compare_keys(const void *a, const void *b)
{
        return strcmp(((const struct numbered *)a)->key, ((const struct numbered *)b)->key);
}

/* Gives whether the key is new. */
static bool numbering_add(struct numbering *numbering, const char *key, uint64_t *ret)
{
        size_t size = strlen(key) + 1;
        struct numbered *entry = allocated(malloc(sizeof(*entry) + size));

        memcpy(entry->key, key, size);
        struct numbered **found = allocated(tsearch(entry, &numbering->tree, compare_keys));
        bool is_new = *found == entry;

        if (is_new)
                entry->number = ++numbering->n_keys;
        else
                free(entry);
        *ret = (*found)->number;
        return is_new;
}

static void put_number(struct buffer *message, unsigned field, uint64_t number)
{
        buffer_add_varint(message, field << WIRE_BITS | WIRE_VARINT);
        buffer_add_varint(message, number);
}

static void put_bytes(struct buffer *message, unsigned field, const char *data, size_t size)
{
        buffer_add_varint(message, field << WIRE_BITS | WIRE_BYTES);
        buffer_add_varint(message, size);
        buffer_add(message, data, size);
}

/* Clears the part. */
static void put_message(struct buffer *message, unsigned field, struct buffer *part)
{
        message->failed |= part->failed;
        put_bytes(message, field, part->data, part->size);
        buffer_clear(part);
}

/* pprof prints these as they are. */
static uint64_t string_index(struct profile *profile, const char *text)
{
        CLEANUP(free) char *printable = string_printable(text);
        uint64_t number;

        if (numbering_add(&profile->strings, printable, &number))
                put_bytes(&profile->pending, PROFILE_STRING, printable, strlen(printable));
        return number - 1;
}

static uint64_t mapping_id(struct profile *profile, const char *object, const char *build_id)
{
        struct mapping mapping = { string_index(profile, object), string_index(profile, build_id) };
        CLEANUP(free)
        char *key = string_format("%" PRIu64 " %" PRIu64, mapping.file, mapping.build_id);
        uint64_t id;

        if (numbering_add(&profile->mappings, key, &id))
                *allocated(ARRAY_APPEND(profile->mapped, profile->n_mapped)) = mapping;
        return id;
}

static uint64_t frame_mapping(struct profile *profile, const struct rpc_frame *frame)
{
        return mapping_id(profile, field_text(frame, object), field_text(frame, build_id));
}

/* It begins at 0, which makes a location's address its offset in the file. */
static void put_mapping(struct profile *profile, uint64_t id)
{
        struct buffer mapping = { 0 };

        put_number(&mapping, MAPPING_ID, id);
        put_number(&mapping, MAPPING_LIMIT, UINT64_MAX);
        put_number(&mapping, MAPPING_FILE, profile->mapped[id - 1].file);
        put_number(&mapping, MAPPING_BUILD_ID, profile->mapped[id - 1].build_id);
        put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
        for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
                put_number(&mapping, field, profile->mapped[id - 1].has_lines);
        put_message(&profile->pending, PROFILE_MAPPING, &mapping);
}

/* The main program is the heaviest process's. If no frame was in it, only its name is known. */
static void put_mappings(struct profile *profile)
{
        const struct process *heaviest = NULL;
        const char *heaviest_name = NULL;

        json_object_object_foreach(profile->processes, name, value) {
                const struct process *process = (void *)value;

                if (!heaviest || field_number(process, period) > field_number(heaviest, period)) {
                        heaviest = process;
                        heaviest_name = name;
                }
        }

        uint64_t first =
                field_number(heaviest, program) ?: mapping_id(profile, heaviest_name, NULL);
        put_mapping(profile, first);
        for (uint64_t id = 1; id <= profile->n_mapped; id++)
                if (id != first)
                        put_mapping(profile, id);
}

static bool is_program(const char *object)
{
        const char *suffix = object && object[0] == '/' ? strstr(basename(object), ".so") : NULL;

        return object && object[0] == '/' && !(suffix && (!suffix[3] || suffix[3] == '.'));
}

static void weigh_process(struct profile *profile, const struct stack *stack)
{
        /* Neither the idle task nor what was folded away is a program. */
        if (stack->process[0] == '[' || string_equal(stack->process, "swapper"))
                return;

        struct process *process = map_need(profile->processes, stack->process, json_type_object);
        field_set_number(process, period,
                         add_saturating(field_number(process, period), stack->period));
        for (size_t i = 0; i < stack->n_frames && !field(process, program); i++)
                if (is_program(field_text(stack->frames[i], object)))
                        field_set_number(process, program,
                                         frame_mapping(profile, stack->frames[i]));
}

static uint64_t function_id(struct profile *profile, const struct rpc_frame *frame)
{
        uint64_t name = string_index(profile, field_text(frame, name) ?: "[unknown]");
        uint64_t file = string_index(profile, field_text(frame, file));
        struct buffer function = { 0 };
        uint64_t id;

        if (!numbering_add(&profile->functions, figure("%" PRIu64 " %" PRIu64, name, file).text,
                           &id))
                return id;

        put_number(&function, FUNCTION_ID, id);
        put_number(&function, FUNCTION_NAME, name);
        put_number(&function, FUNCTION_FILE, file);
        put_message(&profile->pending, PROFILE_FUNCTION, &function);
        return id;
}

/* The frames are a function and those that are inlined into it. A NULL one is an unknown place. */
static uint64_t location_id(struct profile *profile, struct rpc_frame *const *frames,
                            size_t n_frames)
{
        uint64_t mapping = frame_mapping(profile, frames[0]), id, address;
        const char *offset = field_text(frames[0], offset) ?: "0";
        CLEANUP(buffer_clear) struct buffer location = { 0 }, key = { 0 };

        buffer_add_format(&key, "%" PRIu64 " %s", mapping, offset);
        for (size_t i = n_frames; i-- > 0;) {
                uint64_t function = function_id(profile, frames[i]);
                struct buffer line = { 0 };

                buffer_add_format(&key, " %" PRIu64 ":%" PRIu64, function,
                                  field_number(frames[i], line));
                put_number(&line, LINE_FUNCTION, function);
                put_number(&line, LINE_NUMBER, field_number(frames[i], line));
                put_message(&location, LOCATION_LINE, &line);
        }
        if (!numbering_add(&profile->locations, allocated(key.data), &id))
                return id;

        profile->mapped[mapping - 1].has_lines |= field(frames[0], file) != NULL;
        put_number(&location, LOCATION_ID, id);
        put_number(&location, LOCATION_MAPPING, mapping);
        if (number_parse(offset, &address) == 0)
                put_number(&location, LOCATION_ADDRESS, address);
        put_message(&profile->pending, PROFILE_LOCATION, &location);
        return id;
}

/* The stacks of a page share their frames, so the innermost of a location remembers it. */
struct located {
        struct {
                struct json_integer *location;
        } keys;
};

static uint64_t frames_location(struct profile *profile, struct rpc_frame *const *frames,
                                size_t n_frames)
{
        struct located *innermost = (struct located *)frames[n_frames - 1];

        /* Folding has taken its outer functions. */
        if (field(frames[0], inline_depth))
                return location_id(profile, frames, n_frames);
        if (!field(innermost, location))
                field_set_number(innermost, location, location_id(profile, frames, n_frames));
        return field_number(innermost, location);
}

static bool is_inlined_into(const struct rpc_frame *inner, const struct rpc_frame *outer)
{
        return field(inner, inline_depth) && field_is(outer, offset, field_text(inner, offset));
}

static int compress_pending(struct profile *profile, int flush, struct error *err)
{
        z_stream *gzip = &profile->gzip;
        uint8_t block[BUFSIZ];
        int r;

        if (profile->pending.failed)
                exit_no_memory();

        gzip->next_in = (const uint8_t *)profile->pending.data;
        gzip->avail_in = (unsigned)profile->pending.size;
        do {
                gzip->next_out = block;
                gzip->avail_out = sizeof(block);
                deflate(gzip, flush);
                r = destination_write(profile->destination, block, sizeof(block) - gzip->avail_out,
                                      err);
        } while (r == 0 && gzip->avail_out == 0);

        buffer_resize(&profile->pending, 0);
        return r;
}

static void put_label(struct profile *profile, struct buffer *sample, const char *key,
                      const char *text)
{
        struct buffer label = { 0 };

        if (!text)
                return;
        put_number(&label, LABEL_KEY, string_index(profile, key));
        put_number(&label, LABEL_STRING, string_index(profile, text));
        put_message(sample, SAMPLE_LABEL, &label);
}

static int on_stack(const struct stack *stack, void *context, struct error *err)
{
        struct profile *profile = context;
        struct buffer sample = { 0 };

        if (stack->n_frames == 0)
                put_number(&sample, SAMPLE_LOCATION,
                           location_id(profile, (struct rpc_frame *[]){ NULL }, 1));
        for (size_t end = stack->n_frames, first; end > 0; end = first) {
                first = end - 1;
                while (first > 0 && is_inlined_into(stack->frames[first], stack->frames[first - 1]))
                        first--;
                put_number(&sample, SAMPLE_LOCATION,
                           frames_location(profile, stack->frames + first, end - first));
        }
        put_number(&sample, SAMPLE_VALUE, stack->n_samples);
        put_number(&sample, SAMPLE_VALUE, MIN(stack->period, INT64_MAX));

        put_label(profile, &sample, "process", stack->process);
        put_label(profile, &sample, "cgroup", stack->cgroup);
        put_label(profile, &sample, "unit", cgroup_unit(stack->cgroup, (char[NAME_MAX + 1]){ 0 }));
        put_message(&profile->pending, PROFILE_SAMPLE, &sample);

        weigh_process(profile, stack);
        profile->n_samples += stack->n_samples;
        profile->period = add_saturating(profile->period, stack->period);
        return compress_pending(profile, Z_NO_FLUSH, err);
}

static void put_value_type(struct profile *profile, unsigned field, const char *type,
                           const char *unit)
{
        struct buffer value_type = { 0 };

        put_number(&value_type, VALUE_TYPE_TYPE, string_index(profile, type));
        put_number(&value_type, VALUE_TYPE_UNIT, string_index(profile, unit));
        put_message(&profile->pending, field, &value_type);
}

static void put_description(struct profile *profile, const struct source *source)
{
        const char *event = source->is_wall ? "wall" : field_text(source->profiled_event, name);
        const char *unit = event_is_clock(source->profiled_event) || source->is_thread_time
                                   ? "nanoseconds"
                                   : "count";
        CLEANUP(free) char *title = source_title(source);
        struct buffer *out = &profile->pending;

        put_value_type(profile, PROFILE_SAMPLE_TYPE, "samples", "count");
        put_value_type(profile, PROFILE_SAMPLE_TYPE, event, unit);
        put_value_type(profile, PROFILE_PERIOD_TYPE, event, unit);
        put_number(out, PROFILE_PERIOD, profile->period / MAX(profile->n_samples, 1));
        put_number(out, PROFILE_TIME_NANOS,
                   (uint64_t)source->started_at_us * NS_PER_US + source->from_ns);
        put_number(out, PROFILE_DURATION_NANOS, source->to_ns - source->from_ns);

        put_number(out, PROFILE_COMMENT, string_index(profile, title));
        FIELD_FOREACH(note, source->export, notes)
                put_number(out, PROFILE_COMMENT, string_index(profile, json_text(note)));
}

int pprof_export(struct export *export, struct error *err)
{
        struct profile profile = { &export->destination, .processes = object_new() };

        if (deflateInit2(&profile.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                         GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
                exit_no_memory();

        /* The format demands that string 0 is empty. */
        string_index(&profile, "");
        export->source.with_cgroups = run_has_cgroups(export->source.run);
        int r = source_stacks(&export->source, true, on_stack, &profile, err);
        if (r == 0) {
                put_mappings(&profile);
                put_description(&profile, &export->source);
                r = compress_pending(&profile, Z_FINISH, err);
        }

        deflateEnd(&profile.gzip);
        buffer_clear(&profile.pending);
        json_unref(profile.processes);
        free(profile.mapped);
        tdestroy(profile.strings.tree, free);
        tdestroy(profile.mappings.tree, free);
        tdestroy(profile.functions.tree, free);
        tdestroy(profile.locations.tree, free);
        return r;
}
