/* Writes a perf.data. What stands before the records is known only after them, so it comes last. */
#include <sys/utsname.h>

#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/perf_data/layout.h"
#include "client/pmuctl/perf_data/records.h"
#include "client/pmuctl/profile/notes.h"

enum {
        /* perf refuses an attr that is longer than its own, and every version since 4.1 has this.
         */
        ATTR_BYTES = PERF_ATTR_SIZE_VER5,
        ATTR_ENTRY_BYTES = ATTR_BYTES + sizeof(struct file_section),
        MAX_FEATURES = 16,
};

struct file_event {
        bool is_sampled;
        bool has_samples;
        struct perf_event_attr attr;
};

struct perf_file {
        struct export *export;
        struct perf_file_header header;
        struct records records;
        /* By their indexes in the run. */
        struct file_event events[LIMIT_EVENTS];
        size_t n_sampled;
        uint64_t first_ns;
        uint64_t last_ns;
        bool lacks_attrs;
        bool has_branches;

        /* The features' sections, and where in that each begins. */
        struct buffer features;
        uint64_t feature_starts[MAX_FEATURES + 1];
        size_t n_features;
};

#define FOREACH_SAMPLED(index, file)                                                               \
        for (size_t index = 0; index < LIMIT_EVENTS; index++)                                      \
                if ((file)->events[index].is_sampled)

static void perf_file_clear_cleanup(struct perf_file *file)
{
        records_clear(&file->records);
        buffer_clear(&file->features);
}

/* The file has other fields than pmud asked the kernel for: stacks, for one, are unwound already.
 */
static struct perf_event_attr attr_for_file(struct perf_event_attr attr,
                                            const struct perf_sample *sample)
{
        attr.size = ATTR_BYTES;
        attr.sample_type = records_sample_type(sample);
        attr.sample_id_all = 1;
        attr.read_format = attr.sample_regs_user = attr.sample_stack_user = 0;
        attr.exclude_callchain_user = attr.context_switch = attr.use_clockid = attr.clockid = 0;
        attr.branch_sample_type = sample && sample->has_branches ? PERF_SAMPLE_BRANCH_ANY : 0;
        /* perf reads no tracepoint without its format and data, which pmud does not record. */
        if (attr.type == PERF_TYPE_TRACEPOINT)
                attr.type = PERF_TYPE_RAW;
        return attr;
}

/* These attrs stand until a sample brings the true one. */
static void list_events(struct perf_file *file, const struct rpc_session_detail *run)
{
        for (size_t i = 0; i < MIN(field_length(run, events), LIMIT_EVENTS); i++) {
                struct perf_event_attr attr = { .type = PERF_TYPE_RAW, .sample_period = 1 };

                if (!field(field_item(run, events, i), samples))
                        continue;
                FIELD_FOREACH(encoding, field(run, provenance), encodings) {
                        if (field_number(encoding, event) != i)
                                continue;
                        attr.type = (uint32_t)field_number(encoding, type);
                        attr.config = hex_value(field_text(encoding, config));
                        attr.config1 = hex_value(field_text(encoding, config1));
                        attr.config2 = hex_value(field_text(encoding, config2));
                }
                file->events[i] = (struct file_event){ true, .attr = attr_for_file(attr, NULL) };
                file->n_sampled++;
        }
}

/* The kernel moves at each boot, so 0 unless the run is of this one. Also 0 if it is hidden. */
static uint64_t find_kernel_text(const struct source *source, const struct utsname *machine)
{
        int64_t booted_us = wall_clock_us() - (int64_t)(clock_ns(CLOCK_BOOTTIME) / NS_PER_US);
        CLEANUP(free) char *line = NULL;
        uint64_t address = 0;
        size_t size = 0;

        if (source->started_at_us < booted_us ||
            !field_is(field(source->run, provenance), host, machine->nodename))
                return 0;

        FILE *symbols = fopen("/proc/kallsyms", "re");
        if (!symbols)
                return 0;
        while (getline(&line, &size, symbols) > 0) {
                if (string_equal(strrchr(line, ' '), " _text\n")) {
                        address = hex_value(line);
                        break;
                }
        }
        fclose(symbols);
        return address;
}

