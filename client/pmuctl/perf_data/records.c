#include "client/pmuctl/perf_data/records.h"

#include <search.h>
#include <sys/mman.h>

enum {
        RECORD_FINISHED_ROUND = 68,
        MISC_BUILD_ID_HAS_SIZE = 1 << 15,
        BUILD_ID_BYTES = 20,
        /* Every machine's pages are a multiple of it. */
        PAGE_BYTES = 4096,
        /* Of mappings and threads. Beyond it they are forgotten, and told again as needed. */
        MAX_TOLD = 1 << 17,
        SAMPLES_PER_ROUND = 4096,
};

struct told_mapping {
        int32_t pid;
        uint64_t start;
        uint64_t end;
        uint64_t file_offset;
        char path[];
};

struct told_thread {
        int32_t tid;
        char name[];
};

static void forget(struct records *records)
{
        tdestroy(steal(records->mappings), free);
        tdestroy(steal(records->threads), free);
        records->n_told = 0;
}

void records_clear(struct records *records)
{
        forget(records);
        tdestroy(steal(records->objects), free);
        buffer_clear(&records->out);
        buffer_clear(&records->build_ids);
}

void add_padded_text(struct buffer *out, const char *text)
{
        size_t length = strlen(text);

        buffer_add(out, text, length);
        buffer_add(out, (char[8]){ 0 }, 8 - length % 8);
}

/* Gives where it begins, for record_end(). */
static size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
        size_t start = out->size;

        buffer_add(out, &(struct perf_event_header){ type, misc },
                   sizeof(struct perf_event_header));
        return start;
}

static void record_end(struct buffer *out, size_t start)
{
        if (out->failed)
                exit_no_memory();
        memcpy(out->data + start + offsetof(struct perf_event_header, size),
               &(uint16_t){ (uint16_t)(out->size - start) }, sizeof(uint16_t));
}

static void add_task(struct buffer *out, int32_t pid, int32_t tid)
{
        ADD_AS(out, int32_t, pid);
        ADD_AS(out, int32_t, tid);
}

static void add_cpu(struct buffer *out, uint32_t cpu)
{
        ADD_AS(out, uint32_t, cpu);
        ADD_AS(out, uint32_t, 0);
}

/* Every record but a sample ends with a sample's ids. */
static void record_end_with_ids(struct buffer *out, size_t start, const struct perf_sample *sample)
{
        add_task(out, sample->pid, sample->tid);
        ADD_AS(out, uint64_t, sample->time_ns);
        add_cpu(out, sample->cpu);
        ADD_AS(out, uint64_t, event_id(sample->event));
        record_end(out, start);
}

static int compare_threads(const void *a, const void *b)
{
        const struct told_thread *x = a, *y = b;

        return (x->tid > y->tid) - (x->tid < y->tid);
}

static void tell_name(struct records *records, const struct perf_sample *sample, int32_t tid,
                      const char *name)
{
        struct told_thread **slot =
                tfind(&(struct told_thread){ tid }, &records->threads, compare_threads);

        if (!name || (slot && string_equal((*slot)->name, name)))
                return;

        struct told_thread *thread = allocated(malloc(sizeof(*thread) + strlen(name) + 1));
        thread->tid = tid;
        memcpy(thread->name, name, strlen(name) + 1);
        if (slot) {
                free(*slot);
                *slot = thread;
        } else {
                allocated(tsearch(thread, &records->threads, compare_threads));
                records->n_told++;
        }

        size_t start = record_begin(&records->out, PERF_RECORD_COMM, 0);
        add_task(&records->out, sample->pid, tid);
        add_padded_text(&records->out, name);
        record_end_with_ids(&records->out, start, sample);
}

static int compare_texts(const void *a, const void *b)
{
        return strcmp(a, b);
}

