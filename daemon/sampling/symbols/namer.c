#include "daemon/sampling/symbols/namer.h"

#include "daemon/base/table.h"
#include "daemon/sampling/symbols/protocol.h"
#include "daemon/sampling/symbols/sandboxed.h"

enum {
        /* After these failures, an object does without its file. */
        MAX_ATTEMPTS = 3,
        /* The child gets no more work for the rest of a HANG_WINDOW_NS in which it hung so often.
         */
        MAX_HANGS = 3,
        MAX_PUT_OFF = 1 << 15,
};

#define HANG_WINDOW_NS (60 * NS_PER_S)
/* How often modules and BPF programs are worth reading the kernel's symbols again. */
#define KALLSYMS_REFRESH_NS (5 * NS_PER_S)
/* At that rate, it would cost more than all the rest of a profile. */
#define FRUGAL_KALLSYMS_REFRESH_NS (60 * NS_PER_S)

static const struct sandboxed_program symbols_program = { "pmud-symbols", "sampling/symbols",
                                                          "a file's samples may get no names" };

struct range {
        uint64_t start;
        uint64_t end;
};

/* What one segment's log has of one object. */
struct logged {
        uint64_t segment;
        bool has_build_id;
        /* Ascending. */
        struct range *named;
        size_t n_named;
};

/* The child knows the object by its index in the table. */
struct known_object {
        uint64_t id;
        /* For its newest segment. */
        struct logged logged;
        /* Some child has loaded it, and may still have it. */
        bool was_loaded;
        unsigned n_failures;
        bool has_lines;
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        size_t build_id_size;
};

struct namer {
        struct priv *priv;
        struct kallsyms *kallsyms;
        namer_output *output;
        void *context;
        namer_lines_wanted *take_lines;
        void *lines_context;
        struct holds holds;
        struct sandboxed child;
        unsigned n_hangs;
        uint64_t hang_window_end_ns;
        struct buffer reply;
        struct table known;
        struct name_lookup *put_off;
        size_t n_put_off;
        uint64_t refreshed_ns;
        struct names_log log;
        /* The newest segment, and the size of its names. */
        uint64_t segment;
        size_t n_name_bytes;
};

/* The look-ups of one object for one segment, by offset. */
struct round {
        struct namer *namer;
        const struct object *object;
        uint32_t index;
        struct known_object *known;
        struct logged *logged;
        struct name_lookup *lookups;
        size_t n_lookups;
        bool is_last;
};

void name_lookups_free(struct name_lookup *lookups, size_t n_lookups)
{
        for (size_t i = 0; lookups && i < n_lookups; i++)
                object_unref(lookups[i].mapped.object);
        free(lookups);
}

struct namer *namer_new(struct priv *priv, struct kallsyms *kallsyms, pid_t pid,
                        namer_output *output, void *context)
{
        struct namer *namer = calloc(1, sizeof(*namer));
        if (!namer)
                return NULL;

        namer->priv = priv;
        namer->kallsyms = kallsyms;
        namer->output = output;
        namer->child.program = &symbols_program;
        namer->context = context;
        namer->known = TABLE_OF(struct known_object, sizeof(uint64_t), SYMBOLS_MAX_OBJECTS);
        holds_init(&namer->holds, priv, pid);
        return namer;
}

static void forget_objects(struct namer *namer)
{
        sandboxed_stop(&namer->child);
        for (uint32_t i = 0; i < namer->known.n_entries; i++)
                free(TABLE_AT(&namer->known, struct known_object, i)->logged.named);
        table_clear(&namer->known);
}

void namer_free(struct namer *namer)
{
        if (!namer)
                return;

        forget_objects(namer);
        holds_clear(&namer->holds);
        buffer_clear(&namer->reply);
        name_lookups_free(namer->put_off, namer->n_put_off);
        free(namer);
}

void namer_pass_on_lines(struct namer *namer, namer_lines_wanted *take, void *context)
{
        namer->take_lines = take;
        namer->lines_context = context;
}

static bool is_frugal(const struct namer *namer)
{
        return !namer->take_lines;
}

void namer_notice(struct namer *namer, const struct mapped_object *mapped)
{
        if (mapped->object->kind == OBJECT_KIND_FILE)
                holds_take(&namer->holds, mapped);
}

