#include "daemon/sampling/capture/stacks.h"

#include "daemon/sampling/symbols/proc_scan.h"

enum {
        REMEMBERED_FRAMES = 64,
        LOOKUP_SLOTS = 4093,
        /* Of the objects of one segment. */
        MAX_PATH_BYTES = 4 << 20,
};

/* The last sample on one CPU. */
struct recent {
        /* The spaces' at the time. 0: there has been none. */
        uint64_t version;
        pid_t pid;
        pid_t tid;
        uint64_t cgroup;
        uint32_t task;
        /* NULL if nothing is known of its mappings. */
        const struct space *space;
        /* Of the sample for which that was looked up. */
        uint64_t time_ns;
        const struct group_attrs *attrs;
        uint32_t sampler_number;
        /* The mapping of the last frame that was looked up, and its number. */
        struct mapping mapping;
        enum ring_context context;
        uint32_t mapping_number;
        /* Outermost first, each with its node. */
        size_t n_frames;
        struct ring_frame frames[REMEMBERED_FRAMES];
        uint32_t nodes[REMEMBERED_FRAMES];
};

struct stacks {
        struct dictionary *dictionary;
        struct spaces *spaces;
        struct priv *priv;
        bool hides_kernel;

        struct recent *recents[LIMIT_CPUS];
        struct name_lookup *lookups;
        size_t n_lookups;
        /* By offset, where a look-up of it may be. Many stacks pass through the same places. */
        uint32_t lookup_slots[LOOKUP_SLOTS];
        uint64_t segment;
        struct names_log log;
        /* The ids of the objects that the segment's log has, and inverted those of its cgroups. */
        struct table logged;
        size_t n_path_bytes;
};

struct stacks *stacks_new(struct dictionary *dictionary, struct spaces *spaces, struct priv *priv,
                          bool hides_kernel)
{
        struct stacks *stacks = calloc(1, sizeof(*stacks));
        if (!stacks)
                return NULL;

        stacks->dictionary = dictionary;
        stacks->spaces = spaces;
        stacks->priv = priv;
        stacks->hides_kernel = hides_kernel;
        stacks->segment = 1;
        stacks->logged = TABLE_OF(uint64_t, sizeof(uint64_t), NAMES_MAX_OBJECTS);
        return stacks;
}

void stacks_free(struct stacks *stacks)
{
        if (!stacks)
                return;

        stacks_begin_segment(stacks, 0);
        table_clear(&stacks->logged);
        name_lookups_free(stacks->lookups, stacks->n_lookups);
        free(stacks);
}

void stacks_begin_segment(struct stacks *stacks, uint64_t segment)
{
        for (size_t i = 0; i < LIMIT_CPUS; i++)
                free(steal(stacks->recents[i]));
        names_log_clear(&stacks->log);
        table_empty(&stacks->logged);
        stacks->n_path_bytes = 0;
        stacks->segment = segment;
}

bool stacks_have_room(const struct stacks *stacks)
{
        return dictionary_has_room(stacks->dictionary) && stacks->n_path_bytes < MAX_PATH_BYTES &&
               stacks->logged.n_entries + STACK_MAX_FRAMES < NAMES_MAX_OBJECTS;
}

struct name_lookup *stacks_take_lookups(struct stacks *stacks, size_t *n_ret)
{
        *n_ret = stacks->n_lookups;
        stacks->n_lookups = 0;
        return steal(stacks->lookups);
}

int stacks_pack_objects(struct stacks *stacks, struct buffer *out, ZSTD_CCtx *compressor)
{
        return names_log_pack(&stacks->log, out, compressor);
}

static void log_cgroup(struct stacks *stacks, const struct sample_origin *origin)
{
        uint64_t key = ~origin->cgroup;

        if (!origin->cgroup_path || table_find(&stacks->logged, &key) >= 0)
                return;
        table_intern(&stacks->logged, &key);
        stacks->n_path_bytes += strlen(origin->cgroup_path);
        names_log_cgroup(&stacks->log, origin->cgroup, origin->cgroup_path);
}

