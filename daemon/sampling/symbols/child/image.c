#include "daemon/sampling/symbols/child/image.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>

#include "daemon/sampling/symbols/child/eh_frame.h"
#include "daemon/sampling/symbols/child/go_table.h"
#include "daemon/sampling/symbols/child/plt.h"

/* What an entry's rank is made of, above the rank of its name among aliases. */
enum {
        ALIAS_BITS = 8,
        WORTH_BOUNDS_ONLY = 0,
        WORTH_SIZELESS = 1,
        /* Less its size: of nested symbols, the smallest says most. */
        WORTH_SIZED = (1 << 22) - 2,
        WORTH_STUB,
};

enum {
        MAX_MINI_DEBUG_INFO_BYTES = 256 << 20
};

void image_clear(struct image *image)
{
        symtab_clear(&image->symtab);
        free(image->segments.all);
        free(image->debug_link);
        *image = (struct image){ 0 };
}

/* The entry has addresses, and is added with offsets. */
static int add_code(struct image *image, struct symtab_entry entry, const char *name, size_t size)
{
        const struct segment *segment = segments_at_address(&image->segments, entry.start);
        if (!segment || entry.end <= entry.start)
                return 0;

        entry.start += segment->offset - segment->address;
        entry.end = segment->offset + MIN(entry.end - segment->address, segment->size);
        return symtab_add(&image->symtab, entry, name, size);
}

static uint32_t worth_of_size(uint64_t size)
{
        return WORTH_SIZED - (uint32_t)MIN(size, WORTH_SIZED - WORTH_SIZELESS - 1);
}

/* 0 unless the symbol is in a section of code. */
static uint64_t end_of_section(Elf *elf, const GElf_Sym *symbol)
{
        GElf_Shdr header;

        return symbol->st_shndx < SHN_LORESERVE &&
                               gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) &&
                               header.sh_flags & SHF_EXECINSTR && symbol->st_value >= header.sh_addr
                       ? header.sh_addr + header.sh_size
                       : 0;
}

static int add_symbol(struct image *image, Elf *elf, const GElf_Sym *symbol, const char *name)
{
        bool is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL, is_open = symbol->st_size == 0;
        int type = GELF_ST_TYPE(symbol->st_info);

        if (!name || !name[0] || symbol->st_shndx == SHN_UNDEF ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
                return 0;
        /* An assembler's own labels, such as arm64's $x. */
        if (is_open && (name[0] == '$' || name[0] == '.'))
                return 0;

        uint32_t worth = is_open ? WORTH_SIZELESS : worth_of_size(symbol->st_size);
        struct symtab_entry entry = {
                .start = symbol->st_value,
                .end = is_open ? end_of_section(elf, symbol) : symbol->st_value + symbol->st_size,
                .rank = worth << ALIAS_BITS | symtab_rank_alias(name, !is_local),
                .is_open = is_open,
                .is_local = is_local,
        };
        return add_code(image, entry, name, strcspn(name, "@"));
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
                r = add_symbol(image, elf, &symbol,
                               elf_strptr(elf, header.sh_link, symbol.st_name));
        return r;
}

static int unless_absent(int r)
{
        return r == -ENOENT ? 0 : r;
}

static bool decompress_xz(struct buffer *out, struct cursor in)
{
        const size_t step = 1 << 16;
        lzma_stream stream = { .next_in = in.data, .avail_in = in.size };
        lzma_ret state = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_BYTES, 0);

        while (state == LZMA_OK && out->size < MAX_MINI_DEBUG_INFO_BYTES &&
               (stream.next_out = (uint8_t *)buffer_reserve(out, step))) {
                stream.avail_out = step;
                state = lzma_code(&stream, LZMA_FINISH);
                buffer_resize(out, stream.total_out);
        }
        lzma_end(&stream);
        return state == LZMA_STREAM_END;
}

/* A compressed ELF file with the symbols that are not exported. */
static int read_mini_debug_info(struct image *image, Elf *elf)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        GElf_Shdr header;

        Elf_Scn *section = elf_find_section(elf, ".gnu_debugdata", &header);
        if (!section || !decompress_xz(&plain, elf_section_bytes(section)))
                return 0;

        CLEANUP(elf_end) Elf *inner = elf_from_memory(plain.data, plain.size);
        return inner ? unless_absent(read_symbols(image, inner, SHT_SYMTAB)) : 0;
}

