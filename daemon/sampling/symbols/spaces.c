#include "daemon/sampling/symbols/spaces.h"

#include <sys/sysmacros.h>

#define EXITED_KEEP_NS NS_PER_S
/* Their exits may be among the records that were lost. */
#define DOUBTED_KEEP_NS (60 * NS_PER_S)

enum {
        /* Programs are run again and again, so some that nobody has mapped are worth keeping. */
        SPARE_OBJECT_BYTES = 1 << 20
};

void spaces_init(struct spaces *spaces)
{
        *spaces = (struct spaces){
                .wall_offset_us = wall_clock_us() - (int64_t)(monotonic_ns() / NS_PER_US),
                .version = 1,
        };
        TAILQ_INIT(&spaces->exited);
}

static struct thread **find_link(struct spaces *spaces, pid_t tid)
{
        struct thread **link = &spaces->threads[(unsigned)tid % SPACES_THREAD_BUCKETS];

        while (*link && (*link)->tid != tid)
                link = &(*link)->next_in_bucket;
        return link;
}

static struct thread *find_tid(const struct spaces *spaces, pid_t tid)
{
        return *find_link((struct spaces *)spaces, tid);
}

static void remove_thread(struct spaces *spaces, struct thread *thread)
{
        if (!thread)
                return;

        *find_link(spaces, thread->tid) = thread->next_in_bucket;
        if (thread->exit_ns > 0)
                TAILQ_REMOVE(&spaces->exited, thread, link);
        if (--thread->space->n_threads == 0) {
                spaces->n_mappings -= thread->space->n_mappings;
                free(thread->space->mappings);
                free(thread->space);
        }
        spaces->n_threads--;
        spaces->version++;
        free(thread);
}

void spaces_clear(struct spaces *spaces)
{
        for (size_t i = 0; i < SPACES_THREAD_BUCKETS; i++)
                for (struct thread *thread = spaces->threads[i], *next; thread; thread = next) {
                        next = thread->next_in_bucket;
                        remove_thread(spaces, thread);
                }
        objects_clear(&spaces->objects);
}

void spaces_doubt(struct spaces *spaces, uint64_t now_ns)
{
        for (size_t i = 0; i < SPACES_THREAD_BUCKETS; i++)
                for (struct thread *thread = spaces->threads[i], *next; thread; thread = next) {
                        next = thread->next_in_bucket;
                        thread->space->doubted_ns = thread->space->doubted_ns ?: now_ns;
                        if (thread->space->doubted_ns + DOUBTED_KEEP_NS < now_ns)
                                remove_thread(spaces, thread);
                }
        spaces->version++;
}

/* Padded with NULs, since names are compared as bytes. */
static void set_name(char name[static 16], const char *text)
{
        memset(name, 0, 16);
        memcpy(name, text, strnlen(text, 15));
}

struct thread *spaces_add_thread(struct spaces *spaces, struct space *space, pid_t tid,
                                 const char *name)
{
        struct thread *old = find_tid(spaces, tid);

        if (old && old->space == space && old->exit_ns == 0)
                return old;
        if (!old && spaces->n_threads >= SPACES_MAX_THREADS)
                return NULL;

        struct thread *thread = calloc(1, sizeof(*thread));
        if (!thread)
                return NULL;
        thread->tid = tid;
        thread->space = space;
        set_name(thread->name, name);
        space->n_threads++;

        remove_thread(spaces, old);
        spaces->version++;
        *find_link(spaces, tid) = thread;
        spaces->n_threads++;
        return thread;
}

struct space *spaces_add_process(struct spaces *spaces, pid_t pid, const char *name)
{
        CLEANUP(free) struct space *space = calloc(1, sizeof(*space));
        if (!space)
                return NULL;

        space->pid = pid;
        space->version = ++spaces->version;
        set_name(space->name, name);
        return spaces_add_thread(spaces, space, pid, name) ? steal(space) : NULL;
}

bool spaces_thread_lives(const struct spaces *spaces, pid_t pid, pid_t tid)
{
        const struct thread *thread = find_tid(spaces, tid);

        return thread && thread->space->pid == pid && thread->exit_ns == 0;
}

static struct thread *find_in_process(const struct spaces *spaces, pid_t pid, pid_t tid)
{
        struct thread *thread = find_tid(spaces, tid);