/* The index of the first named range that ends above the offset. */
static size_t first_above(const struct logged *logged, uint64_t offset)
{
        size_t low = 0, high = logged->n_named;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (logged->named[middle].end <= offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static bool is_named(const struct logged *logged, uint64_t offset)
{
        size_t at = first_above(logged, offset);

        return at < logged->n_named && logged->named[at].start <= offset;
}

/* Logs the part of a symbol around offset that no earlier one has claimed. */
static void log_symbol(struct round *round, uint64_t offset, struct symbol symbol)
{
        struct logged *logged = round->logged;
        struct namer *namer = round->namer;
        size_t at = first_above(logged, offset), size = strlen(symbol.name) + 1;

        if (offset < symbol.start || offset >= symbol.end || is_named(logged, offset) ||
            (size == 1 && symbol.entry == 0) || size > SYMBOL_MAX_NAME_BYTES ||
            namer->n_name_bytes + size > NAMES_MAX_BYTES)
                return;
        if (at > 0)
                symbol.start = MAX(symbol.start, logged->named[at - 1].end);
        if (at < logged->n_named)
                symbol.end = MIN(symbol.end, logged->named[at].start);
        if (!ARRAY_APPEND(logged->named, logged->n_named))
                return;

        struct range *range = &logged->named[at];
        memmove(range + 1, range, (logged->n_named - 1 - at) * sizeof(*range));
        *range = (struct range){ symbol.start, symbol.end };

        namer->n_name_bytes += size;
        names_log_place(&namer->log,
                        &(struct code_place){ .object = round->object->id,
                                              .start = symbol.start,
                                              .size = symbol.end - symbol.start,
                                              .entry = symbol.entry,
                                              .lines = &(struct source_line){ symbol.name },
                                              .n_lines = 1 });
}

/* Those that it drops stay behind the others, since they may still want lines. */
static void drop_answered(struct round *round)
{
        size_t n = 0;

        for (size_t i = 0; i < round->n_lookups; i++) {
                struct name_lookup lookup = round->lookups[i];

                if (is_named(round->logged, lookup.offset) ||
                    (n > 0 && round->lookups[n - 1].offset == lookup.offset))
                        continue;
                round->lookups[i] = round->lookups[n];
                round->lookups[n++] = lookup;
        }
        round->n_lookups = n;
}

static void put_off_rest(struct round *round)
{
        struct namer *namer = round->namer;

        for (size_t i = 0; i < round->n_lookups && namer->n_put_off < MAX_PUT_OFF; i++) {
                struct name_lookup *lookup = ARRAY_APPEND(namer->put_off, namer->n_put_off);
                if (!lookup)
                        return;
                *lookup = round->lookups[i];
                object_ref(round->object);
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
        uint64_t rest_ns = is_frugal(namer) ? FRUGAL_KALLSYMS_REFRESH_NS : KALLSYMS_REFRESH_NS;

        resolve_in_kallsyms(round, 0);
        if (round->n_lookups == 0)
                return;
        if (!round->is_last && namer->refreshed_ns > 0 && now_ns < namer->refreshed_ns + rest_ns) {
                put_off_rest(round);
                return;
        }
        namer->refreshed_ns = now_ns;
        resolve_in_kallsyms(round, now_ns);
}

/* fd may be -1. What follows the reply replaces namer->reply. */
static int call_child(struct round *round, enum symbols_operation operation, int fd,
                      struct symbols_reply *reply)
{
        struct buffer *rest = &round->namer->reply;
        struct symbols_request request = {
                .size = sizeof(request),
                .operation = operation,
                .object = round->index,
                .claim = { round->object->identity, round->object->since_us, wall_clock_us() },
        };

        if (operation == SYMBOLS_LOOK_UP)
                request.n_offsets = (uint32_t)MIN(round->n_lookups, SYMBOLS_MAX_OFFSETS);
        for (size_t i = 0; i < request.n_offsets; i++)
                request.offsets[i] = round->lookups[i].offset;

        buffer_resize(rest, 0);
        struct sandboxed_exchange exchange = {
                .request = { { &request, sizeof(request) } },
                .fds = { fd },
                .n_fds = fd >= 0,
                .reply = { { reply, sizeof(*reply) },
                           { buffer_reserve(rest, SYMBOLS_MAX_REPLY_BYTES),
                             SYMBOLS_MAX_REPLY_BYTES } },
        };
        ssize_t size = rest->failed ? -ENOMEM : sandboxed_call(&round->namer->child, &exchange);
        if (size < 0)
                return (int)size;

        buffer_resize(rest, (size_t)size);
        if (reply->result == 0 && reply->build_id_size <= BUILD_ID_MAX_BYTES)
                return 0;
        return reply->result == -ESTALE || reply->result == -ENODATA ? reply->result : -ENOEXEC;
}

static bool has_killed_child(int r)
{
        return r == -EPIPE || r == -ETIMEDOUT;
}

/* The hold has it afterwards only if it is the object's. */
static int try_debug_file(struct round *round, struct hold *hold)
{
        struct symbols_reply reply;

        int r = hold->debug_fd < 0
                        ? -ENOENT
                        : call_child(round, SYMBOLS_LOAD_DEBUG_FILE, hold->debug_fd, &reply);
        if (r == 0)
                round->known->has_lines = reply.has_lines;
        else if (hold->debug_fd >= 0)
                close(steal_fd(hold->debug_fd));
        return r;
}

static int load_debug_file(struct round *round, struct hold *hold, const char *link)
{
        const struct target_root *root = holds_root(&round->namer->holds, hold);
        const struct known_object *known = round->known;

        if (hold->debug_fd < 0)
                hold->debug_fd = target_open_debug_file(round->namer->priv, root, known->build_id,
                                                        known->build_id_size);

        int r = try_debug_file(round, hold);
        for (size_t i = 0; i < N_LINK_PLACES && r < 0 && !has_killed_child(r); i++) {
                hold->debug_fd = holds_open_linked(&round->namer->holds, hold, link, i);
                r = try_debug_file(round, hold);
        }
        return has_killed_child(r) ? r : 0;
}

static int load_file(struct round *round, struct hold *hold)
{
        struct symbols_reply reply;
        char link[NAME_MAX + 1];

        int r = call_child(round, SYMBOLS_LOAD_FILE, hold->fd, &reply);
        if (r == -ESTALE || r == -ENOEXEC)
                holds_drop(hold);
        if (r < 0)
                return r;

        round->known->build_id_size = reply.build_id_size;
        memcpy(round->known->build_id, reply.build_id, reply.build_id_size);
        snprintf(link, sizeof(link), "%s", round->namer->reply.data);
        round->known->has_lines = reply.has_lines;
        if (reply.is_stripped || (!reply.has_lines && !is_frugal(round->namer)))
                r = load_debug_file(round, hold, link);
        hold->is_checked = r == 0;
        return r;
}

static int load_object(struct round *round)
{
        if (round->object->kind == OBJECT_KIND_VDSO)
                return call_child(round, SYMBOLS_LOAD_VDSO, -1, &(struct symbols_reply){ 0 });

        struct hold *hold = holds_take(&round->namer->holds, &round->lookups[0].mapped);
        return hold ? load_file(round, hold) : -ENOENT;
}

static void log_reply(struct round *round, size_t n_offsets)
{
        const struct buffer *reply = &round->namer->reply;
        struct cursor in = { .data = (const uint8_t *)reply->data, .size = reply->size };

        for (size_t i = 0; in.size > 0;) {
                struct symbol symbol = { .start = cursor_varint(&in) };

                symbol.end = symbol.start + cursor_varint(&in);
                symbol.entry = cursor_varint(&in);
                symbol.name = cursor_text(&in);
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

static int load_and_look_up(struct round *round)
{
        int r = round->known->was_loaded ? look_up(*round) : -ENODATA;
        if (r != -ENODATA)
                return r;

        r = load_object(round);
        round->known->was_loaded = r == 0;
        return r ?: look_up(*round);
}

static void resolve_in_child(struct round *round)
{
        struct known_object *known = round->known;
        struct namer *namer = round->namer;

        if (known->n_failures >= MAX_ATTEMPTS)
                return;
        if (monotonic_ns() >= namer->hang_window_end_ns)
                namer->n_hangs = 0;
        if (namer->n_hangs >= MAX_HANGS) {
                put_off_rest(round);
                return;
        }

        int r = load_and_look_up(round);
        /* The child may have died of something else, such as a kill. */
        if (r == -EPIPE)
                r = load_and_look_up(round);

        if (r == -ETIMEDOUT && namer->n_hangs++ == 0)
                namer->hang_window_end_ns = monotonic_ns() + HANG_WINDOW_NS;
        if (has_killed_child(r))
                known->n_failures = MAX_ATTEMPTS;
        else if (r < 0)
                known->n_failures++;
}

static bool pass_on_with_files(struct round *round)
{
        struct namer *namer = round->namer;
        bool may_load = round->known->n_failures == 0 && namer->n_hangs < MAX_HANGS;
        struct hold *hold = may_load ? holds_take(&namer->holds, &round->lookups[0].mapped) : NULL;

        if (hold && !hold->is_checked && load_file(round, hold) < 0) {
                round->known->n_failures++;
                return false;
        }
        return hold && namer->take_lines(namer->lines_context,
                                         &(struct object_files){ holds_root(&namer->holds, hold),
                                                                 hold->fd, hold->debug_fd },
                                         round->lookups, round->n_lookups);
}

static void pass_on_lines(struct round *round)
{
        struct namer *namer = round->namer;

        if (namer->take_lines && round->object->kind == OBJECT_KIND_FILE &&
            round->known->has_lines &&
            !namer->take_lines(namer->lines_context, NULL, round->lookups, round->n_lookups) &&
            !pass_on_with_files(round))
                names_log_lines_cut(&namer->log, round->object->id);
}

static void resolve_object(struct round round)
{
        struct namer *namer = round.namer;
        struct logged other = { .segment = round.lookups[0].segment };

        if (round.object->kind == OBJECT_KIND_JIT)
                return;
        if (namer->known.n_entries == SYMBOLS_MAX_OBJECTS)
                forget_objects(namer);
        int index = table_intern(&namer->known, &round.object->id);
        if (index < 0)
                return;

        round.index = (uint32_t)index;
        round.known = TABLE_AT(&namer->known, struct known_object, index);
        if (round.known->logged.segment < other.segment) {
                free(round.known->logged.named);
                round.known->logged = other;
        }
        round.logged = round.known->logged.segment == other.segment ? &round.known->logged : &other;

        struct round unnamed = round;
        drop_answered(&unnamed);
        if (unnamed.n_lookups > 0)
                (round.object->kind == OBJECT_KIND_KERNEL ? resolve_kernel
                                                          : resolve_in_child)(&unnamed);
        pass_on_lines(&round);
        if (round.known->build_id_size > round.object->identity.build_id_size &&
            !round.logged->has_build_id) {
                names_log_build_id(&namer->log, round.object->id, round.known->build_id,
                                   round.known->build_id_size);
                round.logged->has_build_id = true;
        }
        free(other.named);
}

static int compare_lookups(const void *a, const void *b)
{
        const struct name_lookup *x = a, *y = b;
        uint64_t x_id = x->mapped.object->id, y_id = y->mapped.object->id;

        /* Where not all can be put off, the oldest then go without. */
        if (x->segment != y->segment)
                return x->segment > y->segment ? -1 : 1;
        /* The kernel comes last: it is the slowest, and the only one that cannot go away. */
        if (x_id != y_id)
                return x_id > y_id ? -1 : 1;
        return (x->offset > y->offset) - (x->offset < y->offset);
}

static void resolve_all(struct namer *namer, struct name_lookup *all, size_t n_all, bool is_last)
{
        qsort(all, n_all, sizeof(*all), compare_lookups);
        if (all[0].segment > namer->segment) {
                namer->segment = all[0].segment;
                namer->n_name_bytes = 0;
        }

        for (size_t first = 0, end = 0; first < n_all; first = end) {
                const struct object *object = all[first].mapped.object;
                uint64_t segment = all[first].segment;

                while (end < n_all && all[end].mapped.object == object &&
                       all[end].segment == segment)
                        end++;
                resolve_object((struct round){ .namer = namer,
                                               .object = object,
                                               .lookups = all + first,
                                               .n_lookups = end - first,
                                               .is_last = is_last });
                if (end == n_all || all[end].segment != segment)
                        namer->output(namer->context, segment, &namer->log);
        }
}

void namer_resolve(struct namer *namer, const struct name_lookup *lookups, size_t n_lookups,
                   bool is_last)
{
        size_t n_old = namer->n_put_off, n_all = n_old + n_lookups;

        /* It borrows its references. */
        CLEANUP(free) struct name_lookup *all = n_all > 0 ? calloc(n_all, sizeof(*all)) : NULL;
        if (all) {
                struct name_lookup *old = steal(namer->put_off);

                namer->n_put_off = 0;
                for (size_t i = 0; i < n_all; i++)
                        all[i] = i < n_old ? old[i] : lookups[i - n_old];
                resolve_all(namer, all, n_all, is_last);
                name_lookups_free(old, n_old);
        }
        holds_expire(&namer->holds);
}
