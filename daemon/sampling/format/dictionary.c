#include "daemon/sampling/format/dictionary.h"

#include "daemon/sampling/format/names.h"
#include "proto/limits.h"

/* The first four are also the indexes of n_packed. */
enum {
        LANES,
        TASKS,
        PLACEMENTS,
        NODES,
        NODE_OFFSETS,
        N_COLUMNS
};

void dictionary_init(struct dictionary *dictionary)
{
        const uint32_t limit = DICTIONARY_MAX_ENTRIES;

        *dictionary = (struct dictionary){
                .lanes = TABLE_OF(struct lane, sizeof(struct lane), limit),
                .tasks = TABLE_OF(struct task, sizeof(struct task), limit),
                .placements = TABLE_OF(struct placement, sizeof(struct placement), limit),
                .node_index = TABLE_OF(struct node, sizeof(struct node), limit),
        };
}

void dictionary_clear(struct dictionary *dictionary)
{
        table_clear(&dictionary->lanes);
        table_clear(&dictionary->tasks);
        table_clear(&dictionary->placements);
        table_clear(&dictionary->node_index);
        free(steal(dictionary->nodes));
        dictionary->n_nodes = 0;
}

void dictionary_empty(struct dictionary *dictionary)
{
        table_empty(&dictionary->lanes);
        table_empty(&dictionary->tasks);
        table_empty(&dictionary->placements);
        table_empty(&dictionary->node_index);
        dictionary->n_nodes = 0;
        memset(dictionary->n_packed, 0, sizeof(dictionary->n_packed));
}

size_t dictionary_memory_bytes(const struct dictionary *dictionary)
{
        return table_memory_bytes(&dictionary->lanes) + table_memory_bytes(&dictionary->tasks) +
               table_memory_bytes(&dictionary->placements) +
               table_memory_bytes(&dictionary->node_index) +
               dictionary->n_nodes * sizeof(*dictionary->nodes);
}

bool dictionary_has_room(const struct dictionary *dictionary)
{
        uint32_t most = MAX(MAX(dictionary->lanes.n_entries, dictionary->tasks.n_entries),
                            MAX(dictionary->placements.n_entries, dictionary->n_nodes));

        return most + STACK_MAX_FRAMES <= DICTIONARY_MAX_ENTRIES;
}

/* Pages that no node reaches are never touched. */
static bool reserve_nodes(struct dictionary *dictionary)
{
        if (!dictionary->nodes)
                dictionary->nodes = malloc(DICTIONARY_MAX_ENTRIES * sizeof(*dictionary->nodes));
        return dictionary->nodes;
}

static uint32_t depth_below(const struct dictionary *dictionary, uint32_t caller)
{
        return 1 + (caller ? dictionary_node(dictionary, caller)->depth : 0);
}

int dictionary_add_node(struct dictionary *dictionary, const struct node *node)
{
        struct node key = *node;

        if (!reserve_nodes(dictionary))
                return -ENOMEM;
        key.depth = depth_below(dictionary, node->caller);

        int index = table_intern(&dictionary->node_index, &key);
        if (index == (int)dictionary->n_nodes)
                dictionary->nodes[dictionary->n_nodes++] = key;
        return index < 0 ? index : index + 1;
}

/* A function is often near its caller. */
static uint64_t expected_offset(const struct dictionary *dictionary, uint32_t caller,
                                uint64_t placement)
{
        const struct node *node = caller ? dictionary_node(dictionary, caller) : NULL;

        return node && node->placement == placement ? node->offset : 0;
}

static void encode_entries(struct dictionary *dictionary, struct buffer *columns)
{
        uint32_t *next = dictionary->n_packed;

        while (next[LANES] < dictionary->lanes.n_entries) {
                const struct lane *lane = TABLE_AT(&dictionary->lanes, struct lane, next[LANES]++);

                buffer_add_varint(&columns[LANES], lane->cpu);
                buffer_add_varint(&columns[LANES], lane->event);
                buffer_add_varint(&columns[LANES], lane->fields);
        }
        while (next[TASKS] < dictionary->tasks.n_entries) {
                const struct task *task = TABLE_AT(&dictionary->tasks, struct task, next[TASKS]++);

                buffer_add_varint(&columns[TASKS], (uint32_t)task->pid);
                buffer_add_varint(&columns[TASKS], (uint32_t)task->tid - (uint32_t)task->pid);
                buffer_add(&columns[TASKS], task->process, TASK_NAME_BYTES);
                buffer_add(&columns[TASKS], task->thread, TASK_NAME_BYTES);
        }
        while (next[PLACEMENTS] < dictionary->placements.n_entries) {
                const struct placement *placement =
                        TABLE_AT(&dictionary->placements, struct placement, next[PLACEMENTS]++);

                buffer_add_varint(&columns[PLACEMENTS], placement->object);
                buffer_add_varint(&columns[PLACEMENTS], placement->bias);
        }
        while (next[NODES] < dictionary->n_nodes) {
                const struct node *node = dictionary_node(dictionary, ++next[NODES]);
                uint64_t distance =
                        node->offset - expected_offset(dictionary, node->caller, node->placement);

                buffer_add_varint(&columns[NODES], next[NODES] - node->caller);
                buffer_add_varint(&columns[NODES],
                                  (uint64_t)node->placement << 1 | node->is_return);
                buffer_add_varint(&columns[NODE_OFFSETS], zigzag_encode((int64_t)distance));
        }
}

