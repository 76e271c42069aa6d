#include "daemon/sampling/symbols/namer.h"

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/sandboxed.h"

enum {
        /* After these, a recording does without the child, and an object without its file. */
        MAX_DEATHS = 3,
        MAX_ATTEMPTS = 3,
        MAX_PUT_OFF = 1 << 15,
};

/* How often modules and BPF programs are worth reading the kernel's symbols again. */
#define KALLSYMS_REFRESH_NS (5 * NS_PER_S)

struct range {
        uint64_t start;
        uint64_t end;
};

struct progress {
        /* What is in the log, ascending. */
        struct range *named;
        size_t n_named;
        /* The child has loaded it if this is its number of deaths plus one. */
        unsigned loaded_in;
        unsigned n_failures;
};

struct namer {
        struct priv *priv;
        struct kallsyms *kallsyms;
        struct holds holds;
        struct sandboxed child;
        struct buffer reply;
        /* By object. */
        struct progress *progress;
        size_t n_objects;
        struct name_lookup *put_off;
        size_t n_put_off;
        uint64_t refreshed_ns;
        size_t n_symbols;
        size_t n_name_bytes;
};

/* The look-ups of one object in one call, by offset. */
struct round {
        struct namer *namer;
        const struct object *object;
        struct progress *progress;
        struct name_lookup *lookups;
        size_t n_lookups;
        bool is_last;
        struct buffer *log;
};

struct namer *namer_new(struct priv *priv, struct kallsyms *kallsyms, pid_t pid)
{
        struct namer *namer = calloc(1, sizeof(*namer));
        if (!namer)
                return NULL;

        namer->priv = priv;
        namer->kallsyms = kallsyms;
        holds_init(&namer->holds, priv, pid);
        return namer;
}

void namer_free(struct namer *namer)
{
        if (!namer)
                return;

        sandboxed_stop(&namer->child);
        holds_clear(&namer->holds);
        buffer_clear(&namer->reply);
        for (size_t i = 0; i < namer->n_objects; i++)
                free(namer->progress[i].named);
        free(namer->progress);
        free(namer->put_off);
        free(namer);
}

void namer_notice(struct namer *namer, const struct sighting *sighting)
{
        enum object_kind kind = sighting->object->kind;

        if (kind == OBJECT_KIND_FILE || kind == OBJECT_KIND_JIT)
                holds_take(&namer->holds, sighting);
}

