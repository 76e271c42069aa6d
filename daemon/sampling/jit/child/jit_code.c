/*
 * A jitdump says when each name was given. A perf map does not, so the daemon has it looked at
 * often, and the lines that are new are spread evenly up to the file's time of change.
 *
 * The files are read and not mapped, since their writers truncate them.
 */
#include "daemon/sampling/jit/child/jit_code.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/protocol.h"

/* Samples of the time before a rewrite may take this long to be asked about. */
#define KEEP_VERSION_NS (10 * NS_PER_S)

enum {
        WINDOW_BYTES = 64 << 10,
        /* At either end of what has been read, to tell a rewrite from growth. */
        HASHED_BYTES = 32 << 10,
        MAX_ENTRIES = 1 << 22,

        DUMP_MAGIC = 0x4a695444,
        /* Its times are the processor's ticks. */
        DUMP_FLAG_OWN_CLOCK = 1,
        DUMP_CODE_LOAD = 0,
        DUMP_CODE_MOVE = 1,
};

struct jit_detail {
        /* 0 until it is known. */
        uint64_t from_ns;
        /* In a jitdump: the code's number, and where its name is in the symtab's text. */
        uint64_t code_index;
        uint32_t name;
};

struct dump_header {
        uint32_t magic, version, size, machine, padding, pid;
        uint64_t time_ns, flags;
};

/* A load is followed by its name and its code. */
struct dump_record {
        uint32_t kind, size;
        uint64_t time_ns;
        uint32_t pid, tid;
        uint64_t vma;
        union {
                struct {
                        uint64_t address, size, code_index;
                } load;
                struct {
                        uint64_t old_address, address, size, code_index;
                } move;
        };
};

enum {
        DUMP_PREFIX_BYTES = offsetof(struct dump_record, pid),
        DUMP_LOAD_BYTES = offsetof(struct dump_record, move.code_index),
};

/* Takes in the first item of the bytes, and gives its size: 0 if it is not all there, or -errno. */
typedef int64_t item_reader(struct jit_file *file, const char *bytes, size_t size);

static struct jit_version *newest(struct jit_file *file)
{
        return &file->versions[file->n_versions - 1];
}

static void drop_oldest(struct jit_file *file)
{
        symtab_clear(&file->versions[0].symtab);
        free(file->versions[0].details);
        memmove(file->versions, file->versions + 1, --file->n_versions * sizeof(*file->versions));
}

void jit_file_clear(struct jit_file *file)
{
        while (file->n_versions > 0)
                drop_oldest(file);
        *file = (struct jit_file){ 0 };
}

static void begin_version(struct jit_file *file, uint64_t now_ns)
{
        if (file->n_versions > 0)
                newest(file)->ended_ns = now_ns;
        while (file->n_versions == JIT_MAX_VERSIONS ||
               (file->n_versions > 1 && file->versions[0].ended_ns + KEEP_VERSION_NS < now_ns))
                drop_oldest(file);
        file->versions[file->n_versions++] = (struct jit_version){ 0 };
        file->n_bytes_read = 0;
}

static int add_entry(struct jit_file *file, uint64_t start, uint64_t size, struct jit_detail detail,
                     const char *name, size_t name_size)
{
        struct jit_version *version = newest(file);
        struct symtab_entry entry = { start, start + size, .rank = (uint32_t)version->n_details };

        name_size = strnlen(name, MIN(name_size, SYMBOL_MAX_NAME_BYTES - 1));
        if (name_size == 0 || entry.end <= entry.start)
                return 0;
        if (version->n_details == MAX_ENTRIES ||
            !ARRAY_APPEND(version->details, version->n_details))
                return -ENOMEM;

        detail.name = (uint32_t)version->symtab.text.size;
        version->details[entry.rank] = detail;
        version->is_sorted = false;
        return symtab_add(&version->symtab, entry, name, name_size);
}

/* "START SIZE NAME", both in hex. Other lines are passed over. */
static int64_t read_line(struct jit_file *file, const char *bytes, size_t size)
{
        const char *end = memchr(bytes, '\n', size), *rest = bytes;
        uint64_t numbers[2];

        if (!end)
                return size == WINDOW_BYTES ? WINDOW_BYTES : 0;

        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
                char *after = NULL;

                if (*rest > ' ')
                        numbers[i] = strtoull(rest, &after, 16);
                if (!after || after == rest || *after != ' ')
                        return end + 1 - bytes;
                rest = after + 1;
        }
        return add_entry(file, numbers[0], numbers[1], (struct jit_detail){ 0 }, rest,
                         (size_t)(end - rest) - (end > rest && end[-1] == '\r'))
                       ?: end + 1 - bytes;
}

