#include "daemon/sampling/lines/line_finder.h"

#include <fcntl.h>
#include <pthread.h>

#include "daemon/base/table.h"
#include "daemon/sampling/lines/protocol.h"
#include "daemon/sampling/symbols/sandboxed.h"

/* Reading a file again costs much, but one that is held keeps its file system busy. */
#define KEEP_NS (60 * NS_PER_S)
#define HURRY_NS (5 * NS_PER_S)

enum {
        TIMEOUT_MS = 30000,
        /* Of all files together. */
        MAX_WAITING = 1 << 18,
        /* Of one segment. The texts are as they are logged, with their repeats. */
        MAX_PLACES = 1 << 17,
        MAX_LINES = 1 << 20,
        MAX_TEXT_BYTES = 64 << 20,
        /* The first death may be from the memory that other files took. */
        MAX_KILLS = 2,
};

static const struct sandboxed_program lines_program = { "pmud-lines", "sampling/lines",
                                                        "a file's samples may get no lines" };

struct wanted {
        uint64_t segment;
        uint64_t object;
        uint64_t offset;
};

/* One object's files. The child has them in the slot of the same number. */
struct source {
        /* NULL for a free one. */
        const struct object *object;
        struct target_root root;
        int fds[2];
        uint64_t used_ns;
        struct wanted *waiting;
        size_t n_waiting;
        /* While this is set, the thread that asks only adds to what is waiting. */
        bool is_in_work;
        /* The child has loaded it if this is its number of deaths plus one. */
        unsigned loaded_in;
        unsigned n_kills;
};

struct line_finder {
        struct priv *priv;
        namer_output *output;
        void *context;

        pthread_mutex_t lock;
        struct source sources[LINES_MAX_FILES];
        size_t n_waiting;

        /* The rest is the working thread's. */
        struct sandboxed child;
        char reply[LINES_MAX_REPLY_BYTES + 1];
        struct names_log log;
        /* The newest segment, and what has been done for it. */
        uint64_t segment;
        struct table done;
        size_t n_lines;
        size_t n_text_bytes;
};

struct line_finder *line_finder_new(struct priv *priv, namer_output *output, void *context)
{
        struct line_finder *finder = calloc(1, sizeof(*finder));
        if (!finder)
                return NULL;

        finder->priv = priv;
        finder->output = output;
        finder->context = context;
        pthread_mutex_init(&finder->lock, NULL);
        finder->child.program = &lines_program;
        finder->child.timeout_ms = TIMEOUT_MS;
        finder->done = TABLE_OF(struct wanted, sizeof(struct wanted), 2 * MAX_PLACES);
        return finder;
}

static void source_clear(struct source *source)
{
        if (!source->object)
                return;

        object_unref(source->object);
        close_cleanup(&source->root.fd);
        close_cleanup(&source->fds[0]);
        close_cleanup(&source->fds[1]);
        free(source->waiting);
        *source = (struct source){ 0 };
}

void line_finder_free(struct line_finder *finder)
{
        if (!finder)
                return;

        sandboxed_stop(&finder->child);
        for (size_t i = 0; i < LINES_MAX_FILES; i++)
                source_clear(&finder->sources[i]);
        table_clear(&finder->done);
        pthread_mutex_destroy(&finder->lock);
        free(finder);
}

void line_finder_hurry(struct line_finder *finder)
{
        finder->child.deadline_ns = monotonic_ns() + HURRY_NS;
}

