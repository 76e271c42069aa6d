#include "daemon/sampling/lines/child/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <libdeflate.h>

#include "daemon/sampling/symbols/child/demangle.h"

enum {
        MAX_NESTING = 256,
        /* The most that deflate can reach. */
        MAX_COMPRESSION = 1032,
        /* ELFCOMPRESS_ZSTD, which is newer than elfutils 0.188. */
        COMPRESSED_BY_ZSTD = 2,
};

/* Some addresses of a unit or a function. */
struct span {
        uint64_t start;
        uint64_t end;
        /* Its index among the units or the functions. */
        size_t owner;
};

/* Sorted by start before they are searched. */
struct spans {
        struct span *all;
        size_t n;
};

struct unit {
        /* With -gsplit-dwarf the first has the lines, and the second the functions. */
        Dwarf_Die die;
        Dwarf_Die contents;
        bool is_indexed;
        Dwarf_Die *functions;
        size_t n_functions;
        struct spans spans;
};

struct debug_info {
        Dwarf *dwarf;
        Dwarf *linked;
        /* The sections that we have decompressed. */
        void **sections;
        size_t n_sections;
        bool is_indexed;
        struct unit *units;
        size_t n_units;
        struct spans spans;
        struct buffer texts;
};

static bool is_needless(const char *name)
{
        static const char *const prefixes[] = {
                ".debug_loc",     ".debug_mac",   ".debug_pub",
                ".debug_gnu_pub", ".debug_frame", ".debug_aranges"
        };

        for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
                if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
                        return true;
        return false;
}

/* Twice as fast as zlib, which libelf would use. */
static bool inflate_exactly(void *plain, size_t size, struct cursor packed)
{
        struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
        bool is_done =
                decompressor && libdeflate_zlib_decompress(decompressor, packed.data, packed.size,
                                                           plain, size, NULL) == LIBDEFLATE_SUCCESS;

        libdeflate_free_decompressor(decompressor);
        return is_done;
}

/* Puts the plain bytes in the place of the section's. */
static bool decompress(struct debug_info *info, Elf_Scn *section)
{
        struct cursor packed = elf_section_bytes(section);
        const void *bytes = cursor_take(&packed, sizeof(Elf64_Chdr));
        Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };
        Elf64_Chdr header;

        if (!bytes || !views[0])
                return false;
        memcpy(&header, bytes, sizeof(header));

        size_t size = header.ch_size;
        bool is_credible = size <= UINT32_MAX && size / MAX_COMPRESSION <= packed.size;
        void **plain = is_credible ? ARRAY_APPEND(info->sections, info->n_sections) : NULL;
        if (!plain || !(*plain = malloc(size)))
                return false;
        if (header.ch_type == COMPRESSED_BY_ZSTD
                    ? ZSTD_decompress(*plain, size, packed.data, packed.size) != size
                    : !inflate_exactly(*plain, size, packed))
                return false;

        for (size_t i = 0; i < ARRAY_SIZE(views); i++)
                *views[i] = (Elf_Data){ *plain, ELF_T_BYTE, EV_CURRENT, size, 0, 1 };
        return true;
}

static Dwarf *open_dwarf(struct debug_info *info, Elf *elf)
{
        GElf_Shdr header;

        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
                if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
                        continue;

                /* libdw decompresses every section that it sees. */
                if (is_needless(elf_section_name(elf, &header)))
                        header.sh_type = SHT_NOBITS;
                else if (gelf_getclass(elf) == ELFCLASS64 && decompress(info, section))
                        header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
                gelf_update_shdr(section, &header);
        }
        return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

int debug_info_new(struct debug_info **ret, Elf *elf)
{
        if (!elf_has_lines(elf))
                return -ENODATA;

        CLEANUP(debug_info_free) struct debug_info *info = calloc(1, sizeof(*info));
        if (!info)
                return -ENOMEM;

        info->dwarf = open_dwarf(info, elf);
        if (!info->dwarf)
                return -ENOEXEC;
        *ret = steal(info);
        return 0;
}