static int read_go_functions(struct image *image, Elf *elf)
{
        struct go_table table = go_table_read(elf);
        struct go_function function;
        int r = 0;

        for (size_t i = 0; r == 0 && i < table.n_functions && go_table_get(&table, i, &function);
             i++) {
                uint32_t rank = worth_of_size(function.end - function.start) << ALIAS_BITS;

                r = add_code(image,
                             (struct symtab_entry){ function.start, function.end, .rank = rank },
                             function.name, strlen(function.name));
        }
        return r;
}

static int read_stripped(struct image *image, Elf *elf)
{
        image->is_stripped = true;
        return unless_absent(read_symbols(image, elf, SHT_DYNSYM))
                       ?: read_mini_debug_info(image, elf)
                       ?: read_go_functions(image, elf);
}

static int add_bounds(void *image, uint64_t address, uint64_t size)
{
        struct symtab_entry entry = { address, address + size, .rank = WORTH_BOUNDS_ONLY,
                                      .is_local = true };

        return add_code(image, entry, "", 0);
}

/* "" if it has none. The symbols must be sorted. */
static const char *name_at_address(const struct image *image, uint64_t address)
{
        const struct segment *segment = segments_at_address(&image->segments, address);
        struct symbol symbol;

        return segment && symtab_find(&image->symtab, address - segment->address + segment->offset,
                                      &symbol)
                       ? symbol.name
                       : "";
}

static int read_stubs(struct image *image, Elf *elf)
{
        CLEANUP(buffer_clear) struct buffer names = { 0 };
        CLEANUP(free) struct plt_stub *stubs = NULL;
        size_t n_stubs;

        /* Adding would unsort the symbols, so the names come first. */
        int r = plt_read(elf, &stubs, &n_stubs);
        for (size_t i = 0; r == 0 && i < n_stubs; i++) {
                const char *name = stubs[i].name ?: name_at_address(image, stubs[i].resolver);

                if (name[0])
                        buffer_add_format(&names, "%s@plt", name);
                buffer_add(&names, "", 1);
        }
        if (names.failed)
                return -ENOMEM;

        const char *name = names.data;
        for (size_t i = 0; r == 0 && i < n_stubs; i++, name += strlen(name) + 1) {
                struct symtab_entry entry = { stubs[i].address, stubs[i].address + stubs[i].size,
                                              .rank = (name[0] ? WORTH_STUB : 0) << ALIAS_BITS,
                                              .is_local = !name[0] };

                r = add_code(image, entry, name, strlen(name));
        }
        return r;
}

int image_read_elf(struct image *image, Elf *elf)
{
        image_clear(image);
        image->build_id_size = elf_read_build_id(elf, image->build_id);
        image->has_lines = elf_has_lines(elf);

        int r = string_set(&image->debug_link, dwelf_elf_gnu_debuglink(elf, &image->debug_checksum)) ?: segments_read(&image->segments, elf) ?: read_symbols(image, elf, SHT_SYMTAB);
        if (r == -ENOENT)
                r = read_stripped(image, elf);
        symtab_sort(&image->symtab);

        r = r ?: read_stubs(image, elf) ?: eh_frame_visit(elf, add_bounds, image);
        symtab_sort(&image->symtab);
        return r;
}

static bool is_debug_file(const struct image *image, Elf *elf)
{
        uint8_t build_id[BUILD_ID_MAX_BYTES];
        size_t size;

        if (image->build_id_size > 0)
                return elf_read_build_id(elf, build_id) == image->build_id_size &&
                       memcmp(build_id, image->build_id, image->build_id_size) == 0;

        const char *bytes = elf_rawfile(elf, &size);
        return image->debug_link && bytes &&
               lzma_crc32((const uint8_t *)bytes, size, 0) == image->debug_checksum;
}

int image_read_debug_file(struct image *image, Elf *elf)
{
        if (!is_debug_file(image, elf))
                return -ESTALE;

        image->has_lines |= elf_has_lines(elf);
        if (!image->is_stripped)
                return 0;

        /* Its own segments are empty, so those of the real file give the offsets. */
        int r = unless_absent(read_symbols(image, elf, SHT_SYMTAB));
        symtab_sort(&image->symtab);
        return r;
}