static int add_move(struct jit_file *file, const struct dump_record *record, uint64_t time_ns)
{
        const struct jit_version *version = newest(file);
        char name[SYMBOL_MAX_NAME_BYTES];

        for (size_t i = version->n_details; i-- > 0;) {
                if (version->details[i].code_index != record->move.code_index)
                        continue;

                /* Adding may move the text. */
                memccpy(name, version->symtab.text.data + version->details[i].name, 0,
                        sizeof(name));
                return add_entry(file, record->move.address, record->move.size,
                                 (struct jit_detail){ time_ns, record->move.code_index }, name,
                                 sizeof(name));
        }
        return 0;
}

static int64_t read_dump_header(struct jit_file *file, const char *bytes, size_t size)
{
        struct dump_header header;

        if (size < sizeof(header))
                return 0;
        memcpy(&header, bytes, sizeof(header));
        file->has_own_clock = header.size >= sizeof(header) && header.flags & DUMP_FLAG_OWN_CLOCK;
        return header.magic == DUMP_MAGIC && header.size >= offsetof(struct dump_header, flags)
                       ? (int64_t)header.size
                       : -ENOEXEC;
}

static int64_t read_record(struct jit_file *file, const char *bytes, size_t size)
{
        struct dump_record record = { 0 };
        int r = 0;

        if (file->n_bytes_read == 0)
                return read_dump_header(file, bytes, size);

        memcpy(&record, bytes, MIN(size, sizeof(record)));
        /* A writer may have sized the file ahead of its records. */
        if (size < DUMP_PREFIX_BYTES || record.size < DUMP_PREFIX_BYTES ||
            size < MIN(record.size, DUMP_LOAD_BYTES + SYMBOL_MAX_NAME_BYTES))
                return 0;

        uint64_t time_ns = file->has_own_clock ? 0 : record.time_ns;
        if (record.kind == DUMP_CODE_LOAD && record.size > DUMP_LOAD_BYTES)
                r = add_entry(file, record.load.address, record.load.size,
                              (struct jit_detail){ time_ns, record.load.code_index },
                              bytes + DUMP_LOAD_BYTES, MIN(record.size, size) - DUMP_LOAD_BYTES);
        else if (record.kind == DUMP_CODE_MOVE && record.size >= sizeof(record))
                r = add_move(file, &record, time_ns);
        return r < 0 ? r : (int64_t)record.size;
}

static size_t read_at(int fd, char *room, size_t size, uint64_t position)
{
        ssize_t n_read = pread(fd, room, size, (off_t)position);

        return n_read > 0 ? (size_t)n_read : 0;
}

/* The last record of a dump may still lack its code, so this keeps to what the file has had. */
static uint64_t hash_ends(const struct jit_file *file, int fd, char *room)
{
        uint64_t end = MIN(file->n_bytes_read, file->size);
        size_t size = MIN(end, HASHED_BYTES);
        uint64_t hash = hash_bytes(HASH_SEED, room, read_at(fd, room, size, 0));

        return hash_bytes(hash, room, read_at(fd, room, size, end - size));
}

static int read_items(struct jit_file *file, int fd, char *room, item_reader *read_item)
{
        for (uint64_t start = UINT64_MAX;
             start != file->n_bytes_read && file->n_bytes_read < file->size;) {
                start = file->n_bytes_read;

                size_t size = read_at(fd, room, MIN(WINDOW_BYTES, file->size - start), start);
                for (int64_t n = 1; n > 0 && file->n_bytes_read - start < size;) {
                        size_t at = file->n_bytes_read - start;

                        n = read_item(file, room + at, size - at);
                        if (n < 0)
                                return (int)n;
                        file->n_bytes_read += (uint64_t)n;
                }
        }
        return 0;
}

/* Times never fall, and one that lies ahead is of some other clock. */
static void date_entries(struct jit_version *version, size_t first, uint64_t from_ns,
                         uint64_t to_ns, uint64_t now_ns)
{
        for (size_t i = first; i < version->n_details; i++) {
                struct jit_detail *detail = &version->details[i];

                if (detail->from_ns == 0 || detail->from_ns > now_ns)
                        detail->from_ns = from_ns + scale_saturating(to_ns - from_ns, i + 1 - first,
                                                                     version->n_details - first);
                if (i > 0)
                        detail->from_ns = MAX(detail->from_ns, detail[-1].from_ns);
        }
}

