#include "daemon/sampling/format/dictionary.h"

#include "proto/limits.h"

/* The columns' tags, which are stored. The first four are also indexes of n_packed. */
enum {
        SAMPLERS,
        TASKS,
        MAPPINGS,
        NODES,
        NODE_OFFSETS,
        N_IN_VERSION_1,
        ATTRS = N_IN_VERSION_1,
        SAMPLER_ATTRS,
        TASK_CGROUPS,
        MAPPING_RANGES,
        N_COLUMNS
};

enum {
        /* The last index of n_packed. */
        PACKED_ATTRS = NODES + 1
};

_Static_assert((int)N_COLUMNS <= COLUMNS_MAX_TAGS, "merging keeps them all");

void dictionary_init(struct dictionary *dictionary)
{
        const uint32_t limit = DICTIONARY_MAX_ENTRIES;

        *dictionary = (struct dictionary){
                .attrs = TABLE_OF(struct perf_event_attr, sizeof(struct perf_event_attr), limit),
                .samplers = TABLE_OF(struct sampler, sizeof(struct sampler), limit),
                .tasks = TABLE_OF(struct task, sizeof(struct task), limit),
                .mappings = TABLE_OF(struct stored_mapping, sizeof(struct stored_mapping), limit),
                .node_index = TABLE_OF(struct node, sizeof(struct node), limit),
        };
}

void dictionary_clear(struct dictionary *dictionary)
{
        table_clear(&dictionary->attrs);
        table_clear(&dictionary->samplers);
        table_clear(&dictionary->tasks);
        table_clear(&dictionary->mappings);
        table_clear(&dictionary->node_index);
        free(steal(dictionary->unpacked_nodes));
        dictionary->nodes = NULL;
        dictionary->n_nodes = 0;
}

void dictionary_empty(struct dictionary *dictionary)
{
        table_empty(&dictionary->attrs);
        table_empty(&dictionary->samplers);
        table_empty(&dictionary->tasks);
        table_empty(&dictionary->mappings);
        table_empty(&dictionary->node_index);
        dictionary->n_nodes = 0;
        memset(dictionary->n_packed, 0, sizeof(dictionary->n_packed));
}

size_t dictionary_memory_bytes(const struct dictionary *dictionary)
{
        return table_memory_bytes(&dictionary->samplers) + table_memory_bytes(&dictionary->tasks) +
               table_memory_bytes(&dictionary->mappings) +
               table_memory_bytes(&dictionary->node_index) +
               (dictionary->unpacked_nodes ? dictionary->n_nodes * sizeof(struct node) : 0);
}

bool dictionary_has_room(const struct dictionary *dictionary)
{
        uint32_t most = MAX(MAX(dictionary->samplers.n_entries, dictionary->tasks.n_entries),
                            MAX(dictionary->mappings.n_entries, dictionary->n_nodes));

        return most + STACK_MAX_FRAMES <= DICTIONARY_MAX_ENTRIES;
}

/* Pages that no node reaches are never touched. */
static bool reserve_nodes(struct dictionary *dictionary)
{
        if (!dictionary->unpacked_nodes)
                dictionary->unpacked_nodes = malloc(DICTIONARY_MAX_ENTRIES * sizeof(struct node));
        dictionary->nodes = dictionary->unpacked_nodes;
        return dictionary->nodes;
}

static uint32_t depth_below(const struct dictionary *dictionary, uint32_t caller)
{
        return 1 + (caller ? dictionary_node(dictionary, caller)->depth : 0);
}

int dictionary_add_node(struct dictionary *dictionary, const struct node *node)
{
        struct node key = *node;

        key.depth = depth_below(dictionary, node->caller);

        int index = table_intern(&dictionary->node_index, &key);
        dictionary->nodes = dictionary->node_index.entries;
        dictionary->n_nodes = dictionary->node_index.n_entries;
        return index < 0 ? index : index + 1;
}

struct frame segment_describe(const struct segment_view *segment, uint32_t number, uint64_t time_ns)
{
        if (number == 0)
                return (struct frame){ .object = "[unknown]" };

        const struct node *node = dictionary_node(segment->dictionary, number);
        return names_describe(segment->names, dictionary_mapping(segment->dictionary, node)->object,
                              node->offset, node_code_offset(node), time_ns);
}

size_t segment_describe_lines(const struct segment_view *segment, uint32_t number, uint64_t time_ns,
                              struct frame ret[static PLACE_MAX_FUNCTIONS])
{
        ret[0] = segment_describe(segment, number, time_ns);
        if (number == 0)
                return 1;