        return thread && thread->space->pid == pid ? thread : NULL;
}

/* A thread that is new, or in doubt, has the space of its process's main thread. */
struct thread *spaces_find_thread(struct spaces *spaces, pid_t pid, pid_t tid)
{
        struct thread *thread = find_in_process(spaces, pid, tid > 0 ? tid : pid);
        if (thread && thread->space->doubted_ns == 0)
                return thread;

        const struct thread *leader = find_in_process(spaces, pid, pid);
        if (!leader || (thread && thread->space == leader->space))
                return thread;
        return spaces_add_thread(spaces, leader->space, tid, thread ? thread->name : "");
}

/* The index of the first mapping that ends above the address. */
static size_t first_above(const struct space *space, uint64_t address)
{
        size_t low = 0, high = space->n_mappings;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (space->mappings[middle].end <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

const struct mapping *space_find_mapping(const struct space *space, uint64_t address)
{
        size_t at = first_above(space, address);

        return at < space->n_mappings && space->mappings[at].start <= address ? &space->mappings[at]
                                                                              : NULL;
}

/* Without room for a change, nothing known is safer than something stale. */
static const struct mapping *drop_mappings(struct spaces *spaces, struct space *space)
{
        spaces->n_mappings -= space->n_mappings;
        space->n_mappings = 0;
        free(steal(space->mappings));
        return NULL;
}

/* Cuts the new mapping out of those that it overlaps. */
static const struct mapping *insert_mapping(struct spaces *spaces, struct space *space,
                                            const struct mapping *added)
{
        size_t first = first_above(space, added->start), last = first, n_pieces = 0;
        struct mapping pieces[3];

        while (last < space->n_mappings && space->mappings[last].start < added->end)
                last++;
        if (first < last && space->mappings[first].start < added->start) {
                pieces[n_pieces] = space->mappings[first];
                pieces[n_pieces++].end = added->start;
        }
        size_t at = first + n_pieces;
        pieces[n_pieces++] = *added;
        if (first < last && space->mappings[last - 1].end > added->end) {
                pieces[n_pieces] = space->mappings[last - 1];
                pieces[n_pieces++].start = added->end;
        }

        space->version = ++spaces->version;
        size_t n = space->n_mappings - (last - first) + n_pieces;
        if (spaces->n_mappings - space->n_mappings + n > SPACES_MAX_MAPPINGS)
                return drop_mappings(spaces, space);

        struct mapping *all =
                reallocarray(space->mappings, MAX(n, space->n_mappings), sizeof(*all));
        if (!all)
                return drop_mappings(spaces, space);
        memmove(all + first + n_pieces, all + last, (space->n_mappings - last) * sizeof(*all));
        memcpy(all + first, pieces, n_pieces * sizeof(*all));

        spaces->n_mappings += n - space->n_mappings;
        space->mappings = all;
        space->n_mappings = n;
        return &all[at];
}

static int64_t wall_us(const struct spaces *spaces, uint64_t time_ns)
{
        return (int64_t)(time_ns / NS_PER_US) + spaces->wall_offset_us;
}

static int keep_mapped_objects(struct objects *kept, const struct spaces *spaces)
{
        /* Threads of one process are mostly neighbours. */
        const struct space *last = NULL;
        int r = 0;

        for (size_t i = 0; i < SPACES_THREAD_BUCKETS; i++)
                for (const struct thread *thread = spaces->threads[i]; thread;
                     thread = thread->next_in_bucket) {
                        if (thread->space == last)
                                continue;
                        last = thread->space;
                        r |= objects_keep(kept, last->jit);
                        for (size_t k = 0; k < last->n_mappings; k++)
                                r |= objects_keep(kept, last->mappings[k].object);
                }
        return r;
}

/* A run may see any number of programs come and go. */
static void drop_unmapped_objects(struct spaces *spaces)
{
        struct objects kept = { .n_added = spaces->objects.n_added };

        int r = keep_mapped_objects(&kept, spaces);
        objects_clear(r == 0 ? &spaces->objects : &kept);
        if (r == 0)
                spaces->objects = kept;
        spaces->n_mapped_bytes = spaces->objects.n_bytes;
        spaces->version++;
}

/* A program that wants its code in huge pages copies it to anonymous ones, at the same addresses.
 */
static bool replaces_text(const struct space *space, const struct mapping *anonymous)
{
        const struct mapping *old = space_find_mapping(space, anonymous->start);

        return old && space->program > 0 && old->object->id == space->program &&
               anonymous->end <= old->end;
}

static const struct mapping *add_mapping(struct spaces *spaces, struct space *space,
                                         const struct ring_record *record)
{
        struct mapping mapping = {
                .start = record->mapping.start,
                .end = record->mapping.start + record->mapping.size,
        };

        if (mapping.end <= mapping.start)
                return NULL;

        if (objects_is_anonymous(record->mapping.path, &record->mapping.identity)) {
                if (replaces_text(space, &mapping))
                        return NULL;
                space->jit = space->jit ?: objects_add_jit(&spaces->objects, space->born_us);
                mapping.object = space->jit;
        } else {
                mapping.object = objects_intern(&spaces->objects, record->mapping.path,
                                                &record->mapping.identity, mapping.start,
                                                wall_us(spaces, record->time_ns));
                if (mapping.object->kind == OBJECT_KIND_FILE)
                        mapping.bias = mapping.start - record->mapping.file_offset;
                else if (mapping.object->path)
                        mapping.bias = mapping.start;
        }
        if (space->program == 0 && mapping.object->kind == OBJECT_KIND_FILE)
                space->program = mapping.object->id;
        return insert_mapping(spaces, space, &mapping);
}

static bool is_code_line(const char *line)
{
        const char *space_after_range = strchr(line, ' ');

        return space_after_range && strnlen(space_after_range, 4) == 4 &&
               space_after_range[3] == 'x';
}

static bool parse_maps_line(struct ring_record *ret, const char *line)
{
        unsigned major, minor;
        uint64_t end;
        int path_at = 0;

        *ret = (struct ring_record){ .time_ns = monotonic_ns() };
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                   &ret->mapping.start, &end, &ret->mapping.file_offset, &major, &minor,
                   &ret->mapping.identity.inode, &path_at) != 6)
                return false;

        ret->mapping.size = end - ret->mapping.start;
        ret->mapping.identity.device = makedev(major, minor);
        ret->mapping.path = line + path_at;
        return true;
}