static uint64_t to_monotonic_ns(int64_t wall_us)
{
        uint64_t now_ns = monotonic_ns();
        uint64_t age_us = (uint64_t)MAX(wall_clock_us() - wall_us, 0);

        return now_ns - MIN(age_us, now_ns / NS_PER_US) * NS_PER_US;
}

static int read_file(struct jit_file *file, int fd, int64_t born_us, item_reader *read_item)
{
        uint64_t since_ns = file->looked_ns ?: to_monotonic_ns(born_us), now_ns = monotonic_ns();
        struct stat status;

        /* The C library would use a call that can also take a path. */
        if (syscall(SYS_fstat, fd, &status) < 0)
                return -errno;

        int64_t written_ns = (int64_t)((uint64_t)status.st_mtim.tv_sec * NS_PER_S +
                                       (uint64_t)status.st_mtim.tv_nsec);
        /* It was left by an earlier process with the same pid. */
        if (written_ns / 1000 + FILE_CLOCK_SLACK_US < born_us)
                return -ESTALE;

        file->looked_ns = now_ns;
        if ((uint64_t)status.st_size == file->size && written_ns == file->written_ns)
                return 0;

        CLEANUP(free) char *room = malloc(WINDOW_BYTES);
        if (!room)
                return -ENOMEM;
        if (file->n_versions == 0 ||
            (file->n_bytes_read > 0 && hash_ends(file, fd, room) != file->hash))
                begin_version(file, now_ns);

        size_t first = newest(file)->n_details;
        file->size = (uint64_t)status.st_size;
        file->written_ns = written_ns;
        int r = read_items(file, fd, room, read_item);
        file->hash = hash_ends(file, fd, room);
        date_entries(newest(file), first, since_ns,
                     MAX(to_monotonic_ns(written_ns / 1000), since_ns), monotonic_ns());
        return newest(file)->n_details > first ? 1 : r;
}

int jit_file_read_map(struct jit_file *file, int fd, int64_t born_us)
{
        return read_file(file, fd, born_us, read_line);
}

int jit_file_read_dump(struct jit_file *file, int fd, int64_t born_us)
{
        return read_file(file, fd, born_us, read_record);
}

static int compare_newest_first(const void *a, const void *b)
{
        const uint32_t *x = a, *y = b;

        return (*x < *y) - (*x > *y);
}

/* Gives the number of the entries at the address, and their ranks, newest first. */
static size_t find_ranks(struct jit_version *version, uint64_t address, uint32_t **ret)
{
        const struct symtab_entry *entries = version->symtab.entries;
        size_t n = 0;

        if (!version->is_sorted)
                symtab_sort(&version->symtab);
        version->is_sorted = true;

        for (size_t i = symtab_count_up_to(&version->symtab, address);
             i-- > 0 && entries[i].reach > address;)
                if (entries[i].end > address && ARRAY_APPEND(*ret, n))
                        (*ret)[n - 1] = entries[i].rank;
        if (n > 1)
                qsort(*ret, n, sizeof(**ret), compare_newest_first);
        return n;
}

size_t jit_file_find(struct jit_file *file, uint64_t address,
                     struct jit_name ret[static JIT_MAX_NAMES])
{
        size_t first = JIT_MAX_NAMES;
        bool is_whole = true;

        for (size_t v = file->n_versions; v-- > 0;) {
                struct jit_version *version = &file->versions[v];
                CLEANUP(free) uint32_t *ranks = NULL;
                size_t n_ranks = find_ranks(version, address, &ranks);

                for (size_t i = 0; i < n_ranks && is_whole; i++) {
                        const struct jit_detail *detail = &version->details[ranks[i]];
                        const char *text = version->symtab.text.data + detail->name;
                        bool is_same = first < JIT_MAX_NAMES && string_equal(text, ret[first].text);

                        is_whole = is_same || first > 0;
                        if (is_whole)
                                ret[first -= !is_same] = (struct jit_name){ detail->from_ns, text };
                }
        }

        /* A map is often written after the code has run. */
        if (first < JIT_MAX_NAMES && is_whole)
                ret[first].from_ns = 0;
        memmove(ret, ret + first, (JIT_MAX_NAMES - first) * sizeof(*ret));
        return JIT_MAX_NAMES - first;
}