int dictionary_pack(struct dictionary *dictionary, struct buffer *out, ZSTD_CCtx *compressor)
{
        struct buffer columns[N_COLUMNS] = { 0 };
        bool any = false;

        encode_entries(dictionary, columns);
        for (size_t i = 0; i < N_COLUMNS; i++)
                any |= columns[i].size > 0 || columns[i].failed;

        int r = any ? columns_pack(out, compressor, columns, N_COLUMNS) : 0;
        for (size_t i = 0; i < N_COLUMNS; i++)
                buffer_clear(&columns[i]);
        return r;
}

/* The writer never repeats an entry, and a repeat would shift the numbers of all later ones. */
static int add_new(struct table *table, const void *key)
{
        uint32_t expected = table->n_entries;
        int index = table_intern(table, key);

        return index == -ENOMEM ? index : index == (int)expected ? 0 : -EBADMSG;
}

static int decode_lane(struct dictionary *dictionary, struct cursor *columns)
{
        uint64_t cpu = column_number(&columns[LANES]);
        uint64_t event = column_number(&columns[LANES]);
        uint64_t fields = column_number(&columns[LANES]);

        if (cpu >= LIMIT_CPUS || event >= LIMIT_EVENTS)
                return -EBADMSG;
        return add_new(&dictionary->lanes, &(struct lane){ cpu, event, fields });
}

static int decode_task(struct dictionary *dictionary, struct cursor *columns)
{
        struct task task = { .pid = (int32_t)column_number(&columns[TASKS]) };

        task.tid = (int32_t)(column_number(&columns[TASKS]) + (uint32_t)task.pid);

        const char *names = cursor_take(&columns[TASKS], 2 * TASK_NAME_BYTES);
        if (!names)
                return -EBADMSG;
        memcpy(task.process, names, TASK_NAME_BYTES - 1);
        memcpy(task.thread, names + TASK_NAME_BYTES, TASK_NAME_BYTES - 1);
        return add_new(&dictionary->tasks, &task);
}

static int decode_placement(struct dictionary *dictionary, struct cursor *columns)
{
        struct placement placement = { .object = column_number(&columns[PLACEMENTS]) };

        placement.bias = column_number(&columns[PLACEMENTS]);
        if (placement.object >= NAMES_MAX_OBJECTS)
                return -EBADMSG;
        return add_new(&dictionary->placements, &placement);
}

static int decode_node(struct dictionary *dictionary, struct cursor *columns)
{
        uint32_t number = dictionary->n_nodes + 1;
        uint64_t to_caller = column_number(&columns[NODES]);
        uint64_t placement = column_number(&columns[NODES]);

        if (number > DICTIONARY_MAX_ENTRIES || to_caller == 0 || to_caller > number ||
            placement >> 1 >= dictionary->placements.n_entries)
                return -EBADMSG;

        uint32_t caller = number - (uint32_t)to_caller, depth = depth_below(dictionary, caller);
        if (depth > STACK_MAX_FRAMES)
                return -EBADMSG;

        uint64_t distance = (uint64_t)zigzag_decode(column_number(&columns[NODE_OFFSETS]));
        dictionary->nodes[dictionary->n_nodes++] = (struct node){
                .offset = expected_offset(dictionary, caller, placement >> 1) + distance,
                .caller = caller,
                .placement = placement >> 1,
                .is_return = placement & 1,
                .depth = depth,
        };
        return 0;
}

int dictionary_unpack(struct dictionary *dictionary, struct cursor packed)
{
        static int (*const decoders[])(struct dictionary *, struct cursor *) = {
                [LANES] = decode_lane,
                [TASKS] = decode_task,
                [PLACEMENTS] = decode_placement,
                [NODES] = decode_node,
        };
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct cursor columns[N_COLUMNS];

        if (packed.size == 0)
                return 0;
        if (!reserve_nodes(dictionary))
                return -ENOMEM;

        int r = columns_unpack(columns, N_COLUMNS, &plain, packed);
        for (size_t i = 0; i < ARRAY_SIZE(decoders); i++)
                while (r == 0 && columns[i].size > 0) {
                        r = decoders[i](dictionary, columns);
                        if (columns[i].failed || columns[NODE_OFFSETS].failed)
                                return -EBADMSG;
                }
        return r;
}