static int on_sample(const struct perf_sample *sample, void *context, struct error *err)
{
        struct perf_file *file = context;
        struct file_event *event = &file->events[sample->event];

        if (!event->has_samples)
                event->attr = attr_for_file(sample->attr ? *sample->attr : event->attr, sample);
        event->has_samples = true;
        file->lacks_attrs |= !sample->attr;
        file->has_branches |= sample->has_branches;
        file->first_ns = file->records.n_samples > 0 ? file->first_ns : sample->time_ns;
        file->last_ns = sample->time_ns;

        records_add_sample(&file->records, sample);
        return destination_drain(&file->export->destination, &file->records.out, err);
}

static bool is_narrowed(const struct source *source)
{
        return filter_is_given(&source->options->filter) || range_is_given(&source->options->range);
}

static int seek(struct perf_file *file, uint64_t offset, struct error *err)
{
        struct destination *destination = &file->export->destination;

        if (fseeko(destination->stream, (off_t)offset, SEEK_SET) < 0)
                return destination_fail(destination, strerror(errno), err);
        return 0;
}

static uint64_t tell(const struct perf_file *file)
{
        return (uint64_t)ftello(file->export->destination.stream);
}

static int write_records(struct perf_file *file, struct error *err)
{
        struct source *source = &file->export->source;

        int r = seek(file, file->header.data.offset, err);
        if (r == 0)
                r = perf_samples_walk(source, on_sample, file, err);
        if (r < 0)
                return r;

        FOREACH_SAMPLED(i, file) {
                uint64_t n_lost = field_number(field_item(source->run, events, i), lost);

                if (n_lost > 0 && !is_narrowed(source))
                        records_add_lost(&file->records, i, n_lost, file->last_ns);
        }
        records_end_round(&file->records);
        r = destination_drain(&file->export->destination, &file->records.out, err);
        file->header.data.size = tell(file) - file->header.data.offset;
        return r;
}

/* In rising order. */
static struct buffer *begin_feature(struct perf_file *file, enum perf_feature feature)
{
        file->header.features[feature / 64] |= 1ULL << feature % 64;
        file->feature_starts[file->n_features++] = file->features.size;
        return &file->features;
}

static void add_sized_text(struct buffer *out, const char *text)
{
        ADD_AS(out, uint32_t, roundup(strlen(text) + 1, 8));
        add_padded_text(out, text);
}

static void add_text_feature(struct perf_file *file, enum perf_feature feature, const char *text)
{
        if (text)
                add_sized_text(begin_feature(file, feature), text);
}

static void describe_events(const struct perf_file *file, struct buffer *out)
{
        ADD_AS(out, uint32_t, file->n_sampled);
        ADD_AS(out, uint32_t, ATTR_BYTES);
        FOREACH_SAMPLED(i, file) {
                buffer_add(out, &file->events[i].attr, ATTR_BYTES);
                ADD_AS(out, uint32_t, 1);
                add_sized_text(out,
                               field_text(field_item(file->export->source.run, events, i), name)
                                       ?: "");
                ADD_AS(out, uint64_t, event_id(i));
        }
}

static void add_features(struct perf_file *file, const struct utsname *machine)
{
        const struct rpc_provenance *provenance = field(file->export->source.run, provenance);
        CLEANUP(free) char *version = string_format(PERF_VERSION_PREFIX "%s", pmud_version());
        const struct buffer *build_ids = &file->records.build_ids;
        struct buffer *out = &file->features;

        if (build_ids->size > 0)
                buffer_add(begin_feature(file, FEATURE_BUILD_IDS), build_ids->data,
                           build_ids->size);
        add_text_feature(file, FEATURE_HOST, field_text(provenance, host));
        add_text_feature(file, FEATURE_KERNEL_RELEASE, field_text(provenance, kernel));
        add_text_feature(file, FEATURE_VERSION, version);
        add_text_feature(file, FEATURE_ARCHITECTURE, machine->machine);
        add_text_feature(file, FEATURE_CPU_MODEL, field_text(provenance, cpu_model));
        if (field(provenance, command)) {
                ADD_AS(begin_feature(file, FEATURE_COMMAND), uint32_t, 1);
                add_sized_text(out, field_text(provenance, command));
        }
        describe_events(file, begin_feature(file, FEATURE_EVENTS));
        if (file->has_branches)
                begin_feature(file, FEATURE_BRANCHES);
        ADD_AS(begin_feature(file, FEATURE_SAMPLE_TIMES), uint64_t, file->first_ns);
        ADD_AS(out, uint64_t, file->last_ns);
}