static int switch_task(struct stacks *stacks, struct recent *recent,
                       const struct sample_origin *origin)
{
        const struct thread *thread =
                proc_scan_find_thread(stacks->spaces, stacks->priv, origin->pid, origin->tid);
        struct task task = { .pid = origin->pid, .tid = origin->tid };

        if (thread) {
                memcpy(task.process, thread->space->name, sizeof(task.process));
                memcpy(task.thread, thread->name, sizeof(task.thread));
        } else if (origin->pid == 0) {
                task = (struct task){ .process = "swapper", .thread = "swapper" };
        }

        task.cgroup = origin->cgroup;
        log_cgroup(stacks, origin);
        int number = table_intern(&stacks->dictionary->tasks, &task);
        if (number < 0)
                return number;

        bool is_too_early = thread && origin->time_ns < thread->space->known_since_ns;
        recent->version = is_too_early ? 0 : stacks->spaces->version;
        recent->pid = origin->pid;
        recent->tid = origin->tid;
        recent->cgroup = origin->cgroup;
        recent->task = (uint32_t)number;
        recent->space = thread ? thread->space : NULL;
        recent->time_ns = origin->time_ns;
        recent->mapping = (struct mapping){ 0 };
        recent->n_frames = 0;
        return 0;
}

static int set_mapping(struct stacks *stacks, struct recent *recent, struct mapping mapping,
                       enum ring_context context)
{
        int mapping_number =
                table_intern(&stacks->dictionary->mappings,
                             &(struct stored_mapping){ mapping.bias, mapping.object->id,
                                                       mapping.start, mapping.end });
        if (mapping_number < 0)
                return mapping_number;

        recent->mapping = mapping;
        recent->context = context;
        recent->mapping_number = (uint32_t)mapping_number;
        return 0;
}

static int find_mapping(struct stacks *stacks, struct recent *recent,
                        const struct ring_frame *frame)
{
        const struct mapping kernel = { .end = UINT64_MAX,
                                        .object = &fixed_objects[OBJECT_KERNEL] };
        const struct mapping unknown = { .object = &fixed_objects[OBJECT_UNKNOWN] };
        const struct mapping *found = frame->context == CONTEXT_KERNEL ? &kernel : NULL;
        uint64_t address = frame->address - frame->is_return;

        if (frame->context == recent->context && address >= recent->mapping.start &&
            address < recent->mapping.end)
                return 0;
        if (frame->context == CONTEXT_USER && recent->space)
                found = space_find_mapping(recent->space, address);
        if (!found || found->since_ns > recent->time_ns)
                found = &unknown;
        return set_mapping(stacks, recent, *found, frame->context);
}

static void note_new_node(struct stacks *stacks, const struct space *space,
                          const struct mapping *mapping, const struct node *node)
{
        const struct object *object = mapping->object;
        uint64_t offset = node_code_offset(node);
        uint32_t *slot = &stacks->lookup_slots[offset % LOOKUP_SLOTS];

        if (object->path && table_find(&stacks->logged, &object->id) < 0) {
                table_intern(&stacks->logged, &object->id);
                stacks->n_path_bytes += strlen(object->path);
                names_log_object(&stacks->log, object->id, object->path);
                names_log_build_id(&stacks->log, object->id, object->identity.build_id,
                                   object->identity.build_id_size);
        }
        if (object->kind == OBJECT_KIND_OPAQUE ||
            (*slot < stacks->n_lookups && stacks->lookups[*slot].offset == offset &&
             stacks->lookups[*slot].mapped.object == object))
                return;

        *slot = (uint32_t)stacks->n_lookups;
        struct name_lookup *lookup = ARRAY_APPEND(stacks->lookups, stacks->n_lookups);
        if (lookup)
                *lookup = (struct name_lookup){
                        .mapped = { object_ref(object), space ? space->pid : 0,
                                    space ? space->parent : 0, mapping->start, mapping->end },
                        .offset = offset,
                        .segment = stacks->segment,
                };
}

/* In the recent mapping. */
static int add_node(struct stacks *stacks, const struct recent *recent, struct ring_frame frame,
                    uint32_t caller)
{
        struct node node = { frame.address - recent->mapping.bias, caller, recent->mapping_number,
                             frame.is_return };
        uint32_t n_before = stacks->dictionary->n_nodes;

        int number = dictionary_add_node(stacks->dictionary, &node);
        if (stacks->dictionary->n_nodes > n_before)
                note_new_node(stacks, recent->space, &recent->mapping, &node);
        return number;
}