static int duplicate(int fd)
{
        return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Without files it gives only one that is there. NULL if all have work. */
static struct source *take_source(struct line_finder *finder, const struct object *object,
                                  const struct object_files *files)
{
        struct source *idle = NULL;

        for (struct source *source = finder->sources; source < finder->sources + LINES_MAX_FILES;
             source++) {
                if (source->object == object)
                        return source;
                if (source->n_waiting == 0 && !source->is_in_work &&
                    (!idle || source->used_ns < idle->used_ns))
                        idle = source;
        }
        if (!idle || !files)
                return NULL;

        source_clear(idle);
        *idle = (struct source){ object_ref(object),
                                 *files->root,
                                 { duplicate(files->fd), duplicate(files->debug_fd) } };
        idle->root.fd = duplicate(files->root->fd);
        return idle;
}

bool line_finder_ask(void *context, const struct object_files *files,
                     const struct name_lookup *lookups, size_t n_lookups)
{
        const struct object *object = lookups[0].mapped.object;
        struct line_finder *finder = context;
        size_t i = 0;

        pthread_mutex_lock(&finder->lock);
        struct source *source = take_source(finder, object, files);
        for (; source && i < n_lookups && finder->n_waiting < MAX_WAITING; i++) {
                struct wanted *wanted = ARRAY_APPEND(source->waiting, source->n_waiting);
                if (!wanted)
                        break;

                *wanted = (struct wanted){ lookups[i].segment, object->id, lookups[i].offset };
                finder->n_waiting++;
        }
        if (source)
                source->used_ns = monotonic_ns();
        pthread_mutex_unlock(&finder->lock);
        return i == n_lookups;
}

/* Gives the size of what follows the reply, which is in finder->reply with a NUL. */
static ssize_t call_child(struct line_finder *finder, const struct source *source,
                          struct lines_request *request, const int fds[static 2],
                          struct lines_reply *reply)
{
        struct sandboxed_exchange exchange = {
                .request = { { request, sizeof(*request) } },
                .fds = { fds[0], fds[1] },
                .n_fds = fds[0] < 0 ? 0 : 1 + (fds[1] >= 0),
                .reply = { { reply, sizeof(*reply) }, { finder->reply, LINES_MAX_REPLY_BYTES } },
        };

        if (sandboxed_is_out_of_time(&finder->child))
                return -ETIMEDOUT;
        request->size = sizeof(*request);
        request->slot = (uint32_t)(source - finder->sources);

        ssize_t size = sandboxed_call(&finder->child, &exchange);
        if (size < 0)
                return size;
        finder->reply[size] = '\0';
        return reply->result == 0 ? size : -ENOEXEC;
}

static const int no_fds[] = { -1, -1 };

/* Takes the descriptor, or the failure to get one. */
static ssize_t load_linked(struct line_finder *finder, const struct source *source, int found)
{
        CLEANUP(close) int fd = found;

        return fd < 0 ? -ENOEXEC
                      : call_child(finder, source,
                                   &(struct lines_request){ .operation = LINES_LOAD_LINKED },
                                   (int[]){ fd, -1 }, &(struct lines_reply){ 0 });
}

/* A link that is not absolute starts in the directory of the file that has it. */
static void resolve_link(char path[static PATH_MAX], const struct source *source, const char *link)
{
        char own[PATH_MAX] = "", descriptor[32];

        snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d",
                 source->fds[source->fds[1] >= 0]);
        if (link[0] != '/' && readlink(descriptor, own, sizeof(own) - 1) < 0)
                own[0] = '\0';

        const char *slash = strrchr(own, '/');
        if (snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own, link) >=
            PATH_MAX)
                path[0] = '\0';
}

static ssize_t load(struct line_finder *finder, struct source *source)
{
        struct lines_request request = {
                .operation = LINES_LOAD,
                .claim = { source->object->identity, source->object->since_us, wall_clock_us() },
        };
        struct lines_reply reply;
        char path[PATH_MAX];

        ssize_t r = call_child(finder, source, &request, source->fds, &reply);
        if (r <= 0)
                return r;

        resolve_link(path, source, finder->reply);
        r = load_linked(finder, source, target_open_debug_path(finder->priv, &source->root, path));
        if (r == -ENOEXEC && reply.build_id_size <= sizeof(reply.build_id))
                r = load_linked(finder, source,
                                target_open_debug_file(finder->priv, &source->root, reply.build_id,
                                                       reply.build_id_size));
        return r == -ENOEXEC ? 0 : r;
}

static const char *take_text(struct line_finder *finder, struct cursor *in)
{
        const char *text = cursor_text(in);
        size_t size = text ? strlen(text) : 0;

        in->failed |= size >= SYMBOL_MAX_NAME_BYTES;
        finder->n_text_bytes += size;
        return size > 0 ? text : NULL;
}

static int log_place(struct line_finder *finder, const struct wanted *wanted, struct cursor *in)
{
        struct source_line lines[PLACE_MAX_FUNCTIONS];
        uint64_t n_lines = cursor_varint(in);

        for (size_t i = 0; i < MIN(n_lines, PLACE_MAX_FUNCTIONS); i++) {
                lines[i].function = take_text(finder, in);
                lines[i].file = take_text(finder, in);
                lines[i].line = cursor_varint(in);
        }
        if (in->failed || n_lines > PLACE_MAX_FUNCTIONS)
                return -EBADMSG;
        if (n_lines == 0 || !lines[0].file)
                return 0;

        finder->n_lines += n_lines;
        if (finder->n_lines > MAX_LINES || finder->n_text_bytes > MAX_TEXT_BYTES)
                return -ENOSPC;
        lines[0].function = NULL;
        names_log_place(&finder->log, &(struct code_place){ wanted->object, wanted->offset, 1,
                                                            .lines = lines, .n_lines = n_lines });
        return 0;
}