/* The index of the first named range that ends above the offset. */
static size_t first_above(const struct progress *progress, uint64_t offset)
{
        size_t low = 0, high = progress->n_named;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (progress->named[middle].end <= offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static bool is_named(const struct progress *progress, uint64_t offset)
{
        size_t at = first_above(progress, offset);

        return at < progress->n_named && progress->named[at].start <= offset;
}

/* Logs the part of a symbol around offset that no earlier one has claimed. */
static void log_symbol(struct round *round, uint64_t offset, struct symbol symbol)
{
        struct progress *progress = round->progress;
        struct namer *namer = round->namer;
        size_t at = first_above(progress, offset), size = strlen(symbol.name) + 1;

        if (offset < symbol.start || offset >= symbol.end || is_named(progress, offset) ||
            size == 1 || size > SYMBOL_MAX_NAME_BYTES || namer->n_symbols >= NAMES_MAX_SYMBOLS ||
            namer->n_name_bytes + size > NAMES_MAX_BYTES)
                return;
        if (at > 0)
                symbol.start = MAX(symbol.start, progress->named[at - 1].end);
        if (at < progress->n_named)
                symbol.end = MIN(symbol.end, progress->named[at].start);
        if (!ARRAY_APPEND(progress->named, progress->n_named))
                return;

        struct range *range = &progress->named[at];
        memmove(range + 1, range, (progress->n_named - 1 - at) * sizeof(*range));
        *range = (struct range){ symbol.start, symbol.end };
        namer->n_symbols++;
        namer->n_name_bytes += size;
        names_log_symbol(round->log, round->object->id, symbol.start, symbol.end - symbol.start,
                         symbol.name);
}

static void drop_answered(struct round *round)
{
        size_t n = 0;

        for (size_t i = 0; i < round->n_lookups; i++) {
                uint64_t offset = round->lookups[i].offset;

                if (!is_named(round->progress, offset) &&
                    (n == 0 || round->lookups[n - 1].offset != offset))
                        round->lookups[n++] = round->lookups[i];
        }
        round->n_lookups = n;
}

static void put_off_rest(struct round *round)
{
        struct namer *namer = round->namer;

        for (size_t i = 0; i < round->n_lookups && namer->n_put_off < MAX_PUT_OFF; i++) {
                struct name_lookup *lookup = ARRAY_APPEND(namer->put_off, namer->n_put_off);
                if (lookup)
                        *lookup = round->lookups[i];
        }
}

static void resolve_in_kallsyms(struct round *round, uint64_t since_ns)
{
        struct kallsyms *kallsyms = round->namer->kallsyms;
        struct symbol symbol;

        kallsyms_acquire(kallsyms, round->namer->priv, since_ns);
        for (size_t i = 0; i < round->n_lookups; i++) {
                uint64_t address = round->lookups[i].offset;
                bool is_proper = address >= kallsyms->text_start && address < kallsyms->text_end;

                if ((since_ns > 0 || is_proper) && symtab_find(&kallsyms->symtab, address, &symbol))
                        log_symbol(round, address, symbol);
        }
        kallsyms_release(kallsyms);
        drop_answered(round);
}

/* Modules come and go, so only symbols that were read after a sample can name it there. */
static void resolve_kernel(struct round *round)
{
        struct namer *namer = round->namer;
        uint64_t now_ns = monotonic_ns();

        resolve_in_kallsyms(round, 0);
        if (round->n_lookups == 0)
                return;
        if (!round->is_last && now_ns < namer->refreshed_ns + KALLSYMS_REFRESH_NS) {
                put_off_rest(round);
                return;
        }
        namer->refreshed_ns = now_ns;
        resolve_in_kallsyms(round, now_ns);
}

static int call_child(struct round *round, enum symbols_operation operation, int fd,
                      struct symbols_reply *reply)
{
        struct symbols_request request = {
                .operation = operation,
                .object = round->object->id,
                .identity = round->object->identity,
                .since_us = round->object->since_us,
                .now_us = wall_clock_us(),
        };

        if (operation == SYMBOLS_LOOK_UP)
                request.n_offsets = (uint32_t)MIN(round->n_lookups, SYMBOLS_MAX_OFFSETS);
        for (size_t i = 0; i < request.n_offsets; i++)
                request.offsets[i] = round->lookups[i].offset;
        return sandboxed_call(&round->namer->child, &request, fd, reply, &round->namer->reply);
}

static int load_file(struct round *round, struct hold *hold)
{
        struct namer *namer = round->namer;
        struct symbols_reply reply;

        int r = call_child(round, SYMBOLS_LOAD_FILE, hold->fd, &reply);
        if (r < 0) {
                holds_drop(hold);
                return r;
        }
        if (reply.build_id_size == 0)
                return 0;

        names_log_build_id(round->log, round->object->id, reply.build_id, reply.build_id_size);
        if (!reply.is_stripped)
                return 0;

        if (hold->debug_fd < 0)
                hold->debug_fd =
                        target_open_debug_file(namer->priv, holds_root(&namer->holds, hold),
                                               reply.build_id, reply.build_id_size);
        if (hold->debug_fd >= 0 &&
            call_child(round, SYMBOLS_LOAD_DEBUG_FILE, hold->debug_fd, &reply) == -EPIPE)
                return -EPIPE;
        return 0;
}

static int load_perf_map(struct round *round, struct hold *hold)
{
        struct namer *namer = round->namer;

        CLEANUP(close)
        int fd =
                target_open_perf_map(namer->priv, holds_root(&namer->holds, hold), hold->inner_pid);
        return fd < 0 ? -ENOENT
                      : call_child(round, SYMBOLS_LOAD_PERF_MAP, fd, &(struct symbols_reply){ 0 });
}

static int load_object(struct round *round)
{
        if (round->object->kind == OBJECT_KIND_VDSO)
                return call_child(round, SYMBOLS_LOAD_VDSO, -1, &(struct symbols_reply){ 0 });

        struct hold *hold = holds_take(&round->namer->holds, &round->lookups[0].sighting);
        if (!hold)
                return -ENOENT;
        return round->object->kind == OBJECT_KIND_JIT ? load_perf_map(round, hold)
                                                      : load_file(round, hold);
}

static void log_reply(struct round *round, size_t n_offsets)
{
        const struct buffer *reply = &round->namer->reply;
        struct cursor in = { .data = (const uint8_t *)reply->data, .size = reply->size };

        for (size_t i = 0; in.size > 0;) {
                struct symbol symbol = { .start = cursor_varint(&in) };

                symbol.end = symbol.start + cursor_varint(&in);
                symbol.name = cursor_take(&in, strnlen((const char *)in.data, in.size) + 1);
                while (i < n_offsets && round->lookups[i].offset < symbol.start)
                        i++;
                if (in.failed || i == n_offsets)
                        return;
                log_symbol(round, round->lookups[i].offset, symbol);
        }
}

static int look_up(struct round rest)
{
        while (rest.n_lookups > 0) {
                struct symbols_reply reply;

                int r = call_child(&rest, SYMBOLS_LOOK_UP, -1, &reply);
                if (r < 0)
                        return r;
                if (reply.n_offsets == 0 || reply.n_offsets > rest.n_lookups)
                        return -EBADMSG;

                log_reply(&rest, reply.n_offsets);
                rest.lookups += reply.n_offsets;
                rest.n_lookups -= reply.n_offsets;
        }
        return 0;
}

/* A JIT's map grows, and may not be written until its process exits. */
static void resolve_in_child(struct round *round)
{
        struct progress *progress = round->progress;
        const struct sandboxed *child = &round->namer->child;
        bool is_jit = round->object->kind == OBJECT_KIND_JIT;

        if (child->n_deaths >= MAX_DEATHS || progress->n_failures >= MAX_ATTEMPTS)
                return;

        int r = is_jit || progress->loaded_in != child->n_deaths + 1 ? load_object(round) : 0;
        if (r == 0) {
                progress->loaded_in = child->n_deaths + 1;
                r = look_up(*round);
        }

        if (r == -EPIPE) {
                progress->n_failures = MAX_ATTEMPTS;
        } else if (is_jit) {
                drop_answered(round);
                put_off_rest(round);
        } else if (r < 0) {
                progress->n_failures++;
        }
}

static void resolve_object(struct round *round)
{
        struct namer *namer = round->namer;

        while (namer->n_objects <= round->object->id)
                if (!ARRAY_APPEND(namer->progress, namer->n_objects))
                        return;
        round->progress = &namer->progress[round->object->id];

        drop_answered(round);
        if (round->n_lookups == 0 || round->object->kind == OBJECT_KIND_OPAQUE)
                return;
        if (round->object->kind == OBJECT_KIND_KERNEL)
                resolve_kernel(round);
        else
                resolve_in_child(round);
}

static int compare_lookups(const void *a, const void *b)
{
        const struct name_lookup *x = a, *y = b;
        uint32_t x_id = x->sighting.object->id, y_id = y->sighting.object->id;

        /* The kernel comes last: it is the slowest, and the only one that cannot go away. */
        if (x_id != y_id)
                return x_id > y_id ? -1 : 1;
        return (x->offset > y->offset) - (x->offset < y->offset);
}

static void resolve_all(struct round round, struct name_lookup *lookups, size_t n_lookups)
{
        if (n_lookups > 0)
                qsort(lookups, n_lookups, sizeof(*lookups), compare_lookups);

        for (size_t first = 0, end = 0; first < n_lookups; first = end) {
                round.object = lookups[first].sighting.object;
                while (end < n_lookups && lookups[end].sighting.object == round.object)
                        end++;
                round.lookups = lookups + first;
                round.n_lookups = end - first;
                resolve_object(&round);
        }
}

void namer_resolve(struct namer *namer, const struct name_lookup *lookups, size_t n_lookups,
                   bool is_last, struct buffer *log)
{
        CLEANUP(free) struct name_lookup *all = steal(namer->put_off);
        size_t n_all = namer->n_put_off;

        namer->n_put_off = 0;
        for (size_t i = 0; i < n_lookups; i++) {
                struct name_lookup *lookup = ARRAY_APPEND(all, n_all);
                if (lookup)
                        *lookup = lookups[i];
        }
        resolve_all((struct round){ .namer = namer, .is_last = is_last, .log = log }, all, n_all);
        holds_expire(&namer->holds);
}