/* The kernel's frames fold into one. In the user part of a chain, such an address is rubbish. */
static int add_withheld_frame(struct stacks *stacks, struct recent *recent,
                              const struct ring_frame *frame, uint32_t caller)
{
        const struct dictionary *dictionary = stacks->dictionary;
        bool is_rubbish = frame->context == CONTEXT_USER && frame->is_return;
        const struct object *object = &fixed_objects[is_rubbish ? OBJECT_UNKNOWN : OBJECT_WITHHELD];

        if (caller > 0 && !is_rubbish &&
            dictionary_mapping(dictionary, dictionary_node(dictionary, caller))->object ==
                    OBJECT_WITHHELD)
                return (int)caller;
        return set_mapping(stacks, recent, (struct mapping){ .object = object }, frame->context)
                       ?: add_node(stacks, recent, (struct ring_frame){ 0 }, caller);
}

static int add_frame(struct stacks *stacks, struct recent *recent, const struct ring_frame *frame,
                     uint32_t caller)
{
        if (stacks->hides_kernel &&
            (frame->context != CONTEXT_USER || address_may_be_kernel(frame->address)))
                return add_withheld_frame(stacks, recent, frame, caller);
        return find_mapping(stacks, recent, frame) ?: add_node(stacks, recent, *frame, caller);
}

static bool frames_equal(const struct ring_frame *a, const struct ring_frame *b)
{
        return a->address == b->address && a->context == b->context && a->is_return == b->is_return;
}

/* frames is innermost first. */
static int add_frames(struct stacks *stacks, struct recent *recent, const struct ring_frame *frames,
                      size_t n_frames)
{
        size_t depth = 0;

        while (depth < MIN(n_frames, recent->n_frames) &&
               frames_equal(&frames[n_frames - 1 - depth], &recent->frames[depth]))
                depth++;
        recent->n_frames = depth;

        int node = depth > 0 ? (int)recent->nodes[depth - 1] : 0;
        for (; depth < n_frames; depth++) {
                const struct ring_frame *frame = &frames[n_frames - 1 - depth];

                node = add_frame(stacks, recent, frame, (uint32_t)node);
                if (node < 0)
                        break;
                if (depth < REMEMBERED_FRAMES) {
                        recent->frames[depth] = *frame;
                        recent->nodes[recent->n_frames++] = (uint32_t)node;
                }
        }
        return node;
}

/* NULL without memory. */
static struct recent *find_recent(struct stacks *stacks, const struct sample_origin *origin)
{
        const struct member_attr *leader = &origin->attrs->members[0];
        const struct event_request *request = origin->attrs->sampling;
        struct recent **recent = &stacks->recents[origin->cpu];

        if (*recent && (*recent)->attrs == origin->attrs)
                return *recent;

        int attr = table_intern(&stacks->dictionary->attrs, &leader->attr);
        struct sampler sampler = {
                .cpu = (uint32_t)origin->cpu,
                .event = (uint16_t)(request->counted_event > 0 ? request->counted_event - 1
                                                               : leader->event),
                .fields = (request->pc || request->callchain ? SAMPLER_PC : 0) |
                          (request->callchain ? SAMPLER_STACK : 0) |
                          (request->branches ? SAMPLER_BRANCHES : 0),
                .attr = attr + 1,
        };
        int number = attr < 0 ? attr : table_intern(&stacks->dictionary->samplers, &sampler);
        if (number < 0 || (!*recent && !(*recent = calloc(1, sizeof(**recent)))))
                return NULL;
        (*recent)->attrs = origin->attrs;
        (*recent)->sampler_number = (uint32_t)number;
        return *recent;
}

int stacks_intern(struct stacks *stacks, struct sample *sample, const struct sample_origin *origin,
                  const struct ring_frame *frames, size_t n_frames)
{
        int r = 0;

        struct recent *recent = find_recent(stacks, origin);
        if (!recent)
                return -ENOMEM;

        if (recent->version != stacks->spaces->version || recent->tid != origin->tid ||
            recent->pid != origin->pid || recent->cgroup != origin->cgroup)
                r = switch_task(stacks, recent, origin);
        if (r == 0)
                r = add_frames(stacks, recent, frames, n_frames);
        if (r < 0)
                return r;

        sample->sampler = recent->sampler_number;
        sample->task = recent->task;
        sample->node = (uint32_t)r;
        return 0;
}