/* A file's mapping that touches the record's, with the offset that the record would have in it. */
static bool parse_neighbour(struct ring_record *ret, const char *line,
                            const struct ring_record *record)
{
        uint64_t start = record->mapping.start;

        if (!parse_maps_line(ret, line) || ret->mapping.path[0] != '/' ||
            objects_is_anonymous(ret->mapping.path, &ret->mapping.identity) ||
            objects_is_jitdump(ret->mapping.path) ||
            start + ret->mapping.file_offset < ret->mapping.start)
                return false;

        ret->mapping.file_offset += start - ret->mapping.start;
        return ret->mapping.start + ret->mapping.size == start ||
               start + record->mapping.size == ret->mapping.start;
}

/*
 * Anonymous code that continues a file's code is that file's, moved to huge pages. So is code
 * between two of its other segments, if those agree on where in the file it would be.
 */
static void restore_moved_text(struct ring_record *record, const char *before, const char *after)
{
        struct ring_record low, high;
        bool has_low = parse_neighbour(&low, before, record);
        bool has_high = parse_neighbour(&high, after, record);
        bool agree = has_low && has_high && low.mapping.file_offset == high.mapping.file_offset &&
                     strcmp(low.mapping.path, high.mapping.path) == 0;
        const struct ring_record *file = agree || (has_low && is_code_line(before)) ? &low
                                         : has_high && is_code_line(after)          ? &high
                                                                                    : record;

        record->mapping.file_offset = file->mapping.file_offset;
        record->mapping.identity = file->mapping.identity;
        record->mapping.path = file->mapping.path;
}

void spaces_add_maps(struct spaces *spaces, struct space *space, char *text)
{
        const char *before = "", *line = strsep(&text, "\n");

        for (const char *after; line; before = line, line = after) {
                struct ring_record record;

                after = strsep(&text, "\n");
                if (!is_code_line(line) || !parse_maps_line(&record, line))
                        continue;
                if (after && objects_is_anonymous(record.mapping.path, &record.mapping.identity))
                        restore_moved_text(&record, before, after);
                add_mapping(spaces, space, &record);
        }
}