/* Gives how many it has dealt with. */
static ssize_t look_up_some(struct line_finder *finder, struct source *source,
                            const struct wanted *wanted, size_t n_wanted)
{
        struct lines_request request = { .operation = LINES_LOOK_UP,
                                         .n_offsets = (uint32_t)MIN(n_wanted, LINES_MAX_OFFSETS) };
        unsigned child = finder->child.n_deaths + 1;
        ssize_t r = source->loaded_in == child ? 0 : load(finder, source);
        size_t n = 0;

        if (r < 0)
                return r;
        source->loaded_in = child;

        for (size_t i = 0; i < request.n_offsets; i++)
                request.offsets[i] = wanted[i].offset;
        r = call_child(finder, source, &request, no_fds, &(struct lines_reply){ 0 });

        struct cursor in = { (const uint8_t *)finder->reply, (size_t)MAX(r, 0) };
        while (r >= 0 && in.size > 0 && n < request.n_offsets)
                r = log_place(finder, &wanted[n++], &in);
        finder->output(finder->context, wanted->segment, &finder->log);
        return r < 0 ? r : n > 0 ? (ssize_t)n : -EBADMSG;
}

/* They are of one segment. */
static void look_up(struct line_finder *finder, struct source *source, const struct wanted *wanted,
                    size_t n_wanted)
{
        while (n_wanted > 0 && source->n_kills < MAX_KILLS) {
                ssize_t n = look_up_some(finder, source, wanted, n_wanted);

                if (n == -ENOSPC)
                        break;
                if (n < 0)
                        source->n_kills += n == -EPIPE ? 1 : MAX_KILLS;
                wanted += MAX(n, 0);
                n_wanted -= (size_t)MAX(n, 0);
        }
        if (n_wanted > 0) {
                names_log_lines_cut(&finder->log, wanted->object);
                finder->output(finder->context, wanted->segment, &finder->log);
        }
}

/* Many stacks pass through one place, and each asks about it. */
static bool is_new(struct line_finder *finder, const struct wanted *wanted)
{
        if (wanted->segment > finder->segment) {
                finder->segment = wanted->segment;
                finder->n_lines = finder->n_text_bytes = 0;
                table_empty(&finder->done);
        }

        uint32_t n_before = finder->done.n_entries;
        int index = table_intern(&finder->done, wanted);
        return index < 0 || (uint32_t)index == n_before;
}

static void answer(struct line_finder *finder, struct source *source, struct wanted *wanted,
                   size_t n_wanted)
{
        size_t n = 0;

        for (size_t i = 0; i < n_wanted; i++) {
                if (n > 0 && wanted[i].segment != wanted[0].segment) {
                        look_up(finder, source, wanted, n);
                        n = 0;
                }
                if (is_new(finder, &wanted[i]))
                        wanted[n++] = wanted[i];
        }
        look_up(finder, source, wanted, n);
}

static void work_on(struct line_finder *finder, struct source *source)
{
        pthread_mutex_lock(&finder->lock);
        CLEANUP(free) struct wanted *wanted = steal(source->waiting);
        size_t n_wanted = source->n_waiting;
        bool has_expired = source->object && !wanted && source->used_ns + KEEP_NS < monotonic_ns();

        finder->n_waiting -= n_wanted;
        source->n_waiting = 0;
        source->is_in_work = wanted;
        if (has_expired)
                source_clear(source);
        pthread_mutex_unlock(&finder->lock);

        if (has_expired && finder->child.pid > 0)
                call_child(finder, source, &(struct lines_request){ .operation = LINES_UNLOAD },
                           no_fds, &(struct lines_reply){ 0 });
        if (!wanted)
                return;

        answer(finder, source, wanted, n_wanted);
        pthread_mutex_lock(&finder->lock);
        source->is_in_work = false;
        pthread_mutex_unlock(&finder->lock);
}

void line_finder_work(struct line_finder *finder)
{
        for (size_t i = 0; i < LINES_MAX_FILES; i++)
                work_on(finder, &finder->sources[i]);
}