void debug_info_free(struct debug_info *info)
{
        if (!info)
                return;

        dwarf_end(info->dwarf);
        dwarf_end(info->linked);
        for (size_t i = 0; i < info->n_sections; i++)
                free(info->sections[i]);
        for (size_t i = 0; i < info->n_units; i++) {
                free(info->units[i].functions);
                free(info->units[i].spans.all);
        }
        free(info->sections);
        free(info->units);
        free(info->spans.all);
        buffer_clear(&info->texts);
        free(info);
}

struct debug_link debug_info_link(const struct debug_info *info)
{
        struct debug_link link = { 0 };
        const void *build_id;

        ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link.path, &build_id);
        if (size <= 0)
                return (struct debug_link){ 0 };

        link.build_id_size = MIN((size_t)size, sizeof(link.build_id));
        memcpy(link.build_id, build_id, link.build_id_size);
        return link;
}

int debug_info_add_linked(struct debug_info *info, Elf *elf)
{
        struct debug_link link = debug_info_link(info);
        uint8_t build_id[BUILD_ID_MAX_BYTES];

        if (info->linked || elf_read_build_id(elf, build_id) == 0 ||
            memcmp(build_id, link.build_id, sizeof(build_id)) != 0)
                return -ESTALE;

        info->linked = open_dwarf(info, elf);
        if (!info->linked)
                return -ENOEXEC;
        dwarf_setalt(info->dwarf, info->linked);
        return 0;
}

/* Says whether the entry has any code. */
static bool spans_add(struct spans *spans, Dwarf_Die *die, size_t owner)
{
        size_t n_before = spans->n;
        Dwarf_Addr base, start, end;

        for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
                /* Linkers put the functions that they discard at 0 or 1. */
                struct span *span =
                        start > 1 && start < end ? ARRAY_APPEND(spans->all, spans->n) : NULL;

                if (span)
                        *span = (struct span){ start, end, owner };
        }
        return spans->n > n_before;
}

/* Of the copies of one function, the linker has kept the first. It is sorted last. */
static int compare_spans(const void *a, const void *b)
{
        const struct span *x = a, *y = b;

        if (x->start != y->start)
                return x->start < y->start ? -1 : 1;
        return (x->owner < y->owner) - (x->owner > y->owner);
}

static void spans_sort(struct spans *spans)
{
        if (spans->all)
                qsort(spans->all, spans->n, sizeof(*spans->all), compare_spans);
}

static const struct span *spans_find(const struct spans *spans, uint64_t address)
{
        size_t low = 0, high = spans->n;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (spans->all[middle].start <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low > 0 && address < spans->all[low - 1].end ? &spans->all[low - 1] : NULL;
}

/* libdw's own search needs .debug_aranges, which clang does not write. */
static void index_units(struct debug_info *info)
{
        struct unit found = { 0 };
        uint8_t type;

        for (Dwarf_CU *cu = NULL;
             dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &found.die, NULL) == 0;) {
                if (type != DW_UT_compile && type != DW_UT_skeleton)
                        continue;

                struct unit *unit = ARRAY_APPEND(info->units, info->n_units);
                if (!unit)
                        break;
                *unit = found;
                spans_add(&info->spans, &unit->die, info->n_units - 1);
        }
        spans_sort(&info->spans);
        info->is_indexed = true;
}

/* Functions lie in namespaces, in classes and in each other. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
        Dwarf_Die die;

        if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
                return;
        do {
                int tag = dwarf_tag(&die);

                if (tag == DW_TAG_subprogram && spans_add(&unit->spans, &die, unit->n_functions)) {
                        Dwarf_Die *function = ARRAY_APPEND(unit->functions, unit->n_functions);
                        if (!function)
                                return;
                        *function = die;
                }
                if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
                        index_functions(unit, &die, depth + 1);
        } while (dwarf_siblingof(&die, &die) == 0);
}

static bool find_function(struct unit *unit, uint64_t address, Dwarf_Die *ret)
{
        if (!unit->is_indexed) {
                dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->contents, NULL, NULL, NULL);
                if (!unit->contents.cu)
                        unit->contents = unit->die;
                index_functions(unit, &unit->contents, 0);
                spans_sort(&unit->spans);
                unit->is_indexed = true;
        }

        const struct span *span = spans_find(&unit->spans, address);
        if (!span || span->owner >= unit->n_functions)
                return false;
        *ret = unit->functions[span->owner];
        return true;
}

/* The next function that is inlined into the scope at the address. ret may be the scope. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, unsigned depth, Dwarf_Die *ret)
{
        Dwarf_Die die;

        if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
                return false;
        do {
                int tag = dwarf_tag(&die);

                if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
                        *ret = die;
                        return true;
                }
                /* A block's own ranges are not always complete. */
                if (tag == DW_TAG_lexical_block && find_inlined(&die, address, depth + 1, ret))
                        return true;
        } while (dwarf_siblingof(&die, &die) == 0);
        return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
        Dwarf_Attribute attribute;

        return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
        Dwarf_Attribute attribute;
        Dwarf_Word number;

        return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : fallback;
}

