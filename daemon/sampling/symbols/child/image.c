#include "daemon/sampling/symbols/child/image.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <limits.h>

DEFINE_CLEANUP(Elf, elf_end)

void image_clear(struct image *image)
{
        symtab_clear(&image->symtab);
        free(image->segments);
        *image = (struct image){ 0 };
}

static Elf *elf_open(const void *data, size_t size)
{
        elf_version(EV_CURRENT);

        CLEANUP(elf_end) Elf *elf = elf_memory((char *)data, size);
        return elf && elf_kind(elf) == ELF_K_ELF ? steal(elf) : NULL;
}

/* The kernel reports no longer one, so the start of it has to do. */
static size_t read_build_id(Elf *elf, uint8_t ret[static BUILD_ID_MAX_BYTES])
{
        const void *bytes;
        ssize_t size = MIN(dwelf_elf_gnu_build_id(elf, &bytes), BUILD_ID_MAX_BYTES);

        if (size <= 0)
                return 0;
        memcpy(ret, bytes, (size_t)size);
        return (size_t)size;
}

static int read_segments(struct image *image, Elf *elf)
{
        size_t n_headers;
        GElf_Phdr header;

        if (elf_getphdrnum(elf, &n_headers) < 0)
                return -ENOEXEC;

        for (int i = 0; (size_t)i < MIN(n_headers, UINT16_MAX) && gelf_getphdr(elf, i, &header);
             i++) {
                if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
                        continue;

                struct segment *segment = ARRAY_APPEND(image->segments, image->n_segments);
                if (!segment)
                        return -ENOMEM;
                *segment = (struct segment){ header.p_vaddr, header.p_offset, header.p_filesz };
        }
        return 0;
}

static int add_symbol(struct image *image, const GElf_Sym *symbol, const char *name)
{
        const uint32_t longest = (1 << 24) - 1;
        int type = GELF_ST_TYPE(symbol->st_info);

        if (!name || symbol->st_shndx == SHN_UNDEF ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
                return 0;

        for (size_t i = 0; i < image->n_segments; i++) {
                const struct segment *segment = &image->segments[i];
                uint64_t at = symbol->st_value - segment->address;

                if (at >= segment->size)
                        continue;

                /* Of nested symbols, the smallest says most. */
                uint64_t size = MIN(symbol->st_size, segment->size - at);
                uint32_t rank = (longest - (uint32_t)MIN(size, longest)) << 8 |
                                symtab_rank_alias(name, GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
                return symtab_add(&image->symtab, segment->offset + at, size, rank, name,
                                  strcspn(name, "@"));
        }
        return 0;
}

/* -ENOENT if there is no such section. */
static int read_symbols(struct image *image, Elf *elf, uint32_t section_type)
{
        Elf_Scn *section = NULL;
        GElf_Shdr header;
        GElf_Sym symbol;
        int r = 0;

        while ((section = elf_nextscn(elf, section)))
                if (gelf_getshdr(section, &header) && header.sh_type == section_type)
                        break;

        Elf_Data *data = elf_getdata(section, NULL);
        if (!section || !data)
                return -ENOENT;

        for (int i = 0; r == 0 && i < INT_MAX && gelf_getsym(data, i, &symbol); i++)
                r = add_symbol(image, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
        symtab_sort(&image->symtab);
        return r;
}

int image_read_elf(struct image *image, const void *data, size_t size)
{
        CLEANUP(elf_end) Elf *elf = elf_open(data, size);
        if (!elf)
                return -ENOEXEC;

        image_clear(image);
        image->build_id_size = read_build_id(elf, image->build_id);

        int r = read_segments(image, elf) ?: read_symbols(image, elf, SHT_SYMTAB);
        if (r == -ENOENT) {
                image->is_stripped = true;
                r = read_symbols(image, elf, SHT_DYNSYM);
        }
        return r == -ENOENT ? 0 : r;
}

int image_read_debug_file(struct image *image, const void *data, size_t size)
{
        uint8_t build_id[BUILD_ID_MAX_BYTES];

        CLEANUP(elf_end) Elf *elf = elf_open(data, size);
        if (!elf)
                return -ENOEXEC;
        if (image->build_id_size == 0 || read_build_id(elf, build_id) != image->build_id_size ||
            memcmp(build_id, image->build_id, image->build_id_size) != 0)
                return -ESTALE;

        /* Its own segments are empty, so those of the real file give the offsets. */
        return read_symbols(image, elf, SHT_SYMTAB);
}

/* "START SIZE NAME", both in hex. */
static int add_perf_map_line(struct image *image, const char *line, const char *end)
{
        uint64_t numbers[2];
        char field[24];

        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
                const char *space = memchr(line, ' ', (size_t)(end - line));
                char *rest;

                if (!space || space == line || (size_t)(space - line) >= sizeof(field))
                        return 0;
                *(char *)mempcpy(field, line, (size_t)(space - line)) = '\0';
                numbers[i] = strtoull(field, &rest, 16);
                if (*rest)
                        return 0;
                line = space + 1;
        }
        if (end > line && end[-1] == '\r')
                end--;
        return symtab_add(&image->symtab, numbers[0], numbers[1], 0, line,
                          strnlen(line, (size_t)(end - line)));
}

int image_read_perf_map(struct image *image, const char *text, size_t size)
{
        size_t before = image->symtab.n_entries;
        const char *end;
        int r = 0;

        if (size < image->n_bytes_read) {
                image_clear(image);
                before = 0;
        }
        while (r == 0 &&
               (end = memchr(text + image->n_bytes_read, '\n', size - image->n_bytes_read))) {
                r = add_perf_map_line(image, text + image->n_bytes_read, end);
                image->n_bytes_read = (size_t)(end + 1 - text);
        }
        if (image->symtab.n_entries > before)
                symtab_sort(&image->symtab);
        return r;
}
