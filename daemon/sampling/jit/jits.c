#include "daemon/sampling/jit/jits.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "daemon/base/table.h"
#include "daemon/sampling/jit/protocol.h"
#include "daemon/sampling/symbols/sandboxed.h"
#include "daemon/sampling/symbols/spaces.h"

/* How long a process's samples may take to arrive, after its start and after its end. */
#define GRACE_NS (3 * NS_PER_S)

enum {
        MAX_ADDRESSES = 1 << 18,
        /* Of earlier segments, which wait for a map that is written at the exit. */
        MAX_OLD_ADDRESSES = 1 << 15,
        MAX_MAPS_BYTES = 16 << 20,
        /* After a process's files have killed so many children, it does without. */
        MAX_KILLS = 2,
};

static const struct sandboxed_program jit_program = { "pmud-jit", "sampling/jit",
                                                      "a JIT's samples may get no names" };

struct sampled_address {
        uint64_t segment;
        uint64_t address;
        /* Of the last name that was logged. The hash is 0 before the first. */
        uint64_t name_hash;
        uint64_t from_ns;
};

/* One process. */
struct watch {
        /* 0 for a free one. */
        pid_t pid;
        /* NULL while only its jitdump has been seen. */
        const struct object *object;
        /* It is kept open, since a private one goes with the process. May be NULL. */
        struct target_root *tmp;
        int map_fd;
        int dump_fd;
        uint64_t used_ns;
        uint64_t refreshed_ns;
        /* When it was first found gone, or 0. */
        uint64_t gone_ns;
        unsigned n_kills;
        /* In the order of their segments. The first so many have the names that the child has. */
        struct table addresses;
        uint32_t n_current;
};

struct jits {
        struct priv *priv;
        pid_t default_pid;
        bool is_frugal;
        uint64_t start_ns;
        namer_output *output;
        void *context;
        struct sandboxed child;
        char reply[JIT_MAX_REPLY_BYTES];
        struct watch watches[JIT_MAX_PROCESSES];
        struct names_log log;
        uint64_t logged_segment;
        /* The newest segment, and the size of its names. */
        uint64_t segment;
        size_t n_name_bytes;
};

struct jits *jits_new(struct priv *priv, pid_t pid, bool is_frugal, namer_output *output,
                      void *context)
{
        struct jits *jits = calloc(1, sizeof(*jits));
        if (!jits)
                return NULL;

        jits->priv = priv;
        jits->default_pid = pid;
        jits->is_frugal = is_frugal;
        jits->output = output;
        jits->context = context;
        jits->child.program = &jit_program;
        return jits;
}

void jits_begin(struct jits *jits, uint64_t start_ns)
{
        jits->start_ns = start_ns;
}

/* Gives the child's result, and what follows it. */
static int call_child(struct jits *jits, struct watch *watch, struct jit_request *request, int fd,
                      struct cursor *ret_rest)
{
        struct jit_reply reply;
        struct sandboxed_exchange exchange = {
                .request = { { request, sizeof(*request) } },
                .fds = { fd },
                .n_fds = fd >= 0,
                .reply = { { &reply, sizeof(reply) }, { jits->reply, sizeof(jits->reply) } },
        };

        request->size = sizeof(*request);
        request->slot = (uint32_t)(watch - jits->watches);
        request->born_us = watch->object ? watch->object->since_us : 0;

        ssize_t size = sandboxed_call(&jits->child, &exchange);
        if (size < 0) {
                watch->n_kills++;
                return (int)size;
        }
        if (ret_rest)
                *ret_rest = (struct cursor){ (const uint8_t *)jits->reply, (size_t)size };
        return reply.result;
}

static void watch_clear(struct jits *jits, struct watch *watch)
{
        if (watch->pid == 0)
                return;

        if (jits->child.pid > 0 && (watch->map_fd >= 0 || watch->dump_fd >= 0))
                call_child(jits, watch, &(struct jit_request){ .operation = JIT_FORGET }, -1, NULL);
        object_unref(watch->object);
        target_root_free(watch->tmp);
        close_cleanup(&watch->map_fd);
        close_cleanup(&watch->dump_fd);
        table_clear(&watch->addresses);
        *watch = (struct watch){ 0 };
}

void jits_free(struct jits *jits)
{
        if (!jits)
                return;

        sandboxed_stop(&jits->child);
        for (size_t i = 0; i < JIT_MAX_PROCESSES; i++)
                watch_clear(jits, &jits->watches[i]);
        names_log_clear(&jits->log);
        free(jits);
}