static void list_build_id(struct records *records, const struct place *place)
{
        CLEANUP(free) char *key = string_format("%s %s", place->build_id, place->object);
        struct buffer *out = &records->build_ids;
        uint8_t id[BUILD_ID_BYTES + 4] = { 0 };

        if (tfind(key, &records->objects, compare_texts))
                return;
        allocated(tsearch(steal(key), &records->objects, compare_texts));

        size_t start = record_begin(out, 0, PERF_RECORD_MISC_USER | MISC_BUILD_ID_HAS_SIZE);
        id[BUILD_ID_BYTES] = (uint8_t)hex_to_bytes(place->build_id, id, BUILD_ID_BYTES);
        ADD_AS(out, int32_t, -1);
        buffer_add(out, id, sizeof(id));
        add_padded_text(out, place->object);
        record_end(out, start);
}

static void add_mapping(struct records *records, const struct perf_sample *sample,
                        const struct told_mapping *mapping, const char *build_id)
{
        struct buffer *out = &records->out;
        uint8_t id[4 + BUILD_ID_BYTES] = { 0 };

        id[0] = (uint8_t)hex_to_bytes(build_id, id + 4, BUILD_ID_BYTES);
        size_t start =
                record_begin(out, PERF_RECORD_MMAP2,
                             PERF_RECORD_MISC_USER | (id[0] ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
        add_task(out, sample->pid, sample->tid);
        ADD_AS(out, uint64_t, mapping->start);
        ADD_AS(out, uint64_t, mapping->end - mapping->start);
        ADD_AS(out, uint64_t, mapping->file_offset);
        buffer_add(out, id, sizeof(id));
        ADD_AS(out, uint32_t, PROT_READ | PROT_EXEC);
        ADD_AS(out, uint32_t, MAP_PRIVATE);
        add_padded_text(out, mapping->path);
        record_end_with_ids(out, start, sample);
}

/* Those that overlap are equal, and a tree holds no such two. */
static int compare_mappings(const void *a, const void *b)
{
        const struct told_mapping *x = a, *y = b;

        if (x->pid != y->pid)
                return x->pid < y->pid ? -1 : 1;
        return x->end <= y->start ? -1 : x->start >= y->end;
}

static struct told_mapping *find_mapping(struct records *records, const struct told_mapping *range)
{
        struct told_mapping **slot = tfind(range, &records->mappings, compare_mappings);

        return slot ? *slot : NULL;
}

static void tell_mapping(struct records *records, const struct perf_sample *sample,
                         const struct place *place)
{
        const char *path = place->kind == PLACE_JIT ? "//anon" : place->object;
        struct told_mapping *old = find_mapping(
                records, &(struct told_mapping){ sample->pid, place->address, place->address + 1 });
        uint64_t bias = place->address - place->offset;

        /* An address in no mapping must not take its name from one that the process once had. */
        if (old ? old->start - old->file_offset == bias && string_equal(old->path, path)
                : place->kind == PLACE_UNKNOWN)
                return;

        struct told_mapping *mapping = allocated(malloc(sizeof(*mapping) + strlen(path) + 1));
        *mapping = (struct told_mapping){ sample->pid, place->mapping_start, place->mapping_end };
        if (mapping->end <= mapping->start) {
                mapping->start = place->address - place->address % PAGE_BYTES;
                mapping->end = add_saturating(mapping->start, PAGE_BYTES);
                records->lacks_mappings |= place->kind != PLACE_UNKNOWN;
        }
        mapping->file_offset = mapping->start - bias;
        memcpy(mapping->path, path, strlen(path) + 1);

        while ((old = find_mapping(records, mapping))) {
                tdelete(old, &records->mappings, compare_mappings);
                free(old);
        }
        allocated(tsearch(mapping, &records->mappings, compare_mappings));
        records->n_told++;
        add_mapping(records, sample, mapping, place->build_id);
        if (place->build_id)
                list_build_id(records, place);
}

static void add_kernel_mapping(struct records *records, const struct perf_sample *sample,
                               const char *name, uint64_t address, uint64_t size,
                               uint64_t file_offset)
{
        struct buffer *out = &records->out;
        size_t start = record_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

        add_task(out, -1, 0);
        ADD_AS(out, uint64_t, address);
        ADD_AS(out, uint64_t, size);
        ADD_AS(out, uint64_t, file_offset);
        add_padded_text(out, name);
        record_end_with_ids(out, start, sample);
}

static void tell_place(struct records *records, const struct perf_sample *sample,
                       const struct place *place)
{
        if (!place_is_kernel(place)) {
                tell_mapping(records, sample, place);
        } else if (place->kind == PLACE_KERNEL && !records->has_kernel) {
                /* By the address of _text, perf moves the symbols of a later boot. */
                uint64_t start = records->kernel_text ?: 1ULL << 63;

                add_kernel_mapping(records, sample, "[kernel.kallsyms]_text", start,
                                   UINT64_MAX - start, records->kernel_text);
                records->has_kernel = true;
        } else if (place->kind == PLACE_WITHHELD && !records->has_withheld) {
                /* perf takes it for a module without symbols, and so looks none up for address 0.
                 */
                add_kernel_mapping(records, sample, "[kernel]", 0, PAGE_BYTES, 0);
                records->has_withheld = true;
        }
}

static void add_chain(struct buffer *out, const struct perf_sample *sample)
{
        size_t count_at = out->size;
        uint64_t context = 0;

        ADD_AS(out, uint64_t, 0);
        for (size_t i = 0; i < sample->n_places; i++) {
                const struct place *place = sample->places[i];
                uint64_t own = place_is_kernel(place) ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

                if (own != context)
                        ADD_AS(out, uint64_t, context = own);
                /* Rubbish that looks like a context would make perf drop the whole chain. */
                ADD_AS(out, uint64_t, place->address < PERF_CONTEXT_MAX ? place->address : 0);
        }
        if (!out->failed)
                memcpy(out->data + count_at,
                       &(uint64_t){ (out->size - count_at) / sizeof(uint64_t) - 1 },
                       sizeof(uint64_t));
}

uint64_t records_sample_type(const struct perf_sample *sample)
{
        return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
               PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
               (sample && sample->has_stack ? PERF_SAMPLE_CALLCHAIN : 0) |
               (sample && sample->has_branches ? PERF_SAMPLE_BRANCH_STACK : 0);
}

void records_add_sample(struct records *records, const struct perf_sample *sample)
{
        struct buffer *out = &records->out;

        if (records->n_told >= MAX_TOLD)
                forget(records);
        if (sample->pid != sample->tid)
                tell_name(records, sample, sample->pid, sample->process);
        tell_name(records, sample, sample->tid, sample->thread);
        for (size_t i = 0; i < sample->n_places; i++)
                tell_place(records, sample, sample->places[i]);

        size_t start = record_begin(out, PERF_RECORD_SAMPLE,
                                    place_is_kernel(sample->places[0]) ? PERF_RECORD_MISC_KERNEL
                                                                       : PERF_RECORD_MISC_USER);
        ADD_AS(out, uint64_t, event_id(sample->event));
        ADD_AS(out, uint64_t, sample->places[0]->address);
        add_task(out, sample->pid, sample->tid);
        ADD_AS(out, uint64_t, sample->time_ns);
        add_cpu(out, sample->cpu);
        ADD_AS(out, uint64_t, sample->period);
        if (sample->has_stack)
                add_chain(out, sample);
        if (sample->has_branches) {
                ADD_AS(out, uint64_t, sample->n_branches);
                buffer_add(out, sample->branches, sample->n_branches * sizeof(*sample->branches));
        }
        record_end(out, start);

        if (++records->n_samples % SAMPLES_PER_ROUND == 0)
                records_end_round(records);
}

void records_add_lost(struct records *records, size_t event, uint64_t n_lost, uint64_t time_ns)
{
        size_t start = record_begin(&records->out, PERF_RECORD_LOST_SAMPLES, 0);

        ADD_AS(&records->out, uint64_t, n_lost);
        record_end_with_ids(&records->out, start,
                            &(struct perf_sample){ .time_ns = time_ns, .event = event });
}

void records_end_round(struct records *records)
{
        record_end(&records->out, record_begin(&records->out, RECORD_FINISHED_ROUND, 0));
}
