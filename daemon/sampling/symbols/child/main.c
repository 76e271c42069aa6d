/* pmud-symbols: reads files that anybody may have written, in a process that can do no harm. */
#include <elf.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Without this it would declare basename() anew. It brings an ARRAY_SIZE of its own, too. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#undef ARRAY_SIZE

#include "daemon/base/message.h"
#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/child/image.h"
#include "daemon/sampling/symbols/child/sandbox.h"

/* A file's times come from a coarse clock. */
#define CLOCK_SLACK_US 1000000

/* Without a build id, a file must be the inode that was mapped, and not written to since. */
static bool is_same_inode(const struct symbols_request *request, int fd, int64_t written_us)
{
        long generation = 0;

        if (request->identity.generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
            (uint32_t)generation != (uint32_t)request->identity.generation)
                return false;
        return written_us <= request->since_us || written_us > request->now_us + CLOCK_SLACK_US;
}

static int read_file(struct image *image, const struct symbols_request *request, int fd,
                     const void *data, const struct stat *file)
{
        const struct file_identity *identity = &request->identity;
        int64_t written_us = file->st_mtim.tv_sec * 1000000 + file->st_mtim.tv_nsec / 1000;
        size_t size = (size_t)file->st_size;

        if (request->operation == SYMBOLS_LOAD_DEBUG_FILE)
                return image_read_debug_file(image, data, size);
        /* An older map was left by an earlier process with the same pid. */
        if (request->operation == SYMBOLS_LOAD_PERF_MAP)
                return written_us + CLOCK_SLACK_US < request->since_us
                               ? -ESTALE
                               : image_read_perf_map(image, data, size);

        int r = image_read_elf(image, data, size);
        if (r < 0)
                return r;
        if (identity->build_id_size == 0)
                return is_same_inode(request, fd, written_us) ? 0 : -ESTALE;
        return memcmp(image->build_id, identity->build_id, BUILD_ID_MAX_BYTES) == 0 ? 0 : -ESTALE;
}

static int load_file(struct image *image, const struct symbols_request *request, int fd)
{
        struct stat file;

        /* The C library would use a call that can also take a path. */
        if (syscall(SYS_fstat, fd, &file) < 0)
                return -errno;

        void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
                return -errno;

        int r = read_file(image, request, fd, data, &file);
        munmap(data, (size_t)file.st_size);
        return r;
}

static int load_vdso(struct image *image)
{
        const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

        if (!header)
                return -ENOENT;
        return image_read_elf(image, header,
                              header->e_shoff + header->e_shnum * header->e_shentsize);
}

static void add_symbol(struct buffer *out, const struct symbol *symbol)
{
        CLEANUP(free) char *demangled = cplus_demangle(symbol->name, DMGL_AUTO | DMGL_PARAMS);
        const char *name = demangled ?: symbol->name;

        buffer_add_varint(out, symbol->start);
        buffer_add_varint(out, symbol->end - symbol->start);
        buffer_add(out, name, strnlen(name, SYMBOL_MAX_NAME_BYTES - 1));
        buffer_add(out, "", 1);
}

static int look_up(const struct image *image, const struct symbols_request *request,
                   struct symbols_reply *reply, struct buffer *out)
{
        uint64_t covered = 0;

        while (reply->n_offsets < MIN(request->n_offsets, SYMBOLS_MAX_OFFSETS) &&
               out->size + 2 * SYMBOL_MAX_NAME_BYTES <= SYMBOLS_MAX_REPLY_BYTES) {
                uint64_t offset = request->offsets[reply->n_offsets++];
                struct symbol symbol;

                if (offset >= covered && symtab_find(&image->symtab, offset, &symbol)) {
                        add_symbol(out, &symbol);
                        covered = symbol.end;
                }
        }
        return out->failed ? -ENOMEM : 0;
}

static int answer(struct image *image, const struct symbols_request *request, int fd)
{
        CLEANUP(buffer_clear) struct buffer symbols = { 0 };
        struct symbols_reply reply = { 0 };

        if (request->operation == SYMBOLS_LOOK_UP)
                reply.result = look_up(image, request, &reply, &symbols);
        else if (request->operation == SYMBOLS_LOAD_VDSO)
                reply.result = load_vdso(image);
        else
                reply.result = load_file(image, request, fd);

        if (reply.result < 0 && request->operation == SYMBOLS_LOAD_FILE)
                image_clear(image);
        reply.is_stripped = image->is_stripped;
        reply.build_id_size = (uint32_t)image->build_id_size;
        memcpy(reply.build_id, image->build_id, sizeof(reply.build_id));

        const struct iovec parts[] = { { &reply, sizeof(reply) }, { symbols.data, symbols.size } };
        return writev(STDIN_FILENO, parts, ARRAY_SIZE(parts)) < 0 ? -errno : 0;
}

static int serve(struct image *images)
{
        struct symbols_request request;
        CLEANUP(envelope_clear) struct envelope envelope = { 0 };

        int r = message_receive(&envelope, STDIN_FILENO,
                                (struct iovec){ &request, sizeof(request) }, 0);
        if (r < 0)
                return r;
        if (envelope.size != sizeof(request) || request.size != sizeof(request) ||
            request.object >= NAMES_MAX_OBJECTS)
                return -EPROTO;
        return answer(&images[request.object], &request, envelope.n_fds > 0 ? envelope.fds[0] : -1);
}

int main(void)
{
        struct image *images = calloc(NAMES_MAX_OBJECTS, sizeof(*images));

        int r = images ? sandbox_enter() : -ENOMEM;
        while (r == 0)
                r = serve(images);
        if (r != -EPIPE)
                fprintf(stderr, "pmud-symbols: %s. Only pmud runs this program.\n", strerror(-r));

        /* A sanitizer's exit handlers would need what the sandbox has taken away. */
        _exit(r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}