static bool is_dump(const struct object *object)
{
        return object->kind == OBJECT_KIND_FILE && objects_is_jitdump(object->path);
}

bool jits_care_about(const struct object *object)
{
        return object->kind == OBJECT_KIND_JIT || is_dump(object);
}

/* NULL if not even a stand-in can be had. */
static struct target_root *find_root(struct jits *jits, const struct mapped_object *mapped)
{
        const pid_t pids[] = { mapped->pid, mapped->parent, jits->default_pid, getpid() };
        struct target_root *root = NULL;

        for (size_t i = 0; i < ARRAY_SIZE(pids) && !root; i++)
                if (pids[i] > 0 && target_root_new(&root, jits->priv, pids[i]) == 0 && i > 0)
                        root->inner_pid = mapped->pid;
        return root;
}

static void open_dump(struct jits *jits, struct watch *watch, const struct target_root *root,
                      const struct mapped_object *dump)
{
        if (root && watch->dump_fd < 0)
                watch->dump_fd = target_open_mapped(
                        jits->priv, root, watch->pid,
                        &(struct mapped_file){ dump->start, dump->end, dump->object->identity.inode,
                                               dump->object->path });
}

/* For a process that has mapped its dump before the recording began. */
static void find_dump(struct jits *jits, struct watch *watch, const struct target_root *root)
{
        CLEANUP(close) int fd = target_open_maps(jits->priv, watch->pid);
        CLEANUP(buffer_clear) struct buffer maps = { 0 };
        struct spaces spaces;

        if (fd < 0 || buffer_add_file(&maps, fd, MAX_MAPS_BYTES) < 0 || maps.size == 0 ||
            !strstr(maps.data, "/jit-"))
                return;

        spaces_init(&spaces);
        struct space *space = spaces_add_process(&spaces, watch->pid, "");
        if (space)
                spaces_add_maps(&spaces, space, maps.data);
        for (size_t i = 0; space && i < space->n_mappings; i++) {
                const struct mapping *mapping = &space->mappings[i];

                if (is_dump(mapping->object))
                        open_dump(jits, watch, root,
                                  &(struct mapped_object){ mapping->object, .start = mapping->start,
                                                           .end = mapping->end });
        }
        spaces_clear(&spaces);
}

static void open_tmp(struct jits *jits, struct watch *watch, const struct target_root *root)
{
        struct target_root *tmp;

        if (root && target_tmp_new(&tmp, jits->priv, root) == 0) {
                target_root_free(watch->tmp);
                watch->tmp = tmp;
        }
}