        const struct node *node = dictionary_node(segment->dictionary, number);
        const struct code_place *place = names_find_lines(
                segment->names, dictionary_mapping(segment->dictionary, node)->object,
                node_code_offset(node), time_ns);

        ret[0].is_return = node->is_return;
        for (size_t i = 0; place && i < place->n_lines; i++) {
                if (i > 0) {
                        ret[i] = ret[0];
                        ret[i].symbol = place->lines[i].function;
                        ret[i].entry = 0;
                        ret[i].inline_depth = (uint16_t)i;
                }
                ret[i].file = place->lines[i].file;
                ret[i].line = (uint32_t)place->lines[i].line;
        }
        return place ? place->n_lines : 1;
}

/* A function is often near its caller. */
static uint64_t expected_offset(const struct dictionary *dictionary, uint32_t caller,
                                uint64_t mapping)
{
        const struct node *node = caller ? dictionary_node(dictionary, caller) : NULL;

        return node && node->mapping == mapping ? node->offset : 0;
}

static void encode_sources(struct dictionary *dictionary, struct buffer *columns)
{
        uint32_t *next = dictionary->n_packed;

        while (next[PACKED_ATTRS] < dictionary->attrs.n_entries) {
                buffer_add_varint(&columns[ATTRS], sizeof(struct perf_event_attr));
                buffer_add(
                        &columns[ATTRS],
                        TABLE_AT(&dictionary->attrs, struct perf_event_attr, next[PACKED_ATTRS]++),
                        sizeof(struct perf_event_attr));
        }
        while (next[SAMPLERS] < dictionary->samplers.n_entries) {
                const struct sampler *sampler =
                        TABLE_AT(&dictionary->samplers, struct sampler, next[SAMPLERS]++);

                buffer_add_varint(&columns[SAMPLERS], sampler->cpu);
                buffer_add_varint(&columns[SAMPLERS], sampler->event);
                buffer_add_varint(&columns[SAMPLERS], sampler->fields);
                buffer_add_varint(&columns[SAMPLER_ATTRS], sampler->attr);
        }
        while (next[TASKS] < dictionary->tasks.n_entries) {
                const struct task *task = TABLE_AT(&dictionary->tasks, struct task, next[TASKS]++);

                buffer_add_varint(&columns[TASKS], (uint32_t)task->pid);
                buffer_add_varint(&columns[TASKS], (uint32_t)task->tid - (uint32_t)task->pid);
                buffer_add(&columns[TASKS], task->process, TASK_NAME_BYTES);
                buffer_add(&columns[TASKS], task->thread, TASK_NAME_BYTES);
                buffer_add_varint(&columns[TASK_CGROUPS], task->cgroup);
        }
}

static void encode_code(struct dictionary *dictionary, struct buffer *columns)
{
        uint32_t *next = dictionary->n_packed;

        while (next[MAPPINGS] < dictionary->mappings.n_entries) {
                const struct stored_mapping *mapping =
                        TABLE_AT(&dictionary->mappings, struct stored_mapping, next[MAPPINGS]++);

                buffer_add_varint(&columns[MAPPINGS], mapping->object);
                buffer_add_varint(&columns[MAPPINGS], mapping->bias);
                buffer_add_varint(&columns[MAPPING_RANGES], mapping->start - mapping->bias);
                buffer_add_varint(&columns[MAPPING_RANGES], mapping->end - mapping->start);
        }
        while (next[NODES] < dictionary->n_nodes) {
                const struct node *node = dictionary_node(dictionary, ++next[NODES]);
                uint64_t distance =
                        node->offset - expected_offset(dictionary, node->caller, node->mapping);

                buffer_add_varint(&columns[NODES], next[NODES] - node->caller);
                buffer_add_varint(&columns[NODES], (uint64_t)node->mapping << 1 | node->is_return);
                buffer_add_varint(&columns[NODE_OFFSETS], zigzag_encode((int64_t)distance));
        }
}

int dictionary_pack(struct dictionary *dictionary, struct buffer *out, ZSTD_CCtx *compressor)
{
        struct buffer columns[N_COLUMNS] = { 0 };

        encode_sources(dictionary, columns);
        encode_code(dictionary, columns);
        return columns_pack(out, compressor, columns, N_COLUMNS);
}

/* The writer never repeats an entry, and a repeat would shift the numbers of all later ones. */
static int add_new(struct table *table, const void *key)
{
        uint32_t expected = table->n_entries;
        int index = table_intern(table, key);

        return index == -ENOMEM ? index : index == (int)expected ? 0 : -EBADMSG;
}