/* Only a file that has all the session's samples may carry it: else it would hold more than asked.
 */
static int write_features(struct perf_file *file, struct error *err)
{
        const struct source *source = &file->export->source;
        struct destination *destination = &file->export->destination;
        bool is_whole = !is_narrowed(source) && field(source->run, ending) &&
                        field_number(source->run, run_count) == 1;
        struct file_section table[MAX_FEATURES];
        uint64_t table_at = tell(file);

        if (is_whole)
                begin_feature(file, FEATURE_SESSION);
        uint64_t start = table_at + file->n_features * sizeof(*table);

        int r = seek(file, start, err);
        if (r == 0)
                r = destination_drain(destination, &file->features, err);
        if (r == 0 && is_whole)
                r = whole_append(file->export, err);
        if (r < 0)
                return r;

        file->feature_starts[file->n_features] = tell(file) - start;
        for (size_t i = 0; i < file->n_features; i++)
                table[i] = (struct file_section){ start + file->feature_starts[i],
                                                  file->feature_starts[i + 1] -
                                                          file->feature_starts[i] };
        return seek(file, table_at, err)
                       ?: destination_write(destination, table, start - table_at, err);
}

static int write_head(struct perf_file *file, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer head = { 0 };
        struct file_section ids = { sizeof(file->header), sizeof(uint64_t) };

        buffer_add(&head, &file->header, sizeof(file->header));
        FOREACH_SAMPLED(i, file)
                ADD_AS(&head, uint64_t, event_id(i));
        FOREACH_SAMPLED(i, file) {
                buffer_add(&head, &file->events[i].attr, ATTR_BYTES);
                buffer_add(&head, &ids, sizeof(ids));
                ids.offset += ids.size;
        }
        return seek(file, 0, err) ?: destination_drain(&file->export->destination, &head, err);
}

static void add_notes(const struct perf_file *file)
{
        struct export_info *info = file->export->source.export;

        if (file->lacks_attrs || file->records.lacks_mappings)
                notes_add(info, "this run was stored without mappings and event attributes, so the "
                                "file maps only the pages that were sampled, and lacks the events' "
                                "rates and modifiers");
        if (file->records.has_kernel && file->records.kernel_text == 0)
                notes_add(info, "the kernel's load address is not known here, so perf names its "
                                "functions rightly only in the boot of the run; --format script "
                                "has pmud's names");
}

int perf_data_export(struct export *export, struct error *err)
{
        CLEANUP(perf_file_clear) struct perf_file file = { export };
        struct perf_file_header *header = &file.header;
        struct utsname machine;

        uname(&machine);
        list_events(&file, export->source.run);
        file.records.kernel_text = find_kernel_text(&export->source, &machine);

        memcpy(header->magic, PERF_DATA_MAGIC, sizeof(header->magic));
        header->size = sizeof(*header);
        header->attr_size = ATTR_ENTRY_BYTES;
        header->attrs.offset = sizeof(*header) + file.n_sampled * sizeof(uint64_t);
        header->attrs.size = file.n_sampled * ATTR_ENTRY_BYTES;
        header->data.offset = header->attrs.offset + header->attrs.size;

        int r = write_records(&file, err);
        if (r < 0)
                return r;

        add_features(&file, &machine);
        add_notes(&file);
        return write_features(&file, err) ?: write_head(&file, err);
}