/* A mangled name has the scope and parameters. Any other is an alias for the linker. */
static const char *name_of(Dwarf_Die *die)
{
        const char *linked =
                text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);

        return linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R')
                       ? linked
                       : text_of(die, DW_AT_name);
}

static const char *calling_file(struct unit *unit, Dwarf_Die *inlined)
{
        Dwarf_Files *files;
        size_t n_files;

        return dwarf_getsrcfiles(&unit->die, &files, &n_files) == 0
                       ? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file, n_files), NULL,
                                       NULL)
                       : NULL;
}

static const char *without_dot(const char *path)
{
        while (strncmp(path, "./", 2) == 0)
                path += 2;
        return path;
}

/* libdw has put the compiler's directory before some relative paths, and not before others. */
static void add_path(struct buffer *out, const char *directory, const char *path)
{
        size_t start = out->size, length = strlen(directory);

        if (path[0] && path[0] != '/' && length > 0 && !string_equal(directory, ".") &&
            !(strncmp(path, directory, length) == 0 && path[length] == '/'))
                buffer_add_format(out, "%s/", without_dot(directory));
        buffer_add_text(out, without_dot(path));

        for (char *dot; out->size > start && (dot = strstr(out->data + start, "/./"));) {
                memmove(dot, dot + 2, strlen(dot + 2));
                buffer_resize(out, out->size - 2);
        }
        if (!out->failed)
                buffer_resize(out, MIN(out->size, start + SYMBOL_MAX_NAME_BYTES - 1));
        buffer_add(out, "", 1);
}

/* Replaces libdw's texts by those that people read. */
static bool spell_lines(struct buffer *texts, struct unit *unit, struct source_line *lines,
                        size_t n_lines)
{
        const char *directory = text_of(&unit->die, DW_AT_comp_dir) ?: "";

        buffer_resize(texts, 0);
        for (size_t i = 0; i < n_lines; i++) {
                buffer_add_demangled(texts, lines[i].function ?: "");
                add_path(texts, directory, lines[i].file ?: "");
        }

        const char *text = texts->data;
        for (size_t i = 0; i < 2 * n_lines && !texts->failed; i++, text += strlen(text) + 1)
                *(i % 2 ? &lines[i / 2].file : &lines[i / 2].function) = text[0] ? text : NULL;
        return !texts->failed;
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct source_line ret[static PLACE_MAX_FUNCTIONS])
{
        size_t n = 0;
        Dwarf_Die scope;
        int number = 0;

        if (!info->is_indexed)
                index_units(info);

        const struct span *span = spans_find(&info->spans, address);
        struct unit *unit = span ? &info->units[span->owner] : NULL;
        Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
        if (!row)
                return 0;

        ret[0].function = NULL;
        for (bool found = find_function(unit, address, &scope);
             found && find_inlined(&scope, address, 0, &scope);) {
                /* Of too many, the last makes way for the innermost. */
                if (n + 1 < PLACE_MAX_FUNCTIONS) {
                        ret[n].file = calling_file(unit, &scope);
                        ret[n++].line = number_of(&scope, DW_AT_call_line, 0);
                }
                /* Its name is in a linked file that we lack. The place can get its lines later. */
                if (!(ret[n].function = name_of(&scope)))
                        return 0;
        }

        dwarf_lineno(row, &number);
        ret[n].file = dwarf_linesrc(row, NULL, NULL);
        ret[n++].line = (unsigned)number;
        return spell_lines(&info->texts, unit, ret, n) && ret[0].file ? n : 0;
}