void space_date_mappings(struct space *space, const struct space *before, uint64_t now_ns)
{
        for (size_t i = 0; i < space->n_mappings; i++) {
                struct mapping *mapping = &space->mappings[i];
                const struct mapping *old = space_find_mapping(before, mapping->start);
                bool is_same = old && old->bias == mapping->bias &&
                               string_equal(old->object->path, mapping->object->path);

                mapping->since_ns = is_same ? old->since_ns : now_ns;
        }
        space->known_since_ns = now_ns;
}

static void apply_fork(struct spaces *spaces, const struct ring_record *record)
{
        const struct thread *parent = find_tid(spaces, record->parent_tid);

        if (record->tid == record->parent_tid)
                return;
        if (!parent || (record->pid != record->tid && parent->space->pid != record->pid)) {
                remove_thread(spaces, find_tid(spaces, record->tid));
                return;
        }
        if (record->pid != record->tid) {
                spaces_add_thread(spaces, parent->space, record->tid, parent->name);
                return;
        }

        const struct space *from = parent->space;
        struct space *space = spaces_add_process(spaces, record->pid, parent->name);
        if (!space)
                return;
        space->parent = from->pid;
        space->program = from->program;
        space->born_us = wall_us(spaces, record->time_ns);
        space->known_since_ns = from->known_since_ns;
        space->doubted_ns = from->doubted_ns;
        if (from->n_mappings == 0 || spaces->n_mappings + from->n_mappings > SPACES_MAX_MAPPINGS)
                return;

        space->mappings = calloc(from->n_mappings, sizeof(*from->mappings));
        if (!space->mappings)
                return;
        memcpy(space->mappings, from->mappings, from->n_mappings * sizeof(*from->mappings));
        space->n_mappings = from->n_mappings;
        spaces->n_mappings += from->n_mappings;
}

static void apply_exec(struct spaces *spaces, const struct ring_record *record)
{
        const struct thread *before = find_tid(spaces, record->pid);
        pid_t parent = before ? before->space->parent : 0;

        struct space *space = spaces_add_process(spaces, record->pid, record->name);
        if (!space)
                return;
        space->parent = parent;
        space->exec_ns = record->time_ns;
        space->born_us = wall_us(spaces, record->time_ns);
}

static void apply_name(struct spaces *spaces, const struct ring_record *record)
{
        struct thread *thread = spaces_find_thread(spaces, record->pid, record->tid);
        if (!thread)
                return;

        set_name(thread->name, record->name);
        if (record->tid == record->pid)
                set_name(thread->space->name, record->name);
        spaces->version++;
}

static void apply_exit(struct spaces *spaces, const struct ring_record *record)
{
        struct thread *thread = find_tid(spaces, record->tid);

        if (thread && thread->exit_ns == 0) {
                thread->exit_ns = MAX(record->time_ns, 1);
                TAILQ_INSERT_TAIL(&spaces->exited, thread, link);
        }
        while ((thread = TAILQ_FIRST(&spaces->exited)) &&
               add_saturating(thread->exit_ns, EXITED_KEEP_NS) < record->time_ns)
                remove_thread(spaces, thread);
}

const struct mapping *spaces_apply(struct spaces *spaces, const struct ring_record *record)
{
        const struct thread *thread;

        /* Every task outside our pid namespace is 0. */
        if (record->kind == RING_OTHER || record->pid <= 0 || record->tid <= 0)
                return NULL;

        switch (record->kind) {
        case RING_MAPPING:
                if (spaces->objects.n_bytes > spaces->n_mapped_bytes + SPARE_OBJECT_BYTES)
                        drop_unmapped_objects(spaces);
                thread = spaces_find_thread(spaces, record->pid, record->tid);
                return thread ? add_mapping(spaces, thread->space, record) : NULL;
        case RING_NAME:
                apply_name(spaces, record);
                break;
        case RING_EXEC:
                apply_exec(spaces, record);
                break;
        case RING_FORK:
                apply_fork(spaces, record);
                break;
        case RING_EXIT:
                apply_exit(spaces, record);
                break;
        default:
                break;
        }
        return NULL;
}