/* Its size is that of the writer's kernel headers. */
static int decode_attr(struct dictionary *dictionary, struct cursor *columns)
{
        struct perf_event_attr attr = { 0 };
        uint64_t size = column_number(&columns[ATTRS]);

        const void *bytes = cursor_take(&columns[ATTRS], size);
        if (!bytes)
                return -EBADMSG;
        memcpy(&attr, bytes, MIN(size, sizeof(attr)));
        return add_new(&dictionary->attrs, &attr);
}

static int decode_sampler(struct dictionary *dictionary, struct cursor *columns)
{
        uint64_t cpu = column_number(&columns[SAMPLERS]);
        uint64_t event = column_number(&columns[SAMPLERS]);
        uint64_t fields = column_number(&columns[SAMPLERS]);
        uint64_t attr = column_optional(&columns[SAMPLER_ATTRS]);

        if (cpu >= LIMIT_CPUS || event >= LIMIT_EVENTS || attr > dictionary->attrs.n_entries)
                return -EBADMSG;
        return add_new(&dictionary->samplers, &(struct sampler){ cpu, event, fields, attr });
}

static int decode_task(struct dictionary *dictionary, struct cursor *columns)
{
        struct task task = { .pid = (int32_t)column_number(&columns[TASKS]) };

        task.tid = (int32_t)(column_number(&columns[TASKS]) + (uint32_t)task.pid);
        task.cgroup = column_optional(&columns[TASK_CGROUPS]);

        const char *names = cursor_take(&columns[TASKS], 2 * TASK_NAME_BYTES);
        if (!names)
                return -EBADMSG;
        memcpy(task.process, names, TASK_NAME_BYTES - 1);
        memcpy(task.thread, names + TASK_NAME_BYTES, TASK_NAME_BYTES - 1);
        return add_new(&dictionary->tasks, &task);
}

static int decode_mapping(struct dictionary *dictionary, struct cursor *columns)
{
        struct stored_mapping mapping = { .object = column_number(&columns[MAPPINGS]) };

        mapping.bias = column_number(&columns[MAPPINGS]);
        if (columns[MAPPING_RANGES].size > 0) {
                mapping.start = mapping.bias + column_number(&columns[MAPPING_RANGES]);
                mapping.end = mapping.start + column_number(&columns[MAPPING_RANGES]);
        }
        return add_new(&dictionary->mappings, &mapping);
}

static int decode_node(struct dictionary *dictionary, struct cursor *columns)
{
        uint32_t number = dictionary->n_nodes + 1;
        uint64_t to_caller = column_number(&columns[NODES]);
        uint64_t mapping = column_number(&columns[NODES]);

        if (number > DICTIONARY_MAX_ENTRIES || to_caller == 0 || to_caller > number ||
            mapping >> 1 >= dictionary->mappings.n_entries)
                return -EBADMSG;

        uint32_t caller = number - (uint32_t)to_caller, depth = depth_below(dictionary, caller);
        if (depth > STACK_MAX_FRAMES)
                return -EBADMSG;

        uint64_t distance = (uint64_t)zigzag_decode(column_number(&columns[NODE_OFFSETS]));
        dictionary->nodes[dictionary->n_nodes++] = (struct node){
                .offset = expected_offset(dictionary, caller, mapping >> 1) + distance,
                .caller = caller,
                .mapping = mapping >> 1,
                .is_return = mapping & 1,
                .depth = depth,
        };
        return 0;
}

int dictionary_unpack(struct dictionary *dictionary, struct cursor packed)
{
        /* An entry refers only to those before it. */
        static const struct {
                size_t tag;
                int (*decode)(struct dictionary *dictionary, struct cursor *columns);
        } kinds[] = {
                { ATTRS, decode_attr },       { SAMPLERS, decode_sampler }, { TASKS, decode_task },
                { MAPPINGS, decode_mapping }, { NODES, decode_node },
        };
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[N_COLUMNS];

        if (packed.size == 0)
                return 0;
        if (!reserve_nodes(dictionary))
                return -ENOMEM;

        int r = columns_unpack(columns, N_COLUMNS, N_IN_VERSION_1, &plain, packed);
        for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
                while (r == 0 && columns[kinds[i].tag].size > 0 && !columns[kinds[i].tag].failed)
                        r = kinds[i].decode(dictionary, columns);
        for (size_t i = 0; i < N_COLUMNS && r == 0; i++)
                r = columns[i].failed ? -EBADMSG : 0;
        return r;
}