/* Most processes with anonymous code write no map, and asking the helper costs far more. */
static bool may_have_new_map(const struct watch *watch)
{
        struct stat named, held;
        char name[32];

        snprintf(name, sizeof(name), "perf-%d.map", watch->tmp->inner_pid);
        if (fstatat(watch->tmp->fd, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
                return errno != ENOENT;
        return watch->map_fd < 0 || fstat(watch->map_fd, &held) < 0 ||
               named.st_dev != held.st_dev || named.st_ino != held.st_ino;
}

/* A map may have been replaced. One that has been deleted stays open. */
static void open_map(struct jits *jits, struct watch *watch)
{
        if (!watch->tmp || !may_have_new_map(watch))
                return;

        int fd = target_open_perf_map(jits->priv, watch->tmp);
        if (fd >= 0) {
                close_cleanup(&watch->map_fd);
                watch->map_fd = fd;
        }
}

static struct watch *find_watch(struct jits *jits, const struct mapped_object *mapped)
{
        bool is_code = mapped->object->kind == OBJECT_KIND_JIT;
        struct watch *found = NULL;

        for (struct watch *watch = jits->watches; watch < jits->watches + JIT_MAX_PROCESSES;
             watch++) {
                if (watch->object == mapped->object)
                        return watch;
                if (watch->pid == mapped->pid && watch->gone_ns == 0 &&
                    (is_code ? !watch->object : watch->dump_fd < 0) &&
                    (!found || watch->used_ns > found->used_ns))
                        found = watch;
        }
        return found;
}

/* Displaces one that has no samples if it can, and of those the one that was used longest ago. */
static struct watch *add_watch(struct jits *jits, pid_t pid)
{
        struct watch *watch = jits->watches;

        for (struct watch *other = watch; other < jits->watches + JIT_MAX_PROCESSES; other++) {
                int more = (other->addresses.n_entries > 0) - (watch->addresses.n_entries > 0);

                if (more < 0 || (more == 0 && other->used_ns < watch->used_ns))
                        watch = other;
        }
        watch_clear(jits, watch);
        *watch = (struct watch){
                .pid = pid,
                .map_fd = -1,
                .dump_fd = -1,
                .addresses = TABLE_OF(struct sampled_address,
                                      offsetof(struct sampled_address, name_hash), MAX_ADDRESSES),
        };
        return watch;
}

static struct watch *take_watch(struct jits *jits, const struct mapped_object *mapped)
{
        struct watch *watch = find_watch(jits, mapped) ?: add_watch(jits, mapped->pid);

        watch->used_ns = monotonic_ns();
        if (watch->object == mapped->object)
                return watch;

        CLEANUP(target_root_free) struct target_root *root = find_root(jits, mapped);
        if (is_dump(mapped->object)) {
                open_dump(jits, watch, root, mapped);
                return watch;
        }
        watch->object = object_ref(mapped->object);
        open_tmp(jits, watch, root);
        if (watch->dump_fd < 0)
                find_dump(jits, watch, root);
        return watch;
}

void jits_notice(struct jits *jits, const struct mapped_object *mapped)
{
        if (mapped->pid > 0 && jits_care_about(mapped->object))
                take_watch(jits, mapped);
}

static void read_files(struct jits *jits, struct watch *watch)
{
        const int fds[] = { [JIT_READ_MAP] = watch->map_fd, [JIT_READ_DUMP] = watch->dump_fd };

        for (uint32_t i = 0; i < ARRAY_SIZE(fds) && watch->n_kills < MAX_KILLS; i++)
                if (fds[i] >= 0 && call_child(jits, watch, &(struct jit_request){ .operation = i },
                                              fds[i], NULL) > 0)
                        watch->n_current = 0;
}

static bool wants_polling(const struct jits *jits, const struct watch *watch, uint64_t now_ns)
{
        return watch->object && watch->gone_ns == 0 &&
               (!jits->is_frugal || watch->map_fd >= 0 || watch->dump_fd >= 0) &&
               (watch->addresses.n_entries > 0 || now_ns < watch->used_ns + GRACE_NS);
}

bool jits_want_polling(const struct jits *jits)
{
        uint64_t now_ns = monotonic_ns();

        for (size_t i = 0; i < JIT_MAX_PROCESSES; i++)
                if (wants_polling(jits, &jits->watches[i], now_ns))
                        return true;
        return false;
}

void jits_poll(struct jits *jits)
{
        uint64_t now_ns = monotonic_ns();

        for (size_t i = 0; i < JIT_MAX_PROCESSES; i++) {
                if (!wants_polling(jits, &jits->watches[i], now_ns))
                        continue;
                open_map(jits, &jits->watches[i]);
                read_files(jits, &jits->watches[i]);
        }
}

static void flush_log(struct jits *jits, uint64_t next_segment)
{
        if (next_segment != jits->logged_segment)
                jits->output(jits->context, jits->logged_segment, &jits->log);
        jits->logged_segment = next_segment;
}

/* A name holds until one that is logged later begins. */
static void log_name(struct jits *jits, const struct watch *watch, struct sampled_address *sampled,
                     uint64_t from_ns, const char *name)
{
        size_t size = strlen(name) + 1;
        uint64_t hash = hash_bytes(HASH_SEED, name, size) | 1;

        if (hash == sampled->name_hash || size > SYMBOL_MAX_NAME_BYTES ||
            jits->n_name_bytes + size > NAMES_MAX_BYTES)
                return;

        sampled->name_hash = hash;
        sampled->from_ns = from_ns;
        jits->n_name_bytes += size;
        flush_log(jits, sampled->segment);
        names_log_place(&jits->log,
                        &(struct code_place){ .object = watch->object->id,
                                              .start = sampled->address,
                                              .size = 1,
                                              .from_ns = from_ns - MIN(from_ns, jits->start_ns),
                                              .lines = &(struct source_line){ name },
                                              .n_lines = 1 });
}

static void log_names(struct jits *jits, const struct watch *watch, struct sampled_address *sampled,
                      struct cursor *in)
{
        for (uint64_t n_left = cursor_varint(in); n_left > 0; n_left--) {
                uint64_t from_ns = cursor_varint(in);
                const char *name = cursor_text(in);

                if (in->failed)
                        return;
                if (sampled->name_hash == 0 || from_ns > sampled->from_ns)
                        log_name(jits, watch, sampled, from_ns, name);
                else if (n_left == 1)
                        /* The child no longer knows the name before this one. */
                        log_name(jits, watch, sampled, MAX(watch->refreshed_ns, sampled->from_ns),
                                 name);
        }
}

static void look_up(struct jits *jits, struct watch *watch)
{
        struct sampled_address *all = watch->addresses.entries;
        struct jit_request request = { .operation = JIT_LOOK_UP };
        struct cursor in;

        while (watch->n_current < watch->addresses.n_entries && watch->n_kills < MAX_KILLS) {
                request.n_addresses =
                        MIN(watch->addresses.n_entries - watch->n_current, JIT_MAX_ADDRESSES);
                for (size_t i = 0; i < request.n_addresses; i++)
                        request.addresses[i] = all[watch->n_current + i].address;

                if (call_child(jits, watch, &request, -1, &in) < 0 || in.size == 0)
                        return;
                for (size_t i = 0; i < request.n_addresses && in.size > 0; i++)
                        log_names(jits, watch, &all[watch->n_current++], &in);
        }
}

static void drop_old_addresses(struct watch *watch, uint64_t segment)
{
        CLEANUP(table_clear) struct table old = watch->addresses;

        watch->addresses = TABLE_OF(struct sampled_address, old.key_size, old.max_entries);
        watch->n_current = 0;
        for (uint32_t i = 0; i < old.n_entries; i++) {
                const struct sampled_address *sampled = TABLE_AT(&old, struct sampled_address, i);
                bool waits = sampled->name_hash == 0 && old.n_entries - i <= MAX_OLD_ADDRESSES;
                int index = sampled->segment == segment || waits
                                    ? table_intern(&watch->addresses, sampled)
                                    : -1;

                if (index >= 0)
                        *TABLE_AT(&watch->addresses, struct sampled_address, index) = *sampled;
        }
}

static void refresh(struct jits *jits, struct watch *watch)
{
        CLEANUP(target_root_free) struct target_root *root = NULL;
        uint64_t now_ns = monotonic_ns();

        if (watch->gone_ns == 0 && kill(watch->pid, 0) < 0 && errno == ESRCH)
                watch->gone_ns = now_ns;
        if (watch->addresses.n_entries == 0)
                return;

        /* It may have changed its root or its user since. */
        if (watch->map_fd < 0 && watch->dump_fd < 0 && watch->gone_ns == 0 &&
            target_root_new(&root, jits->priv, watch->pid) == 0)
                open_tmp(jits, watch, root);
        open_map(jits, watch);
        read_files(jits, watch);
        if (watch->map_fd >= 0 || watch->dump_fd >= 0)
                look_up(jits, watch);
        watch->refreshed_ns = monotonic_ns();
}

static int compare_lookups(const void *a, const void *b)
{
        const struct name_lookup *x = a, *y = b;

        return (x->mapped.object->id > y->mapped.object->id) -
               (x->mapped.object->id < y->mapped.object->id);
}

/* Each process is dealt with at once, since the next may displace it. */
static void add_lookups(struct jits *jits, const struct name_lookup *lookups, size_t n_lookups)
{
        CLEANUP(free) struct name_lookup *ours = NULL;
        size_t n_ours = 0;

        for (size_t i = 0; i < n_lookups; i++)
                if (lookups[i].mapped.object->kind == OBJECT_KIND_JIT && ARRAY_APPEND(ours, n_ours))
                        ours[n_ours - 1] = lookups[i];
        if (ours)
                qsort(ours, n_ours, sizeof(*ours), compare_lookups);

        for (size_t i = 0; i < n_ours;) {
                struct watch *watch = take_watch(jits, &ours[i].mapped);

                for (; i < n_ours && ours[i].mapped.object == watch->object; i++)
                        table_intern(&watch->addresses,
                                     &(struct sampled_address){ ours[i].segment, ours[i].offset });
                refresh(jits, watch);
        }
}

void jits_resolve(struct jits *jits, const struct name_lookup *lookups, size_t n_lookups)
{
        bool is_new_segment = n_lookups > 0 && lookups[0].segment > jits->segment;
        uint64_t now_ns = monotonic_ns();

        if (is_new_segment) {
                jits->segment = lookups[0].segment;
                jits->n_name_bytes = 0;
        }
        add_lookups(jits, lookups, n_lookups);

        for (struct watch *watch = jits->watches; watch < jits->watches + JIT_MAX_PROCESSES;
             watch++) {
                if (watch->pid > 0 && watch->refreshed_ns < now_ns)
                        refresh(jits, watch);
                if (watch->gone_ns > 0 && now_ns > watch->gone_ns + GRACE_NS)
                        watch_clear(jits, watch);
                else if (watch->pid > 0 && is_new_segment)
                        drop_old_addresses(watch, jits->segment);
        }
        flush_log(jits, 0);
}
